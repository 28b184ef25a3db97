"""Commands that choose a persona, and turn tools on and off."""

import shlex

from greenbook.chat.terminal import notices
from greenbook.chat.terminal.commands.registry import command
from greenbook.chat.terminal.state import ReplState
from greenbook.core.config.settings import expand_sets, tool_names
from greenbook.core.errors import InputError
from greenbook.core.paths import config_file
from greenbook.core.records import replace
from greenbook.core.text.printable import one_line


@command("/persona [NAME]", lambda state: state.session.config.personas)
def persona(state: ReplState, name: str) -> None:
    """List the personas, or take one's system prompt, model and tools."""
    session, before = state.session, state.record.chat
    if not name:
        for known, each in session.config.personas.items():
            notices.say(f"{known}  {one_line(each.system or each.model or '')}")
        if not session.config.personas:
            notices.note(f"No personas yet. Add a [personas.NAME] table to {config_file()}.")
        return
    chosen, wanted = session.config.persona(name), session.preferences
    model = session.choose(chosen.model).name if chosen.model else before.model
    kept = () if chosen.tools else wanted.default_tools
    session.preferences = replace(wanted, tools=(*kept, *chosen.tools), default_tools=kept)
    try:
        state.switch(model=model, system=chosen.system or session.config.system)
    except BaseException:
        session.preferences = wanted
        raise
    using = ", ".join(session.tools) or "none"
    notices.note(f"Persona: {name} · {session.setup().model.name} · tools: {using}")


@command(
    "/tools [on|off] [NAME...]", lambda state: ["on", "off", *tool_names(state.session.config)]
)
def tools(state: ReplState, argument: str) -> None:
    """List the tools, or turn some on or off. With no name, `on` means those that the chat had."""
    session = state.session
    before = session.preferences
    if argument:
        names = _chosen(state, argument)
        defaults = (*before.default_tools, *expand_sets(before.default_tools, session.config))
        defaults = tuple(name for name in defaults if name in names)
        # In a bot's chat, whatever is on was asked for by name.
        defaults = () if state.record.chat.bot else defaults
        session.preferences = replace(before, tools=names, default_tools=defaults)
    try:
        listing = state.run("tools").text
    except BaseException:
        session.preferences = before
        raise
    if argument:
        state.record.keep_tools(session.absolute_tool_names())
    if argument.split()[:1] == ["off"]:
        state.display.always_allowed.clear()
    notices.say(listing or "No tools are on. Try /tools files or /tools shell.")
    if allowed := sorted(state.display.always_allowed):
        notices.note(f"Allowed for the rest of this chat: {', '.join(allowed)}")
    if listing and state.display.says_yes:
        notices.note("--yes answers every question.")
    state.warn_of_earlier_tools()


def _chosen(state: ReplState, argument: str) -> tuple[str, ...]:
    try:
        names = [name for word in shlex.split(argument) for name in word.split(",") if name]
    except ValueError as error:
        raise InputError(f"Cannot read the names of the tools: {error}.") from error
    switch = names.pop(0) if names[:1] in (["on"], ["off"]) else "on"
    current, config = state.session.tools, state.session.config
    if switch == "on":
        if not (names := names or state.session.earlier_tools()):
            raise InputError("Name the tools to turn on, as in /tools files.")
        return tuple(dict.fromkeys([*current, *names]))
    are_on = expand_sets(current, config)
    unwanted: set[str] = set() if names else set(are_on)
    for name in names:
        meant = expand_sets([name], config)
        # A `file.py:function` is listed by the function's name.
        found = {each for each in are_on if each in meant or each.endswith(f":{name}")}
        if not found:
            raise InputError(f"'{name}' is not on. These are: {', '.join(are_on) or 'none'}.")
        unwanted |= found
    return tuple(name for name in are_on if name not in unwanted)
