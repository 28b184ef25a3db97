"""Run by a peer's own Python: store the turns on stdin as its latest chat, by its own code."""

import asyncio
import json
import sys
from pathlib import Path


def store_for_llm(model, turns):
    import llm
    import sqlite_utils
    from llm.migrations import migrate

    replies = (reply for _, reply in turns)

    class Scripted(llm.Model):
        model_id = model

        def execute(self, prompt, stream, response, conversation):
            yield next(replies)

    database = sqlite_utils.Database(llm.user_dir() / "logs.db")
    migrate(database)
    database.execute("PRAGMA synchronous = OFF")
    conversation = Scripted().conversation()
    for question, _ in turns:
        response = conversation.prompt(question)
        response.text()
        response.log_to_db(database)


def store_for_pax(model, turns):
    from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart
    from pydantic_ai_harness.step_persistence import conversations

    history = []
    for question, reply in turns:
        history += [ModelRequest([UserPromptPart(question)]), ModelResponse([TextPart(reply)])]
    path = Path.home() / ".config" / "pydantic-clai2" / "sessions.db"
    store = conversations.SqliteConversationStore(database=path)
    summary = conversations.ConversationSummary(
        workspace=str(Path.cwd()), model=f"openai-chat:{model}"
    )
    asyncio.run(store.save(summary=summary, messages=history))


if __name__ == "__main__":
    {"llm": store_for_llm, "pax": store_for_pax}[sys.argv[1]](sys.argv[2], json.load(sys.stdin))
