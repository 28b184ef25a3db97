"""A sheet of an xlsx or xls file, written as CSV so that one reader serves all three."""

import csv
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from xml.etree.ElementTree import ParseError

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
from xlrd.biffh import XLRDError
from xlrd.compdoc import CompDocError

from greenbook.core.errors import InputError
from greenbook.metrics.errors import suggestion
from greenbook.metrics.sources.files.formulas import check_formulas, declared_tables
from greenbook.metrics.sources.files.layout import CsvText
from greenbook.metrics.sources.files.ranges import table_rows, unmerged_rows
from greenbook.metrics.sources.files.sidecar import FileFormat
from greenbook.metrics.sources.files.value_formats import EXACT

_BAD_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
_UNREADABLE = (CalamineError, XLRDError, CompDocError, ParseError, *_BAD_ARCHIVE)


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        # Given a file and not its name, the library tells the format from the content.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except _UNREADABLE as error:
        reason = str(error).partition("\n")[0] or "it is cut short"
        raise InputError(
            f"{path} cannot be read as a workbook ({reason}). "
            "Save it again as xlsx, with no password."
        ) from error


def table_sheets(path: Path) -> list[str]:
    """The visible sheets that hold a table, or failing that, anything at all."""
    with _opened(path) as book:
        shapes = {}
        for about in book.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(about.name)
                shapes[about.name] = min(sheet.width, sheet.height, 2)
    return [name for name, size in shapes.items() if size and size == max(shapes.values())]


def write_sheet(text: CsvText, name: str, given: FileFormat) -> list[str]:
    """Write a sheet as CSV, with a record for each row. Return notes for the user."""
    path, notes = text.original, []
    with _opened(path) as book:
        if not name:
            name = _only_sheet(path, book.sheet_names)
            if len(book.sheet_names) > 1:
                notes.append(f"read only the sheet '{name}'")
        if name not in book.sheet_names:
            raise InputError(f"{path} has no sheet '{name}'.{suggestion(name, book.sheet_names)}")
        check_formulas(path, name)
        sheet = book.get_sheet_by_name(name)
        tables = [] if given.header else declared_tables(path, name)
    rows = unmerged_rows(sheet, text, notes)
    if tables:
        rows = table_rows(rows, tables, sheet.start[1] if sheet.start else 0, text, given, notes)
    has_durations = False
    with text.copy.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for row in rows:
            has_durations = has_durations or timedelta in map(type, row)
            writer.writerow(map(_text, row))
    return notes + ["read durations as numbers of hours"] * has_durations


def _only_sheet(path: Path, names: list[str]) -> str:
    sheets = names if len(names) == 1 else table_sheets(path) or names[:1]
    if not sheets:
        raise InputError(f"{path} has no sheets, or is damaged. Save it again as xlsx.")
    if len(sheets) > 1:
        raise InputError(
            f"{path} has several sheets: {', '.join(sheets)}. "
            f"Name one, as in {path.name}#{sheets[0]}."
        )
    return sheets[0]


def _text(cell: object) -> str:
    match cell:
        case str():
            return cell.replace("\r\n", "\n").replace("\r", "\n")
        case bool():
            return str(cell).lower()
        case float():
            return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{cell}{EXACT}"
        case timedelta():
            return f"{cell / timedelta(hours=1)}{EXACT}"
        case _:
            return str(cell)  # an integer, or a date or time in ISO form
