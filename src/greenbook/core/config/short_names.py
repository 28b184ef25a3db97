"""Finding a model from a part of its name, such as `sonnet` or `gpt-4o`."""

import re
from difflib import get_close_matches

from greenbook.core.config import Config
from greenbook.core.config.model_lists import PROVIDERS, hosted_models, server_models
from greenbook.core.config.models import has_key, known_models
from greenbook.core.errors import InputError, did_you_mean

_MAX_LISTED = 12


def full_name(short: str, config: Config, used: list[str]) -> str:
    """The one model that `short` can mean. `used` has the models that answered lately."""
    current, priced = hosted_models()
    likely = [*_own_models(config, used), *current]
    known = [*likely, *priced]
    found = _matches(_words(short), likely, known)
    found = found or _snapshots(short, [*current, *priced])
    found = [name for name in found if has_key(name, config)] or found
    if not found:
        raise InputError(f"Unknown model '{short}'.{_advice(short, config, known)}")
    newest = max(found, key=_version)
    if all(_series(name) == _series(newest) for name in found):
        return newest
    listed = "".join(f"\n  {name}" for name in found[:_MAX_LISTED])
    more = f"\n  and {len(found) - _MAX_LISTED} more" if len(found) > _MAX_LISTED else ""
    raise InputError(f"'{short}' could be {len(found)} models. Name one of them:{listed}{more}")


def completions(typed: str, config: Config, recent: list[str]) -> list[str]:
    """The names that start with what was typed, or else those that have it anywhere."""
    likely = [*known_models(config, recent), *server_models(config)]
    provider, colon, part = typed.rpartition(":") if typed.count(":") == 1 else ("", "", typed)
    pools = [likely]
    if typed and (not colon or provider in PROVIDERS):
        current, priced = hosted_models()
        with_key = [name for name in current if has_key(name, config)]
        pools = [[*likely, *with_key], [n for n in priced if has_key(n, config)], current, priced]
    for pool in pools:
        names = [name for name in dict.fromkeys(pool) if name.startswith(provider + colon)]
        found = [name for name in names if name.startswith(typed)]
        found = found or [name for name in names if part.lower() in name[len(provider) :].lower()]
        if len(found) > 1 and typed in found and typed.endswith(":"):
            found.remove(typed)
        if found:
            return found
    return []


def _own_models(config: Config, used: list[str]) -> list[str]:
    names = [*config.aliases.values(), *used, *server_models(config)]
    return [name for name in names if name.partition(":")[2]]


def _matches(wanted: list[str], likely: list[str], known: list[str]) -> list[str]:
    """Exact matches if there are any, or else endings, or else parts. Only whole words match."""
    if not wanted:
        return []
    exact = [name for name in known if wanted in map(_words, _bare_names(name))]
    # `4o` is gpt-4o and not gpt-4o-mini. But `sonnet` is no reason to choose claude-3-sonnet.
    has_version = any(word[0].isdigit() for word in wanted)
    ending = [name for name in known if has_version and _words(name)[-len(wanted) :] == wanted]
    inside = [name for name in known if f" {' '.join(wanted)} " in f" {' '.join(_words(name))} "]
    found = exact or ending or [name for name in inside if name in likely] or inside
    return list(dict.fromkeys(found))


def _snapshots(short: str, hosted: list[str]) -> list[str]:
    """The lists have few dated names, but the name before the date tells the provider."""
    undated = re.sub(r"-(\d{8}|\d{4}-\d\d-\d\d|latest)$", "", short)
    parts = (name.partition(":") for name in dict.fromkeys(hosted))
    return [f"{provider}:{short}" for provider, _, model in parts if model == undated]


def _advice(short: str, config: Config, known: list[str]) -> str:
    if short.lower().endswith(".gguf"):
        return f" For a file, write local:{short}."
    if short.lower().startswith("gemini"):
        return f" Write gemini:{short}, or see `greenbook models list gemini`."
    return (
        f"{_near_match(short, config, known)} Write PROVIDER:NAME, such as anthropic:NAME, "
        "openai:NAME or ollama:NAME, or use local or mock. `greenbook models` lists what works "
        "here."
    )


def _near_match(short: str, config: Config, known: list[str]) -> str:
    if hint := did_you_mean(short, [*config.aliases, *config.servers, "local", "mock"]):
        return hint
    parts = {part for name in known for part in (*_bare_names(name), *re.split("[-:/]", name))}
    near = get_close_matches(short.lower(), parts, 1, cutoff=0.75)
    return f" Did you mean '{near[0]}'?" if near else ""


def _bare_names(name: str) -> tuple[str, str]:
    """Without the provider, and without an owner such as `meta-llama/` too."""
    model = name.partition(":")[2]
    return model, model.rpartition("/")[2]


def _words(name: str) -> list[str]:
    """`Qwen3.5-8B` has qwen, 3, 5 and 8b."""
    return re.findall(r"[0-9]+[a-z]*|[^\W0-9_]+", name.lower())


def _series(name: str) -> tuple[str, list[str]]:
    """What all the versions of one model share."""
    provider, _, model = name.partition(":")
    return provider, [word for word in _words(model) if not word.isdecimal()]


def _version(name: str) -> list[int]:
    """Without a date, such as the 20250514 that would put 4 after 4.5."""
    numbers = [word for word in _words(name.partition(":")[2]) if word.isdecimal()]
    return [int(number) if len(number) < 4 else -1 for number in numbers]
