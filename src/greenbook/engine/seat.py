"""The bot that a setup describes, with whatever must be closed when it leaves."""

from typing import Any

from greenbook.agent import Bot
from greenbook.agent.retry import DEFAULT_TIMEOUT, Retry
from greenbook.bots.chat import ChatBot
from greenbook.core.protocol import Setup
from greenbook.models.resolve import release_model, resolve_model


class Seat:
    def __init__(self, setup: Setup, before: "Seat | None" = None) -> None:
        self.setup = setup
        self.chat = 0
        if before and _same_model(before.setup, setup):
            model = before.bot.model  # a local model stays loaded
        else:
            model = resolve_model(setup.model, setup.context_window)
        self.bot: Bot[Any] = ChatBot(model, instructions=setup.system)
        self.bot.add_capability(Retry(setup.timeout or DEFAULT_TIMEOUT))

    async def close(self, *, keep_model: bool = False) -> None:
        if not keep_model:
            release_model(self.bot.model)


def _same_model(one: Setup, other: Setup) -> bool:
    return (one.model, one.context_window) == (other.model, other.context_window)
