"""The kit for building bots on pydantic-ai. `exports.py` lists its names.

A turn starts at `Chat._run_turn`. `run/subclassing.py: answer` then calls `Runner.run`, which gives
a `BotTurn` to the bot's `_take_turn`. `window/` fits each request, and `run/recorder.py` saves.
"""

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

    def _exports() -> dict[str, object]:
        names = vars(import_module("greenbook.agent.exports"))
        return {name: value for name, value in names.items() if not name.startswith("_")}

    def __getattr__(name: str) -> object:
        if name in _BOTS:
            return getattr(import_module("greenbook"), name)
        if name == "__all__":  # without the bots, so that `import *` needs no extra
            return list(_exports())
        if name not in _exports():
            raise AttributeError(f"module 'greenbook.agent' has no attribute {name!r}")
        return _exports()[name]

    def __dir__() -> list[str]:
        return [*_exports(), *_BOTS]
