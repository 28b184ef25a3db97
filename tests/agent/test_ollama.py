import pytest

from greenbook import ChatBot
from greenbook.core.turn import Ending
from tests.agent.kit import small_talk
from tests.agent.test_window import long_chat
from tests.support.provider.ollama import Ollama

MODEL = "ollama:qwen3"


@pytest.fixture
def provider():
    with Ollama() as ollama:
        yield ollama


@pytest.mark.parametrize("model", [MODEL, "ollama:qwen3:8b", "ollama:hf.co/Some/Model"])
def test_a_long_chat_is_fitted_to_the_window_that_the_server_states(provider, model, capsys):
    provider.loaded["qwen3:latest"] = 65536  # by another program
    bot = ChatBot(model)
    bot.messages = small_talk(300)
    assert [bot.chat_sync("small talk").narrative for _ in range(2)] == ["ok", "ok"]
    assert (provider.dropped, provider.loads, bot.window.size(bot.model)) == (0, 1, 4096)
    assert capsys.readouterr().err == ""


def test_a_setting_above_the_servers_window_is_not_believed(provider, capsys):
    bot = ChatBot(MODEL, context_window=32000)
    response = bot.ask_sync("word " * 6000)
    assert (response.ending, provider.requests) == (Ending.BAD_INPUT, [])
    assert "4,096 tokens" in response.reason and "OLLAMA_CONTEXT_LENGTH" in response.reason
    assert "in place of 32,000" in capsys.readouterr().err


def test_a_missing_model_is_reported_by_the_chat_request():
    assert "does not exist" in ChatBot("ollama:no-such-model").ask_sync("hi").reason


@pytest.mark.slow
def test_the_terminal_follows_a_restarted_server_and_can_compact(greenbook, provider):
    greenbook.config("auto_compact = false")
    long_chat(greenbook)
    terminal = greenbook.terminal("--chat", "a", "-m", MODEL)
    terminal.say("one")
    terminal.say("/context")
    assert "4,096 tokens (the Ollama server's)" in terminal.text
    provider.context_length, provider.loaded = 65536, {}
    terminal.say("two")
    assert len(provider.requests[-1].messages) == 603
    provider.context_length, provider.loaded = 4096, {}
    terminal.say("/compact")
    assert "Reply 300," in provider.requests[-1].text
    assert provider.dropped == 0


@pytest.mark.parametrize(("tells_window", "least"), [(True, 4096), (False, 2500)])
def test_a_dropped_message_does_not_teach_a_tiny_window(provider, tells_window, least, capsys):
    provider.tells_window = tells_window
    bot = ChatBot("openai-chat:qwen3")
    bot.chat_sync("word " * 4000)
    bot.chat_sync("word " * 1000)
    assert "cut the prompt" in capsys.readouterr().err
    assert least <= bot.window.size(bot.model) <= 4096
