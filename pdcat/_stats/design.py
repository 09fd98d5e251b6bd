"""Variances when rows come in clusters or strata.

Clusters are taken as drawn with replacement within strata, as R's survey package takes them. A
cluster that has no row in a table still counts, and adds zero.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pdcat._levels.codes import Array, combine
from pdcat._stats.measures import mean_square_contingency
from pdcat._stats.tables import Tables, Units, ratio

MOST_EXACT_CELLS = 400  # of a table for the second-order test, whose cost is cubic in them
COARSE_STRETCHES = 3  # an ordered feature is also seen in thirds: the fewest that show a peak


def _totals(keys: Sequence[Array], values: Array) -> tuple[Array, Array]:
    """Sum values within the combinations of keys; return those, a key in each row, and the sums."""
    combinations, numbers = combine(keys)
    return combinations.T, np.bincount(numbers, values, len(combinations))


def variance_of_total(tables: Tables, value: Array) -> Array:
    """The variance of each table's weighted sum, over its rows, of a value of their cells."""
    if (units := tables.units) is None:
        return tables.sum_cells(tables.cells.squares * value**2)
    design, factor = units.design, units.design.bessel
    table, value = tables.cells.table[units.cell], value[units.cell]
    if design.clustered:
        (table, unit), sums = _totals([table, units.unit], units.mass * value)
        squares = sums**2
    else:  # every row is a cluster
        unit, sums, squares = units.unit, units.mass * value, units.squares * value**2
    variance = np.bincount(table, factor[design.stratum[unit]] * squares, tables.count)
    (table, stratum), sums = _totals([table, design.stratum[unit]], sums)
    means = np.bincount(table, (factor / design.per_stratum)[stratum] * sums**2, tables.count)
    return np.maximum(variance - means, 0)


def second_order_p(tables: Tables, places: Array) -> Array:
    """Rao and Scott's (1984) F test of some of the tables; NaN where empty cells defeat it."""
    from scipy.special import fdtrc

    units, cells = tables.units, tables.cells
    assert units is not None
    statistic = mean_square_contingency(tables)
    order = np.argsort(cells.table[units.cell], kind="stable")
    bounds = np.searchsorted(cells.table[units.cell[order]], [places, places + 1])
    row, column = (
        m.of_cell - (m.lines.cumsum() - m.lines)[cells.table] for m in (tables.x, tables.y)
    )
    p = np.full(len(places), np.nan)
    for i, (table, start, stop) in enumerate(zip(places, *bounds, strict=True)):
        own, shape = order[start:stop], (tables.x.lines[table], tables.y.lines[table])
        cell = np.ravel_multi_index((row[units.cell[own]], column[units.cell[own]]), shape)
        shares, covariance = _cell_covariance(units, own, cell, shape[0] * shape[1])
        # Any basis of the interactions gives the same design effects.
        contrasts = np.kron(*(np.diff(np.eye(lines), axis=1) for lines in shape))
        scaled = ratio(contrasts, shares[:, None])
        simple = contrasts.T @ scaled
        if np.linalg.matrix_rank(simple, hermitian=True) == len(simple):
            effects = np.linalg.solve(simple, scaled.T @ covariance @ scaled)
            if (total := np.trace(effects)) > 0:
                freedom = total**2 / (effects * effects.T).sum()
                p[i] = fdtrc(freedom, freedom * units.design.freedom, statistic[table] / total)
    return p


def _cell_covariance(units: Units, own: Array, cell: Array, size: int) -> tuple[Array, Array]:
    """One table's cell shares, and their linearised covariance."""
    from scipy import sparse

    design, factor = units.design, units.design.bessel
    mass, unit = units.mass[own], units.unit[own]
    stratum = design.stratum[unit]

    def products(values: Array, groups: Array) -> Array:
        sums = sparse.csr_array((values, (groups, cell)), shape=(groups.max() + 1, size))
        return (sums.T @ sums).toarray()

    if design.clustered:
        spread = products(mass * np.sqrt(factor)[stratum], unit)
    else:
        spread = np.diag(np.bincount(cell, units.squares[own] * factor[stratum], size))
    spread -= products(mass * np.sqrt(factor / design.per_stratum)[stratum], stratum)
    shares = np.bincount(cell, mass, size) / mass.sum()
    centring = (np.eye(size) - shares[:, None]) / mass.sum()  # shares are ratios of totals
    return shares, centring @ spread @ centring.T


def design_effects(tables: Tables, in_sequence: Array | None = None) -> Array:
    """How many times the variance of independent rows the clusters give each level.

    A customer's balance may drift, so that its rows share no fine bin but do share a third of the
    range. An ordered level therefore has at least the effect of its stretch.
    """
    if tables.units is None or not tables.units.design.clustered:
        return np.ones(len(tables.x.mass))
    effects = _effects_of(tables, tables.units, np.arange(len(tables.x.mass)))
    if in_sequence is None or not in_sequence.any():
        return effects
    stretch = combine([tables.x.table, tables.stretches(in_sequence, COARSE_STRETCHES)])[1]
    return np.maximum(effects, _effects_of(tables, tables.units, stretch)[stretch])


def _effects_of(tables: Tables, units: Units, level_of_line: Array) -> Array:
    """Kish's 1 + rho (b - 1), for a level whose rows share it with b rows of their cluster.

    Each table has one rho: that which gives chi-square the mean that Rao and Scott's first-order
    correction finds. A level's own spread would be too noisy.
    """
    design, factor = units.design, units.design.bessel
    level_of_cell, y = level_of_line[tables.x.of_cell], tables.y
    level_share = np.bincount(level_of_line, tables.x.share)
    table_of = np.zeros(len(level_share), np.intp)
    table_of[level_of_line] = tables.x.table

    def spread(cell: Array, mass: Array, group: Array, weight: Array) -> Array:
        """Chi-square's numerator for the rows of each group alone, summed with these weights."""
        level, column, total = level_of_cell[cell], y.of_cell[cell], np.zeros(tables.count)
        for sign, keys, share in (
            (1, [level, column], level_share[level] * y.share[column]),
            (-1, [level], level_share[level]),
            (-1, [column], y.share[column]),
            (1, [], 1.0),
        ):
            scaled = mass * np.sqrt(weight[group] / share)
            (table, *_), sums = _totals([table_of[level], group, *keys], scaled)
            total += sign * np.bincount(table, sums**2, tables.count)
        return total

    clustered = spread(units.cell, units.mass, units.unit, factor[design.stratum])
    (stratum, cell), mass = _totals([design.stratum[units.unit], units.cell], units.mass)
    clustered -= spread(cell, mass, stratum, factor / design.per_stratum)
    squares = tables.cells.squares
    of_classes = np.bincount(level_of_cell, squares * (1 / y.share - 1)[y.of_cell])
    independent: Array = of_classes * (1 / level_share - 1)
    # Rows are centred as the clusters are, or a strong association would hide the design effect.
    whole = spread(cell, mass, np.zeros_like(cell), np.ones(1))
    explained = ratio(
        whole,
        tables.sum_cells(tables.cells.rows) * np.bincount(table_of, independent, tables.count),
    )
    independent *= np.maximum(1 - explained, 0).round(9)[table_of]
    (whose, _), sums = _totals([level_of_cell[units.cell], units.unit], units.mass)
    companions = np.maximum(
        np.bincount(whose, sums**2) / np.bincount(level_of_cell, squares) - 1, 0
    )
    excess = clustered - np.bincount(table_of, independent, tables.count)
    room = np.bincount(table_of, independent * companions, tables.count)
    rho = ratio(np.maximum(excess, 0), room, otherwise=1)
    return 1 + rho[table_of] * companions


def as_weighted(tables: Tables, in_sequence: Array | None = None) -> Tables:
    """The tables without their units, as if uneven weights caused what the clusters do."""
    if tables.units is None or not tables.units.design.clustered:
        return Tables(tables.cells, tables.count) if tables.units is not None else tables
    effects = design_effects(tables, in_sequence)[tables.x.of_cell]
    return Tables(replace(tables.cells, tally=tables.cells.tally.inflated(effects)), tables.count)
