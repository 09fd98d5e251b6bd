"""A variable's levels: deciding them from a census of its values, and encoding rows by them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pdcat._errors import listing, warn
from pdcat._levels.bins import BinRule, are_whole, place_in_bins
from pdcat._levels.codes import UNSEEN, Array, blocks, code_type, combine, translate
from pdcat._levels.values import (
    as_measurements,
    factorize,
    holds_plain_numbers,
    identity,
    in_order,
    near_duplicates,
)

ColumnGetter: TypeAlias = Callable[[Hashable], pd.Series]
CHANCE_REPEATS = 20  # a measurement that should repeat this often, and never does, is a key


@dataclass(frozen=True, eq=False)
class Codebook:
    """The levels of one column. Code i is ``values[i]``; missing, if seen, has the last code."""

    name: Hashable
    values: pd.Index
    missing: bool = False
    ordered: bool = False
    binned: bool = False
    presence: bool = False  # sparse data, where any value but zero reads as True
    serial: bool = False  # a row number or key that was cut into bins

    def __len__(self) -> int:
        return len(self.values) + self.missing

    @property
    def parts(self) -> tuple[Codebook, ...]:
        """The codebooks of the columns that this variable reads."""
        return (self,)

    @cached_property
    def levels(self) -> pd.Index:
        """The level behind every code."""
        if self.missing:
            values = [*self.values, np.nan]
            return pd.Index(values, object, name=self.name, tupleize_cols=False)
        return pd.Index(self.values, name=self.name, tupleize_cols=False)

    def encode(self, column_of: ColumnGetter) -> Array:
        """The code of every row, or UNSEEN."""
        return self.encode_column(column_of(self.name))

    def encode_column(self, column: pd.Series) -> Array:
        """The same, given the column itself."""
        if self.presence:
            return _is_present(column, self.name).view(np.int8)
        if self.binned and holds_plain_numbers(column):
            return self._bin_numbers(column.to_numpy())
        return self.recode(*factorize(column, self.name))

    def _bin_numbers(self, numbers: Array) -> Array:
        """Bin the rows directly: hashing mostly distinct numbers first would cost far more."""
        codes = np.empty(len(numbers), code_type(len(self)))
        for rows in blocks(len(numbers)):
            known = ~np.isnan(numbers[rows])
            codes[rows] = len(self.values) if self.missing else UNSEEN
            codes[rows][known] = place_in_bins(
                pd.Index(numbers[rows][known]), self.values, self.name
            )
        return codes

    def recode(self, codes: Array, values: pd.Index) -> Array:
        """Turn codes for `values`, with -1 for missing, into this book's."""
        if values is self.values and not self.missing and codes.itemsize < 8:
            return codes  # a Categorical's own codes: no copy
        if self.binned:
            lookup = place_in_bins(values, self.values, self.name)
        else:
            known = self._code_of
            lookup = np.array([known.get(identity(v), UNSEEN) for v in values.tolist()], np.intp)
        return translate(codes, lookup, len(self.values) if self.missing else UNSEEN)

    @cached_property
    def _code_of(self) -> dict[Hashable, int]:
        return {identity(value): code for code, value in enumerate(self.values.tolist())}


def _is_present(column: pd.Series, name: Hashable) -> Array:
    if not pd.api.types.is_numeric_dtype(column):
        raise TypeError(
            f"Column {name!r} was read as present or absent, so it must hold numbers or booleans; "
            f"it has dtype {column.dtype}."
        )
    return np.nan_to_num(column.to_numpy(float, na_value=np.nan)) != 0


@dataclass(frozen=True, eq=False)
class JointCodebook:
    """The observed combinations of several columns, a row of part codes for each level."""

    name: Hashable
    parts: tuple[Codebook, ...]
    combinations: Array
    missing: bool = False  # under dropna=True, a last code for the rows with any gap

    ordered = binned = False

    @classmethod
    def of(
        cls, name: Hashable, parts: Sequence[Codebook], combinations: Array, *, whole_only: bool
    ) -> JointCodebook:
        """List the observed combinations, or only those without a gap."""
        gaps = _has_gap(parts, list(combinations.T)) & whole_only
        return cls(name, tuple(parts), combinations[~gaps], bool(gaps.any()))

    def __len__(self) -> int:
        return len(self.combinations) + self.missing

    @property
    def serial(self) -> bool:
        """Whether a part is a row number."""
        return any(part.serial for part in self.parts)

    @cached_property
    def levels(self) -> pd.MultiIndex:
        """The level behind every code."""
        codes = np.pad(self.combinations, ((0, int(self.missing)), (0, 0)), constant_values=-1)
        return pd.MultiIndex(
            [part.values for part in self.parts],
            [np.where(c == len(p.values), -1, c) for p, c in zip(self.parts, codes.T, strict=True)],
            names=[part.name for part in self.parts],
            verify_integrity=False,
        )

    def encode(self, column_of: ColumnGetter) -> Array:
        """The code of every row, or UNSEEN."""
        return self.join([part.encode(column_of) for part in self.parts])

    def join(self, columns: Sequence[Array]) -> Array:
        """The code of every row, given the codes of its parts."""
        known = len(self.combinations)
        stacked = [np.concatenate(pair) for pair in zip(self.combinations.T, columns, strict=True)]
        distinct, numbers = combine(stacked)
        lookup = np.full(len(distinct), UNSEEN)
        lookup[numbers[:known]] = np.arange(known)
        if self.missing:
            lookup[_has_gap(self.parts, list(distinct.T))] = known
        return translate(numbers[known:], lookup)


def _has_gap(parts: Sequence[Codebook], columns: Sequence[Array]) -> Array:
    gaps = [codes == len(part.values) for part, codes in zip(parts, columns, strict=True)]
    return np.any(gaps, axis=0)


AnyCodebook: TypeAlias = Codebook | JointCodebook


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
