"""Exports a chat as JSON, Markdown or an HTML page."""

from base64 import b64encode
from collections.abc import Iterable

from greenbook.core.logbook.store import ChatInfo
from greenbook.core.text.html import as_text, from_markdown, page
from greenbook.core.text.printable import printable, printable_json
from greenbook.core.turn import Attachment, Ending, Turn, local_time

FORMAT_OF_SUFFIX = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".json": "json"}
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_STYLE = """
section { margin: 1.5rem 0 } header b { color: var(--accent) }
header + div > :first-child { margin-top: .3rem }
.typed { white-space: pre-wrap; tab-size: 4; margin-top: .3rem; padding: .6rem .9rem;
  background: var(--panel); border-left: 3px solid var(--accent); border-radius: 4px }
"""


def exported(chat: ChatInfo, turns: list[Turn], kind: str) -> str:
    if kind == "json":
        from greenbook.core.logbook.exchange.messages import to_document

        return printable_json(to_document(chat, turns))
    if kind == "markdown":
        from greenbook.core.logbook.exchange.markdown import to_markdown

        return printable(to_markdown(chat, turns))
    return _chat_page(chat, turns)


def _chat_page(chat: ChatInfo, turns: Iterable[Turn]) -> str:
    parts = [_section("System", "", _typed(chat.system))] if chat.system else []
    for turn in turns:
        if turn.question is not None:
            body = _typed(turn.question) + "".join(map(_attachment, turn.attachments))
            parts.append(_section("User", local_time(turn.asked_at), body))
        if turn.reply:
            body = f'<div dir="auto">{from_markdown(turn.reply)}</div>'
            parts.append(_section("Assistant", turn.model, body))
        if turn.ending is not Ending.COMPLETE:
            parts.append(f'<p class="faint">[{turn.ending.label}] {as_text(turn.reason)}</p>')
    return page(chat.title or chat.label, "\n".join(parts), _STYLE)


def _section(speaker: str, detail: str, body: str) -> str:
    header = f'<header class="faint"><b>{speaker}</b> {as_text(detail)}</header>'
    return f"<section>{header}{body}</section>"


def _typed(text: str) -> str:
    return f'<div class="typed" dir="auto">{as_text(text)}</div>'


def _attachment(file: Attachment) -> str:
    label = f"Attached: {as_text(file.label)}"
    if file.media_type in _PICTURES:
        data = b64encode(file.data).decode()
        return f'<p><img alt="{label}" src="data:{file.media_type};base64,{data}"></p>'
    if (text := file.text) is None:
        return f'<p class="faint">{label}</p>'
    return f'<details><summary class="faint">{label}</summary><pre>{as_text(text)}</pre></details>'
