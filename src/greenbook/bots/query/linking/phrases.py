"""The English that questions are made of. To add a phrase, put it in the line of its meaning."""

from collections import defaultdict

from greenbook.bots.query.linking.mentions import Tag
from greenbook.data.english.words import Key, words_in
from greenbook.metrics import PERIOD_UNITS

_PERIODS = {unit: period for period, unit in PERIOD_UNITS.items() if unit}
_VERSUS = (
    "vs|vs.|v|versus|against|compared to|compared with|compare to|compare with|compares to"
    "|compares with|relative to|in comparison to|in comparison with|stack up against|than"
    "|stack up to"
)

# Each line is a tag, a meaning within that tag, and its phrases, separated by "|".
_LINES: list[tuple[Tag, str, str]] = [
    (Tag.FILLER, "is", "is|are|was|were|be|been"),
    (Tag.FILLER, "", "the|a|an|our|my|their|its|his|her|we|we've|we're|i|me|you|they|there|did"),
    (Tag.FILLER, "", "do|does|done|doing|has|have|had|having|get|gets|got|gotten|getting|please"),
    (Tag.FILLER, "", "pls|plz|thanks|thank you|thx|hi|hello|hey|kindly|quick|quickly|can you"),
    (Tag.FILLER, "", "could you|would you|will you|can i|could i|may i|can we|let me|let|i want"),
    (Tag.FILLER, "", "i need|i'd like|i would like|want|need|i wonder|i'm curious|curious"),
    (Tag.FILLER, "command", "show|give|tell|see|saw|know|find|find out|pull|pull up|fetch|check"),
    (Tag.FILLER, "command", "look at"),
    (Tag.FILLER, "", "show us|give us|tell us|with us|from us|display|calculate|compute|work out"),
    (Tag.FILLER, "command", "plot|chart|graph|view|summarize|summarise|break down|break out"),
    (Tag.FILLER, "command", "split"),
    (Tag.FILLER, "", "how|go|went|amount of|exactly|actually|roughly|approximately|briefly"),
    (Tag.FILLER, "", "overall|ever|lifetime|of all time|to date|so far|in all|all|for me|about"),
    (Tag.FILLER, "", "as|come|comes|came|come to|came to|comes to|come in|came in|add up to"),
    (Tag.FILLER, "", "is it true that|any|some|both|anything|something|respectively|company wide"),
    (Tag.FILLER, "", "worldwide|globally|in the world|side by side|performing|look like"),
    (Tag.FILLER, "", "looks like|looked like|broken down|broken out"),
    # Before a name or after "for", these may mean something: "processed orders".
    (Tag.FILLER, "content", "look|looks|looked|looking|perform|performed|performance|performs"),
    (Tag.FILLER, "content", "fare|fared|numbers|figure|figures|data|stats|results|question|table"),
    (Tag.FILLER, "content", "report|summary|overview|breakdown|grouped|whole|entire|full|reach"),
    (Tag.FILLER, "content", "reached|hit|receive|received|place|placed|record|recorded|log"),
    (Tag.FILLER, "content", "logged|handle|handled|process|processed|issue|issued|achieved"),
    (Tag.FILLER, "content", "located|based|live|lives|living|company|business|created|create"),
    (Tag.FILLER, "content", "dated|snapshot|matrix|pivot|rundown|recap|inclusive|grab"),
    (Tag.FILLER, "content", "bring up|dig up|send me|run|ran|end up|ended up|wind up|manage"),
    (Tag.FILLER, "content", "managed|serve|served|sent|gave|given|gives"),
    (Tag.FILLER, "", "give away|gave away|given away|give out|gave out|divide up|divided up|wise"),
    (Tag.FILLER, "", "divide|splits|breaks down|stack up|shake out|anyone|anybody|someone"),
    (Tag.FILLER, "", "everyone|everybody|happen|happened|ta|go out|went out|just checking"),
    (Tag.FILLER, "", "heavily|if you|if we|if so|when you|once you|i'm|i've|i'd|would love"),
    (Tag.FILLER, "", "wondering|just wondering|just curious|any idea|do you know|remind me"),
    (Tag.FILLER, "", "help me|whether|good morning|good afternoon|cheers|sorry|hey there"),
    (Tag.FILLER, "", "hey team|hi team|hi all|one more|another one|really|even|up to now"),
    (Tag.FILLER, "", "across the board|in general|all told|all in|since we started"),
    (Tag.FILLER, "", "when you get a sec|when you get a chance|hmm|i'd love"),
    (Tag.FILLER, "for us", "for us|to us"),
    (Tag.VERB, "earn", "make|makes|made|making|earn|earns|earned|earning|grossed|grossing"),
    (Tag.VERB, "earn", "bring in|brings in|brought in|bringing in|bring|brings|brought|take in"),
    (Tag.VERB, "earn", "generate|generates|generated|generating|took in|pull in|pulled in"),
    (Tag.VERB, "earn", "make us|makes us|made us|earn us|earns us|earned us|bring us|brought us"),
    (Tag.VERB, "earn", "drive|drives|drove|produce|produces|produced|contribute|contributes"),
    (Tag.VERB, "earn", "contributed|account for|accounts for|accounted for|make up|makes up"),
    (Tag.VERB, "earn", "made up|represent|represents|billed|rake in|raked in|take|takes|took"),
    (Tag.VERB, "earn", "taken|raise|raises|raised|collect|collected"),
    (Tag.VERB, "sell", "sell|sells|sold|selling"),
    (Tag.VERB, "buy", "buy|buys|bought|buying|purchased|ordered"),
    (Tag.VERB, "spend", "spend|spends|spent|spending|paid us|pay us|donate|donated"),
    (Tag.HOW_MUCH, "", "how much|by how much"),
    (Tag.HOW_MUCH, "value", "value|amount|worth"),
    (Tag.CURRENCY, "USD", "dollar|dollars|usd|$|dollar terms|dollar amount|dollar value"),
    (Tag.CURRENCY, "EUR", "euro|euros|eur|€"),
    (Tag.CURRENCY, "GBP", "pounds|gbp|£"),
    (Tag.NOUN, "", "people|customers|clients|buyers|shoppers|guests|visitors|users|accounts"),
    (Tag.NOUN, "", "companies|businesses|firms|members|riders|donors|subscribers|products|items"),
    (Tag.NOUN, "", "tracks|songs|orders|purchases|market|area"),
    (Tag.NOUN, "customer", "customer|client"),
    (Tag.NOUN, "goods", "goods|music|stuff"),
    (Tag.NOUN, "", "category|segment|region|channel|department|plan|store|stores"),
    (Tag.BY, "", "by|across|according to|in terms of|based on|measured by|ranked by"),
    (Tag.EACH, "per", "per"),
    (Tag.EACH, "", "each|for each|in each|within each|by each|of each|from each|on each|every"),
    (Tag.EACH, "", "for every|in every"),
    (Tag.IN, "in", "in|within|inside|at"),
    (Tag.IN, "", "for|on|of|during|across|among|throughout|via|through|=|named|called"),
    (Tag.IN, "using", "use|used|using|uses|paid by|paid with|pay by|pay with|under"),
    (Tag.IN, "with", "with|where|whose"),
    (Tag.IN, "over", "over"),
    (Tag.IN, "from", "from|start at|started at|starting at|began at|leave from|departing"),
    (Tag.IN, "to", "end at|ended at|ending at|arrive at|arrived at|arriving at|bound for"),
    (Tag.IN, "whole", "out of"),
    (Tag.IN, "to", "to|into|shipped to|ship to|sent to|delivered to"),
    (Tag.IN, "source", "come from|comes from|came from|coming from|came via|came through"),
    (Tag.ONLY, "", "only|just|alone|filter to|filter on|filter by|filtered to|limit to"),
    (Tag.NOT, "", "not|non|except|except for|excluding|exclude|excl|excl.|ex|outside|outside of"),
    (Tag.NOT, "", "!=|other than|apart from|aside from|besides|but not|all but|everything but|≠"),
    (Tag.NOT, "", "everywhere but|everyone but|everything except|everywhere except|ignoring"),
    (Tag.NOT, "", "everyone except|ignore|leaving out|leave out|not counting|not including"),
    (Tag.NOT, "without", "without|w/o"),
    (Tag.NOT, "", "anyone but|isn't|who isn't|who aren't|hasn't|haven't|but|minus|omit|omitting"),
    (Tag.NOT, "", "skip|skipping|didn't|don't|weren't|wasn't|aren't"),
    (Tag.LEFT_OUT, "", "taken out|left out|excluded|removed|aside|stripped out"),
    (Tag.NOT, "remove", "remove|drop|clear|strip out|take out|take off|get rid of"),
    (Tag.FILTER, "", "filter|filters"),
    (Tag.FILTER, "days", "date filter|time filter|year filter|date range"),
    (Tag.AND, "", "and|plus|+|as well as|along with"),
    (Tag.OR, "", "or"),
    (Tag.BY, "", "x|×"),
    (Tag.PAUSE, "", ",|;|:|.|?|!|(|)|-|—|–"),
    (Tag.BETWEEN, "", "between"),
    (Tag.WHICH, "which", "which|which of"),
    (Tag.WHICH, "", "what|whats|list|list of|leaderboard|league table|rank|ranking|ranking of"),
    (Tag.WHICH, "", "name|sort"),
    (Tag.WHO, "", "who|whom"),
    (Tag.WHEN, "", "when"),
    (Tag.VERSUS, "", _VERSUS),
    (Tag.COMPARE, "", "compare|compares|comparing|comparison|comparison of|difference"),
    (Tag.COMPARE, "up", "more|higher|bigger|larger|greater"),
    (Tag.COMPARE, "down", "less|fewer|lower|smaller"),
    (Tag.VERSUS, "", "ahead of|behind|beat|beats|outsell|outsells|outsold|outperform"),
    (Tag.VERSUS, "", "outperformed"),
    (Tag.COMPARE, "", "better|worse|faster|slower|busier|gap|higher or lower|more or less"),
    (Tag.COMPARE, "", "better or worse"),
    (Tag.TOGETHER, "", "combined|together|put together|added together|added up|altogether"),
    (Tag.TOGETHER, "", "between them"),
    (Tag.RANK, "highest", "top|highest|by the most|most|largest|biggest|greatest|leading|peak"),
    (Tag.RANK, "highest", "peaked|biggest single|largest single|leads|led|number one|# 1"),
    (Tag.RANK, "lowest", "bottom|lowest|least|smallest|fewest"),
    (Tag.RANK, "best", "best|strongest|most valuable|most successful"),
    (Tag.RANK, "worst", "worst|weakest|poorest|least valuable"),
    (Tag.RANK, "fastest", "fastest|quickest"),
    (Tag.RANK, "slowest", "slowest"),
    (Tag.RANK, "highest", "longest|most expensive|priciest"),
    (Tag.RANK, "lowest", "shortest|cheapest"),
    (Tag.RANK, "busiest", "busiest|most popular|most common|most frequent|most used|most active"),
    (Tag.RANK, "quietest", "quietest|least popular|least common|least used"),
    (Tag.THRESHOLD, ">", "over|above|more than|greater than|higher than|bigger than|>|exceed"),
    (Tag.THRESHOLD, ">", "exceeds|exceeded|exceeding|in excess of|topped|cleared|passed|crossed"),
    (Tag.THRESHOLD, ">=", "at least|no less than|no fewer than|>=|≥|or more|and above|or above"),
    (Tag.THRESHOLD, "<", "under|below|less than|fewer than|lower than|smaller than|<"),
    (Tag.THRESHOLD, "<=", "at most|no more than|<=|≤|or less|or fewer|or below"),
    (Tag.SIGN, "<", "negative"),
    (Tag.SIGN, ">", "positive"),
    (Tag.SHARE, "", "share|shares|portion|proportion|fraction|mix|contribution|as a share"),
    (Tag.SHARE, "", "share of total|share of the total|percent of total|percent of the total"),
    (Tag.SHARE, "", "percentage of total|percentage of the total|% of total|% of the total"),
    (Tag.SHARE, "", "percentage share|percent share|% share|how much of"),
    (Tag.SHARE, "percent", "by what percent|by what percentage|percent|percentage|percentages|%"),
    (Tag.SHARE, "percent", "pct|per cent|in percent terms|in percentage terms"),
    (Tag.RELATIVE, "", "in relative terms|relative"),
    (Tag.RUNNING, "", "running total|cumulative|cumulatively|running sum"),
    (Tag.DISTRIBUTION, "", "distribution|spread"),
    (Tag.WHY, "", "why|what caused|what explains|what is behind|what behind|reason for"),
    (Tag.WHY, "", "what drove the|drivers of"),
    (Tag.CHANGE, "up", "grow|grew|grown|grows|growing|rise|rose|risen|rising|increase|increased"),
    (Tag.CHANGE, "up", "increasing|up|go up|went up|gone up|going up|jump|jumped|added the"),
    (Tag.CHANGE, "up", "gained the|spike|spiked|climb|climbed|pick up|picked up"),
    (Tag.CHANGE, "down", "drop|dropped|dropping|fall|fell|fallen|falling|decline|declined|dip"),
    (Tag.CHANGE, "down", "declining|decrease|decreased|decreasing|down|go down|went down|dipped"),
    (Tag.CHANGE, "down", "gone down|going down|shrink|shrank|shrunk|shrinking|slip|slipped|slump"),
    (Tag.CHANGE, "", "change|changed|changes|changing|growth|up or down|go up or down"),
    (Tag.CHANGE, "", "gone up or down|went up or down|increase or decrease|grow or shrink"),
    (Tag.CHANGE, "", "rise or fall|improve|improved|improving|worsen|worsened|get better"),
    (Tag.CHANGE, "", "get worse"),
    (Tag.CHANGE, "rate", "growth rate|rate of growth|rate of change"),
    (Tag.TREND, "", "over time|trend|trends|trended|trending|time series|timeline|history|evolve"),
    (Tag.TREND, "", "evolved|develop|developed|trajectory|progression"),
    (Tag.CHANGE, "", "move|moved"),
    (Tag.COMPARE, "", "vary|varied|varies|differ|differs"),
    (Tag.AGGREGATE, "sum", "total|totals|sum|sum of|in total|grand total"),
    (Tag.AGGREGATE, "count", "number of|count|count of|counts|how many|# of|no. of|num"),
    (Tag.AGGREGATE, "distinct", "different|unique|distinct"),
    (Tag.AGGREGATE, "average", "average|avg|mean|on average|averaging|averaged|typical"),
    (Tag.AGGREGATE, "median", "median"),
    (Tag.SORT, "name", "alphabetically|alphabetical|alphabetical order|a to z|by name"),
    (Tag.SORT, "name", "sort by name|sorted by name|order by name|ordered by name"),
    (Tag.SORT, "name descending", "z to a|reverse alphabetical order"),
    (Tag.SORT, "lowest", "ascending|ascending order|lowest first|smallest first|low to high"),
    (Tag.SORT, "lowest", "lowest to highest|smallest to largest|least to most"),
    (Tag.SORT, "highest", "most first|descending|descending order|highest first|largest first"),
    (Tag.SORT, "highest", "high to low|biggest first|highest to lowest|largest to smallest"),
    (Tag.SORT, "highest", "most to least"),
    (Tag.SORT_BY, "", "sort by|sorted by|order by|ordered by|sort it by|sort that by|rank by"),
    (Tag.FILLER, "", "sorted|ranked"),
    (Tag.FOLLOW, "maybe", "now|ok|okay|then|so|also"),
    (Tag.FOLLOW, "same", "that|it|this|them|those|these|same|same thing|again"),
    (Tag.FOLLOW, "swap", "what about|how about|instead"),
    (Tag.FOLLOW, "split", "split that|split it|split this|break that down|break it down"),
    (Tag.PERIOD, "yearly", "annual|annually|over the years"),
    (Tag.COMPARISON, "each year", "yoy"),
    (Tag.COMPARISON, "each quarter", "qoq"),
    (Tag.COMPARISON, "each month", "mom"),
    (Tag.COMPARISON, "each week", "wow"),
    (Tag.UNIT, "daily", "date|dates"),
    *((Tag.UNIT, period, f"{unit}|{unit}s") for unit, period in _PERIODS.items()),
    *(
        (Tag.PERIOD, period, f"{period}|{unit} by {unit}|{unit} to {unit}|{period} basis")
        for unit, period in _PERIODS.items()
    ),
    *(
        (Tag.COMPARISON, f"each {unit}", f"{unit} on {unit}|{unit} over {unit}")
        for unit in _PERIODS
    ),
    *(
        (Tag.COMPARISON, f"one {unit}", f"{versus} {the}{earlier}")
        for versus in (*_VERSUS.split("|"), "from", "over")
        for the in ("", "the ")
        for unit in (*_PERIODS, "period")
        for earlier in (f"previous {unit}", f"prior {unit}", f"{unit} before", f"{unit} prior")
    ),
    *(
        (Tag.COMPARISON, "one year", f"{versus} {the}{earlier}")
        for versus in _VERSUS.split("|")
        for the in ("", "the ")
        for earlier in (
            "a year ago",
            "a year earlier",
            *(
                f"same {span} {year}"
                for span in ("period", "time", "month", "months", "quarter", "week")
                for year in ("last year", "a year ago", "a year earlier", "the year before")
            ),
        )
    ),
]


def _index() -> dict[Key, list[tuple[Tag, str]]]:
    index = defaultdict(list)
    for tag, meaning, phrases in _LINES:
        for phrase in phrases.split("|"):
            index[tuple(word.key for word in words_in(phrase))].append((tag, meaning))
    return dict(index)


PHRASES = _index()
