"""A first catalog for a data file, drafted from its columns' names, types and values."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from sqlglot import Dialect, exp

from greenbook.core.errors import InputError
from greenbook.core.host import current_host
from greenbook.core.printable import one_line
from greenbook.metrics.errors import QueryError
from greenbook.metrics.sources.backend import Kind
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.specs.addresses import parse_source
from greenbook.metrics.specs.cache import SpecCache, parse_specs
from greenbook.metrics.specs.model import Source
from greenbook.metrics.sql.table import Table

MOST_SLICE_VALUES = 50
_MOST_COUNTED_EXACTLY = 1_000_000
_DATABASES = (".duckdb", ".ddb", ".db")
_TIMES = (Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT)
_KEYWORDS = Dialect.get_or_raise("duckdb").tokenizer_class.KEYWORDS

# Each is matched against a column's name, as lower-case words joined by underscores.
_ID = re.compile(
    r"^id_|(^|_)(id|key|code|no|nr|num|number|sku|uuid|zip|zipcode|postcode|phone|index)$"
    r"|(user|customer|order|product|account|item|row)id$"
)
_DATE_PART = re.compile(
    r"(^|_)(?<!per_)(year|yr|fy|quarter|month|week|weekday|day|hour|minute|date|timestamp)$"
    r"|^(year|day|month|week)_(of|built)"
)
_POSITION = re.compile(r"(^|_)(lat|lon|lng|latitude|longitude|rank|version)(_|$)")
_NO_TOTAL = re.compile(
    r"(^|_)(price|rate|ratio|pct|percent|percentage|share|score|rating|age|temp|temperature|avg"
    r"|average|mean|median|per|speed|ctr|cpc|cpa|roas)(_|$)"
)
_EVENT_TIME = re.compile(r"^(date|time|timestamp|day)$|created|order|event|start|pickup|sale")
_SIDE_TIME = re.compile(r"birth|dob|updated|modified|deleted|expir|due|loaded|(^|_)end")


@dataclass(frozen=True)
class _Column:
    name: str
    kind: Kind
    filled: int
    distinct: int
    low: float | None = None
    high: float | None = None

    @property
    def word(self) -> str:
        return _word(self.name)

    @property
    def sql(self) -> str:
        is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.name)
        if is_plain and self.name.upper() not in _KEYWORDS and "current" not in self.word:
            return self.name
        return exp.column(self.name, quoted=True).sql("duckdb")

    @property
    def is_id(self) -> bool:
        is_serial = self._is_whole_within(0, self.filled) and self.distinct == self.filled >= 20
        return is_serial or bool(_ID.search(self.word))

    @property
    def is_measure(self) -> bool:
        is_year = self._is_whole_within(1900, 2100) and self.distinct * 2 <= self.filled
        is_clock = self.word.endswith("_time") and self._is_whole_within(0, 2400)
        is_clock = is_clock and (self.high or 0) >= 2300  # as in 2359
        is_label = _DATE_PART.search(self.word) or _POSITION.search(self.word)
        is_number = self.kind in (Kind.INTEGER, Kind.NUMBER)
        return is_number and not (self.is_id or is_year or is_clock or is_label)

    @property
    def is_label(self) -> bool:
        return self.kind in (Kind.TEXT, Kind.BOOLEAN, Kind.INTEGER) and not self.is_measure

    @property
    def is_slice(self) -> bool:
        repeats = self.distinct < self.filled or (self.filled <= 10 and not self.is_id)
        return self.is_label and repeats and self.distinct <= MOST_SLICE_VALUES

    @property
    def is_entity(self) -> bool:
        is_many = self.kind is Kind.TEXT and MOST_SLICE_VALUES < self.distinct < self.filled * 0.8
        return self.is_label and (is_many or (self.is_id and self.distinct < self.filled))

    def _is_whole_within(self, low: int, high: int) -> bool:
        return self.kind is Kind.INTEGER and low <= (self.low or 0) <= (self.high or 0) <= high


def draft_catalog(data_file: str | Path, folder: str | Path) -> str:
    """YAML for a file in `folder`, with names that its specs do not use. Nothing is written."""
    folder = Path(folder).expanduser().resolve()
    cache = SpecCache.from_folder(folder) if folder.is_dir() else SpecCache()
    with closing(ConnectionManager()) as connections:
        return _draft(data_file, folder, cache, connections)


def draft_specs(data_file: Path) -> tuple[SpecCache, ConnectionManager]:
    """A catalog for this one file, in memory. Nothing else in its folder is read."""
    cache, connections = SpecCache(), ConnectionManager()
    try:
        text = _draft(data_file, data_file.resolve().parent, cache, connections)
        cache.add(*parse_specs(text, data_file.resolve()))
    except BaseException:
        connections.close()
        raise
    return cache, connections


def _draft(
    data_file: str | Path, folder: Path, cache: SpecCache, connections: ConnectionManager
) -> str:
    documents: list[dict[str, Any]] = []
    left_out: list[str] = []
    taken = {
        (spec.kind, name.casefold()) for spec in cache.specs for name in (spec.name, *spec.aliases)
    } | {("slice", "none")}
    sliced = {spec.column.casefold() for spec in cache.slices.values() if spec.column}
    tables = list(_tables(str(data_file), folder, connections))
    for title, address, table in tables:
        for column_name, problem in table.problems.items():
            left_out.append(f"The draft leaves out the column '{column_name}'. {problem}")
            current_host.get().notice(left_out[-1])
        columns = _profile(table)
        for name, fields in _metrics(columns, title, address):
            name = f"{_word(title)}_{name}" if len(tables) > 1 else name
            documents.append(_document("metric", name, fields, title, taken))
        for column in columns:
            if column.is_slice and column.name.casefold() not in sliced:
                sliced.add(column.name.casefold())
                fields = {"where": _plain(column.name)}
                documents.append(_document("slice", column.word, fields, title, taken))
    if not documents:
        raise InputError(f"{data_file} has no tables. Name a file that holds data.")
    text = yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True, width=1000)
    notes = ["A draft: rename, describe and remove what you like.", *left_out]
    return "".join(f"# {one_line(note, 600)}\n" for note in notes) + text


def write_draft(data_file: str | Path, folder: str | Path) -> Path:
    """Draft into a new file. One that is there already is never replaced."""
    stem = _word(_title(str(data_file)))
    target = Path(folder).expanduser() / f"{'data_' * (stem == 'connections')}{stem}.yaml"
    if target.exists():
        raise InputError(f"{target} exists already. Move it away, or name another folder with -C.")
    text = draft_catalog(data_file, folder)
    connection = _needed_connection(Path(data_file), target.parent.resolve())
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("x", encoding="utf-8") as file:
        file.write(text)
    if connection:
        with (target.parent / "connections.yaml").open("x", encoding="utf-8") as file:
            yaml.safe_dump(connection, file, allow_unicode=True)
    return target


def _needed_connection(data_file: Path, folder: Path) -> dict[str, Any] | None:
    """A DuckDB file outside the catalog is reached only through `connections.yaml`."""
    if data_file.suffix.lower() not in _DATABASES:
        return None
    path = data_file.expanduser().resolve()
    with closing(ConnectionManager.for_catalog(folder)) as connections, suppress(QueryError):
        connections.backend_for(Source("duckdb", str(path)))
        return None
    if declared := next(folder.glob("connections.y*ml"), None):
        raise InputError(f"Add {path} to the duckdb connections in {declared}, then try again.")
    return {"duckdb": {"path": _seen_from(folder, path)}}


def _tables(
    data_file: str, folder: Path, connections: ConnectionManager
) -> Iterator[tuple[str, str, Table]]:
    """Each table with its title, and its `source` as a spec in the folder would write it."""
    if "://" in data_file:
        raise InputError("A draft starts from a file: CSV, TSV, Parquet, xlsx or DuckDB.")
    if not data_file.lower().endswith(_DATABASES):
        source = parse_source(data_file)
        address = str(Source("file", _seen_from(folder, Path(source.place)), source.table))
        yield _title(data_file), address, Table(source, connections.backend_for(source))
        return
    path = Path(data_file).expanduser().resolve()
    connections.add_connection("duckdb", path=str(path))
    backend = connections.backend_for(Source("duckdb", str(path)))
    place = path.relative_to(folder) if path.is_relative_to(folder) else Path(path.name)
    for source in backend.tables():
        yield source.table, f"duckdb://{place.as_posix()}/{source.table}", Table(source, backend)


def _seen_from(folder: Path, file: Path) -> str:
    """Relative where the two are near enough to be moved together."""
    is_near = any(file.is_relative_to(each) for each in (folder, folder.parent) if each.name)
    return Path(os.path.relpath(file, folder) if is_near else file).as_posix()


def _profile(table: Table) -> list[_Column]:
    def run(*values: exp.Expr) -> list[Any]:
        named = (value.as_(f"_{place}") for place, value in enumerate(values))
        found = table.backend.run(exp.select(*named).from_(table.node()))
        return [column[0].as_py() for column in found.columns]

    (rows,) = run(exp.Count(this=exp.Star()))
    kinds = {
        name: kind
        for name, kind in table.columns.items()
        if kind is not Kind.OTHER and name not in table.problems
    }
    figures: dict[str, list[exp.Expr]] = {}
    for name, kind in kinds.items():
        distinct: exp.Expr = exp.Count(this=exp.Distinct(expressions=[table.column(name)]))
        if rows > _MOST_COUNTED_EXACTLY:
            distinct = exp.ApproxDistinct(this=table.column(name))
        ends = (exp.Min, exp.Max) if kind is Kind.INTEGER else ()
        figures[name] = [exp.Count(this=table.column(name)), distinct]
        figures[name] += [end(this=table.column(name)) for end in ends]
    found = iter(run(*(each for some in figures.values() for each in some)) if figures else ())
    columns = [_Column(n, kinds[n], *(next(found) for _ in some)) for n, some in figures.items()]
    return [column for column in columns if column.filled or not rows]


def _metrics(
    columns: list[_Column], title: str, address: str
) -> Iterator[tuple[str, dict[str, Any]]]:
    def metric(description: str, numerator: str, **more: str) -> dict[str, Any]:
        fields: dict[str, Any] = {"description": description, "source": address}
        fields |= {"numerator": numerator, **more}
        if clock := _best_time(columns):
            fields["timestamp_col"] = _plain(clock.name)
        if entities := [_plain(column.name) for column in columns if column.is_entity]:
            fields["entities"] = entities
        return fields

    yield "row_count", metric(f"Number of rows in {title}", "COUNT(*)")
    for column in columns:
        name, word, sql = column.name, column.word, column.sql
        if column.is_measure:
            if not _NO_TOTAL.search(word):
                yield word, metric(f"Total {name}", f"SUM({sql})")
            yield f"avg_{word}", metric(f"Average {name}", f"AVG({sql})")
        elif column.is_entity:
            yield (
                f"distinct_{word}",
                metric(f"Number of different {name}", f"COUNT(DISTINCT {sql})"),
            )
        elif column.kind is Kind.BOOLEAN:
            sides = {"denominator": f"COUNT({sql})", "format": "percentage"}
            yield f"{word}_rate", metric(f"How often {name} is true", f"COUNT_IF({sql})", **sides)


def _best_time(columns: list[_Column]) -> _Column | None:
    """The time of the event itself: always there, and no birthday or date of an edit."""
    times = [column for column in columns if column.kind in _TIMES]
    fullest = max((column.filled for column in times), default=0)
    return max(
        times,
        key=lambda column: (
            not _SIDE_TIME.search(column.word),
            column.filled >= fullest * 0.95,
            column.distinct > 1,
            bool(_EVENT_TIME.search(column.word)),
        ),
        default=None,
    )


def _document(
    kind: str, name: str, fields: dict[str, Any], title: str, taken: set[tuple[str, str]]
) -> dict[str, Any]:
    longer, numbers = f"{_word(title)}_{name}", count(2)
    name = longer if (kind, name.casefold()) in taken else name
    while (kind, name.casefold()) in taken:
        name = f"{longer}_{next(numbers)}"
    taken.add((kind, name.casefold()))
    return {kind: {"name": name, **fields}}


def _plain(name: str) -> str:
    """A column's name where a spec takes no expression. Bare, it would lose its outer spaces."""
    is_kept = name == name.strip() and not name.startswith('"')
    return name if is_kept else exp.column(name, quoted=True).sql("duckdb")


def _title(data_file: str) -> str:
    book, _, sheet = Path(data_file).name.partition(".xlsx#")
    return f"{book} {sheet}" if sheet else Path(book.removesuffix(".gz")).stem


def _word(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("%", " pct ").replace("#", " no ")
    return "_".join(re.findall(r"[^\W_]+", spaced.lower())) or "data"
