"""A stored table as the bytes of a file."""

from io import BytesIO

import pyarrow as pa

from greenbook.core.errors import InputError, MissingExtraError
from greenbook.files.tables import ARROW_FORMATS, write_with_arrow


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
