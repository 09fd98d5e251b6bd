"""Count a column's distinct values: whole, or a piece at a time and then pooled."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from pdcat._levels.bins import BinRule
from pdcat._levels.codes import UNSEEN, Array, translate
from pdcat._levels.marks import Marks, among
from pdcat._levels.text_contents import (
    TEXT_TYPES,
    TextReading,
    are_texts,
    cleaned,
    equal_texts,
    starts_like_numbers,
)
from pdcat._levels.values import (
    as_list,
    as_measurements,
    factorize,
    holds_plain_numbers,
    identity,
    in_order,
    in_shared_order,
    index_of,
    is_single,
    without,
)

PREVIEW_ROWS = 1_000  # enough to see that a column will be cut
PREVIEW_CELLS = 50  # enough to see that most columns have two values
COUNTED_ROWS_PER_VALUE = 100  # with more on average, no decision on labels needs exact counts
SAMPLED_ROWS = 10_000  # from which the counts of such labels are estimated

MOST_EXACT_VALUES = 100_000  # past this, a column to be cut is summed up by quantiles
KEPT_QUANTILES = 10_000
MOST_LEVELS = 5_000_000


@dataclass(frozen=True, eq=False)
class ValueCounts:
    """The distinct values of a column, or of a partition of one, and how often each occurs."""

    rule: BinRule
    marks: Marks
    values: pd.Index  # all but the missing ones
    rows: Array  # of each value; for labels that are common, an estimate
    mass: Array  # the same, or for measurements the sum of any survey weights
    total: float  # rows, the missing ones included
    missing: bool
    repeats: bool  # some ordinary value has several rows
    single: bool
    categorical: bool = False
    ordered: bool = False
    missing_words: bool = False  # some texts were marked as missing
    thinned: bool = False  # of its many measurements, only quantiles are kept

    @classmethod
    def of(
        cls, column: pd.Series, rule: BinRule, marks: Marks, weights: Array | None, *, survey: bool
    ) -> tuple[ValueCounts, Array | None]:
        """Return the counts and each row's place in `values`, unless finding that was spared.

        `weights` are frequencies, or with `survey` survey weights.
        """
        marks, codes, words = marks.suited_to(column), None, False
        frequencies = None if survey else weights
        total = len(column) if frequencies is None else frequencies.sum()
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if weights is None and holds_plain_numbers(column) and _will_be_cut(column, rule):
            numbers = column.to_numpy()
            distinct, rows = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
            values = pd.Index(distinct + 0, copy=False)  # zero has no sign
            if (gaps := among(values, marks.missing)).any():
                values, rows = values[~gaps], rows[~gaps]
            mass, missing = rows, bool(rows.sum() < total)
        else:
            codes, values = factorize(column, rule.label)
            if (gaps := among(values, marks.missing)).any():
                codes = translate(codes, np.where(gaps, UNSEEN, np.cumsum(~gaps) - 1))
                words = any(isinstance(value, str) for value in values[gaps])
                values = without(values, gaps)
            missing = bool(codes.min(initial=0) < 0)
            is_measured = (rule.explicit or not categorical) and _may_be_measured(values, marks)
            known = np.count_nonzero(codes >= 0) if missing else len(codes)
            if (
                is_measured
                or frequencies is not None
                or known <= COUNTED_ROWS_PER_VALUE * len(values)
                or (not categorical and equal_texts(values))
            ):
                rows = _tally(codes, frequencies, len(values))
            else:
                sample = _tally(codes[:: len(codes) // SAMPLED_ROWS + 1], None, len(values)) + 1
                rows = sample * known / max(sample.sum(), 1)
            mass = _tally(codes, weights, len(values)) if is_measured and survey else rows
        repeats = bool(rows[~among(values, marks.special)].max(initial=0) > 1)
        counts = cls(rule, marks, values, rows, mass, total, missing, repeats, is_single(column))
        ordered = categorical and bool(column.dtype.ordered)
        return replace(counts, categorical=categorical, ordered=ordered, missing_words=words), codes

    def read_by(self, text: TextReading) -> ValueCounts:
        """The counts of the levels that the texts become. Among numbers, a word is special.

        A mark holds for its other spellings too, and as a number where it is one.
        """
        if self.categorical or self.values.inferred_type not in TEXT_TYPES:
            return self
        if not (text or self.marks.missing or self.marks.special):
            return self
        read, marks = text.read(self.values), self.marks
        missing, special = (
            _in_any_form(own, self.values, text) for own in (marks.missing, marks.special)
        )
        is_gap = read.isna() | among(read, missing)
        codes, values = factorize(pd.Series(without(read, is_gap)), self.rule.label)
        words = values[are_texts(values)].tolist() if text.form else []
        marks = marks.joined(Marks((*missing, *self.values[is_gap]), (*special, *words)))
        rows, mass = (
            np.bincount(codes, own[~is_gap], len(values)) for own in (self.rows, self.mass)
        )
        return replace(
            self,
            marks=marks,
            values=values,
            rows=rows,
            mass=mass,
            missing=self.missing or bool(is_gap.any()),
            repeats=bool(rows[~among(values, marks.special)].max(initial=0) > 1),
        )

    def ordinary(self) -> ValueCounts:
        """The counts of the values that are not special."""
        is_special = among(self.values, self.marks.special)
        if not is_special.any():
            return self
        values = without(self.values, is_special)
        return replace(
            self, values=values, rows=self.rows[~is_special], mass=self.mass[~is_special]
        )

    def points(self) -> pd.Index | None:
        """The ordinary values as measurements, if the column is to be cut."""
        return self.rule.measurements(self.ordinary().values, categorical=self.categorical)


def _in_any_form(marks: Sequence[Any], values: pd.Index, text: TextReading) -> list[Any]:
    """Some marks, with the values that spell them otherwise, and what those are read as."""
    texts = [mark for mark in marks if isinstance(mark, str)]
    keys = {cleaned(mark) for mark in texts if sum(map(str.isalpha, mark)) > 2}
    texts += (
        [v for v in as_list(values) if isinstance(v, str) and cleaned(v) in keys] if keys else []
    )
    return [*marks, *texts, *text.read(index_of(texts)).dropna().tolist()]


def _tally(codes: Array, weights: Array | None, size: int) -> Array:
    return np.bincount(codes + np.intp(1), weights, size + 1)[1:]


def _may_be_measured(values: pd.Index, marks: Marks) -> bool:
    """Whether the first ordinary value is a number or a date, or may be one as text."""
    if values.inferred_type in TEXT_TYPES:
        return starts_like_numbers(values)
    if (is_special := among(values, marks.special)).any():
        values = without(values, is_special)
    return as_measurements(values[:1]) is not None


def _will_be_cut(column: pd.Series, rule: BinRule) -> bool:
    """Whether the first rows alone call for bins. Sorting such a column beats hashing it."""
    first = pd.Index(pd.unique(column.to_numpy()[:PREVIEW_ROWS])).dropna()
    return rule.measurements(first, categorical=False) is not None


class FirstValues(NamedTuple):
    """As much of a whole column as it takes to tell a tick box."""

    values: tuple[Any, ...]  # two at most
    gaps: bool  # looked for only where there is one value or none

    @classmethod
    def of(cls, column: pd.Series, marks: Marks) -> FirstValues:
        """Look at a few cells, and at the whole column only if those hold no two values."""
        marks = marks.suited_to(column)
        cells = column.array[:: len(column) // PREVIEW_CELLS + 1].tolist()
        if all(map(is_hashable, cells)):
            known = {identity(cell): cell for cell in cells if pd.isna(cell) is not True}
            found = index_of(known.values())
            if len(found := found[~among(found, marks.missing)]) > 1:
                return cls(tuple(found[:2].tolist()), gaps=False)
        codes, values = factorize(column, column.name)
        seen = np.bincount(codes + np.intp(1), minlength=len(values) + 1) > 0
        is_gap = np.append(True, among(values, marks.missing))
        found = values[np.flatnonzero((seen & ~is_gap)[1:])[:2]]
        return cls(tuple(found.tolist()), bool((seen & is_gap).any()))

    @classmethod
    def pooled(cls, *parts: FirstValues) -> FirstValues:
        """Those of all the partitions together."""
        values = {identity(value): value for part in parts for value in part.values}
        return cls(tuple(values.values())[:2], any(part.gaps for part in parts))

    @property
    def is_tick_box(self) -> bool:
        """Whether the column has one value and gaps."""
        return len(self.values) == 1 and self.gaps


def pooled(parts: Sequence[ValueCounts]) -> ValueCounts:
    """The counts of all the partitions together."""
    is_thinned = any(part.thinned for part in parts)
    missing, total = any(part.missing for part in parts), sum(part.total for part in parts)
    words = any(part.missing_words for part in parts)
    marks = reduce(Marks.joined, (part.marks for part in parts))
    parts = [part for part in parts if len(part.values)] or parts[:1]
    first, label = parts[0], parts[0].rule.label
    listed = first.values.append([part.values for part in parts[1:]])
    codes, values = factorize(pd.Series(listed, dtype=listed.dtype), label)
    if first.categorical and not all(part.values.equals(first.values) for part in parts):
        chains = [part.values for part in parts]
        ranked = in_shared_order(values, chains, label) if first.ordered else in_order(values)
        codes, values = ranked.get_indexer(values)[codes], ranked
    rows = np.bincount(codes, np.concatenate([part.rows for part in parts]), len(values))
    mass = np.bincount(codes, np.concatenate([part.mass for part in parts]), len(values))
    counts = replace(first, marks=marks, values=values, rows=rows, mass=mass, missing_words=words)
    overlap = len(counts.ordinary().values) < sum(len(part.ordinary().values) for part in parts)
    repeats = overlap or any(part.repeats for part in parts)
    return thinned(
        replace(counts, total=total, missing=missing, repeats=repeats, thinned=is_thinned)
    )


def thinned(counts: ValueCounts) -> ValueCounts:
    """Keep the counts of a column small: of many measurements, only quantiles and both ends."""
    if len(counts.values) <= MOST_EXACT_VALUES:
        return counts
    points = counts.points()
    if points is None:
        if len(counts.values) > MOST_LEVELS:
            raise ValueError(
                f"{counts.rule.label!r} has over {MOST_LEVELS:,} levels, the limit for Parquet "
                "files or a Dask frame. If it is an identifier, drop it or name the other features."
            )
        return counts
    is_special = among(counts.values, counts.marks.special)
    order = np.flatnonzero(~is_special)[points.argsort()]
    cumulative = counts.mass[order].cumsum()
    size = min(MOST_EXACT_VALUES, KEPT_QUANTILES) - 1 - is_special.sum()
    kept = np.unique([0, *np.searchsorted(cumulative, np.linspace(0, cumulative[-1], size))])

    def summed(each: Array) -> Array:
        return np.append(np.diff(each[order].cumsum()[kept], prepend=0), each[is_special])

    values = counts.values[np.append(order[kept], np.flatnonzero(is_special))]
    return replace(
        counts, values=values, rows=summed(counts.rows), mass=summed(counts.mass), thinned=True
    )
