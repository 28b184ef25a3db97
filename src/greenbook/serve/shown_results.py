"""Stored results, laid out as tables."""

from collections import deque
from functools import cached_property
from typing import Any

from greenbook.agent import Chat
from greenbook.core.errors import InputError
from greenbook.core.result_view import Chart
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.display.form import charts_of
from greenbook.data.display.table import table_of
from greenbook.data.result import Result, Row, stored_result
from greenbook.serve.errors import NO_RESULT, HttpError

_KEPT, _LARGE_ROWS = 2, 2000


class ShownResult:
    def __init__(self, result: Result) -> None:
        self.result, self.table = result, table_of(result)

    @cached_property
    def charts(self) -> list[Chart]:
        return charts_of(self.result)

    @cached_property
    def figures(self) -> list[str]:
        """The columns whose cells have rows behind them."""
        is_ad_hoc = isinstance(self.result, AdHocResult)
        return [e.name for e in self.table.columns if (e.numeric if is_ad_hoc else e.metric)]

    def row(self, index: int, column: str = "") -> Row:
        if column and column not in self.figures:
            raise InputError(f"`column` must be one of {', '.join(self.figures)}.")
        if index >= len(self.table):
            raise InputError(f"That result has {len(self.table):,} rows, counted from 0.")
        if isinstance(result := self.result, AdHocResult):
            return dict(zip(result.names, (e[index].as_py() for e in result.table), strict=True))
        source = self.table.sources[index]
        metrics = {each.name: each.metric for each in self.table.columns}
        return {**source, "metric_name": metrics[column]} if column else source


class ShownResults:
    """Keeps the latest large ones, which would take seconds to read again for each page."""

    def __init__(self) -> None:
        self._kept: deque[tuple[tuple[str, str], ShownResult]] = deque(maxlen=_KEPT)

    def get(self, chat: Chat[Any], result_id: str) -> ShownResult:
        if result_id not in (results := chat.results):  # first, since this checks the scope
            raise HttpError(404, NO_RESULT)
        if kept := dict(self._kept.copy()).get(key := (chat.id, result_id)):
            return kept
        if not (result := stored_result(results.get(result_id))):
            raise HttpError(404, "That result is no answer about data. Download it instead.")
        shown = ShownResult(result)
        if len(result.table) > _LARGE_ROWS:
            self._kept.append((key, shown))
        return shown
