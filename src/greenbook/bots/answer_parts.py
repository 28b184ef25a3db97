"""What a page needs of a bot that answers questions about data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from greenbook.agent import Turn

if TYPE_CHECKING:
    from greenbook.data.catalog import Catalog
    from greenbook.data.report.file import Report
    from greenbook.data.report.run import ReportRun


@dataclass(frozen=True)
class AnswerParts:
    """A saved reply, taken apart so that each part can be drawn in its own way."""

    text: str  # Markdown, without the parts below
    used: str | None = None
    result_id: str | None = None
    choices: Sequence[str] = ()


class DataBot(Protocol):
    @property
    def catalog(self) -> "Catalog": ...

    def example_questions(self) -> list[str]: ...

    def reports(self) -> "list[Report]": ...

    def run_report(self, name: str) -> "ReportRun": ...

    def answer_parts(self, turn: Turn) -> AnswerParts: ...
