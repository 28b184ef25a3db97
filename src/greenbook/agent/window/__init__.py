"""Memory beyond the context window."""

from greenbook.agent.window.capability import Window

__all__ = ["Window"]
