"""The drafts and deletions of a turn. They are read from its tool calls, not the model's text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    RetryPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from greenbook.metrics import CatalogEditor, SpecChange, spec_names

DRAFT_TOOL, DELETE_TOOL = "submit_draft", "propose_deletion"
MAX_ATTEMPTS, MAX_FAILURES, MAX_STEPS = 30, 4, 12

SpecKey = tuple[str, str]


@dataclass(frozen=True)
class Attempt:
    """A call's draft of one spec or, with no `yaml`, its deletion."""

    kind: str
    name: str
    yaml: str | None = None
    may_replace: bool = False
    call_id: str = ""
    step: int = 0
    found: dict[str, Any] | None = None
    """What the tool returned, if it passed."""
    problem: str | None = None

    @property
    def key(self) -> SpecKey:
        return self.kind, self.name.casefold()

    def change(self, editor: CatalogEditor) -> SpecChange:
        if self.yaml is None:
            return editor.deletion(self.kind, self.name)
        return editor.draft(self.yaml, replace=self.may_replace)


def attempts_in(messages: Sequence[ModelMessage]) -> list[Attempt]:
    """One for each spec that a call names. A call that is still running has no outcome."""
    attempts = []
    for step, message in enumerate(messages):
        later = (part for each in messages[step + 1 :] for part in each.parts)
        returns = [part for part in later if isinstance(part, ToolReturnPart | RetryPromptPart)]
        for call in message.tool_calls if isinstance(message, ModelResponse) else ():
            outcome = next((p for p in returns if p.tool_call_id == call.tool_call_id), None)
            attempts += [
                _with_outcome(replace(each, call_id=call.tool_call_id, step=step), outcome)
                for each in _asked_in(call)
            ]
    return attempts


def latest(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Each spec's last attempt. One with no name is taken to be mended by any later reply's."""
    return list({e.key: e for e in attempts if e.name or e.step == attempts[-1].step}.values())


def _asked_in(call: ToolCallPart) -> list[Attempt]:
    given = call.args_as_dict()
    if call.tool_name == DELETE_TOOL:
        return [Attempt(str(given.get("kind", "")), str(given.get("name", "")))]
    if call.tool_name != DRAFT_TOOL:
        return []
    text, may_replace = str(given.get("yaml", "")), given.get("replace") in (True, "true")
    return [Attempt(*each, text, may_replace) for each in spec_names(text) or [("", "")]]


def _with_outcome(attempt: Attempt, part: ToolReturnPart | RetryPromptPart | None) -> Attempt:
    if part is None:
        return attempt
    if isinstance(part, RetryPromptPart):
        return replace(attempt, problem=f"The model gave {part.tool_name} the wrong arguments.")
    if part.outcome == "success" and isinstance(part.content, dict):
        return replace(attempt, found=part.content)
    return replace(attempt, problem=part.model_response_str(wrap_if_error=False))


class Stopped(Exception):
    """Ends the run of a model that is getting nowhere."""


@dataclass
class StopWhenStuck(AbstractCapability[Any]):
    """Each spec that passes earns one more step, so that a long request is not cut short."""

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        attempts = attempts_in(messages := this_turn(ctx))
        failures = Counter(each.key for each in attempts if each.problem)
        steps = sum(isinstance(message, ModelResponse) for message in messages)
        steps -= len({each.key for each in attempts if each.found})
        if steps >= MAX_STEPS or max(failures.values(), default=0) >= MAX_FAILURES:
            raise Stopped
        return request_context


def this_turn(ctx: RunContext[Any]) -> Sequence[ModelMessage]:
    """From the user's request on. A turn that paused for an approval has several runs."""
    prompts = (m for m in reversed(ctx.messages) for p in m.parts if isinstance(p, UserPromptPart))
    first_run = next(prompts).run_id
    return list(dropwhile(lambda message: message.run_id != first_run, ctx.messages))
