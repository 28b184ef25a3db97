"""Decides what may be done with each column of numbers, from its name and from its values."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from greenbook.metrics.draft.profile import (
    NOT_SUMMABLE,
    ColumnProfile,
    Columns,
    TableProfile,
    best_time,
)
from greenbook.metrics.draft.sample import Sample, carries_over, never_falls
from greenbook.metrics.draft.words import any_word, singular, split_id
from greenbook.metrics.sources.backend import ColumnKind

AMOUNT = any_word("revenue sales amount total subtotal value")
DOCUMENT = re.compile(r"(^|_)(order|invoice|sale|purchase|receipt|transaction|booking|bill)$")
LINE_TOTAL = re.compile(
    r"(^|_)(total|ext|extended|line)_price$|^price_total$|^(line|item|ext|extended)_(total|amount)$"
)
_FRACTION = any_word("discount disc tax vat margin commission interest markup yield")
_READING = re.compile(
    r"(^|_)(probability|humid|humidity|pressure|dewp|dir|direction|gust|visib|visibility|alt"
    r"|altitude|elevation|height|bmi|gpa|stars|tz|priority|level|msrp)$|(^|_)unit_cost"
)
_INTENSITY = any_word(
    "expectancy life_?exp [a-z]*percap(ita)? density concentration ppm ppb ph voltage humidity"
    " pressure celsius fahrenheit latency cpu utili[sz]ation"
)
_STOCK = re.compile(
    r"(^|_)(?<!new_)(?<!lost_)(balance|headcount|on_hand|in_stock|stock|inventory|pop|population"
    r"|subscribers|followers|mrr|arr|assets|liabilities|outstanding)$"
    r"|(^|_)(cum|cumulative|running|ytd|to_date)(_|$)"
)
_FLOW = any_word(
    "revenue sale amount amt total subtotal money cost spend spent expense profit income fee tax"
    " pay paid payment salary wage bonus gross net deduction quantity qty unit sold count order"
    " hour minute duration click impression view visit visitor session signup new emission"
    " consumption usage production rainfall precipitation kwh"
)
_VAGUE = re.compile(r"^(total|net|gross)_|_(count|total|usage)$")  # also of `total_members`
_YEARLY = any_word("annual yearly")
_OF_A_WHOLE = any_word("order invoice total subtotal shipping freight delivery")
_HISTORY = re.compile(r"balance|snapshot|history|transaction|statement|ledger")
_YEAR = ("year", "year_id", "yr", "calendar_year")
_MAX_LABELS = 20


class Nature(Enum):
    AMOUNT = auto()  # adds up
    READING = auto()  # a price, a rate or a measurement: its name means the average
    STOCK = auto()  # adds up at one time, but not over time
    LEVEL = auto()  # a reading or a stock: the data does not say which
    REPEATED = auto()  # belongs to a parent, and is written on each of its rows


@dataclass(frozen=True)
class Measure:
    column: ColumnProfile
    nature: Nature
    parent: Columns = ()


class Measures:
    """`series` are the columns that tell apart the rows of one time, or None if none do."""

    def __init__(self, table: TableProfile, columns: list[ColumnProfile]) -> None:
        self._table, self.sample = table, Sample(table)
        self.time = best_time(table.columns) or year_of(table)
        labels = [c for c in table.columns if c.is_label and c.repeats and c is not self.time]
        self._labels = sorted(labels, key=lambda c: (not c.is_id, -c.distinct))[:_MAX_LABELS]
        self.series = self._series()
        self.all = [self._measure(column) for column in columns]

    def _series(self) -> Columns | None:
        if not self.time:
            return None
        ids = tuple(each for each in self._labels if each.is_id)
        few = self._labels[:4]
        pairs = [(a, b) for index, a in enumerate(few) for b in few[index + 1 :]]
        for by in ((), *((each,) for each in self._labels), ids, *pairs):
            if all(len(rows) == 1 for rows in self.sample.groups((*by, self.time))):
                return by
        return None

    def _measure(self, column: ColumnProfile) -> Measure:
        word, table = column.word, self._table
        if is_rate(column):
            return Measure(column, Nature.READING)
        # A table of accounts has each balance only once, so there it can be summed.
        has_row_id = any(c.is_label and not c.repeats and c is not self.time for c in table.columns)
        is_history = self.time and (_HISTORY.search(table.word) or not has_row_id)
        if _STOCK.search(word) and is_history:
            return Measure(column, Nature.STOCK)
        is_flow = bool(_FLOW.search(word)) and not _YEARLY.search(word)
        if parent := self._parent(column, is_flow):
            return Measure(column, Nature.REPEATED, parent)
        series = []
        if self.time and self.series is not None and not table.is_lookup:
            series = self.sample.series(column, self.series, self.time)
        if _VAGUE.search(word) and "total" in word and never_falls(series):
            return Measure(column, Nature.LEVEL)
        is_flow = is_flow and bool(_FLOW.search(_VAGUE.sub("", word)))
        if is_flow or LINE_TOTAL.search(word) or _STOCK.search(word):
            return Measure(column, Nature.AMOUNT)
        is_plural, is_whole = singular(word) != word, column.kind is ColumnKind.INTEGER
        is_steady = self.sample.stays_far_from_zero(column)
        is_carried = carries_over(series, may_have_seasons=is_plural and is_whole)
        if is_steady and is_carried and self.series == () and not (is_plural or is_whole):
            return Measure(column, Nature.READING)
        return Measure(column, Nature.LEVEL if is_steady or is_carried else Nature.AMOUNT)

    def _parent(self, column: ColumnProfile, is_flow: bool) -> Columns:
        """What the column's value belongs to, if that is not the row.

        The same fee each month, or for each sale of a product, is paid each time. So an amount
        belongs only to a document, or to what it is named after.
        """
        if LINE_TOTAL.search(column.word):
            return ()
        for label in self._labels:
            stem = split_id(label.word)[0]
            is_named = f"{column.word}_".startswith(f"{stem}_")
            is_document = self.is_document(label)
            is_expected = is_document and (is_named or bool(_OF_A_WHOLE.search(column.word)))
            if (is_document or is_named or not is_flow) and self.sample.repeats_within(
                column, (label,), is_expected=is_expected and column.word != "total"
            ):
                return (label,)
        if self.time and (not is_flow or DOCUMENT.search(column.word.partition("_")[0])):
            for by in ((self.time,), *((label, self.time) for label in self._labels[:4])):
                if self.sample.repeats_within(column, by, is_expected=False):
                    return by
        return ()

    def is_document(self, label: ColumnProfile) -> bool:
        """Whether it names something like an order, whose rows are all of one time."""
        if DOCUMENT.search(split_id(label.word)[0]):
            return True
        is_many = label.is_id or label.is_entity
        return bool(is_many and self.time and self.sample.is_constant(self.time, (label,)))

    def counts_once(self, measure: Measure) -> bool:
        """Whether a repeated value is surely its parent's. Equal tickets may each cost as much."""
        label, word = measure.parent[0], measure.column.word
        is_named = word.startswith(f"{split_id(label.word)[0]}_") or _OF_A_WHOLE.search(word)
        return len(measure.parent) == 1 and bool(is_named) and self.is_document(label)


def is_rate(column: ColumnProfile) -> bool:
    """Whether the column is a rate, a price or a reading, whose sum means nothing."""
    if LINE_TOTAL.search(column.word):
        return False
    # A bare `discount` with a few values up to 100 is in per cent.
    is_percent = column.word == "discount" and column.distinct <= 20 and (column.high or 0) <= 100
    is_named = any(each.search(column.word) for each in (NOT_SUMMABLE, _READING, _INTENSITY))
    return is_named or is_percent or is_fraction(column)


def is_fraction(column: ColumnProfile) -> bool:
    is_within = (
        column.kind is ColumnKind.NUMBER and -1 <= (column.low or 0) <= (column.high or 0) <= 1
    )
    return is_within and bool(_FRACTION.search(column.word)) and not AMOUNT.search(column.word)


def year_of(table: TableProfile) -> ColumnProfile | None:
    """The column of years that dates a table with no dates, such as a table of yearly totals.

    In a table of things, such as planes, the year describes the thing and dates no event.
    """
    years = [column for column in table.columns if column.word in _YEAR and column.holds_years]
    return years[0] if len(years) == 1 and not table.is_lookup else None
