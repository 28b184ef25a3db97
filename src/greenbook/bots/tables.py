"""Formats a stored table for display with an answer."""

from typing import Any

from greenbook.agent import BotResponse, ResultStore, TabularEntry
from greenbook.core.result_view import AD_HOC_FACTS, QUERY_FACTS, ResultView


def answer_table(
    response: BotResponse[Any], store: ResultStore, max_rows: int
) -> ResultView | None:
    if not (entry := response.table_in(store)):
        return None
    is_a_record = (
        AD_HOC_FACTS in (entry.arrow.schema.metadata or {}) and entry.arrow.num_columns > 1
    )
    return view(entry, max_rows) if entry.arrow.num_rows > (not is_a_record) else None


def has_facts(entry: TabularEntry) -> bool:
    """Whether it answers a question about data. This needs none of the metrics extra."""
    return bool({QUERY_FACTS, AD_HOC_FACTS} & set(entry.arrow.schema.metadata or {}))


def view(entry: TabularEntry, max_rows: int) -> ResultView:
    if has_facts(entry):
        from greenbook.data.display.table import view_of
        from greenbook.data.result import stored_result

        if result := stored_result(entry):
            return view_of(result, max_rows)
    table = entry.arrow.slice(0, max_rows)
    columns = (
        [("" if value is None else str(value)) for value in c.to_pylist()] for c in table.columns
    )
    return ResultView(table.column_names, list(zip(*columns, strict=True)), entry.arrow.num_rows)
