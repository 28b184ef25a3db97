"""Refuses a sheet with a failed or uncomputed formula, which would read as an empty cell or 0."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import xlrd

from greenbook.core.errors import InputError

_NO_VALUE = "#N/A"  # the one error that people use on purpose
_SUMMARY = "SummaryInformation".encode("utf-16-le")
_FORMULA_OR_ERROR = re.compile(rb"""[<:]f[\s/>]|["']e["']""")


def check_formulas(path: Path, sheet: str) -> None:
    with path.open("rb") as file:
        is_xlsx = file.read(2) == b"PK"
    if is_xlsx:
        _check_xlsx(path, sheet)
    else:
        _check_xls(path, sheet)


def _check_xls(path: Path, name: str) -> None:
    with xlrd.open_workbook(str(path), logfile=io.StringIO(), on_demand=True) as book:
        sheet = book.sheet_by_name(name)
        # xlwt saves empty text for every formula, and for nothing else. Unlike a spreadsheet,
        # whose formulas may really give empty text, it names no author and adds no summary.
        is_by_xlwt = not book.user_name and _SUMMARY not in path.read_bytes()
        for row in range(sheet.nrows):
            for column, kind in enumerate(sheet.row_types(row)):
                if kind == xlrd.XL_CELL_ERROR:
                    error = xlrd.error_text_from_code[int(sheet.cell_value(row, column))]
                    _check_error(path, xlrd.cellname(row, column), error)
                elif is_by_xlwt and kind == xlrd.XL_CELL_TEXT and not sheet.cell_value(row, column):
                    raise _uncomputed(path, xlrd.cellname(row, column))


def _check_xlsx(path: Path, name: str) -> None:
    with zipfile.ZipFile(path) as archive:
        member, recalculates, _ = _find_sheet(path, archive, name)
        if not _may_have_formulas(archive, member):
            return
        first_formula, all_zero = "", True
        for address, cell in _cells(archive, member):
            kind, value = cell.get("t"), cell.findtext("{*}v")
            if kind == "e" and value:
                _check_error(path, address, value)
            if cell.find("{*}f") is not None and kind != "inlineStr":
                if value is None or not (value.strip() or kind == "str"):
                    raise _uncomputed(path, address)
                first_formula, all_zero = first_formula or address, all_zero and value == "0"
        # XlsxWriter saves 0 for every formula, and asks the spreadsheet to work them out.
        if first_formula and all_zero and recalculates:
            raise _uncomputed(path, first_formula)


def declared_tables(path: Path, name: str) -> list[dict[str, str]]:
    """The attributes of each range of a sheet that was formatted as a table."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return []
    with zipfile.ZipFile(path) as archive:
        tables = _find_sheet(path, archive, name)[2]
        return [ElementTree.fromstring(archive.read(table)).attrib for table in tables]


def _find_sheet(path: Path, archive: zipfile.ZipFile, name: str) -> tuple[str, bool, list[str]]:
    """The sheet's file, whether the workbook asks to be recalculated, and its tables' files."""
    members = {member.replace("\\", "/").lower(): member for member in archive.namelist()}

    def related(part: str) -> Iterator[tuple[dict[str, str], str]]:
        folder, file = posixpath.split(part)
        listing = members.get(posixpath.join(folder, "_rels", f"{file}.rels"))
        for link in ElementTree.fromstring(archive.read(listing)) if listing else ():
            target = posixpath.join("/", folder, link.attrib["Target"])
            yield link.attrib, posixpath.normpath(target).lstrip("/").lower()

    try:
        part = next(to for link, to in related("") if link["Type"].endswith("/officeDocument"))
        book = ElementTree.fromstring(archive.read(members[part]))
        sheet = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == name)
        link_id = next(value for key, value in sheet.items() if key.endswith("}id"))
        member = next(members[to] for link, to in related(part) if link["Id"] == link_id)
        links = related(member.replace("\\", "/").lower())
        tables = [members[to] for link, to in links if link["Type"].endswith("/table")]
    except (KeyError, StopIteration):
        raise InputError(
            f"{path} is not an xlsx workbook, or lacks a part. Save it again as xlsx."
        ) from None
    flags = [each.get("fullCalcOnLoad") for each in book.iterfind("{*}calcPr")]
    return member, "1" in flags or "true" in flags, tables


def _may_have_formulas(archive: zipfile.ZipFile, member: str) -> bool:
    """A search of the bytes, which spares most sheets the much slower parsing."""
    with archive.open(member) as xml:
        tail = b""
        while chunk := xml.read(2**22):
            if _FORMULA_OR_ERROR.search(tail + chunk):
                return True
            tail = chunk[-2:]
    return False


def _cells(archive: zipfile.ZipFile, member: str) -> Iterator[tuple[str, ElementTree.Element]]:
    """Each cell with its address, which a file may leave to be counted."""
    number = 0
    with archive.open(member) as xml:
        for _, row in ElementTree.iterparse(xml):
            if row.tag.rpartition("}")[2] == "row":
                number = int(row.get("r", number + 1))
                for column, cell in enumerate(row):
                    yield cell.get("r") or xlrd.cellname(number - 1, column), cell
                row.clear()


def _check_error(path: Path, address: str, error: str) -> None:
    if error != _NO_VALUE:
        raise InputError(
            f"{path}, cell {address} holds the error {error}. "
            "Correct the formula, or clear the cell."
        )


def _uncomputed(path: Path, address: str) -> InputError:
    return InputError(
        f"{path}, cell {address}: the formula has no saved result. "
        "Open the file in a spreadsheet, recalculate it and save it."
    )
