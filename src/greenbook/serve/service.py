"""What the three protocols share: the bot, its chats, and the turns that are running."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine, Mapping
from contextlib import aclosing, closing
from contextvars import copy_context
from typing import Any, TypeVar, cast
from urllib.parse import quote

from pydantic_ai.exceptions import UserError
from starlette.requests import Request
from starlette.types import Receive

from greenbook.agent import (
    Bot,
    BotEvent,
    BotResponse,
    Chat,
    ChatStore,
    Ending,
    PendingCall,
    RunTrace,
    Status,
    TextDelta,
    open_store,
)
from greenbook.bots.answer_parts import DataBot
from greenbook.bots.tables import answer_table
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.host import hides_errors, may_read_rows
from greenbook.core.scope import Scope, active_scope
from greenbook.core.text.markdown import markdown_table
from greenbook.serve.bodies import disconnection, read_body
from greenbook.serve.errors import HttpError
from greenbook.serve.policy import Policy, logger

T = TypeVar("T")
Event = BotEvent | BotResponse[Any]

MAX_TURNS = 128
CHAT_ID = r"[A-Za-z0-9_.:@-]{1,200}"
_TABLE_ROWS = 50
_STOPPING = "The server is stopping. What was said is kept."


class Service:
    def __init__(
        self,
        bot: Bot[Any],
        store: ChatStore | str | os.PathLike[str],
        *,
        max_turns: int = MAX_TURNS,
        policy: Policy | None = None,
        allow_sql: bool = False,
        chat_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.allows_sql = allow_sql
        self.bot, self._max_turns, self.policy = bot, max_turns, policy or Policy()
        self.store = open_store(store)
        self._chat_options = dict(chat_options or {})
        if reserved := self._chat_options.keys() & {"approve", "owns_bot", "id", "store"}:
            raise InputError(f"The server sets a chat's {min(reserved)}. Leave it out.")
        self._tasks: set[asyncio.Task[Any]] = set()
        self._is_stopping = False
        self.data_bot = cast("DataBot", bot) if hasattr(bot, "answer_parts") else None

    def chat(
        self,
        chat_id: str | None,
        store: ChatStore | None = None,
        *,
        scope: Scope | None = None,
        instructions: str = "",
        can_ask: bool = False,
        capabilities: tuple[Any, ...] = (),
    ) -> Chat[Any]:
        """Unless the client `can_ask` its user, a tool that asks first is denied."""
        own = self._chat_options
        options: dict[str, Any] = own | {
            "instructions": "\n\n".join(filter(None, [own.get("instructions"), instructions])),
            "capabilities": [*own.get("capabilities", ()), *capabilities],
            "approve": None if can_ask else _deny,
            "keeps_pending": bool(self.policy.may_approve or own.get("keeps_pending")),
            "scope": scope or own.get("scope"),
        }
        return Chat(self.bot, chat_id, self.store if store is None else store, **options)

    async def scope_of(self, request: Request) -> Scope | None:
        return await self.policy.scope_of(await self.policy.user_of(request))

    async def chat_of(self, request: Request) -> Chat[Any]:
        """The sender's chat that the request's path names."""
        user = await self.policy.user_of(request)
        chat_id = stored_id(user, request.path_params.get("chat", ""))
        return self.chat(chat_id, scope=await self.policy.scope_of(user))

    async def admit(self, request: Request) -> tuple[str | None, bytes]:
        """The sender and the body of a request for a turn. A full server reads no body."""
        user = await self.policy.user_of(request)
        self._check_room()
        return user, await read_body(request)

    def _check_room(self) -> None:
        """Past the limit, a turn is refused and not queued."""
        if self._is_stopping:
            raise HttpError(503, _STOPPING)
        if len(self._tasks) >= self._max_turns:
            message = f"The server is at its limit of {self._max_turns} turns at once. Try again."
            raise HttpError(429, message, {"Retry-After": "1"})

    def start(self, work: Coroutine[Any, Any, T], scope: Scope | None = None) -> "asyncio.Task[T]":
        try:
            self._check_room()
        except HttpError:
            work.close()
            raise
        context = copy_context()
        context.run(may_read_rows.set, self.allows_sql)
        context.run(hides_errors.set, not self.policy.allow_details)
        # For MCP's tools and the page, which read the catalog outside any chat.
        context.run(active_scope.set, scope or self._chat_options.get("scope"))
        task = asyncio.create_task(work, context=context)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def stop(self) -> None:
        self._is_stopping = True
        await self.interrupt()

    async def interrupt(self) -> None:
        """End every turn, and wait until each is saved."""
        for task in self._tasks:
            cancel_once(task)
        if self._tasks:
            await asyncio.wait(self._tasks)


class RunningTurn:
    """A turn in a task of its own. It ends early if its client disconnects or the server stops."""

    def __init__(
        self, service: Service, events: AsyncGenerator[Event, None], receive: Receive
    ) -> None:
        self._events: asyncio.Queue[Event] = asyncio.Queue()
        self._policy = service.policy
        self._task = service.start(self._run(events))
        self._watcher = asyncio.create_task(self._watch(receive))
        self._task.add_done_callback(self._end)

    async def next_events(self) -> list[Event]:
        """All that have piled up, and at least one. A turn's last is always a response."""
        events = [await self._events.get()]
        while not self._events.empty():
            events.append(self._events.get_nowait())
        return events

    def cancel(self) -> None:
        cancel_once(self._task)

    async def _run(self, events: AsyncGenerator[Event, None]) -> BotResponse[Any]:
        async with aclosing(events):
            async for event in events:
                if isinstance(event, BotResponse):
                    response = event
                else:
                    self._events.put_nowait(event)
        return response

    async def _watch(self, receive: Receive) -> None:
        await disconnection(receive)
        self.cancel()

    def _end(self, task: "asyncio.Task[BotResponse[Any]]") -> None:
        self._watcher.cancel()
        if task.cancelled():
            response = _failure(_STOPPING, Ending.INTERRUPTED)
        elif error := task.exception():
            ending = Ending.BAD_INPUT if isinstance(error, InputError) else Ending.FAILED
            response = _failure(reason_for(error), ending).model_copy(update={"exception": error})
        else:
            response = task.result()
        self._events.put_nowait(self._policy.shown(response))


async def with_table(
    chat: Chat[Any], events: AsyncIterator[Event], *, is_wanted: bool = True
) -> AsyncGenerator[Event, None]:
    """A chat's events, with the answer's table as Markdown after its text."""
    async with aclosing(cast("AsyncGenerator[Event, None]", events)):
        async for event in events:
            if (
                is_wanted
                and isinstance(event, BotResponse)
                and (table := await table_text(chat, event))
            ):
                yield TextDelta(table)
            yield event


async def table_text(chat: Chat[Any], response: BotResponse[Any]) -> str:
    if not getattr(response.payload, "primary_result_id", None):
        return ""
    table = await asyncio.to_thread(lambda: answer_table(response, chat.results, _TABLE_ROWS))
    if not table:
        return ""
    cut = f"\n\nThese are the first {len(table.rows)} of {table.row_count:,} rows."
    is_cut = len(table.rows) < table.row_count
    return f"\n\n{markdown_table(table.headings, table.rows)}{cut * is_cut}"


def stored_id(user: str | None, chat_id: str) -> str:
    """Neither part can hold a slash, so no user can spell another's id."""
    if not re.fullmatch(CHAT_ID, chat_id):
        raise InputError("A chat's id has 1 to 200 letters, digits or any of _ . : @ -")
    return chat_id if user is None else f"{quote(user, safe='', errors='surrogatepass')}/{chat_id}"


def turn_count(store: ChatStore, chat_id: str) -> int:
    """Unlike `Chat.turns`, this reads no turn from a logbook."""
    with closing(store.load(chat_id)) as saved:
        return len(saved.turns)


def failure_of(response: BotResponse[Any]) -> str | None:
    """Why there is no answer. A refusal is an answer, and so is one cut at the output limit."""
    has_failed = response.status is Status.error and response.ending is not Ending.OUTPUT_LIMIT
    return (response.reason or "The bot gave no answer.") if has_failed else None


def reason_for(error: BaseException) -> str:
    """The text of an unexpected error may hold anything, so only the log gets it."""
    if isinstance(error, GreenbookError | UserError):
        return str(error)
    logger.error("A request failed", exc_info=error)
    return f"The server failed with {type(error).__name__}. Its log says more."


def cancel_once(task: "asyncio.Task[Any]") -> None:
    """A second cancellation would interrupt the saving that follows the first."""
    if not task.cancelling():
        task.cancel()


def _failure(reason: str, ending: Ending) -> BotResponse[Any]:
    return BotResponse(
        status=Status.error, narrative="", trace=RunTrace(), reason=reason, ending=ending
    )


async def _deny(call: PendingCall) -> str:
    return "It needs approval, which this client cannot give. Tell the user that it did not run."
