"""The built-in tools that change a file.

They ask from inside the call, and not through `requires_approval`. So a call that cannot succeed
asks nothing, and of several edits in one reply each is shown against the result of the one before.
"""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_ai import RunContext, ToolReturn
from pydantic_ai.exceptions import ToolFailed

from greenbook.agent.tools.access import ask_if_private
from greenbook.agent.tools.seen_files import (
    ALL,
    NOTHING,
    Seen,
    Span,
    how_much_seen,
    result_of_change,
)
from greenbook.agent.tools.text_file import TextFile, with_newlines
from greenbook.agent.tools.working_folder import existing_file, relative_name, writable_file
from greenbook.core.errors import GreenbookError
from greenbook.core.events import Confirm, FileChanged
from greenbook.core.files.writing import digest, replace_contents, safe_mode
from greenbook.core.host import current_tool_host, denial
from greenbook.core.secrets import KEY_MASK, mask_secrets
from greenbook.core.text.decoding import decode_text, read_bytes
from greenbook.core.text.diffs import unified_diff

MAX_FILE_BYTES = 5 * 2**20  # the logbook keeps a copy of the old file, for /undo

_MAX_LISTED_MATCHES, _MAX_COMPARED_LINES, _MAX_QUOTED_CHARACTERS = 10, 5000, 2000


async def write_file(ctx: RunContext[Any], path: str, content: str) -> ToolReturn:
    """Make a text file in the working folder, with any missing folders, or replace all of one.

    To replace a file, you must have read all of it. To change a part, use edit_file. The user is
    shown the change, and may refuse it.

    Args:
        path: The file, relative to the working folder.
        content: The whole text of the file.
    """
    return await _change(ctx, "write_file", path, lambda text: content)


async def edit_file(
    ctx: RunContext[Any], path: str, old_text: str, new_text: str, replace_all: bool = False
) -> ToolReturn:
    """Replace a piece of a text file in the working folder.

    The file keeps its encoding and line ends. The user is shown the change, and may refuse it.

    Args:
        path: The file, relative to the working folder.
        old_text: The exact text to replace, with enough around it to match only one place.
        new_text: The text to put in its place.
        replace_all: Replace every match.
    """
    existing_file(path)
    old, new = with_newlines(old_text), with_newlines(new_text)
    return await _change(
        ctx, "edit_file", path, lambda text: _replace_text(text, old, new, everywhere=replace_all)
    )


async def _change(
    ctx: RunContext[Any], tool: str, path: str, edit: Callable[[str], str]
) -> ToolReturn:
    host, file = current_tool_host.get(), writable_file(path)
    name = relative_name(file)
    try:
        before = _contents(file)
        span = ALL if before is None else await _known_part(ctx, tool, path, file, before)
        after, diff = await asyncio.to_thread(_edited, name, before, edit)
        if after == before:
            return result_of_change(ctx, file, after, f"{name} has this text already.", span)
        question = f"{'Create' if before is None else 'Change'} {name} ({_line_counts(diff)})?"
        answer = await host.approve(Confirm(question, tool, diff, is_diff=True, path=str(file)))
        if answer is not True:
            raise ToolFailed(denial(answer))
        # Nothing is awaited from here on, so Ctrl-C cannot come between a change and its report.
        if writable_file(path) != file or _contents(file) != before:
            raise ToolFailed(
                f"{name} changed while the user was being asked, so nothing was written. "
                "Read it again first."
            )
        new_folders = _write(file, after)
    except GreenbookError as error:
        raise ToolFailed(str(error)) from error
    host.report(FileChanged(str(file), before, digest(after), new_folders, safe_mode(file)))
    done = f"{'Created' if before is None else 'Changed'} {name} ({_line_counts(diff)})."
    return result_of_change(ctx, file, after, done, span)


async def _known_part(ctx: RunContext[Any], tool: str, path: str, file: Path, data: bytes) -> Span:
    """Raises ToolFailed unless the model knows enough of the file to change it with this tool."""
    name = relative_name(file)
    seen = how_much_seen(ctx, file, data, decode_text(data, name)) if data else Seen.WHOLE
    if seen is Seen.WHOLE:
        return ALL
    if seen is Seen.OLDER_VERSION:
        # A whole file, read for the sake of one edit, would crowd a small window.
        enough = " The lines to be changed are enough." * (tool == "edit_file")
        raise ToolFailed(f"{name} has changed since you read it. Read it again first.{enough}")
    if tool == "write_file":
        raise ToolFailed(
            f"{name} exists, and you have not seen all of it. Read it to its end and wait for the "
            "result, or change a part with edit_file."
        )
    if seen is Seen.NEVER:  # whether a text matches, and the hint if not, tell what the file holds
        await ask_if_private(path, file)
    return NOTHING


def _contents(file: Path) -> bytes | None:
    if not file.exists():
        return None
    _check_size(file.name, file.stat().st_size)
    return read_bytes(file)


def _edited(name: str, before: bytes | None, edit: Callable[[str], str]) -> tuple[bytes, str]:
    """Returns the new bytes of the file, and their diff from the old ones."""
    old = TextFile(name) if before is None else TextFile.decode(before, name)
    after = old.encode(edit(old.text))
    _check_size(name, len(after))
    text = decode_text(after, f"The new text of {name}", encoding=old.encoding)
    shown_before, shown_after = mask_secrets(old.text), mask_secrets(text)
    masks_added = text.count(KEY_MASK) - old.text.count(KEY_MASK)
    secrets_added = shown_after.count(KEY_MASK) - shown_before.count(KEY_MASK) - masks_added
    if masks_added > 0 > secrets_added:
        raise ToolFailed(
            f"{name} holds a secret, which you are shown as {KEY_MASK}, and this would write "
            f"{KEY_MASK} over it. Use edit_file on the text beside it."
        )
    return after, mask_secrets(unified_diff(old.text, text))


def _replace_text(text: str, old: str, new: str, *, everywhere: bool) -> str:
    if not old:
        raise ToolFailed("old_text is empty. Give the text to replace, or use write_file.")
    visible = mask_secrets(text)
    if text.count(old) > visible.count(old) or (old in visible and old not in text):
        raise ToolFailed(
            "old_text overlaps a secret, which you are shown as [key]. Choose text beside it."
        )
    if old not in text:
        raise ToolFailed(f"old_text is not in the file. {_nearest_match_hint(visible, old)}")
    starts = re.finditer(f"(?={re.escape(old)})", text)  # overlapping matches count too
    lines = [
        text.count("\n", 0, found.start()) + 1 for found in islice(starts, _MAX_LISTED_MATCHES)
    ]
    if len(lines) > 1 and not everywhere:
        more = " and maybe more" * (len(lines) == _MAX_LISTED_MATCHES)
        raise ToolFailed(
            f"old_text matches several places: lines {', '.join(map(str, lines))}{more}. Add the "
            "lines around the one that you mean, or set replace_all."
        )
    return text.replace(old, new)


def _nearest_match_hint(text: str, old: str) -> str:
    lines, wanted = text.split("\n"), old.strip().split("\n")
    starts = [_normalised(line) for line in lines[:_MAX_COMPARED_LINES]]
    if not (near := get_close_matches(_normalised(wanted[0]), starts, 1)):
        return "Read the file, and copy the text exactly."
    index = starts.index(near[0])
    quoted = "\n".join(lines[index : index + len(wanted)])[:_MAX_QUOTED_CHARACTERS]
    return f"Spaces and tabs must match too. The nearest text is at line {index + 1}:\n{quoted}"


def _normalised(line: str) -> str:
    return " ".join(line[:200].split())


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ToolFailed(f"{name} is too large to change: the limit is {MAX_FILE_BYTES >> 20} MB.")


def _line_counts(diff: str) -> str:
    added, removed = (len(re.findall(f"^[{sign}]", diff, re.MULTILINE)) for sign in "+-")
    return f"+{added:,} -{removed:,}"


def _write(file: Path, data: bytes) -> int:
    """Gives the number of folders that had to be made. A failure leaves none of them."""
    missing = [folder for folder in file.parents if not folder.exists()]
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_contents(file, data)
    except (OSError, GreenbookError):
        for folder in missing:
            with suppress(OSError):
                folder.rmdir()
        raise
    return len(missing)
