"""Prints saved turns and search hits."""

import sys
from collections.abc import Iterable

from greenbook.chat.terminal import notices
from greenbook.chat.terminal.endings import sources_of
from greenbook.chat.terminal.reply import show_markdown, write
from greenbook.chat.terminal.style import BOLD, DIM, styled
from greenbook.core.text.printable import one_line, printable
from greenbook.core.turn import Ending, Turn, local_time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from greenbook.core.logbook.search import SearchHit


def show_turns(turns: Iterable[Turn], system: str | None = None) -> None:
    if system:
        write(f"{_label('System:')} {printable(system)}\n\n")
    for turn in turns:
        if turn.question is not None:
            write(f"{_label('User:')} {printable(turn.question)}\n")
        for file in turn.attachments:
            _aside(f"attached: {file.label}")
        if turn.reply:
            write(_label("Assistant:") + ("\n" if sys.stdout.isatty() else " "))
            show_markdown(turn.reply)
        for source in sources_of(turn):
            _aside(f"source: {source}" + ("" if source.was_sent else ", which was not sent"))
        if turn.ending is not Ending.COMPLETE:
            _aside(f"{turn.ending.label}: {turn.reason}" if turn.reason else turn.ending.label)
        write("\n")


def _label(text: str) -> str:
    return styled(text, BOLD, sys.stdout)


def _aside(text: str) -> None:
    write(styled(printable(f"[{text}]"), DIM, sys.stdout) + "\n")


def show_hits(hits: list["SearchHit"]) -> None:
    if not hits:
        notices.note("Nothing found.")
    for hit in hits:
        where = f"turn {hit.turn.number}" if hit.turn else "title"
        if hit.is_undone:
            where += " (undone branch)"
        moment = local_time((hit.turn and hit.turn.asked_at) or hit.chat.updated_at)
        about = f"{where}  {moment}  {one_line(hit.chat.title, 30) if hit.turn else ''}".rstrip()
        snippet = "".join(
            styled(printable(piece), BOLD if position % 2 else "", sys.stdout)
            for position, piece in enumerate(hit.snippet)
        )
        print(f"{one_line(hit.chat.label, 200)}  {styled(about, DIM, sys.stdout)}\n  {snippet}")
