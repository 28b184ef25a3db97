"""Smaller forms of a turn: without its tools' results, or with little but the user's words."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
)

from greenbook.agent.messages.parts import with_changed
from greenbook.agent.messages.sizes import message_tokens, tokens_in
from greenbook.core.attachment import SentAs
from greenbook.core.logbook.quoting import shortened
from greenbook.core.text.printable import one_line
from greenbook.core.text.tokens import MESSAGE_OVERHEAD, estimate_tokens
from greenbook.core.turn import Ending, Turn

_SHORT_CHARACTERS = 400  # a result or an argument of this size is hardly longer than its note
_CALL_CHARACTERS = 100
_MIN_RESULT_TOKENS = 100
_NO_REPLY = "[Reply left out]"


def with_results_cleared(messages: Sequence[ModelMessage], block: range) -> list[ModelMessage]:
    """Puts a note in place of each long result and argument in a block of the messages."""
    calls: dict[str, ToolCallPart] = {}
    cleared: list[ModelMessage] = []
    for message in messages[block.start : block.stop]:
        if isinstance(message, ModelResponse):
            calls = {call.tool_call_id: call for call in message.tool_calls}
            said = [_cleared_call(p) if type(p) is ToolCallPart else p for p in message.parts]
            cleared.append(replace(message, parts=said))
        else:
            parts = [
                _cleared_result(p, calls.get(p.tool_call_id)) if type(p) is ToolReturnPart else p
                for p in message.parts
            ]
            cleared.append(replace(message, parts=parts))
    return [*messages[: block.start], *cleared, *messages[block.stop :]]


def count_to_clear(messages: Sequence[ModelMessage], max_tokens: int) -> int:
    """How many of the first messages to clear, so that all fit in `max_tokens` if they can."""
    cleared = with_results_cleared(messages, range(len(messages)))
    room = max_tokens - tokens_in(cleared)
    for count in range(len(messages), 0, -1):
        room -= message_tokens(messages[count - 1]) - message_tokens(cleared[count - 1])
        if room < 0:
            return count
    return 0


def block_to_clear(current: Sequence[ModelMessage], budget: int) -> range:
    """The messages to clear in a turn in progress: many, so that the next steps need clear none.

    The newest results stay, since the model has not seen them. So do the first, if there is room:
    they are in the provider's cache already, and often set out the task.
    """
    steps = [index for index, message in enumerate(current) if isinstance(message, ModelResponse)]
    if not steps:
        return range(0)
    stop = min(count_to_clear(current, budget // 5), steps[-1])
    rest = tokens_in(with_results_cleared(current, range(stop)))
    room = min(budget // 5, budget // 2 - rest)
    before = [0, *accumulate(map(message_tokens, current))]
    return range(max((i for i in steps if i <= stop and before[i] <= room), default=0), stop)


def with_results_shortened(current: list[ModelMessage], max_tokens: int) -> list[ModelMessage]:
    """The turn in progress, with its tools' results shortened if it would not fit otherwise."""
    results = [part for m in current for part in m.parts if isinstance(part, ToolReturnPart)]
    size = tokens_in(current)
    if size <= max_tokens or not results:
        return current
    rest = size - message_tokens(ModelRequest(results))
    each = max((max_tokens - rest) // len(results) - 20, _MIN_RESULT_TOKENS)

    def cut(part: ToolReturnPart) -> ToolReturnPart:
        text = part.model_response_str(wrap_if_error=False)
        return part if (short := shortened(text, each)) == text else replace(part, content=short)

    return with_changed(current, ToolReturnPart, cut)


def without_reasoning(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """A finished turn's text, calls and results.

    Signed reasoning is stale once the turn has changed. The provider's ids go with it, since
    OpenAI refuses an item with an id whose reasoning is missing.
    """

    def plain(response: ModelResponse) -> ModelResponse:
        parts = [
            replace(part, id=None, provider_name=None, provider_details=None)
            for part in response.parts
            if isinstance(part, ToolCallPart) or (isinstance(part, TextPart) and part.content)
        ]
        return replace(response, parts=parts or [TextPart(_NO_REPLY)])

    return [m if isinstance(m, ModelRequest) else plain(m) for m in messages]


def with_calls_listed(turn: Turn, messages: Sequence[ModelMessage]) -> Turn:
    """The turn with a line for each tool call before its reply, for when it is sent as text."""
    outcomes = {
        part.tool_call_id: part.outcome
        for message in messages
        for part in message.parts
        if isinstance(part, ToolReturnPart)
    }
    lines = [
        f"[Called {_described(call)}: {outcomes.get(call.tool_call_id, 'failed')}]"
        for message in messages
        if isinstance(message, ModelResponse)
        for call in message.tool_calls
    ]
    return replace(turn, reply="\n".join([*lines, turn.reply or ""]).strip()) if lines else turn


def in_brief(turn: Turn, reply_tokens: int = 0, question_tokens: int | None = None) -> Turn:
    """The user's words, without their files, and a little of the reply.

    Some reply always stays, so that the roles alternate and the question does not look open.
    """
    searched = tuple(file for file in turn.attachments if file.sent_as is SentAs.PASSAGES)
    notes = "".join(
        f"[The attachment {file.name} is left out for lack of room.]\n"
        for file in turn.attachments
        if file.sent_as is not SentAs.PASSAGES
    )
    asked = notes + (replace(turn, attachments=searched) if notes else turn).prompt
    asked = shortened(asked, question_tokens) if question_tokens else asked
    reply = _NO_REPLY if turn.reply or turn.messages else ""
    if reply_tokens and turn.reply:
        reply = shortened(turn.reply, reply_tokens)
    size = sum(estimate_tokens(text) + MESSAGE_OVERHEAD for text in (asked, reply) if text)
    return Turn(asked, reply, Ending.COMPLETE, tokens=size, number=turn.number)


def _described(call: ToolCallPart) -> str:
    return one_line(f"{call.tool_name} {call.args_as_json_str()}", _CALL_CHARACTERS)


def _cleared_call(call: ToolCallPart) -> ToolCallPart:
    if len(call.args_as_json_str()) <= _SHORT_CHARACTERS:
        return call
    arguments = {
        name: f"{value[:_CALL_CHARACTERS]}[… sent in full, and left out here for lack of room]"
        if isinstance(value, str) and len(value) > _SHORT_CHARACTERS
        else value
        for name, value in call.args_as_dict().items()
    }
    return replace(call, args=arguments)


def _cleared_result(result: ToolReturnPart, call: ToolCallPart | None) -> ToolReturnPart:
    if not result.files and len(result.model_response_str()) <= _SHORT_CHARACTERS:
        return result
    note = (
        f"[The result of {_described(call) if call else result.tool_name} is left out for lack "
        "of room. If the call changes nothing, call it again to see it.]"
    )
    return replace(result, content=note)
