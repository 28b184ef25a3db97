"""A plan, written out as the messages of one request."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from greenbook.agent.messages.sizes import message_tokens
from greenbook.agent.messages.splitting import split_turns
from greenbook.agent.messages.trim import with_system_prompt
from greenbook.agent.messages.turns import opening_with_user
from greenbook.agent.window.history_source import HistorySource
from greenbook.agent.window.plan import WindowPlan
from greenbook.core.logbook.quoting import framed, quoted_history, shortened

_MIN_RESULT_TOKENS = 100


def messages_for_plan(
    plan: WindowPlan,
    source: HistorySource,
    system: Sequence[SystemPromptPart],
    current: list[ModelMessage],
    quoted: str,
    *,
    cache_points: bool,
) -> list[ModelMessage]:
    pieces = {float(turn.number): turn.messages(source.messages) for turn in plan.kept}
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
    turns = [*earlier, _with_question_prefix(quoted, current) if quoted else current]
    if cache_points:
        # The point before the question is written to the cache. The one before the previous
        # question is where the last request wrote: OpenAI looks for a match only at such points.
        for index in range(max(len(turns) - 2, 1), len(turns)):
            turns[index] = _with_question_prefix(CachePoint(), turns[index])
    return with_system_prompt(system, [opening_with_user(turns[0]), *turns[1:]])


def with_results_shortened(current: list[ModelMessage], max_tokens: int) -> list[ModelMessage]:
    """The turn in progress, with its tools' results shortened if it would not fit otherwise."""
    results = [part for m in current for part in m.parts if isinstance(part, ToolReturnPart)]
    size = sum(map(message_tokens, current))
    if size <= max_tokens or not results:
        return current
    rest = size - message_tokens(ModelRequest(results))
    each = max((max_tokens - rest) // len(results) - 20, _MIN_RESULT_TOKENS)

    def cut(part: ToolReturnPart) -> ToolReturnPart:
        text = part.model_response_str(wrap_if_error=False)
        return part if (short := shortened(text, each)) == text else replace(part, content=short)

    return [
        replace(m, parts=[cut(p) if isinstance(p, ToolReturnPart) else p for p in m.parts])
        if isinstance(m, ModelRequest)
        else m
        for m in current
    ]


def with_opening(text: str, messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """The messages, with `text` at the start of the first question."""
    system, (first, *rest) = split_turns(list(messages))
    return with_system_prompt(system, [_with_question_prefix(text, first), *rest])


def _with_question_prefix(prefix: str | CachePoint, turn: list[ModelMessage]) -> list[ModelMessage]:
    """The turn, with `prefix` at the start of its question."""
    request, *rest = turn
    question = request.parts[0]
    if not isinstance(request, ModelRequest) or not isinstance(question, UserPromptPart):
        return turn
    content: str | list[UserContent]
    if not isinstance(question.content, str):
        content = [prefix, *question.content]
    elif isinstance(prefix, str):
        content = f"{prefix}\n\n{question.content}"
    else:
        content = [prefix, question.content]
    return [replace(request, parts=[replace(question, content=content), *request.parts[1:]]), *rest]
