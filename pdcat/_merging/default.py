"""The default merge: as many groups as will hold on new rows."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from pdcat._levels.bins import DEFAULT_BINS
from pdcat._levels.codes import UNSEEN, Array, compact
from pdcat._merging.constraints import Limits
from pdcat._merging.engine import (
    MOST_SEGMENTS,
    Items,
    best_cuts,
    best_groups,
    cut_that_holds,
    groups_that_hold,
)
from pdcat._merging.expected import expected_of_runs, expected_of_sets
from pdcat._merging.settings import (
    CODES_EVIDENCE,
    CODES_GAIN,
    DEFAULT_GROUPS,
    FALSE_ALARMS,
    GRID_CLEARANCE,
    GRID_PRICE,
    LENIENT_P,
    LENIENT_TRUST,
    MERGE_LEAVES,
    POOL_SIZES,
    RUN_BLOCKS,
    RUN_CELLS,
    SET_SHARE,
    TURN_PRICE,
)
from pdcat._merging.table import CountTable, renumber, shares_of, sum_rows
from pdcat._merging.ward import reassign
from pdcat._stats.tables import ratio

T = TypeVar("T")


class Cut(NamedTuple):
    """The groups of a table's levels."""

    groups: Array
    pooled: int = UNSEEN  # a level of the pool of rare ones, which unseen levels will join
    grid: Array | None = None  # of finely cut numbers: the coarser bin to keep for each


def chance_of(table: CountTable, freedom: float, usual: Array | None) -> float:
    """The p-value of a table. Fine bins are tested as the `usual` ones, as `summary` tests them."""
    tested = table if usual is None else table.in_blocks(usual)[0]
    in_sequence = np.array([tested.in_sequence * tested.ordered])
    return float(table.family.p_value(tested.tables(), in_sequence, freedom)[0])


def default_cut(
    table: CountTable, limits: Limits, alpha: float, p: float, usual: Array | None
) -> Cut:
    """One group, unless the table's p-value is under `alpha`.

    Of finely cut numbers, `usual` is the usual bin that each fine one lies in.
    """
    if alpha < 1 and not p < alpha:
        return Cut(np.zeros(len(table), np.intp))
    # Whoever loosens the test wants weak columns too, and these have only weak groups.
    if alpha > FALSE_ALARMS and p < LENIENT_P:
        limits = replace(limits, leniency=(alpha - FALSE_ALARMS) / (1 - FALSE_ALARMS))
    # In units of independent, equally weighted rows, which is what a group's price is in.
    table = replace(table, tally=table.tally.rescaled(table.mass.sum() / table.squares.sum()))
    return _cut_runs(table, limits, usual) if table.ordered else _cut_sets(table, limits)


def _trusting(table: CountTable, expected: Array, limits: Limits) -> Array:
    """Under leniency, take back part of the shrinking, which flattens a weak column altogether."""
    return expected + LENIENT_TRUST * limits.leniency * (table.mass - expected)


def _cut_sets(table: CountTable, limits: Limits) -> Cut:
    """Choose the pool size and the cut of Ward's tree together."""
    sizes, expected = table.effective_sizes, _trusting(table, expected_of_sets(table), limits)
    # Levels with equal counts go together, in an order that owes nothing to their names.
    mixture = np.sqrt(np.random.default_rng(0).random((2, len(table.classes))))
    keys = (table.mass * mixture[0] + table.squares * mixture[1]).sum(axis=1)
    profile = np.unique(keys, return_inverse=True)[1]
    rare_counts = (sizes[:, None] < POOL_SIZES).sum(axis=0)
    pools = [POOL_SIZES[i] for i in np.unique(rare_counts, return_index=True)[1]]
    if rare_counts[1] > 1:  # levels seen once foretell unseen ones (Good and Turing): keep a pool
        pools = pools[1:]
    units = [compact(np.where(sizes < pool, 0, profile + 1), len(table) + 1)[1] for pool in pools]
    fitted, new = (np.vstack([sum_rows(v, u) for u in units]) for v in (table.mass, expected))
    pool_of = np.repeat(np.arange(len(pools)), [unit.max() + 1 for unit in units])
    items = Items(shares_of(new).T, fitted.T, new.T, pool_of)
    spare = MERGE_LEAVES if len(table.classes) > 2 else DEFAULT_GROUPS  # points on a line need few
    leaves = max(spare, min(limits.max_groups, MOST_SEGMENTS))
    groups, errors = groups_that_hold(
        items, table.family.criterion, limits, leaves, 0, 1, SET_SHARE
    )
    best = errors.argmin()
    pooled, new = table.grouped(units[best]), new[pool_of == best]
    groups = reassign(new, renumber(groups[pool_of == best]), pooled.sizes)
    if np.bincount(groups, pooled.sizes).min() < limits.min_size:
        cuts = best_cuts(pooled.with_mass(new), replace(limits, max_groups=int(groups.max()) + 1))
        groups = cut_that_holds(cuts, pooled, new, limits.leniency)[1]
    rare = sizes < pools[best]
    return Cut(groups[units[best]], int(rare.argmax()) if rare.any() else UNSEEN)


def _cut_runs(table: CountTable, limits: Limits, usual: Array | None) -> Cut:
    """Cut an ordered feature. Numbers keep their usual bins, unless finer cuts clearly gain."""
    blocks, block = _in_few_blocks(table)
    expected = _trusting(blocks, expected_of_runs(blocks), limits)
    if usual is None and len(blocks) == len(table):
        return Cut(_runs_that_hold(table, expected, limits)[1])
    grids = [_grid(blocks, expected, limits)[block[: table.in_sequence]]]
    expected = shares_of(expected)[block] * table.mass.sum(axis=1, keepdims=True)
    options = []
    for grid in grids if usual is None else [usual, *grids]:
        coarse, row = table.in_blocks(grid)
        error, groups = _runs_that_hold(coarse, sum_rows(expected, row), limits)
        options.append((error, Cut(groups[row], grid=grid)))
    return _first_unless_beaten(options, GRID_PRICE, table)[1]


def _runs_that_hold(table: CountTable, expected: Array, limits: Limits) -> tuple[float, Array]:
    """For each number of runs take those that fit best, and of these the ones that will hold."""
    cuts = (best_cuts(table, replace(limits, trend=trend)) for trend in _trends_to_try(limits))
    options = [cut_that_holds(each, table, expected, limits.leniency) for each in cuts]
    return _first_unless_beaten(options, TURN_PRICE, table)


def fixed_cut_with_any_trend(table: CountTable, limits: Limits) -> Array:
    """The groups of ``groups=`` under ``trend="auto"``: of each shape's best, those that hold."""
    blocks, block = _in_few_blocks(table)
    shares = shares_of(expected_of_runs(blocks))[block]
    expected = shares * table.mass.sum(axis=1, keepdims=True)
    cuts = (best_groups(table, replace(limits, trend=trend)) for trend in _trends_to_try(limits))
    options = [cut_that_holds([cut], table, expected, 0) for cut in cuts]
    return _first_unless_beaten(options, TURN_PRICE, table)[1]


def _trends_to_try(limits: Limits) -> list[str | None]:
    return ["monotone", "peak", "valley"] if limits.trend == "auto" else [limits.trend]


def _first_unless_beaten(
    options: list[tuple[float, T]], rows: float, table: CountTable
) -> tuple[float, T]:
    """The first of some (error, choice), unless another is better by so many rows' error."""
    price = rows * table.variance
    errors = [error + price * (place > 0) for place, (error, _) in enumerate(options)]
    return options[int(np.argmin(errors))]


def _in_few_blocks(table: CountTable) -> tuple[CountTable, Array]:
    """Join neighbours, without a look at the target, until every run of them can be listed."""
    most = min(RUN_BLOCKS, int(np.sqrt(2 * RUN_CELLS / len(table.classes))))
    return table.in_blocks(table.stretches(most))


def _grid(table: CountTable, expected: Array, limits: Limits) -> Array:
    """A coarse grid for fine bins: the cuts of the smoothed shares, and quantiles between them.

    The cuts that fit the counts best would chase noise, given so many places to choose from.
    """
    n, smooth = table.in_sequence, table.with_mass(expected)
    is_cut = np.zeros(max(n - 1, 0), bool)
    for each in {Limits(max(DEFAULT_GROUPS, limits.max_groups)), replace(limits, trend=None)}:
        groups = cut_that_holds(best_cuts(smooth, each), table, expected, each.leniency)[1]
        is_cut |= np.diff(groups[:n]) != 0
    places = table.sizes[:n].cumsum()[:-1] / table.sizes[:n].sum()
    distance = np.abs(places[:, None] - places[is_cut]).min(axis=1, initial=1)
    is_cut |= (np.diff(table.stretches(DEFAULT_BINS)) != 0) & (distance > GRID_CLEARANCE)
    return np.append(0, is_cut.cumsum())[:n]


def looks_like_codes(table: CountTable) -> bool:
    """Whether the order of a number's values clearly says nothing of the target.

    Along a scale, a level lies between its neighbours, but for a peak or a valley. Among codes,
    any level is as likely to stand out from both of them as from the rest.
    """
    n = table.in_sequence
    if n < 4:  # with one peak allowed, fewer levels can show nothing
        return False
    table = table.take(np.arange(n))
    row_error = table.variance
    if n > RUN_BLOCKS:  # levels too small to judge one by one: do blocks of them predict as well?
        apart, joined = (
            table.family.held_out_saving(each.tables())[0]
            for each in (table, _in_few_blocks(table)[0])
        )
        if apart > CODES_GAIN * joined + CODES_EVIDENCE * row_error:
            return True
    shares, noise = shares_of(table.mass), row_error / table.effective_sizes
    own, before, after = slice(1, -1), slice(None, -2), slice(2, None)
    turn = ((shares[own] - shares[before]) * (shares[own] - shares[after])).sum(axis=1) - noise[own]
    scale = np.sqrt((noise[own] + noise[before]) * (noise[own] + noise[after]) + noise[own] ** 2)
    turn = ratio(turn, scale)
    standing = ratio(((shares[own] - table.prior) ** 2).sum(axis=1) - noise[own], scale)
    others = np.arange(n - 2) != turn.argmax()
    zigzag = turn[others].sum()
    return bool(zigzag > max(CODES_EVIDENCE * np.sqrt(n - 3), standing[others].sum() / 2))
