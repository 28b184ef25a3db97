"""Telling what a file is by its content, and reading the chats in it."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from greenbook.core.decoding import decode_text, read_bytes, storable, too_large
from greenbook.core.errors import InputError
from greenbook.logbook.exchange import aichat, chatgpt, llm
from greenbook.logbook.exchange.messages import ImportedChat, from_messages

MAX_IMPORT_BYTES = 1024 * 2**20
_CONVERSATIONS = re.compile(r"(?:.*/)?conversations(?:-\d+)?\.json")
_SPACE = re.compile(r"[\s\ufeff\x1a]*")


def read_chats(path: Path, load_yaml: Callable[[str], object]) -> list[ImportedChat]:
    """`load_yaml` raises ValueError. The caller brings it, as the standard library has none."""
    try:
        chats = [chat for chat in _read(path, load_yaml) if chat.turns or chat.system]
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is not laid out as expected ({cause}). Nothing was imported. Export it again."
        ) from error
    if not chats:
        raise _no_chat(str(path))
    return chats


def _read(path: Path, load_yaml: Callable[[str], object]) -> list[ImportedChat]:
    if _is_sqlite(path):
        return llm.read_log(path)
    data, source = read_bytes(path, MAX_IMPORT_BYTES), str(path)
    if data.startswith(b"PK\x03\x04"):
        return _from_zip(data, source)
    text = decode_text(data, source).lstrip()
    if text.startswith(("{", "[")):
        return _from_json(text, source)
    if text.startswith("# CHAT:"):
        return aichat.from_log(text, source)
    if text.startswith(("```", "//", "/*")):
        raise InputError(f"{source} starts with a code fence or a comment. Remove it first.")
    if re.search("^messages:", text, re.MULTILINE):
        return [aichat.from_session(load_yaml(text), source)]
    return []


def _is_sqlite(path: Path) -> bool:
    try:
        if not path.is_file():  # a pipe can be read only once
            return False
        with path.open("rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except OSError:
        return False  # reading it in earnest reports the cause


def _from_zip(data: bytes, source: str) -> list[ImportedChat]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [m for m in archive.infolist() if _CONVERSATIONS.fullmatch(m.filename)]
            if sum(member.file_size for member in members) > MAX_IMPORT_BYTES:
                raise too_large(source, MAX_IMPORT_BYTES)
            texts = [decode_text(archive.read(member), source) for member in members]
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(f"{source} cannot be unzipped ({error}). Download it again.") from error
    return [chat for text in texts for chat in _from_json(text, source)]


def _from_json(text: str, source: str) -> list[ImportedChat]:
    values = _json_values(text, source)
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    if any(isinstance(value, dict) and "role" in value for value in values):
        return [from_messages(values, source)]
    many = len(values) > 1
    return [
        _one_chat(value, f"chat {position} of {source}" if many else source)
        for position, value in enumerate(values, 1)
    ]


def _one_chat(value: Any, source: str) -> ImportedChat:
    if isinstance(value, list):
        return from_messages(value, source)
    if isinstance(value, dict) and "mapping" in value:
        return chatgpt.from_conversation(value, source)
    if not isinstance(value, dict) or not isinstance(value.get("messages"), list):
        raise _no_chat(source)
    system = [{"role": "system", "content": value["system"]}] if value.get("system") else []
    chat = from_messages([*value["messages"], *system], source)
    return replace(chat, title=storable(str(value.get("title") or "")))


def _json_values(text: str, source: str) -> list[Any]:
    """One value, or many in a row, which covers JSON Lines."""
    decoder, values, at = json.JSONDecoder(strict=False), [], 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            value, at = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            raise InputError(
                f"{source} is not valid JSON: {error}. Nothing was imported."
            ) from error
        values.append(value)
    return values


def _no_chat(source: str) -> InputError:
    return InputError(
        f'{source} holds no chat. Expected {{"messages": [...]}}, messages as JSON Lines, '
        "llm's logs.db, aichat's session or messages.md, or ChatGPT's conversations.json."
    )
