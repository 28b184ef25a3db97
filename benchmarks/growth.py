"""How cost grows with the logbook, on Linux:  .venv/bin/python -m benchmarks.growth

Turns use the warm engine: a cold start would add the same seconds to both sides of each ratio.
"""

import argparse
import json
import sqlite3
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.speed import samples
from benchmarks.speed.loopback import Loopback
from benchmarks.speed.programs import Warm
from benchmarks.speed.texts import Prose, messages

LIMIT = 1.5
RESUME = ("--resume", "long", "--context-window", "8000")
RARE_WORD = "zeugma"


def main():
    options = _options()
    with tempfile.TemporaryDirectory() as folder, Loopback() as loopback, ExitStack() as stack:

        def pair(name):
            homes = [Warm(Path(folder, f"{name}{number}"), loopback) for number in (1, 2)]
            for home in homes:
                stack.callback(home.close)
            return homes

        print(f"Medians of {options.rounds} interleaved rounds.\n")
        print(f"| | Small | Large | Ratio | At most {LIMIT} |\n|---|---|---|---|---|")
        for name in dict.fromkeys(options.only or PARTS):
            for title, small, large, unit in PARTS[name](pair(name), options):
                verdict = "met" if large <= LIMIT * small else "MISSED"
                print(
                    f"| {title} | {small:.4g} {unit} | {large:.4g} {unit} "
                    f"| {large / small:.2f} | {verdict} |",
                    flush=True,
                )


def long_chats(homes, options):
    sizes = (options.turns // 10, options.turns)
    for home, size in zip(homes, sizes, strict=True):
        home.store(Prose().turns(size, 10, 50))
        # A summary would replace the turns whose cost is measured.
        (home.home / "config.toml").write_text("auto_compact = false\n")
        home.sample(_whole_turn)
    for title, measure in (
        ("A turn as one command", _whole_turn),
        ("Resuming, to a prompt", _resume),
        ("Enter to request in an open chat", _enter),
    ):
        times = _medians(homes, options.rounds, Warm.sample, measure)
        yield f"{title}, {sizes[0]:,} and {sizes[1]:,} turns", *times, "s"


def many_chats(homes, options):
    sizes = (options.chats // 100, options.chats)
    for home, size in zip(homes, sizes, strict=True):
        prose, path = Prose(), home.home / "chats.jsonl"
        chats = [prose.turns(20, 10, 50) for _ in range(size)]
        chats[0][0] = (f"What is a {RARE_WORD}?", prose(50))
        path.write_text("\n".join(json.dumps({"messages": messages(chat)}) for chat in chats))
        home.run("chats", "import", path)
    middling, frequent = prose.vocabulary[500], prose.vocabulary[20]
    for title, *arguments in (
        ("`chats list`", "list"),
        ("`chats search`, a word in one turn", "search", RARE_WORD),
        ("`chats search`, the 500th commonest word", "search", middling),
        ("`chats search`, the 20th commonest word", "search", frequent),
        ("`chats search`, three words", "search", "the", frequent, middling),
    ):
        times = _medians(homes, options.rounds, _look_up, *arguments)
        yield f"{title}, {sizes[0]:,} and {sizes[1]:,} chats of 20 turns", *times, "s"


def storage(homes, options):
    """The second chat has a long system prompt and an attachment, which must be stored once."""
    prose, attachment = Prose(), homes[1].cwd / "notes.txt"
    attachment.write_text(prose(4000))
    openings = ((), ("-s", prose(2000), "-f", attachment))
    rates = []
    for home, opening in zip(homes, openings, strict=True):
        home.sample(samples.one_shot, "--chat", "long", *opening)
        sizes = [_sizes(home)]
        for _ in range(2):
            home.sample(_take_turns, options.stored // 2)
            sizes.append(_sizes(home))
        rates.append([_bytes_per_byte(sizes[a], sizes[b]) for a, b in ((0, 2), (0, 1), (1, 2))])
    title = f"Logbook bytes added for each byte of text in {options.stored} turns"
    yield f"{title}: plain, and with a system prompt and a file", rates[0][0], rates[1][0], "B"
    yield "… the latter's first half and second half", *rates[1][1:], "B"


def _medians(homes, rounds, measure, *arguments):
    taken = {home: [] for home in homes}
    for number in range(rounds):
        for home in reversed(homes) if number % 2 else homes:
            taken[home].append(measure(home, *arguments))
    return [statistics.median(taken[home]) for home in homes]


def _whole_turn(home):
    return samples.one_shot(home, "--chat", *RESUME[1:])["one-shot"]


def _resume(home):
    return samples.prompt(home, *RESUME)["prompt"]


def _enter(home):
    with home.chat(*RESUME) as screen:
        screen.wait_for_prompt()
        samples.take_turn(home, screen)
        seconds, receipt = samples.take_turn(home, screen)
    if receipt.questions < 5:
        raise RuntimeError("The request held none of the resumed chat.")
    return seconds


def _look_up(home, command, *words):
    started = time.monotonic()
    shown = home.run("chats", command, *words)
    seconds = time.monotonic() - started
    if not shown.strip() or (words and not any(word in shown for word in words)):
        raise RuntimeError(f"`chats {command} {' '.join(words)}` found nothing.")
    return seconds


def _take_turns(home, count):
    home.loopback.watch(0)  # bytes do not depend on the launcher
    with home.chat("--chat", "long") as screen:
        screen.wait_for_prompt()
        for _ in range(count):
            order = home.loopback.order(100)
            screen.type(f"{order.question}\r")
            screen.wait_for(order.last_word)
            home.loopback.receipt(order)
            screen.wait_for_prompt()


def _sizes(home):
    """The database's bytes, with its write-ahead log folded in, and the bytes of the messages."""
    chat = json.loads(home.run("chats", "export", "long", "--format", "json"))
    with closing(sqlite3.connect(home.home / "logbook.db")) as database:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        (size,) = database.execute(query).fetchone()
    return size, sum(len(message["content"].encode()) for message in chat["messages"])


def _bytes_per_byte(before, after):
    return (after[0] - before[0]) / (after[1] - before[1])


PARTS = {"turns": long_chats, "chats": many_chats, "storage": storage}


def _options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, metavar="N")
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    parser.add_argument("--turns", type=int, default=10_000, help="in the longer chat")
    parser.add_argument("--chats", type=int, default=5_000, help="in the larger logbook")
    parser.add_argument("--stored", type=int, default=200, help="turns whose bytes are counted")
    options = parser.parse_args()
    if options.rounds < 1 or min(options.turns, options.chats) < 100 or options.stored < 20:
        parser.error("it takes at least 1 round, 100 turns, 100 chats and 20 stored turns")
    return options


if __name__ == "__main__":
    main()
