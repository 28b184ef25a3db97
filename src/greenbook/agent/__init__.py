"""The kit for building bots on pydantic-ai. `exports.py` lists its names."""

TYPE_CHECKING = False  # as typing's own, which would have to be imported
if TYPE_CHECKING:
    from greenbook.agent.exports import *  # noqa: F403
    from greenbook.bots.definition.bot import DefinitionBot as DefinitionBot
    from greenbook.bots.definition.payload import DefinitionPayload as DefinitionPayload
    from greenbook.bots.query.bot import QueryBot as QueryBot
    from greenbook.bots.query.bot import QueryPayload as QueryPayload
else:
    # Names load on first use, so that `models` and `tools` can be imported without pydantic-ai.
    from importlib import import_module

    _BOTS = ("DefinitionBot", "DefinitionPayload", "QueryBot", "QueryPayload")

    def __getattr__(name: str) -> object:
        if name in _BOTS:
            return getattr(import_module("greenbook"), name)
        exports = import_module("greenbook.agent.exports")
        if name != "__all__" and name not in exports.__all__:
            raise AttributeError(f"module 'greenbook.agent' has no attribute {name!r}")
        return getattr(exports, name)

    def __dir__() -> list[str]:
        return [*import_module("greenbook.agent.exports").__all__, *_BOTS]
