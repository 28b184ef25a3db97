"""A deterministic stand-in for a model."""

from collections.abc import Sequence

from greenbook.core.transcript import Message, Role

_RULES = (
    (("hi", "hello"), "hello! what can i help you with?"),
    (("weather",), "sunny."),
    (("name",), "i am a tiny mock model. no name yet."),
    (("bye",), "goodbye. {turns} turns logged."),
)


def mock_chat(history: Sequence[Message], next_user: str) -> Message:
    """Reply by the first rule whose word occurs anywhere in the text."""
    text = next_user.lower()
    reply = next((reply for words, reply in _RULES if any(w in text for w in words)), "noted.")
    if "{turns}" in reply:
        reply = reply.format(turns=1 + sum(message.role is Role.USER for message in history))
    return Message(Role.ASSISTANT, reply)
