import pytest

pytestmark = pytest.mark.slow

HINT, UNCLEAR = "Enter accepts the first choice.", "revenue in 2023 and 2024"


def answers(terminal):
    return terminal.text.count("Used:")


@pytest.mark.parametrize("resumes", [False, True])
def test_enter_accepts_the_first_choice_and_then_does_nothing(greenbook, sales, resumes):
    ask = ("metrics", "ask", "-m", "mock")
    if resumes:
        assert greenbook.run(*ask, "-C", sales, UNCLEAR).status == 4
    terminal = greenbook.terminal(*ask, *(["-c"] if resumes else ["-C", sales]))
    if not resumes:
        terminal.say(UNCLEAR)
    terminal.wait_for(HINT)
    terminal.wait_for_prompt()
    terminal.line("")
    terminal.wait_for("Used:")
    terminal.wait_for_prompt()
    terminal.line("")
    terminal.line("/undo")
    terminal.wait_for_prompt()
    terminal.say("/help")
    # One undo is enough to reach the choices again, so the second Enter had sent nothing.
    assert (answers(terminal), terminal.text.count(HINT)) == (1, 2)


@pytest.mark.parametrize("term", ["xterm-256color", "dumb"])
@pytest.mark.parametrize("waits", [False, True])
def test_an_enter_before_the_choices_show_accepts_nothing(greenbook, sales, term, waits):
    terminal = greenbook.terminal("metrics", "ask", "-m", "mock", "-C", sales, env={"TERM": term})
    terminal.wait_for_prompt()
    terminal.line(UNCLEAR)
    if waits:
        terminal.wait_for(UNCLEAR)
    terminal.send("\r\r")
    terminal.wait_for(HINT)
    terminal.line("/help")
    terminal.wait_for("/rows [FIGURE]")
    assert answers(terminal) == 0
