"""A conversation from ChatGPT's data export: a tree of messages, with the current one named."""

from dataclasses import replace
from typing import Any

from greenbook.core.decoding import storable
from greenbook.logbook.exchange.messages import ImportedChat, from_messages, iso_time


def from_conversation(conversation: dict[str, Any], source: str) -> ImportedChat:
    nodes = conversation["mapping"]
    parents = {node.get("parent") for node in nodes.values()}
    leaves = [key for key in nodes if key not in parents]
    current = conversation.get("current_node")
    if current not in nodes:
        current = leaves[-1] if leaves else None
    chat = from_messages(_path(nodes, current), source)
    others = (from_messages(_path(nodes, leaf), source) for leaf in leaves if leaf != current)
    key = conversation.get("conversation_id") or conversation.get("id")
    return replace(
        chat,
        title=storable(conversation.get("title") or ""),
        started_at=iso_time(conversation.get("create_time")) or chat.started_at,
        source_id=storable(f"chatgpt:{key}") if key else "",
        other_branches=tuple(other.turns for other in others),
    )


def _path(nodes: dict[str, Any], key: str | None) -> list[dict[str, Any]]:
    path: dict[str, Any] = {}
    while key is not None and key in nodes:
        if key in path:
            raise ValueError(f"message {key} is its own ancestor")
        path[key], key = nodes[key].get("message"), nodes[key].get("parent")
    return [shown for message in reversed(path.values()) if message and (shown := _shown(message))]


def _shown(message: dict[str, Any]) -> dict[str, Any] | None:
    content = message.get("content") or {}
    is_hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
    if is_hidden or content.get("parts") in ([], [""]):
        return None
    is_speech = "parts" in content and message.get("recipient") in (None, "all")
    return {
        "role": message["author"]["role"] if is_speech else "tool",
        "content": content.get("parts"),
        "created_at": message.get("create_time"),
    }
