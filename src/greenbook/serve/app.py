"""The ASGI app."""

import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from pydantic_ai import UsageLimits
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from greenbook.agent import Bot, BotResponse, ChatStore, ScopeError, Tools
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.scope import checked_scope
from greenbook.serve import ag_ui, approvals, chat_list, completions, markdown, page_files, saved
from greenbook.serve.bodies import MAX_BODY_BYTES
from greenbook.serve.errors import NO_CHAT, HttpError
from greenbook.serve.guard import LOOPBACK_HOSTS, Guard, is_loopback_host
from greenbook.serve.policy import (
    FAILED,
    ApprovalHook,
    PerUser,
    Policy,
    UserHook,
    is_clients_mistake,
    logger,
)
from greenbook.serve.service import MAX_TURNS, Service

_PATHS = "a page at /, POST /v1/chat/completions, GET /v1/models, POST /ag-ui and GET /chats"


class BotApp:
    """A bot as an ASGI app, with a chat page, OpenAI's chat API and AG-UI."""

    def __init__(
        self,
        bot: Bot[Any],
        store: ChatStore | str | os.PathLike[str],
        *,
        user: UserHook | None = None,
        scope: PerUser[Mapping[str, object]] = None,
        deps: PerUser[object] = None,
        tools: PerUser[Tools] = None,
        usage_limits: PerUser[UsageLimits] = None,
        may_approve: ApprovalHook | None = None,
        allow_edits: bool = False,
        allow_details: bool | None = None,
        allow_system: bool = True,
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

        `scope`, `deps`, `tools` and `usage_limits` are values, or functions of that user.
        `may_approve(user, owner, call)` says who may answer a call that waits in the owner's chat.
        `allow_edits` lets an approval change the call's arguments.
        `allow_details` sends tools' results and errors' own text. With `user`, it is off.
        `allow_system=False` refuses a client's system message. `chat_options` go to each `Chat`.
        `allow_sql` lets a QueryBot read the rows of the tables that list `columns`.
        """
        if isinstance(hosts, str) or isinstance(origins, str):
            raise InputError("Give hosts and origins as lists.")
        if token is None and user is None and not all(map(is_loopback_host, hosts)):
            raise InputError("A host that is not loopback needs token= or user=.")
        if may_approve and not user:
            raise InputError("may_approve= needs user=, which says who is answering.")
        if not callable(tools):
            chat_options["tools"], tools = tools, None
        policy = Policy(
            user,
            scope if callable(scope) else checked_scope(scope),
            *(deps, tools, usage_limits, may_approve),
            allow_edits=allow_edits,
            allow_details=user is None if allow_details is None else allow_details,
            allow_system=allow_system,
        )
        self._service = service = Service(
            bot,
            store,
            max_turns=max_turns,
            policy=policy,
            allow_sql=allow_sql,
            chat_options=chat_options,
        )
        service.chat(None)  # a mistake in the options shows now

        def route(method: str, path: str, handler: Callable[..., Any], *more: object) -> Route:
            return Route(path, partial(handler, service, *more), methods=[method])

        routes = [
            *page_files.ROUTES,
            Route("/about", self._about),
            route("POST", "/markdown", markdown.render),
            route("GET", "/v1/models", completions.models, name),
            route("GET", "/v1/models/{name:path}", completions.models, name),
            route("POST", "/v1/chat/completions", completions.complete, name),
            route("POST", "/ag-ui", ag_ui.run),
            route("GET", "/chats", chat_list.page),
            route("DELETE", "/chats", chat_list.delete_all),
            # The router would redirect this to /chats, and an empty id would delete every chat.
            route("DELETE", "/chats/", chat_list.delete),
            route("GET", "/chats/{chat}", saved.transcript),
            route("PATCH", "/chats/{chat}", chat_list.rename),
            route("DELETE", "/chats/{chat}", chat_list.delete),
            route("GET", "/chats/{chat}/results/{result}", saved.download),
        ]
        self._name, self._data = name, None
        if data_bot := service.data_bot:
            from greenbook.serve.data_routes import DataRoutes  # it needs the metrics extra

            self._data = DataRoutes(service, data_bot)
            routes += self._data.routes
        if may_approve:
            routes.append(route("GET", "/approvals", approvals.get))
            routes.append(route("POST", "/approvals", approvals.post))
        handlers = dict.fromkeys((GreenbookError, HTTPException), self._error_response)
        app = Starlette(routes=routes, exception_handlers=handlers, lifespan=self._lifespan)
        self._app = Guard(
            app,
            token=token,
            hosts=hosts,
            origins=origins,
            max_body_bytes=max_body_bytes,
            is_public=page_files.is_for_a_file,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    async def stop(self) -> None:
        """Interrupt the running turns, wait until each is saved, and refuse any more."""
        await self._service.stop()

    async def waiting(self, *, by: str | None) -> list[approvals.Approval]:
        """The calls in all users' chats that `may_approve` lets `by` answer."""
        return await approvals.waiting(self._service, by)

    async def answer(
        self, user: str, chat: str, answers: Mapping[str, object], *, by: str | None
    ) -> BotResponse[Any]:
        """`Chat.resume` on a user's chat, if `may_approve` lets `by` answer. Else it raises."""
        return await approvals.answer(self._service, by, user, chat, answers, takes_results=True)

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        yield
        await self._service.interrupt()

    async def _about(self, request: Request) -> Response:
        scope = await self._service.scope_of(request)
        data = await self._data.about(request, scope) if self._data else None
        return JSONResponse({"name": self._name, "data": data})

    async def _error_response(self, request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):  # from the router, or from a hook
            advice = f" This server has {_PATHS}." * (error.status_code in (404, 405))
            message = f"{str(error.detail).rstrip('.')}.{advice}"
            return HttpError(error.status_code, message, error.headers).response()
        if isinstance(error, HttpError):
            return error.response()
        if isinstance(error, ScopeError):
            return HttpError(404, NO_CHAT).response()
        if self._service.policy.allow_details or is_clients_mistake(error):
            return HttpError(400 if isinstance(error, InputError) else 500, str(error)).response()
        logger.error("A request failed", exc_info=error)
        return HttpError(500, FAILED).response()
