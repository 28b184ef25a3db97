"""examples/service.py as two real workers on one Postgres server."""

from contextlib import closing

import pytest

from tests.support.databases import PostgresWarehouse
from tests.support.examples import EXAMPLES, ExampleWorker
from tests.support.provider import Reply
from tests.support.server import events_in, run_input, text_in


def test_the_example_is_short():
    assert len((EXAMPLES / "service.py").read_text().splitlines()) < 60


@pytest.mark.postgres
def test_tenants_staff_and_a_budget(greenbook, provider):
    with closing(PostgresWarehouse(None)) as server, server.admin() as admin:
        admin.execute((EXAMPLES / "shop/tables.sql").read_text())
        url = f"postgresql://tester@/postgres?host={server.folder}&port=5432"
        with (
            closing(ExampleWorker(greenbook, "service", "one", DATABASE_URL=url)) as one,
            closing(ExampleWorker(greenbook, "service", "two", DATABASE_URL=url)) as two,
        ):
            a_working_day(one, two, admin, provider)


def a_working_day(one, two, admin, provider):
    def call(worker, who, method, path, body=None):
        headers = {"Authorization": f"Bearer {who}-token"}
        return worker.client.request(method, path, json=body, headers=headers)

    def say(worker, who, text, chat="c"):
        return events_in(call(worker, who, "POST", "/ag-ui", run_input(chat, text)))

    def model(request):
        role, text = request.messages[-1]
        if role == "user" and "Refund order" in text:
            return Reply(tool_calls=[("refund", {"order": int(text.split()[-1])})])
        return Reply(tool_calls=[("decline", {"reason": "That is all."})])

    provider.default = model
    assert call(one, "nobody", "GET", "/chats").status_code == 401

    # Each tenant has its own figures and names, in a chat with the same id.
    acme, globex = (text_in(say(one, who, "revenue by customer")) for who in ("acme", "globex"))
    assert "Corner Bakery" in acme and "Summit" not in acme
    assert "900" in globex and "Bakery" not in globex
    assert "Summit Hotel" not in text_in(say(two, "acme", "revenue for Summit"))
    assert not any("Summit Hotel" in request.text for request in provider.requests)

    # A refund waits for staff, also past a new message, and then runs once, as its customer.
    say(one, "acme", "Refund order 2")
    assert "65" in text_in(say(two, "acme", "revenue"))
    (waiting,) = call(two, "support", "GET", "/approvals").json()["approvals"]
    assert (waiting["user"], waiting["chat"]) == ("acme-user", "c")
    (pending,) = call(two, "acme", "GET", "/chats/c").json()["pending"]
    answer = {"user": "acme-user", "chat": "c", "answers": {pending["id"]: True}}
    for who in ("acme", "globex"):
        assert call(one, who, "GET", "/approvals").json()["approvals"] == []
        assert call(one, who, "POST", "/approvals", answer).status_code in (403, 404)
    assert call(two, "support", "POST", "/approvals", answer).status_code == 200
    assert call(one, "support", "POST", "/approvals", answer).status_code == 404
    refunds = admin.execute("SELECT id, refunded_to FROM orders WHERE refunded_to IS NOT NULL")
    assert refunds.fetchall() == [(2, "acme-user")]
    assert "40" in text_in(say(one, "acme", "revenue"))

    admin.execute("UPDATE accounts SET tokens_per_turn = 1 WHERE tenant = 'globex'")
    assert "usage limit" in say(two, "globex", "Refund order 3")[-1]["message"]

    assert call(one, "acme", "DELETE", "/chats").is_success
    assert call(two, "acme", "GET", "/chats").json()["chats"] == []
    assert [chat["id"] for chat in call(two, "globex", "GET", "/chats").json()["chats"]] == ["c"]
