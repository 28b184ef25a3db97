"""The columns of each file that has been read, and one source's files as one table."""

from dataclasses import dataclass
from itertools import groupby

from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sources.files.session import SQL_TYPES, exact_path, literal, quoted

REFUSED = "greenbook-refused-column:"
_WIDER = {
    frozenset({ColumnKind.INTEGER, ColumnKind.NUMBER}): ColumnKind.NUMBER,
    frozenset({ColumnKind.DATE, ColumnKind.TIMESTAMP}): ColumnKind.TIMESTAMP,
}
FILE_NAME = "_greenbook_file"
"""The column in which `FileColumn.sql` finds the path of a row's file."""


@dataclass(frozen=True)
class FileColumn:
    name: str
    kind: ColumnKind
    problem: str = ""  # why no query may use it
    blank: bool = False  # it holds no value, so it fits any type in other files
    digits: bool = False  # text only because a number would lose some of its digits
    has_written_time: bool = False  # a time with a zone, also kept as written in a hidden column
    has_written_number: bool = False  # likewise, for when another file makes the column text
    in_nanoseconds: bool = False
    sql: str = ""  # how to work it out, if it is more than what the file stores


@dataclass(frozen=True)
class FilePart:
    """One file or sheet, and the Parquet file that holds its rows."""

    label: str
    parquet: str
    columns: tuple[FileColumn, ...]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class View:
    versions: tuple[tuple[str, str], ...]  # each file's path and stamp
    parts: tuple[FilePart, ...]
    columns: tuple[FileColumn, ...]

    def sql(self) -> str:
        """A refused column raises when it is read, and DuckDB reads only what a query uses."""
        selects = []
        for own, parts in groupby(self.parts, lambda part: part.columns):
            named = {_key(column.name): column for column in own}
            values = ", ".join(
                f"{self._value(column, named.get(_key(column.name)))} AS {quoted(column.name)}"
                for column in self.columns
            )
            paths = ", ".join(literal(exact_path(part.parquet)) for part in parts)
            options = "hive_partitioning = false" + ", union_by_name = true" * (len(self.parts) > 1)
            if any(column.sql for column in own):
                options += f", filename = {literal(FILE_NAME)}"
            selects.append(f"SELECT {values} FROM read_parquet([{paths}], {options})")
        return " UNION ALL ".join(selects)

    def _value(self, column: FileColumn, own: FileColumn | None) -> str:
        sql_type = SQL_TYPES.get(column.kind, "VARCHAR")
        if column.problem or own is None:
            return f"error({literal(REFUSED + column.problem)})::{sql_type}"
        if column.blank:
            return "NULL"  # with no type, so that it can be summed as well as compared with text
        value = own.sql or quoted(own.name)
        if column.kind is ColumnKind.TEXT and own.has_written_number:
            return quoted(written_name(own.name))
        # Few functions take nanoseconds. A cast would round, perhaps into the next day.
        if own.in_nanoseconds:
            return f"make_timestamp(epoch_ns({value}) // 1000)::{sql_type}"
        if own.kind is column.kind:
            return value
        return f"{'NULL' if own.blank else value}::{sql_type}"


def written_name(column: str) -> str:
    """The hidden column with the values as written. No name in a header starts with a space."""
    return f" written {column}"


def _key(name: str) -> str:
    return name.casefold()


def merged_columns(parts: tuple[FilePart, ...]) -> tuple[FileColumn, ...]:
    found: dict[str, dict[str, FileColumn]] = {}
    for part in parts:
        for column in part.columns:
            found.setdefault(_key(column.name), {})[part.label] = column
    return tuple(_merged(by_file, parts) for by_file in found.values())


def _merged(by_file: dict[str, FileColumn], parts: tuple[FilePart, ...]) -> FileColumn:
    name = next(iter(by_file.values())).name
    filled = {label: column for label, column in by_file.items() if not column.blank} or by_file
    kinds = {column.kind: label for label, column in filled.items()}
    kind = next(iter(kinds))
    problems = [column.problem for column in by_file.values() if column.problem]
    problems += [
        f"{part.label} has no column '{name}', but {kinds[kind]} has. Add it, or narrow the glob."
        for part in parts
        if part.label not in by_file
    ]
    if frozenset(kinds) in _WIDER:
        kind = _WIDER[frozenset(kinds)]
    elif ColumnKind.TEXT in kinds and all(
        c.digits or c.kind in (ColumnKind.INTEGER, ColumnKind.NUMBER) for c in filled.values()
    ):
        kind = ColumnKind.TEXT
    elif len(kinds) > 1:
        held = " and ".join(f"{each} values in {label}" for each, label in kinds.items())
        problems.append(
            f"The column '{name}' holds {held}. Make them alike, or put `text: [{name!r}]` "
            "in all.format.yaml, beside the files."
        )
    blank = all(column.blank for column in by_file.values())
    return FileColumn(name, kind, problems[0] if problems else "", blank)
