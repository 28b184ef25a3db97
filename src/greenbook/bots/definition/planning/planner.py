"""Turns a request into a call of the draft tool or the deletion tool."""

from dataclasses import dataclass
from typing import Any

import yaml
from pydantic_ai import NativeOutput
from pydantic_ai.exceptions import OutputTokenLimitExceeded, UnexpectedModelBehavior

from greenbook.agent import BotTurn
from greenbook.bots.definition.attempts import DELETE_TOOL, DRAFT_TOOL
from greenbook.bots.definition.planning.links import link
from greenbook.bots.definition.planning.metric import MetricForm
from greenbook.bots.definition.planning.parts import SpecForm, prompt
from greenbook.bots.definition.planning.request import DefinitionRequest, Refusal, RequestKind
from greenbook.bots.definition.planning.slices import slice_form
from greenbook.core.errors import did_you_mean
from greenbook.metrics import CatalogTables, SpecCache, run_cancellable

_KINDS = ("metric", "slice", "segment", "table")
_INSTRUCTIONS = """\
You turn a request for a metric or a slice into JSON. Use only the options given. Include every \
condition that the request states.

Request: total price of red or blue shirts, without returns
Options: {"measure": ["COUNT(*)", "SUM(price)"], "where": ["color IN ('red', 'blue')", \
"state <> 'return'"]}
{"measure": "SUM(price)", "where": ["color IN ('red', 'blue')", "state <> 'return'"]}

Request: speed: miles per hour for trips over 5 miles
Options: {"measure": ["SUM(miles)"], "second": ["COUNT(*)", "SUM(hours)"], "where": ["miles > 5"]}
{"measure": "SUM(miles)", "second": "SUM(hours)", "where": ["miles > 5"]}

Request: slice: old when age is over 60, young when under 20
Options: {"name": ["old", "young"], "where": ["age > 60", "age < 20"]}
{"groups": [{"name": "old", "where": ["age > 60"]}, {"name": "young", "where": ["age < 20"]}]}"""


@dataclass(frozen=True)
class PlannedCall:
    tool: str
    arguments: dict[str, Any]


async def plan(turn: BotTurn, tables: CatalogTables) -> PlannedCall:
    """Raises a `Refusal` if the request is unclear, or the model's choice does not match it."""
    request = DefinitionRequest.parse(turn.text)
    if request.kind is RequestKind.DELETION:
        return _deletion(request, tables.specs)
    links = await run_cancellable(link, request, tables)
    form: SpecForm = slice_form(links) if request.kind is RequestKind.SLICE else MetricForm(links)
    try:
        proposal = await turn.ask_model(
            prompt(turn.text, form),
            NativeOutput(form.schema(), template=False),  # the prompt has the options already
            instructions=_INSTRUCTIONS,
            settings={"temperature": 0, "max_tokens": 1000},
        )
    except (UnexpectedModelBehavior, OutputTokenLimitExceeded) as error:
        raise Refusal(
            "The model's draft had parts that are not in the request. Say it in another way."
        ) from error
    spec = form.spec(proposal.model_dump())
    ((kind, keys),) = spec.items()
    if old := tables.specs.find(kind, str(keys["name"])):
        raise Refusal(
            f"'{keys['name']}' already names the {old.kind} '{old.name}'. Choose another name, as "
            "in 'NAME: DEFINITION', or edit its file."
        )
    text = yaml.safe_dump(spec, sort_keys=False, allow_unicode=True, width=1000)
    return PlannedCall(DRAFT_TOOL, {"yaml": text})


def _deletion(request: DefinitionRequest, specs: SpecCache) -> PlannedCall:
    """Plans a deletion with no model, so the words must be only a spec's name and kind."""
    words = [w.text.lower() for w in request.words if w.key not in ("the", "please", ",")]
    kinds = [kind for kind in _KINDS if kind in words]
    names = [gap.join(word for word in words if word not in kinds[:1]) for gap in " _"]
    found = {s for kind in kinds[:1] or _KINDS for name in names if (s := specs.find(kind, name))}
    if not found:
        known = [each.name for each in (*specs.specs, *specs.tables.values())]
        raise request.refusal(f"No spec is named '{names[0]}'.{did_you_mean(names[1], known)}")
    if len(found) > 1:
        choices = sorted(f"the {each.kind} '{each.name}'" for each in found)
        raise Refusal(f"Do you mean {' or '.join(choices)}? Ask again with its kind.")
    (spec,) = found
    return PlannedCall(DELETE_TOOL, {"kind": spec.kind, "name": spec.name})
