"""How far a measure could be chance: its standard error, and the test of independence."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats.cluster_tests import MAX_MATRIX_SIDE, rao_scott_p, wild_bootstrap_p
from pdcat._stats.design import TREND_BLOCKS, as_weighted, variance_of_total
from pdcat._stats.leverage import has_few_clusters, with_bounded_leverage
from pdcat._stats.measures import ASSOCIATIONS, margin_entropy
from pdcat._stats.permutation import permutation_p
from pdcat._stats.tables import Margin, Tables, largest_by, ratio

WITH_ERRORS = ("tau", "lam", "uc", "theils_u")
ROUNDING = 1e-12
RARE_LEVEL = 10  # rows; levels with fewer are pooled in the collapsed table
SPARSE_SHARE = 0.2  # Cochran's (1954) share of cells that may have a small expected count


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
        return of_hit_rate - 2 * class_share, -2 * class_share, 1 - y.sum_lines(y.share**2)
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
    varies = (tables.x.lines > 1) & (tables.y.lines > 1)
    weighted = as_weighted(tables, in_sequence)
    p = _full_or_collapsed(lambda each: of_rows(each, freedom), weighted, in_sequence)
    if tables.units is not None and of_rows is permutation_p:
        places = np.flatnonzero(varies & _is_small_and_dense(weighted))
        second_order = rao_scott_p(tables, places)
        p[places] = np.where(np.isnan(second_order), p[places], second_order)
    if (few := varies & has_few_clusters(tables)).any():
        # The larger of the two, since reweighting alone could show an association that is not in
        # the population, if the size of a cluster goes with its cells.
        codes = np.where(few[tables.x.table], tables.x.code, -1)
        bounded = with_bounded_leverage(tables.regrouped(codes))
        test = partial(_few_clusters_p, freedom=freedom, of_rows=of_rows)
        p[few] = np.maximum(p, _full_or_collapsed(test, bounded, in_sequence))[few]
    return np.where(varies, p, np.nan)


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
    is_used = (collapsed.x.lines > 1) & (2 * collapsed.x.lines <= x.lines)
    if not is_used.any():
        return p
    return np.where(is_used, np.minimum(2 * np.minimum(p, test(collapsed)), 1), p)


def _is_small_and_dense(tables: Tables) -> Array:
    """Which tables are small, with at most a fifth of their cells expecting under one row.

    Rao and Scott's test shares the faults of chi-square on sparser ones.
    """
    x, y = tables.x, tables.y
    is_small = x.lines * y.lines <= MAX_MATRIX_SIDE
    effective_rows = ratio(x.mass**2, x.sum_cells(tables.cells.squares))
    # List every cell of the small tables, the empty ones too.
    width = (y.lines * is_small)[x.table]
    level = np.arange(len(width)).repeat(width)
    column = np.arange(len(level)) - (width.cumsum() - width)[level]
    column += (y.lines.cumsum() - y.lines)[x.table[level]]
    is_sparse = effective_rows[level] * y.share[column] < 1
    sparse_cells = np.bincount(x.table[level], is_sparse, tables.count)
    return is_small & (sparse_cells <= SPARSE_SHARE * x.lines * y.lines)


def wilson_interval(
    shares: Array, rows: Array, confidence: float, freedom: float | Array = np.inf
) -> Array:
    """The score interval of shares p of n rows: (n p + z²/2 ± z √(n p (1 - p) + z²/4)) / (n + z²).

    The arguments broadcast together, and the result is (2, ...).
    """
    from scipy.special import stdtrit

    z = stdtrit(freedom, (1 + confidence) / 2)
    middle = rows * shares + z**2 / 2
    reach = z * np.sqrt(rows * (shares * (1 - shares)).clip(0) + z**2 / 4)
    return np.array([middle - reach, middle + reach]) / (rows + z**2)
