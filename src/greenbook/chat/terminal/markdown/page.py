"""Finished rows, with their list markers, quote bars and the blank rows between blocks."""

from functools import lru_cache

from greenbook.chat.terminal.markdown.lines import QUOTE, Container
from greenbook.chat.terminal.markdown.spans import DIM, StyledRow, paint, trimmed

_BULLETS = "•◦"


class Page:
    def __init__(self, width: int, color: bool) -> None:
        self.width = width
        self.color = color
        self.containers: tuple[Container, ...] = ()
        self.finished: list[str] = []
        self._marked = 0  # how many containers have shown their marker
        self._gap = False
        self._started = False

    @property
    def room(self) -> int:
        return self.width - len(_margin(self.containers, 0, self.width))

    def move(self, kept: int, opened: tuple[Container, ...]) -> None:
        """Leave all containers but the first `kept`, and enter new ones."""
        if kept < len(self.containers):
            self.show_markers()
        self.containers = self.containers[:kept] + opened
        self._marked = min(self._marked, kept)

    def fork(self) -> "Page":
        """Return an empty page in the same state, for previewing text that may still change."""
        page = Page(self.width, self.color)
        page.containers, page._marked = self.containers, self._marked
        page._gap, page._started = self._gap, self._started
        return page

    def gap(self) -> None:
        """Ask for one blank row before whatever comes next."""
        self._gap = self._started

    def put(self, rows: list[StyledRow]) -> None:
        for row in rows:
            self._begin_row()
            if self.containers:
                row = [(_margin(self.containers, self._marked, self.width), DIM), *row]
                self._marked = len(self.containers)
            self.finished.append(paint(trimmed(row), self.color))

    def put_bare(self, row: StyledRow) -> None:
        """Add a row with no margin and no wrapping, so that it copies as it was written."""
        self.show_markers()
        self._begin_row()
        self.finished.append(paint(row, self.color))

    def show_markers(self) -> None:
        """Give a list item that has no text beside its marker a row of its own."""
        if any(container is not QUOTE for container in self.containers[self._marked :]):
            self.put([[]])

    def _begin_row(self) -> None:
        if self._gap:
            bars = _margin(self.containers[: self._marked], self._marked, self.width).rstrip()
            self.finished.append(paint([(bars, DIM)], self.color) if bars else "")
        self._gap, self._started = False, True


@lru_cache(maxsize=128)
def _margin(containers: tuple[Container, ...], marked: int, width: int) -> str:
    margin = ""
    bullets = 0
    for depth, container in enumerate(containers):
        if container is QUOTE:
            margin += "│ "
            continue
        marker = container.marker
        if marker in "-+*":
            marker = _BULLETS[bullets % len(_BULLETS)]
            bullets += 1
        margin += (marker if depth >= marked else " " * len(marker)) + " "
    # Deep nesting in a narrow window must leave room for the text.
    return margin[max(0, len(margin) - width // 2) :]
