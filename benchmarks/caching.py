"""How much of a long turn's requests repeats the start of the request before.

    .venv/bin/python -m benchmarks.caching

A scripted model with the file tools reads 22 files, one a step, in a 32,000-token window. A
provider's cache serves only a repeated start. Tokens are Greenbook's estimate.
"""

import tempfile
from contextlib import chdir
from itertools import pairwise, takewhile
from pathlib import Path

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from greenbook import ChatBot
from greenbook.agent.tools.toolbox import Toolbox
from greenbook.core.config import Config
from greenbook.core.text.tokens import estimate_tokens

READS, WINDOW = 22, 32_000


def repeated_share(file_tokens):
    requests = []

    def model(messages, info):
        tools = [
            f"{t.name} {t.description} {t.parameters_json_schema}" for t in info.function_tools
        ]
        parts = (part for message in messages for part in message.parts)
        requests.append([*tools, *(str(getattr(p, "content", None) or p.args) for p in parts)])
        call = ToolCallPart("read_file", {"path": f"{len(requests)}.txt"})
        return ModelResponse([call if len(requests) <= READS else TextPart("Done.")])

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for number in range(1, READS + 1):
            line = f"Some words from file {number:02}.\n"
            lines = file_tokens * 100 // estimate_tokens(line * 100)
            Path(f"{number}.txt").write_text(line * lines)
        tools = Toolbox(["files"], Config()).tools
        ChatBot(FunctionModel(model), tools=tools, context_window=WINDOW).chat_sync("Read all.")
    sizes = [sum(map(estimate_tokens, request)) for request in requests]
    assert len(sizes) == READS + 1
    assert max(sizes) <= WINDOW
    repeated = sum(
        estimate_tokens(part)
        for before, after in pairwise(requests)
        for part, _ in takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False))
    )
    return repeated / sum(sizes), sum(sizes) - repeated


if __name__ == "__main__":
    print("| Tokens in a file | Repeated | Tokens paid for in full |\n|---|---|---|")
    for size in (2000, 4000, 5000, 7000):
        share, paid = repeated_share(size)
        print(f"| {size:,} | {share:.0%} | {paid:,} |")
