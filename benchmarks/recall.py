"""How often a request holds all the evidence for a question about a long conversation.

    .venv/bin/python -m benchmarks.recall FOLDER_OF_LOCOMO_FILES

Each question is asked through ChatBot with a 4,096-token window, and the request is inspected. The
conversation is one chat, or else each dated sitting is a chat and the question opens a new one.
"""

import asyncio
import gc
import json
import statistics
import sys
import time
from datetime import datetime
from itertools import groupby
from pathlib import Path

from benchmarks.speed.texts import Prose, messages
from benchmarks.window import WINDOW, Requests, new_home
from greenbook.agent.window.plan import make_plan
from greenbook.core.logbook.exchange.importing import add_chats
from greenbook.core.logbook.exchange.messages import from_messages
from greenbook.core.logbook.other_chats import OtherChats
from greenbook.core.logbook.store import Logbook
from greenbook.core.turn import Turn

_BUDGET = WINDOW * 7 // 8


def as_chat(turns, roles=("user", "assistant")):
    return from_messages(
        [
            {
                "role": roles[index % len(roles)],
                "content": f"{turn['speaker']}: {turn['text']}",
                "created_at": datetime.strptime(turn["when"], "%I:%M %p on %d %B, %Y").isoformat(),
            }
            for index, turn in enumerate(turns)
        ],
        "the conversation",
    )


def sessions(conversation):
    return [as_chat(turns) for _, turns in groupby(conversation["turns"], lambda t: t["when"])]


def has_evidence(request, conversation, question):
    texts = {turn["id"]: turn["text"] for turn in conversation["turns"]}
    return all(texts[evidence] in request for evidence in question["evidence"])


def milliseconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return (time.perf_counter() - start) * 1000


async def in_one_chat(conversation, roles):
    """For each question, whether its evidence was sent, and how long recall took."""
    book, requests, results = Logbook.in_memory(), Requests(), []
    (added,) = add_chats(book, [as_chat(conversation["turns"], roles)])
    branch, bot = book.branch(added.chat), requests.bot
    for each in conversation["questions"]:
        bot.messages = bot.window.follow(branch, bot.model)
        await bot.chat(each["question"])
        spent = milliseconds(make_plan, branch, each["question"], _BUDGET, 20)
        results.append((has_evidence(requests.last, conversation, each), spent))
    return results


async def across_chats(conversation):
    requests, results = Requests(OtherChats()), []
    for each in conversation["questions"]:
        request = await requests.ask(Turn(each["question"]))
        spent = milliseconds(OtherChats().recall, each["question"], _BUDGET)
        results.append((has_evidence(request, conversation, each), spent))
    return results


def with_sessions_alone(conversation):
    with new_home():
        store(sessions(conversation))
        return asyncio.run(across_chats(conversation))


def among_many_chats(conversations, count=10_000):
    """The made-up chats share few words with LoCoMo, so they are asked in their own words too."""
    prose = Prose()
    with new_home():
        real = [chat for conversation in conversations for chat in sessions(conversation)]
        made_up = (messages(prose.turns(10, 10, 50)) for _ in range(count - len(real)))
        store([*real, *(from_messages(each, "a chat") for each in made_up)])
        results = [each for c in conversations for each in asyncio.run(across_chats(c))]
        report(f"All the sittings among {count:,} chats of 10 turns", results)
        questions = [prose(4 + number % 20) for number in range(200)]
        times = [milliseconds(OtherChats().recall, question, _BUDGET) for question in questions]
    print(f"| … asked in those chats' own words | | {spread(times)} |")


def store(chats):
    with Logbook.open(write=True) as book:
        add_chats(book, chats)
    gc.collect()
    gc.freeze()  # as the engine does once it has loaded


def spread(times):
    return f"{statistics.median(times):.1f} ms | {max(times):.1f} ms"


def report(title, results):
    found, times = zip(*results, strict=True)
    share = f"{sum(found) / len(found):.1%} ({sum(found)} of {len(found)})"
    print(f"| {title} | {share} | {spread(times)} |", flush=True)


def main(folder):
    conversations = [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
    print("| Loaded as | All the evidence is in the request | Median recall | Longest |")
    print("|---|---|---|---|")
    for title, roles in (
        ("One chat, user and assistant in turn", ["user", "assistant"]),
        ("One chat, all from the user", ["user"]),
    ):
        report(title, [each for c in conversations for each in asyncio.run(in_one_chat(c, roles))])
    report(
        "A chat for each sitting", [each for c in conversations for each in with_sessions_alone(c)]
    )
    among_many_chats(conversations)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
