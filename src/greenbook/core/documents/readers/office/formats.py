"""Numbers as a spreadsheet shows them: 0.256 may be 25.6%, and 45352 a date."""

import re
import zipfile
from collections.abc import Iterable
from html import escape
from io import BytesIO

from greenbook.core.errors import MissingExtraError

Number = tuple[str, int | str]  # as it is stored, and a built-in format's id or a format's code
_BATCH = 20_000
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_FIRST_CUSTOM_ID = 164
_COLOURED_NEGATIVE = re.compile(r"[^;]*;[^;]*\[[A-Za-z]{3,}\s?\d*\]")
_MAX_CODE = 255  # Excel's own limit
# The built-in formats that follow the reader's country, which the library leaves as bare numbers.
_BY_COUNTRY: dict[int | str, str] = {
    **dict.fromkeys((*range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys(range(32, 36), "hh:mm:ss"),
}


def shown(numbers: Iterable[Number], *, from_1904: bool = False) -> dict[Number, str]:
    """anydoc applies formats only as it reads a workbook, so it is given one of these numbers."""
    try:
        import anydoc
    except ImportError as error:
        raise MissingExtraError("Reading a sheet or a chart", "media") from error

    distinct = list(dict.fromkeys(numbers))
    texts = {}
    for start in range(0, len(distinct), _BATCH):
        batch = distinct[start : start + _BATCH]
        (block,) = anydoc.to_document(_workbook(batch, from_1904), "xlsx").blocks
        for number, row in zip(batch, block.table.grid if block.table else (), strict=True):
            blocks = row[1].cell.blocks if len(row) > 1 and row[1].cell else []
            pieces = [piece.text or "" for each in blocks for piece in each.content or ()]
            texts[number] = _signed("".join(pieces).strip(), *number)
    return texts


def _signed(text: str, value: str, form: int | str) -> str:
    """Some formats show a negative number only by its colour, which text does not have."""
    is_coloured = value.startswith("-") and _COLOURED_NEGATIVE.match(str(form))
    return f"-{text}" if text and is_coloured and not set(text) & set("-−(") else text


def _workbook(numbers: list[Number], from_1904: bool) -> bytes:
    styles = {form: at for at, form in enumerate(dict.fromkeys(form for _, form in numbers))}
    codes = formats = ""
    for form, at in styles.items():
        code = _BY_COUNTRY.get(form, form)
        if isinstance(code, str):
            text, code = escape(code[:_MAX_CODE]), _FIRST_CUSTOM_ID + at
            codes += f'<numFmt numFmtId="{code}" formatCode="{text}"/>'
        formats += f'<xf numFmtId="{code}"/>'
    rows = "".join(  # the first cell keeps a row whose number is shown as nothing
        f'<row><c t="b"><v>1</v></c><c s="{styles[form]}"><v>{escape(value)}</v></c></row>'
        for value, form in numbers
    )
    parts = {
        "_rels/.rels": _link("officeDocument", "xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": _link("worksheet", "sheet.xml"),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_LINKS}">'
        f'<workbookPr date1904="{from_1904:d}"/>'
        '<sheets><sheet name="a" sheetId="1" r:id="a"/></sheets></workbook>',
        "xl/styles.xml": f"<styleSheet {_MAIN}><numFmts>{codes}</numFmts>"
        f"<cellXfs>{formats}</cellXfs></styleSheet>",
        "xl/sheet.xml": f"<worksheet {_MAIN}><sheetData>{rows}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(data := BytesIO(), "w") as archive:
        for path, xml in parts.items():
            archive.writestr(path, xml)
    return data.getvalue()


def _link(kind: str, target: str) -> str:
    return (
        f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
        f'<Relationship Id="a" Type="{_LINKS}/{kind}" Target="{target}"/></Relationships>'
    )
