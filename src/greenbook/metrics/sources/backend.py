"""What the rest of the package needs from a database."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import pyarrow as pa
from sqlglot import exp

from greenbook.metrics.sources.cancellation import RunningQueries
from greenbook.metrics.specs.source import Source


class ColumnKind(StrEnum):
    """A column's type, as far as it matters here."""

    TEXT = "text"
    INTEGER = "integer"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"  # a wall-clock time, with no zone
    INSTANT = "instant"  # a time with a zone
    OTHER = "other"


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    target: Source
    target_columns: tuple[str, ...]  # in the order of `columns`


@dataclass(frozen=True)
class Keys:
    """Columns are spelt as in `Backend.columns`, and targets as in `Backend.tables`."""

    primary: tuple[str, ...] = ()
    foreign: tuple[ForeignKey, ...] = ()


def spelt_as(names: Iterable[str], known: Sequence[str]) -> tuple[str, ...]:
    """A constraint may write a name in another case than its table does."""
    folded = {name.lower(): name for name in known}
    return tuple(name if name in known else folded.get(name.lower(), name) for name in names)


class Backend(ABC):
    """A read-only database whose session is in UTC. It is safe to use from several threads.

    It connects when it is first used, and again after `close`. Every failure is a `DataError`, or
    an `InputError` for a file that cannot be read right.
    """

    dialect: str

    def __init__(self, timeout: float | None = None) -> None:
        self.timeout = timeout
        self._queries = RunningQueries()

    @abstractmethod
    def table(self, source: Source) -> exp.Table | exp.Subquery:
        """A new node, with quoted names, by which queries reach the source."""

    @abstractmethod
    def columns(self, source: Source) -> Mapping[str, ColumnKind]: ...

    @abstractmethod
    def float_columns(self, source: Source) -> frozenset[str]:
        """The `ColumnKind.NUMBER` columns that are binary floats, and not decimals."""

    def problems(self, source: Source) -> Mapping[str, str]:
        """The columns that a query may not use, each with the reason and the fix."""
        return {}

    def keys(self, source: Source) -> Keys:
        """The declared keys. A data file, a view and a Spark table have none."""
        return Keys()

    def version(self, source: Source) -> Hashable | None:
        """A value that changes whenever the rows may have. None if unknown, as on a server."""
        return None

    @abstractmethod
    def tables(self) -> list[Source]: ...

    def views(self) -> list[Source]:
        """Those of `tables` that are views."""
        return []

    @abstractmethod
    def view_sql(self, source: Source) -> list[str]:
        """The definition of each view with this name, which may be in any schema."""

    @abstractmethod
    def run(self, query: exp.Query) -> pa.Table:
        """KeyboardInterrupt, a `Cancellation` or the timeout stops the query in the database."""

    @abstractmethod
    def run_limited(self, query: exp.Query, tables: Mapping[str, pa.Table]) -> pa.Table:
        """`run` in bounded memory. A query at fault raises `StatementError`.

        Only DuckDB takes `tables`, which the query may name.
        """

    def cancel(self) -> None:
        """Stop whatever is running, from another thread."""
        self._queries.cancel()

    @abstractmethod
    def close(self) -> None: ...
