"""The check that each figure of a narrative traces to a result: see docs/number-check.md."""

from greenbook.bots.query.figures.check import unchecked_figures

__all__ = ["unchecked_figures"]
