"""The rows behind one figure of a result, with the columns that the catalog lists."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime, timedelta

import sqlglot
from sqlglot import exp

from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.host import may_read_rows
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.catalog import Catalog
from greenbook.data.english.words import value_key
from greenbook.data.execute import prepare, shared_name_notes
from greenbook.data.narration.cells import period_of
from greenbook.data.request import Condition, QueryRequest
from greenbook.data.result import QueryResult, Result, Row
from greenbook.data.select import ad_hoc_result
from greenbook.metrics import DIMENSION_PREFIX, OTHER, UnknownNameError

_MAX_ROWS_SEARCHED = 10_000
_METRIC, _DAYS = "the metric", "the period"
_NO_FILTER = "No filter picks out just the rows of that figure. Ask for the rows in words."
_NAME_A_ROW = "Name the figure by its row, as in /rows Germany or /rows March 2025."


def rows_behind(result: Result, figure: str | Row, catalog: Catalog) -> AdHocResult:
    """`figure` is a row, or has labels, a period or a metric between commas. Empty is the whole."""
    if not may_read_rows.get():
        raise InputError("This server shows no rows. It must be started with --allow-sql.")
    catalog.follow()
    if isinstance(result, AdHocResult):
        return ad_hoc_result(catalog.engine.select(_ungrouped(result, figure)))
    prepared = prepare(_narrowed(result, figure), catalog)
    rows = ad_hoc_result(catalog.engine.rows(prepared.result.query))
    notes = [*rows.facts.notes, *shared_name_notes(prepared.request, catalog)]
    return replace(rows, facts=rows.facts.model_copy(update={"notes": notes}))


def has_rows_behind(result: Result, catalog: Catalog) -> bool:
    """Whether it is worth asking for them."""
    try:
        if isinstance(result, AdHocResult):
            _groups(result)
        return bool(len(result.table) and catalog.table_columns())
    except GreenbookError:
        return False


def _picked(figure: str, known: Iterable[tuple[str, str, object]]) -> dict[str, object]:
    """`known` has each label with what it is of, and its value there."""
    labels, by_key = dict[str, None](), defaultdict[str, dict[str, object]](dict)
    for label, field, value in known:
        labels[label] = None
        for text in (label, f"{field} {label}"):
            by_key[value_key(text) or text][field] = value
    is_whole = (value_key(figure) or figure) in by_key  # a label may have a comma
    names = [figure] if is_whole else [each.strip() for each in figure.split(",") if each.strip()]
    picked: dict[str, object] = {}
    for name in names:
        if not (found := by_key.get(value_key(name) or name)):
            raise UnknownNameError("figure of the last answer for", name, labels)
        if len(found) > 1:
            raise InputError(f"Say which: {' or '.join(f'/rows {e} {name}' for e in found)}.")
        if found.keys() & picked.keys():
            raise InputError(f"Name one figure at a time, as in /rows {name}.")
        picked |= found
    return picked


def _labels(row: Row, result: QueryResult) -> Iterator[tuple[str, str, object]]:
    facts, request = result.facts, result.facts.request
    for name in result.labels_of(row):
        yield row[DIMENSION_PREFIX + name], name, row[DIMENSION_PREFIX + name]
    if request.period not in ("all_time", "hourly") and row["period_start_date"]:
        start, end = (date.fromisoformat(row[f"period_{e}_date"][:10]) for e in ("start", "end"))
        first, last = facts.days or (str(start), str(end))
        first = first if request.running else max(str(start), first)
        days = f"{first} to {min(str(end - timedelta(1)), last)}"
        for label in (period_of(row, result).removeprefix("the week of "), str(start)):
            yield label, _DAYS, days


def _narrowed(result: QueryResult, figure: str | Row) -> QueryRequest:
    facts, request = result.facts, result.facts.request
    if isinstance(figure, str):
        known = [e for row in result.rows[:_MAX_ROWS_SEARCHED] for e in _labels(row, result)]
        picked = _picked(figure, [*((name, _METRIC, name) for name in request.metrics), *known])
    else:
        picked = {field: value for _, field, value in _labels(figure, result)}
        is_shared = any(picked[name] != label for name, label in result.labels_of(figure).items())
        lacks_days = figure["period_type"] != "all_time" and _DAYS not in picked
        is_the_rest = OTHER in picked.values() and (request.ranking or request.drivers)
        if is_shared or lacks_days or is_the_rest:
            raise InputError(_NO_FILTER)
        picked[_METRIC] = figure["metric_name"]
    whole = " to ".join(facts.days) if facts.days and request.days else request.days
    metric = picked.pop(_METRIC, request.metrics[0])
    if (request.ranking or request.having) and not picked and isinstance(figure, str):
        raise InputError(_NAME_A_ROW)
    days_text = picked.pop(_DAYS, whole)
    fields = {name.partition("(")[0]: name for name in request.breakdowns}
    own = [Condition(field=fields.get(name, name), values=[str(e)]) for name, e in picked.items()]
    filters = [*request.filters, *request.share_of, *own]
    return QueryRequest(metrics=[str(metric)], filters=filters).changed(days=days_text)


def _groups(result: AdHocResult) -> tuple[exp.Select, dict[str, exp.Expr]]:
    """The statement, and those of its columns that name a group."""
    tree = sqlglot.parse_one(result.facts.statement, "duckdb")
    if not (isinstance(tree, exp.Select) and any(e.find(exp.AggFunc) for e in tree.selects)):
        raise InputError("The last answer is not a total over rows. /result shows all of it.")
    if result.facts.metrics or any(e.find(exp.Query, exp.Filter) for e in tree.selects):
        raise InputError("The figures of that statement count different rows. Ask for the rows.")
    return tree, {
        name: each.unalias()
        for name, each in zip(result.names, tree.selects, strict=True)
        if not each.find(exp.AggFunc, exp.Window)
    }


def _is_named(key: exp.Expr, groups: dict[str, exp.Expr]) -> bool:
    """Whether a part of GROUP BY is a column of the result."""
    is_alias = isinstance(key, exp.Column) and key.name in groups
    return is_alias or key.is_int or key in groups.values()


def _ungrouped(result: AdHocResult, figure: str | Row) -> str:
    """The statement without its aggregates, and narrowed to one group."""
    tree, groups = _groups(result)
    if isinstance(figure, str):
        known = [
            (result.text_of(name, row[name]), name, row[name])
            for row in result.first_rows(_MAX_ROWS_SEARCHED)
            for name in groups
            if isinstance(row[name], str | int | date | datetime)
        ]
        picked = _picked(figure, known)
    else:
        keys = tree.args["group"].iter_expressions() if tree.args.get("group") else ()
        if not all(_is_named(key, groups) for key in keys):
            raise InputError(_NO_FILTER)
        picked = {name: figure[name] for name in groups}
    if not picked and any(map(tree.args.get, ("having", "qualify", "limit"))) and groups:
        raise InputError(_NAME_A_ROW)
    for name, value in picked.items():
        column = groups[name]
        tree = tree.where(
            column.is_(exp.null()) if value is None else column.eq(exp.convert(value))
        )
    for clause in ("group", "having", "qualify", "order", "limit", "offset", "distinct"):
        tree.set(clause, None)
    return tree.select("*", append=False).sql("duckdb")
