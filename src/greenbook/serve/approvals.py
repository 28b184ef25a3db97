"""Calls that wait in one user's chat for another user's answer."""

import asyncio
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, Field, StrictBool
from pydantic_ai.tools import ToolApproved
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from greenbook.agent import BotResponse, ChatStore, Ending, PendingCall, pending_in, waiting_chats
from greenbook.core.scope import scope_text
from greenbook.serve.errors import HttpError, validated
from greenbook.serve.saved import shown_call
from greenbook.serve.service import Service, stored_id


@dataclass(frozen=True)
class Approval:
    user: str
    chat: str
    call: PendingCall


class _Edit(BaseModel, extra="forbid"):
    args: dict[str, Any]


class _Answers(BaseModel):
    user: str
    chat: str
    answers: dict[str, StrictBool | str | _Edit] = Field(min_length=1)


async def get(service: Service, request: Request) -> Response:
    found = await waiting(service, await service.policy.user_of(request))
    listed = [vars(e) | {"call": shown_call(e.call)} for e in found if e.call.kind == "approval"]
    return JSONResponse({"approvals": listed})


async def post(service: Service, request: Request) -> Response:
    by, body = await service.admit(request)
    given = validated(_Answers.model_validate_json, body)
    answers = {
        call_id: ToolApproved(override_args=each.args) if isinstance(each, _Edit) else each
        for call_id, each in given.answers.items()
    }
    response = service.policy.shown(await answer(service, by, given.user, given.chat, answers))
    shown = response.model_dump(mode="json", include={"status", "narrative", "reason"})
    return JSONResponse(shown, 409 if response.ending is Ending.BAD_INPUT else 200)


async def waiting(service: Service, by: str | None) -> list[Approval]:
    """The calls that this user may answer. A chat from its owner's former scope stays closed."""
    policy, found = service.policy, []
    for chat in await asyncio.to_thread(waiting_chats, service.store):
        quoted, _, chat_id = chat.id.partition("/")
        owner = unquote(quoted, errors="surrogatepass")
        with suppress(HttpError, HTTPException):  # a hook that fails for one owner hides no other's
            calls = [c for c in chat.pending if chat_id and await policy.may_answer(by, owner, c)]
            if calls and scope_text(await policy.scope_of(owner)) == scope_text(chat.scope):
                found += [Approval(owner, chat_id, call) for call in calls]
    return found


async def answer(
    service: Service,
    by: str | None,
    owner: str,
    chat_id: str,
    answers: Mapping[str, object],
    *,
    takes_results: bool = False,
) -> BotResponse[Any]:
    """The turn goes on as its owner's: with their scope, deps, tools and limits.

    A deferred call's answer is its result, which only the host's own code may give.
    """
    policy, chat_id = service.policy, stored_id(owner, chat_id)
    calls = await asyncio.to_thread(_pending, service.store, chat_id)
    pending = {call.id: call for call in calls if takes_results or call.kind == "approval"}
    if not answers or answers.keys() - pending.keys():
        raise HttpError(404, "No such call is waiting. It may have been answered.")
    checked = {
        call_id: await policy.checked_answer(by, owner, pending[call_id], given)
        for call_id, given in answers.items()
    }
    chat = service.chat(chat_id, scope=await policy.scope_of(owner), can_ask=True)
    task = service.start(chat.resume(checked, by, **await policy.call_options(owner)))
    await asyncio.wait([task])  # it is the owner's turn, so it goes on if the approver leaves
    if task.cancelled():
        raise HttpError(503, "The server is stopping. Check whether the call still waits.")
    return task.result()


def _pending(store: ChatStore, chat_id: str) -> list[PendingCall]:
    """With no scope, since `may_approve` alone decides who sees a waiting call."""
    with closing(store.load(chat_id)) as saved:
        return pending_in(saved.turns)
