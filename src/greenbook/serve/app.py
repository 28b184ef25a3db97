"""The ASGI app."""

import asyncio
import inspect
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from greenbook.agent import Bot, Chat, ChatStore
from greenbook.core.errors import GreenbookError, InputError
from greenbook.serve import ag_ui, completions, saved
from greenbook.serve.errors import HttpError
from greenbook.serve.guard import LOOPBACK_HOSTS, MAX_BODY_BYTES, Guard, is_loopback_host, read_body
from greenbook.serve.service import MAX_TURNS, Service, stored_id

UserHook = Callable[[Request], str | Awaitable[str | None] | None]
_PATHS = "POST /v1/chat/completions, GET /v1/models, POST /ag-ui and GET /chats/ID"


class BotApp:
    """A bot as an ASGI app, which speaks OpenAI's chat API and AG-UI."""

    def __init__(
        self,
        bot: Bot[Any],
        store: ChatStore | str | os.PathLike[str],
        *,
        user: UserHook | None = None,
        deps: Callable[[Any], object] | None = None,
        token: str | None = None,
        hosts: Sequence[str] = LOOPBACK_HOSTS,
        origins: Sequence[str] = (),
        name: str = "greenbook",
        max_turns: int = MAX_TURNS,
        max_body_bytes: int = MAX_BODY_BYTES,
        allow_sql: bool = False,
        **chat_options: Any,
    ) -> None:
        """`user` says who sent a request, or gives None to refuse it. Each has their own chats.

        `deps` turns that user into what tools get as `ctx.deps`. `chat_options` go to each `Chat`.
        `allow_sql` lets a QueryBot read the rows of the tables that list `columns`.
        """
        if isinstance(hosts, str) or isinstance(origins, str):
            raise InputError("Give hosts and origins as lists.")
        if token is None and user is None and not all(map(is_loopback_host, hosts)):
            raise InputError("A host that is not loopback needs token= or user=.")
        self._service = Service(
            bot,
            store,
            max_turns=max_turns,
            deps=deps,
            allow_sql=allow_sql,
            chat_options=chat_options,
        )
        self._service.chat(None)  # a mistake in the options shows now
        self._user_hook, self._name, self._max_body_bytes = user, name, max_body_bytes
        routes = [
            Route("/v1/models", self._models),
            Route("/v1/models/{name:path}", self._models),
            Route("/v1/chat/completions", self._complete, methods=["POST"]),
            Route("/ag-ui", self._run, methods=["POST"]),
            Route("/chats/{chat}", self._transcript),
            Route("/chats/{chat}/results/{result}", self._download),
        ]
        handlers = dict.fromkeys((GreenbookError, HTTPException), _error_response)
        app = Starlette(routes=routes, exception_handlers=handlers, lifespan=self._lifespan)
        self._app = Guard(
            app, token=token, hosts=hosts, origins=origins, max_body_bytes=max_body_bytes
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    async def stop(self) -> None:
        """Interrupt the running turns, wait until each is saved, and refuse any more."""
        await self._service.stop()

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        yield
        await self._service.interrupt()

    async def _models(self, request: Request) -> Response:
        await self._user(request)
        model = {"id": self._name, "object": "model", "created": 0, "owned_by": "greenbook"}
        return JSONResponse(model if request.path_params else {"object": "list", "data": [model]})

    async def _complete(self, request: Request) -> Response:
        user, body = await self._user(request), await self._body(request)
        return await completions.complete(self._service, self._name, user, body, request.receive)

    async def _run(self, request: Request) -> Response:
        user, body = await self._user(request), await self._body(request)
        return await ag_ui.run(self._service, user, body, request.receive)

    async def _transcript(self, request: Request) -> Response:
        return await asyncio.to_thread(saved.transcript, await self._chat(request))

    async def _download(self, request: Request) -> Response:
        result_id, form = request.path_params["result"], request.query_params.get("format", "csv")
        return await asyncio.to_thread(saved.download, await self._chat(request), result_id, form)

    async def _body(self, request: Request) -> bytes:
        self._service.check_room()
        return await read_body(request, self._max_body_bytes)

    async def _chat(self, request: Request) -> Chat[Any]:
        return self._service.chat(stored_id(await self._user(request), request.path_params["chat"]))

    async def _user(self, request: Request) -> str | None:
        if not (hook := self._user_hook):
            return None
        is_async = inspect.iscoroutinefunction(hook)
        found = hook(request) if is_async else await run_in_threadpool(hook, request)
        user = await found if inspect.isawaitable(found) else found
        if user is None or user == "":
            raise HttpError(401, "The server does not know who is asking. Sign in.")
        if not isinstance(user, str):
            raise TypeError(f"The user hook must give a str or None, not {type(user).__name__}.")
        return user


async def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, GreenbookError):
        return HttpError.of(error).response()
    assert isinstance(error, HTTPException)  # from the router, or from the user hook
    advice = f" This server has {_PATHS}." * (error.status_code in (404, 405))
    message = f"{str(error.detail).rstrip('.')}.{advice}"
    return HttpError(error.status_code, message, error.headers).response()
