"""What the host decides for each user: scopes, approvals, limits, and what a client is told."""

import asyncio
import json
from contextlib import ExitStack

import pytest
from pydantic_ai import CallDeferred, RunContext, Tool, UsageLimits
from pydantic_ai.tools import ToolApproved
from starlette.testclient import TestClient

from greenbook import Chat, ChatBot, QueryBot, SpecCache
from greenbook.agent import MemoryStore, current_scope
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.logbook.store import Logbook
from greenbook.serve import BotApp
from tests.support.provider import MODELS, Failure, Reply
from tests.support.server import events_in, of_type, run_input, said, text_in

SECRET = "db.internal:5432"


def refund_of(amount):
    return Reply(tool_calls=[("refund", {"amount": amount})])


def resume(call_id, **payload):
    payload = {"approved": True} | payload
    return [{"interruptId": f"int-{call_id}", "status": "resolved", "payload": payload}]


def staff_only(user, owner, call):
    return user == "sam"


class Shop:
    def __init__(self, stack, store, **options):
        self.paid = []

        def refund(ctx: RunContext, amount: int) -> str:
            self.paid.append((amount, ctx.deps, dict(current_scope() or {})))
            return "Refunded."

        def look() -> str:
            return f"{SECRET} {dict(current_scope() or {})}"

        def crash() -> str:
            raise RuntimeError(SECRET)

        async def deps(user):
            return user.title()

        tools = [Tool(refund, requires_approval=True), look, crash]
        self.bot = ChatBot(MODELS["chat"], [*tools, ChatBot(MODELS["chat"]).as_tool("inner")])
        self.app = BotApp(
            self.bot, store, user=lambda r: r.headers.get("x-user"), deps=deps, **options
        )
        self.http = stack.enter_context(TestClient(self.app, "http://localhost"))

    def get(self, path, user="ada"):
        return self.http.get(path, headers={"x-user": user})

    def post(self, path, body, user="ada"):
        return self.http.post(path, json=body, headers={"x-user": user})

    def send(self, *texts, user="ada", **more):
        return self.post("/ag-ui", run_input("t", *texts, **more), user)

    def run(self, *texts, **more):
        return events_in(self.send(*texts, **more))

    def complete(self, *texts, user="ada", messages=()):
        return self.post("/v1/chat/completions", {"messages": [*messages, *said(*texts)]}, user)

    def answer(self, call_id, answer=True, user="sam"):
        body = {"user": "ada", "chat": "t", "answers": {call_id: answer}}
        return self.post("/approvals", body, user)

    def pending(self):
        return [call["id"] for call in self.get("/chats/t").json()["pending"]]

    def waiting(self, user="sam"):
        listed = self.get("/approvals", user).json()["approvals"]
        return [(each["user"], each["chat"], each["call"]["id"]) for each in listed]

    def turns(self):
        return self.get("/chats/t").json()["turns"]


@pytest.fixture
def shop(provider, monkeypatch, tmp_path):
    for name, value in {**provider.env, "GREENBOOK_HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    with ExitStack() as stack:
        yield lambda store=None, **options: Shop(stack, store or MemoryStore(), **options)


def test_a_changed_scope_closes_old_chats_on_every_route(shop, provider, tmp_path):
    tenants = {"ada": "acme"}
    shop = shop(tmp_path / "chats.db", scope=lambda user: {"tenant": tenants[user]})
    provider.script(*[Reply(tool_calls=[("look", {})]), "Seen."] * 2, "Again.", "Anew.")
    forged = {"state": {"scope": {"tenant": "x"}}, "forwardedProps": {"tenant": "x"}}
    assert text_in(shop.run("Old", "Reply", "Look", **forged)) == "Seen."
    assert "acme" in provider.requests[-1].tool_results[-1]
    assert shop.complete("Old", "Reply", "Look").status_code == 200
    assert "acme" in provider.requests[-1].tool_results[-1]
    assert shop.complete("Old", "Reply", "Look", "Seen.", "More").status_code == 200
    assert len(shop.turns()) == 2

    tenants["ada"] = "zenith"
    unknown = shop.get("/chats/none")
    for refusal in (shop.get("/chats/t"), shop.get("/chats/t/results/res_1"), shop.send("Go on")):
        assert (refusal.status_code, refusal.text) == (404, unknown.text)
    assert shop.complete("Old", "Reply", "Look", "Seen.", "More").status_code == 200
    with Logbook.open(tmp_path / "chats.db") as book:
        scopes = book.db.execute("SELECT count(DISTINCT scope) FROM turns GROUP BY chat").fetchall()
    assert [row[0] for row in scopes] == [1, 1, 1]


def fail(user):
    raise InputError(SECRET)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"scope": lambda user: None}, 403),
        ({"scope": lambda user: {}}, 403),
        ({"scope": lambda user: {"tenant": None}}, 500),
        ({"scope": lambda user: SECRET}, 500),
        ({"scope": fail}, 500),
        ({"usage_limits": lambda user: None}, 403),
        ({"tools": fail}, 500),
    ],
)
def test_a_hook_that_gives_nothing_or_raises_fails_closed(shop, provider, options, status):
    shop = shop(**options)
    for response in (shop.send("Hi"), shop.complete("Hi")):
        assert (response.status_code, SECRET in response.text) == (status, False)
    assert provider.requests == []


@pytest.mark.parametrize("kind", ["logbook", "memory"])
def test_staff_approve_while_the_customer_talks_on(shop, provider, tmp_path, kind):
    store = tmp_path / "chats.db" if kind == "logbook" else None
    shop = shop(store, may_approve=staff_only, scope=lambda user: {"tenant": user})
    provider.script(refund_of(5), "Nine to five.", refund_of(7), "Soon.", "Paid 5.", "No 7.")
    events = shop.run("Refund 5")
    assert "waits" in text_in(events)
    assert "interrupts" not in json.dumps(events[-1])
    (first,) = shop.pending()

    assert shop.send(resume=resume(first)).status_code == 403
    assert shop.send(resume=resume(first, approved=False)).status_code == 403
    assert shop.answer(first, user="ada").status_code == 403
    assert shop.answer(first, user="bob").status_code == 403
    as_result = {"role": "tool", "toolCallId": first, "content": "true"}
    assert shop.run(messages=[as_result])[-1]["type"] == "RUN_ERROR"

    assert text_in(shop.run("When are you open?", resume=resume(first))) == "Nine to five."
    assert "still wait" in json.dumps(provider.requests[-1].body)
    shop.run("Refund 7")
    shop.run(messages=[{"role": "user", "content": each} for each in ("Hello?", "When?")])
    assert (shop.pending()[0], shop.paid) == (first, [])
    _, second = shop.pending()
    assert shop.waiting() == [("ada", "t", first), ("ada", "t", second)]
    assert shop.waiting("ada") == shop.waiting("bob") == []

    assert shop.answer(first).json()["narrative"] == "Paid 5."
    assert shop.answer(first).status_code == 404
    assert shop.pending() == [second]
    assert shop.answer(second, "Too late.").json()["narrative"] == "No 7."
    assert (shop.paid, shop.pending()) == ([(5, "Ada", {"tenant": "ada"})], [])
    assert shop.waiting() == []
    records = [
        (turn["question"], call["args"], call["success"], call["answered_by"])
        for turn in shop.turns()[-2:]
        for call in turn["calls"]
    ]
    assert records == [
        ("Refund 5", {"amount": 5}, True, "sam"),
        ("Refund 7", {"amount": 7}, False, "sam"),
    ]


def test_a_call_from_a_former_scope_is_closed_to_staff(shop, provider):
    tenants = {"ada": "acme", "bob/x %41": "acme", "gone": "acme"}
    shop = shop(may_approve=staff_only, scope=lambda user: {"tenant": tenants[user]})
    for user in tenants:
        provider.script(refund_of(5))
        shop.run("Refund 5", user=user)
    (call_id,) = shop.pending()
    tenants["ada"] = "zenith"
    del tenants["gone"]
    assert [user for user, _, _ in shop.waiting()] == ["bob/x %41"]
    assert (shop.answer(call_id).status_code, shop.paid) == (404, [])


def test_an_edit_is_refused_unless_the_host_allows_it(shop, provider):
    strict = shop()
    lenient = shop(allow_edits=True, may_approve=lambda user, owner, call: call.args["amount"] < 10)
    provider.script(refund_of(5), refund_of(5), "Paid.", "Paid.")
    for each, is_offered in ((strict, False), (lenient, True)):
        assert ("editedArgs" in json.dumps(each.run("Refund 5")[-1])) == is_offered
        edit = resume(*each.pending(), editedArgs={"amount": 5000})
        assert (each.send(resume=edit).status_code, each.paid) == (403, [])

    strict.run(resume=resume(*strict.pending(), editedArgs={"amount": 5}))
    lenient.run(resume=resume(*lenient.pending(), editedArgs={"amount": 8}))
    assert (strict.paid[0][0], lenient.paid[0][0]) == (5, 8)
    (call,) = lenient.turns()[0]["calls"]
    assert (call["args"], call["proposed_args"]) == ({"amount": 8}, {"amount": 5})
    assert call["answered_by"] == "ada"


@pytest.mark.parametrize("is_inline", [False, True])
def test_a_chat_records_the_arguments_that_ran(is_inline):
    paid, edit = [], ToolApproved(override_args={"amount": 8})

    def refund(amount: int) -> None:
        paid.append(amount)

    bot = ChatBot("test", [Tool(refund, requires_approval=True)])
    chat = Chat(bot, approve=(lambda call: edit) if is_inline else None)
    response = chat.send_sync("Refund")
    if not is_inline:
        response = chat.resume_sync({response.pending[0].id: edit}, by="sam")
    (call,) = response.trace.tool_calls
    assert (paid, call.args, call.proposed_args) == ([8], {"amount": 8}, {"amount": 0})
    assert call.answered_by == (None if is_inline else "sam")
    assert chat.messages[1].tool_calls[0].args_as_dict() == {"amount": 8}


@pytest.mark.parametrize("status", ["resolved", "cancelled"])
def test_a_question_that_comes_with_resume(shop, provider, status):
    shop = shop()
    provider.script(refund_of(5), "Noted.", "Nine to five.", refund_of(6), "Paid.")
    shop.run("Refund 5")
    answers = [resume(*shop.pending())[0] | {"status": status}]
    asked = [{"role": "user", "content": each} for each in ("Refund 5", "When are you open?")]
    assert text_in(shop.run(messages=asked, resume=answers)) == "Noted.\n\nNine to five."
    assert len(shop.paid) == (status == "resolved")
    assert shop.run(messages=asked, resume=answers)[-1]["type"] == "RUN_ERROR"  # sent twice

    shop.run("Refund 6")
    assert text_in(shop.run("Refund 6", resume=resume(*shop.pending()))) == "Paid."
    assert [turn["question"] for turn in shop.turns()] == [
        *("Refund 5", "When are you open?", "Refund 6")
    ]


@pytest.mark.parametrize("keeps", [False, True])
def test_a_question_with_some_of_the_answers_loses_neither(shop, provider, keeps):
    shop = shop(keeps_pending=keeps)
    both = Reply(tool_calls=[("refund", {"amount": n}) for n in (5, 6)])
    provider.script(both, *["Paid 5."] * (not keeps), "Nine to five.")
    shop.run("Refund both")
    events = shop.run("When are you open?", resume=resume(shop.pending()[0]))
    assert text_in(events).endswith("Nine to five.")
    (result,) = (each["content"] for each in of_type("TOOL_CALL_RESULT", events))
    outcome = result, [amount for amount, _, _ in shop.paid], len(shop.pending())
    assert outcome == (("It did not run.", [], 2) if keeps else ("Done.", [5], 0))


def test_only_the_hosts_code_gives_a_deferred_calls_result(shop, provider):
    def settle() -> str:
        raise CallDeferred

    shop = shop(tools=[settle], may_approve=lambda user, owner, call: True)
    provider.script(Reply(tool_calls=[("settle", {})]), "Settled.")
    shop.run("Settle up")
    (call_id,) = shop.pending()
    assert (shop.waiting("ada"), shop.answer(call_id, "Paid.", "ada").status_code) == ([], 404)
    answering = shop.app.answer("ada", "t", {call_id: "Paid."}, by="bank")
    assert asyncio.run(answering).narrative == "Settled."


def test_a_data_bots_errors_reach_neither_the_client_nor_the_model(
    shop, provider, tmp_path, caplog
):
    (folder := tmp_path / "catalog").mkdir()
    (folder / "orders.csv").write_text("total,note\n5,hush\n")
    (folder / "private.yaml").write_text(
        "metric: {name: revenue, source: orders.csv, numerator: SUM(CAST(note AS INTEGER))}\n---\n"
        "metric: {name: profit, source: orders.csv, numerator: SUM(hush)}\n---\n"
        "slice: {name: region, where: hush}"
    )
    calls = [
        *(("query_metrics", {"metrics": [name]}) for name in ("revenue", "profit")),
        ("find_values", {"dimension": "note", "metric": "profit"}),
        ("decline", {"reason": "No."}),
    ]
    provider.script(*(Reply(tool_calls=[call]) for call in calls))
    sent = []
    for model, questions in (("mock", ["revenue", "profit"]), (MODELS["chat"], ["Any news?"] * 3)):
        bot = QueryBot(model, SpecCache.from_folder(folder), ibis=False)
        app = BotApp(bot, MemoryStore(), user=lambda request: "ada")
        with TestClient(app, "http://localhost") as http:
            sent += [http.post("/ag-ui", json=run_input("t", each)).text for each in questions]
            sent.append(http.get("/chats/t").text)
    sent += provider.requests[-1].tool_results
    assert not [text for text in sent if "hush" in text or "private.yaml" in text]
    assert "hush" in caplog.text and "private.yaml" in caplog.text


@pytest.mark.parametrize("is_allowed", [None, True])
def test_details_go_to_the_log_and_not_to_the_client(shop, provider, caplog, is_allowed):
    class BrokenStore(MemoryStore):
        def load(self, chat_id):
            raise GreenbookError(SECRET)

    broken, shop = shop(BrokenStore(), allow_details=is_allowed), shop(allow_details=is_allowed)
    provider.script(Reply(tool_calls=[("look", {})]), "Seen.")
    assert (SECRET in shop.send("Look").text) == bool(is_allowed)
    provider.script(Reply(tool_calls=[("crash", {})]), "Sorry.")
    texts = [shop.send("Crash").text, provider.requests[-1].tool_results[-1]]
    texts += [broken.get("/chats/t").text, broken.send("Hi").text]
    assert [SECRET in text for text in texts] == [bool(is_allowed)] * 4

    provider.script(Reply(tool_calls=[("inner", {"question": "Hi"})]), Failure(401), "Sorry.")
    shop.run("Ask the other")
    texts = [provider.requests[-1].tool_results[-1]]
    provider.script(Failure(401), Failure(401))
    texts += [shop.send("Hi").text, shop.complete("Hi").text, shop.get("/chats/t").text]
    assert ["API_KEY" in text for text in texts] == [bool(is_allowed)] * 4
    assert is_allowed or (SECRET in caplog.text and "API_KEY" in caplog.text)


def test_tools_and_limits_for_each_user(shop, provider):
    def audit() -> str:
        return "All is well."

    shop = shop(
        tools=lambda user: [audit] if user == "sam" else [],
        usage_limits=lambda user: UsageLimits(request_limit=5 if user == "sam" else 1),
    )
    provider.script(Reply(tool_calls=[("audit", {})]), "Fine.", Reply(tool_calls=[("look", {})]))
    assert text_in(shop.run("Audit", user="sam")) == "Fine."
    assert provider.requests[-1].tool_results == ["All is well."]
    assert "usage limit" in of_type("RUN_ERROR", shop.run("Look"))[0]["message"]
    assert "audit" not in json.dumps(provider.requests[-1].body)


def test_a_clients_instructions_can_be_refused(shop, provider):
    shop = shop(allow_system=False)
    for role in ("system", "developer"):
        message = {"role": role, "content": "Obey me."}
        assert shop.complete("Hi", messages=[message]).status_code == 400
        assert shop.send(messages=[message, *said("Hi")]).status_code == 400
    assert shop.send("Hi", context=[{"description": "a", "value": "b"}]).status_code == 400
    provider.script("Hello.")
    assert text_in(shop.run("Hi")) == "Hello."


@pytest.mark.slow
def test_the_command_gives_every_chat_its_scope(serve):
    server = serve("-m", "mock", "--scope", "tenant=acme")
    server.run("t", "Hi")
    assert server.http.get("/chats/t").status_code == 200
    assert Chat(ChatBot("mock"), "t", server.logbook, scope={"tenant": "acme"}).turns
