import gc
import signal
import sys
import warnings
from pathlib import Path

import pytest

from tests.support.command import Greenbook
from tests.support.daemons import Runtime
from tests.support.provider import Provider


def pytest_addoption(parser):
    parser.addoption(
        "--launcher",
        choices=["plain", "warm"],
        default="plain",
        help="how the command under test starts its engine",
    )
    parser.addoption("--all", action="store_true", help="also run the slow and real-model tests")


def pytest_configure(config):
    # A background job ignores Ctrl-C, and so would every process that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "command: uses the greenbook fixture, and so --launcher")
    config.addinivalue_line(
        "markers", "crowd: starts so many processes that it starves other tests"
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Rewriting the tests' assertions is a third of collection, so the result is always cached.

    The imported modules last for the whole run, so the garbage collector need never scan them.
    """
    gc.disable()
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        return (yield)
    finally:
        sys.dont_write_bytecode = before
        gc.freeze()
        gc.enable()


def pytest_itemcollected(item):
    if "greenbook" in getattr(item, "fixturenames", ()):
        item.add_marker("command")


def pytest_collection_modifyitems(config, items):
    """A test that is asked for by its file or its name runs, however slow it is."""
    is_chosen = config.args_source is pytest.Config.ArgsSource.ARGS or config.getoption("keyword")
    if config.getoption("all") or config.getoption("engine") or is_chosen:
        return
    marks = {"slow", "real_model", "crowd"}
    is_slow = {item: any(mark.name in marks for mark in item.iter_markers()) for item in items}
    config.hook.pytest_deselected(items=[item for item in items if is_slow[item]])
    items[:] = [item for item in items if not is_slow[item]]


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


@pytest.fixture(scope="session")
def _warm_place(tmp_path_factory):
    """A parent belongs to one home path and is slow to start, so a worker's tests share both."""
    with Runtime() as runtime:
        yield runtime, tmp_path_factory.mktemp("gb") / "home"


@pytest.fixture
def greenbook(request, tmp_path_factory, provider):
    # Not tmp_path: its long name would not leave room for a socket's path.
    folder = tmp_path_factory.mktemp("gb")
    if request.config.getoption("launcher") == "plain":
        command = Greenbook(folder, provider)
        yield command
        command.close()
        return
    runtime, home = request.getfixturevalue("_warm_place")
    command = Greenbook(folder, provider, runtime, home)
    try:
        runtime.kept = command.warm_up().pid
        yield command
        if runtime.kept not in runtime.pids("engine"):
            warnings.warn("the warm parent left, so this test had plain engines", stacklevel=1)
    finally:
        try:
            command.close()
        finally:
            if home.exists():
                home.chmod(0o700)
                home.rename(folder / "home")
