"""Listing, renaming and deleting chats, in each store, from the kit and over HTTP."""

import asyncio

import pytest
from pydantic_ai import Tool
from pydantic_ai.models.test import TestModel
from starlette.testclient import TestClient

from greenbook import Chat, ChatBot
from greenbook.agent import (
    MemoryStore,
    ScopeError,
    UnmanagedStoreError,
    list_chats,
    open_store,
    waiting_chats,
)
from greenbook.serve import BotApp
from tests.agent.kit import obedient
from tests.support.server import run_input, said

ACME = {"tenant": "acme"}


@pytest.fixture(params=["memory", "logbook", pytest.param("postgres", marks=pytest.mark.postgres)])
def store(request, tmp_path):
    if request.param == "postgres":
        return open_store(request.getfixturevalue("postgres_url"))
    return MemoryStore() if request.param == "memory" else open_store(tmp_path / "app.db")


def ids(chats):
    return [chat.id for chat in chats]


def files_in(folder):
    return [path.read_bytes() for path in folder.glob("app.db*")]


def test_chats_are_listed_by_prefix_scope_and_words_in_pages(store):
    bot = ChatBot(obedient())
    assert list_chats(store) == []
    for key in ("a_/1", "a_/2", "a_/é", "ab/1", "A_/1", "a_/1"):
        Chat(bot, key, store).send_sync(f"Große\nFrage {key}")
    Chat(bot, "a_/3", store, scope=ACME).send_sync("100% ours")
    first = list_chats(store, "a_/", limit=2)
    assert ids(first) == ["a_/1", "a_/é"]
    assert first[0].title == "Große Frage a_/1"
    assert ids(list_chats(store, "a_/", after=first[-1].cursor)) == ["a_/2"]
    assert ids(list_chats(store, scope=ACME)) == ["a_/3"]
    assert ids(list_chats(store, words="É GROSSE")) == ["a_/é"]
    assert list_chats(store, words="%") == list_chats(store, "\0") == []
    assert Chat(bot, "ab/1", store).rename("Plans")
    Chat(bot, "ab/1", store).send_sync("More")
    assert [chat.title for chat in list_chats(store, words="plan")] == ["Plans"]
    assert not Chat(bot, "unknown", store).rename("Plans")


def test_waiting_calls_are_found_in_every_scope(store):
    tools = [Tool(lambda: "Paid.", name="refund", requires_approval=True)]
    bot, plain = ChatBot("test", tools), ChatBot(TestModel(call_tools=[]), tools)
    for key, scope in (("paused", None), ("kept", ACME), ("dropped", None)):
        Chat(bot, key, store, scope=scope).send_sync("Refund")
    Chat(plain, "kept", store, scope=ACME, keeps_pending=True).send_sync("Hello?")
    Chat(plain, "dropped", store).send_sync("It is paused")
    kept, paused = waiting_chats(store)
    assert [(each.id, each.scope) for each in (kept, paused)] == [("kept", ACME), ("paused", None)]
    chat, answers = Chat(bot, kept.id, store, scope=kept.scope), {kept.pending[0].id: True}
    assert chat.resume_sync(answers, by="sam").trace.tool_calls[0].success
    assert chat.resume_sync(answers).status == "error"
    assert ids(waiting_chats(store)) == ["paused"]


def test_a_delete_respects_the_scope_waits_for_the_turn_and_erases_results(store, tmp_path):
    began, may_end = asyncio.Event(), asyncio.Event()

    async def report() -> str:
        began.set()
        await may_end.wait()
        return bot.store.store_text("The confidential figures")

    async def delete_during_a_turn():
        turn = asyncio.create_task(chat.send("call report"))
        await began.wait()
        deleting = asyncio.create_task(Chat(bot, "a", store, scope=ACME).delete_async())
        assert not (await asyncio.wait([deleting], timeout=0.1))[0]
        may_end.set()
        assert (await turn).narrative.startswith("<res_")
        assert await deleting

    bot = ChatBot(obedient(), [report])
    chat = Chat(bot, "a", store, scope=ACME)
    chat.send_sync("Hello, quokka")
    Chat(bot, "b", store).send_sync("Hello")
    for scope in (None, {"tenant": "other"}):
        with pytest.raises(ScopeError):
            Chat(bot, "a", store, scope=scope).delete()
        with pytest.raises(ScopeError):
            Chat(bot, "a", store, scope=scope).rename("Mine")
    asyncio.run(delete_during_a_turn())
    assert (chat.turns, chat.results.ids(), list_chats(store, scope=ACME)) == ([], [], [])
    assert not any(b"confidential" in each or b"uokka" in each for each in files_in(tmp_path))
    assert not chat.delete()
    assert ids(list_chats(store)) == ["b"]
    assert Chat(bot, "a", store).send_sync("Anew").narrative == "<Anew>"


def test_a_store_with_three_methods_says_what_it_lacks():
    class Small:
        inner = MemoryStore()
        lock, load, save = inner.lock, inner.load, inner.save

    chat = Chat(ChatBot(obedient()), "a", Small())
    chat.send_sync("Hello")
    for action in (chat.delete, lambda: chat.rename("x"), lambda: list_chats(chat.store)):
        with pytest.raises(UnmanagedStoreError, match="Small cannot list"):
            action()
    assert len(chat.turns) == 1


def test_over_http_each_user_manages_only_their_own(store):
    bot, origin = ChatBot(obedient()), "http://localhost:3000"
    app = BotApp(bot, store, user=lambda request: request.headers["user"], origins=[origin])
    ann, anna = (TestClient(app, "http://localhost", headers={"user": n}) for n in ("ann", "anna"))
    nobody = TestClient(BotApp(bot, store), "http://localhost")

    def listed(client, query=""):
        return [chat["id"] for chat in client.get(f"/chats{query}").json()["chats"]]

    for client, key in ((ann, "a"), (ann, "b"), (ann, "c"), (anna, "a"), (nobody, "n")):
        client.post("/ag-ui", json=run_input(key, f"Hello {key}"))
    assert listed(ann, "?limit=2") == ["c", "b"]
    last = ann.get(f"/chats?limit=1&after={ann.get('/chats?limit=2').json()['next']}").json()
    assert (last["chats"][0]["title"], last["next"]) == ("Hello a", None)
    assert ann.get("/chats?limit=0").status_code == 400
    assert ann.patch("/chats/a", json={"title": "My trip"}).status_code == 204
    assert ann.patch("/chats/a", json={"title": " "}).status_code == 400
    assert (listed(ann, "?words=trip"), listed(anna, "?words=trip")) == (["a"], [])
    assert [each.delete("/chats/b").status_code for each in (anna, ann, ann)] == [404, 200, 404]
    for slip in ("/chats/", "/chats?words=trip"):
        assert ann.delete(slip).status_code == 400
    ann.post("/v1/chat/completions", json={"messages": said("Hello")})
    assert nobody.delete("/chats").json() == {"deleted": 1}
    assert ann.delete("/chats").json() == {"deleted": 3}
    assert (listed(ann), listed(anna), ids(list_chats(store))) == ([], ["a"], ["anna/a"])
    for method in ("DELETE", "PATCH"):
        asking = {"Origin": origin, "Access-Control-Request-Method": method}
        assert ann.options("/chats/a", headers=asking).status_code == 200


def test_over_http_a_user_in_another_scope_reaches_nothing(store, tmp_path):
    def client(tenant):
        app = BotApp(ChatBot(obedient()), store, user=lambda _: "ann", scope={"tenant": tenant})
        return TestClient(app, "http://localhost")

    acme, other = client("acme"), client("other")
    acme.post("/ag-ui", json=run_input("a", "Hello, quokka"))
    acme.post("/v1/chat/completions", json={"messages": said("Hello, quokka")})
    assert other.get("/chats").json()["chats"] == []
    assert other.delete("/chats/a").status_code == 404
    assert other.patch("/chats/a", json={"title": "Mine"}).status_code == 404
    assert [each.delete("/chats").json()["deleted"] for each in (other, acme)] == [0, 2]
    assert not any(b"uokka" in each for each in files_in(tmp_path))
