"""A call's limits, deps and model, through inner bots and pauses."""

import asyncio

import pytest
from pydantic_ai import (
    ModelResponse,
    RequestUsage,
    RunContext,
    TextPart,
    Tool,
    ToolCallPart,
    UsageLimits,
)
from pydantic_ai.capabilities import Hooks
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel

from greenbook import ChatBot
from greenbook.agent import Chat, RunTrace, Status, TextDelta
from greenbook.agent.models.resolve import resolve_model
from greenbook.core.errors import InputError
from tests.agent.kit import Plain, double, obedient
from tests.support.provider import MODELS, Reply


def spender(spent, tool=None, calls=1, rounds=1):
    """Each request takes 1,000 tokens. It calls the tool for some rounds, and then replies."""

    async def reply(messages, info):
        spent.append(1000)
        await asyncio.sleep(0)
        arguments = {} if tool == "double" else {"question": "a"}
        parts = [ToolCallPart(tool, arguments) for _ in range(calls)] if tool else []
        is_done = not tool or len(messages) > 2 * rounds - 1
        usage = RequestUsage(input_tokens=900, output_tokens=100)
        return ModelResponse([TextPart("Done.")] if is_done else parts, usage=usage)

    return FunctionModel(reply)


class RunsItsAgent(Plain):
    async def ask(self, message):
        await self._agent.run(message)


@pytest.mark.parametrize("way", ["as_tool", "ask", "ask_sync", "chat", "two deep", "own run"])
def test_a_token_limit_covers_inner_bots(way):
    spent = []
    kind = RunsItsAgent if way == "own run" else Plain
    inner = kind(spender(spent, "double", rounds=20), [double])

    async def ask(question: str):
        return (await (Chat(inner).send if way == "chat" else inner.ask)(question)).narrative

    tool = inner.as_tool("inner")
    if way in ("ask", "chat"):
        tool = Tool(ask, name="inner")
    elif way == "ask_sync":
        tool = Tool(lambda question: inner.ask_sync(question).narrative, name="inner")
    elif way == "two deep":
        tool = ChatBot(spender(spent, "inner"), [tool]).as_tool("inner")
    chat = Chat(ChatBot(spender(spent, "inner"), [tool]))
    response = chat.send_sync("a", usage_limits=UsageLimits(total_tokens_limit=5000))
    assert (response.status, "total_tokens_limit" in response.reason) == (Status.error, True)
    assert sum(spent) == response.trace.usage.total_tokens == 6000


@pytest.mark.parametrize("limits", [{"request_limit": 4}, {"tool_calls_limit": 12}])
def test_parallel_bots_share_one_limit(limits):
    spent = []
    inner = ChatBot(spender(spent, "double"), [double])
    bot = ChatBot(spender(spent, "inner", calls=10), [inner.as_tool("inner")])
    response = bot.ask_sync("a", usage_limits=UsageLimits(**limits))
    assert (response.status, next(iter(limits)) in response.reason) == (Status.error, True)
    assert len(spent) <= limits.get("request_limit", 13)


def test_a_limit_and_its_count_last_through_pauses():
    spent = []
    chat = Chat(ChatBot(spender(spent, "double", rounds=9), [Tool(double, requires_approval=True)]))
    response = chat.send_sync("a", usage_limits=UsageLimits(total_tokens_limit=2500))
    while response.pending:
        response = chat.resume_sync({response.pending[0].id: True})
    assert (response.status, sum(spent)) == (Status.error, 3000)


def test_a_stream_that_was_cut_is_estimated(provider):
    provider.script(Reply("Once upon a time there was", end="cut"))
    chat = Chat(ChatBot(MODELS["chat"]))
    assert chat.send_sync("Tell me a story. " * 50).status is Status.error
    (turn,) = chat.turns
    assert 150 < turn.usage.input_tokens < 500 and turn.usage.output_tokens > 0
    assert RunTrace.model_validate_json(turn.trace).usage.estimated_requests == 1


def who(ctx: RunContext) -> str:
    return ctx.deps if isinstance(ctx.deps, str) else "nobody"


def test_resume_needs_the_deps_that_the_turn_had():
    chat = Chat(Plain(obedient(), [Tool(who, requires_approval=True)]))
    (call,) = chat.send_sync("call who", deps="ann").pending
    with pytest.raises(InputError, match="had deps"):
        chat.resume_sync({call.id: True})
    assert chat.pending == [call]
    assert chat.resume_sync({call.id: True}, deps="ann").narrative == "<ann>"


@pytest.mark.parametrize(("passes", "name"), [(True, "ann"), (False, "nobody")])
def test_an_inner_bot_gets_deps_only_when_asked(passes, name):
    bot = ChatBot(TestModel(), [ChatBot(TestModel(), [who]).as_tool(pass_deps=passes)])
    assert name in bot.ask_sync("a", deps="ann").narrative


@pytest.mark.parametrize("streams", [True, False])
def test_a_fallback_model_answers_and_is_named(streams, provider):
    def fail(messages, info):
        raise ModelHTTPError(503, "down")

    async def fail_stream(messages, info):
        yield fail(messages, info)

    provider.script("It is ten.")
    down = FunctionModel(
        fail, stream_function=fail_stream if streams else None, profile={"context_window": 3000}
    )
    spare = resolve_model(MODELS["chat"])
    chat = Chat(ChatBot(FallbackModel(down, spare), [double]))
    *events, response = chat.stream_sync("a")
    assert response.narrative == "It is ten."
    assert sum(isinstance(event, TextDelta) for event in events) == (3 if streams else 1)
    assert (chat.turns[0].model, chat.turns[0].usage.window) == (spare.model_name, 3000)


def test_a_call_names_its_model_and_a_test_replaces_the_bots():
    bot = Plain(obedient())
    chat = Chat(bot)
    assert chat.send_sync("a", model=TestModel(custom_output_text="b")).narrative == "b"
    assert (chat.turns[0].model, chat.send_sync("c").narrative) == ("test", "<c>")
    assert bot.ask_sync("a", model="test").narrative.startswith("success")
    bot.model = TestModel(custom_output_text="d")
    assert chat.send_sync("a").narrative == "d"


def test_a_response_that_a_guard_blocks_is_not_free():
    def block(ctx, **_):
        raise InputError("Blocked.")

    chat = Chat(ChatBot(spender([])), capabilities=[Hooks(after_model_request=block)])
    assert chat.send_sync("a").trace.usage.total_tokens == 1000
