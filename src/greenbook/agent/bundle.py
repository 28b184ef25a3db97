"""A bot's memory as a bundle of plain JSON values, and back."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ToolReturnPart

from greenbook.agent.results import ResultStore
from greenbook.core.errors import InputError, MissingExtraError
from greenbook.core.text.printable import one_line
from greenbook.core.turn import Result

VERSION = 1


class HistoryError(InputError):
    """A bundle is damaged, or comes from a newer Greenbook."""


class _StoredResult(BaseModel, strict=True):
    id: str
    content_type: str
    size: int  # an Arrow stream that is cut between two batches still reads
    data: str


class _Bundle(BaseModel):
    messages: list[dict[str, Any]]
    results: list[_StoredResult]
    added_tools: list[str]


def to_bundle(
    history: list[ModelMessage], store: ResultStore, added_tools: list[str]
) -> dict[str, Any]:
    results = [
        vars(each) | {"size": len(each.data), "data": b64encode(each.data).decode()}
        for each in map(store.export, store.ids())
    ]
    messages = ModelMessagesTypeAdapter.dump_python(history, mode="json")
    # A lone surrogate, as in an undecodable file name, cannot be read back, so it becomes "?".
    text = json.dumps(messages, ensure_ascii=False).encode(errors="replace")
    return {
        "version": VERSION,
        "messages": json.loads(text, parse_constant=lambda name: None),
        "results": results,
        "added_tools": list(dict.fromkeys(added_tools)),
    }


def from_bundle(bundle: object) -> tuple[list[ModelMessage], list[Result], list[str]]:
    """The messages, the results and the names of the added tools."""
    if not isinstance(bundle, Mapping):
        raise HistoryError(
            f"A history bundle is the dict from dump_history(), not a {type(bundle).__name__}. "
            "Read saved JSON with json.loads() first."
        )
    version = bundle.get("version")
    if type(version) is not int or version < 1:
        raise _damaged(f"its version is {version!r}")
    if version > VERSION:
        raise HistoryError(
            f"The history bundle has version {version}, which is newer than the {VERSION} that "
            "this Greenbook reads. Upgrade Greenbook."
        )
    try:
        shape = _Bundle.model_validate(dict(bundle))
    except ValidationError as error:
        raise _damaged(_first_error(error)) from error
    if len({result.id for result in shape.results}) < len(shape.results):
        raise _damaged("two results have one id")
    return _messages(shape.messages), list(map(_result, shape.results)), shape.added_tools


def _messages(stored: Sequence[dict[str, Any]]) -> list[ModelMessage]:
    try:
        messages = ModelMessagesTypeAdapter.validate_json(json.dumps(stored))
    except ValidationError as error:
        raise _damaged(f"messages.{_first_error(error)}") from error
    except (TypeError, ValueError) as error:
        raise _damaged(f"messages: {error}") from error
    called: set[str] = set()
    for message in messages:
        if message.kind == "response":
            called.update(call.tool_call_id for call in message.tool_calls)
        for part in message.parts:
            if isinstance(part, ToolReturnPart) and part.tool_call_id not in called:
                raise _damaged(f"a result of the tool {part.tool_name!r} has no call")
    return messages


def _result(stored: _StoredResult) -> Result:
    try:
        result = Result(stored.id, stored.content_type, b64decode(stored.data, validate=True))
        if len(result.data) != stored.size:
            raise ValueError(f"it has {len(result.data)} bytes of {stored.size}")
        ResultStore().restore([result])
    except MissingExtraError:
        raise
    except Exception as error:  # pyarrow raises many kinds, OSError among them
        raise _damaged(f"the result {stored.id!r} cannot be read: {error}") from error
    return result


def _first_error(error: ValidationError) -> str:
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"


def _damaged(fault: str) -> HistoryError:
    return HistoryError(
        f"The history bundle is damaged ({one_line(fault, 300)}). Load an unchanged copy of what "
        "dump_history() gave."
    )
