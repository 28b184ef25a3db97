"""What each line of a sale is worth, as far as the table's own arithmetic shows it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from greenbook.metrics.draft.measures import AMOUNT, LINE_TOTAL, Measures, Nature, is_fraction
from greenbook.metrics.draft.profile import ColumnProfile, TableProfile

_UNIT_PRICE = re.compile(r"((unit|item|sale|sales|selling)_)?price(_each|_per_unit)?")
_QUANTITY = re.compile(r"((order|sales)_)?(quantity|qty|units)(_ordered|_sold)?")
_DISCOUNT = re.compile(r"discount|(^|_)disc(_|$)")
_NOT_THE_AMOUNT = re.compile(r"discount|tax|vat|shipping|freight|cost")
_PERCENT = re.compile(r"pct|percent|rate")
_MIN_SHARE_THAT_FITS = 0.95

Formula = Callable[[float, float, float], float]
"""A line's worth, from its price, quantity and discount."""

_NET: Sequence[Formula] = (
    lambda price, quantity, discount: price * quantity * (1 - discount),
    lambda price, quantity, discount: price * quantity * (1 - discount / 100),
    lambda price, quantity, discount: price * quantity - discount,
    lambda price, quantity, discount: (price - discount) * quantity,
)


@dataclass(frozen=True)
class LineWorth:
    """SQL for a line after its discount, and before it. Each is empty where it is not known."""

    net: str = ""
    gross: str = ""


def line_worth(table: TableProfile, measures: Measures) -> LineWorth:
    if any(
        each.word in ("currency", "currency_code") and each.distinct > 1 for each in table.columns
    ):
        return LineWorth()
    columns = [each.column for each in measures.all]
    quantities = [each for each in columns if _QUANTITY.fullmatch(each.word)]
    prices = [each for each in columns if _UNIT_PRICE.fullmatch(each.word)]
    discounts = [
        each for each in columns if _DISCOUNT.search(each.word) and (each.low or each.high)
    ]
    discounts = [each for each in discounts if not re.search("discounted|after", each.word)]
    others = [
        each for each in measures.all if each.column not in (*quantities, *prices, *discounts)
    ]
    totals = [
        each.column
        for each in others
        if each.nature is not Nature.REPEATED and not _NOT_THE_AMOUNT.search(each.column.word)
        if AMOUNT.search(each.column.word) or LINE_TOTAL.search(each.column.word)
    ]
    listed = [each.sql for each in prices] or [
        join.sql(each)
        for join in table.joins
        for each in join.to.columns
        if each.is_measure and _UNIT_PRICE.fullmatch(each.word)
    ]
    gross = f"{listed[0]} * {quantities[0].sql}" if len(listed) == len(quantities) == 1 else ""
    lines: list[tuple[float, float]] = []
    if gross and prices:
        sample = measures.sample
        lines = list(zip(sample[prices[0]], sample[quantities[0]], strict=True))

        def fitting(formula: Formula, cuts: Sequence[float | None]) -> list[ColumnProfile]:
            worth = [
                None if None in line else formula(*line, cut or 0)
                for line, cut in zip(lines, cuts, strict=True)
            ]
            return [each.column for each in others if _agree(worth, sample[each.column])]

        before = fitting(_NET[0], [0] * len(lines))
        after = [
            each
            for discount in discounts
            for formula in _NET
            for each in fitting(formula, sample[discount])
            if each not in before
        ]
        if after or (before and not discounts):
            return LineWorth((after or before)[0].sql, gross if discounts else "")
        totals = [each for each in totals if each not in before]
    if totals:
        # Nothing shows whether a discount is already taken off.
        is_clear = len(totals) == 1 and LINE_TOTAL.search(totals[0].word) and not discounts
        return LineWorth(totals[0].sql if is_clear else "")
    if not (gross and discounts):
        return LineWorth(gross)
    if len(discounts) > 1 or (discounts[0].low or 0) < 0:
        return LineWorth(gross=gross)
    cuts = zip(lines, measures.sample[discounts[0]], strict=False)
    exceeds_a_line = any(p and q and cut and cut > p * q > 0 for (p, q), cut in cuts)
    is_shared = any(m.column is discounts[0] and m.nature is Nature.REPEATED for m in measures.all)
    return LineWorth("" if is_shared else _net(gross, discounts[0], exceeds_a_line), gross)


def _net(gross: str, discount: ColumnProfile, exceeds_a_line: bool) -> str:
    """A bare discount of 5 may be per cent or money, unless it is more than its line is worth."""
    cut, high = f"COALESCE({discount.sql}, 0)", discount.high or 0
    if is_fraction(discount):
        return f"{gross} * (1 - {cut})"
    if AMOUNT.search(discount.word):
        return "" if exceeds_a_line else f"{gross} - {cut}"
    is_percent = 1 < high <= 100 and (exceeds_a_line or _PERCENT.search(discount.word))
    return f"{gross} * (1 - {cut} / 100)" if is_percent else ""


def _agree(computed: Sequence[float | None], stored: Sequence[float | None]) -> bool:
    """Stored amounts, and the prices behind them, are rounded."""
    fits = [
        abs(a - b) <= 0.011 + abs(b) * 0.001
        for a, b in zip(computed, stored, strict=True)
        if a is not None and b is not None
    ]
    is_filled = len(fits) >= sum(each is not None for each in computed) * _MIN_SHARE_THAT_FITS
    return bool(fits) and is_filled and sum(fits) >= len(fits) * _MIN_SHARE_THAT_FITS
