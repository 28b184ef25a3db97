"""Fills in a draft's thresholds and claimed figure, and applies words such as "average"."""

from greenbook.bots.query.linking.mentions import Mention, Tag
from greenbook.bots.query.planners.code.clauses import MisreadError, ThresholdClause
from greenbook.bots.query.planners.code.draft import QueryDraft
from greenbook.bots.query.planners.code.metrics import check_aggregate, check_currency
from greenbook.data.english.numbers import StatedAmount
from greenbook.data.narration.cells import spoken
from greenbook.data.narration.premise import Claim
from greenbook.data.request import Condition, Threshold
from greenbook.metrics import PERIOD_UNITS


def choose_thresholds(subject: Mention | None, draft: QueryDraft) -> None:
    clauses, having = draft.clauses, []
    for threshold in clauses.thresholds:
        if _filters_a_field(threshold, draft):
            continue
        is_named = threshold.about and threshold.about.tag is Tag.METRIC
        metric = (
            threshold.about.meaning if threshold.about and is_named else draft.request.metrics[0]
        )
        if Tag.CHANGE in clauses.singles or Tag.SHARE in clauses.singles:
            raise MisreadError("A threshold can test a metric, but not its change or its share.")
        _check_amount(threshold.amount, metric, draft)
        about = threshold.about
        is_of_the_group = about and about.tag is Tag.FIELD and about.end == threshold.start
        if about and is_of_the_group and not threshold.amount.currency and about == subject:
            draft.doubts.append(f"The number after '{about.text}' may be an age or a size.")
        test = {"metric": metric, "operator": threshold.operator, "value": threshold.amount.value}
        if (
            subject
            or draft.base
            or any(e.mention.start < threshold.start for e in clauses.breakdowns)
        ):
            having.append(Threshold.model_validate(test))
        elif draft.is_yes_or_no and len(clauses.thresholds) == 1 and not clauses.breakdowns:
            draft.premise = Claim(Threshold.model_validate(test).operator, threshold.amount.value)
        else:
            raise MisreadError(
                "A threshold keeps the groups that pass it, as in 'countries with "
                f"{spoken(metric)} over 100'. Single rows cannot be tested."
            )
    if not having and subject and (had := _must_be_positive(subject, draft)):
        having = [Threshold(metric=had, operator=">", value=0)]
    draft.set(having=having or draft.request.having)
    if claim := clauses.claim:
        request = draft.request
        if not draft.is_yes_or_no or request.breakdowns or request.comparison or request.ranking:
            raise MisreadError(f"'{claim.value:,.12g}' has no place in this question.")
        if not request.share_of:
            _check_amount(claim, request.metrics[0], draft)
        draft.premise = Claim("=", claim.value, claim.step)


def _must_be_positive(subject: Mention, draft: QueryDraft) -> str | None:
    """The metric that must be over 0, as in "which states made a profit"."""
    clauses = draft.clauses
    if Tag.RANK in clauses.singles or len(clauses.metrics) != 1 or draft.request.comparison:
        return None
    metric = clauses.metrics[0][0].mention
    is_had = draft.sentence.key_at(metric.start - 1) in ("a", "any", "had", "have", "has", "made")
    return (
        metric.meaning if subject.start < metric.start and (is_had or draft.request.count) else None
    )


def choose_aggregates(draft: QueryDraft) -> None:
    clauses, request = draft.clauses, draft.request
    metrics = [led.mention for each in clauses.metrics for led in each]
    per = next((e.mention for e in clauses.breakdowns if e.lead and e.lead.meaning == "per"), None)
    for word in clauses.aggregates:
        following = [each.meaning for each in metrics if each.start >= word.end]
        metric = following[0] if following else request.metrics[-1]
        if word.meaning == "average" and _is_mean_of_groups(metric, per, draft):
            continue
        if not (request.count and word.meaning in ("count", "distinct")):
            check_aggregate(word, metric, draft)
    for each in metrics:  # "average sales per month" is not `avg_sales` in each month
        is_per_period = per or Tag.PERIOD in clauses.singles
        if each.text.casefold().startswith(("average", "avg", "mean")) and is_per_period:
            draft.cost += not each.hides_parts and bool(per)
    if per and not (draft.request.average or draft.request.distribution or request.ranking):
        _note_per(per, draft)


def _is_mean_of_groups(metric: str, per: Mention | None, draft: QueryDraft) -> bool:
    """Whether "average" asks for a mean over periods or groups.

    If so, it sets that in the draft.
    """
    clauses, request, kind = draft.clauses, draft.request, draft.catalog.kind(metric)
    is_monthly = Tag.PERIOD in clauses.singles or (per and per.tag is Tag.UNIT)
    is_each = any(e.is_led_by(Tag.EACH) and e.mention.tag is Tag.UNIT for e in clauses.breakdowns)
    if not (kind.is_additive or kind.is_count):
        if Tag.PERIOD in clauses.singles:
            word = clauses.singles[Tag.PERIOD]
            if any(e.end == word.start for e in clauses.aggregates):  # "average daily delay"
                draft.doubts.append(f"'{word.text}' may ask for an average of the periods.")
        return False
    if is_monthly or is_each:
        draft.set(average=True)
    elif per and len(request.breakdowns) == 1:
        draft.set(distribution=True)
    elif per:
        draft.set(distribution=True, within=next(n for n in request.breakdowns if n != per.meaning))
    elif request.period != "all_time":
        draft.cost += 1
        draft.set(average=draft.either("'average' may be over the periods.", True, False))
    else:
        return False
    return True


def _note_per(per: Mention, draft: QueryDraft) -> None:
    request = draft.request
    unit = PERIOD_UNITS[request.period] if per.tag is Tag.UNIT else None
    is_additive = all(draft.catalog.kind(each).is_additive for each in request.metrics)
    if unit in ("hour", "day", "week") and not request.days and is_additive:
        doubt = f"'per {per.text}' may be an average, or a row for each {unit}."
        draft.set(average=draft.either(doubt, True, False))
    else:
        draft.notes.append(f"'per {per.text}' means a row for each, not an average")


def _filters_a_field(threshold: ThresholdClause, draft: QueryDraft) -> bool:
    """Whether the threshold tests a numeric field ("age over 30"). If so, it adds that filter."""
    about = threshold.about
    if not (about and about.tag is Tag.FIELD and about.end == threshold.start):
        return False
    values = draft.catalog.values([about.meaning], draft.request.metrics[0]).get(about.meaning)
    if threshold.amount.currency or not (values and values.are_numbers):
        return False
    test = {"field": about.meaning, "values": [f"{threshold.amount.value:.15g}"]}
    condition = Condition.model_validate(test | {"operator": threshold.operator})
    if not draft.either(f"The number may be about {about.text}, or about the metric.", True, False):
        return False
    draft.set(filters=[*draft.request.filters, condition])
    return True


def _check_amount(amount: StatedAmount, metric: str, draft: QueryDraft) -> None:
    if amount.currency:
        check_currency(amount.currency, metric, draft.catalog)
    is_percentage = (draft.catalog.specs.get_metric(metric).format or "").startswith("percent")
    if amount.is_percent and not is_percentage:
        draft.doubts.append(f"'{metric}' is not shown in percent.")
    elif is_percentage and not amount.is_percent and amount.value > 1:
        raise MisreadError(f"'{metric}' is a percentage. Put % after the number.")
