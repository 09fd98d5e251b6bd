"""The default merge: test each feature for independence, and cut the tables that pass.

Each level's shares are replaced by their empirical-Bayes posterior mean. The groups then minimise
the loss against those means, plus a penalty for each group.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pdcat._levels.bins import DEFAULT_BINS, last_of_each_bin
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN, Array
from pdcat._merging.constraints import Limits
from pdcat._merging.count_table import CountTable, each_table, shares_of, sum_rows
from pdcat._merging.engine import best_cuts, best_groups, best_shape, clearly_best, least_penalised
from pdcat._merging.runs import in_few_blocks
from pdcat._merging.ward import reassign
from pdcat._sources.batches import check_enough_clusters, each_batch, ordered_levels, p_values
from pdcat._sources.source import Source
from pdcat._stats.design_effects import as_weighted
from pdcat._stats.inference import ROUNDING
from pdcat._stats.shrinkage import PRIOR_ROWS, exchangeable_means, random_walk, shrink

# Bounds on a group's penalty, as shares of all that the levels gain. A group that adds less than
# the first is not worth reading. The second leaves groups to a weak column that passed the test.
LEAST_PENALTY, MOST_PENALTY = 0.003, 0.05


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
    losses = [_expected_loss(each.groups, table, posterior) for each in cuts]
    return cuts[clearly_best(losses, table.variance)]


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

    loss = partial(_expected_loss, table=table, posterior=posterior)
    return best_shape(cut, limits, loss, table.variance)[block]


def best_groups_of_any_trend(table: CountTable, limits: Limits) -> Array:
    """The groups of ``groups=`` under ``trend="auto"``."""
    if not table.variance:
        return np.zeros(len(table), np.intp)
    blocks, block = in_few_blocks(table)
    posterior = _with_shares(table, shares_of(_smoothed(blocks).mass)[block])
    loss = partial(_expected_loss, table=table, posterior=posterior)
    return best_shape(partial(best_groups, table), limits, loss, table.variance)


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
    shares = shrink(table.mass.T, table.prior[:, None], PRIOR_ROWS).T
    shares[:n] = random_walk(shares_of(table.mass[:n]), variances[:n], table.gaps).means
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


class Evidence(NamedTuple):
    """One feature's counts, and how far they may be chance."""

    codebook: AnyCodebook
    table: CountTable
    adjusted: CountTable  # with each level's variance multiplied by its design effect
    p_value: float  # of the test of independence


def gather_evidence(
    source: Source, ordered: list[bool | None], *, adjust: bool, test: bool
) -> Iterator[Evidence]:
    """Count the features; if asked, adjust them for clusters, and test them as `summary` does.

    `ordered` overrides each feature's own order in the test, unless it is None.
    """
    if adjust:
        check_enough_clusters(source)
    overrides = dict(zip(source.features.tolist(), ordered, strict=True))
    for batch, [tables] in each_batch(source, [source.target], by_unit=adjust):
        codebooks, in_sequence = list(map(source.codebook, batch)), ordered_levels(source, batch)
        plain = adjusted = each_table(tables.cells, codebooks, source.family)
        if tables.units is not None:
            adjusted = each_table(as_weighted(tables, in_sequence).cells, codebooks, source.family)
        found = np.full(len(batch), np.nan)
        if test:
            for position, feature in enumerate(batch):
                if overrides[feature] is not None:
                    in_sequence[position] = codebooks[position].in_sequence * bool(
                        overrides[feature]
                    )
            tested = tables.regrouped(np.concatenate([*map(_tested_codes, codebooks, plain)]))
            found = p_values(source, tested, in_sequence)
        yield from map(Evidence, codebooks, plain, adjusted, found)


def _tested_codes(codebook: AnyCodebook, table: CountTable) -> Array:
    """The test leaves out special values, and takes fine bins in quantile blocks."""
    codes = np.where(np.isin(table.codes, codebook.special_codes), UNSEEN, table.codes)
    if codebook.refinable:
        codes[: table.in_sequence] = coarse_grid(table)
    return codes
