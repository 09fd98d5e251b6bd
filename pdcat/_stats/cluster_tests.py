"""Tests of independence for tables that carry what each cluster adds to them.

Both take their variances from the clusters' totals alone, and assume nothing of a single row.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pdcat._levels.codes import Array, combine
from pdcat._stats.measures import mean_square_contingency
from pdcat._stats.permutation import upper_tail
from pdcat._stats.sampling import Design
from pdcat._stats.tables import Tables, ratio
from pdcat._stats.tally import Tally

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_MATRIX_SIDE = 400  # both tests multiply square matrices, at a cost that is cubic in this


class _Entries(NamedTuple):
    """One table, as an entry for each unit and cell that have rows in common."""

    unit: Array
    level: Array  # numbered from 0 within the table, as are the classes
    column: Array
    tally: Tally
    shape: tuple[int, int]


def _each_table(tables: Tables, places: Array) -> Iterator[_Entries]:
    units, table = tables.units, tables.cells.table
    assert units is not None
    order = np.argsort(table[units.cell], kind="stable")
    bounds = np.searchsorted(table[units.cell[order]], [places, places + 1])
    x, y = tables.x, tables.y
    level, column = (m.of_cell - (m.lines.cumsum() - m.lines)[table] for m in (x, y))
    for place, start, stop in zip(places, *bounds, strict=True):
        own = order[start:stop]
        cell, shape = units.cell[own], (x.lines[place], y.lines[place])
        yield _Entries(units.unit[own], level[cell], column[cell], units.tally.at(own), shape)


def rao_scott_p(tables: Tables, places: Array) -> Array:
    """Rao and Scott's (1984) second-order test of the tables at `places`, as R's svychisq has it.

    With Δ the matrix of design effects of the interactions and f = tr(Δ)² / tr(Δ²), Pearson's
    X² / tr(Δ) is referred to F(f, f × (clusters - strata)), after Thomas and Rao (1987). The
    result is (places,), and NaN where empty cells make Δ singular.
    """
    from scipy.special import fdtrc

    assert tables.units is not None
    design, statistics = tables.units.design, mean_square_contingency(tables)[places]
    p = np.full(len(places), np.nan)
    for i, entries in enumerate(_each_table(tables, places)):
        shares, covariance = _cell_covariance(entries, design)
        # Any basis of the interactions gives the same design effects.
        contrasts = np.kron(*(np.diff(np.eye(side), axis=1) for side in entries.shape))
        scaled = ratio(contrasts, shares[:, None])
        multinomial = contrasts.T @ scaled
        if np.linalg.matrix_rank(multinomial, hermitian=True) == len(multinomial):
            effects = np.linalg.solve(multinomial, scaled.T @ covariance @ scaled)
            if (trace := np.trace(effects)) > 0:
                freedom = trace**2 / (effects * effects.T).sum()
                p[i] = fdtrc(freedom, freedom * design.freedom, statistics[i] / trace)
    return p


def _cell_covariance(entries: _Entries, design: Design) -> tuple[Array, Array]:
    """The shares of a table's cells, (cells,), and their linearised covariance, (cells, cells)."""
    from scipy import sparse

    cell = np.ravel_multi_index((entries.level, entries.column), entries.shape)
    size, mass = entries.shape[0] * entries.shape[1], entries.tally.mass
    stratum, bessel = design.stratum[entries.unit], design.bessel

    def cross_products(values: Array, groups: Array) -> Array:
        totals = sparse.csr_array((values, (groups, cell)), shape=(groups.max() + 1, size))
        return (totals.T @ totals).toarray()

    if design.clustered:
        of_totals = cross_products(mass * np.sqrt(bessel)[stratum], entries.unit)
    else:  # every row is a cluster
        of_totals = np.diag(np.bincount(cell, entries.tally.squares * bessel[stratum], size))
    of_totals -= cross_products(mass * np.sqrt(bessel / design.per_stratum)[stratum], stratum)
    shares = np.bincount(cell, mass, size) / mass.sum()
    jacobian = (np.eye(size) - shares[:, None]) / mass.sum()  # shares are ratios of totals
    return shares, jacobian @ of_totals @ jacobian.T


def wild_bootstrap_p(tables: Tables) -> Array:
    """The wild score bootstrap of Kline and Santos (2012), with a random sign for each cluster.

    Pearson's statistic is |Σ s|², where s is a cluster's score under independence. It is compared
    with |Σ ±s|² over all choices of signs, through that distribution's exact first three cumulants,
    so nothing is drawn. Strata are ignored, which errs on the safe side. The result is (tables,),
    and NaN where both the clusters and the cells are too many.
    """
    moments, places = np.zeros((3, tables.count)), np.flatnonzero(tables.x.lines > 1)
    moments[:, places] = np.nan
    for i, entries in zip(places, _each_table(tables, places), strict=True):
        cluster = np.unique(entries.unit, return_inverse=True)[1]
        if min(int(cluster.max()) + 1, entries.shape[0] * entries.shape[1]) <= MAX_MATRIX_SIDE:
            share = entries.tally.mass / entries.tally.mass.sum()
            scores, signs = _scores(cluster, entries.level, entries.column, share)
            mean, variance, third = _sign_flip_cumulants(scores, signs)
            # Scores at estimated margins are too small by 1 / G, for G effective clusters.
            leverage = (np.bincount(cluster, share) ** 2).sum()
            statistic = signs @ scores.sum(axis=0) ** 2 * (1 - leverage)
            # Rounding is all the variance there is if at most one cluster has a score.
            variance *= variance > 1e-12 * (scores.data @ scores.data) ** 2
            moments[:, i] = statistic - mean, variance, third
    excess, variances, thirds = moments
    p = upper_tail(excess, variances, ratio(thirds, variances**1.5))
    return np.where(np.isnan(excess), np.nan, p)


def _scores(cluster: Array, level: Array, column: Array, share: Array) -> tuple[csr_array, Array]:
    """The clusters' scores as a sparse F (clusters, terms), and signs J (terms,).

    With m a cluster's cells and p, q the margins, its score in cell (i, j) is
    (m_ij - p_i m_.j - q_j m_i. + p_i q_j m_..) / √(p_i q_j), which is dense. But the scores' inner
    products are F J F', if F has terms for the cells, levels, classes and total of each cluster.
    """
    from scipy import sparse

    p, q = np.bincount(level, share)[level], np.bincount(column, share)[column]
    terms = np.array([combine([level, column])[1], level, column, np.zeros_like(level)])
    values = np.concatenate([share / np.sqrt(expected) for expected in (p * q, p, q, 1)])
    widths = terms.max(axis=1) + 1
    terms += (widths.cumsum() - widths)[:, None]
    scores = sparse.csr_array((values, (np.tile(cluster, 4), terms.ravel())))
    return scores, np.repeat([1.0, -1.0, -1.0, 1.0], widths)


def _sign_flip_cumulants(scores: csr_array, signs: Array) -> tuple[float, float, float]:
    """The first three cumulants of e' K e, for K = F J F' and independent random signs e.

    With D the diagonal of K, they are tr D, 2 tr (K - D)² and 8 tr (K - D)³. F J F' and J F' F
    give the same traces, so the smaller is formed.
    """
    signed = scores.multiply(signs).tocsr()
    diagonal = signed.multiply(scores).sum(axis=1)
    if scores.shape[0] <= scores.shape[1]:
        gram = (signed @ scores.T).toarray()
        with_diagonal = gram * diagonal
    else:
        gram = (signed.T @ scores).toarray()
        with_diagonal = (signed.T @ scores.multiply(diagonal[:, None])).toarray()
    second = (gram * gram.T).sum() - diagonal @ diagonal
    third = ((gram @ gram - 3 * with_diagonal) * gram.T).sum() + 2 * (diagonal**3).sum()
    return diagonal.sum(), 2 * second, 8 * third
