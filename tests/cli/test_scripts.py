import asyncio
import json

import pytest

from greenbook.agent.models.local import weights
from greenbook.agent.models.local.machine import llama_problem
from greenbook.agent.models.resolve import release_model, resolve_model
from greenbook.chat.engine.schema import Schema, SchemaBot
from greenbook.core.config.models import ModelChoice
from greenbook.core.errors import InputError
from tests.support.provider import MODELS, Failure, Reply

CHAT = MODELS["chat"]
AGE = {
    "type": "object",
    "properties": {"age": {"$ref": "#/$defs/years"}},
    "required": ["age"],
    "$defs": {"years": {"type": "integer", "minimum": 0}},
}
KEYS = {"status", "narrative", "reason", "payload", "trace", "ending", "usage", "model", "chat"}


def ask(provider, wire, schema):
    url = provider.url + ("" if wire == "messages" else "/v1")
    model = resolve_model(ModelChoice("m", MODELS[wire], url, provider.key))

    async def last():
        return [event async for event in SchemaBot(model, Schema(json.dumps(schema))).stream("go")]

    return asyncio.run(last())[-1]


@pytest.mark.slow
def test_x_prints_the_first_code_block_or_nothing(greenbook, provider):
    provider.script("So:\n```py\nif x:\n\ty()\n```\n```\nno\n```", "Only prose.")
    assert greenbook.run("-m", CHAT, "-x", "go") == (0, "if x:\n\ty()\n", "")
    status, stdout, stderr = greenbook.run("-m", CHAT, "-x", "go")
    assert (status, stdout) == (1, "")
    assert "Only prose." in stderr and "no code block" in stderr


@pytest.mark.slow
def test_schema_prints_only_what_passed(greenbook, provider):
    (greenbook.cwd / "s.json").write_text(json.dumps(AGE))
    provider.script("no", 'Here:\n```json\n{"age": 3}\n```', *['{"age": -1}'] * 3)
    assert greenbook.run("-m", CHAT, "--schema", "s.json", "go") == (0, '{\n  "age": 3\n}\n', "")
    status, stdout, stderr = greenbook.run("-c", "--schema", "s.json", "again")
    assert (status, stdout, len(provider.requests)) == (1, "", 5)
    assert "at $.age, -1 is less than the minimum of 0" in stderr


@pytest.mark.slow
@pytest.mark.parametrize("text", ["{", '{"type": "objekt"}'])
def test_a_bad_schema_is_refused_before_any_request(greenbook, provider, text):
    (greenbook.cwd / "s.json").write_text(text)
    status, stdout, stderr = greenbook.run("-m", CHAT, "--schema", "s.json", "go")
    assert (status, stdout, provider.requests) == (2, "", [])
    assert "The schema" in stderr


@pytest.mark.parametrize("wire", MODELS)
@pytest.mark.parametrize(
    ("schema", "value"),
    [(AGE, {"age": 3}), ({"type": "array"}, ["```\n"]), ({"type": "null"}, None), (True, 0)],
)
def test_any_schema_on_any_wire(provider, wire, schema, value):
    provider.script("NaN", json.dumps(value))
    assert json.loads(ask(provider, wire, schema).narrative) == value
    first, second = provider.requests
    assert json.dumps(schema) in first.system
    assert "it is not JSON" in second.text
    assert bool({"response_format", "text"} & set(first.body)) == (
        schema is AGE and wire != "messages"
    )


def test_a_server_that_refuses_response_format(provider):
    provider.script(Failure(400, "response_format is unavailable"), '{"age": 3}')
    assert json.loads(ask(provider, "chat", AGE).narrative) == {"age": 3}
    assert ["response_format" in request.body for request in provider.requests] == [True, False]


@pytest.mark.slow
def test_the_local_model_keeps_to_a_schema():
    if llama_problem() or not (found := weights.downloaded()):
        pytest.skip("no local model is downloaded")
    smallest = min(found, key=lambda each: each.size).model
    model = resolve_model(ModelChoice(smallest, smallest))
    schema = {"type": "array", "items": {"enum": ["qa", "qb"]}, "minItems": 2, "maxItems": 2}
    try:
        response = SchemaBot(model, Schema(json.dumps(schema))).ask_sync("Name two.")
    finally:
        release_model(model)
    assert [item in ("qa", "qb") for item in json.loads(response.narrative)] == [True, True]


@pytest.mark.parametrize(
    "text", ["[]", '{"$ref": "#"}', '{"$schema": 1}', '{"pattern": "("}', '{"$ref": "#/$defs/x"}']
)
def test_schemas_that_cannot_work(text):
    with pytest.raises(InputError, match="The schema"):
        Schema(text)


def test_a_remote_reference_is_refused(provider):
    with pytest.raises(InputError, match="Nothing is fetched"):
        Schema(json.dumps({"items": {"$ref": f"{provider.url}/s.json"}}))


def test_json_has_one_shape_for_every_ending(greenbook, provider):
    provider.script(Reply("a\x1b\x9bb", input_tokens=100), Reply("half", end="length"))
    status, stdout, _ = greenbook.run("-m", CHAT, "--json", "--chat", "c", "go")
    whole = json.loads(stdout)
    assert (status, set(whole), "\x9b" in stdout) == (0, KEYS, False)
    assert [whole[key] for key in ("status", "narrative", "chat")] == ["ok", "a\x1b\x9bb", "c"]
    assert whole["usage"]["input_tokens"] == 100 and whole["usage"]["cost"] > 0

    status, stdout, _ = greenbook.run("-m", CHAT, "--json", "--no-save", "go")
    cut = json.loads(stdout)
    assert (status, set(cut), cut["narrative"], cut["chat"]) == (3, KEYS, "half", None)

    greenbook.config('key_commands.openai = "exit 7"')
    status, stdout, _ = greenbook.run("-m", CHAT, "--json", "go")
    failed = json.loads(stdout)
    assert (status, set(failed), failed["status"]) == (1, KEYS, "error")
    assert "exit status 7" in failed["reason"]
