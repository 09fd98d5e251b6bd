"""Standard errors by the delta method, for frequencies and for survey weights."""

from __future__ import annotations

import numpy as np

from pdcat._levels.codes import Array
from pdcat._measures.association import ASSOCIATIONS, margin_entropy
from pdcat._measures.tables import Margin, Tables, largest_by, ratio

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
