"""The page, in a real browser against the real server."""

import os
import re
import socket
import threading

import pytest
from playwright.sync_api import expect

from tests.support.browser import CHROMIUM, chromium
from tests.support.examples import ExampleWorker
from tests.support.provider import MODELS, Failure, Reply
from tests.support.server import HOTEL, SHOP_BOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (CHROMIUM or os.environ.get("REQUIRE_BROWSER")), reason="chromium is not installed"
    ),
]
PATIENCE_MS = 60_000
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
HOST_APP = """
from starlette.applications import Starlette
from starlette.routing import Mount
from greenbook import ChatBot
from greenbook.serve import BotApp

bot = BotApp(ChatBot("mock"), "chats.db", user=lambda request: request.cookies.get("user"))
app = Starlette(routes=[Mount("/team/bot", bot)])
"""
SALES = """
metric: {name: amount, source: sales.csv, numerator: SUM(amount)}
---
slice: {name: product, where: product}
"""
GIVE_FILE = """(box, [kind, name]) => {
    const data = new DataTransfer();
    data.items.add(new File([`The text of ${name}`], name, {type: "text/plain"}));
    const options = {bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data};
    box.dispatchEvent(new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, options));
}"""


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a page as a new visitor. A script error or a breach of the CSP fails the test."""
    contexts, faults = [], []

    def note_breach(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", note_breach)
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def gate():
    """Holds a reply half way."""
    event = threading.Event()
    yield event
    event.set()


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def box(page):
    return page.get_by_role("textbox", name="Question")


def ask(page, question):
    expect(button(page, "Send")).to_be_visible()
    box(page).fill(question)
    box(page).press("Enter")


def replies(page):
    return page.locator(".reply:visible")


def column(place, number):
    return place.locator(f"tbody tr:not(.total) td:nth-child({number})")


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def test_a_reply_streams_while_another_chat_is_open_and_can_be_stopped(
    serve, visit, provider, gate
):
    page = visit(serve("-m", MODELS["chat"]).url)
    provider.script(Reply(["It was **dark**", None, " and stormy."], gate=gate), "Hello.")
    expect(box(page)).to_be_focused()
    ask(page, "A story")
    expect(page.locator(".reply strong")).to_have_text("dark")

    link(page, "New chat").click()
    expect(replies(page)).to_have_count(0)
    ask(page, "Hi")
    expect(replies(page)).to_have_text(["Hello."])
    link(page, "A story").click()
    expect(button(page, "Stop")).to_be_visible()
    gate.set()
    expect(page.get_by_role("status")).to_contain_text("It was dark and stormy.")
    expect(replies(page)).to_have_text(["It was dark and stormy."])

    gate.clear()
    provider.script(Reply(["Then", None, " never said"], gate=gate))
    ask(page, "Go on")
    expect(replies(page).last).to_have_text("Then")
    page.keyboard.press("Escape")
    expect(page.locator(".turn .note")).to_have_text("Stopped.")
    page.reload()
    expect(replies(page)).to_have_text(["It was dark and stormy.", "Then"])


def test_chats_are_found_renamed_and_deleted_by_keyboard(serve, visit):
    server = serve("-m", "mock")
    server.run("a", "Apples")
    server.run("p", "Pears")
    page = visit(server.url)
    chats, press = page.locator(".chats a"), page.keyboard.press
    expect(chats).to_have_text(["Pears", "Apples"])
    page.get_by_role("searchbox").fill("plums")
    expect(page.get_by_text("No chat has those words")).to_be_visible()
    page.get_by_role("searchbox").fill("apples")
    expect(chats).to_have_text(["Apples"])

    for key in ("Tab", "Tab", "Enter"):
        press(key)
    page.keyboard.type("Red apples\n")
    expect(chats).to_have_text(["Red apples"])
    press("Enter")
    expect(page.locator(".question")).to_have_text("Apples")

    button(page, "Delete Red apples").press("Enter")
    press("Enter")  # Cancel has the focus
    expect(button(page, "Delete Red apples")).to_be_focused()
    assert server.http.get("/chats/a").status_code == 200
    for key in ("Enter", "Shift+Tab", "Enter"):
        press(key)
    expect(page.get_by_text("What would you like to know?")).to_be_visible()
    expect(chats).to_have_count(0)
    assert [chat["id"] for chat in server.http.get("/chats").json()["chats"]] == ["p"]


def test_no_question_is_lost_to_a_failure_or_a_restart(serve, visit, provider):
    server = serve("-m", MODELS["chat"])
    page = visit(server.url)
    provider.script(Failure(401), "One.", "Two.")
    ask(page, "First")
    expect(page.get_by_role("alert")).to_have_count(1)
    button(page, "Try again").click()
    expect(replies(page)).to_have_text(["One."])
    expect(button(page, "Send")).to_be_visible()

    server.process.terminate()
    server.process.wait(30)
    with socket.socket() as holder:  # keeps the port from other tests, and takes no connection
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", server.port))
        ask(page, "Second")
        expect(page.locator(".composer")).to_contain_text("The server cannot be reached")
        expect(box(page)).to_have_value("Second")
        serve("-m", MODELS["chat"], "--port", server.port)
    button(page.get_by_role("main"), "Try again").click()
    expect(replies(page)).to_have_text(["One.", "Two."])
    page.reload()
    expect(page.locator(".question")).to_have_text(["First", "First", "Second"])


def test_files_are_picked_pasted_and_dropped_and_sources_show(serve, visit, provider):
    page = visit(serve("-m", MODELS["chat"]).url)

    def pick(name, data):
        with page.expect_file_chooser() as chooser:
            button(page, "Attach files").click()
        chooser.value.set_files({"name": name, "mimeType": "", "buffer": data})

    pick("lease.txt", b"The flat is blue.\nThe lease ends in May.\n")
    pick("junk.bin", bytes(range(256)))
    box(page).evaluate(GIVE_FILE, ["paste", "pasted.txt"])
    box(page).evaluate(GIVE_FILE, ["drop", "dropped.txt"])
    ask(page, "When does it end?")
    expect(page.get_by_role("alert")).to_contain_text("junk.bin")
    expect(box(page)).to_have_value("When does it end?")

    provider.script('In May [lease.txt, "The lease ends in May"].')
    button(page, "Remove junk.bin").click()
    page.keyboard.press("Enter")
    expect(page.locator(".sources li")).to_contain_text(["lease.txt, line 2"])
    expect(page.locator(".turn .files li")).to_have_text(["lease.txt", "pasted.txt", "dropped.txt"])
    sent = str(provider.requests[-1].body)
    assert all(text in sent for text in ("ends in May", "text of pasted", "text of dropped"))


def test_approvals_wait_through_a_reload(serve, visit, greenbook, provider):
    (greenbook.cwd / "shop.py").write_text(SHOP_BOT)
    page = visit(serve("-m", MODELS["chat"], "--bot", "shop.py:Shop").url)
    provider.script(Reply(tool_calls=[("refund", {"order": n}) for n in (7, 8)]), "One is paid.")
    ask(page, "Refund 7 and 8")
    expect(page.locator(".approval dd")).to_have_text(["7", "8"])
    page.reload()
    button(page.locator(".approval").first, "Deny").click()
    button(page, "Approve").click()
    expect(page.get_by_role("status")).to_contain_text("One is paid.")
    expect(page.locator(".approval")).to_have_count(0)
    expect(page.locator(".calls li")).to_contain_text(['refund {"order":8}'])
    expect(page.locator(".calls")).to_contain_text('refund (not done) {"order":7}')
    assert (greenbook.cwd / "refunds.txt").read_text() == "8\n"


def test_a_data_answer_can_be_sorted_traced_and_downloaded(serve, visit):
    page = visit(serve("-C", HOTEL, "--allow-sql", "-m", "mock").url)
    expect(page.locator(".metrics")).to_contain_text("revenue")
    expect(page.locator(".lead")).to_contain_text(re.compile(r"covers \d+ \w+ 20\d\d to"))
    page.locator(".questions button").first.click()
    expect(page.locator(".result .used")).to_contain_text("Used:")

    ask(page, "top 3 countries by revenue in 2025")
    turn = page.locator(".turn").nth(1)
    expect(column(turn, 1)).to_have_text(["UK", "Germany", "France"])
    expect(replies(turn)).to_contain_text("UK €239,369.81")
    expect(turn.get_by_text("Used: revenue by country; top 3")).to_have_count(1)
    chart = turn.locator(".chart img")
    expect(chart).to_have_js_property("complete", True)
    assert chart.evaluate("image => image.naturalWidth") > 500
    with page.expect_request(re.compile("theme=dark")):
        page.emulate_media(color_scheme="dark")

    turn.locator("th button").first.press("Enter")
    expect(column(turn, 1)).to_have_text(["France", "Germany", "UK"])
    expect(turn.locator("th").first).to_have_attribute("aria-sort", "ascending")
    button(turn, "€168,566.14").click()
    rows = page.get_by_role("dialog", name="The rows behind France")
    expect(rows.locator("tbody tr", has_text="France")).to_have_count(15)
    page.keyboard.press("Escape")
    button(turn, "SQL").click()
    expect(turn.locator(".sql:visible")).to_contain_text("SELECT")
    name, data = downloaded(page, button(turn, "CSV"))
    assert name.endswith(".csv") and b"239369.81" in data

    ask(page, "top 5 guests by country")
    choice = page.locator(".choices button").first
    label = choice.inner_text()
    choice.click()
    expect(page.locator(".question").last).to_have_text(label)
    expect(page.locator(".turn").nth(3).locator(".result .used")).to_contain_text("Used:")


def test_a_report_and_an_answer_fit_a_phone(serve, visit):
    no_keys = {"OPENAI_API_KEY": None, "ANTHROPIC_API_KEY": None}
    page = visit(serve("-C", HOTEL, env=no_keys).url, viewport={"width": 375, "height": 700})
    overflow = "view => view.scrollWidth - view.clientWidth"
    ask(page, "monthly revenue by hotel in 2025")
    expect(page.locator(".chart img")).to_be_visible()
    assert page.locator(".scroller").evaluate(overflow) == 0

    button(page, "Chats and reports").click()
    page.locator(".reports a").first.click()
    expect(page.get_by_role("navigation")).to_be_hidden()
    expect(page.locator(".report .chart img").first).to_be_visible()
    expect(page.locator(".report .result .used").first).to_contain_text("Used:")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert page.locator(".scroller").evaluate(overflow) == 0
    name, data = downloaded(page, button(page, "Excel"))
    assert name.endswith(".xlsx") and data.startswith(b"PK")


def test_a_large_result_is_paged_and_its_text_stays_text(serve, visit, greenbook):
    lines = [f"item {n},{n}" for n in range(1, 100_000)]
    text = "\n".join(["product,amount", *lines, f"{MARKUP},100000"])
    (greenbook.cwd / "sales.csv").write_text(text)
    (greenbook.cwd / "metrics.yaml").write_text(SALES)
    page = visit(serve("-C", ".").url)
    finished = []
    page.on("requestfinished", lambda request: finished.append(request))
    ask(page, "amount by product")
    expect(page.locator(".pager")).to_contain_text(re.compile("Rows 1–15 of 100,00[01]"))
    page.locator("th.numeric button").first.click()
    expect(page.locator("th[aria-sort=descending]")).to_be_visible()
    expect(column(page, 1).first).to_have_text(MARKUP)
    expect(page.locator(".chart img")).to_be_visible()
    expect(page.locator("main b, main img[src=x]")).to_have_count(0)
    button(page, "Next rows").click()
    expect(column(page, 1).first).to_have_text("item 99985")
    assert 0 < max(request.sizes()["responseBodySize"] for request in finished) < 100_000


def test_markup_stays_text_and_no_remote_image_is_fetched(serve, visit, provider):
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        picture = f"http://127.0.0.1:{elsewhere.getsockname()[1]}/secret.png"
        page = visit(serve("-m", MODELS["chat"]).url)
        provider.script(f'{MARKUP} ![chart]({picture}) <img src="{picture}"> [go](javascript:x())')
        ask(page, MARKUP)
        expect(page.get_by_role("status")).to_contain_text(MARKUP)
        expect(page.locator(".question")).to_have_text(MARKUP)
        expect(replies(page)).to_contain_text(MARKUP)
        expect(page.locator(".chats a")).to_contain_text("<img")
        expect(page.locator("b, main img, .chats img, [href^=javascript]")).to_have_count(0)

        # Even an image that got into the page would be blocked.
        second = page.context.new_page()
        second.goto(page.url)
        add_image = """src => new Promise(resolve => {
            document.onsecuritypolicyviolation = event => resolve(event.effectiveDirective);
            document.body.append(Object.assign(new Image(), {src}));
        })"""
        assert second.evaluate(add_image, picture) == "img-src"
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()


def test_the_token_is_asked_for_once_and_is_in_no_url(serve, visit):
    token = "open-sesame-0123456789"
    server = serve("-m", "mock", env={"GREENBOOK_SERVE_TOKEN": token})
    page, sent = visit(server.url), []
    page.on("request", lambda request: sent.append(request))
    page.get_by_label("Token", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That token was not accepted")).to_be_visible()
    page.keyboard.type(f"{token}\n")
    ask(page, "Hello")
    expect(link(page, "Hello")).to_be_visible()
    expect(button(page, "Send")).to_be_visible()
    page.reload()
    expect(page.locator(".question")).to_have_text("Hello")

    button(page, "Forget the token").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    assert sent and not [r.url for r in sent if token in r.url + r.headers.get("referer", "")]
    opened = visit(f"{server.url}/#token={token}")
    expect(link(opened, "Hello")).to_be_visible()
    assert opened.url == f"{server.url}/"


def test_a_mounted_app_keeps_its_users_apart(greenbook, visit, request):
    (greenbook.cwd / "host.py").write_text(HOST_APP)
    worker = ExampleWorker(greenbook, "host", "host")
    request.addfinalizer(worker.close)
    url = str(worker.client.base_url.join("/team/bot"))
    ada = visit(url, extra_http_headers={"Cookie": "user=ada"})
    ask(ada, "My salary")
    expect(button(ada, "Rename My salary")).to_be_attached()
    assert ada.url.startswith(f"{url}/#chat=")

    bob = visit(ada.url, extra_http_headers={"Cookie": "user=bob"})
    expect(bob.get_by_text("That chat was deleted, or is someone else’s")).to_be_visible()
    expect(bob.get_by_text("Your chats will be here.")).to_be_visible()
    expect(bob.get_by_text("My salary")).to_have_count(0)
    expect(visit(ada.url).get_by_role("alert")).to_contain_text("Sign in")
