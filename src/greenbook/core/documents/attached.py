"""The documents that a chat has attached, as one thing to list, search and read."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache

from greenbook.core.attachment import STORED_FILES, Attachment
from greenbook.core.documents.index import Document, Index, Indexed
from greenbook.core.documents.passages import Passage
from greenbook.core.documents.quoting import Excerpt, excerpts, place_of
from greenbook.core.documents.ranking import Corpus
from greenbook.core.documents.store import DocumentStore, Reference, StoreError, store_file
from greenbook.core.text.tokens import estimate_tokens


class AttachedDocuments:
    """`missing` are attachments whose text the store no longer has."""

    def __init__(self, parts: Sequence[Indexed], missing: Sequence[Attachment] = ()) -> None:
        self.missing, self._parts = missing, parts
        self._by_name = {
            name: (index, document)
            for index, members in parts
            for name, document in members.items()
        }

    @property
    def sizes(self) -> dict[str, int]:
        """The bytes of each document's text, in the order of their names."""
        return {name: self._by_name[name][1].size for name in sorted(self._by_name)}

    def search(self, question: str, earlier_question: str, max_tokens: int) -> list[Excerpt]:
        return excerpts(Corpus(self._parts), question, earlier_question, max_tokens)

    def matching(self, query: str, max_tokens: int) -> list[Excerpt]:
        """Like `search`, but room that the matches leave is not filled with other text."""
        return excerpts(Corpus(self._parts), query, "", max_tokens, fill=False)

    def end(self, name: str) -> str:
        """The document's last line or page, such as "page 12"."""
        index, document = self._by_name[name]
        last = index.passage(document.passage_ids[-1]) if document.passages else Passage("", 0)
        place = place_of(name, last.start, last.text, is_paged=document.is_paged)
        return f"{'page' if place.is_paged else 'line'} {place.last}"

    def read(
        self, name: str, max_tokens: int, first: int = 1, last: int | None = None
    ) -> Iterator[Excerpt]:
        """Yield these lines or pages in order, in excerpts that fit `max_tokens` when quoted.

        An excerpt holds at least one passage, and at most one page.
        """
        is_paged = self._by_name[name][1].is_paged
        room = max_tokens - estimate_tokens(name) - 16
        run: list[Passage] = []
        used = 0
        for passage in self._passages(name, first, last):
            cost = estimate_tokens(passage.text) + 1
            if run and (used + cost > room or (is_paged and passage.start != run[0].start)):
                yield from _joined(name, run, is_paged=is_paged)
                run, used = [], 0
            run.append(passage)
            used += cost
        yield from _joined(name, run, is_paged=is_paged)

    def _passages(self, name: str, first: int, last: int | None) -> Iterator[Passage]:
        index, document = self._by_name[name]
        ids = document.passage_ids
        after = bisect_left(ids, first, key=lambda each: index.passage(each).start)
        for passage in map(index.passage, ids[max(after - (not document.is_paged), 0) :]):
            if last is not None and passage.start > last:
                return
            if document.is_paged:
                yield passage
                continue
            lines, skipped = passage.text.split("\n"), max(first - passage.start, 0)
            stop = None if last is None else last - passage.start + 1
            if text := "\n".join(lines[skipped:stop]):
                yield Passage(text, passage.start + skipped)


@contextmanager
def open_attached(files: Sequence[Attachment], *others: Indexed) -> Iterator[AttachedDocuments]:
    """Of a file that was attached twice, the later version counts.

    This blocks, and what it gives must stay in the thread that opened it.
    """
    with ExitStack() as stack:
        store = None
        if any(file.media_type == STORED_FILES for file in files):
            with suppress(StoreError):
                store = stack.enter_context(DocumentStore.open(store_file()))
        parts, missing = _indexes_of(files, store)
        yield AttachedDocuments([*others, *parts], missing)


def _joined(name: str, run: Sequence[Passage], *, is_paged: bool) -> Iterator[Excerpt]:
    if text := "".join(each.text for each in run).rstrip():
        yield Excerpt(place_of(name, run[0].start, text, is_paged=is_paged), text)


def _indexes_of(
    files: Sequence[Attachment], store: DocumentStore | None
) -> tuple[list[Indexed], list[Attachment]]:
    latest = {_source(file): file for file in files}
    by_name: dict[str, Attachment | Document] = {}
    missing = []
    for file in (file for file in files if latest[_source(file)] is file):
        if file.media_type != STORED_FILES:
            by_name[file.name] = file
        elif store and (members := store.members(Reference.parse(file.data).collection)):
            by_name |= members
        else:
            missing.append(file)
    parts: list[Indexed] = []
    if store and (stored := {n: each for n, each in by_name.items() if isinstance(each, Document)}):
        store.search_only({document.id for document in stored.values()})
        parts.append((store, stored))
    if texts := tuple(each for each in by_name.values() if isinstance(each, Attachment)):
        parts.append(_indexed(texts))
    return parts, missing


def _source(file: Attachment) -> str:
    return Reference.parse(file.data).source if file.media_type == STORED_FILES else file.name


@lru_cache(maxsize=4)
def _indexed(files: tuple[Attachment, ...]) -> Indexed:
    """Files that are kept with their chat are indexed in memory, once for all its turns."""
    index = Index.in_memory()
    return index, {
        file.name: index.add(file.pdf_text or file.text or "", is_paged=file.is_paged)[0]
        for file in files
    }
