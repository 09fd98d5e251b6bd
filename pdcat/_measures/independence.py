"""How surprising a table would be if the feature told nothing of the target."""

from __future__ import annotations

import numpy as np

from pdcat._levels.codes import Array
from pdcat._measures.association import mean_square_contingency
from pdcat._measures.tables import Margin, Tables, ratio
from pdcat._sources.cells import Cells


def as_frequencies(tables: Tables) -> Tables:
    """Turn weighted tables into ones whose cells vary as much as plain counts would.

    Each level and each class is divided by its own design effect, which keeps an independent
    table independent. Weights that depend on the level or the class alone are undone exactly.
    """
    cells = tables.cells
    if len(cells.layers) == 1:
        return tables
    effect = np.ones(len(cells.mass))
    for margin in (tables.y, tables.x) * 3:
        left_over = margin.sum_cells(cells.squares / effect**2) / margin.sum_cells(
            cells.mass / effect
        )
        effect *= left_over[margin.of_cell]
    return Tables(
        Cells((cells.mass / effect)[None], cells.table, cells.row, cells.column), tables.count
    )


def chi_square_p(tables: Tables) -> Array:
    """The p-value of Pearson's test, from the chi-square distribution."""
    from scipy.special import chdtrc

    tables = as_frequencies(tables)
    freedom = (tables.x.lines - 1) * (tables.y.lines - 1)
    statistic = mean_square_contingency(tables) * tables.x.total
    return np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), statistic), np.nan)


def permutation_p(tables: Tables) -> Array:
    """The chance of so large a chi-square if the target were shuffled.

    The chi-square distribution fails on rare levels and rare classes. This matches a gamma
    distribution to the statistic's exact mean and variance under shuffling, and its skewness.
    """
    from scipy.special import gammaincc

    tables = as_frequencies(tables)
    x, y = tables.x, tables.y
    n = np.maximum(x.total, 4)
    excess = mean_square_contingency(tables) * x.total - (x.lines - 1) * (y.lines - 1) * n / (n - 1)
    (x_spread, x_rarity), (y_spread, y_rarity) = _variance_terms(x, n), _variance_terms(y, n)
    variance = 2 * n / (n - 3) * (x_spread - x_rarity) * (y_spread - y_rarity)
    variance += n**2 / (n - 1) * x_rarity * y_rarity
    shape = 4 / _skewness(x, y) ** 2
    deviations = ratio(excess, np.sqrt(np.maximum(variance, 0)))
    p = gammaincc(shape, np.maximum(shape + deviations * np.sqrt(shape), 0))
    return np.where(variance > 1e-9, p, 1.0)


def _variance_terms(margin: Margin, n: Array) -> tuple[Array, Array]:
    """One margin's part in the Haldane-Dawson variance."""
    lines = margin.lines
    inverse_sizes = margin.sum_lines(1 / np.maximum(margin.mass, 1))
    rarity = np.maximum(n * inverse_sizes - lines**2, 0) / (n - 2)
    return (lines - 1) * (n - lines) / (n - 1), rarity


def _skewness(x: Margin, y: Margin) -> Array:
    """Of chi-square as a sum over the pairs and triples of rows that share a level."""
    size, classes = np.maximum(x.mass, 1), y.lines - 1
    others = 1 - x.share  # the class shares are estimated, which uses up one level in all
    pair_skew = y.sum_lines(1 / y.share) - 3 * y.lines + 2
    second = 2 * classes * x.sum_lines(others * (size - 1) / size)
    third = 4 * pair_skew * x.sum_lines(others * (size - 1) / size**2)
    third += 8 * classes * x.sum_lines(others * (size - 1) * np.maximum(size - 2, 0) / size**2)
    return np.maximum(ratio(third, second**1.5), 1e-3)
