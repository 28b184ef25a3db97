import pytest


@pytest.fixture(autouse=True)
def loopback(monkeypatch, tmp_path, provider):
    """Model strings reach the loopback provider, and no config of the user's is read."""
    for name, value in {**provider.env, "GREENBOOK_HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
