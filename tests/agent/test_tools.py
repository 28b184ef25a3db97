import asyncio

import pyarrow as pa
import pytest
from pydantic_ai import RunContext, Tool
from pydantic_ai.exceptions import UserError

from greenbook.agent import ResultStore, Status, TabularEntry, TextEntry, WrongEntryKindError
from tests.agent.kit import Plain, double, obedient, streamed, together, triple

IMPOSTOR = Tool(triple, name="double")


def test_three_ways_to_add_a_tool():
    bot = Plain(obedient(seen := []), [double])
    bot.ask_sync("a")
    bot.add_tool(Tool(triple))
    bot.chat_sync("b", extra_tools=[Tool(double, name="lent")])
    streamed(bot, "c", extra_tools=[Tool(double, name="other")])
    bot.chat_sync("d")
    offered = [" ".join(names) for _, names in seen]
    assert offered == ["double", "double lent triple", "double other triple", "double triple"]


def test_a_tool_added_in_a_call_lasts_from_the_next():
    def learn() -> str:
        bot.add_tool(double)
        return "learnt"

    bot = Plain(obedient(seen := []), [learn])
    bot.ask_sync("call learn"), bot.ask_sync("a")
    assert [names for _, names in seen] == [["learn"], ["learn"], ["double", "learn"]]


def test_concurrent_calls_have_their_own_extra_tools():
    barrier = asyncio.Barrier(2)

    def lent(word):
        async def mine() -> str:
            await barrier.wait()
            return word

        return [mine]

    bot = Plain(obedient(seen := []))
    responses = together(
        bot.ask("call mine", extra_tools=lent("a")),
        bot.chat("call mine", extra_tools=lent("b")),
        bot.ask("none"),
    )
    assert [response.narrative for response in responses] == ["<a>", "<b>", "<none>"]
    assert sorted(names for _, names in seen) == [[], *[["mine"]] * 4]


def test_a_collision_at_construction():
    with pytest.raises(UserError, match="'double'"):
        Plain("test", [double, IMPOSTOR])


class OnItsAgent(Plain):
    def _build_agent(self):
        agent = super()._build_agent()
        agent.tool_plain(double)
        return agent


def test_a_collision_with_a_tool_of_the_class():
    with pytest.raises(UserError, match="'double'"):
        OnItsAgent("test", [IMPOSTOR])


@pytest.mark.parametrize("origin", ["constructor", "added", "class"])
@pytest.mark.parametrize(
    "collide",
    [
        lambda bot: bot.add_tool(IMPOSTOR),
        lambda bot: bot.ask_sync("a", extra_tools=[triple, IMPOSTOR]),
        lambda bot: bot.chat_sync("a", extra_tools=[triple, triple]),
        lambda bot: streamed(bot, "a", extra_tools=[IMPOSTOR]),
    ],
)
def test_a_collision_calls_no_model_and_changes_nothing(origin, collide):
    kind = OnItsAgent if origin == "class" else Plain
    bot = kind(obedient(seen := []), [double] if origin == "constructor" else [])
    if origin == "added":
        bot.add_tool(double)
    before = bot.dump_history()
    with pytest.raises(UserError, match="conflicts"):
        collide(bot)
    assert (seen, bot.tool_names, bot.dump_history()) == ([], ["double"], before)
    assert bot.chat_sync("call double").narrative == "<4>"


def test_a_tools_exception_is_a_failed_call():
    def divide() -> float:
        return 1 / 0

    response = Plain(obedient(), [divide]).chat_sync("call divide")
    assert not response.trace.tool_calls[0].success and "ZeroDivision" in response.narrative


def test_a_tool_loop_ends():
    response = Plain(obedient(), [Tool(lambda: "call again", name="again")]).ask_sync("call again")
    assert (response.status, response.trace.usage.requests) == (Status.error, 25)


def test_a_tool_stores_a_result_and_the_trace_names_it():
    def report(ctx: RunContext[ResultStore]) -> str:
        return f"Stored as {ctx.deps.store_text('long ' * 999, 'text/markdown')}."

    bot = Plain(obedient(), [report])
    result_id = bot.chat_sync("call report").trace.tool_calls[0].result_id
    assert bot.get_result(result_id) == TextEntry(result_id, "long " * 999, "text/markdown")
    assert "long" not in str(bot.messages)


def test_the_store_keeps_kinds_apart():
    store, table, view = ResultStore(), pa.table({"n": [1]}), object()
    tabular, text = store.store_tabular(table, view), store.store_text("a", "text/plain")
    assert store.get_tabular(tabular) == TabularEntry(tabular, table, view)
    assert store.get_arrow(tabular) is table and store.get_ibis(tabular) is view
    wrong = [(getter, text) for getter in (store.get_tabular, store.get_arrow, store.get_ibis)]
    for method, argument in [*wrong, (store.get_text, tabular), (store.store_text, table)]:
        with pytest.raises(WrongEntryKindError):
            method(argument)
    with pytest.raises(KeyError, match="no result 'other'"):
        store.get("other")
