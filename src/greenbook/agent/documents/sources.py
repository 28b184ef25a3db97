"""What a request may quote besides its own chat: attached documents, and other chats."""

from collections.abc import Sequence
from dataclasses import dataclass

from greenbook.agent.documents.tools import Reach
from greenbook.core.documents.quoting import Excerpt
from greenbook.core.documents.store import store_file
from greenbook.core.host import current_host
from greenbook.core.logbook.other_chats import OtherChats, quoted_chats
from greenbook.core.logbook.quoting import FRAME_TOKENS, framed
from greenbook.core.text.tokens import estimate_tokens

# This text differs in every request, so it is never cached. Passages get a quarter of a large room.
_PASSAGE_TOKENS, _MAX_PASSAGE_TOKENS, _MAX_OTHER_CHAT_TOKENS = 16_000, 48_000, 4000
_SHARE_IN_A_LONG_CHAT = 0.6
_PASSAGES = (
    "Passages from the attached files that match the question. You have not seen the rest. Say so "
    "if you cannot find the answer, or if the question needs a whole that you cannot read"
)
_PASSAGES_FRAME_TOKENS = FRAME_TOKENS + estimate_tokens(_PASSAGES)


@dataclass(frozen=True)
class QuotedSources:
    text: str = ""
    report: str = ""  # for /context
    passages: Sequence[Excerpt] = ()


def quote_sources(
    files: Reach | None,
    other_chats: OtherChats | None,
    questions: tuple[str, str],
    free: int | None,
    history: int,
) -> QuotedSources:
    """`questions` are the new one and the one before it.

    `free` is the room beside the turn in progress. The chat's `history` gives up some of it.
    """
    for_passages = min(max((free or 0) // 4, _PASSAGE_TOKENS), _MAX_PASSAGE_TOKENS)
    room = for_passages + _MAX_OTHER_CHAT_TOKENS
    if free is not None:
        room = min(room, max(free - history, int(free * _SHARE_IN_A_LONG_CHAT)))
    parts = []
    if other_chats:
        max_tokens = min(room // 3 if files else room, _MAX_OTHER_CHAT_TOKENS)
        parts.append(_from_other_chats(other_chats, questions[0], max_tokens))
        room -= estimate_tokens(parts[0].text)
    if files:
        parts.append(_from_files(files, questions, min(room, for_passages)))
    return QuotedSources(
        "\n\n".join(part.text for part in parts if part.text),
        "\n".join(part.report for part in parts),
        parts[-1].passages,
    )


def _from_other_chats(other_chats: OtherChats, question: str, room: int) -> QuotedSources:
    if not (quotes := other_chats.recall(question, room)):
        return QuotedSources(report="Recalled from other chats: nothing matched the question")
    numbers: dict[str, list[str]] = {}
    for each in quotes:
        numbers.setdefault(each.heading, []).append(str(each.number))
    lines = [f"  {heading}: turn {', '.join(turns)}" for heading, turns in numbers.items()]
    return QuotedSources(quoted_chats(quotes), "\n".join(["Recalled from other chats:", *lines]))


def _from_files(files: Reach, questions: tuple[str, str], room: int) -> QuotedSources:
    with files.opened() as documents:
        chosen = documents.search(*questions, room - _PASSAGES_FRAME_TOKENS)
    texts = [each.quoted for each in chosen]
    for file in documents.missing:
        texts.append(f"[{file.name} can no longer be read, so none of it is here.]")
        current_host.get().notice(
            f"{file.name} cannot be read from {store_file()}, so the model sees none of it. "
            "Attach it again."
        )
    count = f"{len(documents.sizes):,} attached file{'s' * (len(documents.sizes) != 1)}"
    report = [f"Passages for the question, from {count}:", *(f"  {each.place}" for each in chosen)]
    return QuotedSources(framed(_PASSAGES, "\n\n".join(texts), "text"), "\n".join(report), chosen)
