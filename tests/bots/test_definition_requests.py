"""Requests for several specs, and the model's explanation."""

import json
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from greenbook import DefinitionBot, MetricCompute, SpecCache
from greenbook.agent import BotResponse, Status
from greenbook.bots.definition.explanation import LEFT_OUT
from greenbook.core.errors import GreenbookError, InputError
from tests.bots.test_definition_bot import SPEND, WRONG, ask, draft, files, make
from tests.support.provider import MODELS, Reply

__all__ = ["ask", "make"]
PROFIT = "metric: {name: profit, expression: revenue - spend}"
MARGIN = "metric: {name: margin, expression: profit / revenue, format: percentage}"
SIZE = "slice: {name: size, values: [{name: large, where: amount >= 500}]}"


def together(*calls):
    """A text is a draft, and a pair is the kind and name of a spec to delete."""
    return Reply(
        tool_calls=[
            ("submit_draft", {"yaml": each, "replace": True})
            if isinstance(each, str)
            else ("propose_deletion", {"kind": each[0], "name": each[1]})
            for each in calls
        ]
    )


def names(response):
    return [each.spec_name for each in response.payload.changes]


@pytest.mark.slow
@pytest.mark.parametrize("in_one_file", [False, True])
@pytest.mark.parametrize(
    "replies", [[draft(SPEND), draft(PROFIT), draft(MARGIN)], [together(MARGIN, PROFIT, SPEND)]]
)
def test_specs_made_from_each_other_are_all_saved(make, ask, sales, replies, in_one_file):
    def load():
        return SpecCache.from_yaml(sales / "specs.yaml" if in_one_file else sales)

    bot, before = make(load()), files(sales)
    response = ask(bot, *replies, "Profit is revenue less spend.")
    assert names(response) == ["spend", "profit", "margin"]
    assert response.payload.changes[1].preview == [{"profit": "218,700"}]
    assert all(f"name: {name}" in response.payload.diff for name in names(response))
    assert (response.narrative.count("not saved yet"), files(sales)) == (3, before)

    bundle = json.loads(json.dumps(bot.dump_history()))
    bot = DefinitionBot.load_history(bundle, MODELS["chat"], specs := load())
    bot.commit(BotResponse.model_validate_json(response.model_dump_json()))
    assert specs.metrics == load().metrics
    assert MetricCompute(specs).compute("profit").to_pyarrow()["metric_value"][0].as_py() == 218_700


@pytest.mark.slow
def test_a_slice_of_a_new_table_is_previewed_with_a_later_metric(make, ask, sales):
    (sales / "specs.yaml").write_text("")
    response = ask(
        bot := make(),
        draft("table: {name: deals, source: sales.csv}"),
        draft("slice: {name: deals, table: deals, where: industry}"),
        draft("metric: {name: deals, table: deals, numerator: COUNT(*)}"),
    )
    assert response.payload.changes[1].preview_row_count == 3
    bot.commit(response)
    assert len(list(sales.glob("deals*.yaml"))) == 3


@pytest.mark.slow
@pytest.mark.parametrize("in_turn", [False, True])
def test_the_answer_names_what_failed_and_deletes_nothing(make, ask, in_turn):
    calls = SIZE, WRONG, PROFIT, ("metric", "roas")
    replies = map(together, calls) if in_turn else [together(*calls)]
    response = ask(make(), *replies, "All done.")
    assert (response.status, names(response)) == (Status.ok, ["size"])
    for said in (
        "draft the metric 'spend'",
        "draft the metric 'profit'",
        "delete the metric 'roas'",
    ):
        assert f"Could not {said}" in response.narrative


@pytest.mark.slow
def test_specs_sent_as_one_draft_are_named_unless_they_come_again(make, ask):
    response = ask(make(), draft(f"{SPEND}---\n{SIZE}"), draft(SPEND))
    assert names(response) == ["spend"]
    assert "Could not draft the slice 'size'" in response.narrative


@pytest.mark.slow
def test_a_model_that_is_stopped_does_not_pass_for_finished(make, ask):
    response = ask(make(), draft(SIZE), *[draft(WRONG)] * 4)
    assert names(response) == ["size"]
    assert "stopped before it finished" in response.narrative


@pytest.mark.slow
def test_a_draft_may_be_revised_or_withdrawn(make, ask):
    revised = SPEND.replace("SUM", "MAX")
    response = ask(make(), together(SPEND, PROFIT, SIZE), together(revised, ("slice", "size")))
    assert (names(response), response.payload.not_drafted) == (["spend", "profit"], [])
    assert response.payload.changes[1].preview == [{"profit": "239,650"}]


@pytest.mark.slow
def test_a_rename_reaches_the_specs_that_use_the_name(make, ask, sales):
    (sales / "spend.yaml").write_text(SPEND)
    (sales / "profit.yaml").write_text(PROFIT)
    new = SPEND.replace("name: spend", "name: cost"), PROFIT.replace("spend", "cost")
    bot = make()
    bot.commit(ask(bot, together(("metric", "spend")), together(*new)))
    assert set(SpecCache.from_folder(sales).metrics) == {"revenue", "roas", "cost", "profit"}


@pytest.mark.slow
def test_one_stale_file_stops_every_change(make, ask, sales):
    response = ask(bot := make(), together(SPEND, PROFIT))
    (sales / "profit.yaml").write_text("# mine\n")
    before = files(sales)
    with pytest.raises(InputError, match="has changed"):
        bot.commit(response)
    assert (files(sales), bot.spec_cache.find("metric", "spend")) == (before, None)


@pytest.mark.slow
def test_a_write_that_fails_undoes_the_earlier_ones(make, ask, sales, monkeypatch):
    (sales / "size.yaml").write_text(SIZE)
    (sales / "size.yaml").chmod(0o640)
    bot, before = make(), files(sales)
    response = ask(bot, together(SPEND, ("slice", "size"), ("metric", "roas")))
    real_open = Path.open

    def guarded_open(path, mode="r", *args, **options):
        """Root may write to any file, so a file's mode would not do."""
        if path.name == "specs.yaml" and mode not in ("r", "rb"):
            raise PermissionError(13, "Permission denied")
        return real_open(path, mode, *args, **options)

    monkeypatch.setattr(Path, "open", guarded_open)
    with pytest.raises(GreenbookError, match=r"specs\.yaml: Permission denied"):
        bot.commit(response)
    assert (files(sales), bot.spec_cache.find("metric", "spend")) == (before, None)
    assert (sales / "size.yaml").stat().st_mode & 0o777 == 0o640


def test_a_response_saved_with_no_list_of_changes_is_committed(make, ask, sales):
    bot = make()
    saved = ask(bot, draft(SPEND)).model_dump(mode="json")
    old = {k: v for k, v in saved["payload"].items() if k not in ("changes", "not_drafted")}
    kind = bot.get_result(old["proposal_id"]).content_type
    old["proposal_id"] = bot.store.store_text(json.dumps(old | {"proposal_id": None}), kind)
    assert bot.commit(BotResponse.model_validate(saved | {"payload": old})).read_text() == SPEND


@pytest.mark.slow
def test_the_explanation_keeps_only_figures_that_can_be_checked(make, provider):
    true = [
        "Spend is 21,000, or about 21k.",
        "I drafted two specs.",
        "Large starts at 500.",
        "You said 2019.",
        "\n1. It counts every row.\n",
    ]
    false = [
        "It rose 12.5%.",
        "That is 21 million.",
        "It is 3x cost.",
        "支出是35000。",
        "Nine left.",
    ]
    text = " ".join(part for pair in zip(true, false, strict=True) for part in pair)
    provider.script(together(SPEND, SIZE), f"{text}\n```")
    narrative = make().ask_sync("Spend and size, as in 2019").narrative
    assert [each for each in (*true, *false) if each.strip() in narrative] == true
    assert LEFT_OUT in narrative
    assert MarkdownIt().render(narrative).count('class="language-yaml"') == 2


@pytest.mark.slow
@pytest.mark.parametrize("answer", ["y", "n"])
def test_the_terminal_shows_every_draft_and_asks_once(greenbook, provider, sales, answer):
    provider.script(together(SPEND, PROFIT, SIZE), "Large starts at 500.")
    define = "metrics", "define", "spend, profit and size", "-C", str(sales), "-m", MODELS["chat"]
    terminal = greenbook.terminal(*define, cols=600)
    terminal.wait_for("[y/N]")
    assert "Large starts at 500." in terminal.text
    assert terminal.text.count("On your data") == terminal.text.count("+++") == 3
    terminal.line(answer)
    assert terminal.exit_status() == 0
    assert len(list(sales.glob("*.yaml"))) == (4 if answer == "y" else 1)
