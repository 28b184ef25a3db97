"""Each column's type and conversion, decided from every one of its values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sources.files.grid import Grid
from greenbook.metrics.sources.files.layout import excerpt
from greenbook.metrics.sources.files.session import SQL_TYPES
from greenbook.metrics.sources.files.value_formats import EXACT, Shape
from greenbook.metrics.sources.files.view import FileColumn

_UNSURE_NUMBERS = (Shape.POINT_OR_GROUP, Shape.COMMA_OR_GROUP)
_FRACTIONS = (Shape.EXACT, Shape.POINT, Shape.COMMA, *_UNSURE_NUMBERS)
_NUMBERS = (Shape.WHOLE, Shape.DIGITS, *_FRACTIONS)
_ORDERS = (Shape.DAY_FIRST, Shape.MONTH_FIRST)
_DATES = (Shape.DATE, Shape.DOTTED, Shape.EITHER_FIRST, Shape.YEAR_OR_DAY, *_ORDERS)
_MARKS = (Shape.POINT, Shape.COMMA)
_FEW_WORDS = 20
_FIRST_UNSURE_YEAR = 2040  # strptime reads 40 to 68 as 20xx, but they are as likely to be births
_COLUMNS_AT_ONCE, _CELLS_AT_ONCE = 50, 10**6
_DATE_NAME = re.compile(r"(?<![a-z])(date|day|datum|time|timestamp|month|at)$", re.IGNORECASE)
_SERIAL = re.compile(rf"[345]\d{{4}}([.,]\d+)?{EXACT}?")


@dataclass(frozen=True)
class ShapeGroup:
    """Values that are written alike."""

    shape: Shape
    castable: bool
    extra: str  # a number's unit; for a date, "time" or "zone"
    rows: int
    distinct: int
    example: str


class _BadValueError(Exception):
    def __init__(self, value: str, reason: str) -> None:
        self.value, self.reason = value, reason


def shape_groups(grid: Grid) -> list[list[ShapeGroup]]:
    """Each column's groups, in the order in which they first appear.

    The macros take longer to bind than a small column takes to read, so columns share a query.
    """
    [(rows,)] = grid.rows("SELECT count() FROM cells")
    step = max(1, min(_COLUMNS_AT_ONCE, _CELLS_AT_ONCE // (rows + 1)))
    easy = "if(is_missing(v), NULL, cast_shape(v))" if grid.given.missing else "cast_shape(v)"
    groups: list[list[ShapeGroup]] = [[] for _ in grid.cells]
    for first in range(0, grid.width, step):
        counted = " UNION ALL ".join(
            f"SELECT {index} AS i, {cell} AS v, count() AS n, min(rowid) AS first_row FROM cells "
            f"WHERE {cell} NOTNULL GROUP BY {cell}"
            for index, cell in enumerate(grid.cells[first : first + step], first)
        )
        for index, shape, *rest in grid.rows(f"""
            WITH tried AS (SELECT *, {easy} AS easy FROM ({counted})
            ), shaped AS (SELECT *, coalesce(easy, other_shape(v)) AS shape FROM tried)
            SELECT i, shape, easy NOTNULL, CASE
                WHEN shape = '{Shape.WORD}' THEN ''
                WHEN contains(v, ':') OR suffix(lower(v), 'm')
                    THEN if(zone_text(v) = '', 'time', 'zone')
                WHEN easy ISNULL THEN unit_of(v) ELSE '' END,
                sum(n), count(), arg_min(v, first_row)
            FROM shaped GROUP BY 1, 2, 3, 4 ORDER BY min(first_row)"""):
            groups[index].append(ShapeGroup(Shape(shape), *rest))
    return groups


class GridColumn:
    def __init__(self, grid: Grid, index: int, name: str, groups: list[ShapeGroup]) -> None:
        self.grid, self.index, self.name, self.cell = grid, index, name, f"c{index}"
        self.groups = groups
        self._values = [group for group in self.groups if group.shape is not Shape.MISSING]
        self.family = self._family()
        self._mark = ""
        self.written = ""  # SQL for times without their zones, or for numbers as text

    def _of(self, *shapes: Shape) -> list[ShapeGroup]:
        return [group for group in self.groups if group.shape in shapes]

    def _family(self) -> tuple[Shape, ...]:
        """Return the shapes that the column is meant to hold. For text, the tuple is empty."""
        if self.name.casefold() in map(str.casefold, self.grid.given.text):
            return ()
        if self._of(Shape.DIGITS) and not self._of(*_FRACTIONS):
            return ()
        if self._values and self._values == self._of(Shape.BOOLEAN):
            return (Shape.BOOLEAN,)
        family = max(_NUMBERS, _DATES, key=lambda shapes: _rows(self._of(*shapes)))
        fitting, total = _rows(self._of(*family)), _rows(self._values)
        if not fitting or fitting * 2 < total:
            return ()
        words = sum(group.distinct for group in self._of(Shape.WORD))
        if words > _FEW_WORDS and fitting * 10 < total * 9:
            example = excerpt([self._of(Shape.WORD)[0].example])
            self.grid.notes.append(f"read '{self.name}' as text, for values such as {example}")
            return ()
        return family

    def evidence(self, shapes: Iterable[Shape]) -> set[str]:
        return {group.shape for group in self._of(*shapes) if group.shape in self.family}

    def conversion(self, others: "list[GridColumn]") -> tuple[FileColumn, str]:
        """The column, and the SQL that makes its values from `cells`."""
        if not self.family:
            digits = all(g.shape in (Shape.WHOLE, Shape.DIGITS) for g in self._values)
            column = FileColumn(self.name, ColumnKind.TEXT, blank=not self._values, digits=digits)
            # Values that look alike must fall in one group, and match a typed filter.
            plain = f"replace(replace({self.cell}, '{EXACT}', ''), chr(160), ' ')"
            return column, f"nfc_normalize({plain})"
        kind = self._kind()
        try:
            self._check_misfits()
            value = self.cell
            if self.family == _NUMBERS:
                kind, value = self._with_serial_dates(kind, self._number(kind, others))
            elif self.family == _DATES:
                value = self._date(others)
        except _BadValueError as error:
            problem = (
                f"{self.grid.at(self.index, error.value)}: {excerpt([error.value])} in the "
                f"column '{self.name}' {error.reason}."
            )
            return FileColumn(self.name, kind, problem), f"NULL::{SQL_TYPES[kind]}"
        if kind is ColumnKind.INSTANT:
            self.written = f"TRY_CAST(left(({value}), 19) AS TIMESTAMP)"
        column = FileColumn(self.name, kind, has_written_time=bool(self.written))
        value = f"({value})::{SQL_TYPES[kind]}"
        if kind is ColumnKind.NUMBER:
            column, value = self._keeping_spellings(column, value)
        return column, self._unless_missing(value)

    def _unless_missing(self, value: str) -> str:
        if self._of(Shape.MISSING) or self.grid.given.missing:
            return f"CASE WHEN NOT is_missing({self.cell}) THEN {value} END"
        return value

    def _keeping_spellings(self, column: FileColumn, number: str) -> tuple[FileColumn, str]:
        """Values that one number would merge, as 3.1 and 3.10, stay text. Text still sums."""
        if any(group.extra for group in self._values):
            return column, number
        text = f"rtrim({self.cell}, '{EXACT}')"
        if self._mark == Shape.COMMA:
            with_point = f"replace(replace({self.cell}, '.', ''), ',', '.')"
            text = f"if(suffix({self.cell}, '{EXACT}'), {text}, {with_point})"
        ((is_plain, is_merged, is_long, is_whole, is_respelt),) = self.grid.rows(rf"""
            WITH spelt AS (
                SELECT v, TRY_CAST(v AS DOUBLE) AS n, regexp_replace(v, '\.0+$', '') AS short
                FROM (SELECT DISTINCT {self._unless_missing(text)} AS v FROM cells) WHERE v NOTNULL
            )
            SELECT count(n) = count(),
                count(DISTINCT short) > count(DISTINCT n)
                    OR count() FILTER ('.' IN v) > count(DISTINCT n) FILTER ('.' IN v),
                bool_or(abs(n) >= {2**53} AND 'e' NOT IN lower(v)),
                bool_and('.' NOT IN short), bool_or(v <> n::VARCHAR)
            FROM spelt""")
        if is_plain and (is_merged or is_long):
            text = rf"regexp_replace({text}, '\.0+$', '')" if is_whole and is_long else text
            return FileColumn(self.name, ColumnKind.TEXT, digits=True), text
        if is_plain and is_respelt:
            self.written = self._unless_missing(text)
        return replace(column, has_written_number=bool(self.written)), number

    def _kind(self) -> ColumnKind:
        extras = {group.extra for group in self._of(*self.family)}
        if self.family == _NUMBERS:
            return (
                ColumnKind.NUMBER if self._of(*_FRACTIONS) or "%" in extras else ColumnKind.INTEGER
            )
        if self.family == _DATES:
            return (
                ColumnKind.INSTANT
                if "zone" in extras
                else ColumnKind.TIMESTAMP
                if any(extras)
                else ColumnKind.DATE
            )
        return ColumnKind.BOOLEAN

    def _check_misfits(self) -> None:
        for group in self._values:
            if group.shape not in self.family:
                word = excerpt([group.example])
                fix = self.grid.text.advice(f"missing: [{word}]", f"text: [{self.name!r}]")
                what = "number" if self.family == _NUMBERS else "date"
                raise _BadValueError(group.example, f"is not a {what}. Correct it, or {fix}")

    def _convention(self, shapes: tuple[Shape, ...], given: str, others: "list[GridColumn]") -> str:
        """Choose a decimal mark or date order from the settings, this column, or other columns."""
        own = self._of(*shapes)
        chosen = given or (own[0].shape if own else "")
        for group in own:
            if group.shape != chosen:
                conflict = f"the setting `{given}`" if given else excerpt([own[0].example])
                raise _BadValueError(
                    group.example, f"does not agree with {conflict}. Write them all in one way"
                )
        from_others = {each for other in others for each in other.evidence(shapes)}
        return chosen or (from_others.pop() if len(from_others) == 1 else "")

    def _number(self, kind: ColumnKind, others: "list[GridColumn]") -> str:
        groups = self._of(*_NUMBERS)
        units = [group for group in groups if group.extra]
        if any(group.extra == "%" for group in units):
            units = [group for group in groups if (group.example, group.distinct) != ("0", 1)]
        for group in units:
            if group.extra != units[0].extra:
                conflict = excerpt([units[0].example])
                raise _BadValueError(
                    group.example, f"has another unit than {conflict}. Use one unit"
                )
        mark = self._mark = self._convention(_MARKS, self.grid.given.decimal, others)
        if not mark and (unsure := self._of(*_UNSURE_NUMBERS)):
            fix = self.grid.text.advice("decimal: point", "decimal: comma")
            raise _BadValueError(
                unsure[0].example,
                f"may have a decimal mark or a thousands mark. To say which, {fix}",
            )
        if mark != Shape.COMMA and all(group.castable for group in groups):
            return self.cell
        if kind is ColumnKind.INTEGER:
            return f"number_text({self.cell}, ',')"
        if mark == Shape.COMMA:
            simple = f"TRY_CAST(replace(replace({self.cell}, '.', ''), ',', '.') AS DOUBLE)"
            return f"coalesce({simple}, to_number({self.cell}, '.'))"
        simple = f"TRY_CAST(replace({self.cell}, ',', '') AS DOUBLE)"
        return f"coalesce({simple}, to_number({self.cell}, ','))"

    def _with_serial_dates(self, kind: ColumnKind, number: str) -> tuple[ColumnKind, str]:
        """Excel saves a date that has lost its format as a count of days."""
        if self.name.casefold() in map(str.casefold, self.grid.given.serial_dates):
            moment = f"TIMESTAMP '1899-12-30' + to_seconds(round(({number})::DOUBLE * 86400))"
            return ColumnKind.DATE if kind is ColumnKind.INTEGER else ColumnKind.TIMESTAMP, moment
        examples = [group.example for group in self._values]
        if _DATE_NAME.search(self.name) and all(map(_SERIAL.fullmatch, examples)):
            fix = self.grid.text.advice(f"serial_dates: [{self.name!r}]")
            self.grid.notes.append(
                f"read '{self.name}' as numbers. If {excerpt(examples[:1])} is an Excel date, {fix}"
            )
        return kind, number

    def _date(self, others: "list[GridColumn]") -> str:
        groups = self._of(*_DATES)
        if any(group.extra == "zone" for group in groups):
            for group in groups:
                if group.extra != "zone":
                    raise _BadValueError(
                        group.example, "has no time zone, but others do. Give it one"
                    )
        if all(group.castable for group in groups):
            return self.cell
        given = self.grid.given.dates
        if given == "year-first":
            order = given
        else:
            order = self._convention(_ORDERS, given, [] if self._of(Shape.DOTTED) else others)
        unsure = [] if order else self._of(Shape.EITHER_FIRST)
        if not given and not self._of(*_ORDERS):
            unsure += self._of(Shape.YEAR_OR_DAY)
        if unsure:
            orders = [*_ORDERS, *["year-first"] * (unsure[0].shape is Shape.YEAR_OR_DAY)]
            fix = self.grid.text.advice(*(f"dates: {each}" for each in orders))
            raise _BadValueError(
                unsure[0].example, f"can be read as different days. To say which, {fix}"
            )
        parse = (order or Shape.DAY_FIRST).replace("-", "_")
        day = f"if(is_numeric_day(day_text(v)), {parse}(day_text(v)), plain_day(day_text(v)))"
        # Dates repeat, so each spelling is parsed once and then looked up.
        self.grid.rows(
            f"CREATE TABLE days_{self.cell} AS SELECT v, with_time({day}, v) AS day FROM "
            f"(SELECT DISTINCT {self.cell} AS v FROM cells WHERE NOT is_missing({self.cell}))"
        )
        if bad := self.grid.rows(f"SELECT v FROM days_{self.cell} WHERE day ISNULL LIMIT 1"):
            raise _BadValueError(bad[0][0], f"is not a {order} date. Write them all in one way")
        if unsure_years := self.grid.rows(
            f"SELECT v, left(day, 4)::INT AS year FROM days_{self.cell} "
            f"WHERE year >= {_FIRST_UNSURE_YEAR} AND NOT contains(v, left(day, 4)) LIMIT 1"
        ):
            [(written, year)] = unsure_years
            raise _BadValueError(
                written, f"may be in {year - 100} or {year}. Write the years with four digits"
            )
        return f"SELECT day FROM days_{self.cell} WHERE v = {self.cell}"


def _rows(groups: list[ShapeGroup]) -> int:
    return sum(group.rows for group in groups)
