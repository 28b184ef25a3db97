"""The rows behind one figure of a result, with the columns that the catalog lists."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta

import sqlglot
from sqlglot import exp

from greenbook.core.errors import InputError
from greenbook.core.host import may_read_rows
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.catalog import Catalog
from greenbook.data.english.words import value_key
from greenbook.data.execute import prepare
from greenbook.data.narration.cells import period_of
from greenbook.data.request import Condition, QueryRequest
from greenbook.data.result import QueryResult, Result
from greenbook.data.select import ad_hoc_result
from greenbook.metrics import DIMENSION_PREFIX, UnknownNameError

_MAX_ROWS_SEARCHED = 10_000


def rows_behind(result: Result, figure: str, catalog: Catalog) -> AdHocResult:
    """`figure` has labels, a period or a metric, separated by commas. Empty is the whole."""
    if not may_read_rows.get():
        raise InputError("This server shows no rows. It must be started with --allow-sql.")
    catalog.follow()
    if isinstance(result, AdHocResult):
        return ad_hoc_result(catalog.engine.select(_ungrouped(result, figure)))
    query = prepare(_narrowed(result, figure), catalog).result.query
    return ad_hoc_result(catalog.engine.rows(query))


def _picked(figure: str, known: Mapping[str, tuple[str, object]]) -> dict[str, object]:
    """`known` has each label with what it is of, and its value there."""
    by_key = {value_key(label) or label: each for label, each in known.items()}
    is_whole = (value_key(figure) or figure) in by_key  # a label may have a comma
    names = [figure] if is_whole else [each.strip() for each in figure.split(",") if each.strip()]
    for name in names:
        if (value_key(name) or name) not in by_key:
            raise UnknownNameError("figure of the last answer for", name, known)
    return dict(by_key[value_key(name) or name] for name in names)


def _narrowed(result: QueryResult, figure: str) -> QueryRequest:
    facts, request = result.facts, result.facts.request
    known: dict[str, tuple[str, object]] = {name: ("\0metric", name) for name in request.metrics}
    for row in result.rows[:_MAX_ROWS_SEARCHED]:
        for name in result.labels_of(row):
            known[row[DIMENSION_PREFIX + name]] = name, row[DIMENSION_PREFIX + name]
        if request.period not in ("all_time", "hourly") and row["period_start_date"]:
            start, end = (
                date.fromisoformat(row[f"period_{e}_date"][:10]) for e in ("start", "end")
            )
            first, last = facts.days or (str(start), str(end))
            days = f"{max(str(start), first)} to {min(str(end - timedelta(1)), last)}"
            for label in (period_of(row, result).removeprefix("the week of "), str(start)):
                known[label] = "\0days", days
    picked = _picked(figure, known)
    whole = " to ".join(facts.days) if facts.days and request.days else request.days
    days_text, metric = picked.pop("\0days", whole), picked.pop("\0metric", request.metrics[0])
    if (request.ranking or request.having or request.running) and not figure.strip():
        raise InputError("Name the figure by its row, as in /rows Germany or /rows March 2025.")
    fields = {name.partition("(")[0]: name for name in request.breakdowns}
    own = [Condition(field=fields.get(name, name), values=[str(e)]) for name, e in picked.items()]
    filters = [*request.filters, *request.share_of, *own]
    return QueryRequest(metrics=[str(metric)], filters=filters).changed(days=days_text)


def _ungrouped(result: AdHocResult, figure: str) -> str:
    """The statement without its aggregates, and narrowed to one group."""
    tree = sqlglot.parse_one(result.facts.statement, "duckdb")
    if not (isinstance(tree, exp.Select) and any(e.find(exp.AggFunc) for e in tree.selects)):
        raise InputError("The last answer is not a total over rows. /result shows all of it.")
    if result.facts.metrics or any(e.find(exp.Query, exp.Filter) for e in tree.selects):
        raise InputError("The figures of that statement count different rows. Ask for the rows.")
    groups = {
        name: each.unalias()
        for name, each in zip(result.names, tree.selects, strict=True)
        if not each.find(exp.AggFunc, exp.Window)
    }
    known = {
        result.text_of(name, row[name]): (name, row[name])
        for row in result.first_rows(_MAX_ROWS_SEARCHED)
        for name in groups
        if isinstance(row[name], str | int | date | datetime)
    }
    for name, value in _picked(figure, known).items():
        tree = tree.where(groups[name].eq(exp.convert(value)))
    for clause in ("group", "having", "qualify", "order", "limit", "offset", "distinct"):
        tree.set(clause, None)
    return tree.select("*", append=False).sql("duckdb")
