"""The default merge: as many groups as hold on held-out rows."""

from __future__ import annotations

import numpy as np

from pdcat._levels.codes import UNSEEN, Array, compact
from pdcat._merging.constraints import Limits
from pdcat._merging.engine import Items, fewest_groups, groups_that_hold
from pdcat._merging.runs import best_runs
from pdcat._merging.settings import (
    BAND_LEVELS,
    DEFAULT_GROUPS,
    FALSE_ALARMS,
    GROUP_SHARE,
    LARGE_LEVEL,
    MERGE_FOLDS,
    MERGE_LEAVES,
    MOST_STRENGTH,
    POOL_SIZES,
    PRIOR_ROWS,
    RUN_BLOCKS,
    TREND_STRETCHES,
)
from pdcat._merging.table import CountTable, renumber, shares_of, sum_rows
from pdcat._merging.ward import reassign
from pdcat._stats.criteria import BRIER
from pdcat._stats.inference import permutation_p
from pdcat._stats.shrinkage import shrink, shrink_to_fit


def validated_groups(table: CountTable, seed: int) -> tuple[Array, int]:
    """Return each level's group, and a level of the pool of rare ones, or UNSEEN if none."""
    if not shows_evidence(table):
        return np.zeros(len(table), np.intp), UNSEEN
    if table.ordered:
        return _validated_runs(table, np.random.default_rng(seed)), UNSEEN
    groups, rare = _validated_sets(table)
    return groups, int(rare.argmax()) if rare.any() else UNSEEN


def shows_evidence(table: CountTable) -> bool:
    """Test the table, and a coarser view that finds a trend, or a signal in the large levels."""
    if table.ordered:
        sizes = table.sizes[: table.in_sequence]
        view = np.append(
            TREND_STRETCHES * (sizes.cumsum() - sizes / 2) // max(sizes.sum(), 1),
            [TREND_STRETCHES] * table.missing,
        )
    else:
        view = np.where(table.sizes < LARGE_LEVEL, -1, np.arange(len(table)))
    views, view = [table], renumber(view)
    if 1 < view.max() + 1 <= len(table) / 2:
        views.append(table.grouped(view))
    return min(permutation_p(each.tables())[0] for each in views) * len(views) < FALSE_ALARMS


def _validated_runs(table: CountTable, rng: np.random.Generator) -> Array:
    counts, prior = range(1, min(len(table), DEFAULT_GROUPS) + 1), table.prior
    errors = np.zeros(len(counts))
    for fitted, held_out in table.folds(MERGE_FOLDS, rng):
        for cut, groups in enumerate(best_runs(fitted, counts, most_levels=RUN_BLOCKS)):
            assert groups is not None
            shares = shrink(sum_rows(fitted.mass, groups).T, prior[:, None], PRIOR_ROWS)
            errors[cut] += BRIER.error(shares, sum_rows(held_out, groups).T).sum()
    count = fewest_groups(errors, BRIER.error(prior, prior), 0, GROUP_SHARE)
    [groups] = best_runs(table, range(count, count + 1), most_levels=RUN_BLOCKS)
    assert groups is not None
    return groups


def _validated_sets(table: CountTable) -> tuple[Array, Array]:
    """Choose the pool size and the cut together; return the groups and the pooled levels."""
    sizes, expected = table.effective_sizes, expected_of_sets(table)
    # Levels with equal counts always go together. In this order, their names change nothing.
    profile = np.unique(np.round(np.hstack(table.layers), 9), axis=0, return_inverse=True)[
        1
    ].ravel()
    rare_counts = (sizes[:, None] < POOL_SIZES).sum(axis=0)
    pools = [POOL_SIZES[i] for i in np.unique(rare_counts, return_index=True)[1]]
    if rare_counts[1] > 1:  # levels seen once foretell unseen ones (Good and Turing): keep a pool
        pools = pools[1:]
    units = [compact(np.where(sizes < pool, 0, profile + 1), len(table) + 1)[1] for pool in pools]
    fitted, new = (np.vstack([sum_rows(v, u) for u in units]) for v in (table.mass, expected))
    pool_of = np.repeat(np.arange(len(pools)), [unit.max() + 1 for unit in units])
    items = Items(shares_of(new).T, fitted.T, new.T, pool_of)
    groups, errors = groups_that_hold(
        items, BRIER, Limits(DEFAULT_GROUPS), MERGE_LEAVES, 0, 1, GROUP_SHARE
    )
    best = errors.argmin()
    new = new[pool_of == best]
    groups = reassign(new, renumber(groups[pool_of == best]), new.sum(axis=1))
    return groups[units[best]], sizes < pools[best]


def expected_of_sets(table: CountTable) -> Array:
    """The counts that as many new rows should have: each level's shares, shrunk."""
    counts, mass = table.mass.T, table.mass.sum(axis=1)
    # Rare levels often differ from common ones, so each is shrunk toward the levels of its size.
    band = renumber(np.searchsorted(POOL_SIZES, table.effective_sizes, side="right"))
    usual = np.bincount(band, mass**2) / np.bincount(band, mass)
    centres = shrink(sum_rows(table.mass, band).T, table.prior[:, None], BAND_LEVELS * usual)
    together = np.zeros(len(table), np.intp)
    shares = shrink_to_fit(counts, table.squares.T, centres[:, band], together, MOST_STRENGTH)
    return (shares * mass).T
