"""The undocumented parts of libraries that the front uses, for lack of a public equivalent.

They are why markdown-it-py, prompt_toolkit and click have upper limits in pyproject.toml. Run
these tests on a new version before you raise its limit.
"""

import click
import pytest
from click.shell_completion import split_arg_string
from prompt_toolkit import PromptSession
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.input.typeahead import store_typeahead
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.output import DummyOutput

from greenbook.chat.terminal.markdown.inline import InlineStream, styled
from greenbook.chat.terminal.markdown.spans import BOLD
from greenbook.core.text.markdown import document_parser


def test_markdown_it_tells_whether_a_mark_is_still_open():
    """A streamed word is held while `StateInline.delimiters` has an opener with no `end`."""
    stream = InlineStream("", color=True)
    assert stream.add("**two ") == []
    assert stream.add("words** ") == [("two words", BOLD), (" ", "")]


def test_markdown_it_asks_scan_delims_which_marks_may_close():
    """Overriding `StateInline.scanDelims` is the only way to allow bold in CJK text."""
    assert styled("**注意：**这是", "", color=True) == [("注意：", BOLD), ("这是", "")]


def test_markdown_it_counts_two_levels_for_each_list():
    """The rule that keeps deep lists from losing text reads `StateBlock.level`."""
    tokens = document_parser().parse("- " * 80 + "deep\n\nafter")
    assert max(token.level for token in tokens if token.type == "list_item_open") == 97
    assert [token.content[-5:] for token in tokens if token.type == "inline"] == [" deep", "after"]


@pytest.mark.timeout(20)
def test_prompt_toolkit_takes_over_keys_in_the_middle_of_a_paste():
    """`Prompt.take_over` feeds `Vt100Input.vt100_parser`, and queues the keys as typeahead."""
    with create_pipe_input() as keyboard:
        assert isinstance(keyboard, Vt100Input)
        keyboard.vt100_parser.feed("early \x1b[200~one\n")
        store_typeahead(keyboard, keyboard.read_keys())
        keyboard.send_text("two\x1b[201~\r")
        assert PromptSession(input=keyboard, output=DummyOutput()).prompt() == "early one\ntwo"


def test_click_splits_a_line_whose_quote_is_open():
    """Tab is pressed in the middle of a word, where `shlex.split` would raise."""
    assert split_arg_string("greenbook --chat 'my no") == ["greenbook", "--chat", "my no"]


def test_click_ends_help_with_its_own_exceptions():
    """cli/root.py catches these, because `Command.main` would hide Ctrl-C and a closed pipe."""
    group = click.Group("group")
    with pytest.raises(click.exceptions.Exit) as done:
        group.make_context("group", ["--help"])
    assert done.value.exit_code == 0
    with pytest.raises(click.exceptions.NoArgsIsHelpError, match="Usage: group"):
        group.make_context("group", [])
