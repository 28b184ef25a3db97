"""Writing a table in one of the export formats."""

from typing import BinaryIO

import pyarrow as pa

from greenbook.files.tables import ARROW_FORMATS, write_with_arrow
from greenbook.metrics.errors import UnknownNameError


def write_table(
    table: pa.Table, stream: BinaryIO, format: str, *, show_controls: bool = False
) -> bool:
    """Write a table, and return whether any control characters were replaced.

    `show_controls` is for a stream that may end at a terminal: CSV then has a symbol in place of
    each control character. JSON always escapes them.
    """
    if format in ARROW_FORMATS:
        return write_with_arrow(table, stream, format, show_controls=show_controls)
    if format != "xlsx":
        raise UnknownNameError("format", format, (*ARROW_FORMATS, "xlsx"))
    from greenbook.metrics.writing.xlsx import write_xlsx

    write_xlsx(table, stream)
    return False
