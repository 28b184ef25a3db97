"""The one typed query that a model fills in. The field descriptions are written for the model."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from greenbook.metrics.query import Operator

Period = Literal["all_time", "hourly", "daily", "weekly", "monthly", "quarterly", "yearly"]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Condition(_Strict):
    field: str = Field(description="A slice, segment or entity.")
    values: list[str] = Field(min_length=1)
    operator: Operator = "in"


class Ranking(_Strict):
    count: int = Field(gt=0)
    lowest: bool = False


class QueryRequest(_Strict):
    """Compute metrics from the catalog."""

    metrics: list[str] = Field(min_length=1, description="A ranking goes by the first.")
    breakdowns: list[str] = Field(
        default=[],
        description="Slices, a segment or an entity; several are crossed. "
        "segment(key) picks a join key.",
    )
    filters: list[Condition] = []
    days: str | None = Field(
        default=None,
        description="In the user's own words, such as 'last month', 'last 7 days', 'year to date', "
        "'March', 'Q3 2024' or '2024-01-15 to 2024-02-14' (both included). Never work out a "
        "relative date yourself. Leave out for all the data.",
    )
    period: Period = Field(default="all_time", description="One row for each such period.")
    comparison: str | None = Field(
        default=None, description="'previous' period, 'year' on year, or other days."
    )
    ranking: Ranking | None = None
    within: str | None = Field(
        default=None, description="Rank or take shares within each value of this breakdown."
    )
    share: bool = Field(default=False, description="Share of the total.")
    running: bool = Field(default=False, description="Running total over the periods.")
    distribution: bool = Field(default=False, description="Spread over the breakdown's values.")
    drivers: bool = Field(
        default=False,
        description="Why it changed, against the comparison. Each breakdown is tried by itself; "
        "with none, every slice is.",
    )
    fill: bool = Field(default=False, description="Include periods that have no rows.")
