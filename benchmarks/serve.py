"""`greenbook serve` under 100 streams at once, beside a bare pydantic-ai endpoint.

.venv/bin/python -m benchmarks.serve [cpu] [memory] [load]
"""

import asyncio
import json
import multiprocessing
import os
import re
import select
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import count, product
from pathlib import Path

import duckdb
import httpx2
import psutil

from tests.support.provider import MODELS, Provider, Reply
from tests.support.server import run_input, said

STREAMS, ROUNDS, TURNS = 100, 5, 10_000
PATHS, MODEL = ("/v1/chat/completions", "/ag-ui"), MODELS["chat"]
# Chunks in a reply, and seconds between them.
LOADS = {
    "20 chunks at once": (20, 0),
    "200 chunks at once": (200, 0),
    "100 paced chunks": (100, 0.05),
}
SLOW_QUERIES = 20
_ENDLESS = "CREATE VIEW endless AS SELECT range AS n FROM range(1000000000000000)"
_METRIC = "metric: {name: revenue, source: 'duckdb://slow.duckdb/endless', numerator: SUM(n % 7)}"
_BARE = """
import json, sys, uvicorn
from pydantic_ai import Agent
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

agent = Agent(sys.argv[1])

async def complete(request):
    prompt = (await request.json())["messages"][-1]["content"]
    async def chunks():
        async with agent.run_stream(prompt) as run:
            async for text in run.stream_text(delta=True, debounce_by=None):
                yield f"data: {json.dumps({'choices': [{'delta': {'content': text}}]})}\\n\\n"
        yield "data: [DONE]\\n\\n"
    return StreamingResponse(chunks(), media_type="text/event-stream")

async def run(request):
    return await AGUIAdapter.dispatch_request(request, agent=agent)

routes = [("/v1/chat/completions", complete), ("/ag-ui", run)]
app = Starlette(routes=[Route(*each, methods=["POST"]) for each in routes])
uvicorn.run(app, port=int(sys.argv[2]), log_level="warning")
"""
_numbers = count()


def words(number, chunks):
    return [f"w{number}x{position} " for position in range(chunks)]


class Echo(Provider):
    """Each reply's words carry the number of its question."""

    def receive(self, wire, body, headers):
        request, _ = super().receive(wire, body, headers)
        self.requests.clear()
        number, chunks, delay = request.messages[-1][1].split()
        return request, Reply(words(number, int(chunks)), delay=float(delay))


def provide(pipe):
    pipe.send(Echo().env)
    multiprocessing.parent_process().join()


@contextmanager
def server(command, env):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = psutil.Popen([*command, str(port)], env=env, stderr=subprocess.DEVNULL)
    try:
        while not process.net_connections():
            assert process.poll() is None
            time.sleep(0.1)
        yield process, port
    finally:
        process.terminate()
        process.wait()


async def turn(port, path, chunks, delay):
    """With a bare socket, to leave the cores to the server. A wrong or missing word raises."""
    question = f"{(number := next(_numbers))} {chunks} {delay}"
    is_ag_ui = path == "/ag-ui"
    asked = {"messages": said(question), "stream": True}
    body = json.dumps(run_input(f"t{number}", question) if is_ag_ui else asked)
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"POST {path} HTTP/1.1\r\nConnection: close\r\n{head}\r\n\r\n{body}".encode())
    reply = (await reader.read()).decode()
    writer.close()
    assert re.findall(r"w\d+x\d+ ", reply) == words(number, chunks), reply
    assert ("RUN_FINISHED" if is_ag_ui else "[DONE]") in reply, reply


def cpu_per_turn(process, port, path, chunks, delay):
    async def together():
        await asyncio.gather(*(turn(port, path, chunks, delay) for _ in range(STREAMS)))

    before = sum(process.cpu_times()[:2])
    asyncio.run(together())
    return (sum(process.cpu_times()[:2]) - before) / STREAMS * 1000


def cpu(greenbook, env):
    with server([sys.executable, "-c", _BARE, MODEL], env) as bare:
        for path, (name, load) in product(PATHS, LOADS.items()):
            rounds = [
                [cpu_per_turn(*each, path, *load) for each in (greenbook, bare)]
                for _ in range(ROUNDS + 1)
            ]
            own, peer = map(statistics.median, zip(*rounds[1:], strict=True))
            print(f"{path}, {name}: {own:.1f} ms, bare {peer:.1f} ms, {own / peer:.2f}×")


def memory(greenbook, env):
    for done in range(STREAMS, TURNS + 1, STREAMS):
        cpu_per_turn(*greenbook, PATHS[done // STREAMS % 2], 20, 0)
        if done % 1000 == 0:
            print(f"After {done:,} turns: {greenbook[0].memory_info().rss / 1e6:.0f} MB")


def load(greenbook, env):
    """A greeting to a QueryBot, in rounds without and with its endless queries."""
    process, port = greenbook
    client = httpx2.Client(base_url=f"http://localhost:{port}", trust_env=False, timeout=60)

    def greetings():
        for _ in range(20):
            start = time.perf_counter()
            client.post(PATHS[0], json={"messages": said("hi")}).raise_for_status()
            yield (time.perf_counter() - start) * 1000
            time.sleep(0.05)

    def slow_query():
        body = json.dumps({"messages": said("revenue")})
        head = f"POST {PATHS[0]} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        connection = socket.create_connection(("127.0.0.1", port))
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        return connection

    list(greetings())
    idle, busy, cores = [], [], []
    for _ in range(3):
        idle += greetings()
        queries = [slow_query() for _ in range(SLOW_QUERIES)]
        time.sleep(2)
        process.cpu_percent()
        busy += greetings()
        cores.append(process.cpu_percent() / 100)
        assert not select.select(queries, [], [], 0)[0], "a slow query has ended"
        for each in queries:
            each.close()
        while process.cpu_percent(0.5) > 10:
            pass
    quiet, loaded = statistics.median(idle), statistics.median(busy)
    print(
        f"A plain turn: {quiet:.1f} ms idle, {loaded:.1f} ms (at worst {max(busy):.0f}) beside "
        f"{SLOW_QUERIES} slow queries on {statistics.mean(cores):.1f} cores, {loaded / quiet:.2f}×"
    )
    assert loaded <= 2 * quiet, "the target is 2×"


def slow_catalog(folder):
    folder.mkdir()
    with duckdb.connect(folder / "slow.duckdb") as database:
        database.execute(_ENDLESS)
    (folder / "specs.yaml").write_text(_METRIC)
    return folder


def main(parts):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    context.Process(target=provide, args=(theirs,), daemon=True).start()
    command = [Path(sys.executable).with_name("greenbook"), "serve"]
    with tempfile.TemporaryDirectory() as home:
        env = ours.recv() | {"GREENBOOK_HOME": home, "HOME": home, "PATH": os.defpath}
        env["PYDANTIC_AI_NO_BANNER"] = "1"
        for part in parts:
            is_for_data = part == "load"
            bot = ["mock", "-C", slow_catalog(Path(home, "catalog"))] if is_for_data else [MODEL]
            with server([*command, "-m", *bot, "--port"], env) as greenbook:
                {"cpu": cpu, "memory": memory, "load": load}[part](greenbook, env)


if __name__ == "__main__":
    main(sys.argv[1:] or ["cpu", "memory", "load"])
