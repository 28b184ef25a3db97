"""A Postgres server. Every query has a read-only transaction of its own, which is rolled back."""

import re
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from typing import Any, cast

import pyarrow as pa
from sqlglot import exp

from greenbook.core.errors import InputError, MissingExtraError
from greenbook.metrics.errors import DataError, StatementError
from greenbook.metrics.sources.backend import ColumnKind, ForeignKey, Keys
from greenbook.metrics.sources.cancellation import CancelledError
from greenbook.metrics.sources.database import ColumnType, Database, Pool, Turns, first_line
from greenbook.metrics.sources.interrupts import interruptible
from greenbook.metrics.sources.limited import check_result_size
from greenbook.metrics.sources.postgres_casts import PostgresColumn, with_casts, with_declared_types
from greenbook.metrics.specs.source import Source

try:
    import psycopg
    from psycopg.abc import Buffer
    from psycopg.adapt import AdaptersMap, Loader
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.types.datetime import DateLoader, TimestampLoader, TimestamptzLoader
except ImportError as error:
    raise MissingExtraError("A Postgres source", "postgres") from error

# Set in each transaction, because a pooler such as PgBouncer does not keep a session's settings.
_BEGIN = """
    BEGIN READ ONLY; SET LOCAL DateStyle = 'ISO, YMD';
    SET LOCAL IntervalStyle = 'postgres'; SET LOCAL extra_float_digits = 3;
    SET LOCAL standard_conforming_strings = on
"""
_RELATIONS = """
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
"""
_TABLES = f"""
    SELECT n.nspname, c.relname {_RELATIONS} AND NOT c.relispartition
    AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
    ORDER BY 1, 2
"""
_COLUMNS = f"""
    SELECT a.attname, t.typname, has_column_privilege(a.attrelid, a.attnum, 'SELECT'),
        CASE WHEN t.typtype = 'e' THEN t.typnamespace::regnamespace || '.' || quote_ident(t.typname)
        WHEN t.typname = 'money' THEN 'money' END
    FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type own ON own.oid = a.atttypid
    JOIN pg_catalog.pg_type t ON t.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
    WHERE a.attrelid = (SELECT c.oid {_RELATIONS} AND n.nspname = %s AND c.relname = %s)
    AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum
"""
# A partition holds some of its parent's rows, as a view of it would.
_VIEW_SQL = """
    SELECT pg_get_viewdef(oid) FROM pg_catalog.pg_class WHERE relkind IN ('v', 'm') AND relname = %s
    UNION ALL SELECT 'SELECT * FROM ' || inhparent::regclass FROM pg_catalog.pg_inherits
    JOIN pg_catalog.pg_class c ON c.oid = inhrelid WHERE c.relname = %s
"""
_KEY_COLUMNS = """ARRAY(
    SELECT a.attname::text FROM unnest(k.{numbers}) WITH ORDINALITY AS u(number, position)
    JOIN pg_catalog.pg_attribute a ON a.attrelid = k.{table} AND a.attnum = u.number
    ORDER BY u.position
)"""
# A reference to a partitioned table has a hidden child for each partition.
_KEYS = f"""
    SELECT {_KEY_COLUMNS.format(numbers="conkey", table="conrelid")}, s.nspname, t.relname,
        {_KEY_COLUMNS.format(numbers="confkey", table="confrelid")}
    FROM pg_catalog.pg_constraint k LEFT JOIN pg_catalog.pg_class t ON t.oid = k.confrelid
    LEFT JOIN pg_catalog.pg_namespace s ON s.oid = t.relnamespace
    WHERE k.contype IN ('p', 'f') AND NOT (k.conparentid <> 0 AND t.relispartition IS TRUE)
    AND k.conrelid = (SELECT c.oid {_RELATIONS} AND n.nspname = %s AND c.relname = %s)
    ORDER BY k.oid
"""
_TYPES = {
    **dict.fromkeys(
        ["text", "varchar", "bpchar", "name", "citext"], (ColumnKind.TEXT, pa.string())
    ),
    **dict.fromkeys(["int2", "int4", "int8"], (ColumnKind.INTEGER, pa.int64())),
    **dict.fromkeys(["float4", "float8"], (ColumnKind.NUMBER, pa.float64())),
    "numeric": (ColumnKind.NUMBER, None),  # Arrow infers the precision from the values
    "bool": (ColumnKind.BOOLEAN, pa.bool_()),
    "date": (ColumnKind.DATE, pa.date32()),
    "timestamp": (ColumnKind.TIMESTAMP, pa.timestamp("us")),
    "timestamptz": (ColumnKind.INSTANT, pa.timestamp("us", "UTC")),
}
_OTHER = (ColumnKind.OTHER, None)

Connection = psycopg.Connection[tuple[Any, ...]]


def _allowing_infinity(loader: Any) -> type[Loader]:
    """Python has no infinite date. A result's column that holds one is given as text."""

    class Allowing(loader):  # type: ignore[misc]
        def load(self, data: Buffer) -> object:
            is_infinite = data in (b"infinity", b"-infinity")
            return bytes(data).decode() if is_infinite else super().load(data)

    return Allowing


_ADAPTERS = AdaptersMap(psycopg.adapters)
_ADAPTERS.register_loader("date", _allowing_infinity(DateLoader))
_ADAPTERS.register_loader("timestamp", _allowing_infinity(TimestampLoader))
_ADAPTERS.register_loader("timestamptz", _allowing_infinity(TimestamptzLoader))


class PostgresBackend(Database):
    dialect = "postgres"
    _begin, _adapters = f"{_BEGIN}; SET LOCAL TimeZone = 'UTC'", _ADAPTERS

    def __init__(self, url: str = "", max_connections: str = "10", **settings: str) -> None:
        super().__init__()
        try:
            given = conninfo_to_dict(url, **settings)
        except psycopg.Error:
            given = None  # raised outside, since the driver's error quotes the password
        if given is None or "@" in str(given.get("host", ""))[1:] + str(given.get("port", "")):
            raise InputError(
                "The Postgres url cannot be read. Write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
                "with any of @ / : % in the password percent-encoded, or give each as its own key."
            )
        if not str(given.get("port", "0")).replace(",", "").isdigit():
            raise InputError("The Postgres port must be a number. Check the port or the url.")
        if not (max_connections.isdecimal() and int(max_connections)):
            raise InputError("max_connections must be a whole number above 0, such as 10.")
        self._turns = Turns(int(max_connections))
        self._settings: dict[str, Any] = {
            "connect_timeout": 10,
            "fallback_application_name": "greenbook",
            **given,
            "client_encoding": "utf8",
        }
        self._pool = Pool(self._connect, Connection.close)

    def table(self, source: Source) -> exp.Table | exp.Subquery:
        table = exp.table_(source.table, db=source.place, quoted=True)
        return with_casts(table, self._types(source))

    def selectable(self, source: Source) -> list[str]:
        types = cast("Mapping[str, PostgresColumn]", self._types(source))
        return [name for name, column in types.items() if column.is_readable]

    def run(self, query: exp.Query) -> pa.Table:
        return super().run(with_declared_types(query))

    def run_limited(self, query: exp.Query, tables: Mapping[str, pa.Table]) -> pa.Table:
        sql = with_declared_types(query).sql(self.dialect, comments=False)
        return _table(*self._rows(sql, is_limited=True))

    def tables(self) -> list[Source]:
        return [Source("postgres", *row) for row in self._rows(_TABLES)[1]]

    def views(self) -> list[Source]:
        query = f"SELECT n.nspname, c.relname {_RELATIONS} AND c.relkind IN ('v', 'm')"
        return [Source("postgres", *row) for row in self._rows(query)[1]]

    def view_sql(self, source: Source) -> list[str]:
        return [text for (text,) in self._rows(_VIEW_SQL, (source.table, source.table))[1]]

    def keys(self, source: Source) -> Keys:
        _, rows = self._rows(_KEYS, (source.place, source.table))
        return Keys(
            next((tuple(columns) for columns, _, target, _ in rows if target is None), ()),
            tuple(
                ForeignKey(tuple(columns), Source("postgres", schema, target), tuple(others))
                for columns, schema, target, others in rows
                if target is not None
            ),
        )

    def close(self) -> None:
        self.cancel()
        self._pool.drain()
        self.refresh()

    def _describe(self, source: Source) -> Mapping[str, ColumnType]:
        _, rows = self._rows(_COLUMNS, (source.place, source.table))
        columns = {}
        for name, declared, is_readable, cast_from in rows:
            seen_as = {None: declared, "money": "numeric"}.get(cast_from, "text")
            kind, is_float = _TYPES.get(seen_as, _OTHER)[0], seen_as in ("float4", "float8")
            columns[name] = PostgresColumn(kind, is_float, is_readable, cast_from)
        return columns

    def _fetch(self, sql: str) -> pa.Table:
        return _table(*self._rows(sql))

    def _rows(
        self,
        sql: str,
        values: Sequence[str] | None = None,
        *,
        may_retry: bool = True,
        is_limited: bool = False,
    ) -> tuple[list[psycopg.Column], list[tuple[Any, ...]]]:
        has_begun = False

        def fetched() -> tuple[list[psycopg.Column], list[tuple[Any, ...]]]:
            nonlocal has_begun
            connection.execute(self._begin)
            has_begun = True
            if is_limited:
                found = _streamed(connection, sql)
            else:
                cursor = connection.execute(sql, values)
                found = cursor.description or [], cursor.fetchall()
            connection.execute("ROLLBACK")
            return found

        try:
            with (
                self._queries.track(None) as waiting,  # the wait for a turn has no time limit
                self._turns.taken(waiting),
                self._queries.track(self.timeout) as stop,
                self._pool.borrowed() as connection,
            ):
                return interruptible(fetched, lambda: connection.cancel_safe(timeout=5), stop)
        except psycopg.Error as error:
            if isinstance(error, psycopg.errors.QueryCanceled) and "timeout" not in str(error):
                raise CancelledError from None
            if has_begun or not may_retry:
                is_lost = not error.sqlstate or error.sqlstate.startswith(("08", "57P"))
                raise (DataError if is_lost else StatementError)(
                    f"Postgres could not answer: {first_line(error)}"
                ) from error
        self._pool.drain()  # the server dropped this idle connection, and probably the others
        return self._rows(sql, values, may_retry=False, is_limited=is_limited)

    def _connect(self) -> Connection:
        try:
            return psycopg.connect(
                autocommit=True, prepare_threshold=None, context=self._adapters, **self._settings
            )
        except psycopg.Error as error:
            reason = first_line(error)
        if password := self._settings.get("password"):
            reason = reason.replace(password, "***")
        raise DataError(
            f"Cannot connect to Postgres: {reason}. Check that the server is running, and the "
            "connection's settings."
        )


class _LocalTimeLoader(TimestampLoader):
    def load(self, data: Buffer) -> Any:
        return super().load(re.sub(rb"[+-][\d:]+$", b"", bytes(data)))


class LocalPostgresBackend(PostgresBackend):
    """Keeps the zone that the server, database or role sets, and gives instants as times in it."""

    _begin, _adapters = _BEGIN, AdaptersMap(_ADAPTERS)
    _adapters.register_loader("timestamptz", _allowing_infinity(_LocalTimeLoader))

    def _fetch(self, sql: str) -> pa.Table:
        table = super()._fetch(sql)
        instant, local = _TYPES["timestamptz"][1], _TYPES["timestamp"][1]
        fields = (each.with_type(local) if each.type == instant else each for each in table.schema)
        return table.cast(pa.schema(fields))


def _streamed(
    connection: Connection, sql: str
) -> tuple[list[psycopg.Column], list[tuple[Any, ...]]]:
    """Read a row at a time, so that too large a result is refused before it has all come."""
    cursor, rows, size = connection.cursor(), [], 0
    columns: list[psycopg.Column] | None = None
    with closing(cast("Generator[tuple[Any, ...]]", cursor.stream(sql))) as stream:
        for row in stream:
            columns = columns or cursor.description
            rows.append(row)
            size += sum(len(value) if isinstance(value, str | bytes) else 8 for value in row)
            check_result_size(size)
    empty = f"SELECT * FROM ({sql}) AS _rows LIMIT 0"
    return columns or connection.execute(empty).description or [], rows


def _table(columns: list[psycopg.Column], rows: list[tuple[Any, ...]]) -> pa.Table:
    arrays = [
        _array([row[index] for row in rows], column.type_code)
        for index, column in enumerate(columns)
    ]
    return pa.Table.from_arrays(arrays, [column.name for column in columns])


def _array(values: list[Any], oid: int) -> pa.Array:
    name = info.name if (info := psycopg.postgres.types.get(oid)) and info.oid == oid else ""
    if name == "uuid":
        return pa.array([value and str(value) for value in values], pa.string())
    try:
        array = pa.array(values, _TYPES.get(name, _OTHER)[1])
    except (pa.ArrowException, TypeError, ValueError):
        # Arrow's decimals hold 76 digits, and neither NaN nor infinity.
        plain = float if name == "numeric" else str
        return pa.array([None if value is None else plain(value) for value in values])
    return array.cast(pa.float64()) if name == "numeric" and array.type == pa.null() else array
