"""Fills in a draft's filters, and the rows whose share it asks for."""

from greenbook.bots.query.linking.mentions import Tag
from greenbook.bots.query.planners.code.clauses import MisreadError, ValueClause, misplaced
from greenbook.bots.query.planners.code.draft import QueryDraft
from greenbook.data.english import nouns
from greenbook.data.narration.cells import listed
from greenbook.data.request import Condition


def choose_filters(draft: QueryDraft) -> None:
    clauses = draft.clauses
    kept = _kept_filters(draft)
    for each in clauses.filters:
        _check_is_about_rows(each, draft)
        alike = [e for e in clauses.filters if e.field == each.field]
        if sum(bool(e.negation) == bool(each.negation) for e in alike) > 1:
            raise misplaced(*(e.mentions[0] for e in alike))
        if len(each.mentions) > 1 and not each.negation:
            _compare_or_add_up(each, draft)
    new = [_condition(each) for each in clauses.filters]
    draft.set(filters=_merged_filters(kept, new, draft))


def choose_share(draft: QueryDraft) -> None:
    """A value's share is a share of all the rows, so the value must not become a filter."""
    clauses, request = draft.clauses, draft.request
    share, how_much = clauses.singles.get(Tag.SHARE), clauses.singles.get(Tag.HOW_MUCH)
    if not share or (share.meaning == "percent" and Tag.CHANGE in clauses.singles):
        if request.share and {e.field for e in clauses.filters} & {*request.breakdowns}:
            draft.doubts.append("That filter would change the total that the shares are of.")
        return
    if share.meaning == "percent" and any(
        e[-1].mention.end == share.start for e in clauses.metrics
    ):
        draft.doubts.append(f"'{share.text}' may be a share of the total, or a rate.")
    marked = [each for each in clauses.filters if _is_the_part(each, share.start)]
    splits = [e for e in clauses.filters if e.field in request.breakdowns and not e.negation]
    unmarked = [
        each for each in clauses.filters if not (each.lead and each.lead.meaning == "whole")
    ]
    parts = marked or splits or ([] if request.breakdowns else unmarked)
    if not parts:
        if not request.breakdowns or how_much:
            raise MisreadError(f"'{share.text}' does not say of what. Add 'by' and a slice.")
        draft.set(share=True)
        return
    if len(parts) > 1:
        doubt = f"It is not clear which part '{share.text}' asks about."
        parts = draft.either(doubt, *([each] for each in parts), parts)
    if marked and request.breakdowns and not splits:
        doubt = f"'{share.text}' may be within each group, or of each group."
        if not draft.either(doubt, True, False):
            draft.set(share=True)
            return
    conditions = [_condition(each) for each in parts]
    others = [each for each in request.filters if each not in conditions]
    draft.set(share_of=conditions, filters=others, share=False)


def _is_the_part(values: ValueClause, share_start: int) -> bool:
    lead = values.lead.meaning if values.lead else None
    return (values.start < share_start and lead is None) or lead == "source" or values.follows_is


def _condition(values: ValueClause) -> Condition:
    operator = "not in" if values.negation else "in"
    return Condition.model_validate(
        {"field": values.field, "values": values.values, "operator": operator}
    )


def _check_is_about_rows(values: ValueClause, draft: QueryDraft) -> None:
    """Adds a doubt for questions such as "customers who bought both A and B".

    A filter on rows cannot express both, only or none.
    """
    clauses, word = draft.clauses, values.negation
    subjects = [each.mention.meaning for each in clauses.subjects]
    is_ranked = Tag.RANK in clauses.singles or clauses.thresholds
    kinds = [draft.catalog.kind(name).aggregate for name in draft.request.metrics]
    if values.field in subjects or not (subjects or "distinct count" in kinds):
        return
    is_at_home = all(nouns.has_word(each, (*nouns.PEOPLE, *nouns.PLACES)) for each in subjects)
    is_where = is_at_home and nouns.has_word(values.field, nouns.PLACES)
    is_had = clauses.has_verb("buy", "sell") or (values.lead and values.lead.meaning == "with")
    if word:
        is_never = word.text.casefold().endswith(("not", "n't")) and not is_where
        is_about_things = word.meaning == "without" or is_never or (is_had and not is_ranked)
    else:
        is_both = values.mentions[1:] and not (values.is_either or values.is_compared)
        is_both = is_both and Tag.TOGETHER not in clauses.singles
        is_stressed = is_both and "both" in (each.key for each in draft.sentence.words)
        is_about_things = bool(is_stressed or (is_had and (is_both or "only" in clauses.flags)))
    if is_about_things:
        draft.doubts.append(
            f"'{values.mentions[0].text}' may be a test of each row, or of all that someone or "
            "something ever had. Only the first can be computed."
        )


def _compare_or_add_up(values: ValueClause, draft: QueryDraft) -> None:
    clauses = draft.clauses
    is_asked = "which" in clauses.flags or Tag.WHO in clauses.singles
    is_compared = values.is_compared or (values.is_either and is_asked)
    is_compared |= Tag.COMPARE in clauses.singles and not (clauses.versus or clauses.days[1:])
    if is_compared and Tag.TOGETHER not in clauses.singles:
        if any(len(each.values) > 1 for each in values.mentions):
            draft.doubts.append("Each value gets a row of its own, not each side.")
        draft.set(breakdowns=list(dict.fromkeys([*draft.request.breakdowns, values.field])))
    elif Tag.TOGETHER not in clauses.singles and values.field not in (
        each.mention.meaning for each in (*clauses.subjects, *clauses.breakdowns)
    ):
        draft.notes.append(f"{listed(values.values)} count together")


def _kept_filters(draft: QueryDraft) -> list[Condition]:
    """The last query's filters that the question does not remove."""
    kept = [*draft.request.filters]
    for name in draft.clauses.removed:
        if name == "days" and draft.request.days:
            draft.set(days=None, comparison=None, drivers=False)
        elif any(name in (each.field, "") for each in kept):
            kept = [each for each in kept if name not in (each.field, "")]
        else:
            raise MisreadError(f"The last query has no {f'{name} ' * bool(name)}filter to remove.")
    return kept


def _merged_filters(
    kept: list[Condition], new: list[Condition], draft: QueryDraft
) -> list[Condition]:
    """Combines the last query's filters with new ones.

    New values replace those of the same field.
    """
    flags, merged = draft.clauses.flags, list(kept)
    for condition in new:
        doubt = f"'{listed(condition.values)}' could join the last filter or replace it."
        same = next(
            (each for each in merged if each in kept and each.field == condition.field), None
        )
        if not same:
            may_swap = kept and condition.operator == "in" and "only" not in flags
            if may_swap and draft.either(doubt, False, True):
                merged = [each for each in merged if each not in kept]
            merged.append(condition)
            continue
        merged.remove(same)
        both = condition.changed(values=list(dict.fromkeys([*same.values, *condition.values])))
        if condition.operator == "not in" and same.operator == "in":
            rest = [value for value in same.values if value not in condition.values]
            doubt = f"'{listed(condition.values)}' is all that the last filter kept."
            merged += [same.changed(values=rest)] if rest else draft.either(doubt, [], [condition])
        elif condition.operator == same.operator == "not in":
            merged.append(both)
        elif (
            "and" in flags
            and same.operator == "in"
            and not any(e.lead for e in draft.clauses.filters)
        ):
            merged.append(draft.either(doubt, condition, both))
        else:
            merged.append(condition)
    return merged
