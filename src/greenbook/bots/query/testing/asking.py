"""Asks each question in a chat of its own, which is kept only in memory."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from greenbook.agent import BotResponse, Chat, MemoryStore, Status, TabularEntry, Usage
from greenbook.bots.query.bot import QueryBot, QueryPayload
from greenbook.bots.query.testing.cells import Row, cell_of, rows_of
from greenbook.bots.query.testing.matching import Truth, matches
from greenbook.bots.query.testing.questions import Question
from greenbook.bots.query.testing.truth import RunSql, truth_of
from greenbook.core.host import current_host
from greenbook.data.result import QueryResult, stored_result


class Mark(StrEnum):
    right = "right"
    wrong = "wrong"
    asked_back = "asked_back"
    refused = "refused"
    rightly_refused = "rightly_refused"
    error = "error"


@dataclass(frozen=True)
class Marked:
    """`usage` includes the earlier turns."""

    question: Question
    mark: Mark
    response: BotResponse[QueryPayload]
    usage: Usage
    rows: Sequence[Row]
    true_rows: Sequence[Row]


def ask_all(
    bot: QueryBot, questions: Sequence[Question], run: RunSql, jobs: int = 1
) -> list[Marked]:
    """All the true SQL runs first, so that a mistake in it costs no requests."""
    truths = [truth_of(each, run) if each.has_answer else None for each in questions]
    waiting, marked = enumerate(zip(questions, truths, strict=True)), dict[int, Marked]()

    async def work() -> None:
        for number, (question, truth) in waiting:
            current_host.get().progress(f"Question {number + 1} of {len(questions)}")
            marked[number] = await _ask(bot, question, truth)

    async def work_together() -> None:
        await asyncio.gather(*(work() for _ in questions[:jobs]))

    asyncio.run(work_together())
    return [marked[number] for number in sorted(marked)]


async def _ask(bot: QueryBot, question: Question, truth: Truth | None) -> Marked:
    chat, usage = Chat(bot, store=MemoryStore()), Usage()
    for text in (*question.earlier, question.question):
        response = await chat.send(text)
        usage += response.trace.usage
        if response.status is Status.error:
            break
    result_id = response.payload and response.payload.primary_result_id
    result = chat.get_result(result_id) if result_id else None
    layouts = list(_layouts(result)) if isinstance(result, TabularEntry) else []
    if response.status is Status.error:
        mark = Mark.error
    elif not truth:
        mark = Mark.wrong if result else Mark.rightly_refused
    elif response.status is Status.refused:
        has_choices = response.payload and response.payload.choices
        has_asked = any(call.name == "ask_back" for call in response.trace.tool_calls)
        mark = Mark.asked_back if has_choices or has_asked else Mark.refused
    else:
        is_right = any(matches(truth, *each, question.question) for each in layouts)
        mark = Mark.right if is_right else Mark.wrong
    rows = layouts[0][1] if layouts else []
    return Marked(question, mark, response, usage, rows, truth.rows if truth else [])


def _layouts(entry: TabularEntry) -> Iterator[tuple[list[str], list[Row]]]:
    """The result's names and rows, with one row for each group.

    An average or a count of the groups is also a row by itself, and a comparison is also a row for
    each of its two periods.
    """
    result = stored_result(entry)
    table = result.wide() if result else entry.arrow
    yield table.column_names, rows_of(table)
    if not isinstance(result, QueryResult):
        return
    request, days, earlier = result.facts.request, result.facts.days, result.facts.earlier_days
    shown = result.details or result.totals
    if summary := [name for name in table.column_names if name.endswith(("mean", "group_count"))]:
        yield summary, list(set(rows_of(table.select(summary))))
    if shown and days and earlier and len(request.metrics) == 1:
        rows = [
            tuple(map(cell_of, (day, *result.labels_of(row).values(), row.get(name))))
            for name, day in (("previous_value", earlier[0]), ("metric_value", days[0]))
            for row in shown
        ]
        yield [""] * len(rows[0]), rows
