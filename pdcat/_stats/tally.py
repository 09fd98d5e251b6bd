"""Named sums over rows: all that any algorithm sees of the data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from pdcat._levels.codes import Array, compact, split

# The power of a row's weight in each sum.
POWERS = {"mass": 1, "squares": 2, "rows": 0}
POWERS |= {"exposure": 0, "saturated": 1, "scatter_mass": 2, "scatter_saturated": 2}  # of amounts
POWERS |= {"saturated_mass": 2, "saturated_squares": 2, "weights": 1}


def sum_by(groups: Array, values: Array, size: int) -> Array:
    """Sum `values` along its last axis within groups: (..., n) gives (..., size)."""
    sums = np.empty((*values.shape[:-1], size))
    for line in product(*map(range, values.shape[:-1])):  # np.ndindex is slow to start
        sums[line] = np.bincount(groups, values[line], size)
    return sums


class Tally(dict[str, Array]):
    """Sums over rows, by name, as arrays of one shape.

    Plain rows and frequencies need only `mass`. Survey weights add `squares` and `rows`, and are
    scaled so that `mass` and `squares` have the same total: Kish's effective sample size.
    Amounts add the sums that `amounts.py` lists.
    """

    def __missing__(self, name: str) -> Array:
        if name in ("saturated", "scatter_saturated"):  # a class can be predicted exactly
            return np.broadcast_to(0.0, self.mass.shape)
        return self[{"squares": "mass", "rows": "mass", "scatter_mass": "squares"}[name]]

    @property
    def mass(self) -> Array:
        """The sum of the weights."""
        return self["mass"]

    @property
    def squares(self) -> Array:
        """The sum of the squared weights: the variance of `mass`."""
        return self["squares"]

    @property
    def rows(self) -> Array:
        """The number of rows."""
        return self["rows"]

    @property
    def weighted(self) -> bool:
        """Whether those three differ."""
        return "squares" in self

    @property
    def weights(self) -> Array:
        """`mass` without the exposure that multiplies it for a rate."""
        return self.get("weights", self.rows) if "exposure" in self else self.mass

    @property
    def filled(self) -> Array:
        """Where there are rows. A sum found by subtraction may hold rounding error instead."""
        return (self.rows > 0) & (self.mass > 0) & (self.squares > 0)

    @classmethod
    def join(cls, function: Callable[[list[Array]], Any], parts: Sequence[Tally]) -> Tally:
        """Combine like sums of several tallies, as with ``np.stack`` or ``sum``."""
        return cls({name: function([part[name] for part in parts]) for name in max(parts, key=len)})

    def map(self, function: Callable[[Array], Array]) -> Tally:
        """Apply a linear function to every sum."""
        return Tally({name: function(values) for name, values in self.items()})

    def at(self, index: Any) -> Tally:
        """Index every sum."""
        return self.map(lambda values: values[index])

    def sum_by(self, groups: Array, size: int) -> Tally:
        """Add up along the last axis within groups."""
        return self.map(lambda values: sum_by(groups, values, size))

    def laid_out(self, positions: Any, shape: tuple[int, ...]) -> Tally:
        """Dense arrays of this shape, with the sums at some distinct places and zero elsewhere."""
        dense = self.map(lambda _: np.zeros(shape))
        for name, values in self.items():
            dense[name][positions] = values
        return dense

    def rescaled(self, factor: float) -> Tally:
        """The tally if every survey weight were multiplied by a factor."""
        if not self.weighted:
            return self
        return Tally({name: values * factor ** POWERS[name] for name, values in self.items()})

    def inflated(self, design_effects: Array) -> Tally:
        """The tally with every variance multiplied, as if uneven weights had caused that."""
        whole = {"squares": self.squares, "rows": self.rows, **self}
        return Tally({n: v * design_effects if POWERS[n] == 2 else v for n, v in whole.items()})


@dataclass(frozen=True, eq=False)
class Tallied:
    """Something that holds a tally, and says what its axes are."""

    tally: Tally

    @property
    def mass(self) -> Array:
        """The sum of the weights."""
        return self.tally.mass

    @property
    def squares(self) -> Array:
        """The sum of the squared weights."""
        return self.tally.squares

    @property
    def rows(self) -> Array:
        """The number of rows."""
        return self.tally.rows

    @property
    def weighted(self) -> bool:
        """Whether those three differ."""
        return self.tally.weighted


@dataclass(frozen=True, eq=False)
class Cells(Tallied):
    """The non-empty cells of one table for each requested feature, in no set order."""

    table: Array  # the feature's place in the request
    row: Array  # its level
    column: Array

    @classmethod
    def concatenate(cls, parts: Sequence[Cells]) -> Cells:
        """Put cells together, without adding up the repeats."""
        if len(parts) == 1:
            return parts[0]
        tally = Tally.join(np.concatenate, [part.tally for part in parts])
        fields = zip(*((part.table, part.row, part.column) for part in parts), strict=True)
        return cls(tally, *map(np.concatenate, fields))

    def where(self, keep: Array) -> Cells:
        """The cells that a mask picks."""
        return self.take(np.flatnonzero(keep))

    def take(self, positions: Array) -> Cells:
        """The cells at some positions."""
        return Cells(
            self.tally.at(positions),
            self.table[positions],
            self.row[positions],
            self.column[positions],
        )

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
        numbers, positions, columns = replace(cells, table=numbers).number_within_tables(column)
        return Cells(
            self.tally.sum_by(numbers, len(positions)), tables[positions], rows[positions], columns
        )
