"""What the distinct values of a number column suggest, before bins hide them."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import NamedTuple, TypeAlias

import numpy as np

from pdcat._levels.codes import Array

# The codes that questionnaires and old systems use for "never", "refused" or "not known".
LOW_CODES = (-1, -2, -3, -7, -8, -9, *(less - 10**n for n in range(2, 8) for less in (1, 2, 3)))
HIGH_CODES = tuple(10**n - less for n in range(1, 10) for less in (1, 2, 3))
LEAST_SCALE = 3  # other values; with fewer, -1 or 9 is as ordinary as they are
FAR = 1.4  # a high code is at least this many times the largest other value
HEAP_SHARE = 0.02  # of the rows
ROUND_STEPS = (5, 6, 7)  # people round amounts to fives, months to half years, and days to weeks
SPIKE_SHARE = 0.2  # of the rows, beyond those of the neighbouring values
ROUNDED_SHARE = 0.75
EVEN_DISPERSION = 0.35  # variance over mean; values that repeat by chance have 0.6 or more
MOST_EVEN_VALUES = 5_000  # a thinned census is even by construction, but has more values
LEAST_IDS, MOST_ROWS_OF_AN_ID = 30, 20
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|nbr|nr)$|^(id[\W_]|p?id\d*$)|^(cust|customer|client|account|user|member"
    r"|patient|person|subject|respondent|household|hh|employee|student|firm)[\W_]?(id|no|num|number)?$)"
    r"|[a-z](ID|Id)$"
)

Sentinels: TypeAlias = tuple[tuple[int, float], ...]  # values such as -1 or 999, with their shares


class Hints(NamedTuple):
    """Signs that some numbers, or all of them, are not amounts."""

    distinct: int = 0
    sentinels: Sentinels = ()
    whole: bool = False
    spiky: bool = False  # a value's frequency has nothing to do with its neighbours'
    even: bool = False  # every value has about as many rows, as the people of a panel do


def number_hints(values: Array, mass: Array) -> Hints:
    """Read the distinct values of a column, given how often each occurs."""
    if not (np.floor(values) == values).all():
        return Hints(len(values), sentinels(values, mass))
    in_order = mass[np.argsort(values, kind="stable")].astype(float)
    is_whole_list = len(values) <= MOST_EVEN_VALUES or np.ptp(values) + 1 == len(values)
    return Hints(
        len(values),
        sentinels(values, mass),
        whole=True,
        spiky=_is_spiky(np.sort(values, kind="stable"), in_order),
        even=bool(is_whole_list and _is_even(in_order)),
    )


def may_be_ids(name: Hashable, hints: Hints, rows: int) -> bool:
    """Whether whole numbers, each in a few rows, look like the ids of a panel.

    Amounts repeat too. Only their evenness, or the column's name, tells them apart.
    """
    are_small = hints.distinct >= max(LEAST_IDS, rows / MOST_ROWS_OF_AN_ID)
    return are_small and (hints.even or bool(_ID_NAME.search(str(name))))


def sentinels(values: Array, mass: Array) -> Sentinels:
    """The usual codes for no answer that stand apart from a scale of other values."""
    if len(values) <= LEAST_SCALE:
        return ()
    found: list[float] = []
    low = values < 0
    if low.any() and low.sum() <= len(values) - LEAST_SCALE and _all_among(values[low], LOW_CODES):
        first = np.where(low, np.inf, values).argmin()
        is_heap = mass[low].max() > 2 * mass[first]
        if values[first] - values[low].max() > 1 or (is_heap and low.sum() == 1):
            found += sorted(values[low])
    high = values > values.max() / FAR
    if high.sum() <= len(values) - LEAST_SCALE and _all_among(values[high], HIGH_CODES):
        last = np.where(high, -np.inf, values).argmax()
        # The tail of a count has gaps too, and may well end at 9; but it thins out.
        least = 2 * mass.min() if values.max() > 10 else np.inf
        is_heap = mass[high].sum() >= min(least, HEAP_SHARE * mass.sum())
        if is_heap and values[high].min() - values[last] > 1:
            found += sorted(values[high])
    return tuple((int(value), float(mass[values == value].sum() / mass.sum())) for value in found)


def _all_among(values: Array, codes: tuple[int, ...]) -> bool:
    return 0 < len(values) <= len(codes) and bool(np.isin(values, codes).all())


def _is_spiky(values: Array, mass: Array) -> bool:
    """Whether many rows sit on values far commoner than both neighbours, and not round ones."""
    inner, beside = mass[1:-1], np.maximum(mass[:-2], mass[2:])
    excess = (inner - beside) * (inner - beside > 3 * np.sqrt(inner + beside))
    if excess.sum() <= SPIKE_SHARE * mass.sum():
        return False
    spikes, excess = values[1:-1][excess > 0], excess[excess > 0]
    return all(
        excess[spikes % step == 0].sum() < ROUNDED_SHARE * excess.sum() for step in ROUND_STEPS
    )


def _is_even(mass: Array) -> bool:
    return bool(mass.mean() >= 2 and mass.var() < EVEN_DISPERSION * mass.mean())
