"""Compatible servers split a streamed tool call in many ways. This makes them OpenAI's way."""

import json
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import httpx2


async def mend_tool_calls(response: httpx2.Response) -> None:
    streamed = "event-stream" in response.headers.get("content-type", "")
    if not (streamed and response.request.url.path.endswith("/chat/completions")):
        return
    read = response.aiter_bytes

    async def mended(*arguments: Any, **options: Any) -> AsyncIterator[bytes]:
        calls, rest = _Calls(), b""
        async for chunk in read(*arguments, **options):
            data = rest + chunk
            end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            data, rest = data[:end], data[end:]
            if b'"tool_calls"' in data:
                data = b"".join(map(calls.mend_line, data.splitlines(keepends=True)))
            yield data
        yield calls.mend_line(rest)

    response.aiter_bytes = mended  # type: ignore[method-assign, assignment]


@dataclass
class _Call:
    position: int
    given_index: int | None
    given_id: str
    name: str = ""
    arguments: str = ""

    @property
    def is_whole(self) -> bool:
        try:
            return self.arguments.rstrip().endswith("}") and json.loads(self.arguments) is not None
        except ValueError:
            return False

    def is_followed_by(self, id: str, name: str, arguments: str) -> bool:
        """Whether a delta in this call's place begins another call."""
        if not name or not self.name:
            return False
        if id and self.given_id and id != self.given_id:
            # Some servers make up a new id for every delta of one call.
            return name != self.name or self.is_whole or not (self.arguments or arguments)
        if name != self.name:
            return self.is_whole  # else it is the rest of the name
        return not id and self.is_whole and bool(arguments.strip())


class _Calls:
    def __init__(self) -> None:
        self._calls: list[_Call] = []

    def mend_line(self, line: bytes) -> bytes:
        if not line.startswith(b"data:") or b'"tool_calls"' not in line:
            return line
        try:
            event = json.loads(line[5:])
            delta = event["choices"][0]["delta"]
            delta["tool_calls"] = [self._mend(piece) for piece in delta["tool_calls"]]
        except (ValueError, LookupError, TypeError, AttributeError):
            return line  # not a tool call's delta, so it is the SDK's to judge
        return b"data: " + json.dumps(event).encode() + line[len(line.rstrip(b"\r\n")) :]

    def _mend(self, piece: dict[str, Any]) -> dict[str, Any]:
        function = piece.get("function") or {}
        index, id = piece.get("index"), str(piece.get("id") or "")
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        mended = {key: value for key, value in piece.items() if key != "id"}
        call = self._find(index, id)
        if call is None or call.is_followed_by(id, name, arguments):
            is_usable = id and all(id != other.given_id for other in self._calls)
            mended |= {"id": id if is_usable else f"call_{uuid4().hex[:24]}", "type": "function"}
            call = _Call(len(self._calls), index, id)
            self._calls.append(call)
        if name == call.name:
            name = ""
        if arguments == call.arguments and call.is_whole:
            arguments = ""
        call.name += name
        call.arguments += arguments
        function = {"name": name or None, "arguments": arguments}
        return mended | {"index": call.position, "function": function}

    def _find(self, index: int | None, id: str) -> _Call | None:
        placed = [call for call in self._calls if index is None or call.given_index == index]
        found = [call for call in placed if id and call.given_id == id] or placed
        return found[-1] if found else None
