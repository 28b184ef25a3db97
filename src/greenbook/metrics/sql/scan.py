"""One pass over one fact table, for all its measures and every breakdown at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from sqlglot import exp

from greenbook.metrics.calendar import Range, is_midnight
from greenbook.metrics.formula import TableMeasure
from greenbook.metrics.naming import find_dimension
from greenbook.metrics.query import Dimension, Query
from greenbook.metrics.specs.expressions import parse_condition
from greenbook.metrics.sql.aggregates import SplitAggregates, compensated, restricted
from greenbook.metrics.sql.breakdowns import Breakdowns
from greenbook.metrics.sql.dimensions import Dimensions
from greenbook.metrics.sql.join_order import aggregate_before_join
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.portable import as_double, divided
from greenbook.metrics.sql.time_column import TimeColumn, time_literal
from greenbook.metrics.validation import with_query_via

# The columns of a scan's result: a `TimeFrame`'s index, the period, and the first and last times.
TIME_FRAME, PERIOD, FIRST, LAST = "_lane", "_period", "_first", "_last"
_TIME, _ROWS, _DAYS, _KEPT, _LATEST = "_time", "_rows", "_days", "_kept", "_latest"


@dataclass(frozen=True)
class PeriodDays:
    """The days that count in one period, under the `TimeFrame` with this index."""

    time_frame: int
    period: datetime
    days: Range


class Scan:
    """Builds one table's query. Its result has the measures first, then the columns named above."""

    def __init__(
        self, joins: Joins, measures: Sequence[TableMeasure], time: TimeColumn | None, query: Query
    ) -> None:
        self.joins, self.measures, self.time, self._query = joins, measures, time, query
        dimensions = Dimensions(joins, time)
        self.breakdowns = Breakdowns(query, dimensions)
        self._values = [self._value(measure) for measure in measures]
        self._conditions = [dimensions.condition_for(each) for each in query.filters]
        if query.where:
            self._conditions.append(dimensions.condition(query.where, self._dimension_named))
        self.time_dimensions = dimensions.times_used
        spec = measures[0].spec
        self.is_closing = spec.closing is not None
        make_error = partial(spec.origin.error, "closing")
        self._closing_by = {
            f"_per{number}": joins.column(name, make_error)
            for number, name in enumerate(spec.closing or (), 1)
        }

    def tree(self, period_days: Sequence[PeriodDays] | None = None) -> exp.Select:
        """Build the query.

        With `period_days`, a row counts in each period whose days include it.
        """
        query, time, by = self._query, self.time, self.breakdowns
        keys, values, always = dict(by.columns), list(self._values), list[str]()
        names = [measure.spec.name for measure in self.measures]
        start, end, by_day = query.start, query.end, False
        if time and period_days:
            by_day = not self.is_closing and all(
                is_midnight(m) for entry in period_days for m in entry.days
            )
            keys[_TIME] = time.day() if by_day else time.local()
            always += (TIME_FRAME, PERIOD)
            start, end = (
                min(entry.days.start for entry in period_days),
                max(entry.days.end for entry in period_days),
            )
        elif time:
            if query.unit:
                keys[PERIOD] = time.period(query.unit)
                always.append(PERIOD)
            if not ((start and end) or query.unit in ("day", "hour") or self.is_closing):
                values += time.ends()
                names += (FIRST, LAST)
        bounds = [(exp.GTE, start), (exp.LT, end)]
        window = [time.compared(operator, edge) for operator, edge in bounds if time and edge]
        if time and self.is_closing:
            rows, values = self._rows_for_closing(keys | {_TIME: time.local()}, values, window)
        else:
            rows, values = self._rows(keys, values, window, is_repeated=bool(period_days))

        source = exp.select("*").from_(_ROWS, copy=False)
        if period_days:
            moment = exp.column(_TIME)
            within = exp.and_(moment >= exp.column("_from"), moment < exp.column("_until"))
            source.join(_days(period_days, as_dates=by_day), on=within, copy=False)
        select = self._last_rows(source, always) if self.is_closing else source
        select.set(
            "expressions",
            [
                *(exp.alias_(v, n, quoted=True) for v, n in zip(values, names, strict=True)),
                *map(exp.column, [*always, *by.columns]),
                by.set_number(),
            ],
        )
        select.set("group", by.grouping(always))
        select.having(exp.Count(this=exp.Star()) > 0, copy=False)  # no rows, so no total
        select.with_(_ROWS, rows, copy=False)
        return compensated(select) if self.joins.backend.dialect == "duckdb" else select

    def _rows(
        self,
        keys: dict[str, exp.Expr],
        values: list[exp.Expr],
        window: list[exp.Expr],
        *,
        is_repeated: bool,
    ) -> tuple[exp.Select, list[exp.Expr]]:
        """Return the inner SELECT, and the measures rewritten over its columns."""
        split, conditions = SplitAggregates(values), [*self._conditions, *window]
        # Distinct values make the first step large, which pays only if rows would be repeated.
        if split.is_possible and (
            is_repeated or (len(self.breakdowns.sets) > 1 and not split.keys)
        ):
            keys = keys | {name: key for key, name in split.keys.items()}
            partials = {name: value for value, name in split.partials.items()}
            rows = self._select(keys | partials, conditions)
            positions = [exp.Literal.number(position) for position in range(1, len(keys) + 1)]
            rows.set("group", exp.Group(expressions=positions))
            if self.joins.backend.dialect == "duckdb":
                rows = aggregate_before_join(rows)
            return rows, split.finals
        used, values = _with_own_names(values)
        return self._select(keys | used or {"_one": exp.Literal.number(1)}, conditions), values

    def _rows_for_closing(
        self, keys: dict[str, exp.Expr], values: list[exp.Expr], window: list[exp.Expr]
    ) -> tuple[exp.Select, list[exp.Expr]]:
        """Filters come after the last rows are found, or an earlier row would stand in for one."""
        used, values = _with_own_names(values)
        kept = exp.and_(*self._conditions) if self._conditions else exp.true()
        return self._select(keys | used | self._closing_by | {_KEPT: kept}, window), values

    def _last_rows(self, source: exp.Select, always: list[str]) -> exp.Select:
        latest = exp.Window(
            this=exp.Max(this=exp.column(_TIME)),
            partition_by=list(map(exp.column, [*always, *self._closing_by])),
        )
        timed = source.select(latest.as_(_LATEST), copy=False).subquery("_timed", copy=False)
        is_last = exp.column(_TIME).eq(exp.column(_LATEST))
        return exp.Select().from_(timed, copy=False).where(is_last, exp.column(_KEPT), copy=False)

    def _select(self, columns: dict[str, exp.Expr], conditions: list[exp.Expr]) -> exp.Select:
        named = [exp.alias_(value, name, quoted=True) for name, value in columns.items()]
        return self.joins.select(named, conditions)

    def _dimension_named(self, name: str) -> Dimension | None:
        found = find_dimension(name, self.joins.specs, ())
        return found and with_query_via(found, self._query)

    def _value(self, measure: TableMeasure) -> exp.Expr:
        make_error, bind = measure.spec.origin.error, self.joins.bind
        value = bind(measure.numerator, partial(make_error, "numerator"))
        if measure.denominator is None:
            value = as_double(value)
        else:
            value = divided(value, bind(measure.denominator, partial(make_error, "denominator")))
        for spec in measure.conditions:
            condition = parse_condition(spec.where or "", qualified=True)
            value = restricted(value, bind(condition, partial(spec.origin.error, "where")))
        return value


def _with_own_names(values: list[exp.Expr]) -> tuple[dict[str, exp.Expr], list[exp.Expr]]:
    """The columns that the values use, each under a name of its own, and the values over those."""
    names: dict[exp.Expr, str] = {}

    def renamed(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Column):
            return node
        # Its real name reads better, unless another table's column or one of ours may have it.
        is_free = node.name[:1] != "_" and node.name.casefold() not in map(
            str.casefold, names.values()
        )
        name = node.name if is_free else f"_column{len(names) + 1}"
        column = exp.column(names.setdefault(node.copy(), name), quoted=True)
        column.meta.update(node.meta)
        return column

    values = [value.transform(renamed) for value in values]
    return {name: column for column, name in names.items()}, values


def _days(period_days: Sequence[PeriodDays], *, as_dates: bool) -> exp.Values:
    rows = [
        (
            entry.time_frame,
            *(
                time_literal(moment, as_date=as_dates and is_midnight(moment))
                for moment in (entry.period, *entry.days)
            ),
        )
        for entry in period_days
    ]
    return exp.values(rows, _DAYS, [TIME_FRAME, PERIOD, "_from", "_until"])
