"""Ranks earlier turns by their relevance to a question. No model is called.

A turn scores for each term of the question that it contains, weighted by the term's rarity. Its
neighbours get a share of that score, because an answer seldom repeats its question's words.
"""

import math
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from heapq import nlargest
from typing import Protocol

from greenbook.core.text.months import MONTH_NAMES
from greenbook.core.text.search_terms import ends_of, first_and_last, key_terms, phrase
from greenbook.core.turn import Turn

# These bound the work, so that a recall costs the same in a chat of any length.
_MAX_TERMS = 32
NEWEST_HITS, OLDEST_HITS = 240, 60
_SHARE_BY_DISTANCE = {0: 1.0, 1: 0.55, -1: 0.45, 2: 0.35, -2: 0.3, 3: 0.15, -3: 0.12}
MAX_DISTANCE = max(_SHARE_BY_DISTANCE)
_BEST_TURNS, _RELATED_TERMS, _RELATED_SHARE, _COMMON = 6, 16, 0.15, 0.1
_NAMED_DAY_SCORE = 4.0
_DAYS_AFTER_EVENT = timedelta(10)  # people speak of an event in the days after it
_ABOUT_THE_START = re.compile(
    r"\b(?:first|earliest|original(?:ly)?|beginning|start|initially)\b|最初|第一|一开始|처음",
    re.IGNORECASE,
)
_MONTH_NUMBER = {name: number for number, name in enumerate(MONTH_NAMES, 1)}
_DATE_IN_WORDS = re.compile(
    r"(?:\b(?P<before>\d{1,2})(?:st|nd|rd|th)? (?:of )?|\b(?P<in>in) )?"
    rf"\b(?P<month>{'|'.join(_MONTH_NUMBER)})\b"
    r"(?: (?P<after>\d{1,2})(?:st|nd|rd|th)?\b)?(?:,? ?(?P<year>\d{4}))?"
)
_DATE_IN_DIGITS = re.compile(r"(?P<year>\d{4})[-/年](?P<month>\d{1,2})(?:[-/月](?P<day>\d{1,2}))?")
_DAYS_AGO = {"yesterday": (1, 1), "last week": (14, 3), "last month": (60, 14)}

DayRange = tuple[date, date]


class RecallScope(Protocol):
    """The turns to search. Each has a number, and neighbours' numbers differ by 1."""

    def __contains__(self, number: int, /) -> bool: ...

    def turn(self, number: int, /) -> Turn: ...

    def hits(self, term: str) -> tuple[list[int], float]:
        """Return the numbers of the turns that contain a term, and their share of all turns."""

    def on_named_days(self, question: str) -> dict[int, float]: ...


class _Branch(Protocol):
    db: sqlite3.Connection
    chat: int

    def __len__(self) -> int: ...
    def turn(self, number: int, /) -> Turn: ...
    def holds(self, line: int, number: int, /) -> bool: ...


def rank_turns(branch: _Branch, question: str) -> list[int]:
    return rank(_OneBranch(branch), question)


def rank(scope: RecallScope, question: str) -> list[int]:
    """Return turn numbers, the most relevant first. The later turn wins a tie."""
    question = ends_of(question)
    wants_earliest = _ABOUT_THE_START.search(question) is not None
    scores: dict[int, float] = defaultdict(float)
    terms = terms_of(question)
    for term in terms:
        numbers, frequency = scope.hits(term)
        rarity = math.log(1 + 1 / frequency) if numbers else 0
        shares: dict[int, float] = {}
        for distance, share in reversed(_SHARE_BY_DISTANCE.items()):
            shares.update(dict.fromkeys([number + distance for number in numbers], share))
        for number, share in shares.items():
            scores[number] += share * rarity
        if wants_earliest and numbers:
            scores[min(numbers)] += rarity
    if not wants_earliest:
        _add_related(scope, scores, terms)
    for number, share in scope.on_named_days(question).items():
        scores[number] += share * _NAMED_DAY_SCORE
    if wants_earliest:
        best = max(scores.values(), default=1)
        for number in (2, 3, 4):
            scores[number] += best / number
    found = (number for number in scores if number in scope)
    return sorted(found, key=lambda n: (-scores[n], n if wants_earliest else -n))


def _add_related(scope: RecallScope, scores: dict[int, float], asked: list[str]) -> None:
    """Add scores for words that the best turns share, to find turns with none of the question's."""
    best = nlargest(_BEST_TURNS, (n for n in scores if n in scope), key=scores.__getitem__)
    counts: Counter[str] = Counter()
    for turn in map(scope.turn, best):
        counts.update(key_terms(f"{(turn.question or '')[:600]} {(turn.reply or '')[:600]}"))
    shared = [term for term, count in counts.most_common() if count > 1 and term not in asked]
    for term in shared[:_RELATED_TERMS]:
        numbers, frequency = scope.hits(term)
        if frequency < _COMMON:
            for number in numbers:
                scores[number] += _RELATED_SHARE * math.log(1 / frequency)


def terms_of(question: str) -> list[str]:
    return first_and_last(key_terms(ends_of(question)), _MAX_TERMS)


def named_days(
    db: sqlite3.Connection, question: str, chat: int | None = None
) -> Iterator[tuple[sqlite3.Row, float]]:
    """Yield the turns (id, line and number) on the days that a question names, with weights."""
    turns = "turns WHERE " + ("true" if chat is None else "chat = :chat")
    first, last = db.execute(
        f"SELECT (SELECT min(asked_at) FROM {turns}), (SELECT max(asked_at) FROM {turns})",
        {"chat": chat},
    ).fetchone()
    for start, after, later, weight in named_periods(question, first, last):
        rows = db.execute(
            f"SELECT id, line, number, asked_at < :after AS within FROM {turns} "
            "AND asked_at >= :start AND asked_at < :later LIMIT :limit",
            {"chat": chat, "start": start, "after": after, "later": later, "limit": NEWEST_HITS},
        )
        for row in rows:
            yield row, (1 if row["within"] else 0.5) * weight


def named_periods(question: str, first: str, last: str) -> Iterator[tuple[str, str, str, float]]:
    """Yield each period's first day, the day after it, the end of talk about it, and its weight.

    `first` and `last` are the times of the oldest turn and the newest.
    """
    if first:
        years = range(int(first[:4]), int(last[:4]) + 1)[-10:]
        for start, end in list(periods_in(ends_of(question), years, date.today()))[:10]:
            after, later = end + timedelta(1), end + _DAYS_AFTER_EVENT
            yield str(start), str(after), str(later), 1 if start == end else 0.7


class _OneBranch:
    def __init__(self, branch: _Branch) -> None:
        self._branch, self._length = branch, len(branch)

    def __contains__(self, number: int) -> bool:
        return 1 <= number <= self._length

    def turn(self, number: int) -> Turn:
        return self._branch.turn(number)

    def hits(self, term: str) -> tuple[list[int], float]:
        rows, searched = self._found(term, "DESC", NEWEST_HITS), self._length
        count = len(rows)
        if count == NEWEST_HITS:
            searched -= min(number for _, number in rows) - 1
            rows += self._found(term, "ASC", OLDEST_HITS)
        numbers = [number for line, number in rows if self._branch.holds(line, number)]
        return numbers, count / max(searched, 1)

    def on_named_days(self, question: str) -> dict[int, float]:
        shares: dict[int, float] = {}
        for (_, line, number, _), share in named_days(self._branch.db, question, self._branch.chat):
            if self._branch.holds(line, number):
                shares[number] = max(shares.get(number, 0), share)
        return shares

    def _found(self, term: str, order: str, limit: int) -> list[tuple[int, int]]:
        cursor = self._branch.db.cursor()
        cursor.row_factory = None
        return cursor.execute(
            "SELECT line, number FROM turns WHERE id IN (SELECT rowid FROM turn_index "
            f"WHERE turn_index MATCH ? ORDER BY rowid {order} LIMIT ?)",
            (f"chat:c{self._branch.chat} AND text:{phrase(term)}", limit),
        ).fetchall()


def periods_in(text: str, years: range, today: date) -> Iterator[DayRange]:
    """Yield each period's first and last day.

    A date with no year is yielded for each of `years`.
    """
    text = text.lower()
    for words, (farthest, nearest) in _DAYS_AGO.items():
        if words in text:
            yield today - timedelta(farthest), today - timedelta(nearest)
    for found in _DATE_IN_DIGITS.finditer(text):
        yield from _period(int(found["year"]), int(found["month"]), found["day"])
    for found in _DATE_IN_WORDS.finditer(text):
        if found[0] != "may":
            for year in [int(found["year"])] if found["year"] else years:
                month = _MONTH_NUMBER[found["month"]]
                yield from _period(year, month, found["before"] or found["after"])


def _period(year: int, month: int, day: str | None) -> Iterator[DayRange]:
    with suppress(ValueError):
        if 1900 < year < 9000:
            first = date(year, month, int(day or 1))
            yield first, first if day else (first + timedelta(31)).replace(day=1) - timedelta(1)
