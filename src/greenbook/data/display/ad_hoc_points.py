"""Tells an ad hoc result's periods, groups and numbers apart, since no spec says which is which."""

import re
from datetime import datetime
from functools import partial

import pyarrow as pa
import sqlglot
from sqlglot import exp

from greenbook.data.ad_hoc import AdHocResult, names_a_row, times_in
from greenbook.data.display.points import Measure, Periods, Point, finite
from greenbook.data.english.words import name_key
from greenbook.metrics import PERIOD_UNITS, Calendar, Unit, period_name

_MAX_ROWS, _MAX_KEYS, _MAX_LISTED = 20_000, 3, 30
_TOTAL = re.compile(r"\W*((grand |sub-?)?totals?|all|overall)\W*", re.IGNORECASE)
_PERIOD_TYPES = {unit: name for name, unit in PERIOD_UNITS.items()}


def ad_hoc_measures(result: AdHocResult) -> list[Measure]:
    """There are none for a list of records, or where two rows have the same period and group."""
    if not 0 < len(result.table) <= _MAX_ROWS:
        return []
    try:
        tree = sqlglot.parse_one(result.facts.statement, "duckdb")
    except sqlglot.errors.SqlglotError:  # the rows behind a figure are in their source's dialect
        return []
    grouped = _grouped_columns(tree, result.names)
    numbers = [
        name
        for name, kind in zip(result.names, result.table.schema.types, strict=True)
        if is_numeric(kind) and not names_a_row(name) and name not in grouped
    ]
    # An aggregate such as MAX(day) is about its row, and does not name it.
    columns = zip(result.names, tree.selects if isinstance(tree, exp.Query) else (), strict=False)
    about = {name for name, column in columns if column.find(exp.AggFunc)}
    keys = [name for name in result.names if name not in numbers and name not in about]
    numbers = [name for name in numbers if name.casefold() not in result.facts.constants]
    aggregates = bool(result.facts.metrics or tree.find(exp.Group, exp.AggFunc))
    if not numbers or len(keys) > (_MAX_KEYS if aggregates else 1):
        return []
    rows = result.first_rows(_MAX_ROWS)
    notes = [f"of the first {len(rows):,} rows"] * (result.facts.row_count > len(rows))
    has_subtotals = tree.find(exp.Rollup, exp.Cube, exp.GroupingSets)
    if has_subtotals or tree.find(exp.Union):
        totals = ("",) if has_subtotals else ()
        texts = ([result.text_of(key, row[key]) for key in keys] for row in rows)
        is_total = [any(e in totals or _TOTAL.fullmatch(e) for e in each) for each in texts]
        rows = [row for row, drop in zip(rows, is_total, strict=True) if not drop]
    read = ((key, times_in(key, [row[key] for row in rows])) for key in keys)
    time_key, times = next((each for each in read if any(each[1])), ("", [None] * len(rows)))
    names = [key for key in keys if key != time_key]
    groups = [tuple(result.text_of(e, row[e]) or "(no value)" for e in names) for row in rows]
    periods = _periods(time_key, list(filter(None, times))) if time_key else None
    is_a_list = not aggregates and names and (len(rows) > _MAX_LISTED or names_a_row(names[0]))
    is_repeated = len(set(zip(times, groups, strict=True))) < len(rows)
    if is_a_list or is_repeated or (time_key and not periods):
        return []
    by = f" by {' and '.join(names)}" * bool(names)
    return [
        Measure(
            (name + by).replace("_", " "),
            result.facts.formats.get(name),
            partial(result.text_of, name),
            [
                Point(period, group, finite(row[name]))  # type: ignore[arg-type]
                for period, group, row in zip(times, groups, rows, strict=True)
            ],
            periods,
            notes=notes,
        )
        for name in numbers
    ]


def is_numeric(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def _grouped_columns(tree: exp.Expr, names: list[str]) -> set[str]:
    """A number that the statement groups by, such as a rating, is a label."""
    found: set[str] = set()
    for select in tree.find_all(exp.Select):
        if select.args.get("group"):
            own = names if select is tree else select.named_selects
            found |= {
                name
                for name, column in zip(own, select.selects, strict=False)
                if not column.find(exp.AggFunc, exp.Anonymous, exp.Window, exp.Query)
            }
    return found


def _periods(name: str, times: list[datetime]) -> Periods | None:
    """The longest period that all the times start. Times within an hour have none."""
    calendar = Calendar(week_start=times[0].weekday())
    units: tuple[Unit, ...] = ("year", "quarter", "month", "week", "day", "hour")
    unit = next((u for u in units if all(calendar.floor(e, u) == e for e in times)), None)
    if not unit:
        return None
    # Rows for each January would look the same as rows for each year.
    named = "month" if unit in ("year", "quarter") and unit not in name_key(name) else unit
    return Periods(unit, partial(period_name, period_type=_PERIOD_TYPES[named], short=True))
