"""Checks that each figure in a model's reply traces to a result. See docs/number-check.md.

Start at `check.check_reply`. For each figure it works out which rows the words are about,
computes the amounts that those rows support, and accepts the figure if one of them rounds to it.

Terms:
    figure     A number as the text writes it, with its precision and form: "$2.3K", "twice".
    clause     A figure with the words around it.
    label      A dimension's value in a row, such as the country UK.
    mention    Words that name a label, a period, a metric or a column.
    focus      The labels and periods that a clause names.
    subjects   The rows that a figure may be about.
    amount     A number that the rows support: a cell, a difference, a share or a sum.
    reference  A number from elsewhere: a return of the user's tool, or a target in the question.

Files:
    visible, parsing, dates, mentions, clauses  Read the text.
    index, subjects                             Find the rows.
    amounts, row_cells, tracing                 Match a figure to the rows.
    counts, repeats                             Accept counts, and numbers that were asked about.
    references, attribution                     Accept references.
    ranks                                       Check "the most" and "the least".

The words for a change or a comparison are in `clauses.py`, and those that describe a row, such as
"highest", are in `subjects.py`. After adding one, measure with benchmarks/figures.py.
"""

from greenbook.bots.query.figures.check import check_reply, results_drawn_on
from greenbook.bots.query.figures.faults import Fault, without_faults

__all__ = ["Fault", "check_reply", "results_drawn_on", "without_faults"]
