"""The default merge: as many groups as hold on held-out rows."""

from __future__ import annotations

import numpy as np

from pdcat._levels.codes import UNSEEN, Array
from pdcat._merging.constraints import Limits
from pdcat._merging.engine import Items, fewest_groups, groups_that_hold
from pdcat._merging.runs import best_runs
from pdcat._merging.settings import (
    DEFAULT_GROUPS,
    FALSE_ALARMS,
    GROUP_PRICE,
    LARGE_LEVEL,
    MERGE_FOLDS,
    MERGE_LEAVES,
    MERGE_TOLERANCE,
    MOST_STRENGTH,
    POOL_SIZES,
    PRIOR_ROWS,
    RUN_BLOCKS,
    TREND_STRETCHES,
)
from pdcat._merging.table import CountTable, renumber, sum_rows
from pdcat._merging.ward import reassign
from pdcat._stats.criteria import BRIER
from pdcat._stats.inference import permutation_p
from pdcat._stats.shrinkage import shrink, shrink_to_fit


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
    count = fewest_groups(errors, GROUP_PRICE * BRIER.error(prior, prior), MERGE_TOLERANCE)
    [groups] = best_runs(table, range(count, count + 1), most_levels=RUN_BLOCKS)
    assert groups is not None
    return groups


def _validated_sets(table: CountTable, rng: np.random.Generator) -> tuple[Array, Array]:
    """Choose the pool size and the cut together; return the groups and the pooled levels."""
    rare_counts = (table.effective_sizes[:, None] < POOL_SIZES).sum(axis=0)
    pools = [POOL_SIZES[i] for i in np.unique(rare_counts, return_index=True)[1]]
    copies = [(table, 0 * table.mass), *table.folds(MERGE_FOLDS, rng)]
    _, groups, pool = min((_with_pool(copies, size) for size in pools), key=lambda found: found[0])
    return groups, pool


def _with_pool(copies: list[tuple[CountTable, Array]], size: int) -> tuple[float, Array, Array]:
    """Merge with the levels under `size` rows as one. The first copy has all the rows."""
    prior, pooled, units = copies[0][0].prior[:, None], [], []
    for fitted, held_out in copies:
        # Without a pool, the levels that a fold lacks still stand together, as unseen ones do.
        rare = fitted.effective_sizes < max(size, 1)
        units.append(np.where(rare, 0, (~rare).cumsum() - 1 + rare.any()))
        pooled.append([sum_rows(v, units[-1]).T for v in (fitted.mass, fitted.squares, held_out)])
    counts, squares, held_out = (np.hstack(layer) for layer in zip(*pooled, strict=True))
    copy = np.repeat(np.arange(len(copies)), [unit.max() + 1 for unit in units])
    shares = shrink_to_fit(counts, squares, prior, copy, most=MOST_STRENGTH)
    items = Items(shares, counts + PRIOR_ROWS * prior / np.bincount(copy)[copy], held_out, copy)
    groups, [error] = groups_that_hold(
        items, BRIER, Limits(DEFAULT_GROUPS), MERGE_LEAVES, MERGE_TOLERANCE, len(copies)
    )
    mass = counts.sum(axis=0)[copy == 0]
    groups = reassign((shares[:, copy == 0] * mass).T, renumber(groups[copy == 0]), mass)
    return error, groups[units[0]], copies[0][0].effective_sizes < size
