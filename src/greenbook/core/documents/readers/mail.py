"""The text of an email (.eml), with its attachments and forwarded messages."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from email import message_from_bytes, policy
from email.errors import MessageError
from email.message import Message
from typing import TYPE_CHECKING, cast

from greenbook.core.attachment import Attachment
from greenbook.core.documents.readers.html import declared_text, html_source, html_text, web_codec
from greenbook.core.documents.readers.unread import unread
from greenbook.core.errors import InputError
from greenbook.core.records import dataclass
from greenbook.core.text.decoding import decode_text, from_system, is_marked

if TYPE_CHECKING:
    from greenbook.core.text.decoding import Tell

_HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")


@dataclass(frozen=True)
class _Mail:
    name: str
    read: Callable[[str, bytes, Tell | None], Attachment]
    tell: Tell | None


def mail_text(
    data: bytes, name: str, read: Callable[[str, bytes, Tell | None], Attachment], tell: Tell | None
) -> str:
    """`read` reads an attached file. `tell` hears of a part whose charset had to be guessed."""
    if is_marked(data):  # an editor saved it
        data = decode_text(data, name).encode()
    try:
        message = message_from_bytes(data.lstrip(), policy=policy.default)
        return "\n\n".join(filter(None, _message(message, _Mail(name, read, tell))))
    except (MessageError, RecursionError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{name} is a damaged email. Save it again, or as text.") from error


def _message(message: Message, mail: _Mail) -> Iterator[str]:
    lines = (
        f"{key}: {policy.default.header_factory('text', from_system(' '.join(raw.split())))}"
        for key in _HEADERS
        for found, raw in message.raw_items()  # as written: the parser of addresses drops bad ones
        if found.lower() == key.lower()
    )
    yield from_system("\n".join(lines))
    yield from _part(message, mail)


def _part(part: Message, mail: _Mail) -> Iterator[str]:
    kind = part.get_content_type()
    if not part.is_multipart():
        yield _leaf(part, mail)
        return
    children = cast("list[Message]", part.get_payload())
    if kind in ("message/rfc822", "message/global"):
        yield "[Forwarded message]"
        yield from _message(children[0], mail)
        yield "[End of forwarded message]"
    elif kind.startswith("message/"):  # a report on delivery, which is all headers
        yield from_system("\n".join(f"{k}: {v}" for each in children for k, v in each.raw_items()))
    elif kind == "multipart/alternative":  # the last is what a mail program shows
        invitations = [each for each in children if each.get_content_type() == "text/calendar"]
        bodies = (each for each in reversed(children) if each not in invitations)
        texts = ("\n\n".join(filter(None, _part(each, mail))) for each in bodies)
        yield next(filter(None, texts), "")
        yield from (_leaf(each, mail) for each in invitations)
    else:
        for child in children:
            is_inline = kind == "multipart/related" and child.get_content_maintype() == "image"
            if not (is_inline and child["Content-ID"]):  # the body has a mark in its place
                yield from _part(child, mail)


def _leaf(part: Message, mail: _Mail) -> str:
    data, charset = cast("bytes", part.get_payload(decode=True)), part.get_content_charset("")
    file, text = from_system(part.get_filename("")), None
    name, tell = mail.name, None if charset else mail.tell
    with suppress(InputError):
        if part.get_content_type() == "text/html":
            text = html_text(html_source(data, name, tell, charset), name)
        elif part.get_content_maintype() in ("text", "multipart") and (charset or not file):
            text = declared_text(data, name, tell, web_codec(charset)).strip()
        else:
            text = mail.read(file, data, tell and (lambda _, said: tell(name, said))).as_prompt()
    if text is None:
        return f"{unread('an attachment')} {file or part.get_content_type()}"
    return f"[Attachment: {file}]\n{text}" if file else text
