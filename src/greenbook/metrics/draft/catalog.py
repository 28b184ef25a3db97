"""Writes the YAML of a drafted catalog."""

from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from greenbook.core.host import current_host
from greenbook.core.text.printable import one_line
from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.draft.inputs import Input, Inputs
from greenbook.metrics.draft.joins import assign_roles, find_joins
from greenbook.metrics.draft.metrics import draft_metrics
from greenbook.metrics.draft.names import DraftedSpec, unused_name, with_unique_names
from greenbook.metrics.draft.numerals import read_numerals
from greenbook.metrics.draft.profile import (
    TableProfile,
    best_time,
    profile,
    reference_to,
    references_to,
)
from greenbook.metrics.draft.sensitive import sensitive_columns
from greenbook.metrics.draft.slices import slices_of_many, slices_of_one
from greenbook.metrics.draft.words import plural, singular, table_words
from greenbook.metrics.errors import DataError


class _Dumper(yaml.SafeDumper):
    """Writes each list on one line, and no anchor for a list that two specs share."""

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(
    list, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True)
)


def catalog_text(locations: Sequence[str], inputs: Inputs, cache: SpecCache, warning: str) -> str:
    """Return a draft's YAML, which uses none of the names in `cache`."""
    given = inputs.read(locations)
    taken: dict[str, set[str]] = {"table": set(), "metric": set(), "slice": {"none"}}
    for spec in (*cache.tables.values(), *cache.specs):
        taken.setdefault(spec.kind, set()).update(n.casefold() for n in (spec.name, *spec.aliases))
    listed = _profiles(given, inputs.notes)
    _name_tables(listed, taken["table"])
    is_alone = len(listed) == 1
    notes = inputs.notes + [
        f"The draft leaves out the column '{name}'. {problem}"
        for each in given
        for name, problem in each.table.problems.items()
    ]
    notes += _leave_out_sensitive(listed)
    if not is_alone:
        notes += find_joins(listed)
        assign_roles(listed)
    for table in listed:
        read_numerals(table)
    tables = sorted(listed, key=_importance, reverse=True)
    metrics = draft_metrics(tables, taken["table"])
    notes += metrics.notes
    notes += [warning] if warning else []
    for note in notes:
        current_host.get().notice(note)

    slices = slices_of_one(tables[0]) if is_alone else slices_of_many(tables)
    specs = with_unique_names(metrics.specs, taken["metric"])
    specs += with_unique_names(list(slices), taken["slice"])

    documents = [_table_document(table) for table in tables]
    documents += ({"table": fields} for fields in metrics.parents)
    documents += _documents(specs, tables)
    text = yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
    notes.insert(0, "A draft: rename, describe and remove what you like.")
    return "".join(f"# {one_line(note, 600)}\n" for note in notes) + text


def _profiles(given: Sequence[Input], notes: list[str]) -> list[TableProfile]:
    """A table that fails, such as a broken view, is left out if there are others."""
    words = table_words([each.source.table or each.title for each in given])
    found = []
    for each, word in zip(given, words, strict=True):
        try:
            found.append(profile(each, word, words))
        except DataError as error:
            if each is given[-1] and not found:
                raise
            notes.append(f"The draft leaves out {each.title}. {error}")
    return found


def _leave_out_sensitive(tables: Sequence[TableProfile]) -> Iterator[str]:
    things = [table.thing for table in tables]
    for table in tables:
        if names := sensitive_columns(table, things):
            table.columns = [each for each in table.columns if each.name not in names]
            table.words = {name: word for name, word in table.words.items() if name not in names}
            yield (
                f"The draft leaves out what looks like credentials or card numbers in "
                f"{table.input.title}: {', '.join(names)}."
            )


def _name_tables(tables: Sequence[TableProfile], taken: set[str]) -> None:
    """Name the tables.

    Names are made plural only if most are singular, so that `weather` stays as it is beside
    `flights` and `planes`.
    """
    are_singular = sum(singular(table.word) == table.word for table in tables) * 2 > len(tables)
    for table in tables:
        table.name = unused_name([plural(table.word) if are_singular else table.word], taken)
        taken.add(table.name.casefold())


def _importance(table: TableProfile) -> tuple[int, bool, int]:
    """A sort key that favours the fact table, which reaches the most other tables."""
    reached = table.distances()
    return len(reached), any(best_time(each.columns) for each in reached), table.rows


def _table_document(table: TableProfile) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": table.name, "source": table.input.address}
    if table.key:
        fields["key"] = references_to(table.key)
    if table.joins:
        fields["joins"] = [join.fields for join in table.joins]
    if table.words:
        fields["columns"] = list(map(reference_to, table.words))
    return {"table": fields}


def _documents(
    specs: Sequence[DraftedSpec], tables: Sequence[TableProfile]
) -> Iterator[dict[str, Any]]:
    """Yield the YAML documents: metrics and then slices, grouped by table."""
    order = {table: index for index, table in enumerate([*tables, None])}
    for spec in sorted(specs, key=lambda spec: (spec.kind, order[spec.table])):
        fields: dict[str, Any] = {"name": spec.name}
        if spec.description:
            fields["description"] = spec.description
        if spec.aliases:
            fields["aliases"] = list(spec.aliases)
        if spec.table and spec.kind == "metric":
            fields["table"] = spec.table.name
        yield {spec.kind: fields | spec.fields}
