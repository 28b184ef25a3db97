"""What a run adds for its documents: the outline, the tools, and the check of citations."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from pydantic_ai import ModelResponse, RunContext
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import InstructionPart
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from greenbook.agent.call.call import running_call
from greenbook.agent.documents.question import CurrentQuestion
from greenbook.agent.documents.sent import texts_in, with_pdfs_named
from greenbook.agent.documents.tools import (
    MAX_RESULT_TOKENS,
    TOOL_NAMES,
    Documents,
    Reach,
    attachment_tools,
    current_reach,
)
from greenbook.agent.documents.whole import READ_WHOLE, WholeReading
from greenbook.agent.messages.splitting import split_turns, with_question_prefix, with_system_prompt
from greenbook.agent.models.members import profile_of
from greenbook.agent.trace import SOURCES
from greenbook.core.documents.citations import HOW_TO_CITE, SentText
from greenbook.core.documents.outline import file_list, readme_start
from greenbook.core.documents.quoting import Excerpt
from greenbook.core.logbook.quoting import framed
from greenbook.core.processes.workers import setting
from greenbook.core.text.tokens import estimate_tokens

_MIN_WINDOW = 3000  # in a smaller one, the outline and the tools would crowd out the passages
_ASSUMED_WINDOW = 32_000
_OUTLINE_SHARE, _MAX_LIST_TOKENS, _MAX_README_TOKENS = 32, 6000, 1500
_CITING_TOKENS = estimate_tokens(HOW_TO_CITE) + 2
_USE_TOOLS = (
    "If the text that you have lacks the answer, search or read the documents before you say so."
)


@dataclass
class Reading:
    """One run's state. `prepare` comes before a request is fitted, and `finish` after."""

    was_refused: bool = False  # whether the server turned the tools down
    reach: Reach = field(default_factory=Reach)
    has_tools: bool = False  # whether the run has them at all
    offers_tools: bool = False  # whether this request shows them
    whole: WholeReading = field(default_factory=WholeReading)
    _sent: SentText = field(default_factory=SentText)
    _outline: str = ""
    _outlined: tuple[Reach, int] | None = None
    _is_plain: bool = False

    @property
    def searched(self) -> Reach | None:
        """What to send passages of. A bot's own documents wait to be asked for, if they can be."""
        reach = replace(self.reach, own=None) if self.offers_tools else self.reach
        return reach if reach.files or reach.own else None

    async def prepare(
        self, context: ModelRequestContext, question: CurrentQuestion, window: int | None
    ) -> int:
        """Settles the tools and the outline. Returns the tokens that `finish` may add."""
        model, parameters = context.model, context.model_request_parameters
        size = window or _ASSUMED_WINDOW
        self.reach = Reach(
            question.searched_files, self.reach.own, min(size // 4, MAX_RESULT_TOKENS)
        )
        self._is_plain = _is_tiny(model)
        is_wanted = bool(self.reach.files or self.reach.own) and size >= _MIN_WINDOW
        self.offers_tools = (
            self.has_tools
            and is_wanted
            and not self.was_refused
            and profile_of(model).get("supports_tools", True)
            and parameters.output_mode not in ("native", "prompted")  # few models can do both
        )
        if self.has_tools and not self.offers_tools:
            ours = {*TOOL_NAMES, READ_WHOLE}
            tools = [each for each in parameters.function_tools if each.name not in ours]
            context.model_request_parameters = replace(parameters, function_tools=tools)
        if not is_wanted or self._is_plain:
            self._outline, self._outlined = "", None
        elif self._outlined != (self.reach, size):
            self._outline = await asyncio.to_thread(self._make_outline, size // _OUTLINE_SHARE)
            self._outlined = self.reach, size
        if self.offers_tools:
            _instruct(context, _USE_TOOLS)
        may_cite = self.reach.own or question.has_files
        return estimate_tokens(self._outline) + (_CITING_TOKENS if may_cite else 0)

    def finish(
        self, context: ModelRequestContext, question: CurrentQuestion, passages: Sequence[Excerpt]
    ) -> None:
        """The outline opens the first message, where a cache keeps it and it is no instruction."""
        if not (self.reach.own or question.has_files):
            return
        found = [*texts_in(context.messages), *((each.place, each.text) for each in passages)]
        if pdfs := question.whole_pdfs:
            context.messages, pages = with_pdfs_named(context.messages, pdfs)
            found += pages
        for place, text in found:
            self._sent.add(place, text)
        self._sent.places |= self.whole.places_read
        if self._outline:
            system, turns = split_turns(context.messages)
            turns[0] = with_question_prefix(self._outline, turns[0])
            context.messages = with_system_prompt(system, turns)
        is_prose = context.model_request_parameters.output_mode == "text"
        has_text = self._sent.places or self.searched or self._outline
        if has_text and is_prose and not self._is_plain:
            _instruct(context, HOW_TO_CITE)

    def try_without_tools(self, error: Exception) -> bool:
        """Each server words this refusal in its own way, so any refusal may be the one."""
        if not (self.offers_tools and isinstance(error, ModelHTTPError)):
            return False
        self.was_refused = error.status_code in (400, 422) or "tool" in str(error.body).lower()
        return self.was_refused

    def with_sources(self, response: ModelResponse) -> ModelResponse:
        has_documents = self._sent.places or self.reach.files or self.reach.own
        if has_documents and (sources := self._sent.sources_of(response.text or "")):
            noted = {SOURCES: [asdict(each) for each in sources]}
            return replace(response, metadata=(response.metadata or {}) | noted)
        return response

    def _make_outline(self, max_tokens: int) -> str:
        with self.reach.opened() as documents:
            if not (sizes := documents.sizes):
                return ""
            text = file_list(sizes, min(max_tokens, _MAX_LIST_TOKENS))
            if readme := readme_start(documents, min(max_tokens, _MAX_README_TOKENS)):
                self._sent.add(readme.place, readme.text)
                text += f"\n\n{readme.quoted}"
        return framed("An outline of the documents", text, "text")


@dataclass
class WithDocumentTools(WrapperToolset[Any]):
    """Adds the tools wherever they may be needed, since a provider's refusal can show that late.

    `Reading.prepare` takes them out of each request that does not need them.
    """

    reading: Reading
    question: CurrentQuestion

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools, call = await self._with_search_tools(ctx), running_call.get()
        # With no approver, a call of it would pause a chat whose program expects no pause.
        if self.reading.has_tools and call and call.approve:
            return await self.reading.whole.toolset.get_tools(ctx) | tools
        return tools

    async def _with_search_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools, reading = await self.wrapped.get_tools(ctx), self.reading
        if TOOL_NAMES & tools.keys():  # they are those of `Documents`, or else the user's own
            own = _documents_in(tools["search_documents"]) if tools.keys() >= TOOL_NAMES else None
            reading.reach, reading.has_tools = replace(reading.reach, own=own), own is not None
            return tools
        reading.reach = replace(reading.reach, own=None)
        reading.has_tools = bool(self.question.asked.attachments or self.question.earlier_files)
        return tools | await attachment_tools().get_tools(ctx) if reading.has_tools else tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if name == READ_WHOLE and tool.toolset is self.reading.whole.toolset:
            return await tool.toolset.call_tool(name, tool_args, ctx, tool)
        if not (name in TOOL_NAMES and self.reading.has_tools):
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        with setting(current_reach, self.reading.reach):
            owner = self.wrapped if self.reading.reach.own else attachment_tools()
            return await owner.call_tool(name, tool_args, ctx, tool)


def _documents_in(tool: ToolsetTool[Any]) -> Documents | None:
    leaves: list[AbstractToolset[Any]] = []
    tool.toolset.apply(leaves.append)
    return next((each for each in leaves if isinstance(each, Documents)), None)


def _is_tiny(model: Model) -> bool:
    """A local model that was not trained for tools gets the text and the question alone."""
    return model.system == "local" and not profile_of(model).get("supports_tools", True)


def _instruct(context: ModelRequestContext, text: str) -> None:
    """The user's own instructions come after, so that they can overrule this."""
    parameters = context.model_request_parameters
    parts = [InstructionPart(text), *(parameters.instruction_parts or ())]
    context.model_request_parameters = replace(parameters, instruction_parts=parts)
