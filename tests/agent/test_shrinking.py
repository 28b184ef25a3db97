"""Tool results shrink first, then replies, and the user's words last."""

import json
import random

import pytest
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from benchmarks.caching import repeated_share
from greenbook import Chat, ChatBot
from greenbook.agent import Status
from greenbook.agent.messages.sizes import message_tokens
from tests.support.provider import MODELS, Failure, Reply

RULE = "Never edit core.py."


class Worker:
    """Reads as many files as a question's last word says, after one edit."""

    def __init__(self, window, file_words=3000, reply_words=5):
        self.requests, self._left, self._reply_words = [], 0, reply_words

        def read(name: str) -> str:
            return f"text of {name} " + "word " * file_words

        def edit(name: str, text: str) -> str:
            return f"Edited {name}."

        self.bot = ChatBot(FunctionModel(self._reply), tools=[read, edit], context_window=window)

    def sent(self, kind):
        parts = (part for message in self.requests[-1] for part in message.parts)
        return [part.content for part in parts if part.part_kind == kind]

    def _reply(self, messages, info):
        self.requests.append(messages)
        last, thought = messages[-1].parts[-1], ThinkingPart("Hm.", signature="s")
        if last.part_kind == "user-prompt" and (count := last.content.split()[-1]).isdigit():
            self._left = int(count)
            edit = ToolCallPart("edit", {"name": "util.py", "text": "line " * 200})
            return ModelResponse([thought, edit])
        if self._left:
            self._left -= 1
            return ModelResponse([thought, ToolCallPart("read", {"name": f"f{self._left}"})])
        return ModelResponse(
            [TextPart(f"Answer {len(self.requests)} " + "blah " * self._reply_words)]
        )


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("before", [[], ["Hello."]])
def test_a_rule_and_the_record_of_edits_outlast_a_turn_of_large_reads(tmp_path, saved, before):
    worker = Worker(8000, file_words=1500)
    chat = Chat(worker.bot, "a", tmp_path / "chats.db" if saved else None)
    for question in [*before, RULE, "Read 8", "keep going"]:
        assert chat.send_sync(question).status is Status.ok
    assert worker.sent("user-prompt") == [*before, RULE, "Read 8", "keep going"]
    edited, oldest, *_, newest = worker.sent("tool-return")
    assert edited == "Edited util.py."
    assert 'read {"name":"f7"} is left out' in oldest
    assert newest.startswith("text of f0")
    assert not worker.sent("thinking")


def test_replies_stay_whole_while_clearing_results_is_enough():
    worker = Worker(8000, reply_words=200)
    for question in ["Hello.", *["Read 1"] * 6, "Thanks."]:
        worker.bot.chat_sync(question)
    assert [text.count("blah") for text in worker.sent("text")] == [200] * 7


@pytest.mark.parametrize("window", [4096, 12_000])
def test_the_users_words_outlast_the_replies_as_their_own_messages(window):
    worker = Worker(window, reply_words=500)
    said = ["Hi.", "I cannot have peanuts.", *(f"Tell me of town {n}." for n in range(28))]
    for question in [*said, "Suggest a Thai dinner."]:
        worker.bot.chat_sync(question)
    assert worker.sent("user-prompt")[:-1] == said
    replies = worker.sent("text")
    assert replies[1].count("blah") < replies[-1].count("blah") == 500


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_every_request_fits_and_pairs_its_calls_with_results(seed):
    rng = random.Random(seed)
    window = rng.choice([2000, 4096, 9000])
    worker = Worker(window, rng.choice([50, 700, 4000]), rng.choice([5, 400, 1500]))
    for _ in range(14):
        question = "so " * rng.choice([1, 30, 600]) + rng.choice(["what?", "1", "6"])
        assert worker.bot.chat_sync(question).status is Status.ok
    for messages in worker.requests:
        assert sum(map(message_tokens, messages)) <= window
        assert all(message.parts for message in messages)
        parts = [part for message in messages for part in message.parts]
        calls, results = (
            [part.tool_call_id for part in parts if part.part_kind == kind]
            for kind in ("tool-call", "tool-return")
        )
        assert calls == results


@pytest.mark.slow
def test_most_of_a_long_turn_repeats_the_start_of_the_last_request():
    assert repeated_share(4000)[0] >= 0.75


@pytest.mark.slow
@pytest.mark.parametrize("wire", MODELS)
def test_each_provider_takes_a_chat_whose_results_were_cleared(greenbook, provider, wire):
    provider.window = 6000
    (greenbook.cwd / "big.txt").write_text("some words\n" * 600)
    provider.script(*[Reply(tool_calls=[("read_file", {"path": "big.txt"})])] * 5)
    flags = ("--chat", "a", "-m", MODELS[wire], "-T", "read_file", "--context-window", "6000")
    assert [greenbook.run(*flags, text).status for text in (RULE, "keep going")] == [0, 0]
    assert not any(request.rejected for request in provider.requests)
    assert provider.requests[-1].messages[0] == ("user", RULE)
    assert "left out for lack of room" in json.dumps(provider.requests[-1].body)


def wordy_terminal(greenbook):
    messages = [
        {"role": role, "content": f"{role} {number} " + "word " * 100}
        for number in range(14)
        for role in ("user", "assistant")
    ]
    (greenbook.cwd / "long.json").write_text(json.dumps({"messages": messages}))
    greenbook.run("chats", "import", "long.json", "--name", "a")
    return greenbook.terminal("--chat", "a", "-m", MODELS["chat"], "--context-window", "2000")


@pytest.mark.slow
def test_a_terminal_summarises_once_the_users_words_outgrow_the_window(greenbook, provider):
    provider.default = lambda request: Reply("GIST" if "Summarise" in request.text else "ok")
    terminal = wordy_terminal(greenbook)
    terminal.say("one")
    assert "in place of turns 2 to 14" in terminal.text
    provider.requests.clear()
    terminal.say("two")
    assert ["GIST" in request.text for request in provider.requests] == [True]


@pytest.mark.slow
def test_a_summary_that_fails_is_not_tried_after_every_turn(greenbook, provider):
    provider.script(Reply("ok"), Failure(400))
    terminal = wordy_terminal(greenbook)
    terminal.say("one")
    terminal.say("two")
    assert "No summary was made" in terminal.text
    assert len(provider.requests) == 3
