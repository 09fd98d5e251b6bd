"""Pearson's test of independence against its permutation distribution, with nothing drawn."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats.measures import mean_square_contingency
from pdcat._stats.tables import Margin, Tables, ratio
from pdcat._stats.tally import Tally

SCALING_ROUNDS = 20  # fewer leave lognormal weights raising false alarms


def permutation_p(tables: Tables, freedom: float = np.inf) -> Array:
    """The chance of so large an X² if the target were permuted: (tables,).

    The chi-square distribution fails on rare levels and rare classes. This uses the exact mean of
    X², (r - 1)(c - 1) n / (n - 1) for r levels and c classes, its exact variance (Haldane 1940,
    Dawson 1954) and its skewness. `freedom` is that of any design effects in the tables' squares.
    """
    tables = _as_frequencies(tables)
    x, y = tables.x, tables.y
    n = np.maximum(x.total, 4)  # the variance divides by n - 3
    excess = mean_square_contingency(tables) * x.total - (x.lines - 1) * (y.lines - 1) * n / (n - 1)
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
    """One margin's two terms in the Haldane-Dawson variance, for r totals m that add up to n.

    They are nu = (r - 1)(n - r) / (n - 1) and sigma = (n Σ 1/m - r²) / (n - 2).
    """
    r, inverse_totals = margin.lines, margin.sum_lines(1 / np.maximum(margin.mass, 1))
    return (r - 1) * (n - r) / (n - 1), np.maximum(n * inverse_totals - r**2, 0) / (n - 2)


def _skewness(x: Margin, y: Margin) -> Array:
    """The skewness of X², as a sum over the pairs and the triples of rows that share a level.

    For c classes with shares q, a level of m rows adds 2 (c - 1)(m - 1) / m to the variance, and
    (4 (Σ 1/q - 3c + 2) + 8 (c - 1)(m - 2)) (m - 1) / m² to the third cumulant.
    """
    size, classes = np.maximum(x.mass, 1), y.lines - 1
    others = 1 - x.share  # the class shares are estimated, which uses up one level in all
    pair_skew = y.sum_lines(1 / y.share) - 3 * y.lines + 2
    second = 2 * classes * x.sum_lines(others * (size - 1) / size)
    third = 4 * pair_skew * x.sum_lines(others * (size - 1) / size**2)
    third += 8 * classes * x.sum_lines(others * (size - 1) * np.maximum(size - 2, 0) / size**2)
    return ratio(third, second**1.5)
