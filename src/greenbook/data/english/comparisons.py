"""The words that compare, rank or tell of a change, each with its meaning."""

from typing import Literal, TypeVar

Test = Literal[">", ">=", "<", "<="]
End = Literal["highest", "lowest"]
Way = Literal["up", "down"]
_MeaningT = TypeVar("_MeaningT")


def _by_phrase(phrases: dict[_MeaningT, str]) -> dict[str, _MeaningT]:
    return {phrase: meaning for meaning, each in phrases.items() for phrase in each.split("|")}


TESTS: dict[str, Test] = _by_phrase(
    {
        ">": "over|above|more than|greater than|higher than|exceeding|>",
        ">=": "at least|no less than|no fewer than|>=|≥",
        "<": "under|below|less than|fewer than|lower than|<",
        "<=": "at most|no more than|<=|≤",
    }
)
ENDS: dict[str, End] = _by_phrase(
    {
        "highest": "top|highest|most|largest|biggest|greatest",
        "lowest": "bottom|lowest|least|smallest|fewest",
    }
)
CHANGES: dict[str, Way] = _by_phrase(
    {
        "up": "up|grow|grew|grown|rise|rose|risen|increase|increased|jump|jumped|go up|went up",
        "down": "down|drop|dropped|fall|fell|fallen|decline|declined|decrease|decreased|dip|dipped"
        "|shrink|shrank|go down|went down",
    }
)


# Prose has more ways to say each. These are patterns for text in lower case without accents: one
# for English, and one for the other languages.
PROSE_TESTS: dict[Test, tuple[str, str]] = {
    ">": (
        "exceed(?:s|ed)?|upwards of|north of|longer than|topped|passed",
        "uber|mehr als|plus de|mas de|mais de|piu di|oltre|meer dan|более|超过",
    ),
    ">=": ("a minimum of", "mindestens|au moins|al menos|pelo menos|almeno|至少"),
    "<": (
        "shorter than|short of|shy of",
        "unter|weniger als|moins de|menos de|meno di|minder dan|менее|不到",
    ),
    "<=": ("up to|within", "hochstens|bis zu|au plus|como maximo"),
}
PROSE_ENDS: dict[End, tuple[str, str]] = {
    "highest": (
        "best|peak(?:s|ed|ing)?|lead(?:s|er|ing)?|led|strongest|busiest|longest|maximum|high of",
        r"hochste\w*|meisten|starkste\w*|beste\w*|grosste\w*|fuhrt|spitze\w*|en tete|meilleure?"
        r"|l[ea] plus (?:eleve|fort|haut)e?|pic|lidera|mejor|melhor|mas alt[oa]|最高|最多|最大",
    ),
    "lowest": (
        "worst|weakest|quietest|shortest|cheapest|minimum|trough|low (?:of|point|was)",
        r"niedrigste\w*|wenigsten|schwachste\w*|l[ea] plus (?:faible|bas(?:se)?)|peor|pior"
        r"|mas (?:baj|floj)[oa]|最低|最少|最小",
    ),
}
PROSE_CHANGES: dict[Way, tuple[str, str]] = {
    "up": (
        "grow(?:s|th|ing)|ris(?:es|ing)|increas(?:es|ing)|gain(?:s|ed|ing)?|climb(?:s|ed|ing)?"
        "|add(?:ed|ing)|surged?|soared|jumping|recovered|rebounded|more|higher|larger|bigger"
        "|greater|longer|above|ahead|beat|beats|exceed(?:s|ed)|extra|lead of|leads|outsold",
        r"\w*stieg\w*|steig\w+|zuwachs|wachstum|wuchs\w*|plus|mehr|hoher|uber|vor|hausse|augment\w+"
        r"|progress\w+|croissance|aument\w+|crec\w+|cresc\w+|subi\w+|increment\w+|alta de|mas|mais"
        r"|piu|superieure?|encima|steeg|stijging|meer|рост\w*|вырос\w*|больше|增长|增加|上升|高出|増加?|上昇",
    ),
    "down": (
        "drop(?:s|ping)|fall(?:s|ing)|declin(?:es|ing)|decreas(?:es|ing)|slip(?:ped|ping)?|slid"
        "|eased|los[st]|losing|shrunk|plunged|reduction|less|fewer|lower|smaller|shorter|below"
        "|behind|short|missed|shortfall|trail(?:s|ed|ing)",
        r"ruckgang|zuruck\w*|verlor\w*|sank\w*|gesunken|fiel\w*|gefallen|minus|weniger|niedriger|unter|hinter|baisse"
        r"|recul\w*|chut\w+|diminu\w+|moins|inferieure?|caida|cay\w+|bajo|bajaron|descen\w+"
        r"|disminu\w+|menos|debajo|queda|caiu|calo|meno|daal\w+|daling|minder|сни[жз]\w+|меньше"
        r"|下降|减少|下滑|減少?|低下",
    ),
}
