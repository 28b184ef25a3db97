"""Subclasses with their own `ask`, `chat` or `stream`."""

import asyncio
from datetime import UTC, datetime

import pytest
from pydantic_ai import (
    Tool,
)

from greenbook import Chat
from greenbook.agent import (
    BotResponse,
    Ending,
    RunTrace,
    Status,
    TextDelta,
)
from greenbook.agent.trace import assemble_trace
from tests.agent.kit import Plain, double, obedient, said, streamed, triple
from tests.support.provider import MODELS, Failure, Reply


class OwnChat(Plain):
    async def chat(self, message):
        start = datetime.now(UTC)
        result = await self._agent.run(message, deps=self._store, message_history=self.messages)
        self.messages += result.new_messages()
        trace = assemble_trace(result, start)
        return BotResponse(status=Status.ok, narrative=result.output, trace=trace)


class OwnAsk(Plain):
    async def ask(self, message):
        result = await self._agent.run(message)
        return BotResponse(status=Status.ok, narrative=result.output, trace=RunTrace())


class SuperAsk(Plain):
    async def ask(self, message):
        return await super().ask(message)


@pytest.mark.parametrize("kind", [OwnChat, OwnAsk, SuperAsk])
def test_a_subclass_with_its_own_method_remembers_each_chat_apart(kind):
    bot = kind(obedient(seen := []), system_prompt="Be kind.")
    for text in ("a1", "b1", "a2"):
        Chat(bot, text[0]).send_sync(text)
    streamed(bot, "c1"), streamed(bot, "c2"), bot.ask_sync("d")
    assert [said(messages) for messages, _ in seen[2:]] == [
        ["a1", "a2"],
        ["c1"],
        ["c1", "c2"],
        ["d"],
    ]
    assert {tuple(said(messages, "system-prompt")) for messages, _ in seen} == {("Be kind.",)}


def test_a_chat_goes_through_a_subclasss_own_stream():
    class Loud(Plain):
        async def stream(self, message, **options):
            async for event in super().stream(message, **options):
                yield TextDelta(event.text.upper()) if isinstance(event, TextDelta) else event

    chat = Chat(bot := Loud(obedient(seen := [])))
    chat.send_sync("a")
    assert list(chat.stream_sync("b"))[:-1] == [TextDelta("<B>")]
    assert (said(seen[-1][0]), bot.messages) == (["a", "b"], [])


class PassesOn(Plain):
    async def chat(self, message, **options):
        return await super().chat(message.strip(), **options)


class OptsIn(Plain):
    streams_text = True

    async def chat(self, message, **options):
        self.last = await super().chat(message, **options)
        return self.last


class Validated(Plain):
    def _build_agent(self):
        agent = super()._build_agent()
        agent.output_validator(lambda text: text.upper())
        return agent


@pytest.mark.parametrize(
    ("kind", "pieces"),
    [
        *[(kind, 3) for kind in (Plain, OptsIn)],
        *[(kind, 1) for kind in (PassesOn, SuperAsk, OwnChat, Validated)],
    ],
)
def test_text_streams_unless_the_bot_may_change_it(kind, pieces, provider):
    provider.script("It is ten.")
    events, response = streamed(kind(MODELS["chat"]), "a")
    texts = [event.text for event in events if isinstance(event, TextDelta)]
    assert (len(texts), "".join(texts)) == (pieces, response.narrative)


class AsksAround(Plain):
    """It has the model classify the message, and later think of a title."""

    async def chat(self, message, **options):
        await self.ask("classify", model_settings={"temperature": 0})
        await self._agent.run("moderate")
        response = await super().chat(message, **options)
        await self.ask("title")
        return response


def test_side_questions_are_neither_shown_nor_remembered(provider):
    provider.script("Billing.", "Harmless.", Reply(tool_calls=[("double", {})]), "Four.", "Sums.")
    chat = Chat(AsksAround(MODELS["chat"], [double]))
    *events, _ = chat.stream_sync("Double it")
    assert [event.text for event in events if isinstance(event, TextDelta)] == ["Four."]
    assert (said(chat.messages), said(chat.messages, "tool-return")) == (["Double it"], [4])
    assert [request.body.get("temperature") for request in provider.requests] == [0, *[None] * 4]


def test_a_later_run_does_not_end_a_pause():
    class Titles(Plain):
        async def chat(self, message):
            response = await super().chat(message)
            self.title = (await self.ask("title")).narrative
            return response

    chat = Chat(bot := Titles(obedient(), [Tool(double, requires_approval=True)]))
    (call,) = chat.send_sync("call double").pending
    assert (chat.resume_sync({call.id: True}).narrative, bot.title) == ("<4>", "<title>")


@pytest.mark.parametrize("wire", MODELS)
def test_a_subclass_that_tries_again_is_shown_what_ran(wire, provider):
    class Retries(Plain):
        async def chat(self, message):
            response = await super().chat(message)
            return await super().chat(message) if response.status is Status.error else response

    provider.script(Reply(tool_calls=[("double", {"n": 21})]), Failure(400), "Done.")
    chat = Chat(Retries(MODELS[wire], [double], system_prompt="Be kind."))
    for text in "ab":
        assert chat.send_sync(text).status is Status.ok
        assert "42" in str(provider.requests[-1].body)
        assert str(provider.requests[-1].body).count("Be kind.") == 1


def test_runs_side_by_side_keep_their_own_calls():
    class FansOut(Plain):
        async def chat(self, message):
            self.both = await asyncio.gather(self.ask("call double"), self.ask("call triple"))
            return await super().chat(message)

    chat = Chat(bot := FansOut(obedient(), [double, triple]))
    chat.send_sync("a")
    assert [each.trace.tool_calls[0].name for each in bot.both] == ["double", "triple"]
    assert said(chat.messages, "tool-return") == [4, 6]


def test_work_left_in_the_background_does_not_rewrite_the_chat():
    class Audits(Plain):
        async def chat(self, message):
            async def audit():
                await later.wait()
                await self.ask("call double")

            tasks.append(asyncio.create_task(audit()))
            return await super().chat(message)

    async def talk():
        await chat.send("a"), await chat.send("b")
        later.set()
        await asyncio.gather(*tasks)

    later, tasks, chat = asyncio.Event(), [], Chat(Audits(obedient(), [double]))
    asyncio.run(talk())
    assert [(turn.reply, turn.ending) for turn in chat.turns] == [
        ("<a>", Ending.COMPLETE),
        ("<b>", Ending.COMPLETE),
    ]
