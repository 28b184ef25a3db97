import dataclasses

import pytest

from greenbook.core import records


@pytest.mark.parametrize("module", [dataclasses, records])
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
