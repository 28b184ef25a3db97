"""aichat's saved sessions, and its log of single questions, messages.md."""

import re

import yaml

from greenbook.core.errors import InputError
from greenbook.core.logbook.exchange.messages import ImportedChat, from_messages

_HEADING = re.compile(r"^# CHAT: .*\[(\d{4}-\d\d-\d\dT[^\]\n]+)\].*\n", re.MULTILINE)
_RULE = re.compile(r"\n-{8}[ \t]*(?:\n|$)")


def from_session(text: str, source: str) -> ImportedChat:
    try:
        session = yaml.load(text, yaml.BaseLoader)  # every value stays text, "yes" and "1.0" too
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error
    earlier, messages = session.get("compressed_messages") or [], session["messages"]
    if earlier:
        # Each compression adds a summary as a system message. The turns themselves are all here.
        rest = [*earlier[1:], *messages]
        messages = [earlier[0], *(message for message in rest if message["role"] != "system")]
    return from_messages(messages, source)


def from_log(text: str, source: str) -> list[ImportedChat]:
    """Make a chat of each entry.

    The format escapes nothing, so the first rule ends the question.
    """
    pieces = _HEADING.split(text)
    chats = []
    for moment, entry in zip(pieces[1::2], pieces[2::2], strict=True):
        parts = _RULE.split(entry.rstrip().removesuffix("\n--------"), maxsplit=1)
        if len(parts) < 2:
            raise InputError(f"The entry of {moment} in {source} has no reply. Fix or remove it.")
        messages = [
            {"role": role, "content": content, "created_at": moment}
            for role, content in zip(("user", "assistant"), parts, strict=True)
        ]
        chats.append(from_messages(messages, source))
    return chats
