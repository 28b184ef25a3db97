"""A result as people see it: a formatted table, and a chart where one helps."""

from collections.abc import Sequence

from greenbook.core.records import dataclass


@dataclass(frozen=True)
class Series:
    name: str
    values: Sequence[float | None]
    shown: Sequence[str]  # each value in its metric's format
    is_earlier: bool = False  # what the series before it is compared with


@dataclass(frozen=True)
class Chart:
    """Each series has a value for each label."""

    is_line: bool
    title: str
    labels: Sequence[str]
    series: Sequence[Series]
    format: str | None = None
    note: str = ""  # such as what was left out

    @property
    def is_figure(self) -> bool:
        return len(self.labels) == 1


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
