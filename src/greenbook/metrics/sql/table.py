"""A source table, against whose real columns expressions are resolved."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

from sqlglot import exp

from greenbook.metrics.calendar import MONTHS_IN, Calendar, is_midnight
from greenbook.metrics.errors import QueryError, suggestion
from greenbook.metrics.sources.backend import Backend, Kind
from greenbook.metrics.specs.model import Source, Unit
from greenbook.metrics.sql.portable import portable

Blame = Callable[[str], Exception]
"""Makes the error for a problem, which for a spec starts with its file and line."""


class Table:
    def __init__(self, source: Source, backend: Backend) -> None:
        self.source, self.backend = source, backend
        self.columns = backend.columns(source)
        self._folded = {name.casefold(): name for name in self.columns}

    @cached_property
    def problems(self) -> Mapping[str, str]:
        """The columns that cannot be read, each with the reason. Only files have any."""
        read = getattr(self.backend, "problems", None)
        return read(self.source) if read else {}

    def node(self) -> exp.Table:
        return self.backend.table(self.source)

    def find(self, name: str) -> str | None:
        return name if name in self.columns else self._folded.get(name.casefold())

    def column(self, name: str, blame: Blame = QueryError) -> exp.Column:
        if (found := self.find(name)) is None:
            raise blame(f"{self.source} has no column '{name}'.{suggestion(name, self.columns)}")
        return exp.column(found, quoted=True)

    def kind(self, node: exp.Expr) -> Kind | None:
        return self.columns.get(node.name) if isinstance(node, exp.Column) else None

    def bind(
        self,
        tree: exp.Expr,
        blame: Blame = QueryError,
        others: Callable[[str], exp.Expr | None] = lambda name: None,
    ) -> exp.Expr:
        """A copy with real, quoted column names, that means the same on every engine."""

        def resolved(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Column):
                return node
            other = None if self.find(node.name) else others(node.name)
            return self.column(node.name, blame) if other is None else exp.paren(other)

        return portable(tree.transform(resolved), self.backend.dialect, self.kind)


class Clock:
    """A table's time column, read as wall-clock time in the calendar's zone."""

    def __init__(self, table: Table, name: str, calendar: Calendar, blame: Blame) -> None:
        self._column, self._calendar = table.column(name, blame), calendar
        self._kind = table.kind(self._column)
        if self._kind not in (Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT, Kind.TEXT):
            raise blame(f"The column '{name}' holds {self._kind} values, not dates or times.")

    def local(self) -> exp.Expr:
        column = self._column.copy()
        if self._kind is Kind.INSTANT:
            return exp.paren(
                exp.AtTimeZone(this=column, zone=exp.Literal.string(self._calendar.time_zone))
            )
        return _cast(column, "TIMESTAMP") if self._kind is Kind.TEXT else column

    def day(self) -> exp.Expr:
        return self.local() if self._kind is Kind.DATE else _cast(self.local(), "DATE")

    def compared(self, operator: type[exp.Binary], moment: datetime) -> exp.Expr:
        """The column stands alone where it can, so that indexes and partitions are used."""
        if self._kind is Kind.INSTANT:
            instant = moment.replace(tzinfo=ZoneInfo(self._calendar.time_zone)).astimezone(UTC)
            bound = _cast(exp.Literal.string(str(instant)), "TIMESTAMPTZ")
            return operator(this=self._column.copy(), expression=bound)
        as_date = self._kind is Kind.DATE and is_midnight(moment)
        return operator(this=self.local(), expression=time_literal(moment, as_date=as_date))

    def period(self, unit: Unit) -> exp.Expr:
        """The start of each row's period: move back to the ISO calendar, cut, and move on."""
        if unit == "day":
            return self.day()
        calendar, value = self._calendar, self.local()
        if self._kind is Kind.DATE:
            value = _cast(value, "TIMESTAMP")  # or Postgres would bring a time zone in
        step, offset = "DAY", calendar.week_start if unit == "week" else 0
        if unit in MONTHS_IN:
            step, offset = "MONTH", (calendar.fiscal_year_start - 1) % MONTHS_IN[unit]
        if not offset:
            return exp.TimestampTrunc(this=value, unit=exp.var(unit.upper()))
        interval = exp.Interval(this=exp.Literal.string(offset), unit=exp.var(step))
        back = exp.Sub(this=value, expression=interval)
        cut = exp.TimestampTrunc(this=back, unit=exp.var(unit.upper()))
        return exp.Add(this=cut, expression=interval.copy())


def time_literal(moment: datetime, *, as_date: bool) -> exp.Expr:
    if as_date:
        return _cast(exp.Literal.string(moment.date().isoformat()), "DATE")
    return _cast(exp.Literal.string(str(moment)), "TIMESTAMP")


def _cast(value: exp.Expr, kind: str) -> exp.Expr:
    return exp.Cast(this=value, to=exp.DataType.build(kind))
