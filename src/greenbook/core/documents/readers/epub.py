"""The text of an EPUB book, in reading order."""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree.ElementTree import fromstring

from greenbook.core.documents.readers.archive import Archive, opened
from greenbook.core.documents.readers.html import html_source, html_text
from greenbook.core.documents.readers.unread import unread
from greenbook.core.errors import InputError


def epub_text(data: bytes, name: str) -> str:
    with opened(data, name, "EPUB book") as book:
        return "\n\n".join(filter(None, _parts(book)))


def _parts(book: Archive) -> Iterator[str]:
    container = fromstring(book.read("META-INF/container.xml"))
    root = container.findall(".//{*}rootfile")[0].attrib["full-path"]
    package = fromstring(book.read(root))
    yield "\n".join(
        f"{label}: {each.text.strip()}"
        for label, tag in (("Title", "title"), ("Author", "creator"))
        for each in package.iterfind(f"{{*}}metadata//{{*}}{tag}")
        if each.text
    )
    locked = set()
    if "META-INF/encryption.xml" in book:
        ciphers = fromstring(book.read("META-INF/encryption.xml")).iterfind(".//{*}CipherReference")
        locked = {unquote(each.get("URI", "")) for each in ciphers}
    items = {each.get("id"): each.attrib for each in package.iterfind("{*}manifest/{*}item")}
    for entry in package.iterfind("{*}spine/{*}itemref"):
        item = items.get(entry.get("idref"), {})
        path = posixpath.join(posixpath.dirname(root), unquote(item.get("href", "")))
        if (path := posixpath.normpath(path)) in locked:
            raise InputError(f"{book.name} is locked with DRM. Attach a copy that is not.")
        if path not in book:
            yield unread("a missing chapter")
        elif item.get("media-type", "").startswith("image/"):
            yield unread("a picture")
        else:
            yield html_text(_as_html(html_source(book.read(path), book.name)), book.name)


def _as_html(xhtml: str) -> str:
    """HTML would take all that follows `<title/>` or `<script/>` for its content."""
    return re.sub(r"<(?!br\b)([\w:]+)(\s[^<>]*)?/>", r"<\1\2></\1>", xhtml)
