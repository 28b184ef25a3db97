import copy
import random

import pytest
from jsonschema import Draft202012Validator

from greenbook.agent.tools.schemas import portable_name, portable_parameters, portable_schema
from tests.tools.refusals import check_schema

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
CAT = {"properties": {"kind": {"const": "cat"}, "lives": NUMBER}, "required": ["kind", "lives"]}
DOG = {"properties": {"kind": {"const": "dog"}, "breed": TEXT}, "required": ["kind"]}


def having(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"oneOf": [CAT, DOG]}, {"kind": "dog"}, {"kind": "hen"}),
        ({"anyOf": [CAT, DOG]}, {"kind": "cat", "lives": 9}, {"lives": 9}),
        ({"allOf": [CAT, having(name=TEXT)]}, {"kind": "cat", "lives": 9}, {"kind": "cat"}),
        ({"$ref": "#/definitions/Dog", "definitions": {"Dog": DOG}}, {"kind": "dog"}, {}),
        (having(a=NUMBER, b={"$ref": "#/properties/a"}), {"b": 1}, {"b": "1"}),
        (having(n=NUMBER, next={"$ref": "#"}), {"next": {"n": 1}}, {"next": {"next": {"n": ""}}}),
        (having(a={"$ref": "#/$defs/Lost", **TEXT}), {"a": ""}, {"a": 1}),
        (having(at={"type": "array", "items": [NUMBER, TEXT]}), {"at": [1, ""]}, {"at": [1, 1]}),
        (having(n={"minimum": 0, "exclusiveMinimum": True}), {"n": 1}, {"n": 0}),
        (having(n={"maximum": 0, "exclusiveMaximum": False}), {"n": 0}, {"n": 1}),
        (having(n={**NUMBER, "required": True}), {"n": 1}, {}),
        (having(s={**TEXT, "pattern": r"^\p{L}+$", "description": None}), {"s": "é"}, {"s": 1}),
        (having(type=TEXT, items=TEXT, definitions=TEXT), {"items": ""}, {"definitions": 1}),
    ],
)
def test_a_rewritten_schema_keeps_its_meaning(schema, good, bad):
    rewritten = portable_parameters(schema).schema
    check_schema(rewritten)
    assert Draft202012Validator(rewritten).is_valid(good)
    assert not Draft202012Validator(rewritten).is_valid(bad)


def test_a_rule_that_cannot_stay_is_told_to_the_model():
    schema = portable_schema(having(a={"type": "string[]"}) | {"anyOf": [{"required": ["a"]}]})
    assert '{"anyOf": [{"required": ["a"]}]}' in schema["description"]
    assert '{"type": "string[]"}' in schema["properties"]["a"]["description"]


def test_a_schema_that_providers_take_is_unchanged():
    schema = having(pet={"$ref": "#/$defs/Cat"}, note={"anyOf": [TEXT], "default": None})
    schema |= {"$defs": {"Cat": CAT}, "required": ["pet"], "additionalProperties": False}
    assert portable_schema(schema) == schema


def test_any_json_becomes_a_schema_that_providers_take():
    choose = random.Random(1).choice
    keywords = "type properties items required anyOf oneOf allOf not $ref $defs enum pattern "
    keywords = (keywords + "description exclusiveMinimum prefixItems additionalProperties").split()
    leaves = [None, True, False, 3, "array", "object", "(", "#", "#/properties", "#/anyOf/0", []]

    def value(depth):
        kind = choose("lddd" if depth == 3 else "vvldd") if depth else "v"
        if kind == "l":
            return [value(depth - 1) for _ in range(2)]
        return (
            {choose(keywords): value(depth - 1) for _ in "abc"} if kind == "d" else choose(leaves)
        )

    for _ in range(150):
        schema = {choose(keywords): value(3) for _ in range(3)}
        before = copy.deepcopy(schema)
        rewritten = portable_parameters(schema).schema
        Draft202012Validator.check_schema(rewritten)
        assert not rewritten.keys() & {"oneOf", "anyOf", "allOf", "enum", "not", "$ref"}
        assert schema == before


def test_names_stay_apart():
    taken = []
    for name in ("a.b", "a/b", "a b", "", "3d", "x" * 70, "x" * 71):
        taken.append(portable_name(name, taken, "s"))
    assert taken == ["a_b", "s_a_b", "s2_a_b", "_", "_3d", "x" * 64, "s_" + "x" * 62]
