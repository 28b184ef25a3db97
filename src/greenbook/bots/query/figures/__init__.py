"""The check that every figure in a narrative traces to a result. docs/number-check.md has the rule."""

from greenbook.bots.query.figures.check import unchecked_figures

__all__ = ["unchecked_figures"]
