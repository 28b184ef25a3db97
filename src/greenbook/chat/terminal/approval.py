"""Asking whether a tool may run."""

import re
import sys
from contextlib import suppress

from greenbook.chat.protocol import Answer
from greenbook.chat.terminal import keyboard, notices
from greenbook.chat.terminal.style import CYAN, GREEN, RED, styled
from greenbook.core.config.permissions import denial_by, is_allowed, narrow_rule
from greenbook.core.config.settings import Permissions
from greenbook.core.errors import GreenbookError
from greenbook.core.events import Confirm
from greenbook.core.text.printable import with_hidden_shown

_DIFF_STYLES = {"+": GREEN, "-": RED, "@": CYAN}
_LINES_AT_FIRST, _UNASKED_DIFF_LINES, _CHARACTERS_A_LINE = 300, 40, 100
_ALWAYS, _VIEW = ("a", "always"), ("v", "view")


def decide(request: Confirm, saved: Permissions, in_chat: set[str], *, yes: bool) -> Answer:
    """Answer from the rules, or else ask. `a` adds to `in_chat`, and maybe to `saved`."""
    if refusal := denial_by(saved.deny, request.tool or "", request.command, request.path):
        notices.warn(f"{request.tool} was denied by [permissions] in the config.")
        return Answer(False, refusal)
    if yes or is_allowed([*saved.allow, *in_chat], request):
        if request.is_diff:
            show_detail(request, _UNASKED_DIFF_LINES)
        return Answer(True)
    if not request.tool:
        return Answer(keyboard.ask(request.question, "[y/N]") in ("y", "a"))
    rule = narrow_rule(request)
    if (answer := _read_answer(request, offers_always=bool(rule))) is None:
        notices.warn(f"{request.tool} was denied: there is no terminal to ask at. Use --yes.")
        return Answer(False)
    if answer.lower() in _ALWAYS:
        _keep(rule, saved, in_chat)
    elif not keyboard.is_yes(answer):
        if reason := re.sub(r"(?i)^no?\s*(?:[,.:;!]+\s*|-\s+|$)", "", answer):
            notices.note("Denied. The model is told what you said.")
        return Answer(False, reason)
    return Answer(True)


def _read_answer(request: Confirm, *, offers_always: bool) -> str | None:
    choices = f"[y]es, [n]o, {'[a]lways, ' * offers_always}or say why not:"
    start, whole = format_detail(request, _LINES_AT_FIRST), format_detail(request)
    first_choices = choices if start == whole else f"[v]iew it all, {choices}"
    question = with_hidden_shown(request.question)
    answer = keyboard.read_answer(question, first_choices, start)
    while answer:
        if answer.lower() in _VIEW:
            answer = keyboard.read_answer(question, choices, whole)
        elif keyboard.is_yes(answer.split()[0]) and not keyboard.is_yes(answer):  # "ok, but..."
            answer = keyboard.read_answer("Run it just as shown?", '[y]es, or "no, " and why not:')
        else:
            break
    return answer


def _keep(rule: str | None, saved: Permissions, in_chat: set[str]) -> None:
    from greenbook.core.config.saving import save_allow_rule

    if not rule:
        notices.note("No rule can cover this call, so it is allowed only this once.")
        return
    in_chat.add(rule)
    if keyboard.ask(f"This chat now allows {rule}. Save that rule in the config?", "[y/N]") != "y":
        return
    try:
        save_allow_rule(rule)
        saved.allow.append(rule)
    except GreenbookError as error:
        notices.warn(str(error))


def show_detail(request: Confirm, max_lines: int) -> None:
    with suppress(OSError):  # a closed stderr is no reason to lose the turn
        print(format_detail(request, max_lines), end="", file=sys.stderr, flush=True)


def format_detail(request: Confirm, max_lines: int | None = None) -> str:
    """Format the request's detail for the terminal. If it is cut, say how many lines are hidden."""
    detail, rest = request.detail.removesuffix("\n"), ""
    if max_lines:
        kept = "\n".join(detail[: max_lines * _CHARACTERS_A_LINE].split("\n")[:max_lines])
        detail, rest = kept, detail[len(kept) :]
    styles = _DIFF_STYLES if request.is_diff else {}
    lines = [
        styled(line, styles.get(line[:1], ""), sys.stderr)
        for line in (with_hidden_shown(detail).split("\n") if detail else [])
    ]
    if rest:
        lines.append(f"[{len(rest.lstrip().splitlines()):,} more lines are not shown.]")
    return "".join(f"{line}\n" for line in lines)
