"""An in-memory DuckDB that processes results, and helpers that write SQL for it.

Working in SQL means that no row becomes a Python object.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cache

import duckdb
import pyarrow as pa
from sqlglot import exp

from greenbook.metrics.errors import DataError
from greenbook.metrics.sources.database import first_line
from greenbook.metrics.specs.model import OTHER


class Steps:
    """A query that is built up step by step. Each step reads the one before it."""

    def __init__(self, first: str) -> None:
        self._steps = [first]

    @property
    def last(self) -> str:
        return f"step{len(self._steps)}"

    def then(self, select: str) -> None:
        self._steps.append(select)

    def add(self, columns: Mapping[str, str]) -> None:
        if columns:
            added = ", ".join(f"{value} AS {name}" for name, value in columns.items())
            self.then(f"SELECT *, {added} FROM {self.last}")

    def keep(self, condition: str) -> None:
        self.then(f"SELECT * FROM {self.last} WHERE {condition}")

    def sql(self, select: str) -> str:
        steps = (f"step{number} AS ({step})" for number, step in enumerate(self._steps, 1))
        return f"WITH {', '.join(steps)} {select}"


def fetch(sql: str, tables: Mapping[str, pa.Table]) -> pa.Table:
    try:
        with _database(os.getpid()).cursor() as cursor:
            for name, table in tables.items():
                cursor.register(name, table)
            return cursor.sql(sql).to_arrow_table()
    except duckdb.Error as error:
        raise DataError(f"The result cannot be worked out: {first_line(error)}") from error


def literal(text: str | None) -> str:
    return "NULL::VARCHAR" if text is None else exp.Literal.string(text).sql("duckdb")


def one_of(column: str, numbers: list[int]) -> str:
    return f"{column} IN ({', '.join(map(str, numbers))})" if numbers else "false"


def label_sql(columns: Sequence[str], schema: pa.Schema) -> str:
    """Return SQL for a group's values as text, spelt alike whichever engine they came from."""
    texts = (f"coalesce({text_sql(name, schema)}, {literal(OTHER)})" for name in columns)
    return " || '|' || ".join(texts)


def text_sql(column: str, schema: pa.Schema) -> str:
    kind = schema.field(column).type
    if pa.types.is_timestamp(kind):
        return f"{column}::TIMESTAMP::VARCHAR"
    if pa.types.is_decimal(kind) and kind.scale > 0:
        return f"rtrim(rtrim({column}::VARCHAR, '0'), '.')"
    if pa.types.is_floating(kind):
        is_whole = f"{column} = trunc({column}) AND abs({column}) < 1e38"
        return f"CASE WHEN {is_whole} THEN {column}::HUGEINT::VARCHAR ELSE {column}::VARCHAR END"
    return f"{column}::VARCHAR"


@cache
def _database(pid: int) -> duckdb.DuckDBPyConnection:
    """The database is cached, because it is slow to open. A forked process gets its own."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": "",  # a result is small enough for memory
        }
    )
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL enable_external_access = false")
    return database
