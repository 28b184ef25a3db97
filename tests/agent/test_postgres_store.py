"""Chats in a real Postgres server, which several worker processes share."""

import asyncio
import multiprocessing
import os
import signal
import threading
import traceback
from uuid import uuid4

import pytest
from pydantic_ai import Tool

from greenbook import Chat, ChatBot
from greenbook.agent import Ending, Result, Status, Turn, Window, open_store
from greenbook.agent.stores import postgres as postgres_store
from greenbook.agent.stores.postgres_pool import MAX_CONNECTIONS, Pool
from greenbook.core.errors import GreenbookError, InputError, LogbookError
from greenbook.core.turn import Attachment
from tests.agent.kit import obedient, said, together
from tests.support.waiting import TIMEOUT, wait_until

needs_server = pytest.mark.postgres
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["greenbook.bots.chat", "greenbook.agent.stores.postgres"])
EXPIRE = "UPDATE greenbook_locks SET expires = now() - interval '1 second'"
SESSIONS = (
    "FROM pg_stat_activity WHERE application_name = current_setting('application_name') "
    "AND pid <> pg_backend_pid()"
)


def sql(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def shop(log, then=lambda: None, **options):
    def refund() -> str:
        with log.open("a") as file:
            file.write("refund\n")
        then()
        return "Refunded."

    return ChatBot(obedient(), [Tool(refund, requires_approval=True)], **options)


def paused(url, log):
    (call,) = Chat(shop(log), "a", url).send_sync("call refund").pending
    return {call.id: True}


@pytest.fixture
def start():
    started = []

    def start(work, *arguments):
        started.append(processes.Process(target=work, args=arguments))
        started[-1].start()
        return started[-1]

    yield start
    for each in started:
        each.kill()
        each.join()


def talk_and_approve(url, log, name, barrier):
    barrier.wait(TIMEOUT)  # so that they race to migrate
    for number in range(5):
        assert Chat(shop(log), "shared", url).send_sync(f"{name}{number}").status is Status.ok
    if barrier.wait(TIMEOUT) == 0:
        paused(url, log)
    barrier.wait(TIMEOUT)
    answers = {call.id: True for call in Chat(shop(log), "a", url).pending}
    barrier.wait(TIMEOUT)
    Chat(shop(log), "a", url).resume_sync(answers)


@needs_server
def test_workers_race_to_migrate_to_talk_and_to_approve(postgres_url, start, tmp_path):
    log, barrier = tmp_path / "log", processes.Barrier(3)
    for worker in [start(talk_and_approve, postgres_url, log, n, barrier) for n in "xyz"]:
        worker.join(TIMEOUT)
        assert worker.exitcode == 0
    turns = Chat(shop(log), "shared", postgres_url).turns
    assert sorted(t.question for t in turns) == [f"{n}{i}" for n in "xyz" for i in range(5)]
    assert log.read_text() == "refund\n"


def die_in_the_tool(url, log, answers):
    postgres_store.LEASE_SECONDS = 1
    Chat(shop(log, lambda: os.kill(os.getpid(), signal.SIGKILL)), "a", url).resume_sync(answers)


@needs_server
def test_a_killed_workers_lock_is_freed_and_its_call_is_not_repeated(postgres_url, start, tmp_path):
    answers = paused(postgres_url, log := tmp_path / "log")
    (worker := start(die_in_the_tool, postgres_url, log, answers)).join(TIMEOUT)
    assert worker.exitcode == -signal.SIGKILL
    chat = Chat(shop(log), "a", postgres_url)
    assert chat.resume_sync(answers).status is Status.error
    chat.send_sync("Well?")
    assert [turn.ending for turn in chat.turns] == [Ending.UNFINISHED, Ending.COMPLETE]
    assert log.read_text() == "refund\n"


def stall(url, log, answers, is_in_the_tool):
    def stop(*call):
        os.kill(os.getpid(), signal.SIGSTOP)
        return True

    with pytest.raises(LogbookError, match=r"taken over.*not saved"):
        if is_in_the_tool:
            Chat(shop(log, stop), "a", url).resume_sync(answers)
        else:  # it has read the pause, and is about to run the call
            Chat(shop(log), "a", url, approve=stop).resume_sync({})


@needs_server
@pytest.mark.parametrize("is_in_the_tool", [False, True])
def test_a_stalled_worker_is_told_and_changes_nothing(
    postgres_url, start, tmp_path, is_in_the_tool
):
    import psutil

    answers = paused(postgres_url, log := tmp_path / "log")
    worker = start(stall, postgres_url, log, answers, is_in_the_tool)
    wait_until(lambda: psutil.Process(worker.pid).status() == psutil.STATUS_STOPPED)
    sql(postgres_url, EXPIRE)
    chat = Chat(shop(log), "a", postgres_url)
    chat.resume_sync(answers)
    chat.send_sync("Later")
    before = chat.turns
    os.kill(worker.pid, signal.SIGCONT)
    worker.join(TIMEOUT)
    assert (worker.exitcode, chat.turns, log.read_text()) == (0, before, "refund\n")


@needs_server
def test_a_turn_outlasts_dropped_connections(postgres_url, tmp_path):
    def drop():
        assert sql(postgres_url, f"SELECT pg_terminate_backend(pid, 5000) {SESSIONS}")

    answers = paused(postgres_url, log := tmp_path / "log")
    drop()
    chat = Chat(shop(log, drop), "a", postgres_url)
    assert chat.resume_sync(answers).status is Status.ok
    assert [turn.reply for turn in chat.turns] == ["<Refunded.>"]
    assert log.read_text() == "refund\n"


@needs_server
def test_a_live_worker_renews_its_lease_while_its_loop_is_blocked(postgres_url, monkeypatch):
    monkeypatch.setattr(postgres_store, "LEASE_SECONDS", 0.5)

    async def hold():
        async with open_store(postgres_url).lock("a"):
            first = sql(postgres_url, "SELECT expires::text FROM greenbook_locks")
            wait_until(
                lambda: sql(postgres_url, "SELECT expires::text FROM greenbook_locks") > first
            )

    asyncio.run(hold())
    assert sql(postgres_url, "TABLE greenbook_locks") == []


@needs_server
def test_128_turns_at_once_share_a_few_connections(postgres_url):
    everyone, counts = asyncio.Barrier(128), []

    async def meet() -> str:
        if await everyone.wait() == 0:
            counts.extend(sql(postgres_url, f"SELECT count(*) {SESSIONS}")[0])
        return "Met."

    bot = ChatBot(obedient(), [meet])
    responses = together(*(Chat(bot, f"c{n}", postgres_url).send("call meet") for n in range(128)))
    assert {response.narrative for response in responses} == {"<Met.>"}
    assert 1 <= counts[0] <= MAX_CONNECTIONS


@needs_server
def test_a_long_chat_is_read_in_part_and_off_the_loop_and_is_recalled(postgres_url, monkeypatch):
    store, seen, read = open_store(postgres_url), [], []
    special = {1: "Call me Ishmael.", 90: "We adopted two ferrets.", 150: "我的猫叫小白"}
    for number in range(1, 401):
        question = special.get(number, f"Small talk number {number} about nothing much.")
        day = "2024-03-05" if number == 200 else "2025-01-01"
        store.save("a", Turn(question, f"Fine {number}.", number=number, asked_at=day), ())
    run = Pool.run

    def watched(*arguments, **values):
        assert threading.current_thread() is not threading.main_thread()
        read.extend(values.get("numbers", ()))
        return run(*arguments, **values)

    monkeypatch.setattr(Pool, "run", watched)
    for question, expected in {
        "Which ferret did we adopt?": "two ferrets",
        "我的猫叫什么": "小白",
        "What did I say on 5 March 2024?": "number 200 ",
    }.items():
        read.clear()
        chat = Chat(ChatBot(obedient(seen)), "a", store, capabilities=[Window(1500)])
        assert asyncio.run(chat.send(question)).status is Status.ok
        sent = str(said(seen[-1][0]))
        assert expected in sent
        assert "Ishmael" in sent
        assert 0 < len(read) < 150


@needs_server
def test_an_earlier_pause_is_read_off_the_loop(postgres_url, monkeypatch, tmp_path):
    chat = Chat(shop(log := tmp_path / "log"), "a", postgres_url, keeps_pending=True)
    chat.send_sync("Hello")
    answers, threads, run = paused(postgres_url, log), set(), Pool.run

    def watched(*arguments, **values):
        threads.add(threading.current_thread())
        return run(*arguments, **values)

    monkeypatch.setattr(Pool, "run", watched)
    for text in ("Well?", "And now?"):
        asyncio.run(chat.send(text))
    assert asyncio.run(chat.resume(answers)).narrative == "<Refunded.>"
    assert threads and threading.main_thread() not in threads


@needs_server
def test_any_text_and_bytes_come_back(postgres_url):
    odd, store = "a\0b\ud800c'%s\\😀", open_store(postgres_url)
    file = Attachment("a\0.txt", "text/plain", b"\0 words")
    turn = Turn(odd, odd, attachments=(file,), number=1, tokens=5)
    results = [Result(f"res_{n}", odd, bytes(range(256))) for n in (2, 1, 3)]
    store.save("id\0", turn, results)
    saved = store.load("id\0")
    assert (list(saved.turns), list(saved.results.values())) == ([turn], results)
    assert Chat(ChatBot(obedient()), "new\0", store).send_sync("x\0y").narrative == "<x\0y>"
    assert store.load("new\0").turns[0].reply == "<x\0y>"


@needs_server
def test_a_newer_schema_is_refused(postgres_url):
    open_store(postgres_url).load("a")
    sql(postgres_url, "INSERT INTO greenbook_migrations VALUES (99)")
    with pytest.raises(LogbookError, match="newer release"):
        open_store(f"{postgres_url}&connect_timeout=9").load("a")


@needs_server
def test_the_command_serves_from_postgres(postgres_url, greenbook):
    from tests.support.server import Server

    server = Server(greenbook, ["-m", "mock", "--logbook", postgres_url])
    with server.http:
        server.run("a", "Hello")
        assert [chat["id"] for chat in server.http.get("/chats").json()["chats"]] == ["a"]
    assert Chat(ChatBot("test"), "a", postgres_url).turns[0].question == "Hello"


@pytest.mark.parametrize("password", ["hunter2", "hunt%er2", "x@hunter2", "1/hunter2", "hunt er2"])
@pytest.mark.parametrize("scheme", ["postgresql", "postgresql+psycopg"])
def test_no_error_shows_the_password(scheme, password, tmp_path):
    url = f"{scheme}://app:{password}@/{uuid4().hex}?host={tmp_path}"
    with pytest.raises(GreenbookError) as raised:
        Chat(ChatBot("test"), "a", url).send_sync("Hello")
    assert isinstance(raised.value, LogbookError | InputError)
    assert "hunt" not in "".join(traceback.format_exception(raised.value))
