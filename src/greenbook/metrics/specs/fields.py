"""YAML read as nodes, so that every scalar stays text and every key keeps its line."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from greenbook.metrics.errors import Origin, SpecError, SpecProblem
from greenbook.metrics.specs.keys import OWN_PREFIX, advice, is_mistake

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_MAX_MERGES = 10


def documents(text: str, file: Path | None) -> list[Node]:
    try:
        return [node for node in yaml.compose_all(text, _LOADER) if node.tag != _NULL]
    except (yaml.YAMLError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", error)
        line = min(mark.line + 1, len(text.splitlines())) if mark else 1
        raise Origin(file, line).error(
            "", f"This is not valid YAML: {problem}. Check the indentation and the quotes."
        ) from None


def unquoted(text: str) -> str:
    """A column's name may be given bare, or in SQL's double quotes."""
    match = re.fullmatch(r'"((?:[^"]|"")+)"', text)
    return match[1].replace('""', '"') if match else text


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


def read_all(**readers: Callable[[], Any]) -> dict[str, Any]:
    """Call every reader and return their values, or raise one error with all their problems."""
    values, problems = {}, []
    for name, read in readers.items():
        try:
            values[name] = read()
        except SpecError as error:
            problems += error.errors
    if problems:
        raise SpecError(*dict.fromkeys(problems))
    return values


class Fields:
    """One mapping. `what` names it in messages, as in "a metric".

    An unknown key goes into `ignored`, unless it looks like a mistake or `strict` is set.
    `prefix` leads from the spec to this mapping, as in "values[0].".
    """

    def __init__(
        self,
        node: Node,
        file: Path | None,
        what: str,
        known: Collection[str],
        *,
        strict: bool = False,
        prefix: str = "",
    ) -> None:
        self.what, self.nodes, self._prefix = what, dict[str, Node](), prefix
        self.ignored: list[SpecProblem] = []
        mistakes = []
        self.lines: dict[str, int] = {}
        self.origin = Origin(file, line_of(node), self.lines)
        for key, value in self._pairs(node, known).values():
            self.lines[key.value] = line_of(key)
            if key.value in known:
                if value.tag != _NULL or (key.value == "name" and value.value):
                    self.nodes[key.value] = value
                continue
            unknown = f"'{key.value}' is no key of {what}"
            # In braces, `where: a > 1, b > 2` is cut at the comma, and `b > 2` becomes a key.
            if isinstance(node, MappingNode) and node.flow_style and value.tag == _NULL:
                message = f"{unknown}. Put text that has a comma in quotes."
                mistakes.append(self._problem(key.value, message))
            elif strict or is_mistake(key.value):
                mistakes.append(self._problem(key.value, f"{unknown}.{advice(key.value, known)}"))
            elif not key.value.startswith(OWN_PREFIX):
                message = f"{unknown}, so it is ignored. Name it {OWN_PREFIX}{key.value} to say so."
                self.ignored.append(self._problem(key.value, message))
        if mistakes:
            raise SpecError(*mistakes)

    def __contains__(self, key: str) -> bool:
        return key in self.nodes

    def error(self, key: str, problem: str) -> SpecError:
        return SpecError(self._problem(key, problem))

    def text(self, key: str) -> str | None:
        if (node := self.nodes.get(key)) is None:
            return None
        if not isinstance(node, ScalarNode):
            raise self.error(key, f"`{key}` must be one piece of text. Put it in quotes.")
        return str(node.value).strip() or None

    def required(self, key: str) -> str:
        if (text := self.text(key)) is None:
            raise self.error(key, f"{self.what.capitalize()} needs `{key}`. Add it.")
        return text

    def texts(self, key: str) -> tuple[str, ...]:
        """A list, or one item without the brackets."""
        if (node := self.nodes.get(key)) is None:
            return ()
        items = node.value if isinstance(node, SequenceNode) else [node]
        if not all(isinstance(item, ScalarNode) and item.value.strip() for item in items):
            raise self.error(key, f"`{key}` must be a list of names, as in [first, second].")
        return tuple(dict.fromkeys(item.value.strip() for item in items))

    def column(self, key: str) -> str | None:
        return unquoted(self.required(key)) if key in self else None

    def columns(self, key: str) -> tuple[str, ...]:
        return tuple(map(unquoted, self.texts(key)))

    def inner(
        self, node: Node, prefix: str, what: str, known: Collection[str], *, strict: bool = False
    ) -> "Fields":
        """A mapping within this one, whose lines and extra keys are noted here too."""
        fields = Fields(node, self.origin.file, what, known, strict=strict, prefix=prefix)
        self.lines.update({prefix + key: line for key, line in fields.lines.items()})
        self.ignored += fields.ignored
        return fields

    def exact_texts(self, key: str) -> list[str]:
        """As `texts`, for values of the data, which may be blank or end in a space."""
        node = self.nodes[key]
        items = node.value if isinstance(node, SequenceNode) else [node]
        if not all(isinstance(item, ScalarNode) for item in items):
            raise self.error(key, f"`{key}` must be a list, as in [first, second].")
        return [item.value for item in items]

    def one_of(self, *keys: str) -> str:
        given = sorted((key for key in keys if key in self), key=self.lines.__getitem__)
        if len(given) != 1:
            raise self.error(
                given[-1] if given else keys[0],
                f"{self.what.capitalize()} needs exactly one of `{'`, `'.join(keys)}`.",
            )
        return given[0]

    def _problem(self, key: str, message: str) -> SpecProblem:
        field = (self._prefix + key).rstrip(".")
        return SpecProblem(field, message, self.origin.file, self.lines.get(key, self.origin.line))

    def _pairs(
        self, node: Node, known: Collection[str], depth: int = 0
    ) -> dict[str, tuple[Node, Node]]:
        is_mapping = isinstance(node, MappingNode) and depth < _MAX_MERGES
        if not (is_mapping and all(isinstance(key, ScalarNode) for key, _ in node.value)):
            raise self.error(
                "", f"Write {self.what} as `key: value` lines. Its keys are {', '.join(known)}."
            )
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            if key.tag == _MERGE:
                merged = self._pairs(value, known, depth + 1) | merged
            elif key.value in own:
                apart = ", or put a line of --- between specs" if "metric" in known else ""
                raise Origin(self.origin.file, line_of(key)).error(
                    self._prefix + key.value,
                    f"`{key.value}` is on line {line_of(own[key.value][0])} already. "
                    f"Keep one{apart}.",
                )
            else:
                own[key.value] = key, value
        return merged | own
