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
    UserContent,
    UserPromptPart,
)

from greenbook.agent.messages.parts import with_changed
from greenbook.agent.messages.splitting import with_calls_closed, without_system_prompt
from greenbook.core.text.decoding import storable
from greenbook.core.turn import Attachment, Ending, Turn, now

Prompt = str | Sequence[UserContent]

_SAME_AS_THE_QUESTION = ""


def turn_of(prompt: Prompt, model: str) -> Turn:
    """Makes a new turn. A prompt that its fields cannot represent is kept in its messages."""
    items = [prompt] if isinstance(prompt, str) else list(prompt)
    question = "\n".join(item for item in items if isinstance(item, str))
    turn = Turn(storable(question), asked_at=now(), model=model)
    files = tuple(
        Attachment(f"file {number}", item.media_type, item.data)
        for number, item in enumerate(items, 1)
        if isinstance(item, BinaryContent) and not item.media_type.startswith("text/")
    )
    with_files = replace(turn, attachments=files)
    return with_files if prompt_of(with_files) == prompt else turn


def prompt_of(turn: Turn) -> str | list[UserContent]:
    media: list[UserContent] = [
        BinaryContent.narrow_type(BinaryContent(attachment.data, media_type=attachment.media_type))
        for attachment in turn.attachments
        if attachment.is_media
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
    has_notes = bool(messages and messages[-1].metadata)  # a bot saves these for its later turns
    is_bots_refusal = turn.ending is Ending.REFUSED and has_notes
    if turn.ending not in (Ending.COMPLETE, Ending.PAUSED) and not is_bots_refusal:
        while messages and isinstance(messages[-1], ModelResponse):
            messages = messages[:-1]  # the turn's reply already has a stopped run's last text
    parts = [part for message in messages for part in message.parts]
    match parts:
        case [] | [UserPromptPart()]:
            return None
        case [UserPromptPart(content=asked), TextPart(content=answer)] if (
            asked == prompt and answer == turn.reply and not has_notes
        ):
            return None
    compact = _with_prompt(messages, prompt, _SAME_AS_THE_QUESTION)
    return ModelMessagesTypeAdapter.dump_json(compact, fallback=str).decode()


def unpack(turn: Turn) -> list[ModelMessage]:
    if turn.is_unanswered:
        return []
    prompt = prompt_of(turn)
    messages: list[ModelMessage] = []
    if turn.messages:
        messages = with_calls_closed(stored_messages(turn))
        if isinstance(messages[-1], ModelResponse) or turn.ending is Ending.COMPLETE:
            return messages
    elif prompt and (not isinstance(prompt, str) or prompt.strip()):
        messages = [ModelRequest([UserPromptPart(prompt)])]
    reply = turn.reply or ""
    if turn.ending.is_partial:
        reply += f"\n\n[This reply was cut off here: {turn.ending.label}.]"
    return [*messages, ModelResponse([TextPart(reply)])] if reply.strip() else messages


def stored_messages(turn: Turn) -> list[ModelMessage]:
    stored = ModelMessagesTypeAdapter.validate_json(turn.messages or "[]")
    return _with_prompt(stored, _SAME_AS_THE_QUESTION, prompt_of(turn))


def _with_prompt(
    messages: Sequence[ModelMessage], old: str | list[UserContent], new: str | list[UserContent]
) -> list[ModelMessage]:
    changed = with_changed(
        messages, UserPromptPart, lambda p: replace(p, content=new) if p.content == old else p
    )
    return [replace(m, instructions=None) if isinstance(m, ModelRequest) else m for m in changed]
