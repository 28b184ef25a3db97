"""`${NAME}` and `${NAME:-DEFAULT}` in settings, filled from the environment as a shell would."""

import os
import re

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")  # editors write ${env:NAME}


def expand_variables(text: str, *, allow_empty: bool = False) -> str:
    """A default replaces an empty value too. Raises KeyError for a variable with no value."""

    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        if default is not None:
            return os.environ.get(name) or default
        if not (os.environ[name] or allow_empty):
            raise KeyError(name)
        return os.environ[name]

    return _VARIABLE.sub(value, text)
