import json

import pytest

from greenbook.core.config.templates import Template, load_template, save_template
from tests.support.provider import MODELS

CHAT = MODELS["chat"]
SAVE = ("--save", "tr", "-m", CHAT, "-s", "Be $tone.", "-p", "tone", "brief", "-o", "temp=0.5")
PROMPT = "In ${lang}, for $5 or $$HOME: $input"


@pytest.mark.slow
def test_a_template_is_saved_and_used(greenbook, provider):
    saved = greenbook.run(*SAVE, "-o", "stop=END", PROMPT)
    assert saved == (0, "", "Saved. To use it: greenbook -t tr -p lang VALUE TEXT\n")
    assert provider.requests == []
    assert greenbook.run("-t", "tr", "-p", "lang", "$tone", stdin="$lang $$ ${x}").status == 0
    overrides = ("-p", "tone", "-kind", "-o", "temperature=1")
    assert greenbook.run("--template=tr", "-p", "lang", "Thai", *overrides, "hi").status == 0
    first, second = provider.requests
    assert first.text == "Be brief.\nIn $tone, for $5 or $HOME: $lang $$ ${x}"
    assert (first.body["temperature"], first.body["stop"]) == (0.5, ["END"])
    assert second.text == "Be -kind.\nIn Thai, for $5 or $HOME: hi"
    assert second.body["temperature"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["-t", "tr", "hi"], "-p lang VALUE"),
        (["-t", "tr", "-p", "lang", "x"], "needs text for $input"),
        (["-t", "tr", "-p", "lnag", "x", "hi"], "Did you mean 'lang'"),
        (["-t", "tr", "-p", "lang=x", "hi"], "-p lang x"),
        (["-t", "trr", "hi"], "Did you mean 'tr'"),
        (["-p", "lang", "x", "hi"], "Add -t"),
        (["--save", "../up", "hi"], "cannot name a template"),
        (["--save", "tr", "other"], "--yes replaces it"),
        (["--save", "new"], "nothing to save"),
        (["--save", "new", "-c", "hi"], "cannot hold -c"),
        (["--save", "new", "-p", "lang", "x", "In "], "single quotes"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(greenbook, provider, arguments, advice):
    greenbook.run(*SAVE, PROMPT)
    files = {path: path.read_bytes() for path in greenbook.home.rglob("*.yaml")}
    result = greenbook.run(*arguments)
    assert (result.status, provider.requests) == (2, [])
    assert advice in result.stderr
    assert {path: path.read_bytes() for path in greenbook.home.rglob("*.yaml")} == files


@pytest.mark.slow
def test_listing_editing_and_removing(greenbook):
    greenbook.run("--save", "one", stdin="Sum up\nthis: $input\n")
    greenbook.run("--save", "two", "-s", "Be kind.")
    assert greenbook.run("templates").stdout == "one  Sum up this: $input\ntwo  Be kind.\n"
    assert greenbook.run("templates", "show", "two").stdout == "system: Be kind.\n"
    editor = {"VISUAL": "sh -c 'echo promt: x >> \"$0\"'"}
    assert "Did you mean 'prompt'" in greenbook.run("templates", "edit", "two", env=editor).stderr
    assert greenbook.run("templates", "list").stdout == "one  Sum up this: $input\n"
    assert greenbook.run("templates", "remove", "two").status == 0
    assert greenbook.run("templates", "list").stderr == ""


@pytest.mark.slow
def test_one_with_a_schema_answers_at_a_terminal_and_one_without_a_prompt_chats(
    greenbook, provider
):
    greenbook.run("--save", "dog", "-m", CHAT, "--schema", "age int", "Invent a dog")
    greenbook.run("--save", "kind", "-m", CHAT, "-s", "Be kind.")
    provider.script('{"age": 3}')
    terminal = greenbook.terminal("-t", "dog", "-p", "input", "x")
    assert terminal.exit_status() == 2
    terminal = greenbook.terminal("-t", "dog")
    assert terminal.exit_status() == 0
    assert json.loads(terminal.text) == {"age": 3}
    greenbook.terminal("-t", "kind").say("hi")
    assert provider.requests[-1].text == "Be kind.\nhi"


@pytest.mark.parametrize(
    "text", ["no", "a\n  b \n", " é\t日本\x1b", "a\x85b\u2028", "3.10", "{a}: #"]
)
def test_any_text_reads_back(tmp_path, monkeypatch, text):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path))
    save_template(template := Template("t", prompt=text, defaults={"x": text}))
    assert load_template("t") == template
