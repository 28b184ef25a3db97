"""Finds the header, the delimiter and the quoting of a delimited file."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from greenbook.core.errors import InputError
from greenbook.core.text.printable import one_line
from greenbook.metrics.periods import month_number, parse_period
from greenbook.metrics.sources.files.labels import YEAR
from greenbook.metrics.sources.files.sidecar import SUFFIX, FileFormat
from greenbook.metrics.sources.files.value_formats import EXACT, MISSING

_SAMPLE_ROWS = 300
_VALUE = re.compile(r"[^\w]*\d[\d\W]*(T[\d\W]+Z?)?|[$€£¥₹]\s*[-–—]|[-–—]\s*[$€£¥₹]")
_DAY = re.compile(r"\d{4}-\d\d-\d\d|\d\d?([-/.])\d\d?\1(\d\d){1,2}")
_OFTEN_UNQUOTED = "\t|"  # databases write these files with no quoting at all


@dataclass(frozen=True)
class CsvRecord:
    line: int
    last_line: int
    cells: tuple[str, ...]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True)
class CsvText:
    """The UTF-8 copy of a file or sheet, with the original's name for messages."""

    copy: Path
    original: Path
    label: str
    is_sheet: bool
    has_quoting: bool = True  # if not, a quotation mark is a character like any other

    def records(self, delimiter: str, *, raw: bool = False) -> Iterator[CsvRecord]:
        csv.field_size_limit(max(csv.field_size_limit(), 2**24))
        with self.copy.open(encoding="utf-8", newline="") as file:
            quote = '"' if self.has_quoting else None
            reader = csv.reader(file, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
            done = 0
            for row, cells in enumerate(reader, 1):
                line = row if self.is_sheet else done + 1
                done = reader.line_num
                yield CsvRecord(line, done, tuple(cells if raw else map(_tidy, cells)))

    def at(self, line: int) -> str:
        return f"{self.label}, {'row' if self.is_sheet else 'line'} {line}" if line else self.label

    def advice(self, *settings: str) -> str:
        either = " or ".join(f"`{setting}`" for setting in settings)
        return f"put {either} in {self.original.name}{SUFFIX}, beside the file"


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: CsvRecord
    titles: tuple[CsvRecord, ...]
    sample: tuple[CsvRecord, ...]
    is_pivoted: bool  # the number columns are headed by periods, such as 2024-01


def _tidy(cell: str) -> str:
    return cell.strip().strip("\u200b").removesuffix(EXACT)


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return bool(_VALUE.fullmatch(cell))


def period_unit(name: str) -> str:
    """Return the unit that a heading such as 2024-01, Jan or 2024 names, or "" if it names none."""
    if period := parse_period(name):
        return period.unit
    return "month" if month_number(name) else "day" if _DAY.fullmatch(name) else ""


def excerpt(cells: list[str]) -> str:
    return repr(one_line(" ".join(cells).replace(EXACT, "")))


def find_layout(text: CsvText, header_line: int) -> Layout:
    with text.copy.open(encoding="utf-8") as file:
        declared = re.fullmatch(r'"?sep=(.)"?\W*', file.readline(40), re.IGNORECASE)
    choices = declared[1] if declared else "," if text.is_sheet else "\t;,|"
    heads = {
        delimiter: [
            record
            for record in islice(
                text.records(delimiter), bool(declared), _SAMPLE_ROWS + header_line
            )
            if record.filled
        ]
        for delimiter in choices
    }
    delimiter = max(heads, key=lambda each: _delimiter_score(heads[each]))
    if not _delimiter_score(heads[delimiter])[0] and not declared and not text.is_sheet:
        delimiter = "\t"  # one column, in which a comma belongs to the value
        heads[delimiter] = [
            each for each in islice(text.records("\t"), _SAMPLE_ROWS) if each.filled
        ]
    head = heads[delimiter]
    if not head:
        raise InputError(f"{text.label} is empty. It needs a line of column names, then rows.")
    is_pivoted = False
    if header_line:
        index = next((i for i, each in enumerate(head) if each.line >= header_line), None)
        if index is None:
            raise InputError(f"{text.label} has no line {header_line}. Correct `header`.")
    else:
        index = _header_index(head)
        is_pivoted = _check_header(text, head[index], head[index + 1 :])
    return Layout(delimiter, head[index], tuple(head[:index]), tuple(head[index + 1 :]), is_pivoted)


def _delimiter_score(head: list[CsvRecord]) -> tuple[float, int]:
    """Score a delimiter by the share of rows that are as wide as the header, then by width."""
    widths = [len(record.cells) for record in head]
    names = [
        (i, widths[i])
        for i, record in enumerate(head[:30])
        if len(record.filled) > 1 and not all(map(is_value, record.filled))
    ]
    if not names and head and min(widths) > 1:
        names = [(0, widths[0])]
    scores = [
        (sum(1 if each == width else 0.6 * (each > 1) for each in widths[i:]) / len(head), width)
        for i, width in names
        if widths[0] > 1 or len(widths) == i + 1 or max(widths[i + 1 :]) > 1
    ]
    best = max(scores, default=(0, 0))
    return best if best[0] > 0.2 else (0, 0)


def _header_index(head: list[CsvRecord]) -> int:
    """Find the header, which is the first line of words that is about as wide as the rows."""
    counts = Counter(len(record.filled) for record in head if len(record.filled) > 1)
    usual = max(counts, key=lambda count: (counts[count] * count, count), default=1)
    for index, record in enumerate(head):
        width, below = len(record.filled), head[index + 1 : index + 2]
        if index == 0 and record.cells[:1] == ("",) and len(record.cells) == usual == 2:
            return index  # pandas gives its index no name
        if width < min(usual, 2) or width * 2 <= usual - 1:
            continue
        if (width < usual or record.filled[0][0] == "#") and _names_follow(
            head[index + 1 :], usual
        ):
            continue
        if below and (record.filled[0].endswith(":") or _is_property(record, below[0])):
            continue
        return index
    return 0


def _names_follow(rest: list[CsvRecord], usual: int) -> bool:
    """Whether the next line of full width is all words, with numbers or dates under it."""
    wide = [record for record in rest if len(record.filled) >= usual]
    return (
        len(wide) > 1
        and not any(is_value(cell) or cell.lower() in MISSING for cell in wide[0].filled)
        and any(map(is_value, wide[1].filled))
    )


def _is_property(record: CsvRecord, below: CsvRecord) -> bool:
    """Whether this is a line such as `Exported,2024-01-31`, set apart above the header."""
    return (
        len(record.filled) == 2
        and is_value(record.filled[1])
        and below.line > record.last_line + 1
        and not any(map(is_value, below.filled))
    )


def _check_header(text: CsvText, header: CsvRecord, rows: list[CsvRecord]) -> bool:
    """Refuse a header that looks like data. Return True if its cells are periods over numbers."""
    values = [cell for cell in header.filled if is_value(cell) and not YEAR.fullmatch(cell)]
    words = [(i, cell) for i, cell in enumerate(header.cells) if cell and not is_value(cell)]
    over_values = any(
        is_value(cell) for i, _ in words for row in rows[:20] for cell in row.cells[i : i + 1]
    )
    if not values or over_values:
        return False
    periods = [index for index, cell in enumerate(header.cells) if cell in values]
    below = [cell for row in rows for i in periods for cell in row.cells[i : i + 1] if cell]
    numbers = list(filter(is_value, below))
    # 202401 may be an amount, so such names count only as a rising series.
    are_amounts = all(map(str.isdecimal, values)) and (len(values) < 2 or values != sorted(values))
    if (
        all(map(period_unit, values))
        and not are_amounts
        and sum(map(bool, map(period_unit, numbers))) * 2 < len(numbers)
    ):
        return True
    raise InputError(
        f"{text.at(header.line)}: {excerpt(header.filled)} looks like data, not column names. "
        f"Add a line of names, or {text.advice(f'header: {header.line}')}."
    )


def column_names(header: CsvRecord, width: int) -> list[str]:
    """Return column names that are unique in any case, as SQL needs."""
    names: dict[str, str] = {}
    for index in range(width):
        given = " ".join("".join(header.cells[index : index + 1]).split())
        name = base = given or f"column_{index + 1}"
        count = 1
        while name.casefold() in names:
            count += 1
            name = f"{base}_{count}"
        names[name.casefold()] = name
    return list(names.values())


def read_layout(text: CsvText, given: FileFormat) -> tuple[CsvText, Layout, list[str]]:
    """Decide how quotes are read. Return the text with that setting, its layout, and notes."""
    if text.is_sheet:
        return text, find_layout(text, given.header), []
    literal = replace(text, has_quoting=False)
    if given.quotes == "literal":
        return literal, find_layout(literal, given.header), []
    try:
        layout = find_layout(text, given.header)
    except csv.Error:  # an open quote has swallowed more than a cell can hold
        layout = find_layout(literal, given.header)
    quotes = _QuoteChecker(text, layout)
    may_be_literal = not given.quotes and layout.delimiter in _OFTEN_UNQUOTED
    notes: list[str] = []
    for line, lines in quotes.unusual_records():
        where, start = text.at(line), excerpt(lines[:1])
        if not quotes.is_well_formed(lines):
            if may_be_literal and quotes.can_all_be_literal():
                note = f"read quotation marks as part of the values, for line {line}: {start}"
                return literal, find_layout(literal, given.header), [note]
            if quotes.swallows_cells(lines):
                raise InputError(
                    f"{where}: a quote in {start} is not closed. Close it or remove it. "
                    f"If quotes are part of the values, {text.advice('quotes: literal')}."
                )
            notes = notes or [
                f"line {line}, {start}, has text after a closing quote, so its quotes were "
                f"dropped. To keep all quotes, {text.advice('quotes: literal')}"
            ]
        elif not given.quotes and all(map(quotes.is_whole_row, lines)):
            if may_be_literal and quotes.width > 1:
                raise InputError(
                    f"{where}: the quotes in {excerpt(lines)} may enclose one value, or be part of "
                    f"several. To say which, {text.advice('quotes: enclose', 'quotes: literal')}."
                )
            if len(lines) > 1:
                notes = notes or [
                    f"read lines {line} to {line + len(lines) - 1} as one row, because of their "
                    f"quotes. If each is a row, {text.advice('quotes: literal')}"
                ]
    return text, layout, notes


class _QuoteChecker:
    """Tests on the lines below a file's header."""

    def __init__(self, text: CsvText, layout: Layout) -> None:
        self._text, self._header, self._delimiter = text, layout.header, layout.delimiter
        self.width = len(layout.header.cells)
        gap = re.escape(layout.delimiter)

        def record(unquotable: str) -> re.Pattern[str]:
            cell = rf'(?> *"(?:[^"{unquotable}]++|"")*+" *|(?! *")[^\n{gap}]*)'
            return re.compile(rf"{cell}(?:{gap}{cell})*+\n?")

        self._well_formed = record("")
        self._usual = record(gap) if layout.delimiter in _OFTEN_UNQUOTED else self._well_formed
        self._opens_quote = re.compile(rf'(?:^|{gap}) *"')

    def _lines(self, skip: int) -> Iterator[tuple[int, str]]:
        with self._text.copy.open(encoding="utf-8", newline="\n") as file:
            yield from islice(enumerate(file, 1), skip, None)

    def unusual_records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record that is more than one line of plainly quoted cells, and where it starts."""
        rest = self._lines(self._header.last_line)
        for number, line in rest:
            if '"' in line and not self._usual.fullmatch(line):
                yield number, self._record_from(line, rest)

    def _record_from(self, first: str, rest: Iterator[tuple[int, str]]) -> list[str]:
        """Return the lines of one CSV record. An empty last line means that it never ended."""
        lines = [first]

        def feed() -> Iterator[str]:
            yield first
            for _, line in rest:
                lines.append(line)
                yield line
            lines.append("")

        try:
            next(csv.reader(feed(), delimiter=self._delimiter, skipinitialspace=True))
        except csv.Error:
            lines.append("")
        return lines

    def is_well_formed(self, lines: list[str]) -> bool:
        return bool(self._well_formed.fullmatch("".join(lines)))

    def is_whole_row(self, line: str) -> bool:
        return line.count(self._delimiter) == self.width - 1

    def swallows_cells(self, lines: list[str]) -> bool:
        gaps = max(1, len(self._header.filled) - 1)
        return not lines[-1] or any(line.count(self._delimiter) >= gaps for line in lines[1:])

    def can_all_be_literal(self) -> bool:
        """False for a file that quotes its names or most rows, or that needs quoting somewhere."""
        rows = quoted = 0
        for number, line in self._lines(self._header.line - 1):
            rows += 1
            if self._opens_quote.search(line):
                if number == self._header.line or not self.is_whole_row(line):
                    return False
                quoted += self.is_well_formed([line])
        return quoted * 2 < rows
