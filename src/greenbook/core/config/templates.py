"""Prompt templates: YAML files beside the config, with the keys that llm gives them."""

import json
import re
import string
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from greenbook.core.errors import InputError, did_you_mean
from greenbook.core.files.writing import output_file
from greenbook.core.paths import config_file
from greenbook.core.records import dataclass, field
from greenbook.core.text.decoding import read_text
from greenbook.core.text.printable import one_line

INPUT = "input"  # the variable that holds the question and the piped text
_NAME = re.compile(r"\w[\w.-]{0,59}")
_KINDS = {str: "text", bool: "true or false", list: "a list of text", dict: "a mapping"}
_KEYS: dict[str, type] = {
    "prompt": str,
    "system": str,
    "defaults": dict,
    "model": str,
    "persona": str,
    "options": dict,
    "tools": list,
    "attachments": list,
    "extract": bool,
    "schema_object": dict,
}


@dataclass(frozen=True)
class Template:
    name: str
    prompt: str | None = None
    system: str | None = None
    defaults: dict[str, str] = field(default_factory=dict)
    model: str | None = None
    persona: str | None = None
    options: dict[str, object] = field(default_factory=dict)
    tools: list[str] = field(default_factory=list)
    attachments: list[str] = field(default_factory=list)
    extract: bool = False
    schema_object: dict[str, Any] | None = None

    @property
    def variables(self) -> list[str]:
        return string.Template(f"{self.prompt or ''} {self.system or ''}").get_identifiers()

    def check_known(self, values: Mapping[str, str]) -> None:
        for name in values:
            if name not in self.variables:
                listed = ", ".join(self.variables) or "none"
                hint = did_you_mean(name, self.variables) or (
                    f" Its variables: {listed}. When you save one, use single quotes, or the "
                    "shell takes each $ for itself."
                )
                raise InputError(f"The template '{self.name}' has no variable '{name}'.{hint}")

    def filled(self, given: Mapping[str, str], text: str) -> tuple[str, str | None]:
        """The question and the system prompt. Values go in once, so a `$` in one stays text."""
        values = {INPUT: "", **self.defaults, **given, **({INPUT: text} if text else {})}
        if missing := [name for name in self.variables if name not in values]:
            flags = " ".join(f"-p {name} VALUE" for name in missing)
            raise InputError(
                f"The template '{self.name}' needs a value for {', '.join(missing)}. Add "
                f"`{flags}`. For a plain $ in a template, write $$."
            )
        # safe_substitute leaves alone a $ that begins no name, as in "costs $5".
        prompt = string.Template(self.prompt or "").safe_substitute(values)
        system = self.system and string.Template(self.system).safe_substitute(values)
        parts = [prompt] if self.prompt and INPUT in self.variables else [prompt, text]
        return "\n\n".join(filter(None, parts)), system

    def as_yaml(self) -> str:
        settings = {key: getattr(self, key) for key in _KEYS if getattr(self, key)}
        return yaml.dump(settings, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def templates_folder() -> Path:
    return Path(config_file()).with_name("templates")


def template_names() -> list[str]:
    names = (path.stem for path in templates_folder().glob("*.yaml"))
    return sorted(filter(_NAME.fullmatch, names))


def template_file(name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"'{one_line(name)}' cannot name a template. Use up to 60 letters, digits, dots and "
            "dashes, with a letter or a digit first."
        )
    return templates_folder() / f"{name}.yaml"


def existing_file(name: str) -> Path:
    if not (path := template_file(name)).exists():
        hint = did_you_mean(name, template_names()) or " `greenbook templates` lists them."
        raise InputError(f"There is no template '{name}'.{hint}")
    return path


def load_template(name: str) -> Template:
    path = existing_file(name)
    try:
        return Template(name, **_checked(yaml.safe_load(read_text(path))))
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InputError(
            f"The template {path} needs a fix: {one_line(str(error), 300).rstrip('.')}. Open it "
            f"with `greenbook templates edit {name}`."
        ) from error


def save_template(template: Template) -> None:
    path = template_file(template.name)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with output_file(path) as file:
        file.write(template.as_yaml().encode())


def _checked(settings: object) -> dict[str, Any]:
    if isinstance(settings, str):
        return {"prompt": settings}
    if not isinstance(settings, dict):
        raise ValueError("it must have keys such as prompt and system")
    settings = {
        key: value for key, value in settings.items() if value is not None and key != "name"
    }
    for key, value in settings.items():
        if key not in _KEYS:
            hint = did_you_mean(str(key), list(_KEYS)) or f" The keys: {', '.join(_KEYS)}."
            raise ValueError(f"there is no key '{key}'.{hint}")
        items = value if isinstance(value, list) else []
        if not (isinstance(value, _KEYS[key]) and all(isinstance(item, str) for item in items)):
            raise ValueError(f"'{key}' must be {_KINDS[_KEYS[key]]}")
    json.dumps([settings.get("options"), settings.get("schema_object")])  # YAML has dates too
    defaults = settings.get("defaults", {})
    for name, value in defaults.items():
        # YAML reads no as false, and 3.10 as 3.1.
        if type(value) not in (str, int):
            raise ValueError(f"the default of '{name}' must be text in quotes")
    return settings | {"defaults": {str(name): str(value) for name, value in defaults.items()}}


class _Dumper(yaml.SafeDumper):
    """Writes text of several lines as a block, which is easy to edit."""


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # YAML takes these three for line ends too, and only double quotes keep them as they are.
    style = '"' if re.search("[\x85\u2028\u2029]", text) else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
