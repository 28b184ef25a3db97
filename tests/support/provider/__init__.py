"""A loopback stand-in for OpenAI and Anthropic that is as strict as they are."""

from tests.support.provider.replies import Failure, Raw, Reply
from tests.support.provider.request import Request, count_tokens
from tests.support.provider.server import Provider

MODELS = {
    "chat": "openai-chat:gpt-4o-mini",
    "responses": "openai:gpt-4o-mini",
    "messages": "anthropic:claude-haiku-4-5",
}

__all__ = ["MODELS", "Failure", "Provider", "Raw", "Reply", "Request", "count_tokens"]
