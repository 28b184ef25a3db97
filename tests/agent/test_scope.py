"""A chat's scope is saved with it, reaches whatever runs in its turns, and closes it to others."""

import asyncio
from dataclasses import replace
from enum import StrEnum
from uuid import UUID

import pytest
from pydantic_ai.models.test import TestModel

from greenbook import ChatBot
from greenbook.agent import Chat, MemoryStore, ScopeError, current_scope
from greenbook.core.errors import InputError

ACME, OTHER = {"tenant": "acme"}, {"tenant": "other"}


class OlderFields(MemoryStore):
    """As a store with one column for each field that a turn had in release 0.2.0."""

    def save(self, chat_id, turn, results):
        super().save(chat_id, replace(turn, scope=""), results)


@pytest.fixture(params=[MemoryStore, OlderFields, "chats.db"])
def store(request, tmp_path):
    return request.param() if callable(request.param) else tmp_path / request.param


@pytest.mark.parametrize(("begun", "opened"), [(ACME, OTHER), (ACME, None), (None, ACME)])
def test_another_scope_cannot_open_a_chat(store, begun, opened):
    bot = ChatBot("mock")
    Chat(bot, "c", store, scope=begun).send_sync("hello")
    chat = Chat(bot, "c", store, scope=opened)
    for attempt in (
        lambda: chat.turns,
        lambda: chat.pending,
        lambda: chat.results,
        lambda: chat.send_sync("and now?"),
        lambda: chat.resume_sync({"call": True}),
    ):
        with pytest.raises(ScopeError, match="another scope") as refusal:
            attempt()
        assert "acme" not in str(refusal.value)
    assert len(Chat(bot, "c", store, scope=begun).turns) == 1


def test_an_equal_scope_opens_it_however_it_is_written(store):
    class Tenant(StrEnum):
        ACME = "acme"

    bot, key = ChatBot("mock"), UUID(int=7)
    Chat(bot, "c", store, scope={"tenant": "acme", "sites": [2, 1], "key": key}).send_sync("hi")
    again = {"key": str(key), "sites": {1, 2}, "tenant": Tenant.ACME}
    assert len(Chat(bot, "c", store, scope=again).turns) == 1


def test_it_reaches_tools_inner_bots_and_inner_chats_while_others_run():
    seen = []

    def blocking() -> str:
        seen.append(current_scope()["tenant"])
        return seen[-1]

    inner = ChatBot(TestModel(), tools=[blocking])

    async def through_a_chat() -> str:
        return (await Chat(inner).send("go")).narrative

    bot = ChatBot(TestModel(), tools=[blocking, through_a_chat, inner.as_tool("inner")])

    async def both():
        return await asyncio.gather(*(Chat(bot, scope=each).send("go") for each in (ACME, OTHER)))

    first, second = asyncio.run(both())
    assert sorted(seen) == ["acme"] * 3 + ["other"] * 3
    assert (first.narrative.count("acme"), first.narrative.count("other")) == (3, 0)
    assert (second.narrative.count("acme"), second.narrative.count("other")) == (0, 3)
    assert current_scope() is None


def test_a_bot_that_a_tool_asks_keeps_nothing_for_the_next_scope():
    def note() -> str:
        return inner.store.store_text(current_scope()["tenant"])

    def look() -> list[str]:
        inner.ask_sync("go")
        return [inner.get_result(each).text for each in inner.store.ids()]

    async def talk() -> str:
        return (await inner.chat("go")).narrative

    inner = ChatBot(TestModel(), [note])
    bot = ChatBot(TestModel(), [look, talk])
    for scope in (ACME, OTHER):
        chat = Chat(bot, scope=scope)
        response = chat.send_sync("go")
        assert f'"look":["{scope["tenant"]}"]' in response.narrative
        assert isinstance(response.trace.tool_calls[1].exception, ScopeError)
        assert len(chat.results) == 1
    assert (inner.store.ids(), inner.messages) == ([], [])


def test_nothing_changes_it_once_it_is_given():
    given = {"tenants": ["acme"]}
    chat = Chat(ChatBot("mock"), scope=given)
    given["tenants"].append("other")
    assert chat.scope == {"tenants": ("acme",)}
    with pytest.raises(TypeError):
        chat.scope["tenants"] = "other"


@pytest.mark.parametrize("scope", ["acme", {"tenant": None}, {"a b": 1}, {"tenant": [["x"]]}])
def test_a_value_that_could_match_by_accident_is_refused(scope):
    with pytest.raises(InputError, match="scope"):
        Chat(ChatBot("mock"), scope=scope)


@pytest.mark.slow
def test_the_command_saves_the_scope_with_the_chat(greenbook):
    assert greenbook.run("-m", "mock", "--scope", "tenant=acme", "hello").status == 0
    assert greenbook.run("-c", "hello").status == 0
    assert greenbook.run("-c", "--scope", "tenant=acme", "hello").status == 0
    refused = greenbook.run("-c", "--scope", "tenant=other", "hello")
    assert refused.status == 2 and "another scope" in refused.stderr
