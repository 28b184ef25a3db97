import pytest
from wcwidth import wcswidth

from greenbook.chat.terminal.wrapping import wrapped


def test_an_error_wraps_at_a_terminal_and_not_in_a_pipe(greenbook):
    arguments = ("-m", "mock", "-o", "zzz=1", "hi")
    (whole,) = greenbook.run(*arguments).stderr.splitlines()
    terminal = greenbook.terminal(*arguments, cols=40)
    assert terminal.exit_status() == 2
    rows = terminal.screen.splitlines()
    assert len(rows) > 3
    assert " ".join(rows) == whole


def test_wide_characters_count_double():
    rows = wrapped("日本語 " * 12, 20).splitlines()
    assert [wcswidth(row) for row in rows] == [13] * 6


@pytest.mark.parametrize(
    "kept",
    [
        "`greenbook models pull local:a/b`.",
        "greenbook metrics ask -C 'my data' \"revenue by month\"",
        "/Users/ann/Library/Application Support/greenbook/config.toml",
        "'a chat with a long name'",
        "https://example.com/" + "x" * 80,
    ],
)
def test_what_may_be_copied_is_not_broken(kept):
    text = f"It didn't work, and here is what to try: {kept}"
    for columns in range(10, 70):
        assert kept in wrapped(text, columns)
        assert wrapped(text, columns).replace("\n", " ") == text


def test_a_file_with_spaces_in_its_name_is_not_broken(tmp_path):
    (path := tmp_path / "notes from the trip.txt").touch()
    assert wrapped(f"Saved {path}. That is all.", 20) == f"Saved\n{path}.\nThat is all."


def test_code_and_tables_keep_their_lines():
    text = "    total = price * count + shipping\nname    what it is for\n| a b c | d e f g h i |"
    text += "\n```\nfor each in all_of_them: pass\n```\n+ a line that was added"
    assert wrapped(text, 12) == text
