"""How large messages are, and where a history can be cut."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    BaseToolCallPart,
    BaseToolReturnPart,
    BinaryContent,
    CachePoint,
    FilePart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RetryPromptPart,
    TextContent,
    UserPromptPart,
)

from greenbook.core.tokens import MEDIA_TOKENS, MESSAGE_OVERHEAD, estimate_tokens


def message_tokens(message: ModelMessage) -> int:
    """A high estimate. Instructions are left out: every request holds them, but one is sent."""
    return sum(MESSAGE_OVERHEAD + _part_tokens(part) for part in message.parts)


def split_turns(messages: Sequence[ModelMessage]) -> list[list[ModelMessage]]:
    """Each question with all that came of it, so a tool call and its result are never apart.

    A request that ends one turn and opens the next comes back as two.
    """
    turns: list[list[ModelMessage]] = [[]]
    reply: ModelResponse | None = None
    unanswered: set[str] = set()
    for position, message in enumerate(messages):
        if isinstance(message, ModelResponse):
            reply, unanswered = message, {call.tool_call_id for call in message.tool_calls}
            turns[-1].append(message)
            continue
        results = [part for part in message.parts if _answered_id(part)]
        rest = [part for part in message.parts if not _answered_id(part)]
        unanswered -= {_answered_id(part) for part in results}
        asks = any(isinstance(part, UserPromptPart) for part in rest)
        # Tools can add user content in mid-turn too. The run's id tells that from a question.
        run = message.run_id or next(
            (m.run_id for m in messages[position + 1 : position + 2]), None
        )
        new_run = run != reply.run_id if reply and (run or reply.run_id) else not results
        if not (reply and asks and new_run) or unanswered:
            turns[-1].append(message)
            continue
        if results:
            turns[-1].append(ModelRequest(results, run_id=reply.run_id))
        turns.append([replace(message, parts=rest) if results else message])
        reply = None
    return turns if messages else []


def _answered_id(part: object) -> str:
    if isinstance(part, BaseToolReturnPart | RetryPromptPart) and part.tool_name:
        return part.tool_call_id
    return ""


def _part_tokens(part: object) -> int:
    match part:
        case BaseToolCallPart():
            return estimate_tokens(part.tool_name + part.tool_call_id + part.args_as_json_str())
        case BaseToolReturnPart():
            text = part.tool_call_id + part.model_response_str()
            return estimate_tokens(text) + sum(map(_content_tokens, part.files))
        case RetryPromptPart():
            return estimate_tokens(part.model_response())
        case FilePart():
            return _content_tokens(part.content)
        case UserPromptPart(content=content) if not isinstance(content, str):
            return sum(map(_content_tokens, content))
        case _:
            return estimate_tokens(str(getattr(part, "content", None) or ""))


def _content_tokens(content: object) -> int:
    match content:
        case str(text) | TextContent(content=text):
            return estimate_tokens(text)
        case CachePoint():
            return 0
        case BinaryContent() if content.media_type.startswith("text/"):
            return estimate_tokens(content.data.decode(errors="replace"))
        case _:
            return MEDIA_TOKENS
