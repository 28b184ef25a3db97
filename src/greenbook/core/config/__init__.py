"""The user's config file."""

import os

from greenbook.core.config.settings import Config, McpEntry, Persona, Server
from greenbook.core.paths import config_file

__all__ = ["Config", "McpEntry", "Persona", "Server", "load_config", "load_model_config"]


def load_config() -> Config:
    if not os.path.exists(path := config_file()):
        return Config()
    from greenbook.core.config.reader import read_config

    return read_config(path)


def load_model_config(model: str) -> Config:
    """Only the alias, server and key command of one model. Mistakes elsewhere are ignored."""
    if not os.path.exists(path := config_file()):
        return Config()
    from greenbook.core.config.reader import read_config

    target = read_config(path, only={model}).aliases.get(model, model)
    provider = target.partition(":")[0]
    return read_config(path, only={model, provider, provider.partition("-")[0]})
