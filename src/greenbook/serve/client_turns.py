"""The messages that a client sends, as turns."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from pydantic_ai.models import Model
from starlette.types import Receive

from greenbook.agent import Turn, takes_files
from greenbook.core.attachment import PDF, Attachment, image_or_pdf_type
from greenbook.core.documents.files import attachments_of
from greenbook.core.errors import InputError
from greenbook.core.processes.worker_process import run_in_process
from greenbook.core.processes.workers import Workers
from greenbook.core.turn import now
from greenbook.serve.bodies import while_connected

MAX_MESSAGES = 20_000
READING_SECONDS = 30
_READERS = Workers(2)
_MESSAGES_ON_THE_LOOP = 500
NO_URLS = "This server fetches no files. Send the file's data in the request."


@dataclass(frozen=True)
class ClientMessage:
    is_users: bool
    text: str
    files: Sequence[tuple[str, bytes]] = ()  # each with its name


async def read_turns(messages: Sequence[ClientMessage], receive: Receive) -> list[Turn]:
    """Documents are read in a process: even a small one can hold the GIL for many seconds."""
    files = [file for message in messages if message.is_users for file in message.files]
    read = partial(attachments_of, files)
    if all((image_or_pdf_type(data) or PDF) != PDF for _, data in files):
        attachments = read()
    else:
        too_slow = f"The files took over {READING_SECONDS} s to read. Send fewer or smaller ones."
        reading = run_in_process(_READERS, read, READING_SECONDS, too_slow)
        attachments = await while_connected(receive, reading)
    if len(messages) > _MESSAGES_ON_THE_LOOP:
        return await asyncio.to_thread(_turns_of, messages, iter(attachments))
    return _turns_of(messages, iter(attachments))


def _turns_of(messages: Iterable[ClientMessage], attachments: Iterator[Attachment]) -> list[Turn]:
    turns: list[Turn] = []
    for message in messages:
        if message.is_users:
            files = tuple(islice(attachments, len(message.files)))
            turns.append(Turn(message.text, asked_at=now(), attachments=files))
        elif message.text.strip() and turns:
            reply = "\n\n".join(filter(None, [turns[-1].reply, message.text]))
            turns[-1] = replace(turns[-1], reply=reply)
        elif message.text.strip():
            turns.append(Turn(None, message.text, asked_at=now()))
    return turns


def question_in(turns: Sequence[Turn], model: Model) -> Turn:
    last = turns[-1] if turns else Turn(None)
    if last.reply or not ((last.question or "").strip() or last.attachments):
        raise InputError("There is no question. The last message must be the user's, with content.")
    if any(_is_unreadable(file, model) for file in last.attachments):
        raise InputError(f"The model '{model.model_name}' cannot take images. Leave them out.")
    return replace(last, model=model.model_name)


def check_count(messages: Sequence[object]) -> None:
    if len(messages) > MAX_MESSAGES:
        raise InputError(f"There are over {MAX_MESSAGES:,} messages. Start a new chat.")


def _is_unreadable(file: Attachment, model: Model) -> bool:
    return file.media_type.startswith("image/") and not takes_files(model, file.media_type)
