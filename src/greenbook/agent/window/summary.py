"""A summary that stands in for a chat's older turns."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from greenbook.agent.response import BotResponse, Status
from greenbook.core.errors import InputError, ModelError
from greenbook.core.host import current_host
from greenbook.core.logbook.branch import Branch, Mark
from greenbook.core.logbook.quoting import Quote, excerpt, quote, quoted_history, shortened
from greenbook.core.turn import KEPT_BY_COMPACT

_DEFAULT_WINDOW = 16_000
_SUMMARY_PROMPT = (
    "Summarise this chat so that it can go on without it. Keep every rule, need and preference "
    "that the user stated, and names, numbers, decisions, changed files and open questions. "
    "Write at most {words} words."
)


async def summarise(
    branch: Branch,
    ask: Callable[[str], Awaitable[BotResponse[Any]]],
    window: int | None,
    focus: str,
) -> str:
    """Extends the last summary with the turns after it, half a window at a time."""
    window = window or _DEFAULT_WINDOW
    done, summary = max(branch.marks(Mark.SUMMARY).items(), default=(0, ""))
    last = len(branch) - KEPT_BY_COMPACT
    if last <= max(done, 1):
        raise InputError(
            "There is nothing to compact: the opening and the latest turns always stay."
        )
    longest = min(window // 6, 2000)
    for through, text in _batches(branch, done + 1, last, window // 2):
        current_host.get().progress(f"Summarising up to turn {through} of {last}")
        before = f"The summary so far:\n{summary}\n\n" if summary else ""
        response = await ask(
            f"{before}{text}\n\n{_SUMMARY_PROMPT.format(words=longest // 2)} {focus}"
        )
        if response.status is not Status.ok:
            raise ModelError(f"No summary was made, and nothing changed. {response.reason or ''}")
        summary = shortened(response.narrative, longest)
    return summary


def _batches(branch: Branch, first: int, last: int, max_tokens: int) -> Iterator[tuple[int, str]]:
    quotes: list[Quote] = []
    size = 0
    for turn in branch.between(first, last):
        if turn.is_unanswered:
            continue
        found = quote(
            excerpt(turn, max_tokens) if turn.tokens > max_tokens else turn, "", max_tokens
        )
        if quotes and size + found.cost(()) > max_tokens:
            yield turn.number - 1, quoted_history(quotes)
            quotes, size = [], 0
        quotes.append(found)
        size += found.cost(())
    yield last, quoted_history(quotes)
