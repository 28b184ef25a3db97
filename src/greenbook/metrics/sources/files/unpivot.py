"""A table with a column for each month, turned into one with a row for each month."""

import re
from calendar import monthrange
from datetime import date
from itertools import pairwise

from greenbook.core.errors import InputError
from greenbook.metrics.sources.files.grid import Grid
from greenbook.metrics.sources.files.labels import TOTAL
from greenbook.metrics.sources.files.layout import CsvRecord, column_names, excerpt, period_unit
from greenbook.metrics.sources.files.session import literal


def unpivot(grid: Grid, names: list[str]) -> list[str]:
    """Reshapes `cells` where the layout or the settings call for it. Returns the columns' names."""
    header = grid.layout.header.cells
    units = {index: unit for index, cell in enumerate(header) if (unit := period_unit(cell))}
    if not (grid.given.unpivot or grid.layout.is_pivoted):
        if len(units) > 1 and all(map(grid.mostly_values, units)):
            periods = [header[index] for index in units]
            grid.notes.append(
                f"{excerpt(periods[:1])} to {excerpt(periods[-1:])} are separate columns. For one "
                f"column of periods and one of values, {grid.text.advice('unpivot: value')}"
            )
        return names
    if not units:
        raise InputError(
            f"{grid.text.label} has no columns named for periods, such as 2024-01 or Jan-24, "
            "so `unpivot` has nothing to do. Remove that setting."
        )
    unit = max(units.values(), key=list(units.values()).count)
    labels = {index: header[index] for index in units if units[index] == unit}
    if len(set(labels.values())) < len(labels):
        raise InputError(
            f"{grid.text.label} has several columns for one {unit}. Give each period one column."
        )
    if months := _as_months(list(labels.values())):
        unit, labels = "month", dict(zip(labels, months, strict=True))
    # A year's column beside its months would count them twice, as a Total column would.
    totals = [
        index
        for index, name in enumerate(names)
        if index not in labels
        and (index in units or (re.fullmatch(TOTAL, name) and grid.mostly_values(index)))
    ]
    kept = [index for index in range(grid.width) if index not in labels and index not in totals]
    _reshape(grid, kept, labels)

    wanted = (*(names[index] for index in kept), unit, grid.given.unpivot or "value")
    result = column_names(CsvRecord(0, 0, wanted), len(wanted))
    first, last = header[min(labels)], header[max(labels)]
    grid.notes.append(
        f"read the columns {excerpt([first])} to {excerpt([last])} as rows, "
        f"in '{result[-2]}' and '{result[-1]}'"
    )
    grid.notes += [f"passed over the totals column '{names[index]}'" for index in totals]
    grid.notes += [
        f"'{names[index]}' is repeated for each {unit}, so do not add it up"
        for index in kept
        if grid.mostly_values(index)
    ]
    return result


def _reshape(grid: Grid, kept: list[int], labels: dict[int, str]) -> None:
    own = "".join(f"c{old} AS c{new}, " for new, old in enumerate(kept))
    periods = ", ".join(map(literal, labels.values()))
    values = ", ".join(f"cells.c{index}" for index in labels)
    period, value = f"c{len(kept)}", f"c{len(kept) + 1}"
    grid.rows(
        f"CREATE OR REPLACE TABLE cells AS FROM (SELECT {own}unnest([{periods}]) AS {period}, "
        f"unnest([{values}]) AS {value} FROM cells) WHERE {value} NOTNULL"
    )
    grid.origins = dict(enumerate([*([index] for index in kept), [], list(labels)]))
    grid.width = len(kept) + 2


def _as_months(labels: list[str]) -> list[str]:
    """A spreadsheet keeps the heading Jan-24 as the month's first or last day."""
    try:
        days = [date.fromisoformat(label) for label in labels]
    except ValueError:
        return []
    months = sorted(day.year * 12 + day.month for day in days)
    are_ends = all(day.day in (1, monthrange(day.year, day.month)[1]) for day in days)
    is_run = len(days) > 1 and all(later - earlier == 1 for earlier, later in pairwise(months))
    is_daily = (max(days) - min(days)).days == 1
    return [f"{day:%Y-%m}" for day in days] if are_ends and is_run and not is_daily else []
