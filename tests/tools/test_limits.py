import asyncio
from contextvars import copy_context

import pytest
from pydantic_ai import Tool
from pydantic_ai.models.test import TestModel as Scripted

from greenbook import ChatBot
from greenbook.agent.tools.limits import ToolLimits
from greenbook.core.host import LibraryHost, current_host

pytestmark = pytest.mark.slow


class SlowPerson(LibraryHost):
    async def confirm(self, question, tool=None):
        await asyncio.sleep(0.7)
        return True


def test_waiting_for_a_person_is_not_run_time():
    async def publish() -> str:
        return "published" if await current_host.get().confirm("Sure?") else "kept"

    bot = ChatBot(model=Scripted(), tools=[Tool(publish, requires_approval=True)])
    bot.add_capability(ToolLimits(0.5))
    context = copy_context()
    context.run(current_host.set, SlowPerson())
    assert "published" in context.run(asyncio.run, bot.ask("go")).narrative
