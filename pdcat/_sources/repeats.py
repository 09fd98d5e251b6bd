"""Notice whole rows that repeat far beyond chance, as a customer's do."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable
from contextlib import suppress

import numpy as np
import pandas as pd

from pdcat._findings.catalogue import Finding, Kind
from pdcat._levels.codes import Array
from pdcat._levels.values import UnhashableCellsError, decoded, factorize

MOST_ROWS = 50_000  # the first rows, where a customer's are most likely to lie together
LEAST_REPEATED = 25  # distinct rows; fewer may be the few kinds of row that there are
LEAST_COPIED_SHARE = 0.2  # of the distinct rows; fewer copies do little harm
# A sample of 12 √N rows holds 24 copies on average at that share, and under 6 once in 300,000.
SCREENED, LEAST_SCREENED_COPIES = 12, 6
MIXER = 1_000_003  # a prime above every code in that sample
BEYOND_CHANCE = 5
LEAST_LONE = 10  # rows that chance would leave unrepeated, for the lack of them to tell
LEAST_IN_SETS, SHARE_IN_SETS = 100, 0.95  # of the distinct rows; chance gives a half at most


def copied_share(frame: pd.DataFrame, exclude: Collection[Hashable]) -> float:
    """The share of the first rows that copy an earlier one, or 0 if chance could explain them.

    Real columns depend on each other, so their margins say little of chance. Near misses do: where
    rows meet by chance, many more differ in just one column. Copies have no such neighbours.
    """
    frame = frame.iloc[:MOST_ROWS]
    rng = np.random.default_rng(0)
    if _surely_few_copies(frame, exclude, rng):
        return 0.0
    hashes, parts = np.zeros(len(frame), np.uint64), []
    for label, column in frame.items():
        if label in exclude:
            continue
        try:
            codes, values = factorize(column, label)
        except UnhashableCellsError:
            continue
        parts.append((codes, rng.integers(0, 2**64, len(values) + 1, np.uint64)))
        hashes += parts[-1][1][codes]
    _, first, times = np.unique(hashes, return_index=True, return_counts=True)
    repeated = int(np.count_nonzero(times > 1))
    if repeated < max(LEAST_REPEATED, LEAST_COPIED_SHARE * len(first)):
        return 0.0
    # However rows are drawn, about this many occur just once, or more: Poisson's law.
    lone = len(frame) * np.exp(-times.mean())
    too_few_alone = lone >= max(LEAST_LONE, BEYOND_CHANCE * (len(first) - repeated))
    if too_few_alone or (_come_in_sets(times) and not _is_full_grid(parts, hashes)):
        return 1 - len(first) / len(frame)
    for codes, hash_of in parts:
        own = hash_of[codes[first]]
        if repeated < BEYOND_CHANCE * _repeats_by_chance(hashes[first] - own, own):
            return 0.0
    return 1 - len(first) / len(frame)


def _surely_few_copies(
    frame: pd.DataFrame, exclude: Collection[Hashable], rng: np.random.Generator
) -> bool:
    """Clear most tables from a small sample of their rows, and from as few columns as it takes."""
    size = min(len(frame), int(SCREENED * len(frame) ** 0.5))
    rows, hashes = np.sort(rng.choice(len(frame), size, replace=False)), np.zeros(size, np.int64)
    for place, (label, column) in enumerate(frame.items(), 1):
        if isinstance(column.dtype, pd.SparseDtype):
            return True  # words: too many columns to hash
        if label not in exclude:
            with suppress(TypeError, NotImplementedError):  # lists
                hashes = hashes * MIXER + decoded(column).array.take(rows).factorize()[0]
        if place % 4 == 0 or place == frame.shape[1]:
            kinds, distinct = pd.factorize(hashes)
            if len(rows) - len(distinct) < LEAST_SCREENED_COPIES:
                return True
            has_copy = np.bincount(kinds)[kinds] > 1
            rows, hashes = rows[has_copy], hashes[has_copy]
    return False


def _come_in_sets(times: Array) -> bool:
    """Whether rows come in fives, say, and so in tens where two customers happen to be alike."""
    size = np.bincount(times).argmax()
    is_whole = times % size == 0
    return bool(size > 1 and len(times) >= LEAST_IN_SETS and is_whole.mean() > SHARE_IN_SETS)


def _is_full_grid(parts: list[tuple[Array, Array]], hashes: Array) -> bool:
    """Whether all the columns but one meet in every combination, as in a designed experiment."""
    sizes = [len(pd.unique(codes)) for codes, _ in parts]
    return any(
        len(pd.unique(hashes - hash_of[codes])) * size == math.prod(sizes)
        for size, (codes, hash_of) in zip(sizes, parts, strict=True)
    )


def _repeats_by_chance(others: Array, own: Array) -> float:
    """How many distinct rows should repeat, going by those that differ in one column alone."""
    alike = np.unique(others, return_counts=True)[1].astype(float)
    shares = np.unique(own, return_counts=True)[1] / len(own)
    # The odds that two rows agree in this column; at most even, or one near miss would decide.
    agree = min(float(shares @ shares), 0.5)
    return float(alike @ (alike - 1)) * agree / (1 - agree)


def copied_rows(frame: pd.DataFrame, exclude: Collection[Hashable]) -> list[Finding]:
    """The same as a finding. Rows that differ only in the `exclude` columns are copies."""
    share = copied_share(frame, exclude)
    return [Kind.COPIED_ROWS(copied=share)] * bool(share)
