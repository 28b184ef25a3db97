"""A chat's turns and results in Postgres. Each is read when it is first asked for."""

import zlib
from collections.abc import Iterator
from copy import copy
from itertools import accumulate

from greenbook.agent.stores.postgres_pool import Pool
from greenbook.agent.stores.protocol import LazyResults
from greenbook.core.errors import LogbookError
from greenbook.core.logbook.branch import IndexedTurns
from greenbook.core.logbook.index import stems
from greenbook.core.logbook.recall import NEWEST_HITS, OLDEST_HITS, named_periods, rank
from greenbook.core.turn import Result, Turn

_OF_CHAT = "FROM greenbook_turns WHERE chat = %(chat)s"


class PostgresTurns(IndexedTurns):
    is_remote = True

    def __init__(self, pool: Pool, chat: bytes) -> None:
        self._pool, self._chat = pool, chat
        # The first turn has the scope, and the last any pause, so every request needs both.
        rows = pool.run(
            "SELECT tokens, asked_at, files, CASE WHEN number IN "
            f"(1, (SELECT max(number) {_OF_CHAT})) THEN turn END {_OF_CHAT} ORDER BY number",
            chat=chat,
        )
        self._outline = [row[:3] for row in rows]
        self._totals = [0, *accumulate(row[0] for row in rows)]
        self._read = {n: Turn.from_json(row[3]) for n, row in enumerate(rows, 1) if row[3]}

    def __len__(self) -> int:
        return len(self._outline)

    def up_to(self, number: int) -> "PostgresTurns":
        start = copy(self)
        start._outline = self._outline[:number]
        return start

    def between(self, first: int, last: int) -> Iterator[Turn]:
        numbers = range(max(first, 1), min(last, len(self)) + 1)
        if unread := [number for number in numbers if number not in self._read]:
            query = f"SELECT number, turn {_OF_CHAT} AND number = ANY(%(numbers)s)"
            rows = self._pool.run(query, chat=self._chat, numbers=unread)
            if len(rows) < len(unread):
                raise LogbookError("The chat was deleted while it was being read.")
            self._read.update((number, Turn.from_json(text)) for number, text in rows)
        return (self._read[number] for number in numbers)

    def tokens_through(self, number: int) -> int:
        return self._totals[number]

    def with_attachments(self) -> list[tuple[int, int, str, str]]:
        numbered = enumerate(self._outline, 1)
        return [
            (n, n, moment, files) for n, (tokens, moment, files) in numbered if files and tokens
        ]

    def ranked(self, question: str) -> list[int]:
        return rank(_Recall(self), question)


class _Recall:
    def __init__(self, turns: PostgresTurns) -> None:
        self._turns, self.turn = turns, turns.turn

    def __contains__(self, number: int) -> bool:
        return 1 <= number <= len(self._turns)

    def hits(self, term: str) -> tuple[list[int], float]:
        pool, chat = self._turns._pool, self._turns._chat
        query = f"SELECT number {_OF_CHAT} AND words @> %(words)s::bigint[] ORDER BY number"
        rows = pool.run(query, chat=chat, words=keys) if (keys := word_keys(chat, term)) else []
        found = [number for (number,) in rows if number in self]
        oldest = found[:-NEWEST_HITS][:OLDEST_HITS]
        return oldest + found[-NEWEST_HITS:], len(found) / max(len(self._turns), 1)

    def on_named_days(self, question: str) -> dict[int, float]:
        times = {n: row[1] for n, row in enumerate(self._turns._outline, 1) if row[1]}
        shares: dict[int, float] = {}
        first, last = min(times.values(), default=""), max(times.values(), default="")
        for start, after, later, weight in named_periods(question, first, last):
            for number in [n for n in times if start <= times[n] < later][:NEWEST_HITS]:
                share = weight * (1 if times[number] < after else 0.5)
                shares[number] = max(shares.get(number, 0), share)
        return shares


def results_of(pool: Pool, chat: bytes) -> LazyResults:
    of_chat = "FROM greenbook_results WHERE chat = %(chat)s"

    def read(result_id: str) -> Result:
        query = f"SELECT content_type, data {of_chat} AND id = %(id)s"
        for content_type, data in pool.run(query, chat=chat, id=result_id):
            return Result(result_id, content_type.decode(errors="surrogatepass"), data)
        raise KeyError(result_id)

    rows = pool.run(f"SELECT id {of_chat} ORDER BY position", chat=chat)
    return LazyResults([result_id for (result_id,) in rows], read)


def word_keys(chat: bytes, text: str) -> list[int]:
    """Each word is hashed with its chat, so that a common word's entry in the index stays short.

    The keys are stored, so any change here needs a migration.
    """
    seed = zlib.crc32(chat)
    return [zlib.crc32(stem.encode(), seed) for stem in stems(text)]
