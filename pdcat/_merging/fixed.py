"""Merge into a given number of groups."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdcat._levels.codes import Array
from pdcat._merging.reassign import fill_small_groups, reassign
from pdcat._merging.runs import best_binary_groups, best_runs
from pdcat._merging.table import CountTable, renumber
from pdcat._merging.ward import Forest

MOST_GROUPS = 1_000
WARD_LEAVES = 1_024


def best_groups(table: CountTable, count: int, min_size: int = 0) -> Array:
    """The `count` groups that keep the most tau; a feature with fewer levels keeps them all."""
    count = min(count, len(table))
    if count == len(table) and table.sizes.min() >= min_size:
        return np.arange(count)
    if count > MOST_GROUPS:
        raise ValueError(
            f"groups can be {MOST_GROUPS:,} at most; got {count:,} for {table.name!r}."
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
        start = ward_groups(counts, count)
    if groups is None:
        groups = fill_small_groups(counts, start, sizes, min_size)
    return None if groups is None else reassign(counts, groups, sizes, min_size)


def ward_groups(counts: Array, count: int) -> Array:
    """Cut Ward's tree into exactly `count` groups."""
    mass, owner = counts.sum(axis=1), np.zeros(len(counts), np.intp)
    groups = renumber(Forest.grow(counts.T / mass, mass, owner, WARD_LEAVES).groups(count))
    # Levels with equal shares can share a leaf, and leave fewer leaves than groups.
    followers = np.setdiff1d(np.arange(len(groups)), np.unique(groups, return_index=True)[1])
    spare = np.arange(groups.max() + 1, count)
    groups[followers[: len(spare)]] = spare
    return groups
