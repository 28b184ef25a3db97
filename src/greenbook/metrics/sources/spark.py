"""A Spark cluster, reached through a master or a Spark Connect address."""

import re
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, TypeVar
from uuid import uuid4

import pyarrow as pa
from sqlglot import exp

from greenbook.core.errors import GreenbookError, MissingExtraError
from greenbook.metrics.errors import DataError, StatementError
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sources.database import ColumnType, Database, first_line
from greenbook.metrics.sources.interrupts import interruptible
from greenbook.metrics.sources.spark_session import SECRET, open_session
from greenbook.metrics.specs.source import Source

_KINDS = {
    **dict.fromkeys(["string", "varchar", "char"], ColumnKind.TEXT),
    **dict.fromkeys(["tinyint", "smallint", "int", "bigint"], ColumnKind.INTEGER),
    **dict.fromkeys(["float", "double", "decimal"], ColumnKind.NUMBER),
    "boolean": ColumnKind.BOOLEAN,
    "date": ColumnKind.DATE,
    "timestamp_ntz": ColumnKind.TIMESTAMP,
    "timestamp": ColumnKind.INSTANT,
}
_ABSENT = ("TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND")
_SQL_STATE = re.compile(r"SQLSTATE: (0A|2[12]|42)")  # unsupported, bad data or a bad statement

T = TypeVar("T")


class SparkBackend(Database):
    dialect = "spark"

    def __init__(self, config: Mapping[str, str], master: str = "", remote: str = "") -> None:
        super().__init__()
        self._master, self._remote, self._config = master, remote, config
        self._lock = threading.Lock()
        self._resources = ExitStack()
        self._session: Any = None

    def table(self, source: Source) -> exp.Table:
        catalog, _, database = source.place.rpartition(".")
        return exp.table_(source.table, db=database, catalog=catalog or None, quoted=True)

    def tables(self) -> list[Source]:
        return self._show("TABLES")

    def views(self) -> list[Source]:
        return self._show("VIEWS")

    def view_sql(self, source: Source) -> list[str]:
        statement = f"DESCRIBE TABLE EXTENDED {self.table(source).sql(dialect=self.dialect)}"
        rows = self._call(lambda session: session.sql(statement).collect())
        return [row[1] for row in rows if row[0] == "View Text"]

    def _show(self, what: str) -> list[Source]:
        def listed(session: Any) -> list[Source]:
            found = []
            for (shown,) in session.sql("SHOW DATABASES").collect():
                name = exp.to_identifier(shown.strip("`"), quoted=True)
                rows = session.sql(f"SHOW {what} IN {name.sql(dialect=self.dialect)}").collect()
                found += [Source("spark", name.name, row[1]) for row in rows if not row[2]]
            return found

        return self._call(listed)

    def close(self) -> None:
        self.cancel()
        with self._lock:
            self._session = None
            self._resources.close()
        self.refresh()

    def _describe(self, source: Source) -> Mapping[str, ColumnType]:
        name = self.table(source).sql(dialect=self.dialect)

        def described(session: Any) -> Mapping[str, ColumnType]:
            try:
                session.catalog.refreshTable(name)  # Spark remembers a table's list of files
                types = session.table(name).dtypes
            except Exception as error:
                if any(sign in str(error) for sign in _ABSENT):
                    return {}
                raise
            return {name: _column_type(kind) for name, kind in types}

        return self._call(described)

    def _fetch(self, sql: str) -> pa.Table:
        def fetched(session: Any) -> pa.Table:
            frame = session.sql(sql)
            names = frame.columns
            if len(set(names)) < len(names):
                frame = frame.toDF(*(f"c{index}" for index in range(len(names))))
            return frame.toArrow().rename_columns(names)

        return self._call(fetched)

    def _call(self, work: Callable[[Any], T]) -> T:
        try:
            return self._call_interruptibly(work)
        except GreenbookError:
            raise
        except ImportError as error:
            raise MissingExtraError("A Spark source", "spark") from error
        except Exception as error:  # py4j's, gRPC's and Spark's own have no common base
            reason = first_line(getattr(error, "java_exception", None) or error)
            details = str(error)
        secrets = [value for key, value in self._config.items() if SECRET.search(key)]
        secrets += re.findall(r"token=([^;]+)", self._remote)
        for secret in filter(None, secrets):
            reason = reason.replace(secret, "***")
        kind = StatementError if _SQL_STATE.search(details) else DataError
        raise kind(f"Spark could not answer: {reason}")

    def _call_interruptibly(self, work: Callable[[Any], T]) -> T:
        tag = uuid4().hex

        def tagged() -> T:
            add(tag)
            try:
                return work(session)
            finally:
                remove(tag)

        with self._queries.track(None) as starting:  # a driver's start does not count as a query
            session = self._open()
            starting.check()
        with self._queries.track(self.timeout) as stop:
            if self._remote:
                add, remove, end = session.addTag, session.removeTag, session.interruptTag
            else:  # here a session's tags do not stop the jobs of toArrow()
                jobs = session.sparkContext
                add, remove, end = jobs.addJobTag, jobs.removeJobTag, jobs.cancelJobsWithTag
            return interruptible(tagged, lambda: end(tag), stop)

    def _open(self) -> Any:
        with self._lock:
            if self._session is None:
                with ExitStack() as resources:
                    self._session = open_session(
                        self._master, self._remote, self._config, resources
                    )
                    self._resources = resources.pop_all()
            return self._session


def _column_type(name: str) -> ColumnType:
    return ColumnType(
        _KINDS.get(re.split(r"\W", name)[0], ColumnKind.OTHER), name in ("float", "double")
    )
