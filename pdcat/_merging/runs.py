"""The best cuts of a sequence of levels into runs, by dynamic programming (Fisher 1958).

The runs may be free, or have to follow a trend. What they gain also shows whether the order of a
column's values says anything of the target.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._merging.constraints import Limits
from pdcat._merging.count_table import CountTable, shares_of, sum_rows
from pdcat._stats.tables import ratio

EXACT_LEVELS = 1_000  # runs are exact up to here, with a table of 8 MB
RUN_BLOCKS = 256  # a slower search takes up to so many levels: all are quadratic in them
RUN_CELLS = 2_000_000  # and fewer with many classes, so that all runs × classes stay within this

RISE, FALL = 1, -1
# The directions that the rates may take, in turn. A peak at either end is monotone.
SHAPES = {"rising": (RISE,), "falling": (FALL,), "peak": (RISE, FALL), "valley": (FALL, RISE)}
LEAST_STEP = 1e-10  # rates closer than this are equal, and so no step of a trend

# Where the missing level is, seen from the last run, and what it may have been one run earlier.
NOT_YET, HERE, EARLIER = range(3)
_BEFORE = {NOT_YET: [NOT_YET], HERE: [NOT_YET], EARLIER: [HERE, EARLIER]}

CODES_EVIDENCE = 5  # standard errors: numbers are read as codes only on clear evidence
MOST_NEIGHBOURS_ERROR, LEAST_LOSS_OF_RUNS = 0.6, 0.1  # see `has_false_order`
CODES_GAIN = 1.5  # or when many values predict this much better apart than in blocks


def in_few_blocks(table: CountTable) -> tuple[CountTable, Array]:
    """Join neighbours into quantile blocks, until every run of them can be listed."""
    most = min(RUN_BLOCKS, int(np.sqrt(2 * RUN_CELLS / len(table.classes))))
    return table.in_blocks(table.quantile_blocks(most))


def best_runs(
    table: CountTable, groups: range, min_size: int = 0, most_levels: int = EXACT_LEVELS
) -> Iterator[Array | None]:
    """For each number of groups in turn, the runs of neighbours that keep the most tau.

    The first j levels gain F(k, j) = maxᵢ F(k - 1, i) + gain(i, j) in k runs.

    The missing level may join any run or stand alone. None marks a number of groups that
    `min_size` rules out. Past `most_levels`, alike neighbours are joined first.
    """
    n = table.in_sequence
    block = join_neighbours(table, most_levels)
    levels = run_columns(table)
    totals = running_totals(sum_rows(levels[:n], block, int(block.max(initial=-1)) + 1))
    plain = run_gains(table, totals, np.zeros(levels.shape[1]), min_size, shortest=1)
    if table.missing:
        with_missing = run_gains(table, totals, levels[-1], min_size, shortest=0)

    # best[u][j]: the most that the first j blocks can keep, with the missing level used or not.
    best = np.full((2, len(totals)), -np.inf)
    best[0, 0] = 0
    choices, ends = [], np.arange(len(totals))
    for count in range(1, groups.stop):
        options = [best[0] + plain]
        if table.missing:
            options.append(np.hstack([best[0] + with_missing, best[1] + plain]))
        choices.append([option.argmax(axis=1) for option in options])
        best = np.array([o[ends, start] for o, start in zip(options, choices[-1], strict=True)])
        if count in groups:
            feasible = np.isfinite(best[-1, -1])
            yield _trace(choices, block, table.missing) if feasible else None


def run_columns(table: CountTable) -> Array:
    """Each level's rows, mass, and counts less their expected values, which keeps sums small."""
    mass = table.mass.sum(axis=1, keepdims=True)
    return np.hstack([table.sizes[:, None], mass, table.mass - mass * table.prior])


def running_totals(levels: Array) -> Array:
    """The sums of the first 0, 1, 2 ... levels."""
    return np.vstack([np.zeros(levels.shape[1]), levels.cumsum(axis=0)])


def run_gains(
    table: CountTable, totals: Array, extra: Array, min_size: int, shortest: int
) -> Array:
    """The gain, such as n |ȳ - overall shares|², of the run from i up to j and an extra level.

    `totals` is (levels + 1, columns) and `extra` is (columns,), both as in `run_columns`. The
    result is indexed [j, i], and is -∞ for a run of under `shortest` levels or `min_size` rows.
    """
    ends = totals + extra
    size, mass = (ends[:, None, k] - totals[:, k] for k in (0, 1))
    gains = table.family.run_gains(ends[:, 2:], totals[:, 2:], mass, table.prior[-1])
    allowed = np.tri(len(totals), k=-shortest, dtype=bool) & (size >= min_size)
    return np.where(allowed, gains, -np.inf)


def _trace(choices: list[list[Array]], block: Array, missing: bool) -> Array:
    """Follow the choices back from the last run."""
    positions = len(choices[0][0])
    runs, end, used = np.zeros(positions, np.intp), positions - 1, int(missing)
    for run in reversed(range(len(choices))):
        used_before, start = divmod(choices[run][used].item(end), positions)
        runs[start:end] = run
        if used and not used_before:
            runs[-1] = run  # the spare last place holds the missing level
        end, used = start, used_before
    return runs[np.append(block, -1) if missing else block]


def join_neighbours(table: CountTable, most: int) -> Array:
    """Join the cheapest pairs of neighbours, in rounds, until `most` blocks are left."""
    counts, block, parity = table.mass[: table.in_sequence], np.arange(table.in_sequence), 0
    while len(counts) > most:
        mass = counts.sum(axis=1)
        left, parity = np.arange(parity, len(counts) - 1, 2), 1 - parity
        cost = table.family.joining_cost(counts[left].T, counts[left + 1].T)
        cost = cost / table.family.loss_unit
        # Of equal costs the lightest go first, so that blocks stay of a size.
        order = np.lexsort([mass[left] + mass[left + 1], np.round(cost / mass.sum(), 15)])
        starts = np.ones(len(counts), np.intp)
        starts[left[order[: min(len(counts) - most, len(left) // 2 + 1)]] + 1] = 0
        joined = starts.cumsum() - 1
        block, counts = joined[block], sum_rows(counts, joined)
    return block


def best_binary_groups(table: CountTable, groups: int) -> Array:
    """The groups that keep the most tau of a two-class target.

    They are runs in the order of the levels' shares. There the best start of a last run never
    moves left as its end moves right, so each end is searched between those of two others.
    """
    counts, mass = table.mass, table.mass.sum(axis=1)
    gain = partial(table.family.gain, centre=table.prior[-1])
    order = np.argsort(counts[:, 0] / mass, kind="stable")
    excess = mass * counts[:, 0].sum() / mass.sum() - counts[:, 0]
    sums, masses = (np.append(0, values[order].cumsum()) for values in (excess, mass))
    n, starts = len(order), []
    best = gain(sums, masses)
    for run in range(1, groups):
        best, start = _extend(gain, best, sums, masses, run)
        starts.append(start)
    result, end = np.zeros(n, np.intp), n
    for run in range(groups - 1, 0, -1):
        result[order[starts[run - 1][end] : end]] = run
        end = starts[run - 1][end]
    return result


def _extend(
    gain: Callable[[Array, Array], Array], best: Array, sums: Array, masses: Array, runs: int
) -> tuple[Array, Array]:
    """From the best `runs` runs that end at each place, the best with one more, and its start."""
    n = len(best) - 1
    extended, start = np.full(n + 1, -np.inf), np.zeros(n + 1, np.int32)
    first_end, last_end, first, last = (np.array([v]) for v in (runs + 1, n, runs, n - 1))
    while len(first_end):
        end = (first_end + last_end) // 2
        lengths = np.minimum(last, end - 1) - first + 1
        offsets = lengths.cumsum() - lengths
        tried = np.arange(lengths.sum()) + np.repeat(first - offsets, lengths)
        ends = np.repeat(end, lengths)
        reached = best[tried] + gain(sums[ends] - sums[tried], masses[ends] - masses[tried])
        extended[end] = np.maximum.reduceat(reached, offsets)
        start[end] = chosen = np.minimum.reduceat(
            np.where(reached == extended[ends], tried, n), offsets
        )
        below = np.array([first_end, end - 1, first, chosen])
        above = np.array([end + 1, last_end, chosen, last])
        halves = np.hstack([below, above])
        first_end, last_end, first, last = halves[:, halves[0] <= halves[1]]
    return extended, start


class Progress(NamedTuple):
    """What a chain of runs has used up."""

    turns: int
    gap: int


def best_trending_runs(table: CountTable, limits: Limits) -> Iterator[Array | None]:
    """For 1, 2, 3 ... groups, the runs that keep the most tau within the limits, or None.

    Whether a run may follow another depends on both their rates, so a state is the last run itself:
    its start and its end. With the runs that end at each place sorted by rate, the best one that a
    new run may follow is a running maximum, and each further group costs the square of the levels.

    The missing level may join any run, whose rate then includes it, or stand outside the trend.
    """
    table, row = table.in_blocks(join_neighbours(table, RUN_BLOCKS))
    search = _Search(table, limits)
    return (None if groups is None else groups[row] for groups in search.run())


class _Search:
    """Every matrix is indexed [end, start], as in `run_gains`."""

    def __init__(self, table: CountTable, limits: Limits):
        assert limits.trend is not None
        self.table, self.limits, self.directions = table, limits, SHAPES[limits.trend]
        gaps = [NOT_YET, HERE, EARLIER] if table.missing else [NOT_YET]
        self.states = [Progress(*state) for state in product(range(len(self.directions)), gaps)]
        levels = run_columns(table)
        counts = np.column_stack([table.mass[:, limits.event], table.mass.sum(axis=1)])
        totals, sums = (running_totals(v[: table.in_sequence]) for v in (levels, counts))
        # Of every run, without the missing level and with it.
        self.gains, self.rates = [], []
        for has_gap in range(1 + table.missing):
            self.gains.append(
                run_gains(table, totals, levels[-1] * has_gap, limits.min_size, shortest=1)
            )
            within = sums[:, None] - sums + counts[-1] * has_gap
            self.rates.append(np.clip(ratio(within[..., 0], within[..., 1]), 0, 1))
        alone = run_gains(table, totals[:1], levels[-1], limits.min_size, shortest=0)
        self.alone = alone[0, 0] if table.missing else -np.inf
        self._orders: dict[tuple[bool, bool, int], tuple[Array, Array]] = {}

    def run(self) -> Iterator[Array | None]:
        """Add one run after another, and yield the best chain that covers all the levels."""
        is_first = np.arange(self.table.in_sequence + 1) == 0
        # best[k][state][end, start]: the most that k + 1 runs keep, if that is the last.
        best = [
            {
                state: np.where(is_first, self.gains[state.gap == HERE], -np.inf)
                for state in self.states
                if state.turns == 0 and state.gap != EARLIER
            }
        ]
        for count in range(1, min(self.limits.max_groups, len(self.table)) + 1):
            if count > 1:
                best.append(self._extended(best[-1]))
            covered = [s for s in best[-1] if s.gap != NOT_YET or not self.table.missing]
            endings = [(best[-1][state][-1].max(), count, state) for state in covered]
            if count > 1:  # or the missing level is a group of its own
                apart = [state for state in best[-2] if state.gap == NOT_YET]
                endings += [(best[-2][s][-1].max() + self.alone, count - 1, s) for s in apart]
            kept, runs, state = max(endings, key=lambda ending: ending[0])
            yield self._trace(best[:runs], state) if np.isfinite(kept) else None

    def _before(self, state: Progress, known: Iterable[Progress]) -> list[Progress]:
        return [s for s in known if s.turns <= state.turns and s.gap in _BEFORE[state.gap]]

    def _extended(self, best: dict[Progress, Array]) -> dict[Progress, Array]:
        extended = {}
        for state in self.states:
            kept = np.full_like(self.gains[0], -np.inf)
            for earlier in self._before(state, best):
                order, allowed = self._order(earlier, state)
                running = np.maximum.accumulate(np.take_along_axis(best[earlier], order, 1), axis=1)
                running = np.pad(running, ((0, 0), (1, 0)), constant_values=-np.inf)
                kept = np.maximum(kept, np.take_along_axis(running, allowed, 1).T)
            extended[state] = kept + self.gains[state.gap == HERE]
        return extended

    def _order(self, earlier: Progress, state: Progress) -> tuple[Array, Array]:
        """The runs that end at each place, by rate; and how many each run from there may follow."""
        key = (earlier.gap == HERE, state.gap == HERE, self.directions[state.turns])
        if key not in self._orders:
            before, after = key[2] * self.rates[key[0]], key[2] * self.rates[key[1]].T
            order = np.argsort(before, axis=1)
            rising = np.take_along_axis(before, order, 1)
            allowed = [
                np.searchsorted(*pair) for pair in zip(rising, after - LEAST_STEP, strict=True)
            ]
            self._orders[key] = order, np.array(allowed)
        return self._orders[key]

    def _trace(self, best: list[dict[Progress, Array]], state: Progress) -> Array:
        """Follow a chain back from its last run."""
        groups = np.full(len(self.table), len(best))
        end, start = self.table.in_sequence, int(best[-1][state][-1].argmax())
        for run in reversed(range(len(best))):
            groups[start:end] = run
            if state.gap == HERE:
                groups[-1] = run
            options = []
            for earlier in self._before(state, best[run - 1]) if run else ():
                order, allowed = self._order(earlier, state)
                if len(starts := order[start, : allowed[start, end]]):
                    kept = best[run - 1][earlier][start, starts]
                    options.append((kept.max(), earlier, int(starts[kept.argmax()])))
            if options:
                end, (_, state, start) = start, max(options)
        return groups


def has_false_order(codebook: AnyCodebook, table: CountTable) -> bool:
    """Whether a Categorical is marked as ordered, though its order means nothing.

    That is so if its levels zigzag. It is also so if they predict held-out rows clearly better
    apart than in three runs, and a level's neighbours say little more of it than all the others do.
    """
    if not codebook.ordered or codebook.binned or table.in_sequence < 4 or not table.variance:
        return False
    table = table.take(np.arange(table.in_sequence))
    if looks_like_codes(table):
        return True
    if _error_of_neighbours(table) <= MOST_NEIGHBOURS_ERROR:
        return False
    runs = next(best_runs(table, range(3, 4)))
    assert runs is not None
    apart, cut = (table.family.held_out_saving(t.tables())[0] for t in (table, table.grouped(runs)))
    return bool(apart - cut > max(LEAST_LOSS_OF_RUNS * apart, 2 * CODES_EVIDENCE * table.variance))


def _error_of_neighbours(table: CountTable) -> float:
    """The squared error of a level's two neighbours as its prediction, over that of all others."""
    padded, shares = np.pad(table.mass, ((1, 1), (0, 0))), shares_of(table.mass)
    neighbours, others = padded[:-2] + padded[2:], table.mass.sum(axis=0) - table.mass
    weights = 1 / (1 / table.mass.sum(axis=1) + 1 / neighbours.sum(axis=1))
    errors = [weights @ ((shares - shares_of(m)) ** 2).sum(axis=1) for m in (neighbours, others)]
    return float(ratio(*errors))


def looks_like_codes(table: CountTable) -> bool:
    """Whether the levels' shares zigzag along their order, as those of arbitrary codes do.

    With y the shares and v their sampling variance, (yᵢ - yᵢ₋₁)·(yᵢ - yᵢ₊₁) - vᵢ has a mean of 0
    or less along a monotone scale, and among codes that of |yᵢ - ȳ|² - vᵢ. Both are standardised
    and summed over the inner levels, less the sharpest turn, which a scale may have as its peak.
    The first sum must be significant, and over half of the second.
    """
    n = table.in_sequence
    if n < 4:  # with one peak allowed, fewer levels can show nothing
        return False
    table = table.take(np.arange(n))
    if n > RUN_BLOCKS:  # levels too small to judge one by one: do blocks of them predict as well?
        apart, joined = (
            table.family.held_out_saving(each.tables())[0]
            for each in (table, in_few_blocks(table)[0])
        )
        if apart > CODES_GAIN * joined + CODES_EVIDENCE * table.variance:
            return True
    y, v = shares_of(table.mass), table.sampling_variances
    own, before, after = slice(1, -1), slice(None, -2), slice(2, None)
    error = np.sqrt((v[own] + v[before]) * (v[own] + v[after]) + v[own] ** 2)
    turn = ratio(((y[own] - y[before]) * (y[own] - y[after])).sum(axis=1) - v[own], error)
    spread = ratio(((y[own] - table.prior) ** 2).sum(axis=1) - v[own], error)
    others = np.arange(n - 2) != turn.argmax()
    return bool(turn[others].sum() > max(CODES_EVIDENCE * np.sqrt(n - 3), spread[others].sum() / 2))
