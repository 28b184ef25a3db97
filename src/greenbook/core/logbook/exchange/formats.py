"""Detects a file's format from its content, and reads its chats one at a time."""

import codecs
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, TextIO

from greenbook.core.errors import InputError
from greenbook.core.logbook.exchange import aichat, chatgpt, claude, llm
from greenbook.core.logbook.exchange.json_stream import JsonStream
from greenbook.core.logbook.exchange.messages import ImportedChat, from_messages
from greenbook.core.text.decoding import decode_text, storable, too_large

MAX_IMPORT_BYTES = 1024 * 2**20
_CHUNK = 2**20
_CONVERSATIONS = re.compile(r"(?:.*/)?conversations(?:-\d+)?\.json")

ProgressCallback = Callable[[int, int], None]
"""The arguments are the bytes read so far, and the total."""


def read_chats(
    path: Path, progress: ProgressCallback = lambda done, total: None
) -> Iterator[ImportedChat]:
    is_empty = True
    try:
        for chat in _read(path, progress):
            if chat.turns or chat.system:
                is_empty = False
                yield chat
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is not laid out as expected ({cause}). Nothing was imported. Export it again."
        ) from error
    if is_empty:
        raise _no_chat(str(path))


def _read(path: Path, progress: ProgressCallback) -> Iterator[ImportedChat]:
    source = str(path)
    if path.is_dir():
        yield from _from_folder(path, progress)
        return
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if not path.is_file():  # a pipe can be read only once
            file = _copied(file, stack.enter_context(TemporaryFile()), source)
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        start = file.read(16)
        if start == b"SQLite format 3\0" and path.is_file():
            yield from llm.read_log(path)
        elif start.startswith(b"PK\x03\x04"):
            yield from _from_zip(file, source, progress)
        elif size > MAX_IMPORT_BYTES:
            raise too_large(source, MAX_IMPORT_BYTES)
        else:
            text = stack.enter_context(_as_text(file, source))
            for chat in _from_text(text, source):
                progress(file.tell(), size)
                yield chat


def _copied(pipe: IO[bytes], copy: IO[bytes], source: str) -> IO[bytes]:
    while chunk := pipe.read(_CHUNK):
        copy.write(chunk)
        if copy.tell() > MAX_IMPORT_BYTES:
            raise too_large(source, MAX_IMPORT_BYTES)
    return copy


def _as_text(file: IO[bytes], source: str) -> TextIO:
    """Stream UTF-8, which is what programs export. Text in another encoding is read whole."""
    is_utf8 = _is_utf8(file)
    file.seek(0)
    if is_utf8:
        return io.TextIOWrapper(file, "utf-8-sig")
    return io.StringIO(decode_text(file.read(), source))


def _is_utf8(file: IO[bytes]) -> bool:
    file.seek(0)
    try:
        texts = codecs.iterdecode(iter(lambda: file.read(_CHUNK), b""), "utf-8")
        return not any("\0" in text for text in texts)
    except UnicodeDecodeError:
        return False


def _from_text(file: TextIO, source: str) -> Iterator[ImportedChat]:
    is_json = file.read(_CHUNK).lstrip().startswith(("{", "["))
    file.seek(0)
    if is_json:
        yield from _from_json(file, source)
        return
    text = file.read().lstrip()
    if text.startswith("# CHAT:"):
        yield from aichat.from_log(text, source)
    elif text.startswith(("```", "//", "/*")):
        raise InputError(f"{source} starts with a code fence or a comment. Remove it first.")
    elif re.search("^messages:", text, re.MULTILINE):
        yield aichat.from_session(text, source)


def _from_zip(file: IO[bytes], source: str, progress: ProgressCallback) -> Iterator[ImportedChat]:
    """Only the conversations are read, and only they count towards the limit."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = [m for m in archive.infolist() if _CONVERSATIONS.fullmatch(m.filename)]
            parts = [(partial(archive.open, member), member.file_size) for member in members]
            yield from _from_export(parts, source, progress)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(f"{source} cannot be unzipped ({error}). Download it again.") from error


def _from_folder(folder: Path, progress: ProgressCallback) -> Iterator[ImportedChat]:
    """An unzipped export. Unzipping may have put it in a folder of its own."""
    for pattern in ("*.json", "*/*.json"):
        if files := sorted(f for f in folder.glob(pattern) if _CONVERSATIONS.fullmatch(f.name)):
            parts = [(partial(io.FileIO, file), file.stat().st_size) for file in files]
            return _from_export(parts, str(folder), progress)
    raise InputError(
        f"{folder} has no conversations.json. Name the folder of an export from ChatGPT or Claude, "
        "or one file."
    )


def _from_export(
    parts: Sequence[tuple[Callable[[], IO[bytes]], int]], source: str, progress: ProgressCallback
) -> Iterator[ImportedChat]:
    """Each part is a function that opens a file of conversations, and that file's size."""
    done, total = 0, sum(size for _, size in parts)
    if total > MAX_IMPORT_BYTES:
        raise too_large(f"The JSON in {source}", MAX_IMPORT_BYTES)
    for open_part, size in parts:
        with open_part() as data, _as_text(data, source) as text:
            for chat in _from_json(text, source):
                progress(done + data.tell(), total)
                yield chat
        done += size


def _from_json(file: TextIO, source: str) -> Iterator[ImportedChat]:
    """Each top-level sequence holds either chats, or the messages of one chat."""
    count = 0
    for values in JsonStream(file, source).sequences():
        first = list(islice(values, 2))
        if any(isinstance(value, dict) and "role" in value for value in first):
            count += 1
            name = f"chat {count} of {source}" if count > 1 else source
            yield from_messages(chain(first, values), name)
            continue
        for value in chain(first, values):
            count += 1
            is_one_of_many = count > 1 or len(first) > 1
            yield _one_chat(value, f"chat {count} of {source}" if is_one_of_many else source)


def _one_chat(value: Any, source: str) -> ImportedChat:
    if isinstance(value, list):
        return from_messages(value, source)
    if isinstance(value, dict) and "mapping" in value:
        return chatgpt.from_conversation(value, source)
    if isinstance(value, dict) and "chat_messages" in value:
        return claude.from_conversation(value, source)
    if not isinstance(value, dict) or not isinstance(value.get("messages"), list):
        raise _no_chat(source)
    system = [{"role": "system", "content": value["system"]}] if value.get("system") else []
    chat = from_messages([*value["messages"], *system], source)
    return replace(chat, title=storable(str(value.get("title") or "")))


def _no_chat(source: str) -> InputError:
    return InputError(
        f'{source} holds no chat. Expected {{"messages": [...]}}, messages as JSON Lines, '
        "llm's logs.db, aichat's session or messages.md, or the conversations.json of ChatGPT or "
        "Claude."
    )
