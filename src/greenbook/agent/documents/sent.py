"""Finds the text of documents in a request, so that a reply's citations can be checked."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelResponse,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from greenbook.agent.documents.tools import PLACES
from greenbook.agent.messages.files import page_count
from greenbook.agent.messages.parts import items_of, with_changed
from greenbook.agent.trace import sources_in
from greenbook.core.attachment import Attachment
from greenbook.core.documents.citations import Place
from greenbook.core.logbook.quoting import GAP

_FILE = re.compile(r'^<file name="(.*)">\n', re.MULTILINE)
_PAGE = re.compile(r"^\[Page (\d{1,9})\]\n", re.MULTILINE)
_CUT = re.compile(rf"{re.escape(GAP)}|\n\[Output cut: ")


def texts_in(messages: Sequence[ModelMessage]) -> Iterator[tuple[Place, str]]:
    """Yields whole files, tools' results, and what earlier replies were found to cite rightly."""
    for message in messages:
        if isinstance(message, ModelResponse):
            for each in sources_in([message]) if message.metadata else ():
                if each.was_sent and each.first and each.last:
                    yield Place(each.file, each.first, each.last, each.unit == "page"), ""
            continue
        for part in message.parts:
            if isinstance(part, ToolReturnPart):
                yield from _in_result(part)
            elif isinstance(part, UserPromptPart):
                for item in items_of(part):
                    if isinstance(item, str) and "</file>" in item:
                        yield from _whole_files(item)


def with_pdfs_named(
    messages: Sequence[ModelMessage], pdfs: Sequence[Attachment]
) -> tuple[list[ModelMessage], list[tuple[Place, str]]]:
    """A PDF travels without its name, so this puts the name before it. Also returns the pages."""
    pages: list[tuple[Place, str]] = []

    def named(part: UserPromptPart) -> UserPromptPart:
        if isinstance(part.content, str):
            return part
        items: list[UserContent] = []
        for item in part.content:
            data = item.data if isinstance(item, BinaryContent) else None
            if pdf := next((each for each in pdfs if each.data == data), None):
                items.append(f"[The PDF {pdf.name}]")
                pages.append((Place(pdf.name, 1, page_count(pdf.data), True), ""))
                for number, text in enumerate(pdf.pdf_text.split("\f") if pdf.pdf_text else (), 1):
                    if text.strip():
                        pages.append((Place(pdf.name, number, number, True), text))
            items.append(item)
        return replace(part, content=items)

    return with_changed(messages, UserPromptPart, named), pages


def _whole_files(prompt: str) -> Iterator[tuple[Place, str]]:
    _, *pieces = _FILE.split(prompt)
    for name, rest in zip(pieces[::2], pieces[1::2], strict=True):
        text = (rest.rpartition("\n</file>")[0] or rest).partition(GAP)[0]
        if _PAGE.match(text):
            _, *pages = _PAGE.split(text)
            for number, page in zip(map(int, pages[::2]), pages[1::2], strict=True):
                yield Place(name, number, number, True), page
        else:
            yield Place(name, 1, text.rstrip().count("\n") + 1, False), text


def _in_result(result: ToolReturnPart) -> Iterator[tuple[Place, str]]:
    """A result may have been cut or cleared to fit, so only what is still in it counts."""
    if not (isinstance(result.metadata, dict) and PLACES in result.metadata):
        return
    pieces = _CUT.split(result.model_response_str())
    for place in (Place(*each) for each in result.metadata[PLACES]):
        for piece in pieces:
            for text in piece.split(f"[{place}]\n")[1:]:
                if place.is_paged:
                    yield place, text.partition("\n\n[")[0]
                else:
                    lines = text.split("\n")[: place.last - place.first + 1]
                    yield replace(place, last=place.first + len(lines) - 1), "\n".join(lines)
