"""Slow work and slow clients hold up nobody else. Events show it, and nothing is timed."""

import asyncio
import json
import signal
import threading
from base64 import b64encode
from functools import partial

import httpx2
import psutil
import pytest

from greenbook import Chat, ChatBot, QueryBot, SpecCache
from greenbook.agent import MemoryStore, Status
from greenbook.core.errors import InputError
from greenbook.core.processes.worker_process import run_in_process
from greenbook.core.processes.workers import QUERIES, TOOLS, Workers
from greenbook.core.scope import current_scope
from greenbook.metrics import run_cancellable
from greenbook.serve import BotApp, bodies, client_turns
from tests.documents.samples import write_docx
from tests.support.server import HOTEL, said

PATH, HI = "/v1/chat/completions", {"messages": said("hi")}


def run(story):
    """The limit only turns a deadlock into a failure."""
    return asyncio.run(asyncio.wait_for(story(), 120))


async def until(condition):
    while not (found := condition()):
        await asyncio.sleep(0.01)
    return found


def client_of(bot, **options):
    transport = httpx2.ASGITransport(BotApp(bot, MemoryStore(), **options))
    return httpx2.AsyncClient(transport=transport, base_url="http://localhost")


@pytest.fixture
def gate():
    yield (event := threading.Event())
    event.set()


@pytest.mark.slow
@pytest.mark.parametrize("workers", [QUERIES, TOOLS], ids=["queries", "tools"])
def test_a_plain_turn_passes_blocked_workers(workers, gate):
    seen = []

    def block() -> str:
        seen.append(current_scope()["n"])
        gate.wait()
        return "done"

    async def query() -> str:
        return await run_cancellable(block)

    async def story():
        bot = ChatBot("test", [query if workers is QUERIES else block])
        numbers = [str(n) for n in range(workers.count + 2)]
        turns = {n: asyncio.create_task(Chat(bot, scope={"n": n}).send("go")) for n in numbers}
        await until(lambda: len(seen) == workers.count)
        for plain in (ChatBot("mock"), QueryBot("mock", SpecCache.from_folder(HOTEL), ibis=False)):
            client = client_of(plain, user=lambda request: "ada")
            assert (await client.post(PATH, json=HI)).status_code == 200
        assert len(seen) == workers.count
        dropped = min(turns.keys() - set(seen))
        turns[dropped].cancel()
        await asyncio.wait([turns.pop(dropped)])
        gate.set()
        assert {each.status for each in await asyncio.gather(*turns.values())} == {Status.ok}
        assert sorted(seen) == sorted(turns)

    run(story)


def test_work_that_waits_for_other_work_cannot_deadlock():
    workers = Workers(1)

    def down(depth):
        return depth and 1 + asyncio.run(workers.run(down, depth - 1))

    assert run(partial(workers.run, down, 3)) == 3


def test_a_blocking_tool_can_ask_a_bot_with_blocking_tools(monkeypatch):
    monkeypatch.setattr(TOOLS, "count", 1)

    def inner() -> str:
        return "deep"

    def outer() -> str:
        return ChatBot("test", [inner]).ask_sync("go").narrative

    assert "deep" in run(partial(ChatBot("test", [outer]).ask, "go")).narrative


def test_a_tool_that_hangs_or_stops_iterating_leaves_its_place(gate):
    workers, begun = Workers(1, may_hang=True), threading.Event()

    async def story():
        hung = asyncio.create_task(workers.run(lambda: (begun.set(), gate.wait())))
        await until(begun.is_set)
        hung.cancel()
        with pytest.raises(RuntimeError, match="StopIteration"):
            await workers.run(next, iter(()))

    run(story)


@pytest.mark.slow
def test_a_worker_process_ends_when_cancelled_or_out_of_time():
    async def story():
        workers, before = Workers(1), set(psutil.Process().children())
        paused = asyncio.create_task(run_in_process(workers, signal.pause, 100, ""))
        (child,) = await until(lambda: set(psutil.Process().children()) - before)
        paused.cancel()
        with pytest.raises(InputError, match="Too slow"):
            await run_in_process(workers, partial(sum, range(10**15)), 0.05, "Too slow.")
        assert not child.is_running()

    run(story)


@pytest.mark.slow
def test_documents_are_read_by_their_own_workers(tmp_path, gate, monkeypatch):
    def upload(data):
        file = {"filename": "a.docx", "file_data": b64encode(data).decode()}
        return {"messages": said([{"type": "file", "file": file}])}

    async def story():
        write_docx(path := tmp_path / "a.docx")
        client, readers = client_of(ChatBot("mock")), client_turns._READERS
        for _ in range(readers.count):
            readers.submit(gate.wait)
        reading = asyncio.create_task(client.post(PATH, json=upload(path.read_bytes())))
        assert (await client.post(PATH, json=HI)).status_code == 200
        assert not reading.done()
        gate.set()
        assert (await reading).status_code == 200
        damaged = await client.post(PATH, json=upload(path.read_bytes()[:-200]))
        assert (damaged.status_code, "a.docx" in damaged.text) == (400, True)
        monkeypatch.setattr(client_turns, "READING_SECONDS", 0.001)
        assert "fewer or smaller" in (await client.post(PATH, json=upload(path.read_bytes()))).text

    run(story)


async def stalling(size, stalled):
    yield b" " * size
    stalled.set()
    await asyncio.Event().wait()


def test_stalled_uploads_share_a_budget_and_give_way(monkeypatch):
    monkeypatch.setattr(bodies, "BUDGET_BYTES", 100_000)
    monkeypatch.setattr(bodies, "PAUSE_SECONDS", 1000)

    async def story():
        client, uploads = client_of(ChatBot("mock"), max_body_bytes=20_000), []
        for _ in range(25):
            content = stalling(19_000, stalled := asyncio.Event())
            uploads.append(asyncio.create_task(client.post(PATH, content=content)))
            await until(lambda stalled=stalled: stalled.is_set() or uploads[-1].done())
        await until(lambda: sum(not each.done() for each in uploads) == 4)
        assert {each.result().status_code for each in uploads if each.done()} == {503}
        for padding in (0, 18_000):
            response = await client.post(PATH, content=json.dumps(HI) + " " * padding)
            assert response.status_code == 200

    run(story)


@pytest.mark.parametrize("limit", ["PAUSE_SECONDS", "WHOLE_SECONDS"])
def test_a_body_has_a_deadline(monkeypatch, limit):
    monkeypatch.setattr(bodies, limit, 0)
    post = partial(client_of(ChatBot("mock")).post, PATH, content=stalling(9, asyncio.Event()))
    assert run(post).status_code == 408
