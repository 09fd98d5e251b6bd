"""How far a measure could be chance: standard errors, and the test of independence."""

from __future__ import annotations

import numpy as np

from pdcat._levels.codes import Array
from pdcat._sources.source import Cells
from pdcat._stats.measures import ASSOCIATIONS, margin_entropy, mean_square_contingency
from pdcat._stats.tables import Margin, Tables, largest_by, ratio

WITH_ERRORS = ("tau", "lam", "uc", "theils_u")


def standard_error(tables: Tables, measure: str) -> Array:
    """The linearised standard error of a measure.

    Each measure is a gain over the room for gain. Its derivative by a cell's share says how one
    row of that cell moves it, and the variance adds up those moves by their squared weights.
    """
    table = tables.cells.table
    estimate = ASSOCIATIONS[measure](tables)
    gain_slope, room_slope, room = _slopes(tables, measure)
    slope = ratio(gain_slope - estimate[table] * room_slope, room[table])
    slope -= tables.sum_cells(tables.share * slope)[table]
    error = ratio(np.sqrt(tables.sum_cells(tables.cells.squares * slope**2)), tables.x.total)
    return np.where(np.isnan(estimate), np.nan, np.where(error < 1e-12, 0, error))


def _slopes(tables: Tables, measure: str) -> tuple[Array, Array, Array]:
    """The derivatives of the gain and of the room by each cell's share, and the room itself."""
    x, y = tables.x, tables.y
    level_share, class_share = x.share[x.of_cell], y.share[y.of_cell]
    given_level = tables.share / level_share
    if measure == "tau":
        hit_slope = 2 * given_level - x.sum_cells(given_level**2)[x.of_cell]
        return hit_slope - 2 * class_share, -2 * class_share, 1 - y.sum_lines(y.share**2)
    if measure == "lam":
        is_top_class = _first_largest(y.table, y.mass, tables.count)[y.of_cell]
        is_top_cell = _modal_cells(tables, x, is_top_class)
        room = 1 - largest_by(y.table, y.share, tables.count)
        return is_top_cell - is_top_class, -is_top_class, room
    information_slope = np.log2(given_level / class_share)
    if measure == "uc":
        return information_slope, -np.log2(level_share), margin_entropy(x)
    return information_slope, -np.log2(class_share), margin_entropy(y)


def _modal_cells(tables: Tables, levels: Margin, is_top_class: Array) -> Array:
    """One modal cell in each level; of tied cells, that of the commonest class."""
    return _first_largest(
        levels.of_cell, tables.cells.mass * (1 + 1e-12 * is_top_class), len(levels.mass)
    )


def _first_largest(groups: Array, values: Array, size: int) -> Array:
    """1 at the first largest value of each group, else 0."""
    largest = np.flatnonzero(values == largest_by(groups, values, size)[groups])
    marks = np.zeros(len(values))
    marks[largest[np.unique(groups[largest], return_index=True)[1]]] = 1
    return marks


def as_frequencies(tables: Tables) -> Tables:
    """Turn weighted tables into ones whose cells vary as much as plain counts would.

    Each level and each class is divided by its own design effect, which keeps an independent
    table independent. Weights that depend on the level or the class alone are undone exactly.
    """
    cells = tables.cells
    if not cells.weighted:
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
