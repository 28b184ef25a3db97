"""Repairs the text in a stream's events, for every provider's API."""

from collections.abc import Hashable
from typing import Any

from greenbook.agent.models.stream.sse import Event

_TEXT_FIELDS = ("content", "text", "thinking", "reasoning", "reasoning_content")
_INCIDENTAL_FIELDS = ("obfuscation", "sequence_number", "created")
_INDEX_FIELDS = ("index", "output_index")


class SplitCharacters:
    """Puts together a character, such as an emoji, whose UTF-16 halves came in two deltas.

    A first half waits for the next delta of the same field. A half that turns out to have no
    partner becomes U+FFFD, or is dropped if nothing follows it.
    """

    def __init__(self) -> None:
        self._first_halves: dict[Hashable, str] = {}

    def repair(self, event: Event) -> None:
        if event.has_surrogates or self._first_halves:
            self._repaired(event.data, ())

    def _repaired(self, value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, list):
            return [self._repaired(item, path) for item in value]
        if isinstance(value, dict):
            indexes = [str(value[key]) for key in _INDEX_FIELDS if key in value]
            for key, item in value.items():
                value[key] = self._repaired(item, (*path, *indexes, key))
        elif isinstance(value, str):
            text = self._first_halves.pop(path, "") + value
            if "delta" in path and "\ud800" <= text[-1:] <= "\udbff":
                text, self._first_halves[path] = text[:-1], text[-1]
            return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        return value


def join_text_events(events: list[Event]) -> list[Event]:
    """Joins neighbouring events that are alike in all but their text."""
    joined: list[Event] = []
    runs: list[tuple[dict[str, Any], str, list[str]]] = []
    previous = None
    for event in events:
        if isinstance(event.data, str) or not (field := _text_field(event.data)):
            joined.append(event)
            previous = None
            continue
        holder, key = field
        text, holder[key] = holder[key], ""
        essentials = {k: v for k, v in event.data.items() if k not in _INCIDENTAL_FIELDS}
        if previous == (event.name, key, essentials):
            runs[-1][2].append(text)
        else:
            joined.append(event)
            runs.append((holder, key, [text]))
            previous = (event.name, key, essentials)
    for holder, key, texts in runs:
        holder[key] = "".join(texts)
    return joined


def _text_field(data: dict[str, Any]) -> tuple[dict[str, Any], str] | None:
    """The object and key that hold an event's text, if text is all that the event adds."""
    match data:
        case {"logprobs": [_, *_]} | {"choices": [{"logprobs": dict()}]}:
            pass
        case {"type": "response.output_text.delta", "delta": str()}:
            return data, "delta"
        case {"choices": [{"delta": dict(delta)}]} | {"delta": dict(delta)}:
            filled = [key for key, value in delta.items() if value and key not in ("type", "role")]
            if len(filled) == 1 and filled[0] in _TEXT_FIELDS and isinstance(delta[filled[0]], str):
                return delta, filled[0]
    return None
