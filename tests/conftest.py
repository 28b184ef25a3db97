from pathlib import Path

import pytest

from tests.support.command import Greenbook
from tests.support.provider import Provider


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the recordings and data sets in ../shared/data are absent")
    return folder


@pytest.fixture
def greenbook(tmp_path_factory, provider):
    # Not tmp_path: its long name would not leave room for a socket's path.
    command = Greenbook(tmp_path_factory.mktemp("gb"), provider)
    yield command
    command.close()
