"""Sets of alike levels: Ward's (1963) tree, many at once, and moves that improve a cut.

Points are class shares, with the classes on the first axis. Joining two of them costs
exactly the tau that is lost, so the tree is the greedy way to keep the most tau.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pdcat._levels.codes import Array, blocks
from pdcat._merging.count_table import CountTable, shares_of, sum_rows
from pdcat._stats.association import squared_distances
from pdcat._stats.criteria import ward_cost
from pdcat._stats.families import Family
from pdcat._stats.tables import ratio
from pdcat._stats.tally import sum_by

WARD_LEAVES = 64  # unless many groups need more: the cost of a tree is cubic in its leaves
MOST_MOVES = 100  # rounds of moving levels: a bound on the worst case, as they settle far sooner
_FAR = 9.0  # above the squared distance between any two of a family's points
_ROUNDING = 1e-14  # squared distances below this are those of equal points


@dataclass(frozen=True, eq=False)
class Forest:
    """A tree for each set of points, over a bounded number of leaves."""

    leaf: Array  # of each point, numbered through all the trees
    joins: Array  # steps × 2 × trees: the leaf that stays, and the one that joins it

    @classmethod
    def grow(cls, points: Array, mass: Array, tree: Array, most_leaves: int) -> Forest:
        """Build the trees. `tree` says whose each point is, and must be sorted."""
        # The points of a rate may all lie near 0. A power of two scales them up exactly.
        _, exponent = np.frexp(np.linalg.norm(points, axis=0).max())
        points = np.ldexp(points, max(-int(exponent), 0))
        sizes = np.bincount(tree)
        leaves = min(int(sizes.max()), most_leaves)
        leaf = np.arange(len(tree)) - (np.cumsum(sizes) - sizes)[tree]
        if (crowded := np.flatnonzero(sizes[tree] > leaves)).size:
            leaf[crowded] = _gather(
                points.take(crowded, axis=1), mass[crowded], sizes[sizes > leaves], leaves
            )
        leaf += tree * leaves
        leaf_mass = np.bincount(leaf, mass, len(sizes) * leaves)
        centres = ratio(sum_by(leaf, points * mass, len(leaf_mass)), leaf_mass)
        joins = _agglomerate(
            centres.reshape(len(points), len(sizes), leaves), leaf_mass.reshape(-1, leaves)
        )
        return cls(leaf, joins + leaves * np.arange(len(sizes)))

    @property
    def leaves(self) -> int:
        """The number of leaves of each tree."""
        return len(self.joins) + 1

    def groups(self, count: int | Array) -> Array:
        """Cut at one count of groups, or one for each tree. Numbers within a tree have gaps."""
        steps, _, trees = self.joins.shape
        is_made = np.arange(steps)[:, None] < np.full(trees, self.leaves) - count
        home = np.arange(trees * self.leaves)
        home[self.joins[:, 1][is_made]] = self.joins[:, 0][is_made]
        for _ in range(steps.bit_length()):
            home = home[home]
        return home[self.leaf] % self.leaves

    def score_cuts(
        self, score: Callable[[Array, Array], Array], fitted: Array, held_out: Array, most: int
    ) -> Array:
        """The total score of the groups when there are 1 to `most` of them: cuts × trees.

        `score` takes the groups' sums of `fitted` and of `held_out`, both classes × groups.
        """
        steps, _, trees = self.joins.shape
        sums = sum_by(self.leaf, np.vstack([fitted, held_out]), trees * self.leaves)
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
    """Gather each tree's run of points into leaves, around the points that would lose most.

    The first seed is the heaviest point. Each next one is the point with the largest mass times
    squared distance from its nearest seed.
    """
    starts, lengths = np.cumsum(sizes) - sizes, (points**2).sum(axis=0)
    leaf, nearest = np.zeros(len(mass), np.intp), np.full(len(mass), _FAR)
    for number in range(leaves):
        loss = mass * nearest
        largest = np.maximum.reduceat(loss, starts)
        if not largest.any():
            break
        tied = np.flatnonzero(loss >= (largest * (1 - 1e-9)).repeat(sizes))
        seeds = tied[np.searchsorted(tied, starts)]
        if len(sizes) == 1:  # one product, which matters with many classes
            distance = -2 * points[:, seeds[0]] @ points
        else:
            distance = np.einsum("cn,cn->n", points, (-2 * points[:, seeds]).repeat(sizes, axis=1))
        distance += lengths + lengths[seeds].repeat(sizes)
        closer = np.flatnonzero(distance < nearest - _ROUNDING)
        leaf[closer], nearest[closer] = number, distance[closer] * (distance[closer] > _ROUNDING)
    return leaf


def _agglomerate(centres: Array, mass: Array) -> Array:
    """Join the cheapest pair of every tree until one group is left; list the pairs."""
    trees, leaves = mass.shape
    every, joins = np.arange(trees), np.empty((leaves - 1, 2, trees), np.intp)
    lengths = (centres**2).sum(axis=0)
    products = centres.transpose(1, 2, 0) @ centres.transpose(1, 0, 2)
    distances = lengths[:, :, None] + lengths[:, None] - 2 * products
    cost = _cost(mass[:, :, None], mass[:, None], distances)
    cost[:, np.arange(leaves), np.arange(leaves)] = np.inf
    gone = np.zeros(mass.shape)
    for join in joins:
        join[:] = stays, joined = np.divmod(cost.reshape(trees, -1).argmin(axis=1), leaves)
        total = mass[every, stays] + mass[every, joined]
        pull = mass[every, joined] / (total + 1e-300)
        centre = centres[:, every, stays] * (1 - pull) + centres[:, every, joined] * pull
        centres[:, every, stays], mass[every, stays], gone[every, joined] = centre, total, np.inf
        offsets = centres - centre[:, :, None]
        row = _cost(total[:, None], mass, np.einsum("col,col->ol", offsets, offsets)) + gone
        row[every, stays] = np.inf
        cost[every, stays] = cost[every, :, stays] = row
        cost[every, joined] = cost[every, :, joined] = np.inf
    return joins


def _cost(mass: Array, other: Array, distance: Array) -> Array:
    """Ward's cost, except that an empty leaf goes first, to the nearest centre."""
    return np.where(mass * other > 0, ward_cost(mass, other, distance), distance - _FAR)


def mean_loss(table: CountTable, groups: Array) -> float:
    """The loss of a row that its group's shares predict: the part of tau that depends on them."""
    sums = sum_rows(table.mass, groups)
    return float(table.family.criterion.error(shares_of(sums).T, sums.T).sum() / sums.sum())


def _move_costs(family: Family, counts: Array, groups: Array, sums: Array) -> Array:
    """What moving each level alone to each group would lose: levels × groups."""
    mass, group_mass, every = counts.sum(axis=1), sums.sum(axis=1), np.arange(len(counts))
    distances = squared_distances(*(family.points(shares_of(each).T).T for each in (counts, sums)))
    leaving = ratio(mass * group_mass[groups], group_mass[groups] - mass) * distances[every, groups]
    costs = ward_cost(mass[:, None], group_mass, distances)
    costs -= leaving[:, None]
    costs[every, groups] = np.inf
    return costs


def reassign(table: CountTable, groups: Array, min_size: float = 0) -> Array:
    """Move levels for as long as tau rises. No group is emptied or left under `min_size` rows.

    This is Hartigan and Wong's (1979) k-means step: a level of mass m leaves a group of mass a for
    one of mass b if b / (b + m) |y - ȳ_b|² < a / (a - m) |y - ȳ_a|².
    """
    count, least = int(groups.max()) + 1, max(min_size, 1e-9)
    counts, sizes, best = table.mass, table.sizes, mean_loss(table, groups)
    for _ in range(MOST_MOVES):
        sums = sum_rows(counts, groups)
        target, cost = np.zeros_like(groups), np.zeros(len(groups))
        for levels in blocks(len(groups), 2**20 // count):
            costs = _move_costs(table.family, counts[levels], groups[levels], sums)
            target[levels], cost[levels] = costs.argmin(axis=1), costs.min(axis=1)
        can_leave = np.bincount(groups, sizes)[groups] - sizes >= least
        movers = np.flatnonzero((cost < -1e-12 * table.family.loss_unit * counts.sum()) & can_leave)
        movers = movers[np.argsort(cost[movers])]
        while len(movers):
            # Moves can clash, so fall back on ever fewer; the best one alone always gains.
            trial = groups.copy()
            trial[movers] = target[movers]
            is_allowed = np.bincount(trial, sizes, count).min() >= least
            if is_allowed and (reached := mean_loss(table, trial)) < best:
                groups, best = trial, reached
                break
            movers = movers[: len(movers) // 2]
        else:
            break
    return groups
