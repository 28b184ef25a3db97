"""What every kind of spec has: names, and a way to be read from YAML, checked and written back."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import yaml
from sqlglot import exp

from greenbook.core.errors import SpecWarning
from greenbook.core.text.decoding import read_text
from greenbook.metrics.errors import Origin, QueryError, SpecError, SpecProblem
from greenbook.metrics.specs.fields import Fields, documents, read_all
from greenbook.metrics.specs.keys import KEYS, ignored_key_warnings
from greenbook.metrics.specs.source import parse_source

Readers = dict[str, Callable[[], Any]]
"""For each of a spec's attributes, what reads it."""
Expressions = list[tuple[str, str | None, Callable[[str], exp.Expr]]]
"""Keys, each with its text and its parser."""


def sections(text: str, file: Path | None) -> Iterator[tuple[str, Fields]]:
    """The kind and the keys of each spec in a file, and of its settings."""
    for document in documents(text, file):
        has_spec = isinstance(document, yaml.MappingNode) and any(
            key.value in ("metric", "slice", "segment", "table") for key, _ in document.value
        )
        known = (*KEYS, "report")  # which is read only when it is run or checked
        top = Fields(document, file, "a spec file", known, strict=not has_spec)
        for kind in (key for key in top.lines if key in KEYS):
            if kind not in top:
                raise top.error(kind, f"`{kind}` is empty. Indent its keys under it.")
            if kind == "settings":
                yield kind, Fields(top.nodes[kind], file, "the settings", KEYS[kind], strict=True)
                continue
            fields = Fields(top.nodes[kind], file, f"a {kind}", KEYS[kind])
            fields.ignored[:0], top.ignored = top.ignored, []  # the first spec reports them
            yield kind, fields


@dataclass(frozen=True)
class ValidationResult:
    """`referenced_columns` gives the columns that each key names, if the spec is valid."""

    errors: list[SpecProblem]
    referenced_columns: dict[str, list[str]] | None = None

    @property
    def valid(self) -> bool:
        return not self.errors


@dataclass(frozen=True, kw_only=True)
class BaseSpec:
    kind: ClassVar[str]
    # Queries and results give these characters a meaning: a|b, segment(key), --segment a=key.
    _reserved: ClassVar[str] = ""
    name: str
    description: str = ""
    aliases: tuple[str, ...] = ()
    wordings: tuple[str, ...] = field(default=(), repr=False)
    """Other ways to say it in a question. Unlike an alias, one may fit several specs."""
    origin: Origin = field(default=Origin(), compare=False, repr=False)

    def __post_init__(self) -> None:
        """A spec built in code may give its source as text, and a list for a tuple."""
        for key, value in vars(self).items():
            if isinstance(value, list):
                object.__setattr__(self, key, tuple(value))
            elif key == "entities" and value is None:
                object.__setattr__(self, key, ())
            elif key == "source" and isinstance(value, str):
                with self.origin.errors_at(key):
                    object.__setattr__(self, key, parse_source(value))

    @classmethod
    def from_yaml(cls, yaml_input: str | Path) -> Self:
        """The one spec of this kind in a file, or in YAML text."""
        file = Path(yaml_input).expanduser().absolute() if _is_path(yaml_input) else None
        found = sections(read_text(file) if file else str(yaml_input), file)
        kind = cls.kind
        if not (specs := [cls.from_fields(fields) for each, fields in found if each == kind]):
            raise Origin(file).error("", f"There is no {kind} here. Start one with `{kind}:`.")
        if len(specs) > 1:
            raise specs[1].origin.error(
                "", f"This is a second {kind}. Load several with SpecCache."
            )
        for problem in ignored_key_warnings([specs[0].origin]):
            warnings.warn(str(problem), SpecWarning, stacklevel=2)
        return specs[0]

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        values = read_all(
            name=lambda: fields.required("name"),
            description=lambda: fields.text("description") or "",
            aliases=lambda: fields.texts("aliases"),
            **cls._readers(fields),
        )
        spec = cls(**values, origin=replace(fields.origin, ignored=tuple(fields.ignored)))
        spec.check_alone()
        return spec

    def to_yaml(self) -> str:
        """YAML that reads back as this spec."""
        keys = {key: getattr(self, key, None) for key in KEYS[self.kind]} | self._written()
        given = {key: str(each) if key == "source" else each for key, each in keys.items() if each}
        return yaml.safe_dump({self.kind: given}, sort_keys=False, allow_unicode=True, width=1000)

    def validate(self) -> ValidationResult:
        """Apply the rules for a spec in a file, without raising. No database is asked."""
        try:
            spec = self.from_yaml(self.to_yaml())
        except SpecError as error:
            return ValidationResult([self.origin.problem(e.field, e.message) for e in error.errors])
        named: dict[str, list[str]] = {key: [] for key in spec._over_columns()}
        for key, column in spec.used_columns():
            if (name := getattr(column, "name", str(column))) not in named.setdefault(key, []):
                named[key].append(name)
        return ValidationResult([], named)

    def check_alone(self) -> None:
        if problems := [self.origin.problem(key, message) for key, message in self._problems()]:
            raise SpecError(*problems)

    def names(self) -> list[tuple[str, str]]:
        """Its name and its aliases, each after its key."""
        return [("name", self.name), *(("aliases", alias) for alias in self.aliases)]

    def made_from(self) -> tuple[str, Iterable[str]]:
        """A key, and the specs of its own kind that the key names."""
        return "", ()

    def used_columns(self) -> list[tuple[str, str | exp.Column]]:
        """Each column in its expressions, and each that a key names outright, after its key."""
        trees, named = self._over_columns().items(), self._named_columns().items()
        return [
            *((key, each) for key, tree in trees for each in tree.find_all(exp.Column, bfs=False)),
            *((key, name) for key, names in named for name in names if name),
        ]

    def _over_columns(self) -> dict[str, exp.Expr]:
        own = self.made_from()[0]  # which names other specs
        return {key: parse(text) for key, text, parse in self._expressions() if text and key != own}

    def _problems(self) -> Iterator[tuple[str, str]]:
        """Each key at fault, with what is wrong."""
        for key, name in self.names():
            if not name.isprintable() or set(name) & set(self._reserved):
                yield (
                    key,
                    f"{name!r} cannot name a {self.kind}. Use letters, digits and underscores.",
                )
        for key, text, parse in self._expressions():
            try:
                if text:
                    parse(text)
            except QueryError as error:
                yield key, str(error)

    @classmethod
    def _readers(cls, fields: Fields) -> Readers:
        raise NotImplementedError

    def _written(self) -> dict[str, object]:
        """The keys whose YAML is not just the attribute of that name."""
        raise NotImplementedError

    def _expressions(self) -> Expressions:
        raise NotImplementedError

    def _named_columns(self) -> dict[str, Iterable[str | None]]:
        raise NotImplementedError


def _is_path(given: str | Path) -> bool:
    if isinstance(given, Path):
        return True
    # Unlike Path.is_file, this takes text that is too long for a path.
    if os.path.isfile(given):  # noqa: PTH113
        return True
    return "\n" not in given and given.lower().endswith((".yaml", ".yml"))
