"""What sort of number a metric is, which decides the words and the options that fit it."""

from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from greenbook.metrics.formula import formula_of
from greenbook.metrics.specs.cache import SpecCache

Aggregate = Literal["sum", "count", "distinct count", "average", "median", "other"]


@dataclass(frozen=True)
class MetricKind:
    """What a metric measures. Two metrics with the same `tables` are about the same rows."""

    aggregate: Aggregate
    is_additive: bool
    has_condition: bool
    has_time: bool
    tables: frozenset[str]
    sums_own_column: bool = False
    """Whether it is the plain sum of the column that it is named after."""

    @property
    def is_count(self) -> bool:
        return self.aggregate in ("count", "distinct count")


def metric_kind(name: str, specs: SpecCache) -> MetricKind:
    if specs.dbt:
        return specs.dbt.kind(specs.get_metric(name).name)
    formula = formula_of(specs.get_metric(name), specs)
    measures = formula.measures.values()
    aggregate: Aggregate = "sum" if formula.is_additive else "other"
    summed = ""
    if formula.tree is None and formula.only.denominator is None:
        match call := formula.only.numerator.unnest():
            case exp.Count():
                aggregate = "distinct count" if isinstance(call.this, exp.Distinct) else "count"
            case exp.Avg():
                aggregate = "average"
            case exp.Median():
                aggregate = "median"
            case exp.Sum() if formula.is_additive and not call.find(exp.Binary, exp.Case):
                summed = "".join(column.name for column in call.find_all(exp.Column))
    conditional = (exp.Case, exp.If, exp.Filter, exp.CountIf)
    return MetricKind(
        aggregate,
        formula.is_additive,
        has_condition=any(
            each.conditions or each.numerator.find(*conditional) for each in measures
        ),
        has_time=all(each.spec.timestamp_col for each in measures),
        tables=frozenset(str(each.spec.table or each.spec.source) for each in measures),
        sums_own_column=bool(summed) and _letters(summed) == _letters(name),
    )


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
