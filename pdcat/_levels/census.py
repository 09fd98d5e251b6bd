"""Take stock of a column's values, and decide its levels from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from pdcat._levels.bins import BinRule, are_whole
from pdcat._levels.codebook import Codebook
from pdcat._levels.codes import UNSEEN, Array, translate
from pdcat._levels.disguises import stored_as_text
from pdcat._levels.doubts import Doubt, near_duplicates
from pdcat._levels.hints import may_be_ids, number_hints
from pdcat._levels.marks import Marks, among
from pdcat._levels.values import (
    as_measurements,
    factorize,
    holds_plain_numbers,
    identity,
    in_order,
    is_single,
    without,
)

CHANCE_REPEATS = 20  # a measurement that should repeat this often, and never does, is a key
FIRST_ROWS = 1_000  # enough to see that a column will be cut
FEW_CELLS = 50  # enough to see that most columns have two values


@dataclass(frozen=True, eq=False)
class Census:
    """The distinct values of a column, or of a partition of one."""

    rule: BinRule
    marks: Marks
    values: pd.Index  # all but the missing ones
    mass: Array  # the frequency of each value; counted only where bins could need it
    missing: bool
    rows: int
    distinct_rows: int  # the rows with an ordinary value, or 0 if one repeats
    single: bool
    categorical: bool = False
    ordered: bool = False

    @classmethod
    def take(
        cls,
        column: pd.Series,
        rule: BinRule,
        marks: Marks,
        weights: Array | None,
        *,
        repeated: bool,
    ) -> tuple[Census, Array | None]:
        """Return the census and each row's place in its values, unless finding that was spared.

        `repeated` says that some rows stand for several.
        """
        marks, single = marks.suited_to(column), is_single(column)
        if weights is None and holds_plain_numbers(column) and _looks_measured(column, rule):
            numbers = column.to_numpy()
            distinct, rows = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
            values = pd.Index(distinct, copy=False)
            if (gaps := among(values, marks.missing)).any():
                values, rows = values[~gaps], rows[~gaps]
            ordinary = rows[~among(values, marks.special)]
            once = len(ordinary) if ordinary.max(initial=0) == 1 else 0
            missing = bool(rows.sum() < len(numbers))
            return cls(rule, marks, values, rows, missing, len(column), once, single), None
        codes, values = factorize(column, rule.label)
        if (gaps := among(values, marks.missing)).any():
            codes = translate(codes, np.where(gaps, UNSEEN, np.cumsum(~gaps) - 1))
            values = without(values, gaps)
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        missing = bool(codes.min(initial=0) < 0)
        mass: Array = np.ones(len(values))
        once, is_special = 0, among(values, marks.special)
        if (rule.explicit or not categorical) and _may_be_measured(values, is_special):
            mass = np.bincount(codes + np.intp(1), weights, len(values) + 1)[1:]
            counted = np.append(~is_special, False)[codes] if is_special.any() else codes >= 0
            if not repeated and np.count_nonzero(counted) == np.count_nonzero(~is_special):
                once = int(np.count_nonzero(counted))
        ordered = categorical and bool(column.dtype.ordered)
        census = cls(rule, marks, values, mass, missing, len(column), once, single)
        return replace(census, categorical=categorical, ordered=ordered), codes

    def ordinary(self) -> tuple[pd.Index, Array]:
        """The values that are not special, and their frequencies."""
        is_special = among(self.values, self.marks.special)
        if not is_special.any():
            return self.values, self.mass
        return without(self.values, is_special), self.mass[~is_special]

    def points(self) -> pd.Index | None:
        """The ordinary values as measurements, if the column is to be cut."""
        return self.rule.measurements(self.ordinary()[0], categorical=self.categorical)

    def read(self) -> tuple[Codebook, Doubt]:
        """Decide the levels, and say what the user should check about them."""
        if self.rule.is_target and len(self.values) <= 2 and self.marks.special:
            # Two classes have no scale to stand outside, and their order names the event.
            return replace(self, marks=Marks(self.marks.missing)).read()
        values, mass = self.ordinary()
        book, doubt = self._levels(values, mass)
        # The groups of a merge are a Categorical, whose labels may well read as numbers.
        return book, doubt._replace(
            unmarked=() if self.categorical else self.marks.near_misses(values)
        )

    def _levels(self, values: pd.Index, mass: Array) -> tuple[Codebook, Doubt]:
        label = self.rule.label
        special: tuple[Any, ...] = ()
        if len(values) < len(self.values):
            special = tuple(in_order(without(self.values, ~among(self.values, self.marks.special))))
        book = Codebook(
            label,
            values,
            self.missing,
            self.ordered,
            special=special,
            marks=self.marks,
            single=self.single,
        )
        points = self.rule.measurements(values, categorical=self.categorical)
        if points is not None:
            return self._binned(book, points, mass)
        if self.categorical:
            return _with_spellings(book)
        values = in_order(values)
        points = as_measurements(values)
        if points is not None:
            amounts = len(points) if self.rule.may_be_amounts(points) else 0
            is_number = len(points) > 0 and bool((points[1:] > points[:-1]).all())
            return replace(book, values=values, is_number=is_number), Doubt(label, classes=amounts)
        are_codes = self.rule.explicit and self.rule.bins is None
        marked = [*special, *self.marks.missing * self.missing]
        had_words = any(isinstance(mark, str) for mark in marked)
        kind, in_the_way = ("", []) if are_codes else stored_as_text(values, had_words=had_words)
        book = replace(book, values=values, stored_as_text=kind)
        if kind:
            return book, Doubt(label, stored_as_text=kind, in_the_way=in_the_way)
        return _with_spellings(book)

    def _binned(self, book: Codebook, points: pd.Index, mass: Array) -> tuple[Codebook, Doubt]:
        bins = self.rule.cut(points, mass, single=self.single)
        book = replace(book, values=bins, ordered=True, binned=True, refinable=self.rule.fine)
        book = replace(book, usual=self.rule.usual_bins(points, mass, book.cuts))
        if points.dtype == float:
            hints = number_hints(points.to_numpy(), mass)
            if not self.rule.automatic:  # the user has said that they are amounts
                hints = hints._replace(whole=False, spiky=False, even=False)
            book = replace(book, hints=hints)
        if not (self.rule.automatic and are_whole(points)):
            return book, Doubt(book.name)
        span = float(points.max()) - float(points.min()) + 1
        # A key is there for most rows. Where it is not, having one may well be the signal.
        never_repeats = 2 * self.distinct_rows > self.rows
        serial = never_repeats and self.distinct_rows**2 / (2 * span) > CHANCE_REPEATS
        ids = may_be_ids(book.name, book.hints, self.rows)
        # Keys from a wide range are known only by their name. That is enough for the default
        # searches, which ask for fine bins, but does not alter a plain measure or a ranking.
        is_key = serial or (never_repeats and ids)
        book = replace(book, serial=is_key if self.rule.fine else serial, ids=ids)
        return book, Doubt(book.name, cut_whole_numbers=True, serial=is_key)


def _may_be_measured(values: pd.Index, is_special: Array) -> bool:
    """Whether the first ordinary value is a number or a date."""
    if isinstance(values.dtype, pd.StringDtype):
        return False
    return (
        as_measurements((without(values, is_special) if is_special.any() else values)[:1])
        is not None
    )


def _with_spellings(book: Codebook) -> tuple[Codebook, Doubt]:
    alike = near_duplicates(book.values)
    return replace(book, spellings=True) if alike else book, Doubt(book.name, spellings=alike)


def _looks_measured(column: pd.Series, rule: BinRule) -> bool:
    """Whether the first rows alone call for bins. Sorting such a column beats hashing it."""
    first = pd.Index(pd.unique(column.to_numpy()[:FIRST_ROWS])).dropna()
    return rule.measurements(first, categorical=False) is not None


class Glance(NamedTuple):
    """As much of a whole column as it takes to tell a tick box."""

    values: tuple[Any, ...]  # two at most
    gaps: bool  # looked for only where there is one value or none

    @classmethod
    def at(cls, column: pd.Series, marks: Marks) -> Glance:
        """Look at a few cells, and at the whole column only if those hold no two values."""
        marks = marks.suited_to(column)
        cells = column.array[:: len(column) // FEW_CELLS + 1].tolist()
        if all(map(is_hashable, cells)):
            known = {identity(cell): cell for cell in cells if pd.isna(cell) is not True}
            for mark in marks.missing:
                known.pop(identity(mark), None)
            if len(known) > 1:
                return cls(tuple(known.values())[:2], gaps=False)
        codes, values = factorize(column, column.name)
        seen = np.bincount(codes + np.intp(1), minlength=len(values) + 1) > 0
        is_gap = np.append(True, among(values, marks.missing))
        found = values[np.flatnonzero((seen & ~is_gap)[1:])[:2]]
        return cls(tuple(found.tolist()), bool((seen & is_gap).any()))

    @classmethod
    def pooled(cls, *parts: Glance) -> Glance:
        """The glance at all the partitions together."""
        values = {identity(value): value for part in parts for value in part.values}
        return cls(tuple(values.values())[:2], any(part.gaps for part in parts))

    @property
    def is_tick_box(self) -> bool:
        """Whether the column has one value and gaps."""
        return len(self.values) == 1 and self.gaps
