"""Tool names and JSON schemas, rewritten so that OpenAI and Anthropic both accept them.

A provider refuses the whole request for one bad tool. A rule that cannot stay in a schema moves
into its description, so the model still reads it, and the tool itself checks the arguments.
"""

import json
import re
from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

Schema = dict[str, Any]

_MAX_NAME_LENGTH = 64
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_HOLDS_A_SCHEMA = {
    *("items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else"),
    *("unevaluatedItems", "unevaluatedProperties", "contentSchema"),
}
_HOLDS_A_LIST = {"allOf", "anyOf", "oneOf", "prefixItems"}
_HOLDS_A_MAP = {"properties", "patternProperties", "dependentSchemas"}
# Definitions are collected afresh, from the references that lead to them.
_DROPPED = {"$schema", "$id", "$defs", "definitions"}
_REFUSED_AT_THE_TOP = ("$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const")


@dataclass(frozen=True)
class Parameters:
    schema: Schema
    own_names: dict[str, str]  # for each renamed argument, the name that the tool knows


def portable_name(name: str, taken: Container[str] = (), prefix: str = "") -> str:
    """Letters, digits, "_" and "-", opening with a letter or "_", and not among `taken`."""
    wanted, tries = name, 0
    while True:
        wanted = re.sub(r"^(?![A-Za-z_])", "_", re.sub(r"[^A-Za-z0-9_-]", "_", wanted))
        if wanted[:_MAX_NAME_LENGTH] not in taken:
            return wanted[:_MAX_NAME_LENGTH]
        tries += 1
        wanted = f"{prefix[:30]}{tries if tries > 1 else ''}_{name}"


def portable_schema(schema: Schema) -> Schema:
    """Valid JSON Schema 2020-12, with one plain object at the top."""
    upgrader = _SchemaUpgrader(schema)
    top = _as_one_object(upgrader.node(schema), upgrader.definitions)
    return top | {"$defs": upgrader.definitions} if upgrader.definitions else top


def portable_parameters(schema: Schema) -> Parameters:
    """`portable_schema`, with new names for the arguments whose own Anthropic refuses."""
    schema = portable_schema(schema)
    properties, shown = {}, dict[str, str]()
    for name, member in schema["properties"].items():
        if not _ARGUMENT_NAME.fullmatch(name):
            shown[name] = portable_name(name, {*schema["properties"], *shown.values()})
            member = _with_description(member, f"This is the argument {_json(name)}.")
        properties[shown.get(name, name)] = member
    schema["properties"] = properties
    if "required" in schema:
        schema["required"] = [shown.get(name, name) for name in schema["required"]]
    return Parameters(schema, {new: own for own, new in shown.items()})


class _SchemaUpgrader:
    """Rewrites one schema as draft 2020-12. Every reference then points into `definitions`."""

    def __init__(self, root: Schema) -> None:
        self.definitions: dict[str, Schema] = {}
        self._names: dict[str, str] = {}
        self._resolver = Registry[Any]().with_resource("", Resource.opaque(root)).resolver()

    def node(self, node: object) -> Schema:
        if not isinstance(node, dict):
            return {"not": {}} if node is False else {}
        kept: Schema = {}
        invalid: Schema = {}
        for keyword, value in _without_old_forms(node).items():
            if keyword in _DROPPED:
                continue
            if keyword == "additionalProperties" and isinstance(value, bool):
                kept[keyword] = value
            elif keyword in _HOLDS_A_SCHEMA:
                kept[keyword] = self.node(value)
            elif keyword in _HOLDS_A_LIST and isinstance(value, list) and value:
                kept[keyword] = [self.node(member) for member in value]
            elif keyword in _HOLDS_A_MAP and isinstance(value, dict):
                kept[keyword] = {name: self.node(member) for name, member in value.items()}
            elif keyword == "$ref" and (name := self._define(str(value))):
                kept[keyword] = f"#/$defs/{name}"
            elif keyword != "$ref" and _is_valid(_json({keyword: value})):
                kept[keyword] = value
            elif value not in (None, [], {}):
                invalid[keyword] = value
        if "array" in kept.get("type", ""):
            kept.setdefault("items", {})  # OpenAI insists on it
        return _with_description(kept, f"It must also match {_json(invalid)}.") if invalid else kept

    def _define(self, reference: str) -> str | None:
        """Returns the definition's name, or None if the reference is broken or external."""
        if reference not in self._names:
            try:
                target = self._resolver.lookup(reference).contents
            except (Unresolvable, ValueError, TypeError):
                return None
            name = portable_name(reference.rpartition("/")[2], self.definitions)
            # Entered first, because a definition may refer to itself.
            self._names[reference], self.definitions[name] = name, {}
            self.definitions[name] = self.node(target)
        return self._names[reference]


def _without_old_forms(node: Schema) -> Schema:
    """Tuples, exclusive bounds and required properties, as drafts 3 to 7 wrote them."""
    node = dict(node)
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", {})
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    if isinstance(node.get("required"), bool):
        del node["required"]
    properties, required = node.get("properties"), node.get("required") or []
    if isinstance(properties, dict) and isinstance(required, list):
        flagged = [
            name
            for name, member in properties.items()
            if isinstance(member, dict) and member.get("required") is True
        ]
        if names := [*map(str, required), *flagged]:
            node["required"] = list(dict.fromkeys(names))
    return node


@lru_cache(4096)  # a check takes about a millisecond, and most keywords recur
def _is_valid(schema_json: str) -> bool:
    try:
        Draft202012Validator.check_schema(json.loads(schema_json))
    except SchemaError:
        return False
    return True


def _as_one_object(top: Schema, definitions: dict[str, Schema]) -> Schema:
    """Merges the top-level alternatives into one object that accepts the arguments of any."""
    choices, required = _arguments(top, definitions, frozenset())
    rules = {keyword: top[keyword] for keyword in _REFUSED_AT_THE_TOP if keyword in top}
    merged = {keyword: value for keyword, value in top.items() if keyword not in rules}
    merged["type"] = "object"
    merged["properties"] = {
        name: members[0] if len(members) == 1 else {"anyOf": members}
        for name, members in choices.items()
    }
    if required:
        merged["required"] = required
    return (
        _with_description(merged, f"The arguments must also match {_json(rules)}.")
        if rules
        else merged
    )


def _arguments(
    node: Schema, definitions: dict[str, Schema], entered: frozenset[str]
) -> tuple[dict[str, list[Schema]], list[str]]:
    """The schemas that each argument may have, and the arguments that are always required."""
    choices = {name: [member] for name, member in node.get("properties", {}).items()}
    required = list(node.get("required", ()))
    # A node matches at least one member of each group.
    groups = [[member] for member in node.get("allOf", ())]
    groups += [node[keyword] for keyword in ("anyOf", "oneOf") if keyword in node]
    if (target := node.get("$ref", "").rpartition("/")[2]) and target not in entered:
        groups.append([definitions[target]])
        entered |= {target}
    for group in groups:
        members = [_arguments(member, definitions, entered) for member in group]
        required += [name for name in members[0][1] if all(name in m[1] for m in members)]
        settled = set(choices)  # these schemas hold whichever member matches
        for theirs, _ in members:
            for name, schemas in theirs.items():
                if name not in settled:
                    known = choices.setdefault(name, [])
                    known += [schema for schema in schemas if schema not in known]
    return choices, list(dict.fromkeys(required))


def _with_description(schema: Schema, sentence: str) -> Schema:
    return schema | {"description": f"{schema.get('description', '')} {sentence}".lstrip()}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
