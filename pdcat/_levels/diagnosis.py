"""What a column's values show: an identifier, codes, or cause for doubt."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pdcat._levels.bins import MOST_UNCUT_VALUES, are_whole
from pdcat._levels.codes import Array
from pdcat._levels.text_contents import local_form, separator_of_answers
from pdcat._levels.value_counts import MOST_EXACT_VALUES, ValueCounts
from pdcat._levels.values import as_measurements

# What makes an identifier, which fits leave out.
LEAST_IDENTIFIER_LEVELS = 10
CHANCE_REPEATS = 20  # amounts that should repeat this often, and never do, are serial numbers
# The share of rows with a value seen once estimates that of new rows with a new one (Good 1953).
# Past this share, codes would leave too many rows with no prediction.
MOST_NEW_CODES = 0.25
SMALL_TABLE = 256  # rows, in which a measurement such as an age may well never repeat

# The rest decide only notes and warnings.
MANY_LEVELS, SMALL_LEVEL = 30, 20  # so many levels of up to so many rows may be customers
EVEN_DISPERSION = 0.35  # variance over mean; values that repeat by chance have 0.6 or more
MOST_EVEN_VALUES = 5_000  # thinned counts are even by construction, but have more values
# The codes that questionnaires and old systems use for "never", "refused" or "not known".
LOW_CODES = (-1, -2, -3, -7, -8, -9, *(less - 10**n for n in range(2, 8) for less in (1, 2, 3)))
HIGH_CODES = tuple(10**n - less for n in range(1, 10) for less in (1, 2, 3))
LEAST_SCALE = 3  # other values; with fewer, -1 or 9 is as ordinary as they are
SENTINEL_RATIO = 1.4  # a high code is at least this many times the largest other value
HEAP_SHARE = 0.02  # of the rows

Sentinels: TypeAlias = tuple[tuple[int, float], ...]  # values such as -1 or 999, with their shares


class Misread(Enum):
    """What a column's levels really are."""

    TEXT_NUMBERS = "numbers stored as text"  # in a form that depends on the locale
    TEXT_DATES = "dates stored as text"
    LABELLED_NUMBERS = "numbers in a Categorical"
    SEVERAL_ANSWERS = "several answers in a cell"


class Diagnosis(NamedTuple):
    """What a column's values show. It is not saved with a fit."""

    distinct: int = 0  # ordinary values, before any bins
    identifier: bool = False  # its levels name rows, and not kinds of rows
    serial: bool = False  # an identifier of whole numbers, whose order is no scale either
    categorical: bool = False  # the user declared its levels
    small_levels: bool = False  # its values may name customers, each in a few rows
    misread: Misread | None = None
    in_the_way: Sequence[Any] = ()  # cells that keep it from being read so
    separator: str = ""  # of several answers in a cell
    spellings: Sequence[str] = ()  # texts that differ only in a case that may matter
    unmarked: Sequence[Any] = ()  # cells that a mark misses by its type alone
    may_be_codes: bool = False  # whole numbers that were cut, and repeat enough for a test of that
    codes: bool = False  # many whole numbers, kept apart by that test or by their name
    sentinels: Sentinels = ()  # that bins hide
    # This takes a look at whole rows, and is added by the source.
    unmatched: str = ""  # the option that names the column, with no mark that matches a cell


def diagnose(
    counts: ValueCounts, levels: pd.Index, points: pd.Index | None, *, had_words: bool
) -> Diagnosis:
    """Judge a column by its ordinary values: sorted as `levels`, or `points` if it is cut.

    `had_words` says that it has further texts, which the user marked.
    """
    if points is not None:
        found = _of_bins(counts, points)
    else:
        found = _of_levels(counts, levels, had_words=had_words)
    # The groups of a merge are a Categorical, whose labels may well read as numbers.
    unmarked = () if counts.categorical else counts.marks.near_misses(counts.values)
    return found._replace(unmarked=unmarked, categorical=counts.categorical)


def of_level_sizes(rows: Array, total: float) -> Diagnosis:
    """Judge levels by the rows of each, out of a total that includes the gaps."""
    levels, known = int(np.count_nonzero(rows)), rows.sum()
    identifier = (
        levels > max(LEAST_IDENTIFIER_LEVELS, known / 2)
        and rows.max() <= max(2, known / 100)
        and 2 * known > total  # or its gaps may be the signal
    )
    small_levels = levels >= MANY_LEVELS and 2 * rows[rows <= SMALL_LEVEL].sum() > total
    return Diagnosis(levels, bool(identifier), small_levels=bool(small_levels))


def _of_levels(counts: ValueCounts, values: pd.Index, *, had_words: bool) -> Diagnosis:
    found, rule = of_level_sizes(counts.rows, counts.total), counts.rule
    if not counts.categorical and (numbers := as_measurements(values)) is not None:
        serial = found.identifier and are_whole(numbers) and _is_serial(counts, numbers)
        # Past the few values that are never cut, it is the user who has asked for levels.
        is_identifier = serial or (found.identifier and len(values) > MOST_UNCUT_VALUES)
        return found._replace(identifier=is_identifier, serial=serial)
    if separator := separator_of_answers(values):
        return found._replace(misread=Misread.SEVERAL_ANSWERS, separator=separator)
    are_codes = rule.explicit and rule.bins is None
    if counts.categorical and not are_codes and values.inferred_type != "string":
        # As pd.read_spss gives amounts of which some have labels. Numbers alone may be codes.
        seen = values[counts.rows > 0].tolist()
        words = [value for value in seen if isinstance(value, str)]
        count = sum(isinstance(value, Real) for value in seen)
        if (words or had_words) and count > max(MOST_UNCUT_VALUES, len(words)):
            return found._replace(misread=Misread.LABELLED_NUMBERS, in_the_way=words)
    elif not (counts.categorical or are_codes):
        kind, examples = local_form(values)
        if kind:
            return found._replace(misread=Misread(f"{kind} stored as text"), in_the_way=examples)
    return found


def _of_bins(counts: ValueCounts, points: pd.Index) -> Diagnosis:
    found = Diagnosis(len(points))
    if points.dtype == float:
        found = found._replace(sentinels=sentinels(points.to_numpy(), counts.rows, counts.mass))
    if not (counts.rule.assumed and are_whole(points)):
        return found
    order = np.argsort(points.to_numpy(), kind="stable")
    values, rows = points.to_numpy()[order], counts.rows[order]
    is_named, serial = counts.rule.is_named_as_code, _is_serial(counts, points)
    is_counted = (
        not (counts.thinned or counts.rule.is_target or counts.rule.is_named_as_measurement)
        and len(values) <= MOST_EXACT_VALUES
    )
    # Amounts repeat too. Only evenness, or the name, tells the people of a panel from them.
    are_small = len(values) >= max(MANY_LEVELS, counts.total / SMALL_LEVEL)
    return found._replace(
        identifier=serial,
        serial=serial,
        small_levels=are_small and (is_named or _is_even(values, rows)),
        may_be_codes=is_counted and rows[rows <= 1].sum() < MOST_NEW_CODES * rows.sum(),
    )


def _is_serial(counts: ValueCounts, numbers: pd.Index) -> bool:
    """Whether whole numbers are a key: most rows have one, and none repeats.

    Among n amounts spread over a span, about n² / (2 span) pairs are equal. Where that is few, as
    for keys from a wide range, only the name can tell. In a small table, it must count the rows.
    """
    known = float(counts.rows.sum())
    if counts.repeats or 2 * known <= counts.total or counts.rule.is_named_as_measurement:
        return False
    span = float(numbers.max()) - float(numbers.min()) + 1
    if known <= SMALL_TABLE:
        numbers_rows = numbers.min() in (0, 1) and span == known
    else:
        numbers_rows = known**2 / (2 * span) > CHANCE_REPEATS
    return numbers_rows or counts.rule.is_named_as_code


def sentinels(values: Array, rows: Array, mass: Array) -> Sentinels:
    """The usual codes for no answer that stand apart from a scale of other values.

    `rows` decides, and `mass` gives their shares.
    """
    if len(values) <= LEAST_SCALE:
        return ()
    found: list[float] = []
    low = values < 0
    if low.any() and low.sum() <= len(values) - LEAST_SCALE and _all_among(values[low], LOW_CODES):
        first = np.where(low, np.inf, values).argmin()
        is_heap = rows[low].max() > 2 * rows[first]
        if values[first] - values[low].max() > 1 or (is_heap and low.sum() == 1):
            found += sorted(values[low])
    high = values > values.max() / SENTINEL_RATIO
    if high.sum() <= len(values) - LEAST_SCALE and _all_among(values[high], HIGH_CODES):
        last = np.where(high, -np.inf, values).argmax()
        # The tail of a count has gaps too, and may well end at 9; but it thins out.
        least = 2 * rows.min() if values.max() > 10 else np.inf
        is_heap = rows[high].sum() >= min(least, HEAP_SHARE * rows.sum())
        if is_heap and values[high].min() - values[last] > 1:
            found += sorted(values[high])
    return tuple((int(value), float(mass[values == value].sum() / mass.sum())) for value in found)


def _all_among(values: Array, codes: tuple[int, ...]) -> bool:
    return 0 < len(values) <= len(codes) and bool(np.isin(values, codes).all())


def _is_even(values: Array, rows: Array) -> bool:
    """Whether every value has about as many rows, far more so than Poisson counts would."""
    is_exact = len(values) <= MOST_EVEN_VALUES or np.ptp(values) + 1 == len(values)
    return bool(is_exact and rows.mean() >= 2 and rows.var() < EVEN_DISPERSION * rows.mean())
