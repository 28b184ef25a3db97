"""PDFs and images in a long chat."""

import sqlite3
from contextlib import closing
from io import BytesIO

import pytest
from PIL import Image
from pydantic_ai import BinaryContent
from pypdf import PdfWriter

from greenbook import ChatBot
from greenbook.agent import Status
from greenbook.agent.messages.files import page_count, scaled_down
from greenbook.core.turn import Ending
from tests.agent.kit import said, small_talk
from tests.support.provider import MODELS, Reply, limits

CLAUDE = MODELS["messages"]


def pdf(pages):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(595, 842)
    writer.write(output := BytesIO())
    return BinaryContent(output.getvalue(), media_type="application/pdf")


def image(width=8, height=8, kind="png", mode="RGB", **options):
    Image.new(mode, (width, height)).save(output := BytesIO(), kind, **options)
    return BinaryContent(output.getvalue(), media_type=f"image/{kind}")


def test_pages_are_counted_and_a_damaged_file_is_judged_by_its_length(capfd):
    assert page_count(pdf(37).data) == 37
    assert page_count(b"%PDF-1.4\n" + b"x" * 500_000) == 11
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("wire", MODELS)
def test_pdfs_that_outgrow_the_window_are_left_out_before_any_refusal(provider, wire):
    provider.window = 100_000
    bot = ChatBot(MODELS[wire], context_window=100_000)
    assert {bot.chat_sync([pdf(15), f"Read {n}"]).status for n in range(5)} == {Status.ok}
    assert [request.rejected for request in provider.requests] == [None] * 5
    assert "application/pdf is left out" in provider.requests[-1].text


def test_a_pdf_that_the_provider_counts_as_small_stays_in_the_chat(provider):
    provider.default = lambda request: Reply("ok", input_tokens=request.pages * 258 + 500)
    bot = ChatBot(MODELS["chat"], context_window=100_000)
    bot.messages = small_talk(20)
    bot.chat_sync([pdf(200), "Read this"])
    bot.chat_sync("And page 7?")
    assert [(r.pages, len(r.messages)) for r in provider.requests] == [(200, 41), (200, 43)]


@pytest.mark.parametrize("wire", MODELS)
@pytest.mark.parametrize("files", [[pdf(20)], [image()] * 30], ids=["pdf", "images"])
def test_an_overflow_with_files_teaches_no_more_than_the_provider_states(provider, wire, files):
    provider.window, bot = 50_000, ChatBot(MODELS[wire])
    assert {bot.chat_sync([*files, "Look"]).status for _ in range(2)} == {Status.ok}
    assert provider.requests[1].rejected
    assert bot.window.state.sizes(bot.model).learned == (None if wire == "responses" else 50_000)


@pytest.mark.slow
def test_pdfs_stored_as_one_page_are_counted_again(greenbook, provider):
    provider.window = 100_000
    flags = ("-m", MODELS["chat"], "--chat", "a", "--context-window")
    (greenbook.cwd / "a.pdf").write_bytes(pdf(20).data)
    for _ in range(2):
        assert greenbook.run(*flags, "1000000", "-f", "a.pdf", "Read").status == 0
    (path,) = greenbook.home.glob("*.db")
    with closing(sqlite3.connect(path)) as db, db:  # as release 0.1.0 stored them
        db.execute("UPDATE turns SET tokens = 1612, tokens_so_far = 1612 * number")
    assert greenbook.run(*flags, "100000", "-f", "a.pdf", "And this").status == 0
    assert [request.rejected for request in provider.requests] == [None] * 3
    assert "The attachment a.pdf is left out" in provider.requests[-1].text


def test_a_413_costs_the_oldest_files_and_no_text(provider, capsys):
    photo = BinaryContent(image().data + bytes(30_000), media_type="image/png")
    provider.default, bot = limits.body_bytes(150_000), ChatBot(MODELS["chat"])
    bot.messages = small_talk(50)
    assert {bot.chat_sync([photo, f"Photo {n}"]).status for n in range(4)} == {Status.ok}
    last = provider.requests[-1]
    assert (len(last.images), len(last.messages), bot.window.state.sizes(bot.model).learned) == (
        2,
        107,
        None,
    )
    assert "left out" in last.messages[100][1]
    assert "did not see the oldest 2 attachments" in capsys.readouterr().err


@pytest.mark.parametrize("files", [[pdf(40)], [image()] * 40], ids=["pages", "images"])
def test_a_chat_goes_on_past_the_most_files_that_a_request_may_hold(provider, files):
    bot = ChatBot(CLAUDE, context_window=10**6)
    assert {bot.chat_sync([*files, "Look"]).status for _ in range(3)} == {Status.ok}
    provider.requests.clear()
    response = bot.ask_sync([*files * 3, "All at once"])
    assert (response.ending, len(provider.requests)) == (Ending.BAD_INPUT, 1)
    assert "Attach fewer" in response.reason


def test_claude_gets_large_images_scaled_down_once_there_are_over_twenty(provider):
    def screenshot() -> BinaryContent:
        return image(1200, 2400)

    bot, large = ChatBot(CLAUDE, [screenshot]), image(2560, 1440)
    bot.chat_sync([large, *[image()] * 19, "Twenty"])
    provider.script(Reply(tool_calls=[("screenshot", {})]))
    assert bot.chat_sync([image(), "One more"]).status is Status.ok
    assert [r.image_sizes[0] for r in provider.requests] == [(2560, 1440), *[(2000, 1125)] * 2]
    assert provider.requests[-1].image_sizes[-1] == (1000, 2000)
    assert said(bot.messages)[0][0].data == large.data


@pytest.mark.parametrize(("wire", "size"), [("messages", (20, 2000)), ("chat", (90, 9000))])
def test_an_image_over_claudes_own_limit_is_scaled_for_claude_alone(provider, wire, size):
    assert ChatBot(MODELS[wire]).ask_sync([image(90, 9000), "Look"]).status is Status.ok
    assert provider.requests[0].image_sizes == [size]


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("jpeg", "CMYK"), ("gif", "P"), ("webp", "RGBA"), ("png", "1"), ("png", "I;16")],
)
def test_every_kind_of_image_is_scaled(kind, mode):
    small = scaled_down(image(400, 200, kind, mode), if_over=50, to=50)
    opened = Image.open(BytesIO(small.data))
    assert (opened.size, opened.get_format_mimetype()) == ((50, 25), small.media_type)


def test_a_photo_taken_upright_stays_upright():
    exif = Image.Exif()
    exif[0x0112] = 6  # turn a quarter to show it
    small = scaled_down(image(400, 200, "jpeg", exif=exif), if_over=100, to=100)
    assert Image.open(BytesIO(small.data)).size == (50, 100)
