"""Asks each question of a new QueryBot, and marks the stored result against the question's SQL."""

import math
from dataclasses import dataclass
from datetime import date
from enum import Enum

from benchmarks.questions.sets import Question
from greenbook import Chat, ConnectionManager, QueryBot, SpecCache
from greenbook.agent import MemoryStore, Status
from greenbook.data.result import QueryResult


class Mark(Enum):
    right = "Right"
    wrong = "Wrong"
    rightly_refused = "Refused, as it must be"
    asked_back = "Asked back, but has an answer"
    refused = "Refused, but has an answer"
    error = "Error"


@dataclass(frozen=True)
class Marked:
    question: Question
    mark: Mark
    used_model: bool
    said: str


def run(questions, model, *, direct=True):
    specs = SpecCache.from_folder(questions.catalog)
    with ConnectionManager.for_catalog(questions.catalog) as connections:
        bot = QueryBot(model, specs, connections, direct=direct, today=questions.today, ibis=False)
        for number, question in enumerate(questions.questions):
            chat = Chat(bot, str(number), MemoryStore())
            if question.after:
                chat.send_sync(question.after)
            response = chat.send_sync(question.ask)
            result_id = response.payload and response.payload.primary_result_id
            result = QueryResult.of(chat.results.get(result_id)) if result_id else None
            mark = mark_of(question, response, result, questions.database)
            said = response.narrative or response.reason
            yield Marked(question, mark, response.trace.usage.requests > 0, said)


def mark_of(question, response, result, database):
    if response.status is Status.refused:
        if not question.sql:
            return Mark.rightly_refused
        return Mark.asked_back if response.payload.choices else Mark.refused
    if response.status is Status.error:
        return Mark.error
    if not question.sql or not result:
        return Mark.wrong
    is_right = _has_values if question.values else _has_rows
    return Mark.right if is_right(question, result, database) else Mark.wrong


def _has_rows(question, result, database):
    left = [(_labels(r, result), r.get(question.column)) for r in result.details or result.totals]
    for *labels, number in database.execute(question.sql).fetchall():
        wanted = {str(label)[:10] if isinstance(label, date) else label for label in labels}
        same = [row for row in left if row[0] == wanted and _is_close(row[1], number)]
        if not same:
            return False
        left.remove(same[0])
    return question.at_least or not left


def _has_values(question, result, database):
    """For a set that lists only numbers: one column must hold just those, to the cent."""
    rows, wanted = result.details or result.totals, sorted(question.values)
    columns = [[row.get(name) for row in rows] for name in ("metric_value", "share", "change")]
    columns += [[rows[0].get(name)] for name in ("mean", "group_count")] if rows else []
    columns += [[rows[0]["metric_value"], rows[0].get("previous_value")]] if len(rows) == 1 else []
    return any(
        None not in column
        and len(column) == len(wanted)
        and all(abs(a - b) < 0.006 for a, b in zip(sorted(column), wanted, strict=True))
        for column in columns
    )


def _labels(row, result):
    period = [] if row["period_type"] == "all_time" else [(row["period_start_date"] or "")[:10]]
    return {*period, *result.labels_of(row).values()}


def _is_close(value, number):
    return value is number if None in (value, number) else math.isclose(value, number, rel_tol=1e-9)
