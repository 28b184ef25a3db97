"""The tool with which a model searches the user's chats."""

from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import ModelResponse, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelHTTPError, RetryModelRequest
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.toolsets import FunctionToolset

from greenbook.agent.models.members import profile_of
from greenbook.core.logbook.other_chats import OtherChats, quoted_chats

SEARCH_CHATS = "search_chats"
_RESULT_TOKENS = 1500


def search_chats(query: str) -> str:
    """Search all the user's earlier chats. It matches words, so try synonyms if it finds nothing.

    Args:
        query: Words that the text would hold, or a date such as 2025-05-08.
    """
    quotes = OtherChats().recall(query, _RESULT_TOKENS)
    return quoted_chats(quotes) if quotes else "No chat holds any of these words."


@dataclass
class ChatSearchIfPossible(AbstractCapability[Any]):
    """Offers the tool to a model that takes tools. Some servers tell that only by a refusal."""

    _was_refused: bool = False

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([search_chats])

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        offered = [tool.name for tool in request_context.model_request_parameters.function_tools]
        is_refusal = isinstance(error, ModelHTTPError) and error.status_code in (400, 404, 422)
        if is_refusal and offered == [SEARCH_CHATS] and "tool" in str(error).lower():
            self._was_refused = True
            raise RetryModelRequest
        raise error

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """A tool's own `prepare` cannot do this, since a retried request keeps its tools."""
        parameters = request_context.model_request_parameters
        if self._was_refused or not profile_of(request_context.model).get("supports_tools", True):
            tools = [tool for tool in parameters.function_tools if tool.name != SEARCH_CHATS]
            request_context.model_request_parameters = replace(parameters, function_tools=tools)
        return request_context
