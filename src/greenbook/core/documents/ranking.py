"""Ranks passages by their relevance to a question. No model is called.

A passage scores for each term of the question that it contains, weighted by the term's rarity. It
gets a smaller score for terms in nearby passages, elsewhere in its document, or in the file's name.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import accumulate

from greenbook.core.documents.index import PASSAGE_BITS, Indexed
from greenbook.core.documents.passages import Passage
from greenbook.core.documents.terms import terms_in
from greenbook.core.text.search_terms import ends_of, first_and_last, key_terms

# These bound the work, so that a search costs about the same in any amount of text.
_MAX_TERMS, _MAX_MATCHES, _MATCHES_FOR_CANDIDATES, _CANDIDATES = 64, 100_000, 8000, 200
_SHARE_BY_DISTANCE = {2: 0.25, -2: 0.25, 1: 0.5, -1: 0.5, 0: 1.0}  # the nearest comes last
_DOCUMENT_SHARE = 0.6
_EARLIER_QUESTION_SHARE = 0.3
_NAMED_FILE_SCORE = 8.0
_INDEX_BITS = 56  # a key is a passage's id, plus its index's position shifted left by this


@dataclass(frozen=True)
class ScoredPassage:
    key: int  # neighbours in a document differ by 1
    name: str
    is_paged: bool
    passage: Passage
    score: float


@dataclass(frozen=True)
class _Term:
    passages: set[int]
    weight: float


class Corpus:
    """Named documents, from one index or several."""

    def __init__(self, parts: Sequence[Indexed]) -> None:
        self._indexes = [index for index, _ in parts]
        self._documents = {
            (position << _INDEX_BITS - PASSAGE_BITS) + document.id: (name, document)
            for position, (_, members) in enumerate(parts)
            for name, document in members.items()
        }
        self.passage_count = sum(document.passages for _, document in self._documents.values())

    def search(self, question: str, earlier_question: str = "") -> Iterator[ScoredPassage]:
        """Yield the best passages first.

        An even sample of all the text follows, with scores of 0.
        """
        shares = dict.fromkeys(_terms(earlier_question), _EARLIER_QUESTION_SHARE)
        shares |= dict.fromkeys(_terms(question), 1.0)
        terms = self._look_up(shares)
        by_document = self._name_scores(question)
        candidates = _candidates(terms) | {
            (document << PASSAGE_BITS) + offset
            for document in nlargest(8, by_document, key=by_document.__getitem__)
            for offset in range(_CANDIDATES // 2)
        }
        scores = dict.fromkeys(filter(self._exists, _with_neighbours(candidates)), 0.0)
        nearby = _with_neighbours(set(scores))
        for term in terms:
            matching, reached = term.passages & nearby, dict[int, float]()
            for distance, share in _SHARE_BY_DISTANCE.items():
                reached.update(dict.fromkeys([key + distance for key in matching], share))
            for key in reached.keys() & scores.keys():
                scores[key] += reached[key] * term.weight
        self._add_document_scores(by_document, terms, {key >> PASSAGE_BITS for key in scores})
        for key in scores:
            scores[key] += by_document[key >> PASSAGE_BITS]
        for key in sorted(scores, key=lambda key: (-scores[key], key)):
            yield self._found(key, scores[key])
        yield from (self._found(key, 0) for key in self._even_sample() if key not in scores)

    def first_passage(self, found: ScoredPassage) -> ScoredPassage:
        return self._found(found.key >> PASSAGE_BITS << PASSAGE_BITS, found.score)

    def _look_up(self, shares: dict[str, float]) -> list[_Term]:
        """Return the terms' matches, the rarest first.

        Terms with too many matches to read are combined into one, which matches where all occur.
        """
        limit = _MAX_MATCHES // max(len(shares), 1)
        matches = {term: self._matches([term], limit) for term in shares}
        weighted = [(keys, shares[term]) for term, keys in matches.items() if len(keys) < limit]
        if common := [t for t, keys in matches.items() if len(keys) >= limit and shares[t] == 1]:
            together = self._matches(common, limit)
            weighted.append((together, 1.0 if len(together) < limit else 0.01))
        terms = [
            _Term(keys, share * _rarity(len(keys), self.passage_count))
            for keys, share in weighted
            if keys
        ]
        return sorted(terms, key=lambda term: -term.weight)

    def _matches(self, terms: Sequence[str], limit: int) -> set[int]:
        keys: set[int] = set()
        for position, index in enumerate(self._indexes):
            ids = index.matches(terms, limit)
            keys.update([(position << _INDEX_BITS) + each for each in ids] if position else ids)
        return keys

    def _name_scores(self, question: str) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        asked = question[-2000:].lower()
        names = {key: name.lower() for key, (name, _) in self._documents.items()}
        for word in key_terms(asked)[-_MAX_TERMS // 4 :]:
            matching = [key for key, name in names.items() if word in name]
            if len(matching) > max(len(names) // 2, 1) or len(matching) > _CANDIDATES:
                continue
            for key in matching:
                if word in key_terms(names[key]) and len(names) > 1:
                    file_name = names[key].rpartition("/")[2]
                    is_named = "." in file_name and file_name in asked
                    scores[key] += _NAMED_FILE_SCORE if is_named else 0
                    scores[key] += _DOCUMENT_SHARE * _rarity(len(matching), len(names))
        return scores

    def _add_document_scores(
        self, scores: dict[int, float], terms: list[_Term], documents: set[int]
    ) -> None:
        for term in terms:
            matching = {key >> PASSAGE_BITS for key in term.passages}
            share = term.weight / _rarity(len(term.passages), self.passage_count)
            for document in matching & documents:
                scores[document] += (
                    _DOCUMENT_SHARE * share * _rarity(len(matching), len(self._documents))
                )

    def _even_sample(self) -> Iterator[int]:
        """Yield an even sample of keys: the documents' first passages, and then all the others."""
        documents = [key for key, (_, each) in self._documents.items() if each.passages]
        ends = list(accumulate(self._documents[key][1].passages for key in documents))
        starts = [documents[at] << PASSAGE_BITS for at in _spread_order(len(documents))]
        yield from starts
        for at in _spread_order(self.passage_count):
            position = bisect_right(ends, at)
            if offset := at - (ends[position - 1] if position else 0):
                yield (documents[position] << PASSAGE_BITS) + offset

    def _exists(self, key: int) -> bool:
        entry = self._documents.get(key >> PASSAGE_BITS)
        return entry is not None and key % (1 << PASSAGE_BITS) < entry[1].passages

    def _found(self, key: int, score: float) -> ScoredPassage:
        name, document = self._documents[key >> PASSAGE_BITS]
        position, passage_id = divmod(key, 1 << _INDEX_BITS)
        passage = self._indexes[position].passage(passage_id)
        return ScoredPassage(key, name, document.is_paged, passage, score)


def _terms(question: str) -> list[str]:
    return first_and_last(list(dict.fromkeys(terms_in(ends_of(question)).split())), _MAX_TERMS)


def _rarity(matching: int, total: int) -> float:
    """Return BM25's inverse document frequency."""
    return math.log(1 + (max(total - matching, 0) + 0.5) / (matching + 0.5))


def _candidates(terms: list[_Term]) -> set[int]:
    """Return the passages that score best on the rarer terms, or contain the most terms."""
    scores: dict[int, float] = defaultdict(float)
    left, shared = _MATCHES_FOR_CANDIDATES, terms[0].passages if terms else set()
    for term in terms:
        shared = shared & term.passages or shared
        if (left := left - len(term.passages)) >= 0:
            for key in term.passages:
                scores[key] += term.weight
    best = nlargest(_CANDIDATES, scores, key=lambda key: (scores[key], -key))
    return {*best, *sorted(shared)[: _CANDIDATES // 2]}


def _with_neighbours(keys: set[int]) -> set[int]:
    return {key + distance for key in keys for distance in _SHARE_BY_DISTANCE}


def _spread_order(count: int) -> Iterator[int]:
    """Yield each number below `count`, in an order that covers the range evenly at every step."""
    step = 1 << count.bit_length()
    yield from range(min(count, 1))
    while step > 1:
        yield from range(step // 2, count, step)
        step //= 2
