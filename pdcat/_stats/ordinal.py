"""Signed measures for ordered columns: whether two rows stand in the same order on both."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats.tables import Margin, Tables, ratio

ORDINAL = ("gamma", "somers_d", "kendall_tau_b")


@dataclass(frozen=True, eq=False)
class Orderings:
    """The concordance of each cell's rows with all the other rows of its table.

    Each measure is (C - D) / U, the chances that two rows are concordant, discordant and untied.
    U counts pairs that differ on both columns for gamma (Goodman and Kruskal 1954), and on the
    feature for Somers' (1962) d. Kendall's (1945) tau-b takes the geometric mean of the chances of
    differing on each.
    """

    tables: Tables
    on_scale: Array  # (cells,): which have a place in both orders; the others count for nothing

    def estimate(self, measure: str) -> Array:
        """(C - D) / U: (tables,), and NaN where a table has no untied pairs."""
        untied, _ = self._untied(measure)
        return np.clip(ratio(self._pair_share(self._concordance), untied, np.nan), -1, 1)

    def gradient(self, measure: str) -> Array:
        """The derivative by each cell's share, ((C - D)' - measure × U') / U: (cells,)."""
        table = self.tables.cells.table
        untied, untied_gradient = self._untied(measure)
        estimate = np.nan_to_num(self.estimate(measure))
        gradient = ratio(2 * self._concordance - estimate[table] * untied_gradient, untied[table])
        return gradient * self.on_scale

    def _untied(self, measure: str) -> tuple[Array, Array]:
        """U, (tables,), and its derivative by each cell's share, (cells,)."""
        table = self.tables.cells.table
        other_level, other_class = (self._share_outside(m) for m in (self.tables.x, self.tables.y))
        on_x, on_y = self._pair_share(other_level), self._pair_share(other_class)
        if measure == "somers_d":
            return on_x, 2 * other_level
        if measure == "gamma":
            on_both = other_level + other_class - (self._total - self._share)
            return self._pair_share(on_both) * (on_x > 0) * (on_y > 0), 2 * on_both
        mean = np.sqrt(on_x * on_y)
        return mean, ratio(other_level * on_y[table] + other_class * on_x[table], mean[table])

    @cached_property
    def _share(self) -> Array:
        return self.tables.share * self.on_scale

    @cached_property
    def _total(self) -> Array:
        return self.tables.sum_cells(self._share)[self.tables.cells.table]

    def _pair_share(self, partners: Array) -> Array:
        """The share of all pairs of rows, given the share of rows that pair with each cell."""
        return self.tables.sum_cells(self._share * partners)

    def _share_outside(self, margin: Margin) -> Array:
        """The share of rows outside each cell's level, or class: exactly 0 if there are none."""
        own = margin.sum_cells(self._share)
        return (margin.sum_lines(own)[margin.table] - own)[margin.of_cell]

    @cached_property
    def _concordance(self) -> Array:
        """For each cell, the share of rows that are concordant with it less those discordant."""
        cells = self.tables.cells
        net = np.zeros(len(cells.row))
        # As in a merge sort, two classes are told apart at the highest bit in which they differ.
        for bit in range(int(cells.column.max(initial=0)).bit_length()):
            block = cells.number_within_tables(cells.column >> (bit + 1))[0]
            is_upper = (cells.column >> bit) & 1 == 1
            lower, upper = _below_less_above(block, cells.row, self._share * [~is_upper, is_upper])
            net += np.where(is_upper, lower, -upper)
        return net


def _below_less_above(block: Array, level: Array, shares: Array) -> Array:
    """For each cell, the shares of its block on lower levels, less those on higher ones.

    `block` and `level` are (cells,). `shares` and the result are (2, cells).
    """
    width = int(level.max()) + 1
    keys, key_of = np.unique(block.astype(np.int64) * width + level, return_inverse=True)
    block_of = keys // width
    first, stop = (block_of.searchsorted(block_of, side) for side in ("left", "right"))
    running = np.array([np.append(0, np.bincount(key_of, share).cumsum()) for share in shares])
    below, above = running[:, :-1] - running[:, first], running[:, stop] - running[:, 1:]
    return (below - above)[:, key_of]
