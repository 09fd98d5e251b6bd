"""Notice whole rows that repeat far beyond chance, as a customer's do."""

from __future__ import annotations

from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from pdcat._errors import warn
from pdcat._levels.codes import Array
from pdcat._levels.values import UnhashableCellsError, factorize

MOST_ROWS = 50_000  # the first rows, where a customer's are most likely to lie together
LEAST_REPEATED = 25  # distinct rows; fewer may be the few kinds of row that there are
LEAST_SHARE = 0.2  # of the distinct rows; fewer copies do little harm
BEYOND_CHANCE = 5
LEAST_LONE = 10  # rows that chance would leave unrepeated, for the lack of them to tell


def copied_share(frame: pd.DataFrame, exclude: Collection[Hashable]) -> float:
    """The share of the first rows that copy an earlier one, or 0 if chance could explain them.

    Real columns depend on each other, so their margins say little of chance. Near misses do: where
    rows meet by chance, many more differ in just one column. Copies have no such neighbours.
    """
    frame = frame.iloc[:MOST_ROWS]
    rng = np.random.default_rng(0)
    hashes, parts = np.zeros(len(frame), np.uint64), []
    for label, column in frame.items():
        if isinstance(column.dtype, pd.SparseDtype):
            return 0.0  # words: too many columns to hash
        if label in exclude:
            continue
        try:
            codes, values = factorize(column, label)
        except UnhashableCellsError:
            continue
        parts.append((codes, rng.integers(0, 2**64, len(values) + 1, np.uint64)))
        hashes += parts[-1][1][codes]
        # Most tables are cleared by their first few columns. Ask after 1, 2, 4, 8... of them.
        if len(parts).bit_count() == 1:
            distinct = len(pd.unique(hashes))
            if len(frame) - distinct < LEAST_SHARE * distinct:
                return 0.0
    _, first, times = np.unique(hashes, return_index=True, return_counts=True)
    repeated = np.count_nonzero(times > 1)
    if repeated < max(LEAST_REPEATED, LEAST_SHARE * len(first)):
        return 0.0
    # However rows are drawn, about this many occur just once, or more: Poisson's law.
    lone = len(frame) * np.exp(-times.mean())
    if lone >= max(LEAST_LONE, BEYOND_CHANCE * (len(first) - repeated)):
        return 1 - len(first) / len(frame)
    for codes, hash_of in parts:
        own = hash_of[codes[first]]
        if repeated < BEYOND_CHANCE * _repeats_by_chance(hashes[first] - own, own):
            return 0.0
    return 1 - len(first) / len(frame)


def _repeats_by_chance(others: Array, own: Array) -> float:
    """How many distinct rows should repeat, going by those that differ in one column alone."""
    alike = np.unique(others, return_counts=True)[1].astype(float)
    shares = np.unique(own, return_counts=True)[1] / len(own)
    # The odds that two rows agree in this column; at most even, or one near miss would decide.
    agree = min(float(shares @ shares), 0.5)
    return float(alike @ (alike - 1)) * agree / (1 - agree)


def warn_of_copies(share: float) -> None:
    """Say what `copied_share` found, if anything."""
    if share:
        warn(
            f"Whole rows repeat far beyond chance: {share:.0%} of those checked copy an earlier "
            "one, so noise can pass for signal. If a customer or household has several rows, name "
            "its column in df.catassoc(clusters=...). If each row is a case of its own, tally them "
            "with df.value_counts(dropna=False).reset_index() and pass counts='count'."
        )
