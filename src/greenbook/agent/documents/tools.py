"""The tools with which a model searches and reads documents, and `Documents` for a bot's own."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import astuple, dataclass
from functools import cache
from itertools import count
from typing import Any

from pydantic_ai import FunctionToolset, RunContext, Tool, ToolReturn
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.toolsets import ToolsetTool

from greenbook.agent.trace import SUMMARY
from greenbook.core.attachment import Attachment
from greenbook.core.documents.attached import AttachedDocuments, open_attached
from greenbook.core.documents.citations import names_meant
from greenbook.core.documents.outline import file_list
from greenbook.core.documents.quoting import Excerpt
from greenbook.core.logbook.quoting import FRAME_TOKENS, framed
from greenbook.core.processes.workers import setting
from greenbook.core.text.tokens import estimate_tokens

TOOL_NAMES = frozenset({"search_documents", "read_document"})
PLACES = "greenbook.places"  # a key in the metadata of a tool's result
MAX_RESULT_TOKENS = 5000  # which is within the limit on any tool's output
_EXCERPT_TOKENS = 400  # each has a heading, so this is how closely a reply can cite
_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Reach:
    """All that the tools can read in one run, and how much of it a result may hold."""

    files: Sequence[Attachment] = ()
    own: "Documents | None" = None
    max_tokens: int = MAX_RESULT_TOKENS

    @contextmanager
    def opened(self) -> Iterator[AttachedDocuments]:
        if not self.own:
            with open_attached(self.files) as documents:
                yield documents
            return
        with self.own.index.opened() as folder, open_attached(self.files, folder) as documents:
            yield documents


current_reach: ContextVar[Reach] = ContextVar("reach")


class Documents(FunctionToolset[Any]):
    """A folder, glob or file that a bot can search and read. Give it as one of the bot's `tools`.

    All chats share one index, in memory. Each turn first brings it up to date.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        from greenbook.core.documents.folder import FolderIndex

        super().__init__([Tool(search_documents), Tool(read_document)])
        self.index = FolderIndex(path)

    async def for_run(self, ctx: RunContext[Any]) -> "Documents":
        await asyncio.to_thread(self.index.refresh)
        return self

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        shared = current_reach.get(None)  # which adds the chat's attachments, and knows the window
        with setting(current_reach, shared if shared and shared.own is self else Reach(own=self)):
            return await super().call_tool(name, tool_args, ctx, tool)


@cache
def attachment_tools() -> FunctionToolset[Any]:
    return FunctionToolset([search_documents, read_document])


def search_documents(query: str) -> ToolReturn:
    """Search the documents. It matches words, not meaning, so try other words too."""
    reach = current_reach.get()
    with reach.opened() as documents:
        found = documents.matching(query, reach.max_tokens - FRAME_TOKENS)
    if not found:
        return ToolReturn("No passage has any of those words. Try others.")
    return _quoted("The best matches", found)


def read_document(name: str, start: int = 1, end: int | None = None, part: int = 1) -> ToolReturn:
    """Read a document's lines (a PDF's pages) from start to end, or list a folder."""
    reach, start = current_reach.get(), max(start, 1)
    room = reach.max_tokens - FRAME_TOKENS
    with reach.opened() as documents:
        sizes = documents.sizes
        if len(meant := names_meant(name, sizes)) != 1:
            return _folder(name, meant, sizes, room)
        excerpts = documents.read(meant[0], min(_EXCERPT_TOKENS, room), start, end)
        following = next(excerpts, None)
        for number in count(1):
            if not following:
                raise ToolFailed(f"{name} has no text there. It ends at {documents.end(meant[0])}.")
            batch, used = [following], estimate_tokens(following.quoted)
            while (following := next(excerpts, None)) and (
                used := used + estimate_tokens(following.quoted) + 1
            ) <= room:
                batch.append(following)
            if number >= part:
                break
    if not following:
        return _quoted("The text that you asked for" if end else "The text to its end", batch)
    # One line or page may be longer than a result.
    first = following.place.first
    step = f"start={first}" if first > start else f"start={start}, part={max(part, 1) + 1}"
    return _quoted(f"More follows. To read on, call again with {step}", batch)


def _folder(name: str, meant: list[str], sizes: dict[str, int], room: int) -> ToolReturn:
    if meant:
        raise ToolFailed(f"Several documents have that name: {', '.join(meant[:_NAMES_SHOWN])}.")
    folder = f"/{name.removeprefix('./').strip('/')}/" if name.strip("./") else "/"
    if not (inside := {path: size for path, size in sizes.items() if folder in f"/{path}"}):
        raise ToolFailed(f"No document is named {name!r}. Use a name from the outline or a search.")
    listed = file_list(inside, room)
    text = framed("The files in that folder", listed, "text")
    return ToolReturn(text, metadata={SUMMARY: listed.partition("\n")[0]})


def _quoted(what: str, excerpts: Sequence[Excerpt]) -> ToolReturn:
    text = framed(what, "\n\n".join(each.quoted for each in excerpts), "text")
    places = [each.place for each in excerpts]
    metadata = {PLACES: list(map(astuple, places)), SUMMARY: "; ".join(map(str, places))}
    return ToolReturn(text, metadata=metadata)
