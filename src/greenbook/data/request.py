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
    values: list[str] = Field(min_length=1)
    operator: Operator = "in"


class Threshold(_Strict):
    metric: str
    operator: Literal[">", ">=", "<", "<="]
    value: float


class RankingRequest(_Strict):
    count: int = Field(gt=0)
    lowest: bool = False
    by: RankBy = Field(default="value", description="A change needs a comparison.")
    over: RankOver | None = Field(default=None, description="By default the groups, if any.")


class QueryRequest(_Strict):
    """Compute metrics from the catalog."""

    metrics: list[str] = Field(min_length=1, description="A ranking goes by the first.")
    breakdowns: list[str] = Field(
        default=[],
        description="Slices, segments, entities, day_of_week, month_of_year or hour_of_day; "
        "several are crossed. name(way) picks a join key or a role.",
    )
    filters: list[Condition] = []
    days: str | None = Field(
        default=None,
        description="In the user's own words, such as 'last month', 'last 7 days', 'year to date', "
        "'March', 'Q3 2024' or '2024-01-15 to 2024-02-14' (both included). Never work out a "
        "relative date yourself. Leave out for all the data.",
    )
    period: PeriodType = Field(default="all_time", description="One row for each such period.")
    comparison: str | None = Field(
        default=None, description="'previous' period, 'year' on year, or other days."
    )
    having: list[Threshold] = Field(default=[], description="Keep only the groups that pass.")
    ranking: RankingRequest | None = None
    within: str | None = Field(
        default=None, description="Rank or take shares within each value of this breakdown."
    )
    share: bool = Field(default=False, description="Each group's share of the total.")
    share_of: list[Condition] = Field(
        default=[], description="The share that these rows have of all that pass the filters."
    )
    running: bool = Field(default=False, description="Running total over the periods.")
    distribution: bool = Field(default=False, description="Spread over the breakdown's values.")
    average: bool = Field(default=False, description="The mean over the periods.")
    count: bool = Field(default=False, description="How many groups there are.")
    drivers: bool = Field(
        default=False,
        description="Why it changed, against the comparison. Each breakdown is tried by itself; "
        "with none, every slice is.",
    )
    fill: bool = Field(default=False, description="Include periods that have no rows.")
    order: Order | None = Field(default=None, description="Of the groups. By default, highest.")
