"""Cut numbers and dates into ordered bins."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context, Decimal
from itertools import count, pairwise
from numbers import Number
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from pdcat._errors import check_choice, check_whole
from pdcat._levels.codes import Array
from pdcat._levels.values import EXACT_IN_FLOAT, as_measurements, index_of, readings

Bins: TypeAlias = (
    Literal["auto", "amount"] | int | Mapping[Any, str | int | Sequence[Any] | None] | None
)

MOST_UNCUT_VALUES = 25
DEFAULT_BINS = 20
FINE_BINS = 256  # at most, for a fit to choose its cuts among: each code still fits a byte
SLIVER = 0.2  # of a bin's fair share: so few rows between two heaps are not worth a bin
SPARE_BINS = 2  # so many slivers hardly starve the other values, and keep their bins,
HANDFUL = 5  # unless they have only this many rows
DIGITS = 6  # of an edge in a label, unless it takes more to part two rows
_CODE_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|nbr|nr|code|zip|zipcode|postcode)$|^(id[\W_]|p?id\d*$)"
    r"|^(unnamed: \d+|index|row[\W_]?(names?|no|num|number)?)$"
    r"|^(cust|customer|client|account|user|member|patient|person|subject|respondent|household|hh"
    r"|employee|student|firm)[\W_]?(id|no|num|number)?$)|[a-z](ID|Id|Code)$"
)
_MEASUREMENT_NAME = re.compile(
    r"(?i)(^|[\W_])(age|amount|balance|cost|count|date|days?|income|pop|population|price|rank|salary"
    r"|score|size|time|years?)($|[\W_\d])"
)
LOWEST = float(np.finfo(float).min)
FAR_INTEGER = np.iinfo(np.int64).max
FAR_DATES = np.array(["1700-07-01", "2200-07-01"], "datetime64[us]")  # nanoseconds can hold these
FARTHEST_DATES = np.array(["0001-01-01", "9999-12-31T23:59:59.999999"], "datetime64[us]")
FAR_DURATION = pd.Timedelta(days=100_000)


def check_bins(bins: Any) -> None:
    """Refuse a `bins` option of the wrong form."""
    if isinstance(bins, Mapping):
        for label, rule in bins.items():
            if isinstance(rule, str):
                check_choice(f"bins[{label!r}]", rule, ["amount"])
            elif not pd.api.types.is_list_like(rule):
                check_whole(f"bins[{label!r}]", rule, least=2)
    elif isinstance(bins, Number):
        check_whole("bins", bins, least=2)
    elif bins is not None and not (isinstance(bins, str) and bins in ("auto", "amount")):
        raise ValueError(
            'bins must be "auto", "amount", a number, None, or a dict that gives "amount", '
            f"a number, edges or None for each column, as in {{'age': [18, 65]}}; got {bins!r}."
        )


@dataclass(frozen=True)
class BinRule:
    """What the `bins` option says of one column."""

    label: Hashable
    bins: Any = None  # a number, edges, or None for no cut
    explicit: bool = False  # the column is named in a dict
    automatic: bool = False  # the bins are left to pdcat
    assumed: bool = False  # and so is whether whole numbers are amounts
    is_target: bool = False
    may_be_derived: bool = False  # values that only share the column's name, as `age > 40` does
    cuts_whole_target: bool = False  # the call takes no amount, so whole numbers are cut too
    fine: bool = False  # many bins with round edges, for a fit to choose among

    @classmethod
    def of(cls, bins: Bins, label: Hashable, *, is_target: bool, fine: bool = False) -> BinRule:
        """Read the option for one column. Columns that a dict leaves out are automatic."""
        explicit = isinstance(bins, Mapping) and label in bins
        own = bins.get(label, "auto") if isinstance(bins, Mapping) else bins
        if not isinstance(own, str):
            return cls(label, own, explicit, is_target=is_target)
        fine, assumed = fine and not is_target, own == "auto" or (is_target and not explicit)
        count = FINE_BINS if fine else DEFAULT_BINS
        return cls(label, count, explicit, True, assumed, is_target, fine=fine)

    def measurements(self, values: pd.Index, *, categorical: bool) -> pd.Index | None:
        """The distinct values of the column as measurements, if they are to be cut."""
        if self.bins is None or not len(values):
            return None
        if categorical and not self.explicit:
            return None
        if len(values) <= MOST_UNCUT_VALUES and (self.automatic or not self.explicit):
            return None
        if self.may_be_derived and len(values) <= 2:  # a yes/no target made from the column
            return None
        points = as_measurements(values)
        # A Categorical of text may be this column's groups, after a merge in the same chain.
        if points is None and self.explicit and not (self.may_be_derived or categorical):
            raise TypeError(
                f"bins names column {self.label!r}, which does not hold numbers or dates. "
                "Convert it with pd.to_numeric or pd.to_datetime, or take it out of bins."
            )
        if points is None:
            return None
        is_whole_target = self.assumed and self.is_target and are_whole(points)
        if is_whole_target and (not self.cuts_whole_target or self.may_be_classes(points)):
            return None
        if values.inferred_type == "integer" and np.abs(points).max() > EXACT_IN_FLOAT:
            return points if points.is_unique else None  # past int64, floats may join values
        return points

    @property
    def is_named_as_code(self) -> bool:
        """Whether the column's name is like that of a key or a postcode."""
        return bool(_CODE_NAME.search(str(self.label)))

    @property
    def is_named_as_measurement(self) -> bool:
        """Whether it is like that of an age or a price, whatever its values suggest."""
        return not self.is_named_as_code and bool(_MEASUREMENT_NAME.search(str(self.label)))

    def may_be_classes(self, points: pd.Index) -> bool:
        """Whether a target's numbers are whole, and named like codes or 0…k or 1…k with no gap."""
        is_full = points.min() in (0, 1) and points.max() - points.min() + 1 == len(points)
        return are_whole(points) and (bool(is_full) or self.is_named_as_code)

    def cut(self, points: pd.Index, mass: Array, *, single: bool = False) -> pd.IntervalIndex:
        """Make the bins for distinct measurements with the given frequencies."""
        order = np.arange(len(points)) if points.is_monotonic_increasing else points.argsort()
        if mass.any():
            order = order[mass[order] > 0]  # a Categorical may declare values that no row has
        points = points[order]
        if pd.api.types.is_list_like(self.bins):
            edges = self._given_edges(points, single=single)
        else:
            edges = self._quantile_edges(points, mass[order], single=single)
        return pd.IntervalIndex.from_breaks(with_open_ends(edges))

    def _quantile_edges(self, points: pd.Index, mass: Array, *, single: bool) -> pd.Index:
        ticks = points.asi8 if points.dtype.kind in "mM" else points.to_numpy()
        last = last_of_each_bin(mass, self.bins)[:-1]
        last = last[ticks[last] < ticks[last + 1]]  # Decimals may be equal as floats
        last = last[ticks[last + 1] > LOWEST]  # no edge lies between it and -inf
        down, up = _leeway(last, len(points)) if self.fine else (0, 0)
        low, high = last - down, last + 1 + up
        if points.dtype == float:
            gaps = zip(ticks[low].tolist(), ticks[high].tolist(), strict=True)
            return pd.Index(np.array([self._edge(*gap, single=single) for gap in gaps]))
        if self.fine and _kind(points) == "dates":
            midnights = points[high].normalize()
            return midnights.where(
                (points[low] <= midnights) & (midnights < points[high]), points[last]
            )
        return points[last]

    def _edge(self, last: float, following: float, *, single: bool) -> float:
        """An edge from one value up to a following one, which a label can state exactly."""
        low, high = (readings(last)[1], readings(following)[1]) if single else (last, following)
        edge = low
        if low == -np.inf:
            edge = 0.0 if high > 0 else max(min(float(np.floor(high)) - 1, 2 * high), LOWEST)
        elif self.fine and high < np.inf:
            edge = _rounded_up(low, high, Decimal(high - low).adjusted() + 1)
        elif low <= float(usual_text(low)) < high:
            edge = float(usual_text(low))
        else:
            edge = _rounded_up(low, high, min(Decimal(low).adjusted() + 1 - DIGITS, -2))
        if not single:
            return edge
        return max(readings(edge if readings(edge)[0] < following else last))

    def _given_edges(self, points: pd.Index, *, single: bool) -> pd.Index:
        """The user's edges, less those that would leave a bin without rows."""
        given = index_of(self.bins)
        if given.inferred_type == "time" and (durations := as_measurements(given)) is not None:
            given = durations
        problem = f"The edges in bins[{self.label!r}] must be rising {_kind(points)}"
        try:
            if points.dtype == np.int64 and given.dtype == float:
                given = pd.Index(np.floor(given[np.isfinite(given)]))
            edges = given.astype(points.dtype)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{problem}; got {self.bins!r}.") from error
        is_misread = _kind(points) != "numbers" and pd.api.types.is_numeric_dtype(given)
        if is_misread or edges.empty or not (edges.is_monotonic_increasing and edges.is_unique):
            raise ValueError(f"{problem}; got {self.bins!r}.")
        if single:
            edges = pd.Index([max(readings(edge)) for edge in edges])
        below = points.searchsorted(edges, side="right")
        return edges[(np.diff(below, prepend=0) > 0) & (below < len(points))]


def _leeway(last: Array, values: int) -> tuple[Array, Array]:
    """How many values each edge of a fine grid may pass, down and up, to reach a round number.

    The grid is arbitrary, so that is under half a bin; but a value that fills a bin keeps it.
    """
    widths = np.diff(last, prepend=-1, append=values - 1)
    is_free = (widths[:-1] > 1) & (widths[1:] > 1)
    return (widths[:-1] - 1) // 2 * is_free, (widths[1:] - 1) // 2 * is_free


def usual_text(value: float) -> str:
    """Six digits, or two decimals. Whole numbers read the same after a gap has made them floats."""
    if not 1000 <= abs(value) < 1e15:
        return f"{value:.{DIGITS}g}"
    return f"{value:.2f}".rstrip("0").rstrip(".")


def _rounded_up(low: float, high: float, power: int) -> float:
    """Round `low` up to a multiple of the largest power of ten, from this one, short of `high`."""
    exact, context = Decimal(repr(low)), Context(prec=1000, rounding=ROUND_CEILING)
    steps = (Decimal(f"1e{exponent}") for exponent in count(power, -1))
    edges = (float(exact.quantize(step, context=context)) for step in steps)
    return next(edge for edge in edges if edge < high) + 0.0  # never -0


def with_open_ends(edges: pd.Index) -> pd.Index:
    """Add the outer bounds. Dates and integers have no infinity, so far ones stand for it."""
    if edges.dtype == float:
        return pd.Index(np.concatenate([[-np.inf], edges.to_numpy(), [np.inf]]))
    low, high = -FAR_INTEGER, FAR_INTEGER
    if isinstance(edges, pd.DatetimeIndex):
        return _with_far_dates(edges)
    if isinstance(edges, pd.TimedeltaIndex):
        low, high = -FAR_DURATION, FAR_DURATION
    if len(edges):
        low, high = min(low, edges[0]), max(high, edges[-1])
    return edges.insert(0, low).insert(len(edges) + 1, high)


def _with_far_dates(edges: pd.DatetimeIndex) -> pd.Index:
    low, high = pd.DatetimeIndex(FAR_DATES).tz_localize(edges.tz)
    if any(is_past := [(edges <= low).any(), (edges >= high).any()]):
        zone = edges.tz and "UTC"  # in another, the farthest dates would leave the years 1 to 9999
        low, high = pd.DatetimeIndex(np.where(is_past, FARTHEST_DATES, FAR_DATES), tz=zone)
        edges = (edges.tz_convert(zone) if zone else edges).as_unit("us")
        second_day = low + np.timedelta64(1, "D")  # an edge on the first would pass for no bound
        edges = edges.where(edges > second_day, second_day).unique()
    return edges.insert(0, low).insert(len(edges) + 1, high)


def is_open_end(bound: Any) -> bool:
    """Whether the bound of an interval stands for infinity."""
    if isinstance(bound, pd.Timestamp):
        # A saved zone may have lost the seconds of its offset.
        ends, local = np.append(FAR_DATES, FARTHEST_DATES), bound.tz_localize(None).as_unit("us")
        return bool((abs(ends - local.to_datetime64()) < np.timedelta64(1, "m")).any())
    if isinstance(bound, int | np.integer):
        return bool(abs(bound) == FAR_INTEGER)
    return abs(bound) == (FAR_DURATION if isinstance(bound, pd.Timedelta) else np.inf)


def are_whole(points: pd.Index) -> bool:
    """Whether the measurements are all whole numbers."""
    numbers = points.to_numpy()
    return _kind(points) == "numbers" and bool((np.floor(numbers) == numbers).all())


def midpoints(points: pd.Index) -> pd.Index:
    """The edges, closed on the right, that send any value to the nearest of these sorted ones."""
    if points.dtype == float:
        numbers = np.nan_to_num(points.to_numpy())  # the largest floats stand for infinity
        middles = numbers[:-1] / 2 + numbers[1:] / 2
        # 0.15 lies between 0.1 and 0.2 as well as 0.15000000000000002 does, and reads better.
        tidy = np.array([float(f"{middle:.15g}") for middle in middles.tolist()])
        return pd.Index(np.where((numbers[:-1] <= tidy) & (tidy < numbers[1:]), tidy, numbers[:-1]))
    ticks = points.to_numpy() if points.dtype == np.int64 else points.asi8
    lower, upper = ticks[:-1], ticks[1:]
    middles = (lower & upper) + ((lower ^ upper) >> 1)  # their mean, with no overflow
    if points.dtype == np.int64:
        return pd.Index(middles)
    return points[:-1] + (middles - lower).astype(f"timedelta64[{points.unit}]")


def place_among(values: pd.Index, edges: pd.Index) -> Array | None:
    """How many edges lie below each value, or None if the values are of another kind."""
    if not len(values):
        return np.zeros(0, np.intp)
    points = as_measurements(values)
    if points is None or _kind(points) != _kind(edges):
        return None
    if isinstance(points, pd.DatetimeIndex | pd.TimedeltaIndex):
        # In the finer of two units, far dates would wrap round. So round the points up to the
        # coarser, and the edges down, which changes no comparison.
        unit = min(points.unit, edges.unit, key=["s", "ms", "us", "ns"].index)
        ticks = points.as_unit(unit)
        points, edges = ticks.asi8 + (ticks < points), edges.as_unit(unit).asi8
    return np.asarray(edges).searchsorted(np.asarray(points))


def place_in_bins(values: pd.Index, edges: pd.Index, label: Hashable) -> Array:
    """The bin of each value. The end bins are open, so every value has one."""
    positions = place_among(values, edges)
    if positions is None:
        example = next((value for value in values if isinstance(value, str)), values[-1])
        raise TypeError(
            f"Column {label!r} was cut into bins of {_kind(edges)}, but now holds other values, "
            f"such as {example!r}. Convert it with pd.to_numeric or pd.to_datetime."
        )
    return positions


def _kind(points: pd.Index) -> str:
    if isinstance(points, pd.DatetimeIndex):
        return "dates" if points.tz is None else "dates with a time zone"
    return "durations" if isinstance(points, pd.TimedeltaIndex) else "numbers"


def quantile_blocks(mass: Array, count: int, sequence: Array | None = None) -> Array:
    """Which of `count` blocks of equal mass holds the middle of each ordered value: (values,).

    Several sequences may stand end to end, with the rising number of each value's in `sequence`.
    """
    sequence = np.zeros(len(mass), np.intp) if sequence is None else sequence
    totals = np.bincount(sequence, mass)
    middles = mass.cumsum() - mass / 2 - (totals.cumsum() - totals)[sequence]
    shares = middles / np.where(totals > 0, totals, 1)[sequence]
    return np.round(count * shares, 9).astype(np.intp)


def last_of_each_bin(mass: Array, bins: int) -> Array:
    """Positions that end the quantile bins of sorted values with these frequencies."""
    if len(mass) <= bins:
        return np.arange(len(mass))
    heavy = _heavy_values(mass, bins)
    while True:
        runs = [(a + 1, b) for a, b in pairwise([-1, *sorted(heavy), len(mass)]) if a + 1 < b]
        sizes = np.array([mass[start:stop].sum() for start, stop in runs])
        is_wide = ~_slivers(runs, sizes, mass, bins - len(heavy))
        runs, sizes = [run for run, wide in zip(runs, is_wide, strict=True) if wide], sizes[is_wide]
        if len(heavy) + len(runs) <= bins:
            break
        heavy.pop()  # the values between the heavy ones need bins too
    shares = np.ones(len(runs), int)
    for _ in range(bins - len(heavy) - len(runs)):
        shares[np.argmax(np.round(sizes / shares / sizes.sum(), 9))] += 1
    ends = list(heavy)
    for (start, stop), share in zip(runs, shares, strict=True):
        bin_of = quantile_blocks(mass[start:stop], share)
        ends.extend([*(start + np.flatnonzero(np.diff(bin_of))), stop - 1])
    return np.sort(ends)


def _slivers(runs: list[tuple[int, int]], sizes: Array, mass: Array, bins: int) -> Array:
    """Which runs between two heavy values are not worth a bin, and so go with the upper value."""
    is_thin = sizes < SLIVER * sizes.sum() / max(bins, len(runs))
    is_thin &= np.array([start > 0 and stop < len(mass) for start, stop in runs], bool)
    if is_thin.sum() > SPARE_BINS:
        return is_thin
    return is_thin & (sizes <= HANDFUL * mass.min())  # the rarest value stands for one row


def _heavy_values(mass: Array, bins: int) -> list[int]:
    """The values that would fill a bin alone, heaviest first."""
    heavy: list[int] = []
    rest = mass.astype(float)
    while len(heavy) < bins - 1 and rest.max() * (bins - len(heavy)) >= rest.sum() * (1 - 1e-9):
        heavy.append(int(rest.argmax()))
        rest[heavy[-1]] = 0
    return heavy
