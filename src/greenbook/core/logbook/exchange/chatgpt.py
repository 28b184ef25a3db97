"""A conversation from ChatGPT's data export: a tree of messages, with the current one named."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from greenbook.core.logbook.exchange.messages import ImportedChat, from_tree, iso_time
from greenbook.core.text.decoding import storable

SOURCE_PREFIX = "chatgpt:"

# A marker is U+E200, a kind and its arguments with U+E202 between them, and U+E201. U+E203 to
# U+E206 enclose the passage that is cited. Older replies cite in the form 【3†source】.
_MARKER = re.compile(
    "(?P<space> ?)(?:\ue200(?P<body>[^\ue200\ue201]*)\ue201|【[\\d:]+†[^【】\n]*】)|[\ue203-\ue206]"
)


def from_conversation(conversation: dict[str, Any], source: str) -> ImportedChat:
    nodes = {
        key: (node.get("parent"), _as_message(node["message"]) if node.get("message") else None)
        for key, node in conversation["mapping"].items()
    }
    chat = from_tree(nodes, conversation.get("current_node"), source)
    key = conversation.get("conversation_id") or conversation.get("id")
    return replace(
        chat,
        title=storable(conversation.get("title") or ""),
        started_at=iso_time(conversation.get("create_time")) or chat.started_at,
        source_id=storable(f"{SOURCE_PREFIX}{key}") if key else "",
    )


def without_markers(reply: str) -> str:
    """Drop citations and widgets. A marker that stands for a name or a link leaves its words."""
    return _MARKER.sub(_words_of, reply)


def _words_of(marker: re.Match[str]) -> str:
    kind, *arguments = (marker["body"] or "").split("\ue202")
    if kind.endswith("entity") and arguments:
        with suppress(ValueError, LookupError, TypeError):
            return f"{marker['space']}{json.loads(arguments[0], strict=False)[1]}"
        return f"{marker['space']}{arguments[0]}"
    if kind in ("url", "link_title", "video") and arguments:
        return f"{marker['space']}{arguments[0]}"
    is_before_a_word = marker.string[marker.end() : marker.end() + 1].isalnum()
    return marker["space"] or "" if is_before_a_word else ""


def _as_message(message: dict[str, Any]) -> dict[str, Any] | None:
    content = message.get("content") or {}
    parts = content.get("parts")
    is_hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
    if is_hidden or parts in ([], [""]):
        return None
    is_speech = "parts" in content and message.get("recipient") in (None, "all")
    role = message["author"]["role"] if is_speech else "tool"
    if role == "assistant" and isinstance(parts, list):
        parts = [without_markers(part) if isinstance(part, str) else part for part in parts]
    return {"role": role, "content": parts, "created_at": message.get("create_time")}
