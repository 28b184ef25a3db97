import pytest

from tests.bots.test_definition_bot import SPEND, WRONG, draft
from tests.support.provider import MODELS


@pytest.fixture
def define(sales):
    return "metrics", "define", "total spend", "-C", str(sales), "-m", MODELS["chat"]


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "said"), [("y", "Saved the"), ("n", "Nothing was changed")])
def test_the_terminal_shows_the_diff_and_asks(greenbook, provider, sales, define, answer, said):
    provider.script(draft(SPEND))
    terminal = greenbook.terminal(*define, cols=160)
    terminal.wait_for("[y/N]")
    assert terminal.text.index("On your data") < terminal.text.index("+  numerator: SUM(spend)")
    assert not (sales / "spend.yaml").exists()
    terminal.line(answer)
    terminal.wait_for(said)
    assert terminal.exit_status() == 0
    assert (sales / "spend.yaml").exists() == (answer == "y")


@pytest.mark.slow
def test_with_no_terminal_only_the_flag_saves(greenbook, provider, sales, define):
    provider.script(draft(SPEND), "Drafted.", draft(SPEND))
    result = greenbook.run(*define)
    assert SPEND in result.stdout
    assert "pass --yes" in result.stderr
    assert not (sales / "spend.yaml").exists()
    assert greenbook.run(*define, "--yes").status == 0
    assert (sales / "spend.yaml").read_text() == SPEND


@pytest.mark.slow
def test_the_flag_does_not_save_a_draft_that_failed(greenbook, provider, sales, define):
    provider.script(draft(WRONG), "Saved!")
    result = greenbook.run(*define, "--yes")
    assert (result.status, result.stdout) == (1, "")
    assert "no column 'spent'" in result.stderr
    assert not (sales / "spend.yaml").exists()


@pytest.mark.slow
def test_a_file_made_while_the_question_waits_is_kept(greenbook, provider, sales, define):
    provider.script(draft(SPEND))
    terminal = greenbook.terminal(*define, cols=160)
    terminal.wait_for("[y/N]")
    (sales / "spend.yaml").write_text("# mine\n")
    terminal.line("y")
    terminal.wait_for("has changed since")
    assert terminal.exit_status() != 0
    assert (sales / "spend.yaml").read_text() == "# mine\n"


@pytest.mark.slow
def test_no_download_starts_without_a_yes(greenbook, sales, tmp_path):
    env = {"GREENBOOK_MODELS": tmp_path / "models", "HF_HUB_OFFLINE": "1"}
    define = "metrics", "define", "total spend", "-C", sales, "-m", "local"
    result = greenbook.run(*define, env=env)
    assert (result.status, "greenbook models pull" in result.stdout) == (4, True)
    assert "HF_HUB_OFFLINE" in greenbook.run(*define, "--yes", env=env).stderr
