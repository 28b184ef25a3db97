"""A change to one spec of a catalog: its diff, the catalog after it, and the write itself."""

import difflib
import hashlib
import stat
from collections.abc import Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path

from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.files.writing import replace_contents
from greenbook.core.text.decoding import decode_text, read_bytes
from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.errors import SpecError
from greenbook.metrics.specs.access import meanings
from greenbook.metrics.specs.editing import SpecFile, real_file
from greenbook.metrics.specs.files import parse_specs
from greenbook.metrics.specs.model import AnySpec


@dataclass(frozen=True)
class SpecChange:
    """A pending edit, made by `CatalogEditor`. A creation has no `old`, and a deletion no `new`."""

    specs: SpecCache = field(repr=False)
    old: AnySpec | None
    new: AnySpec | None
    text: str
    """The new spec's YAML."""
    path: Path | None
    """The file to write.

    If it is None, only the cache changes, and `before` and `after` hold the spec's own YAML.
    """
    before: bytes = field(repr=False)
    after: bytes = field(repr=False)

    @classmethod
    def of(
        cls,
        specs: SpecCache,
        old: AnySpec | None,
        text: str,
        path: Path | None,
        earlier: Sequence["SpecChange"] = (),
    ) -> "SpecChange":
        """Make the change that replaces `old` with `text`. An empty text deletes the spec."""
        new = parse_specs(text, path)[0] if text else None
        if path is None:
            before = old.to_yaml().encode() if old else b""
            return cls(specs, old, new, text, None, before, text.encode())
        real = real_file(path, specs.folders)
        pending = [each.after for each in earlier if each.path and each.path.resolve() == real]
        before = pending[-1] if pending else _content(real)
        file = SpecFile.of(path, before)
        if old and old.origin.file:
            after = file.replacing(old, text) if text else file.removing(old)
        else:
            after = file.adding(text)
        return cls(specs, old, new, text, path, before, after)

    @property
    def diff(self) -> str:
        name = self.path.name if self.path else "(memory)"
        sides = [decode_text(data, name).splitlines() for data in (self.before, self.after)]
        return "\n".join(difflib.unified_diff(sides[0], sides[1], name, name, lineterm=""))

    @property
    def fingerprint(self) -> str:
        """A hash of the content that the diff was made from."""
        return hashlib.sha256(self.before).hexdigest()

    def result(self) -> SpecCache:
        """A copy of the catalog with the change in it."""
        trial = copy(self.specs)
        self._change(trial)
        return trial

    def apply(self) -> None:
        """Writes the file and updates the cache."""
        apply_together([self])

    def _change(self, specs: SpecCache) -> None:
        before = _rules(specs)
        if self.new:
            (specs.update if specs.find(self.new.kind, self.new.name) else specs.add)(self.new)
        elif self.old:
            specs.remove(self.old)
        after = _rules(specs)
        if changed := [name for name in before | after if before.get(name) != after.get(name)]:
            raise SpecError(
                f"This would change who may see the rows of '{changed[0]}', which only an edit by "
                "hand may do. Keep each `access`, and the sources, keys and joins that it rests on."
            )


def _rules(specs: SpecCache) -> dict[str, object]:
    return {
        name: (specs.tables[name].source, specs.tables[name].sql, meaning)
        for name, meaning in meanings(specs.joins).items()
    }


def apply_together(changes: Sequence[SpecChange]) -> None:
    """Makes all the changes or none. Each must have been prepared after those before it."""
    specs = changes[0].specs
    trial, on_disk = copy(specs), copy(specs)
    last: dict[Path, SpecChange] = {}
    for change in changes:
        change._change(trial)
        if change.path:
            real = real_file(change.path, specs.folders)
            if real not in last and _content(real) != change.before:
                raise InputError(f"{change.path} has changed since the diff was made. Ask again.")
            last[real] = change
    if last:
        on_disk.reload()  # another file may now use a name, or depend on a spec
    for change in (each for each in changes if each.path):
        if change.new and not change.old:
            on_disk.add(change.new)
        else:
            change._change(on_disk)
    with ExitStack() as undo:
        for real, change in last.items():
            mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else None
            before = _content(real)
            _write(real, change)
            undo.callback(_restore, real, before, mode)
        undo.pop_all()
    for change in changes:
        change._change(specs)
    if last:
        specs.follow()  # at once, so that the change counts as the files' and not as code's


def _write(real: Path, change: SpecChange) -> None:
    is_blank = not decode_text(change.after, str(real)).strip()
    if not (is_blank and change.specs.folder) or (change.path and change.path.is_symlink()):
        replace_contents(real, change.after)
        return
    try:
        real.unlink()
    except OSError as error:
        raise GreenbookError(
            f"Cannot delete {real}: {error.strerror}. Check the folder's permissions."
        ) from error


def _restore(real: Path, data: bytes, mode: int | None) -> None:
    if mode is None:
        real.unlink()
    else:
        replace_contents(real, data)
        real.chmod(mode)


def _content(path: Path) -> bytes:
    return read_bytes(path) if path.exists() else b""
