"""The parts that a model may choose from, and the check that its choice fits the request."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

from pydantic import BaseModel, conlist

from greenbook.bots.definition.planning import vocabulary
from greenbook.bots.definition.planning.links import RequestLinks
from greenbook.bots.definition.planning.request import Refusal
from greenbook.core.text.printable import one_line

_NAMES_WIDTH = 300


@dataclass(frozen=True)
class SpecPart:
    """A piece of a spec. The model picks it by `text`, and `words` index the words it explains."""

    text: str
    words: frozenset[int]

    @property
    def start(self) -> int:
        return min(self.words)


_PartT = TypeVar("_PartT", bound=SpecPart)


class SpecForm(Protocol):
    """What the model fills in for one kind of spec."""

    @property
    def options(self) -> Mapping[str, Mapping[str, SpecPart]]:
        """The parts, under the keys of the JSON that take them."""

    def schema(self) -> type[BaseModel]: ...

    def spec(self, plan: Mapping[str, Any]) -> dict[str, dict[str, object]]:
        """Raises a `Refusal` unless the plan says just what the request does."""


def by_text(parts: Iterable[_PartT]) -> dict[str, _PartT]:
    """The parts by their text, without any part whose words lie inside another's."""
    every, kept = list(parts), dict[str, _PartT]()
    for part in every:
        if not any(part.words < other.words for other in every):
            kept.setdefault(part.text, part)
    return kept


def one_of(parts: Mapping[str, SpecPart]) -> Any:
    """The type of a JSON field that takes one of the parts."""
    return Literal[tuple(parts)]


def some_of(parts: Mapping[str, SpecPart]) -> Any:
    """The type of a JSON list of parts. It is bounded, or a small model would repeat for ever."""
    return conlist(one_of(parts), max_length=len(parts))


def choose(text: str, parts: Mapping[str, _PartT], links: RequestLinks) -> _PartT:
    """The part that the model chose.

    Raises a `Refusal` if another part has the same words, since the choice would be a guess.
    """
    chosen = parts[text]
    alike = [each.text for each in parts.values() if each.words == chosen.words]
    if len(alike) > 1:
        said = links.request.quote(chosen.start, max(chosen.words) + 1)
        raise Refusal(f"Does '{said}' mean {' or '.join(alike)}? Ask again, and say which.")
    return chosen


def require_known_words(links: RequestLinks, parts: Iterable[SpecPart]) -> None:
    """Refuses a request with words that no part explains. It runs before the model is asked."""
    if unused := _unused_words(links, parts):
        names = one_line(", ".join(each.name for each in links.all_columns), _NAMES_WIDTH)
        raise links.request.refusal(
            f"No place was found for {unused}. Say it with the names of metrics, or the columns "
            f"and values of {links.table}: {names}."
        )


def require_each_word_once(links: RequestLinks, chosen: Sequence[SpecPart]) -> None:
    """Refuses unless the chosen parts use each meaningful word exactly once."""
    if unused := _unused_words(links, chosen):
        raise links.request.refusal(f"The model's draft left out {unused}. Say it in another way.")
    for index, word in enumerate(links.request.words):
        if len(users := [each.text for each in chosen if index in each.words]) > 1:
            raise Refusal(
                f"The model's draft used '{word.text}' for both {users[0]} and {users[1]}. "
                "Say each of them on its own."
            )


def prompt(text: str, form: SpecForm) -> str:
    options = {key: list(parts) for key, parts in form.options.items() if parts}
    return f"Request: {text}\nOptions: {json.dumps(options, ensure_ascii=False)}"


def _is_second_subject(index: int, links: RequestLinks) -> bool:
    """A word for the rows may go unused, but not in "revenue, bookings" or "A rows and B rows"."""
    request = links.request
    breaks = [each for each in request.find(vocabulary.BREAKS) if each.stop <= index]
    if not breaks or not breaks[-1].start:
        return False
    is_repeated = any(each.stop <= breaks[-1].start for each in links.rows)
    return request.only_filler(breaks[-1].stop, index) or (is_repeated and breaks[-1].item != ",")


def _unused_words(links: RequestLinks, parts: Iterable[SpecPart]) -> str:
    """The quoted words that are neither filler nor used by any of the parts."""
    request = links.request
    rows = [each.words for each in links.rows if not _is_second_subject(each.start, links)]
    used = set[int]().union(*(each.words for each in parts), *rows)
    left = [n for n in range(len(request.words)) if n not in used and not request.is_filler(n)]
    starts, stops = (
        [n for n in left if n - 1 not in left],
        [n + 1 for n in left if n + 1 not in left],
    )
    return " and ".join(f"'{request.quote(*run)}'" for run in zip(starts, stops, strict=True))
