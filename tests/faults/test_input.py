"""Text that is hostile, oddly saved, or slow to come."""

import subprocess

import pytest

from greenbook.core.documents.files import MAX_BYTES
from greenbook.core.errors import InputError
from greenbook.core.text.decoding import decode_text
from tests.support.provider import MODELS, Reply

CHAT = MODELS["chat"]
TEXT = "Café “déjà vu” – 5 €\nsecond line"
HOSTILE = "a\x1b]0;PWNED\x07b\x1b[41mc\x9b41md\x1b]52;c;eA==\x1b\\e"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_is_read_however_it_was_saved(encoding, line_end):
    assert decode_text(TEXT.replace("\n", line_end).encode(encoding), "x") == TEXT


@pytest.mark.parametrize(
    "data",
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)),
        bytes(1000),
        "naïve café déjà ".encode() + b"\xe9",
    ],
)
def test_what_would_be_misread_is_refused(data):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        decode_text(data, "x")


@pytest.mark.parametrize("wire", ["chat", "messages"])
def test_stdin_and_attachments_are_decoded(greenbook, provider, wire):
    (greenbook.cwd / "notes.txt").write_bytes(TEXT.replace("\n", "\r\n").encode("cp1252"))
    greenbook.run("-m", MODELS[wire], "-f", "notes.txt", b"caf\xe9?", stdin=TEXT.encode("utf-16"))
    assert (
        provider.requests[0].messages[0][1]
        == f'<file name="notes.txt">\n{TEXT}\n</file>\n\ncafé?\n\n{TEXT}'
    )


def test_binary_and_oversized_input_are_refused(greenbook, provider):
    with (greenbook.cwd / "big.txt").open("wb") as big:
        big.truncate(MAX_BYTES + 1)
    endless = subprocess.Popen(["yes"], stdout=subprocess.PIPE)
    piped = greenbook.start("-m", CHAT, "q", stdin=endless.stdout)
    assert b"limit is 20 MB" in piped.communicate()[1]
    endless.kill()
    endless.communicate()
    for result, cause in (
        (greenbook.run("-m", CHAT, "q", stdin=bytes(range(256))), "binary"),
        (greenbook.run("-m", CHAT, "-f", "big.txt", "q"), "limit is 200 MB"),
    ):
        assert result.status == 2
        assert cause in result.stderr
    assert provider.requests == []


@pytest.mark.slow
def test_a_silent_pipe_gets_a_hint_and_slow_input_still_arrives(greenbook, provider):
    process = greenbook.start("-m", CHAT, "q", stdin=subprocess.PIPE)
    assert b"Waiting for input" in process.stderr.readline()
    process.communicate(b"late")
    assert provider.requests[0].text == "q\n\nlate"


@pytest.mark.slow
@pytest.mark.parametrize("wire", ["chat", "messages"])
def test_escape_sequences_never_reach_the_terminal(greenbook, provider, wire):
    (greenbook.cwd / "evil.txt").write_text(HOSTILE)
    provider.script(
        Reply(list(HOSTILE), thinking=HOSTILE, tool_calls=[("read_file", {"path": "evil.txt"})]),
        Reply(f"```\n{HOSTILE}\n```\n&#27;[41m"),
    )
    terminal = greenbook.shell(
        f'greenbook -m {MODELS[wire]} --chat "$EVIL" -s "$EVIL" -T read_file -f evil.txt "$EVIL"; '
        'greenbook chats list; greenbook chats show "$EVIL"; greenbook chats show "no$EVIL"; '
        'greenbook chats export "$EVIL"; greenbook chats show "$EVIL" | cat',
        env={"EVIL": HOSTILE},
    )
    assert terminal.exit_status() == 0
    assert terminal.raw.count("PWNED") > 12
    for sequence in ("\x1b]", "\x1b[41m", "\x9b", "\x07"):
        assert sequence not in terminal.raw
    assert greenbook.export(HOSTILE)[1]["content"] == HOSTILE
