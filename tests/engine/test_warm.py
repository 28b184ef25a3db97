"""The warm parent, through the real command."""

import json
import os
import resource
import select
import shutil
import ssl
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import certifi
import psutil
import pytest

import greenbook as package
from tests.support.provider import MODELS, Provider
from tests.support.waiting import wait_until

CHAT = MODELS["chat"]
WITNESS = """
import json, os, resource
from pydantic_ai import Agent, FunctionToolset
from pydantic_ai.models.function import FunctionModel
from greenbook.agent import Bot

async def tell(messages, info):
    seen = {"ppid": os.getppid(), "cwd": os.getcwd(), "env": dict(os.environ), "edition": 1}
    seen["limits"] = [os.nice(0), resource.getrlimit(resource.RLIMIT_NOFILE)[0]]
    with open("seen.json", "w") as file:
        json.dump(seen, file)
    yield "told"

class Witness(Bot):
    def _build_agent(self):
        self._toolset = FunctionToolset()
        return Agent(FunctionModel(stream_function=tell), toolsets=[self._toolset])
"""


def witness(command, env=None, cwd=None, source=WITNESS):
    """What the engine of one call sees."""
    cwd = cwd or command.cwd
    (cwd / "witness.py").write_text(source)
    process = command.start("-m", "mock", "--bot", "witness.py:Witness", "hi", env=env, cwd=cwd)
    assert process.communicate() == (b"told\n", b"")
    return json.loads((cwd / "seen.json").read_text())


def answers(command, env=None):
    return command.run("-m", CHAT, "hi", env=env)[:2] == (0, "ok\n")


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_fork_has_its_callers_variables_and_folder_and_no_others(warm, tmp_path):
    first = witness(warm, {"ONLY_FIRST": "a=b"})
    second = witness(warm, {"OPENAI_API_KEY": None}, tmp_path)
    assert [first["ppid"]] == [second["ppid"]] == warm.runtime.pids("engine")
    assert (first["cwd"], second["cwd"]) == (str(warm.cwd), str(tmp_path))
    assert first["env"]["ONLY_FIRST"] == "a=b"
    assert first["env"].keys() - second["env"].keys() == {"ONLY_FIRST", "OPENAI_API_KEY"}


@pytest.mark.slow
def test_the_engine_of_a_front_is_found_under_either_launcher(greenbook):
    terminals, engines = [], []
    for _ in range(2):
        terminals.append(greenbook.terminal("-m", "mock"))
        terminals[-1].say("hi")
        engines.append(greenbook.engine_of(terminals[-1].pid))
    makers = [greenbook.runtime.kept if greenbook.runtime else t.pid for t in terminals]
    assert [engine.ppid() for engine in engines] == makers
    assert engines[0] != engines[1]
    assert set(engines) < set(greenbook.processes())


@pytest.mark.parametrize("model", MODELS.values())
@pytest.mark.slow
def test_keys_and_addresses_never_cross(warm, provider, model):
    with Provider() as other:
        other.key = "sk-another-0123456789"
        calls = [warm.start("-m", model, "hi", env=env) for env in (None, other.env) * 2]
        assert [call.communicate() for call in calls] == [(b"ok\n", b"")] * 4
    assert [r.rejected for r in provider.requests] == [None, None]
    assert [r.rejected for r in other.requests] == [None, None]
    wrong = warm.run("-m", model, "hi", env=dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"]))
    assert wrong.status != 0
    assert all(request.rejected for request in provider.requests[2:])


@pytest.mark.slow
def test_a_proxy_serves_only_the_call_that_names_it(warm, provider):
    asked = []

    class Refusal(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.path)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusal) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        env = {"HTTP_PROXY": f"http://127.0.0.1:{proxy.server_port}"}
        outcomes = [answers(warm), answers(warm, env), answers(warm)]
        proxy.shutdown()
    assert outcomes == [True, False, True]
    assert asked == [f"{provider.url}/v1/chat/completions"]


@pytest.mark.slow
def test_a_trusted_certificate_serves_only_the_call_that_names_it(cold, provider, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is needed to make a certificate")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    provider._server.socket = context.wrap_socket(provider._server.socket, server_side=True)
    cold.env["OPENAI_BASE_URL"] = f"{provider.url.replace('http', 'https')}/v1"
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        cold.env.pop(name, None)
    trusting = {"SSL_CERT_FILE": certificate}
    parent = cold.warm_up(trusting)
    assert answers(cold, trusting)
    refused = cold.run("-m", CHAT, "hi")
    assert "certificate" in refused.stderr.lower()
    shutil.copy(certifi.where(), certificate)  # the same path now trusts others
    assert not answers(cold, trusting)
    assert (len(provider.requests), cold.runtime.pids()) == (1, [parent.pid])


def test_each_call_reads_the_config_anew(warm, provider):
    for config in ("[options]\ntemperature = 0.25", ""):
        warm.config(config)
        assert answers(warm)
    assert [request.body.get("temperature") for request in provider.requests] == [0.25, None]


def test_an_edited_bot_file_runs_at_once(warm):
    editions = [WITNESS, WITNESS.replace('"edition": 1', '"edition": 2')]
    assert [witness(warm, source=source)["edition"] for source in editions] == [1, 2]


@pytest.mark.slow
def test_edited_source_and_another_installation_never_run_stale_code(cold, tmp_path):
    copy = tmp_path / "greenbook"
    shutil.copytree(Path(package.__file__).parent, copy)
    env, source = {"PYTHONPATH": tmp_path}, copy / "chat" / "engine" / "runtime.py"
    source.write_text(source.read_text() + "\nEDITION = 'old'\n")
    edition = "getattr(__import__('sys').modules['greenbook.chat.engine.runtime'], 'EDITION', None)"
    asking = WITNESS.replace('"edition": 1', f'"edition": {edition}')
    parent = cold.warm_up(env)
    seen = witness(cold, env, source=asking)
    assert (seen["edition"], seen["ppid"]) == ("old", parent.pid)
    assert witness(cold, source=asking)["edition"] is None
    source.write_text(source.read_text().replace("'old'", "'new'"))
    assert witness(cold, env, source=asking)["edition"] == "new"
    wait_until(lambda: has_ended(parent))


@pytest.mark.slow
def test_the_parent_holds_no_key_and_no_pipe_of_its_starter(cold, provider):
    reader, writer = os.pipe()
    env = {"HTTPS_PROXY": provider.url.replace("//", f"//me:{provider.key}@")}
    first = cold.start("-m", CHAT, "hi", env=env, pass_fds=[writer])
    os.close(writer)
    assert first.communicate(timeout=60) == (b"ok\n", b"")
    with os.fdopen(reader, "rb") as extra:
        assert select.select([extra], [], [], 30)[0]
        assert extra.read() == b""
    (pid,) = cold.runtime.pids()
    parent = psutil.Process(pid)
    assert provider.key not in str([parent.environ(), parent.cmdline()])
    assert cold.runtime.folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.slow
def test_command_substitution_returns_while_the_parent_lives(cold):
    terminal = cold.shell(f'echo "[$(greenbook -m {CHAT} hi)]"')
    terminal.wait_for("[ok]")
    assert terminal.exit_status() == 0
    assert len(cold.runtime.pids()) == 1


@pytest.mark.slow
def test_a_stale_socket_and_a_hung_parent_are_replaced(cold):
    killed = cold.warm_up()
    killed.kill()
    wait_until(lambda: has_ended(killed))
    assert list(cold.runtime.folder.glob("*.sock"))
    assert answers(cold)
    hung = cold.warm_up()
    hung.suspend()
    assert answers(cold)
    assert has_ended(hung)
    assert len(cold.runtime.pids()) == 1


@pytest.mark.slow
def test_a_stalled_spare_is_replaced_and_its_parent_stays(warm):
    parent = warm.warm_up()

    def idle_spare():
        wait_until(lambda: len(parent.children()) == 1)
        time.sleep(0.2)  # the one that `warm_up` used may be on its way out
        return len(spares := parent.children()) == 1 and spares[0]

    stalled = wait_until(idle_spare)
    stalled.suspend()
    assert answers(warm)
    wait_until(lambda: has_ended(stalled))
    assert witness(warm)["ppid"] == parent.pid


@pytest.mark.slow
@pytest.mark.parametrize("limited", ["nice -n 1", "ulimit -n 99;"])
def test_limits_hold_for_the_call_that_has_them_and_no_other(cold, limited):
    def limits(prefix):
        (cold.cwd / "witness.py").write_text(WITNESS)
        line = f"{prefix} greenbook -m mock --bot witness.py:Witness hi"
        assert cold.shell(line).exit_status() == 0
        return json.loads((cold.cwd / "seen.json").read_text())["limits"]

    usual = [os.nice(0), resource.getrlimit(resource.RLIMIT_NOFILE)[0]]
    first = limits(limited)
    wait_until(cold.runtime.answering_parent, 120)
    assert limits("") == usual != first
    assert limits(limited) == first


@pytest.mark.slow
def test_spares_are_spawned_where_there_is_no_fork(cold, provider, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import _socket, os\n"
        "del os.fork, os.posix_spawn, os.sched_getaffinity, _socket.SO_PEERCRED\n"
    )
    cold.env |= {"PYTHONPATH": str(tmp_path), "GREENBOOK_WARM": "spawn"}
    parent = cold.warm_up()
    for folder, env in ((tmp_path, {"ONLY_FIRST": "1"}), (cold.cwd, {})):
        wait_until(lambda: any(map(is_waiting, parent.children())), 120, "a loaded spare")
        seen = witness(cold, env, folder)
        assert (seen["ppid"], seen["cwd"]) == (parent.pid, str(folder))
        assert seen["env"].get("ONLY_FIRST") == env.get("ONLY_FIRST")
    assert answers(cold)  # whether or not a spare has loaded yet
    spares = wait_until(parent.children)
    assert provider.key not in str(parent.environ())
    assert cold.run("engine", "stop").stdout == "Warm engine: stopped\n"
    wait_until(lambda: all(map(has_ended, spares)), 120)


def is_waiting(spare):
    with suppress(psutil.Error):
        return spare.cpu_percent(0.3) == 0 and (spare.status(), spare.cwd()) == ("sleeping", "/")


@pytest.mark.slow
def test_a_folder_that_others_can_enter_is_not_used(cold):
    cold.runtime.folder.mkdir()
    cold.runtime.folder.chmod(0o755)
    assert answers(cold)
    assert list(cold.runtime.folder.iterdir()) == []


@pytest.mark.slow
def test_a_long_read_only_home_gets_a_parent(cold):
    cold.home = cold.home / ("long" * 50)
    cold.home.mkdir(mode=0o500)
    cold.env["GREENBOOK_HOME"] = str(cold.home)
    assert answers(cold)
    cold.warm_up()
    assert answers(cold)


@pytest.mark.crowd
def test_twenty_first_calls_leave_one_parent(cold):
    calls = [cold.start("-m", "mock", f"q{n}") for n in range(20)]
    assert [(call.communicate()[1], call.returncode) for call in calls] == [(b"", 0)] * 20
    wait_until(lambda: not cold.processes())
    assert len(cold.runtime.pids()) == 1


@pytest.mark.slow
def test_an_idle_parent_leaves_and_an_open_chat_goes_on(cold):
    cold.config("warm_minutes = 0.05")
    parent = cold.warm_up()
    terminal = cold.terminal("-m", CHAT)
    terminal.say("one")
    wait_until(lambda: has_ended(parent))
    terminal.say("two")
    terminal.wait_for("ok", count=2)
    assert "new one is starting" not in terminal.text


@pytest.mark.slow
def test_status_and_stop(cold):
    assert cold.run("engine", "status").stdout == "Not running. It starts with the next chat.\n"
    parent = cold.warm_up()
    assert f"Warm engine: running, pid {parent.pid}," in cold.run("engine", "status").stdout
    assert cold.run("engine", "stop").stdout == "Warm engine: stopped\n"
    wait_until(lambda: has_ended(parent))
    assert cold.run("engine", "stop").stdout == "Not running.\n"


@pytest.mark.slow
@pytest.mark.parametrize("config, env", [("warm = false", {}), ("", {"GREENBOOK_WARM": "0"})])
def test_an_off_switch_starts_no_parent(cold, config, env):
    cold.config(config)
    assert answers(cold, env)
    assert cold.run("engine", "status", env=env).stdout == "Not running. It is turned off.\n"


@pytest.mark.slow
@pytest.mark.parametrize("config, env", [("warm = false", {}), ("", {"GREENBOOK_WARM": "0"})])
def test_an_off_switch_passes_a_running_parent_by(warm, config, env):
    warm.config(config)
    (parent,) = warm.runtime.pids("engine")
    assert witness(warm, env)["ppid"] != parent


@pytest.mark.slow
def test_the_warmup_completes_on_every_wire_and_leaves_one_thread():
    code = (
        "import threading; from greenbook.chat.warm.warmup import MODELS, warm_up;"
        "endings = {ending.name for ending in warm_up(MODELS)};"
        "print(endings, threading.active_count())"
    )
    output = subprocess.check_output([sys.executable, "-c", code], env={}, text=True)
    assert output == "{'COMPLETE'} 1\n"
