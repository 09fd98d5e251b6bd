"""Read the rows of a target that is a number, and say what each adds to the sums of a table."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdcat._errors import listing, quoted
from pdcat._findings.catalogue import Kind
from pdcat._findings.log import record
from pdcat._levels.codes import Array
from pdcat._levels.marks import Marks
from pdcat._levels.text_contents import TextReading, dotted_thousands, read_cells
from pdcat._stats.amounts import Amounts, Gaussian, Poisson
from pdcat._stats.tally import Cells, Tally

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
MOST_RATE_RATIO = 1e9  # of one row's rate to the overall one; past it, rounding swamps the rest
_HIGH = "high "  # names the part of a sum that belongs to the high column


def parsed_amounts(column: pd.Series, marks: Marks) -> pd.Series:
    """An amount's column with the numbers among its texts parsed, and blanks missing."""
    if column.dtype.kind not in "OU":
        return column
    column = column.mask(marks.gaps(column))
    texts = (cell.strip() for cell in column.unique() if isinstance(cell, str))
    is_local = bool(dotted_thousands(texts))  # `read_numbers` will refuse it
    return column if is_local else read_cells(column, TextReading("numbers"))


def read_numbers(column: pd.Series, name: Hashable, *, signed: bool) -> Array:
    """An amount or an exposure that has no gaps, as floats."""
    values = column if column.dtype.kind in "biuf" else column.astype(object)
    if values.dtype == object and pd.api.types.infer_dtype(values) not in _NUMBERS:
        cells = [cell for cell in values.unique() if not pd.api.types.is_number(cell)]
        raise TypeError(
            f"pdcat.amount needs numbers, and {quoted(name)} has {listing(cells, 3)}. Convert it, "
            "as with pd.to_numeric or .dt.days, or name such cells in missing=."
        )
    numbers = np.asarray(values, float)
    if not np.isfinite(numbers).all():
        raise ValueError(
            f"pdcat.amount needs finite numbers, and {quoted(name)} has "
            f"{numbers[~np.isfinite(numbers)][0]}. Drop those rows, or name it in missing=."
        )
    if not signed and numbers.min(initial=0) < 0:
        raise ValueError(
            f"With per=, the amount and the exposure must be 0 or more, and {quoted(name)} has "
            f"{numbers.min():g}. Drop those rows, name a code in missing=, or leave per= out."
        )
    return numbers


class Extent(NamedTuple):
    """What it takes to scale the amounts or rates of some rows. It is pooled over partitions."""

    low: float
    high: float
    sums: Array  # of the weights, the weighted exposures and the weighted amounts
    unexposed: int  # rows that were left out though they have an amount
    special: tuple[float, ...]  # values that special= names
    whole: bool  # every amount is a whole number
    highest_row: Hashable  # the label of the row with the highest amount or rate

    @classmethod
    def pooled(cls, parts: Sequence[Extent]) -> Extent:
        """The extent of all the partitions."""
        return max(parts, key=lambda part: part.high)._replace(
            low=min(part.low for part in parts),
            sums=np.sum([part.sums for part in parts], axis=0),
            unexposed=sum(part.unexposed for part in parts),
            special=tuple({value for part in parts for value in part.special}),
            whole=all(part.whole for part in parts),
        )

    def family(self, names: Sequence[Hashable], *, is_rate: bool) -> Amounts:
        """The family on this scale, with a warning of any doubt. `names` are its columns."""
        if self.unexposed:
            record([Kind.UNEXPOSED(names[-1], rows=self.unexposed, amount=quoted(names[0]))])
        if self.special:
            record([Kind.SPECIAL_AMOUNTS(names[0], values=tuple(sorted(self.special)))])
        if not is_rate:
            return Gaussian(self.low, self.high - self.low or 1.0)
        (weight, exposure, total), span = self.sums.tolist(), self.high or 1.0
        if self.high > MOST_RATE_RATIO * total / exposure:
            raise ValueError(
                f"Row {quoted(self.highest_row)} has so little of the exposure {quoted(names[-1])} "
                f"that its rate is {self.high:.3g}, against {total / exposure:.3g} overall. Drop "
                "such rows, or give them an exposure, as with .clip(lower=1 / 365)."
            )
        return Poisson(0.0, span, exposure / weight, total / exposure / span or 1.0, self.whole)


@dataclass(frozen=True, eq=False)
class AmountRows:
    """Each row's amount, and for a rate its exposure. The family scales them."""

    amounts: Array
    exposures: Array | None
    variable: int = -1  # the target's number in the source
    family: Amounts | None = None
    with_errors: bool = False  # also sum what the standard error of tau needs

    @cached_property
    def values(self) -> Array:
        """Each row's amount or rate."""
        return self.amounts if self.exposures is None else self.amounts / self.exposures

    @property
    def scaled(self) -> Array:
        """The same on the family's scale."""
        assert self.family is not None
        return (self.values - self.family.low) / self.family.span

    def take(self, rows: slice | Array) -> AmountRows:
        """Some of the rows."""
        exposures = None if self.exposures is None else self.exposures[rows]
        return replace(self, amounts=self.amounts[rows], exposures=exposures)

    def terms(self, weights: dict[str, Array | None]) -> dict[str, Array | None]:
        """What each row adds to the sums of `_stats.amounts`, given what its weight adds."""
        family, mass = self.family, weights["mass"]
        assert family is not None
        u = self.scaled
        saturated, squared = family.saturated(u), weights.get("squares", mass)
        terms = dict(weights)
        if isinstance(family, Poisson):
            assert self.exposures is not None
            rows, scaled = weights.get("rows", mass), self.exposures / family.unit
            terms |= {"rows": rows, "exposure": _times(rows, self.exposures)}
            terms |= {"weights": mass} if "squares" in weights else {}
            terms |= {"mass": _times(mass, scaled), "squares": _times(squared, scaled)}
            terms["scatter_mass"] = squared = _times(squared, scaled**2)
        terms[_HIGH + "mass"] = _times(terms["mass"], u)
        terms["saturated"] = _times(terms["mass"], saturated)
        if "squares" in terms:  # or else these equal the sums above, and need no counting
            terms[_HIGH + "scatter_mass"] = _times(squared, u)
            terms["scatter_saturated"] = _times(squared, 2 * u * (1 - u))
        if self.with_errors:
            terms["saturated_mass"] = _times(squared, saturated)
            terms[_HIGH + "saturated_mass"] = _times(squared, saturated * u)
            terms["saturated_squares"] = _times(squared, saturated**2)
        return terms


def _times(weights: Array | None, values: Array) -> Array:
    return values if weights is None else weights * values


def in_two_columns(cells: Cells) -> Cells:
    """Share the sums of each column between two: a low one and a high one."""
    counted = cells.tally
    sums = {
        "squares": counted.squares,
        "rows": counted.rows,
        "scatter_mass": counted.squares,
        _HIGH + "scatter_mass": counted[_HIGH + "mass"],
        "scatter_saturated": counted["saturated"],
        **counted,
    }
    tally = Tally()
    for name, whole in sums.items():
        if not name.startswith(_HIGH):
            high = sums.get(_HIGH + name, whole / 2)
            tally[name] = np.append(whole - high, high)
    table, row = np.tile(cells.table, 2), np.tile(cells.row, 2)
    return Cells(tally, table, row, np.append(2 * cells.column, 2 * cells.column + 1))


def without_amounts(cells: Cells) -> Cells:
    """Cells that are counted against something else have no high column."""
    sums = {name: values for name, values in cells.tally.items() if not name.startswith(_HIGH)}
    return replace(cells, tally=Tally(sums))
