"""The problems that a check finds, each with the file and line of a spec."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from sqlglot import exp

from greenbook.core.errors import GreenbookError
from greenbook.metrics.errors import SpecError
from greenbook.metrics.specs.model import AnySpec
from greenbook.metrics.sql.joins import Joins

Use = tuple[str, str | exp.Column]
"""The key of a spec, and a column that it names."""


@dataclass(frozen=True)
class Problem:
    """`message` starts with the file and line. A warning does not stop every query."""

    message: str
    is_warning: bool = False
    cause: str = field(default="", compare=False, repr=False)
    """The error behind it, which other specs may meet as well."""

    def __str__(self) -> str:
        return self.message


def problem(spec: AnySpec, key: str, text: str) -> Problem:
    return Problem(str(spec.origin.error(key, text)))


def warning(spec: AnySpec, key: str, text: str) -> Problem:
    return Problem(str(spec.origin.error(key, f"warning: {text}")), is_warning=True)


def failure(spec: AnySpec, key: str, error: GreenbookError) -> Problem:
    if isinstance(error, SpecError):  # it has its own file and line
        return Problem(str(error))
    text = f"The {spec.kind} '{spec.name}' fails. {error}" if key == "name" else str(error)
    return Problem(str(spec.origin.error(key, text)), cause=str(error))


def problems_from(spec: AnySpec, key: str, action: Callable[[], object]) -> list[Problem]:
    try:
        action()
    except GreenbookError as error:
        return [failure(spec, key, error)]
    return []


def missing_columns(spec: AnySpec, uses: Iterable[Use], joins: Joins) -> Iterator[Problem]:
    """Report every column that cannot be found. A query would stop at the first."""
    for key, column in uses:
        make_error = partial(spec.origin.error, key)
        if isinstance(column, str):
            yield from problems_from(spec, key, partial(joins.column, column, make_error))
        else:
            yield from problems_from(spec, key, partial(joins.bind, column.copy(), make_error))


def try_grouping(joins: Joins, values: list[exp.Expr]) -> None:
    """Work out the values for every row, as a breakdown would, and fetch only a count."""
    names = [f"_v{index}" for index in range(len(values))]
    rows = joins.select(list(map(exp.alias_, values, names))).distinct().subquery("_groups")
    counts = [exp.Count(this=exp.column(name)).as_(name) for name in names]
    joins.backend.run(exp.select(*counts).from_(rows))
