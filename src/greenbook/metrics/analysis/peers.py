"""The options that set a row beside its earlier self, or beside others of its kind."""

from greenbook.metrics.analysis.cells import Cells
from greenbook.metrics.formula import Formula
from greenbook.metrics.query import Query
from greenbook.metrics.sql.in_memory import one_of

_QUANTILES = {"min": 0, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9, "max": 1}
COMPARISON = ("previous_value", "change", "change_ratio")
DRIVERS = ("contribution", "mix_effect", "rate_effect")
DISTRIBUTION = ("percentile", "group_count", "mean", *_QUANTILES)
MAX_TIES_NAMED = 10
_RANKING_DIGITS = 13  # sums of floats that should be equal differ after these


class Peers:
    """A row's peers are the rows with the same period, breakdown and value of `within`."""

    def __init__(self, query: Query, cells: Cells) -> None:
        self._cells, self._steps = cells, cells.steps
        self._query, within = query, query.within
        levels = list(enumerate(query.levels))
        self._totals = [n for n, level in levels if not set(level) - {within}]
        numbers = [n for n, level in levels if not within or within in level]
        self._exist = one_of("level", [n for n in numbers if n not in self._totals])
        """An SQL condition that is false for totals, which have no peers."""

        indexes = {dimension: n for n, dimension in enumerate(query.dimensions)}
        fixed = f", label{indexes[within]}, key{indexes[within]}" if within else ""
        self._partition = f"PARTITION BY level, period{fixed}"
        self._others = [f"is_other{n}" for dimension, n in indexes.items() if dimension != within]
        self._group = ", ".join(["level", *(f"label{n}, key{n}" for n in indexes.values())])
        self._label_order = ", ".join(
            f"CASE WHEN level = {n} THEN {column}{indexes[dimension]} END"
            for n, level in levels
            for dimension in level
            for column in ("label", "key")
        )

    def add_comparison(self, n: int) -> None:
        self._steps.add({f"previous_value_{n}": f"previous{n}"})
        change = f"value{n} - previous_value_{n}"
        self._steps.add(
            {
                f"change_{n}": change,
                f"change_ratio_{n}": f"({change}) / nullif(abs(previous_value_{n}), 0)",
            }
        )

    def add_contribution(self, n: int) -> None:
        change = f"coalesce(value{n}, 0) - coalesce(previous{n}, 0)"
        self._steps.add(
            {
                f"contribution_{n}": f"CASE WHEN {self._exist} THEN {change} END",
                f"mix_effect_{n}": "NULL::DOUBLE",
                f"rate_effect_{n}": "NULL::DOUBLE",
            }
        )

    def add_mix_and_rate(self, ratio: tuple[Formula, Formula], n: int) -> None:
        """Split a ratio's change so that the peers' contributions add up to it exactly.

        Mix is weight moving towards or away from a group that is above or below the whole. Rate is
        the group's own ratio changing. Both are taken at the midpoint of the two windows.
        """
        steps = self._steps
        own = {
            f"{part}_{side}{n}": f"coalesce({self._cells.value(formula, side)}, 0)"
            for part, formula in zip(("top", "bottom"), ratio, strict=True)
            for side in ("earlier", "now")
        }
        top0, top1, bottom0, bottom1 = own
        steps.add(own)
        steps.add({f"all_{name}": f"fsum({name}) OVER ({self._partition})" for name in own})
        weight0, weight1 = (f"nullif(all_{name}, 0)" for name in (bottom0, bottom1))
        rate0, rate1 = f"{top0} / nullif({bottom0}, 0)", f"{top1} / nullif({bottom1}, 0)"
        whole, moved = f"whole{n}", f"weight_moved{n}"
        shift = f"{bottom1} / {weight1} - {bottom0} / {weight0}"
        steps.add(
            {
                whole: f"(all_{top0} / {weight0} + all_{top1} / {weight1}) / 2",
                moved: f"CASE WHEN {self._exist} THEN {shift} END",
            }
        )
        change = f"{top1} / {weight1} - {top0} / {weight0}"
        rate = f"coalesce(({rate0} + {rate1}) / 2, {rate0}, {rate1}, {whole})"
        steps.add(
            {
                f"contribution_{n}": f"{change} - {moved} * {whole}",
                f"mix_effect_{n}": f"{moved} * ({rate} - {whole})",
            }
        )
        steps.add({f"rate_effect_{n}": f"contribution_{n} - mix_effect_{n}"})

    def add_share(self, n: int) -> None:
        total = f"nullif(fsum(value{n}) OVER ({self._partition}), 0)"
        self._steps.add(
            {f"share_{n}": f"CASE WHEN {self._exist} THEN coalesce(value{n}, 0) / {total} END"}
        )

    def add_mean(self, n: int) -> None:
        dated = f"CASE WHEN period IS NOT NULL THEN value{n} END"
        self._steps.add({f"mean_{n}": f"favg({dated}) OVER (PARTITION BY {self._group})"})

    def add_count(self, is_found: str) -> None:
        """Count a row's peers, or the periods if there are no groups.

        A total has the count of its one breakdown, which is how a count of zero shows.
        """
        query = self._query
        if query.dimensions:
            is_group = " AND NOT ".join([f"({is_found}) AND {self._exist}", *self._others])
            counted = f"count(*) FILTER (WHERE {is_group}) OVER"
            in_total = f"{counted} (PARTITION BY period)" if len(query.breakdowns) < 2 else "NULL"
            count = (
                f"CASE WHEN {self._exist} THEN {counted} ({self._partition}) ELSE {in_total} END"
            )
        else:
            count = f"count(period) FILTER (WHERE {is_found}) OVER ()"
        self._steps.add({f"group_count_{n}": count for n in range(len(query.metrics))})

    def add_distribution(self, n: int) -> None:
        value, peers = f"member{n}", self._partition
        self._steps.add({value: f"CASE WHEN {self._is_member(f'value{n}')} THEN value{n} END"})
        count = f"count({value}) OVER ({peers})"
        figures = {
            "percentile": f"count({value}) OVER ({peers} ORDER BY {value}) / {count}",
            "group_count": count,
            "mean": f"favg({value}) OVER ({peers})",
            **{
                name: f"quantile_cont({value}, {share}) OVER ({peers})"
                for name, share in _QUANTILES.items()
            },
        }
        self._steps.add(
            {
                f"{name}_{n}": f"CASE WHEN {value} IS NOT NULL THEN {sql} END"
                for name, sql in figures.items()
            }
        )

    def keep_ranked(self) -> None:
        """Keep the top or bottom rows by the first metric.

        Ties go to the first label.

        A few rows that tie with the last one are kept too, with `is_tied_out`, to be named.
        """
        ranking = self._query.ranking
        assert ranking
        value = "value0" if ranking.by == "value" else f"{ranking.by}_0"
        if self._query.share_of:
            value = "share_0" if ranking.by == "value" else "share_change_0"
        elif self._query.ranks_means:
            value = "mean_0"
            self._steps.keep("period IS NOT NULL")  # only there does every group have a row
        if ranking.over == "periods":
            partition, tie_break, unranked = f"PARTITION BY {self._group}", "period", "false"
            is_member = f"period IS NOT NULL AND NOT isnan({value})"
        else:
            partition, tie_break = self._partition, self._label_order or "level"
            is_member, unranked = self._is_member(value), one_of("level", self._totals)
        digits = f"({_RANKING_DIGITS - 1} - floor(log10(abs({value}))))::INTEGER"
        has_digits = f"{value} <> 0 AND isfinite({value})"
        rounded = f"CASE WHEN {has_digits} THEN round({value}, {digits}) ELSE {value} END"
        self._steps.add({"score": f"CASE WHEN {is_member} THEN {rounded} END"})
        self._steps.keep(f"score IS NOT NULL OR {unranked}")
        order = f"{partition} ORDER BY score {'ASC' if ranking.lowest else 'DESC'} NULLS LAST"
        position = f"row_number() OVER ({order}, {tie_break})"
        self._steps.add(
            {
                "rank": f"CASE WHEN score IS NOT NULL THEN {position} END",
                "shared_rank": f"rank() OVER ({order})",
                "last_tied": f"count(*) OVER ({order})",
            }
        )
        count = min(ranking.count, 2**62)
        self._steps.keep(
            f"score IS NULL OR (shared_rank <= {count} AND rank <= {count + MAX_TIES_NAMED})"
        )
        self._steps.add({"is_tied_out": f"(rank > {count}) IS TRUE"})

    def _is_member(self, value: str) -> str:
        """`(other)` is a remainder, so it has a share but no rank."""
        return " AND NOT ".join([self._exist, f"isnan({value})", *self._others])
