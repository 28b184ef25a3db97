"""Listing, renaming and deleting one user's chats."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from greenbook.agent import Chat, ListedChat, list_chats
from greenbook.core.errors import InputError
from greenbook.core.logbook.delete import more_to_delete
from greenbook.serve.bodies import read_body
from greenbook.serve.errors import NO_CHAT, HttpError, validated
from greenbook.serve.service import CHAT_ID, Service, stored_id

_MAX_PAGE = 200


class _Page(BaseModel):
    words: str = Field("", max_length=200)
    limit: int = Field(50, ge=1, le=_MAX_PAGE)
    after: str = ""


class _Renaming(BaseModel):
    title: str


async def page(service: Service, request: Request) -> Response:
    user = await service.policy.user_of(request)
    scope = await service.policy.scope_of(user)
    asked = validated(_Page.model_validate, dict(request.query_params))
    chats = _users_chats(service.chat(stored_id(user, "_"), scope=scope), asked.words, asked.after)
    found = await asyncio.to_thread(list, islice(chats, asked.limit + 1))
    shown = found[: asked.limit]
    # With no space and no plus sign, a cursor can be put in a URL as it is.
    cursor = shown[-1].cursor.replace("+00:00 ", "Z~") if found != shown else None
    return JSONResponse({"chats": [vars(chat) for chat in shown], "next": cursor})


async def rename(service: Service, request: Request) -> Response:
    chat, body = await service.chat_of(request), await read_body(request)
    title = validated(_Renaming.model_validate_json, body).title
    if not await asyncio.to_thread(chat.rename, title):
        raise HttpError(404, NO_CHAT)
    return Response(status_code=204)


async def delete(service: Service, request: Request) -> Response:
    chat = await service.chat_of(request)
    if not await chat.delete_async():
        raise HttpError(404, NO_CHAT)
    return JSONResponse({"deleted": 1})


async def delete_all(service: Service, request: Request) -> Response:
    user = await service.policy.user_of(request)
    scope = await service.policy.scope_of(user)
    if request.query_params.keys() & _Page.model_fields:
        raise InputError("DELETE /chats takes no filter. To delete some, use DELETE /chats/ID.")
    chats = await asyncio.to_thread(
        list, _users_chats(service.chat(stored_id(user, "_"), scope=scope))
    )
    deleted = 0
    for chat in chats:
        token = more_to_delete.set(chat is not chats[-1])
        try:
            deleted += await service.chat(stored_id(user, chat.id), scope=scope).delete_async()
        finally:
            more_to_delete.reset(token)
    return JSONResponse({"deleted": deleted})


def _users_chats(any_chat: Chat[Any], words: str = "", after: str = "") -> Iterator[ListedChat]:
    """Those with the same store, scope and user as `any_chat`, by their clients' ids."""
    prefix = any_chat.id[: any_chat.id.rfind("/") + 1]
    if after:
        moment, _, last_id = after.partition("~")
        after = f"{moment.replace('Z', '+00:00')} {prefix}{last_id}"
    while found := list_chats(
        any_chat.store, prefix, scope=any_chat.scope, words=words, limit=_MAX_PAGE, after=after
    ):
        own = (replace(chat, id=chat.id.removeprefix(prefix)) for chat in found)
        # A server with no users has no prefix, and may share its store with one that has them.
        yield from (chat for chat in own if re.fullmatch(CHAT_ID, chat.id))
        after = found[-1].cursor
