"""Fills in a draft's metrics, and checks that the question's other words fit them."""

from greenbook.bots.query.linking.mentions import Mention, Tag
from greenbook.bots.query.planners.code.clauses import LedMention, MisreadError, misplaced
from greenbook.bots.query.planners.code.draft import QueryDraft
from greenbook.data.catalog import Catalog
from greenbook.data.english import nouns
from greenbook.data.english.names import stem
from greenbook.data.english.words import name_key

NO_METRIC = "The question names no metric."
_MAX_OFFERED = 3


def choose_metrics(draft: QueryDraft) -> None:
    clauses = draft.clauses
    lists = [each for each in clauses.metrics if not _is_only_a_noun(each, draft)]
    ranked = [each for each in lists if each[0].is_led_by(Tag.BY, Tag.RANK)]
    tested = [each for each in lists if any(each[0].mention == x.about for x in clauses.thresholds)]
    plain = [each for each in lists if each not in (*ranked, *tested)]
    is_ranking = len(lists) == 1 and (
        draft.base or {Tag.RANK, Tag.WHO, Tag.COMPARE} & {*clauses.singles}
    )
    for each in ranked:
        if each[0].is_led_by(Tag.BY) and not (clauses.subjects or is_ranking):
            raise misplaced(*filter(None, [each[0].lead, each[0].mention]))  # "revenue by orders"
    for group in (ranked, plain):
        if len({tuple(led.mention.meaning for led in each) for each in group}) > 1:
            raise MisreadError(
                f"'{group[0][0].mention.text}' and '{group[1][0].mention.text}' do not fit in one "
                "query. Join them with 'and', or ask for each by itself."
            )
    names = [led.mention.meaning for each in (*ranked, *plain, *tested) for led in each]
    if not names and draft.base and not (clauses.verbs or Tag.HOW_MUCH in clauses.singles):
        names = draft.base.metrics
    key = clauses.singles.get(Tag.SORT_BY)
    if key and key.tag is Tag.METRIC:
        names = [key.meaning, *names]
    draft.set(metrics=list(dict.fromkeys(names or [_implied_metric(draft)])))
    _check_verbs(draft, [led.mention for each in lists for led in each])
    if currency := clauses.singles.get(Tag.CURRENCY):
        check_currency(currency.meaning, draft.request.metrics[0], draft.catalog)
    if asked := clauses.singles.get(Tag.HOW_MUCH):
        _check_is_an_amount(asked, draft)


def is_money(metric: str, catalog: Catalog) -> bool:
    shown_as = catalog.specs.get_metric(metric).format or ""
    if shown_as.startswith(("currency", "percent", "ratio")):
        return shown_as.startswith("currency")
    return not catalog.kind(metric).is_count and nouns.has_word(metric, nouns.MONEY)


def check_currency(code: str, metric: str, catalog: Catalog) -> None:
    """Raises unless the metric is in this currency. Money with no stated currency counts as USD."""
    own = (catalog.specs.get_metric(metric).format or "").partition(":")[2] or "USD"
    if not is_money(metric, catalog) or own != code:
        raise MisreadError(f"'{metric}' is not an amount in {code}, and nothing is converted.")


def check_aggregate(word: Mention, metric: str, draft: QueryDraft) -> None:
    """A word such as "total" or "average" must describe the metric as it is defined."""
    catalog, kind = draft.catalog, draft.catalog.kind(metric)
    is_ratio = not (kind.is_additive or kind.is_count) and kind.aggregate == "other"
    fits = {
        "sum": kind.is_additive or kind.is_count,
        "count": kind.is_count or (kind.is_additive and not is_money(metric, catalog)),
        "distinct": kind.aggregate == "distinct count"
        or (kind.is_count and bool(catalog.engine.find_dimension(metric.removesuffix("s")))),
        "average": kind.aggregate == "average" or (is_ratio and _is_a_rate(metric, catalog)),
        "median": kind.aggregate == "median",
    }[word.meaning]
    if not fits:
        draft.cost += 2
        draft.doubts.append(
            f"'{word.text}' may ask for something other than '{metric}' as it is defined."
        )


def _is_a_rate(metric: str, catalog: Catalog) -> bool:
    spec = catalog.specs.get_metric(metric)
    return bool(spec.denominator) or "/" in (spec.expression or "")


def _is_only_a_noun(listed: list[LedMention], draft: QueryDraft) -> bool:
    """Whether a metric's name only means the rows, like "orders" in "revenue from Texas orders"."""
    clauses, catalog, led = draft.clauses, draft.catalog, listed[0]
    kind, is_an_order = (
        catalog.kind(led.mention.meaning),
        nouns.has_word(led.mention.text, nouns.ORDERS),
    )
    is_all_rows = (
        kind.is_count and not kind.has_condition and (kind.aggregate == "count" or is_an_order)
    )
    if (
        listed[1:]
        or not is_all_rows
        or any(led.mention == each.about for each in clauses.thresholds)
    ):
        return False
    if not (others := [each[0].mention for each in clauses.metrics if each is not listed]):
        asked = clauses.singles.get(Tag.HOW_MUCH)  # "the value of overdue invoices"
        is_compared = {Tag.CHANGE, Tag.COMPARE, Tag.COMPARISON} & {
            *clauses.singles
        } or clauses.versus
        is_worth = asked and (asked.meaning or (asked.end < led.mention.start and not is_compared))
        return bool(is_worth and is_an_order and not clauses.aggregate("count"))
    first = catalog.kind(others[0].meaning)
    is_object = first.aggregate in ("average", "median") and led.is_led_by(Tag.METRIC, Tag.EACH)
    is_led = led.is_led_by(Tag.IN, Tag.VALUE) or is_object
    is_counted = any(each.end == led.mention.start for each in clauses.aggregates)
    is_later = others[0].start < led.mention.start and not is_counted
    return is_led and is_later and kind.tables == first.tables


def _implied_metric(draft: QueryDraft) -> str:
    """The metric for a question that names none, inferred from its verbs and its form."""
    clauses, catalog = draft.clauses, draft.catalog
    rank, counted = clauses.meaning(Tag.RANK), clauses.aggregate("count")
    is_asked = Tag.HOW_MUCH in clauses.singles or Tag.CURRENCY in clauses.singles
    compares = any(each.is_compared for each in clauses.filters) or Tag.COMPARE in clauses.singles
    lists = clauses.subjects and (clauses.thresholds or counted or "which" in clauses.flags)
    is_by_use = rank in ("busiest", "quietest")
    counts_a_value = counted and clauses.filters and not clauses.subjects
    draft.cost += 1
    if counted and clauses.has_verb("sell", "buy") and not clauses.subjects:
        metric = catalog.quantity_metric
    elif clauses.has_verb("sell", "buy") and not (is_asked or rank or lists or compares):
        metric = None  # "what did we sell" may ask for the goods
    elif clauses.verbs or Tag.CURRENCY in clauses.singles:
        metric = catalog.revenue_metric
    elif catalog.row_metric and (is_by_use or (counts_a_value and not catalog.revenue_metric)):
        metric = catalog.row_metric  # where all the rows are tickets, "how many bugs" counts those
    elif rank in ("best", "worst", "fastest", "slowest") and not (
        catalog.revenue_metric or Tag.CHANGE in clauses.singles
    ):
        metric = None
    elif is_by_use:
        counts = [name for name in catalog.leading_metrics if catalog.kind(name).is_count]
        offered = dict.fromkeys(
            filter(None, [catalog.quantity_metric, *counts[:2], catalog.main_metric])
        )
        return draft.either(NO_METRIC, *offered) if offered else _any_metric(draft)
    elif rank or lists or compares or is_asked or clauses.versus or Tag.CHANGE in clauses.singles:
        metric = catalog.main_metric
    elif counted or not (clauses.breakdowns or clauses.filters or clauses.days or clauses.singles):
        raise MisreadError(NO_METRIC)
    else:
        metric = draft.default_metric
    if not metric:
        return _any_metric(draft)
    draft.notes.append(f"the metric is {metric}")
    return metric


def _any_metric(draft: QueryDraft) -> str:
    if not (names := draft.catalog.leading_metrics):
        raise MisreadError("The catalog has no metrics yet.")
    return draft.either(NO_METRIC, *names[:_MAX_OFFERED])


def _check_verbs(draft: QueryDraft, named: list[Mention]) -> None:
    clauses, catalog, metric = draft.clauses, draft.catalog, draft.request.metrics[0]
    if named and catalog.kind(metric).is_count:
        _check_is_counted(named[0], draft)
    for verb in clauses.verbs:
        if verb.meaning == "spend":
            _check_spender(verb, draft)
        is_trade = verb.meaning in ("sell", "buy") and named and catalog.kind(metric).is_count
        is_party = nouns.has_word(metric, (*nouns.PEOPLE, *nouns.ORDERS, "sold", "booking"))
        if is_trade and not is_party:  # `tracks` counts those on offer
            doubt = f"'{named[0].text}' counts them whether sold or not."
            sold = draft.either(doubt, *filter(None, [catalog.quantity_metric, metric]))
            draft.set(metrics=[sold])


def _check_is_an_amount(asked: Mention, draft: QueryDraft) -> None:
    """In "how much discount did we give", a total is meant, and not `avg_discount`."""
    clauses, metric = draft.clauses, draft.request.metrics[0]
    if asked.meaning and not is_money(metric, draft.catalog):
        raise misplaced(asked)
    said = {stem(each.key) for each in draft.sentence.words}
    is_compared = Tag.CHANGE in clauses.singles or clauses.versus
    if draft.catalog.kind(metric).aggregate == "average" and not ("average" in said or is_compared):
        draft.doubts.append(f"'{asked.text}' may ask for a total, and '{metric}' is an average.")


def _check_is_counted(named: Mention, draft: QueryDraft) -> None:
    """Rejects a count that is not what is asked for, as in "how much did customers spend"."""
    clauses = draft.clauses
    is_compared = {Tag.CHANGE, Tag.COMPARE, Tag.COMPARISON, Tag.SHARE} & {*clauses.singles}
    if Tag.HOW_MUCH in clauses.singles and not (is_compared or clauses.versus):
        raise misplaced(clauses.singles[Tag.HOW_MUCH], named)
    is_counted = clauses.aggregate("count", "distinct") or Tag.SHARE in clauses.singles
    lead = clauses.metrics[0][0].lead
    if lead and lead.tag is Tag.WHICH and lead.end == named.start and not is_counted:
        is_field = draft.catalog.engine.find_dimension(stem(named.text.casefold()))
        if lead.meaning or is_field or lead.text.casefold() == "what":  # "which customers"
            raise misplaced(lead, named)
    for verb in clauses.verbs:
        acts = verb.start > named.start and verb.meaning != "sell" and not is_counted
        if acts or verb.meaning == "spend":
            raise misplaced(named, verb)


def _check_spender(verb: Mention, draft: QueryDraft) -> None:
    """What customers spend is revenue. What "we" spend is not."""
    clauses = draft.clauses
    groups = [each.mention.meaning for each in (*clauses.subjects, *clauses.breakdowns)]
    fields = [*groups, *(each.field for each in clauses.filters), *draft.request.metrics]
    said = {*name_key(draft.sentence.text)}
    if {"we", "i", "our"} & {draft.sentence.key_at(verb.start - back) for back in (1, 2)} - {"our"}:
        raise MisreadError(f"The catalog has no metric for what '{verb.text}' asks about.")
    is_buyer = any(nouns.has_word(each, nouns.BUYERS) for each in (*fields, *said))
    if not (is_buyer or "people" in said or Tag.WHO in clauses.singles):
        draft.doubts.append(f"'{verb.text}' may be what customers spent, or a cost.")
