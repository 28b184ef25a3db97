"""The options that `-o NAME=VALUE` and the config's [options] set, under pydantic-ai's names."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from greenbook.core.errors import InputError, did_you_mean
from greenbook.core.records import dataclass

_MAX_DEPTH = 64
_EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")
_SWITCH = {"true": True, "on": True, "false": False, "off": False, "none": False}


@dataclass(frozen=True)
class Option:
    setting: str
    names: str  # the usual name, then those that other programs use
    takes: str
    read: Callable[[Any], object]  # raises ValueError
    choices: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.names.split()[0]


def _number(kind: type, low: float, high: float = math.inf) -> Callable[[Any], object]:
    def read(value: Any) -> object:
        number = kind(str(value))
        if not low <= number <= high:
            raise ValueError
        return number

    return read


def _effort(value: Any) -> object:
    word = str(value).lower()
    if word not in (*_EFFORTS, *_SWITCH):
        raise ValueError
    return _SWITCH.get(word, word)


def _stops(value: Any) -> object:
    if isinstance(value, str):
        value = json.loads(value) if value.startswith('["') else [value]
    if not (isinstance(value, list) and all(isinstance(stop, str) and stop for stop in value)):
        raise ValueError
    return value


def _table(value: Any) -> object:
    value = json.loads(value) if isinstance(value, str) else value
    if not isinstance(value, dict):
        raise ValueError
    _check_depth(value, _MAX_DEPTH)
    return value


def _check_depth(value: object, levels: int) -> None:
    """The SDKs would fail on far less nesting than JSON's parser does."""
    if isinstance(value, dict | list):
        if not levels:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, levels - 1)


_COUNT = "a whole number above zero", _number(int, 1)
_PENALTY = "a number from -2 to 2", _number(float, -2, 2)
OPTIONS = (
    Option("temperature", "temperature temp", "a number from 0 to 2", _number(float, 0, 2)),
    Option(
        "max_tokens",
        "max_tokens max_output_tokens max_completion_tokens output_limit num_predict",
        *_COUNT,
    ),
    Option(
        "thinking",
        "reasoning_effort reasoning effort thinking think",
        f"off, on, {', '.join(_EFFORTS[:-1])} or {_EFFORTS[-1]}",
        _effort,
        ("off", "on", *_EFFORTS),
    ),
    Option("top_p", "top_p", "a number from 0 to 1", _number(float, 0, 1)),
    Option("top_k", "top_k", *_COUNT),
    Option("seed", "seed", "a whole number", _number(int, -math.inf)),
    Option("stop_sequences", "stop stop_sequences", 'text, or a list such as ["a", "b"]', _stops),
    Option("presence_penalty", "presence_penalty", *_PENALTY),
    Option("frequency_penalty", "frequency_penalty", *_PENALTY),
    Option("extra_body", "extra_body", "a JSON object, which is added to the request", _table),
)
USUAL_NAMES = [option.name for option in OPTIONS]
_BY_NAME = {name: option for option in OPTIONS for name in option.names.split()}


def model_settings(configured: Mapping[str, object], flags: Iterable[str] = ()) -> dict[str, Any]:
    """A flag overrides the config. Stop sequences from several flags add up."""
    given: dict[str, Any] = {}
    for flag in flags:
        name, equals, text = flag.partition("=")
        if not equals:
            raise InputError(f"-o takes NAME=VALUE, as in -o temperature=0.2, not '{flag}'.")
        setting, value = _read(name, text)
        given[setting] = given.get(setting, []) + value if isinstance(value, list) else value
    return dict(_read(name, value) for name, value in configured.items()) | given


def option_named(name: str, others: tuple[str, ...] = ()) -> Option:
    """`others` are further names that the caller takes, for the error to offer."""
    if option := _BY_NAME.get(name.strip().lower().replace("-", "_")):
        return option
    listed = ", ".join([*USUAL_NAMES, *others])
    hint = did_you_mean(name, [*_BY_NAME, *others]) or f" The options: {listed}."
    raise InputError(f"There is no option '{name}'.{hint}")


def _read(name: str, value: object) -> tuple[str, object]:
    option = option_named(name)
    try:
        return option.setting, option.read(value)
    except ValueError:
        raise InputError(f"The option {name} takes {option.takes}, not '{value}'.") from None
    except RecursionError:
        raise InputError(f"The option {name} is nested too deeply. Flatten it.") from None
