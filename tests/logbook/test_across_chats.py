"""Memories, and recall from other chats."""

import json
import re

import pytest

from tests.support.provider import MODELS, Failure, Reply

CHAT = ("-m", MODELS["chat"])
FACT, QUESTION = "My bicycle lock opens with 7351.", "What opens my bicycle lock?"


@pytest.mark.slow
def test_every_chat_gets_the_memories_until_they_are_forgotten(greenbook, provider):
    greenbook.run(*CHAT, "--chat", "old", "hello")
    for text in ("I use Debian.", "I am left-handed.", "I use Debian."):
        greenbook.run("memory", "add", text)
    greenbook.run("--chat", "old", "again")
    assert greenbook.run("memory", "forget", "1").stdout == "Forgot: I use Debian.\n"
    greenbook.run(*CHAT, "hello")
    counts = [(r.system.count("Debian"), r.system.count("left-handed")) for r in provider.requests]
    assert counts == [(0, 0), (1, 1), (0, 1)]
    assert greenbook.run("memory", "list").stdout == "2. I am left-handed.\n"


@pytest.mark.slow
def test_memories_in_a_chat(greenbook, provider):
    chat = greenbook.terminal(*CHAT)
    chat.wait_for_prompt()
    chat.say("/remember I use Debian.")
    chat.say("hello")
    chat.line("/memories 1")
    chat.wait_for("/memories takes no")
    chat.say("/forget 1")
    chat.say("hello")
    assert ["Debian" in request.system for request in provider.requests] == [True, False]


@pytest.mark.slow
def test_a_bad_change_to_the_memories_changes_nothing(greenbook):
    greenbook.run("memory", "add", "I use Debian.")
    too_long, unknown = (
        greenbook.run("memory", "add", "x" * 4000),
        greenbook.run("memory", "forget", "9"),
    )
    assert (too_long.status, unknown.status) == (2, 2)
    assert "the limit is 4,000" in too_long.stderr
    assert "The numbers are 1." in unknown.stderr
    assert len(json.loads(greenbook.run("memory", "list", "--json").stdout)) == 1


@pytest.mark.slow
def test_words_that_are_no_memory_command_are_refused(greenbook, provider):
    greenbook.config(f'model = "{MODELS["chat"]}"')
    for question in ("memory leaks in C", "memory list comprehension use", "memory forget curve"):
        refused = greenbook.run(*question.split())
        assert refused.status == 2 and "put -- before it" in refused.stderr
    assert provider.requests == []
    assert greenbook.run("--", "memory", "leaks", "in", "C").status == 0
    assert provider.requests[-1].text == "memory leaks in C"


@pytest.mark.slow
def test_other_chats_are_recalled_only_when_asked_for(greenbook, provider):
    greenbook.run("-m", "mock", "--chat", "bike", FACT)
    greenbook.run(*CHAT, "--no-save", QUESTION)
    greenbook.run(*CHAT, "--no-save", "--recall", "all", QUESTION)
    greenbook.config('recall = "all"')
    greenbook.run(*CHAT, "--no-save", QUESTION)
    greenbook.run(*CHAT, "--no-save", "--recall", "chat", QUESTION)
    assert [FACT in request.text for request in provider.requests] == [False, True, True, False]
    assert [bool(request.tools) for request in provider.requests] == [False, True, True, False]
    assert re.search(r'\d{4}-\d\d-\d\d, chat "bike"', provider.requests[1].text)


@pytest.mark.slow
def test_a_deleted_chat_is_not_recalled_even_by_a_chat_that_once_quoted_it(greenbook, provider):
    greenbook.run("-m", "mock", "--chat", "bike", FACT)
    greenbook.run(*CHAT, "--chat", "new", "--recall", "all", QUESTION)
    greenbook.run("chats", "delete", "bike", "--yes")
    greenbook.run("--chat", "new", "--recall", "all", QUESTION)
    assert ["7351" in request.text for request in provider.requests] == [True, False]


@pytest.mark.slow
def test_an_undone_turn_is_not_recalled(greenbook, provider):
    chat = greenbook.terminal("-m", "mock")
    chat.wait_for_prompt()
    for line in ("My bicycle is red.", FACT, "/undo"):
        chat.say(line)
    greenbook.run(*CHAT, "--recall", "all", QUESTION)
    assert "My bicycle is red." in provider.requests[0].text
    assert "7351" not in provider.requests[0].text


@pytest.mark.slow
def test_a_model_can_search_again_in_other_words(greenbook, provider):
    greenbook.run("-m", "mock", "--chat", "bike", FACT)
    provider.script(Reply("", tool_calls=[("search_chats", {"query": "bicycle"})]), "7351")
    assert greenbook.run(*CHAT, "--recall", "all", "Which combination?").stdout == "7351\n"
    assert FACT not in provider.requests[0].text
    assert FACT in provider.requests[1].tool_results[0]


def test_a_server_that_refuses_the_search_tool_is_asked_without_it(greenbook, provider):
    assert greenbook.run("-m", "mock", "--recall", "all", FACT).status == 0
    provider.script(Failure(400, "This model does not support tools."), "7351")
    assert greenbook.run(*CHAT, "--recall", "all", QUESTION).stdout == "7351\n"
    assert [request.tools for request in provider.requests] == [["search_chats"], []]
