"""MODEL=anthropic:claude-haiku-4-5 uvicorn examples.own_api:app --workers 2"""

import os
from typing import Annotated

from fastapi import Body, FastAPI
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic_ai import RunContext, Tool

from greenbook import Chat, ChatBot


def refund(ctx: RunContext[str], order: int) -> str:
    """Pay an order's price back."""
    print(f"Paying order {order} back to {ctx.deps}", flush=True)
    return f"Order {order} is refunded."


app = FastAPI()
bot = ChatBot(os.environ["MODEL"], tools=[Tool(refund, requires_approval=True)])


@app.post("/chats/{user}", response_class=EventSourceResponse)
async def talk(user: str, body: Annotated[str | dict[str, bool | str], Body()]):
    """The body is a message, or answers by pending id. Take `user` from your own login."""
    chat = Chat(bot, user, "service.db")
    stream = chat.stream if isinstance(body, str) else chat.stream_resume
    async for event in stream(body, deps=user):
        yield ServerSentEvent(event=type(event).__name__, data=event)
