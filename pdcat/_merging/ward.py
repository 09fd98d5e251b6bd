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
        cls, points: Array, mass: Array, owner: Array, groups: range, most_leaves: int = 64
    ) -> Forest:
        """Build the trees and cut them at each number of `groups`. `owner` must be sorted."""
        sizes = np.bincount(owner)
        leaves = min(int(sizes.max()), most_leaves)
        leaf = owner * leaves + np.arange(len(owner)) - (np.cumsum(sizes) - sizes)[owner]
        crowded = sizes[owner] > leaves
        if crowded.any():
            leaf[crowded] = _halve(points[:, crowded], mass[crowded], owner[crowded], leaves)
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


def _halve(points: Array, mass: Array, owner: Array, leaves: int) -> Array:
    """Cut each owner's points in two, again and again, across the direction of most spread."""
    cell, cells = owner, int(owner.max()) + 1
    for _ in range(leaves.bit_length() - 1):
        centres = ratio(sum_by(cell, points * mass, cells), np.bincount(cell, mass, cells))
        offsets = points - centres[:, cell]
        along = offsets[0]
        if len(points) > 2:
            widest = sum_by(cell, offsets**2 * mass, cells).argmax(axis=0)
            along = offsets[widest[cell], np.arange(len(cell))]
            direction = sum_by(cell, offsets * (along * mass), cells)  # a step of power iteration
            along = (offsets * ratio(direction, np.abs(direction).sum(axis=0))[:, cell]).sum(axis=0)
        cell, cells = 2 * cell + (along > 1e-12), 2 * cells
    return cell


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
