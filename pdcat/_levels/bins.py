"""Cut numbers and dates into ordered bins."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Number
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from pdcat._errors import check_whole
from pdcat._levels.codes import Array
from pdcat._levels.values import as_measurements, index_of

Bins: TypeAlias = Literal["auto"] | int | Mapping[Any, int | Sequence[Any] | None] | None

MOST_UNCUT_VALUES = 25
DEFAULT_BINS = 20
FAR_YEARS = (1700, 2200)
FAR_DURATION = pd.Timedelta(days=100_000)


def check_bins(bins: Any) -> None:
    """Refuse a `bins` option of the wrong form."""
    if isinstance(bins, Mapping):
        for label, rule in bins.items():
            if not pd.api.types.is_list_like(rule):
                check_whole(f"bins[{label!r}]", rule, least=2)
    elif isinstance(bins, Number):
        check_whole("bins", bins, least=2)
    elif bins is not None and not (isinstance(bins, str) and bins == "auto"):
        raise ValueError(
            'bins must be "auto", a number, None, or a dict that gives a number, edges or None '
            f"for each column, as in {{'age': [18, 65]}}; got {bins!r}."
        )


@dataclass(frozen=True)
class BinRule:
    """What the `bins` option says of one column."""

    label: Hashable
    bins: Any = None  # a number, edges, or None for no cut
    explicit: bool = False  # the column is named in a dict
    automatic: bool = False
    is_target: bool = False
    may_be_derived: bool = False  # values that only share the column's name, as `age > 40` does

    @classmethod
    def of(cls, bins: Bins, label: Hashable, *, is_target: bool) -> BinRule:
        """Read the option for one column. Columns that a dict leaves out are automatic."""
        if isinstance(bins, Mapping) and label in bins:
            return cls(label, bins[label], explicit=True)
        if isinstance(bins, Mapping | str):
            return cls(label, DEFAULT_BINS, automatic=True, is_target=is_target)
        return cls(label, bins)

    def measurements(self, values: pd.Index, *, categorical: bool) -> pd.Index | None:
        """The distinct values of the column as measurements, if they are to be cut."""
        if self.bins is None or not len(values):
            return None
        if not self.explicit and (categorical or len(values) <= MOST_UNCUT_VALUES):
            return None
        points = as_measurements(values)
        if points is None and self.explicit and not self.may_be_derived:
            raise TypeError(
                f"bins names column {self.label!r}, which does not hold numbers or dates. "
                "Convert it with pd.to_numeric or pd.to_datetime, or take it out of bins."
            )
        return None if points is None or (self.is_target and are_whole(points)) else points

    def cut(self, points: pd.Index, mass: Array) -> pd.IntervalIndex:
        """Make the bins for distinct measurements with the given frequencies."""
        order = np.arange(len(points)) if points.is_monotonic_increasing else points.argsort()
        if mass.any():
            order = order[mass[order] > 0]  # a Categorical may declare values that no row has
        points = points[order]
        if pd.api.types.is_list_like(self.bins):
            edges = self._given_edges(points)
        else:
            edges = points[_last_of_each_bin(mass[order], self.bins)[:-1]].unique()
        return pd.IntervalIndex.from_breaks(_with_open_ends(edges))

    def _given_edges(self, points: pd.Index) -> pd.Index:
        """The user's edges, less those that would leave a bin without rows."""
        given = index_of(self.bins)
        problem = f"The edges in bins[{self.label!r}] must be rising {_kind(points)}"
        try:
            edges = given.astype(points.dtype)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{problem}; got {self.bins!r}.") from error
        is_misread = points.dtype != float and pd.api.types.is_numeric_dtype(given)
        if is_misread or edges.empty or not (edges.is_monotonic_increasing and edges.is_unique):
            raise ValueError(f"{problem}; got {self.bins!r}.")
        below = points.searchsorted(edges, side="right")
        return edges[(np.diff(below, prepend=0) > 0) & (below < len(points))]


def _with_open_ends(edges: pd.Index) -> pd.Index:
    """Add the outer bounds. Dates and durations have no infinity, so far ones stand for it."""
    low, high = -np.inf, np.inf
    if isinstance(edges, pd.DatetimeIndex):
        low, high = (pd.Timestamp(year, 7, 1, tz=edges.tz) for year in FAR_YEARS)
    elif isinstance(edges, pd.TimedeltaIndex):
        low, high = -FAR_DURATION, FAR_DURATION
    if len(edges):
        low, high = min(low, edges[0]), max(high, edges[-1])
    return edges.insert(0, low).insert(len(edges) + 1, high)


def is_open_end(bound: Any) -> bool:
    """Whether the bound of an interval stands for infinity."""
    if isinstance(bound, pd.Timestamp):
        return bound.year in FAR_YEARS
    return abs(bound) == (FAR_DURATION if isinstance(bound, pd.Timedelta) else np.inf)


def are_whole(points: pd.Index) -> bool:
    """Whether the measurements are all whole numbers."""
    return points.dtype == float and bool((np.floor(points.to_numpy()) == points.to_numpy()).all())


def place_in_bins(values: pd.Index, bins: pd.IntervalIndex, label: Hashable) -> Array:
    """The bin of each value. The end bins are open, so every value has one."""
    if not len(values):
        return np.zeros(0, np.intp)
    points, edges = as_measurements(values), bins.right[:-1]
    if points is None or _kind(points) != _kind(edges):
        raise TypeError(
            f"Column {label!r} was cut into bins of {_kind(edges)}, but now holds other values, "
            f"such as {values[-1]!r}. Convert it with pd.to_numeric or pd.to_datetime."
        )
    if isinstance(points, pd.DatetimeIndex | pd.TimedeltaIndex):
        points, edges = (p.to_numpy(p.dtype.base) for p in (points, edges))  # units may differ
    return edges.searchsorted(points)


def _kind(points: pd.Index) -> str:
    if isinstance(points, pd.DatetimeIndex):
        return "dates" if points.tz is None else "dates with a time zone"
    return "durations" if isinstance(points, pd.TimedeltaIndex) else "numbers"


def _last_of_each_bin(mass: Array, bins: int) -> Array:
    """Positions that end the quantile bins of sorted values with these frequencies."""
    if len(mass) <= bins:
        return np.arange(len(mass))
    heavy = _heavy_values(mass, bins)
    while True:
        runs = [(a + 1, b) for a, b in pairwise([-1, *sorted(heavy), len(mass)]) if a + 1 < b]
        if len(heavy) + len(runs) <= bins:
            break
        heavy.pop()  # the values between the heavy ones need bins too
    sizes = np.array([mass[start:stop].sum() for start, stop in runs])
    shares = np.ones(len(runs), int)
    for _ in range(bins - len(heavy) - len(runs)):
        shares[np.argmax(np.round(sizes / shares / sizes.sum(), 9))] += 1
    ends = list(heavy)
    for (start, stop), share in zip(runs, shares, strict=True):
        middles = (np.cumsum(mass[start:stop]) - mass[start:stop] / 2) / mass[start:stop].sum()
        bin_of = np.floor(np.round(middles * share, 9))
        ends.extend([*(start + np.flatnonzero(np.diff(bin_of))), stop - 1])
    return np.sort(ends)


def _heavy_values(mass: Array, bins: int) -> list[int]:
    """The values that would fill a bin alone, heaviest first."""
    heavy: list[int] = []
    rest = mass.astype(float)
    while len(heavy) < bins - 1 and rest.max() * (bins - len(heavy)) >= rest.sum() * (1 - 1e-9):
        heavy.append(int(rest.argmax()))
        rest[heavy[-1]] = 0
    return heavy
