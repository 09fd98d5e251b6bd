"""How far a measure could be chance: standard errors, and the test of independence."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats.design import (
    COARSE_STRETCHES,
    MOST_EXACT_CELLS,
    as_weighted,
    second_order_p,
    variance_of_total,
)
from pdcat._stats.measures import ASSOCIATIONS, margin_entropy, mean_square_contingency
from pdcat._stats.tables import Margin, Tables, largest_by, ratio
from pdcat._stats.tally import Tally

WITH_ERRORS = ("tau", "lam", "uc", "theils_u")
ROUNDING = 1e-12
LARGE_LEVEL = 10  # rows; rarer levels are pooled for the second look
THIN_SHARE = 0.2  # Cochran's share of cells that may be thin
SCALING_ROUNDS = 20  # fewer leave lognormal weights raising false alarms


def standard_error(tables: Tables, measure: str) -> Array:
    """The standard error of a measure that is a gain over the room for gain."""
    table = tables.cells.table
    estimate = ASSOCIATIONS[measure](tables)
    gain_slope, room_slope, room = _slopes(tables, measure)
    error = linearised_error(tables, ratio(gain_slope - estimate[table] * room_slope, room[table]))
    return np.where(np.isnan(estimate), np.nan, error)


def linearised_error(tables: Tables, slope: Array) -> Array:
    """The delta method: the derivative by a cell's share says how a row there moves a measure."""
    slope = slope - tables.sum_cells(tables.share * slope)[tables.cells.table]
    error = ratio(np.sqrt(variance_of_total(tables, slope)), tables.x.total)
    return np.where(error < ROUNDING, 0, error)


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
        levels.of_cell, tables.cells.mass * (1 + ROUNDING * is_top_class), len(levels.mass)
    )


def _first_largest(groups: Array, values: Array, size: int) -> Array:
    """1 at the first largest value of each group, else 0."""
    largest = np.flatnonzero(values == largest_by(groups, values, size)[groups])
    marks = np.zeros(len(values))
    marks[largest[np.unique(groups[largest], return_index=True)[1]]] = 1
    return marks


def p_value(tables: Tables, in_sequence: Array | None = None, freedom: float = np.inf) -> Array:
    """The one test of independence; NaN for a table with one level or one class.

    `in_sequence` is the number of ordered codes of each table, or 0. Tables that carry their units
    get the second-order test where it applies. `freedom` is for tables whose design effects are
    already in their squares.
    """
    in_sequence = np.zeros(tables.count, int) if in_sequence is None else in_sequence
    freedom = freedom if tables.units is None else tables.units.design.freedom
    weighted = as_weighted(tables, in_sequence)
    p, coarse = _shuffling_p(weighted, freedom), _coarser(weighted, in_sequence)
    # A second look is worth halving the level of both only if it has far fewer cells.
    is_worth = (coarse.x.lines > 1) & (2 * coarse.x.lines <= tables.x.lines)
    if is_worth.any():
        p = np.where(is_worth, np.minimum(2 * np.minimum(p, _shuffling_p(coarse, freedom)), 1), p)
    varies = (tables.x.lines > 1) & (tables.y.lines > 1)
    if tables.units is not None:
        places = np.flatnonzero(varies & _is_well_filled(weighted))
        exact = second_order_p(tables, places)
        p[places] = np.where(np.isnan(exact), p[places], exact)
    return np.where(varies, p, np.nan)


def _coarser(tables: Tables, in_sequence: Array) -> Tables:
    """A view that shows a trend, or a signal that many rare levels would drown."""
    x = tables.x
    pooled = np.where(x.sum_cells(tables.cells.rows) < LARGE_LEVEL, 0, x.code + 1)
    view = np.where(
        in_sequence[x.table] > 0, tables.stretches(in_sequence, COARSE_STRETCHES), pooled
    )
    return Tables(tables.cells.summed(row=view[x.of_cell]), tables.count)


def _is_well_filled(tables: Tables) -> Array:
    """Which tables are small, with at most a fifth of their cells expecting under one row.

    Rao and Scott's test shares the faults of chi-square on thinner ones.
    """
    x, y = tables.x, tables.y
    is_small = x.lines * y.lines <= MOST_EXACT_CELLS
    rows = ratio(x.mass**2, x.sum_cells(tables.cells.squares))
    # List every cell of the small tables, the empty ones too.
    width = (y.lines * is_small)[x.table]
    level = np.arange(len(width)).repeat(width)
    column = np.arange(len(level)) - (width.cumsum() - width)[level]
    column += (y.lines.cumsum() - y.lines)[x.table[level]]
    thin = np.bincount(x.table[level], rows[level] * y.share[column] < 1, tables.count)
    return is_small & (thin <= THIN_SHARE * x.lines * y.lines)


def adjusted_residuals(tables: Tables) -> Array:
    """Haberman's residuals of one table, levels × classes, each allowing for its design effect."""
    weighted = as_weighted(tables)
    x, y = weighted.x, weighted.y
    mass, squares = np.zeros((2, len(x.mass), len(y.mass)))
    mass[x.of_cell, y.of_cell], squares[x.of_cell, y.of_cell] = (
        weighted.cells.mass,
        weighted.cells.squares,
    )
    down, across = x.share[:, None], y.share

    def spread(weights: Array) -> Array:
        """A row moves a cell's residual by (in its level - p(x)) (in its class - p(y))."""
        weights = (1 - 2 * down) * weights + down**2 * weights.sum(axis=0)
        return (1 - 2 * across) * weights + across**2 * weights.sum(axis=1, keepdims=True)

    expected = down * y.mass
    variance = expected * (1 - down) * (1 - across) * ratio(spread(squares), spread(mass))
    return ratio(mass - expected, np.sqrt(np.maximum(variance, 0)), np.nan)


def as_frequencies(tables: Tables) -> Tables:
    """Turn weighted tables into ones whose cells vary as much as plain counts would.

    Each level and each class is divided by its own design effect, which keeps an independent
    table independent. Weights that depend on the level or the class alone are undone exactly.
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


def _shuffling_p(tables: Tables, freedom: float) -> Array:
    """The chance of so large a chi-square if the target were shuffled.

    The chi-square distribution fails on rare levels and rare classes. This matches a gamma
    distribution to the statistic's exact mean and variance under shuffling, and its skewness.
    Design effects estimated from few clusters make that an F distribution (Thomas and Rao 1987).
    """
    from scipy.special import fdtrc, gammaincc

    tables = as_frequencies(tables)
    x, y = tables.x, tables.y
    n = np.maximum(x.total, 4)
    excess = mean_square_contingency(tables) * x.total - (x.lines - 1) * (y.lines - 1) * n / (n - 1)
    (x_spread, x_rarity), (y_spread, y_rarity) = _variance_terms(x, n), _variance_terms(y, n)
    variance = 2 * n / (n - 3) * (x_spread - x_rarity) * (y_spread - y_rarity)
    variance += n**2 / (n - 1) * x_rarity * y_rarity
    shape = 4 / _skewness(x, y) ** 2
    deviations = ratio(excess, np.sqrt(np.maximum(variance, 0)))
    statistic = np.maximum(shape + deviations * np.sqrt(shape), 0)
    p = gammaincc(shape, statistic)
    if np.isfinite(freedom):
        p = fdtrc(2 * shape, 2 * shape * freedom, statistic / shape)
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
