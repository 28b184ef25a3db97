"""One pass over one table, for all its measures and every breakdown at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from sqlglot import exp

from greenbook.metrics.calendar import Range, is_midnight
from greenbook.metrics.formula import Measure
from greenbook.metrics.query import Query
from greenbook.metrics.specs.expressions import parse_condition
from greenbook.metrics.sql.aggregates import Split, restricted
from greenbook.metrics.sql.breakdowns import Breakdowns
from greenbook.metrics.sql.dimensions import Dimensions
from greenbook.metrics.sql.portable import as_double, divided
from greenbook.metrics.sql.table import Clock, Table, time_literal

LANE, PERIOD, FIRST, LAST = "_lane", "_period", "_first", "_last"
_TIME, _ROWS, _DAYS = "_time", "_rows", "_days"


@dataclass(frozen=True)
class Feed:
    lane: int
    period: datetime
    days: Range


class Scan:
    """Its result has the measures first, in order, and then columns with the names used here."""

    def __init__(
        self,
        table: Table,
        measures: Sequence[Measure],
        clock: Clock | None,
        dimensions: Dimensions,
        query: Query,
        breakdowns: Breakdowns,
    ) -> None:
        self.table, self.measures, self.clock = table, measures, clock
        self.dimensions, self.breakdowns, self._query = dimensions, breakdowns, query
        self._values = [self._value(measure) for measure in measures]
        self._conditions = [dimensions.passes(each) for each in query.filters]
        if query.where:
            self._conditions.append(dimensions.condition(query.where))

    def extent(self) -> exp.Select:
        """The table's first and last times."""
        assert self.clock
        ends = [kind(this=self.clock.local()) for kind in (exp.Min, exp.Max)]
        return exp.Select(expressions=ends).from_(self.table.node(), copy=False)

    def tree(self, feeds: Sequence[Feed] | None = None) -> exp.Select:
        """With `feeds`, a row counts towards each period whose days hold it."""
        query, clock, by = self._query, self.clock, self.breakdowns
        keys, values, always = dict(by.columns), list(self._values), list(by.always)
        names = [measure.spec.name for measure in self.measures]
        start, end = query.start, query.end
        if clock and feeds:
            by_day = all(is_midnight(moment) for feed in feeds for moment in feed.days)
            keys[_TIME] = clock.day() if by_day else clock.local()
            always += (LANE, PERIOD)
            start, end = min(f.days.start for f in feeds), max(f.days.end for f in feeds)
        elif clock:
            if query.unit:
                keys[PERIOD] = clock.period(query.unit)
                always.append(PERIOD)
            if not (start and end) and query.unit not in ("day", "hour"):  # or the periods tell
                values += [kind(this=clock.local()) for kind in (exp.Min, exp.Max)]
                names += (FIRST, LAST)

        split = Split(values)
        # Distinct values make the first step large, which pays only if rows would be repeated.
        if split.is_possible and (feeds or (len(by.sets) > 1 and not split.keys)):
            keys |= {name: key for key, name in split.keys.items()}
            rows = self._rows(
                [*keys.items(), *((n, p) for p, n in split.partials.items())], start, end
            )
            places = [exp.Literal.number(place) for place in range(1, len(keys) + 1)]
            rows.set("group", exp.Group(expressions=places))
            values = split.finals
        else:
            used = {
                column.name: column for value in values for column in value.find_all(exp.Column)
            }
            rows = self._rows(
                [*keys.items(), *used.items()] or [("_one", exp.Literal.number(1))], start, end
            )

        select = exp.Select(
            expressions=[
                *(exp.alias_(v, n, quoted=True) for v, n in zip(values, names, strict=True)),
                *map(exp.column, dict.fromkeys([*always, *by.columns])),
                *by.markers(),
            ]
        ).from_(_ROWS, copy=False)
        if feeds:
            time = exp.column(_TIME)
            within = exp.and_(time >= exp.column("_from"), time < exp.column("_until"))
            select.join(_days(feeds, as_dates=by_day), on=within, copy=False)
        select.set("group", by.grouping(always))
        select.having(exp.Count(this=exp.Star()) > 0, copy=False)  # no rows, so no total
        return select.with_(_ROWS, rows, copy=False)

    def _rows(
        self, columns: Iterable[tuple[str, exp.Expr]], start: datetime | None, end: datetime | None
    ) -> exp.Select:
        named = [exp.alias_(value, name, quoted=True) for name, value in columns]
        rows = exp.Select(expressions=named).from_(self.table.node(), copy=False)
        for join in self.dimensions.joins.values():
            relation = join.lookup.relation(self.table.backend, join.alias)
            rows.join(relation, on=join.condition.copy(), join_type="left", copy=False)
        conditions = [condition.copy() for condition in self._conditions]
        for operator, moment in ((exp.GTE, start), (exp.LT, end)):
            if self.clock and moment:
                conditions.append(self.clock.compared(operator, moment))
        return rows.where(*conditions, copy=False) if conditions else rows

    def _value(self, measure: Measure) -> exp.Expr:
        blame = measure.spec.origin.error
        value = self.table.bind(measure.numerator, partial(blame, "numerator"))
        if measure.denominator is None:
            value = as_double(value)
        else:
            value = divided(
                value, self.table.bind(measure.denominator, partial(blame, "denominator"))
            )
        for spec in measure.conditions:
            condition = parse_condition(spec.where or "")
            blame_where = partial(spec.origin.error, "where")
            value = restricted(value, self.table.bind(condition, blame_where))
        return value


def _days(feeds: Sequence[Feed], *, as_dates: bool) -> exp.Values:
    rows = [
        (
            feed.lane,
            *(
                time_literal(moment, as_date=as_dates and is_midnight(moment))
                for moment in (feed.period, *feed.days)
            ),
        )
        for feed in feeds
    ]
    return exp.values(rows, _DAYS, [LANE, PERIOD, "_from", "_until"])
