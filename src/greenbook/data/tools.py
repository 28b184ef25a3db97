"""A catalog as typed, read-only tools. The descriptions are written for the client's model."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, cast

from pydantic import BaseModel, ConfigDict, Field

from greenbook.agent import ResultStore
from greenbook.core.text.printable import one_line
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.catalog import MAX_VALUES, Catalog
from greenbook.data.english.words import value_key
from greenbook.data.execute import execute, prepare
from greenbook.data.narration.cells import cell, period_of
from greenbook.data.narration.scope import scope
from greenbook.data.request import QueryRequest
from greenbook.data.result import QueryResult, Row
from greenbook.data.search import describe_table, search
from greenbook.data.select import run_select
from greenbook.metrics import MetricSpec, QueryError, option_columns

DEFAULT_ROWS, MAX_ROWS = 50, 500
_MAX_NAMES, _MAX_LABEL, _MAX_DESCRIPTION = 200, 200, 500

SQL_RULES = (
    "One SELECT in DuckDB's dialect. METRIC(name) is a defined metric as an aggregate, with its "
    "own conditions: use it, and never write a definition out. A join that repeats the rows being "
    "summed is refused."
)


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ListMetrics(_Arguments):
    """List the defined metrics. Only these can be computed."""

    search: str = Field(default="", description="Words to look for. Leave out for all.")
    offset: int = Field(default=0, ge=0, description="How many to skip.")


class DescribeMetric(_Arguments):
    """Show how a metric is defined, and what it can be split and filtered by."""

    name: str


class FindValues(_Arguments):
    """Find a dimension's values, spelt as a filter needs them."""

    dimension: str
    search: str = Field(
        default="",
        description="A part of a value, a guess at its spelling, or a place's other name.",
    )
    metric: str | None = Field(default=None, description="The metric that it is to be used with.")
    limit: int = Field(default=DEFAULT_ROWS, gt=0, le=MAX_ROWS)


class RunQuery(QueryRequest):
    """Compute defined metrics. Show the user the `used` line with the numbers."""

    limit: int = Field(default=DEFAULT_ROWS, gt=0, le=MAX_ROWS, description="The most rows to get.")


class RunSql(_Arguments):
    """Run one SELECT over the tables of list_tables. Show the user the `used` line."""

    sql: str = Field(description=SQL_RULES)
    limit: int = Field(default=DEFAULT_ROWS, gt=0, le=MAX_ROWS, description="The most rows to get.")


class ListTables(_Arguments):
    """List the tables and columns that run_sql may read."""

    search: str = Field(default="", description="Words to look for. Leave out for all.")


class CatalogEntry(BaseModel):
    name: str
    description: str = ""
    aliases: list[str] = []


class MetricList(BaseModel):
    metrics: list[CatalogEntry]
    metric_count: int = Field(description="Of all that match. Use `offset` for the rest.")


class MetricDescription(CatalogEntry):
    definition: dict[str, str]
    adds_up: bool = Field(description="Whether its groups and periods may be summed.")
    dimensions: list[CatalogEntry]
    dimension_count: int


class DimensionValues(BaseModel):
    dimension: str
    values: list[str]
    value_count: int = Field(description="Of all that match, even if fewer are listed.")
    note: str | None = None


class ResultRow(BaseModel):
    period: str | None = None
    groups: dict[str, str] = {}
    metric: str
    value: float | None
    formatted: str
    extras: dict[str, float | None] = Field(default={}, description="Such as a share or a change.")


class QueryTable(BaseModel):
    used: str = Field(description="Exactly what was computed.")
    row_count: int = Field(description="Of the whole result, even if fewer are listed.")
    rows: list[ResultRow]
    totals: list[ResultRow] = Field(default=[], description="Over all groups, listed or not.")
    note: str | None = None


class TableList(BaseModel):
    tables: list[str]


class SqlTable(BaseModel):
    used: str = Field(description="Exactly what was computed.")
    row_count: int = Field(description="Of the whole result, even if fewer are listed.")
    columns: list[str]
    rows: list[list[str | int | float | bool | None]]


@dataclass(frozen=True)
class CatalogTools:
    catalog: Catalog

    def list_metrics(self, asked: ListMetrics) -> MetricList:
        specs = self.catalog.specs
        self.catalog.follow()
        found = search(specs, asked.search, most=None) if asked.search else specs.metrics.values()
        metrics = [spec for spec in found if isinstance(spec, MetricSpec)]
        page = metrics[asked.offset :][:_MAX_NAMES]
        return MetricList(metrics=[_named(s.name, s) for s in page], metric_count=len(metrics))

    def describe_metric(self, asked: DescribeMetric) -> MetricDescription:
        specs = self.catalog.specs
        self.catalog.follow()
        spec = specs.get_metric(asked.name)
        keys = ("numerator", "denominator", "expression", "where", "timestamp_col", "format")
        dimensions = self.catalog.dimensions([spec.name])
        return MetricDescription(
            **dict(_named(spec.name, spec)),
            definition={key: value for key in keys if (value := getattr(spec, key))},
            adds_up=self.catalog.kind(spec.name).is_additive,
            dimensions=[
                _named(str(each), specs.slices.get(each.name) or specs.segments.get(each.name))
                for each in dimensions[:_MAX_NAMES]
            ],
            dimension_count=len(dimensions),
        )

    def find_values(self, asked: FindValues) -> DimensionValues:
        metric, name = self._metric_and_dimension(asked)
        if not (values := self.catalog.values([name], metric, MAX_VALUES).get(name)):
            raise QueryError(
                f"The values of '{name}' cannot be listed: it is a time, or has over "
                f"{MAX_VALUES:,}. Filter on the value that you expect."
            )
        key, note = value_key(asked.search), None
        found = [each for each in values.all if key in value_key(each)] if key else values.all
        if key:
            # "UK" is a part of Ukraine, which must not hide the United Kingdom.
            best = values.named(asked.search) or values.nearest(asked.search)
            note = None if found else "None has that text. These are the nearest."
            found = list(dict.fromkeys([*best, *found]))
        listed = [_bounded(each) for each in found[: asked.limit]]
        return DimensionValues(dimension=name, values=listed, value_count=len(found), note=note)

    def run_query(self, asked: RunQuery) -> QueryTable:
        request = QueryRequest.model_validate(asked.model_dump(exclude={"limit"}))
        self.catalog.follow()
        return table_of(execute(prepare(request, self.catalog), ResultStore()), asked.limit)

    def list_tables(self, asked: ListTables) -> TableList:
        self.catalog.follow()
        lines = [
            describe_table(self.catalog.specs.get_table(name), kinds).removeprefix("- ")
            for name, kinds in self.catalog.table_columns().items()
        ]
        words = [each.removesuffix("s") for each in asked.search.casefold().split()]
        found = [e for e in lines if not words or any(word in e.casefold() for word in words)]
        return TableList(tables=found[:_MAX_NAMES])

    def run_sql(self, asked: RunSql) -> SqlTable:
        self.catalog.follow()
        return sql_table_of(run_select(asked.sql, self.catalog, ResultStore()), asked.limit)

    def _metric_and_dimension(self, asked: FindValues) -> tuple[str, str]:
        """With no metric given, the first that has the dimension."""
        specs, errors = self.catalog.specs, []
        self.catalog.follow()
        names = [specs.get_metric(asked.metric).name] if asked.metric else list(specs.metrics)
        for metric in names:
            try:
                dimension = self.catalog.engine.dimension(asked.dimension, [metric])
            except QueryError as error:
                errors.append(error)
                continue
            usable = {each.name for each in self.catalog.dimensions([metric], or_none=True)}
            if asked.metric or dimension.name in usable or dimension.kind == "time":
                return metric, str(dimension)
        raise errors[0] if errors else QueryError(f"No metric has '{asked.dimension}'.")


def table_of(result: QueryResult, limit: int = DEFAULT_ROWS) -> QueryTable:
    rows, totals = (result.details, result.totals) if result.details else (result.totals, [])
    note = None if rows else "No rows match."
    if max(len(rows), len(totals)) > limit:
        note = (
            f"Only the first {limit} of {len(rows):,} rows are listed. Say so, and do not add them "
            "up. For others, use a ranking, a filter or a higher limit."
        )
    return QueryTable(
        used=scope(result),
        row_count=len(rows),
        rows=[_row(row, result) for row in rows[:limit]],
        totals=[_row(row, result) for row in totals[:limit]],
        note=note,
    )


def sql_table_of(result: AdHocResult, limit: int = DEFAULT_ROWS) -> SqlTable:
    def plain(name: str, value: object) -> str | int | float | None:
        if isinstance(value, float | Decimal):
            return _finite(float(value))
        is_plain = value is None or isinstance(value, int)
        return cast("int | None", value) if is_plain else _bounded(result.text_of(name, value))

    rows = [[plain(*each) for each in row.items()] for row in result.first_rows(limit)]
    count = result.facts.row_count
    return SqlTable.model_validate(
        {"used": scope(result), "row_count": count, "columns": result.names, "rows": rows}
    )


def _row(row: Row, result: QueryResult) -> ResultRow:
    extras = (name for name in option_columns(result.table) if row[name] is not None)
    return ResultRow(
        period=period_of(row, result) or None,
        groups={name: _bounded(label) for name, label in result.labels_of(row).items()},
        metric=row["metric_name"],
        value=_finite(row["metric_value"]),
        formatted=cell(row),
        extras={name: _finite(row[name]) for name in extras},
    )


def _named(name: str, spec: Any) -> CatalogEntry:
    if not spec:
        return CatalogEntry(name=name)
    description = one_line(spec.description, _MAX_DESCRIPTION)
    return CatalogEntry(name=name, description=description, aliases=list(spec.aliases))


def _bounded(label: str) -> str:
    return label if len(label) <= _MAX_LABEL else f"{label[:_MAX_LABEL]}…"


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
