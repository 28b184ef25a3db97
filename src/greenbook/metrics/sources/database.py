"""What the database backends share: remembered columns, and a pool of connections."""

import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

import pyarrow as pa
from sqlglot import exp

from greenbook.metrics.errors import DataError, suggestion
from greenbook.metrics.sources.backend import Backend, ColumnKind
from greenbook.metrics.sources.cancellation import StopCondition
from greenbook.metrics.sources.limited import check_result_size
from greenbook.metrics.specs.source import Source

COLUMN_CACHE_SECONDS = 5.0
_POLL_SECONDS = 0.1

T = TypeVar("T")


@dataclass(frozen=True)
class ColumnType:
    kind: ColumnKind
    is_float: bool = False


class Database(Backend):
    def __init__(self) -> None:
        super().__init__()
        self._described: dict[Source, tuple[float, Mapping[str, ColumnType]]] = {}

    def columns(self, source: Source) -> Mapping[str, ColumnKind]:
        return {name: column.kind for name, column in self._types(source).items()}

    def float_columns(self, source: Source) -> frozenset[str]:
        return frozenset(name for name, column in self._types(source).items() if column.is_float)

    def run(self, query: exp.Query) -> pa.Table:
        return self.run_sql(query.sql(dialect=self.dialect, comments=False))

    def run_limited(self, query: exp.Query, tables: Mapping[str, pa.Table]) -> pa.Table:
        table = self.run(query)
        check_result_size(table.nbytes)
        return table

    def run_sql(self, sql: str) -> pa.Table:
        try:
            return self._fetch(sql)
        except DataError:
            self.refresh()  # a changed table may be the cause
            raise

    def refresh(self) -> None:
        self._described.clear()

    @abstractmethod
    def _describe(self, source: Source) -> Mapping[str, ColumnType]:
        """Return the table's columns, or nothing if there is no such table."""

    @abstractmethod
    def _fetch(self, sql: str) -> pa.Table: ...

    def _types(self, source: Source) -> Mapping[str, ColumnType]:
        until, columns = self._described.get(source, (0.0, {}))
        if time.monotonic() >= until or not columns:
            if not (columns := self._describe(source)):
                raise self._missing(source)
            self._described[source] = (time.monotonic() + COLUMN_CACHE_SECONDS, columns)
        return columns

    def _missing(self, source: Source) -> DataError:
        known = self.tables()
        if beside := [each.table for each in known if each.place == source.place]:
            hint = suggestion(source.table, beside)
        else:
            hint = suggestion(str(source), map(str, known)) if known else " The database has none."
        return DataError(f"There is no table {source}.{hint}")


class Pool(Generic[T]):
    """Each running query has a connection to itself, and the next query reuses it."""

    def __init__(self, connect: Callable[[], T], close: Callable[[T], None]) -> None:
        self._connect, self._close = connect, close
        self._lock = threading.Lock()
        self._idle: list[T] = []
        self._busy: list[T] = []

    @contextmanager
    def borrowed(self) -> Iterator[T]:
        """A connection on which anything went wrong is not used again."""
        with self._lock:
            spare = self._idle.pop() if self._idle else None
        connection = self._connect() if spare is None else spare
        with self._lock:
            self._busy.append(connection)
        is_healthy = False
        try:
            yield connection
            is_healthy = True
        finally:
            with self._lock:
                if is_ours := connection in self._busy:
                    self._busy.remove(connection)
                if is_kept := is_healthy and is_ours:
                    self._idle.append(connection)
            if not is_kept:
                self._close(connection)

    def drain(self) -> None:
        """Close the idle connections now, and the others as their queries end."""
        with self._lock:
            idle, self._idle, self._busy = self._idle, [], []
        for connection in idle:
            self._close(connection)


class Turns:
    """Lets a few callers in at once. The others wait, in the order in which they came."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._line: list[threading.Event] = []  # the first `size` are in

    @contextmanager
    def taken(self, stop: StopCondition) -> Iterator[None]:
        turn = threading.Event()
        try:
            with self._lock:
                self._line.append(turn)
                self._let_in()
            while not turn.wait(_POLL_SECONDS):
                stop.check()
            yield
        finally:
            with self._lock:
                self._line = [each for each in self._line if each is not turn]
                self._let_in()

    def _let_in(self) -> None:
        for each in self._line[: self._size]:
            each.set()


def first_line(error: BaseException) -> str:
    """Drivers go on to quote the whole query, or a Java stack."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
