"""One pass over one fact table, for all its measures and every breakdown at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from sqlglot import exp

from greenbook.metrics.calendar import Range, is_midnight
from greenbook.metrics.formula import TableMeasure
from greenbook.metrics.plan import PERIOD, SET, TIME_FRAME, GroupColumns
from greenbook.metrics.query import Dimension, Query
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.specs.expressions import parse_condition
from greenbook.metrics.specs.model import OTHER
from greenbook.metrics.sql.aggregates import SplitAggregates, compensated, restricted
from greenbook.metrics.sql.dimensions import Dimensions
from greenbook.metrics.sql.join_order import aggregate_before_join
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.operands import kind_of
from greenbook.metrics.sql.portable import as_double, divided
from greenbook.metrics.sql.time_column import TimeColumn, time_literal

FIRST, LAST = "_first", "_last"  # the columns with the first and the last time
TIED = "_tied"  # a last time at which one value of `closing` has several rows
TIME, _ROWS, _DAYS, _KEPT, _LATEST = "_time", "_rows", "_days", "_kept", "_latest"


@dataclass(frozen=True)
class PeriodDays:
    """The days that count in one period, under the `TimeFrame` with this index."""

    time_frame: int
    period: datetime
    days: Range


class Breakdowns:
    """The columns and the grouping sets by which a scan groups."""

    def __init__(self, query: Query, dimensions: Dimensions) -> None:
        self.sets = query.grouping_sets
        self.columns: dict[str, exp.Expr] = {}
        self.of: dict[Dimension, GroupColumns] = {}
        for dimension in query.dimensions:
            groups = dimensions.groups_of(dimension)
            labels = [self._add(_null_for_other(each)) for each in groups.labels]
            self.of[dimension] = GroupColumns(labels, list(map(self._add, groups.keys)))

    def set_number(self) -> exp.Expr:
        """Return SQL for a row's set index. It needs GROUPING to tell a total from a NULL value."""
        optional = [each for each in self.of if not all(each in some for some in self.sets)]
        if not optional:
            return exp.Literal.number(0).as_(SET)
        case = exp.case()
        for number, grouped in enumerate(self.sets):
            tests = [
                exp.Grouping(expressions=[exp.column(self.of[each].labels[0])]).eq(
                    int(each not in grouped)
                )
                for each in optional
            ]
            case.when(exp.and_(*tests), exp.Literal.number(number), copy=False)
        return case.as_(SET)

    def grouping(self, always: Sequence[str]) -> exp.Group | None:
        lists = [[*always, *self._names(grouped)] for grouped in self.sets]
        if len(lists) == 1:
            return exp.Group(expressions=list(map(exp.column, lists[0]))) if lists[0] else None
        sets = [exp.Tuple(expressions=list(map(exp.column, names))) for names in lists]
        return exp.Group(expressions=[exp.GroupingSets(expressions=sets)])

    def _names(self, grouped: frozenset[Dimension]) -> list[str]:
        chosen = (columns for dimension, columns in self.of.items() if dimension in grouped)
        return [name for columns in chosen for name in (*columns.keys, *columns.labels)]

    def _add(self, value: exp.Expr) -> str:
        name = f"_by{len(self.columns) + 1}"
        self.columns[name] = value
        return name


class Scan:
    """Builds the query for one table's `Aggregates`."""

    def __init__(
        self, joins: Joins, measures: Sequence[TableMeasure], time: TimeColumn | None, query: Query
    ) -> None:
        self.joins, self.measures, self.time, self._query = joins, measures, time, query
        dimensions = Dimensions(joins, time)
        self.breakdowns = Breakdowns(query, dimensions)
        self.values = [self._value(measure) for measure in measures]
        self.conditions = dimensions.conditions(query)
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
        keys, values, always = dict(by.columns), list(self.values), list[str]()
        names = [measure.spec.name for measure in self.measures]
        start, end = query.start, query.end
        if time and period_days:
            keys[TIME] = time.day() if self._is_by_day(period_days) else time.local()
            always += (TIME_FRAME, PERIOD)
            start, end = _extent(period_days)
        elif time:
            if query.unit:
                keys[PERIOD] = time.period(query.unit)
                always.append(PERIOD)
            if not ((start and end) or query.unit in ("day", "hour") or self.is_closing):
                values += time.ends()
                names += (FIRST, LAST)
        window = self.window(start, end)
        if time and self.is_closing:
            rows, values = self._rows_for_closing(keys | {TIME: time.local()}, values, window)
        else:
            rows, values = self._rows(keys, values, window, is_repeated=bool(period_days))

        if self._closing_by:
            values.append(exp.Max(this=exp.case().when(exp.column(TIED) > 1, exp.column(TIME))))
            names.append(TIED)

        source = exp.select("*").from_(_ROWS, copy=False)
        if period_days:
            _join_days(source, period_days, as_dates=self._is_by_day(period_days))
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

    def window(self, start: datetime | None, end: datetime | None) -> list[exp.Expr]:
        return self.time.window(start, end) if self.time else []

    def rows_in(
        self, spans: Sequence[PeriodDays], more: dict[str, exp.Expr], edges: Sequence[PeriodDays]
    ) -> exp.Select:
        """Each row once for each span that has it, with a time fine enough for the `edges`."""
        assert self.time
        by_day = self._is_by_day(edges)
        columns = self.breakdowns.columns | {TIME: self.time.day() if by_day else self.time.local()}
        rows = self._select(columns | more, [*self.conditions, *self.window(*_extent(spans))])
        return _join_days(exp.select("*").from_(rows.subquery(_ROWS)), spans, as_dates=by_day)

    def _is_by_day(self, period_days: Sequence[PeriodDays]) -> bool:
        return not self.is_closing and all(is_midnight(m) for e in period_days for m in e.days)

    def _rows(
        self,
        keys: dict[str, exp.Expr],
        values: list[exp.Expr],
        window: list[exp.Expr],
        *,
        is_repeated: bool,
    ) -> tuple[exp.Select, list[exp.Expr]]:
        """Return the inner SELECT, and the measures rewritten over its columns."""
        split, conditions = SplitAggregates(values), [*self.conditions, *window]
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
        kept = exp.and_(*self.conditions) if self.conditions else exp.true()
        return self._select(keys | used | self._closing_by | {_KEPT: kept}, window), values

    def _last_rows(self, source: exp.Select, always: list[str]) -> exp.Select:
        latest = exp.Window(
            this=exp.Max(this=exp.column(TIME)),
            partition_by=list(map(exp.column, [*always, *self._closing_by])),
        )
        if self._closing_by:
            alike = list(map(exp.column, [*always, *self._closing_by, TIME]))
            tied = exp.Window(this=exp.Count(this=exp.Star()), partition_by=alike)
            source.select(tied.as_(TIED), copy=False)
        timed = source.select(latest.as_(_LATEST), copy=False).subquery("_timed", copy=False)
        is_last = exp.column(TIME).eq(exp.column(_LATEST))
        return exp.Select().from_(timed, copy=False).where(is_last, exp.column(_KEPT), copy=False)

    def _select(self, columns: dict[str, exp.Expr], conditions: list[exp.Expr]) -> exp.Select:
        named = [exp.alias_(value, name, quoted=True) for name, value in columns.items()]
        return self.joins.select(named, conditions)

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


def _extent(period_days: Sequence[PeriodDays]) -> Range:
    starts, ends = zip(*(entry.days for entry in period_days), strict=True)
    return Range(min(starts), max(ends))


def _join_days(
    rows: exp.Select, period_days: Sequence[PeriodDays], *, as_dates: bool
) -> exp.Select:
    days = [
        (
            entry.time_frame,
            *(
                time_literal(moment, as_date=as_dates and is_midnight(moment))
                for moment in (entry.period, *entry.days)
            ),
        )
        for entry in period_days
    ]
    within = exp.and_(
        exp.column(TIME) >= exp.column("_from"), exp.column(TIME) < exp.column("_until")
    )
    names = [TIME_FRAME, PERIOD, "_from", "_until"]
    return rows.join(exp.values(days, _DAYS, names), on=within, copy=False)


def _null_for_other(label: exp.Expr) -> exp.Expr:
    if kind_of(label) is ColumnKind.TEXT:
        return exp.Nullif(this=label, expression=exp.Literal.string(OTHER))
    return label
