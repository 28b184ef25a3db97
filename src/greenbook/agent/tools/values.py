"""A tool's return value in a form that can be sent to a model and saved."""

from dataclasses import replace
from types import GeneratorType
from typing import Any

from pydantic_ai import BinaryContent, ToolReturn
from pydantic_ai.messages import FileUrl
from pydantic_core import to_json, to_jsonable_python

from greenbook.core.text.decoding import storable


def sendable_value(value: Any) -> Any:
    """Returns a value that JSON can hold, unchanged if possible. Otherwise raises ValueError."""
    match value:
        case str():
            return storable(value)
        case ToolReturn():
            return replace(value, return_value=sendable_value(value.return_value))
        case BinaryContent() | FileUrl():
            return value
        case GeneratorType() | map() | filter() | zip():  # it can be read only once
            return sendable_value(list(value))
        case list() | tuple() if any(isinstance(item, BinaryContent | FileUrl) for item in value):
            return list(map(sendable_value, value))
    try:
        to_json(value, bytes_mode="base64")
    except ValueError:
        return _with_storable_text(
            to_jsonable_python(value, bytes_mode="base64", fallback=_plain_value)
        )
    return value


def as_text(value: Any) -> str:
    """For people: text as it is, data as JSON, and a file by its type or address."""
    match value:
        case str():
            return value
        case None:
            return "done"
        case BinaryContent():
            return f"[{value.media_type}]"
        case FileUrl():
            return value.url
        case list() | tuple() if any(isinstance(item, BinaryContent | FileUrl) for item in value):
            return " ".join(map(as_text, value))
    return to_json(value, bytes_mode="base64", fallback=str).decode()


def _plain_value(value: Any) -> Any:
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        is_time = value.dtype.kind in "mM"  # `tolist` would give a count of nanoseconds
        return (value.astype(str) if is_time else value).tolist()
    text = str(value)
    if text.startswith("<") and text.endswith(">"):  # Python's form for an object with no text
        raise ValueError(f"the type {type(value).__name__} has no JSON or text form")
    return text


def _with_storable_text(value: Any) -> Any:
    """A file name that could not be decoded holds lone surrogates, which JSON cannot."""
    match value:
        case str():
            return storable(value)
        case list():
            return list(map(_with_storable_text, value))
        case dict():
            return {key: _with_storable_text(item) for key, item in value.items()}
    return value
