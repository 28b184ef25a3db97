"""The outcome of a turn. It is saved with the reply, so the next turn can pick from its choices."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic_ai.messages import ModelResponse

from greenbook.agent import Status
from greenbook.bots.answer_parts import AnswerParts
from greenbook.bots.query.plain.mentions import Alias
from greenbook.bots.query.plain.reader import Choice
from greenbook.core.text.markdown import markdown_text, unescaped
from greenbook.core.text.printable import one_line
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.narration.scope import missing_days
from greenbook.data.result import Result


class QueryAnswer(BaseModel):
    """`alias` is a word that the user confirmed by picking a choice."""

    model_config = ConfigDict(frozen=True)

    status: Status = Status.ok
    narrative: str = ""
    reason: str | None = None
    choices: tuple[Choice, ...] = ()
    alias: Alias | None = None
    used: str = ""  # the end of the narrative, which says what was computed
    result_id: str | None = None

    @classmethod
    def of(cls, reply: ModelResponse) -> "QueryAnswer":
        return cls.model_validate({**(reply.metadata or {}), "narrative": reply.text or ""})

    @classmethod
    def about(cls, results: Sequence[Result], text: str, used: Sequence[str] = ()) -> "QueryAnswer":
        gaps = dict.fromkeys(map(missing_days, results))
        is_empty = results and not any(len(each.table) for each in results)
        return cls(
            status=Status.empty if is_empty else Status.ok,
            narrative="\n\n".join([text, *map(markdown_text, filter(None, gaps)), *used]),
            reason="No rows match." if is_empty else None,
            used="\n\n".join(used),
            result_id=primary_of(results).id if results else None,
        )

    @classmethod
    def refusal(
        cls,
        reason: str,
        choices: Sequence[Choice] = (),
        advice: str = "",
        *,
        is_markdown: bool = False,
    ) -> "QueryAnswer":
        """`reason` repeats the choices, for callers that do not show the narrative."""
        asking = " Did you mean one of these? Give its number, or ask again." * bool(choices)
        lead = reason if is_markdown else markdown_text(one_line(reason, 600)) + asking
        parts = [lead, _numbered(choices), markdown_text(advice)]
        offer = "; ".join(f'"{each.question}"' for each in choices)
        return cls(
            status=Status.refused,
            narrative="\n\n".join(filter(None, parts)),
            reason=" ".join(filter(None, [reason, offer and f"You could ask: {offer}.", advice])),
            choices=tuple(choices),
        )

    @property
    def is_answer(self) -> bool:
        return self.status in (Status.ok, Status.empty)

    @property
    def metadata(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"narrative"})

    def parts(self, reply: str) -> AnswerParts:
        """A guard may have changed the `reply` that was saved. What it took out stays out."""
        if self.choices and (listed := f"\n\n{_numbered(self.choices)}") in f"\n\n{reply}":
            text = f"\n\n{reply}".replace(listed, "").strip()
            return AnswerParts(text, choices=[each.question for each in self.choices])
        if not reply.endswith(self.used):
            return AnswerParts(reply)
        text = reply.removesuffix(self.used).rstrip()
        return AnswerParts(text, unescaped(self.used) or None, self.result_id)

    def picked(self, text: str) -> Choice | None:
        """The choice that the text selects, by its number ("2", "2.") or by its whole question."""
        typed = text.strip().casefold().removeprefix("number ").removeprefix("option ")
        for number, choice in enumerate(self.choices, 1):
            if typed.strip("#().? ") in (str(number), choice.question.casefold()):
                return choice
        return None


def primary_of(results: Sequence[Result]) -> Result:
    """That no row passes a SELECT is its answer, and an earlier look at the data is not."""
    return ([e for e in results if len(e.table) or isinstance(e, AdHocResult)] or results)[-1]


def _numbered(choices: Sequence[Choice]) -> str:
    return "\n".join(f"{n}. {markdown_text(each.question)}" for n, each in enumerate(choices, 1))
