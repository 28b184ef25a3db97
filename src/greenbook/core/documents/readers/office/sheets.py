"""The text of a workbook: each sheet's cells, as they are shown."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from greenbook.core.documents.readers.cells import merged
from greenbook.core.documents.readers.office import markdown
from greenbook.core.documents.readers.office.drawings import shapes
from greenbook.core.documents.readers.office.formats import Number, shown
from greenbook.core.documents.readers.office.markdown import Run, paragraphs
from greenbook.core.documents.readers.office.package import Part, attribute, is_on, is_true
from greenbook.core.documents.readers.office.symbols import in_font
from greenbook.core.documents.readers.unread import unread

Place = tuple[int, int]  # row and column, from 1
_MAX_COLUMNS = 16_384
_REFERENCE = re.compile(r"\$?([A-Z]{1,3})\$?(\d+)")
_ESCAPED = re.compile("_x(00[01][0-9A-F]|005F)_", re.IGNORECASE)
_PLAIN = Element("font")


def read(book: Part) -> str:
    book.package.advice = "Use `greenbook metrics ask --data FILE`, or attach a part of it."
    workbook = _Workbook(book)
    blocks = []
    for listed in book.root.findall("sheets/sheet"):
        blocks.append(f"## {listed.get('name')}")
        sheet = book.linked(listed.get("r:id"))
        if listed.get("state", "visible") != "visible":
            blocks.append(unread("a hidden sheet"))
        else:
            with book.package.page():
                blocks += workbook.sheet(sheet) if sheet else [unread("a missing sheet")]
    return paragraphs(blocks)


class _Workbook:
    def __init__(self, book: Part) -> None:
        with book.package.page():
            self._strings = [_rich_text(each) for each in book.related_root("sharedStrings")]
        styles = book.related_root("styles")
        codes = {f.get("numFmtId"): f.get("formatCode") for f in styles.findall("numFmts/numFmt")}
        fonts = {str(at): font for at, font in enumerate(styles.findall("fonts/font"))}
        self._styles: dict[str, tuple[int | str, tuple[str, ...], str]] = {}
        for at, style in enumerate(styles.findall("cellXfs/xf")):
            form, font = style.get("numFmtId", "0"), fonts.get(style.get("fontId", ""), _PLAIN)
            face = attribute(font, "name")
            self._styles[str(at)] = codes.get(form) or int(form), _marks(font), face
        self._from_1904 = is_true(attribute(book.root, "workbookPr", "date1904"))
        # A program that cannot calculate saves 0 for every formula, and asks for a calculation.
        self._is_stale = is_true(attribute(book.root, "calcPr", "fullCalcOnLoad"))

    def sheet(self, sheet: Part) -> Iterator[str]:
        cells = self._cells(sheet)
        rows = {at for at, row in _rows(sheet.root) if is_true(row.get("hidden"))}
        columns: set[int] = set()
        for each in sheet.root.findall("cols/col"):
            if is_true(each.get("hidden")):
                span = range(
                    int(each.attrib["min"]), min(int(each.attrib["max"]), _MAX_COLUMNS) + 1
                )
                sheet.package.spend(len(span))
                columns.update(span)
        seen = [(row, column) for row, column in cells if row not in rows and column not in columns]
        yield markdown.table(_grid(cells, seen, rows, columns, sheet), sheet.package)
        if len(seen) < len(cells):
            yield unread("hidden rows or columns")
        for comment in sheet.related_root("comments").iter("comment"):
            text = " ".join(map(_rich_text, comment.findall("text")))
            cell = cells.get(_place(comment.attrib["ref"]), "empty")[:80]
            yield f"Comment on {comment.get('ref')} ({cell}): {text}"
        for drawing in sheet.related("drawing"):
            yield from shapes(drawing.root, drawing)
        for _ in sheet.related("ctrlProp", "control", "oleObject", "package"):
            yield unread("a form control or embedded object")

    def _cells(self, sheet: Part) -> dict[Place, str]:
        cells: dict[Place, str] = {}
        numbers: dict[Place, tuple[Number, tuple[str, ...]]] = {}
        is_stale = self._is_stale and all(
            cell.findtext("v") in (None, "", "0") for cell in sheet.root.iterfind(".//c[f]")
        )
        for at, row in _rows(sheet.root):
            place = (at, 0)
            for cell in row.findall("c"):
                place = _place(cell.attrib["r"]) if "r" in cell.attrib else (at, place[1] + 1)
                form, marks, face = self._styles.get(cell.get("s", "0"), (0, (), ""))
                kind, value, formula = cell.get("t", "n"), cell.findtext("v"), cell.find("f")
                is_unsaved = value is None or (not value and kind != "str") or is_stale
                if formula is not None and is_unsaved and kind != "inlineStr":
                    mark = unread("a formula with no saved result")
                    cells[place] = f"{mark} ={formula.text}" if formula.text else mark
                elif kind == "e" and "vm" in cell.attrib:
                    cells[place] = unread("a picture or other rich value")
                elif kind == "n" and value:
                    numbers[place] = (value, form), marks
                elif text := self._text(cell, kind, value or ""):
                    sheet.package.spend(len(text) // 2)
                    cells[place] = markdown.joined([(in_font(text, face), marks)])
            del row[:]  # the XML takes several times the memory of what was read from it
        texts = shown((number for number, _ in numbers.values()), from_1904=self._from_1904)
        for place, (number, marks) in numbers.items():
            if text := texts[number]:
                cells[place] = markdown.joined([(text, marks)]) if marks else text
        return cells

    def _text(self, cell: Element, kind: str, value: str) -> str:
        if kind == "inlineStr":
            return "".join(map(_rich_text, cell.findall("is")))
        if kind == "s" and value:
            return self._strings[int(value)]
        return str(is_true(value)).upper() if kind == "b" and value else value


def _grid(
    cells: dict[Place, str],
    seen: list[Place],
    hidden_rows: set[int],
    hidden_columns: set[int],
    sheet: Part,
) -> list[list[str]]:
    corners = (each.attrib["ref"].split(":") for each in sheet.root.findall("mergeCells/mergeCell"))
    merges = [(_place(each[0]), _place(each[-1])) for each in corners]
    spanned = {first[1] + 1 for first, end in merges if first[1] < end[1]}
    rows = _with_gaps({row for row, _ in seen}, hidden_rows)
    columns = _with_gaps({column for _, column in seen}, hidden_columns | spanned)
    sheet.package.spend(len(rows) * len(columns))
    grid = [[cells.get((row, column), "") for column in columns] for row in rows]
    for first, end in merges:
        down = range(bisect_left(rows, first[0]), bisect_right(rows, end[0]))
        across = range(bisect_left(columns, first[1]), bisect_right(columns, end[1]))
        text = cells.get(first, "")
        sheet.package.spend(len(down) * (len(across) + 1) * (len(text) + 1))
        copy = "" if len(across) == len(columns) else merged(text)  # a title is said once
        for row in down:
            grid[row][across.start : across.stop] = [copy] * len(across)
        if down and across:
            grid[down.start][across.start] = text
    return grid


def _with_gaps(filled: set[int], unseen: set[int]) -> list[int]:
    """A gap of any size is one empty row or column, which keeps neighbouring tables apart."""
    last = max(filled, default=0)
    return sorted(filled | ({at + 1 for at in filled if at < last} - unseen))


def _rows(sheet: Element) -> Iterator[tuple[int, Element]]:
    at = 0
    for row in sheet.iterfind("sheetData/row"):
        at = int(row.get("r", at + 1))
        yield at, row


def _place(reference: str) -> Place:
    ((letters, row),) = _REFERENCE.findall(reference.upper())
    column = 0
    for letter in letters:
        column = column * 26 + ord(letter) - ord("A") + 1
    return int(row), column


def _rich_text(item: Element) -> str:
    runs: list[Run] = [(item.findtext("t", ""), ())]
    for run in item.findall("r"):
        font = next(run.iter("rPr"), _PLAIN)
        runs.append((in_font(run.findtext("t", ""), attribute(font, "rFont")), _marks(font)))
    return _ESCAPED.sub(lambda code: "_" if code[1][2] == "5" else " ", markdown.joined(runs))


def _marks(font: Element) -> tuple[str, ...]:
    struck = markdown.STRUCK if is_on(font, "strike") else None
    return tuple(filter(None, (struck, markdown.SHIFTS.get(attribute(font, "vertAlign")))))
