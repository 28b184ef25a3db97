"""A stored table as the bytes of a file."""

from contextlib import suppress
from dataclasses import replace
from io import BytesIO

import pyarrow as pa

from greenbook.agent import TabularEntry
from greenbook.core.errors import InputError, MissingExtraError
from greenbook.core.files.tables import ARROW_FORMATS, write_with_arrow


def table_file(table: pa.Table, format: str) -> bytes:
    stream = BytesIO()
    try:
        from greenbook.metrics import long_layout, write_table
    except MissingExtraError:
        if format not in ARROW_FORMATS:
            raise InputError(
                f"This server needs the metrics extra to write {format}. Ask for one of "
                f"{', '.join(ARROW_FORMATS)}."
            ) from None
        write_with_arrow(table, stream, format)
    else:
        write_table(long_layout(table), stream, format)
    return stream.getvalue()


def shown_file(table: pa.Table, format: str) -> bytes:
    """An answer about data with the columns that a person sees. A workbook says what was used."""
    from greenbook.data.display.table import table_of
    from greenbook.data.narration.scope import scope
    from greenbook.data.result import stored_result
    from greenbook.metrics import write_table, write_workbook

    if not (result := stored_result(TabularEntry("", table))):
        return table_file(table, format)
    stream, sheet = BytesIO(), table_of(result).sheet("Answer")
    if format == "xlsx":
        write_workbook([replace(sheet, notes=[scope(result, as_markdown=False)])], stream)
    else:
        columns = list(map(_plainest, sheet.table.columns))
        write_table(pa.table(columns, sheet.table.column_names), stream, format)
    return stream.getvalue()


def _plainest(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Counts without `.0` and days without a time, where that loses nothing."""
    if plain := {pa.float64(): pa.int64(), pa.timestamp("us"): pa.date32()}.get(column.type):
        with suppress(pa.ArrowInvalid):
            if (cast := column.cast(plain)).cast(column.type).equals(column):
                return cast
    return column
