"""Whether the user asked for a metric, so that a model cannot answer with another in its place."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from greenbook.logbook.words import STOP_WORDS, key_terms
from greenbook.metrics.calendar import MONTH_NAMES
from greenbook.metrics.specs.cache import SpecCache
from greenbook.metrics.specs.model import MetricSpec, SegmentSpec, SliceSpec

# They say how to cut a number up, and not which number.
_NEUTRAL = """total average mean number count sum rate per top all many least hour day week month
quarter year daily weekly monthly share last today yesterday date going look looking overall
overview summary summarise performance performing business things figures results data show give"""
_NO_EVIDENCE = STOP_WORDS | {*_NEUTRAL.split(), *MONTH_NAMES}


def not_asked_for(
    metrics: Iterable[str], question: str, carried_over: Iterable[str], specs: SpecCache
) -> list[str]:
    """Those that are not in the catalog, or that nothing in the question points to.

    A metric is asked for if it is named, is `carried_over` from the last turn, or shares a word
    with the question that neither names another metric nor belongs to a breakdown.
    A question that points to no measure at all leaves the choice to the model.
    """
    asked = _stems(question)
    named = {spec.name for spec in specs.metrics.values() if _is_named(spec, asked)}
    spent = [text for name in named for text in _names(specs.metrics[name])]
    cuts: list[SliceSpec | SegmentSpec] = [*specs.slices.values(), *specs.segments.values()]
    for cut in cuts:
        spent += (cut.name, *cut.aliases, *(value.name for value in cut.values))
    free = set(asked) - set(_stems(" ".join([*spent, *_NO_EVIDENCE])))
    is_open = not (named or free)  # such as "how are we doing?"
    allowed = named | set(carried_over)

    def is_asked(name: str) -> bool:
        spec = specs.find("metric", name)
        if not isinstance(spec, MetricSpec):
            return False
        words = _stems(" ".join([*_names(spec), spec.description]))
        return (
            is_open
            or spec.name in allowed
            or any(get_close_matches(word, words, 1, 0.82) for word in free)
        )

    return [name for name in metrics if not is_asked(name)]


def _names(spec: MetricSpec) -> tuple[str, ...]:
    return (spec.name, *spec.aliases)


def _is_named(spec: MetricSpec, asked: list[str]) -> bool:
    return any((words := _stems(name)) and set(words) <= set(asked) for name in _names(spec))


def _stems(text: str) -> list[str]:
    return [
        re.sub(r"(?<=\w{3})(?:ations?|ing|ies|ed|es|e|s|y)$", "", word) for word in key_terms(text)
    ]
