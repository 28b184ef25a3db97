"""One SQLite table or view, copied to one typed Parquet file.

Any SQLite column can hold any type. So the rows are first staged with a column for each storage
class, and each column's type is then decided from all its values.
"""

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from greenbook.core.host import current_host
from greenbook.metrics.sources.cancellation import StopCondition
from greenbook.metrics.sources.files.session import Connection, exact_path, literal, quoted
from greenbook.metrics.sources.files.sqlite.columns import MAX_BLOB_BYTES, StagedColumn
from greenbook.metrics.sources.files.sqlite.file import SQLiteFile, declared_types, find_table
from greenbook.metrics.sources.files.view import FilePart
from greenbook.metrics.sources.interrupts import interruptible
from greenbook.metrics.specs.source import Source

_BATCH_CELLS = 200_000
_STAGED = {
    int: ("integer", pa.int64()),
    float: ("real", pa.float64()),
    str: ("text", pa.large_string()),
    bytes: ("blob", pa.large_binary()),
}


def copy_table(
    file: SQLiteFile, source: Source, scratch: Path, duckdb: Connection, stop: StopCondition
) -> FilePart:
    staged, parquet = scratch / "staged.parquet", scratch / "rows.parquet"
    with file.connected() as sqlite:
        table = find_table(sqlite, source)
        current_host.get().progress(f"Reading {table} from {file.path.name}")
        types = declared_types(sqlite, table)
        caseless = {name for name in types if _ignores_case(sqlite, table, name)}
        undecodable = interruptible(
            lambda: _stage(sqlite, table, list(types), staged), sqlite.interrupt, stop
        )
    duckdb.execute(
        f"CREATE VIEW staged AS FROM read_parquet({literal(exact_path(staged))}, "
        "hive_partitioning = false)"
    )
    label = f"{table} in {file.path.name}"
    columns = [
        StagedColumn(duckdb, index, name, declared, label, index in undecodable)
        for index, (name, declared) in enumerate(types.items())
    ]
    conversions = [column.conversion(ignores_case=column.name in caseless) for column in columns]
    values = ", ".join(f"{value} AS {quoted(column.name)}" for column, value in conversions)
    duckdb.execute(f"COPY (SELECT {values} FROM staged) TO {literal(parquet)} (FORMAT parquet)")
    notes = tuple(f"{label}: {note}." for column in columns for note in column.notes)
    return FilePart(label, str(parquet), tuple(column for column, _ in conversions), notes)


def _ignores_case(sqlite: sqlite3.Connection, table: str, name: str) -> bool:
    """No pragma gives a column's collation, but a compound query takes it from its first part."""
    values = f"SELECT {quoted(name)} AS v FROM {quoted(table)} WHERE 0 UNION SELECT 'a'"
    return len(sqlite.execute(f"{values} UNION SELECT 'A'").fetchall()) == 1


def _stage(sqlite: sqlite3.Connection, table: str, names: Sequence[str], path: Path) -> set[int]:
    """Returns the indexes of the columns whose text is not Unicode."""
    # A long blob is refused, so it is enough to know that there is one.
    values = ", ".join(
        f"CASE WHEN typeof({name}) = 'blob' AND length({name}) > {MAX_BLOB_BYTES} "
        f"THEN zeroblob({MAX_BLOB_BYTES + 1}) ELSE {name} END"
        for name in map(quoted, names)
    )
    schema = pa.schema(
        (f"{prefix}{index}", arrow_type)
        for index in range(len(names))
        for prefix, arrow_type in _STAGED.values()
    )
    undecodable = set()
    cursor = sqlite.execute(f"SELECT {values} FROM {quoted(table)}")
    with pq.ParquetWriter(path, schema) as writer:
        while rows := cursor.fetchmany(_BATCH_CELLS // len(names)):
            arrays = []
            for index, cells in enumerate(zip(*rows, strict=True)):
                try:
                    arrays += _by_storage_class(cells)
                except UnicodeError:
                    undecodable.add(index)
                    arrays += _by_storage_class([None] * len(cells))
            writer.write_batch(pa.record_batch(arrays, schema=schema))
    return undecodable


def _by_storage_class(cells: Sequence[Any]) -> list[pa.Array]:
    present = set(map(type, cells)) - {type(None)}
    arrays = []
    for python_type, (_, arrow_type) in _STAGED.items():
        if python_type not in present:
            arrays.append(pa.nulls(len(cells), arrow_type))
        elif len(present) == 1:
            arrays.append(pa.array(cells, arrow_type))
        else:
            own = [cell if type(cell) is python_type else None for cell in cells]
            arrays.append(pa.array(own, arrow_type))
    return arrays
