"""Streamed Markdown, as a terminal emulator and a real tmux show it."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pyte
import pytest
from markdown_it import MarkdownIt
from wcwidth import wcswidth

from greenbook.chat.terminal.markdown import MarkdownStream, render
from greenbook.core.text.markdown import code_blocks

EXAMPLES = Path(__file__).parents[3] / "shared/data/commonmark-examples.json"
SGR = re.compile(r"\x1b\[([\d;]*)m")
SHAPES = {
    "paragraph": "w{:04} ",
    "open bold": "**w{:04} ",
    "list": "- w{:04} **and** more\n",
    "quote": "> w{:04}\n",
    "table": "| w{:04} | x |\n",
    "code": "w{:04} = 1\n",
    "code line": "w{:04} ",
}
OPENINGS = {"table": "| a | b |\n|-|-|\n", "code": "```python\n", "code line": "```\n"}


def long_reply(shape, count):
    """An opening, then chunks that each hold one numbered word."""
    return [OPENINGS.get(shape, ""), *(SHAPES[shape].format(n) for n in range(count))]


class Screen(pyte.Screen):
    def __init__(self, columns, lines):
        super().__init__(columns, lines)
        self.scrolled = []

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrolled.append(self.buffer[0])
        super().index()


class Terminal:
    def __init__(self, columns=80, lines=24, color=True):
        self.screen = Screen(columns, lines)
        self.parser = pyte.Stream(self.screen)
        self.writes = []
        self.stream = MarkdownStream(self.write, self.size, color=color)

    def write(self, text):
        self.writes.append(text)
        self.parser.feed(text.replace("\n", "\r\n"))

    def size(self):
        return os.terminal_size((self.screen.columns, self.screen.lines))

    def play(self, chunks):
        for chunk in chunks:
            self.stream.feed(chunk)
        self.stream.close()
        return self

    def cells(self):
        rows = self.screen.scrolled + [self.screen.buffer[y] for y in range(self.screen.lines)]
        return [[row[x] for x in range(self.screen.columns)] for row in rows]

    def text(self):
        rows = ["".join(cell.data for cell in row).rstrip() for row in self.cells()]
        return "\n".join(rows).rstrip()


def split(text, rng):
    while text:
        count = rng.choice([1, 2, 3, 5, 9, 40])
        yield text[:count]
        text = text[count:]


def letters(text):
    return Counter(char for char in text if char.isalnum())


@pytest.fixture(scope="module")
def examples():
    if not EXAMPLES.exists():
        pytest.skip("the CommonMark examples are not beside the repository")
    return json.loads(EXAMPLES.read_text())


@pytest.mark.slow
def test_commonmark_examples_end_the_same_however_they_are_split(examples):
    rng = random.Random(1)
    for text in examples:
        whole = Terminal(30, 5)
        whole.write(render(text, 30))
        for chunks in (text, split(text, rng)):
            assert Terminal(30, 5).play(chunks).cells() == whole.cells(), text


def test_commonmark_examples_keep_their_text_and_their_code(examples):
    parser = MarkdownIt("commonmark", {"html": False}).disable("reference")
    for text in examples:
        shown = render(text, 200, color=False)
        html = re.sub(r"<[^>]*>|&\w+;", "", parser.render(text))
        assert not letters(html) - letters(shown), text
        for block in code_blocks(text):
            assert block in shown, text


def test_commonmark_examples_have_the_emphasis_and_bullets_of_a_whole_parse(examples):
    parser = MarkdownIt("commonmark", {"html": False}).disable("reference")
    for text in examples:
        tokens = parser.parse(text)
        shown = render(text, 200)
        bullets = [t for t in tokens if t.type == "list_item_open" and not t.info]
        assert len(re.findall("[•◦]", shown)) == len(bullets), text
        inline = [child for token in tokens for child in token.children or []]
        italic = any("3" in codes.split(";") for codes in SGR.findall(shown))
        if not any(child.type == "image" for child in inline):
            assert italic == any(child.type == "em_open" for child in inline), text


@pytest.mark.parametrize("seed", range(60))
def test_random_markdown_ends_the_same_and_keeps_each_word(seed):
    rng = random.Random(seed)
    marks = [" ", " ", " ", "\n", "\n\n", "\n- ", "\n  ", "\n> ", "\n1. ", "\n# ", "\n    ", "\t"]
    marks += ["*", "**", "_", "`", "\n```\n", "\n```c\n", "[", "](", ")", "|", "\\", "<", ">", "&"]
    marks += ["\n|a|b|\n|-|-|\n", "\n---\n", "\n===\n", "漢字", "🙂", "\r\n", "\x1b[2J", "/*"]
    words = [f"Q{n}Z" for n in range(120)]
    text = "".join("".join(rng.choices(marks, k=rng.randint(1, 3))) + word for word in words)
    size = rng.choice([(80, 24), (41, 10), (20, 3), (12, 1)])
    whole = Terminal(*size).play([text])
    assert Terminal(*size).play(split(text, rng)).cells() == whole.cells()
    assert whole.text().count("Q") == whole.text().count("Z") == len(words)
    assert whole.screen.cursor.x == 0


@pytest.mark.parametrize("shape", SHAPES)
def test_the_newest_word_is_always_visible_and_each_stands_once(shape):
    terminal = Terminal(40, 10)
    opening, *chunks = long_reply(shape, 250)
    terminal.stream.feed(opening)
    for number, chunk in enumerate(chunks):
        cut = chunk.index("w") + 5
        terminal.stream.feed(chunk[:cut])
        rows = [terminal.screen.buffer[y] for y in range(10)]
        assert f"w{number:04}" in "".join(row[x].data for row in rows for x in range(len(row)))
        terminal.stream.feed(chunk[cut:])
    terminal.stream.close()
    found = re.findall(r"w\d{4}", terminal.text().replace("\n", ""))
    assert found == [f"w{n:04}" for n in range(250)]


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_output_grows_in_step_with_the_reply(shape):
    def written(count):
        writes = []
        stream = MarkdownStream(writes.append, lambda: os.terminal_size((80, 24)))
        for chunk in long_reply(shape, count):
            stream.feed(chunk)
        assert len(writes) <= count + 1
        return sum(map(len, writes))

    assert written(3000) < 3.5 * written(1000)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("widths", [(80, 37), (37, 80)])
def test_a_resize_without_reflow_repeats_no_word(shape, widths):
    terminal = Terminal(widths[0], 10)
    chunks = long_reply(shape, 200)
    for chunk in chunks[:103]:
        terminal.stream.feed(chunk)
    # Such a terminal crops what is on screen when it narrows, which no program can help.
    before = set(re.findall(r"w\d{4}", terminal.text()))
    terminal.screen.resize(columns=widths[1])
    cropped = before - set(re.findall(r"w\d{4}", terminal.text()))
    found = Counter(re.findall(r"w\d{4}", terminal.play(chunks[103:]).text().replace("\n", "")))
    assert set(found.values()) == {1}
    assert set(found) | cropped == {f"w{n:04}" for n in range(200)}


PLAYER = """
import json, os, sys
from greenbook.chat.terminal.markdown import MarkdownStream
stream = MarkdownStream(lambda text: print(text, end="", flush=True), os.get_terminal_size)
print("> the question")
for step, chunks in enumerate(json.load(open(sys.argv[1]))):
    for chunk in chunks or []:
        stream.feed(chunk)
    if chunks is None:
        stream.close()
    print(f"\\x1b]2;step{step}\\a", end="", flush=True)
    input()
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
@pytest.mark.parametrize("shape", ["paragraph", "list", "table", "code line"])
def test_resizing_tmux_leaves_each_word_once(shape, tmp_path):
    def tmux(*words):
        command = ["tmux", "-u", "-f", os.devnull, "-L", f"markdown-{os.getpid()}-{shape}", *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def wait_for(step):
        deadline = time.monotonic() + 60
        while tmux("display", "-p", "#{pane_title}").strip() != f"step{step}":
            assert time.monotonic() < deadline
            time.sleep(0.02)

    chunks = long_reply(shape, 300)
    script, player = tmp_path / "steps.json", tmp_path / "player.py"
    script.write_text(json.dumps([chunks[:13], chunks[13:90], chunks[90:200], chunks[200:], None]))
    player.write_text(PLAYER)
    run = ["sh", "-c", 'stty -echo; exec "$@"', "sh", sys.executable, player, script]
    tmux("new-session", "-d", "-x", "80", "-y", "24", *run)
    try:
        for step, (columns, lines) in enumerate([(40, 10), (100, 30), (61, 20), (80, 24)]):
            wait_for(step)
            tmux("resize-window", "-x", str(columns), "-y", str(lines))
            tmux("send-keys", "Enter")
        wait_for(4)
        shown = tmux("capture-pane", "-p", "-J", "-S", "-")
    finally:
        socket = Path(tmux("display", "-p", "#{socket_path}").strip())
        tmux("kill-server")
        socket.unlink(missing_ok=True)
    assert re.findall(r"w\d{4}", shown) == [f"w{n:04}" for n in range(300)]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("- one two three four five\n  - six", ["• one two three four", "  five", "  ◦ six"]),
        ("> a\n>\n> b\n\nc", ["│ a", "│", "│ b", "", "c"]),
        ("1. a\n   ```sh\n   ls\n   ```\n2. b", ["1. a", "", "── sh", "ls", "", "2. b"]),
        ("## Title ##\nC# is #1", ["## Title", "C# is #1"]),
        ("a | b\n-|-:\nxx | 100", ["a  │   b", "───┼────", "xx │ 100"]),
        ("*x:\n|a|\n|-|\n|1|2|", ["*x:", "", "a", "─────", "1 | 2"]),
        ("|name|home|\n|-|-|\n|Maximilian|Copenhagen|", ["name: Maximilian", "home: Copenhagen"]),
        ("[a](http://b.c)", ["a (http://b.c)"]),
        ("[a]: /b\n<i>c</i>", ["[a]: /b", "<i>c</i>"]),
        ("**注意：**这是", ["注意：这是"]),
        ("a_b_c and 2 * 3", ["a_b_c and 2 * 3"]),
        ("42", ["42"]),
    ],
)
def test_layout(text, rows):
    assert render(text, 20, color=False).splitlines() == rows


@pytest.mark.parametrize("char", ["漢", "🙂"])
def test_wide_characters_fill_an_odd_width(char):
    assert Terminal(41, 10).play(char * 300).text().splitlines() == [char * 20] * 15


def test_joined_emoji_are_not_split():
    for emoji in ("👩‍👩‍👧", "❤️", "🇳🇴", "👍🏽"):
        for row in render(emoji * 50, 21).splitlines():
            assert wcswidth(row) == 20
            assert row == emoji * 10


def test_code_copies_as_written():
    code = "\t\tresult = " + " + ".join(f"term{n}" for n in range(40)) + "\n\n\treturn result"
    assert SGR.sub("", render(f"```go\n{code}\n```", 40)) == f"── go\n{code}\n"
    shown = Terminal(40, 10).play(f"```go\n{code}\n```").text()
    assert "".join(shown.split()) == "──go" + "".join(code.split())


def test_strings_and_comments_keep_their_colour_across_lines():
    rows = render('```py\nx = """a\nif\nb"""\nif "/*": # """\nif\n```', 80).splitlines()
    assert rows[2] == "\x1b[32mif\x1b[0m"
    assert rows[5] == "\x1b[35mif\x1b[0m"


@pytest.mark.parametrize(
    "text", ["\x1b[2J\x9b", "&#27;[2J &#x202e;&#13;", "[a](&#27;x\x07 '&#x202e;')", "```\x1b\n\x1b"]
)
def test_control_characters_stay_text(text):
    assert render(text, 80, color=False).replace("\n", "").isprintable()


def test_styles_suit_any_background_and_can_be_turned_off():
    text = "# a\n*b* **c** `d` [e](f)\n> g\n```python\ndef f(): return 'x', 1 # y\n```"
    used = {code for codes in SGR.findall(render(text, 80)) for code in codes.split(";")}
    assert used == {"0", "1", "2", "3", "4", "32", "34", "35", "36"}
    assert not SGR.search("".join(Terminal(color=False).play(text).writes))


def test_an_empty_reply_writes_nothing():
    assert Terminal().play([""]).writes == []


def test_code_blocks_are_found_without_loading_the_renderer():
    assert code_blocks("- a\n  ```py\n  x\n  ```\n\n~~~\nopen") == ["x", "open"]
    probe = "import sys, greenbook.core.text.markdown; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"wcwidth", "pygments", "rich"} & set(loaded)
