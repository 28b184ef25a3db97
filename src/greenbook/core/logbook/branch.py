"""The turns from a chat's start to one of its heads. Turns are read only when asked for."""

import sqlite3
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from enum import StrEnum

from greenbook.core.logbook.rows import read_turn
from greenbook.core.records import dataclass
from greenbook.core.turn import RESULT_PREFIX, Result, Turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Mark(StrEnum):
    PIN = "pin"
    SUMMARY = "summary"  # its text stands for this turn and all before it
    FORK = "fork"
    FILES = "files"  # the files that a turn changed; see client/file_history.py for its key
    # These three are on the chat as a whole.
    TOOLS = "tools"  # the names of the tools that it last had, as JSON
    CONTEXT = "context"  # what the last request held
    OUTGROWN = "outgrown"  # the user has been told that the chat no longer fits


@dataclass(frozen=True)
class TurnRange:
    """The turns numbered `first` to `last` of one line. migrations.py explains lines."""

    line: int
    first: int
    last: int


class IndexedTurns(Sequence[Turn]):
    """A saved chat of which the window can read only what it needs.

    Turns are numbered from 1 to `len(turns)`, and indexed from 0 like any sequence.
    """

    is_remote = False  # whether a read waits for a network, and so must not be on an event loop

    def __iter__(self) -> Iterator[Turn]:
        return self.between(1, len(self))

    def __getitem__(self, index: "Any") -> "Any":
        """A slice from the start reads no turn."""
        numbers = range(1, len(self) + 1)[index]
        if isinstance(numbers, int):
            return self.turn(numbers)
        if numbers.start == numbers.step == 1:
            return self.up_to(len(numbers))
        return [self.turn(number) for number in numbers]

    def turn(self, number: int) -> Turn:
        return next(self.between(number, number))

    def last(self) -> Turn | None:
        return self.turn(len(self)) if self else None

    def last_question(self) -> str:
        return (turn.question or "") if (turn := self.last()) else ""

    def marks(self, kind: Mark) -> dict[int, str]:
        return {}

    @abstractmethod
    def up_to(self, number: int) -> "IndexedTurns": ...

    @abstractmethod
    def between(self, first: int, last: int) -> Iterator[Turn]: ...

    @abstractmethod
    def tokens_through(self, number: int) -> int: ...

    @abstractmethod
    def with_attachments(self) -> list[tuple[int, int, str, str]]: ...

    @abstractmethod
    def ranked(self, question: str) -> list[int]:
        """Return the numbers of the turns that bear on a question, the most relevant first."""


class Branch(IndexedTurns):
    def __init__(self, db: sqlite3.Connection, chat: int, head: int | None) -> None:
        self.db, self.chat, self.head = db, chat, head
        self.ranges: list[TurnRange] = []
        while head is not None:
            line, first, last, head = db.execute(
                "SELECT tip.line, start.number, tip.number, start.parent FROM turns tip "
                "JOIN turns start ON start.id = tip.line WHERE tip.id = ?",
                (head,),
            ).fetchone()
            self.ranges.append(TurnRange(line, first, last))
        self.ranges.reverse()
        self._last_of_line = {turn_range.line: turn_range.last for turn_range in self.ranges}

    def __len__(self) -> int:
        return self.ranges[-1].last if self.ranges else 0

    def up_to(self, number: int) -> "Branch":
        heads = self._rows("id", number, number)
        return Branch(self.db, self.chat, next((row[0] for row in heads), None))

    def ranked(self, question: str) -> list[int]:
        from greenbook.core.logbook.recall import rank_turns  # the front never needs it

        return rank_turns(self, question)

    def holds(self, line: int, number: int) -> bool:
        return number <= self._last_of_line.get(line, 0)

    def last_question(self) -> str:
        """Return the last question, without reading that turn's attachments."""
        return next((row[0] or "" for row in self._rows("question", len(self), len(self))), "")

    def scope(self) -> str:
        """Return the scope that the chat began with, as JSON."""
        return next((row[0] for row in self._rows("scope", 1, 1)), "")

    def between(self, first: int, last: int) -> Iterator[Turn]:
        """Yield the turns numbered `first` to `last`, both included."""
        return (read_turn(self.db, row) for row in self._rows("*", first, last))

    def tokens_through(self, number: int) -> int:
        """Return the estimated size of turns 1 to `number`."""
        return next((row[0] for row in self._rows("tokens_so_far", number, number)), 0)

    def with_attachments(self) -> list[tuple[int, int, str, str]]:
        """Return the number, id, time and attachment list of each answered turn that has any."""
        if not self.db.execute(
            "SELECT 1 FROM blobs WHERE chat = ? LIMIT 1", (self.chat,)
        ).fetchall():
            return []
        rows = self._rows("number, id, asked_at, attachments, tokens", 1, len(self))
        return [(row[0], row[1], row[2], row[3]) for row in rows if row[3] and row[4]]

    def marks(self, kind: Mark) -> dict[int, str]:
        """Return the text of each mark of this kind on the branch, by turn number, in order."""
        rows = self.db.execute(
            "SELECT line, number, text FROM marks JOIN turns ON turns.id = marks.turn "
            "WHERE marks.chat = ? AND kind = ? ORDER BY number",
            (self.chat, kind),
        )
        return {number: text for line, number, text in rows if self.holds(line, number)}

    def result_ids(self) -> list[str]:
        """Return the ids of the results that this branch's turns stored, oldest first."""
        rows = self.db.execute(
            "SELECT blobs.id, line, number FROM blobs "
            "LEFT JOIN result_turns link ON link.chat = blobs.chat AND link.result = blobs.id "
            "LEFT JOIN turns ON turns.id = link.turn "
            "WHERE blobs.chat = ? AND blobs.id GLOB ? ORDER BY blobs.rowid",
            (self.chat, f"{RESULT_PREFIX}*"),
        )
        return [key for key, line, number in rows if line is None or self.holds(line, number)]

    def has_tables(self) -> bool:
        query = "SELECT 1 FROM blobs WHERE chat = ? AND content_type GLOB '*.arrow.stream' LIMIT 1"
        return bool(self.db.execute(query, (self.chat,)).fetchall())

    def result(self, result_id: str) -> Result:
        query = "SELECT id, content_type, data FROM blobs WHERE chat = ? AND id = ?"
        if not (row := self.db.execute(query, (self.chat, result_id)).fetchone()):
            raise KeyError(result_id)
        return Result(*row)

    def _rows(self, columns: str, first: int, last: int) -> Iterator[sqlite3.Row]:
        for turn_range in self.ranges:
            if turn_range.first <= last and first <= turn_range.last:
                yield from self.db.execute(
                    f"SELECT {columns} FROM turns WHERE line = ? AND number BETWEEN ? AND ? "
                    "ORDER BY number",
                    (turn_range.line, first, min(last, turn_range.last)),
                ).fetchall()
