"""Writing a table in one of the export formats."""

from collections.abc import Mapping, Sequence
from typing import BinaryIO

import pyarrow as pa

from greenbook.core.files.tables import ARROW_FORMATS, write_with_arrow
from greenbook.metrics.errors import UnknownNameError
from greenbook.metrics.writing.columns import Sheet


def write_workbook(sheets: Sequence[Sheet], stream: BinaryIO) -> None:
    from greenbook.metrics.writing.xlsx import write_xlsx

    write_xlsx(sheets, stream)


def write_table(
    table: pa.Table,
    stream: BinaryIO,
    format: str,
    *,
    show_controls: bool = False,
    formats: Mapping[str, str] | None = None,
) -> bool:
    """Write a table, and return whether any control characters were replaced.

    `show_controls` is for a stream that may end at a terminal: CSV then has a symbol in place of
    each control character. JSON always escapes them. `formats` gives columns a metric's
    format in xlsx, which a table in the long or wide layout has already.
    """
    if format in ARROW_FORMATS:
        return write_with_arrow(table, stream, format, show_controls=show_controls)
    if format != "xlsx":
        raise UnknownNameError("format", format, (*ARROW_FORMATS, "xlsx"))
    write_workbook([Sheet("Result", table, formats or {})], stream)
    return False
