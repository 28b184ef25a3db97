"""Reads a question for a report, where nobody is there to confirm a guess."""

from greenbook.bots.query.plain.reader import PlainQuestion
from greenbook.bots.query.plain.vocabulary import Vocabulary
from greenbook.data.catalog import Catalog
from greenbook.data.execute import PreparedQuery
from greenbook.data.narration.premise import Premise
from greenbook.metrics import QueryError


def read_certain(text: str, catalog: Catalog) -> tuple[PreparedQuery, Premise | None]:
    question = PlainQuestion(text, Vocabulary(catalog))
    if (meant := question.understood) and meant.is_certain:
        return meant.query, meant.reading.premise
    catalog.specs.check_any_rule_is_met()  # or no value could have been known
    if meant:
        guess = "; ".join(meant.reading.assumptions) or "a value with no 'for' is a filter"
        reason, choices = f"A report does not guess that {guess}.", [question.choice_for(meant)]
    else:
        reason, choices = question.reason, [*question.choices()]
    offer = " or ".join(f'"{each.question}"' for each in choices if each)
    raise QueryError(
        f"{reason} " + (f"You could ask {offer}." if offer else "Reword it, or use `query`.")
    )
