"""Recall from every chat in the logbook."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from greenbook.core.logbook import database
from greenbook.core.logbook.branch import Branch
from greenbook.core.logbook.quoting import (
    FRAME_TOKENS,
    Quote,
    first_that_fit,
    quote,
    quoted_history,
)
from greenbook.core.logbook.recall import MAX_DISTANCE, named_days, rank, terms_of
from greenbook.core.logbook.store import Logbook
from greenbook.core.records import dataclass
from greenbook.core.text.printable import one_line
from greenbook.core.text.search_terms import phrase
from greenbook.core.turn import Turn, local_time

# These bound the work, so that a recall costs about the same with any number of chats.
_MAX_MATCHES, _MAX_RELATED_MATCHES, _MATCHES_FOR_CANDIDATES, _CANDIDATES = 30_000, 400, 5000, 100
_NUMBER_BITS = 32  # a turn's key is its chat's id, shifted left by this, plus its number


@dataclass(frozen=True)
class OtherChats:
    """Searches every chat except `leave_out`, which is the id of the chat that asks."""

    leave_out: int = 0

    def recall(self, question: str, budget: int) -> list[Quote]:
        """Return the relevant turns, oldest first. With their frame they fit in `budget` tokens."""
        budget -= FRAME_TOKENS
        with Logbook.open() as book, database.snapshot(book.db):
            scope = _AllChats(book, question, self.leave_out)
            chosen = first_that_fit(scope.quotes(question, budget // 2), budget)
        return sorted(chosen, key=lambda each: (each.heading, each.number))


def quoted_chats(quotes: Sequence[Quote]) -> str:
    return quoted_history(quotes, "Turns of the user's other chats, each under its date and name")


class _AllChats:
    """The turns that match a question best, and their neighbours. Undone turns are left out."""

    def __init__(self, book: Logbook, question: str, leave_out: int) -> None:
        self._book, self._leave_out = book, leave_out
        self._branches: dict[int, Branch] = {}
        (self._total,) = book.db.execute("SELECT ifnull(max(id), 1) FROM turns").fetchone()
        terms = terms_of(question)
        self._limit = _MAX_MATCHES // max(len(terms), 1)
        self._matches = {term: self._search([term], self._limit) for term in terms}
        self._days = {row[0]: share for row, share in named_days(book.db, question)}
        self._keys = self._keys_around({*self._candidates(), *list(self._days)[:_CANDIDATES]})
        self._ids = {key: turn_id for turn_id, key in self._keys.items()}

    def quotes(self, question: str, max_tokens: int) -> Iterator[Quote]:
        for key in rank(self, question):
            chat = self._book.chat_where("id", key >> _NUMBER_BITS)
            if chat and not (turn := self.turn(key)).is_unanswered:
                name = one_line(chat.name or f"{chat.key}: {chat.title}", 48)
                heading = f'{local_time(turn.asked_at)[:10]}, chat "{name}"'
                yield Quote(turn.number, heading, quote(turn, question, max_tokens).text)

    def __contains__(self, key: int) -> bool:
        return key in self._ids

    def turn(self, key: int) -> Turn:
        return self._book.turn(self._ids[key])

    def hits(self, term: str) -> tuple[list[int], float]:
        limit = self._limit if term in self._matches else _MAX_RELATED_MATCHES
        ids = self._matches[term] if term in self._matches else self._search([term], limit)
        searched = self._total - min(ids) + 1 if len(ids) == limit else self._total
        return [self._keys[each] for each in ids & self._keys.keys()], len(ids) / searched

    def on_named_days(self, question: str) -> dict[int, float]:
        return {self._keys[each]: share for each, share in self._days.items() if each in self._keys}

    def _candidates(self) -> set[int]:
        """Return the turns that score best on the rarer terms, or contain all the common terms."""
        common = [term for term, ids in self._matches.items() if len(ids) == self._limit]
        together = self._search(common, self._limit) if len(common) > 1 else set()
        for term in common:  # only its newest matches have been read
            self._matches[term] |= together
        scores: dict[int, float] = defaultdict(float)
        left = _MATCHES_FOR_CANDIDATES
        for ids in sorted(filter(None, [*self._matches.values(), together]), key=len):
            rarity = math.log(1 + self._total / len(ids))
            for turn_id in ids if left > 0 else ids & scores.keys():
                scores[turn_id] += rarity
            left -= len(ids)
        own = self._book.db.execute("SELECT id FROM turns WHERE chat = ?", (self._leave_out,))
        newest_first = sorted(scores.keys() - {turn_id for (turn_id,) in own}, reverse=True)
        return set(sorted(newest_first, key=scores.__getitem__, reverse=True)[:_CANDIDATES])

    def _search(self, terms: list[str], limit: int) -> set[int]:
        """Return the ids of the newest turns that contain all the terms."""
        (ids,) = self._book.db.execute(
            "SELECT group_concat(rowid) FROM (SELECT rowid FROM turn_index "
            "WHERE turn_index MATCH ? ORDER BY rowid DESC LIMIT ?)",
            (f"text:({' '.join(map(phrase, terms))})", limit),
        ).fetchone()
        return set(map(int, ids.split(","))) if ids else set()

    def _keys_around(self, ids: set[int]) -> dict[int, int]:
        """Return the keys of these turns and of their neighbours, by turn id."""
        rows = self._book.db.execute(
            "SELECT DISTINCT near.id, seed.chat, head, near.line, near.number FROM json_each(:ids) "
            "CROSS JOIN turns seed ON seed.id = value CROSS JOIN chats ON chats.id = seed.chat "
            "CROSS JOIN turns near ON near.line = seed.line "
            "AND near.number BETWEEN seed.number - :far AND seed.number + :far "
            "WHERE seed.chat != :own",
            {"ids": json.dumps(list(ids)), "far": MAX_DISTANCE, "own": self._leave_out},
        )
        keys = {}
        for turn_id, chat, head, line, number in rows.fetchall():
            if chat not in self._branches:
                self._branches[chat] = Branch(self._book.db, chat, head)
            if self._branches[chat].holds(line, number):
                keys[turn_id] = (chat << _NUMBER_BITS) + number
        return keys
