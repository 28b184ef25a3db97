"""What the host of a service decides about each of its users."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from pydantic_ai import UsageLimits
from pydantic_ai.exceptions import UsageLimitExceeded
from pydantic_ai.tools import ToolApproved
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request

from greenbook.agent import BotResponse, ChatOptions, Ending, PendingCall, Status, Tools
from greenbook.core.errors import InputError
from greenbook.core.scope import Scope, checked_scope
from greenbook.serve.errors import HttpError

T = TypeVar("T")
PerUser: TypeAlias = T | Callable[[Any], T | Awaitable[T | None] | None] | None
UserHook = Callable[[Request], str | Awaitable[str | None] | None]
ApprovalHook = Callable[[Any, Any, PendingCall], bool | Awaitable[bool]]

FAILED = "The server could not answer. Try again later."
_PLAIN_REASONS = {
    Ending.FAILED: FAILED,
    Ending.INCOMPLETE: "The reply broke off. Try again.",
    Ending.OUTPUT_LIMIT: "The reply stopped at its limit of length.",
}

logger = logging.getLogger("greenbook")


@dataclass(frozen=True)
class Policy:
    """`BotApp` describes the fields."""

    user: UserHook | None = None
    scope: PerUser[Scope] = None
    deps: PerUser[object] = None
    tools: PerUser[Tools] = None
    usage_limits: PerUser[UsageLimits] = None
    may_approve: ApprovalHook | None = None
    allow_edits: bool = False
    allow_details: bool = True
    allow_system: bool = True

    async def user_of(self, request: Request) -> str | None:
        if not self.user:
            return None
        user = await _call_hook(self.user, request)
        if user is None or user == "":
            raise HttpError(401, "The server does not know who is asking. Sign in.")
        if not isinstance(user, str):
            raise TypeError(f"The user hook must give a str or None, not {type(user).__name__}.")
        return user

    async def scope_of(self, user: str | None) -> Scope | None:
        if self.scope is None:
            return None
        return await _required(self.scope, user, checked_scope)

    async def call_options(self, user: str | None) -> ChatOptions:
        options = ChatOptions()
        if self.deps is not None:
            options["deps"] = await _call_hook(self.deps, user)
        if self.tools is not None:
            options["extra_tools"] = await _call_hook(self.tools, user)
        if self.usage_limits is not None:
            options["usage_limits"] = await _required(self.usage_limits, user, lambda given: given)
        return options

    async def may_answer(self, user: str | None, owner: str | None, call: PendingCall) -> bool:
        if self.may_approve is None:
            return user == owner
        return bool(await _call_hook(self.may_approve, user, owner, call))

    async def checked_answer(
        self, user: str | None, owner: str | None, call: PendingCall, answer: object
    ) -> object:
        """Whoever edits a call must be allowed to approve it both as it was and as it will run."""
        calls = [call]
        if isinstance(answer, ToolApproved) and answer.override_args in (None, call.args):
            answer = True
        elif isinstance(answer, ToolApproved):
            if not self.allow_edits:
                raise HttpError(403, "A call's arguments cannot be edited. Approve it or deny it.")
            calls.append(call.model_copy(update={"args": answer.override_args}))
        for each in calls:
            if not await self.may_answer(user, owner, each):
                raise HttpError(403, "That call waits for someone else's answer.")
        return answer

    def check_instructions(self, given: object) -> None:
        if given and not self.allow_system:
            raise InputError("This server takes no system message or context. Leave it out.")

    def shown_reason(self, ending: Ending, reason: str) -> str:
        """A failure's own reason may name a key, a host, a file or a database's contents."""
        return reason if self.allow_details else _PLAIN_REASONS.get(ending, reason)

    def shown(self, response: BotResponse[Any]) -> BotResponse[Any]:
        error, ending = response.exception, response.ending or Ending.FAILED
        if self.allow_details or response.status is not Status.error:
            return response
        if ending is Ending.BAD_INPUT and error and not is_clients_mistake(error):
            ending = Ending.FAILED
        reason = self.shown_reason(ending, response.reason or "")
        if isinstance(error, UsageLimitExceeded):
            reason = "The reply was stopped at your usage limit."
        if reason != response.reason:
            logger.error("A turn failed: %s", response.reason)
        return response.model_copy(update={"reason": reason, "ending": ending})


def is_clients_mistake(error: BaseException) -> bool:
    """The subclasses of `InputError` are about the host's catalog, scope and settings."""
    return isinstance(error, HttpError) or type(error) is InputError


async def _call_hook(hook: Any, *arguments: object) -> Any:
    """Calls a plain or async function of the host's. Anything else stands for its own result."""
    if not callable(hook):
        return hook
    try:
        is_async = inspect.iscoroutinefunction(hook)
        found = hook(*arguments) if is_async else await run_in_threadpool(hook, *arguments)
        return await found if inspect.isawaitable(found) else found
    except HTTPException:
        raise  # the host's own words for the client
    except Exception as error:
        raise _hook_failure(error) from error


async def _required(hook: Any, user: str | None, checked: Callable[[Any], T | None]) -> T:
    """A hook that gives nothing must not lift the limit that it was there to set."""
    try:
        value = checked(await _call_hook(hook, user))
    except InputError as error:
        raise _hook_failure(error) from error
    if not value:
        raise HttpError(403, "You have no access to this bot.")
    return value


def _hook_failure(error: Exception) -> HttpError:
    logger.error("A function that was given to BotApp failed", exc_info=error)
    return HttpError(500, FAILED)
