"""Commands that draw on the config."""

from greenbook.core.paths import config_file
from greenbook.core.printable import one_line
from greenbook.terminal import notices
from greenbook.terminal.commands.registry import command
from greenbook.terminal.desk import Desk


@command("/persona [NAME]", lambda desk: desk.session.config.personas)
def persona(desk: Desk, name: str) -> None:
    """List the personas, or take one's system prompt, model and tools."""
    session, before = desk.session, desk.record.chat
    if not name:
        for known, each in session.config.personas.items():
            notices.say(f"{known}  {one_line(each.system or each.model or '')}")
        if not session.config.personas:
            notices.note(f"No personas yet. Add a [personas.NAME] table to {config_file()}.")
        return
    chosen, tools = session.config.persona(name), session.preferences.tools
    model = session.choose(chosen.model).name if chosen.model else before.model
    desk.record.change(model=model, system=chosen.system or session.config.system)
    session.preferences.tools = tuple(chosen.tools)
    try:
        session.command("check", "", desk.display)
    except BaseException:
        desk.record.change(model=before.model, system=before.system)
        session.preferences.tools = tools
        raise
    using = ", ".join(chosen.tools) or "none"
    notices.note(f"Persona: {name} · {session.setup().model.name} · tools: {using}")
