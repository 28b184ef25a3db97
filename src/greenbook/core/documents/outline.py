"""An outline of documents that are too long to send: their files, and the start of a README."""

from collections import defaultdict, deque
from collections.abc import Mapping

from greenbook.core.documents.attached import AttachedDocuments
from greenbook.core.documents.quoting import Excerpt
from greenbook.core.text.printable import one_line
from greenbook.core.text.tokens import estimate_tokens

_Sizes = Mapping[str, int]
_NOTE_TOKENS = 10


def file_list(sizes: _Sizes, max_tokens: int) -> str:
    """List files with their sizes. Folders are opened from the top down, while there is room."""
    root = ""
    while len(top := _entries(sizes, root)) == 1 and (only := next(iter(top))).endswith("/"):
        root = only
    sizes = {name.removeprefix(root): size for name, size in sizes.items()}
    heading = _line(root or "In all", sizes, is_folder=True)
    room = max_tokens - estimate_tokens(heading) - _NOTE_TOKENS
    top, shown = _entries(sizes, ""), dict[str, _Sizes]()
    for path in sorted(top, key=lambda path: (not path.endswith("/"), path)):
        if (room := room - _tokens({path: top[path]})) < 0:
            break
        shown[path] = top[path]
    more = [f"and {len(top) - len(shown):,} more"] if len(shown) < len(top) else []
    folded = deque(path for path in shown if path.endswith("/"))
    while folded:
        folder = folded.popleft()
        inside = _entries(shown[folder], folder)
        if (
            len(inside) < room
            and (cost := _tokens(inside) - _tokens({folder: shown[folder]})) < room
        ):
            room -= cost
            del shown[folder]
            shown |= inside
            folded.extend(path for path in inside if path.endswith("/"))
    lines = [_line(path, shown[path], is_folder=path.endswith("/")) for path in sorted(shown)]
    return "\n".join([heading, *lines, *more])


def readme_start(documents: AttachedDocuments, max_tokens: int) -> Excerpt | None:
    """Return the start of the README that is nearest the top."""
    names = [name for name in documents.sizes if name.lower().split("/")[-1].startswith("readme")]
    if not names:
        return None
    nearest = min(names, key=lambda name: (name.count("/"), len(name)))
    return next(documents.read(nearest, max_tokens), None)


def _entries(sizes: _Sizes, folder: str) -> dict[str, _Sizes]:
    """Group a folder's files by its own files and subfolders. A folder's path ends in a slash."""
    entries: dict[str, dict[str, int]] = defaultdict(dict)
    for name, size in sizes.items():
        step, slash, rest = name.removeprefix(folder).partition("/")
        entries[folder + step + (slash if rest else "")][name] = size  # a URL may end in a slash
    return dict(entries)


def _tokens(entries: Mapping[str, _Sizes]) -> int:
    lines = (_line(path, sizes, is_folder=path.endswith("/")) for path, sizes in entries.items())
    return sum(estimate_tokens(line) + 1 for line in lines)


def _line(path: str, sizes: _Sizes, *, is_folder: bool) -> str:
    total = sum(sizes.values())
    size = f"{total} B" if total < 1000 else f"{total / 1000:,.0f} kB"
    count = f"{len(sizes):,} file{'s' * (len(sizes) != 1)}, " if is_folder else ""
    return f"{one_line(path, 200)} ({count}{size})"
