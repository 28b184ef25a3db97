"""The words in the names of tables and columns. A word here is lower case, as in `unit_price`."""

import re
from collections.abc import Sequence

import inflection

_LAYER = re.compile(r"^(raw|stg|src|dim|fct|fact|tbl)_(?=.)|(?<=.)_(dim|fact|table|dataset)$")
_ID_ENDING = re.compile(r"(?:^|_)(id|key|sk|fk|pk|ref|uuid|code|no|nr|num|number)$")
_RUN_TOGETHER_ENDING = re.compile(
    r"(?<=[a-z]{3})(?<!_)(key|date|price|name|status|priority|cost|flag|mode|segment|number|qty)$"
)
_NOT_RUN_TOGETHER = re.compile(
    r"(update|candidate|mandate|validate|turkey|monkey|whiskey|hockey|jockey)$"
)
_WHOLE_NAME = re.compile(r"(user|nick|sur|file|host)name$")


def any_word(words: str) -> re.Pattern[str]:
    """Matches a name that has one of these words, or its plural."""
    return re.compile(f"(^|_)({'|'.join(words.split())})s?(_|$)")


def snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("%", " pct ").replace("#", " no ")
    return "_".join(re.findall(r"[^\W_]+", spaced.lower())) or "data"


def with_spaces(word: str) -> str:
    return word.replace("_", " ")


def singular(word: str) -> str:
    head, join, last = word.rpartition("_")
    is_kept = last.endswith(("ss", "us", "data", "media")) or not last.endswith(("s", "people"))
    return word if is_kept else head + join + (inflection.singularize(last) or last)


def plural(word: str) -> str:
    head, join, last = word.rpartition("_")
    is_kept = not re.fullmatch("[a-z]{3,}", last) or last in ("staff", "weather", "inventory")
    return word if is_kept or singular(word) != word else head + join + inflection.pluralize(last)


def split_id(word: str) -> tuple[str, str]:
    """`customer_id` gives `customer` and `id`. The second is empty for any other kind of name."""
    if word.startswith(("id_", "fk_")):
        return word[3:], "id"
    found = _ID_ENDING.search(word)
    return (word[: found.start()], found[1]) if found else (word, "")


def qualified(owner: str, word: str) -> str:
    """Prefix a word with its owner, as in `customer_city`, unless it already starts so."""
    return word if not owner or f"{word}_".startswith(f"{owner}_") else f"{owner}_{word}"


def table_words(titles: Sequence[str]) -> list[str]:
    """Return table names without a schema, a prefix such as `stg_`, or a shared first word."""
    words = [_LAYER.sub("", snake_case(title.rpartition(".")[2] or title)) for title in titles]
    words = [re.sub(r"(?<=[a-z]{4})(?=(item|line|detail)s?$)", "_", word) for word in words]
    return _without_prefix(words, r"[^_]+_(?=\D)") if len(words) > 2 else words


def column_words(names: Sequence[str], tables: Sequence[str]) -> list[str]:
    """`l_shipdate` gives `ship_date`, and `customerid` is split if there are customers."""
    words = [snake_case(name) for name in names]
    words = _without_prefix(words, r"[a-z]{1,2}_(?=\D)") if len(words) > 1 else words
    ids = {f"{singular(table).replace('_', '')}id": f"{singular(table)}_id" for table in tables}
    return [ids.get(word) or _split_run_together(word) for word in words]


def _split_run_together(word: str) -> str:
    if "_" in word or _NOT_RUN_TOGETHER.search(word) or _WHOLE_NAME.search(word):
        return word
    word = re.sub(r"^(user|customer|order|product|account|item)id$", r"\1_id", word)
    return _RUN_TOGETHER_ENDING.sub(r"_\1", word)


def _without_prefix(words: list[str], pattern: str) -> list[str]:
    prefixes = {found[0] if (found := re.match(pattern, word)) else "" for word in words}
    return [word.removeprefix(*prefixes) for word in words] if len(prefixes) == 1 else words
