"""Finds the numbers that a database or a Parquet file keeps as text."""

from dataclasses import replace

from sqlglot import exp, parse_one

from greenbook.metrics.draft.profile import ColumnProfile, TableProfile, aggregated
from greenbook.metrics.errors import QueryError
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sql.table import SourceTable

# A leading zero or sixteen digits make a code, and `1,234` alone may have a decimal comma.
_NUMERAL = (
    r"^[-+]?[$€£]?((0|[1-9][0-9]{0,14})([.][0-9]+)?|[1-9][0-9]{0,2}(,[0-9]{3})+([.][0-9]+)?)$"
)
_NO_VALUE = ("", "-", "NA", "N/A", "n/a", "NULL", "null", "NaN", "None")
_TYPED_ON_READING = (".csv", ".tsv", ".txt", ".gz", ".xls", ".xlsx", ".xlsm")


def read_numerals(table: TableProfile) -> None:
    """Keys and joins stay text. So does text in a CSV file or a sheet, as `text:` may ask."""
    if not table.input.source.place.lower().endswith(_TYPED_ON_READING):
        found = {each: _as_numbers(table.table, each) for each in table.attributes}
        table.columns = [found.get(each) or each for each in table.columns]


def _as_numbers(table: SourceTable, column: ColumnProfile) -> ColumnProfile | None:
    """The column as a measure, if it is text and every value is a number."""
    as_number = replace(column, kind=ColumnKind.NUMBER)
    if column.kind is not ColumnKind.TEXT or not column.filled or not as_number.is_measure:
        return None

    def bound(sql: str) -> exp.Expr:
        return table.bind(parse_one(sql, "duckdb"), QueryError, "UTC")

    text = f"TRIM(CAST({column.sql} AS TEXT))"
    is_blank = f"{text} IN {_NO_VALUE}"
    words = bound(f"NOT ({is_blank} OR REGEXP_MATCHES({text}, '{_NUMERAL}'))")
    if table.backend.run(exp.select("1").from_(table.node()).where(words).limit(1)).num_rows:
        return None
    tests = [is_blank, *(f"{text} LIKE '%{each}%'" for each in (*",$€£.", ",%,"))]
    blanks, *marks, points, groups = aggregated(table, *(bound(f"COUNT_IF({t})") for t in tests))
    if blanks == column.filled or sum(map(bool, marks[1:])) > 1:
        return None
    if marks[0] and not (points or groups or marks[1]):
        return None
    value = text
    for mark, count in zip(",$€£", marks, strict=True):
        value = f"REPLACE({value}, '{mark}', '')" if count else value
    value = f"CAST({value} AS DOUBLE)"
    value = f"CASE WHEN NOT {is_blank} THEN {value} END" if blanks else value
    low, high = aggregated(table, bound(f"MIN({value})"), bound(f"MAX({value})"))
    kind = ColumnKind.NUMBER if points else ColumnKind.INTEGER
    found = replace(column, kind=kind, filled=column.filled - blanks, low=low, high=high)
    is_flag = not points and 0 <= low <= high <= 1
    is_code = not points and column.filled >= 20 and (column.low or 0) == (column.high or 0) > 3
    return (
        replace(found, conversion=value) if found.is_measure and not (is_flag or is_code) else None
    )
