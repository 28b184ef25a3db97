"""Conversations by id: what is kept, and for whom."""

import asyncio
from contextlib import aclosing

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    BinaryContent,
    FunctionToolset,
    RunContext,
    Tool,
    UsageLimits,
)
from pydantic_ai.exceptions import UserError
from pydantic_ai.models.test import TestModel as Canned

from greenbook import Chat, ChatBot
from greenbook.agent import (
    Ending,
    MemoryStore,
    Status,
    Turn,
)
from greenbook.core.logbook.store import Logbook
from tests.agent.kit import Plain, double, obedient, said, together
from tests.support.provider import MODELS, Failure, Reply


class JsonStore(MemoryStore):
    def save(self, chat_id, turn, results):
        read_back = Turn.from_json(turn.to_json())
        assert read_back == turn
        super().save(chat_id, read_back, results)


@pytest.fixture(params=["memory", "logbook"])
def store(request, tmp_path):
    return JsonStore() if request.param == "memory" else tmp_path / "app.db"


def test_each_id_has_its_own_history_and_results(store):
    def note(ctx: RunContext) -> str:
        assert held.ids() == ctx.deps.ids()  # a store that the bot handed out earlier
        return ctx.deps.store_text(f"{len(ctx.deps.ids())} before")

    bot = Plain(obedient(seen := []), [note], system_prompt="Be kind.")
    held = bot.store
    for user in ("ann", "bob", "ann"):
        response = Chat(bot, user, store).send_sync(f"call note {user}")
    assert said(seen[-1][0]) == ["call note ann"] * 2
    assert said(seen[-1][0], "system-prompt") == ["Be kind."]
    restarted = Chat(Plain("test"), "ann", store)
    assert restarted.get_result(response.trace.tool_calls[0].result_id).text == "1 before"
    assert [len(Chat(bot, user, store).results.ids()) for user in ("ann", "bob")] == [2, 1]
    assert (bot.messages, bot.store.ids()) == ([], [])
    assert response.trace.conversation_id == "ann" and response.trace.run_id


def test_without_a_store_the_bot_keeps_chats_that_have_an_id():
    bot = Plain(obedient())
    Chat(bot, "ann").send_sync("a"), Chat(bot).send_sync("b")
    assert (said(Chat(bot, "ann").messages), Chat(bot).messages) == (["a"], [])
    with pytest.raises(ValueError, match="id"):
        Chat(bot, "")


def test_requests_to_one_id_take_turns(store):
    bot = Plain(obedient(seen := []))
    together(*(Chat(bot, "ann", store).send(text) for text in "abcd"))
    assert ["".join(said(messages)) for messages, _ in seen] == ["a", "ab", "abc", "abcd"]


def test_files_in_a_question_come_back(store):
    image = BinaryContent(b"\x89PNG\r\n\x1a\n", media_type="image/png")
    chat = Chat(Plain(Canned(custom_output_text="Seen.")), "ann", store)
    for prompt in ([image, "What?"], ["What?", image]):
        chat.send_sync(prompt)
    kept = [[getattr(item, "data", item) for item in prompt] for prompt in said(chat.messages)]
    assert kept == [[image.data, "What?"], ["What?", image.data]]


@pytest.mark.slow
def test_a_long_chat_recalls_its_start(store, provider):
    chat = Chat(ChatBot(MODELS["chat"], context_window=1000), "ann", store)
    for text in ["Hello.", "My parrot is Zebulon.", *["filler " * 80] * 12, "Who is my parrot?"]:
        chat.send_sync(text)
    sent = provider.requests[-1].body["messages"]
    assert "Zebulon" in sent[-1]["content"] and len(sent) < 20


@pytest.mark.parametrize("wire", MODELS)
def test_a_tool_that_ran_outlives_the_providers_failure(wire, provider, store):
    chat = Chat(ChatBot(MODELS[wire], [double]), "ann", store)
    provider.script(Reply(tool_calls=[("double", {"n": 21})]), Failure(400), "Done before.")
    assert chat.send_sync("Double 21").status is Status.error
    assert chat.send_sync("Try again").narrative == "Done before."
    assert "42" in str(provider.requests[-1].body)
    assert [turn.ending for turn in chat.turns] == [Ending.FAILED, Ending.COMPLETE]


@pytest.mark.parametrize("wire", MODELS)
def test_a_reader_that_leaves_loses_neither_a_finished_nor_a_started_call(wire, provider, store):
    async def slow() -> str:
        await asyncio.Event().wait()

    chat = Chat(ChatBot(MODELS[wire], [double, slow]), "ann", store)
    provider.script(Reply(tool_calls=[("double", {"n": 21}), ("slow", {})]))

    async def leave():
        async with aclosing(chat.stream("Both")) as events:
            for _ in range(3):  # two starts and one finish
                await anext(events)

    asyncio.run(leave())
    assert chat.turns[0].ending is Ending.INTERRUPTED
    assert chat.send_sync("And?").status is Status.ok
    sent = str(provider.requests[-1].body)
    assert "42" in sent and "may have taken effect" in sent


def test_a_tool_does_not_run_unless_that_can_be_recorded():
    class Full(MemoryStore):
        def save(self, *turn):
            raise OSError("disk full")

    ran = []
    bot = Plain(obedient(), [Tool(lambda: ran.append(1), name="pay")])
    with pytest.raises(OSError, match="disk full"):
        Chat(bot, "ann", Full()).send_sync("call pay")
    assert ran == []


def test_a_turn_saved_many_times_is_one_row_that_search_finds(tmp_path):
    chat = Chat(Plain(obedient(), [double]), "ann", tmp_path / "app.db")
    chat.send_sync("call double"), chat.send_sync("b")
    with Logbook.open(tmp_path / "app.db", write=True) as book:
        branch = book.branch(book.chat("ann"))
        assert [turn.reply for turn in book.all_turns(book.chat("ann"))] == ["<4>", "<b>"]
        assert branch.tokens_through(2) == sum(turn.tokens for turn in branch)
        assert len(book.db.execute("SELECT rowid FROM turn_index('double')").fetchall()) == 1


def test_each_call_has_its_own_data_settings_and_limits(provider):
    def who(ctx: RunContext[str]) -> str:
        return ctx.deps

    bot = Plain(obedient(), [who])
    responses = together(*(Chat(bot, user).send("call who", deps=user) for user in ("ann", "bob")))
    assert [response.narrative for response in responses] == ["<ann>", "<bob>"]
    limited = Chat(bot).send_sync("call who", deps="", usage_limits=UsageLimits(request_limit=1))
    assert "request_limit of 1" in limited.reason
    chat = Chat(ChatBot(MODELS["chat"]))
    chat.send_sync("a", model_settings={"temperature": 0.25}), chat.send_sync("b")
    assert [request.body.get("temperature") for request in provider.requests] == [0.25, None]
    with pytest.raises(TypeError, match="'dep'"):
        chat.send_sync("a", dep=1)


def test_a_chats_tools_and_instructions_leave_the_bot_as_it_is():
    bot = Plain(obedient(seen := []), [FunctionToolset([double])])
    for _ in range(2):
        extra = Tool(double, name="extra")
        Chat(bot, tools=[extra], instructions="Be brief.").send_sync("a")
    bot.ask_sync("a")
    assert [names for _, names in seen] == [["double", "extra"]] * 2 + [["double"]]
    assert [messages[-1].instructions for messages, _ in seen] == ["Be brief."] * 2 + [None]
    with pytest.raises(UserError, match="'double'"):
        Chat(bot, tools=[double])


def test_only_a_chat_limits_a_tools_time_and_size():
    async def slow() -> str:
        await asyncio.sleep(0.3)
        return "x" * 50_000

    bot = Plain(obedient(), [FunctionToolset([slow])])
    assert "time limit" in Chat(bot, tool_timeout=0.01).send_sync("call slow").narrative
    assert "Output cut" in Chat(bot).send_sync("call slow").narrative
    assert len(bot.chat_sync("call slow").narrative) == 50_002


def test_a_bound_on_results():
    bot = Plain(
        obedient(), [Tool(lambda ctx: ctx.deps.store_text("a"), name="keep", takes_ctx=True)]
    )
    bot.store.max_results = 2
    ids = [bot.ask_sync("call keep").trace.tool_calls[0].result_id for _ in range(3)]
    assert bot.store.ids() == ids[1:]


def test_typed_output_over_several_turns(store):
    class Count(BaseModel):
        n: int

    chat = Chat(ChatBot(Canned(custom_output_args={"n": 3}), output_type=Count), "ann", store)
    assert [chat.send_sync(text).payload for text in "ab"] == [Count(n=3)] * 2
