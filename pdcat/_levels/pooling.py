"""Add up the value counts of a column's partitions, in bounded memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from pdcat._levels.codes import Array
from pdcat._levels.marks import Marks, among
from pdcat._levels.value_counts import ValueCounts
from pdcat._levels.values import factorize, in_order, in_shared_order

MOST_EXACT_VALUES = 100_000  # past this, a column to be cut is summed up by quantiles
KEPT_QUANTILES = 10_000
MOST_LEVELS = 5_000_000


def pooled(parts: Sequence[ValueCounts]) -> ValueCounts:
    """The counts of all the partitions together."""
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
    return thinned(replace(counts, total=total, missing=missing, repeats=repeats))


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
    return replace(counts, values=values, rows=summed(counts.rows), mass=summed(counts.mass))
