"""What sort of number a dbt metric is. This decides which options fit it, and never its value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from metricflow_semantic_interfaces.implementations.metric import (
    PydanticMetric,
    PydanticMetricInput,
)
from sqlglot import exp

from greenbook.metrics.catalog.dbt.layer import SemanticLayer
from greenbook.metrics.errors import QueryError
from greenbook.metrics.formula import Aggregate, is_linear, without_zero_guard
from greenbook.metrics.specs.expressions import parse_formula

_AGGREGATES: dict[str, Aggregate] = {
    "sum": "sum",
    "sum_boolean": "count",
    "count": "count",
    "count_distinct": "distinct count",
    "average": "average",
    "median": "median",
}
# dbt writes a count as a sum of ones.
_COUNTING = re.compile(r"1|CASE WHEN .* THEN 1 ELSE 0 END", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Traits:
    times: frozenset[tuple[str, str]]  # each semantic model that it reads, with its time column
    aggregate: Aggregate = "other"
    is_additive: bool = False  # it adds up over groups and over periods
    is_made_of_sums: bool = False  # its groups may add up, but only the data can tell
    has_condition: bool = False
    needs_period: bool = False
    period_aggs: frozenset[str] = frozenset()  # the `period_agg` of each cumulative metric in it
    ratio: tuple[str, str] | None = None  # its two metrics, if it is their plain quotient


def traits_of(name: str, layer: SemanticLayer) -> Traits:
    metric = layer.metrics[name]
    if metric.type.value == "simple":
        return _simple(metric, layer)
    inputs = _inputs(metric)
    parts = [traits_of(each.name, layer) for each in inputs]
    has_offset = any(each.offset_window or each.offset_to_grain for each in inputs)
    is_plain = not (has_offset or metric.filter or any(each.filter for each in inputs))
    traits = Traits(
        frozenset(time for part in parts for time in part.times),
        has_condition=not is_plain or any(part.has_condition for part in parts),
        needs_period=has_offset or any(part.needs_period for part in parts),
        period_aggs=frozenset(agg for part in parts for agg in part.period_aggs),
    )
    if (
        cumulative := metric.type.value == "cumulative"
        and metric.type_params.cumulative_type_params
    ):
        return replace(
            traits,
            is_made_of_sums=parts[0].is_made_of_sums,
            needs_period=bool(cumulative.window or cumulative.grain_to_date),
            period_aggs=frozenset([cumulative.period_agg.value]),
        )
    if metric.type.value == "ratio":
        return replace(traits, ratio=(inputs[0].name, inputs[1].name) if is_plain else None)
    if metric.type.value != "derived" or not (tree := _formula(metric)):
        return traits
    is_sum = is_linear(tree, lambda node: isinstance(node, exp.Column))
    # A sum of two metrics is NULL where either has no rows, so they must be about the same rows.
    has_same_rows = len(inputs) == 1 or (len(traits.times) == 1 and not traits.has_condition)
    is_additive = is_sum and has_same_rows and not has_offset and all(p.is_additive for p in parts)
    return replace(
        traits,
        aggregate="sum" if is_additive else "other",
        is_additive=is_additive,
        is_made_of_sums=is_sum and all(part.is_made_of_sums for part in parts),
        ratio=_quotient(tree, inputs) if is_plain else None,
    )


def _simple(metric: PydanticMetric, layer: SemanticLayer) -> Traits:
    own, how = metric.type_params, metric.type_params.metric_aggregation_params
    assert how
    defaults = layer.models[how.semantic_model].defaults
    time = how.agg_time_dimension or (defaults and defaults.agg_time_dimension) or ""
    aggregate, text = _AGGREGATES.get(how.agg.value, "other"), (own.expr or "").strip()
    is_sum = aggregate in ("sum", "count") and not own.fill_nulls_with
    is_additive = is_sum and not how.non_additive_dimension
    if aggregate == "sum" and _COUNTING.fullmatch(text):
        aggregate = "count"
    return Traits(
        frozenset([(how.semantic_model, time)]),
        "other" if how.non_additive_dimension else aggregate,
        is_additive,
        is_made_of_sums=is_sum,
        has_condition=bool(metric.filter) or text.upper().startswith("CASE"),
    )


def _inputs(metric: PydanticMetric) -> Sequence[PydanticMetricInput]:
    own = metric.type_params
    if metric.type.value == "cumulative" and own.cumulative_type_params:
        return list(filter(None, [own.cumulative_type_params.metric]))
    if conversion := own.conversion_type_params:
        return list(filter(None, [conversion.base_metric]))  # it uses that metric's times
    return own.metrics or list(filter(None, [own.numerator, own.denominator]))


def _formula(metric: PydanticMetric) -> exp.Expr | None:
    """Parse a derived metric's expression. Return None if only the warehouse understands it."""
    try:
        return parse_formula(metric.type_params.expr or "").unnest()
    except QueryError:
        return None


def _quotient(tree: exp.Expr, inputs: Sequence[PydanticMetricInput]) -> tuple[str, str] | None:
    if not isinstance(tree, exp.Div):
        return None
    names = {(each.alias or each.name).lower(): each.name for each in inputs}
    top, bottom = (
        names.get(side.name.lower()) if isinstance(side, exp.Column) else None
        for side in (tree.left.unnest(), without_zero_guard(tree.right))
    )
    return (top, bottom) if top and bottom else None
