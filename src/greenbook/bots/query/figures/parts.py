"""Finds the parts of the tables that some labels and dates name, or that words describe."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import combinations, permutations

from greenbook.bots.query.figures.focus import Focus
from greenbook.bots.query.figures.grid import Grid, Labels, Part, key_of
from greenbook.bots.query.figures.tables import ALWAYS, Column
from greenbook.data.english.numbers import amounts_in
from greenbook.metrics import Range

_ORDINALS = ("second|runner-up|next|followed by", "third", "fourth", "fifth")


def parts_for(focus: Focus, grids: Sequence[Grid]) -> Iterator[Part]:
    for grid in grids:
        plain = [each for each in grid.columns if not each.aspect]
        columns: list[tuple[Column, Column | None]] = [(each, None) for each in grid.columns]
        columns += permutations(plain[:6], 2) if focus.has_ratios else ()
        columns = [focus.like] if focus.like else columns
        wanted = [each for each in focus.labels if each not in grid.filters]
        if grid.table.is_reference and not grid.labels:  # its keys may be labels
            columns = [
                e
                for e in columns
                if all(f" {min(keys)} " in f" {key_of(e[0].name)} " for keys in wanted)
            ]
            wanted = []
        named, unnamed = _groups(grid, wanted, focus.optional)
        for periods in _periods(grid, focus):
            for column, per in columns:
                whole = [Part(grid, groups, periods, column, per) for groups in named]
                for groups in unnamed:
                    each = [Part(grid, (group,), periods, column, per) for group in groups]
                    whole += _among_groups(each, focus, has_total=bool(named))
                for part in whole:
                    found = [part]
                    if len(periods) > 1:
                        found += _described(
                            [replace(part, periods=(p,)) for p in periods], focus, is_time=True
                        )
                    is_mean = focus.words.has("<mean>") or any(
                        e.aspect == "mean" for e in grid.columns
                    )
                    if is_mean and len(periods) * len(part.groups) > 1:
                        found.append(replace(part, is_mean=True))
                    yield from (each for each in found if not math.isnan(each.number))


def _groups(
    grid: Grid, wanted: list[Labels], optional: Labels
) -> tuple[list[tuple[Labels, ...]], list[list[Labels]]]:
    """The groups that the labels name in full, and the sets of groups that they only narrow."""
    bases: list[Labels] = [frozenset()]
    for keys in wanted:
        bases = [base | {key} for base in bases for key in keys]
    extras = [frozenset(each) for n in (2, 1, 0) for each in combinations(optional, n)]
    for extra in extras:
        groups = tuple(base | extra for base in bases)
        if all(each in grid.groups for each in groups):
            named = [groups]
            break
    else:  # a row of a listing has many labels, and any that are its alone name it
        rows = [
            [e for e in grid.groups if base <= e] for base in bases if base and grid.table.count
        ]
        named = [tuple(e[0] for e in rows)] if rows and all(len(e) == 1 for e in rows) else []
    if len(bases) > 1 or (named and named[0][0] != bases[0]):
        return named, []
    levels = [list(level) for names, level in grid.levels.items() if len(names) == len(wanted) + 1]
    levels = [list(grid.groups)] if grid.table.count else levels
    narrowed = ([each for each in level if bases[0] <= each] for level in levels)
    return named, [each for each in narrowed if each]


def _among_groups(parts: list[Part], focus: Focus, *, has_total: bool) -> Iterator[Part]:
    def summed(some: Sequence[Part]) -> Iterator[Part]:
        if some:
            yield replace(some[0], groups=tuple(each.groups[0] for each in some))

    words, is_complete = focus.words, parts[0].grid.table.is_complete
    if len(parts) == 1 and not has_total:
        yield parts[0]
    elif words.has("<together>|<mean>") or (is_complete and not has_total):
        yield from summed(parts)
    if words.has("<together>"):
        yield from summed([each for each in parts if each.groups[0] & focus.named])
    if words.has("<rest>") and is_complete:
        yield from summed([each for each in parts if not each.groups[0] & focus.named])
    counts = [each.count for each in amounts_in(words.text) if each.count and each.count > 1]
    if counts and words.has("<picked>|<highest>|<lowest>"):
        ranked = _ranked(parts)[:: -1 if words.has("<lowest>|<rest>") else 1]
        yield from summed(ranked[: counts[0]] if counts[0] <= len(ranked) else [])
    if not counts or words.has("<spread>"):
        yield from _described(parts, focus, is_time=False)


def _ranked(parts: list[Part]) -> list[Part]:
    return sorted((e for e in parts if not math.isnan(e.number)), key=lambda each: -each.number)


def _described(parts: list[Part], focus: Focus, *, is_time: bool) -> Iterator[Part]:
    words, (place, listed) = focus.words, focus.place
    parts = [each for each in parts if not math.isnan(each.number)]
    if listed == len(parts) > 2:
        yield (parts if is_time else _ranked(parts))[place]
        return
    if not words.has(
        "<highest>|<lowest>|<spread>|<first>|<last>|<since>|<to>|" + "|".join(_ORDINALS)
    ):
        return
    ranked = _ranked(parts)[:: -1 if words.has("<lowest>") and not words.has("<highest>") else 1]
    if places := [n for n, each in enumerate(_ORDINALS, 1) if words.has(rf"\b(?:{each})\b")]:
        yield from ranked[places[0] : places[0] + 1]
    elif words.has("<spread>"):
        yield from (*ranked[:1], *ranked[-1:])
    elif words.has("<highest>|<lowest>"):
        yield from ranked[:1]
        yield from ranked[-1:] if words.has("<highest>") and words.has("<lowest>") else ()
    elif is_time:
        yield from parts[:1] if words.has("<first>") or words.ends("<since>") else ()
        yield from parts[-1:] if words.has("<last>") or words.ends("<to>") else ()


def _periods(grid: Grid, focus: Focus) -> Iterator[tuple[Range, ...]]:
    """The runs of the table's periods that the dates may mean."""
    if not focus.dates or grid.periods == [ALWAYS]:
        yield from [tuple(grid.current)] if grid.current else []
        return
    spans = list(focus.dates[0].spans)
    if len(focus.dates) > 1:
        ends = focus.dates[-1].spans
        spans = [
            Range(a.start, min(b.end for b in ends if b.end > a.start))
            for a in spans
            if ends and a.start < max(b.end for b in ends)
        ]
        listed = (p for p in grid.periods if any(p in each.spans for each in focus.dates))
        if len(periods := tuple(listed)) == len(focus.dates):
            yield periods
    for span in spans:
        inside = tuple(p for p in grid.periods if span.start <= p.start and p.end <= span.end)
        if not inside:
            # A week or a month goes by its first day, and "since March" may start late in the data.
            yield from (
                (p,) for p in grid.periods if p.start == span.start and (p.end - p.start).days == 7
            )
            continue
        start, end = inside[0].start, inside[-1].end
        if span.start == datetime.min or span.end == datetime.max:
            is_covered = (start - span.start).days < 366 or (span.end - end).days < 366
        else:
            is_covered = (end - start) / (span.end - span.start) > 0.8 or end.day != 1
        if is_covered or focus.is_loose or len(inside) > 1:
            yield inside
