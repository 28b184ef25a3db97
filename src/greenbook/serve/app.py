"""The ASGI app."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from pydantic_ai import UsageLimits
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from greenbook.agent import Bot, BotResponse, Chat, ChatStore, Ending, ScopeError, Tools
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.scope import checked_scope
from greenbook.serve import ag_ui, approvals, chat_list, completions, markdown, page_files, saved
from greenbook.serve.bodies import MAX_BODY_BYTES, read_body, while_connected
from greenbook.serve.errors import NO_CHAT, HttpError
from greenbook.serve.guard import LOOPBACK_HOSTS, Guard, is_loopback_host
from greenbook.serve.policy import (
    FAILED,
    ApprovalHook,
    PerUser,
    Policy,
    call_hook,
    is_clients_mistake,
    logger,
)
from greenbook.serve.service import MAX_TURNS, Service, stored_id

UserHook = Callable[[Request], str | Awaitable[str | None] | None]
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
        self._policy = Policy(
            scope if callable(scope) else checked_scope(scope),
            *(deps, tools, usage_limits, may_approve),
            allow_edits=allow_edits,
            allow_details=user is None if allow_details is None else allow_details,
            allow_system=allow_system,
        )
        self._service = Service(
            bot,
            store,
            max_turns=max_turns,
            policy=self._policy,
            allow_sql=allow_sql,
            chat_options=chat_options,
        )
        self._service.chat(None)  # a mistake in the options shows now
        self._user_hook, self._name = user, name
        routes = [
            *page_files.ROUTES,
            Route("/about", self._about),
            Route("/markdown", self._markdown, methods=["POST"]),
            Route("/v1/models", self._models),
            Route("/v1/models/{name:path}", self._models),
            Route("/v1/chat/completions", self._complete, methods=["POST"]),
            Route("/ag-ui", self._run, methods=["POST"]),
            Route("/chats", self._all_chats, methods=["GET", "DELETE"]),
            # The router would redirect this to /chats, and an empty id would delete every chat.
            Route("/chats/", self._change_chat, methods=["DELETE"]),
            Route("/chats/{chat}", self._transcript),
            Route("/chats/{chat}", self._change_chat, methods=["PATCH", "DELETE"]),
            Route("/chats/{chat}/results/{result}", self._download),
        ]
        self._data = None
        if data_bot := self._service.data_bot:
            from greenbook.serve.data_routes import DataRoutes  # it needs the metrics extra

            self._data = DataRoutes(self._service, data_bot, self._chat, self._scope)
            routes += self._data.routes
        if may_approve:
            routes.append(Route("/approvals", self._waiting))
            routes.append(Route("/approvals", self._answer, methods=["POST"]))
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

    async def _waiting(self, request: Request) -> Response:
        shown = {"id", "name", "args", "kind"}
        listed = [
            vars(each) | {"call": each.call.model_dump(mode="json", include=shown)}
            for each in await self.waiting(by=await self._user(request))
            if each.call.kind == "approval"
        ]
        return JSONResponse({"approvals": listed})

    async def _answer(self, request: Request) -> Response:
        by, body = await self._user(request), await self._body(request)
        given = approvals.Answers.parse(body)
        response = self._policy.shown(await approvals.answer(self._service, by, *given))
        shown = response.model_dump(mode="json", include={"status", "narrative", "reason"})
        return JSONResponse(shown, 409 if response.ending is Ending.BAD_INPUT else 200)

    async def _transcript(self, request: Request) -> Response:
        chat = await self._chat(request)
        if request.query_params.get("wait") == "1":
            await while_connected(request.receive, saved.wait_for_turn(chat))
        return await asyncio.to_thread(saved.transcript, chat, self._service)

    async def _markdown(self, request: Request) -> Response:
        await self._scope(request)
        return await markdown.render(await read_body(request))

    async def _about(self, request: Request) -> Response:
        scope = await self._scope(request)
        data = await self._data.about(request, scope) if self._data else None
        return JSONResponse({"name": self._name, "data": data})

    async def _all_chats(self, request: Request) -> Response:
        user = await self._user(request)
        scope = await self._policy.scope_of(user)

        def open_chat(chat_id: str) -> Chat[Any]:
            return self._service.chat(stored_id(user, chat_id), scope=scope)

        action = chat_list.delete_all if request.method == "DELETE" else chat_list.page
        return await action(open_chat, request.query_params)

    async def _change_chat(self, request: Request) -> Response:
        request.path_params.setdefault("chat", "")
        chat = await self._chat(request)
        if request.method == "DELETE":
            return await chat_list.delete(chat)
        return await chat_list.rename(chat, await read_body(request))

    async def _download(self, request: Request) -> Response:
        result_id, form = request.path_params["result"], request.query_params.get("format", "csv")
        chat = await self._chat(request)
        as_shown = bool(self._data) and request.query_params.get("layout") == "shown"
        work = saved.download(chat, result_id, form, as_shown=as_shown)
        return await while_connected(request.receive, work)

    async def _body(self, request: Request) -> bytes:
        self._service.check_room()
        return await read_body(request)

    async def _chat(self, request: Request) -> Chat[Any]:
        user = await self._user(request)
        chat_id = stored_id(user, request.path_params["chat"])
        return self._service.chat(chat_id, scope=await self._policy.scope_of(user))

    async def _scope(self, request: Request) -> Mapping[str, object] | None:
        return await self._policy.scope_of(await self._user(request))

    async def _user(self, request: Request) -> str | None:
        if not self._user_hook:
            return None
        user = await call_hook(self._user_hook, request)
        if user is None or user == "":
            raise HttpError(401, "The server does not know who is asking. Sign in.")
        if not isinstance(user, str):
            raise TypeError(f"The user hook must give a str or None, not {type(user).__name__}.")
        return user

    async def _error_response(self, request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):  # from the router, or from a hook
            advice = f" This server has {_PATHS}." * (error.status_code in (404, 405))
            message = f"{str(error.detail).rstrip('.')}.{advice}"
            return HttpError(error.status_code, message, error.headers).response()
        assert isinstance(error, GreenbookError)
        if isinstance(error, ScopeError):
            error = HttpError(404, NO_CHAT)
        elif not (self._policy.allow_details or is_clients_mistake(error)):
            logger.error("A request failed", exc_info=error)
            error = HttpError(500, FAILED)
        return HttpError.of(error).response()
