"""The routes that the page uses, over HTTP."""

import re
from base64 import b64encode
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from fastapi import FastAPI
from starlette.testclient import TestClient

from greenbook import ChatBot, QueryBot, SpecCache
from greenbook.agent import MemoryStore
from greenbook.serve import BotApp
from tests.support.provider import MODELS, Reply
from tests.support.server import HOTEL, events_in, eventually, run_input, text_in

SALES = """day,tenant,city,amount
2024-01-05,acme,Oslo,9
2024-01-06,acme,Rome,100
2024-02-07,acme,Rome,20
2024-03-08,acme,,4
2019-06-01,zenith,Lima,7000
2019-07-01,zenith,Quito,500
"""
SPECS = """
table: {name: sales, source: sales.csv, columns: [day, city, amount], access: tenant = :tenant}
---
metric: {name: revenue, table: sales, numerator: SUM(amount), timestamp_col: day}
---
slice: {name: city, table: sales, where: city}
"""
REPORT = "report: {title: Cities, panels: [{ask: revenue by city}]}"
ACME, ZENITH = {"x-user": "acme"}, {"x-user": "zenith"}


def client_of(bot, **options):
    return TestClient(BotApp(bot, MemoryStore(), **options), base_url="http://localhost")


def ask(client, question, **request):
    """The turn as the page draws it, and the path of its result."""
    body = run_input("t", question, forwardedProps={"tables": False})
    assert "|" not in text_in(events_in(client.post("ag-ui", json=body, **request)))
    turn = client.get("chats/t?wait=1", **request).json()["turns"][-1]
    return turn, f"chats/t/results/{turn['answer']}"


@pytest.fixture
def sales(tmp_path):
    for name, text in {"sales.csv": SALES, "specs.yaml": SPECS, "cities.yaml": REPORT}.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_only_the_pages_files_are_public():
    client = client_of(ChatBot("test"), token="sesame")
    page = client.get("/")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    files = re.findall(r'"(page/[\w.]+)"', page.text)
    assert {client.get(name).status_code for name in files} == {200}
    assert client.get("/page/app.py").status_code == 404
    for path in ("/about", "/chats", "/page/..%2Fapp.py", "/reports/x", "/chats/page/x"):
        assert client.get(path).status_code == 401
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert client.get("/", headers=link).status_code == 200
    assert client.get("/about", headers=link).status_code == 403
    assert client.get("/", headers={"host": "other.example"}).status_code == 403
    about = client.get("/about", headers={"authorization": "Bearer sesame"})
    assert about.json() == {"name": "greenbook", "data": None}


@pytest.mark.parametrize(
    ("hosts", "host", "origin", "site", "status"),
    [
        (["localhost"], "localhost:8000", "http://localhost:8000", "", 200),
        (["localhost"], "localhost:8000", "http://localhost:3000", "same-site", 403),
        (["localhost"], "localhost:8000", "http://localhost", "", 403),
        (["localhost", "a.example"], "localhost:8000", "http://a.example", "", 200),
        (["localhost", "a.example"], "localhost:8000", "http://a.example:81", "", 403),
        (["a.example"], "a.example", "https://a.example:8443", "same-origin", 200),
        (["a.example", "b.example"], "a.example", "https://b.example", "cross-site", 403),
        (["*"], "office:8000", "http://office:8000", "", 200),
        (["*"], "office:8000", "http://other.example", "", 403),
    ],
)
def test_the_pages_own_origin_passes(hosts, host, origin, site, status):
    client = client_of(ChatBot("test"), token="t", hosts=hosts)
    headers = {"host": host, "origin": origin, "sec-fetch-site": site, "authorization": "Bearer t"}
    assert client.post("/markdown", json={"text": ""}, headers=headers).status_code == status


def test_markdown_stays_text():
    text = "<b>a</b> ![b](https://a.example/b) [c](ms-word:c) [d](/chats)\n\n|e|\n|-:|\n|1|"
    html = client_of(ChatBot("test")).post("/markdown", json={"text": text}).json()["html"]
    assert re.findall(r"<(?:b|img)\b|style=", html) == []
    assert re.findall(r'href="(.*?)"', html) == ["https://a.example/b"]
    assert '<td class="right">1' in html


@pytest.mark.slow
def test_an_attachment_keeps_its_name():
    client = client_of(ChatBot("test"))
    source = {"type": "data", "value": b64encode(b"Milk").decode(), "mimeType": "text/plain"}
    file = {"type": "document", "source": source, "metadata": {"filename": "list.txt"}}
    turn, _ = ask(client, [{"type": "text", "text": "Read it"}, file])
    assert (turn["question"], turn["attachments"]) == ("Read it", ["list.txt"])


@pytest.mark.slow
def test_an_answer_comes_in_parts():
    client = client_of(QueryBot("mock", SpecCache.from_folder(HOTEL), ibis=False))
    questions = client.get("/about").json()["data"]["questions"]
    assert len(questions) == 4
    for question in questions:
        turn, path = ask(client, question)
        assert turn["used"].startswith("Used: ") and "Used: " not in turn["html"]
        assert client.get(f"{path}/chart?width=400&theme=dark").text.startswith("<svg")
    table = client.get(f"{path}/table").json()
    assert ("SELECT" in table["sql"], table["has_rows"]) == (True, False)
    assert client.get(f"{path}/rows?row=0").status_code == 403
    assert client.get(f"{path}?layout=shown").text.split() == ["Bookings", "3334"]
    for mistake in ("limit=501", "sort=nothing", "offset=-1"):
        assert client.get(f"{path}/table?{mistake}").status_code == 400

    turn, _ = ask(client, "revenue by wibble")
    assert (turn["answer"], "<li>" in turn["html"]) == (None, False)
    assert ask(client, turn["choices"][0])[0]["used"].startswith("Used: revenue by country")


@pytest.mark.slow
def test_each_metrics_figure_has_its_own_rows():
    client = client_of(QueryBot("mock", SpecCache.from_folder(HOTEL), ibis=False), allow_sql=True)
    _, path = ask(client, "revenue and bookings by hotel in May 2025 vs the previous month")
    table = client.get(f"{path}/table?sort=bookings").json()
    assert table["figures"] == ["revenue", "bookings"]
    for index, cells in zip(table["indexes"], table["rows"], strict=True):
        shown = dict(zip((each["name"] for each in table["columns"]), cells, strict=True))
        stays, bookings = (
            client.get(f"{path}/rows?row={index}&column={name}&limit=500").json()["rows"]
            for name in table["figures"]
        )
        earned = sum(float(row[-1].replace(",", "")) for row in stays)
        assert (f"€{earned:,.2f}", str(len(bookings))) == (shown["revenue"], shown["bookings"])
    assert client.get(f"{path}/rows?column=revenue_change").status_code == 400


@pytest.mark.slow
def test_each_viewer_of_a_mounted_page_sees_only_their_own(sales):
    tenants, service = {"acme": "acme", "zenith": "zenith"}, FastAPI()
    app = BotApp(
        QueryBot("mock", SpecCache.from_folder(sales), ibis=False),
        sales / "chats.db",
        user=lambda request: request.headers.get("x-user"),
        scope=lambda user: {"tenant": tenants[user]},
        allow_sql=True,
    )
    service.mount("/bot", app)
    client = TestClient(service, base_url="http://localhost/bot")
    assert client.get("http://localhost/bot").url.path == "/bot/"
    assert client.get("about").status_code == client.get("reports/cities").status_code == 401
    for viewer, first, own, other in [
        (ACME, "2024-01-05", "Rome", "Lima"),
        (ZENITH, "2019-06-01", "Lima", "Rome"),
    ]:
        about = client.get("about", headers=viewer).json()["data"]
        assert about["dates"]["first"] == first
        assert about["reports"] == [{"name": "cities", "title": "Cities"}]
        for form in ("json", "html"):
            report = client.get(f"reports/cities?format={form}", headers=viewer).text
            assert (own in report, other in report, "SELECT" in report) == (True, False, False)

    _, path = ask(client, "revenue by city", headers=ACME)
    table = client.get(f"{path}/table?sort=revenue", headers=ACME).json()
    assert [row[1] for row in table["rows"]] == ["4", "9", "120", "133"]
    assert (table["sql"], table["has_rows"]) == (None, True)
    behind = [client.get(f"{path}/rows?row={n}", headers=ACME).json() for n in table["indexes"]]
    assert [sum(int(row[-1]) for row in each["rows"]) for each in behind] == [4, 9, 120, 133]
    tenants["acme"] = "zenith"
    for viewer in (ACME, ZENITH):
        for part in ("table", "chart", "rows"):
            assert client.get(f"{path}/{part}", headers=viewer).status_code == 404


@pytest.mark.slow
def test_a_large_result_is_never_sent_whole(tmp_path):
    (tmp_path / "a.csv").write_text("who,n\n" + "".join(f"p{n},{n}\n" for n in range(100_000)))
    metric = "metric: {name: score, source: a.csv, numerator: SUM(n), entities: [who]}"
    (tmp_path / "specs.yaml").write_text(metric)
    client = client_of(QueryBot("mock", SpecCache.from_folder(tmp_path), ibis=False))
    events = client.post("/ag-ui", json=run_input("t", "score by who"))
    chat = client.get("/chats/t")
    path = f"/chats/t/results/{chat.json()['turns'][0]['answer']}"
    page = client.get(f"{path}/table?sort=score&offset=99990&limit=2")
    assert page.json()["rows"] == [["p99990", "99,990"], ["p99991", "99,991"]]
    assert page.json()["total"] == 100_000
    assert max(len(e.content) for e in (events, chat, page, client.get(f"{path}/chart"))) < 50_000


@pytest.mark.slow
def test_open_hands_a_token_to_the_browser_alone(serve, greenbook, provider, sales):
    browser, opened = sales / "browser", sales / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    browser.chmod(0o700)
    flags = ("--open", "-C", sales, "--scope", "tenant=acme", "-m", MODELS["chat"])
    server = serve(*flags, env={"BROWSER": str(browser)})
    address = eventually(lambda: opened.exists() and opened.read_text().strip())
    file = Path(urlsplit(address).path)
    token = re.search(rf"{server.url}/#token=(\w+)", file.read_text())[1]
    assert (file.stat().st_mode & 0o077, server.http.get("/about").status_code) == (0, 401)

    server.http.headers["authorization"] = f"Bearer {token}"
    sql = "SELECT city, max(amount) AS most FROM sales GROUP BY 1 ORDER BY 2"
    provider.script(Reply(tool_calls=[("run_sql", {"sql": sql})]), "Here they are.")
    turn, path = ask(server.http, "What was the biggest sale in each place?")
    assert (turn["html"], turn["used"][:7]) == ("<p>Here they are.</p>\n", "Ad hoc:")
    behind = [server.http.get(f"{path}/rows?row={n}").json()["rows"] for n in range(3)]
    assert [sorted(row[-1] for row in rows) for rows in behind] == [["4"], ["9"], ["100", "20"]]
    server.process.terminate()
    assert token not in server.process.stderr.read().decode()
    assert not file.exists()

    server = serve(*flags, "--token", "ours", env={"BROWSER": str(browser)}, token="ours")
    assert server.http.get(f"{path}/table").json()["total"] == 3
    assert server.http.get(f"{path}/rows?row=0").status_code == 403
