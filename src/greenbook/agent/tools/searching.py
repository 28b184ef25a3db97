"""The built-in tool that searches files.

A regular expression can take years to match, and a thread cannot be stopped. So the search runs in
a process of its own: `search_process.py`.
"""

import asyncio
import json
import re
import signal
import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from pydantic_ai.exceptions import ToolFailed

from greenbook.agent.tools.access import ask_if_private
from greenbook.agent.tools.working_folder import existing_path, relative_name
from greenbook.core.config import load_config
from greenbook.core.secrets import mask_secrets

SECONDS = 10
MAX_HITS = 100
_LINE_CHARACTERS = 200


async def search_files(
    pattern: str, path: str = ".", glob: str = "", ignore_case: bool = False
) -> str:
    """Find lines in the text files of the working folder, given as path:line number:text.

    Hidden files, credentials and what .gitignore names are skipped, unless `path` names them.

    Args:
        pattern: A Python regular expression, tried on each line. If empty, files are listed.
        path: The folder or file to search, relative to the working folder.
        glob: Only files that match this, such as *.py or src/**/*.{ts,tsx}.
        ignore_case: Let upper and lower case match each other.
    """
    notes = []
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        notes.append(f"The pattern is no regular expression ({error}), so it was taken as text.")
        pattern = re.escape(pattern)
    real, _ = existing_path(path)
    if pattern:
        await ask_if_private(path, real)
    start, deny = relative_name(real), load_config().permissions.deny
    found, status = await _run(pattern, start, glob, ignore_case, deny, MAX_HITS + 1, SECONDS)
    hits = [_format_hit(*each) for each in found if isinstance(each, list)]
    notes += [each for each in found if isinstance(each, str)]
    if status == -signal.SIGALRM:
        notes.append(f"Stopped after {SECONDS} s. Use a simpler pattern, or a smaller path.")
    elif status:
        raise ToolFailed(f"The search failed. {' '.join(notes)}".strip())
    elif len(hits) > MAX_HITS:
        notes.append(f"These are the first {MAX_HITS}. Narrow the pattern, the path or the glob.")
    elif not hits:
        notes.append("No matches.")
    return "\n".join([*hits[:MAX_HITS], *(f"[{note}]" for note in notes)])


async def _run(*arguments: object) -> tuple[list[object], int | None]:
    # -P keeps the working folder's files from being imported.
    command = (sys.executable, "-P", "-m", "greenbook.agent.tools.search_process")
    process = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
    )
    try:
        output, _ = await process.communicate(json.dumps(arguments).encode())
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    whole_lines = output.split(b"\n")[:-1]
    return [json.loads(line) for line in whole_lines], process.returncode


def _format_hit(name: str, number: int = 0, line: str = "", match: str = "") -> str:
    if not number:
        return name
    line = mask_secrets(line)  # before cutting, which could split a key
    start = max(0, line.find(match) - _LINE_CHARACTERS // 4) * (len(line) > _LINE_CHARACTERS)
    end = start + _LINE_CHARACTERS
    return f"{name}:{number}:{'…' * (start > 0)}{line[start:end]}{'…' * (end < len(line))}"
