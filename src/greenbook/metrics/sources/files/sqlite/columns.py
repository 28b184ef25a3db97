"""A SQLite column's type, decided from its declared type and from every value that it holds."""

import re
from typing import Any

from greenbook.core.text.printable import printable
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sources.files.session import SQL_TYPES, Connection, quoted
from greenbook.metrics.sources.files.view import FileColumn

MAX_BLOB_BYTES = 256
"""Room for a UUID or a hash, which may be a key. Pictures and documents are not copied."""

_DAY = r"\d{4}-\d\d-\d\d"
_TIME = r"[ T]\d\d:\d\d(:\d\d(\.\d+)?)?"
_ZONE = r" ?(Z|UTC|[+-]\d\d(:?\d\d)?)"
_DECLARED = (
    (r"BOOL|^BIT$", ColumnKind.BOOLEAN),
    (r"DATETIME|TIMESTAMP", ColumnKind.TIMESTAMP),
    (r"\bDATE\b", ColumnKind.DATE),
    (r"INT(EGER|\d*)\b", ColumnKind.INTEGER),
    (r"REAL|FLOA|DOUB|\bNUM(ERIC|BER|$)|DEC|MONEY", ColumnKind.NUMBER),
)
_SCALE = re.compile(r"(?:NUMERIC|NUMBER|DECIMAL) *\( *\d+ *, *([1-6]) *\)")
_FIX = "Correct it, or make a view that converts the column"


class _BadColumnError(Exception):
    """Its message finishes the sentence "The column 'x' of t ..."."""


class StagedColumn:
    """Reads the view `staged`, where column N is `integerN`, `realN`, `textN` and `blobN`."""

    def __init__(
        self,
        duckdb: Connection,
        index: int,
        name: str,
        declared: str,
        table: str,
        is_undecodable: bool,
    ) -> None:
        self._duckdb, self.name, self._declared, self._table = duckdb, name, declared, table
        self._is_undecodable = is_undecodable
        self._integer, self._real = f"integer{index}", f"real{index}"
        self._raw_text, self._blob = f"text{index}", f"blob{index}"
        # SQLite's own CSV import leaves '' where a number or a date is missing.
        self._text = f"nullif(trim({self._raw_text}), '')"
        self._number = f"coalesce({self._integer}::VARCHAR, {self._real}::VARCHAR)"
        self._intended = next(
            (kind for pattern, kind in _DECLARED if re.search(pattern, declared)), ColumnKind.TEXT
        )
        self.notes: list[str] = []

    def conversion(self, *, ignores_case: bool) -> tuple[FileColumn, str]:
        """The column, and the SQL that makes its values."""
        try:
            kind, value = self._typed()
        except _BadColumnError as error:
            problem = printable(f"The column '{self.name}' of {self._table} {error}.")
            return FileColumn(self.name, self._intended, problem), "NULL::VARCHAR"
        if ignores_case and kind is ColumnKind.TEXT:
            # One spelling for each value, or its group would get another label in each query.
            spelt = f"min({value}) OVER (PARTITION BY {value} COLLATE NOCASE)"
            return FileColumn(self.name, kind, sql=f"{quoted(self.name)} COLLATE NOCASE"), spelt
        return FileColumn(self.name, kind), value

    def _typed(self) -> tuple[ColumnKind, str]:
        if self._is_undecodable:
            raise _BadColumnError("holds text that is not UTF-8. Write it again as UTF-8")
        number, text, blob = map(self._first, (self._number, self._text, self._blob))
        if blob is not None:
            return self._blobs(number or text)
        if self._intended is ColumnKind.BOOLEAN:
            return self._booleans()
        if number and text:
            raise _BadColumnError(
                f"holds both numbers, such as {number}, and text, such as {_shown(text)}. {_FIX}"
            )
        if number:
            return self._numbers(number)
        if text:
            return self._texts()
        if self._intended is ColumnKind.TEXT:
            return ColumnKind.TEXT, self._raw_text
        return self._intended, f"NULL::{SQL_TYPES[self._intended]}"

    def _blobs(self, other: str | None) -> tuple[ColumnKind, str]:
        if other:
            raise _BadColumnError(
                f"holds both binary data and values such as {_shown(other)}. {_FIX}"
            )
        if self._first("1", f"octet_length({self._blob}) > {MAX_BLOB_BYTES}"):
            raise _BadColumnError(
                f"holds binary data of over {MAX_BLOB_BYTES} bytes, which is not read. Make a "
                "view that gives what you need of it, such as its length"
            )
        return ColumnKind.OTHER, self._blob

    def _booleans(self) -> tuple[ColumnKind, str]:
        written = f"coalesce({self._number}, {self._text})"
        value = f"TRY_CAST({written} AS BOOLEAN)"
        if misfit := self._first(written, f"{value} IS NULL"):
            raise _BadColumnError(
                f"holds {_shown(misfit)}, which is neither true nor false. {_FIX}"
            )
        return ColumnKind.BOOLEAN, value

    def _numbers(self, example: str) -> tuple[ColumnKind, str]:
        if self._intended in (ColumnKind.DATE, ColumnKind.TIMESTAMP):
            self.notes.append(
                f"read '{self.name}' as numbers, since {example} does not say its unit or epoch. "
                "To use it as a time, make a view that converts it with datetime()"
            )
        has_reals = self._first(self._real) is not None
        value = f"coalesce({self._real}, {self._integer}::DOUBLE)"
        if scale := _SCALE.fullmatch(self._declared):
            # A double holds 15 digits. SQLite does not round to the scale, so neither do we.
            decimal = f"TRY_CAST({value} AS DECIMAL(15, {scale[1]}))"
            if self._first(value, f"{decimal}::DOUBLE IS DISTINCT FROM {value}") is None:
                return ColumnKind.NUMBER, f"{decimal}::DECIMAL(19, {scale[1]})"
        if not has_reals:
            return ColumnKind.INTEGER, self._integer
        if large := self._first(self._integer, f"abs({self._integer}::HUGEINT) > {2**53}"):
            raise _BadColumnError(
                f"holds fractions, beside which {large} would lose digits. {_FIX}"
            )
        return ColumnKind.NUMBER, value

    def _texts(self) -> tuple[ColumnKind, str]:
        text = self._text

        def matches(pattern: str) -> str:
            return f"regexp_full_match({text}, '{pattern}')"

        is_wall_time = f"{matches(f'{_DAY}({_TIME})?')} AND TRY_CAST({text} AS TIMESTAMP) NOTNULL"
        if not self._first(text, f"NOT ({is_wall_time})"):
            kind = (
                ColumnKind.TIMESTAMP
                if self._first(text, f"length({text}) > 10")
                else ColumnKind.DATE
            )
            return kind, f"{text}::{SQL_TYPES[kind]}"
        # DuckDB reads a zone only after the seconds, and with no space before it.
        with_seconds = rf"regexp_replace({text}, '^(.{{16}})( ?[ZU+-].*)$', '\1:00\2')"
        moment = rf"TRY_CAST(regexp_replace({with_seconds}, ' ([Z+-])', '\1') AS TIMESTAMPTZ)"
        is_iso = matches(f"{_DAY}({_TIME}({_ZONE})?)?")
        if misfit := self._first(text, f"NOT {is_iso} OR {moment} IS NULL"):
            if self._intended in (ColumnKind.DATE, ColumnKind.TIMESTAMP):
                raise _BadColumnError(
                    f"holds {_shown(misfit)}, which is not a date such as 2024-01-31 or "
                    f"2024-01-31 21:30:00. {_FIX}"
                )
            return ColumnKind.TEXT, self._raw_text
        has_zone = matches(_DAY + _TIME + _ZONE)
        zoned, bare = self._first(text, has_zone), self._first(text, f"NOT {has_zone}")
        if zoned and bare:
            self.notes.append(
                f"read '{self.name}' as text, since {_shown(bare)} has no time zone and "
                f"{_shown(zoned)} has one. To use it as a time, make a view that converts it"
            )
            return ColumnKind.OTHER, self._raw_text  # TEXT would be accepted as a `timestamp_col`
        return ColumnKind.INSTANT, moment

    def _first(self, value: str, condition: str = "true") -> Any:
        """The first value that is not NULL, among the rows that meet the condition."""
        row = self._duckdb.execute(
            f"SELECT {value} FROM staged WHERE {value} IS NOT NULL AND ({condition}) LIMIT 1"
        ).fetchone()
        return row[0] if row else None


def _shown(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:40]}…")
