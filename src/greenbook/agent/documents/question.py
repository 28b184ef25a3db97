"""The turn in progress, and the form in which its attachments are sent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelMessage, ModelRequest, UserPromptPart

from greenbook.agent.documents.attachments import as_passages, as_text, is_pdf, pdfs_as_text
from greenbook.agent.documents.refit import RefittedBranch
from greenbook.agent.messages.sizes import MIN_PAGE_TOKENS, cannot_fit, pdf_pages
from greenbook.agent.messages.turns import prompt_of
from greenbook.core.attachment import Attachment, SentAs, some_names
from greenbook.core.documents.readers.pdf import pdf_text
from greenbook.core.documents.readers.unread import unread_notice, unread_parts
from greenbook.core.errors import InputError
from greenbook.core.host import current_host
from greenbook.core.logbook.branch import IndexedTurns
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
    earlier_turns: Sequence[Turn] = ()
    is_partly_unread: bool = False  # whether a reading of the whole missed some text
    _is_fitted: bool = False
    _given_notices: set[str] = field(default_factory=set)

    @classmethod
    def following(cls, earlier: Sequence[Turn], turn: Turn) -> "CurrentQuestion":
        if isinstance(earlier, RefittedBranch):
            with_files, last = earlier.refitted_turns, earlier.last_question()
            follows_files = bool(earlier.with_attachments())
        else:
            with_files, last = list(earlier), (earlier[-1].question or "") if earlier else ""
            follows_files = any(each.attachments for each in earlier)
        files = _files_of(with_files)
        pdfs = tuple(filter(is_pdf, files))
        return cls(turn, turn, last, _searched(files), pdfs, follows_files, earlier)

    @property
    def has_files(self) -> bool:
        return bool(self.asked.attachments) or self.follows_files

    def every_text(self) -> tuple[Attachment, ...]:
        """What a reading of the whole covers. Any earlier file may be out of the window."""
        turns = self.earlier_turns
        if isinstance(turns, IndexedTurns):
            turns = [turns.turn(number) for number, *_ in turns.with_attachments()]
        texts = (file for file in map(as_text, _files_of(turns)) if not file.is_media)
        return (*texts, *_searched(self.sent.attachments))

    @property
    def whole_pdfs(self) -> tuple[Attachment, ...]:
        return (*self.earlier_pdfs, *filter(is_pdf, self.sent.attachments))

    @property
    def searched_files(self) -> tuple[Attachment, ...]:
        return (*self.earlier_files, *_searched(self.sent.attachments))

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
        if not takes_pdfs and (scans := [f for f in self.sent.attachments if is_pdf(f)]):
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


def _notices(files: Sequence[Attachment], *, read_whole: bool) -> list[str]:
    notices = []
    if texts := [file for file in files if file.sent_as is SentAs.TEXT]:
        notices.append(f"The model gets the text of {some_names(texts, 3)}, without any pictures.")
    if (searched := _searched(files)) and not read_whole:
        notices.append(
            f"Too long to send whole: {some_names(searched, 3)}. The model sees only the passages "
            "that match each question, which /context lists. To count or to summarise, have it "
            "read all of it with --whole or /whole."
        )
    read = (file for file in files if not file.is_media)
    if unread := unread_notice({f.name: unread_parts(f.pdf_text or f.text or "") for f in read}):
        notices.append(unread)
    return notices


def _files_of(turns: Iterable[Turn]) -> list[Attachment]:
    return [file for turn in turns if not turn.is_unanswered for file in turn.attachments]


def _searched(files: Iterable[Attachment]) -> tuple[Attachment, ...]:
    return tuple(file for file in files if file.sent_as is SentAs.PASSAGES)
