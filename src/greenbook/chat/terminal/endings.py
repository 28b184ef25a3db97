"""The warnings and the status line that follow a reply."""

import json
import sys

from greenbook.chat.terminal import notices
from greenbook.chat.terminal.style import DIM, size_of
from greenbook.core.text.printable import one_line
from greenbook.core.turn import Ending, Turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from greenbook.core.source import Source


def report(turn: Turn, *, interactive: bool) -> None:
    """List a reply's sources. Say plainly when it is not whole, and what to do about it."""
    _show_sources(turn)
    retry = "/retry asks again." if interactive else "In `greenbook -c`, /retry asks again."
    go_on = "/continue goes on." if interactive else "In `greenbook -c`, /continue goes on."
    match turn.ending:
        case Ending.COMPLETE:
            pass
        case Ending.INTERRUPTED:
            notices.warn("Interrupted." + (" The partial reply is kept." if turn.reply else ""))
        case Ending.OUTPUT_LIMIT:
            notices.warn(f"{turn.reason} It is incomplete. {go_on}")
        case Ending.INCOMPLETE | Ending.UNFINISHED if turn.reply:
            notices.error(f"The reply is incomplete. {turn.reason} {retry}")
        case Ending.REFUSED:
            if turn.reason and turn.reason not in (turn.reply or ""):
                notices.warn(turn.reason)
        case Ending.BAD_INPUT:
            notices.error(turn.reason)
        case _:
            reason = turn.reason or "The bot reported an error."
            advice = f"{go_on} {retry}" if turn.messages else retry
            notices.error(f"{reason} {advice}" if interactive else reason)


def sources_of(turn: Turn) -> "list[Source]":
    if not (turn.trace and (listed := json.loads(turn.trace).get("sources"))):
        return []
    from greenbook.core.source import Source

    return [Source(**each) for each in listed]


def _show_sources(turn: Turn) -> None:
    sources = sources_of(turn)
    places: dict[str, list[str]] = {}
    for each in sorted(sources, key=lambda each: each.first or 0):
        if each.was_sent:
            places.setdefault(each.file, []).append(str(each).removeprefix(each.file))
    if places:
        files = dict.fromkeys(each.file for each in sources if each.was_sent)
        lines = [f"  {one_line(file + ''.join(places[file]), 1000)}" for file in files]
        notices.say("\n".join(["Sources:", *lines]), DIM)
    for each in sources:
        if not each.was_sent:
            notices.warn(
                f"Warning: the reply cites {one_line(str(each), 300)}, but that text was not sent "
                "to the model. Check it yourself."
            )


def status_line(turn: Turn) -> str:
    if turn.trace and not json.loads(turn.trace).get("usage"):
        return "no model was used"
    parts = [turn.model]
    if usage := turn.usage:
        if usage.window and usage.context:
            share = usage.context / usage.window
            percent = "<1%" if share < 0.01 else f"{share:.0%}"
            parts.append(f"{percent} of {short_count(usage.window)}")
        if usage.input_tokens or usage.output_tokens:
            sent, received = short_count(usage.input_tokens), short_count(usage.output_tokens)
            about = "about " * (
                "estimated_requests" in json.loads(turn.trace or "{}").get("usage", ())
            )
            parts.append(f"{about}{sent} in, {received} out tokens")
        if usage.cost:
            parts.append(dollars(usage.cost))
    room = size_of(sys.stderr).columns - 1
    if len(" · ".join(parts)) > room:
        parts[0] = one_line(parts[0].rpartition(":")[2].rpartition("/")[2], room // 2)
    if len(" · ".join(parts)) > room:
        parts = [part for part in parts if not part.endswith(" tokens")]
    return one_line(" · ".join(parts), room)


def short_count(tokens: int) -> str:
    if tokens >= 1_000_000:
        return f"{tokens / 1e6:.3g}M"
    return f"{tokens / 1000:.0f}k" if tokens >= 10_000 else str(tokens)


def dollars(cost: float) -> str:
    return f"${cost:.2f}" if cost >= 1 else f"${cost:.4f}" if cost >= 0.001 else f"${cost:.6f}"
