"""Checks the words that call a row the highest or the lowest."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from greenbook.bots.query.figures.claims import BREAK, Reply
from greenbook.bots.query.figures.focus import Focus, keys_of
from greenbook.bots.query.figures.grid import Grid, Labels, Part
from greenbook.bots.query.figures.mentions import COLUMN, TIME, stems
from greenbook.bots.query.figures.parts import parts_for


def false_ranks(
    reply: Reply, grids: Sequence[Grid], asked: Labels, metrics: set[str], *, has_ratios: bool
) -> Iterator[tuple[int, int, str]]:
    """The span of each false claim, and why. `asked` are the labels that the question names."""
    for sentence in reply.sentences:
        said = reply.said(sentence)
        if sentence.is_row or said.has(
            r"\?|among|after|excluding|apart from|outside"
            r"|of (?:the|these|those) (?:two|three|\w+er)"
        ):
            continue
        listed = [(g[0].start, g[-1].end) for g in reply.groups[sentence]]
        breaks = [(sentence.start + e.start(), sentence.start + e.end()) for e in said.finds(BREAK)]
        breaks = [e for e in breaks if not any(a < e[0] < b for a, b in listed)]
        edges = [sentence.start, *(n for each in breaks for n in each), sentence.end]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            words = reply.cues[start:end]
            ways = [way for way, cue in ((1, "<highest>"), (-1, "<lowest>")) if words.has(cue)]
            is_limited = words.has(
                r"<qualified>|<denial>|<gap>|(?:top|bottom) (?:\d|two|three|five|ten)"
                "|leads? (?:_|the _|over|of)"
            )
            # "The most reliable" is a judgement, which no column holds.
            quality = words.finds(
                r"\b(?:most|least) (?!<at>|<joint>|with|often|popular|valuable|_)([a-z]+)"
            )
            is_limited |= any(
                start + e.start(1) not in {m.start for m in reply.mentions}
                and metrics.isdisjoint(stems(e[1]))
                for e in quality
            )
            groups = [
                g
                for g in reply.groups[sentence]
                if start <= g[0].start < end and not reply.is_object(g)
            ]
            rows = [g for g in groups if g[0].axis != COLUMN]
            if (
                len(ways) != 1
                or is_limited
                or not rows
                or any(len(g) > 1 and g[0].axis != TIME for g in rows)
            ):
                continue
            dates = [g for g in rows if g[0].axis == TIME]
            if len({g[0].axis for g in rows}) < len(rows) or any(
                len(g) > 1 for g in dates[: len(rows) == 1]
            ):
                continue
            labels = tuple(keys_of(g) for g in rows if g[0].axis != TIME)
            focus = Focus(
                labels, frozenset(), dates[0] if dates else (), words[:0], has_ratios=has_ratios
            )
            # "In 2024, the UK led" and "for the UK, March was best" rank within what came before.
            axes = {g[0].axis for g in groups}
            settings = [g for g in reply.groups[sentence] if g[0].start < start]
            settings += (g for each in reply.context(sentence).values() for g in each if g)
            focuses = [
                replace(focus, dates=g)
                if g[0].axis == TIME
                else replace(focus, labels=(*labels, keys_of(g)))
                for g in settings
                if g[0].axis not in (COLUMN, *axes)
            ]
            parts = [e for each in (focus, *focuses) for e in parts_for(each, grids)]
            is_change = words.has("<up>|<down>") and not words.has("leads|lead of")
            aspects = ("change", "change_ratio", "contribution") if is_change else ("",)
            parts = [each for each in parts if each.column.aspect in aspects]
            columns = (g for g in groups if g[0].axis == COLUMN)
            names = keys_of(
                sum((g for g in columns if not reply.cues[: g[0].start].has("_ $")), ())
            )
            if not words.has("<mean>"):
                parts = [e for e in parts if e.column.name in names and not e.per] or parts
            way = ways[0] * (-1 if is_change and words.has("<down>") else 1)
            # "The USA's highest was $5" ranks the USA's own rows, and its figure is checked.
            is_own = words.has("_'s (?:<highest>|<lowest>)") and not dates
            firsts = [
                (part, max(rivals, key=lambda each: each.number * way))
                for part in ([] if is_own else parts)
                for rivals in _rivals(part, asked, is_dated=bool(dates), by_year=said.has("_{4},"))
                if len(rivals) > 1
            ]
            # "Best" is the lowest of a cost or of a rate of failures, which only the reader knows.
            if words.has("best|worst") and any(part.unit == "percentage" for part in parts):
                continue
            if firsts and all((first.number - part.number) * way > 1e-9 for part, first in firsts):
                which = "highest" if way > 0 else "lowest"
                yield start, end, f"The {which} is {firsts[0][1]}, at {firsts[0][1].number:,.6g}."


def _rivals(part: Part, asked: Labels, *, is_dated: bool, by_year: bool) -> Iterator[list[Part]]:
    grid, labels, sets = part.grid, part.groups[0], []
    if len(part.groups) == 1 and labels:
        peers = grid.peers(labels)
        choices = [[e for e in peers if labels - {key} <= e] for key in labels]
        choices = [list(grid.groups)] if grid.table.count else choices
        choices += [[e for e in peers if e & asked]] if labels & asked else []
        sets += [[replace(part, groups=(group,)) for group in each] for each in choices]
    if is_dated and len(part.periods) == 1:
        periods = [p for p in grid.current if not by_year or p.start.year == part.span.start.year]
        sets.append([replace(part, periods=(period,)) for period in periods])
    for each in sets:
        yield [rival for rival in each if not math.isnan(rival.number)]
