"""Put together the censuses of a column's partitions, in bounded memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from pdcat._levels.census import Census
from pdcat._levels.marks import Marks, among
from pdcat._levels.values import factorize, in_order, in_shared_order

MOST_EXACT_VALUES = 100_000  # past this, a column to be cut is summed up by quantiles
KEPT_QUANTILES = 10_000
MOST_LEVELS = 5_000_000


def pooled(parts: Sequence[Census]) -> Census:
    """The census of all the partitions together."""
    missing, rows = any(part.missing for part in parts), sum(part.rows for part in parts)
    marks = reduce(Marks.joined, (part.marks for part in parts))
    parts = [part for part in parts if len(part.values)] or parts[:1]
    first, label = parts[0], parts[0].rule.label
    listed = first.values.append([part.values for part in parts[1:]])
    codes, values = factorize(pd.Series(listed, dtype=listed.dtype), label)
    mass = np.bincount(codes, np.concatenate([part.mass for part in parts]), len(values))
    if first.categorical and not all(part.values.equals(first.values) for part in parts):
        chains = [part.values for part in parts]
        ranked = in_shared_order(values, chains, label) if first.ordered else in_order(values)
        values, mass = ranked, mass[values.get_indexer(ranked)]
    census = replace(first, marks=marks, values=values, mass=mass, missing=missing, rows=rows)
    own = [(len(part.ordinary()[0]), part.distinct_rows) for part in parts]
    never_repeats = len(census.ordinary()[0]) == sum(size for size, _ in own)
    never_repeats &= all(once or not size for size, once in own)
    return thinned(replace(census, distinct_rows=sum(once for _, once in own) * never_repeats))


def thinned(census: Census) -> Census:
    """Keep the census of a column small: of many measurements, only quantiles and both ends."""
    if len(census.values) <= MOST_EXACT_VALUES:
        return census
    points = census.points()
    if points is None:
        if len(census.values) > MOST_LEVELS:
            raise ValueError(
                f"{census.rule.label!r} has over {MOST_LEVELS:,} levels, the limit for Parquet "
                "files or a Dask frame. If it is an identifier, drop it or name the other features."
            )
        return census
    is_special = among(census.values, census.marks.special)
    order = np.flatnonzero(~is_special)[points.argsort()]
    total = census.mass[order].cumsum()
    size = min(MOST_EXACT_VALUES, KEPT_QUANTILES) - 1 - is_special.sum()
    quantiles = np.linspace(0, total[-1], size)
    kept = np.unique([0, *np.searchsorted(total, quantiles)])
    values = census.values[np.append(order[kept], np.flatnonzero(is_special))]
    mass = np.append(np.diff(total[kept], prepend=0), census.mass[is_special])
    return replace(census, values=values, mass=mass)
