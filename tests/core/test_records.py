import dataclasses
import inspect
import subprocess
import sys

import pytest

from greenbook import agent
from greenbook.chat import protocol
from greenbook.core import light_records
from greenbook.core.result_view import ResultView
from greenbook.core.turn import Result


@pytest.mark.parametrize("module", [dataclasses, light_records])
def test_records_behave_as_the_standard_ones(module):
    @module.dataclass(frozen=True)
    class Point:
        x: int
        y: int = 2
        tags: tuple = module.field(default_factory=tuple, repr=False)

    point = Point(1)
    assert {point, Point(x=1, y=2)} == {Point(1, 2, ())}
    assert point != module.replace(point, y=3) == dataclasses.replace(point, y=3)
    assert repr(point).endswith("Point(x=1, y=2)")
    assert dataclasses.asdict(point) == {"x": 1, "y": 2, "tags": ()}
    assert Point.__match_args__ == tuple(each.name for each in module.fields(Point))
    with pytest.raises(dataclasses.FrozenInstanceError):
        point.x = 5
    for arguments, named in (((), {}), ((1, 2, 3, 4), {}), ((1,), {"x": 1}), ((1,), {"z": 1})):
        with pytest.raises(TypeError):
            Point(*arguments, **named)


@pytest.mark.parametrize("base", [*agent.BotEvent.__args__, Result, ResultView])
def test_public_records_are_dataclasses_that_can_be_subclassed(base):
    @dataclasses.dataclass(frozen=True)
    class Tagged(base):
        tag: str = "mine"

    names = [each.name for each in dataclasses.fields(base)]
    assert list(inspect.signature(base).parameters) == names
    assert dataclasses.asdict(Tagged(*names)) == {**{name: name for name in names}, "tag": "mine"}


def test_a_subclass_of_an_event_reaches_the_front_as_that_event():
    @dataclasses.dataclass(frozen=True, slots=True)
    class Timed(agent.ToolStarted):
        at: float

    sent = protocol.encode(Timed("search", "{}", 1.5))
    assert protocol.decode(sent) == agent.ToolStarted("search", "{}")


def test_the_command_itself_does_without_the_standard_module(greenbook):
    command = [sys.executable, "-X", "importtime", "-m", "greenbook", "-m", "mock", "hi"]
    run = subprocess.run(command, env=greenbook.env, capture_output=True, text=True, input="")
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert run.stdout.startswith("hello")
    assert "greenbook.core.light_records" in imported
    assert "dataclasses" not in imported
