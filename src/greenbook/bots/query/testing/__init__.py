"""Asks QueryBot a file of questions, and marks each result against the true one."""

from greenbook.bots.query.testing.asking import Mark, Marked, ask_all
from greenbook.bots.query.testing.questions import Question, read_questions
from greenbook.bots.query.testing.truth import RunSql, over_catalog

__all__ = ["Mark", "Marked", "Question", "RunSql", "ask_all", "over_catalog", "read_questions"]
