"""Whether a row is the sum of a group of other rows."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_MAX_ROUNDING = 0.0101  # of the total, as when 33, 33 and 33 make 100


@dataclass(frozen=True, eq=False)
class Block:
    """One row that may be a total, or neighbouring ordinary rows with the same labels."""

    rowid: int
    marks: str  # for each column, what sets the row apart; "" for ordinary rows
    labels: tuple[str | None, ...]
    rows: int
    sums: tuple[float | None, ...]
    largest: tuple[float | None, ...]


@dataclass(frozen=True)
class Match:
    rows: int
    columns: int  # how many of the total's numbers agree
    digits: int  # their significant digits, each of which makes chance less likely
    is_whole_group: bool


class Group:
    def __init__(self, width: int) -> None:
        self.rows, self.sums, self.largest = 0, [0.0] * width, [-math.inf] * width

    def add(self, block: Block) -> None:
        self.rows += block.rows * any(each is not None for each in block.sums)
        for index, (total, largest) in enumerate(zip(block.sums, block.largest, strict=True)):
            if total is not None and largest is not None:
                self.sums[index] += total
                self.largest[index] = max(self.largest[index], largest)

    def match(self, total: Block, *, is_whole: bool, is_mean: bool = False) -> Match | None:
        if not self.rows:
            return None
        pairs = [(own, sum_) for own, sum_ in zip(total.sums, self.sums, strict=True) if own]
        scale = self.rows if is_mean else 1
        equal = [own for own, sum_ in pairs if _is_rounded(own, sum_ / scale, self.rows)]
        if not equal and (pairs or any(self.sums)):
            return None
        digits = sum(len(f"{abs(own):.12g}".replace(".", "").strip("0")) for own in set(equal))
        return Match(self.rows, len(equal), digits, is_whole)

    def is_below(self, total: Block) -> bool:
        """Whether a number of the row is greater than any that the group has in its column."""
        pairs = zip(total.sums, self.largest, strict=True)
        return self.rows > 1 and any(own and own > largest for own, largest in pairs)

    def is_near(self, total: Block) -> bool:
        pairs = zip(total.sums, self.sums, strict=True)
        return self.is_below(total) and any(
            own and abs(own - sum_) < 0.05 * abs(own) for own, sum_ in pairs
        )


def _is_rounded(total: float, exact: float, rows: int) -> bool:
    unit = 10.0 ** -len(f"{total:.6f}".rstrip("0").partition(".")[2])
    allowed = min(unit * (rows + 1) / 2, abs(total) * _MAX_ROUNDING)
    return abs(total - exact) <= allowed + abs(total) * 1e-9


def groups_by_label(
    totals: Sequence[Block], parts: Sequence[Block], shared: dict[Block, tuple[int, ...]]
) -> dict[Block, Group]:
    """For each total, the parts that have its labels in the `shared` columns."""
    found = {}
    for columns in set(shared.values()):
        groups: dict[tuple[str | None, ...], Group] = defaultdict(
            lambda: Group(len(totals[0].sums))
        )
        for part in parts:
            groups[tuple(part.labels[i] for i in columns)].add(part)
        for total in totals:
            if shared[total] == columns:
                found[total] = groups[tuple(total.labels[i] for i in columns)]
    return found


def runs_beside(
    blocks: Sequence[Block], start: int, step: int, shared: tuple[int, ...], totals: set[Block]
) -> Iterator[tuple[Group, bool]]:
    """The rows next to a total: up to the next of `totals`, then the one after it, and so on.

    Each comes with whether it reaches from one end of the table to the other.
    """
    total, group = blocks[start], Group(len(blocks[start].sums))
    for index in range(start + step, len(blocks) if step > 0 else -1, step):
        block = blocks[index]
        if block in totals:
            yield group, False
        elif any(block.labels[i] not in (None, total.labels[i]) for i in shared):
            yield group, False
            return
        else:
            if block.marks:
                yield group, False
            group.add(block)
    yield group, not 0 <= start - step < len(blocks)
