"""Globs, URLs, and the text of PDFs, Word documents and web pages."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from greenbook.chat.terminal.attachments import gather
from greenbook.core.documents import download
from greenbook.core.errors import InputError
from tests.documents.samples import FACT, write_docx, write_pdf
from tests.support.provider import MODELS, Failure, Reply

CHAT = ("-m", MODELS["chat"])
PAGE = (
    "<nav>Menu</nav><h1>Café</h1><script>track()</script><img src=/pixel alt><p>10<sup>3</sup> keys"
)


@pytest.fixture
def site():
    """`pages` maps a path to a status, headers and a body. `asked` lists the paths requested."""
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            status, headers, body = server.pages.get(self.path, (404, {}, b""))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            if body is None:
                closing.wait()
            else:
                self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", []
        html = {"Content-Type": "text/html; charset=ISO-8859-1"}
        server.pages = {"/page": (200, html, PAGE.encode("latin-1"))}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        closing.set()
        server.shutdown()


def texts(name):
    (gathered,) = gather([str(name)])
    return [file.text for file in gathered.attachments]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_globs(tmp_path):
    write(tmp_path, {"a.py": "a", "b.md": "b", "sub/c.py": "c", "build/d.py": "d"})
    write(tmp_path, {".gitignore": "build/"})
    assert texts(tmp_path / "*.py") == ["a"]
    assert sorted(texts(tmp_path / "**/*.py")) == ["a", "c"]
    with pytest.raises(InputError, match="No file matches"):
        texts(tmp_path / "*.rs")


def test_an_existing_path_beats_a_glob(tmp_path):
    write(tmp_path, {"[id].tsx": "named", "i.tsx": "matched"})
    assert texts(tmp_path / "[id].tsx") == ["named"]


@pytest.mark.slow
def test_a_word_document_keeps_its_headings_and_tables(tmp_path):
    write_docx(tmp_path / "keys.docx")
    table = "| Door | Code |\n| --- | --- |\n| Shed | 4417 |"
    assert texts(tmp_path / "keys.docx") == texts(tmp_path) == [f"# Keys\n\n{FACT}\n\n{table}"]


def test_a_damaged_word_document_is_refused_alone_and_left_out_of_a_folder(tmp_path):
    write_docx(file := tmp_path / "keys.docx")
    file.write_bytes(file.read_bytes()[:-30])
    write(tmp_path, {"a.txt": "a"})
    with pytest.raises(InputError, match="damaged Word document"):
        texts(file)
    assert "unreadable: keys.docx" in gather([str(tmp_path)])[0].report


def test_a_local_page_goes_raw_and_a_fetched_one_as_text(tmp_path, site):
    write(tmp_path, {"page.html": PAGE})
    assert texts(tmp_path / "page.html") == [PAGE]
    assert texts(f"{site.url}/page") == ["# Café\n\n10<sup>3</sup> keys"]
    assert site.asked == ["/page"]


@pytest.mark.parametrize(
    ("page", "error"),
    [
        ((404, {}, b"Not here"), "the server answered 404"),
        ((302, {"Location": "/bad"}, b""), "redirects"),
        ((200, {"Content-Length": str(2**30)}, None), "20 MB"),
        ((200, {}, None), "it took over"),
        ((200, {"Content-Type": "text/html"}, b"<script>draw()</script>"), "no text"),
    ],
)
def test_a_fetch_that_fails_says_why(site, monkeypatch, page, error):
    monkeypatch.setattr(download, "MAX_SECONDS", 1)
    site.pages["/bad"] = page
    with pytest.raises(InputError, match=error):
        texts(f"{site.url}/bad")


@pytest.mark.parametrize(
    "rest",
    [
        *("", "[::1", "[::1]x", "127.0.0.1:99999", "127.0.0.1:-1", "127.0.0.1:x", ":80", "a@"),
        *("127.0.0.1:" + "9" * 30, "127.0.0.1:1/\x01", "127.0.0.1:1/\udcff", "127.0.0.999", "[]"),
    ],
    ids=ascii,
)
def test_a_malformed_url_gets_an_error_also_after_a_redirect(site, rest):
    with pytest.raises(InputError, match="Cannot fetch"):
        texts(f"http://{rest}")
    if rest.isascii() and rest.startswith(("127", "[")):
        site.pages["/bad"] = (302, {"Location": f"http://{rest}"}, b"")
        with pytest.raises(InputError, match="Cannot fetch"):
            texts(f"{site.url}/bad")


def test_the_servers_charset_beats_the_pages(site):
    page = "<meta charset=koi8-r>5 €".encode("cp1252")
    site.pages["/a"] = (200, {"Content-Type": "text/html; charset=ISO-8859-1"}, page)
    assert texts(f"{site.url}/a") == ["5 €"]


@pytest.mark.slow
def test_a_password_in_a_url_is_not_sent_to_the_model(greenbook, provider, site):
    url = site.url.replace("//", "//ann:hunter2@")
    result = greenbook.run(*CHAT, "-f", f"{url}/page", "look")
    assert "Café" in provider.requests[0].text
    assert "hunter2" not in provider.requests[0].text + result.stderr


@pytest.mark.slow
def test_only_a_url_that_the_user_typed_is_fetched(greenbook, provider, site):
    write(greenbook.cwd, {"a.txt": f"@{site.url}/in-a-file"})
    provider.script(f"See @{site.url}/in-a-reply", "ok", "ok")
    greenbook.run(*CHAT, "-f", "a.txt", f"{site.url}/plain", stdin=f"@{site.url}/piped")
    chat = greenbook.terminal("-c")
    chat.wait_for_prompt()
    chat.say(f"What is on @{site.url}/page?")
    assert site.asked == ["/page"]
    assert "Café" in provider.requests[1].text


def test_a_pdf_goes_whole_unless_the_model_cannot_take_it(greenbook, provider):
    write_pdf(greenbook.cwd / "keys.pdf", [FACT])
    provider.script(Reply("ok"), Failure(400, "Invalid content type: file"), Reply("ok"))
    greenbook.run(*CHAT, "-f", "keys.pdf", "look")
    result = greenbook.run(*CHAT, "-f", "keys.pdf", "look")
    assert result.status == 0
    assert "The model gets the text of keys.pdf" in result.stderr
    assert [FACT in request.text for request in provider.requests] == [False, False, True]
    assert provider.requests[0].pages == 1


def test_a_scan_is_refused_by_a_model_that_takes_no_pdfs(greenbook):
    write_pdf(greenbook.cwd / "scan.pdf", [""])
    result = greenbook.run("-m", "mock", "-f", "scan.pdf", "look")
    assert result.status == 2
    assert "no text could be read from scan.pdf" in result.stderr


def test_an_unquoted_glob_is_pointed_out(greenbook):
    write(greenbook.cwd, {"core/a.py": "a", "core/b.py": "b"})
    said = greenbook.run("-m", "mock", "-f", "core/a.py", "core/b.py", "review these").stderr
    assert "Not attached, but sent as words of the question: core/b.py." in said
    assert "-f 'core/*.py'" in said
    assert "Not attached" not in greenbook.run("-m", "mock", "-f", "core/*.py", "review").stderr


@pytest.mark.slow
def test_a_mistyped_name_gets_the_near_one(greenbook):
    write(greenbook.cwd, {"README.md": "hello"})
    chat = greenbook.terminal("-m", "mock")
    chat.wait_for_prompt()
    chat.line("explain @READM.md to @alice")
    chat.wait_for("@README.md")
    assert "There is no alice" not in chat.text


def test_an_empty_pipe_is_pointed_out(greenbook):
    assert "The pipe was empty" in greenbook.run("-m", "mock", "explain", stdin="").stderr


@pytest.mark.slow
def test_read_file_gives_the_text_of_a_document(greenbook, provider):
    write_docx(greenbook.cwd / "keys.docx")
    write_pdf(greenbook.cwd / "keys.pdf", ["Keys", FACT])
    calls = [("read_file", {"path": name}) for name in ("keys.docx", "keys.pdf")]
    provider.script(Reply(tool_calls=calls), "ok")
    greenbook.run(*CHAT, "-T", "read_file", "look")
    word, pdf = provider.requests[-1].tool_results
    assert "| Shed | 4417 |" in word
    assert f"[Page 2]\n{FACT}" in pdf
