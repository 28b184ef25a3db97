"""Owns the bot, its model, its MCP connections and what the command adds to its requests."""

import os
import warnings
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import Model, ModelRequestContext

from greenbook.agent import Bot, Chat, Retry, Window, ask_user
from greenbook.agent.models.resolve import prepare_model, release_model, resolve_model
from greenbook.agent.tools.access import DenyRules
from greenbook.agent.tools.chats import SEARCH_CHATS, ChatSearchIfPossible
from greenbook.agent.tools.seen_files import SentTexts
from greenbook.agent.tools.toolbox import Toolbox
from greenbook.agent.tools.web_search import can_search
from greenbook.chat.engine.bots import make_bot
from greenbook.chat.engine.connection import FrontStore
from greenbook.chat.engine.workspace import Workspace
from greenbook.chat.protocol import ChatPosition, Setup
from greenbook.core.config import load_config
from greenbook.core.config.options import model_settings
from greenbook.core.errors import InputError, ModelError
from greenbook.core.events import Confirm, ToolsOffered
from greenbook.core.host import current_host, current_tool_host
from greenbook.core.logbook.branch import IndexedTurns
from greenbook.core.logbook.other_chats import OtherChats
from greenbook.core.processes.daemon import daemons_allowed
from greenbook.core.scope import scope_from_text
from greenbook.core.secrets import add_secret


class BotRuntime:
    def __init__(
        self, setup: Setup, before: "BotRuntime | None" = None, *, served: bool = False
    ) -> None:
        config = load_config()
        self.setup = setup
        add_secret(setup.model.api_key)
        for server in config.servers.values():
            add_secret(os.environ.get(server.api_key_env or ""))
        keep_minutes = config.warm_minutes if config.warm and daemons_allowed() else None
        # A local model stays loaded, and MCP servers keep running, across a change of the rest.
        self.model: Model = (
            before.model
            if before and _same_model(before.setup, setup)
            else resolve_model(setup.model, setup.context_window, keep_minutes=keep_minutes)
        )
        self.toolbox: Toolbox = (
            before.toolbox
            if before and before.setup.tools == setup.tools
            else Toolbox(setup.tools, config)
        )
        # The bots for data answer from their catalog alone.
        is_for_data = (setup.bot or "").startswith("@")
        self._recalls_all = setup.recalls_all and not is_for_data
        # A server's clients must not learn of the folder that it was started in.
        self._workspace = Workspace() if setup.tools and not (is_for_data or served) else None
        self._resources = ExitStack()
        try:
            self.bot: Bot[Any] = make_bot(setup, self.model, self._resources)
            window = (Window if setup.bot else _PlainChatWindow)(
                setup.context_window or self.bot.window.tokens
            )
            self.store: FrontStore = (
                before.store
                if before and before.bot is self.bot  # which by now holds a chat's results too
                else FrontStore(list(map(self.bot.store.export, self.bot.store.ids())))
            )
            capabilities: list[AbstractCapability[Any]] = [
                window,
                Retry(setup.timeout) if setup.timeout else Retry(),
                StepLimit(setup.max_steps or self.bot.request_limit),
            ]
            if config.options or setup.options:
                settings = model_settings(config.options, setup.options)
                capabilities.append(with_options(settings, self.bot.model))
            if setup.tools:
                capabilities.append(SentTexts())
            if config.permissions.deny:
                capabilities.append(DenyRules(config.permissions.deny))
            if self._recalls_all and SEARCH_CHATS not in setup.tools:
                capabilities.append(ChatSearchIfPossible())
            if self._workspace:
                capabilities.append(self._workspace)
            if not (is_for_data or served):
                capabilities.append(AnnouncesTools())
            if self.toolbox.web_search:
                capabilities.append(self.toolbox.web_search)
            self.chat_options: dict[str, Any] = {
                "tools": [*self.toolbox.tools, *self.toolbox.toolsets],
                "instructions": _instructions(setup),
                "capabilities": capabilities,
                "tool_timeout": config.tool_timeout,
                "scope": scope_from_text(setup.scope),
            }
            self.chat = Chat(
                self.bot, store=self.store, approve=ask_user, owns_bot=True, **self.chat_options
            )
            self.window = self.chat.window
        except UserError as error:
            raise InputError(error.message) from error

    def open(self, place: ChatPosition) -> None:
        """Point the bot at the chat that the next request is about."""
        self.window.state.sizes(self.bot.model).learned = place.learned_window
        if self._recalls_all:
            self.window.state.other_chats = OtherChats(leave_out=place.chat)

    async def get_ready(self) -> None:
        if self.toolbox.web_search and not can_search(self.bot.model):
            raise InputError(
                f"The model '{self.setup.model.name}' cannot search the web. Use an anthropic:, "
                "openai: or openrouter: model, or leave out web_search."
            )
        if self.bot.always_uses_model:
            await prepare_model(self.bot.model)
        if self.setup.tools and not self.bot.model.profile.get("supports_tools", True):
            raise InputError(
                f"The model '{self.setup.model.name}' has no tools. Choose another with -m, or "
                "leave out -T. For those in the config, add --no-tools."
            )
        await self.toolbox.open()
        if self._workspace:
            await self._workspace.refresh(self.window, self.bot.model)

    async def close(self, successor: "BotRuntime | None" = None) -> None:
        if not successor or successor.model is not self.model:
            release_model(self.model)
        if not successor or successor.toolbox is not self.toolbox:
            await self.toolbox.close()
        self._resources.close()


class _PlainChatWindow(Window):
    """No user's code reads the history of a plain chat, so less of a long one is loaded."""

    def follow(
        self, branch: IndexedTurns, model: Model, *, unread: bool = True
    ) -> list[ModelMessage]:
        return super().follow(branch, model, unread=unread)


def _instructions(setup: Setup) -> str | None:
    if not setup.memories:
        return setup.system
    listed = "".join(f"\n- {text}" for text in setup.memories)
    return f"{setup.system or ''}\n\nThe user has asked you to remember:{listed}".lstrip()


def _same_model(one: Setup, other: Setup) -> bool:
    return (one.model, one.context_window) == (other.model, other.context_window)


@dataclass
class StepLimit(AbstractCapability[Any]):
    """It takes the place of pydantic-ai's `request_limit`, which cannot ask."""

    steps: int

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        taken = ctx.run_step - 1
        if taken and taken % self.steps == 0:
            question = f"The model has taken {taken} steps. Go on for up to {self.steps} more?"
            if (
                await current_tool_host.get().approve(Confirm(question, always_asks=True))
                is not True
            ):
                raise ModelError(
                    f"The model kept calling tools, and was stopped after {taken} steps. Its work "
                    "so far is kept. --max-steps raises the limit."
                )
        return request_context


def with_options(settings: dict[str, Any], model: Model) -> AbstractCapability[Any]:
    # The engine hides most warnings, but the user must hear that an option was dropped.
    warnings.filterwarnings("once", "Sampling parameters")
    warned_of = {"stop_sequences", "extra_body"}  # by pydantic-ai, which drops the rest silently
    for name in sorted(settings.keys() & model.unsupported_settings - warned_of):
        current_host.get().notice(f"{model.model_name} takes no {name}, so it is not sent.")
    return _Options(_with_effort(settings, model))


@dataclass
class _Options(AbstractCapability[Any]):
    settings: Any

    def get_model_settings(self) -> Any:
        return self.settings


def _with_effort(settings: dict[str, Any], model: Model) -> dict[str, Any]:
    """pydantic-ai silently drops the effort for any model that it does not know to reason."""
    effort, profile = settings.get("thinking"), model.profile
    if model.system == "local":
        return settings  # it follows the setting itself, once it is loaded and its template known
    if effort is None or profile.get("supports_thinking") or profile.get("thinking_always_enabled"):
        return settings
    if model.system in ("openai", "ollama") and model.context_window is None:
        word = {True: "medium", False: "none"}.get(effort, effort)
        return settings | {"openai_reasoning_effort": word}
    if effort:
        current_host.get().notice(f"{model.model_name} has no reasoning effort, so none is set.")
    return settings


class AnnouncesTools(AbstractCapability[Any]):
    """Only the request shows every tool: a bot has its own, and a long attachment brings some."""

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters = request_context.model_request_parameters
        if parameters.function_tools or parameters.native_tools:
            current_tool_host.get().report(ToolsOffered())
        return request_context
