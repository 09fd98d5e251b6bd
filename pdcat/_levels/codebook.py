"""A variable's levels: to encode rows by, and to save."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, repeat
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pdcat._levels.bins import midpoints, place_among, place_in_bins
from pdcat._levels.codes import UNSEEN, Array, blocks, code_type, combine, translate
from pdcat._levels.diagnosis import Diagnosis, of_level_sizes
from pdcat._levels.marks import Marks, Range, among, date_forms, split_ranges
from pdcat._levels.text_contents import TextReading, are_texts, read_cells
from pdcat._levels.values import (
    as_measurements,
    as_single,
    factorize,
    holds_plain_numbers,
    identities,
    identity,
    index_of,
    readings,
    without,
)

ColumnGetter: TypeAlias = Callable[[Hashable], pd.Series]

State = dict[str, Any]
_MARKS = ("missing", "special")
_FLAGS = ("is_number", "nearest", "single", "tick", "time_of_day", "from_folders")


@dataclass(frozen=True, eq=False)
class Codebook:
    """The levels of one column: its ordinary `values`, then its `special` ones, then missing."""

    name: Hashable
    values: pd.Index
    missing: bool = False
    ordered: bool = False
    binned: bool = False
    presence: bool = False  # sparse data, where any value but zero reads as True
    special: tuple[Any, ...] = ()  # those of the marked values that were seen
    special_places: tuple[int, ...] = ()  # how many of the `values` come before each, if known
    marks: Marks = field(default_factory=Marks)
    is_number: bool = False  # numbers or dates, neither cut nor in a Categorical
    nearest: bool = False  # a new value goes to the nearest of `values`
    refinable: bool = False  # cut finely, for a fit to choose among the edges
    single: bool = False  # read from float32, so new values are rounded to match
    tick: bool = False  # a tick box as a target: `values` are NaN and the tick
    time_of_day: bool = False  # its bins and cuts are durations since midnight
    from_folders: bool = False  # read from the names of folders, so new values may be of any type
    text: TextReading = field(default_factory=TextReading)
    diagnosis: Diagnosis = field(default_factory=Diagnosis)

    @classmethod
    def of_tick_box(cls, name: Hashable, tick: Any, marks: Marks) -> Codebook:
        """The two classes of a tick box: its gaps, then the tick."""
        values = pd.Index([np.nan, tick], object, tupleize_cols=False)
        return cls(name, values, marks=Marks(marks.missing), tick=True)

    def __len__(self) -> int:
        return len(self.values) + len(self.special) + self.missing

    @property
    def parts(self) -> tuple[Codebook, ...]:
        """The codebooks of the columns that this variable reads."""
        return (self,)

    @property
    def in_sequence(self) -> int:
        """The number of ordinary levels, which have the first codes."""
        return len(self.values)

    @property
    def missing_code(self) -> int:
        """The code of the missing level, or -1."""
        return len(self) - 1 if self.missing else UNSEEN

    @property
    def special_codes(self) -> Array:
        """The codes that stay groups of their own."""
        size = len(self.special) + (self.missing and self.marks.missing_apart)
        return self.in_sequence + np.arange(size)

    @property
    def is_tick_box(self) -> bool:
        """Whether the levels are one value and missing."""
        return self.tick or (self.missing and len(self) == 2 and not self.binned)

    @cached_property
    def levels(self) -> pd.Index:
        """The level behind every code."""
        if len(self) > len(self.values):
            values = [*self.values, *self.special, *[np.nan] * self.missing]
            return pd.Index(values, object, name=self.name, tupleize_cols=False)
        return self.values.rename(self.name)

    @cached_property
    def cuts(self) -> pd.Index:
        """The edges between the ordinary levels of bins or of a scale, closed on the right."""
        return self.values.right[:-1] if self.binned else midpoints(as_measurements(self.values))

    def bound(self, edge: Any) -> Any:
        """One of the `cuts`, as a value that the column's own can be compared with."""
        return (pd.Timestamp(0) + edge).time() if self.time_of_day else edge

    def on_scale(self) -> Codebook:
        """A copy in order, in which a new number goes to the nearest one seen."""
        return replace(self, ordered=True, nearest=self.is_number)

    def coarsened(self, bin_of: Array) -> Codebook:
        """A copy with neighbouring bins joined, given the new bin of each."""
        ends = np.flatnonzero(np.diff(bin_of[: self.in_sequence], append=np.inf))
        breaks = self.values.left[:1].append(self.values.right[ends])
        return replace(self, values=pd.IntervalIndex.from_breaks(breaks), refinable=False)

    def forms(self, value: Any) -> list[Any]:
        """The values that stand for a level: its spellings, or a float32's two in doubles."""
        if self.single and isinstance(value, float | np.floating):
            return list(dict.fromkeys(readings(float(value))))
        return [value, *self._rarer_spellings.get(value, [])] if self.text.spellings else [value]

    @cached_property
    def _rarer_spellings(self) -> dict[str, list[str]]:
        rarer: dict[str, list[str]] = {}
        for spelling, level in self.text.spellings.items():
            rarer.setdefault(level, []).append(spelling)
        return rarer

    def is_missing(self, column: pd.Series) -> Array:
        """Which rows have no value. The gaps of a tick box are a class, and so do not count."""
        if self.tick:
            return np.zeros(len(column), bool)
        return self.marks.gaps(read_cells(column, self.text) if self.text.form else column)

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

    def codes_of(self, other: AnyCodebook) -> Array:
        """The code of each level of another codebook for this column, which has the same bins."""
        start = other.in_sequence * self.binned
        if start == len(other):
            return np.arange(start)
        return np.append(np.arange(start), self.encode_column(pd.Series(other.levels[start:])))

    def _bin_numbers(self, numbers: Array) -> Array:
        """Bin the rows directly: hashing mostly distinct numbers first would cost far more."""
        codes = np.empty(len(numbers), code_type(len(self)))
        for rows in blocks(len(numbers)):
            known = ~np.isnan(numbers[rows])
            codes[rows] = self.missing_code
            codes[rows][known] = self._look_up(pd.Index(numbers[rows][known]))
        return codes

    def recode(self, codes: Array, values: pd.Index) -> Array:
        """Turn codes for `values`, with -1 for missing, into this codebook's."""
        if values is self.values and not self.missing and codes.itemsize < 8:
            return codes  # a Categorical's own codes: no copy
        return translate(codes, self._look_up(values), self._gap_code)

    @property
    def _gap_code(self) -> int:
        return 0 if self.tick else self.missing_code

    def _look_up(self, values: pd.Index) -> Array:
        """The code of each of some values, none of which is NaN."""
        if not self.text:
            return self._look_up_levels(values)
        read = self.text.read(values)
        is_word = are_texts(read) & bool(self.text.form)
        is_level = ~(is_word | read.isna())
        codes = np.full(len(values), self._gap_code)
        codes[is_level] = self._look_up_levels(without(read, ~is_level))
        is_word &= ~among(read, self.marks.missing)
        codes[is_word] = self._look_up_exactly(read[is_word])
        return codes

    def _look_up_levels(self, values: pd.Index) -> Array:
        if not (self.marks.missing or self.marks.special):
            return self._look_up_ordinary(values)
        is_gap = among(values, self.marks.missing)
        is_special = among(values, self.marks.special)
        codes = np.full(len(values), self._gap_code)
        is_marked = is_gap | is_special
        codes[~is_marked] = self._look_up_ordinary(without(values, is_marked))
        positions, special = factorize(pd.Series(values[is_special]), self.name)
        codes[is_special] = self._look_up_exactly(special)[positions]
        return codes

    def _look_up_ordinary(self, values: pd.Index) -> Array:
        if self.binned:
            return place_in_bins(values, self.cuts, self.name)
        positions = place_among(values, self.cuts) if self.nearest else None
        return self._look_up_exactly(values) if positions is None else positions

    def _look_up_exactly(self, values: pd.Index) -> Array:
        if self.single and values.dtype == float:
            values = pd.Index(as_single(values))
        codes = map(self._code_of.get, identities(values), repeat(UNSEEN))
        return np.fromiter(codes, np.intp, len(values))

    @cached_property
    def _code_of(self) -> dict[Hashable, int]:
        codes = dict(zip(identities(self.values), count()))
        for code, value in enumerate(self.special, len(self.values)):
            codes |= dict.fromkeys(map(identity, date_forms(value)), code)
        return codes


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
    diagnosis: Diagnosis = field(default_factory=Diagnosis)

    ordered = binned = is_number = nearest = refinable = tick = is_tick_box = False

    @classmethod
    def of(
        cls,
        name: Hashable,
        parts: Sequence[Codebook],
        combinations: Array,
        rows: Array,
        *,
        whole_only: bool,
    ) -> JointCodebook:
        """List the observed combinations, or only those without a gap, given the rows of each."""
        gaps = _has_gap(parts, list(combinations.T)) & whole_only
        serial = any(part.diagnosis.serial for part in parts)
        identifier = serial or of_level_sizes(rows[~gaps], rows.sum()).identifier
        diagnosis = Diagnosis(identifier=identifier, serial=serial)
        return cls(name, tuple(parts), combinations[~gaps], bool(gaps.any()), diagnosis)

    def __len__(self) -> int:
        return len(self.combinations) + self.missing

    @property
    def in_sequence(self) -> int:
        """The number of levels before missing."""
        return len(self.combinations)

    @property
    def missing_code(self) -> int:
        """The code of the rows with a gap, if they share one, or -1."""
        return len(self) - 1 if self.missing else UNSEEN

    @property
    def special_codes(self) -> Array:
        """No codes: a combination has no scale to stand outside."""
        return np.zeros(0, np.intp)

    @cached_property
    def levels(self) -> pd.MultiIndex:
        """The level behind every code."""
        codes = np.pad(self.combinations, ((0, int(self.missing)), (0, 0)), constant_values=-1)
        pairs = list(zip(self.parts, codes.T, strict=True))
        return pd.MultiIndex(
            [p.levels[: len(p) - p.missing] if p.special else p.values for p in self.parts],
            [np.where(c == p.missing_code, -1, c) for p, c in pairs],
            names=[part.name for part in self.parts],
            verify_integrity=False,
        )

    def encode(self, column_of: ColumnGetter) -> Array:
        """The code of every row, or UNSEEN."""
        return self.join([part.encode(column_of) for part in self.parts])

    def codes_of(self, other: AnyCodebook) -> Array:
        """The code of each level of another codebook for these columns, which has the same bins."""
        assert isinstance(other, JointCodebook)
        parts = zip(self.parts, other.parts, other.combinations.T, strict=True)
        return self.join([own.codes_of(part)[codes] for own, part, codes in parts])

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
    pairs = zip(parts, columns, strict=True)
    gaps = [(codes == part.missing_code) & part.missing for part, codes in pairs]
    return np.any(gaps, axis=0)


AnyCodebook: TypeAlias = Codebook | JointCodebook


def codebook_state(codebook: AnyCodebook) -> State:
    """A variable's levels, bins or combinations."""
    state: State = {"name": codebook.name, "missing": codebook.missing}
    if isinstance(codebook, JointCodebook):
        parts = [codebook_state(part) for part in codebook.parts]
        return state | {"parts": parts, "combinations": codebook.combinations.tolist()}
    for option in _MARKS:
        values, ranges = split_ranges(getattr(codebook.marks, option))
        state[f"{option}_values"] = values
        state[f"{option}_ranges"] = [pd.Interval(r.left, r.right, r.closed) for r in ranges]
    state |= {
        "special_levels": list(codebook.special),
        "special_places": list(codebook.special_places),
        "missing_apart": codebook.marks.missing_apart,
        "text_form": codebook.text.form,
        "padding": codebook.text.padding,
        "spellings": [list(pair) for pair in codebook.text.spellings.items()],
        **{flag: getattr(codebook, flag) for flag in _FLAGS},
    }
    if codebook.binned:
        return state | {"edges": codebook.values.left[:1].tolist() + codebook.values.right.tolist()}
    return state | {
        "ordered": codebook.ordered,
        "presence": codebook.presence,
        "levels": codebook.values.tolist(),
    }


def codebook_from(state: State) -> Any:
    """Undo `codebook_state`."""
    name, missing = state["name"], state["missing"]
    if "parts" in state:
        parts = tuple(codebook_from(part) for part in state["parts"])
        return JointCodebook(name, parts, np.array(state["combinations"], np.intp), missing)
    gaps, apart = ((*state[f"{o}_values"], *map(Range.of, state[f"{o}_ranges"])) for o in _MARKS)
    fields = {flag: state[flag] for flag in _FLAGS}
    fields |= {
        "marks": Marks(gaps, apart, state["missing_apart"]),
        "text": TextReading(state["text_form"], state["padding"], dict(state["spellings"])),
        "special": tuple(state["special_levels"]),
        "special_places": tuple(map(int, state["special_places"])),
    }
    if "edges" in state:
        edges = index_of(state["edges"])  # older pandas leaves dates past nanoseconds as objects
        bins = pd.IntervalIndex.from_breaks(
            as_measurements(edges) if edges.dtype == object else edges
        )
        return Codebook(name, bins, missing, ordered=True, binned=True, **fields)
    values = index_of(state["levels"])
    if state["tick"]:
        values = Codebook.of_tick_box(name, state["levels"][1], Marks()).values
    return Codebook(name, values, missing, state["ordered"], presence=state["presence"], **fields)
