"""What the model may not do at all, and the files that it may read only with a yes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapToolExecuteHandler
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from greenbook.agent.tools.working_folder import relative_name
from greenbook.core.config.permissions import denial_by
from greenbook.core.events import Confirm
from greenbook.core.files.credentials import holds_credentials
from greenbook.core.files.walking import is_ignored
from greenbook.core.host import current_tool_host, denial


@dataclass
class DenyRules(AbstractCapability[Any]):
    """Applies to every tool, including those that ask nothing."""

    rules: Sequence[str]

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")  # so that the failure is shown and saved

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        command, path = (str(args.get(name, "")) for name in ("command", "path"))
        if reason := denial_by(self.rules, call.tool_name, command, path):
            raise ToolFailed(reason)
        return await handler(args)


async def ask_if_private(path: str, real: Path) -> None:
    """Raises ToolFailed unless the model may read `real`, which it named as `path`."""
    folder = Path.cwd().resolve()
    names = [
        each for each in (real, Path(os.path.normpath(folder / path))) if folder in each.parents
    ]
    if any(holds_credentials(_telling_part(name, folder)) for name in names):
        reason = "may hold credentials"
    elif any(is_ignored(name, folder) for name in names):
        reason = "git ignores"
    else:
        return
    question = f"Let the model read {relative_name(real)}, which {reason}?"
    answer = await current_tool_host.get().approve(Confirm(question, "read_file", path=str(real)))
    if answer is not True:
        raise ToolFailed(denial(answer))


def _telling_part(path: Path, folder: Path) -> Path:
    """The working folder's own name counts if it is hidden, as ~/.aws is."""
    return path.relative_to(folder.parent if folder.name.startswith(".") else folder)
