"""-T web_search, with replies in each provider's form."""

import json

import pytest

from tests.models.test_services import ROUTED, env_for, stream
from tests.support.provider import MODELS, Raw

pytestmark = pytest.mark.slow
PAGE = {"url": "https://tides.example/today", "title": "Tide\x1b[2J tables"}
CITATION = PAGE | {"start_index": 0, "end_index": 5}


def events(*items):
    return Raw("".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in items).encode())


def anthropic(cites=True):
    usage = {"input_tokens": 9, "output_tokens": 9}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": usage}
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search"}
    found = [PAGE | {"type": "web_search_result", "encrypted_content": "e"}]
    cited = PAGE | {"type": "web_search_result_location", "cited_text": "6", "encrypted_index": "i"}
    deltas = [{"type": "citations_delta", "citation": cited}] if cites else []
    blocks = [
        ({"type": "text", "text": ""}, [{"type": "text_delta", "text": "Let me search."}]),
        (search | {"input": {}}, [{"type": "input_json_delta", "partial_json": '{"query":"t"}'}]),
        ({"type": "web_search_tool_result", "tool_use_id": search["id"], "content": found}, []),
        ({"type": "text", "text": ""}, [*deltas, {"type": "text_delta", "text": "At 6."}]),
    ]
    items = [{"type": "message_start", "message": message | {"model": "claude-haiku-4-5"}}]
    for index, (block, changes) in enumerate(blocks):
        items.append({"type": "content_block_start", "index": index, "content_block": block})
        items += [{"type": "content_block_delta", "index": index, "delta": d} for d in changes]
        items.append({"type": "content_block_stop", "index": index})
    stop = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
    return events(*items, stop, {"type": "message_stop"})


def openai():
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-4o-mini"}
    note = CITATION | {"type": "url_citation"}
    text = {"type": "output_text", "text": "At 6.", "annotations": [note]}
    item = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}
    done = head | {"output": [item], "status": "completed"}
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    return events(
        {"type": "response.created", "response": head | {"output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
        {"type": "response.output_text.delta", "delta": "At 6.", **place},
        {"type": "response.output_text.annotation.added", "annotation": note, **place}
        | {"annotation_index": 0},
        {"type": "response.output_text.done", "text": "At 6.", **place},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {
            "type": "response.completed",
            "response": done,
        },
    )


def openrouter():
    notes = [{"type": "url_citation", "url_citation": CITATION}]
    return stream({"content": "At 6."}, {"annotations": notes}, finish="stop")


@pytest.mark.parametrize(
    ("model", "reply", "heading"),
    [
        (MODELS["messages"], anthropic(), "Sources"),
        (MODELS["messages"], anthropic(cites=False), "Found, but not cited"),
        (MODELS["responses"], openai(), "Sources"),
        (ROUTED, openrouter(), "Sources"),
    ],
    ids=["anthropic", "uncited", "openai", "openrouter"],
)
def test_the_provider_searches_and_the_sources_show(greenbook, provider, model, reply, heading):
    provider.script(reply)
    env = env_for("openrouter", provider)
    result = greenbook.run("-m", model, "-T", "web_search", "High tide?", env=env)
    assert (result.status, result.stdout) == (0, "At 6.\n"), result.stderr
    (tool,) = provider.requests[0].body["tools"]
    assert "web_search" in tool["type"]
    assert f"{heading}:\n1. Tide" in result.stderr
    assert result.stderr.count(PAGE["url"]) == 1
    assert "\x1b" not in result.stderr
    later = greenbook.run("-c", "Thanks", env=env)
    assert later.stdout == "ok\n", later.stderr
    assert PAGE["url"] not in later.stderr


@pytest.mark.parametrize("model", [MODELS["chat"], "mock"])
def test_a_model_that_cannot_search_is_refused(greenbook, provider, model):
    result = greenbook.run("-m", model, "-T", "web_search", "High tide?")
    assert (result.status, provider.requests) == (2, [])
    assert "cannot search the web" in result.stderr
