"""Shrink each level's class shares toward a prior, whose strength leave-one-out chooses."""

from __future__ import annotations

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats.criteria import held_out_score
from pdcat._stats.design import as_weighted
from pdcat._stats.tables import Tables, ratio
from pdcat._stats.tally import Tally

# A prior's strength is a number of rows: a level of that size is shrunk halfway.
STRENGTHS = np.array([0.01, *2.0 ** np.arange(-1, 11), 4096, 1e12])
PRIOR_ROWS = 1  # at the overall shares, added to a group's rows so that no share is 0 or 1


def leave_one_out_gains(
    size: Array, squares: Array, excess: Array, scatter: Array, set_of: Array, sets: int
) -> Array:
    """The squared error saved by shrunken shares, for each strength and each set of levels.

    A row's residual is its class, as a unit vector, less the shares that its level is shrunk
    toward. Every level has its `size` and `squares` (the sums of its weights and their squares),
    `excess` (the squared length of the sum of its weighted residuals) and `scatter` (the sum of
    their squared lengths). Leaving out a row of the typical weight w = squares / size leaves
    m = size - w. With the strength k and c = 1 / (m + k), the rows of a level then save
    2 c (excess - scatter) - c² ((m - w) excess + w scatter), which is exact for equal weights.

    The arguments are (levels,), and the result is (strengths, sets).
    """
    weight = ratio(squares, size)
    others = np.maximum(size - weight, 0)
    shared = others > 1e-9 * size  # a level of one row says nothing once that row is out
    weight, others, excess, scatter = (v[shared] for v in (weight, others, excess, scatter))
    agreement = excess - scatter
    spread = (others - weight) * excess + weight * scatter
    gains, set_of = np.empty((len(STRENGTHS), sets)), set_of[shared]
    for total, strength in zip(gains, STRENGTHS, strict=True):
        scale = 1 / (others + strength)
        total[:] = np.bincount(set_of, scale * (2 * agreement - scale * spread), sets)
    return gains


def best_strength(
    size: Array, squares: Array, residuals: Array, scatter: Array, set_of: Array
) -> Array:
    """The best strength for the set that each level is in."""
    excess, sets = (residuals**2).sum(axis=0), int(set_of.max()) + 1
    gains = leave_one_out_gains(size, squares, excess, scatter, set_of, sets)
    # With nothing to go by, shrink all the way.
    return STRENGTHS[::-1][gains[::-1].argmax(axis=0)][set_of]


def shrink(counts: Array, centres: Array, strength: Array | float) -> Array:
    """Class shares, classes first, as if `strength` rows had been drawn from the centres too."""
    return (counts + strength * centres) / (counts.sum(axis=0) + strength)


def shrink_to_fit(tally: Tally, centres: Array, scatter: Array, set_of: Array) -> Array:
    """Shrink each level's shares, classes first, with its set's best strength."""
    counts = tally.mass
    size, square_sums = counts.sum(axis=0), tally.squares.sum(axis=0)
    strength = best_strength(size, square_sums, counts - size * centres, scatter, set_of)
    # A level of a few heavy weights is as uncertain as one of a few rows.
    return shrink(counts * ratio(size, square_sums), centres, strength)


def held_out_saving(tables: Tables, strata: int = 1) -> Array:
    """The squared error that levels save, when each row is predicted from the other rows.

    Each run of `strata` tables is one feature's, and shares one strength.
    """
    x, y, cells = tables.x, tables.y, tables.cells
    prior, chance = y.share[y.of_cell], y.sum_lines(y.share**2)
    excess = x.sum_cells(cells.mass * (cells.mass - 2 * x.mass[x.of_cell] * prior))
    excess += x.mass**2 * chance[x.table]
    scatter = x.sum_cells(cells.squares * (1 - 2 * prior + chance[cells.table]))
    set_of, sets = x.table // strata, tables.count // strata
    gains = leave_one_out_gains(x.mass, x.sum_cells(cells.squares), excess, scatter, set_of, sets)
    return np.maximum(gains.max(axis=0), 0)


def tau_held_out(tables: Tables) -> Array:
    """Tau when each row is predicted from the other rows, with the best shrinkage."""
    tables = as_weighted(tables)
    y = tables.y
    share = held_out_score(held_out_saving(tables), y.total * (1 - y.sum_lines(y.share**2)))
    return np.where(y.lines > 1, share, np.nan)
