"""A bot and a model for the kit's tests."""

import asyncio

from pydantic_ai import Agent, FunctionToolset, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.models.function import FunctionModel

from greenbook.agent import Bot
from greenbook.agent.base import register_tool


class Plain(Bot):
    def __init__(self, model, tools=None, **agent):
        self.agent_options = agent
        super().__init__(model=model, tools=tools)

    def _build_agent(self):
        toolset = FunctionToolset()
        for tool in self._tools:
            register_tool(toolset, tool)
        self._toolset = toolset
        return Agent(self._model, toolsets=[toolset], **self.agent_options)


def double(n: int = 2) -> int:
    return n * 2


def triple(n: int = 2) -> int:
    return n * 3


def parts(messages, kind):
    return [part for message in messages for part in message.parts if part.part_kind == kind]


def said(messages, kind="user-prompt"):
    return [part.content for part in parts(messages, kind)]


def obedient(seen=None):
    """Cannot stream. Calls a tool on "call NAME", or else echoes. Notes requests in `seen`."""

    async def reply(messages, info):
        if seen is not None:
            seen.append((list(messages), sorted(tool.name for tool in info.function_tools)))
        await asyncio.sleep(0)
        last = str(messages[-1].parts[-1].content)
        if last.startswith("call "):
            return ModelResponse([ToolCallPart(last.split()[1], {})])
        return ModelResponse([TextPart(f"<{last}>")])

    return FunctionModel(reply)


def together(*calls):
    async def gather():
        return await asyncio.gather(*calls)

    return asyncio.run(gather())


def streamed(bot, message, **options):
    async def collect():
        return [event async for event in bot.stream(message, **options)]

    *events, response = asyncio.run(collect())
    return events, response


def small_talk(turns):
    return [
        message
        for number in range(turns)
        for message in (
            ModelRequest([UserPromptPart(f"Small talk number {number} about nothing much.")]),
            ModelResponse([TextPart(f"Reply {number}, which is quite as dull.")]),
        )
    ]
