"""One spec added, replaced or removed in a file, whose other bytes stay as they are."""

import codecs
import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import yaml
from yaml import MappingNode, Node, SequenceNode

from greenbook.core.errors import InputError
from greenbook.core.text.decoding import decode_text, encoding_of
from greenbook.metrics.errors import SpecError
from greenbook.metrics.specs.fields import Fields
from greenbook.metrics.specs.files import CatalogSettings, parse_entries, parse_specs
from greenbook.metrics.specs.index import key_of
from greenbook.metrics.specs.keys import KEYS
from greenbook.metrics.specs.model import AnySpec

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",  # before UTF-16, whose mark begins this one
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_BREAK = r"(?:\r\n|\r|\n)"
_REST_OF_LINE = re.compile(rf"[ \t]*(?:#[^\r\n]*)?(?:{_BREAK}|\Z)")
_SEPARATOR_AFTER = re.compile(rf"\A\s*?(?<![^\r\n])---[ \t]*{_BREAK}")
_SEPARATOR_BEFORE = re.compile(rf"(?<![^\r\n])---[ \t]*{_BREAK}\Z")


@dataclass(frozen=True)
class _SpecLocation:
    """A spec's text in its file, from its top-level key to the end of its last value."""

    start: int
    end: int
    indent: int
    is_alone: bool
    is_flow: bool
    fields: MappingNode


@dataclass(frozen=True)
class SpecFile:
    """A file's text with its own line ends, and how it was encoded."""

    path: Path
    text: str = ""
    encoding: str = "utf-8"
    mark: bytes = b""

    @classmethod
    def of(cls, path: Path, data: bytes) -> "SpecFile":
        read = decode_text(data, str(path))
        mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
        encoding = _MARKS[mark] if mark else encoding_of(data, str(path)).removesuffix("-sig")
        with suppress(UnicodeDecodeError):
            text = data[len(mark) :].decode(encoding)
            if re.sub(_BREAK, "\n", text) == read:
                return cls(path, text, encoding, mark)
        raise InputError(f"{path} is in an encoding that cannot be kept. Save it as UTF-8.")

    def text_of(self, spec: AnySpec) -> str:
        location = self._locate(spec)
        return re.sub(
            _BREAK, "\n", " " * location.indent + self.text[location.start : location.end]
        )

    def adding(self, draft: str) -> bytes:
        last = "\n" if self.text and self.text[-1] not in "\r\n" else ""
        separator = "---\n" if self.text.strip() else ""
        return self._checked(
            self.text + self._with_own_line_ends(last + separator + _body(draft)),
            None,
            self._specs(draft),
        )

    def replacing(self, spec: AnySpec, draft: str) -> bytes:
        location, body = self._locate(spec), _body(draft)
        if location.is_flow and not location.is_alone:
            raise self._shared_yaml_error(spec)
        body = re.sub(r"\n(?=.)", "\n" + " " * location.indent, body)
        if self.text[location.end - 1] not in "\r\n":
            body = body.removesuffix("\n")
        text = (
            self.text[: location.start] + self._with_own_line_ends(body) + self.text[location.end :]
        )
        return self._checked(text, spec, self._specs(draft))

    def removing(self, spec: AnySpec) -> bytes:
        location = self._locate(spec)
        if location.is_flow and not location.is_alone:
            raise self._shared_yaml_error(spec)
        before, after = self.text[: location.start].rstrip(" "), self.text[location.end :]
        if location.is_alone:
            after, found = _SEPARATOR_AFTER.subn("", after)
            if not found and not after.strip():
                before = _SEPARATOR_BEFORE.sub("", before)
        return self._checked(before + after, spec, [])

    def adding_alias(self, spec: AnySpec, alias: str) -> bytes:
        fields = self._locate(spec).fields
        pairs = {key.value: (key, value) for key, value in fields.value}
        is_json = fields.value[0][0].style == '"'
        every = ", ".join(_scalar(each, is_json) for each in (*spec.aliases, alias))
        key, value = pairs.get("aliases") or pairs.get("name") or fields.value[-1]
        start = end = value.end_mark.index
        if key.value != "aliases" and fields.flow_style:
            new = f', "aliases": [{every}]' if is_json else f", aliases: [{every}]"
        elif key.value != "aliases":
            start = end = self._end(value)
            new = self._line_at(start, f"{' ' * key.start_mark.column}aliases: [{every}]")
        elif not isinstance(value, SequenceNode) or not value.value:
            start, end = value.start_mark.index, len(self.text[:end].rstrip())
            new = f"[{every}]" if start < end else f" [{every}]"
        elif value.flow_style:
            start = end = value.value[-1].end_mark.index
            new = f", {_scalar(alias, is_json)}"
        else:
            start = end = self._end(value.value[-1])
            indent = re.findall(r"(?<![^\r\n]) *(?=-\s)", self.text[:start])[-1]
            new = self._line_at(start, f"{indent}- {_scalar(alias, is_json)}")
        text = self.text[:start] + new + self.text[end:]
        return self._checked(text, spec, [replace(spec, aliases=(*spec.aliases, alias))])

    def _line_at(self, index: int, line: str) -> str:
        """The last line of a file may have no line end."""
        return self._with_own_line_ends(
            f"{line}\n" if self.text[index - 1] in "\r\n" else f"\n{line}"
        )

    def _specs(self, draft: str) -> list[AnySpec]:
        return parse_specs(draft, self.path)

    def _with_own_line_ends(self, text: str) -> str:
        line_end = re.search(_BREAK, self.text)
        return text.replace("\n", line_end[0] if line_end else "\n")

    def _locate(self, spec: AnySpec) -> _SpecLocation:
        parse_entries(self.text, self.path)  # a broken file is refused with its line
        # The pure-Python loader counts characters, and so its marks are indexes of the text.
        for top in yaml.compose_all(self.text, yaml.SafeLoader):
            if not isinstance(top, MappingNode):
                continue
            for key, value in top.value:
                if key.value != spec.kind:
                    continue
                name = Fields(value, self.path, f"a {spec.kind}", KEYS[spec.kind]).required("name")
                if key_of(spec.kind, name) == key_of(spec.kind, spec.name):
                    flow = bool(top.flow_style)
                    first, end = (
                        (top if flow else key).start_mark,
                        self._end(top if flow else value),
                    )
                    return _SpecLocation(
                        first.index, end, first.column, len(top.value) == 1, flow, value
                    )
        raise InputError(f"'{spec.name}' is no longer in {self.path}. Load the catalog again.")

    def _end(self, node: Node) -> int:
        """A block's own end mark lies beyond the comments that follow it, so tokens are used."""
        end = 0
        for token in yaml.scan(self.text, yaml.SafeLoader):
            if token.end_mark.index > node.end_mark.index:
                break
            if token.end_mark.index > token.start_mark.index:
                end = token.end_mark.index
        end = len(self.text[:end].rstrip())
        rest = _REST_OF_LINE.match(self.text, end)
        return rest.end() if rest else end

    def _checked(self, text: str, old: AnySpec | None, new: list[AnySpec]) -> bytes:
        """Anchors can tie specs together, so the result is read back before it is trusted."""
        kept = [
            _comparable(each)
            for each in parse_entries(self.text, self.path)
            if isinstance(each, CatalogSettings)
            or old is None
            or key_of(each.kind, each.name) != key_of(old.kind, old.name)
        ]
        try:
            data = self.mark + text.encode(self.encoding)
            found = list(
                map(_comparable, parse_entries(decode_text(data, str(self.path)), self.path))
            )
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.path} is in {self.encoding}, which has no {error.object[error.start]!r}. "
                "Save the file as UTF-8."
            ) from None
        except SpecError:
            found = None
        if found is None or len(found) != len(kept + new) or set(found) != {*kept, *new}:
            raise self._shared_yaml_error(old or new[0])
        return data

    def _shared_yaml_error(self, spec: AnySpec) -> InputError:
        return InputError(
            f"'{spec.name}' cannot be changed alone in {self.path}: it shares an anchor or a "
            "pair of braces with other specs. Edit the file by hand."
        )


def _comparable(entry: AnySpec | CatalogSettings) -> object:
    return entry.calendar if isinstance(entry, CatalogSettings) else entry


def _scalar(text: str, is_quoted: bool) -> str:
    """Write a string so that any YAML reader takes it as text, in a block or in brackets."""
    is_plain = re.fullmatch(r"\w[\w -]*", text) and not text[0].isdigit()
    if is_plain and not is_quoted and yaml.safe_load(text) == text:
        return text
    return json.dumps(text, ensure_ascii=False)


def _body(draft: str) -> str:
    lines = re.split(_BREAK, draft.rstrip())
    body = "\n".join(line for line in lines if line.rstrip() not in ("---", "..."))
    return body.strip("\n") + "\n"


def real_file(path: Path, folders: list[Path]) -> Path:
    """Where a write to `path` would go, which must be inside one of a catalog's folders."""
    real = path.resolve()
    if not any(map(real.is_relative_to, folders)):
        raise InputError(f"{path} is a link to a file outside the catalog. Edit it by hand.")
    return real
