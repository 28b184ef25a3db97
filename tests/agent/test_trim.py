import random

import pytest
from pydantic_ai import messages as m
from pydantic_ai.capabilities import ProcessHistory, ReinjectSystemPrompt
from pydantic_ai.models.function import FunctionModel

from greenbook.agent import Status, trim_history
from greenbook.agent.messages.sizes import message_tokens
from greenbook.agent.messages.splitting import split_turns
from tests.agent.kit import Plain, parts, said
from tests.support.provider import MODELS, Reply

ORDERS = ["trim alone", "trim first", "trim last"]
IMAGE = m.BinaryImage(b"png", media_type="image/png")


def capabilities(order, budget):
    trim, reinject = ProcessHistory(trim_history(budget)), ReinjectSystemPrompt(True)
    return dict(zip(ORDERS, [[trim], [trim, reinject], [reinject, trim]], strict=True))[order]


def ids(messages, *kinds):
    return sorted(part.tool_call_id for kind in kinds for part in parts(messages, kind))


def questions(messages):
    return [text for text in said(messages) if str(text).startswith("question")]


def tokens(messages):
    return sum(map(message_tokens, messages))


def pad(size: int) -> m.ToolReturn:
    return m.ToolReturn("word " * size, content="an aside" if size % 3 == 0 else None)


@pytest.mark.slow
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("seed", range(8))
def test_random_chats_send_valid_requests_and_lose_nothing(order, seed):
    dice, asked, called, dropped = random.Random(seed), [], [], []
    budget, structured = [1, 150, 300, 500][seed % 4], seed >= 4

    def reply(messages, info):
        assert said(messages, "system-prompt") == ["Be kind."] == [messages[0].parts[0].content]
        sent = questions(messages)
        assert sent and sent == asked[-len(sent) :]
        calls = ids(messages, "tool-call")
        assert calls == ids(messages, "tool-return", "retry-prompt")
        assert {call for turn, call in called if turn in sent} == set(calls)
        assert tokens(messages) <= budget or len(sent) == 1
        dropped.append(len(asked) - len(sent))
        if dice.random() < 0.5:
            sizes = [dice.choice([dice.randrange(60), "bad"]) for _ in range(dice.randint(1, 2))]
            made = [m.ToolCallPart("pad", {"size": size}) for size in sizes]
        elif structured:
            made = [m.ToolCallPart(info.output_tools[0].name, {"response": 1})]
        else:
            return m.ModelResponse([m.TextPart("word " * dice.randint(1, 60))])
        called.extend((asked[-1], call.tool_call_id) for call in made)
        return m.ModelResponse(made)

    bot = Plain(
        FunctionModel(reply),
        [pad],
        system_prompt="Be kind.",
        output_type=int if structured else str,
        retries=20,
        capabilities=capabilities(order, budget),
    )
    for turn in range(9):
        asked.append(f"question {turn}")
        response = bot.chat_sync(asked[-1])
        assert response.status is Status.ok, response.reason
        assert len(response.trace.tool_calls) == sum(q == asked[-1] for q, _ in called)
    held = Plain.load_history(bot.dump_history(), model="test").messages
    assert max(dropped) > 0
    assert questions(held) == asked and said(held, "system-prompt") == ["Be kind."]
    every_call = sorted(call for _, call in called)
    assert ids(held, "tool-call") == ids(held, "tool-return", "retry-prompt") == every_call


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("wire", MODELS)
def test_a_tool_result_pushes_old_turns_out_in_mid_turn(wire, order, provider):
    bot = Plain(MODELS[wire], [pad], system_prompt="Be kind.", capabilities=capabilities(order, 99))
    provider.script("Hello.", Reply(tool_calls=[("pad", {"size": 200})]), "Done.")
    assert [bot.chat_sync(text).reason for text in ("Oldest", "Newest")] == [None, None]
    bodies = [str(request.body) for request in provider.requests]
    assert ["Oldest" in body for body in bodies] == [True, True, False]
    assert [body.count("Be kind.") for body in bodies] == [1, 1, 1]


def test_no_more_is_dropped_than_the_budget_needs():
    history = [m.ModelRequest([m.SystemPromptPart("Be kind.")])]
    for text in "abc":
        history += [m.ModelRequest([m.UserPromptPart(text)]), m.ModelResponse([m.TextPart(text)])]
    history.append(m.ModelRequest([m.UserPromptPart("d")]))
    assert [len(turn) for turn in split_turns(history)[1]] == [2, 2, 2, 1]
    assert trim_history(tokens(history))(history) == history
    assert said(trim_history(tokens(history) - 1)(history)) == ["b", "c", "d"]
    assert trim_history(1)([]) == []
    with pytest.raises(ValueError, match="max_tokens"):
        trim_history(0)


@pytest.mark.parametrize(
    "message",
    [
        m.ModelResponse([m.ThinkingPart("word " * 1000)]),
        m.ModelResponse([m.ToolCallPart("pad", {"text": "word " * 1000})]),
        m.ModelResponse([m.FilePart(IMAGE)]),
        m.ModelRequest([m.ToolReturnPart("pad", {"text": "word " * 1000})]),
        m.ModelRequest([m.ToolReturnPart("pad", IMAGE)]),
        m.ModelRequest([m.UserPromptPart(["Look.", IMAGE])]),
    ],
)
def test_every_kind_of_part_is_counted(message):
    assert 1000 <= message_tokens(message) <= 2000
