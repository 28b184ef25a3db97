"""The body of a streamed reply: it reads ahead, repairs the events, and judges the ending."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import httpx2

from greenbook.agent.models.stream.sse import Event, EventParser
from greenbook.agent.models.stream.text import SplitCharacters, join_text_events
from greenbook.agent.models.stream.tool_calls import ToolCalls
from greenbook.agent.models.stream.usage import UsageTotal

_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")
# The SDK and pydantic-ai spend about 0.4 ms on each event, however little text it holds. When this
# many are waiting, their text is joined.
_MAX_BACKLOG = 24
# A connection can be used again only if its body was read to the end, just after the last event.
_SECONDS_TO_END_BODY = 0.25


class StreamEndedEarly(httpx2.RemoteProtocolError):
    """The SDKs take any clean close for the end of a reply, and hide whether `[DONE]` came."""


class RepairedBody(httpx2.AsyncByteStream):
    """A reply is complete if its events say so, however the connection ends."""

    def __init__(self, response: httpx2.Response) -> None:
        self._response = response
        self._reader: asyncio.Task[None] | None = None
        self._waiting: list[Event] = []
        self._arrived = asyncio.Event()
        self._error: Exception | None = None
        self._tool_calls = ToolCalls()
        self._characters = SplitCharacters()
        self._usage = UsageTotal()
        self._has_events = False
        self._is_complete = False  # the model has stopped, though usage may follow
        self._has_ended = False  # nothing follows

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self._reader = self._reader or asyncio.create_task(self._read_ahead())
        while self._waiting or not self._has_ended:
            await self._arrived.wait()
            self._arrived.clear()
            events, self._waiting = self._waiting, []
            if len(events) >= _MAX_BACKLOG:
                events = join_text_events(events)
            yield b"".join(event.encode() for event in events)
        if self._error and not self._is_complete:
            raise self._error

    async def aclose(self) -> None:
        try:
            if self._reader and self._has_ended and not self._reader.done():
                await asyncio.wait([self._reader], timeout=_SECONDS_TO_END_BODY)
        finally:
            if self._reader:
                self._reader.cancel()
            self._end(StreamEndedEarly("the stream was closed"))
            await self._response.aclose()

    async def _read_ahead(self) -> None:
        parser = EventParser()
        try:
            try:
                async for chunk in self._response.aiter_bytes():
                    self._take(parser.feed(chunk))
            finally:
                self._take(parser.finish())
        except Exception as error:
            self._end(error)
        else:
            # A body with no events, such as a web page, is for the SDK to report as no reply.
            early = StreamEndedEarly("the stream ended with no finish event")
            self._end(early if self._has_events else None)

    def _take(self, events: list[Event]) -> None:
        for event in events:
            if self._has_ended:
                return
            self._has_events = True
            self._arrived.set()
            if isinstance(event.data, dict):
                self._tool_calls.repair(event.data)
                self._characters.repair(event)
                self._is_complete = self._is_complete or _gives_stop_reason(event.data)
            self._waiting += self._usage.counted_once(event)
            if _is_last(event):
                self._is_complete = True
                self._end(None)

    def _end(self, error: Exception | None) -> None:
        if not self._has_ended:
            self._waiting += self._usage.release()
            self._has_ended, self._error = True, error
            self._arrived.set()


def _is_last(event: Event) -> bool:
    return event.data.get("type") in _LAST_EVENTS if isinstance(event.data, dict) else event.is_done


def _gives_stop_reason(data: dict[str, Any]) -> bool:
    match data:
        case {"choices": [{"finish_reason": reason}, *_]} | {"delta": {"stop_reason": reason}}:
            return bool(reason)
        case _:
            return False
