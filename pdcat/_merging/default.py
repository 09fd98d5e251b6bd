"""The default merge, of a table that has passed the test of independence.

Each level's shares are replaced by their empirical-Bayes posterior mean. The groups then minimise
the loss against those means, plus a penalty for each group.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pdcat._levels.bins import DEFAULT_BINS, last_of_each_bin
from pdcat._levels.codes import UNSEEN, Array
from pdcat._merging.constraints import Limits
from pdcat._merging.engine import best_cuts, best_groups, least_penalised
from pdcat._merging.runs import in_few_blocks
from pdcat._merging.table import CountTable, shares_of, sum_rows
from pdcat._merging.ward import reassign
from pdcat._stats.inference import ROUNDING
from pdcat._stats.shrinkage import PRIOR_ROWS, shrink
from pdcat._stats.smoothing import exchangeable_means, random_walk

# Bounds on a group's penalty, as shares of all that the levels gain. A group that adds less than
# the first is not worth reading. The second leaves groups to a weak column that passed the test.
LEAST_PENALTY, MOST_PENALTY = 0.003, 0.05
CLEAR_GAIN = 10  # row variances that a turn in a trend, or a larger pool, must gain to be taken


class Cut(NamedTuple):
    """The groups of a table's levels."""

    groups: Array
    pooled: int = UNSEEN  # a level of the pool of rare ones, which unseen levels will join


def default_cut(table: CountTable, limits: Limits, *, fine: bool) -> Cut:
    """The groups that should predict new rows best. `fine` says that the levels are fine bins."""
    if not table.variance:  # the other classes are all among special values
        return Cut(np.zeros(len(table), np.intp))
    # With weights on this scale, estimating a group's shares costs one row's variance.
    table = replace(table, tally=table.tally.rescaled(table.mass.sum() / table.squares.sum()))
    return Cut(_cut_runs(table, limits, fine)) if table.ordered else _cut_sets(table, limits)


def _cut_sets(table: CountTable, limits: Limits) -> Cut:
    """Shrink unordered levels, pool the rare ones, and group the rest.

    Rare levels often differ from common ones, so the prior mean is a line in the log of the size.
    Levels seen once are always pooled: they stand for unseen ones (Good 1953). A level whose
    sampling variance exceeds the prior's predicts worse than the prior mean does. All of these are
    pooled too, if that clearly lowers the expected loss.
    """
    sizes, variances = table.effective_sizes, table.sampling_variances
    shares, prior_variance = exchangeable_means(shares_of(table.mass), variances, np.log(sizes))
    posterior = _with_shares(table, shares)
    penalty = _penalty(table, posterior)
    # A fixed projection is the sort key: it joins equal shares, and owes nothing to the names.
    keys = (shares * np.random.default_rng(0).random(len(table.classes))).sum(axis=1)

    def cut(is_rare: Array) -> Cut:
        block = np.unique(np.where(is_rare, -np.inf, keys), return_inverse=True)[1]
        blocks = posterior.grouped(block)
        groups = _penalised(best_cuts(blocks, limits), blocks, penalty)
        groups = reassign(blocks, groups, limits.min_size)
        return Cut(groups[block], int(is_rare.argmax()) if is_rare.sum() > 1 else UNSEEN)

    seen_once = sizes < 2
    noisy = seen_once | (variances > prior_variance)
    if np.array_equal(noisy, seen_once):
        return cut(seen_once)
    cuts = [cut(seen_once), cut(noisy)]
    return cuts[_clearly_best([each.groups for each in cuts], table, posterior)]


def _cut_runs(table: CountTable, limits: Limits, fine: bool) -> Array:
    """Smooth ordered levels, and cut them into runs.

    A trend must hold for the counted rates, so those are cut instead. Among fine bins such cuts
    would chase noise, so they are confined to the grid of the smoothed cuts and the quantiles.
    """
    table, block = in_few_blocks(table)
    posterior = _smoothed(table)
    penalty = _penalty(table, posterior)
    if limits.trend is None or fine:
        groups = _penalised(best_cuts(posterior, replace(limits, trend=None)), posterior, penalty)
        if limits.trend is None:
            return groups[block]
        grid = coarse_grid(table, groups)
        (table, row), (posterior, _) = table.in_blocks(grid), posterior.in_blocks(grid)
        block = row[block]

    def cut(shape: Limits) -> Array:
        return _penalised(best_cuts(table, shape), posterior, penalty)

    return _best_shape(cut, limits, table, posterior)[block]


def best_groups_of_any_trend(table: CountTable, limits: Limits) -> Array:
    """The groups of ``groups=`` under ``trend="auto"``."""
    if not table.variance:
        return np.zeros(len(table), np.intp)
    blocks, block = in_few_blocks(table)
    posterior = _with_shares(table, shares_of(_smoothed(blocks).mass)[block])
    return _best_shape(lambda shape: best_groups(table, shape), limits, table, posterior)


def coarse_grid(table: CountTable, groups: Array | None = None) -> Array:
    """The block of each fine bin, when they are cut at the usual quantiles and between groups."""
    n = table.in_sequence
    is_last = np.isin(np.arange(n), last_of_each_bin(table.sizes[:n], DEFAULT_BINS))
    if groups is not None:
        is_last[:-1] |= np.diff(groups[:n]) != 0
    return is_last.cumsum() - is_last


def _smoothed(table: CountTable) -> CountTable:
    """The posterior table of ordered levels, which lie as far apart as their middle rows."""
    n, variances = table.in_sequence, table.sampling_variances
    sizes, shares = table.sizes[:n], shrink(table.mass.T, table.prior[:, None], PRIOR_ROWS).T
    gaps = (sizes[1:] + sizes[:-1]) / 2
    shares[:n] = random_walk(shares_of(table.mass[:n]), variances[:n], gaps).means
    return _with_shares(table, shares)


def _with_shares(table: CountTable, shares: Array) -> CountTable:
    return table.with_mass(shares_of(shares) * table.mass.sum(axis=1, keepdims=True))


def _penalty(table: CountTable, posterior: CountTable) -> float:
    """One row's variance σ², within bounds.

    A mean of n rows errs by σ² / n, so estimating it adds σ² to the loss on n new rows.
    """
    criterion, mass = table.family.criterion, posterior.mass
    gain = criterion.saving(posterior.prior[:, None], shares_of(mass).T, mass.T).sum()
    rounding = ROUNDING * table.variance * mass.sum()  # which must not part equal levels
    return float(np.clip(table.variance, LEAST_PENALTY * gain, MOST_PENALTY * gain) + rounding)


def _expected_loss(groups: Array, table: CountTable, posterior: CountTable) -> float:
    """The expected loss on new rows, when each group predicts its shares in `table`."""
    shares = shares_of(sum_rows(table.mass, groups))
    return float(table.family.criterion.error(shares.T, sum_rows(posterior.mass, groups).T).sum())


def _penalised(cuts: Iterable[Array | None], posterior: CountTable, penalty: float) -> Array:
    """The cut of least expected loss + penalty × groups."""
    loss = partial(_expected_loss, table=posterior, posterior=posterior)
    return least_penalised(cuts, loss, penalty, len(posterior))


def _best_shape(
    cut: Callable[[Limits], Array], limits: Limits, table: CountTable, posterior: CountTable
) -> Array:
    """Cut within the limits. Under ``trend="auto"``, take a turn only if it clearly gains."""
    if limits.trend != "auto":
        return cut(limits)
    cuts = [cut(replace(limits, trend=trend)) for trend in ("monotone", "peak", "valley")]
    return cuts[_clearly_best(cuts, table, posterior)]


def _clearly_best(cuts: Sequence[Array], table: CountTable, posterior: CountTable) -> int:
    """The place of the first cut, unless the counted shares of another predict clearly better."""
    losses = np.array([_expected_loss(groups, table, posterior) for groups in cuts])
    losses[1:] += CLEAR_GAIN * table.variance
    return int(losses.argmin())
