"""The groups of a count table that keep the most tau within some limits.

Ordered levels, and unordered ones of two classes, are cut by dynamic programming. Unordered levels
of more classes are cut from Ward's tree.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pdcat._levels.codes import Array
from pdcat._merging.constraints import Limits, cover, fill_small_groups
from pdcat._merging.count_table import CountTable, renumber, shares_of, sum_rows
from pdcat._merging.runs import (
    EXACT_LEVELS,
    RUN_BLOCKS,
    best_binary_groups,
    best_runs,
    best_trending_runs,
)
from pdcat._merging.ward import WARD_LEAVES, Forest, mean_loss, reassign
from pdcat._stats.association import gini_reliability
from pdcat._stats.tables import Tables

MOST_FIXED_GROUPS = 1_000
MOST_SEGMENTS = 256
FIXED_LEAVES = 1_024  # enough for the most groups allowed
CLEAR_GAIN = 10  # row variances that a turn in a trend, or a larger pool, must gain to be taken


def best_cuts(table: CountTable, limits: Limits) -> Iterable[Array | None]:
    """For 1, 2, 3 ... groups, those that keep the most tau; None where the limits allow none.

    Each is found only when asked for. `reassign` may still improve those of unordered levels.
    """
    counts = range(1, min(limits.max_groups, len(table)) + 1)
    if limits.trend == "monotone":
        both = (best_cuts(table, replace(limits, trend=trend)) for trend in ("rising", "falling"))
        return (_highest_tau(table, pair) for pair in zip(*both, strict=True))
    if limits.trend is not None and table.in_sequence:
        return best_trending_runs(table, limits)
    if table.ordered:
        return best_runs(table, counts, limits.min_size)
    if len(table.classes) == 2:
        return _runs_of_shares(table, counts, limits.min_size, RUN_BLOCKS)
    counts = counts[: int(table.sizes.sum() // max(limits.min_size, 1))]
    starts = _ward_cuts(table.mass, counts, max(WARD_LEAVES, min(len(counts), MOST_SEGMENTS)))
    return (fill_small_groups(table.mass, start, table.sizes, limits.min_size) for start in starts)


def least_penalised(
    cuts: Iterable[Array | None], loss: Callable[[Array], float], penalty: float, levels: int
) -> Array:
    """Of the `best_cuts` of so many levels, the one of least loss + penalty × groups.

    No cut loses less than the unmerged levels do, and that bound ends the search early.
    """
    best, least, unmerged = np.zeros(levels, np.intp), np.inf, loss(np.arange(levels))
    for groups in (groups for groups in cuts if groups is not None):
        charge = penalty * groups.max()
        if unmerged + charge >= least:
            break
        if (cost := loss(groups) + charge) < least:
            best, least = groups, cost
    return best


def best_shape(
    cut: Callable[[Limits], Array], limits: Limits, loss: Callable[[Array], float], variance: float
) -> Array:
    """Cut within the limits. Under ``trend="auto"``, take a turn only if it clearly gains."""
    if limits.trend != "auto":
        return cut(limits)
    cuts = [cut(replace(limits, trend=trend)) for trend in ("monotone", "peak", "valley")]
    return cuts[clearly_best([loss(groups) for groups in cuts], variance)]


def clearly_best(losses: Sequence[float], variance: float) -> int:
    """The position of the first loss, unless another is clearly less, given one row's variance."""
    first, *others = losses
    return int(np.argmin([first, *(loss + CLEAR_GAIN * variance for loss in others)]))


def best_groups(table: CountTable, limits: Limits) -> Array:
    """As many groups as allowed, to keep the most tau. Only a trend may leave fewer."""
    count, min_size = min(limits.max_groups, len(table)), limits.min_size
    if count == len(table) and table.sizes.min() >= min_size and limits.trend is None:
        return np.arange(count)
    if count > MOST_FIXED_GROUPS:
        raise ValueError(
            f"groups can be {MOST_FIXED_GROUPS:,} at most; got {count:,} for {table.name!r}."
        )
    groups = None
    if limits.trend is not None:
        groups = _highest_tau(table, best_cuts(table, limits))
    elif count * min_size <= table.sizes.sum():
        groups = (_runs if table.ordered else _sets)(table, count, min_size)
    if groups is None:
        raise ValueError(
            f"Found no way to split {table.name!r} into groups={count} of min_size={min_size} "
            f"rows each: it has {table.sizes.sum():,.0f} rows in {len(table):,} levels. "
            "Lower groups or min_size, or pass max_groups= to take as many as fit."
        )
    return groups


def best_groups_of_each_number(table: CountTable, most: int) -> list[Array]:
    """`best_groups` for 1, 2, 3 ... groups, sharing the work where one search finds them all."""
    counts = range(1, min(most, len(table)) + 1)
    if table.ordered:
        return [runs for runs in best_runs(table, counts) if runs is not None]
    if len(table.classes) == 2:
        return [best_groups(table, Limits(count)) for count in counts]
    starts = _ward_cuts(table.mass, counts, FIXED_LEAVES)
    return [reassign(table, start) for start in starts]


def _highest_tau(table: CountTable, cuts: Iterable[Array | None]) -> Array | None:
    found = (groups for groups in cuts if groups is not None)
    return min(found, key=lambda groups: mean_loss(table, groups), default=None)


def _runs(table: CountTable, count: int, min_size: int) -> Array | None:
    return next(best_runs(table, range(count, count + 1), min_size))


def _sets(table: CountTable, count: int, min_size: int) -> Array | None:
    counts, sizes, only = table.mass, table.sizes, range(count, count + 1)
    groups = None
    if counts.shape[1] <= 2:
        start = best_binary_groups(table, count)
        if np.bincount(start, sizes).min() >= min_size:
            return start
        [groups] = _runs_of_shares(table, only, min_size, EXACT_LEVELS)
    else:
        [start] = _ward_cuts(counts, only, FIXED_LEAVES)
    if groups is None:
        groups = fill_small_groups(counts, start, sizes, min_size)
    if groups is None:
        groups = cover(sizes, count, min_size)
    return None if groups is None else reassign(table, groups, min_size)


def _runs_of_shares(
    table: CountTable, counts: range, min_size: int, most_levels: int
) -> Iterator[Array | None]:
    """For two classes, the best groups are runs in the order of the shares (Fisher 1958)."""
    rank = np.argsort(shares_of(table.mass)[:, 0], kind="stable").argsort()
    cuts = best_runs(table.grouped(rank), counts, min_size, most_levels)
    return (None if runs is None else runs[rank] for runs in cuts)


def _ward_cuts(counts: Array, sizes: range, leaves: int) -> Iterator[Array]:
    """Cut Ward's tree into exactly so many groups, for each number in turn."""
    mass, tree = counts.sum(axis=1), np.zeros(len(counts), np.intp)
    forest = Forest.grow(counts.T / mass, mass, tree, leaves)
    for count in sizes:
        groups = renumber(forest.groups(count))
        # Levels with equal shares can share a leaf, and leave fewer leaves than groups.
        if len(spare := np.arange(groups.max() + 1, count)):
            followers = np.delete(np.arange(len(groups)), np.unique(groups, return_index=True)[1])
            groups[followers[: len(spare)]] = spare
        yield groups


def finest_within(ceiling: float, counts: Array, sums: Array) -> Array:
    """The finest cut of the groups' tree whose E(Gini) is within the ceiling."""
    mass = sums.sum(axis=0)
    forest = Forest.grow(sums / mass, mass, np.zeros(len(mass), np.intp), MOST_SEGMENTS)
    # Merging never raises E(Gini), so the cuts are in order.
    cuts = range(1, forest.leaves + 1)
    count = bisect_right(cuts, ceiling, key=lambda k: gini_of(sum_rows(counts, forest.groups(k))))
    return np.unique(forest.groups(max(count, 1)), return_inverse=True)[1]


def gini_of(counts: Array) -> float:
    """E(Gini) of a table of groups × classes."""
    return float(gini_reliability(Tables.of_array(counts[None]))[0])
