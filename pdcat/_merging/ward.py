"""Ward's tree, for many sets of weighted points at once, in memory linear in the points.

Points are class shares, with the classes on the first axis. Joining two of them costs
exactly the tau that is lost, so the tree is the greedy way to keep the most tau.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pdcat._levels.codes import Array
from pdcat._measures.tables import ratio
from pdcat._sources.cells import sum_by


@dataclass(frozen=True, eq=False)
class Forest:
    """A tree for each owner of points, over a bounded number of leaves."""

    leaf: Array  # of each point, numbered through all the owners
    cuts: Array  # cuts × owners × leaves: the group of each leaf

    @classmethod
    def grow(
        cls, points: Array, mass: Array, owner: Array, groups: range, most_leaves: int
    ) -> Forest:
        """Build the trees and cut them at each number of `groups`. `owner` must be sorted."""
        sizes = np.bincount(owner)
        leaves = min(int(sizes.max()), most_leaves)
        leaf = np.arange(len(owner)) - (np.cumsum(sizes) - sizes)[owner]
        if (crowded := np.flatnonzero(sizes[owner] > leaves)).size:
            leaf[crowded] = _gather(
                points.take(crowded, axis=1), mass[crowded], sizes[sizes > leaves], leaves
            )
        leaf += owner * leaves
        leaf_mass = np.bincount(leaf, mass, len(sizes) * leaves)
        centres = ratio(sum_by(leaf, points * mass, len(leaf_mass)), leaf_mass)
        cuts = _agglomerate(
            centres.T.reshape(len(sizes), leaves, -1), leaf_mass.reshape(-1, leaves)
        )
        return cls(leaf, np.array([cuts[max(leaves - k, 0)] for k in groups]))

    def groups(self, cut: int) -> Array:
        """The group of every point in one cut, numbered within its owner and with gaps."""
        return self.cuts[cut].ravel()[self.leaf]

    def sum_groups(self, values: Array) -> Array:
        """Sum rows × points within the groups of every cut: rows × cuts × owners × leaves."""
        cuts, owners, leaves = self.cuts.shape
        by_leaf = sum_by(self.leaf, values, owners * leaves)
        group = self.cuts + leaves * np.arange(cuts * owners).reshape(cuts, owners, 1)
        sums = sum_by(group.ravel(), np.tile(by_leaf, cuts), group.size)
        return sums.reshape(-1, *self.cuts.shape)


def _gather(points: Array, mass: Array, sizes: Array, leaves: int) -> Array:
    """Gather each owner's run of points into leaves, around the points that would lose most.

    The first seed is the heaviest point. Each next one is the point with the largest mass times
    squared distance from its nearest seed.
    """
    starts, lengths = np.cumsum(sizes) - sizes, (points**2).sum(axis=0)
    leaf, nearest = np.zeros(len(mass), np.intp), np.full(len(mass), 4.0)
    for number in range(leaves):
        loss = mass * nearest
        largest = np.maximum.reduceat(loss, starts)
        if not largest.any():
            break
        tied = np.flatnonzero(loss >= (largest * (1 - 1e-9)).repeat(sizes))
        seeds = tied[np.searchsorted(tied, starts)]
        distance = np.einsum("cn,cn->n", points, (-2 * points[:, seeds]).repeat(sizes, axis=1))
        distance += lengths + lengths[seeds].repeat(sizes)
        closer = np.flatnonzero(distance < nearest - 1e-14)
        leaf[closer], nearest[closer] = number, distance[closer] * (distance[closer] > 1e-14)
    return leaf


def _agglomerate(centres: Array, mass: Array) -> list[Array]:
    """Join the cheapest pair of every owner until one group is left; list the groups on the way."""
    owners, leaves = mass.shape
    every, group = np.arange(owners), np.tile(np.arange(leaves), (owners, 1))
    lengths = (centres**2).sum(axis=2)
    distances = lengths[:, :, None] + lengths[:, None] - 2 * centres @ centres.swapaxes(1, 2)
    cost = _cost(mass[:, :, None], mass[:, None], distances)
    cost[:, np.arange(leaves), np.arange(leaves)] = np.inf
    gone, history = np.zeros(mass.shape), [group]
    for _ in range(leaves - 1):
        kept, joined = np.divmod(cost.reshape(owners, -1).argmin(axis=1), leaves)
        total = mass[every, kept] + mass[every, joined]
        pull = ratio(mass[every, joined], total)[:, None]
        centre = centres[every, kept] * (1 - pull) + centres[every, joined] * pull
        centres[every, kept], mass[every, kept], gone[every, joined] = centre, total, np.inf
        offsets = centres - centre[:, None]
        row = _cost(total[:, None], mass, np.einsum("olc,olc->ol", offsets, offsets)) + gone
        row[every, kept] = np.inf
        cost[every, kept] = cost[every, :, kept] = row
        cost[every, joined] = cost[every, :, joined] = np.inf
        group = np.where(group == joined[:, None], kept[:, None], group)
        history.append(group)
    return history


def _cost(mass: Array, other: Array, distance: Array) -> Array:
    """Ward's cost, except that an empty leaf goes first, to the nearest centre."""
    product = mass * other
    return np.where(product > 0, product / (mass + other + 1e-300) * distance, distance - 9)
