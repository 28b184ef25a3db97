"""Has a model answer each case in three ways: see `RULES`.

    .venv/bin/python -m benchmarks.prose.write MODEL FILE [SECONDS]

Replies are added to FILE until the time is up, and a later run carries on from there.
"""

import json
import re
import sys
import time
from pathlib import Path
from string import ascii_lowercase

from pydantic_ai import Agent
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart

from benchmarks.prose.cases import results
from greenbook.agent.models.resolve import resolve_model
from greenbook.data.narration.summary import summary

TASK = "Answer the question from the result, in one sentence. "
RULES = {
    "plain": TASK + "Use only figures from the result.",
    "cited": TASK + "Never write a figure. Write its tag, such as [a], and code will fill it in.",
    "free": "Answer the question from the result, in two sentences. Round the figures as a person "
    "would, and compare them where that helps.",
}
COLUMNS = {"value": "", "previous_value": "before ", "change_ratio": "change ", "share": "share "}
# "plain" and "cited" get the same two examples: a question, a summary, and a reply with tags.
EXAMPLES = [
    (
        "Orders by shop",
        {"rows": [{"shop": "Leeds", "value": "204"}, {"shop": "York", "value": "56"}]},
        "Leeds had [a] orders and York had [b].",
    ),
    ("What did we spend?", {"totals": [{"metric": "spend", "value": "$85"}]}, "We spent [a]."),
]


def table(summarised, *, has_tags):
    """The summary's rows as short lines, and the figure that each tag stands for."""
    lines, cells = [], {}
    for row in (*summarised.get("totals", ()), *summarised.get("rows", ())):
        figures = []
        for column in (column for column in COLUMNS if column in row):
            cells[tag := f"[{ascii_lowercase[len(cells)]}]"] = row[column]
            figures.append(f"{COLUMNS[column]}{row[column]}" + f" {tag}" * has_tags)
        name = next(iter(row.values())).replace("_", " ")
        lines.append(f"{name}: {', '.join(figures)}")
    return "\n".join(lines), cells


def filled(reply, summarised):
    cells = table(summarised, has_tags=True)[1]
    return re.sub(r"\[[a-z]\]", lambda tag: cells.get(tag[0], tag[0]), reply)


def prompt(way, question, summarised):
    return f"{table(summarised, has_tags=way == 'cited')[0]}\nQuestion: {question}"


def examples(way):
    for question, summarised, reply in EXAMPLES if way != "free" else ():
        yield ModelRequest([UserPromptPart(prompt(way, question, summarised))])
        yield ModelResponse([TextPart(reply if way == "cited" else filled(reply, summarised))])


def main(model, path, seconds="inf"):
    deadline, path = time.monotonic() + float(seconds), Path(path)
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    done = {(each["way"], each["question"]) for each in map(json.loads, lines)}
    agent = Agent(resolve_model(model), model_settings={"temperature": 0, "max_tokens": 90})
    summaries = {question: summary(result) for question, result in results().items()}
    for way, rules in RULES.items():
        for question, summarised in summaries.items():
            if (way, question) in done or time.monotonic() > deadline:
                continue
            reply = agent.run_sync(
                prompt(way, question, summarised),
                message_history=[*examples(way)],
                instructions=rules,
            ).output
            record = {"way": way, "question": question, "reply": reply}
            if way == "cited":
                record["filled"] = filled(reply, summarised)
            with path.open("a", encoding="utf-8") as file:
                print(json.dumps(record, ensure_ascii=False), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
