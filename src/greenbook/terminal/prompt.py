"""The line editor."""

from prompt_toolkit import PromptSession
from prompt_toolkit.output import create_output

from greenbook.terminal.desk import Desk


class Prompt:
    def __init__(self, desk: Desk) -> None:
        self._session: PromptSession[str] = PromptSession(
            "> ", output=create_output(always_prefer_tty=True)
        )

    def read(self) -> str:
        return self._session.prompt()
