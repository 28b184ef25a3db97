"""The one shape that the check reads, and what turns each source into it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, cached_property

from pydantic_core import to_jsonable_python

from greenbook.bots.query.figures.visible import plain
from greenbook.data.english.days import dates_in
from greenbook.data.english.numbers import amounts_in
from greenbook.data.narration.scope import scope
from greenbook.data.result import QueryResult
from greenbook.metrics import OPTION_FORMATS, PERIOD_UNITS, Calendar, Range, moved, option_columns

ALWAYS = Range(datetime.min, datetime.max)
_EARLIER = {"previous_value": "", "previous_share": "share"}
_OWN = ("", "rank", "share", "percentile", "change", "change_ratio")
_ASPECT_UNITS = OPTION_FORMATS | {"rank": "count", "group_count": "count"}


@dataclass(frozen=True)
class Column:
    name: str
    unit: str = ""  # a metric's format, such as "currency:EUR" or "percentage", if it is known
    aspect: str = ""  # of the thing named, such as its "share", its "change" or its "median"

    @cached_property
    def is_rate(self) -> bool:
        """Whether its values cannot be added up."""
        is_named = re.search(r"(?:\b|_)(?:avg|average|mean|rate|per)(?:\b|_)", self.name)
        return self.aspect != "share" and bool(is_named or self.unit in ("percentage", "ratio"))


@dataclass(frozen=True)
class Row:
    labels: Mapping[str, str]  # by dimension. A total has none.
    values: Mapping[Column, float]
    period: Range = ALWAYS
    is_earlier: bool = False  # it is only there to be compared with


@dataclass(frozen=True)
class Table:
    rows: Sequence[Row]
    filters: Mapping[str, Sequence[str]] = field(default_factory=dict)  # true of every row
    notes: str = ""  # what was asked for: its dates and numbers may be repeated
    is_complete: bool = True  # False if rows were cut, so that their sum is no total
    is_reference: bool = False  # its values, such as targets, count only under their own names
    calendar: Calendar = field(default_factory=Calendar)
    count: int | None = None  # of a listing's rows, which may be more than it holds


def table_of(result: QueryResult) -> Table:
    facts, request = result.facts, result.facts.request
    unit, aspects = PERIOD_UNITS[request.period], option_columns(result.table)
    days, earlier_days = _both_included(facts.days), _both_included(facts.earlier_days)
    rows, column = [], cache(Column)
    for cells in result.rows:
        name, format = cells["metric_name"], cells["metric_format"] or ""
        period, earlier = days, earlier_days
        if request.period != "all_time":
            period = earlier = ALWAYS
            with suppress(TypeError, ValueError, OverflowError):  # no date, or one out of range
                edges = cells["period_start_date"], cells["period_end_date"]
                period = Range(*(datetime.fromisoformat(each[:19]) for each in edges))
                if unit and unit != "hour" and request.comparison in ("previous", "year"):
                    back = unit if request.comparison == "previous" else "year"
                    earlier = Range(moved(period.start, -1, back), moved(period.end, -1, back))
        labels = result.labels_of(cells)
        if (
            request.period == "hourly" and period != ALWAYS
        ):  # prose gives the day and the hour apart
            labels["hour"] = f"{period.start:%H:%M}"
            period = facts.calendar.period_of(period.start, "day")
        values = {column(name, _ASPECT_UNITS.get(e, format), e): cells[e] for e in aspects}
        values[column(name, format)] = cells["metric_value"]
        values = {key: value for key, value in values.items() if value is not None}
        before = {
            column(name, key.unit, _EARLIER[key.aspect]): values.pop(key)
            for key in list(values)
            if key.aspect in _EARLIER
        }
        rows += [Row(labels, before, earlier, is_earlier=True)] if before else []
        if request.distribution:  # each row repeats the figures of the whole
            shared = {key: values.pop(key) for key in list(values) if key.aspect not in _OWN}
            rows.append(Row({}, shared, period))
        rows.append(Row(labels, values, period))
    conditions = (*request.filters, *request.share_of)
    return Table(
        rows,
        {each.field: each.values for each in conditions if each.operator == "in"},
        scope(result, as_markdown=False),
        is_complete=not (request.ranking or request.having or request.running),
        calendar=facts.calendar,
    )


def _both_included(days: tuple[str, str] | None) -> Range:
    with suppress(ValueError, OverflowError):
        if days:
            first, last = map(datetime.fromisoformat, days)
            return Range(first, last + timedelta(1))
    return ALWAYS


def references_in(returned: object) -> Table:
    """The numbers that a tool returned, each named by the keys above it or the words around it."""
    value = to_jsonable_python(returned, fallback=lambda _: None, bytes_mode="hex")
    notes = json.dumps(value, ensure_ascii=False)
    dates = " ; ".join(notes[each.start : each.end] for each in dates_in(notes))
    return Table(list(_leaves(value, "", {})), notes=dates, is_reference=True)


def _leaves(value: object, name: str, labels: dict[str, str]) -> Iterator[Row]:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    match value:
        case dict():
            texts = {
                k: v for k, v in value.items() if isinstance(v, str) and not re.search(r"\d", v)
            }
            for key, each in value.items():
                yield from _leaves(each, f"{name} {key}", labels | texts)
        case list():
            for each in value:
                yield from _leaves(each, name, labels)
        case str():
            text = plain(value).lower()
            for each in amounts_in(text):
                words = re.split(r"[.,;\n\d]", text[: each.start][-40:])[-1]
                words += "".join(re.findall(r"^ \w+", text[each.end :][:20]))
                unit = (
                    f"currency:{each.currency}" if each.currency else "percentage" * each.is_percent
                )
                yield Row(labels, {Column(f"{name} {words}", unit): each.value * (each.sign or 1)})
        case int() | float() if not isinstance(value, bool) and abs(value) < 1e300:
            yield Row(labels, {Column(name): value})
