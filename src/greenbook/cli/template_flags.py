"""Saves flags as a template (`--save`), and applies a template to the flags (`-t`)."""

import json
from collections.abc import Callable

from greenbook.chat.terminal import keyboard, notices
from greenbook.cli.flags import Flags, given_flags
from greenbook.cli.model_choice import full_model_name
from greenbook.cli.schemas import schema_from
from greenbook.core.config import Config
from greenbook.core.config.options import model_settings
from greenbook.core.config.templates import (
    INPUT,
    Template,
    load_template,
    save_template,
    template_file,
)
from greenbook.core.errors import ExitStatus, InputError
from greenbook.core.paths import absolute
from greenbook.core.records import replace
from greenbook.core.text.decoding import from_system

_SAVED = ("model", "system", "persona", "options", "files", "extract", "tools", "params")
_GO_WITH_SAVE = (*_SAVED, "schema", "schema_multi", "save", "yes")


def save(flags: Flags, prompt: str, config: Config) -> int:
    """Save the prompt and flags as a template. No model is called."""
    if others := [flag for name, flag in given_flags(flags).items() if name not in _GO_WITH_SAVE]:
        raise InputError(f"A template cannot hold {others[0]}. Leave it out, or leave out --save.")
    template = _template_of(flags, prompt, config)
    if template == Template(template.name):
        raise InputError(
            "There is nothing to save. Add a prompt: greenbook --save fr 'In French: $input'"
        )
    template.check_known(template.defaults)
    path = template_file(template.name)
    differs = path.exists() and path.read_bytes() != template.as_yaml().encode()
    question = f"Replace the template '{template.name}'?"
    if differs and not flags.yes and keyboard.ask(question, "[y/N]") != "y":
        raise InputError(f"There is a template '{template.name}' already. --yes replaces it.")
    save_template(template)
    needed = [name for name in template.variables if name not in (INPUT, *template.defaults)]
    usage = "".join(f" -p {name} VALUE" for name in needed) + " TEXT" * (
        INPUT in template.variables
    )
    notices.note(f"Saved. To use it: greenbook -t {template.name}{usage}")
    return ExitStatus.COMPLETE


def apply(flags: Flags, read_input: Callable[[], str]) -> tuple[Flags, str]:
    """Return the new flags and the question. Flags override the template; -f and -T add to it."""
    template, values = load_template(from_system(flags.template or "")), _values(flags)
    template.check_known(values)
    text = read_input()
    if text and INPUT in values:
        raise InputError("-p input and the question each fill $input. Give one of them.")
    question, system = template.filled(values, text)
    has_input = text or flags.files or INPUT in values or INPUT in template.defaults
    if INPUT in template.variables and not has_input:
        raise InputError(
            f"The template '{template.name}' needs text for $input. Add it after the flags, or "
            "pipe it in."
        )
    if not (flags.extract or flags.execute or flags.has_schema):
        schema = template.schema_object and json.dumps(template.schema_object)
        flags = replace(flags, extract=template.extract and not flags.json, schema=schema or None)
    return replace(
        flags,
        model=flags.model or (None if flags.persona else template.model),
        system=system if flags.system is None else flags.system,
        persona=flags.persona or template.persona,
        options=(*_as_flags(template.options), *flags.options),
        tools=tuple(dict.fromkeys([*template.tools, *flags.tools])),
        files=tuple(dict.fromkeys([*template.attachments, *flags.files])),
    ), question


def _template_of(flags: Flags, prompt: str, config: Config) -> Template:
    schema = json.loads(schema_from(flags) or "null")
    if flags.has_schema and not isinstance(schema, dict):
        raise InputError('The schema must be a JSON object, such as {"type": "string"}.')
    if flags.has_schema and flags.extract:
        raise InputError("-x prints code, and --schema prints JSON. Use one or the other.")
    model, persona = flags.model, flags.persona and from_system(flags.persona)
    if model and model not in config.aliases:
        model = full_model_name(from_system(model), config)
    if persona:
        config.persona(persona)  # refuses an unknown one
    return Template(
        from_system(flags.save or ""),
        prompt=prompt or None,
        system=from_system(flags.system or "") or None,
        defaults=_values(flags),
        model=model,
        persona=persona,
        options=model_settings({}, map(from_system, flags.options)),
        tools=[_from_any_folder(from_system(tool)) for tool in flags.tools],
        attachments=[from_system(file) for file in flags.files],
        extract=flags.extract,
        schema_object=schema,
    )


def _values(flags: Flags) -> dict[str, str]:
    for name, _ in flags.params:
        if "=" in name:
            raise InputError(f"-p takes two words, as in: -p {name.replace('=', ' ', 1)}")
    return {from_system(name): from_system(value) for name, value in flags.params}


def _as_flags(options: dict[str, object]) -> list[str]:
    return [
        f"{name}={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in options.items()
    ]


def _from_any_folder(tool: str) -> str:
    """Make a tool's path absolute, so that a template never runs another folder's file."""
    source, _, name = tool.rpartition(":")
    return f"{absolute(source)}:{name}" if source.endswith(".py") else tool
