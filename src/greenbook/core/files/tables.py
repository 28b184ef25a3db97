"""Writing a table in the formats that need only Arrow."""

import math
from decimal import Decimal
from typing import Any, BinaryIO

import pyarrow as pa

from greenbook.core.files.csv import write_csv
from greenbook.core.text.printable import printable_json

ARROW_FORMATS = ("csv", "json", "parquet")


def write_with_arrow(
    table: pa.Table, stream: BinaryIO, format: str, *, show_controls: bool = False
) -> bool:
    """Returns whether `show_controls` replaced any characters."""
    if format == "csv":
        return write_csv(table, stream, show_controls=show_controls)
    if len(set(table.column_names)) < table.num_columns:
        table = table.rename_columns(numbered(table.column_names))
    {"json": _write_json, "parquet": _write_parquet}[format](table, stream)
    return False


def numbered(names: list[str]) -> list[str]:
    """Tell equal names apart as DuckDB does in a subquery: `id`, `id_1`."""
    found: dict[str, str] = {}
    for name in names:
        unique, count = name, 0
        while unique.lower() in found:
            unique = f"{name}_{(count := count + 1)}"
        found[unique.lower()] = unique
    return list(found.values())


def _write_json(table: pa.Table, stream: BinaryIO) -> None:
    """One array of objects, written a batch at a time."""
    before = "["
    for batch in filter(len, table.to_batches(10_000)):
        rows = [{name: _finite(value) for name, value in row.items()} for row in batch.to_pylist()]
        stream.write((before + printable_json(rows).removeprefix("[").removesuffix("\n]")).encode())
        before = ","
    stream.write(b"\n]\n" if len(table) else b"[]\n")


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, Decimal):
        return float(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _write_parquet(table: pa.Table, stream: BinaryIO) -> None:
    from pyarrow import parquet

    sink = pa.BufferOutputStream()  # Arrow asks a stream for its position, which a pipe lacks
    # The pages of the file would otherwise follow the table's chunks, which vary between runs.
    parquet.write_table(table.replace_schema_metadata(None).combine_chunks(), sink)
    stream.write(sink.getvalue())
