"""The values of one field, found by how people type them."""

import re
from collections.abc import Sequence
from functools import cached_property

from rapidfuzz import process
from rapidfuzz.distance import OSA

from greenbook.data.english import places
from greenbook.data.english.words import folded, value_key

_NEAREST = 5
_SEPARATOR = "\0"


class Values:
    def __init__(self, labels: Sequence[str]) -> None:
        self.all = labels

    def named(self, text: str) -> list[str]:
        """The labels that match the text.

        An exact spelling wins, so "C++" does not also match C. Spaces around it do not count.
        """
        key = value_key(text)
        if key not in self._known:
            return []
        found = [label for label, each in zip(self.all, self._keys, strict=True) if each == key]
        exact = [label for label in found if label.strip() == text.strip()]
        return exact or [label for label in found if folded(label) == folded(text)] or found

    def as_place(self, text: str) -> list[str]:
        """The labels that are other names of this country or US state. There may be several."""
        if not places.is_place(text) or self._place_kind is None:
            return []
        names = places.other_names(text)[self._place_kind]
        return list(dict.fromkeys(label for name in names for label in self.named(name)))

    @property
    def are_places(self) -> bool:
        return self._place_kind is not None

    def misspelt_as(self, text: str, edits: int) -> list[str]:
        """The labels nearest to the text, if they are within `edits` edits of it."""
        found = process.extract(
            value_key(text), self._keys, scorer=OSA.distance, score_cutoff=edits, limit=_NEAREST
        )
        return [self.all[index] for _, distance, index in found if distance == found[0][1]]

    def containing(self, text: str) -> list[str]:
        """The first few labels that contain these words, as "Google Ads" contains "Google"."""
        key, words = value_key(text), re.compile(rf"(?<!\w){re.escape(folded(text))}(?!\w)")
        found = []
        for label, each in zip(self.all, self._keys, strict=True):
            if key in each and words.search(folded(label)):
                found.append(label)
                if len(found) == _NEAREST:
                    break
        return sorted(found, key=len)

    def nearest(self, text: str) -> list[str]:
        edits = len(value_key(text)) // 3
        found = [*self.as_place(text), *self.containing(text), *self.misspelt_as(text, edits)]
        return list(dict.fromkeys(found))

    @cached_property
    def _place_kind(self) -> int | None:
        return places.kind_of(self.all[:: len(self.all) // 200 + 1])

    @cached_property
    def _keys(self) -> list[str]:
        """Normalises all the labels as one joined text, which is several times faster than each."""
        keys = value_key(_SEPARATOR.join(self.all)).split(_SEPARATOR)
        return keys if len(keys) == len(self.all) else list(map(value_key, self.all))

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self._keys) - {""}
