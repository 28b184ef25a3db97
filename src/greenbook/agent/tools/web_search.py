"""The provider's own web search, and the sources that it gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_ai import AgentRunResult, RunContext, WebSearchTool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelResponse, NativeToolReturnPart, TextPart, WebCitationSource
from pydantic_ai.models import Model

from greenbook.core.host import current_host
from greenbook.core.text.printable import one_line

WEB_SEARCH = "web_search"


def can_search(model: Model) -> bool:
    is_scripted = model.system in ("function", "test")  # these claim every tool
    return not is_scripted and WebSearchTool in model.profile.get("supported_native_tools", ())


@dataclass
class WebSearch(AbstractCapability[Any]):
    def get_native_tools(self) -> list[WebSearchTool]:
        return [WebSearchTool()]

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        replies = [each for each in result.new_messages() if isinstance(each, ModelResponse)]
        for heading, find in (("Sources", _cited), ("Found, but not cited", _found)):
            if titles := {url: title for reply in replies for url, title in find(reply)}:
                lines = (one_line(f"{title} {url}", 2000) for url, title in titles.items())
                numbered = (f"{number}. {line}" for number, line in enumerate(lines, 1))
                current_host.get().notice("\n".join([f"{heading}:", *numbered]))
                break
        return result


def _cited(reply: ModelResponse) -> Iterator[tuple[str, str]]:
    for part in reply.parts:
        for citation in (part.citations or ()) if isinstance(part, TextPart) else ():
            for source in citation.sources:
                if isinstance(source, WebCitationSource):
                    yield source.url, source.title or ""


def _found(reply: ModelResponse) -> Iterator[tuple[str, str]]:
    for part in reply.parts:
        match part:
            case NativeToolReturnPart(content=list(pages) | {"sources": list(pages)}):
                for page in pages:
                    if isinstance(page, dict) and page.get("url"):
                        yield page["url"], page.get("title") or ""
