"""Chooses the passages for one request, and labels each with its file and its lines or page."""

from collections.abc import Iterator
from dataclasses import dataclass

from greenbook.core.documents.citations import Place
from greenbook.core.documents.ranking import Corpus, ScoredPassage
from greenbook.core.text.tokens import estimate_tokens

_MISSES_BEFORE_STOPPING = 8
# After this many tokens, or a quarter of a large budget, a passage is sent only if it has this
# share of the best score.
_ALWAYS_SENT, _WEAKEST_SHARE = 4000, 0.3


@dataclass(frozen=True)
class Excerpt:
    """Passages that follow one another in a file."""

    place: Place
    text: str

    @property
    def quoted(self) -> str:
        return f"[{self.place}]\n{self.text}"


def excerpts(
    corpus: Corpus, question: str, earlier_question: str, budget: int, *, fill: bool = True
) -> list[Excerpt]:
    """Return the best excerpts in file order. With their labels they fit in `budget` tokens."""
    chosen: dict[int, ScoredPassage] = {}
    used = misses = 0
    best, always_sent = None, max(_ALWAYS_SENT, budget // 4) if fill else 0
    for found in _with_table_headers(corpus, corpus.search(question, earlier_question)):
        best = found.score if best is None else best
        is_weak = found.score < best * _WEAKEST_SHARE
        if (is_weak and used > always_sent) or not (fill or found.score):
            break
        if found.key in chosen or not found.passage.text.strip():
            continue
        cost = estimate_tokens(found.passage.text) + 1
        neighbours = filter(None, (chosen.get(found.key - 1), chosen.get(found.key + 1)))
        if not any(_are_adjacent(found, each) for each in neighbours):
            cost += estimate_tokens(str(_location([found]))) + 7
        if used + cost <= budget:
            chosen[found.key], used = found, used + cost
        elif (misses := misses + 1) == _MISSES_BEFORE_STOPPING:
            break
    runs: list[list[ScoredPassage]] = []
    for found in sorted(chosen.values(), key=lambda each: (each.name, each.key)):
        if runs and _are_adjacent(runs[-1][-1], found):
            runs[-1].append(found)
        else:
            runs.append([found])
    return [Excerpt(_location(run), _text(run).rstrip()) for run in runs]


def _with_table_headers(corpus: Corpus, ranked: Iterator[ScoredPassage]) -> Iterator[ScoredPassage]:
    """Follow each passage of a CSV or TSV file with the file's first, which has the header."""
    for found in ranked:
        yield found
        if found.name.lower().endswith((".csv", ".tsv")):
            yield corpus.first_passage(found)


def _are_adjacent(first: ScoredPassage, second: ScoredPassage) -> bool:
    """Return whether two passages can be joined. Pages never are, so that a model can cite one."""
    same_page = not first.is_paged or first.passage.start == second.passage.start
    return abs(second.key - first.key) == 1 and same_page


def _text(run: list[ScoredPassage]) -> str:
    return "".join(each.passage.text for each in run)


def _location(run: list[ScoredPassage]) -> Place:
    return place_of(run[0].name, run[0].passage.start, _text(run), is_paged=run[0].is_paged)


def place_of(name: str, start: int, text: str, *, is_paged: bool) -> Place:
    return Place(name, start, start + (0 if is_paged else text.rstrip().count("\n")), is_paged)
