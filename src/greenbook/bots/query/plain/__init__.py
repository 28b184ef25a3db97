"""The plain language, which code reads with no model. Start at `language.py`, which declares it.

    mentions   Finds what each run of words may be: a metric, a field, a value, days or a number.
    parser     Finds every way in which the productions cover the whole question.
    meaning    Makes a query of each such parse, or says why it has none.
    reader     Answers if there is exactly one query, and otherwise offers choices.
    certain    Reads for a report, where a guess is an error.
    question   Writes a query as the plain question that asks for it.
    names, spelling   The catalog's names with their synonyms, and typos.

A field is anything to split or filter by: a slice, a segment, an entity or a time dimension.
"""
