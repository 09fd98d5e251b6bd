"""The limits that groups must keep, and how to bring groups within them."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from pdcat._levels.codes import Array
from pdcat._merging.count_table import CountTable, renumber, shares_of, sum_rows
from pdcat._stats.association import squared_distances

DEFAULT_GROUPS = 32  # more cannot be read, and seldom predict better
SOLVER_SECONDS = 10  # for the rare sizes that only an integer programme can share out


@dataclass(frozen=True)
class Limits:
    """How many groups there may be, the fewest rows in each, and how their rates may move."""

    max_groups: int
    min_size: int = 0
    trend: str | None = None  # of the event's rate along an ordered feature of two classes
    event: int = 1  # its place among them


def check_min_size(name: str, min_size: Any) -> None:
    """Refuse anything but None, a number of rows, or a share of them."""
    is_share = isinstance(min_size, float | np.floating) and 0 <= min_size < 1
    is_count = (
        isinstance(min_size, Integral) and not isinstance(min_size, bool) and int(min_size) >= 0
    )
    if not (min_size is None or is_share or is_count):
        raise ValueError(
            f"{name} must be a whole number of rows, or a share below 1; got {min_size!r}."
        )


def least_rows(min_size: float | None, rows: float) -> int:
    """`min_size` in rows. A share is rounded up, though not for a float's last digits."""
    size = min_size or 0
    return int(np.ceil(np.round(size * rows, 6) if size < 1 else size))


def fill_small_groups(counts: Array, groups: Array, sizes: Array, min_size: int) -> Array | None:
    """Bring every group up to `min_size` rows from the nearest levels; None if that fails."""
    groups, group_sizes = groups.copy(), np.bincount(groups, sizes)
    for small in np.flatnonzero(group_sizes < min_size):
        centre = shares_of(counts[groups == small].sum(axis=0, keepdims=True))
        for level in np.argsort(squared_distances(shares_of(counts), centre).ravel()):
            if group_sizes[small] >= min_size:
                break
            if group_sizes[groups[level]] - sizes[level] >= min_size:
                group_sizes[groups[level]] -= sizes[level]
                group_sizes[small] += sizes[level]
                groups[level] = small
        if group_sizes[small] < min_size:
            return None
    return groups


def cover(sizes: Array, count: int, min_size: int) -> Array | None:
    """Any `count` groups of `min_size` rows or more: bin covering, as an integer programme."""
    from scipy import optimize, sparse

    kinds, kind_of, levels = np.unique(
        np.minimum(sizes, min_size), return_inverse=True, return_counts=True
    )
    if kinds @ levels < count * min_size:
        return None
    all_placed = sparse.kron(sparse.eye(len(kinds)), np.ones((1, count)))
    group_sizes = sparse.kron(kinds[None], sparse.eye(count))
    solution = optimize.milp(
        np.zeros(len(kinds) * count),
        integrality=1,
        constraints=[(all_placed, levels, levels), (group_sizes, min_size, np.inf)],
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
        host = int(hosts[np.argmin(table.family.joining_cost(sums[hosts].T, sums[[small]].T))])
        if host >= in_sequence > small:  # the pair takes the place of the one in the sequence
            small, host = host, small
            alive[[small, host]] = False, True
        sums[host] += sums[small]
        sizes[host] += sizes[small]
        home[home == small] = host
    return home[groups]
