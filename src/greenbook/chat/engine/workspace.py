"""What a model with tools is told about where it works: folder, system, date and AGENTS.md."""

import os
import platform
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import Model

from greenbook.agent import Window
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.host import current_host
from greenbook.core.secrets import mask_secrets
from greenbook.core.text.decoding import read_text, storable

MAX_CHARACTERS = 32_000


@dataclass
class Workspace(AbstractCapability[Any]):
    text: str = ""
    _said: set[str] = field(default_factory=set)

    def get_instructions(self) -> str:
        return self.text

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        return replace(self)  # only a new instance has its instructions read again

    async def refresh(self, window: Window, model: Model) -> None:
        """Call it between turns, so that a turn's requests all start alike and stay cached."""
        try:
            folder = Path.cwd()
        except FileNotFoundError:
            raise InputError("The working folder is gone. Change to another one.") from None
        chain = [folder, *folder.parents]
        root = next((each for each in chain if os.path.lexists(each / ".git")), folder)
        paths = [each / "AGENTS.md" for each in chain[: chain.index(root) + 1]]
        if paths := list(filter(os.path.lexists, paths)):
            with suppress(GreenbookError):  # the turn meets the same fault, and reports it
                await window.ask_server(model)
        # One character for each token of the window is about a quarter of it.
        room = min(MAX_CHARACTERS, window.size(model) or MAX_CHARACTERS)
        sections: list[str] = []
        for path in paths:  # the nearest has the first claim on the room
            whole = self._read(path, root)
            text = whole[:room]
            room -= len(text)
            if text != whole:
                self._warn(f"{path} is too long. The model gets {len(text):,} characters of it.")
                text += "\n[The rest of this file is left out.]"
            if text:
                sections.insert(0, f"Instructions from {path}:\n\n{text}")
        if len(sections) > 1:
            sections.append("Where these files disagree, the later one holds.")
        system = platform.system().replace("Darwin", "macOS")
        today = datetime.now().astimezone()
        facts = f"Working folder: {folder}\nSystem: {system}\nToday: {today:%A %Y-%m-%d}"
        self.text = storable("\n\n".join([facts, *sections]))

    def _read(self, path: Path, root: Path) -> str:
        # A cloned repository could hold a link to ~/.ssh, or to the .env that its user adds.
        real = Path(os.path.realpath(path))
        if not (real.is_relative_to(root) and real.suffix == ".md" and os.path.isfile(real)):  # noqa: PTH113 (Path raises without permission)
            self._warn(f"{path} is not sent, since it leads to no Markdown file inside {root}.")
            return ""
        try:
            return mask_secrets(read_text(real)).strip()
        except InputError as error:
            self._warn(f"{path} is not sent. {error}")
            return ""

    def _warn(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            current_host.get().notice(text)
