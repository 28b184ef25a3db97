"""`greenbook serve` in a process of its own, and clients for it."""

import json
import re
import time
from pathlib import Path
from uuid import uuid4

import httpx2
from openai import OpenAI

from greenbook import Chat, ChatBot
from greenbook.core.logbook.store import Logbook

HOTEL = Path(__file__).resolve().parents[2] / "examples/hotel"
SHOP_BOT = '''
from pathlib import Path
from pydantic_ai import CallDeferred, RunContext, Tool
from greenbook import ChatBot

print("loading the shop")


def refund(order: int) -> str:
    """Pay an order back."""
    with Path("refunds.txt").open("a") as file:
        file.write(f"{order}\\n")
    return f"Order {order} is refunded."


def report(ctx: RunContext) -> dict:
    """Write the report."""
    print("writing the report", end="")
    return {"result_id": ctx.deps.store_text("<script>1</script>", "text/html"), "pad": "x" * 300}


def settle() -> str:
    """Wait for the bank."""
    raise CallDeferred


class Shop(ChatBot):
    """Ask the shop."""

    def __init__(self, model):
        super().__init__(model, [Tool(refund, requires_approval=True), report, settle])
'''


def said(*texts):
    """Messages that alternate, beginning with the user's."""
    roles = ("user", "assistant")
    return [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]


def run_input(thread, *texts, messages=(), **more):
    listed = [{"id": uuid4().hex, **each} for each in (*said(*texts), *messages)]
    empty = {"tools": [], "context": [], "state": {}, "forwardedProps": {}}
    return empty | {"threadId": thread, "runId": uuid4().hex, "messages": listed, **more}


def events_in(response):
    assert response.status_code == 200, response.text
    lines = response.text.splitlines()
    return [json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:")]


def text_in(events):
    return "".join(each["delta"] for each in of_type("TEXT_MESSAGE_CONTENT", events))


def of_type(kind, events):
    return [each for each in events if each["type"] == kind]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class Server:
    def __init__(self, greenbook, arguments, env=None, token=None):
        self.logbook = greenbook.home / "serve.db"
        self.process = greenbook.start("serve", "--port", "0", *arguments, env=env)
        notices = ""
        while not (found := re.search(r"Serving on http://[\d.]+:(\d+)", notices)):
            line = self.process.stderr.readline().decode()
            assert line, notices
            notices += line
        self.port = int(found[1])
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx2.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60)
        self.openai = OpenAI(base_url=f"{self.url}/v1", api_key=token or "-", http_client=self.http)

    def complete(self, *texts, messages=None, **options):
        messages = messages or said(*texts)
        return self.openai.chat.completions.create(model="any", messages=messages, **options)

    def reply(self, *texts, **options):
        return self.complete(*texts, **options).choices[0].message.content

    def run(self, thread, *texts, **more):
        return events_in(self.http.post("/ag-ui", json=run_input(thread, *texts, **more)))

    def saved(self):
        """Each saved chat's turns."""
        with Logbook.open(self.logbook) as book:
            names = [chat.name for chat in book.chats(1000)]
        return [Chat(ChatBot("mock"), name, self.logbook).turns for name in names]
