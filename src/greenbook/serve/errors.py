"""Errors as HTTP responses, in the shape that OpenAI's clients read."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from starlette.responses import JSONResponse, Response

from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.text.decoding import storable
from greenbook.core.text.printable import one_line

NO_CHAT = "There is no chat with that id."
NO_RESULT = "That chat has no result with that id."


class HttpError(GreenbookError):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers

    @classmethod
    def of(cls, error: GreenbookError) -> "HttpError":
        if isinstance(error, HttpError):
            return error
        return cls(400 if isinstance(error, InputError) else 500, str(error))

    @property
    def body(self) -> dict[str, Any]:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        message = storable(str(self))
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def response(self) -> Response:
        return JSONResponse(self.body, self.status, self.headers)


def invalid_request(error: ValidationError) -> InputError:
    """Names the deepest fault, which for a union of types is the one that was meant."""
    fault = max(error.errors(include_input=False), key=lambda each: len(each["loc"]))
    where = ".".join(map(str, fault["loc"])) or "The request"
    return InputError(one_line(f"{where} is not valid: {fault['msg']}.", 400))
