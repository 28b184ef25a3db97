"""Asks each question of a new QueryBot, and marks the stored result against the question's SQL."""

import math
from dataclasses import dataclass
from datetime import date
from enum import Enum

from benchmarks.questions.sets import Question
from greenbook import QueryBot, SpecCache
from greenbook.agent import Status
from greenbook.bots.query.finding import Finding, parts_of


class Mark(Enum):
    right = "Right"
    wrong = "Wrong"
    rightly_refused = "Refused, as it must be"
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
    for question in questions.questions:
        bot = QueryBot(model, specs, direct=direct, today=questions.today, ibis=False)
        if question.after:
            bot.chat_sync(question.after)
        response = bot.chat_sync(question.ask)
        result_id = response.payload and response.payload.primary_result_id
        finding = Finding.of(bot.store.get(result_id)) if result_id else None
        mark = mark_of(question, response.status, finding, questions.database)
        said = response.narrative or response.reason
        yield Marked(question, mark, response.trace.usage.requests > 0, said)


def mark_of(question, status, finding, database):
    if status is Status.refused:
        return Mark.refused if question.sql else Mark.rightly_refused
    if status is Status.error:
        return Mark.error
    if not question.sql or not finding:
        return Mark.wrong
    left = [(_labels(row), row.get(question.column)) for row in finding.details or finding.totals]
    for *labels, number in database.execute(question.sql).fetchall():
        wanted = {str(label)[:10] if isinstance(label, date) else label for label in labels}
        same = [row for row in left if row[0] == wanted and _is_close(row[1], number)]
        if not same:
            return Mark.wrong
        left.remove(same[0])
    return Mark.right if question.at_least or not left else Mark.wrong


def _labels(row):
    period = [] if row["period_type"] == "all_time" else [(row["period_start_date"] or "")[:10]]
    return {*period, *parts_of(row).values()}


def _is_close(value, number):
    return value is number if None in (value, number) else math.isclose(value, number, rel_tol=1e-9)
