"""Drafts a spec with a model that has no tools. Start at `planner.plan`.

Code finds the parts that the request's words support, and the model puts some together as JSON.
Code accepts that only if it uses each meaningful word once and in order, and then writes the YAML.

Terms:
    mention  A run of words, and the thing that it names, such as a column or a value.
    cue      A mention of a phrase from `vocabulary`, such as "average" or "more than".
    links    The table that the request is about, with its mentions.
    part     A piece of a spec, such as a measure or a condition, with the words that it explains.
    form     The parts that the model may choose from for one kind of spec, and their JSON schema.
"""
