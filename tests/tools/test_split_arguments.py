import json

import pytest
from pydantic_ai import Tool

from greenbook import ChatBot
from tests.support.provider import MODELS, Raw

A, B = '{"n": 1}', '{"n": 2}'
ONE, TWO = [{"n": 1}], [{"n": 1}, {"n": 2}]
# Each delta is (index, id, name, arguments); None leaves the key out.
SPLITS = {
    "id first": ([(0, "a", "f", ""), (0, None, None, A[:3]), (0, None, None, A[3:])], ONE),
    "no id": ([(0, None, "f", A[:3]), (0, None, None, A[3:])], ONE),
    "empty id": ([(0, "", "f", A[:3]), (0, "", "", A[3:])], ONE),
    "new ids": ([(0, "a", "f", ""), (0, "b", "f", A[:3]), (0, "c", "f", A[3:])], ONE),
    "repeated name": ([(0, "a", "f", A[:3]), (0, "a", "f", A[3:])], ONE),
    "repeated whole": ([(0, "a", "f", A), (0, "a", "f", A)], ONE),
    "empty arguments": ([(0, "a", "f", "")], [{}]),
    "no arguments": ([(0, "a", "f", None)], [{}]),
    "an object": ([(0, "a", "f", {"n": 1})], ONE),
    "no index": ([(None, "a", "f", A[:3]), (None, None, None, A[3:])], ONE),
    "mixed": ([(0, "a", "f", ""), (1, "b", "f", ""), (0, "", "", A), (1, "", "", B)], TWO),
    "two, no index": ([(None, "a", "f", A), (None, "b", "f", B)], TWO),
    "two, one index": ([(0, "a", "f", A), (0, "b", "f", B)], TWO),
    "two, one id": ([(0, "a", "f", A), (1, "a", "f", B)], TWO),
    "two, nothing": ([(None, None, "f", A), (None, None, "f", B)], TWO),
}


@pytest.fixture
def replay(provider, monkeypatch, tmp_path):
    for name, value in (provider.env | {"GREENBOOK_HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)

    def replay(wire, data, name):
        ran = []

        def record(**arguments):
            ran.append(arguments)
            return "recorded"

        provider.script(Raw(data), "done")
        tool = Tool.from_schema(record, name, "Record.", {"type": "object", "properties": {}})
        response = ChatBot(model=MODELS[wire], tools=[tool]).chat_sync("go")
        assert response.status == "ok", response.reason
        ran.sort(key=str)
        sent = provider.requests[-1]
        assert [(n, json.loads(a)) for n, a in sent.tool_calls] == [(name, a) for a in ran]
        assert sent.tool_results == ["recorded"] * len(ran)
        return ran

    return replay


def present(**keys):
    return {key: value for key, value in keys.items() if value is not None}


def event(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return f"data: {json.dumps(chunk | {'choices': [choice]})}\n\n"


@pytest.mark.parametrize("split", SPLITS)
def test_arguments_survive(replay, split):
    deltas, expected = SPLITS[split]
    pieces = [
        present(index=index, id=id, function=present(name=name, arguments=arguments))
        for index, id, name, arguments in deltas
    ]
    stream = "".join(event({"tool_calls": [piece]}) for piece in pieces) + event({}, "tool_calls")
    assert replay("chat", f"{stream}data: [DONE]\n\n".encode(), "f") == expected


RECORDED = {
    "openai-chat-20.sse": ("get_capital", {"country": "UK"}),
    "openai-chat-82.sse": ("llm_version", {}),
    "openai-chat-84.sse": ("llm_version", {}),
    "openai-responses-38.sse": ("get_capital", {"country": "France"}),
    "anthropic-messages-52.sse": ("fixed_version", {}),
}


def test_every_recorded_call_runs_once(replay, shared_data):
    folder = shared_data / "streams"
    index = json.loads((folder / "index.json").read_text())
    assert {file for file in index if index[file]["outcome"] == "tool_call"} == set(RECORDED)
    for file, (name, arguments) in RECORDED.items():
        assert replay(index[file]["wire"], (folder / file).read_bytes(), name) == [arguments]
