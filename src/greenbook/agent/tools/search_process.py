"""The process that does the work of `search_files`.

It reads the arguments of `search` as JSON, and prints JSON lines: a list for a hit, and a string
for a note.
"""

import json
import re
import signal
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from greenbook.core.config.permissions import denial_by
from greenbook.core.errors import InputError
from greenbook.core.files.credentials import holds_credentials
from greenbook.core.files.walking import walk
from greenbook.core.text.decoding import decode_text, read_bytes

_MARGIN = 5000  # characters around a match: far more than are shown, so that keys stay whole


def search(
    pattern: str,
    start: str,
    glob: str,
    ignore_case: bool,
    deny: list[str],
    max_hits: int,
    seconds: int,
) -> None:
    # The alarm ends this process even in the middle of a match, and even if the engine has died.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(seconds)
    expression = re.compile(pattern, re.IGNORECASE if ignore_case else 0)
    unread: list[Path] = []
    private: list[Path] = []
    # Where `start` itself is private, the user has been asked.
    skips_private = not holds_credentials(Path(start))

    def hits() -> Iterator[list[object]]:
        for file in _files(Path(start), glob):
            if denial_by(deny, "search_files", path=str(file)):
                continue
            if not pattern:
                yield [str(file)]
            elif skips_private and holds_credentials(file):
                private.append(file)
            else:
                try:
                    yield from _hits(file, expression)
                except InputError:
                    unread.append(file)

    for hit in islice(hits(), max_hits):
        _print(hit)
    if unread:
        _print(f"Binary, unreadable or too large, so skipped: {len(unread)}, such as {unread[0]}")
    if private:
        _print(f"May hold credentials, so skipped: {len(private)}, such as {private[0]}")


def _files(start: Path, glob: str) -> Iterator[Path]:
    if start.is_file():
        return iter([start])
    files = (file for file, reason_to_skip in walk(start) if not reason_to_skip)
    if not (glob := glob.removeprefix("./")):
        return files
    from dulwich.ignore import IgnoreFilter

    is_match = IgnoreFilter(map(str.encode, _alternatives(glob))).is_ignored
    return (each for each in files if is_match(str(each)) or is_match(str(each.relative_to(start))))


def _alternatives(glob: str) -> list[str]:
    """`*.{ts,tsx}` is two globs."""
    if braces := re.search(r"\{([^{}]*)\}", glob):
        before, after = glob[: braces.start()], glob[braces.end() :]
        choices = (before + choice + after for choice in braces[1].split(","))
        return [each for choice in choices for each in _alternatives(choice)]
    return [glob]


def _hits(file: Path, expression: re.Pattern[str]) -> Iterator[list[object]]:
    lines = decode_text(read_bytes(file), str(file)).removesuffix("\n").split("\n")
    for number, line in enumerate(lines, 1):
        if found := expression.search(line):
            near = line[max(0, found.start() - _MARGIN) : found.start() + _MARGIN]
            yield [str(file), number, near, found[0][:100]]


def _print(value: object) -> None:
    print(json.dumps(value), flush=True)


if __name__ == "__main__":
    try:
        search(*json.load(sys.stdin))
    except (ValueError, OSError) as error:  # a bad glob, or an ignore file that cannot be read
        _print(str(error))
        sys.exit(1)
