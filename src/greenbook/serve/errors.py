"""Errors as HTTP responses, in the shape that OpenAI's clients read."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from starlette.responses import JSONResponse, Response

from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.text.decoding import storable
from greenbook.core.text.printable import one_line

T = TypeVar("T")

NO_CHAT = "There is no chat with that id."
NO_RESULT = "That chat has no result with that id."


class HttpError(GreenbookError):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers

    @property
    def body(self) -> dict[str, Any]:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        message = storable(str(self))
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def response(self) -> Response:
        return JSONResponse(self.body, self.status, self.headers)


def validated(parse: Callable[[Any], T], given: object) -> T:
    """An error names the deepest fault, which for a union of types is the one that was meant."""
    try:
        return parse(given)
    except ValidationError as error:
        fault = max(error.errors(include_input=False), key=lambda each: len(each["loc"]))
    where = ".".join(map(str, fault["loc"])) or "The request"
    raise InputError(one_line(f"{where} is not valid: {fault['msg']}.", 400))
