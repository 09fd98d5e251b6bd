"""The adjusted residuals of a cross-table, under weights and clusters."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdcat._levels.codes import Array, combine
from pdcat._stats.tables import Tables, Units, ratio


def residuals(tables: Tables) -> Array:
    """Haberman's (1973) adjusted residuals of one table: (levels, classes).

    With margins p and q, they are (observed - expected) / √(expected (1 - p)(1 - q) d). Chance
    keeps them within about ±2. Each cell has its own design effect d, since the rows of one level
    may be alike within clusters while those of another are not.
    """
    x, y, units = tables.x, tables.y, tables.units
    dense = tables.cells.tally.laid_out((x.of_cell, y.of_cell), (len(x.mass), len(y.mass)))
    p, q = x.share[:, None], y.share

    def squared_influence(weights: Array) -> Array:
        """Σ weight × ((in the level - p)(in the class - q))² over all rows, for every cell."""
        weights = (1 - 2 * p) * weights + p**2 * weights.sum(axis=0)
        return (1 - 2 * q) * weights + q**2 * weights.sum(axis=1, keepdims=True)

    effect = ratio(squared_influence(dense.squares), squared_influence(dense.mass))
    expected = p * y.mass
    variance = np.maximum(expected * (1 - p) * (1 - q) * effect, 0)
    unclustered = ratio(dense.mass - expected, np.sqrt(variance), np.nan)
    if units is None or not units.design.clustered:
        return unclustered
    return unclustered * np.sqrt(ratio(*_variances(tables, units), 1))


def _variances(tables: Tables, units: Units) -> tuple[Array, Array]:
    """The linearised variance of observed - expected, for independent rows and for the clusters.

    Both are (levels, classes). A row's influence on a cell is (in the level - p)(in the class - q).
    As in a score test, the mean influence counts as variance, so that a few clusters that happen to
    agree give no large residual.
    """
    x, y, cells, design = tables.x, tables.y, tables.cells, units.design
    if len(y.mass) > len(x.mass):  # loop over the shorter side
        transposed = Tables(replace(cells, row=cells.column, column=cells.row), 1)
        independent, clustered = _variances(transposed, units)
        return independent.T, clustered.T

    def squared_totals(
        group: Array, cell: Array, mass: Array, factor: Array, excess: Array
    ) -> Array:
        """Over groups of rows, the sum of factor × (their influence - their size × excess)²."""
        pairs, pair = combine([group, x.of_cell[cell]])
        (owner, level), size = pairs.T, np.bincount(group, mass, len(factor))
        totals = np.empty((len(x.mass), len(y.mass)))
        for column, share in enumerate(y.share):
            residual, mean = (y.of_cell == column) - share, excess[:, column]
            inside = np.bincount(pair, mass * residual[cell])
            whole = np.bincount(owner, inside, len(factor))
            # The square of (inside - p whole - mean size), expanded: `inside` is sparse.
            cross = x.share[level] * whole[owner] + mean[level] * size[owner]
            sparse_part = factor[owner] * inside * (inside - 2 * cross)
            totals[:, column] = np.bincount(level, sparse_part, len(x.mass))
            totals[:, column] += x.share**2 * (factor @ whole**2) + mean**2 * (factor @ size**2)
            totals[:, column] += 2 * x.share * mean * (factor @ (whole * size))
        return totals

    excess, each = -np.outer(x.share, y.share), np.arange(len(cells.row))
    excess[x.of_cell, y.of_cell] += tables.share
    independent = squared_totals(each, each, np.ones(len(each)), cells.squares, 0 * excess)
    bessel, stratum = design.bessel, design.stratum[units.unit]
    clustered = squared_totals(units.unit, units.cell, units.mass, bessel[design.stratum], excess)
    clustered -= squared_totals(
        stratum, units.cell, units.mass, bessel / design.per_stratum, excess
    )
    sizes = np.bincount(units.unit, units.mass)
    return independent, clustered + excess**2 * (sizes @ sizes)
