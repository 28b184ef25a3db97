"""Lists of model names, kept in the cache folder because they are slow to get."""

import json
import subprocess
import sys
from contextlib import suppress
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from greenbook.core.config import Config, Server
from greenbook.core.errors import GreenbookError
from greenbook.core.files.writing import output_file
from greenbook.core.paths import cache_folder

# The providers whose SDKs a plain install has. Any other is named in full, or in an alias.
PROVIDERS = ("anthropic", "openai", "deepseek", "cerebras", "moonshotai")


def hosted_models() -> tuple[list[str], list[str]]:
    """The current models, and all that have a price, as `models/names.py` finds them.

    Its libraries take seconds to import, so another process runs it, once for each install.
    """
    install = _install_stamp()
    current, priced = _read(f"current {install}"), _read(f"priced {install}")
    if not (current and priced):
        command = [sys.executable, "-P", "-m", "greenbook.agent.models.names"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            raise GreenbookError(
                "The list of models could not be made. Write the model as PROVIDER:NAME, and run "
                "`greenbook doctor`."
            )
        current, priced = json.loads(done.stdout.splitlines()[-1])
        _write(f"current {install}", current)
        _write(f"priced {install}", priced)
    return current, priced


def server_models(config: Config) -> list[str]:
    """What each server had when it was last listed. No server is asked."""
    servers = config.servers.items()
    return [f"{name}:{model}" for name, server in servers for model in _read(server.base_url)]


def keep_server_models(server: Server, models: list[str]) -> None:
    _write(server.base_url, models)


def _install_stamp() -> str:
    specs = filter(None, map(find_spec, ("pydantic_ai", "genai_prices")))
    files = [Path(spec.origin) for spec in specs if spec.origin]
    return str([PROVIDERS, *((file, file.stat().st_ctime_ns) for file in files)])


def _file(key: str) -> Path:
    """Named by a hash, because a server's address may hold a password."""
    return Path(cache_folder(), "model-names", f"{sha256(key.encode()).hexdigest()[:16]}.txt")


def _read(key: str) -> list[str]:
    try:
        return _file(key).read_text(encoding="utf-8").splitlines()
    except (OSError, ValueError):
        return []


def _write(key: str, names: list[str]) -> None:
    with suppress(OSError, GreenbookError):  # without the cache, it is only slower
        _file(key).parent.mkdir(parents=True, exist_ok=True)
        with output_file(_file(key)) as file:
            file.write("\n".join(filter(str.isprintable, names)).encode())
