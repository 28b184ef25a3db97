"""Web pages, emails and EPUB books."""

import zipfile
from email.message import EmailMessage
from io import BytesIO

import pytest

from greenbook.chat.terminal.attachments import gather
from greenbook.core.documents import store
from greenbook.core.documents.files import attachment_of, attachments_of
from greenbook.core.documents.readers.html import html_text
from greenbook.core.documents.readers.unread import unread
from greenbook.core.errors import InputError


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (
            "<table><th>Area<th colspan=2>Sales<tr><td rowspan=2>East<td>1<td>2<tr><td>3<td>a|b",
            "| Area | Sales | Sales |\n| --- | --- | --- |\n| East | 1 | 2 |\n| East | 3 | a\\|b |",
        ),
        (
            "<table><tr><td>a<td rowspan=2>$5<tr><td>b",
            "| a | $5 |\n| --- | --- |\n| b | $5 (merged) |",
        ),
        (
            "$250<span style='vertical-align: super'>1</span> "
            "<span style='color:red;text-decoration:line-through'>$9</span>",
            "$250<sup>1</sup> ~~$9~~",
        ),
        ("<ol start=2 style='list-style-type:lower-alpha'><li>x", "b. x"),
        ("<table><tr><td><p>Only<p>layout</table>", "Only\n\nlayout"),
        ("<ol start=4><li>a<li value=9>b<ul><li>c</ul><li>d", "4. a\n9. b\n   - c\n10. d"),
        ("<ol reversed type=i><li value=14>a<li>b</ol><ol type=A><li>c", "xiv. a\nxiii. b\n\nA. c"),
        ("$250<sup>1</sup> H<sub>2</sub>O <s>$9</s>", "$250<sup>1</sup> H<sub>2</sub>O ~~$9~~"),
        (
            "<input value=Ann><input type=checkbox checked><input type=hidden value=x>"
            "<select><option>S<option selected>M</select>",
            "[Ann] [x] [M]",
        ),
        ("<img alt='Sales rose'><img alt=''>", f"{unread('a picture')} Sales rose"),
        ("<math><mfrac><mi>w</mi><msup><mn>2</mn><mn>3</mn></msup></mfrac></math>", "(w)/(2^(3))"),
        ("<pre>a\n    b</pre>", "```\na\n    b\n```"),
        ("<p hidden>a<p style='display: none'>b<p>c<!-- d -->", "c"),
        pytest.param("<div><span>" * 2000 + "<ol><li>deep", "1. deep", id="deep"),
    ],
)
def test_a_page_reads_as_it_looks(html, text):
    assert html_text(html, "it") == text


def test_a_page_that_is_absurd_is_read_or_refused():
    assert html_text("<ul><li><blockquote>" * 1000 + "deep", "it").endswith("> deep")
    assert html_text("<div>a</div>" * 11_000, "it").count("a") == 11_000
    with pytest.raises(InputError, match="nested over"):
        html_text("<ul><li>" * 11_000 + "</ul>" * 11_000, "it")
    with pytest.raises(InputError, match="tables too large"):
        html_text("<table><tr>" + "<td rowspan=0 colspan=1000>a" * 99 + "<tr>" * 999, "it")


@pytest.mark.parametrize(
    ("source", "encoding"),
    [
        ("<meta charset=ISO-8859-1>5 €", "cp1252"),
        ("<meta charset=ISO-8859-1>5 €", "utf-16"),
        ("<meta charset=ISO-8859-1>5 €", "utf-8-sig"),
        ('<meta http-equiv=content-type content="text/html; charset=windows-1250">Łódź', "cp1250"),
        ("<!-- <meta charset=koi8-r> --><meta charset=shift_jis>①東京", "cp932"),
        ("<meta charset=iso-2022-jp>東京", "iso2022_jp"),
    ],
)
def test_a_local_page_is_source_in_its_own_charset(source, encoding):
    assert attachment_of("a.html", source.encode(encoding)).text == source


def test_a_large_saved_page_gives_its_text():
    page = f"<script>{'x' * 400_000}</script><p>News".encode()
    assert attachment_of("a.html", page).text == f"{unread('the markup and scripts')}\n\nNews"


def test_a_code_page_is_named_each_time_that_a_large_file_is_attached(tmp_path, monkeypatch):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path))
    monkeypatch.setattr(store, "CLOCK_TICK_NS", -(10**12))
    (file := tmp_path / "a.txt").write_bytes("un café\n".encode("cp1252") * 15_000)
    for _ in range(2):
        assert "a.txt: read as cp1252" in gather([str(file)], lambda: 4096)[0].report


def test_an_email_gives_its_body_attachments_and_forwarded_messages():
    inner = EmailMessage()
    inner["From"] = "bo@example.com"
    inner.set_content("<ol start=3><li>Łódź", "html", "iso-8859-2", cte="quoted-printable")
    mail = EmailMessage()
    mail["Subject"] = "Café"
    mail.set_content("Привет", charset="koi8-r", cte="base64")
    mail.add_attachment(b"a,1", "application", "octet-stream", filename="n.csv")
    mail.add_attachment(bytes(99), "application", "zip", filename="n.zip")
    mail.add_attachment(inner)
    assert attachment_of("a.eml", bytes(mail)).text.split("\n\n") == [
        "Subject: Café",
        "Привет",
        '[Attachment: n.csv]\n<file name="n.csv">\na,1\n</file>',
        f"{unread('an attachment')} n.zip",
        "[Forwarded message]",
        "From: bo@example.com",
        "3. Łódź",
        "[End of forwarded message]",
    ]


def test_an_email_with_two_bodies_gives_the_one_that_is_shown():
    mail = EmailMessage()
    mail.set_content("View this in a browser")
    mail.add_alternative("<p>Pay 5 €", subtype="html")
    raw = b"From: Zo\xc3\xab <@@\n" + bytes(mail)
    assert attachment_of("a.eml", raw).text == "From: Zoë <@@\n\nPay 5 €"


def book(more=None):
    files = {
        "META-INF/container.xml": '<container><rootfile full-path="b/a.opf"/></container>',
        "b/a.opf": '<package><metadata><title>Birds</title></metadata><manifest><item id="a" '
        'href="a.xhtml"/><item id="z" href="../z%201.xhtml"/></manifest><spine><itemref idref="z"/>'
        '<itemref idref="a"/><itemref idref="gone"/></spine></package>',
        "b/a.xhtml": "<html><head><title/></head><body><p>Second</p></body></html>",
        "z 1.xhtml": "<h1>First</h1>",
    }
    with zipfile.ZipFile(data := BytesIO(), "w") as archive:
        for name, text in (files | (more or {})).items():
            archive.writestr(name, text)
    return data.getvalue()


def test_a_book_is_read_in_the_order_of_its_spine():
    text = attachment_of("a.epub", book()).text
    assert text == f"Title: Birds\n\n# First\n\nSecond\n\n{unread('a missing chapter')}"


def test_a_locked_or_damaged_book_is_refused():
    locked = book({"META-INF/encryption.xml": '<a><CipherReference URI="b/a.xhtml"/></a>'})
    with pytest.raises(InputError, match="DRM"):
        attachment_of("a.epub", locked)
    with pytest.raises(InputError, match="damaged EPUB"):
        attachment_of("a.epub", book()[:-30])


def test_an_upload_says_when_its_encoding_is_a_guess():
    text = "Le café coûte £5, déjà payé à l'hôtel."
    guessed, sure = attachments_of([("a.txt", text.encode("cp1252")), ("b.txt", text.encode())])
    assert guessed.text.startswith(f"{text}\n\n[Read as cp1252.")
    assert sure.text == text


def test_a_folder_says_how_to_attach_an_old_office_file(tmp_path):
    (tmp_path / "a.txt").write_text("Words.")
    (tmp_path / "b.xls").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(100))
    (attached,) = gather([str(tmp_path)])
    assert "Left out, until saved as .docx, .pptx, .xlsx or PDF: b.xls" in attached.report
