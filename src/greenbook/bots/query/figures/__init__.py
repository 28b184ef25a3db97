"""Checks that each figure in a model's reply traces to a result. See docs/asking.md.

tables, grid             Every source as rows with labels, a period and named values.
visible, mentions, cues  The reply's sentences, and its words for rows, dates and comparisons.
claims                   Each figure with the row, dates and column that it is given for.
focus, parts, amounts    The rows that a claim is about, and the numbers that they support.
counts, ranks            "8 countries", "the highest" and "the lowest".
check, faults            The verdicts with their reasons, and a reply without what failed.

After a change, measure with benchmarks/figures.py.
"""

from greenbook.bots.query.figures.check import check_reply, results_drawn_on
from greenbook.bots.query.figures.faults import Fault, without_faults
from greenbook.bots.query.figures.tables import Column, Row, Table

__all__ = ["Column", "Fault", "Row", "Table", "check_reply", "results_drawn_on", "without_faults"]
