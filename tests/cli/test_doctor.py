import pytest

from greenbook.cli.root import run
from greenbook.core.logbook.store import ChatInfo, Logbook


@pytest.fixture
def doctor(greenbook, provider, monkeypatch, capsys):
    for name, value in provider.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GREENBOOK_HOME", str(greenbook.home))
    monkeypatch.setenv("GREENBOOK_MODELS", str(greenbook.cwd))
    monkeypatch.delenv("GREENBOOK_MODEL", raising=False)
    return lambda: (run(["doctor"]), capsys.readouterr().out)


@pytest.mark.slow
def test_a_sound_set_up_is_left_as_it_is(doctor, greenbook, provider):
    greenbook.config(f'key_commands.anthropic = "touch {greenbook.home}/ran"')
    status, report = doctor()
    assert status == 0, report
    assert "the mock model answered" in report
    assert "OPENAI_API_KEY is set" in report and provider.key not in report
    assert [path.name for path in greenbook.home.iterdir()] == ["config.toml"]
    assert provider.requests == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "fault"),
    [
        ("modle = 1", "FAULT config"),
        ('model = "antropic:x"', "Did you mean 'anthropic'"),
        ('model = "local:/absent.gguf"', "FAULT model"),
    ],
)
def test_a_fault_in_the_config(doctor, greenbook, config, fault):
    greenbook.config(config)
    status, report = doctor()
    assert status == 1 and fault in report and "terminal" in report


def test_an_engine_that_cannot_start_is_a_fault(doctor, monkeypatch, tmp_path):
    (tmp_path / "pydantic_ai.py").write_text("raise ImportError('half installed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    status, report = doctor()
    assert status == 1 and "FAULT chat" in report and "half installed" in report


@pytest.mark.slow
def test_damage_deep_in_the_logbook(doctor, greenbook):
    with Logbook.open(write=True) as book, book.writing():
        book.saved(ChatInfo(name="kept"))
    assert "chats: 1" in doctor()[1]
    path = greenbook.home / "logbook.db"
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)
    status, report = doctor()
    assert status == 1 and "FAULT logbook" in report
