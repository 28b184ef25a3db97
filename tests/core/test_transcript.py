import dataclasses

import pytest

from greenbook import Conversation, Message, Role, chat_with, mock_chat
from tests.support.provider import MODELS, Reply


def test_roles_have_labels_and_a_misspelt_one_raises_at_once():
    assert [role.label for role in Role] == ["System", "User", "Assistant"]
    assert Message("user", "hi").role is Role.USER
    with pytest.raises(ValueError, match="asistant"):
        Message("asistant", "hi")


def test_a_message_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Message(Role.USER, "hi").content = "bye"


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("HELLO", "hello! what can i help you with?"),
        ("this weather", "hello! what can i help you with?"),
        ("weather name", "sunny."),
        ("rename, bye", "i am a tiny mock model. no name yet."),
        ("bye", "goodbye. 1 turns logged."),
        ("", "noted."),
    ],
)
def test_the_mock_takes_the_first_rule_that_matches(text, reply):
    assert mock_chat([], text) == Message(Role.ASSISTANT, reply)


def test_a_failed_turn_leaves_the_history_as_it_was():
    def broken(history, text):
        raise ConnectionError

    conversation = Conversation(broken, system="be brief")
    with pytest.raises(ConnectionError):
        conversation.say("hi")
    with pytest.raises(ConnectionError):
        list(conversation.stream("hi"))
    assert conversation.messages == [Message(Role.SYSTEM, "be brief")]


def test_every_turn_gets_the_same_history_object_and_cannot_change_it():
    seen = []

    def spy(history, text):
        seen.append((id(history), len(history), hasattr(history, "append")))
        return mock_chat(history, text)

    conversation = Conversation(spy)
    conversation.say("a")
    assert list(conversation.stream("b")) == ["noted."]
    assert seen == [(seen[0][0], 0, False), (seen[0][0], 2, False)]


def test_a_reply_in_the_wrong_role_is_refused():
    conversation = Conversation(lambda history, text: Message(Role.USER, "x"))
    with pytest.raises(TypeError, match="assistant"):
        conversation.say("hi")
    assert not conversation.messages


def test_the_mock_model_and_the_mock_function_give_one_transcript():
    one, other = (Conversation(chat, system="s") for chat in (mock_chat, chat_with("mock")))
    for text in ("hi", "weather?", "bye"):
        one.say(text)
        assert list(other.stream(text))[-1].strip() == one.messages[-1].content.split()[-1]
    assert one.transcript() == other.transcript()


@pytest.mark.parametrize("wire", MODELS)
def test_a_real_model_gets_the_whole_transcript(provider, monkeypatch, wire):
    for name, value in provider.env.items():
        monkeypatch.setenv(name, value)
    provider.script("tea it is", Reply(["one", " two"]), Reply("half a", end="silent"))
    conversation = Conversation(chat_with(MODELS[wire]), system="be brief")
    assert conversation.say("tea").content == "tea it is"
    assert list(conversation.stream("count")) == ["one", " two"]
    request = provider.requests[-1]
    assert request.system == "be brief"
    assert request.messages == [("user", "tea"), ("assistant", "tea it is"), ("user", "count")]
    with pytest.raises(Exception, match="cut"):
        conversation.say("more")
    assert len(conversation.messages) == 5
