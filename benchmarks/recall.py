"""How often a request holds all the evidence for a question about a long conversation.

    .venv/bin/python -m benchmarks.recall FOLDER_OF_LOCOMO_FILES

Each question is asked through ChatBot with a 4,096-token window, and the request is inspected.
"""

import asyncio
import json
import statistics
import sys
import time
from datetime import datetime
from pathlib import Path

from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from greenbook import ChatBot
from greenbook.agent.window.plan import make_plan
from greenbook.logbook.exchange.importing import add_chat
from greenbook.logbook.exchange.messages import from_messages
from greenbook.logbook.store import Logbook

WINDOW = 4096


def load(turns, roles):
    messages = [
        {
            "role": roles[place % len(roles)],
            "content": f"{turn['speaker']}: {turn['text']}",
            "created_at": datetime.strptime(turn["when"], "%I:%M %p on %d %B, %Y").isoformat(),
        }
        for place, turn in enumerate(turns)
    ]
    book = Logbook.in_memory()
    return book.branch(add_chat(book, from_messages(messages, "the conversation")))


async def score(path, roles, times):
    conversation = json.loads(path.read_text())
    branch = load(conversation["turns"], roles)
    texts = {turn["id"]: turn["text"] for turn in conversation["turns"]}
    sent = []

    def model(messages, info):
        sent.append("\n".join(part.content for message in messages for part in message.parts))
        return ModelResponse([TextPart("ok")])

    bot = ChatBot(FunctionModel(model), context_window=WINDOW)
    found = 0
    for each in conversation["questions"]:
        bot.messages = bot.window.follow(branch, bot.model)
        await bot.chat(each["question"])
        found += all(texts[evidence] in sent[-1] for evidence in each["evidence"])
        start = time.perf_counter()
        make_plan(branch, each["question"], WINDOW * 7 // 8, 20)
        times.append((time.perf_counter() - start) * 1000)
    return found, len(conversation["questions"])


def main(folder):
    for roles in (["user", "assistant"], ["user"]):
        times = []
        scores = [asyncio.run(score(path, roles, times)) for path in sorted(folder.glob("*.json"))]
        found, asked = map(sum, zip(*scores, strict=True))
        each = ", ".join(f"{a / b:.0%}" for a, b in scores)
        print(
            f"{' and '.join(roles)}: {found} of {asked} = {found / asked:.1%} ({each}); recall "
            f"takes {statistics.median(times):.1f} ms (median), {max(times):.1f} ms (longest)"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
