"""Keeping the built-in tools' calls in the order of the reply that made them.

pydantic-ai runs a call with `requires_approval` after all others, so `git stash` and then an edit
would run as the edit and then `git stash`. Calls that an `args_validator` defers keep their order.
"""

from itertools import takewhile
from typing import Any

from pydantic_ai import ApprovalRequired, ModelResponse, RunContext

NEEDS_APPROVAL = "greenbook.needs_approval"  # in a tool's metadata
ONLY_WAITS = "greenbook.only_waits"  # in the metadata of a deferred call that needs no question


def defer_in_order(ctx: RunContext[Any], /, **arguments: Any) -> None:
    """An `args_validator` that defers a call that needs approval, and each call after one."""
    if ctx.tool_call_approved:
        return
    needs_approval = {
        name for name, tool in ctx.tools.items() if NEEDS_APPROVAL in (tool.metadata or {})
    }
    if ctx.tool_name in needs_approval:
        raise ApprovalRequired
    reply = next(each for each in reversed(ctx.messages) if isinstance(each, ModelResponse))
    earlier = takewhile(lambda call: call.tool_call_id != ctx.tool_call_id, reply.tool_calls)
    if any(call.tool_name in needs_approval for call in earlier):
        raise ApprovalRequired({ONLY_WAITS: True})
