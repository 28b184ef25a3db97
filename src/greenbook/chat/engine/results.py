"""Stored results, as the front shows and saves them."""

from pathlib import Path
from typing import Any, BinaryIO

from greenbook.agent import Bot, Entry, ResultStore, TabularEntry
from greenbook.bots.tables import has_facts, view
from greenbook.chat.engine.runtime import BotRuntime
from greenbook.chat.protocol import Output
from greenbook.core.errors import InputError
from greenbook.core.files.writing import is_regular_file, output_file
from greenbook.core.scope import active_scope
from greenbook.core.text.html import from_markdown, page
from greenbook.core.text.markdown import markdown_table

ROWS_ON_SCREEN, _ROWS_ON_A_PAGE = 100, 5000


def entry_named(store: ResultStore, result_id: str) -> Entry:
    """An empty id means the latest result."""
    if not store.ids():
        raise InputError("There is no stored result in this chat yet.")
    return store.get(result_id or store.ids()[-1])


def latest_table(store: ResultStore, result_id: str = "") -> TabularEntry:
    """An id names the table instead."""
    for entry in map(store.get, [result_id] if result_id else reversed(store.ids())):
        if isinstance(entry, TabularEntry):
            return entry
    raise InputError("There is no stored table in this chat yet. Ask a question first.")


async def about_last_answer(runtime: BotRuntime, name: str, argument: str) -> Output:
    """/rows, /keep and /panel, which may read data outside any turn."""
    token = active_scope.set(runtime.chat.scope)
    try:
        return await _about_last_answer(runtime, name, argument)
    finally:
        active_scope.reset(token)


async def _about_last_answer(runtime: BotRuntime, name: str, argument: str) -> Output:
    if not hasattr(runtime.bot, "catalog"):
        raise InputError("That command is for a chat about data: greenbook metrics ask.")
    from greenbook.bots.query.bot import QueryBot
    from greenbook.data.ad_hoc import AdHocResult
    from greenbook.data.display.table import view_of
    from greenbook.data.report.file import as_panel
    from greenbook.data.result import stored_result
    from greenbook.data.rows import rows_behind
    from greenbook.metrics import run_cancellable

    bot, result = runtime.bot, stored_result(latest_table(runtime.chat.results))
    if not (result and isinstance(bot, QueryBot)):
        raise InputError("The latest table did not come from a question about data.")
    if name == "panel":
        return Output(as_panel(result, bot.spec_cache))
    if name != "keep":
        rows = await run_cancellable(rows_behind, result, argument, bot.catalog)
        shown = view_of(rows, ROWS_ON_SCREEN)
        return Output(shown.caption, markdown=True, view=shown)
    if not isinstance(result, AdHocResult):
        raise InputError("The last answer came from defined metrics, so there is nothing to keep.")
    await runtime.get_ready()
    await bot.keep(result, argument)
    return Output()


def check_destination(bot: Bot[Any], path: Path) -> None:
    """A bot that has a catalog must not have it overwritten."""
    if specs := getattr(bot, "spec_cache", None):
        from greenbook import metrics

        metrics.check_destination(path, specs)


def save(entry: TabularEntry, path: Path, *, wide: bool) -> None:
    format = path.suffix.lower()[1:]
    with output_file(path) as stream:
        if has_facts(entry):
            from greenbook.data.display.files import export
            from greenbook.data.result import stored_result

            if result := stored_result(entry):
                is_piped = not is_regular_file(stream)
                export(result, stream, format, path.stem, wide=wide, show_controls=is_piped)
                return
        _save_plain(entry, stream, path, wide=wide)


def _save_plain(entry: TabularEntry, stream: BinaryIO, path: Path, *, wide: bool) -> None:
    """For the table of a tool other than those for data."""
    format = path.suffix.lower()[1:]
    if format in ("png", "svg"):
        raise InputError("Only an answer about data has a chart. Write .html or .csv instead.")
    if format == "html":
        shown = view(entry, _ROWS_ON_A_PAGE)
        more = shown.row_count - len(shown.rows)
        text = markdown_table(shown.headings, shown.rows)
        text += f"\n\n{more:,} more rows are left out." * bool(more)
        stream.write(page(path.stem, from_markdown(text)).encode())
        return
    from greenbook.metrics import long_layout, wide_layout, write_table

    table = (wide_layout if wide else long_layout)(entry.arrow)
    write_table(table, stream, format, show_controls=not is_regular_file(stream))
