"""A question's plan in the form that a model fills in and a result is stored with.

`execute` makes the typed query of `metrics` from it. The descriptions are written for the model.
"""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from greenbook.metrics import Operator, PeriodType, RankBy, RankOver

Order = Literal["highest", "lowest", "name", "name descending"]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    def changed(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Condition(_Strict):
    field: str = Field(description="A slice, segment or entity.")
    values: list[str] = Field(
        min_length=1, description="Spelt as in the data. >, >=, < and <= take one."
    )
    operator: Operator = "in"


class Threshold(_Strict):
    metric: str
    operator: Literal[">", ">=", "<", "<="]
    value: float


class RankingRequest(_Strict):
    count: int = Field(gt=0, description="How many to keep.")
    lowest: bool = False
    by: RankBy = Field(
        default="value",
        description="'value' is the first metric: its share with share_of, its mean with average. "
        "A change is against the comparison.",
    )
    over: RankOver | None = Field(
        default=None,
        description="'groups' ranks them in each period, and is the default with a breakdown. "
        "'periods' ranks each group's periods.",
    )


class QueryRequest(_Strict):
    """Compute metrics from the catalog."""

    metrics: list[str] = Field(min_length=1, description="Names from the catalog.")
    breakdowns: list[str] = Field(
        default=[],
        description="Group by these, crossed: slices, segments, one entity, day_of_week, "
        "month_of_year or hour_of_day. Where the catalog lists name(way), write that.",
    )
    filters: list[Condition] = Field(default=[], description="Keep the rows that meet them all.")
    days: str | None = Field(
        default=None,
        description="In English: 'last month', 'last 7 days', 'year to date', 'March', 'Q3 2024' "
        "or '2024-01-15 to 2024-02-14' (both included). Leave relative dates as words. Omit for "
        "all the data.",
    )
    period: PeriodType = Field(default="all_time", description="One row for each such period.")
    comparison: str | None = Field(
        default=None,
        description="Adds the earlier value and the change. 'previous': the period before each, or "
        "with no period the span before `days`. 'year': a year earlier. With no period, also "
        "other days, written like `days`.",
    )
    having: list[Threshold] = Field(
        default=[], description="Keep the groups or periods whose metric passes. Totals keep all."
    )
    ranking: RankingRequest | None = Field(default=None, description="Keep the top or bottom few.")
    within: str | None = Field(
        default=None,
        description="A breakdown. Ranking, share, count and distribution start anew in each of its "
        "values.",
    )
    share: bool = Field(default=False, description="Each group's share of the total.")
    share_of: list[Condition] = Field(
        default=[],
        description="In each group and period, the share of the metric that comes from rows that "
        "meet these. `filters` narrow the whole too.",
    )
    running: bool = Field(default=False, description="Running total over the periods.")
    distribution: bool = Field(
        default=False,
        description="The mean, median, quartiles, min and max over the groups, as for the average "
        "per customer.",
    )
    average: bool = Field(
        default=False, description="The mean over the periods, as for the average per month."
    )
    count: bool = Field(
        default=False,
        description="How many groups have rows and pass `having`. With no breakdown, how many "
        "periods.",
    )
    drivers: bool = Field(
        default=False,
        description="Each group's part in the change against the comparison. The breakdowns are "
        "tried one by one; with none, up to 8 slices are.",
    )
    fill: bool = Field(default=False, description="Include periods that have no rows.")
    order: Order | None = Field(default=None, description="Of the groups. By default, highest.")
