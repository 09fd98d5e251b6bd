"""Compare the levels of a feature two by two, in their share of one class or in their mean."""

from __future__ import annotations

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats.tables import Tables, Units, ratio
from pdcat._stats.tally import Tally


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
    if tables.units is not None:
        covariance, clusters = _by_design(tables, tables.units, column, shares, mass, covariance)
        freedom = np.minimum(freedom, clusters)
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
    return 2 * stdtr(np.minimum.outer(freedom, freedom), -statistic)


def _by_design(
    tables: Tables, units: Units, column: int, shares: Array, mass: Array, independent: Array
) -> tuple[Array, Array]:
    """The covariance of the shares under strata or clusters, and each one's degrees of freedom.

    A unit's score in a level is z = Σ w (y - share) / the level's weight. Each stratum of n
    clusters adds n / (n - 1) (Σ z zᵀ - (Σ z)(Σ z)ᵀ / n).
    """
    from scipy import sparse

    design, level = units.design, tables.cells.row[units.cell]
    scores = (
        units.mass * ((tables.cells.column[units.cell] == column) - shares[level]) / mass[level]
    )

    def products(index: Array, factors: Array) -> Array:
        sums = sparse.csr_array(
            (scores * np.sqrt(factors), (index, level)), (index.max() + 1, len(mass))
        )
        return np.asarray((sums.T @ sums).toarray())

    stratum = design.stratum[units.unit]
    if not design.clustered:
        between = products(stratum, 1 / design.per_stratum[stratum])
        return independent - between, np.full(len(mass), design.freedom)
    bessel = design.bessel[stratum]
    covariance = products(units.unit, bessel) - products(
        stratum, bessel / design.per_stratum[stratum]
    )
    clusters = np.bincount(
        np.unique(units.unit * len(mass) + level) % len(mass), minlength=len(mass)
    )
    return covariance, np.minimum(clusters - 1, design.freedom)
