"""Chooses what a request holds once the whole chat no longer fits, and describes the choice."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import accumulate

from pydantic_ai.messages import ModelMessage, ModelResponse

from greenbook.agent.messages.sizes import turn_tokens
from greenbook.agent.messages.turns import unpack
from greenbook.agent.window.shrinking import (
    count_to_clear,
    in_brief,
    with_calls_listed,
    with_results_cleared,
    without_reasoning,
)
from greenbook.core.logbook.branch import IndexedTurns, Mark
from greenbook.core.logbook.quoting import (
    FRAME_TOKENS,
    Quote,
    excerpt,
    first_that_fit,
    quote,
    quoted_history,
)
from greenbook.core.text.tokens import estimate_tokens
from greenbook.core.turn import Turn

_MAX_RECALLED_TOKENS = 8000  # recalled text differs in every request, so it is never cached
_SHARE_FOR_RECALL = 0.85
_MIN_USEFUL_TOKENS = 24
_SHORT_REPLY_TOKENS, _SHORT_QUESTION_TOKENS = 150, 200
# These bound the turns that are read, so that a plan costs the same in a chat of any length.
_MAX_SHRUNK_TURNS, _MIN_TURN_TOKENS = 1000, 16

MessagesOf = Callable[[Turn], list[ModelMessage]]


@dataclass(frozen=True)
class SentTurn:
    """A turn in the form in which it is sent."""

    turn: Turn  # as it is stored
    tokens: int
    changed: list[ModelMessage] | Turn | None = None  # with results cleared, or as a shorter text

    @property
    def number(self) -> int:
        return self.turn.number

    @property
    def is_shortened(self) -> bool:
        return isinstance(self.changed, Turn)

    def as_text(self, text: Turn) -> "SentTurn":
        return SentTurn(self.turn, text.tokens, text) if text.tokens < self.tokens else self

    def messages(self, messages_of: MessagesOf) -> list[ModelMessage]:
        if isinstance(self.changed, Turn):
            return unpack(self.changed)
        return self.changed or messages_of(self.turn)


@dataclass
class WindowPlan:
    """`kept` turns are sent as messages, in order; `recalled` ones are quoted."""

    opening: SentTurn | None = None
    pinned: list[SentTurn] = field(default_factory=list)
    summary: tuple[int, str] | None = None
    recent: list[SentTurn] = field(default_factory=list)
    recalled: list[Quote] = field(default_factory=list)
    needs_summary: bool = False  # even the user's own words are outgrowing their room

    @property
    def kept(self) -> list[SentTurn]:
        turns = [*filter(None, [self.opening]), *self.pinned, *self.recent]
        return sorted(turns, key=lambda turn: turn.number)

    @property
    def tokens(self) -> int:
        summary = estimate_tokens(self.summary[1]) + FRAME_TOKENS if self.summary else 0
        recalled = estimate_tokens(quoted_history(self.recalled)) if self.recalled else 0
        return _total(self.kept) + summary + recalled


def make_plan(
    branch: IndexedTurns, question: str, budget: int, needed: int, messages_of: MessagesOf = unpack
) -> WindowPlan:
    """`budget` is the room for all messages, of which the turn in progress takes `needed`.

    All but the recalled turns are chosen from `budget` alone where they can be, so that the start
    of the request stays the same from one question to the next.
    """
    plan, room = WindowPlan(), budget - needed

    def fitted(turn: Turn, max_tokens: int, *, is_old: bool = False) -> SentTurn | None:
        nonlocal room
        max_tokens = min(max_tokens, room)
        sent = SentTurn(turn, turn.tokens)
        if sent.tokens > max_tokens or is_old:
            sent = _cleared(turn, messages_of, 0 if is_old else max_tokens)
        if sent.tokens > max_tokens:
            if max_tokens < _MIN_USEFUL_TOKENS:
                return None
            sent = sent.as_text(excerpt(with_calls_listed(turn, messages_of(turn)), max_tokens))
        room -= sent.tokens
        return sent

    pins = branch.marks(Mark.PIN)
    opening = first_answered(branch)
    share = budget * 2 // 3 // max(len(pins), 1)
    plan.pinned = [turn for n in pins if (turn := fitted(branch.turn(n), share))]
    if opening and opening.number not in pins:
        share = max(budget // 3, min(room - budget // 4, budget // 2))
        plan.opening = fitted(opening, share, is_old=opening.number < len(branch))
    summarised, summary = max(branch.marks(Mark.SUMMARY).items(), default=(0, ""))
    if summary and (size := estimate_tokens(summary) + FRAME_TOKENS) <= room:
        plan.summary, room = (summarised, summary), room - size

    # The latest turns stay whole. How the older ones shrink depends only on where those start.
    stable_room = room + needed
    beside_recall = stable_room - min(int(stable_room * _SHARE_FOR_RECALL), _MAX_RECALLED_TOKENS)
    for_latest = min(beside_recall, stable_room // 3)
    for_words = stable_room * 7 // 8 - for_latest
    for_replies = min(max(beside_recall - for_latest, stable_room // 16), for_words)
    for_latest = min(for_latest, room // 2)
    floor = max(summarised if plan.summary else 0, opening.number if opening else 0) + 1
    start = recent_start(branch, floor, for_latest)
    first = floor
    if start - floor > min(_MAX_SHRUNK_TURNS, for_words // _MIN_TURN_TOKENS):
        first = start - min(_MAX_SHRUNK_TURNS, for_replies // _MIN_TURN_TOKENS)
        first = min(first, recent_start(branch, floor, beside_recall))
    turns = [t for t in branch.between(first, len(branch)) if t.tokens and t.number not in pins]
    words = (min(turn.tokens, in_brief(turn).tokens) for turn in turns)
    plan.needs_summary = bool(turns) and (
        first > floor or any(total > for_words for total in accumulate(words))
    )
    latest = [turn for turn in turns if turn.number >= start]
    # One long reply at the end comes before older replies, but not before the user's words.
    spare = room - sum(_cleared(turn, messages_of).tokens for turn in latest)
    plan.recent = _shrunk(
        [turn for turn in turns if turn.number < start],
        messages_of,
        for_words=min(for_words, room - for_latest),
        for_replies=for_replies,
        spare=spare,
        are_all=first == floor,
    )
    room -= _total(plan.recent)
    for each in latest:
        max_tokens = room if each.tokens <= room else room * 3 // 4  # leave some for recall
        if kept := fitted(each, max_tokens):
            plan.recent.append(kept)

    sent_whole = {turn.number for turn in plan.kept if not turn.is_shortened}
    plan.recalled = _recall(branch, question, sent_whole, min(room, _MAX_RECALLED_TOKENS))
    return plan


def _shrunk(
    turns: list[Turn],
    messages_of: MessagesOf,
    *,
    for_words: int,
    for_replies: int,
    spare: int,
    are_all: bool,
) -> list[SentTurn]:
    """Shrinks tool results, then replies, then the user's words, each from the oldest on.

    The user's words may take room from recall, up to `for_words`, if that keeps all of them.
    Otherwise recall makes better use of it, and only the latest stay, within `for_replies`.
    """
    least = [min(t.tokens, in_brief(t, 0, _SHORT_QUESTION_TOKENS).tokens) for t in turns]
    if not are_all or sum(least) > for_words:
        for_words = min(for_words, for_replies)
        count = sum(total <= for_words for total in accumulate(reversed(least)))
        turns = turns[len(turns) - count :]

    def with_short_reply(sent: SentTurn) -> SentTurn:
        listed = with_calls_listed(sent.turn, sent.messages(messages_of))
        return sent.as_text(in_brief(listed, _SHORT_REPLY_TOKENS))

    def without_reply(sent: SentTurn) -> SentTurn:
        return sent.as_text(in_brief(sent.turn))

    def with_short_question(sent: SentTurn) -> SentTurn:
        return sent.as_text(in_brief(sent.turn, 0, _SHORT_QUESTION_TOKENS))

    def shrink(smaller: Callable[[SentTurn], SentTurn], max_tokens: int) -> bool:
        total = _total(kept)
        for index, sent in enumerate(kept):
            if total <= max_tokens:
                break
            kept[index] = smaller(sent)
            total -= sent.tokens - kept[index].tokens
        return total <= max_tokens

    kept = [SentTurn(turn, turn.tokens) for turn in turns]
    if not shrink(lambda sent: _cleared(sent.turn, messages_of), min(for_words, spare)):
        shrink(with_short_reply, min(for_replies, for_words, spare))
        shrink(without_reply, min(for_replies, for_words, spare))
        shrink(with_short_question, for_words)
    return kept


def _cleared(turn: Turn, messages_of: MessagesOf, max_tokens: int = 0) -> SentTurn:
    """The turn with its oldest tool results cleared, as far as `max_tokens` needs."""
    messages = messages_of(turn)
    if any(isinstance(message, ModelResponse) and message.tool_calls for message in messages):
        messages = without_reasoning(messages)
        count = count_to_clear(messages, max_tokens) if max_tokens else len(messages)
        messages = with_results_cleared(messages, range(count))
        if (tokens := turn_tokens(messages)) < turn.tokens:
            return SentTurn(turn, tokens, messages)
    return SentTurn(turn, turn.tokens)


def _total(turns: Iterable[SentTurn]) -> int:
    return sum(turn.tokens for turn in turns)


def first_answered(branch: IndexedTurns) -> Turn | None:
    number = 1 + bisect_left(range(1, len(branch) + 1), 1, key=branch.tokens_through)
    return branch.turn(number) if number <= len(branch) else None


def recent_start(branch: IndexedTurns, floor: int, room: int) -> int:
    """Returns the number of the first recent turn.

    It advances in blocks, so that requests share a prefix for the cache. It never passes the last
    turn that has any tokens.
    """
    total, numbers = branch.tokens_through(len(branch)), range(len(branch) + 1)
    block = max(room // 2, 1)
    boundary = -((room - total) // block) * block
    start = 1 + bisect_left(numbers, boundary, key=branch.tokens_through)
    last = bisect_left(numbers, total, key=branch.tokens_through)
    return max(floor, min(start, last))


def _recall(branch: IndexedTurns, question: str, sent: set[int], room: int) -> list[Quote]:
    room -= FRAME_TOKENS
    if room < _MIN_USEFUL_TOKENS or len(sent) >= len(branch):
        return []
    turns = (branch.turn(number) for number in branch.ranked(question) if number not in sent)
    quotes = (quote(turn, question, room // 2) for turn in turns if not turn.is_unanswered)
    return sorted(first_that_fit(quotes, room), key=lambda found: found.number)


def describe_request(
    plan: WindowPlan | None, turns: int, sent: int, window: int | None, source: str
) -> str:
    size = f"{window:,} tokens ({source})" if window else "unknown; all is sent until it overflows"
    lines = [f"Window: {size}", f"Last request: about {sent:,} tokens, with any system prompt"]
    if plan is None:
        return "\n".join(
            [*lines, f"It held the whole chat: {turns} earlier turns, and the question."]
        )
    summarised = range(2, plan.summary[0] + 1) if plan.summary else ()
    cleared = [turn.number for turn in plan.kept if turn.changed and not turn.is_shortened]
    shortened = [turn.number for turn in plan.kept if turn.is_shortened]
    parts = (
        ("Opening turn", [plan.opening.number] if plan.opening else [], "always sent"),
        ("Pinned turns", [turn.number for turn in plan.pinned], "kept by /pin"),
        ("Summary of turns", summarised, "made by /compact"),
        ("Recent turns", [turn.number for turn in plan.recent], "the latest that fit"),
        ("Recalled turns", [quote.number for quote in plan.recalled], "they match the question"),
        ("Cleared turns", cleared, "notes stand for their long tool results"),
        ("Shortened turns", shortened, "replies are cut before your own words"),
    )
    lines += [f"{name}: {_ranges(numbers)} ({why})" for name, numbers, why in parts if numbers]
    left_out = turns - len({each.number for each in plan.kept} | {q.number for q in plan.recalled})
    return "\n".join(
        [*lines, f"Left out: {left_out} of {turns} turns. The logbook keeps them all."]
    )


def _ranges(numbers: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
