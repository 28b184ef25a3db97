"""Choosing how a turn's attachments are sent: whole, as a PDF's text, or as passages."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelMessage, ModelRequest, UserPromptPart

from greenbook.agent.messages.sizes import MIN_PAGE_TOKENS, pdf_pages
from greenbook.agent.messages.turns import prompt_of
from greenbook.agent.window.overflow import cannot_fit
from greenbook.core.attachment import PDF, Attachment, SentAs, some_names
from greenbook.core.documents.citations import Place
from greenbook.core.documents.readers.pdf import pdf_text
from greenbook.core.documents.readers.unread import unread_notice, unread_parts
from greenbook.core.errors import InputError
from greenbook.core.host import current_host
from greenbook.core.turn import Turn

_NO_TURN = Turn(None)  # for a run that was not started by a `Chat`


@dataclass
class CurrentQuestion:
    """The turn in progress, as it was `asked`, and with its attachments as they are `sent`."""

    asked: Turn = _NO_TURN
    sent: Turn = _NO_TURN
    earlier: str = ""  # the question before this one
    earlier_files: tuple[Attachment, ...] = ()  # earlier turns' files that are searched
    earlier_pdfs: tuple[Attachment, ...] = ()  # those that are sent whole
    follows_files: bool = False  # whether any earlier turn has an attachment
    places_sent: set[Place] = field(default_factory=set)  # what the reply may cite
    is_partly_unread: bool = False  # whether a reading of the whole missed some text
    _is_fitted: bool = False
    _given_notices: set[str] = field(default_factory=set)

    @classmethod
    def following(
        cls, turn: Turn, earlier_turns: Iterable[Turn], earlier: str, *, follows_files: bool
    ) -> "CurrentQuestion":
        answered = [each for each in earlier_turns if not each.is_unanswered]
        files = tuple(file for each in answered for file in _searched(each))
        pdfs = tuple(file for each in answered for file in each.attachments if _is_pdf(file))
        return cls(turn, turn, earlier, files, pdfs, follows_files)

    @property
    def whole_pdfs(self) -> tuple[Attachment, ...]:
        return (*self.earlier_pdfs, *filter(_is_pdf, self.sent.attachments))

    @property
    def searched_files(self) -> tuple[Attachment, ...]:
        return (*self.earlier_files, *_searched(self.sent))

    def fit(self, window: int | None, *, takes_pdfs: bool) -> None:
        if self._is_fitted:
            return
        self._is_fitted = True
        pages = pdf_pages([ModelRequest([UserPromptPart(prompt_of(self.sent))])])
        room = max(window - pages * MIN_PAGE_TOKENS, 0) if window else None
        if pages and (not takes_pdfs or room == 0 or (room and cannot_fit(self.sent.prompt, room))):
            self._change_to(pdfs_as_text(self.sent))
        if window and cannot_fit(self.sent.prompt, window):
            self._change_to(as_passages(self.sent, window))
        if not takes_pdfs and (scans := [f for f in self.sent.attachments if _is_pdf(f)]):
            pdf_text(scans[0].data, scans[0].name)  # raises if it is locked or damaged, not a scan
            raise InputError(
                f"The model '{self.sent.model}' cannot take PDFs, and no text could be read from "
                f"{some_names(scans, 3)}, so nothing was sent. Run OCR on it, or choose another "
                "model."
            )

    def try_smaller(self) -> bool:
        """Switches to a smaller form of the attachments. Returns False if there is none."""
        return self._change_to(pdfs_as_text(self.sent)) or self._change_to(
            as_passages(self.sent, 0)
        )

    def try_without_pdfs(self, error: Exception) -> bool:
        """Sends PDFs as text after any refusal, since each server words that one differently."""
        is_refusal = isinstance(error, ModelHTTPError) and error.status_code in (400, 415, 422)
        return is_refusal and self._change_to(pdfs_as_text(self.sent))

    def in_sent_form(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        """Puts the question's sent form in the messages, even where a bot has added text to it."""
        request, *rest = messages
        part, old, new = request.parts[0], self.asked, self.sent
        if new is old or not (
            isinstance(request, ModelRequest) and isinstance(part, UserPromptPart)
        ):
            return messages
        if part.content == prompt_of(old):
            part = replace(part, content=prompt_of(new))
        elif isinstance(part.content, str) and isinstance(prompt_of(old), str):
            part = replace(part, content=part.content.replace(old.prompt, new.prompt))
        return [replace(request, parts=[part, *request.parts[1:]]), *rest]

    def tell_user(self, *, read_whole: bool) -> None:
        """Tells the user, once, that the model does not see all of a file."""
        for notice in _notices(self.sent.attachments, read_whole=read_whole):
            if notice not in self._given_notices:
                self._given_notices.add(notice)
                current_host.get().notice(notice)

    def _change_to(self, turn: Turn) -> bool:
        has_changed = turn != self.sent
        self.sent = turn if has_changed else self.sent
        return has_changed


def as_attached(turn: Turn) -> Turn:
    """Resets how the files are sent, so that a repeated question is fitted to its new model."""
    files = tuple(replace(file, sent_as=SentAs.WHOLE) for file in turn.attachments)
    return replace(turn, attachments=files)


def pdfs_as_text(turn: Turn) -> Turn:
    """A PDF with no text in it stays as it is."""
    return replace(turn, attachments=tuple(map(_as_text, turn.attachments)))


def as_passages(turn: Turn, window: int) -> Turn:
    """Small files beside large ones are still sent whole, if together they take little room."""
    sizes = {
        index: len((file.pdf_text or "").encode() or file.data)
        for index, file in enumerate(turn.attachments)
        if not file.is_media and file.sent_as is not SentAs.PASSAGES
    }
    small = {index for index, size in sizes.items() if size < window // 2}
    if sum(sizes[index] for index in small) > window // 2:  # an eighth of it, in tokens
        small.clear()
    files = tuple(
        replace(file, sent_as=SentAs.PASSAGES) if index in sizes and index not in small else file
        for index, file in enumerate(turn.attachments)
    )
    return replace(turn, attachments=files)


def _notices(files: Sequence[Attachment], *, read_whole: bool) -> list[str]:
    notices = []
    if texts := [file for file in files if file.sent_as is SentAs.TEXT]:
        notices.append(f"The model gets the text of {some_names(texts, 3)}, without any pictures.")
    searched = [file for file in files if file.sent_as is SentAs.PASSAGES]
    if searched and not read_whole:
        notices.append(
            f"Too long to send whole: {some_names(searched, 3)}. The model sees only the passages "
            "that match each question, which /context lists. To count or to summarise, have it "
            "read all of it with --whole or /whole."
        )
    read = (file for file in files if not file.is_media)
    if unread := unread_notice({f.name: unread_parts(f.pdf_text or f.text or "") for f in read}):
        notices.append(unread)
    return notices


def _as_text(file: Attachment) -> Attachment:
    if not _is_pdf(file):
        return file
    text = file.pdf_text
    if text is None:
        with suppress(InputError):
            text = pdf_text(file.data, file.name)
    return replace(file, pdf_text=text, sent_as=SentAs.TEXT) if text else file


def _is_pdf(file: Attachment) -> bool:
    return file.is_media and file.media_type == PDF


def _searched(turn: Turn) -> list[Attachment]:
    return [file for file in turn.attachments if file.sent_as is SentAs.PASSAGES]
