"""How many questions QueryBot gets right, gets wrong and refuses.

    .venv/bin/python -m benchmarks.questions -m MODEL [--no-direct]

The set is model-labelled. Exits with 1 if an answer given without the model is wrong.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.questions import sets
from benchmarks.questions.marking import Mark, run


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.questions", description=__doc__)
    parser.add_argument("-m", "--model", required=True)
    parser.add_argument("--no-direct", action="store_true", help="send everything to the model")
    parser.add_argument("-v", "--verbose", action="store_true", help="also list what was refused")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        marked = [
            each
            for questions in (sets.hotel(), sets.flights(Path(folder)))
            for each in run(questions, options.model, direct=not options.no_direct)
        ]
    questions = [each.question for each in marked]
    print(
        f"{len(questions)} model-labelled questions, with {options.model}: "
        f"{sum(q.free for q in questions)} freely worded, "
        f"{sum(bool(q.after) for q in questions)} follow-ups, "
        f"{sum(not q.sql for q in questions)} that must be refused.\n"
    )
    counts = Counter((each.mark, each.used_model) for each in marked)
    print("| | Direct | Model |\n|---|---:|---:|")
    for mark in Mark:
        print(f"| {mark.value} | {counts[mark, False]} | {counts[mark, True]} |")
    for each in marked:
        if each.mark in (Mark.wrong, Mark.error) or (options.verbose and each.mark is Mark.refused):
            path, said = "model" if each.used_model else "direct", " ".join(each.said.split())
            print(f"\n{each.mark.value} ({path}): {each.question.ask}\n  {said[:400]}")
    return 1 if counts[Mark.wrong, False] else 0


if __name__ == "__main__":
    sys.exit(main())
