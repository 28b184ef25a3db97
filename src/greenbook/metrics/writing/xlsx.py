"""An Excel workbook in which each cell has its value's own type, and its metric's format."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from itertools import chain, count
from tempfile import TemporaryDirectory
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from greenbook.core.errors import InputError
from greenbook.metrics.naming import COLUMNS
from greenbook.metrics.writing.columns import (
    FORMAT,
    OPTION_FORMATS,
    Sheet,
    is_result,
    option_columns,
)
from greenbook.metrics.writing.display import excel_format

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_576, 16_384, 32_767
_MAX_DIGITS, _MAX_NAME = 15, 31
_BY_ROW = "by row"
_FIRST_DAY = datetime(1900, 3, 1)  # spreadsheets disagree about earlier days
_CREATED = datetime(2000, 1, 1)  # the true time would make each run's bytes differ
_INSTEAD = "Write .csv or .parquet instead."


def write_xlsx(sheets: Sequence[Sheet], stream: BinaryIO) -> None:
    for sheet in sheets:
        _check_size(sheet)
    content = io.BytesIO()  # a zip file that is written straight to a pipe has other bytes
    with TemporaryDirectory(prefix="greenbook-xlsx-") as folder:
        try:
            with Workbook(content, {"constant_memory": True, "tmpdir": folder}) as book:
                book.set_properties({"created": _CREATED})
                for sheet, name in zip(sheets, _names(sheets), strict=True):
                    _Writer(book, name).fill(sheet)
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
    stream.write(content.getbuffer())


def _check_size(sheet: Sheet) -> None:
    table, room = sheet.table, _MAX_ROWS - 1 - _heading_row(sheet)
    if table.num_rows > room or table.num_columns > _MAX_COLUMNS:
        raise InputError(
            f"An Excel sheet holds {room:,} rows under its headings and {_MAX_COLUMNS:,} "
            f"columns. This table has {table.num_rows:,} and {table.num_columns:,}. {_INSTEAD}"
        )


def _heading_row(sheet: Sheet) -> int:
    return len(sheet.notes) + bool(sheet.notes)


def _names(sheets: Sequence[Sheet]) -> Iterator[str]:
    """Excel's names are short, differ by more than case, and lack some characters."""
    taken = {"history"}  # Excel keeps it for itself
    for sheet in sheets:
        base = " ".join(re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", sheet.name).split()).strip("' ")
        ends = chain([""], (f" {number}" for number in count(2)))
        names = ((base or "Sheet")[: _MAX_NAME - len(end)].rstrip("' ") + end for end in ends)
        name = next(each for each in names if each.lower() not in taken)
        taken.add(name.lower())
        yield name


def _formats(sheet: Sheet) -> list[str | None]:
    """Each column's format. In the long layout, most go by the metric of their row."""
    formats = [
        sheet.formats.get(each.name) or (each.metadata or {}).get(FORMAT, b"").decode() or None
        for each in sheet.table.schema
    ]
    if is_result(sheet.table):
        for name in ("metric_value", *option_columns(sheet.table)):
            formats[sheet.table.column_names.index(name)] = OPTION_FORMATS.get(name, _BY_ROW)
    return formats


def _with_times(table: pa.Table) -> pa.Table:
    """A result holds its periods' bounds as text."""
    for name in ("period_start_date", "period_end_date") if is_result(table) else ():
        times = table[name].cast(pa.timestamp("us"))
        table = table.set_column(table.column_names.index(name), name, times)
    return table


class _Writer:
    def __init__(self, book: Workbook, name: str) -> None:
        self._sheet = book.add_worksheet(name)
        self._bold = book.add_format({"bold": True})
        self._style = cache(lambda code: book.add_format({"num_format": code}))
        self._day, self._time = self._style("yyyy-mm-dd"), self._style("yyyy-mm-dd hh:mm:ss")

    def fill(self, sheet: Sheet) -> None:
        table, formats, top = _with_times(sheet.table), _formats(sheet), _heading_row(sheet)
        for row, note in enumerate(sheet.notes):
            self._write_text(row, 0, note)
        if table.num_columns:
            self._sheet.freeze_panes(top + 1, 0)
            self._sheet.set_row(top, None, self._bold)
        for column, name in enumerate(table.column_names):
            self._sheet.set_column(column, column, _width(name, table.column(column)))
            self._write_text(top, column, name)
        rows = (
            values
            for batch in table.to_batches(10_000)
            for values in zip(*(each.to_pylist() for each in batch.columns), strict=True)
        )
        for row, values in enumerate(rows, top + 1):
            for column, (value, format) in enumerate(zip(values, formats, strict=True)):
                if value is not None:
                    own = values[COLUMNS.index("metric_format")] if format == _BY_ROW else format
                    self._write(row, column, value, own)

    def _write_number(self, row: int, column: int, value: float, format: str | None) -> None:
        style = self._style(excel_format(value, format)) if format else None
        self._sheet.write_number(row, column, value, style)

    def _write(self, row: int, column: int, value: object, format: str | None) -> None:
        """A value that Excel would change, such as a long id or a time with a zone, is text."""
        match value:
            case bool():
                self._sheet.write_boolean(row, column, value)
            case float() if math.isfinite(value):
                self._write_number(row, column, value, format)
            case int() | Decimal() if _digit_count(value) <= _MAX_DIGITS:
                self._write_number(row, column, float(value), format)
            case datetime(tzinfo=None) if value >= _FIRST_DAY:
                style = self._day if value.time() == time() else self._time
                self._sheet.write_datetime(row, column, value, style)
            case date() if not isinstance(value, datetime) and value >= _FIRST_DAY.date():
                self._sheet.write_datetime(row, column, value, self._day)
            case _:
                self._write_text(row, column, str(value))

    def _write_text(self, row: int, column: int, text: str) -> None:
        if len(text) > _MAX_CHARACTERS:
            raise InputError(
                f"An Excel cell holds {_MAX_CHARACTERS:,} characters, and one in row {row + 1:,} "
                f"has {len(text):,}. {_INSTEAD}"
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy this into the file as markup. Given in pieces, it is escaped.
            self._sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(row, column, text)


def _digit_count(number: int | Decimal) -> int:
    return len(f"{Decimal(number):f}".replace(".", "").strip("-0"))


def _width(name: str, column: pa.ChunkedArray) -> int:
    """Excel shows #### for a date or a number that does not fit."""
    longest = 18
    if pa.types.is_string(column.type):
        longest = pc.max(pc.utf8_length(column)).as_py() or 0
    return min(max(longest, len(name)) + 2, 50)
