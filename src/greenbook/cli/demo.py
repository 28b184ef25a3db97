"""`greenbook demo`"""

import click

from greenbook.core.mock import mock_chat
from greenbook.core.transcript import Conversation


@click.command()
def demo() -> None:
    """Run four turns with the mock model, and print the transcript."""
    conversation = Conversation(mock_chat, system="you are a helpful assistant.")
    for text in ("hi there", "what is your name", "how is the weather today", "okay bye"):
        conversation.say(text)
    print("--- transcript ---")
    print(conversation.transcript())
    print(f"\nturns in history: {len(conversation.messages)}")
