"""Writing a table in one of the export formats."""

import math
from decimal import Decimal
from typing import Any, BinaryIO

import pyarrow as pa

from greenbook.metrics.errors import UnknownNameError
from greenbook.metrics.writing.columns import numbered
from greenbook.metrics.writing.csv import write_csv
from greenbook.text.printable import printable_json


def write_table(
    table: pa.Table, stream: BinaryIO, format: str, *, show_controls: bool = False
) -> bool:
    """Write a table, and return whether any control characters were replaced.

    `show_controls` is for a stream that may end at a terminal: CSV then has a symbol in place of
    each control character. JSON always escapes them.
    """
    if format in ("json", "parquet") and len(set(table.column_names)) < table.num_columns:
        table = table.rename_columns(numbered(table.column_names))
    match format:
        case "csv":
            return write_csv(table, stream, show_controls=show_controls)
        case "json":
            _write_json(table, stream)
        case "parquet":
            _write_parquet(table, stream)
        case "xlsx":
            from greenbook.metrics.writing.xlsx import write_xlsx

            write_xlsx(table, stream)
        case _:
            raise UnknownNameError("format", format, ("csv", "json", "parquet", "xlsx"))
    return False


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
