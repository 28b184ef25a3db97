"""Where Greenbook keeps its files. Each call reads the environment anew.

The paths that every answer needs are strings, because pathlib takes 6 ms to import.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path


def config_file() -> str:
    return os.path.join(_folder("XDG_CONFIG_HOME", ".config"), "config.toml")


def data_folder() -> str:
    return _folder("XDG_DATA_HOME", ".local/share")


def logbook_file() -> str:
    return os.path.join(data_folder(), "logbook.db")


def models_folder() -> "Path":
    """Downloaded models. They are large, so every GREENBOOK_HOME shares them."""
    from pathlib import Path

    if chosen := os.environ.get("GREENBOOK_MODELS"):
        return Path(absolute(chosen))
    return Path(cache_folder(), "models")


def cache_folder() -> str:
    return _platform_folder("XDG_CACHE_HOME", ".cache", "Caches")


def absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def from_any_folder(reference: str, folder: str = "") -> str:
    """A chat remembers its bot and tools, and must not pick up another folder's code for them."""
    source, _, name = reference.rpartition(":")
    if source.endswith(".py"):
        return f"{absolute(os.path.join(folder, os.path.expanduser(source)))}:{name}"
    is_module = source and not os.path.isabs(source)
    return f"{folder or os.getcwd()}:{reference}" if is_module else reference


def _folder(xdg_variable: str, xdg_default: str) -> str:
    if home := os.environ.get("GREENBOOK_HOME"):
        return absolute(home)
    return _platform_folder(xdg_variable, xdg_default, "Application Support")


def _platform_folder(xdg_variable: str, xdg_default: str, mac_folder: str) -> str:
    usual = f"~/Library/{mac_folder}" if sys.platform == "darwin" else f"~/{xdg_default}"
    return os.path.join(absolute(os.environ.get(xdg_variable) or usual), "greenbook")
