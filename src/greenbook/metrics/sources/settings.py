"""A connection's settings, checked. No message here quotes a value: it may be a password."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from greenbook.core.errors import InputError
from greenbook.core.text.decoding import read_text
from greenbook.core.text.variables import expand_variables
from greenbook.metrics.errors import suggestion

TIMEOUT = "query_timeout"
FILE_KINDS = ("duckdb", "sqlite")

# aitaem's files have `read_only`. It changes nothing, because no file is ever written.
_KEYS = {
    "duckdb": ("path", "read_only", TIMEOUT),
    "sqlite": ("path", "read_only", TIMEOUT),
    "postgres": (
        *("host", "port", "database", "dbname", "user", "password", "url", "dsn"),
        *("sslmode", "sslrootcert", "sslcert", "sslkey", "connect_timeout", "options"),
        *("max_connections", TIMEOUT),
    ),
    "spark": ("master", "remote", "config", TIMEOUT),
}
# The setting that a bare value stands for, as in `duckdb: sales.db`.
_SHORTHAND_KEYS = {"duckdb": "path", "sqlite": "path", "postgres": "url"}
_SYNONYMS = {"database": "dbname", "dsn": "url"}
_PATHS = ("path", "sslrootcert", "sslcert", "sslkey")
_NAME = re.compile(r"[A-Za-z_-]{1,20}")


@dataclass(frozen=True)
class ConnectionSettings:
    kind: str
    values: Mapping[str, str] = field(repr=False)
    config: Mapping[str, str] = field(repr=False)
    timeout: float | None = None  # None leaves it to the manager, and 0 is no limit


@dataclass(frozen=True)
class ConnectionsFile:
    connections: list[tuple[int, ConnectionSettings]]  # each with its line
    timeout: float | None


def parse_timeout(value: object) -> float | None:
    if value is None or value == "":
        return None
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise InputError(f"{TIMEOUT} must be a number of seconds, such as 60, or 0 for no limit.")
    return number


def checked_settings(kind: str, given: Mapping[str, object], folder: Path) -> ConnectionSettings:
    _check_kind(kind)
    values: dict[str, str] = {}
    config: dict[str, str] = {}
    for key, value in given.items():
        _check_key(kind, key)
        name = _SYNONYMS.get(key, key)
        if value is None or value == "" or name == TIMEOUT:
            continue
        if name == "config":
            if not isinstance(value, Mapping):
                raise InputError("Spark's config must map the names of settings to values.")
            config = {str(each): _text(str(each), value[each]) for each in value}
        elif name in values:
            other = next(each for each in _SYNONYMS if _SYNONYMS[each] == name)
            raise InputError(f"'{other}' and '{name}' mean the same. Give one of them.")
        else:
            text = _text(key, value)
            is_path = name in _PATHS and text not in (":memory:", "system")
            values[name] = os.path.normpath(folder / Path(text).expanduser()) if is_path else text
    if kind in FILE_KINDS and values.get("path", ":memory:") == ":memory:":
        raise InputError(f"A {kind} connection needs the path of a database file.")
    if "master" in values and "remote" in values:
        raise InputError("A spark connection takes a master or a remote, not both.")
    return ConnectionSettings(kind, values, config, parse_timeout(given.get(TIMEOUT)))


def read_settings(path: Path) -> ConnectionsFile:
    """Read `connections.yaml`. Every value is read as text, so 007 stays 007."""
    try:
        root = yaml.compose(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path}:{mark.line + 1 if mark else 1}: This is not valid YAML. Check the "
            "indentation, and put quotes round values that hold punctuation."
        ) from None
    reader = _ConnectionsReader()
    try:
        return reader.read(root, path.absolute().parent)
    except InputError as error:
        raise InputError(f"{path}:{reader.line}: {error}") from None


class _ConnectionsReader:
    line = 1
    """The line that is being read, at which any error is reported."""

    def read(self, root: yaml.Node | None, folder: Path) -> ConnectionsFile:
        connections, timeout = [], None
        for kind, node in self._pairs(root) if root else ():
            if kind == TIMEOUT:
                timeout = parse_timeout(self._value(node, is_nested=True))
                continue
            _check_kind(kind)
            for item in node.value if isinstance(node, yaml.SequenceNode) else [node]:
                given = {}
                if isinstance(item, yaml.ScalarNode) and kind in _SHORTHAND_KEYS:
                    given[_SHORTHAND_KEYS[kind]] = self._value(item)
                else:
                    for key, value in self._pairs(item):
                        _check_key(kind, key)
                        given[key] = self._value(value)
                self._move_to(item)
                connections.append((self.line, checked_settings(kind, given, folder)))
        return ConnectionsFile(connections, timeout)

    def _pairs(self, node: yaml.Node) -> Iterator[tuple[str, yaml.Node]]:
        self._move_to(node)
        if not isinstance(node, yaml.MappingNode):
            raise InputError("Expected lines of the form 'key: value'.")
        seen = set()
        for key, value in node.value:
            self._move_to(key)
            if not isinstance(key, yaml.ScalarNode):
                raise InputError("A key must be a plain name.")
            if key.value in seen:
                raise InputError(
                    f"'{key.value}' is given twice. Several database files go in one list."
                )
            seen.add(key.value)
            yield key.value, value

    def _value(self, node: yaml.Node, *, is_nested: bool = False) -> object:
        self._move_to(node)
        if isinstance(node, yaml.ScalarNode):
            try:
                return expand_variables(node.value)
            except KeyError as unset:
                name = unset.args[0]
                advice = f"Set it, or write ${{{name}:-DEFAULT}}."
                raise InputError(f"The environment variable {name} is not set. {advice}") from None
        if is_nested or not isinstance(node, yaml.MappingNode):
            raise InputError("Expected a single value. Put it in quotes.")
        return {key: self._value(value, is_nested=True) for key, value in self._pairs(node)}

    def _move_to(self, node: yaml.Node) -> None:
        self.line = node.start_mark.line + 1


def _check_kind(kind: str) -> None:
    if kind not in _KEYS:
        hint = suggestion(kind, [*_KEYS, TIMEOUT])
        raise InputError(f"There is no kind of connection {_shown(kind)}.{hint}")


def _check_key(kind: str, key: str) -> None:
    if key not in _KEYS[kind]:
        raise InputError(
            f"A {kind} connection has no setting {_shown(key)}.{suggestion(key, _KEYS[kind])}"
        )


def _shown(key: str) -> str:
    """Quote a key only if it looks like a name, since YAML reads `password:secret` as a key."""
    return f"'{key}'" if _NAME.fullmatch(key) else "of that name"


def _text(key: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float | os.PathLike):
        raise InputError(f"The setting '{key}' must be a single value.")
    return str(value)
