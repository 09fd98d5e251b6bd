"""Sampling errors: of a measure, of a share, of two levels' difference, and of a table's cells."""

from __future__ import annotations

from functools import partial

import numpy as np

from pdcat._levels.codes import Array, combine
from pdcat._stats.association import ASSOCIATIONS, margin_entropy
from pdcat._stats.design_effects import effective_clusters, variance_of_total
from pdcat._stats.sampling import MOST_LEVERAGE, cross_products
from pdcat._stats.tables import Margin, Tables, Units, largest_by, ratio
from pdcat._stats.tally import Tally

WITH_ERRORS = ("tau", "lam", "uc", "theils_u")
ROUNDING = 1e-12


def standard_error(tables: Tables, measure: str) -> Array:
    """The standard error of a measure that is a ratio a / b, for each table.

    By the quotient rule, its gradient is (a' - measure × b') / b (Goodman and Kruskal 1972).
    """
    table = tables.cells.table
    estimate = ASSOCIATIONS[measure](tables)
    of_numerator, of_denominator, denominator = _gradients(tables, measure)
    gradient = ratio(of_numerator - estimate[table] * of_denominator, denominator[table])
    return np.where(np.isnan(estimate), np.nan, linearised_error(tables, gradient))


def linearised_error(tables: Tables, gradient: Array) -> Array:
    """The delta method: √Var(Σ w (g - mean g)) / Σ w, summed over the rows of each table.

    `gradient` is (cells,), the derivative g of a measure by the share of each cell.
    """
    influence = gradient - tables.sum_cells(tables.share * gradient)[tables.cells.table]
    error = ratio(np.sqrt(variance_of_total(tables, influence)), tables.x.total)
    return np.where(error < ROUNDING, 0, error)


def _gradients(tables: Tables, measure: str) -> tuple[Array, Array, Array]:
    """The gradients of the numerator and the denominator, (cells,), and the latter, (tables,)."""
    x, y = tables.x, tables.y
    level_share, class_share = x.share[x.of_cell], y.share[y.of_cell]
    given_level = tables.share / level_share
    if measure == "tau":
        of_hit_rate = 2 * given_level - x.sum_cells(given_level**2)[x.of_cell]
        return of_hit_rate - 2 * class_share, -2 * class_share, 1 - y.sum_by_table(y.share**2)
    if measure == "lam":
        is_top_class = _first_largest(y.table, y.mass, tables.count)[y.of_cell]
        is_top_cell = _modal_cells(tables, x, is_top_class)
        error_rate = 1 - largest_by(y.table, y.share, tables.count)
        return is_top_cell - is_top_class, -is_top_class, error_rate
    of_information = np.log2(given_level / class_share)
    if measure == "uc":
        return of_information, -np.log2(level_share), margin_entropy(x)
    return of_information, -np.log2(class_share), margin_entropy(y)


def _modal_cells(tables: Tables, levels: Margin, is_top_class: Array) -> Array:
    """One modal cell in each level; of tied cells, that of the commonest class."""
    return _first_largest(
        levels.of_cell, tables.cells.mass * (1 + ROUNDING * is_top_class), len(levels.mass)
    )


def _first_largest(groups: Array, values: Array, size: int) -> Array:
    """1 at the first largest value of each group, else 0."""
    largest = np.flatnonzero(values == largest_by(groups, values, size)[groups])
    marks = np.zeros(len(values))
    marks[largest[np.unique(groups[largest], return_index=True)[1]]] = 1
    return marks


def bias(tables: Tables, measure: str) -> Array:
    """How much chance adds to a measure of classes, for each table.

    To tau it adds Σ (1 - p) m Var(shares) over the levels, of share p and mass m. For the mutual
    information it is the jackknife's estimate. For lambda it is what a level gains by choosing its
    modal class from its own rows, scaled to be right where classes tie.
    """
    x, y, cells = tables.x, tables.y, tables.cells
    shares = cells.mass / x.mass[x.of_cell]
    if measure == "tau":
        own = x.sum_cells(cells.squares * (1 - 2 * shares + x.sum_cells(shares**2)[x.of_cell]))
        squares, impurity = x.sum_cells(cells.squares), 1 - y.sum_by_table(y.share**2)
        variance = level_variances(x, own, squares, squares, impurity)
        return ratio(x.sum_by_table((1 - x.share) * variance / x.mass), x.total * impurity)
    if measure == "lam":
        from scipy.special import ndtr

        is_top = _first_largest(x.of_cell, cells.mass, len(x.mass))
        spread = np.sqrt(cells.squares + x.sum_cells(cells.squares * is_top)[x.of_cell])
        gap = (x.max_cells(cells.mass)[x.of_cell] - cells.mass) / spread
        gain = spread * (np.exp(-(gap**2) / 2) / np.sqrt(2 * np.pi) - gap * ndtr(-gap))
        misses = x.total - largest_by(y.table, y.mass, tables.count)
        return ratio(tables.sum_cells(gain * (1 - is_top)) / (np.sqrt(2) - 1), misses)
    nats = tables.sum_cells(_entropy_lost(cells.mass, cells.squares))
    nats += _entropy_lost(x.total, tables.sum_cells(cells.squares))
    for margin in (x, y):
        nats -= margin.sum_by_table(_entropy_lost(margin.mass, margin.sum_cells(cells.squares)))
    return ratio(
        np.maximum(nats, 0) / np.log(2), x.total * margin_entropy(x if measure == "uc" else y)
    )


def _entropy_lost(mass: Array, squares: Array) -> Array:
    """A count's part in the jackknife of an entropy: n - n (n - 1) log(n / (n - 1)), in weight."""
    from scipy.special import xlog1py

    n = np.clip(ratio(mass**2, squares), 1, 1e6)  # it has reached 1/2, and rounding would grow
    return np.minimum(ratio(squares, mass), mass) * (n + xlog1py(n * (n - 1), -1 / n))


def level_variances(x: Margin, own: Array, squares: Array, second: Array, overall: Array) -> Array:
    """The variance of each level's sum: (levels,).

    It is the level's `own` scatter over 1 - leverage. A level of one row takes the variance pooled
    within the others, or else its table's `overall` one, times its `squares`. `second` is Σ ω².
    """
    free = np.maximum(1 - second / x.mass**2, 0).round(9)
    within = x.sum_by_table(squares * free)
    pooled = np.where(within > 0, ratio(x.sum_by_table(own * (free > 0)), within), overall)
    return np.where(free > 0, ratio(own, free), pooled[x.table] * squares)


def pairwise_p_values(tables: Tables, levels: Tally, column: int, *, of_classes: bool) -> Array:
    """The two-sided p-value of every two levels' difference in the share of one column.

    `tables` holds one table, `levels` is its (levels, columns) sums by code, and the result is
    (levels, levels). The variance of a difference is design-based (Binder 1983). It is raised by
    any factor by which pooling the two levels' rows raises it, or else a rare answer or a rare
    claim that a small group happens to lack would seem significant.
    """
    from scipy.special import stdtr

    mass, second = levels.mass.sum(axis=1), levels["scatter_mass"]
    shares = ratio(levels.mass[:, column], mass)
    scatter = second[:, column] * (1 - 2 * shares) + shares**2 * second.sum(axis=1)
    scatter -= levels["scatter_saturated"].sum(axis=1) / 2
    covariance = np.diag(ratio(scatter, mass**2))
    freedom = np.full(len(mass), np.inf) if of_classes else levels.rows.sum(axis=1) - 1
    freedom = np.minimum.outer(freedom, freedom)
    if tables.units is not None:
        covariance, clusters = _covariance_of_shares(
            tables, tables.units, column, shares, mass, covariance
        )
        freedom = np.minimum(freedom, _freedom_of_pairs(tables, clusters))
    own = covariance.diagonal()
    variance = np.maximum(np.add.outer(own, own) - 2 * covariance, 0)
    gaps = np.abs(np.subtract.outer(shares, shares)).round(14)

    squares = levels.squares.sum(axis=1)
    inverse = ratio(squares, mass**2)  # of each level's effective rows
    spread = shares * (1 - shares) if of_classes else ratio(scatter, squares)  # one row's variance
    part = ratio(mass[:, None], np.add.outer(mass, mass))  # of a pair's weight
    pooled = part * spread[:, None] + part.T * spread + part * part.T * gaps**2
    pooled *= np.add.outer(inverse, inverse)
    apart = np.add.outer(spread * inverse, spread * inverse)
    variance = np.where(apart > 0, variance * np.maximum(ratio(pooled, apart), 1), pooled)
    statistic = np.where(gaps > 0, ratio(gaps, np.sqrt(variance), np.inf), 0)
    return 2 * stdtr(freedom, -statistic)


def _freedom_of_pairs(tables: Tables, own: Array) -> Array:
    """Welch's, for variances of 1 / clusters. Levels may share clusters, so no more than all."""
    least, variances = np.minimum.outer(own, own), 1 / (own + 1)
    parts = ratio(variances**2, own, np.inf)
    welch = np.add.outer(variances, variances) ** 2 / np.add.outer(parts, parts)
    return np.maximum(least, np.minimum(welch, effective_clusters(tables)[0] - 1))


def _covariance_of_shares(
    tables: Tables, units: Units, column: int, shares: Array, mass: Array, independent: Array
) -> tuple[Array, Array]:
    """The covariance of the shares under strata or clusters, and each one's degrees of freedom.

    A unit's score in a level is z = Σ w (y - share) / the level's weight. It is too small by
    √(1 - h), for the unit's share h of the level, and the level has as many degrees of freedom as
    1 / Σ h² equal clusters have. That simplifies Bell and McCaffrey (2002).
    """
    from scipy import sparse

    design, level = units.design, tables.cells.row[units.cell]
    residual = (tables.cells.column[units.cell] == column) - shares[level]
    entries = units.mass * residual / mass[level], (units.unit, level)
    scores = sparse.csr_array(entries, shape=(len(design.stratum), len(mass)))
    if not design.clustered:  # so many rows that Bessel's correction is left out
        between = cross_products(scores, design.stratum, 1 / design.per_stratum)
        return independent - between, np.full(len(mass), design.freedom)
    entries = units.mass / mass[level], (units.unit, level)
    h = sparse.csr_array(entries, shape=scores.shape)
    excess = (
        1
        / (1 - np.minimum(h.data, MOST_LEVERAGE))
        / design.bessel[design.stratum].repeat(np.diff(h.indptr))
    )
    scaled = sparse.csr_array((np.sqrt(np.maximum(excess, 1)), h.indices, h.indptr), h.shape)
    covariance = design.covariance(partial(cross_products, scores.multiply(scaled).tocsr()))
    freedom = ratio(1, np.bincount(h.indices, h.data**2, len(mass))) - 1
    return covariance, np.where(freedom > ROUNDING, np.clip(freedom, 1, design.freedom), 0)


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
    return unclustered * np.sqrt(ratio(*_residual_variances(tables, units), 1))


def _residual_variances(tables: Tables, units: Units) -> tuple[Array, Array]:
    """The linearised variance of observed - expected, for independent rows and for the clusters.

    Both are (levels, classes). A row's influence on a cell is (in the level - p)(in the class - q).
    As in a score test, the mean influence counts as variance, so that a few clusters that happen to
    agree give no large residual.
    """
    x, y, cells, design = tables.x, tables.y, tables.cells, units.design
    if len(y.mass) > len(x.mass):  # loop over the shorter side
        independent, clustered = _residual_variances(tables.transposed(), units)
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
    clustered = design.covariance(
        lambda group, factor: squared_totals(
            group[units.unit], units.cell, units.mass, factor, excess
        )
    )
    sizes = np.bincount(units.unit, units.mass)
    return independent, clustered + excess**2 * (sizes @ sizes)
