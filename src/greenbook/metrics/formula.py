"""Any metric as arithmetic over measures, each of which one table can answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from sqlglot import exp

from greenbook.metrics.errors import QueryError
from greenbook.metrics.specs.expressions import parse_aggregate, parse_formula
from greenbook.metrics.specs.model import Frame, MetricSpec

Aggregate = Literal["sum", "count", "distinct count", "average", "median", "other"]


class Metrics(Protocol):
    def get_metric(self, name: str) -> MetricSpec: ...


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


@dataclass(frozen=True)
class TableMeasure:
    """An aggregate over `spec`'s table. `conditions` are the metrics whose `where` applies."""

    spec: MetricSpec
    numerator: exp.Expr
    denominator: exp.Expr | None = None
    conditions: tuple[MetricSpec, ...] = ()
    frames: tuple[Frame, ...] = ()  # from the outermost metric inwards
    timeline: int = 0
    """Above 0, it is part of a metric that looks back, and this numbers the rules for its days."""

    @property
    def times(self) -> object:
        """It is the same for measures of the same rows and time column."""
        return self.spec.source, self.spec.table, self.spec.timestamp_col

    @property
    def is_conditional(self) -> bool:
        """Whether it may count none of a group's rows."""
        return bool(self.conditions or self.numerator.find(exp.Filter, exp.Case, exp.If))

    @property
    def is_additive(self) -> bool:
        return self.denominator is None and is_linear(self.numerator, _is_sum)

    @property
    def when_empty(self) -> float | None:
        """Its value over no rows. A balance, or a time before the data, is unknown and not zero."""
        is_count = self.denominator is None and isinstance(self.numerator, exp.Count)
        is_unknown = self.spec.closing is not None or any(frame.shift for frame in self.frames)
        return 0.0 if (self.is_additive or is_count) and not is_unknown else None


@dataclass(frozen=True)
class Formula:
    """`tree` names its measures as columns. None stands for the only measure itself."""

    measures: dict[str, TableMeasure] = field(default_factory=dict)
    tree: exp.Expr | None = None

    @property
    def only(self) -> TableMeasure:
        return next(iter(self.measures.values()))

    @property
    def is_additive(self) -> bool:
        """Whether its parts add up to its total."""
        if self.tree is None:
            return self.only.is_additive
        return is_linear(
            self.tree,
            lambda node: isinstance(node, exp.Column) and self.measures[node.name].is_additive,
        )

    def as_ratio(self) -> "tuple[Formula, Formula] | None":
        """Return the numerator and denominator, if this is a ratio and both are additive."""
        if self.tree is not None:
            if not isinstance(tree := self.tree.unnest(), exp.Div):
                return None
            top, bottom = (
                Formula(self.measures, side) for side in (tree.left, without_zero_guard(tree.right))
            )
        elif sides := _sides(self.only):
            top, bottom = (
                Formula({"m": replace(self.only, numerator=side, denominator=None)})
                for side in sides
            )
        else:
            return None
        return (top, bottom) if top.is_additive and bottom.is_additive else None


def formula_of(spec: MetricSpec, specs: Metrics, frames: tuple[Frame, ...] = ()) -> Formula:
    """`frames` are applied around the metric's own."""
    measures: dict[str, TableMeasure] = {}

    def expand(
        spec: MetricSpec, conditions: tuple[MetricSpec, ...], outer: tuple[Frame, ...]
    ) -> exp.Expr:
        conditions, frames = (
            (*conditions, spec) if spec.where else conditions,
            _with_own_frame(outer, spec),
        )
        if spec.expression:
            return parse_formula(spec.expression).transform(
                lambda node: (
                    exp.paren(expand(specs.get_metric(node.name), conditions, frames))
                    if isinstance(node, exp.Column)
                    else node
                )
            )
        top = parse_aggregate(spec.numerator or "", qualified=True)
        bottom = parse_aggregate(spec.denominator, qualified=True) if spec.denominator else None
        measures[name := f"m{len(measures)}"] = TableMeasure(spec, top, bottom, conditions, frames)
        return exp.column(name)

    tree = expand(spec, (), frames).unnest()
    return Formula(measures, None if isinstance(tree, exp.Column) else tree)


def measures_of(metrics: Sequence[str], specs: Metrics) -> list[TableMeasure]:
    formulas = (formula_of(specs.get_metric(name), specs) for name in metrics)
    return [measure for formula in formulas for measure in formula.measures.values()]


def kind_of_formula(formula: Formula, name: str) -> MetricKind:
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


def _with_own_frame(outer: tuple[Frame, ...], spec: MetricSpec) -> tuple[Frame, ...]:
    """Add a metric's frame to the outer ones. Running and rolling totals cannot be nested."""
    inner = spec.frame
    if (inner.running or inner.rolling) and any(each.running or each.rolling for each in outer):
        raise QueryError(
            f"'{spec.name}' is running or rolling already, and a total of those totals would count "
            "rows many times. Use the metric that it is made from."
        )
    return (*outer, inner) if inner != Frame() else outer


def _sides(measure: TableMeasure) -> tuple[exp.Expr, exp.Expr] | None:
    top = measure.numerator.unnest()
    if measure.denominator is not None:
        return top, without_zero_guard(measure.denominator)
    if isinstance(top, exp.Div):
        return top.left, without_zero_guard(top.right)
    if isinstance(top, exp.Avg):
        return exp.Sum(this=top.this.copy()), exp.Count(this=top.this.copy())
    return None


def without_zero_guard(divisor: exp.Expr) -> exp.Expr:
    inner = divisor.unnest()
    return inner.this if isinstance(inner, exp.Nullif) and _is_zero(inner.expression) else inner


def _is_zero(node: exp.Expr) -> bool:
    return node.is_number and float(node.to_py()) == 0


def _is_sum(node: exp.Expr) -> bool:
    node = node.this if isinstance(node, exp.Filter) else node
    is_total = isinstance(node, exp.Sum | exp.Count | exp.CountIf)
    return is_total and not isinstance(node.this, exp.Distinct)


def is_linear(node: exp.Expr, is_term: Callable[[exp.Expr], bool]) -> bool:
    match node:
        case exp.Paren() | exp.Neg():
            return is_linear(node.this, is_term)
        case exp.Cast() if node.to.is_type(*exp.DataType.REAL_TYPES):
            return is_linear(node.this, is_term)
        case exp.Coalesce() if all(map(_is_zero, node.expressions)):
            return is_linear(node.this, is_term)
        case exp.Add() | exp.Sub():
            return is_linear(node.left, is_term) and is_linear(node.right, is_term)
        case exp.Mul() | exp.Div() if node.right.is_number:
            return is_linear(node.left, is_term)
        case exp.Mul() if node.left.is_number:
            return is_linear(node.right, is_term)
        case _:
            return is_term(node)
