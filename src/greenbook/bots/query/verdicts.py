"""How a turn ends: its status, and the words that the user gets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from greenbook.agent import Status
from greenbook.bots.query.catalog import Catalog
from greenbook.bots.query.direct import Unclear, examples
from greenbook.bots.query.direct.terms import NO_METRIC
from greenbook.bots.query.finding import Finding
from greenbook.bots.query.progress import DATABASE_FAILED, REFUSE_TOOL, Progress
from greenbook.bots.query.prompt import search
from greenbook.bots.query.words import plain_narrative, scope
from greenbook.core.printable import one_line
from greenbook.core.tables import markdown_text
from greenbook.metrics.errors import nearest

_OFFERED = 5


@dataclass(frozen=True)
class Verdict:
    status: Status
    narrative: str
    reason: str | None = None


def is_settled(progress: Progress) -> bool:
    """Whether nothing that the model could add would be of use."""
    is_empty = bool(progress.findings) and not any(each.rows for each in progress.findings)
    return is_empty or bool(
        progress.arguments(REFUSE_TOOL, "measure") or _database_failure(progress)
    )


def from_the_model(text: str, findings: Sequence[Finding], *, is_new: bool) -> Verdict:
    """A reply that draws on an earlier turn's result says so, as a new one does."""
    used = findings if is_new else findings[-1:] if re.search(r"\d", text) else []
    return Verdict(Status.ok, "\n\n".join([text.strip(), *dict.fromkeys(map(scope, used))]))


def without_the_model(progress: Progress, catalog: Catalog) -> Verdict:
    if failure := _database_failure(progress):
        return Verdict(Status.error, "", failure)
    refused = [str(measure) for measure in progress.arguments(REFUSE_TOOL, "measure")]
    if refused or (not progress.findings and (refused := progress.missing_metrics())):
        return _no_such_metric(refused[0], progress.question, catalog)
    if progress.findings:
        with_rows = [each for each in progress.findings if each.rows]
        last = (with_rows or progress.findings)[-1]
        text = f"{plain_narrative(last)}\n\n{scope(last)}"
        return (
            Verdict(Status.ok, text) if with_rows else Verdict(Status.empty, text, "No rows match.")
        )
    if progress.failures:
        return _refusal(one_line(progress.failures[-1], 600))
    return Verdict(
        Status.error,
        "",
        "The model computed nothing, and its reply could not be checked against any result, so it "
        "is not shown. Ask again, naming a metric.",
    )


def not_understood(reading: Unclear, question: str, catalog: Catalog, advice: str = "") -> Verdict:
    near = [name for word in reading.words for name in nearest(word, catalog.specs.metrics, 3)]
    offer = "Nearest metrics" if near else "Metrics here include"
    if not near and reading.reason.startswith(NO_METRIC):
        near = sorted(catalog.specs.metrics)[:_OFFERED]
    parts = [
        reading.reason or "This model has no tools, so it cannot make a query.",
        f"{offer}: {', '.join(dict.fromkeys(near))}." if near else "",
        "Without a model that has tools, plain questions work, such as: "
        + "; ".join(f'"{example}"' for example in examples(catalog, question))
        + ".",
        advice,
    ]
    return _refusal(" ".join(filter(None, parts)))


def _no_such_metric(name: str, question: str, catalog: Catalog) -> Verdict:
    """The model's word for it is repeated only if it is the user's, since it may hold a figure."""
    specs, name = catalog.specs, name.replace("_", " ")
    is_users = name.casefold() in question.casefold().replace("_", " ") and name.strip()
    what = (
        f"'{one_line(name)}'" if is_users and not specs.find("metric", name) else "what you asked"
    )
    related = [spec.name for spec in search(specs, name) if spec.kind == "metric"]
    near = list(dict.fromkeys([*nearest(name, specs.metrics), *related]))
    offer = "Nearest" if near else "It has"
    names = ", ".join((near or sorted(specs.metrics))[:_OFFERED]) or "no metrics yet"
    return _refusal(
        f"The catalog has no metric for {what}. {offer}: {names}. Name one of those, or add one "
        "with 'greenbook metrics define'."
    )


def _refusal(reason: str) -> Verdict:
    return Verdict(Status.refused, markdown_text(reason), reason)


def _database_failure(progress: Progress) -> str | None:
    return next((text for text in progress.failures if text.startswith(DATABASE_FAILED)), None)
