"""Kill the front, the engine or both at random moments, and check the logbook after each."""

import random
import sqlite3
import time
from contextlib import closing, suppress
from itertools import pairwise

import psutil

from tests.support.provider import MODELS, Reply
from tests.support.waiting import wait_until

WORDS, DELAY = 30, 0.01


def crash_rounds(greenbook, provider, *, rounds, seed):
    """Yields None for each round that left all in order, and otherwise what was wrong."""
    chance = random.Random(seed)
    provider.default = lambda request: Reply(_reply_to(request.messages[-1][1]), delay=DELAY)
    finished, asked = {}, {}
    for number in range(rounds):
        chat, question = f"chat{number // 25}", f"q{number}"
        model = MODELS[chance.choice(["chat", "messages"])]
        before = len(provider.requests)
        process = greenbook.start("-m", model, "--chat", chat, question)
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
        yield _fault(greenbook, provider, chat, asked.get(chat, []), finished.get(chat, []), errors)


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
