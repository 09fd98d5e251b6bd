"""The best cuts of a sequence of levels into runs, by dynamic programming (Fisher 1958)."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from pdcat._levels.codes import Array
from pdcat._merging.table import CountTable, sum_rows

EXACT_LEVELS = 1_000  # runs are exact up to here, with a table of 8 MB
RUN_BLOCKS = 256  # a slower search takes up to so many levels: all are quadratic in them
RUN_CELLS = 2_000_000  # and fewer with many classes, so that all runs × classes stay within this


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
    places = len(choices[0][0])
    runs, end, used = np.zeros(places, np.intp), places - 1, int(missing)
    for run in reversed(range(len(choices))):
        used_before, start = divmod(choices[run][used].item(end), places)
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
