"""A chat as a Markdown document. Replies are Markdown already; all else is kept literal."""

import re
from collections.abc import Iterable

from greenbook.core.logbook.store import ChatInfo
from greenbook.core.text.markdown import fenced
from greenbook.core.turn import Ending, Turn, local_time


def to_markdown(chat: ChatInfo, turns: Iterable[Turn]) -> str:
    blocks = [f"# {_escaped(chat.title or chat.label)}"]
    if chat.system:
        blocks += ["## System", fenced(chat.system, "text")]
    for turn in turns:
        if turn.question is not None:
            blocks += [f"## User, {local_time(turn.asked_at)}", fenced(turn.question, "text")]
        for file in turn.attachments:
            blocks.append(f"*Attached: {_escaped(file.label)}*")
            blocks += [fenced(file.text, "text")] if file.text else []
        if turn.reply:
            blocks += ["## Assistant", _closed(turn.reply)]
        if turn.ending is not Ending.COMPLETE:
            blocks.append(f"*({turn.ending.label})*")
    return "\n\n".join(blocks)


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#~|]", r"\\\g<0>", " ".join(text.split()))


def _closed(reply: str) -> str:
    """Close a code block that the reply left open, or it would swallow the later turns."""
    opened = indent = ""
    for spaces, fence, rest in re.findall(r"^( {0,3})(`{3,}|~{3,})(.*)", reply, re.MULTILINE):
        if not opened and not (fence[0] == "`" and "`" in rest):
            opened, indent = fence, spaces
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{reply}\n{indent}{opened}" if opened else reply
