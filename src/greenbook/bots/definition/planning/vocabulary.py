"""The English phrases that a request may use. To teach another, add it to its list."""

from greenbook.data.english.comparisons import ENDS, TESTS


def _list(text: str) -> tuple[str, ...]:
    return tuple(phrase.strip() for phrase in text.split("|"))


def _meanings(lists: dict[str, str]) -> dict[str, str]:
    return {phrase: meaning for meaning, text in lists.items() for phrase in _list(text)}


BREAKS = _list("and | , | ; | . | ? | !")
"""A second spec could start after one of these."""

OPENING = _list(
    "please | can | could | you | i | i'd | we | would | like | want | need | to | define | create "
    "| add | make | give | me | us | a | an | the | new | metric | for | track"
)
"""These words are dropped from the start of a request."""

FILLER = _list(
    "a | an | the | of | for | from | in | on | at | with | where | when | if | that | which | who "
    "| whose | is | are | was | were | be | been | has | have | had | and | all | only | just "
    "| our | their | its | it | please | metric | column | as | came | come | comes | via "
    "| through | , | ; | . | ? | ! | : | ( | )"
)
"""A definition may ignore these words.

"or" and "by" are not here, since they change its meaning.
"""

DELETE = _list("delete | remove | drop")
EDIT = _list("change | edit | modify | redefine | rename | replace | update")
QUESTION = _list("what | which | why | where | who | is | does | list | show | explain")
SLICE = _list("slice | split | breakdown | break down | dimension | group")

BEFORE_NAME = _list("called | named | call it | name it")
AFTER_NAME = _list(": | = | as | is | means")
NOT_IN_NAME = _list("where | when | if | that | which | whose | with | by | for | and | ,")

ROWS = _list("row | record | ones | *")
FUNCTIONS = _meanings(
    {
        "SUM": "total | sum | sums | total sum | adds up",
        "AVG": "average | averages | average number | mean | avg",
        "MEDIAN": "median",
        "MIN": "minimum | min",
        "MAX": "maximum | max",
        "COUNT": "number | total number | count | counts | total count | how many",
    }
) | {word: "MAX" if end == "highest" else "MIN" for word, end in ENDS.items()}
DISTINCT = _list("distinct | unique | different")
SHARE = _list("share | percent | percentage | proportion | fraction | %")
PERCENTAGE_OF = _list("as a share of | as a percent of | as a percentage of | as a % of")
TIMES = _list("* | times | multiplied by")
OPERATORS = _meanings(
    {"/": "/ | per | divided by | over", "-": "- | minus | less", "+": "+ | plus"}
)
OPERATORS |= dict.fromkeys(PERCENTAGE_OF, "/") | dict.fromkeys(TIMES, "*")

NEGATION = _list(
    "not | non | isn't | aren't | weren't | wasn't | without | excluding | exclude | except "
    "| outside | other than | apart from | ignoring | != | <>"
)
EQUALS = _list("= | is | equals | equal to | exactly")
BETWEEN_VALUES = _list(", | and | or | the")
COMPARISONS = {
    **TESTS,
    **dict.fromkeys(EQUALS, "="),
    **_meanings({">": "longer than | exceeds", "<": "shorter than", "<=": "up to"}),
}
COMPARISONS_AFTER = _meanings({">=": "or more | and up", "<=": "or less | or fewer"})

AFTER_LABEL = _list("when | if | where | for")
OTHERWISE = _list("otherwise | else")
