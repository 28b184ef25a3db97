from pathlib import Path

import pytest

from greenbook.agent.models.local.catalog import DEFAULT
from greenbook.agent.models.local.launch import ModelFeatures, Thinking
from greenbook.agent.models.local.settings import request_settings, unsupported_effort_notice

QWEN = DEFAULT.folder / "Qwen3-4B-Q4_K_M.gguf"


def settings(weights=QWEN, kind=Thinking.ON_OR_OFF, **given):
    return request_settings(Path(weights), ModelFeatures(8192, True, False, kind), given)


@pytest.mark.parametrize(
    ("given", "thinks", "temperature", "top_p"),
    [({}, False, 0.7, 0.8), ({"thinking": True}, True, 0.6, 0.95)],
)
def test_the_default_model_follows_its_card(given, thinks, temperature, top_p):
    assert settings(**given) == {
        "temperature": temperature,
        "top_p": top_p,
        "presence_penalty": 1.5,
        "extra_body": {
            "top_k": 20,
            "min_p": 0,
            "chat_template_kwargs": {"enable_thinking": thinks},
        },
    }


def test_the_penalty_is_for_any_quantised_qwen3_and_yields_to_the_user():
    assert settings("qwen3-8b-iq4_xs.gguf")["presence_penalty"] == 1.5
    assert "presence_penalty" not in settings("Qwen3-8B-BF16.gguf")
    assert settings("Llama-3-8B-Q4_K_M.gguf") == {}
    assert settings(presence_penalty=0)["presence_penalty"] == 0


def test_a_users_template_variables_join_ours():
    body = settings(extra_body={"chat_template_kwargs": {"mine": 1}})["extra_body"]
    assert body["chat_template_kwargs"] == {"enable_thinking": False, "mine": 1}


def test_a_template_with_levels_gets_the_nearest():
    body = settings("other.gguf", Thinking.LEVELS, thinking="max")["extra_body"]
    assert body == {"chat_template_kwargs": {"reasoning_effort": "high"}}


@pytest.mark.parametrize(
    ("template", "on", "off"),
    [
        ("{% if enable_thinking %}", True, True),
        ("{% if add_generation_prompt %}<think>", True, False),
        ("{{ text.split('<think>') }}{% if add_generation_prompt %}", False, True),
    ],
)
def test_only_an_effort_that_cannot_be_followed_is_reported(template, on, off):
    features = ModelFeatures(8192, True, False, Thinking.of_template(template))
    followed = [
        not unsupported_effort_notice(QWEN, features, {"thinking": wish}) for wish in (True, False)
    ]
    assert followed == [on, off]
