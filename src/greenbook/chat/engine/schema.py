"""`--schema`: a chat whose every reply is JSON that passed a JSON Schema.

The schema goes in the prompt and the check is made here, because that works with any schema on
any server. pydantic-ai's output types take only objects, and rewrite the schema for each provider.
"""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from pydantic_ai import Agent, ModelRetry, RetryModelRequest, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, ModelRequestContext
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from greenbook.agent.models.overflow import overflow_in
from greenbook.bots.chat import ChatBot
from greenbook.core.errors import InputError, ModelError
from greenbook.core.text.printable import one_line, printable_json

ATTEMPTS = 3
_FENCED = re.compile(r"(```+|~~~+)[\w-]*[ \t]*\r?\n(.*?)\1[ \t]*\r?$", re.DOTALL | re.MULTILINE)


class Schema:
    def __init__(self, text: str) -> None:
        self.document = json.loads(text)
        if not isinstance(self.document, dict | bool):
            raise InputError('The schema must be a JSON object, such as {"type": "string"}.')
        try:
            Draft202012Validator({"properties": {"$schema": {"type": "string"}}}).validate(
                self.document
            )
            kind = validator_for(self.document, default=Draft202012Validator)
            kind.check_schema(self.document)  # type: ignore[arg-type]
            root = Resource.from_contents(self.document, default_specification=DRAFT202012)
            _follow_references(root, Registry().resolver_with_root(root))
            # With a registry of its own, jsonschema fetches nothing.
            self._validator: Validator = kind(
                self.document, registry=Registry(), format_checker=kind.FORMAT_CHECKER
            )
            self._validator.is_valid(None)
        except (SchemaError, ValidationError) as error:
            raise InputError(
                f"The schema needs a fix at {error.json_path}: {one_line(error.message, 300)}."
            ) from error
        except Unresolvable as error:
            raise InputError(
                f"The schema refers to '{error.ref}', which is not in it. Nothing is fetched, so "
                "put that part under $defs."
            ) from error
        except RecursionError as error:
            raise InputError("The schema refers to itself without end. Fix its $ref.") from error

    def checked(self, reply: str) -> str:
        """The JSON that the reply is, or holds in a code fence. Raises ValueError."""
        problem = "it is not JSON"
        for text in (reply, *(found[2] for found in _FENCED.finditer(reply))):
            with suppress(ValueError, RecursionError):
                value = json.loads(text, parse_constant=_finite, parse_float=_finite)
                error = best_match(self._validator.iter_errors(value))
                if error is None:
                    return printable_json(value)
                problem = f"at {error.json_path}, {one_line(error.message, 300)}"
        raise ValueError(problem)


class SchemaBot(ChatBot):
    def __init__(self, model: Model, schema: Schema) -> None:
        self._schema = schema
        shown = json.dumps(schema.document)
        super().__init__(
            model, instructions=f"Reply with JSON alone. It must match this JSON Schema:\n{shown}"
        )
        if fields := _response_format(model, schema.document):
            self.add_capability(_ResponseFormat(fields))

    def _build_agent(self) -> Agent[Any, Any]:
        agent = super()._build_agent()

        @agent.output_validator
        async def check(context: RunContext[Any], reply: str) -> str:
            try:
                return self._schema.checked(reply)
            except ValueError as problem:
                if context.retry + 1 < ATTEMPTS:
                    raise ModelRetry(f"The reply does not match the schema: {problem}.") from None
                raise ModelError(
                    f"After {ATTEMPTS} attempts the reply does not match the schema: {problem}. "
                    "Try a stronger model, or a simpler schema."
                ) from None

        return agent


@dataclass
class _ResponseFormat(AbstractCapability[Any]):
    """Asks the server itself to keep to the schema, and does without if it refuses."""

    fields: dict[str, Any]
    refused: bool = False

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        settings: Any = dict(request_context.model_settings or {})
        body = self.fields | settings.get("extra_body", {})
        if self.refused:
            body = {name: value for name, value in body.items() if name not in self.fields}
        return replace(request_context, model_settings=settings | {"extra_body": body})

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        match error:
            case _ if overflow_in(error):
                raise error
            case ModelHTTPError(in_stream=False, status_code=400 | 422) if not self.refused:
                self.refused = True
                raise RetryModelRequest
        raise error


def _response_format(model: Model, schema: Any) -> dict[str, Any]:
    """Not strict, and not on Anthropic's wire: both take only a part of JSON Schema."""
    if not isinstance(schema, dict) or (schema.get("type") != "object" and model.system != "local"):
        return {}
    named = {"name": "reply", "schema": schema, "strict": False}
    kinds = {kind.__name__ for kind in type(model).__mro__}  # by name, to import no SDK
    if "OpenAIChatModel" in kinds:
        return {"response_format": {"type": "json_schema", "json_schema": named}}
    if "OpenAIResponsesModel" in kinds:
        return {"text": {"format": {"type": "json_schema", **named}}}
    return {}


def _follow_references(resource: Resource[Any], resolver: Any) -> None:
    for keyword in ("$ref", "$dynamicRef"):
        if isinstance(resource.contents, dict) and keyword in resource.contents:
            resolver.lookup(resource.contents[keyword])
    for inner in resource.subresources():
        _follow_references(inner, resolver.in_subresource(inner))


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a JSON number")
    return number
