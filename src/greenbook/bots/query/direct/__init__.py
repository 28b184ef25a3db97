"""Plain questions, read by code. docs/plain-questions.md says which."""

from greenbook.bots.query.direct.examples import examples
from greenbook.bots.query.direct.reading import Unclear, understand

__all__ = ["Unclear", "examples", "understand"]
