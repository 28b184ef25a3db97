"""A file's cells as text in the DuckDB table `cells`, less the lines that are not data."""

import re
import shutil
from typing import Any

import duckdb

from greenbook.core.errors import InputError
from greenbook.metrics.sources.files.labels import TOTAL
from greenbook.metrics.sources.files.layout import CsvText, Layout, excerpt, is_value
from greenbook.metrics.sources.files.session import Connection, exact_path, literal
from greenbook.metrics.sources.files.sidecar import FileFormat
from greenbook.metrics.sources.files.value_formats import EXACT

_CAPTION = re.compile(
    r"(sources?|notes?|quelle|fuente|fonte|hinweis|anmerkung|notas?|remarque)\s?:"
    r"|©|(generated|exported|printed|prepared|last updated)( on| by| at)?(:|$)",
    re.IGNORECASE,
)
_NOTE = re.compile(r"^[#*(©-]|: |\S+ \S+ \S+ \S|\brows?\b|^end\b", re.IGNORECASE)
_UNIT = re.compile(r"[(\[][^\d]+[)\]]|[-–—$€£¥%#]|USD|EUR|GBP|k?g|[kcm]?m|[hs]|pcs|units?|°[CF]")
_DASHES = r"[-–—=_]+"
_MAX_TRAILING_NOTES = 50


class Grid:
    def __init__(
        self, connection: Connection, text: CsvText, layout: Layout, given: FileFormat
    ) -> None:
        self.connection, self.text, self.layout, self.given = connection, text, layout, given
        self.notes = [
            f"passed over {excerpt(title.filled)} above the header" for title in layout.titles[:5]
        ]
        if len(layout.titles) > 5:
            self.notes.append(f"passed over {len(layout.titles) - 5} more lines above the header")
        self.width = max(len(record.cells) for record in (layout.header, *layout.sample))
        self.origins: dict[int, list[int]] = {}  # each moved column's indexes in the file
        self._load()
        self._drop_empty_rows_and_headers()
        self._drop_dashes()
        self._drop_units()
        self.drop_trailing_notes()
        self._check_width()

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql).fetchall()

    @property
    def cells(self) -> list[str]:
        return [f"c{index}" for index in range(self.width)]

    def at(self, index: int, value: str) -> str:
        """The file and line of a value. It reads the file again, so it is for errors only."""
        wanted = excerpt([value])
        for record in self.text.records(self.layout.delimiter):
            cells = [c for i in self.origins.get(index, [index]) for c in record.cells[i : i + 1]]
            below = record.line > self.layout.header.line
            if below and any(cell[:1] == value[:1] and excerpt([cell]) == wanted for cell in cells):
                return self.text.at(record.line)
        return self.text.label

    def at_row(self, cells: tuple[str | None, ...]) -> str:
        wanted = [cell.removesuffix(EXACT) for cell in cells if cell]
        records = self.text.records(self.layout.delimiter)
        return self.text.at(next((r.line for r in records if r.filled == wanted), 0))

    def _load(self) -> None:
        body = self.text.copy.with_name("body.csv")
        with self.text.copy.open("rb") as source, body.open("wb") as target:
            for _ in range(self.layout.header.last_line):
                source.readline()
            shutil.copyfileobj(source, target, 2**22)
        try:
            self._read(str(body), parallel=True)
        except (duckdb.InvalidInputException, duckdb.NotImplementedException):
            self._rewrite(str(body))
            self._read(str(body), parallel=False)
        body.unlink()

    def _read(self, path: str, *, parallel: bool) -> None:
        quote = literal('"' if self.text.has_quoting or not parallel else "")
        columns = ", ".join(f"{cell}: 'VARCHAR'" for cell in self.cells)
        self.connection.execute(
            f"CREATE TABLE cells AS SELECT {', '.join(f'tidy({c}) AS {c}' for c in self.cells)} "
            f"FROM read_csv({literal(exact_path(path))}, columns = {{{columns}}}, header = false, "
            f"delim = {literal(self.layout.delimiter)}, quote = {quote}, escape = {quote}, "
            "auto_detect = false, hive_partitioning = false, strict_mode = true, "
            f"new_line = '\\n', null_padding = {not parallel}, parallel = {parallel})"
        )

    def _rewrite(self, path: str) -> None:
        """Rewrite ragged rows and loose quotes with Python's slower reader, which tracks lines."""
        delimiter = self.layout.delimiter
        with open(path, "w", encoding="utf-8", newline="") as file:  # noqa: PTH123
            for record in self.text.records(delimiter, raw=True):
                if record.line > self.layout.header.line and record.cells:
                    self.width = max(self.width, len(record.cells))
                    cells = (cell.replace('"', '""') for cell in record.cells)
                    file.write('"' + f'"{delimiter}"'.join(cells) + '"\n')

    def _drop_empty_rows_and_headers(self) -> None:
        self.connection.execute(f"DELETE FROM cells WHERE coalesce({', '.join(self.cells)}) ISNULL")
        same = [f"c{i} = {literal(c)}" for i, c in enumerate(self.layout.header.cells) if c]
        [(count,)] = self.rows(f"DELETE FROM cells WHERE {' AND '.join(same)}")
        if count:
            self.notes.append(f"passed over {count} repeat{'s' * (count > 1)} of the header")
        for title in self.layout.titles if count else ():
            whole = f"concat_ws(' ', {', '.join(self.cells)})"
            self.rows(f"DELETE FROM cells WHERE {whole} = {literal(' '.join(title.filled))}")

    def mostly_values(self, index: int) -> bool:
        cells = [c for row in self.layout.sample for c in row.cells[index : index + 1] if c]
        cells = [cell for cell in cells if not re.fullmatch(_DASHES, cell)]
        return sum(map(is_value, cells)) * 2 > len(cells)

    def _drop_dashes(self) -> None:
        """Drop a first row of dashes, which is an empty row of units or a rule under the header."""
        if len(self.layout.header.filled) < 2:
            return
        for rowid, *cells in self.rows("SELECT rowid, * FROM cells LIMIT 1"):
            if all(re.fullmatch(_DASHES, cell) for cell in cells if cell):
                self.rows(f"DELETE FROM cells WHERE rowid = {rowid}")
                self.notes.append("passed over the row of dashes under the header")

    def _drop_units(self) -> None:
        for rowid, *cells in self.rows("SELECT rowid, * FROM cells LIMIT 1"):
            filled = {index: cell for index, cell in enumerate(cells) if cell}
            if (
                len(self.layout.header.filled) > 1
                and all(map(_UNIT.fullmatch, filled.values()))
                and any(map(self.mostly_values, filled))
            ):
                self.rows(f"DELETE FROM cells WHERE rowid = {rowid}")
                self.notes.append(f"passed over the row of units {excerpt(list(filled.values()))}")

    def drop_trailing_notes(self, last_total: int | None = None) -> None:
        """`last_total` is the rowid of a totals row that ended the table."""
        named = len(self.layout.header.filled)
        if named < 2:
            return
        with self.text.copy.open("rb") as file:
            file.seek(max(0, self.text.copy.stat().st_size - 2**16))
            end = file.read().decode(errors="ignore")
        notes = []
        for rowid, *cells in self.rows(
            f"SELECT rowid, * FROM cells ORDER BY 1 DESC LIMIT {_MAX_TRAILING_NOTES}"
        ):
            filled = [cell for cell in cells if cell]
            first, index = filled[0], cells.index(filled[0])
            if not self._is_note(cells, end, last_total is not None and rowid > last_total):
                break
            if self.rows(
                f"FROM cells WHERE c{index} = {literal(first)} AND rowid < {rowid} LIMIT 1"
            ):
                break
            self.rows(f"DELETE FROM cells WHERE rowid = {rowid}")
            notes.append(f"passed over {excerpt(filled)} below the table")
        self.notes += reversed(notes)

    def _is_note(self, cells: list[str | None], end_of_file: str, is_past_total: bool) -> bool:
        filled = {index: cell for index, cell in enumerate(cells) if cell}
        (index, first), *rest = filled.items()
        if is_value(first) or (rest and any(re.fullmatch(TOTAL, c) for c in filled.values())):
            return False
        gap = rf"(?i)\n([,;|\t ]*|\W*({_CAPTION.pattern}).*)\n"
        apart = is_past_total or re.search(rf"{gap}(.+\n){{0,5}}\W*{re.escape(first)}", end_of_file)
        has_values = any(is_value(cell) and self.mostly_values(i) for i, cell in rest)
        is_narrow = len(filled) <= max(1, (len(self.layout.header.filled) - 1) // 2)
        if _CAPTION.match(first) and (apart or self.mostly_values(index) or not has_values):
            return True
        wordy = _NOTE.search(
            " ".join(filled.values()) if not is_narrow else first
        ) or first.endswith(":")
        if is_narrow:
            return self.mostly_values(index) or (bool(apart or wordy) and not has_values)
        # A sentence with commas in it spreads over the columns.
        has_numbers = any(map(self.mostly_values, range(self.width)))
        return bool(apart and wordy and has_numbers) and not has_values

    def _check_width(self) -> None:
        """A cell beyond the last name usually means that the cells before it have shifted."""
        header = self.layout.header.cells
        padded = self.text.is_sheet or all(len(r.cells) <= len(header) for r in self.layout.sample)
        last = max(i for i, cell in enumerate(header) if cell) + 1
        for index in range(len(header) if padded else last, self.width):
            if found := self.rows(f"SELECT c{index} FROM cells WHERE c{index} NOTNULL LIMIT 1"):
                raise InputError(
                    f"{self.at(index, found[0][0])}: {excerpt(list(found[0]))} lies beyond the "
                    f"header's {last} columns. Put quotes round a value that holds "
                    f"{self.layout.delimiter!r}, or name the column."
                )
        self.width = len(header)
