"""Kill the front, the engine or both at random moments, and check the logbook after each."""

import random
import re
import sqlite3
import time
from contextlib import closing, suppress
from itertools import pairwise

import psutil

from greenbook.core.logbook.writer import Writer
from tests.support.provider import MODELS, Reply
from tests.support.waiting import wait_until

WORDS, DELAY = 30, 0.01
SHOP = """
import time
from pydantic_ai import RunContext

def refund(ctx: RunContext, order: str, seconds: float = 0) -> dict:
    with open("refunds", "a") as ledger:
        print(order, file=ledger)
    time.sleep(seconds)
    return {"result_id": ctx.deps.store_text(f"receipt for {order}")}
"""


def crash_rounds(greenbook, provider, *, rounds, seed):
    """Yields None for each round that left all in order, and otherwise what was wrong.

    Every other turn calls a tool, which leaves its mark in a file.
    """
    chance = random.Random(seed)
    provider.default = _reply
    (greenbook.cwd / "shop.py").write_text(SHOP)
    (greenbook.cwd / "refunds").touch()
    finished, asked = {}, {}
    for number in range(rounds):
        chat, question = f"chat{number // 25}", f"q{number}"
        model = MODELS[chance.choice(["chat", "messages"])]
        before = len(provider.requests)
        tools = ["-T", "shop.py:refund"] if number % 2 else []
        process = greenbook.start(*tools, "-m", model, "--chat", chat, question)
        if chance.random() < 0.75:  # most kills land in the stream, or around the last write
            wait_until(lambda before=before: len(provider.requests) > before)
        time.sleep(chance.uniform(0, WORDS * DELAY * chance.choice([0.3, 1.3, 1.6])))
        victims = chance.choice(["front", "engine", "both"])
        engine = greenbook.engine_of(process.pid) if victims != "front" else None
        if victims != "engine":
            process.kill()
        with suppress(psutil.NoSuchProcess):
            if engine:
                engine.kill()
        errors = process.communicate()[1]
        if process.returncode == 0:
            finished.setdefault(chat, []).append(question)
        if len(provider.requests) > before:
            asked.setdefault(chat, []).append(question)
        yield _fault(
            greenbook, provider, chat, asked.get(chat, []), finished.get(chat, []), errors
        ) or _forgotten_refund(greenbook, chat, question)


def _reply(request):
    question = [text for role, text in request.messages if role == "user"][-1]
    if "refund" in request.tools and request.messages[-1][0] == "user":
        return Reply(tool_calls=[("refund", {"order": question, "seconds": WORDS * DELAY / 4})])
    return Reply(_reply_to(question), delay=DELAY)


def _forgotten_refund(greenbook, chat, question):
    """If the tool ran, the turn has its call, and any result that the turn names is stored."""
    if question not in (greenbook.cwd / "refunds").read_text().split():
        return None
    with closing(Writer(greenbook.home / "logbook.db")) as writer:
        writer.catch_up(5)
        writer.catch_up(5, found := writer.book.chat(chat))
        branch = writer.book.branch(found)
        messages = branch.last().messages or ""
        if branch.last().question != question or '"refund"' not in messages:
            return f"the refund of {question} is forgotten"
        lost = set(re.findall(r"res_\w{12}", messages)) - set(branch.result_ids())
    return f"the results {lost} are lost" if lost else None


def _reply_to(question):
    return " ".join(f"{question}w{word}" for word in range(WORDS))


def _fault(greenbook, provider, chat, asked, finished, errors):
    if b"Traceback" in errors:
        return errors.decode()
    if rejected := [request.rejected for request in provider.requests if request.rejected]:
        return f"an invalid request: {rejected[-1]}"
    if not asked:
        return None
    messages = greenbook.export(chat)
    with closing(sqlite3.connect(greenbook.home / "logbook.db")) as db:
        if (verdict := db.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
            return verdict
    questions = [message["content"] for message in messages if message["role"] == "user"]
    if len(set(questions)) != len(questions) or not set(asked) <= set(questions):
        return f"asked {asked}, kept {questions}"
    whole = []
    for question, reply in pairwise(messages):
        if reply["role"] == "assistant":
            expected = _reply_to(question["content"])
            is_whole = "status" not in reply
            if reply["content"] != (expected if is_whole else expected[: len(reply["content"])]):
                return f"a wrong reply: {reply}"
            whole += [question["content"]] if is_whole else []
    return None if set(finished) <= set(whole) else f"finished {finished}, whole {whole}"
