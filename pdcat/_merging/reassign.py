"""Improve a grouping by moving levels, and make its groups large enough."""

from __future__ import annotations

import numpy as np

from pdcat._levels.codes import Array, blocks
from pdcat._measures.distance import squared_distances
from pdcat._measures.tables import ratio
from pdcat._merging.table import CountTable, renumber, sum_rows

MOST_ROUNDS = 100
SOLVER_SECONDS = 10


def _centres(counts: Array) -> Array:
    return ratio(counts, counts.sum(axis=1, keepdims=True))


def _kept(counts: Array, groups: Array) -> float:
    """The part of tau's numerator that depends on the groups."""
    sums = sum_rows(counts, groups)
    return float((sums * _centres(sums)).sum() / counts.sum())


def _move_costs(counts: Array, groups: Array, sums: Array) -> Array:
    """What moving each level alone to each group would lose: levels × groups."""
    mass, group_mass, every = counts.sum(axis=1), sums.sum(axis=1), np.arange(len(counts))
    distances = squared_distances(_centres(counts), _centres(sums))
    leaving = ratio(mass * group_mass[groups], group_mass[groups] - mass) * distances[every, groups]
    costs = ratio(np.outer(mass, group_mass), mass[:, None] + group_mass) * distances
    costs -= leaving[:, None]
    costs[every, groups] = np.inf
    return costs


def reassign(counts: Array, groups: Array, sizes: Array, min_size: float = 0) -> Array:
    """Move levels for as long as tau rises. No group is emptied or left under `min_size` rows."""
    count, least = int(groups.max()) + 1, max(min_size, 1e-9)
    kept = _kept(counts, groups)
    for _ in range(MOST_ROUNDS):
        sums = sum_rows(counts, groups)
        target, cost = np.zeros_like(groups), np.zeros(len(groups))
        for levels in blocks(len(groups), 2**20 // count):
            costs = _move_costs(counts[levels], groups[levels], sums)
            target[levels], cost[levels] = costs.argmin(axis=1), costs.min(axis=1)
        can_leave = np.bincount(groups, sizes)[groups] - sizes >= least
        movers = np.flatnonzero((cost < -1e-12 * counts.sum()) & can_leave)
        movers = movers[np.argsort(cost[movers])]
        while len(movers):
            # Moves can clash, so fall back on ever fewer; the best one alone always gains.
            trial = groups.copy()
            trial[movers] = target[movers]
            if np.bincount(trial, sizes, count).min() >= least and _kept(counts, trial) > kept:
                groups, kept = trial, _kept(counts, trial)
                break
            movers = movers[: len(movers) // 2]
        else:
            break
    return groups


def fill_small_groups(counts: Array, groups: Array, sizes: Array, min_size: int) -> Array | None:
    """Bring every group up to `min_size` rows, keeping their number; None if that cannot be."""
    groups, group_sizes = groups.copy(), np.bincount(groups, sizes)
    for small in np.flatnonzero(group_sizes < min_size):
        centre = _centres(counts[groups == small].sum(axis=0, keepdims=True))
        for level in np.argsort(squared_distances(_centres(counts), centre).ravel()):
            if group_sizes[small] >= min_size:
                break
            if group_sizes[groups[level]] - sizes[level] >= min_size:
                group_sizes[groups[level]] -= sizes[level]
                group_sizes[small] += sizes[level]
                groups[level] = small
        if group_sizes[small] < min_size:
            return _cover(sizes, len(group_sizes), min_size)
    return groups


def _cover(sizes: Array, count: int, min_size: int) -> Array | None:
    """Any `count` groups of `min_size` rows or more: bin covering, as an integer programme."""
    from scipy import optimize, sparse

    kinds, kind_of, stock = np.unique(
        np.minimum(sizes, min_size), return_inverse=True, return_counts=True
    )
    if kinds @ stock < count * min_size:
        return None
    all_placed = sparse.kron(sparse.eye(len(kinds)), np.ones((1, count)))
    group_sizes = sparse.kron(kinds[None], sparse.eye(count))
    solution = optimize.milp(
        np.zeros(len(kinds) * count),
        integrality=1,
        constraints=[(all_placed, stock, stock), (group_sizes, min_size, np.inf)],
        options={"time_limit": SOLVER_SECONDS},
    ).x
    if solution is None:
        return None
    groups = np.empty(len(sizes), np.intp)
    slots = np.tile(np.arange(count), len(kinds))
    groups[np.argsort(kind_of, kind="stable")] = np.repeat(slots, np.rint(solution).astype(int))
    return groups


def absorb_small_groups(table: CountTable, groups: Array, min_size: int) -> Array:
    """Join each group under `min_size` rows, smallest first, to the one that costs least tau."""
    groups = renumber(groups)
    sums, sizes = sum_rows(table.mass, groups), np.bincount(groups, table.sizes)
    alive, home = np.ones(len(sums), bool), np.arange(len(sums))
    in_sequence = int(groups[: table.in_sequence].max(initial=0)) + 1 if table.ordered else 0
    while alive.sum() > 1:
        small = int(np.where(alive, sizes, np.inf).argmin())
        if sizes[small] >= min_size:
            break
        alive[small] = False
        hosts = np.flatnonzero(alive)
        if small < in_sequence:  # its neighbours, or the missing level if that stands alone
            after = np.searchsorted(hosts, small)
            hosts = np.union1d(hosts[max(after - 1, 0) : after + 1], hosts[hosts >= in_sequence])
        mass = sums[hosts].sum(axis=1)
        distances = squared_distances(_centres(sums[[small]]), _centres(sums[hosts]))[0]
        host = hosts[np.argmin(mass / (mass + sums[small].sum()) * distances)]
        if host >= in_sequence > small:  # the pair takes the place of the one in the sequence
            small, host = host, small
            alive[[small, host]] = False, True
        sums[host] += sums[small]
        sizes[host] += sizes[small]
        home[home == small] = host
    return home[groups]
