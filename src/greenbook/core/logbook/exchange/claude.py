"""A conversation from Claude's data export: a list of messages, which may name their parents."""

from dataclasses import replace
from typing import Any

from greenbook.core.logbook.exchange.messages import ImportedChat, from_tree, iso_time
from greenbook.core.text.decoding import storable


def from_conversation(conversation: dict[str, Any], source: str) -> ImportedChat:
    nodes: dict[Any, tuple[Any, Any]] = {}
    previous = None
    for position, message in enumerate(conversation["chat_messages"]):
        key = message.get("uuid") or position
        nodes[key] = (message.get("parent_message_uuid") or previous, _as_message(message))
        previous = key
    chat = from_tree(nodes, conversation.get("current_leaf_message_uuid"), source)
    chat_id = conversation.get("uuid")
    return replace(
        chat,
        title=storable(conversation.get("name") or ""),
        started_at=iso_time(conversation.get("created_at")) or chat.started_at,
        source_id=storable(f"claude:{chat_id}") if chat_id else "",
    )


def _as_message(message: dict[str, Any]) -> dict[str, Any] | None:
    """Convert a message, or return None if it is empty. A part that is left out becomes None."""
    # Where there are blocks, `text` repeats them with the reasoning and placeholders for tools.
    blocks = message.get("content") or [{"type": "text", "text": message.get("text")}]
    content = [(block.get("text") or "") if block["type"] == "text" else None for block in blocks]
    documents = [file for file in message.get("attachments") or () if file.get("extracted_content")]
    names = {file.get("file_name") for file in documents}
    content += [None for file in message.get("files") or () if file.get("file_name") not in names]
    if not documents and all(part == "" for part in content):
        return None
    return {
        "role": "user" if message["sender"] == "human" else message["sender"],
        "content": content,
        "created_at": message.get("created_at"),
        "attachments": [
            {
                "name": file.get("file_name") or "pasted text",
                "media_type": "text/plain",
                "text": file["extracted_content"],
            }
            for file in documents
        ],
    }
