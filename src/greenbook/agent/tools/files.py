"""The built-in tools that read, both kept to the working folder."""

import asyncio
import os
from typing import Any

from pydantic_ai import RunContext, ToolReturn
from pydantic_ai.exceptions import ToolFailed

from greenbook.agent.tools.access import ask_if_private
from greenbook.agent.tools.limits import MAX_CHARACTERS
from greenbook.agent.tools.seen_files import Seen, Span, how_much_seen, result_of_read
from greenbook.agent.tools.working_folder import existing_file, existing_path
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.secrets import mask_secrets
from greenbook.core.text.decoding import decode_text, read_bytes, tell_host

_PAGE_CHARACTERS = MAX_CHARACTERS - 200  # leaves room for the note on how to read on


async def read_file(
    ctx: RunContext[Any],
    path: str,
    start_line: int = 1,
    end_line: int | None = None,
    offset: int = 0,
) -> ToolReturn:
    """Read a text file or a document in the working folder, or some of its lines.

    Args:
        path: The file, relative to the working folder.
        start_line: The first line to read. Lines count from 1, as in search_files.
        end_line: The last line to read.
        offset: How many characters to skip, to read on in one very long line.
    """
    file = existing_file(path)
    try:
        data = await asyncio.to_thread(read_bytes, file)
        text = await asyncio.to_thread(_text_of, data, str(file))
        if how_much_seen(ctx, file, data, text) in (Seen.NEVER, Seen.OLDER_VERSION):
            await ask_if_private(path, file)
    except GreenbookError as error:
        raise ToolFailed(str(error)) from error
    # Masking comes before paging, which could split a key.
    page, span = _page(mask_secrets(text), max(start_line, 1), end_line, offset)
    return result_of_read(ctx, file, data, page, span)


def _text_of(data: bytes, name: str) -> str:
    """A text file is given as it is, since it may be edited next."""
    try:
        return decode_text(data, name, tell_host)
    except InputError:
        from greenbook.core.documents.files import attachment_of

        document = attachment_of(name, data)
        if not (text := document.pdf_text or document.text):
            raise
        return (document.is_paged and document.as_prompt()) or text


def _page(text: str, first: int, last: int | None, offset: int) -> tuple[str, Span]:
    lines = text.removesuffix("\n").split("\n")
    if first > len(lines):
        raise ToolFailed(f"start_line must be from 1 to {len(lines)}, the file's last line.")
    if last is not None and last < first:
        raise ToolFailed("end_line must not be less than start_line.")
    start = sum(len(line) + 1 for line in lines[: first - 1]) + offset
    stop = min(len(text), sum(len(line) + 1 for line in lines[:last]))
    if offset < 0 or start > stop:
        raise ToolFailed(f"The offset must be from 0 to {stop - start + offset}.")
    end, note = stop, ""
    if stop - start > _PAGE_CHARACTERS:
        limit = start + _PAGE_CHARACTERS
        end = text.rfind("\n", start, limit) + 1 or limit
        line, column = text.count("\n", 0, end) + 1, end - text.rfind("\n", 0, end) - 1
        how = f"start_line={line}" + f", offset={column}" * bool(column)
        note = f"\n[Output cut: the file has {len(lines):,} lines. Use {how}.]"
    return (text[start:end] or "[Nothing to read.]") + note, Span(start, end, len(text))


def list_files(path: str = ".") -> str:
    """List one folder in the working folder. A folder's name ends with a slash.

    Args:
        path: The folder, relative to the working folder.
    """
    folder, _ = existing_path(path)
    try:
        with os.scandir(folder) as entries:
            names = sorted(e.name + "/" * e.is_dir(follow_symlinks=False) for e in entries)
    except OSError as error:
        raise ToolFailed(f"Cannot list {path}: {error.strerror}.") from error
    return "\n".join(names) or "[The folder is empty.]"
