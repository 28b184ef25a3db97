"""Rewrites the streamed tool calls of compatible servers into the form that OpenAI sends."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4


@dataclass
class _Call:
    position: int
    given_index: int | None
    given_id: str
    name: str = ""
    arguments: str = ""

    @property
    def is_complete(self) -> bool:
        try:
            return self.arguments.rstrip().endswith("}") and json.loads(self.arguments) is not None
        except ValueError:
            return False

    def is_followed_by(self, id: str, name: str, arguments: str) -> bool:
        """Whether a delta with this call's index begins another call."""
        if not name or not self.name:
            return False
        if id and self.given_id and id != self.given_id:
            # Some servers make up a new id for every delta of one call.
            return name != self.name or self.is_complete or not (self.arguments or arguments)
        if name != self.name:
            return self.is_complete  # else it is the rest of the name
        return not id and self.is_complete and bool(arguments.strip())


class ToolCalls:
    def __init__(self) -> None:
        self._calls: list[_Call] = []

    def repair(self, data: dict[str, Any]) -> None:
        match data:
            case {"choices": [{"delta": {"tool_calls": list(pieces)}}, *_]}:
                with suppress(TypeError, AttributeError):  # malformed, so it is the SDK's to judge
                    pieces[:] = [self._repaired(piece) for piece in pieces]

    def _repaired(self, piece: dict[str, Any]) -> dict[str, Any]:
        function = piece.get("function") or {}
        index, id = piece.get("index"), str(piece.get("id") or "")
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        repaired = {key: value for key, value in piece.items() if key != "id"}
        call = self._find(index, id)
        if call is None or call.is_followed_by(id, name, arguments):
            is_usable = id and all(id != other.given_id for other in self._calls)
            repaired |= {"id": id if is_usable else f"call_{uuid4().hex[:24]}", "type": "function"}
            call = _Call(len(self._calls), index, id)
            self._calls.append(call)
        if name == call.name:
            name = ""
        if arguments == call.arguments and call.is_complete:
            arguments = ""
        call.name += name
        call.arguments += arguments
        function = {"name": name or None, "arguments": arguments}
        return repaired | {"index": call.position, "function": function}

    def _find(self, index: int | None, id: str) -> _Call | None:
        candidates = [call for call in self._calls if index is None or call.given_index == index]
        found = [call for call in candidates if id and call.given_id == id] or candidates
        return found[-1] if found else None
