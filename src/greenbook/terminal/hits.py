"""Search results, on the screen."""

from greenbook.core.printable import one_line
from greenbook.logbook.search import Hit


def show_hits(hits: list[Hit]) -> None:
    for hit in hits:
        print(one_line(hit.chat.label), one_line(hit.turn.prompt))
