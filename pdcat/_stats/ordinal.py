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
    """Compares the rows of each cell with all the other rows of its table.

    Each measure is the chance that two rows are concordant, less the chance that they are
    discordant, over the chance that they are not tied; they differ in which ties count.
    """

    tables: Tables
    on_scale: Array  # which cells have a place in both orders; the others count for nothing

    def estimate(self, measure: str) -> Array:
        """The measure of each table; NaN where it has no untied pairs."""
        surplus = ratio(self._chance(self._signed), self._untied(measure)[0], np.nan)
        return np.clip(surplus, -1, 1)

    def slope(self, measure: str) -> Array:
        """The derivative of the measure by each cell's share."""
        table = self.tables.cells.table
        untied, untied_slope = self._untied(measure)
        estimate = np.nan_to_num(self.estimate(measure))
        slope = ratio(2 * self._signed - estimate[table] * untied_slope, untied[table])
        return slope * self.on_scale

    def _untied(self, measure: str) -> tuple[Array, Array]:
        """The divisor of each table, and its derivative by each cell's share."""
        table = self.tables.cells.table
        other_level, other_class = (self._elsewhere(m) for m in (self.tables.x, self.tables.y))
        on_x, on_y = self._chance(other_level), self._chance(other_class)
        if measure == "somers_d":
            return on_x, 2 * other_level
        if measure == "gamma":
            on_both = other_level + other_class - (self._total - self._share)
            return self._chance(on_both) * (on_x > 0) * (on_y > 0), 2 * on_both
        mean = np.sqrt(on_x * on_y)
        return mean, ratio(other_level * on_y[table] + other_class * on_x[table], mean[table])

    @cached_property
    def _share(self) -> Array:
        return self.tables.share * self.on_scale

    @cached_property
    def _total(self) -> Array:
        return self.tables.sum_cells(self._share)[self.tables.cells.table]

    def _chance(self, partners: Array) -> Array:
        """The share of all pairs of rows, given the share of rows that pair with each cell."""
        return self.tables.sum_cells(self._share * partners)

    def _elsewhere(self, margin: Margin) -> Array:
        """The share of the rows on other lines than each cell's: exactly 0 if there are none."""
        own = margin.sum_cells(self._share)
        return (margin.sum_lines(own)[margin.table] - own)[margin.of_cell]

    @cached_property
    def _signed(self) -> Array:
        """For each cell, the share of rows that are concordant with it less those discordant."""
        cells = self.tables.cells
        signed = np.zeros(len(cells.row))
        # As in a merge sort, two classes are told apart at the highest bit in which they differ.
        for bit in range(int(cells.column.max(initial=0)).bit_length()):
            block = cells.number_within_tables(cells.column >> (bit + 1))[0]
            is_upper = (cells.column >> bit) & 1 == 1
            lower, upper = _below_less_above(block, cells.row, self._share * [~is_upper, is_upper])
            signed += np.where(is_upper, lower, -upper)
        return signed


def _below_less_above(block: Array, level: Array, shares: Array) -> Array:
    """For each cell, the shares of its block on lower levels, less those on higher ones."""
    width = int(level.max()) + 1
    lines, line_of = np.unique(block.astype(np.int64) * width + level, return_inverse=True)
    block_of = lines // width
    first, stop = (block_of.searchsorted(block_of, side) for side in ("left", "right"))
    running = np.array([np.append(0, np.bincount(line_of, share).cumsum()) for share in shares])
    below, above = running[:, :-1] - running[:, first], running[:, stop] - running[:, 1:]
    return (below - above)[:, line_of]
