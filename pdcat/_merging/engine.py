"""The one engine from counts to groups.

It takes what to merge, a criterion and limits as values. Held-out rows choose the number of groups
in `groups_that_hold`; the caller chooses it in `best_groups`, or caps E(Gini) in `finest_within`.
"""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pdcat._levels.codes import Array
from pdcat._merging.constraints import Limits, fill_small_groups
from pdcat._merging.runs import best_binary_groups, best_runs
from pdcat._merging.settings import FIXED_LEAVES, GROUP_PRICE, SURE_GROUP
from pdcat._merging.table import CountTable, renumber, sum_rows
from pdcat._merging.ward import Forest, reassign
from pdcat._stats.criteria import Criterion
from pdcat._stats.measures import gini_reliability
from pdcat._stats.tables import Tables, ratio

MOST_FIXED_GROUPS = 1_000
MOST_SEGMENTS = 256


@dataclass(frozen=True, eq=False)
class Items:
    """The levels of one table, or of many, to merge into sets. Classes are on the first axis."""

    shares: Array  # estimated class shares, by which two items count as alike
    fitted: Array  # counts whose sums give a group its predicted shares
    held_out: Array  # counts of the rows that judge those predictions
    table: Array  # the number of each item's table, rising


def groups_that_hold(
    items: Items,
    criterion: Criterion,
    limits: Limits,
    leaves: int,
    tolerance: float,
    copies: int,
    group_share: float = 0,
) -> tuple[Array, Array]:
    """Cut each table's Ward tree where held-out rows say; return the groups and their errors.

    Each run of `copies` tables is one problem, fitted on different folds, and gets one number of
    groups. `tolerance` and `group_share` are as for `fewest_groups`.
    """
    forest = Forest.grow(items.shares, items.fitted.sum(axis=0), items.table, leaves)

    def error(fitted: Array, held_out: Array) -> Array:
        return criterion.error(ratio(fitted, fitted.sum(axis=0)), held_out)

    errors = forest.score_cuts(error, items.fitted, items.held_out, limits.max_groups)
    errors = np.maximum(errors, 0).reshape(len(errors), -1, copies).sum(axis=2)
    prior = ratio(items.held_out.sum(axis=1), items.held_out.sum())
    row_error = criterion.error(prior, prior)
    counts = np.array([fewest_groups(own, row_error, tolerance, group_share) for own in errors.T])
    return forest.groups(counts.repeat(copies)), errors[counts - 1, np.arange(len(counts))]


def fewest_groups(errors: Array, row_error: Any, tolerance: float, group_share: float = 0) -> int:
    """The fewest groups that do about as well as any, given the errors of 1, 2, 3 ... groups.

    Each group must save `group_share` of the whole gain, unless its saving is beyond doubt. Then
    the share `tolerance` of what is left is given up for fewer groups.
    """
    left = float(ratio(errors.min(), errors[0]))
    price = min(group_share * (errors[0] - errors.min()), SURE_GROUP * row_error * left)
    net = errors[0] - errors - max(price, GROUP_PRICE * row_error) * np.arange(len(errors))
    # Near a perfect fit, a small difference between groups is much of what is left to predict.
    tolerance *= left
    return int(np.argmax(net >= net.max() - tolerance * abs(net.max()))) + 1


def best_groups(table: CountTable, limits: Limits) -> Array:
    """As many groups as allowed, to keep the most tau; with fewer levels, each stays apart."""
    count, min_size = min(limits.max_groups, len(table)), limits.min_size
    if count == len(table) and table.sizes.min() >= min_size:
        return np.arange(count)
    if count > MOST_FIXED_GROUPS:
        raise ValueError(
            f"groups can be {MOST_FIXED_GROUPS:,} at most; got {count:,} for {table.name!r}."
        )
    groups = None
    if count * min_size <= table.sizes.sum():
        groups = (_runs if table.ordered else _sets)(table, count, min_size)
    if groups is None:
        raise ValueError(
            f"Found no way to split {table.name!r} into groups={count} of min_size={min_size} "
            f"rows each: it has {table.sizes.sum():,.0f} rows in {len(table):,} levels. "
            "Lower groups or min_size."
        )
    return groups


def _runs(table: CountTable, count: int, min_size: int) -> Array | None:
    return best_runs(table, range(count, count + 1), min_size)[0]


def _sets(table: CountTable, count: int, min_size: int) -> Array | None:
    counts, sizes = table.mass, table.sizes
    groups: Array | None = None
    if counts.shape[1] <= 2:
        start = best_binary_groups(counts, count)
        if np.bincount(start, sizes).min() >= min_size:
            return start
        order = np.argsort(counts[:, 0] / counts.sum(axis=1), kind="stable")
        runs = _runs(replace(table.take(order), missing=False), count, min_size)
        groups = None if runs is None else runs[np.argsort(order)]
    else:
        start = _ward_groups(counts, count)
    if groups is None:
        groups = fill_small_groups(counts, start, sizes, min_size)
    return None if groups is None else reassign(counts, groups, sizes, min_size)


def _ward_groups(counts: Array, count: int) -> Array:
    """Cut Ward's tree into exactly `count` groups."""
    mass, tree = counts.sum(axis=1), np.zeros(len(counts), np.intp)
    groups = renumber(Forest.grow(counts.T / mass, mass, tree, FIXED_LEAVES).groups(count))
    # Levels with equal shares can share a leaf, and leave fewer leaves than groups.
    followers = np.setdiff1d(np.arange(len(groups)), np.unique(groups, return_index=True)[1])
    spare = np.arange(groups.max() + 1, count)
    groups[followers[: len(spare)]] = spare
    return groups


def finest_within(ceiling: float, counts: Array, sums: Array) -> Array:
    """The finest cut of the groups' tree whose E(Gini) is within the ceiling."""
    mass = sums.sum(axis=0)
    forest = Forest.grow(sums / mass, mass, np.zeros(len(mass), np.intp), MOST_SEGMENTS)
    # Merging never raises E(Gini), so the cuts are in order.
    cuts = range(1, forest.leaves + 1)
    count = bisect_right(cuts, ceiling, key=lambda k: _gini(sum_rows(counts, forest.groups(k))))
    return np.unique(forest.groups(max(count, 1)), return_inverse=True)[1]


def _gini(counts: Array) -> float:
    return float(gini_reliability(Tables.of_array(counts[None]))[0])
