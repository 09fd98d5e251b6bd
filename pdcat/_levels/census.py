"""Take stock of a column's values, and write its codebook from that."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdcat._errors import listing, warn
from pdcat._levels.bins import BinRule, are_whole
from pdcat._levels.codebook import Codebook
from pdcat._levels.codes import Array
from pdcat._levels.values import (
    as_measurements,
    factorize,
    holds_plain_numbers,
    in_order,
    near_duplicates,
)

CHANCE_REPEATS = 20  # a measurement that should repeat this often, and never does, is a key


@dataclass(frozen=True, eq=False)
class Census:
    """The distinct values of a column, or of a partition of one."""

    rule: BinRule
    values: pd.Index
    mass: Array  # the frequency of each value; counted only where bins could need it
    missing: bool
    categorical: bool
    ordered: bool
    distinct_rows: int  # the rows with a value, or 0 if a value repeats

    @classmethod
    def take(
        cls, column: pd.Series, rule: BinRule, weights: Array | None, *, repeated: bool
    ) -> tuple[Census, Array | None]:
        """Return the census and each row's place in its values, unless finding that was spared.

        `repeated` says that some rows stand for several.
        """
        if weights is None and holds_plain_numbers(column) and _looks_measured(column, rule):
            numbers = column.to_numpy()
            known = numbers[~np.isnan(numbers)]
            distinct, rows = np.unique(known, return_counts=True)
            index, missing = pd.Index(distinct, copy=False), len(known) < len(numbers)
            return cls(
                rule, index, rows, missing, False, False, len(known) * (rows.max() == 1)
            ), None
        codes, values = factorize(column, rule.label)
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        missing = bool(codes.min(initial=0) < 0)
        mass: Array = np.ones(len(values))
        distinct_rows = 0
        if (rule.explicit or not categorical) and as_measurements(values[:1]) is not None:
            mass = np.bincount(codes + np.intp(1), weights, len(values) + 1)[1:]
            if not repeated and np.count_nonzero(codes >= 0) == len(values):
                distinct_rows = len(values)
        ordered = categorical and bool(column.dtype.ordered)
        return cls(rule, values, mass, missing, categorical, ordered, distinct_rows), codes

    def points(self) -> pd.Index | None:
        """The values as measurements, if the column is to be cut."""
        return self.rule.measurements(self.values, categorical=self.categorical)

    def codebook(self) -> Codebook:
        """Decide the levels: the values in order, or bins."""
        points = self.points()
        if points is None:
            values = self.values if self.categorical else in_order(self.values)
            return Codebook(self.rule.label, values, self.missing, self.ordered)
        bins = self.rule.cut(points, self.mass)
        book = Codebook(self.rule.label, bins, self.missing, ordered=True, binned=True)
        if not (self.rule.automatic and are_whole(points)):
            return book
        expected_repeats = self.distinct_rows**2 / (2 * (points.max() - points.min() + 1))
        return replace(book, serial=bool(expected_repeats > CHANCE_REPEATS))

    def doubt(self, book: Codebook) -> Doubt:
        """What the user should check about the way that the column was read."""
        if book.binned:
            whole = self.rule.automatic and are_whole(as_measurements(self.values))
            return Doubt(book.name, cut_whole_numbers=whole)
        return Doubt(book.name, spellings=near_duplicates(book.values))


def _looks_measured(column: pd.Series, rule: BinRule) -> bool:
    """Whether the first rows alone call for bins. Sorting such a column beats hashing it."""
    first = pd.Index(pd.unique(column.to_numpy()[:1000])).dropna()
    return rule.measurements(first, categorical=False) is not None


class Doubt(NamedTuple):
    """Ways in which a column may have been misread."""

    name: Hashable
    cut_whole_numbers: bool = False
    spellings: Sequence[str] = ()


def warn_of_doubts(doubts: Sequence[Doubt]) -> None:
    """Warn once of whole numbers that were cut, and once of near-duplicate spellings."""
    cut = [doubt.name for doubt in doubts if doubt.cut_whole_numbers]
    spellings = [f"{d.name!r} has {listing(d.spellings, 6)}" for d in doubts if d.spellings]
    if cut:
        warn(
            f"Whole numbers were cut into bins: {listing(cut, 20)}. Say which they are, as in "
            f"df.catassoc(bins={{{cut[0]!r}: None}}) for codes, or {{{cut[0]!r}: 20}} for amounts."
        )
    if spellings:
        warn(
            f"Levels that differ only in case or spaces are kept apart: {'; '.join(spellings)}. "
            "If they mean the same, clean the column with .str.strip().str.lower()."
        )
