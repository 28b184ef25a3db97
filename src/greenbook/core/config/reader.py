"""Reading the config, and checking it against the classes that declare it."""

import re
import tomllib
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from greenbook.core.config.settings import Config
from greenbook.core.errors import InputError, did_you_mean
from greenbook.core.records import MISSING, fields, is_dataclass
from greenbook.core.text.decoding import read_text

_MODEL_TABLES = ("aliases", "servers", "key_commands")


def read_config(path: str, only: set[str] | None = None) -> Config:
    """With `only`, read just the aliases, servers and key commands that have those names."""
    text = read_text(Path(path))
    try:
        settings = tomllib.loads(text) if only is None else _entries_named(only, text)
        config: Config = _checked(settings, Config, "")
        if config.options:
            from greenbook.core.config.options import model_settings

            model_settings(config.options)
        for name, server in config.servers.items():
            is_url = server.base_url.lower().startswith(("http://", "https://"))
            _require(is_url, f"servers.{name}.base_url", "an http:// or https:// address")
        for rule in (*config.permissions.allow, *config.permissions.deny):
            is_rule = bool(re.fullmatch(r"[\w-]+(?::\S.*)?", rule))
            _require(is_rule, rule, "TOOL or TOOL:PATTERN, such as shell:git status*")
    except (tomllib.TOMLDecodeError, _Mismatch, InputError) as error:
        raise InputError(f"The config {path} needs a fix: {error}") from error
    except RecursionError:
        raise InputError(f"The config {path} needs a fix: a value is nested too deeply.") from None
    return config


def _entries_named(names: set[str], text: str) -> dict[str, Any]:
    """An entry in an unknown table is kept too, so that it is refused.

    To ignore a misspelt [server.openai] would send to OpenAI what was meant for another server.
    """
    try:
        settings = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        sections = re.split(r"(?m)^(?=[ \t]*\[)", text)
        # Blank lines stand in for the other sections, so that an error gives the right line.
        kept = (each if _may_define(names, each) else "\n" * each.count("\n") for each in sections)
        settings = tomllib.loads("".join(kept))
    return {
        table: {name: entries[name] for name in names & entries.keys()}
        for table, entries in settings.items()
        if isinstance(entries, dict) and names & entries.keys() and not _is_unrelated(table)
    }


def _is_unrelated(table: str) -> bool:
    """Whether this is a table that says nothing of models, or a misspelling of one."""
    from difflib import get_close_matches

    others = ("personas", "permissions", "mcpServers", "options")
    nearest = get_close_matches(table, [*_MODEL_TABLES, *others], 1)
    return bool(nearest) and nearest[0] not in _MODEL_TABLES


def _may_define(names: set[str], section: str) -> bool:
    """Whether a section, which may not be valid TOML, has one of the names as a header or key."""
    header = re.match(r"[ \t]*\[+\W*(\w+)", section)
    if header and _is_unrelated(header[1]):
        return False
    name = rf"(?<![\w-])(?:{'|'.join(map(re.escape, names))})(?![\w:-])"
    as_key = rf"""(?:\w+\.)?["']?{name}"""
    in_header = rf"\[.*{name}"
    in_inline_table = rf"(?:{'|'.join(_MODEL_TABLES)})\b.*{name}"
    return bool(re.search(rf"(?m)^[ \t]*(?:{as_key}|{in_header}|{in_inline_table})", section))


class _Mismatch(Exception):
    pass


_NAMES = {str: "text in quotes", bool: "true or false", int: "a whole number", float: "a number"}


def _checked(value: Any, kind: Any, where: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType or NoneType in arguments:
        return _checked(value, arguments[0], where)  # TOML has no null
    if origin is Literal:
        _require(value in arguments, where, "one of " + ", ".join(arguments))
    elif origin is list:
        _require(isinstance(value, list), where, "a list")
        return [_checked(item, arguments[0], where) for item in value]
    elif origin is dict:
        _require(isinstance(value, dict), where, "a table")
        return {key: _checked(item, arguments[1], f"{where}.{key}") for key, item in value.items()}
    elif is_dataclass(kind):
        _require(isinstance(value, dict), where, "a table")
        return _section(value, kind, f"{where}." if where else "")
    elif kind is not object:
        _require(type(value) is kind or (kind is float and type(value) is int), where, _NAMES[kind])
        _require(kind not in (int, float) or 0 < value < 10**9, where, "above zero and below 1e9")
    return value


def _section(table: dict[str, Any], kind: Any, prefix: str) -> Any:
    types = get_type_hints(kind, localns={"Literal": Literal})
    known = {setting.name: setting for setting in fields(kind)}
    if getattr(kind, "ignores_other_keys", False):
        from difflib import get_close_matches

        # A near miss, such as `disable`, is kept so that it is refused.
        table = {k: v for k, v in table.items() if get_close_matches(k, known, 1, cutoff=0.85)}
    for key in table:
        if key not in known:
            hint = did_you_mean(key, list(known)) or f" The settings here: {', '.join(known)}."
            raise _Mismatch(f"there is no setting '{prefix}{key}'.{hint}")
    for name, setting in known.items():
        if name not in table and setting.default is setting.default_factory is MISSING:
            raise _Mismatch(f"'{prefix}{name}' is missing.")
    return kind(**{key: _checked(v, types[key], prefix + key) for key, v in table.items()})


def _require(holds: bool, where: str, expected: str) -> None:
    if not holds:
        raise _Mismatch(f"'{where}' must be {expected}.")
