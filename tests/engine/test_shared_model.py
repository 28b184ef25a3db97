"""The real local model, kept between calls."""

import asyncio
import shutil

import psutil
import pytest
from pydantic_ai import Agent

from greenbook.agent.models.local import weights
from greenbook.agent.models.local.catalog import STAND_IN
from greenbook.agent.models.local.model import LocalModel
from tests.support.waiting import wait_until

pytestmark = pytest.mark.real_model

ASK = ["-o", "temperature=0", "What is the capital of France?"]


@pytest.fixture(scope="module")
def path():
    return asyncio.run(weights.pull(STAND_IN.repo))


def ask(command, path, env=None):
    result = command.run("-m", f"local:{path}", *ASK, env=env)
    assert "Paris" in result.stdout, result.stderr
    return set(command.runtime.pids("model"))


def test_chats_share_one_server_that_stays_and_holds_no_key(warm, provider, path):
    calls = [warm.start("-m", f"local:{path}", *ASK) for _ in range(3)]
    assert all(b"Paris" in call.communicate()[0] for call in calls)
    (pid,) = warm.runtime.pids("model")
    assert ask(warm, path) == {pid}
    server = psutil.Process(pid)
    assert provider.key not in str([server.environ(), server.cmdline()])
    assert server.net_connections("inet") == []
    assert f"Local model: running, pid {pid}," in warm.run("engine", "status").stdout


def test_a_dead_server_and_changed_weights_are_replaced(warm, path):
    shutil.copy(path, warm.cwd / "own.gguf")
    (first,) = ask(warm, "own.gguf")
    psutil.Process(first).kill()
    wait_until(lambda: not warm.runtime.pids("model"))
    (second,) = ask(warm, "own.gguf")
    (warm.cwd / "own.gguf").touch()
    (third,) = ask(warm, "own.gguf") - {second}
    wait_until(lambda: warm.runtime.pids("model") == [third])
    (warm.cwd / "own.gguf").unlink()
    wait_until(lambda: not warm.runtime.pids("model"))


def test_changed_code_is_replaced_and_stop_unloads(cold, path, tmp_path):
    shutil.copytree(
        weights.__file__.removesuffix("/agent/models/local/weights.py"), tmp_path / "greenbook"
    )
    env = {"PYTHONPATH": tmp_path}
    (first,) = ask(cold, path, env)
    (tmp_path / "greenbook/agent/models/local/server.py").touch()
    (second,) = ask(cold, path, env) - {first}
    wait_until(lambda: cold.runtime.pids("model") == [second])
    assert "Local model: stopped" in cold.run("engine", "stop").stdout
    assert cold.runtime.pids() == []


def test_it_unloads_when_idle_but_never_in_mid_request(cold, path, monkeypatch):
    for name in ("GREENBOOK_HOME", "XDG_RUNTIME_DIR"):
        monkeypatch.setenv(name, cold.env[name])
    agent = Agent(LocalModel(str(path), keep_minutes=0.005))
    for tokens in (200, 2):
        settings = {"max_tokens": tokens, "extra_body": {"ignore_eos": True}}
        assert (
            asyncio.run(agent.run("Talk.", model_settings=settings)).usage.output_tokens == tokens
        )
        assert cold.runtime.daemons("model")
        wait_until(lambda: not cold.runtime.pids("model"))


@pytest.mark.parametrize("config, env", [("warm = false", {}), ("", {"GREENBOOK_WARM": "0"})])
def test_an_off_switch_leaves_no_model(cold, path, config, env):
    cold.config(config)
    ask(cold, path, env)
    assert cold.runtime.daemons() == []


def test_a_file_cut_short_is_explained(warm, path):
    with path.open("rb") as file:
        (warm.cwd / "half.gguf").write_bytes(file.read(5_000_000))
    assert "corrupted or incomplete" in warm.run("-m", "local:half.gguf", "hi").stderr
