"""Variances and design effects when rows come in clusters or strata.

Clusters are taken as drawn with replacement within strata, as R's survey package takes them. A
cluster that has no row in a table still counts, and adds zero.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pdcat._levels.codes import Array, combine
from pdcat._stats.tables import Tables, largest_by, ratio
from pdcat._stats.tally import Tally

TREND_BLOCKS = 3  # quantile blocks of an ordered feature: the fewest that show a peak

# Beyond either of these, Rao and Scott's test rejects about 9% of noise or more at the 5% level.
MAX_LEVERAGE = 0.15
MAX_BIAS = 0.075  # standard deviations of X²


def variance_of_total(tables: Tables, value: Array) -> Array:
    """The variance of Σ w × value over each table's rows: (cells,) gives (tables,)."""
    return variance_of_sums(
        tables, lambda sums, cell: (sums.mass * value[cell], sums.squares * value[cell] ** 2)
    )


def variance_of_sums(tables: Tables, terms: Callable[[Tally, Array], tuple[Array, Array]]) -> Array:
    """The variance of Σ z over each table's rows. `terms` gives Σ z and Σ z² in parts of cells.

    For independent rows it is Σ z². Otherwise it is the design's covariance.
    """
    if (units := tables.units) is None:
        each = np.arange(len(tables.cells.row))
        return np.maximum(tables.sum_cells(terms(tables.cells.tally, each)[1]), 0)
    table, (sums, squares) = tables.cells.table[units.cell], terms(units.tally, units.cell)

    def products(group: Array, factor: Array) -> Array:
        (owner, group), totals = _totals([table, group[units.unit]], sums)
        return np.bincount(owner, factor[group] * totals**2, tables.count)

    def row_products(factor: Array) -> Array:
        return np.bincount(table, factor[units.unit] * squares, tables.count)

    return np.maximum(units.design.covariance(products, row_products), 0)


def as_weighted(tables: Tables, in_sequence: Array | None = None) -> Tables:
    """The tables without their units, and with each level's design effect in its squares."""
    if tables.units is None or not tables.units.design.clustered:
        return Tables(tables.cells, tables.count) if tables.units is not None else tables
    effects = design_effects(tables, in_sequence)[tables.x.of_cell]
    return Tables(replace(tables.cells, tally=tables.cells.tally.inflated(effects)), tables.count)


def design_effects(tables: Tables, in_sequence: Array | None = None) -> Array:
    """How many times the variance of independent rows the clusters give each level: (levels,).

    A customer's balance may drift, so that its rows share no fine bin but do share a third of the
    range. An ordered level therefore has at least the design effect of its quantile block.
    """
    if tables.units is None or not tables.units.design.clustered:
        return np.ones(len(tables.x.mass))
    effects = _kish_effects(tables)
    if in_sequence is None or not in_sequence.any():
        return effects
    codes = tables.quantile_blocks(in_sequence, TREND_BLOCKS)
    block = combine([tables.x.table, codes])[1]
    return np.maximum(effects, _kish_effects(tables.regrouped(codes))[block])


def _kish_effects(tables: Tables) -> Array:
    """Kish's (1965) 1 + rho (b - 1) of each level, with one intraclass correlation for a table."""
    rho = _intraclass_correlation(tables)
    if (dominated := has_dominant_cluster(tables)).any():
        # Such a cluster draws the margins toward itself, which hides how much it differs.
        bounded = _intraclass_correlation(with_bounded_leverage(tables))
        rho[dominated] = np.maximum(rho, bounded)[dominated]
    return 1 + rho[tables.x.table] * (_mean_cluster_size(tables) - 1)


def _mean_cluster_size(tables: Tables) -> Array:
    """Each level's b = Σ m² / Σ w², where m is its mass in a cluster: (levels,)."""
    x, units = tables.x, tables.units
    assert units is not None
    (level, _), mass = _totals([x.of_cell[units.cell], units.unit], units.mass)
    sizes = np.bincount(level, mass**2) / x.sum_cells(tables.cells.tally["scatter_mass"])
    return np.maximum(sizes.round(9), 1)


def _intraclass_correlation(tables: Tables) -> Array:
    """The rho that gives X² the mean of Rao and Scott's (1981) first-order correction: (tables,).

    A level's own estimate would be too noisy.
    """
    x, independent = tables.x, _variance_between_rows(tables)
    excess = np.maximum(_variance_between_clusters(tables) - x.sum_by_table(independent), 0)
    return ratio(
        excess, x.sum_by_table(independent * (_mean_cluster_size(tables) - 1)), otherwise=1
    )


def _variance_between_rows(tables: Tables) -> Array:
    """Each level's part in the variance of the total score, if rows were independent: (levels,).

    A row in a level of share p and a class of share q has |score|² = w² (1/p - 1)(1/q - 1).
    """
    x, y, cells = tables.x, tables.y, tables.cells
    q = y.share[y.of_cell]
    squares = ratio(cells.tally["scatter_mass"] * (1 - q), q)
    squares -= ratio(cells.tally["scatter_saturated"], 2 * q * (1 - q))  # a row in both columns
    squares = x.sum_cells(squares) * (1 / x.share - 1)
    # Rows are centred as the clusters are, or a strong association would hide the design effect.
    each = np.arange(len(cells.row))
    total = _squared_scores(tables, each, cells.mass, np.zeros_like(each))
    explained = ratio(total, tables.sum_cells(cells.rows) * x.sum_by_table(squares))
    return squares * np.maximum(1 - explained, 0).round(9)[x.table]


def _variance_between_clusters(tables: Tables) -> Array:
    """The variance of the total score, as in `variance_of_total`, summed over cells: (tables,)."""
    units = tables.units
    assert units is not None

    def products(group: Array, factor: Array) -> Array:
        owner, cell, mass = group[units.unit], units.cell, units.mass
        if len(factor) < len(group):  # the strata's totals are few, and quicker to score
            (owner, cell), mass = _totals([owner, cell], mass)
        return _squared_scores(tables, cell, mass * np.sqrt(factor)[owner], owner)

    return units.design.covariance(products)


def _squared_scores(tables: Tables, cell: Array, mass: Array, group: Array) -> Array:
    """Σ |score|² over groups of rows, given the `mass` of a `group` in a `cell`: (tables,).

    For a group with cells m, in a table with margins p and q, |score|² is Pearson's
    Σ m_ij² / (p_i q_j) - Σ m_i.² / p_i - Σ m_.j² / q_j + m_..².
    """
    level, column = tables.x.of_cell[cell], tables.y.of_cell[cell]
    p, q, total = tables.x.share[level], tables.y.share[column], np.zeros(tables.count)
    terms = [(1, [cell], p * q), (-1, [level], p), (-1, [column], q), (1, [], np.ones(1))]
    for sign, keys, share in terms:
        (table, *_), sums = _totals(
            [tables.cells.table[cell], group, *keys], ratio(mass, np.sqrt(share))
        )
        total += sign * np.bincount(table, sums**2, tables.count)
    return total


def _totals(keys: Sequence[Array], values: Array) -> tuple[Array, Array]:
    """Sum values within the combinations of keys: gives (keys, combinations) and the sums."""
    combinations, numbers = combine(keys)
    return combinations.T, np.bincount(numbers, values, len(combinations))


def has_few_clusters(tables: Tables) -> Array:
    """Which tables have too few clusters, or too uneven ones, for a cluster-robust variance.

    A cluster's leverage h is its share of a level, or of a class. A table has few clusters if any
    h is large, or if small biases add up over the levels. A level's variance is too low by about
    Σ h², one over its effective number of clusters, of which Bessel's correction restores the whole
    table's 1 / G. That raises X² on d degrees of freedom by (mean Σ h² - 1 / G) √(d / 2) standard
    deviations.
    """
    units, x, y = tables.units, tables.x, tables.y
    has_few = np.zeros(tables.count, bool)
    if units is None or not units.design.clustered:
        return has_few
    freedom = (x.observed - 1) * (y.observed - 1)
    restored = _leverage(tables, tables.cells.table, np.arange(tables.count))[1]
    for margin in (x, y):
        largest, squares = _leverage(tables, margin.of_cell, margin.table)
        bias = (ratio(squares, margin.observed) - restored) * np.sqrt(freedom / 2)
        has_few |= (largest > MAX_LEVERAGE) | (bias > MAX_BIAS)
    return has_few


def effective_clusters(tables: Tables) -> Array:
    """The number of equal clusters that each table's are worth, 1 / Σ h²; infinite with none."""
    if tables.units is None or not tables.units.design.clustered:
        return np.full(tables.count, np.inf)
    return ratio(1, _leverage(tables, tables.cells.table, np.arange(tables.count))[1], np.inf)


def has_dominant_cluster(tables: Tables) -> Array:
    """Which tables have a cluster that would have a large leverage in a level of average size."""
    largest, _ = _leverage(tables, tables.cells.table, np.arange(tables.count))
    return largest * tables.x.observed > MAX_LEVERAGE


def _leverage(tables: Tables, group_of_cell: Array, table_of_group: Array) -> tuple[Array, Array]:
    """The largest share h that a cluster has of a group of cells, and Σ h²: both (tables,)."""
    units = tables.units
    assert units is not None
    pairs, pair = combine([group_of_cell[units.cell], units.unit])
    group, mass = pairs[:, 0], np.bincount(pair, units.mass)
    h, table = mass / np.bincount(group, mass)[group], table_of_group[group]
    return largest_by(table, h, tables.count), np.bincount(table, h**2, tables.count)


def with_bounded_leverage(tables: Tables) -> Tables:
    """The tables with each cluster of mass m weighted by 1 / (m + the median mass).

    These are the weights of an exchangeable working correlation (Liang and Zeger 1986), fixed at
    1 / (1 + the median). No cluster then counts for more than twice the median one.
    """
    from scipy.ndimage import median

    units = tables.units
    assert units is not None
    clusters, cluster = combine([tables.cells.table[units.cell], units.unit])
    table, mass = clusters[:, 0], np.bincount(cluster, units.mass)
    weight = 1 / (mass + median(mass, table, np.arange(tables.count))[table])
    tally = units.tally.inflated(np.ones(1)).rescaled(weight[cluster])
    cells = replace(tables.cells, tally=tally.sum_by(units.cell, len(tables.cells.row)))
    return Tables(cells, tables.count, replace(units, tally=tally))
