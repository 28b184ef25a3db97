"""What a question takes for granted or asks to have confirmed, checked against the result."""

import operator
from dataclasses import dataclass
from typing import Literal

from greenbook.core.text.markdown import markdown_text
from greenbook.data.narration.cells import capital, spoken
from greenbook.data.result import QueryResult

_TESTS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class Direction:
    """The direction in "why did revenue drop?". `is_asked` is true for "did revenue drop?"."""

    way: Literal["up", "down"]
    is_asked: bool = False


@dataclass(frozen=True)
class Claim:
    """The figure in "was revenue $2.3K?" or "was it over 100?". `step` is its precision."""

    operator: Literal["=", ">", ">=", "<", "<="]
    value: float
    step: float = 1


Premise = Direction | Claim


def verdict(premise: Premise | None, result: QueryResult) -> str:
    """A sentence to put first, or nothing if the result has no single figure to judge by."""
    metric = result.facts.request.metrics[0]
    rows = [row for row in result.totals if row["metric_name"] == metric]
    if premise is None or len(rows) != 1:
        return ""
    if isinstance(premise, Claim):
        value = rows[0].get("share") or rows[0].get("mean") or rows[0]["metric_value"]
        if value is None:
            return ""
        if premise.operator == "=":
            return "Yes." if abs(value - premise.value) <= premise.step / 2 else "No."
        return "Yes." if _TESTS[premise.operator](value, premise.value) else "No."
    change, days, earlier = rows[0].get("change"), result.facts.days, result.facts.earlier_days
    if change is None or result.facts.request.ranking or (days and earlier and earlier > days):
        return ""
    way = "up" if change > 0 else "down" if change < 0 else None
    if way == premise.way:
        return "Yes." if premise.is_asked else ""
    truth = f"went {way}, not {premise.way}" if way else "did not change"
    return markdown_text(f"{capital(spoken(metric))} {truth}.")
