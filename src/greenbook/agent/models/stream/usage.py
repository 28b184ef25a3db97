"""Usage in a stream. pydantic-ai adds up every report, but many servers send running totals."""

from typing import Any

from greenbook.agent.models.stream.sse import Event


class UsageTotal:
    """Holds back the usage in chat completion chunks, and reports it once, at the end."""

    def __init__(self) -> None:
        self._report: Event | None = None
        self._total: dict[str, Any] = {}

    def counted_once(self, event: Event) -> list[Event]:
        """Returns the events to pass on instead of this one."""
        data = event.data if isinstance(event.data, dict) else {}
        if event.is_done or data.get("error"):
            return [*self.release(), event]  # the SDK reads no further
        match data:
            case {"choices": _, "usage": dict(usage)}:
                self._add(usage)
                self._report = Event(event.name, {**data, "choices": [], "usage": self._total})
                data["usage"] = None
            case {"type": "response.created" | "response.in_progress", "response": dict(response)}:
                response["usage"] = None  # the last event has the total
        return [event]

    def release(self) -> list[Event]:
        report, self._report = self._report, None
        return [report] if report else []

    def _add(self, usage: dict[str, Any]) -> None:
        """A report that counts the prompt is a total. Any other counts its own chunk's tokens."""
        if usage.get("prompt_tokens") or not self._total:
            self._total = usage
            return
        for key, value in usage.items():
            earlier = self._total.get(key)
            if isinstance(value, int) and isinstance(earlier, int):
                self._total[key] = earlier + value
            elif value:
                self._total[key] = value
