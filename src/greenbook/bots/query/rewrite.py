"""A small model rewrites the question in the plain language, and code reads the rewrite.

It takes one request. The instructions and the examples are the same for every question, so a local
model keeps them cached. It is also held to the language by a grammar, which may vary freely.
"""

from collections.abc import Sequence
from typing import Any

from inflection import pluralize
from pydantic_ai import UnexpectedModelBehavior
from pydantic_ai.models import Model

from greenbook.bots.query.plain.question import as_question
from greenbook.bots.query.plain.reader import Choice, PlainQuestion
from greenbook.bots.query.plain.vocabulary import Vocabulary
from greenbook.bots.query.rewrite_grammar import grammar
from greenbook.bots.query.turn import QueryTurn
from greenbook.core.text.printable import one_line
from greenbook.data.catalog import FEW_VALUES
from greenbook.data.narration.cells import spoken
from greenbook.metrics import run_cancellable

_MAX_NAMES, _MAX_VALUES = 30, 12  # a small model has a small window
_NONE = "none"
_INSTRUCTIONS = f"""\
Rewrite each question about data as one short query. Use only the metrics, groups and values \
listed here. Keep every filter, date, ranking and limit that the question has, and add none. Leave \
out small talk. If the question needs a metric, group or value that is not listed, write: {_NONE}"""


async def rewritten(question: PlainQuestion, turn: QueryTurn, model: Model) -> Choice | None:
    """The model's rewrite as code would word it, or None if code cannot read it."""
    terms = await run_cancellable(Terms, turn.vocabulary)
    settings: Any = {"temperature": 0, "max_tokens": 60}
    if model.system == "local":
        mentions = await run_cancellable(lambda: question.mentions)
        rules = grammar(
            question.text, mentions, turn.last_request, terms.metrics, terms.fields, terms.values
        )
        settings |= {"thinking": False, "extra_body": {"grammar": rules}}
    before = f"(after: {as_question(turn.last_request)}) " if turn.last_request else ""
    try:
        text = await turn.steps.ask_model(
            before + question.text,
            str,
            instructions=terms.instructions(),
            examples=terms.examples(),
            settings=settings,
        )
    except UnexpectedModelBehavior:
        return None

    def read() -> Choice | None:
        rewrite = PlainQuestion(text.strip().partition("\n")[0].strip("`"), turn.vocabulary)
        return next(iter(rewrite.choices()), None) if rewrite.fits_the_language else None

    return await run_cancellable(read)


class Terms:
    """The catalog's part of the prompt and of the grammar."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._specs = vocabulary.catalog.specs
        self.metrics = vocabulary.leading_metrics[:_MAX_NAMES]
        self.fields = [str(each) for each in vocabulary.dimensions(self.metrics)][:_MAX_NAMES]
        found = vocabulary.values(self.metrics, FEW_VALUES)
        self.values = {
            name: [one_line(each, 40) for each in found[name].all]
            for name in self.fields
            if name in found and 0 < len(found[name].all) <= _MAX_VALUES
        }

    def instructions(self) -> str:
        def line(name: str, spec: Any, values: Sequence[str] = ()) -> str:
            also = f" ({', '.join(spec.aliases)})" if spec and spec.aliases else ""
            about = [one_line(spec.description, 100).rstrip(".") if spec else "", ", ".join(values)]
            return f"- {spoken(name)}{also}: {'. '.join(filter(None, about))}".rstrip(": ")

        groups = {**self._specs.segments, **self._specs.slices}
        lines = [_INSTRUCTIONS, "", "Metrics:"]
        lines += [line(name, self._specs.metrics[name]) for name in self.metrics]
        lines += ["", "Groups, with their values:"]
        lines += [line(e, groups.get(e), self.values.get(e, ())) for e in self.fields]
        return "\n".join([*lines, "- day, week, month, quarter, year, day of week"])

    def examples(self) -> list[tuple[str, str]]:
        a, b = (spoken(name) for name in (self.metrics * 2)[:2])
        examples = [
            (f"hi! could you dig out our {a} for the second quarter of 2021?", f"{a} in Q2 2021"),
            (f"how has {b} been moving, month to month, this year", f"{b} by month this year"),
            ("what was the weather like last week?", _NONE),
            (f"did we do better on {a} in 2022 than the year before?", f"{a} in 2022 vs 2021"),
            (f"when in 2020 was {b} at its weakest? Month is fine", f"bottom month by {b} in 2020"),
        ]
        for field, values in list(self.values.items())[:1]:
            group, many, v, w = spoken(field), pluralize(spoken(field)), values[0], values[-1]
            examples += [
                (f"I'm doing slides. How does {a} split between the {many}?", f"{a} by {group}"),
                (
                    f"which {group} gave us the most {b} last month?",
                    f"top {group} by {b} last month",
                ),
                (f"{v.lower()} {b} march 2019, just the number", f"{b} for {v} in March 2019"),
                (f"our three weakest {many} on {a}, please", f"bottom 3 {many} by {a}"),
                (f"what's {a} if you ignore {w}?", f"{a} excluding {w}"),
                (f"any {many} that went past 2.5k in {a}?", f"{many} with {a} over 2,500"),
                (f"how big a part of {a} is {v}?", f"share of {a} that comes from {v}"),
                (f"{v} or {w}, which has more {b}?", f"{b} by {group} for {v} and {w}"),
                (f"(after: {a} by month in 2018) same, {w} alone", f"{a} by month for {w} in 2018"),
                (f"how much {b} came through {w} in 2017?", f"{b} for {w} in 2017"),
                (f"{a} in {v} plus {w}, all together", f"{a} for {v} and {w}"),
                (f"each {group} as a percentage of {a}", f"share of {a} by {group}"),
                (
                    f"which {group} was up most in {b} in 2016",
                    f"top {group} by growth in {b} in 2016",
                ),
                (f"what will {a} be for {v} in ten years?", _NONE),
            ]
        return examples
