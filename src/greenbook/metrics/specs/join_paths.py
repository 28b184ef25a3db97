"""Finds the path from one table of a catalog to another, over many-to-one joins."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from greenbook.metrics.errors import AmbiguousJoinError, QueryError, UnknownNameError
from greenbook.metrics.specs.model import JoinSpec, TableSpec

_MAX_PATHS = 20_000
_PATHS_SHOWN = 6


@dataclass(frozen=True)
class JoinStep:
    start: TableSpec
    join: JoinSpec
    end: TableSpec

    @property
    def name(self) -> str:
        return self.join.role or self.end.name


JoinPath = tuple[JoinStep, ...]


class JoinGraph:
    """Names are compared in any case."""

    def __init__(self, tables: Mapping[str, TableSpec]) -> None:
        self.tables = tables
        """Each table under its folded name and aliases."""
        self._steps = {
            table.name: [JoinStep(table, join, tables[join.to.casefold()]) for join in table.joins]
            for table in tables.values()
        }

    def check_name(self, name: str) -> None:
        known = [*self._steps, *(step.name for steps in self._steps.values() for step in steps)]
        if name.casefold() not in {*self.tables, *map(str.casefold, known)}:
            raise UnknownNameError("table or role", name, dict.fromkeys(known))

    def tables_called(self, name: str) -> list[TableSpec]:
        """The table with this name, or those that joins with this role lead to."""
        if table := self.tables.get(name.casefold()):
            return [table]
        steps = (step for steps in self._steps.values() for step in steps)
        return list(dict.fromkeys(step.end for step in steps if self._is_called(step, name)))

    def path(self, start: TableSpec, reference: Sequence[str], via: Sequence[str] = ()) -> JoinPath:
        """Find the join path to the last name in `reference`, which is a table or a role.

        The path must pass through its other names, and through `via`.
        """
        *through, target = reference
        for name in (*via, *reference):
            self.check_name(name)
        is_start = self.tables.get(target.casefold()) is start
        if is_start and not through and (not via or self.tables.get(via[0].casefold()) is start):
            return ()
        named = {name.casefold() for name in (*via, *reference)}
        found = [
            path
            for path in self._paths_from(start, target, named)
            if self._passes(path, via) and self._passes(path[:-1], through)
        ]
        if not found:
            raise QueryError(self._no_path_message(start, target, [*via, *through]))
        if chosen := _intended_path(found, via):
            return chosen
        choices = [_distinguishing(path, found) for path in found]
        shown = [
            f"{_text(path)} (say {'.'.join(choice)})"
            for path, choice in islice(zip(found, choices, strict=True), _PATHS_SHOWN)
        ]
        raise AmbiguousJoinError(
            f"There are {len(found)} ways from {start.name} to {target}: {'; '.join(shown)}.",
            choices,
        )

    def _paths_from(self, start: TableSpec, target: str, named: set[str]) -> list[JoinPath]:
        def extended(path: JoinPath, table: TableSpec) -> Iterator[JoinPath]:
            visited = {start.name, *(step.end.name for step in path)}
            for step in self._steps[table.name]:
                # A join back to a table on the way, such as to a manager, is taken only by name.
                by_name = step.join.role and step.name.casefold() in named and step not in path
                if step.end.name not in visited or by_name:
                    yield (*path, step)
                    yield from extended((*path, step), step.end)

        paths = list(islice(extended((), start), _MAX_PATHS))
        found = [path for path in paths if self._is_called(path[-1], target)]
        if len(paths) == _MAX_PATHS:
            raise QueryError(
                f"There are too many ways from {start.name} to other tables. Remove some joins."
            )
        return found

    def _is_called(self, step: JoinStep, name: str) -> bool:
        folded = name.casefold()
        return folded == step.name.casefold() or self.tables.get(folded) is step.end

    def _passes(self, path: JoinPath, names: Sequence[str]) -> bool:
        steps = iter(path)
        return all(any(self._is_called(step, name) for step in steps) for name in names)

    def _no_path_message(self, start: TableSpec, target: str, via: Sequence[str]) -> str:
        if via and self._paths_from(start, target, set()):
            return f"No way from {start.name} to {target} goes by {'.'.join(via)}."
        if backwards := self._first_backward_step(start, self.tables_called(target)):
            one, many = backwards.end.name, backwards.start.name
            return (
                f"The way from {start.name} to {target} has a one-to-many join: a row of {one} can "
                f"have many rows of {many}, and would be counted once for each. Use a metric of "
                f"{many}."
            )
        return f"No join leads from {start.name} to {target}. Add one to a table's `joins`."

    def _first_backward_step(self, start: TableSpec, targets: list[TableSpec]) -> JoinStep | None:
        """Return the first one-to-many step on the shortest path that may reverse joins."""
        steps = [step for each in self._steps.values() for step in each]
        queue: deque[tuple[TableSpec, JoinStep | None]] = deque([(start, None)])
        seen = {start.name}
        while queue:
            table, first = queue.popleft()
            if table in targets:
                return first
            nearby = [(step.end, first) for step in steps if step.start is table]
            nearby += [(step.start, first or step) for step in steps if step.end is table]
            queue += [each for each in nearby if each[0].name not in seen]
            seen.update(each.name for each, _ in nearby)
        return None


def _intended_path(paths: list[JoinPath], via: Sequence[str]) -> JoinPath | None:
    """Return the path that `via` clearly means, or None if it is ambiguous."""
    wanted = [name.casefold() for name in via]
    for path in paths:
        if len(paths) == 1 or [step.name.casefold() for step in path] == wanted:
            return path
    # Of several joins between the same two tables, the one with no role is the usual one.
    if len({tuple(step.end.name for step in path) for path in paths}) == 1:
        defaults = [
            path
            for path in paths
            if all(not step.join.role or step.name.casefold() in wanted for step in path)
        ]
        if len(defaults) == 1:
            return defaults[0]
    return None


def _distinguishing(path: JoinPath, paths: list[JoinPath]) -> tuple[str, ...]:
    """Return the names that pick this path: its roles if they suffice, or else all its steps."""
    roles = tuple(step.join.role for step in path if step.join.role)
    alike = [each for each in paths if set(roles) <= {step.name for step in each}]
    return roles if len(alike) == 1 else tuple(step.name for step in path)


def _text(path: JoinPath) -> str:
    return " > ".join([path[0].start.name, *(step.name for step in path)])
