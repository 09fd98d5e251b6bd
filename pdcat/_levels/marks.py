"""The `missing` and `special` options: values that are not ordinary levels."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable, is_list_like

from pdcat._levels.codes import Array
from pdcat._levels.text import MISSING, level_text
from pdcat._levels.values import (
    as_single,
    decoded,
    factorize,
    identities,
    identity,
    index_of,
    is_single,
    readings,
)


def check_marks(name: str, option: Any) -> None:
    """Refuse a `missing` or `special` option of the wrong form."""
    for values in option.values() if isinstance(option, Mapping) else [option]:
        is_collection = is_list_like(values) and hasattr(values, "__len__")
        if isinstance(values, Mapping) or not (
            all(map(is_hashable, values)) if is_collection else pd.api.types.is_scalar(values)
        ):
            raise TypeError(
                f"{name} takes a list of values, or a dict with a list for each column, as in "
                f"{{'age': [-9]}}; got {values!r}."
            )


def _listed(option: Any, label: Hashable) -> list[Any]:
    """The values that an option gives for one column."""
    if option is None:
        return []
    values = option.get(label, []) if isinstance(option, Mapping) else option
    if isinstance(values, set | frozenset):
        return sorted(values, key=repr)
    return pd.Series(values, dtype=object).tolist() if is_list_like(values) else [values]


class Range(pd.Interval):
    """A mark for every number, date or duration within it, and for an interval that equals it."""

    @classmethod
    def of(cls, mark: Any) -> Any:
        """An interval as a range; any other mark as it is."""
        return cls(mark.left, mark.right, mark.closed) if isinstance(mark, pd.Interval) else mark

    def bounds(self) -> list[tuple[Callable[[Any, Any], Any], Any]]:
        """The comparisons that a value must pass, each with its bound. Infinity is no bound."""
        low = operator.ge if self.closed_left else operator.gt, self.left
        high = operator.le if self.closed_right else operator.lt, self.right
        return [low] * bool(self.left != -np.inf) + [high] * bool(self.right != np.inf)

    def covers(self, values: pd.Index) -> Array:
        """Which values lie within. Those of another kind do not."""
        inside = np.full(len(values), values.dtype.kind in "iufmM")
        if values.dtype == object:
            cells = [pd.Timestamp(v) if type(v) is date else v for v in values]
            kind = Real | Decimal if isinstance(self.left, Real) else datetime | timedelta
            inside[:] = [isinstance(v, kind) and not isinstance(v, bool) for v in cells]
            values = pd.Index(cells, object, tupleize_cols=False)
        try:
            for compare, bound in self.bounds():
                inside[inside] = compare(values[inside], bound)
        except TypeError:  # as between dates and numbers
            inside[:] = False
        return inside

    def suited_to(self, column: pd.Series) -> Range:
        """The range with its bounds in the column's precision or time zone."""
        left, right = self.left, self.right
        if is_single(column) and isinstance(left, Real):
            left = (min if self.closed_left else max)(readings(float(left)))
            right = max(left, (max if self.closed_right else min)(readings(float(right))))
        elif isinstance(left, pd.Timestamp) and left.tz is None:
            zone = getattr(column.dtype, "tz", None)
            left, right = left.tz_localize(zone), right.tz_localize(zone)
        return Range(left, right, self.closed)


def split_ranges(marks: Sequence[Any]) -> tuple[list[Any], list[Range]]:
    """Return the marks that are single values, and those that are ranges."""
    ranges = [mark for mark in marks if isinstance(mark, Range)]
    return [mark for mark in marks if not isinstance(mark, Range)], ranges


@dataclass(frozen=True)
class Marks:
    """What the options say of one column."""

    missing: tuple[Any, ...] = ()
    special: tuple[Any, ...] = ()
    missing_apart: bool = False  # None is among the special values

    @classmethod
    def of(cls, missing: Any, special: Any, label: Hashable) -> Marks:
        """Read the options for one column. A value in both is missing."""
        if missing is None and special is None:
            return NO_MARKS
        gaps, apart = ([*map(Range.of, _listed(option, label))] for option in (missing, special))
        return cls(_known(gaps), _known(apart, besides=gaps), any(map(_is_gap, apart)))

    def suited_to(self, column: pd.Series) -> Marks:
        """The marks as this column would hold them: a date for its text, 0.1 in float32."""
        if not (self.missing or self.special or self.missing_apart):
            return self
        missing, special = (_as_held(values, column) for values in (self.missing, self.special))
        if isinstance(column.dtype, pd.CategoricalDtype):
            # After a merge, a special value lives on as the label of its group.
            labels = [*map(level_text, self.special), *[MISSING] * self.missing_apart]
            special += [label for label in labels if label in column.dtype.categories]
            special += _texts_in_ranges(column.dtype.categories, self.special)
        return replace(self, missing=_known(missing), special=_known(special, besides=missing))

    def joined(self, other: Marks) -> Marks:
        """The marks of two partitions together, each of which suited them to its own values."""
        missing, special = [*self.missing, *other.missing], [*self.special, *other.special]
        return replace(self, missing=_known(missing), special=_known(special))

    def near_misses(self, values: pd.Index) -> list[Any]:
        """Those of some unmarked values that read as a mark does, as "-9" and -9 do."""
        marks = [*self.missing, *self.special]
        if not marks:
            return []
        numbers = [mark for mark in marks if type(mark) in (int, float)]
        texts = index_of(mark for mark in marks if isinstance(mark, str)).astype(object)
        twins = [
            *map(level_text, numbers),
            *(f"{number:.1f}" for number in numbers if number % 1 == 0),
        ]
        twins += pd.to_numeric(texts, errors="coerce").dropna().tolist()
        return values[among(values, [*twins, *_texts_in_ranges(values, marks)])].tolist()

    def gaps(self, column: pd.Series) -> Array:
        """Which rows are missing."""
        if not self.missing:
            return np.asarray(decoded(column).array.isna())
        codes, values = factorize(column, column.name)
        return np.append(among(values, self.missing), True)[codes]


NO_MARKS = Marks()


def among(values: pd.Index, marks: Sequence[Any]) -> Array:
    """Which of some distinct values are marked. 1.0 is 1, but True and "1" are not."""
    found = np.zeros(len(values), bool)
    if marks and isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf":
        for mark in marks:
            if isinstance(mark, int | float) and not isinstance(mark, bool):
                with np.errstate(over="ignore"):  # a mark beyond float32
                    found |= values.to_numpy() == mark
    elif marks:
        keys = {identity(form) for mark in marks for form in date_forms(mark)}
        found[:] = list(map(keys.__contains__, identities(values)))
    for mark in split_ranges(marks)[1]:
        found |= mark.covers(values)
    return found


def _texts_in_ranges(values: pd.Index, marks: Sequence[Any]) -> list[str]:
    """The texts that spell a number within one of the marks."""
    if not (ranges := split_ranges(marks)[1]) or values.dtype.kind != "O":
        return []
    texts = pd.Index([value for value in values if isinstance(value, str)], object)
    return texts[among(pd.to_numeric(texts, errors="coerce"), ranges)].tolist()


def date_forms(mark: Any) -> list[Any]:
    """A day is a `date` in some columns and a midnight in others; new rows may have either."""
    if type(mark) is date:
        return [mark, pd.Timestamp(mark)]
    is_day = isinstance(mark, pd.Timestamp) and mark.tz is None and mark == mark.normalize()
    return [mark, mark.date()] if is_day else [mark]


def _is_gap(value: Any) -> bool:
    return pd.isna(value) is True


def _known(values: Sequence[Any], besides: Sequence[Any] = ()) -> tuple[Any, ...]:
    """The values as Python objects, each once, less those that pandas takes for missing."""
    plain = (v.item() if isinstance(v, np.number | np.bool_ | np.str_) else v for v in values)
    taken = set(map(identity, besides))
    distinct = {identity(v): v for v in plain if not _is_gap(v) and identity(v) not in taken}
    return tuple(distinct.values())


def _as_held(marks: Sequence[Any], column: pd.Series) -> list[Any]:
    marks = [mark.suited_to(column) if isinstance(mark, Range) else mark for mark in marks]
    if is_single(column):
        return [*marks, *(float(as_single(m)) for m in marks if isinstance(m, float))]
    kind = column.dtype.type
    if column.dtype == object:
        kind = type(next((cell for cell in column.to_numpy() if not _is_gap(cell)), None))
    if kind is date or issubclass(kind, datetime | np.datetime64):
        zone = getattr(column.dtype, "tz", None)
        return [_as_date(mark, zone, whole_day=kind is date) for mark in marks]
    return list(marks)


def _as_date(mark: Any, zone: Any, *, whole_day: bool) -> Any:
    """A date, or its text in ISO form, as a column of dates holds it. Other marks stay."""
    if not isinstance(mark, str | date | np.datetime64):
        return mark
    try:
        stamp = pd.Timestamp(datetime.fromisoformat(mark) if isinstance(mark, str) else mark)
    except ValueError:
        return mark
    if whole_day:
        return stamp.date()
    return stamp.tz_localize(zone) if stamp.tz is None else stamp
