"""A sheet of an xlsx file, written as CSV so that one reader serves both."""

import csv
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import fastexcel

from greenbook.core.errors import InputError
from greenbook.metrics.errors import suggestion
from greenbook.metrics.sources.files.spelling import EXACT

_BATCH = 20_000
_UNCOMPUTED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_FAILED = re.compile(rb'<c r="(\w+)"[^>]*t="e"[^>]*>(?:<f[^<]*(?:</f>)?)?<v>(?!#N/A)([^<]+)</v>')


@contextmanager
def _opened(path: Path) -> Iterator[fastexcel.ExcelReader]:
    try:
        yield fastexcel.read_excel(path)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({str(error).splitlines()[0]}). "
            "Save it again as xlsx, with no password."
        ) from error


def table_sheets(path: Path) -> list[str]:
    """The visible sheets that hold a table, or failing that, anything at all."""
    with _opened(path) as book:
        shapes = {}
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, dtypes="string")
            if sheet.visible == "visible":
                shapes[name] = min(sheet.width, sheet.height, 2)
    return [name for name, size in shapes.items() if size and size == max(shapes.values())]


def write_sheet(path: Path, name: str, target: Path) -> list[str]:
    """Returns notes. A row of the sheet is a record of the CSV file."""
    notes = []
    with _opened(path) as book:
        if not name:
            name = _only_sheet(path, book.sheet_names)
            if len(book.sheet_names) > 1:
                notes.append(f"read only the sheet '{name}'")
        if name not in book.sheet_names:
            raise InputError(f"{path} has no sheet '{name}'.{suggestion(name, book.sheet_names)}")
        _check_formulas(path, book.sheet_names.index(name))

        def load(dtype: Literal["string", "float", "boolean"]) -> Any:
            return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_arrow()

        # As text a number is rounded, and as a float the text `007` is 7. Only a cell that
        # really is a number can be read as a boolean, which tells the two apart.
        views = load("string"), load("float"), load("boolean")
    with target.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for start in range(0, views[0].num_rows, _BATCH):
            columns = [
                map(_cell, *(view.column(i).slice(start, _BATCH).to_pylist() for view in views))
                for i in range(views[0].num_columns)
            ]
            writer.writerows(zip(*columns, strict=True))
    return notes


def _only_sheet(path: Path, names: list[str]) -> str:
    sheets = names if len(names) == 1 else table_sheets(path) or names[:1]
    if len(sheets) > 1:
        raise InputError(
            f"{path} has several sheets: {', '.join(sheets)}. "
            f"Name one, as in {path.name}#{sheets[0]}."
        )
    return sheets[0]


def _cell(text: str | None, number: float | None, truth: bool | None) -> str:
    if text is None:
        return ""
    if number is None or truth is None or text in ("true", "false"):
        text = re.sub(r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1", text)
        return text.replace("\r\n", "\n").replace("\r", "\n")
    return str(int(number)) if number.is_integer() and abs(number) < 1e18 else f"{number}{EXACT}"


def _check_formulas(path: Path, index: int) -> None:
    """A formula that failed, or that a program wrote with no result, would read as empty."""
    with zipfile.ZipFile(path) as archive:
        member = f"xl/worksheets/sheet{index + 1}.xml"
        if member not in archive.namelist():
            return
        with archive.open(member) as xml:
            tail = b""
            while chunk := xml.read(2**22):
                if b"<f" in tail + chunk and (found := _UNCOMPUTED.search(tail + chunk)):
                    raise InputError(
                        f"{path}, cell {found[1].decode()}: the formula has no saved result. "
                        "Open the file in a spreadsheet and save it."
                    )
                if b't="e"' in tail + chunk and (found := _FAILED.search(tail + chunk)):
                    raise InputError(
                        f"{path}, cell {found[1].decode()} holds the error {found[2].decode()}. "
                        "Correct the formula, or clear the cell."
                    )
                tail = chunk[-9000:]
