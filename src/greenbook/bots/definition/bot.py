"""DefinitionBot and its tools. The tools' docstrings are shown to the model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic_ai import Agent, AgentRunResult, FunctionToolset, RunContext, Tool
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.models import Model

from greenbook.agent import Bot, BotResponse, BotTurn, RunTrace, Status, Tools, register_tool
from greenbook.agent.models.members import profile_of
from greenbook.agent.models.resolve import has_tools
from greenbook.bots.definition import explanation, messages, table_summaries
from greenbook.bots.definition.attempts import (
    DELETE_TOOL,
    DRAFT_TOOL,
    MAX_ATTEMPTS,
    MAX_STEPS,
    Stopped,
    StopWhenStuck,
    attempts_in,
    this_turn,
)
from greenbook.bots.definition.payload import Action, DefinitionPayload
from greenbook.bots.definition.planning.planner import plan
from greenbook.bots.definition.planning.request import Refusal
from greenbook.bots.definition.proposals import Proposals
from greenbook.bots.download import DownloadConsent, can_plan
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.host import current_host
from greenbook.core.text.markdown import markdown_text
from greenbook.core.text.printable import printable
from greenbook.metrics import (
    NOT_FOR_DBT,
    CatalogEditor,
    CatalogTables,
    ConnectionManager,
    SpecCache,
    run_cancellable,
)

_Kind = Literal["metric", "slice", "segment", "table"]
_T = TypeVar("_T")
_SPEC_CHARACTERS = 20_000
_VERBS = {
    Action.create: ("save", "Saved", "in"),
    Action.replace: ("replace", "Replaced", "in"),
    Action.delete: ("delete", "Deleted", "from"),
}


class DefinitionBot(Bot[DefinitionPayload]):
    """Drafts metrics, slices, segments and tables from a request, and tries them on the data."""

    request_limit = MAX_ATTEMPTS + MAX_STEPS + 1  # `StopWhenStuck` ends a run before this
    streams_text = False
    always_uses_model = False  # so that a download is asked for first

    def __init__(
        self,
        model: str | Model,
        spec_cache: SpecCache,
        connection_manager: ConnectionManager | None = None,
        tools: Tools = None,
        *,
        context_window: int | None = None,
    ) -> None:
        self._specs, self._connections = spec_cache, connection_manager or ConnectionManager()
        self._download = DownloadConsent()
        super().__init__(model, tools, context_window=context_window)

    def commit(self, response: BotResponse[Any]) -> Path | None:
        """Make all the changes that the response proposes, or none. Gives the first one's file."""
        given = DefinitionPayload.model_validate(response.payload or {})
        if response.status is not Status.ok or self._proposals.recall(given.proposal_id) != given:
            raise InputError(
                response.reason
                if given.dependents and response.reason
                else "This response holds no draft that passed this bot's checks, so there is "
                "nothing to save. Ask for a definition, and commit that response unchanged."
            )
        return self._proposals.commit(given)

    async def offer(self, response: BotResponse[DefinitionPayload]) -> None:
        proposal, host = response.payload, current_host.get()
        if response.status is not Status.ok or not proposal or not proposal.action:
            return
        asked, done = [], []
        for change in proposal.changes:
            verb, past, where = _VERBS[change.action or Action.create]
            what = f"{messages.subject(change)} {where} {change.path or 'memory'}"
            asked.append(f"{verb} {what}")
            done.append(f"{past} {what}.")
        host.notice(printable(f"The change:\n{proposal.diff}"))
        question = ", and ".join(asked)
        if not await host.confirm(printable(f"{question[0].upper()}{question[1:]}?")):
            host.notice(
                "Nothing was changed. To go ahead, ask again and answer y at a terminal, or pass "
                "--yes."
            )
            return
        self.commit(response)
        host.notice(printable("\n".join(done)))

    @property
    def spec_cache(self) -> SpecCache:
        return self._specs

    def _build_agent(self) -> Agent[Any, Any]:
        self._editor = CatalogEditor(self._specs, self._connections)
        self._tables = CatalogTables(self._specs, self._connections)
        self._proposals = Proposals(self._editor, self._store)
        self._toolset = FunctionToolset(max_retries=self.request_limit)
        own = [
            Tool(self._list_tables, name="list_tables"),
            Tool(self._describe_table, name="describe_table"),
            Tool(self._show_spec, name="show_spec"),
            Tool(self._submit_draft, name=DRAFT_TOOL, takes_ctx=True),
            Tool(self._propose_deletion, name=DELETE_TOOL, takes_ctx=True),
        ]
        for tool in (*own, *self._tools):
            register_tool(self._toolset, tool)
        return Agent(
            self._model,
            instructions=lambda: messages.instructions(self._specs),
            toolsets=[self._toolset],
            retries=self.request_limit,
        )

    async def _take_turn(self, turn: BotTurn) -> AgentRunResult[Any]:
        try:
            await run_cancellable(self._specs.follow)
            await run_cancellable(self._connections.follow)
            self._specs.check_scope()
        except GreenbookError as error:
            return _without_draft(turn, Status.error, printable(str(error)))
        if self._specs.dbt:
            return _without_draft(turn, Status.refused, NOT_FOR_DBT)
        model = self.model
        if not (await self._download.is_done_or_agreed(model) and await can_plan(model)):
            return _without_draft(turn, Status.refused, messages.NO_MODEL_TO_DRAFT)
        if await has_tools(model):
            try:
                result = await turn.run_agent(StopWhenStuck())
            except Stopped:
                return await self._propose(turn, unfinished=[messages.STOPPED])
            if not (isinstance(result.output, str) and attempts_in(turn.messages)):
                return result
            return await self._propose(turn, result.output)
        if not profile_of(model).get("supports_json_schema_output"):
            return _without_draft(turn, Status.refused, messages.NO_MODEL_TO_DRAFT)
        try:
            step = await plan(turn, self._tables)
        except Refusal as refusal:
            return _without_draft(turn, Status.refused, printable(str(refusal)))
        await turn.call_tool(step.tool, step.arguments)
        return await self._propose(turn)

    async def _propose(
        self, turn: BotTurn, said: str = "", unfinished: Sequence[str] = ()
    ) -> AgentRunResult[str]:
        """The text is for the model's next turn. `_respond` writes what the user reads."""
        if not (attempts := attempts_in(turn.messages)):
            return _without_draft(turn, Status.error, messages.TOO_MANY_STEPS)
        proposal = await run_cancellable(self._proposals.propose, attempts, unfinished)
        reason = "\n".join(proposal.not_drafted)
        if not proposal.changes:
            status = Status.error if reason and not proposal.dependents else Status.refused
            metadata = {"status": status.value, "payload": proposal.model_dump(mode="json")}
            return turn.finish(reason or messages.NO_DRAFT, metadata)
        said = explanation.checked(said.strip(), turn.text, proposal)
        text = "\n".join(filter(None, [said, reason, messages.PROPOSED]))
        return turn.finish(text, {"proposal_id": proposal.proposal_id, "explanation": said})

    async def _list_tables(self, containing: str = "") -> dict[str, Any]:
        """List the tables that a spec may use, or those whose names contain some text."""
        return await _reported(lambda: table_summaries.list_tables(self._tables, containing))

    async def _describe_table(self, source: str, containing: str = "") -> dict[str, Any]:
        """Give a table's columns, or those whose names contain some text, with example values.

        `source` is a source, or the name of a table spec.
        """
        return await _reported(
            lambda: table_summaries.describe_table(self._tables, source, containing)
        )

    async def _show_spec(self, kind: _Kind, name: str) -> str:
        """Give the YAML of an existing spec."""
        return await _reported(lambda: self._editor.text_of(kind, name)[:_SPEC_CHARACTERS])

    async def _submit_draft(
        self, ctx: RunContext[Any], yaml: str, replace: bool = False
    ) -> dict[str, Any]:
        """Check one spec and run it on the data. `replace` changes an existing one."""
        return await self._attempt(ctx)

    async def _propose_deletion(
        self, ctx: RunContext[Any], kind: _Kind, name: str
    ) -> dict[str, Any]:
        """Ask the user whether to delete a spec. Deletes nothing."""
        return await self._attempt(ctx)

    async def _attempt(self, ctx: RunContext[Any]) -> dict[str, Any]:
        """The call's arguments are read from the messages, as are those of the turn's others."""
        attempts = attempts_in(this_turn(ctx))
        mine = [e for e in attempts if (e.step, e.call_id) == (attempts[-1].step, ctx.tool_call_id)]
        if mine[0] not in (allowed := attempts[:MAX_ATTEMPTS]):
            raise ToolFailed(
                f"A request may have {MAX_ATTEMPTS} drafts. Ask for the rest after it."
            )
        return await _reported(lambda: self._proposals.try_out(mine[0], allowed))

    def _respond(
        self, result: AgentRunResult[Any], trace: RunTrace
    ) -> BotResponse[DefinitionPayload]:
        given = result.response.metadata or {}
        status, narrative, reason = Status.ok, "", None
        payload = DefinitionPayload.model_validate(given.get("payload", {}))
        if proposal := self._proposals.recall(given.get("proposal_id")):
            payload, narrative = proposal, messages.narrative(proposal, given["explanation"])
        elif "status" in given:
            status, reason = Status(given["status"]), result.output
            narrative = markdown_text(reason) if status is Status.refused else ""
        elif result.output.strip():
            narrative = f"{result.output}\n\n{messages.NO_DRAFT}"
        else:
            status = Status.empty
        return BotResponse[DefinitionPayload](
            status=status, narrative=narrative, reason=reason, trace=trace, payload=payload
        )


def _without_draft(turn: BotTurn, status: Status, reason: str) -> AgentRunResult[str]:
    return turn.finish(reason, {"status": status.value})


async def _reported(job: Callable[[], _T]) -> _T:
    try:
        return await run_cancellable(job)
    except GreenbookError as error:
        raise ToolFailed(str(error)[: messages.PROBLEM_CHARACTERS]) from error
