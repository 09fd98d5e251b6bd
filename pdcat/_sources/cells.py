"""What a source returns: the observed cells of many count tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pdcat._levels.codes import Array, compact, split


def sum_by(groups: Array, values: Array, size: int) -> Array:
    """Sum every row of `values` within the groups of its columns."""
    sums = np.empty((len(values), size))
    for total, row in zip(sums, values, strict=True):
        total[:] = np.bincount(groups, row, size)
    return sums


@dataclass(frozen=True, eq=False)
class Tally:
    """Counts of any shape, with the layers on the first axis.

    Plain rows and frequencies need one layer. Survey weights need three: their sum, the sum of
    their squares, and the number of rows. The weights are scaled so that the first two have the
    same total, Kish's effective sample size.
    """

    layers: Array

    @property
    def mass(self) -> Array:
        """The sum of the weights."""
        return self.layers[0]

    @property
    def squares(self) -> Array:
        """The sum of the squared weights: the variance of `mass`."""
        return self.layers[len(self.layers) // 2]

    @property
    def rows(self) -> Array:
        """The number of rows."""
        return self.layers[-1]


@dataclass(frozen=True, eq=False)
class Cells(Tally):
    """The non-empty cells of one table for each requested feature, in no set order."""

    table: Array  # the feature's place in the request
    row: Array  # its level
    column: Array

    @classmethod
    def concatenate(cls, parts: Sequence[Cells]) -> Cells:
        """Put cells together, without adding up the repeats."""
        if len(parts) == 1:
            return parts[0]
        fields = zip(*((p.layers, p.table, p.row, p.column) for p in parts), strict=True)
        return cls(*(np.concatenate(field, axis=-1) for field in fields))

    def where(self, keep: Array) -> Cells:
        """The cells that a mask picks."""
        return self.take(np.flatnonzero(keep))

    def take(self, places: Array) -> Cells:
        """The cells at some positions."""
        fields = (self.layers, self.table, self.row, self.column)
        return Cells(*(field.take(places, axis=-1) for field in fields))

    def number_within_tables(self, codes: Array) -> tuple[Array, Array, Array]:
        """Number the observed (table, code) pairs, given a code for every cell.

        Returns each cell's number, then each pair's table and code.
        """
        width = int(codes.max(initial=0)) + 1
        bound = (int(self.table.max(initial=0)) + 1) * width
        pairs, numbers = compact(self.table * width + codes, bound)
        return numbers, *split(pairs, width)

    def summed(self, *, row: Array | None = None, column: Array | None = None) -> Cells:
        """Move the cells to new rows or columns, and add up those that meet."""
        cells = self if row is None else replace(self, row=row)
        column = self.column if column is None else column
        numbers, tables, rows = cells.number_within_tables(cells.row)
        numbers, places, columns = replace(cells, table=numbers).number_within_tables(column)
        layers = sum_by(numbers, self.layers, len(places))
        return Cells(layers, tables[places], rows[places], columns)
