"""A result as people see it: a formatted table, and a chart where one helps."""

from collections.abc import Sequence

from greenbook.core.records import dataclass


@dataclass(frozen=True)
class Series:
    name: str
    values: Sequence[float | None]
    shown: Sequence[str]  # each value in its metric's format


@dataclass(frozen=True)
class Chart:
    """Each series has a value for each label. A bar chart has one series."""

    is_line: bool
    title: str
    labels: Sequence[str]
    series: Sequence[Series]


@dataclass(frozen=True)
class ResultView:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    row_count: int  # more than `rows` holds, if they were cut
    chart: Chart | None = None
    caption: str = ""  # Markdown
    sql: str = ""


QUERY_FACTS = b"greenbook.query"  # the key under which a stored table's metadata holds its `Facts`
AD_HOC_FACTS = b"greenbook.ad_hoc"  # or its `AdHocFacts`
