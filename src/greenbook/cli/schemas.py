"""What `--schema` takes: a file, JSON itself, or a list of fields such as `name, age int`."""

import json
import os
import re
from pathlib import Path
from typing import Any

from greenbook.cli.flags import Flags
from greenbook.core.errors import InputError
from greenbook.core.paths import absolute
from greenbook.core.text.decoding import from_system, read_text
from greenbook.core.text.printable import one_line

_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_FIELD_NAME = re.compile(r"[\w@$-]+")
_ITEM = "#/properties/items/items"


def schema_from(flags: Flags) -> str | None:
    """Return the JSON Schema that the flags ask for, as JSON text."""
    if flags.schema_multi is None:
        return None if flags.schema is None else json.dumps(_read(flags.schema))
    if flags.schema is not None:
        raise InputError("--schema is for one value, and --schema-multi for a list. Use one.")
    return json.dumps(_list_of(_read(flags.schema_multi)))


def _read(given: str) -> Any:
    if not os.path.lexists(absolute(given)):
        text = from_system(given).strip()
        if text.startswith(("{", "[")):
            return _parsed(text, "The schema")
        if _FIELD_NAME.fullmatch(text):
            raise InputError(
                f"There is no schema file '{text}'. For one field, add its type: '{text} str'."
            )
        if not _looks_like_a_path(text):
            return _from_fields(text)
    return _parsed(read_text(Path(absolute(given))), f"The schema {given}")


def _looks_like_a_path(text: str) -> bool:
    """In a list of fields only a description has a dot or a slash, and there are several words."""
    first_fields = text.partition(":")[0]
    return bool(re.search(r"[./\\~]", first_fields) or re.fullmatch(r"[^\s,]*", text))


def _parsed(text: str, name: str) -> Any:
    try:
        schema = json.loads(text)
        json.dumps(schema, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not JSON: {error}.") from error
    return schema


def _from_fields(text: str) -> dict[str, Any]:
    properties: dict[str, Any] = {}
    for field in filter(str.strip, text.split("\n" if "\n" in text else ",")):
        head, _, description = field.partition(":")
        name, *kind = head.split() or [""]
        type_name = _TYPES.get(" ".join(kind) or "str", " ".join(kind))
        if not _FIELD_NAME.fullmatch(name) or type_name not in _TYPES.values():
            raise InputError(
                f"The schema is no file, and '{one_line(field)}' is no field. A field is `NAME "
                "[str|int|float|bool][: DESCRIPTION]`. If a description has a comma, put each "
                "field on its own line."
            )
        if name in properties:
            raise InputError(f"The schema has the field '{name}' twice. Rename one.")
        properties[name] = {"type": type_name}
        if description.strip():
            properties[name]["description"] = description.strip()
    if not properties:
        raise InputError("The schema has no field. Name some, as in --schema 'name, age int'.")
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list_of(item: Any) -> dict[str, Any]:
    """Wrap an array of items in an object, as llm does.

    Most servers enforce only object schemas.
    """
    dialect = {}
    if isinstance(item, dict) and "$schema" in item:
        dialect["$schema"] = item.pop("$schema")
    items = {"type": "array", "items": _with_references_moved(item)}
    return {**dialect, "type": "object", "properties": {"items": items}, "required": ["items"]}


def _with_references_moved(part: Any) -> Any:
    """Point each `$ref` at the item's new location. Parts with an `$id` are their own root."""
    if isinstance(part, list):
        return [_with_references_moved(each) for each in part]
    if not isinstance(part, dict) or isinstance(part.get("$id"), str):
        return part
    moved = {key: _with_references_moved(value) for key, value in part.items()}
    if isinstance(target := part.get("$ref"), str) and (target + "/").startswith("#/"):
        moved["$ref"] = _ITEM + target[1:]
    return moved
