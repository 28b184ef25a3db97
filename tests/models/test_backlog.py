import asyncio
import random

import pytest

from greenbook import ChatBot
from greenbook.agent import Ending, TextDelta, ThinkingDelta
from tests.support.provider import MODELS, Reply


@pytest.mark.parametrize("wire", MODELS)
@pytest.mark.parametrize(("end", "ending"), [("stop", None), ("cut", Ending.INCOMPLETE)])
def test_a_flood_of_chunks_is_joined_and_nothing_is_lost(provider, monkeypatch, wire, end, ending):
    for name, value in provider.env.items():
        monkeypatch.setenv(name, value)
    chance = random.Random(3)
    chunks = ["Go"] + [
        chance.choice(["a", " b", "\n\n", "data: ", '"', "二", "😀"]) for _ in range(3000)
    ]
    provider.script(Reply(chunks, thinking="hmm " * 200, end=end))

    async def events():
        return [event async for event in ChatBot(MODELS[wire]).stream("q")]

    *seen, response = asyncio.run(events())
    texts = [event.text for event in seen if isinstance(event, TextDelta)]
    assert "".join(texts) == response.narrative == "".join(chunks)
    assert "".join(e.text for e in seen if isinstance(e, ThinkingDelta)) == "hmm " * 200
    assert response.ending is ending
    assert len(texts) < len(chunks)
