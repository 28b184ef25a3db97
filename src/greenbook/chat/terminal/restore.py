"""Offering to put back the files that turns changed."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from greenbook.chat.client.file_history import changes_in
from greenbook.chat.client.record import ChatRecorder
from greenbook.chat.terminal import keyboard, notices
from greenbook.chat.terminal.approval import format_detail
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.events import Confirm, FileChanged
from greenbook.core.files.writing import digest, replace_contents
from greenbook.core.text.decoding import decode_text, read_bytes
from greenbook.core.text.diffs import unified_diff
from greenbook.core.turn import Turn

_DIFF_LINES = 300


def offer_to_restore(record: ChatRecorder, turns: Iterable[Turn]) -> None:
    """Ask once about all files that are as the turns left them, and separately about each other."""
    untouched: dict[FileChanged, bytes | None] = {}
    changed_since: dict[FileChanged, bytes | None] = {}
    changes = changes_in(record.active, record.chat, turns)
    for change in changes:
        try:
            now = _contents(change)
        except GreenbookError as error:
            notices.warn(f"{_name(change)} cannot be put back. {error}")
            continue
        if now != change.before:
            (untouched if digest(now) == change.after else changed_since)[change] = now
    # Every question comes before any write, so that Ctrl-C leaves all files as they are.
    chosen = dict(untouched) if untouched and _agrees_to_all(list(untouched)) else {}
    chosen |= {change: now for change, now in changed_since.items() if _agrees_to_lose(change, now)}
    # The latest first, since a new folder may hold files that were made after it.
    restored = [
        each for each in reversed(changes) if each in chosen and _restore(each, chosen[each])
    ]
    if restored:
        notices.note(f"Put back: {', '.join(map(_name, reversed(restored)))}")
    if left := [change for change in (*untouched, *changed_since) if change not in restored]:
        notices.note(f"Left as they are: {', '.join(map(_name, left))}")


def _agrees_to_all(changes: list[FileChanged]) -> bool:
    for change in changes:
        notices.say(f"  {'delete' if change.before is None else 'restore'} {_name(change)}")
    these = "this file" if len(changes) == 1 else f"these {len(changes)} files"
    return keyboard.ask(f"Put {these} back?", "[y/N]") == "y"


def _agrees_to_lose(change: FileChanged, now: bytes | None) -> bool:
    name, diff = _name(change), ""
    with suppress(InputError):  # it is no longer text
        diff = unified_diff(*(decode_text(data or b"", name) for data in (now, change.before)))
    verb = "Delete it" if change.before is None else "Put it back"
    question = f"{name} has other changes too, which would be lost. {verb} anyway?"
    if now is None:
        question = f"{name} has since been deleted. Put it back anyway?"
    detail = format_detail(Confirm(question, detail=diff, is_diff=True), _DIFF_LINES)
    return keyboard.ask(question, "[y/N]", detail) == "y"


def _restore(change: FileChanged, expected: bytes | None) -> bool:
    path = Path(change.path)
    try:
        if _contents(change) != expected:
            raise InputError("It changed while you were being asked.")
        if change.before is None:
            path.unlink()
            for folder in path.parents[: change.new_folders]:
                with suppress(OSError):  # it holds something else by now
                    folder.rmdir()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            if expected is None:
                path.touch(change.mode | stat.S_IWUSR)
            replace_contents(path, change.before)
    except (GreenbookError, OSError) as error:
        notices.error(f"{_name(change)} was not put back. {error}")
        return False
    return True


def _contents(change: FileChanged) -> bytes | None:
    path = Path(change.path)
    try:
        if os.path.realpath(path) != change.path or not stat.S_ISREG(path.lstat().st_mode):
            raise InputError("Its path now leads through a link, or to something that is no file.")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"{error.strerror}.") from error
    return read_bytes(path)


def _name(change: FileChanged) -> str:
    """Use a relative path only inside the working folder, as a chat can resume anywhere."""
    with suppress(ValueError, OSError):
        return str(Path(change.path).relative_to(Path.cwd()))
    return change.path
