"""Tests of whether a feature and the target are independent. None draws anything at random.

`p_value` chooses among them. Classes take Pearson's test against its permutation distribution, and
amounts an analysis of variance. Rao and Scott's test and the wild bootstrap take their variances
from the clusters' totals alone, and assume nothing of a single row.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pdcat._levels.codes import Array, combine
from pdcat._stats.association import mean_square_contingency
from pdcat._stats.criteria import scatter
from pdcat._stats.design_effects import (
    TREND_BLOCKS,
    as_weighted,
    has_few_clusters,
    with_bounded_leverage,
)
from pdcat._stats.sampling import Design, cross_products
from pdcat._stats.tables import Margin, Tables, ratio
from pdcat._stats.tally import Tally

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SCALING_ROUNDS = 20  # fewer leave lognormal weights raising false alarms

MAX_MATRIX_SIDE = 400  # both tests for clusters multiply square matrices, at a cubic cost

RARE_LEVEL = 10  # rows; levels with fewer are pooled in the collapsed table
SPARSE_SHARE = 0.2  # of the cells, which may expect under one row


def permutation_p(tables: Tables, freedom: float = np.inf) -> Array:
    """The chance of so large an X² if the target were permuted: (tables,).

    The chi-square distribution fails on rare levels and rare classes. This uses the exact mean of
    X², (r - 1)(c - 1) n / (n - 1) for r levels and c classes, its exact variance and its
    skewness. `freedom` is that of any design effects in the tables' squares.
    """
    tables = _as_frequencies(tables)
    x, y = tables.x, tables.y
    n = np.maximum(x.total, 4)  # the variance divides by n - 3
    excess = mean_square_contingency(tables) * x.total - (x.observed - 1) * (y.observed - 1) * n / (
        n - 1
    )
    (x_nu, x_sigma), (y_nu, y_sigma) = _variance_terms(x, n), _variance_terms(y, n)
    variance = 2 * n / (n - 3) * (x_nu - x_sigma) * (y_nu - y_sigma)
    variance += n**2 / (n - 1) * x_sigma * y_sigma
    return upper_tail(excess, variance * (variance > 1e-9), _skewness(x, y), freedom)


def upper_tail(excess: Array, variance: Array, skewness: Array, freedom: float = np.inf) -> Array:
    """The chance that a statistic exceeds its mean by `excess`; 1 if it has no variance.

    It is taken from the shifted gamma distribution (Pearson's type III) with these moments, whose
    shape is 4 / skewness². If the statistic's scale was estimated on `freedom` degrees of
    freedom, the gamma becomes an F distribution (Thomas and Rao 1987).
    """
    from scipy.special import fdtrc, gammaincc

    shape = 4 / np.maximum(skewness, 1e-3) ** 2  # all but normal, if not skewed to the right
    statistic = np.maximum(shape + excess * np.sqrt(ratio(shape, variance)), 0)
    if np.isfinite(freedom):
        return np.where(variance > 0, fdtrc(2 * shape, 2 * shape * freedom, statistic / shape), 1)
    return np.where(variance > 0, gammaincc(shape, statistic), 1)


def _as_frequencies(tables: Tables) -> Tables:
    """Turn weighted tables into ones whose cells vary as much as plain counts would.

    Each level and each class is divided by its own design effect, Σ w² / Σ w, found by iterative
    proportional fitting. That keeps an independent table independent, and exactly undoes weights
    that depend on the level or the class alone.
    """
    cells, y = tables.cells, tables.y
    if not cells.weighted:
        return tables
    # A class starts from its typical cell, so that one very heavy row counts against its level.
    typical = y.sum_cells(np.log(cells.squares / cells.mass)) / np.bincount(y.of_cell)
    effect = np.exp(typical)[y.of_cell]
    for margin in (tables.x, y) * SCALING_ROUNDS + (tables.x,):
        left = margin.sum_cells(cells.squares / effect**2) / margin.sum_cells(cells.mass / effect)
        effect *= left[margin.of_cell]
    return Tables(replace(cells, tally=Tally(mass=cells.mass / effect)), tables.count)


def _variance_terms(margin: Margin, n: Array) -> tuple[Array, Array]:
    """One margin's two terms in the exact variance, for r totals m that add up to n.

    They are nu = (r - 1)(n - r) / (n - 1) and sigma = (n Σ 1/m - r²) / (n - 2).
    """
    r, inverse_totals = margin.observed, margin.sum_by_table(1 / np.maximum(margin.mass, 1))
    return (r - 1) * (n - r) / (n - 1), np.maximum(n * inverse_totals - r**2, 0) / (n - 2)


def _skewness(x: Margin, y: Margin) -> Array:
    """The skewness of X², as a sum over the pairs and the triples of rows that share a level.

    For c classes with shares q, a level of m rows adds 2 (c - 1)(m - 1) / m to the variance, and
    (4 (Σ 1/q - 3c + 2) + 8 (c - 1)(m - 2)) (m - 1) / m² to the third cumulant.
    """
    size, classes = np.maximum(x.mass, 1), y.observed - 1
    others = 1 - x.share  # the class shares are estimated, which uses up one level in all
    pair_skew = y.sum_by_table(1 / y.share) - 3 * y.observed + 2
    second = 2 * classes * x.sum_by_table(others * (size - 1) / size)
    third = 4 * pair_skew * x.sum_by_table(others * (size - 1) / size**2)
    third += 8 * classes * x.sum_by_table(others * (size - 1) * np.maximum(size - 2, 0) / size**2)
    return ratio(third, second**1.5)


def anova_p(tables: Tables, freedom: float) -> Array:
    """The smaller p-value of two tests, one for large levels and one for small: (tables,).

    The F test fails when a few rows hold most of the variance, or when levels differ in their
    spread. Here each level's variance is the larger of the pooled one and its own sandwich estimate
    (Angrist and Pischke 2009, section 8.1), so that one huge value is no evidence.

    They need no correction, since they agree where neither is conservative. Both rest on each
    level's total residual R about the overall mean, and on its variances: sandwich and pooled.
    """
    x, (levels, overall) = tables.x, tables.in_two_columns()
    totals, squares = levels.mass[1] - x.mass * overall[1], levels.squares.sum(axis=0)
    sandwich = scatter(overall, levels) / 2
    pooled = squares * ratio(x.sum_by_table(sandwich), x.sum_by_table(squares))[x.table]
    larger = np.maximum(sandwich, pooled)

    # Cochran's (1954) Q = Σ (mean - m)² / variance, where m is the precision-weighted mean.
    means, precision = totals / x.mass, ratio(x.mass**2, larger)
    centre = ratio(x.sum_by_table(precision * means), x.sum_by_table(precision))
    statistic = x.sum_by_table(precision * (means - centre[x.table]) ** 2)
    of_large = _chi_square_p(
        statistic - (x.observed - 1), x.observed - 1.0, x.observed - 1.0, freedom
    )

    # Σ (R² - sandwich) / pooled adds up products of the residuals of two rows of a level, so its
    # mean is 0 however they are distributed. It is read as
    # Σ λ (χ²₁ - 1), with λ² = (1 - 1 / rows) (larger / pooled)², after Satterthwaite.
    weights = np.sqrt(1 - 1 / levels.rows.sum(axis=0)) * ratio(larger, pooled)
    excess = x.sum_by_table(ratio(totals**2 - sandwich, pooled))
    of_small = _chi_square_p(excess, x.sum_by_table(weights), x.sum_by_table(weights**2), freedom)
    return np.where(x.sum_by_table(pooled) > 0, np.minimum(of_large, of_small), np.nan)


def _chi_square_p(excess: Array, total: Array, squares: Array, freedom: float) -> Array:
    """The chance that Σ λ (χ²₁ - 1) exceeds a value, given Σ λ and Σ λ²."""
    return upper_tail(excess, 2 * squares, ratio(np.sqrt(8 * squares), total, 1), freedom)


class _Entries(NamedTuple):
    """One table, as an entry for each unit and cell that have rows in common."""

    unit: Array
    level: Array  # numbered from 0 within the table, as are the classes
    column: Array
    tally: Tally
    shape: tuple[int, int]


def _each_table(tables: Tables, positions: Array) -> Iterator[_Entries]:
    units, table = tables.units, tables.cells.table
    assert units is not None
    order = np.argsort(table[units.cell], kind="stable")
    bounds = np.searchsorted(table[units.cell[order]], [positions, positions + 1])
    x, y = tables.x, tables.y
    level, column = (m.of_cell - (m.observed.cumsum() - m.observed)[table] for m in (x, y))
    for position, start, stop in zip(positions, *bounds, strict=True):
        own = order[start:stop]
        cell, shape = units.cell[own], (x.observed[position], y.observed[position])
        yield _Entries(units.unit[own], level[cell], column[cell], units.tally.at(own), shape)


def rao_scott_p(tables: Tables, positions: Array) -> Array:
    """Rao and Scott's (1984) second-order test of some of the tables, as R's svychisq has it.

    With Δ the matrix of design effects of the interactions and f = tr(Δ)² / tr(Δ²), Pearson's
    X² / tr(Δ) is referred to F(f, f × (clusters - strata)), after Thomas and Rao (1987). The
    result is (places,), and NaN where empty cells make Δ singular.
    """
    from scipy.special import fdtrc

    assert tables.units is not None
    design, statistics = tables.units.design, mean_square_contingency(tables)[positions]
    p = np.full(len(positions), np.nan)
    for i, entries in enumerate(_each_table(tables, positions)):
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
    totals = sparse.csr_array((mass, (entries.unit, cell)), shape=(len(design.stratum), size))

    def row_products(factor: Array) -> Array:
        return np.diag(np.bincount(cell, entries.tally.squares * factor[entries.unit], size))

    of_totals = design.covariance(partial(cross_products, totals), row_products)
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
    moments, positions = np.zeros((3, tables.count)), np.flatnonzero(tables.x.observed > 1)
    moments[:, positions] = np.nan
    for i, entries in zip(positions, _each_table(tables, positions), strict=True):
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


def p_value(
    tables: Tables,
    in_sequence: Array | None = None,
    of_rows: Callable[[Tables, float], Array] = permutation_p,
) -> Array:
    """The one test of independence: (tables,), and NaN for a table with one level or one class.

    It is the permutation test, allowing for design effects. Tables that carry their units get Rao
    and Scott's test instead, unless they are large or sparse. Where the clusters are few or uneven,
    the result is raised to that of the wild bootstrap.

    `in_sequence` is the number of ordered codes of each table, or 0. An amount has its own test
    `of_rows`, which also stands in for Rao and Scott's.
    """
    in_sequence = np.zeros(tables.count, int) if in_sequence is None else in_sequence
    freedom = np.inf if tables.units is None else tables.units.design.freedom
    varies = (tables.x.observed > 1) & (tables.y.observed > 1)
    weighted = as_weighted(tables, in_sequence)
    p = _full_or_collapsed(lambda each: of_rows(each, freedom), weighted, in_sequence)
    if tables.units is not None and of_rows is permutation_p:
        positions = np.flatnonzero(varies & _is_small_and_dense(weighted))
        second_order = rao_scott_p(tables, positions)
        p[positions] = np.where(np.isnan(second_order), p[positions], second_order)
    if (few := varies & has_few_clusters(tables)).any():
        # The larger of the two, since reweighting alone could show an association that is not in
        # the population, if the size of a cluster goes with its cells.
        codes = np.where(few[tables.x.table], tables.x.code, -1)
        bounded = with_bounded_leverage(tables.regrouped(codes))
        test = partial(_few_clusters_p, freedom=freedom, of_rows=of_rows)
        p[few] = np.maximum(p, _full_or_collapsed(test, bounded, in_sequence))[few]
    return np.where(varies, p, np.nan)


def p_value_of_classes(tables: Tables, in_sequence: Array | None, scale: int) -> Array:
    """The same, also with fewer classes, and with Bonferroni's correction: 2 min(p, p').

    The target's first `scale` codes are in order, and are cut at their quantiles. Of any other
    target the rare classes are pooled, since they add far more noise than signal. As for levels,
    that must at least halve them.
    """
    p, y = p_value(tables, in_sequence), tables.y
    if y.observed.max(initial=0) < 4:
        return p
    turned = tables.transposed()
    rows = y.sum_cells(tables.cells.rows)
    codes = np.where(rows < RARE_LEVEL, 0, y.code + 1)
    if scale:
        codes = turned.quantile_blocks(np.full(tables.count, scale), TREND_BLOCKS)
    fewer = turned.regrouped(codes).transposed()
    is_used = (fewer.y.observed > 1) & (2 * fewer.y.observed <= y.observed)
    if not is_used.any():
        return p
    return np.where(is_used, np.minimum(2 * np.minimum(p, p_value(fewer, in_sequence)), 1), p)


def _few_clusters_p(
    tables: Tables, freedom: float, of_rows: Callable[[Tables, float], Array]
) -> Array:
    """The wild bootstrap, or the test of rows where a table is too large for that."""
    p = wild_bootstrap_p(tables)
    if np.isnan(p).any():
        return np.where(np.isnan(p), of_rows(as_weighted(tables), freedom), p)
    return p


def _full_or_collapsed(
    test: Callable[[Tables], Array], tables: Tables, in_sequence: Array
) -> Array:
    """Test each table and a collapsed form of it, with Bonferroni's correction: 2 min(p, p').

    Quantile blocks of ordered levels show a slight trend, and pooling rare levels shows a signal
    that they would drown. That is worth the correction only if it at least halves the levels.
    """
    x, p = tables.x, test(tables)
    pooled = np.where(x.sum_cells(tables.cells.rows) < RARE_LEVEL, 0, x.code + 1)
    blocks = tables.quantile_blocks(in_sequence, TREND_BLOCKS)
    collapsed = tables.regrouped(np.where(in_sequence[x.table] > 0, blocks, pooled))
    is_used = (collapsed.x.observed > 1) & (2 * collapsed.x.observed <= x.observed)
    if not is_used.any():
        return p
    return np.where(is_used, np.minimum(2 * np.minimum(p, test(collapsed)), 1), p)


def _is_small_and_dense(tables: Tables) -> Array:
    """Which tables are small, with at most a fifth of their cells expecting under one row.

    Rao and Scott's test shares the faults of chi-square on sparser ones.
    """
    x, y = tables.x, tables.y
    is_small = x.observed * y.observed <= MAX_MATRIX_SIDE
    effective_rows = ratio(x.mass**2, x.sum_cells(tables.cells.squares))
    # List every cell of the small tables, the empty ones too.
    width = (y.observed * is_small)[x.table]
    level = np.arange(len(width)).repeat(width)
    column = np.arange(len(level)) - (width.cumsum() - width)[level]
    column += (y.observed.cumsum() - y.observed)[x.table[level]]
    is_sparse = effective_rows[level] * y.share[column] < 1
    sparse_cells = np.bincount(x.table[level], is_sparse, tables.count)
    return is_small & (sparse_cells <= SPARSE_SHARE * x.observed * y.observed)
