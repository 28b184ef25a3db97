"""Who is asking: the values that limit which rows a chat may see."""

import json
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from types import MappingProxyType

from greenbook.core.errors import InputError

Scope = Mapping[str, object]
"""Each value is a text, a whole number, a boolean or a UUID, or a list of them."""

active_scope: ContextVar[Scope | None] = ContextVar("active_scope", default=None)


class ScopeError(InputError):
    """A chat or a table is closed to this scope, or to a caller with none."""


def current_scope() -> Scope | None:
    """The scope of the chat whose turn is running. It cannot be changed."""
    return active_scope.get()


def checked_scope(scope: Scope | None) -> Scope | None:
    """A copy that cannot be changed, with a tuple for a list. An empty scope is None."""
    if not isinstance(scope, Mapping | None):
        raise InputError(f"A scope is a dict, such as {{'tenant': 'acme'}}, not {scope!r}.")
    if not scope:
        return None
    return MappingProxyType({name: _checked(name, value) for name, value in scope.items()})


def scope_text(scope: Scope | None) -> str:
    """Equal scopes give equal text, which is stored with a chat and may key a cache."""
    checked = checked_scope(scope)
    return json.dumps(dict(checked), sort_keys=True) if checked else ""


def scope_from_text(text: str) -> Scope | None:
    return checked_scope(json.loads(text or "null"))


def scope_from_flags(pairs: Iterable[str]) -> Scope | None:
    """Each is NAME=VALUE. A name that is given twice has a list."""
    values: dict[str, list[str]] = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if not (name and value):
            raise InputError(f"--scope takes NAME=VALUE, such as tenant=acme, not '{pair}'.")
        values.setdefault(name, []).append(value)
    return checked_scope({name: v if len(v) > 1 else v[0] for name, v in values.items()})


def _checked(name: object, value: object) -> object:
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError(f"{name!r} cannot be a name in a scope. Use letters, digits and _.")
    if isinstance(value, list | tuple | set | frozenset):
        return tuple(sorted({_single(name, each) for each in value}, key=repr))
    return _single(name, value)


def _single(name: str, value: object) -> object:
    if isinstance(value, str | int):
        return json.loads(json.dumps(value))  # an enum's member becomes its value
    from uuid import UUID

    if isinstance(value, UUID):
        return str(value)
    raise InputError(
        f"The scope's {name} is {value!r}. Give a text, a whole number, a boolean or a UUID, or a "
        "list of them."
    )
