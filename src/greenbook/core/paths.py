"""Where Greenbook keeps its files. Each call reads the environment anew."""

import os
import sys
from pathlib import Path


def config_file() -> Path:
    return _folder("XDG_CONFIG_HOME", ".config", "Application Support") / "config.toml"


def data_folder() -> Path:
    return _folder("XDG_DATA_HOME", ".local/share", "Application Support")


def logbook_file() -> Path:
    return data_folder() / "logbook.db"


def models_folder() -> Path:
    """Downloaded models. They are large, so every GREENBOOK_HOME shares them."""
    if chosen := os.environ.get("GREENBOOK_MODELS"):
        return Path(chosen).expanduser().absolute()
    return _platform_folder("XDG_CACHE_HOME", ".cache", "Caches") / "models"


def _folder(xdg_variable: str, xdg_default: str, mac_folder: str) -> Path:
    if home := os.environ.get("GREENBOOK_HOME"):
        return Path(home).expanduser().absolute()
    return _platform_folder(xdg_variable, xdg_default, mac_folder)


def _platform_folder(xdg_variable: str, xdg_default: str, mac_folder: str) -> Path:
    if base := os.environ.get(xdg_variable):
        return Path(base) / "greenbook"
    if sys.platform == "darwin":
        return Path.home() / "Library" / mac_folder / "greenbook"
    return Path.home() / xdg_default / "greenbook"
