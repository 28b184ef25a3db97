"""examples/own_api.py as two real workers on one logbook file, with fifty users."""

import json
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.examples import ExampleWorker
from tests.support.provider import Reply
from tests.support.waiting import wait_until

USERS = [f"user-{number}" for number in range(50)]


class Worker(ExampleWorker):
    @contextmanager
    def events(self, user, body):
        def parsed(lines):
            for line in lines:
                if line.startswith("event: "):
                    yield line.removeprefix("event: "), json.loads(next(lines).split(" ", 1)[1])

        with self.client.stream("POST", f"/chats/{user}", json=body) as response:
            assert response.status_code == 200
            yield parsed(response.iter_lines())

    def post(self, user, body):
        with self.events(user, body) as events:
            *before, (kind, response) = events
        assert kind == "BotResponse"
        return response | {"chunks": [data["text"] for kind, data in before if kind == "TextDelta"]}


@pytest.fixture
def workers(greenbook):
    started = [Worker(greenbook, "own_api", name) for name in ("one", "two")]
    yield started
    for worker in started:
        worker.close()


def at_once(work, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))


@pytest.mark.crowd
def test_fifty_users_with_a_disconnect_and_a_kill(greenbook, provider, workers):
    gate, stalled_orders = threading.Event(), {100, 101}

    def model(request):
        role, text = request.messages[-1]
        if role == "user" and text.startswith("Refund"):
            return Reply(tool_calls=[("refund", {"order": int(text.split()[-1])})])
        if role == "tool" and any(f"Order {order} " in text for order in stalled_orders):
            return Reply(["It is", None, " done."], gate=gate)
        return f"Heard: {text}"

    def payments():
        printed = "".join(worker.output.read_text() for worker in workers)
        assert "Traceback" not in printed, printed
        return Counter(re.findall(r"Paying order (\d+) back to (user-\d+)", printed))

    def request_for(text):
        return next(each for each in reversed(provider.requests) if each.messages[-1][1] == text)

    def pause(worker, user, order):
        response = worker.post(user, f"Refund order {order}")
        assert response["status"] == "pending", response
        (call,) = response["pending"]
        assert (call["name"], call["args"]) == ("refund", {"order": order})
        return call["id"]

    provider.default = model
    one, two = workers
    everyone_on_both = [(user, worker) for user in USERS for worker in workers]

    # Each user writes to both workers at the same moment, while the file is still to be made.
    def greet(pair):
        user, worker = pair
        text = f"I am {user}, on worker {workers.index(worker)}."
        response = worker.post(user, text)
        assert "".join(response["chunks"]) == response["narrative"] == f"Heard: {text}", response

    at_once(greet, everyone_on_both)

    # Each asks for a refund, and then answers on both workers at once. Odd users say no.
    ids = dict(at_once(lambda n: (USERS[n], pause(workers[n % 2], USERS[n], n)), range(50)))
    assert not payments()
    shown = greenbook.run("chats", "--logbook", "service.db", "show", "user-7").stdout
    assert "Refund order 7\n[paused: The turn waits for the approval of refund.]" in shown

    def answer(pair):
        user, worker = pair
        return worker.post(user, {ids[user]: USERS.index(user) % 2 == 0 or "It was delivered."})

    answers = at_once(answer, everyone_on_both)
    for number, both in enumerate(zip(answers[::2], answers[1::2], strict=True)):
        (resumed,) = [response for response in both if response["status"] == "ok"]
        assert ("It was delivered." if number % 2 else "is refunded") in resumed["narrative"]
    paid = Counter((str(number), USERS[number]) for number in range(0, 50, 2))
    assert payments() == paid

    # A user leaves in the middle of the reply, after the refund was paid.
    left = {pause(one, "user-0", 100): True}
    with one.events("user-0", left) as events:
        assert ("TextDelta", {"text": "It is"}) in events
    wait_until(request_for("Order 100 is refunded.").disconnected.is_set)

    # A worker is killed at the same point, and with a second user's approval still open.
    killed, still_open = {pause(one, "user-1", 101): True}, {pause(one, "user-2", 102): True}
    with one.events("user-1", killed) as events:
        assert ("TextDelta", {"text": "It is"}) in events
        one.kill()
    gate.set()
    assert two.post("user-0", left)["status"] == two.post("user-1", killed)["status"] == "error"
    assert two.post("user-2", still_open)["status"] == "ok"
    paid.update([("100", "user-0"), ("101", "user-1"), ("102", "user-2")])
    assert payments() == paid

    # The model is told all of each user's own chat, and nothing of another's.
    at_once(lambda user: two.post(user, f"Bye from {user}"), USERS)
    for number, user in enumerate(USERS):
        request = request_for(f"Bye from {user}")
        assert set(re.findall(r"user-\d+", request.text)) == {user}
        assert all(f"Heard: I am {user}, on worker {n}." in request.text for n in (0, 1))
        later = [f"Order {100 + number} is refunded."] if number < 3 else []
        assert request.tool_results[1:] == later
    assert not any(request.rejected for request in provider.requests)
    listed = greenbook.run("chats", "--logbook", "service.db", "list", "-n0").stdout
    turns = dict(re.findall(r"^(user-\d+) .*? (\d+) turns", listed, re.MULTILINE))
    assert turns == {user: "5" if user in USERS[:3] else "4" for user in USERS}
