"""A draft or a deletion, turned into a change to a catalog that can be checked and then made."""

import dataclasses
import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import yaml

from greenbook.core.text.decoding import read_bytes
from greenbook.core.text.printable import one_line, printable
from greenbook.metrics.authoring.access import SourceAccess, relative_name
from greenbook.metrics.authoring.change import SpecChange, apply_together
from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.check import check_spec
from greenbook.metrics.errors import SpecError
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.specs.editing import SpecFile
from greenbook.metrics.specs.files import CatalogSettings, parse_entries, parse_specs
from greenbook.metrics.specs.keys import KEYS
from greenbook.metrics.specs.model import AnySpec, TableSpec

_MAX_DRAFT_CHARACTERS, _MAX_PROBLEMS = 20_000, 10
_RESERVED_FILE_NAMES = re.compile(r"connections|con|prn|aux|nul|(com|lpt)\d|")
_STEM_CHARACTERS = 50
_KIND_AND_NAME = re.compile(
    r"""(?ms)^[{"]*(metric|slice|segment|table)"?:.*?\bname"?: *["']?([^"',}#\n]+)"""
)


@dataclass(frozen=True)
class CatalogEditor:
    """Prepares and checks changes to a catalog. Only `apply`, here or on a change, writes."""

    specs: SpecCache
    connections: ConnectionManager
    changes: tuple[SpecChange, ...] = ()
    """Those that `after` has collected. They are in `specs`, and in no file yet."""

    def after(self, change: SpecChange) -> "CatalogEditor":
        """An editor of the catalog as it would be with the change. Raises if it does not fit."""
        return CatalogEditor(change.result(), self.connections, (*self.changes, change))

    def apply(self) -> None:
        """Makes all the collected changes, or none."""
        if self.changes:
            apply_together(self.changes)

    def text_of(self, kind: str, name: str) -> str:
        """A spec's YAML as its file has it, with the comments inside it."""
        spec = self.specs.get(kind, name)
        if file := spec.origin.file:
            return SpecFile.of(file, read_bytes(file)).text_of(spec)
        return spec.to_yaml()

    def draft(self, text: str, *, replace: bool = False) -> SpecChange:
        """Return the change that adds the one spec in `text`.

        With `replace`, it may replace a spec of the same name.
        """
        text = text.replace("\r\n", "\n").strip("\n") + "\n"
        spec = _only_spec(text)
        old = self.specs.find(spec.kind, spec.name)
        if old and not (replace and old.name.casefold() == spec.name.casefold()):
            raise SpecError(
                f"'{spec.name}' already names the {old.kind} '{old.name}'. Choose another name. "
                f"Only if the user asked to change it, name it '{old.name}' and set `replace`."
            )
        _refuse_new_keys(spec, old)
        path = (old and old.origin.file) or _file_for(spec, self.specs, self.changes)
        if isinstance(old, TableSpec) and old.columns:
            text = _keeping_columns(text, old)
        text = self._with_real_source(text, spec, path)
        return SpecChange.of(self.specs, old, text, path, self.changes)

    def deletion(self, kind: str, name: str) -> SpecChange:
        old = self.specs.get(kind, name)
        return SpecChange.of(self.specs, old, "", old.origin.file, self.changes)

    def check(self, change: SpecChange) -> list[str]:
        """Tries the new spec, and those made from it, on the data. Returns the warnings.

        One of the collected changes is tried beside all the others, which need their own checks.
        """
        trial = self.specs if change in self.changes else change.result()
        drafted = [each.new for each in self.changes if change in self.changes]
        if not (spec := change.new):
            return []
        problems = check_spec(spec, trial, self.connections)
        for user in (each for each in trial.dependents(spec) if each not in drafted):
            problems += [p for p in check_spec(user, trial, self.connections) if not p.is_warning]
        # The draft is in no file yet, so that file's name and line would mislead.
        position = rf"^{re.escape(str(spec.origin.file or '<string>'))}:\d+: (warning: )?"
        texts = {one_line(re.sub(position, "", p.message), 600): p.is_warning for p in problems}
        if errors := [text for text, is_warning in texts.items() if not is_warning]:
            raise SpecError("\n".join(errors[:_MAX_PROBLEMS]))
        return [*_exposure(spec, change.old), *texts]

    def _with_real_source(self, draft: str, spec: AnySpec, path: Path | None) -> str:
        """Rewrite a `source` path from the catalog's folder to the folder of the spec's file."""
        if not getattr(spec, "source", None):
            return draft
        pairs = next(yaml.compose_all(draft, yaml.SafeLoader)).value[0][1].value
        node = next((value for key, value in pairs if key.value == "source"), None)
        if node is None:
            raise SpecError("Write `source` as a line of the spec itself, with no merge key.")
        folder = path.parent if path else None
        access = SourceAccess(self.specs, self.connections)
        name = relative_name(access.find(node.value.strip(), folder), folder)
        if name == node.value:
            return draft
        text = name if re.fullmatch(r"[\w./-]+", name) else json.dumps(name, ensure_ascii=False)
        end = len(draft[: node.end_mark.index].rstrip())
        return draft[: node.start_mark.index] + text + draft[end:]


def spec_names(draft: str) -> list[tuple[str, str]]:
    """The kind and name of each spec in a draft. For a faulty one, as far as they show."""
    draft = draft[:_MAX_DRAFT_CHARACTERS]
    try:
        return [(spec.kind, spec.name) for spec in parse_specs(draft, None)]
    except SpecError:
        return [(kind, name.strip()) for kind, name in _KIND_AND_NAME.findall(draft)]


def _file_for(spec: AnySpec, specs: SpecCache, earlier: Sequence[SpecChange]) -> Path | None:
    """Choose a file for a new spec, under the catalog's paths and near others of its kind."""
    paths = specs.paths
    if not paths:
        return None
    peers = [each.origin.file for each in specs.every if each.kind == spec.kind]
    holding = (path for path in paths for file in peers if file and file.is_relative_to(path))
    target = next(holding, paths[0])
    if not target.is_dir():
        return target
    stem = "_".join(re.findall(r"[^\W_]+", spec.name.lower()))[:_STEM_CHARACTERS]
    if _RESERVED_FILE_NAMES.fullmatch(stem):
        stem = f"{spec.kind}_{stem}".rstrip("_")
    names = (f"{stem}.yaml" if n == 1 else f"{stem}_{n}.yaml" for n in count(1))
    free = (target / name for name in names if not os.path.lexists(target / name))
    return next(path for path in free if all(path != each.path for each in earlier))


def _keeping_columns(draft: str, old: TableSpec) -> str:
    """A draft that does not mention `columns` keeps them. `columns: []` removes them."""
    fields = next(yaml.compose_all(draft, yaml.SafeLoader)).value[0][1]
    if any(key.value == "columns" for key, _ in fields.value):
        return draft
    columns = yaml.safe_load(old.to_yaml())["table"]["columns"]
    line = yaml.safe_dump(
        columns, default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf
    )
    start = fields.value[-1][0].start_mark
    gap = ", " if fields.flow_style else "\n" + " " * start.column
    return f"{draft[: start.index]}columns: {line.strip()}{gap}{draft[start.index :]}"


def _exposure(spec: AnySpec, old: AnySpec | None) -> Iterator[str]:
    """Say what a table's `columns` newly show, or no longer do. A diff does not make that plain."""
    if not isinstance(spec, TableSpec):
        return
    before = old if isinstance(old, TableSpec) else dataclasses.replace(spec, columns=())
    now, known = ({c.name.casefold(): c.name for c in each.columns} for each in (spec, before))
    has_same_rows = (spec.source, spec.sql) == (before.source, before.sql)
    if shown := [name for key, name in now.items() if not (has_same_rows and key in known)]:
        yield (
            f"This exposes rows: a model, and anyone who asks it, can read {', '.join(shown)} in "
            f"every row of '{spec.name}'."
        )
    if hidden := [name for key, name in known.items() if key not in now]:
        yield f"SQL can no longer read {', '.join(hidden)} in '{spec.name}'."


def _refuse_new_keys(spec: AnySpec, old: AnySpec | None) -> None:
    """Refuse unknown keys, which a model would expect to work.

    A replacement may keep the ones that the old spec had.
    """
    kept = {each.field for each in old.origin.ignored} if old else set()
    for each in spec.origin.ignored:
        if each.field not in kept:
            raise SpecError(
                f"Line {each.line}: '{each.field}' is no key of a {spec.kind}. "
                f"There are: {', '.join(KEYS[spec.kind])}."
            )


def _only_spec(draft: str) -> AnySpec:
    if len(draft) > _MAX_DRAFT_CHARACTERS:
        raise SpecError(
            f"The draft is over {_MAX_DRAFT_CHARACTERS:,} characters. Write a shorter one."
        )
    if printable(draft) != draft or re.search("[\u2028\u2029\ufeff]", draft):
        raise SpecError("The draft has control characters, which a diff would hide. Remove them.")
    try:
        entries = parse_entries(draft)
        document = yaml.compose(draft, yaml.SafeLoader)
        if document and len(document.value) > 1:  # it has an extra key beside the spec
            entries = []
    except SpecError as error:
        raise SpecError(re.sub(r"(?m)^<string>:(\d+)", r"Line \1", str(error))) from None
    except yaml.YAMLError:
        entries = []
    if len(entries) != 1 or isinstance(entries[0], CatalogSettings):
        raise SpecError("A draft is one YAML document with one metric, slice, segment or table.")
    return entries[0]
