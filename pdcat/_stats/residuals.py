"""Residuals of a cross-table whose rows come in clusters."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdcat._levels.codes import Array, combine
from pdcat._stats.inference import adjusted_residuals
from pdcat._stats.tables import Tables, Units, ratio


def residuals(tables: Tables) -> Array:
    """Adjusted residuals of one table, levels × classes, which chance keeps within about ±2.

    Under clusters each cell has its own design effect, since the rows of one level may stick
    together while those of another do not.
    """
    unclustered, units = adjusted_residuals(Tables(tables.cells, 1)), tables.units
    if units is None or not units.design.clustered:
        return unclustered
    if (units.design.per_stratum < 2).any():
        return adjusted_residuals(tables)  # which refuses the design, and says why
    independent, clustered = _variances(tables, units)
    return unclustered * np.sqrt(ratio(independent, clustered, 1))


def _variances(tables: Tables, units: Units) -> tuple[Array, Array]:
    """The linearised variance of each cell's excess: for independent rows, and for the clusters.

    A row moves the excess by (in the level - p(x)) (in the class - p(y)). As in a score test, the
    mean move counts as spread, so a few clusters that happen to agree give no large residual.
    """
    x, y, cells, design = tables.x, tables.y, tables.cells, units.design
    if len(y.mass) > len(x.mass):  # loop over the shorter side
        turned = Tables(replace(cells, row=cells.column, column=cells.row), 1)
        independent, clustered = _variances(turned, units)
        return independent.T, clustered.T

    def squared_totals(
        group: Array, cell: Array, mass: Array, factor: Array, excess: Array
    ) -> Array:
        """Over groups of rows, the sum of factor × (their total move - their size × excess)²."""
        pairs, pair = combine([group, x.of_cell[cell]])
        (owner, level), size = pairs.T, np.bincount(group, mass, len(factor))
        totals = np.empty((len(x.mass), len(y.mass)))
        for column, share in enumerate(y.share):
            move, mean = (y.of_cell == column) - share, excess[:, column]
            inside = np.bincount(pair, mass * move[cell])
            whole = np.bincount(owner, inside, len(factor))
            # The square of (inside - p(x) whole - mean size), expanded: `inside` is sparse.
            cross = x.share[level] * whole[owner] + mean[level] * size[owner]
            sparse_part = factor[owner] * inside * (inside - 2 * cross)
            totals[:, column] = np.bincount(level, sparse_part, len(x.mass))
            totals[:, column] += x.share**2 * (factor @ whole**2) + mean**2 * (factor @ size**2)
            totals[:, column] += 2 * x.share * mean * (factor @ (whole * size))
        return totals

    excess, each = -np.outer(x.share, y.share), np.arange(len(cells.row))
    excess[x.of_cell, y.of_cell] += tables.share
    independent = squared_totals(each, each, np.ones(len(each)), cells.squares, 0 * excess)
    bessel, stratum = design.per_stratum / (design.per_stratum - 1), design.stratum[units.unit]
    clustered = squared_totals(units.unit, units.cell, units.mass, bessel[design.stratum], excess)
    clustered -= squared_totals(
        stratum, units.cell, units.mass, bessel / design.per_stratum, excess
    )
    sizes = np.bincount(units.unit, units.mass)
    return independent, clustered + excess**2 * (sizes @ sizes)
