"""Data in Markdown stays text, and has no more backslashes than that takes."""

import random

import pytest
from markdown_it import MarkdownIt

from greenbook.core.text.markdown import markdown_table, markdown_text

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"\\`*_~[]()<>&#;!|:-+=.@/   ",
    *("a", "é", "1", "amp", "&lt;", "&#35;", "http:", "](", "**", "~~", "<b>", "a@b.c", "```"),
]


def texts_in(markdown):
    """What a reader sees of each paragraph or cell, which must hold nothing but text."""
    inlines = [token for token in PARSER.parse(markdown) if token.type == "inline"]
    assert {child.type for each in inlines for child in each.children} <= {"text"}, markdown
    return ["".join(child.content for child in each.children) for each in inlines]


@pytest.mark.parametrize(
    "text",
    [
        *("Alternative & Punk", "R&B/Soul", "Genre is R&B; by month", "AT&T", "Live [Disc 1]"),
        *("revenue > 100", "<5", "a < b", "2 * 3", "net_revenue", "C:\\data", "#1", "-5", "a | b"),
    ],
)
def test_text_that_is_no_markdown_is_left_alone(text):
    assert markdown_text(text) == text


@pytest.mark.slow
def test_any_value_reads_back_as_itself():
    chance = random.Random(1)
    for _ in range(3000):
        values = ["".join(chance.choices(PIECES, k=chance.randint(1, 7))) for _ in range(2)]
        one, other = (" ".join(value.split()) or "a" for value in values)
        assert texts_in(markdown_text(one)) == [one]
        both = f"{markdown_text(one)}: {markdown_text(other)}; x"
        assert texts_in(both) == [f"{one}: {other}; x"]
        assert texts_in(markdown_table([one, "b"], [[other, one]])) == [one, "b", other, one]
