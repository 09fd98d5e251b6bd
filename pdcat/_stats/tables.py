"""Batches of count tables, held as their observed cells."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pdcat._levels.bins import quantile_blocks
from pdcat._levels.codes import Array, split
from pdcat._stats.sampling import Design
from pdcat._stats.tally import Cells, Tallied, Tally, sum_by


@dataclass(frozen=True, eq=False)
class Margin:
    """The observed levels, or the observed classes, of all the tables. Either is called a level."""

    of_cell: Array  # the number of each cell's level
    table: Array
    code: Array
    mass: Array
    tables: int

    def sum_cells(self, values: Array) -> Array:
        """Sum a value of each cell along every level."""
        return np.bincount(self.of_cell, values, len(self.mass))

    def max_cells(self, values: Array) -> Array:
        """The largest value of a cell along every level."""
        return largest_by(self.of_cell, values, len(self.mass))

    def sum_by_table(self, values: Array) -> Array:
        """Sum a value of each level within every table."""
        return np.bincount(self.table, values, self.tables)

    @cached_property
    def observed(self) -> Array:
        """The number of levels in every table."""
        return np.bincount(self.table, minlength=self.tables)

    @cached_property
    def total(self) -> Array:
        """The mass of every table."""
        return self.sum_by_table(self.mass)

    @cached_property
    def share(self) -> Array:
        """Each level's share of its table."""
        return self.mass / self.total[self.table]


@dataclass(frozen=True, eq=False)
class Units(Tallied):
    """What each cluster, or each stratum, adds to the cells of some tables."""

    design: Design
    unit: Array
    cell: Array  # the place of the cell among the tables' cells


@dataclass(frozen=True, eq=False)
class Tables:
    """Count tables with features down (`x`) and the target across (`y`)."""

    cells: Cells
    count: int
    units: Units | None = None  # under clusters or strata, where evidence is asked for

    @classmethod
    def of_array(cls, counts: Array) -> Tables:
        """Read a stack of dense tables: tables × levels × classes."""
        return cls.of_tally(Tally(mass=counts))

    @classmethod
    def of_tally(cls, tally: Tally) -> Tables:
        """Read a stack of dense tables with all their sums."""
        table, row, column = np.nonzero((tally.mass != 0) | (tally.rows > 0))
        cells = Cells(tally.at((table, row, column)), table, row, column)
        return cls(cells, len(tally.mass))

    @classmethod
    def by_group(cls, cells: Cells, features: int, groups: int, classes: int) -> Tables:
        """Split each feature's table, counted along a path, into one for every group."""
        group, column = split(cells.column, classes)
        return cls(
            Cells(cells.tally, cells.table * groups + group, cells.row, column), features * groups
        )

    @classmethod
    def by_unit(cls, cells: Cells, count: int, classes: int, design: Design) -> Tables:
        """Add up tables that were counted unit by unit, and keep each unit's part."""
        unit, column = split(cells.column, classes)
        level, table, row = cells.number_within_tables(cells.row)
        cell, level, column = replace(cells, table=level).number_within_tables(column)
        whole = Cells(cells.tally.sum_by(cell, len(level)), table[level], row[level], column)
        return cls(whole, count, Units(cells.tally, design, unit, cell))

    @cached_property
    def x(self) -> Margin:
        """The levels of the features."""
        return self._margin(self.cells.row)

    @cached_property
    def y(self) -> Margin:
        """The classes of the target."""
        return self._margin(self.cells.column)

    @cached_property
    def share(self) -> Array:
        """p(x, y) of each cell."""
        return self.cells.mass / self.x.total[self.cells.table]

    @cached_property
    def filled(self) -> Array:
        """The number of observed cells in every table."""
        return np.bincount(self.cells.table, minlength=self.count)

    def sum_cells(self, values: Array) -> Array:
        """Sum a value of each cell within every table."""
        return np.bincount(self.cells.table, values, self.count)

    def _margin(self, codes: Array) -> Margin:
        of_cell, table, code = self.cells.number_within_tables(codes)
        mass = np.bincount(of_cell, self.cells.mass, len(table))
        return Margin(of_cell, table, code, mass, self.count)

    def in_two_columns(self) -> tuple[Tally, Array]:
        """Of an amount's tables: each level's sums, and its table's shares, both (2, levels)."""
        x = self.x
        levels = self.cells.tally.laid_out((self.cells.column, x.of_cell), (2, len(x.mass)))
        return levels, ratio(sum_by(x.table, levels.mass, self.count), x.total)[:, x.table]

    def regrouped(self, codes: Array) -> Tables:
        """The tables with a new code for each level of `x`; a negative one leaves the level out."""
        cells, units = replace(self.cells, row=codes[self.x.of_cell]), self.units
        if units is None:
            return Tables(cells.where(cells.row >= 0).summed(), self.count)
        classes, parts = int(cells.column.max(initial=0)) + 1, cells.take(units.cell)
        parts = replace(parts, tally=units.tally, column=units.unit * classes + parts.column)
        parts = parts.where(parts.row >= 0).summed()
        return Tables.by_unit(parts, self.count, classes, units.design)

    def transposed(self) -> Tables:
        """The tables with the classes down."""
        return replace(
            self, cells=replace(self.cells, row=self.cells.column, column=self.cells.row)
        )

    def where(self, keep: Array) -> Tables:
        """The tables of the cells that a mask picks."""
        if (units := self.units) is not None:
            own, position = keep[units.cell], keep.cumsum() - 1
            units = Units(
                units.tally.at(own), units.design, units.unit[own], position[units.cell[own]]
            )
        return Tables(self.cells.where(keep), self.count, units)

    def quantile_blocks(self, in_sequence: Array, count: int) -> Array:
        """The block of each level, when each table's ordered levels are cut at their quantiles.

        `in_sequence` is the number of ordered codes of each table. Later codes stay apart.
        """
        x = self.x
        is_ordered = x.code < in_sequence[x.table]
        rows = x.sum_cells(self.cells.rows) * is_ordered
        return np.where(is_ordered, quantile_blocks(rows, count, x.table), count + x.code)

    def one_to_one(self) -> Array:
        """In which tables the feature and the target split the rows the same way."""
        return (self.filled == self.x.observed) & (self.filled == self.y.observed)

    def supported(self, least: int) -> Array:
        """Which tables have at least so many rows outside their commonest level."""
        if least == 0:
            return np.ones(self.count, bool)
        if least == 1:  # the default needs no sums: any second level will do
            return self.x.observed > 1
        rows = self.x.sum_cells(self.cells.rows)
        return self.x.sum_by_table(rows) - largest_by(self.x.table, rows, self.count) >= least


def largest_by(groups: Array, values: Array, size: int) -> Array:
    """The largest of the non-negative values in each group."""
    largest = np.zeros(size)
    np.maximum.at(largest, groups, values)
    return largest


def ratio(top: Array | float, bottom: Array | float, otherwise: float = 0.0) -> Array:
    """Divide where the divisor is above zero."""
    result = np.full(np.broadcast(top, bottom).shape, otherwise, float)
    return np.divide(top, bottom, out=result, where=bottom > 0)
