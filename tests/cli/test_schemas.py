"""The forms that --schema takes."""

import json
from pathlib import Path

import pytest

from greenbook.chat.engine.schema import Schema
from greenbook.cli.flags import Flags
from greenbook.cli.schemas import schema_from
from greenbook.core.errors import InputError
from tests.support.provider import MODELS


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text):
    return json.loads(schema_from(Flags(schema=text)))


def test_a_format_is_checked():
    schema = Schema('{"type": "string", "format": "date"}')
    assert schema.checked('"2025-02-28"') == '"2025-02-28"'
    with pytest.raises(ValueError, match="is not a 'date'"):
        schema.checked('"2025-02-30"')


def test_fields_json_and_files():
    assert read("name, age int, bio: a short bio, ok bool,") == {
        "type": "object",
        "properties": {
            "name": {"type": "string"},
            "age": {"type": "integer"},
            "bio": {"type": "string", "description": "a short bio"},
            "ok": {"type": "boolean"},
        },
        "required": ["name", "age", "bio", "ok"],
    }
    assert read("\n size float: in m/s, e.g. 1.5\n\n näme\n")["properties"] == {
        "size": {"type": "number", "description": "in m/s, e.g. 1.5"},
        "näme": {"type": "string"},
    }
    assert read(' {"enum": ["a, b"]}') == {"enum": ["a, b"]}
    assert len(read(", ".join(f"field{n}" for n in range(999)))["required"]) == 999
    Path("name, age").write_text('{"type": "null"}')
    assert read("name, age") == {"type": "null"}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("shema.json", "Cannot read"),
        ("my shema.json", "Cannot read"),
        ("schemas/a, b", "Cannot read"),
        ("shema", "no schema file"),
        ('{"type": }', "not JSON"),
        ("age years", "no field"),
        ("bio: short, but not too short", "own line"),
        ("a, a int", "twice"),
        (", ,", "no field"),
    ],
)
def test_mistakes(text, advice):
    with pytest.raises(InputError, match=advice):
        read(text)


def test_a_list_of_items_keeps_their_references():
    node = {"$defs": {"n": {"type": "integer"}}}
    node["properties"] = {"n": {"$ref": "#/$defs/n"}, "next": {"$ref": "#"}}
    schema = Schema(schema_from(Flags(schema_multi=json.dumps(node))))
    assert schema.checked('{"items": [{"next": {"n": 1}}]}')
    with pytest.raises(ValueError, match="integer"):
        schema.checked('{"items": [{"next": {"n": "x"}}]}')


@pytest.mark.slow
def test_the_command_holds_a_reply_to_the_fields(greenbook, provider):
    provider.script('{"age": 3}', '{"items": [{"age": 3}]}')
    result = greenbook.run("-m", MODELS["chat"], "--schema-multi", "age int", "go")
    assert (result.status, json.loads(result.stdout)) == (0, {"items": [{"age": 3}]})
