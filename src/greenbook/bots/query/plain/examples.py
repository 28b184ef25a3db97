"""A few questions to begin with. Each has been read and compiled, so none needs a model."""

from collections.abc import Iterator
from itertools import islice

from greenbook.bots.query.plain.question import as_question
from greenbook.bots.query.plain.reader import PlainQuestion
from greenbook.bots.query.plain.vocabulary import Vocabulary
from greenbook.data.catalog import FEW_VALUES
from greenbook.data.request import QueryRequest, RankingRequest

_COUNT, _TOP, _MAX_BARS = 4, 5, 12


def example_questions(vocabulary: Vocabulary) -> list[str]:
    def is_plain(text: str) -> bool:
        meant = PlainQuestion(text, vocabulary).understood
        return bool(meant and meant.is_certain)

    texts = (text[:1].upper() + text[1:] for text in map(as_question, _requests(vocabulary)))
    return list(islice(filter(is_plain, dict.fromkeys(texts)), _COUNT))


def _requests(vocabulary: Vocabulary) -> Iterator[QueryRequest]:
    for metric in vocabulary.leading_metrics[:1]:
        main = QueryRequest(metrics=[metric])
        if days := vocabulary.catalog.days_covered(metric):
            yield main.changed(period="monthly" if (days[1] - days[0]).days > 90 else "daily")
        values = vocabulary.values([metric], FEW_VALUES)
        sizes = {name: len(each.all) for name, each in values.items()}
        for name in [name for name, size in sizes.items() if 1 < size <= _MAX_BARS][:1]:
            yield main.changed(breakdowns=[name])
        for name in [name for name, size in sizes.items() if size > _MAX_BARS][:1]:
            yield main.changed(breakdowns=[name], ranking=RankingRequest(count=_TOP))
    for metric in vocabulary.leading_metrics[1 : _COUNT + 1] or vocabulary.leading_metrics:
        yield QueryRequest(metrics=[metric])
