"""`greenbook metrics test`"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from greenbook.cli.metrics.shared import (
    catalog_option,
    data_option,
    opened,
    scope_option,
    showing_progress,
    today_option,
)
from greenbook.core.errors import ExitStatus
from greenbook.core.text.printable import one_line

if TYPE_CHECKING:
    from greenbook.bots.query.testing import Marked

_ROWS_SHOWN, _ROWS_IN_JSON = 3, 20


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@catalog_option
@data_option
@scope_option
@click.option("-m", "--model", metavar="MODEL", help="The model, named as for a chat.")
@today_option
@click.option(
    "--jobs", type=click.IntRange(1), default=1, metavar="N", help="Ask N questions at once."
)
@click.option("--no-direct", is_flag=True, help="Send even plain questions to the model.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, which lists each question.")
def test(file: Path, folder: Path, data: Path | None, today: date | None, **flags: Any) -> int:
    """Ask a FILE of questions, and compare each result with the true one.

    The exit status is 1 if an answer is wrong or fails.
    """
    from greenbook.bots.query.bot import QueryBot
    from greenbook.bots.query.testing import Mark, ask_all, over_catalog, read_questions
    from greenbook.core.config import load_config
    from greenbook.core.config.models import default_model

    written = read_questions(file.expanduser())
    model = flags["model"] or default_model(load_config())
    with showing_progress("Testing"), opened(folder, data, has_model=True) as (specs, connections):
        day, direct = today or written.today, not flags["no_direct"]
        bot = QueryBot(model, specs, connections, direct=direct, today=day, ibis=False)
        marked = ask_all(bot, written.questions, over_catalog(specs, connections), flags["jobs"])
    print(_as_json(marked, model) if flags["as_json"] else "\n".join(report(marked)))
    has_failed = any(each.mark in (Mark.wrong, Mark.error) for each in marked)
    return ExitStatus.FAILED if has_failed else ExitStatus.COMPLETE


def report(marked: Sequence[Marked]) -> Iterator[str]:
    """The lines for each question that missed, and then the totals."""
    from greenbook.bots.query.testing import Mark
    from greenbook.chat.terminal.endings import dollars

    for each in marked:
        if each.mark in (Mark.right, Mark.rightly_refused):
            continue
        yield f"{_in_words(each.mark).capitalize()}: {one_line(each.question.question, 300)}"
        yield f"  Said: {one_line(_said(each), 400)}"
        if each.mark is Mark.wrong:
            yield f"  Gave: {_in_brief(each.rows)}"
            true = _in_brief(each.true_rows) if each.question.has_answer else "a refusal"
            yield f"  True: {true}"
        yield ""
    totals = _totals(marked)
    counts = ", ".join(f"{count} {_in_words(mark)}" for mark, count in totals["marks"].items())
    cost = dollars(totals["cost"]) if totals["cost"] is not None else "unknown"
    yield f"Of {len(marked)}: {counts}."
    yield f"Requests: {totals['requests']:,}." + f" Cost: {cost}." * bool(totals["requests"])


def _totals(marked: Sequence[Marked]) -> dict[str, Any]:
    from greenbook.agent import Usage
    from greenbook.bots.query.testing import Mark

    counts = Counter(each.mark for each in marked)
    usage = sum((each.usage for each in marked), Usage())
    return {"marks": {mark: counts[mark] for mark in Mark}, **usage.model_dump()}


def _as_json(marked: Sequence[Marked], model: str) -> str:
    questions = [
        {
            "question": each.question.question,
            "mark": each.mark,
            "said": _said(each),
            "kind": each.response.payload and each.response.payload.kind,
            "sql": each.response.payload and each.response.payload.sql,
            "rows": each.rows[:_ROWS_IN_JSON],
            "row_count": len(each.rows),
            "true_rows": each.true_rows[:_ROWS_IN_JSON],
            "true_row_count": len(each.true_rows),
            "requests": each.usage.requests,
            "cost": each.usage.cost,
        }
        for each in marked
    ]
    return json.dumps({"model": model, **_totals(marked), "questions": questions}, default=str)


def _said(marked: Marked) -> str:
    return marked.response.narrative or marked.response.reason or ""


def _in_words(mark: str) -> str:
    return mark.replace("_", " ")


def _in_brief(rows: Sequence[Sequence[object]]) -> str:
    shown = "; ".join(", ".join(map(str, row)) for row in rows[:_ROWS_SHOWN])
    more = f"; … ({len(rows):,} rows)" * (len(rows) > _ROWS_SHOWN)
    return one_line(shown, 300) + more if rows else "no rows"
