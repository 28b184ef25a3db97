"""`/set`: the options that hold for this run."""

import json
import re
from collections.abc import Iterator

from greenbook.chat.terminal import notices
from greenbook.chat.terminal.commands.registry import command
from greenbook.chat.terminal.state import ReplState
from greenbook.core.config.options import OPTIONS, Option, model_settings, option_named
from greenbook.core.errors import InputError, positive

_DEFAULT = "default"
_RECALL = ("chat", "all")
# Each has this name in both the preferences and the config.
_PREFERENCES = ("context_window", "timeout", "recall")
_NAMES = (*(option.name for option in OPTIONS), *_PREFERENCES)


def _suggestions(state: ReplState) -> Iterator[str]:
    choices = {option.name: option.choices for option in OPTIONS} | {"recall": _RECALL}
    for name in _NAMES:
        yield from (f"{name} {value}" for value in ("", *choices.get(name, ()), _DEFAULT))


@command("/set [NAME [VALUE]]", _suggestions)
def set_(state: ReplState, argument: str) -> None:
    """Show or set an option for this run. The value `default` takes it back."""
    if not argument:
        width = max(map(len, _NAMES))
        notices.say("\n".join(f"{name:<{width}}  {_shown(state, name)}" for name in _NAMES))
        return
    name, value = [*re.split(r"\s*=\s*|\s+", argument, maxsplit=1), ""][:2]
    name = name.lower().replace("-", "_")
    if name in ("model", "system", "persona"):
        raise InputError(f"That has a command of its own: /{name}.")
    if name not in _PREFERENCES:
        name = option_named(name, _PREFERENCES).name
    if value and name in _PREFERENCES:
        setattr(state.session.preferences, name, _preference(name, value))
    elif value:
        _set_option(state, option_named(name), value)
    notices.say(f"{name}  {_shown(state, name)}")


def _preference(name: str, value: str) -> object:
    if value == _DEFAULT:
        return None
    if name != "recall":
        return positive(name, value, float if name == "timeout" else int)
    if value not in _RECALL:
        raise InputError(f"recall takes chat or all, not '{value}'.")
    return value


def _set_option(state: ReplState, option: Option, value: str) -> None:
    preferences = state.session.preferences
    added = [] if value == _DEFAULT else [f"{option.name}={value}"]
    model_settings({}, added)  # refuses a bad value
    others = [
        each for each in preferences.options if option_named(each.partition("=")[0]) != option
    ]
    preferences.options = (*others, *added)


def _shown(state: ReplState, name: str) -> str:
    config, preferences = state.session.config, state.session.preferences
    if name == "context_window":
        value: object = state.session.setup().context_window
    elif name in _PREFERENCES:
        value = getattr(preferences, name) or getattr(config, name)
    else:
        value = model_settings(config.options, preferences.options).get(option_named(name).setting)
    match value:
        case None:
            return _DEFAULT
        case bool():
            return "on" if value else "off"
        case list() | dict():
            return json.dumps(value, ensure_ascii=False)
    return str(value)
