"""Turns of the logbook as pydantic-ai messages, and the other way round."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from greenbook.agent.trim import without_system_prompt
from greenbook.core.turn import Ending, Turn

_SAME_AS_THE_QUESTION = ""


def prompt_of(turn: Turn) -> str | list[UserContent]:
    media: list[UserContent] = [
        BinaryContent.narrow_type(BinaryContent(attachment.data, media_type=attachment.media_type))
        for attachment in turn.attachments
        if attachment.text is None
    ]
    text = turn.prompt
    return [*media, *([text] if text else [])] if media else text


def messages_of(turns: Iterable[Turn]) -> list[ModelMessage]:
    """A saved system prompt is left out: the bot that answers now brings its own."""
    return opening_with_user([m for turn in turns for m in without_system_prompt(unpack(turn))])


def opening_with_user(messages: list[ModelMessage]) -> list[ModelMessage]:
    """An imported chat may open with the assistant, which Anthropic rejects."""
    if messages and isinstance(messages[0], ModelResponse):
        return [ModelRequest([UserPromptPart("(The chat begins.)")]), *messages]
    return messages


def pack(turn: Turn, messages: Sequence[ModelMessage]) -> str | None:
    """A run's messages as JSON, without what the turn or its chat holds already."""
    prompt = prompt_of(turn)
    if turn.ending is not Ending.COMPLETE:
        messages = _settled(messages)
    parts = [part for message in messages for part in message.parts]
    match parts:
        case [] | [UserPromptPart()]:
            return None
        case [UserPromptPart(content=asked), TextPart(content=said)] if (
            asked == prompt and said == turn.reply
        ):
            return None
    lean = _with_prompt(messages, prompt, _SAME_AS_THE_QUESTION)
    return ModelMessagesTypeAdapter.dump_json(lean).decode()


def unpack(turn: Turn) -> list[ModelMessage]:
    if turn.is_unanswered:
        return []
    prompt = prompt_of(turn)
    messages: list[ModelMessage] = []
    if turn.messages:
        stored = ModelMessagesTypeAdapter.validate_json(turn.messages)
        messages = _with_prompt(stored, _SAME_AS_THE_QUESTION, prompt)
        if isinstance(messages[-1], ModelResponse) or turn.ending is Ending.COMPLETE:
            return messages
    elif prompt and (not isinstance(prompt, str) or prompt.strip()):
        messages = [ModelRequest([UserPromptPart(prompt)])]
    reply = turn.reply or ""
    if turn.ending.is_partial:
        reply += f"\n\n[This reply was cut off here: {turn.ending.label}.]"
    return [*messages, ModelResponse([TextPart(reply)])] if reply.strip() else messages


def _with_prompt(
    messages: Sequence[ModelMessage], old: str | list[UserContent], new: str | list[UserContent]
) -> list[ModelMessage]:
    def swapped(request: ModelRequest) -> ModelRequest:
        parts = [
            replace(part, content=new)
            if isinstance(part, UserPromptPart) and part.content == old
            else part
            for part in request.parts
        ]
        return replace(request, parts=parts, instructions=None)

    return [swapped(m) if isinstance(m, ModelRequest) else m for m in messages]


def _settled(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """A stopped run, up to its last request in which every tool call has its result."""
    kept: list[ModelMessage] = list(messages[:1])
    for response, request in zip(messages[1::2], messages[2::2], strict=False):
        if not isinstance(response, ModelResponse) or not isinstance(request, ModelRequest):
            break
        returned = {p.tool_call_id for p in request.parts if isinstance(p, ToolReturnPart)}
        if any(call.tool_call_id not in returned for call in response.tool_calls):
            break
        kept += (response, replace(request, state="complete"))
    return kept
