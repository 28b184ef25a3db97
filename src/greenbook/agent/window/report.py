"""What a request held and why, in words."""

from collections.abc import Iterable

from greenbook.agent.window.plan import Plan


def describe(plan: Plan | None, turns: int, sent: int, window: int | None, source: str) -> str:
    size = f"{window:,} tokens ({source})" if window else "unknown; all is sent until it overflows"
    lines = [f"Window: {size}", f"Last request: about {sent:,} tokens, with any system prompt"]
    if plan is None:
        return "\n".join(
            [*lines, f"It held the whole chat: {turns} earlier turns, and the question."]
        )
    summarised = range(2, plan.summary[0] + 1) if plan.summary else ()
    parts = (
        ("Opening turn", [plan.opening.number] if plan.opening else [], "always sent"),
        ("Pinned turns", [turn.number for turn in plan.pinned], "kept by /pin"),
        ("Summary of turns", summarised, "made by /compact"),
        ("Recent turns", [turn.number for turn in plan.recent], "the latest that fit"),
        ("Recalled turns", [quote.number for quote in plan.recalled], "they match the question"),
        ("Shortened turns", sorted(plan.shortened), "too long to send whole"),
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
