"""Getting weights, from a hub of our own on loopback."""

import asyncio
import hashlib
import json
import os
import random
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import numpy as np
import pytest

from greenbook.agent.models.local import machine, weights
from greenbook.agent.models.local.catalog import DEFAULT, FALLBACK, STAND_IN
from greenbook.agent.models.local.header import model_title
from greenbook.agent.models.local.machine import llama_problem
from greenbook.agent.models.resolve import resolve_model
from greenbook.bots.download import DownloadConsent, can_plan
from greenbook.core.errors import InputError, ModelError
from greenbook.core.host import current_host
from greenbook.core.tls import CA_VARIABLES

DATA = b"GGUF" + random.Random(1).randbytes(400_000)
COMMIT = {"X-Repo-Commit": "0" * 40}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append((self.command, self.path, self.headers["Range"]))
        repo, _, name = self.path.removeprefix("/api/models")[1:].partition("/resolve/main/")
        if self.path.startswith("/store/"):
            return self.send_file()
        if repo in hub.sources and name:
            return self.answer(200, hub.sources[repo][name])
        if repo not in hub.repos:
            return self.answer(403)
        if not name:
            files = [{"rfilename": name} for name in hub.repos[repo]]
            return self.answer(200, json.dumps({"siblings": files}).encode())
        linked = {"X-Linked-Size": hub.size, "X-Linked-Etag": hashlib.sha256(DATA).hexdigest()}
        return self.answer(302, headers={"Location": f"/store/{name}", **linked, **COMMIT})

    do_HEAD = do_GET

    def send_file(self):
        hub, wanted = self.server, self.headers["Range"]
        start = int(wanted[6:-1]) if wanted and hub.ranges else 0
        self.answer(206 if start else 200, hub.data[start:], cut=hub.cut)
        if hub.stall and self.command == "GET":
            hub.finished.wait()

    def answer(self, status, body=b"", headers=None, cut=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:cut])

    def log_message(self, *_):
        pass


class Person:
    def __init__(self):
        self.answer, self.questions, self.notices, self.steps = False, [], [], []

    def notice(self, text):
        self.notices.append(text)

    def progress(self, label, done=0, total=0):
        self.steps.append((done, total))

    async def confirm(self, question):
        self.questions.append(question)
        return self.answer


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    hub = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    hub.repos = {
        "acme/tiny": ["README.md", "tiny-Q8_0.gguf", "tiny-Q4_K_M.gguf", "../../out-Q2_K.gguf"],
        "acme/plain": ["model.safetensors"],
        "acme/odd--name": ["tiny-Q8_0.gguf"],
    }
    hub.requests, hub.data, hub.size, hub.finished = [], DATA, len(DATA), threading.Event()
    hub.cut, hub.stall, hub.ranges, hub.sources = None, False, True, {}
    threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
    monkeypatch.setenv("HF_TOKEN", "test")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv("GREENBOOK_MODELS", str(tmp_path / "models"))
    yield hub
    hub.finished.set()
    hub.shutdown()
    hub.server_close()


@pytest.fixture(autouse=True)
def person():
    token = current_host.set(person := Person())
    yield person
    current_host.reset(token)


def find(spec=""):
    return asyncio.run(weights.find(spec))


def fetches(hub):
    return [r for verb, path, r in hub.requests if verb == "GET" and path.startswith("/store/")]


def place_stand_in():
    STAND_IN.folder.mkdir(parents=True, exist_ok=True)
    (path := STAND_IN.folder / "SmolLM2-135M-Instruct-Q8_0.gguf").write_bytes(DATA)
    return path


def test_a_small_model_downloads_unasked_and_then_needs_no_network(hub, person):
    path = find("acme/tiny")
    assert (path.name, path.read_bytes()) == ("tiny-Q4_K_M.gguf", DATA)
    assert (person.questions, person.steps[-1]) == ([], (len(DATA), len(DATA)))
    listed = weights.Downloaded("local:acme/tiny:Q4_K_M", path, len(DATA))
    assert weights.downloaded() == [listed]
    hub.requests.clear()
    assert find("acme/tiny") == find("acme/tiny:q4_k_m") == path
    assert hub.requests == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
@pytest.mark.parametrize("name", CA_VARIABLES)
def test_a_hub_with_a_private_authority(hub, tmp_path, monkeypatch, name):
    for command in (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ca.pem "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1",
        "rehash .",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key")
    hub.socket = context.wrap_socket(hub.socket, server_side=True)
    monkeypatch.setenv("HF_ENDPOINT", f"https://127.0.0.1:{hub.server_port}")
    for variable in CA_VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    with pytest.raises(ModelError, match="CERTIFICATE_VERIFY_FAILED"):
        find("acme/tiny")
    monkeypatch.setenv(name, str(tmp_path if name.endswith("DIR") else tmp_path / "ca.pem"))
    assert find("acme/tiny").read_bytes() == DATA


def test_a_model_in_parts_comes_whole_with_its_projector(hub):
    parts = [f"big-Q8_0-0000{n}-of-00002.gguf" for n in (1, 2)]
    hub.repos["acme/big"] = [*parts, "mmproj-big-F16.gguf"]
    path = find("acme/big:Q8_0")
    assert path.name == parts[0]
    assert weights.projector_for(path).name == "mmproj-big-F16.gguf"
    assert [model.size for model in weights.downloaded()] == [2 * len(DATA)]


def test_a_large_download_needs_a_yes(hub, person):
    hub.size = 2_500_000_000
    with pytest.raises(ModelError, match=r"2\.5 GB.*--yes.*models pull local:acme/tiny"):
        find("acme/tiny")
    assert person.questions == ["Download the local model acme/tiny (2.5 GB)?"]
    assert fetches(hub) == []


@pytest.mark.parametrize("obtain, questions", [(weights.find, 1), (weights.pull, 0)])
def test_a_yes_or_a_pull_gets_the_default(hub, person, monkeypatch, obtain, questions):
    monkeypatch.setattr("greenbook.agent.models.local.weights._LARGE_DOWNLOAD_BYTES", 1000)
    hub.repos[DEFAULT.repo] = ["Qwen3-4B-Q4_K_M.gguf"]
    person.answer = True
    path = asyncio.run(obtain())
    assert (path.parent, len(person.questions)) == (DEFAULT.folder, questions)
    place_stand_in()
    assert find() == path


def test_after_a_no_the_stand_in_is_used_and_nobody_is_asked_again(hub, person):
    hub.repos[DEFAULT.repo], hub.size = ["Qwen3-4B-Q4_K_M.gguf"], 2_500_000_000
    with pytest.raises(ModelError, match=STAND_IN.repo):  # tried next, and this hub lacks it
        find()
    stand_in = place_stand_in()
    hub.requests.clear()
    assert find() == stand_in
    assert (len(person.questions), hub.requests) == (1, [])


def test_pull_says_so_when_the_hub_refuses_the_default(person):
    stand_in = place_stand_in()
    assert asyncio.run(weights.pull()) == stand_in
    assert [DEFAULT.repo in notice and "stand-in" in notice for notice in person.notices] == [True]


@pytest.fixture
def smol(hub, monkeypatch):
    """The hub refuses the default, and has both SmolLM2 models as a few kilobytes of weights."""
    monkeypatch.setattr("greenbook.agent.models.local.weights._LARGE_DOWNLOAD_BYTES", 5000)
    hub.sources = {FALLBACK.repo: safetensors_model(128), STAND_IN.repo: safetensors_model(8)}


def safetensors_model(rows):
    numbers = np.arange(rows * 32, dtype=np.float32) % 32
    data = (numbers.view(np.uint32) >> 16).astype("<u2").tobytes()
    entries = {
        "model.embed_tokens.weight": {"shape": [rows, 32], "data_offsets": [0, len(data)]},
        "model.norm.weight": {"shape": [32], "data_offsets": [0, 64]},
    }
    header = json.dumps(entries).encode()
    keys = """max_position_embeddings intermediate_size num_hidden_layers num_attention_heads
    num_key_value_heads rms_norm_eps rope_theta bos_token_id eos_token_id"""
    files = {
        "config.json": dict.fromkeys(keys.split(), 1) | {"hidden_size": 32},
        "tokenizer_config.json": {"chat_template": "x"},
        "tokenizer.json": {"model": {"vocab": {"a": 0}, "merges": ["a a"]}, "added_tokens": []},
    }
    return {name: json.dumps(each).encode() for name, each in files.items()} | {
        "model.safetensors": len(header).to_bytes(8, "little") + header + data
    }


@pytest.mark.parametrize(("answer", "model"), [(True, FALLBACK), (False, STAND_IN)])
def test_a_first_run_offers_the_fallback_where_the_default_is_refused(smol, person, answer, model):
    person.answer = answer
    assert find().parent == find().parent == model.folder
    assert person.questions == [f"Download the local model {FALLBACK} (1 MB)?"]
    assert [each.model for each in weights.downloaded()] == [f"local:{model}"]


def test_a_no_to_the_default_is_a_no_to_the_larger_fallback(smol, hub, person):
    hub.repos[DEFAULT.repo] = ["Qwen3-4B-Q4_K_M.gguf"]
    assert find().parent == STAND_IN.folder
    assert len(person.questions) == 1


def test_pull_replaces_the_stand_in_with_the_fallback_and_that_with_the_default(smol, hub, person):
    place_stand_in()
    path = asyncio.run(weights.pull())
    assert (path.parent, find(), person.questions) == (FALLBACK.folder, path, [])
    assert "SmolLM2-1.7B" in person.notices[-1]
    assert model_title(path) == "SmolLM2-1.7B-Instruct"
    embedding, norm = gguf.GGUFReader(path).tensors
    assert list(norm.data) == list(range(32))
    assert np.allclose(gguf.dequantize(embedding.data, embedding.tensor_type), norm.data, atol=0.2)
    assert not (FALLBACK.folder / "source").exists()
    hub.repos[DEFAULT.repo] = ["Qwen3-4B-Q4_K_M.gguf"]
    assert asyncio.run(weights.pull()).parent == find().parent == DEFAULT.folder


@pytest.mark.parametrize("has_stand_in", [True, False])
def test_a_bot_asks_once_and_uses_no_network_without_a_yes(smol, hub, person, has_stand_in):
    if has_stand_in:
        place_stand_in()
    download, model = DownloadConsent(), resolve_model("local")
    for _ in range(2):
        assert not asyncio.run(download.is_done_or_agreed(model, "'outlook' was not understood."))
    [question] = person.questions
    assert question.startswith("'outlook' was not understood. That needs a")
    assert "Download the local one" in question
    assert hub.requests == []


def test_after_a_yes_a_bot_leaves_the_stand_in_for_the_fallback(smol, person):
    place_stand_in()
    model, person.answer = resolve_model("local"), True
    assert not asyncio.run(can_plan(model))
    assert asyncio.run(DownloadConsent().is_done_or_agreed(model))
    assert asyncio.run(can_plan(model))
    assert asyncio.run(DownloadConsent().is_done_or_agreed(model))
    assert len(person.questions) == 1


def test_a_bot_gets_no_stand_in_where_the_hub_has_nothing_better(smol, hub, person):
    del hub.sources[FALLBACK.repo]
    person.answer = True
    with pytest.raises(ModelError, match="refuses"):
        asyncio.run(DownloadConsent().is_done_or_agreed(resolve_model("local")))
    assert weights.downloaded() == []


def test_the_stand_in_cannot_plan_under_any_name(smol, hub, tmp_path):
    renamed = shutil.copy(asyncio.run(weights.pull(STAND_IN.repo)), tmp_path / "big.gguf")
    better = shutil.copy(asyncio.run(weights.pull(FALLBACK.repo)), tmp_path / "smollm2-135m.gguf")
    weak = [STAND_IN, STAND_IN.repo.lower(), "unsloth/SmolLM2-135M-Instruct-GGUF", renamed]
    hub.requests.clear()
    for name in ["mock", "ollama:smollm2:135m", *(f"local:{each}" for each in weak)]:
        assert not asyncio.run(can_plan(resolve_model(name))), name
    for name in ["local", f"local:{FALLBACK.repo}", f"local:{better}", "ollama:smollm2:1.7b"]:
        assert asyncio.run(can_plan(resolve_model(name))), name
    assert hub.requests == []


def test_a_broken_connection_resumes(hub):
    hub.cut = 150_000
    assert find("acme/tiny").read_bytes() == DATA
    assert fetches(hub) == [None, "bytes=150000-", "bytes=300000-"]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_stalled_download_can_be_cancelled_and_taken_up_later(hub, person, ranges):
    async def cancel_midway():
        task = asyncio.create_task(weights.pull("acme/tiny"))
        while not person.steps and not task.done():
            await asyncio.sleep(0.01)
        task.cancel()
        await task

    hub.cut, hub.stall = 1000, True
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_midway())
    assert weights.downloaded() == []
    hub.cut, hub.stall, hub.ranges = None, False, ranges
    assert find("acme/tiny").read_bytes() == DATA
    assert fetches(hub) == [None, "bytes=1000-"]


def test_a_damaged_download_is_not_kept(hub):
    hub.data = DATA[::-1]
    with pytest.raises(ModelError, match="damaged"):
        find("acme/tiny")
    hub.data = DATA
    assert find("acme/tiny").read_bytes() == DATA


def test_the_hubs_own_client_neither_resumes_nor_checks_a_download(hub, tmp_path):
    """This is why hub.py moves the bytes itself. If it fails, try `hf_hub_download` there again."""
    code = """
import huggingface_hub, huggingface_hub.utils

class Interrupted(huggingface_hub.utils.tqdm):
    def close(self):  # every byte has arrived by now
        self.close = lambda: None
        raise KeyboardInterrupt

def download(**options):
    return huggingface_hub.hf_hub_download("acme/tiny", "tiny.gguf", local_dir="out", **options)

try:
    download(tqdm_class=Interrupted)
except KeyboardInterrupt:
    download()
"""
    hub.data = DATA[::-1]
    quiet = {"HF_HOME": str(tmp_path), "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_XET": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | quiet, check=True)
    assert fetches(hub) == [None, None]  # the second request asked for no range
    assert (tmp_path / "out/tiny.gguf").read_bytes() == hub.data != DATA


@pytest.mark.slow
def test_two_processes_share_one_download_and_load_no_pydantic(hub):
    hub.cut = 100_001
    code = (
        "import asyncio, sys; from greenbook.agent.models.local import weights;"
        "asyncio.run(weights.pull('acme/tiny')); sys.exit('pydantic' in sys.modules)"
    )
    processes = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(fetches(hub)) == 4
    assert find("acme/tiny").read_bytes() == DATA


@pytest.mark.parametrize(
    "spec, message",
    [
        ("acme/absent", "no model acme/absent.*HF_TOKEN"),
        ("acme/tiny:Q2_K", r"no Q2_K file\. Choose one of: Q4_K_M, Q8_0\."),
        ("acme/odd--name", "no model acme/odd--name"),
        ("acme/plain", "holds no GGUF"),
        ("llama", "OWNER/REPO"),
        ("acme/..", "OWNER/REPO"),
        ("absent.gguf", "no model file at .*absent.gguf"),
    ],
)
def test_a_wrong_name_is_explained(spec, message):
    with pytest.raises((ModelError, InputError), match=message):
        find(spec)


@pytest.mark.parametrize(
    "content, message", [(b"", "not a GGUF"), (b"<html>", "not a GGUF"), (DATA[:40], "damaged")]
)
def test_a_file_that_is_no_model_is_refused(tmp_path, content, message):
    (tmp_path / "model.gguf").write_bytes(content)
    with pytest.raises(InputError, match=message):
        find(str(tmp_path / "model.gguf"))


def test_no_network_is_named(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(ModelError, match=r"Cannot reach .*Check the network"):
            find()


def test_a_missing_system_library_is_named(monkeypatch):
    assert llama_problem() is None
    load = machine.ctypes.CDLL
    monkeypatch.setattr(machine.sys, "platform", "linux")
    monkeypatch.setattr(machine.ctypes, "CDLL", lambda name: load(f"absent-{name}"))
    assert "apt install libgomp1" in llama_problem()


@pytest.mark.parametrize(
    "files, threads",
    [
        ({"sys/fs/cgroup/cpu.max": "max 100000"}, 8),
        ({"sys/fs/cgroup/cpu.max": "50000 100000"}, 1),
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/cpu.max": "300000 100000"}, 3),
        ({f"sys/fs/cgroup/cpu/cpu.cfs_{k}_us": v for k, v in (("quota", 4), ("period", 2))}, 2),
    ],
)
def test_threads_keep_to_the_cpu_limit(tmp_path, monkeypatch, files, threads):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)), raising=False)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(text))
    assert machine.thread_count(tmp_path) == threads


@pytest.mark.slow
def test_a_first_run_at_a_terminal_says_how_to_set_a_key_and_asks(smol, hub, greenbook):
    no_keys = {"OPENAI_API_KEY": None, "ANTHROPIC_API_KEY": None}
    env = {name: os.environ[name] for name in ("HF_ENDPOINT", "GREENBOOK_MODELS", "no_proxy")}
    env |= no_keys | {"HF_HUB_OFFLINE": None}
    terminal = greenbook.terminal("hi", env=env)
    terminal.wait_for("export ANTHROPIC_API_KEY=")
    for model in (FALLBACK, STAND_IN):
        terminal.wait_for(f"{model} (")
        terminal.line("n")
    assert terminal.exit_status() == 1
    terminal.wait_for("Nothing was downloaded")
    assert not STAND_IN.folder.exists()
    script = greenbook.run("hi", env=env)
    assert "API key" not in script.stderr
    assert "Downloading" in script.stderr
