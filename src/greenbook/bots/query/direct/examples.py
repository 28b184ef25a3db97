"""Questions to offer, each tried on the catalog first."""

from collections.abc import Iterator
from itertools import islice

from greenbook.bots.query.catalog import Catalog
from greenbook.bots.query.direct.reading import Unclear, understand
from greenbook.bots.query.direct.vocabulary import key_of
from greenbook.core.errors import GreenbookError

_OFFERED = 3
_TRIED = 8


def examples(catalog: Catalog, question: str = "") -> list[str]:
    """Up to three short questions that work, on the metric of `question` if it names one."""
    found: list[str] = []
    words = {*key_of(question)}
    metrics = sorted(catalog.specs.metrics, key=lambda name: not {*key_of(name)} <= words)
    for metric in metrics[:_TRIED]:
        for forms in _forms(metric, catalog):
            found += islice((form for form in forms if _works(form, catalog)), 1)
            if len(found) == _OFFERED:
                return found
    return found


def _forms(metric: str, catalog: Catalog) -> Iterator[list[str]]:
    cuts = [*catalog.specs.slices, *catalog.specs.segments][:_TRIED] + catalog.entities([metric])
    name, cuts = metric.replace("_", " "), [cut.replace("_", " ") for cut in cuts]
    yield [f"{name} by {cut}" for cut in cuts]
    yield [f"monthly {name}"]
    yield [f"which {cut} has the highest {name}" for cut in reversed(cuts)]
    yield [name]


def _works(question: str, catalog: Catalog) -> bool:
    try:
        return not isinstance(understand(question, catalog), Unclear)
    except GreenbookError:  # a table that cannot be read is no reason to lose the refusal
        return False
