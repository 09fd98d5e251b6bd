"""How much a table rests on single clusters, and weights that bound it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdcat._levels.codes import Array, combine
from pdcat._stats.tables import Tables, largest_by, ratio

# Beyond either of these, Rao and Scott's test rejects about 9% of noise or more at the 5% level.
MAX_LEVERAGE = 0.15
MAX_BIAS = 0.075  # standard deviations of X²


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
    freedom = (x.lines - 1) * (y.lines - 1)
    restored = _leverage(tables, tables.cells.table, np.arange(tables.count))[1]
    for margin in (x, y):
        largest, squares = _leverage(tables, margin.of_cell, margin.table)
        bias = (ratio(squares, margin.lines) - restored) * np.sqrt(freedom / 2)
        has_few |= (largest > MAX_LEVERAGE) | (bias > MAX_BIAS)
    return has_few


def has_dominant_cluster(tables: Tables) -> Array:
    """Which tables have a cluster that would have a large leverage in a level of average size."""
    largest, _ = _leverage(tables, tables.cells.table, np.arange(tables.count))
    return largest * tables.x.lines > MAX_LEVERAGE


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
