"""The chat's flags, declared once for every command that chats."""

from __future__ import annotations

from collections.abc import Callable

from greenbook.core.errors import positive
from greenbook.core.records import dataclass, field, fields

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    F = TypeVar("F", bound=Callable[..., Any])


def _flag(names: str, help: str, value: str = "", default: Any = None, **more: Any) -> Any:
    about = {"names": names.split(), "help": help, "value": value, **more}
    return field(default=default if value else False, metadata=about)


@dataclass(frozen=True)
class Flags:
    question: tuple[str, ...] = ()
    model: str | None = _flag(
        "-m --model", "PROVIDER:NAME, a part of a name, an alias, local or mock.", "MODEL"
    )
    system: str | None = _flag("-s --system", "The system prompt.", "TEXT")
    persona: str | None = _flag("--persona", "A persona from the config.", "NAME")
    template: str | None = _flag("-t --template", "Use a saved template.", "TEMPLATE")
    params: tuple[tuple[str, str], ...] = _flag(
        "-p --param", "Fill a template's variable, or save its default.", "NAME VALUE", (), nargs=2
    )
    save: str | None = _flag("--save", "Keep the prompt and flags as a template.", "NAME")
    options: tuple[str, ...] = _flag(
        "-o --option",
        "Set temperature, max_tokens, reasoning_effort and the like.",
        "NAME=VALUE",
        (),
    )
    files: tuple[str, ...] = _flag("-f --file", "Attach a file, folder, glob or URL.", "PATH", ())
    encoding: str | None = _flag(
        "--encoding", "Read files and pipes that are not Unicode as this, such as cp1250.", "NAME"
    )
    whole: bool = _flag("--whole", "Read all of long attachments, in parts. It asks first.")
    extract: bool = _flag("-x --extract", "Print only the first code block.")
    execute: bool = _flag("-e --execute", "Propose a shell command, and offer to run it.")
    schema: str | None = _flag(
        "--schema",
        "Print JSON that passes a schema: a file, JSON, or fields such as 'name, age int'.",
        "SCHEMA",
    )
    schema_multi: str | None = _flag("--schema-multi", "The same, for a list of items.", "SCHEMA")
    json: bool = _flag("--json", "Print the whole response as JSON.")
    interactive: bool = _flag("-i --interactive", "Answer, then keep chatting.")
    latest: bool = _flag("-c --continue", "Continue the latest chat.")
    chat: str | None = _flag("--chat", "Continue this chat, or start it.", "NAME")
    resume: str | None = _flag(
        "--resume", "Continue a chat, named or picked from a list.", "[CHAT]", optional=True
    )
    recall: str | None = _flag("--recall", "Recall from this chat alone, or from all.", "chat|all")
    no_save: bool = _flag("--no-save", "Keep no chat and no copy of data.")
    context_window: int | None = _flag(
        "--context-window", "The model's window.", "TOKENS", number=int
    )
    timeout: float | None = _flag(
        "--timeout", "Give up after this long without data. Default: 300.", "SECONDS", number=float
    )
    max_steps: int | None = _flag(
        "--max-steps", "Requests to the model in one turn. Default: 25.", "COUNT", number=int
    )
    bot: str | None = _flag("--bot", "Chat with your own bot.", "FILE.py:CLASS")
    scope: tuple[str, ...] = _flag(
        "--scope", "Who is asking, for a catalog with access rules.", "NAME=VALUE", ()
    )
    tools: tuple[str, ...] = _flag(
        "-T --tool",
        "Turn on files, shell, web_search, FILE.py:FUNCTION or an MCP server.",
        "TOOL",
        (),
    )
    no_tools: bool = _flag("--no-tools", "Turn on no tool but those that -T names.")
    yes: bool = _flag("-y --yes", "Allow tools and large downloads without asking.")

    @property
    def has_schema(self) -> bool:
        return self.schema is not None or self.schema_multi is not None

    @property
    def shapes_output(self) -> bool:
        return self.extract or self.json or self.has_schema


def given_flags(flags: Flags) -> dict[str, str]:
    """Map the name of each field that was set to the flag that sets it."""
    declared = fields(Flags)[1:]
    given = (flag for flag in declared if getattr(flags, flag.name) != flag.default)
    return {flag.name: flag.metadata["names"][0] for flag in given}


def quick_flags(arguments: list[str]) -> Flags | None:
    """Parse a plain command line without click, whose import is slower than a warm turn.

    Return None for anything else, such as help, a mistake or `--model=x`, so that click parses it.
    """
    declared = {name: flag for flag in fields(Flags)[1:] for name in flag.metadata["names"]}
    values: dict[str, Any] = {"question": ()}
    rest = iter(arguments)
    for word in rest:
        if word == "--":
            values["question"] += tuple(rest)
        elif not word.startswith("-"):
            values["question"] += (word,)
        elif not (flag := declared.get(word)):
            return None
        elif not flag.metadata["value"]:
            values[flag.name] = True
        elif not (value := next(rest, "")) or value.startswith("-"):
            return None
        elif "nargs" in flag.metadata:
            if (second := next(rest, None)) is None:
                return None
            values[flag.name] = (*values.get(flag.name, ()), (value, second))
        elif flag.default == ():
            values[flag.name] = (*values.get(flag.name, ()), value)
        else:
            number = flag.metadata.get("number")
            values[flag.name] = positive(word, value, number) if number else value
    return Flags(**values)


def quick_ask_flags(arguments: list[str]) -> tuple[str | None, str | None, Flags] | None:
    """Parse `metrics ask` as `quick_flags` does. Return its catalog, data file and other flags."""
    found = [n for n, word in enumerate(arguments) if word in ("-C", "--catalog", "--data")]
    if not found:
        return (None, None, flags) if (flags := quick_flags(arguments)) else None
    before, (flag, *after) = arguments[: found[0]], arguments[found[0] :]
    # After `--`, or after a flag that lacks its value, the word is not a flag of its own.
    if len(found) > 1 or "--" in before or not (after and after[0] and quick_flags(before)):
        return None
    if after[0].startswith("-") or not (flags := quick_flags(before + after[1:])):
        return None
    return (None, after[0], flags) if flag == "--data" else (after[0], None, flags)


def chat_flags(function: F) -> F:
    import click

    for flag in reversed(fields(Flags)[1:]):
        about = flag.metadata
        function = click.option(*about["names"], flag.name, **_for_click(flag.default, about))(
            function
        )
    return click.argument("question", nargs=-1)(function)


def _for_click(default: object, about: Any) -> dict[str, Any]:
    import click

    if not about["value"]:
        return {"help": about["help"], "is_flag": True}
    settings = {"help": about["help"], "metavar": about["value"], "multiple": default == ()}
    if number := about.get("number"):
        settings["type"] = click.UNPROCESSED
        settings["callback"] = lambda _, flag, text: text and positive(flag.opts[-1], text, number)
    if "nargs" in about:
        settings["nargs"] = about["nargs"]
    if about.get("optional"):
        settings |= {"is_flag": False, "flag_value": ""}
    return settings
