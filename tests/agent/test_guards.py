"""What is shown, saved and sent is the final output."""

from dataclasses import replace

import pytest
from pydantic import BaseModel
from pydantic_ai import AgentRunResult, ModelRetry, Tool
from pydantic_ai.capabilities import (
    AbstractCapability,
    DynamicCapability,
    Hooks,
    Instrumentation,
    PrefixTools,
    ProcessEventStream,
)
from pydantic_ai.messages import ModelResponse, PartDeltaEvent, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from greenbook import ChatBot
from greenbook.agent import Chat, MemoryStore, Status, TextDelta
from tests.agent.kit import Plain, double
from tests.support.provider import MODELS, Reply

CARD, MASKED = "Card 4111 is yours.", "Card **** is yours."
MASKED_BOT = """
from pydantic_ai.capabilities import Hooks
from greenbook import ChatBot

def mask(ctx, *, output_context, output):
    return output.replace("4111", "****")

class Masked(ChatBot):
    def __init__(self, model):
        super().__init__(model)
        self.add_capability(Hooks(after_output_process=mask))
"""


def mask(text):
    return text.replace("4111", "****")


def masked_result(ctx, *, result):
    return replace(result, output=mask(result.output))


def masked_response(ctx, *, request_context, response):
    parts = [TextPart(mask(p.content)) if p.part_kind == "text" else p for p in response.parts]
    return replace(response, parts=parts)


async def masked_run(ctx, *, handler):
    return AgentRunResult(mask((await handler()).output))


async def masked_events(ctx, stream):
    async for event in stream:
        if isinstance(event, PartDeltaEvent) and event.delta.part_delta_kind == "text":
            event.delta.content_delta = mask(event.delta.content_delta)
        yield event


class Masks(AbstractCapability):
    async def after_output_process(self, ctx, *, output_context, output):
        return mask(output)


class Spy(MemoryStore):
    def __init__(self):
        super().__init__()
        self.every_save = []

    def save(self, chat_id, turn, results):
        self.every_save.append(turn)
        return super().save(chat_id, turn, results)


def shown(events):
    return [event.text for event in events if isinstance(event, TextDelta)]


def check_is_masked(bot, provider, **options):
    provider.script(Reply("Is it 4111?", tool_calls=[("double", {})]), CARD, "Bye.")
    chat = Chat(bot, "ann", store := Spy(), **options)
    *events, response = chat.stream_sync("Which card?")
    assert "".join(shown(events)).endswith(MASKED)
    assert (response.narrative, response.trace.usage.requests) == (MASKED, 2)
    assert chat.messages[-1].text == MASKED
    chat.send_sync("Thanks.")
    assert "4111?" not in (everything := repr([events, store.every_save, provider.requests[-1]]))
    assert "Card 4111" not in everything


@pytest.mark.parametrize(
    "guard",
    [
        Hooks(after_run=masked_result),
        Hooks(run=masked_run),
        Hooks(after_model_request=masked_response),
        ProcessEventStream(masked_events),
        PrefixTools(Masks(), prefix="x"),
        DynamicCapability(lambda ctx: Masks()),
    ],
)
def test_any_hook_that_masks_the_output_masks_it_everywhere(guard, provider):
    check_is_masked(ChatBot(MODELS["chat"], [double]), provider, capabilities=[guard])


def test_a_guard_holds_if_hooks_stop_naming_themselves(provider, monkeypatch):
    monkeypatch.setattr(Hooks, "__repr__", object.__repr__)
    guard = Hooks(after_run=masked_result)
    check_is_masked(ChatBot(MODELS["chat"], [double]), provider, capabilities=[guard])


@pytest.mark.slow
def test_the_terminal_shows_and_saves_only_what_a_guard_lets_out(greenbook, provider):
    (greenbook.cwd / "masked.py").write_text(MASKED_BOT)
    provider.script(CARD)
    terminal = greenbook.terminal("--bot", "masked.py:Masked", "-m", MODELS["chat"])
    terminal.say("Which card?")
    assert MASKED in terminal.text
    assert "Card 4111" not in terminal.text
    saved = b"".join(path.read_bytes() for path in greenbook.home.glob("*.db*"))
    assert (b"Which card?" in saved, b"Card 4111" in saved) == (True, False)


class Validates(Plain):
    def _build_agent(self):
        agent = super()._build_agent()
        agent.output_validator(mask)
        return agent


class Responds(Plain):
    def _respond(self, result, trace):
        return super()._respond(replace(result, output=mask(result.output)), trace)


class Finishes(Plain):
    async def _take_turn(self, turn):
        return turn.finish(mask((await turn.run_agent()).output))


class Chats(Plain):
    async def chat(self, message):
        response = await super().chat(message)
        return response.model_copy(update={"narrative": mask(response.narrative)})


class Streams(Plain):
    async def stream(self, message):
        async for event in super().stream(message):
            if isinstance(event, TextDelta):
                event = TextDelta(mask(event.text))
            elif hasattr(event, "narrative"):
                event = event.model_copy(update={"narrative": mask(event.narrative)})
            yield event


@pytest.mark.parametrize("kind", [Validates, Responds, Finishes, Chats])
def test_a_subclass_that_masks_the_output_masks_it_everywhere(kind, provider):
    check_is_masked(kind(MODELS["chat"], [double]), provider)


def test_what_a_subclasss_stream_passes_on_is_what_is_saved(provider):
    provider.script(CARD)
    chat = Chat(Streams(MODELS["chat"]))
    chat.send_sync("Which card?")
    assert (chat.turns[0].reply, chat.messages[-1].text) == (MASKED, MASKED)


def test_a_second_guard_of_one_class_adds_to_the_first(provider):
    provider.script(CARD)
    bot = Plain(MODELS["chat"], capabilities=[Hooks(before_run=lambda ctx: None)])
    bot.add_capability(Hooks(after_run=masked_result))
    bot.add_capability(
        Hooks(after_run=lambda ctx, result: replace(result, output=result.output + "!"))
    )
    assert bot.chat_sync("a").narrative == bot.messages[-1].text == MASKED + "!"


async def watches(ctx, stream):
    async for _ in stream:
        pass


def test_capabilities_that_cannot_change_the_output_leave_it_streaming(provider):
    provider.script(CARD)
    hooks = Hooks(before_run=lambda ctx: None, after_tool_execute=lambda ctx, result, **_: result)
    harmless = [hooks, Instrumentation(), ProcessEventStream(watches)]
    events = Chat(ChatBot(MODELS["chat"]), capabilities=harmless).stream_sync("a")
    assert len(shown(events)) > 1


def scripted(*replies):
    left = list(replies)
    return FunctionModel(lambda messages, info: ModelResponse(left.pop(0)))


def test_a_blocked_a_paused_and_a_rejected_reply_leave_no_words_behind():
    def block(ctx, *, output_context, output):
        if "4111" in output:
            raise ModelRetry(f"Do not say: {output}")
        raise ValueError("Blocked.")

    model = scripted(
        [ThinkingPart(CARD), TextPart(CARD), ToolCallPart("double", {})],
        [TextPart(CARD)],
        [TextPart("Card 4-1-1-1.")],
    )
    bot = ChatBot(model, [Tool(double, requires_approval=True)])
    chat = Chat(bot, "ann", store := Spy(), capabilities=[Hooks(after_output_process=block)])
    paused = chat.send_sync("a")
    failed = chat.resume_sync({paused.pending[0].id: True})
    assert (failed.status, failed.trace.usage.requests) == (Status.error, 2)
    assert "Card" not in repr([paused, failed, store.every_save])


def test_structured_output_is_masked_in_its_tool_call():
    class Answer(BaseModel):
        text: str

    bot = ChatBot(scripted([ToolCallPart("final_result", {"text": CARD})]), output_type=Answer)
    bot.add_capability(
        Hooks(after_output_process=lambda ctx, output, **_: Answer(text=mask(output.text)))
    )
    response = bot.chat_sync("a")
    assert response.trace.tool_calls[0].args == {"text": MASKED}
    assert CARD not in repr([response, bot.messages])


def blocks(ctx, *, result):
    raise ValueError("Blocked.")


@pytest.mark.parametrize(
    ("guard", "last_cell", "is_kept"),
    [(masked_result, "none", True), (masked_result, "4111", False), (blocks, "none", False)],
)
def test_a_table_is_kept_only_if_the_guards_pass_all_of_it(guard, last_cell, is_kept):
    class Lists(Plain):
        async def _take_turn(self, turn):
            await turn.call_tool("cards", {})
            return turn.finish("Here they are.")

    def cards() -> str:
        return bot.store.store_tabular({"card": ["none"] * 5000 + [last_cell]})

    bot = Lists("test", [cards], capabilities=[Hooks(after_run=guard)])
    (call,) = (chat := Chat(bot)).send_sync("Which cards?").trace.tool_calls
    assert (bool(call.result_id), len(chat.results)) == (is_kept, is_kept)
