"""Notes on a text that is too long for one request: taken part by part, then merged to fit."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil

from greenbook.core.documents.attached import AttachedDocuments
from greenbook.core.documents.citations import Place
from greenbook.core.errors import InputError, ModelError
from greenbook.core.host import current_host
from greenbook.core.logbook.quoting import FRAME_TOKENS, framed
from greenbook.core.text.tokens import estimate_tokens

# A model overlooks more of a longer text, whatever its window.
_MAX_PART_TOKENS, _MAX_NOTES_TOKENS = 24_000, 48_000
_MAX_MERGED_TOKENS = 4000  # the notes that one reply is asked for, within any model's output limit
_EXCERPT_TOKENS = 300  # each has a heading, so this is how closely a note can cite
_MAX_HALVINGS, _MAX_FAILURES_IN_A_ROW, _BAR_CELLS = 3, 4, 20
_NOTHING = "NONE"
# Small models write it once for each heading, or after their notes.
_NOTHING_LINE = re.compile(rf"^[^\w\n]*{_NOTHING}[^\w\[\n]*(?:\[.*\][^\w\n]*)?$\n?", re.MULTILINE)
_TAKE_NOTES = (
    "The question is about a long text, of which this is one part. It will be answered from notes "
    "alone. Note all that this part adds to the answer, one point a line, with exact names, dates "
    "and numbers. End each line with its place in square brackets, as the heading above the text "
    "gives it. Aim for at most {words} words, but go over that rather than leave out something "
    f"that the question asks for. If this part adds nothing, write only {_NOTHING}."
)
_MERGE = (
    "The question will be answered from these notes, but they are too long. Rewrite them in at "
    "most {words} words, one point a line. Cut repeats and wording first. Keep each item that the "
    "question asks for, with its place in square brackets."
)


class RequestFailed(ModelError):
    def __init__(self, reason: str, *, is_too_long: bool) -> None:
        super().__init__(reason)
        self.is_too_long = is_too_long


@dataclass(frozen=True)
class Piece:
    """An excerpt or a note, with the places that it stands for."""

    text: str
    places: tuple[Place, ...]
    tokens: int

    @classmethod
    def of(cls, text: str, places: Iterable[Place]) -> "Piece":
        return cls(text, tuple(places), estimate_tokens(text) + 2)


@dataclass(frozen=True)
class ReadingPlan:
    question: str
    parts: list[list[Piece]]
    part_tokens: int  # the most text in one request
    notes_tokens: int  # the room for notes in the request for the answer
    missing: list[str]  # attachments whose text is no longer stored

    @classmethod
    def of(cls, documents: AttachedDocuments, question: str, window: int) -> "ReadingPlan":
        free = window * 5 // 8 - _prompt_tokens(question)
        size, room = min(free, _MAX_PART_TOKENS), min(free * 3 // 5, _MAX_NOTES_TOKENS)
        if size < _EXCERPT_TOKENS:
            raise InputError(
                "The question leaves no room for the text in the model's context window. Shorten "
                "it, or use a model with a larger window."
            )
        excerpts = (
            Piece.of(each.quoted, [each.place])
            for name in documents.sizes
            for each in documents.read(name, _EXCERPT_TOKENS)
        )
        missing = [file.name for file in documents.missing]
        return cls(question, list(_batches(excerpts, size)), size, room, missing)

    @property
    def note_tokens(self) -> int:
        """The length that each part's notes should aim for."""
        return min(max(self.notes_tokens // max(len(self.parts), 1), 300), 2000)

    def estimate(self) -> tuple[int, int, int]:
        """Return the requests, and the tokens in and out, with the merging and the answer."""
        requests, left = len(self.parts), len(self.parts) * self.note_tokens
        sent, received = sum(map(_tokens, self.parts)), left
        while left > self.notes_tokens:
            merged = self.merged_size(left)
            requests += ceil(max(left / self.part_tokens, merged / _MAX_MERGED_TOKENS))
            sent, received, left = sent + left, received + merged, merged
        sent += left + (requests + 1) * _prompt_tokens(self.question)
        return requests + 1, sent, received + self.note_tokens

    def merged_size(self, tokens: int) -> int:
        """What one round should bring the notes down to: enough to fit, or else by two thirds."""
        return max(self.notes_tokens * 4 // 5, tokens // 3)


class NoteTaker:
    """`ask` sends one request. It raises `RequestFailed` unless the reply is whole."""

    def __init__(
        self, plan: ReadingPlan, ask: Callable[[str], Awaitable[str]], at_once: int
    ) -> None:
        self._plan, self._ask, self._at_once = plan, ask, at_once
        self._failures_in_a_row = 0
        self.places_read: list[Place] = []
        # These are for both the user and the model.
        self.caveats = [f"{name} can no longer be read. Attach it again." for name in plan.missing]
        self.has_gaps = bool(plan.missing)  # whether some text has no part in the notes

    async def notes(self) -> str:
        plan = self._plan
        notes = await self._round("Reading", plan.parts, self._read)
        if not self.places_read:
            raise ModelError("No part of the text could be read, so there is no answer.")
        if _tokens(notes) > plan.notes_tokens:
            self.caveats.append(
                "The notes were shortened to fit the context window, so details, or items of a "
                "long list, may be missing."
            )
        while (size := _tokens(notes)) > plan.notes_tokens:
            notes = await self._merged(notes, plan.merged_size(size) / size)
            if _tokens(notes) > size * 0.9:  # more rounds would cost much, and gain little
                break
        left_out: list[Piece] = []
        while _tokens(notes) > plan.notes_tokens:
            left_out.insert(0, notes.pop())
        if left_out:
            self.has_gaps = True
            self.caveats.append(f"The notes on this did not fit: {_described(left_out)}.")
        return "\n".join(each.text for each in notes)

    async def _read(self, part: list[Piece], halvings: int = 0) -> list[Piece]:
        try:
            note = await self._note(part, _TAKE_NOTES, self._plan.note_tokens)
        except RequestFailed as error:
            if error.is_too_long and len(part) > 1 and halvings < _MAX_HALVINGS:
                halves = part[: len(part) // 2], part[len(part) // 2 :]
                return [note for half in halves for note in await self._read(half, halvings + 1)]
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= _MAX_FAILURES_IN_A_ROW:
                raise ModelError(f"The reading stopped, as parts kept failing. {error}") from error
            self.has_gaps = True
            self.caveats.append(f"This was not read: {_described(part)}. {error}")
            return []
        self._failures_in_a_row = 0
        self.places_read += note.places
        text = _NOTHING_LINE.sub("", note.text).strip()
        return [] if text.strip(".*").upper() in ("", _NOTHING) else [Piece.of(text, note.places)]

    async def _merged(self, notes: list[Piece], share: float) -> list[Piece]:
        async def merge(batch: list[Piece]) -> list[Piece]:
            try:
                return [await self._note(batch, _MERGE, int(_tokens(batch) * share))]
            except RequestFailed:
                return batch

        batches = list(
            _batches(notes, min(self._plan.part_tokens, int(_MAX_MERGED_TOKENS / share)))
        )
        return await self._round("Merging the notes in", batches, merge)

    async def _note(self, pieces: list[Piece], task: str, tokens: int) -> Piece:
        text = framed("One part of the whole", "\n\n".join(each.text for each in pieces), "text")
        prompt = f"{text}\n\nQuestion: {self._plan.question}\n\n{task.format(words=tokens // 2)}"
        try:
            reply = await self._ask(prompt)
        except RequestFailed as error:
            if error.is_too_long:
                raise
            reply = await self._ask(prompt)
        return Piece.of(reply.strip(), (place for each in pieces for place in each.places))

    async def _round(
        self,
        doing: str,
        batches: Sequence[list[Piece]],
        work: Callable[[list[Piece]], Awaitable[list[Piece]]],
    ) -> list[Piece]:
        waiting, done = enumerate(batches), dict[int, list[Piece]]()

        async def worker() -> None:
            for number, batch in waiting:
                _show_progress(doing, len(done), len(batches))
                done[number] = await work(batch)
                _show_progress(doing, len(done), len(batches))

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self._at_once):
                    group.create_task(worker())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            current_host.get().progress("")
        return [note for number in sorted(done) for note in done[number]]


def _show_progress(doing: str, done: int, total: int) -> None:
    """The text changes only with the bar, since in a pipe each change is a line."""
    cells = done * _BAR_CELLS // total
    bar = f"[{'#' * cells:.<{_BAR_CELLS}}] {cells * 100 // _BAR_CELLS}%"
    current_host.get().progress(f"{doing} {total:,} part{'s' * (total != 1)} {bar}")


def _batches(pieces: Iterable[Piece], max_tokens: int) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    used = 0
    for piece in pieces:
        if batch and used + piece.tokens > max_tokens:
            yield batch
            batch, used = [], 0
        batch.append(piece)
        used += piece.tokens
    if batch:
        yield batch


def _described(pieces: Sequence[Piece]) -> str:
    """Name the stretch of text. It has no square brackets, as it is not to be cited."""
    first, last = pieces[0].places[0], pieces[-1].places[-1]
    if first.name == last.name:
        return str(replace(first, last=last.last))
    return f"from {replace(first, last=first.first)} to {replace(last, first=last.last)}"


def _tokens(pieces: Sequence[Piece]) -> int:
    return sum(each.tokens for each in pieces)


def _prompt_tokens(question: str) -> int:
    return FRAME_TOKENS + estimate_tokens(f"{question} {_TAKE_NOTES}")
