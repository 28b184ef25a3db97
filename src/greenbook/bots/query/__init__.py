"""QueryBot: questions about data, answered from defined metrics, with every number checked.

Start at `answer_question` in `bot.py`, which decides who reads the question:

    plain/      Code, if it is in the plain language.
    model_run   A capable model, which is told `prompt` and calls `tools`. `figures/` checks its
                numbers, and `grounding` that a result stands behind its answer.
    rewrite     A small model, which puts it in the plain language for the user to confirm.

`turn.py` holds a turn's state, and `answer.py` its outcome. `greenbook.data` runs the queries.
"""

import greenbook.data  # noqa: F401  # first, since it says which extra to install
