"""The tests' provider, in a process of its own so that it shares no GIL with the measuring."""

import multiprocessing
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.speed.texts import Prose, markdown_chunks
from tests.support.provider import Provider, Reply

_ORDER = re.compile(r"order (\d+) of (\d+) chunks")
_markdown = cache(markdown_chunks)


@dataclass(frozen=True)
class Order:
    """A question that tells the provider how long a reply to send, and how to end it."""

    number: int
    chunks: int
    topic: str = ""

    @property
    def question(self):
        return f"{self.topic} order {self.number} of {self.chunks} chunks"

    @property
    def last_word(self):
        return f"Finis{self.number}x"


@dataclass(frozen=True)
class Receipt:
    number: int
    arrived: float  # time.monotonic(), which all processes share, once the whole body was read
    wire: str
    questions: int
    forks: int


class Loopback:
    def __enter__(self):
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe()
        self._watched = context.Value("i", 0)
        self._process = context.Process(target=_serve, args=(theirs, self._watched), daemon=True)
        self._process.start()
        self.env = self._pipe.recv()
        self._orders, self._prose = 0, Prose(seed=3)
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.join()

    def order(self, chunks=20):
        self._orders += 1
        return Order(self._orders, chunks, self._prose(8))

    def watch(self, parent):
        """Have each receipt count the forks that this process has as the request arrives."""
        self._watched.value = parent

    def receipt(self, order):
        while self._pipe.poll(5):
            if (receipt := self._pipe.recv()).number == order.number:
                if receipt.wire != "chat":
                    raise RuntimeError(f"The request came by the {receipt.wire} wire, not chat.")
                return receipt
        raise RuntimeError(f"The provider accepted no request for '{order.question}'.")


class _Answering(Provider):
    def __init__(self, pipe, watched):
        super().__init__()
        self._pipe, self._watched, self._prose = pipe, watched, Prose(seed=2)

    def receive(self, wire, body, headers):
        arrived, forks = time.monotonic(), len(serving_forks(self._watched.value))
        request, reply = super().receive(wire, body, headers)
        self.requests.clear()
        if "final_result" in request.tools:  # pax names each chat in the background
            return request, Reply(tool_calls=[("final_result", {"title": "A benchmark"})])
        questions = [text for role, text in request.messages if role == "user"]
        if request.rejected or not (found := _ORDER.findall("\n".join(questions))):
            return request, reply
        order = Order(*map(int, found[-1]))
        count = order.chunks - 1
        chunks = _markdown(count) if count > 100 else [f"{self._prose(1)} " for _ in range(count)]
        reply = Reply([*chunks, f"\n\n{order.last_word}"])
        self._pipe.send(Receipt(order.number, arrived, wire, len(questions), forks))
        return request, reply


def serving_forks(parent):
    """A fork leads its own session once it has a caller, which tells it from the spare one."""
    forks = []
    with suppress(OSError):  # none is watched, or it has retired
        for pid in map(int, Path(f"/proc/{parent}/task/{parent}/children").read_text().split()):
            with suppress(ProcessLookupError):
                if os.getsid(pid) == pid:
                    forks.append(pid)
    return forks


def _serve(pipe, watched):
    pipe.send(_Answering(pipe, watched).env)
    multiprocessing.parent_process().join()
