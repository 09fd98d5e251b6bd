"""Ward's tree, for many sets of weighted points at once, in memory linear in the points.

Points are class shares, with the classes on the first axis. Joining two of them costs
exactly the tau that is lost, so the tree is the greedy way to keep the most tau.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pdcat._levels.codes import Array
from pdcat._measures.tables import ratio
from pdcat._sources.cells import sum_by


@dataclass(frozen=True, eq=False)
class Forest:
    """A tree for each owner of points, over a bounded number of leaves."""

    leaf: Array  # of each point, numbered through all the owners
    joins: Array  # steps × 2 × owners: the leaf that stays, and the one that joins it

    @classmethod
    def grow(cls, points: Array, mass: Array, owner: Array, most_leaves: int) -> Forest:
        """Build the trees. `owner` must be sorted."""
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
        joins = _agglomerate(
            centres.reshape(len(points), len(sizes), leaves), leaf_mass.reshape(-1, leaves)
        )
        return cls(leaf, joins + leaves * np.arange(len(sizes)))

    @property
    def leaves(self) -> int:
        """The number of leaves of each owner."""
        return len(self.joins) + 1

    def groups(self, count: int | Array) -> Array:
        """Cut at one count of groups, or one for each owner. Numbers within an owner have gaps."""
        steps, _, owners = self.joins.shape
        is_made = np.arange(steps)[:, None] < np.full(owners, self.leaves) - count
        home = np.arange(owners * self.leaves)
        home[self.joins[:, 1][is_made]] = self.joins[:, 0][is_made]
        for _ in range(steps.bit_length()):
            home = home[home]
        return home[self.leaf] % self.leaves

    def score_cuts(
        self, score: Callable[[Array, Array], Array], fitted: Array, held_out: Array, most: int
    ) -> Array:
        """The total score of the groups when there are 1 to `most` of them: cuts × owners.

        `score` takes the groups' sums of `fitted` and of `held_out`, both classes × groups.
        """
        steps, _, owners = self.joins.shape
        sums = sum_by(self.leaf, np.vstack([fitted, held_out]), owners * self.leaves)
        halves = np.empty((len(sums), *self.joins.shape))
        for step, join in enumerate(self.joins):
            halves[:, step] = sums.take(join, axis=1)
            sums[:, join[0]] += halves[:, step, 1]
        # From the root down, each further group undoes one join.
        root = sums[:, self.joins[-1, 0]] if steps else sums
        halves = halves[:, ::-1][:, : most - 1]

        def scored(groups: Array) -> Array:
            return score(*np.split(groups.reshape(len(sums), -1), 2)).reshape(groups.shape[1:])

        changes = scored(halves).sum(axis=1) - scored(halves.sum(axis=2))
        return np.vstack([scored(root), changes]).cumsum(axis=0)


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


def _agglomerate(centres: Array, mass: Array) -> Array:
    """Join the cheapest pair of every owner until one group is left; list the pairs."""
    owners, leaves = mass.shape
    every, joins = np.arange(owners), np.empty((leaves - 1, 2, owners), np.intp)
    lengths = (centres**2).sum(axis=0)
    products = centres.transpose(1, 2, 0) @ centres.transpose(1, 0, 2)
    distances = lengths[:, :, None] + lengths[:, None] - 2 * products
    cost = _cost(mass[:, :, None], mass[:, None], distances)
    cost[:, np.arange(leaves), np.arange(leaves)] = np.inf
    gone = np.zeros(mass.shape)
    for join in joins:
        join[:] = kept, joined = np.divmod(cost.reshape(owners, -1).argmin(axis=1), leaves)
        total = mass[every, kept] + mass[every, joined]
        pull = mass[every, joined] / (total + 1e-300)
        centre = centres[:, every, kept] * (1 - pull) + centres[:, every, joined] * pull
        centres[:, every, kept], mass[every, kept], gone[every, joined] = centre, total, np.inf
        offsets = centres - centre[:, :, None]
        row = _cost(total[:, None], mass, np.einsum("col,col->ol", offsets, offsets)) + gone
        row[every, kept] = np.inf
        cost[every, kept] = cost[every, :, kept] = row
        cost[every, joined] = cost[every, :, joined] = np.inf
    return joins


def _cost(mass: Array, other: Array, distance: Array) -> Array:
    """Ward's cost, except that an empty leaf goes first, to the nearest centre."""
    product = mass * other
    return np.where(product > 0, product / (mass + other + 1e-300) * distance, distance - 9)
