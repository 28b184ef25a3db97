"""Derived metrics. Each table is aggregated first, and only the aggregates meet."""

import duckdb
import pyarrow as pa
from sqlglot import exp

from greenbook.metrics.errors import DataError
from greenbook.metrics.formula import Formula
from greenbook.metrics.plan import Aggregates
from greenbook.metrics.query import Cells
from greenbook.metrics.sql.portable import as_double, portable


def cells_of(formula: Formula, aggregates: Aggregates, *, earlier: bool = False) -> Cells:
    """A group that only one table has still counts: a sum over no rows is zero."""
    if formula.tree is None:
        return aggregates.cells[formula.only, earlier]
    inputs = {
        name: aggregates.cells[measure, earlier] for name, measure in formula.measures.items()
    }
    keys = list({key: None for cells in inputs.values() for key in cells})
    columns = {}
    for name, cells in inputs.items():
        empty = formula.measures[name].when_empty
        columns[name] = [empty if (value := cells.get(key)) is None else value for key in keys]
    return dict(zip(keys, _evaluated(formula.tree, columns), strict=True))


def when_empty(formula: Formula) -> float | None:
    if formula.tree is None:
        return formula.only.when_empty
    return _evaluated(formula.tree, {name: [m.when_empty] for name, m in formula.measures.items()})[
        0
    ]


def _evaluated(tree: exp.Expr, columns: dict[str, list[float | None]]) -> list[float | None]:
    inputs = pa.table({name: pa.array(values, pa.float64()) for name, values in columns.items()})
    query = exp.select(as_double(portable(tree.copy(), "duckdb"))).from_("inputs")
    try:
        with duckdb.connect(config={"enable_external_access": False, "threads": 1}) as db:
            db.register("inputs", inputs)
            return [value for (value,) in db.execute(query.sql("duckdb")).fetchall()]
    except duckdb.Error as error:
        raise DataError(f"A derived metric cannot be worked out: {error}") from error
