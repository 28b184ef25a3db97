"""Adding an allow rule to the config, with its comments and layout kept."""

import json
import re
import tomllib
from contextlib import suppress
from pathlib import Path

from greenbook.core.errors import InputError
from greenbook.core.files.writing import replace_contents
from greenbook.core.paths import config_file
from greenbook.core.text.decoding import read_text


def save_allow_rule(rule: str) -> None:
    """Try each place where the rule could go, and keep the text that means just this change."""
    path, quoted = Path(config_file()), json.dumps(rule, ensure_ascii=False)
    text = read_text(path) if path.exists() else ""
    additions = {
        r"""allow["']?\s*=\s*\[""": f"{quoted}, ",
        r"\[\s*permissions\s*\].*": f"\nallow = [{quoted}]",
        r"(?m)^(?=permissions\.)": f"permissions.allow = [{quoted}]\n",
        r"permissions\s*=\s*\{": f" allow = [{quoted}],",
        r"\Z": f"\n[permissions]\nallow = [{quoted}]\n",
    }
    for place, addition in additions.items():
        for found in re.finditer(place, text):
            changed = text[: found.end()] + addition + text[found.end() :]
            with suppress(tomllib.TOMLDecodeError, AttributeError, OSError):
                wanted = tomllib.loads(text)
                wanted.setdefault("permissions", {}).setdefault("allow", []).insert(0, rule)
                if tomllib.loads(changed) == wanted:
                    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    replace_contents(path, changed.encode())
                    return
    raise InputError(f"Cannot save the rule. In {path}, add {quoted} to `allow` in [permissions].")
