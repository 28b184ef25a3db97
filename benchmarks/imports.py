"""Importing ChatGPT exports, on Linux:  .venv/bin/python -m benchmarks.imports [MEGABYTES]

The peer is `json.load` on the same file. Meanwhile another connection keeps asking for the write
lock, as an open chat would.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed.texts import Prose
from greenbook.core.logbook.store import Logbook
from tests.support.command import COMMAND
from tests.support.exports import conversation

PARSE = "import json, sys; json.load(open(sys.argv[1], encoding='utf-8'))"


def main(megabytes=173):
    prose = Prose()

    def text(node):
        return prose(20) if node.startswith("q") else f"{prose(250)} 🎉"

    print("| Export | CPU | Peak memory | `json.load`'s | Ratio | Longest wait for the lock |")
    print("|---|---|---|---|---|---|")
    for turns in (500, 5000):
        chat = conversation("one", turns, regenerated=1, text=lambda node: prose(20))
        _row(f"One chat of {turns:,} turns, each regenerated", [chat], 0)
    many = (conversation(str(key), 20, regenerated=1, text=text) for key in range(10**9))
    _row(f"{megabytes} MB in chats of 20 turns, each regenerated", many, megabytes * 10**6)


def _row(title, conversations, size):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "conversations.json")
        with path.open("w") as file:
            for index, chat in enumerate(conversations):
                file.write(("," if index else "[") + json.dumps(chat))
                if file.tell() >= size:
                    break
            file.write("]")
        with Logbook.open(Path(folder, "logbook.db"), write=True) as book:
            _, peer, _ = _run([sys.executable, "-c", PARSE, path], book)
            cpu, peak, wait = _run([COMMAND, "chats", "import", path], book)
    print(f"| {title} | {cpu:.1f} s | {peak} MB | {peer} MB | {peak / peer:.2f} | {wait:.2f} s |")


def _run(argv, book):
    """CPU seconds, peak resident megabytes, and the longest wait for the lock meanwhile."""
    env = os.environ | {"GREENBOOK_HOME": str(Path(book.path).parent)}
    process = subprocess.Popen(argv, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    longest = 0.0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        asked = time.monotonic()
        with book.writing():
            longest = max(longest, time.monotonic() - asked)
        time.sleep(0.1)
    _, process.returncode, usage = ended
    if process.returncode:
        raise RuntimeError(f"{argv} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 // 10**6, longest


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
