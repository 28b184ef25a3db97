"""The XML parts of an Office file and the links between them, read within limits."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from greenbook.core.documents.readers.archive import Archive
from greenbook.core.errors import InputError

MAX_NODES = 2_000_000  # elements and attributes held at once, at up to 250 bytes each
MAX_CHARACTERS = 30_000_000  # read and then written, as spans and shared strings multiply them


class Package:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.advice = "Split it, or save it as text."
        self._nodes = 0
        self._characters = 0

    def main(self) -> "Part":
        return next(Part(self, "").related("officeDocument"))

    def parse(self, path: str) -> Element:
        """Names lose their namespaces, which are all that sets strict files apart."""
        data = self.archive.read(path)
        self._nodes += data.count(b"<") - data.count(b"</") + data.count(b"=")
        if self._nodes > MAX_NODES:
            raise self._too_large(f"over {MAX_NODES:,} XML elements and attributes")
        builder = TreeBuilder()

        def add_text(text: str) -> None:
            self.spend(len(text))
            builder.data(text)

        parser = expat.ParserCreate(namespace_separator=" ")
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = _refuse_doctype
        parser.StartElementHandler = lambda tag, attributes: builder.start(
            _local(tag), {_local(key): value for key, value in attributes.items()}
        )
        parser.EndElementHandler = builder.end
        parser.CharacterDataHandler = add_text
        parser.Parse(data, True)
        return builder.close()

    @contextmanager
    def page(self) -> Iterator[None]:
        """What is parsed in this block is let go at its end, and so stops counting."""
        held = self._nodes
        yield
        self._nodes = held

    def spend(self, characters: int) -> None:
        self._characters += characters
        if self._characters > MAX_CHARACTERS:
            raise self._too_large(f"over {MAX_CHARACTERS:,} characters, with its tables filled in")

    def _too_large(self, what: str) -> InputError:
        return InputError(f"{self.archive.name} is too large to read: it has {what}. {self.advice}")


class Part:
    def __init__(self, package: Package, path: str) -> None:
        self.package = package
        self.path = path

    @cached_property
    def root(self) -> Element:
        return self.package.parse(self.path)

    @cached_property
    def links(self) -> dict[str, tuple[str, str]]:
        """The kind and path of each linked part that is in the file, by the link's id."""
        folder, name = posixpath.split(self.path)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = {}
        for link in self.package.parse(listing) if listing in self.package.archive else ():
            target = posixpath.join("/", folder, link.get("Target", "").replace("\\", "/"))
            target = posixpath.normpath(target).lstrip("/")
            for path in (unquote(target), target):
                if path in self.package.archive:
                    links[link.get("Id", "")] = link.get("Type", "").rpartition("/")[2], path
        return links

    def linked(self, link: str | None) -> "Part | None":
        return Part(self.package, self.links[link][1]) if link in self.links else None

    def related(self, *kinds: str) -> Iterator["Part"]:
        return (Part(self.package, path) for kind, path in self.links.values() if kind in kinds)

    def related_root(self, kind: str) -> Element:
        return next((part.root for part in self.related(kind)), Element(kind))


def attribute(element: Element, path: str, name: str = "val", default: str = "") -> str:
    found = element.find(path)
    return default if found is None else found.get(name, default)


def is_true(value: str | None) -> bool:
    return value in ("1", "true", "on")


def is_on(element: Element, path: str) -> bool:
    """A switch is on if it is there, unless its value says otherwise."""
    found = element.find(path)
    return found is not None and is_true(found.get("val", "1"))


@lru_cache(maxsize=4096)
def _local(name: str) -> str:
    namespace, _, local = name.rpartition(" ")
    is_link = namespace.endswith("/relationships") and local.islower()
    return f"r:{local}" if is_link else local  # a slide has both an id and an r:id


def _refuse_doctype(*_: object) -> None:
    raise ValueError("Office writes no DOCTYPE, and its entities can expand to any size.")
