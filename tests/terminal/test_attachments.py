import base64
import json
import os

import pytest

from greenbook.chat.terminal.attachments import gather
from greenbook.core.errors import InputError
from tests.support.provider import MODELS

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
PDF = b"%PDF-1.4\n1 0 obj<<>>endobj\n%%EOF"


def test_a_folder_honours_ignore_files_and_reports_what_it_left_out(tmp_path):
    for name, data in {
        ".git/info/exclude": b"local.txt",
        ".gitignore": "*.log\r\nbuild/\r\n!\r\n".encode("utf-16"),
        "src/.gitignore": b"!keep.log",
        "src/.env": b"KEY=1",
        "src/a.py": b"print()",
        "src/keep.log": b"kept",
        "src/drop.log": b"x",
        "src/local.txt": b"x",
        "src/build/out.txt": b"x",
        "src/logo.png": PNG,
        "src/blob": bytes(99),
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    (tmp_path / "src/loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "src/pipe")
    (gathered,) = gather([str(tmp_path / "src")])
    files, report = gathered.attachments, gathered.report
    assert [file.text for file in files] == ["print()", "kept"]
    assert "2 files, 11 bytes" in report
    assert "ignored: build, drop.log, local.txt" in report
    assert "binary: blob, logo.png" in report
    assert len(gather([str(tmp_path / "src/build")])[0].attachments) == 1


def test_nothing_to_attach_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no text files"):
        gather([str(tmp_path)])
    with pytest.raises(InputError, match="No such file"):
        gather([str(tmp_path / "gone")])


@pytest.mark.slow
@pytest.mark.parametrize("wire", MODELS)
def test_images_and_pdfs_are_sent_and_stored_with_the_chat(greenbook, provider, wire):
    for name, data in (("a.png", PNG), ("b.pdf", PDF)):
        (greenbook.cwd / name).write_bytes(data)
    assert greenbook.run("-m", MODELS[wire], "-f", "a.png", "-f", "b.pdf", "look").status == 0
    for path in greenbook.cwd.iterdir():
        path.unlink()
    assert greenbook.run("-c", "again").status == 0
    body = json.dumps(provider.requests[1].body)
    assert [body.count(base64.b64encode(data).decode()) for data in (PNG, PDF)] == [1, 1]
    assert greenbook.run("-c", "-m", "mock", "bye").stdout == "goodbye. 3 turns logged.\n"


def test_a_model_that_cannot_see_says_so(greenbook):
    (greenbook.cwd / "a.png").write_bytes(PNG)
    result = greenbook.run("-m", "mock", "-f", "a.png", "look")
    assert result.status == 2
    assert "cannot take images" in result.stderr
    assert greenbook.run("chats", "list").stdout == ""
