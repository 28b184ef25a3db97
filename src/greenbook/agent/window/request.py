"""A plan, written out as the messages of one request."""

from collections.abc import Sequence

from pydantic_ai.messages import (
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    UserPromptPart,
)

from greenbook.agent.messages.splitting import split_turns, with_question_prefix, with_system_prompt
from greenbook.agent.messages.turns import opening_with_user
from greenbook.agent.window.plan import MessagesOf, WindowPlan
from greenbook.core.logbook.quoting import framed, quoted_history


def messages_for_plan(
    plan: WindowPlan,
    messages_of: MessagesOf,
    system: Sequence[SystemPromptPart],
    current: list[ModelMessage],
    quoted: str,
    *,
    cache_points: bool,
) -> list[ModelMessage]:
    pieces = {float(turn.number): turn.messages(messages_of) for turn in plan.kept}
    if plan.summary:
        through, text = plan.summary
        pieces[through + 0.5] = [
            ModelRequest([UserPromptPart(framed("A summary of earlier turns", text))]),
            ModelResponse([TextPart("Noted.")]),
        ]
    _, turns = split_turns([message for _, piece in sorted(pieces.items()) for message in piece])
    recalled = quoted_history(plan.recalled) if plan.recalled else ""
    quoted = "\n\n".join(filter(None, [quoted, recalled]))
    return assemble_messages(system, turns, current, quoted, cache_points=cache_points)


def assemble_messages(
    system: Sequence[SystemPromptPart],
    earlier: list[list[ModelMessage]],
    current: list[ModelMessage],
    quoted: str,
    *,
    cache_points: bool,
) -> list[ModelMessage]:
    """Quoted text goes in the user's message, after everything that a cache can keep."""
    turns = [*earlier, with_question_prefix(quoted, current) if quoted else current]
    if cache_points:
        # The point before the question is written to the cache. The one before the previous
        # question is where the last request wrote: OpenAI looks for a match only at such points.
        for index in range(max(len(turns) - 2, 1), len(turns)):
            turns[index] = with_question_prefix(CachePoint(), turns[index])
    return with_system_prompt(system, [opening_with_user(turns[0]), *turns[1:]])
