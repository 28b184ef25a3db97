"""Opening a store from a path or a URL, and listing its chats."""

import os
import re
from contextlib import closing
from dataclasses import dataclass

from greenbook.agent.response import PendingCall
from greenbook.agent.stores.logbook import LogbookStore
from greenbook.agent.stores.pause import pending_in
from greenbook.agent.stores.protocol import ChatQuery, ChatStore, ListedChat, managed
from greenbook.core.errors import InputError, MissingExtraError
from greenbook.core.scope import Scope, checked_scope, current_scope, scope_from_text, scope_text
from greenbook.core.text.decoding import storable

_NO_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class WaitingChat:
    id: str
    scope: Scope | None
    pending: list[PendingCall]


def open_store(store: ChatStore | str | os.PathLike[str]) -> ChatStore:
    """The store that a logbook's path or a `postgresql://` URL stands for."""
    if not isinstance(store, str | os.PathLike):
        return store
    if not (url := re.match(r"\s*([\w+]+)://", os.fspath(store))):
        return LogbookStore(store)
    if url[1] not in ("postgresql", "postgres"):
        raise InputError(f"Chats cannot be kept at {url[0]}. Give a path or a postgresql:// URL.")
    try:
        from greenbook.agent.stores.postgres import PostgresStore
    except ImportError as error:
        raise MissingExtraError("Keeping chats in Postgres", "postgres-store") from error
    return PostgresStore(os.fspath(store).strip())


def list_chats(
    store: ChatStore | str | os.PathLike[str],
    prefix: str = "",
    *,
    scope: Scope | None = None,
    words: str = "",
    limit: int = 50,
    after: str = "",
) -> list[ListedChat]:
    """The chats of this scope whose ids begin with `prefix`, the latest first.

    Each has all the `words` in its title. For the next page, `after` is the last chat's `cursor`.
    """
    if limit < 1:
        raise InputError(f"A page cannot hold {limit} chats. Give a limit of 1 or more.")
    moment, _, last_id = storable(after or "~").partition(" ")  # "~" sorts after every time
    query = ChatQuery(
        storable(prefix),
        scope_text(checked_scope(scope) or current_scope()),
        tuple(storable(words).casefold().split()),
        (moment.replace("\0", ""), last_id),
        limit,
    )
    return managed(open_store(store)).chats(query)


def waiting_chats(store: ChatStore | str | os.PathLike[str], prefix: str = "") -> list[WaitingChat]:
    """The chats in which calls wait, in every scope, the latest first. It is for staff."""
    store, found = open_store(store), []
    for chat in managed(store).chats(ChatQuery(storable(prefix), None, (), ("~", ""), _NO_LIMIT)):
        with closing(store.load(chat.id)) as saved:
            if pending := pending_in(saved.turns):
                scope = scope_from_text(saved.turns[0].saved_scope)
                found.append(WaitingChat(chat.id, scope, pending))
    return found
