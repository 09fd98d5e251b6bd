"""The default merge: as many groups as hold on held-out rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np

from pdcat._levels.codes import UNSEEN, Array
from pdcat._measures.independence import permutation_p
from pdcat._measures.scores import squared_error
from pdcat._measures.shrinkage import shrink, shrink_to_fit
from pdcat._merging.reassign import reassign
from pdcat._merging.runs import best_runs
from pdcat._merging.table import CountTable, renumber, sum_rows
from pdcat._merging.ward import Forest

FALSE_ALARMS = 0.025  # how often pure noise may pass the test of independence
FOLDS = 10
MOST_GROUPS = 32
LEAVES = 48  # of the tree, for sets of levels
BLOCKS = 256  # of neighbours, for runs
POOL_SIZES = (0, 2, 4, 8, 16, 32)  # levels with fewer rows are pooled
TOLERANCE = 0.001  # the share of the held-out gain given up for fewer groups
GROUP_PRICE = 0.5  # what a group must save, in units of one row's squared error
BATCH_CELLS = 2**19


def validated_groups(table: CountTable, seed: int) -> tuple[Array, int]:
    """Return each level's group, and a level of the pool of rare ones, or UNSEEN if none."""
    if not shows_evidence(table):
        return np.zeros(len(table), np.intp), UNSEEN
    rng = np.random.default_rng(seed)
    if table.ordered:
        return _validated_runs(table, rng), UNSEEN
    # Drawn in the order of their counts, the folds do not depend on what the levels are called.
    order = np.lexsort(np.round(table.mass / table.mass.sum(), 12).T)
    groups, rare = _validated_sets(table.take(order), rng)
    return groups[np.argsort(order)], int(order[rare][0]) if rare.any() else UNSEEN


def shows_evidence(table: CountTable) -> bool:
    """Test the table, and a coarser view that finds a trend, or a signal in the large levels."""
    if table.ordered:
        sizes = table.sizes[: table.in_sequence]
        view = np.append(
            3 * (sizes.cumsum() - sizes / 2) // max(sizes.sum(), 1), [3] * table.missing
        )
    else:
        view = np.where(table.sizes < 10, -1, np.arange(len(table)))
    views, view = [table], renumber(view)
    if 1 < view.max() + 1 <= len(table) / 2:
        views.append(table.grouped(view))
    return min(permutation_p(each.tables())[0] for each in views) * len(views) < FALSE_ALARMS


def fewest_groups(gains: Array, prior: Array, tolerance: float = TOLERANCE) -> int:
    """The fewest groups that do about as well as any, given the gains of 1, 2, 3 ... groups."""
    net = gains - GROUP_PRICE * (1 - prior @ prior) * np.arange(len(gains))
    return int(np.argmax(net >= net.max() - tolerance * abs(net.max()))) + 1


def held_out_gain(fitted: Array, held_out: Array, prior: Array) -> Array:
    """The squared error that each group's shares save on its held-out rows; classes first."""
    saved = squared_error(prior) - squared_error(shrink(fitted, prior, 1))
    return (saved * held_out).sum(axis=0)


def _validated_runs(table: CountTable, rng: np.random.Generator) -> Array:
    counts = range(1, min(len(table), MOST_GROUPS) + 1)
    gains = np.zeros(len(counts))
    for fitted, held_out in table.folds(FOLDS, rng):
        for cut, groups in enumerate(best_runs(fitted, counts, most_levels=BLOCKS)):
            assert groups is not None
            sums = sum_rows(fitted.mass, groups).T, sum_rows(held_out, groups).T
            gains[cut] += held_out_gain(*sums, table.prior[:, None]).sum()
    count = fewest_groups(gains, table.prior)
    [groups] = best_runs(table, range(count, count + 1), most_levels=BLOCKS)
    assert groups is not None
    return groups


def _validated_sets(table: CountTable, rng: np.random.Generator) -> tuple[Array, Array]:
    """Choose the pool size and the cut together; return the groups and the pooled levels."""
    rare_counts = (table.effective_sizes[:, None] < POOL_SIZES).sum(axis=0)
    pools = [POOL_SIZES[i] for i in np.unique(rare_counts, return_index=True)[1]]
    gains = np.zeros((min(len(table), MOST_GROUPS), len(pools)))
    score = partial(held_out_gain, prior=table.prior[:, None])
    draws = table.folds(FOLDS, rng)
    while batch := list(islice(draws, max(BATCH_CELLS // (table.mass.size * len(pools)), 1))):
        trials = [_Pooled(fitted, size, held_out) for fitted, held_out in batch for size in pools]
        fitted = np.hstack([trial.counts for trial in trials])
        held_out = np.hstack([trial.held_out for trial in trials])
        gain = _grow(trials, table.prior)[0].score_cuts(score, fitted, held_out, len(gains))
        gains += gain.reshape(len(gains), -1, len(pools)).sum(axis=1)

    best_pool = gains.max(axis=0).argmax()
    count = fewest_groups(gains[:, best_pool], table.prior)
    pooled = _Pooled(table, pools[best_pool], table.mass)
    forest, shares = _grow([pooled], table.prior)
    mass = pooled.counts.sum(axis=0)
    groups = reassign((shares * mass).T, renumber(forest.groups(count)), mass)
    return groups[pooled.unit], pooled.rare


class _Pooled:
    """A table, classes first, whose rare levels are one unit; levels with no rows join them."""

    def __init__(self, table: CountTable, pool_size: int, held_out: Array):
        sizes = table.effective_sizes
        self.rare = sizes < pool_size
        if not pool_size:
            held_out = held_out * (sizes > 0)[:, None]  # with no pool, unseen levels get no group
        layers = np.array([table.mass, table.squares, held_out])
        if self.rare.any():
            layers = np.hstack([self.rare[None] @ layers, layers[:, ~self.rare]])
        self.counts, self.squares, self.held_out = layers.swapaxes(1, 2)

    @property
    def unit(self) -> Array:
        """The unit of each level."""
        return np.where(self.rare, 0, (~self.rare).cumsum() - 1 + self.rare.any())


def _grow(trials: Sequence[_Pooled], prior: Array) -> tuple[Forest, Array]:
    """Shrink each trial's shares toward the overall ones, and build its tree on those."""
    counts = np.hstack([trial.counts for trial in trials])
    squares = np.hstack([trial.squares for trial in trials])
    owner = np.repeat(np.arange(len(trials)), [trial.counts.shape[1] for trial in trials])
    # Even a faint signal must leave the levels apart, for the tree to order them.
    shares = shrink_to_fit(counts, squares, prior[:, None], owner, most=4096)
    return Forest.grow(shares, counts.sum(axis=0), owner, LEAVES), shares
