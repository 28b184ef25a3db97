"""Tokens a second through the `greenbook` command, beside the same server called directly.

Run `.venv/bin/python -m benchmarks.local_model [ROUNDS]`. Both sides stream the same reply.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import httpx2

from greenbook.agent.models.local.catalog import STAND_IN
from tests.support.command import Greenbook
from tests.support.daemons import Runtime
from tests.support.provider import Provider

TOKENS = 200
QUESTION = "Write a very long story about a lighthouse keeper."
# The penalties are those that Greenbook gives this model.
BODY = {
    "messages": [{"role": "user", "content": QUESTION}],
    "stream": True,
    "max_tokens": TOKENS,
    "temperature": 0,
    "top_p": 0.9,
    "dry_multiplier": 0.8,
    "dry_allowed_length": 4,
    "dry_penalty_last_n": 512,
    "repeat_penalty": 1.1,
    "repeat_last_n": 256,
}


def through_greenbook(greenbook):
    options = ["-o", "temperature=0", "-o", f"max_tokens={TOKENS}"]
    process = greenbook.start("-m", f"local:{STAND_IN.repo}", *options, QUESTION)
    text = process.stdout.read().decode()
    process.wait()
    return text


def direct(client):
    with client.stream("POST", "http://localhost/v1/chat/completions", json=BODY) as response:
        lines = [line for line in response.iter_lines() if line.startswith("data: {")]
    chunks = [json.loads(line.removeprefix("data: ")) for line in lines]
    assert chunks[-1]["timings"]["predicted_n"] == TOKENS, "the reply ended early"
    return "".join(chunk["choices"][0]["delta"].get("content") or "" for chunk in chunks)


def measure(greenbook, rounds):
    through_greenbook(greenbook)
    greenbook.warm_up()
    (model,) = greenbook.runtime.daemons("model")
    client = httpx2.Client(transport=httpx2.HTTPTransport(uds=model.socket), timeout=None)
    sides = {"greenbook": lambda: through_greenbook(greenbook), "direct": lambda: direct(client)}
    rates, texts = {name: [] for name in sides}, set()
    for number in range(rounds):
        for name in sorted(sides, reverse=bool(number % 2)):
            start = time.perf_counter()
            texts.add(sides[name]().strip())
            rates[name].append(TOKENS / (time.perf_counter() - start))
    assert len(texts) == 1, f"the replies differ: {texts}"
    return rates


def main(rounds):
    with tempfile.TemporaryDirectory() as folder, Provider() as provider, Runtime() as runtime:
        greenbook = Greenbook(Path(folder), provider, runtime)
        try:
            rates = measure(greenbook, rounds)
        finally:
            greenbook.close()
    for name, found in rates.items():
        spread = f"{min(found):.1f} to {max(found):.1f}"
        print(f"{name:10} {statistics.median(found):6.1f} tokens a second ({spread})")
    ratios = [ours / theirs for ours, theirs in zip(*rates.values(), strict=True)]
    print(f"ratio      {statistics.median(ratios):6.2f}, start-up included; the target is 0.90")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 7)
