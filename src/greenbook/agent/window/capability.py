"""The capability that fits each request to the model's window."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pydantic_ai import ModelMessage, ModelResponse, ModelSettings, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import RetryModelRequest
from pydantic_ai.messages import ModelRequest, SystemPromptPart
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.toolsets import AbstractToolset

from greenbook.agent.documents.question import CurrentQuestion
from greenbook.agent.documents.reading import Reading, WithDocumentTools
from greenbook.agent.documents.refit import RefittedBranch, RefittedTurns
from greenbook.agent.documents.sources import QuotedSources, quote_sources
from greenbook.agent.messages.parts import question_in
from greenbook.agent.messages.sizes import (
    cannot_fit,
    fixed_tokens,
    message_tokens,
    pdf_pages,
    tokens_in,
    turn_tokens,
)
from greenbook.agent.messages.splitting import split_turns
from greenbook.agent.messages.turns import messages_of, unpack
from greenbook.agent.models.failures import explain
from greenbook.agent.models.members import profile_of
from greenbook.agent.models.ollama import loaded_window, ollama_window
from greenbook.agent.models.overflow import Exceeded, overflow_in
from greenbook.agent.models.resolve import prepare_model
from greenbook.agent.requests.file_limits import takes_files
from greenbook.agent.window.index import HistoryIndex
from greenbook.agent.window.overflow import (
    MAX_SHRINKS,
    SizeSearch,
    was_truncated,
    window_after_truncation,
)
from greenbook.agent.window.plan import (
    MessagesOf,
    WindowPlan,
    describe_request,
    first_answered,
    make_plan,
    recent_start,
)
from greenbook.agent.window.request import assemble_messages, messages_for_plan
from greenbook.agent.window.shrinking import (
    block_to_clear,
    with_results_cleared,
    with_results_shortened,
)
from greenbook.core.attachment import PDF
from greenbook.core.errors import InputError
from greenbook.core.host import current_host
from greenbook.core.logbook.branch import IndexedTurns, Mark
from greenbook.core.logbook.other_chats import OtherChats
from greenbook.core.text.tokens import PAGE_TOKENS, estimate_tokens
from greenbook.core.turn import Turn

_MAX_REPLY_TOKENS = 8192
_OLLAMA_WINDOW_ADVICE = "To raise it, start Ollama with a larger OLLAMA_CONTEXT_LENGTH."


@dataclass
class _ModelSizes:
    learned: int | None = None
    served: int | None = None  # the window that Ollama says it gives the model


@dataclass
class _WindowState:
    """What a chat's runs have found out, shared among them."""

    models: dict[tuple[str, str | None], _ModelSizes] = field(default_factory=dict)
    plan: WindowPlan | None = None
    report: str = ""
    saved: RefittedBranch | None = None
    is_partial: bool = False  # whether follow() gave only a part of the saved chat
    refitted: RefittedTurns = field(default_factory=dict)
    has_outgrown_files: bool = False  # whether files that were once sent whole are now searched
    refuses_tools: bool = False  # whether the server turned down the tools for documents
    question: CurrentQuestion = field(default_factory=CurrentQuestion)
    other_chats: OtherChats | None = None  # set this to recall from them too
    reads_whole: bool = False  # set this to answer from all of the attached text
    index: HistoryIndex = field(default_factory=HistoryIndex)

    def sizes(self, model: Model) -> _ModelSizes:
        return self.models.setdefault((model.model_id, model.base_url), _ModelSizes())


@dataclass
class Window(AbstractCapability[Any]):
    """Sends the whole chat while it fits, and then the parts of it that matter.

    `tokens` is the size of the window; by default the model is asked. Only what is sent changes:
    the run's own messages stay whole.
    """

    tokens: int | None = None
    state: _WindowState = field(default_factory=_WindowState, repr=False)
    _size_search: SizeSearch = field(default_factory=SizeSearch, repr=False)
    _has_asked_server: bool = False
    _sent_tokens: int = 0
    _min_request_tokens: int = 0
    _cleared: range = range(0)  # the messages of the turn in progress that lost their results
    _plan: WindowPlan | None = field(default=None, repr=False)
    _planned_for: tuple[int, int] | None = None  # the budget, and the number of earlier turns
    _quoted: QuotedSources | None = field(default=None, repr=False)
    _reading: Reading = field(default_factory=Reading, repr=False)

    async def for_run(self, ctx: RunContext[Any]) -> "Window":
        return Window(self.tokens, self.state, _reading=Reading(self.state.refuses_tools))

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return WithDocumentTools(toolset, self._reading, self.state.question)

    def for_chat(self) -> "Window":
        """Returns a window for another chat. The two share what they learn about the model."""
        return replace(self, state=_WindowState(self.state.models))

    def size(self, model: Model) -> int | None:
        sizes = (self._stated_size(model), self.state.sizes(model).learned, self._size_search.size)
        return min(filter(None, sizes), default=None)

    async def ask_server(self, model: Model) -> None:
        """Ollama's window is a setting of its server, which may change between turns."""
        if model.system != "ollama":
            return
        before = (sizes := self.state.sizes(model)).served
        sizes.served = served = await ollama_window(model, before)
        if served and served != before and self.tokens and served < self.tokens:
            current_host.get().notice(
                f"Ollama gives {model.model_name} a window of {served:,} tokens, so that is used "
                f"in place of {self.tokens:,}. {_OLLAMA_WINDOW_ADVICE}"
            )

    def begin(self, earlier: Sequence[Turn], turn: Turn, model: Model) -> list[ModelMessage]:
        """Start a chat's turn, and give its history. Of an indexed chat, less need be read."""
        if isinstance(earlier, IndexedTurns):
            history = self.follow(earlier, model)
            earlier = self.state.saved or ()
        else:
            history = messages_of(earlier)
        self.state.question = CurrentQuestion.following(earlier, turn)
        return history

    def follow(
        self, branch: IndexedTurns, model: Model, *, unread: bool = False
    ) -> list[ModelMessage]:
        """Recall from a saved chat. Gives the history to run with, which is at most a window.

        `unread` promises that nothing but the model reads that history, so the recent turns of a
        trimmed chat need not be loaded.
        """
        window, takes_pdfs = self.size(model), takes_files(model, PDF)
        branch = RefittedBranch(branch, self.state.refitted, window, takes_pdfs=takes_pdfs)
        self.state.has_outgrown_files = branch.has_outgrown_files
        self.state.saved, self.state.plan, self.state.report = branch, None, ""
        opening = first_answered(branch)
        if not window or not opening or branch.tokens_through(len(branch)) <= window:
            self.state.is_partial = False
            return messages_of(branch)
        self.state.is_partial = True
        start = len(branch) if unread else recent_start(branch, opening.number + 1, window // 2)
        return messages_of([opening, *branch.between(start, len(branch))])

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        model, settings = request_context.model, request_context.model_settings or ModelSettings()
        await prepare_model(model)
        if not self._has_asked_server:
            self._has_asked_server = True
            await self.ask_server(model)
        if profile_of(model).get("supports_cache"):
            request_context.model_settings = ModelSettings(cache=True) | settings
        system, turns = split_turns(request_context.messages)
        if not turns:
            return request_context
        *earlier, current = turns
        state, reading, question = self.state, self._reading, self.state.question
        window = self.size(model)
        saved = state.saved
        history = (
            sum(map(turn_tokens, earlier)) if saved is None else saved.tokens_through(len(saved))
        )
        room = self._stated_size(model)
        if room and state.reads_whole:  # then only what surely fits is sent at once
            room = room * 7 // 10
        if question.asked.attachments:
            await asyncio.to_thread(question.fit, room, takes_pdfs=takes_files(model, PDF))
            current = question.in_sent_form(current)
        self._refuse_if_too_long(question_in(current[0]), model)

        fixed = await reading.prepare(request_context, question, window)
        is_asked = state.reads_whole and bool(
            reading.reach.files
            or reading.reach.own
            or self._is_always_planned()
            or (room and history + tokens_in(current) > room)
        )
        await reading.whole.prepare(
            ctx, settings, reading.reach, window, question, is_asked=is_asked
        )
        self._quoted = reading.whole.notes or self._quoted
        fixed += fixed_tokens(request_context) + message_tokens(ModelRequest(system))
        quoted = await self._fit(request_context, system, earlier, current, fixed, history)
        reading.finish(request_context, question, quoted.passages)
        question.tell_user(read_whole=bool(reading.whole.notes))
        return request_context

    async def _fit(
        self,
        context: ModelRequestContext,
        system: list[SystemPromptPart],
        earlier: list[list[ModelMessage]],
        current: list[ModelMessage],
        fixed: int,
        history: int,
    ) -> QuotedSources:
        """Set the request's messages. `fixed` and `history` are the tokens beside `current`."""
        model, settings, state = context.model, context.model_settings or {}, self.state
        window, count = self.size(model), len(earlier if state.saved is None else state.saved)
        budget = window - _reply_tokens(window, settings) - fixed if window else None

        discount = self._pdf_discount(current, budget)
        whole, current = current, with_results_cleared(current, self._cleared)
        needed = tokens_in(current) - discount
        planned = self._plan.tokens if self._plan else history
        extra = estimate_tokens(self._quoted.text) if self._quoted else 0
        if budget is not None and needed > max(budget - planned - extra, budget // 2):
            self._cleared = block_to_clear(whole, budget + discount)
            current = with_results_cleared(whole, self._cleared)
            needed = tokens_in(current) - discount
        quoted = await self._quote(None if budget is None else budget - needed, history)
        extra, plan = estimate_tokens(quoted.text), None
        cache_points = _takes_cache_points(model, settings)
        if (budget is not None and history + needed + extra > budget) or self._is_always_planned():
            budget = history + needed + extra + _MAX_REPLY_TOKENS * 4 if budget is None else budget
            read: MessagesOf = (
                unpack if state.saved is not None else lambda turn: earlier[turn.number - 1]
            )
            plan = self._plan if self._planned_for == (budget, count) else None
            if not plan or planned + needed + extra > budget:
                current = with_results_shortened(current, (budget - extra) * 4 // 5 + discount)
                needed = tokens_in(current) - discount
                # A turn that calls tools gets room to grow, so that one plan lasts for many steps.
                grown = min(needed * 2 + budget // 8, budget // 2) if len(current) > 1 else 0
                branch = state.index.branch_for(earlier) if state.saved is None else state.saved
                asked, reserved = question_in(current[0]), max(needed + extra, grown)
                make = partial(make_plan, branch, asked, budget, reserved, read)
                plan = await asyncio.to_thread(make) if branch.is_remote else make()
                self._plan, self._planned_for = plan, (budget, count)
            context.messages = messages_for_plan(
                plan, read, system, current, quoted.text, cache_points=cache_points
            )
            history = plan.tokens
        elif self._cleared or quoted.text or state.question.sent is not state.question.asked:
            context.messages = assemble_messages(
                system, earlier, current, quoted.text, cache_points=cache_points and bool(extra)
            )
        self._min_request_tokens = fixed + needed
        self._sent_tokens = fixed + needed + extra + history
        # A first question is sent uncut, however little room it leaves.
        state.plan = plan = plan if count or len(current) > 1 else None
        report = describe_request(plan, count, self._sent_tokens, window, self._size_source(model))
        state.report = f"{report}\n{quoted.report}".rstrip()
        return quoted

    def _is_always_planned(self) -> bool:
        saved = self.state.saved
        return bool(saved and (self.state.is_partial or saved.marks(Mark.SUMMARY)))

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        overflow, question = overflow_in(error), self.state.question
        if overflow is None:
            if question.try_without_pdfs(error) or self._reading.try_without_tools(error):
                self._quoted = None
                raise RetryModelRequest
            raise error
        # After the first step there are tool results, which can be shortened.
        can_shrink = self._sent_tokens > self._min_request_tokens or ctx.run_step > 1
        would_help = overflow.exceeded is not Exceeded.FILES
        is_alone_too_large = self._min_request_tokens > (overflow.tokens or self._sent_tokens // 2)
        if (is_alone_too_large or not (can_shrink and would_help)) and question.try_smaller():
            self._quoted = None
            if overflow.tokens:
                self._size_search.shrink(overflow, request_context.messages, self._sent_tokens)
            raise RetryModelRequest
        if can_shrink and would_help and self._size_search.count < MAX_SHRINKS:
            self._size_search.shrink(overflow, request_context.messages, self._sent_tokens)
            raise RetryModelRequest
        if overflow.exceeded is Exceeded.WINDOW:
            size = tokens_in(request_context.messages)
            raise _too_long(max(size, self._min_request_tokens), overflow.tokens) from error
        raise InputError(explain(error, request_context.model)) from error

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        model, messages = request_context.model, request_context.messages
        sizes = self.state.sizes(model)
        # Only a size that worked is remembered, so one oversized message teaches nothing.
        if found := self._size_search.window:
            sizes.learned = min(found, sizes.learned or found)
        reported = response.usage.input_tokens  # pydantic-ai counts the cached ones in
        fits = sizes.served and self._sent_tokens <= sizes.served
        if model.base_url and not fits and was_truncated(messages, reported, self._sent_tokens):
            await self._handle_truncation(model, messages, reported)
        self.state.refuses_tools |= self._reading.was_refused and ctx.run_step == 1
        return self._reading.with_sources(response)

    async def _handle_truncation(
        self, model: Model, messages: list[ModelMessage], reported: int
    ) -> None:
        advice = _OLLAMA_WINDOW_ADVICE
        if not self.state.sizes(model).served:
            # The server may be Ollama all the same, named as an OpenAI-compatible one.
            window = await loaded_window(model) or window_after_truncation(
                messages, reported, self._sent_tokens
            )
            self.state.sizes(model).learned = window
            advice = (
                f"A window of {window:,} tokens is used from now on. Raise the server's context "
                "size, then set --context-window to match."
            )
        current_host.get().notice(
            f"Warning: the server read only {reported:,} of about {self._sent_tokens:,} tokens, "
            f"so it cut the prompt. {advice}"
        )

    async def _quote(self, free: int | None, history: int) -> QuotedSources:
        """Reuses the run's quotes while they fit, so that its requests share a prefix."""
        question, other_chats = self.state.question, self.state.other_chats
        if notes := self._reading.whole.notes:
            return notes
        if not (self._reading.searched or other_chats):
            return QuotedSources()
        if not (self._quoted and (free is None or estimate_tokens(self._quoted.text) <= free)):
            texts = (question.asked.question or "", question.earlier)
            self._quoted = await asyncio.to_thread(
                quote_sources, self._reading.searched, other_chats, texts, free, history
            )
        return self._quoted

    def _pdf_discount(self, current: list[ModelMessage], budget: int | None) -> int:
        """A new PDF's estimate may be ten times too high, so at first it claims half the room."""
        if budget is None or self._size_search.count:
            return 0
        return max(pdf_pages(current) * PAGE_TOKENS - max(budget, 0) // 2, 0)

    def _refuse_if_too_long(self, question: str, model: Model) -> None:
        window = self._stated_size(model)
        if window and cannot_fit(question, window):
            sample = question[: window * 16]
            tokens = estimate_tokens(sample) * len(question) // len(sample)
            advice = _OLLAMA_WINDOW_ADVICE if window == self.state.sizes(model).served else ""
            raise _too_long(tokens, window, advice)

    def _stated_size(self, model: Model) -> int | None:
        """The window by the user's setting or the model's own, before anything is learned."""
        if served := self.state.sizes(model).served:
            return min(self.tokens or served, served)
        return self.tokens or model.context_window

    def _size_source(self, model: Model) -> str:
        size = self.size(model)
        if size == self._stated_size(model):
            if size and size == self.state.sizes(model).served:
                return "the Ollama server's"
            return "your setting" if self.tokens else "the model's"
        if size in (self.state.sizes(model).learned, self._size_search.window):
            return "learned from the provider; /context reset forgets it"
        return "for this turn only, since the provider refused a larger request"


def _takes_cache_points(model: Model, settings: ModelSettings) -> bool:
    """OpenRouter passes cache points to OpenAI's models too, though `cache` does nothing there."""
    profile = profile_of(model)
    supported = profile.get("supports_cache") or profile.get("openrouter_supports_cache_control")
    return bool(supported) and settings.get("cache") is not False


def _too_long(tokens: int, window: int | None, advice: str = "") -> InputError:
    size = f" of {window:,} tokens" if window else ""
    return InputError(
        f"The message is too long: about {tokens:,} tokens do not fit the model's context "
        f"window{size}. Send a part of it, or use a model with a larger window. A text that is "
        f"attached as a file (-f FILE, or -f - for a pipe) is searched instead. {advice}".strip()
    )


def _reply_tokens(window: int, settings: ModelSettings) -> int:
    return min(settings.get("max_tokens") or min(window // 8, _MAX_REPLY_TOKENS), window // 2)
