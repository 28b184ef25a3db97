"""The whole of the plain language. It is closed: other wording is for a model, or is asked back.

In a pattern, `a|b` is a choice, `[a]` may be left out, and `a*` repeats. `<rule>` is another rule,
and `{kind}` or `{kind:role}` is a mention. `!mark` matches no word, and tells `meaning.py` what was
said. A reading that is marked `!offer` is never run, only offered as a choice.
"""

import re

# These may stand anywhere. Every other word must have a job in a production.
FUNCTION_WORDS = (
    "the|a|an|our|my|we|i|is|are|was|were|do|does|did|has|have|had|there|,|.|?|!|:"
    "|please|pls|thanks|thank you|hi|hello|hey|ok|okay|can you|could you|would you|for me"
    "|show|show me|show us|tell me|give me|pull|i need|i want|i'd like"
)

PRODUCTIONS: dict[str, list[tuple[str, str]]] = {
    "question": [
        ("<detail>* <head> <detail>*", "revenue by country in 2024"),
        (
            "!follow [now|and !and|(what|how) about !swap] <edit> <edit>* [instead !instead]",
            "and in 2023?",
        ),
    ],
    "head": [
        ("[what|whats|how much] <metrics>", "what was our total revenue"),
        ("how much <metrics> [!in {value}] <make>", "how much revenue did Google Ads make"),
        ("how much <make> !earned", "how much did we make"),
        ("how much !in {value} (spend|spent) [with us] !spent", "how much has Zed spent"),
        ("how many {sold:metric} (sell|sold)", "how many units did we sell"),
        ("[what|which|who] <rank> <subject> [<detail>* <by> [with <test>]]", "top 5 customers"),
        ("(what|which) [{count}] <subject> [<make>] <rank> <metrics>", "which month had most ROAS"),
        ("<subject> with <rank> <metrics>", "the country with the lowest ROAS"),
        ("(what|which) <subject> sold <rank> {sold:metric}", "which country sold the most units"),
        ("(what|which) <subject> {way} [by] most !change", "which country grew the most in 2024"),
        (
            "[which|what|how many !how_many] <subject> [with] <test>",
            "kinds with revenue over 10",
        ),
        ("<versus> [[on|by] <metrics>] | <metrics> [for|in] <versus>", "Search vs Video"),
        ("compare !versus {value} (and|with) {value} on <metrics>", "compare UK and US on ROAS"),
        ("{days} <vs> {days:comparison}", "2024 vs 2023"),
        ("[what] [<metrics>] (growth|change) !change", "growth from 2023 to 2024"),
        ("[by] how much did <metrics> ({way}|change) !change", "how much did ROAS grow in 2024"),
        ("[what] <share> <metrics> !share", "share of revenue by country"),
        (
            "[what] <share> <metrics> <detail>* [that] (comes|came|come) from !part <values>",
            "what percent of revenue comes from Video?",
        ),
        ("[what] <share> <metrics> (for|from) !sole !part <values>", "share of revenue for Video"),
        ("[what] average {period} <metrics> !average", "average monthly revenue"),
        ("[what] average <metrics> per <group> !average", "average revenue per customer"),
        (
            "[what] distribution of <metrics> [across <group>] !spread",
            "distribution of revenue across customers",
        ),
        ("[what] (running total of|cumulative) <metrics> !running", "cumulative revenue by month"),
        ("why did <metrics> ({way}|change) !why", "why did ROAS drop in March?"),
        ("(did|has|have) <metrics> {way} !change !asked", "did sales grow in March?"),
        ("(was|is) <metrics> <detail>* [{test:claim}] {amount:claimed}", "was revenue over $2M?"),
        ("<rank> {metric} by <subject> !offer", "top 5 customers by country"),
        ("[what] <metrics> per <group> !average !offer", "revenue per customer"),
    ],
    "detail": [
        ("[split|broken down] by <group> ((and|,) <group>)*", "revenue by platform and country"),
        ("[for|in|of] each !each <group>", "top 3 platforms in each country"),
        ("((for|in|at|on|of) !in|from !from|to !to) <values> [only]", "revenue in Germany and UK"),
        ("(only|just) [for|in] !in <values> | !in <values> only", "revenue, Search only"),
        ("<except> !out <values>", "sales outside the UK"),
        ("[in|for|during|on] {days} | over {recent:days}", "revenue over the last 30 days"),
        ("<vs> {days:comparison}", "revenue in 2024 vs 2023"),
        ("<vs> (previous|prior) ({unit:previous}|period !before)", "2024 ROAS vs the prior year"),
        ("<vs> (year (earlier|ago)|same period last year) !year", "March ROAS vs a year earlier"),
        ("(from|between) {days:comparison} (to|and) {days} !pair", "growth from 2023 to 2024"),
        ("{period} | {unit:by} by {unit:by} | (trend [over time]|over time) !trend", "ROAS trend"),
        ("{unit:step} (on|over) {unit:step} | {step}", "revenue year on year"),
        ("[sort|sorted] (by name !by_name | {end:order} first)", "ROAS by country, lowest first"),
        ("(in total|overall) !total", "revenue in total"),
        ("(per|by) !each <group> !offer", "revenue per day"),
        ("[in|for] {days} and ({days:comparison}|{days:until}) !offer", "ROAS in 2023 and 2024"),
    ],
    "edit": [
        ("<detail> | {value:name}", "only Europe"),
        ("(split (that|it)|break (that|it) down) by <group> !add", "now split that by country"),
        ("!new <measure> (and <measure>)*", "what about ROAS?"),
        ("remove ({field:removed}|date !undated) filter", "remove the date filter"),
        ("[only|just] {end} {count}", "just the top 3"),
    ],
    "metrics": [
        ("<label>* <measure> ((and|,) <measure>)* {value:name}*", "2024 revenue and ROAS"),
        ("{aggregate} <label> <label>* {metric}", "total Search revenue"),
    ],
    "measure": [("[{aggregate}] {metric} | {metric} count !counted", "number of customers")],
    "label": [("{value:name} | non !out {value} | {days} | {period}", "non-Search revenue")],
    "values": [
        ("[{field:named}] {value} ((and|or|,) {value})* [{field:also}]", "ROAS for kind Video")
    ],
    "versus": [("!versus {value} <vs> {value} (<vs> {value})*", "ROAS for UK vs Germany")],
    "group": [("{field:by} | {unit:by}", "revenue by day of week")],
    "subject": [("{value:name}* ({field:subject}|{unit:subject})", "top 3 UK customers")],
    "rank": [
        ("{end} [{count}] [number of !counted] | {count} {end}", "the 3 biggest customers"),
        ("{merit} [selling] [{count}] | {count} {merit} [selling]", "best selling platform"),
    ],
    "by": [
        ("(by|for) [[percent !percent] growth in !change] <metrics>", "top 3 countries by ROAS")
    ],
    "test": [
        ("{metric:tested} [of] {test} {amount} [and <test>]", "kinds with ROAS over 2"),
        ("{test} {amount} {metric:tested} [and <test>]", "countries with at least 2 customers"),
        ("spent {test} {amount} !spent", "how many customers spent at least $45"),
    ],
    "share": [("(share|percent|percentage|%|portion|proportion) of", "% of revenue by kind")],
    "make": [("(make|made|earn|earned|bring in|brought in|brings in) [us]", "how much was made")],
    "except": [
        ("excluding | except [for] | outside [of] | not in | leaving out", "ROAS not in UK")
    ],
    "vs": [("vs | versus | compared (with|to)", "revenue in 2024 compared with 2023")],
}

WORDS = {
    word
    for rule in PRODUCTIONS.values()
    for pattern, _ in rule
    for word in re.findall(r"(?<![\w<{!:])[a-z%]+", pattern)
}
