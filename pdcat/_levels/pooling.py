"""Put together the censuses of a column's partitions, in bounded memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.codebook import Census
from pdcat._levels.values import factorize, in_order

MOST_EXACT_VALUES = 10_000  # past this, a column to be cut is summed up by as many quantiles
MOST_LEVELS = 5_000_000


def pooled(parts: Sequence[Census]) -> Census:
    """The census of all the partitions together."""
    missing = any(part.missing for part in parts)
    parts = [part for part in parts if len(part.values)] or parts[:1]
    first, label = parts[0], parts[0].rule.label
    listed = first.values.append([part.values for part in parts[1:]])
    codes, values = factorize(pd.Series(listed, dtype=listed.dtype), label)
    mass = np.bincount(codes, np.concatenate([part.mass for part in parts]), len(values))
    if first.categorical and not all(part.values.equals(first.values) for part in parts):
        order = values.get_indexer(in_order(values))
        if first.ordered:
            chains = np.split(codes, np.cumsum([len(part.values) for part in parts[:-1]]))
            order = _shared_order(chains, order, label)
        values, mass = values[order], mass[order]
    never_repeats = len(values) == len(listed) and all(part.distinct_rows for part in parts)
    distinct_rows = sum(part.distinct_rows for part in parts) if never_repeats else 0
    return thinned(
        replace(first, values=values, mass=mass, missing=missing, distinct_rows=distinct_rows)
    )


def _shared_order(chains: Sequence[Any], ascending: Any, label: Any) -> list[int]:
    """An order that agrees with every partition's: the sorted one if it does."""
    rank = np.argsort(ascending)
    if all((np.diff(rank[chain]) > 0).all() for chain in chains):
        return list(ascending)
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(ascending, ()))
    for chain in chains:
        for lower, higher in pairwise(chain):
            sorter.add(higher, lower)
    try:
        return list(sorter.static_order())
    except CycleError as error:
        raise ValueError(
            f"The partitions of {label!r} order its categories differently. "
            "Give the column one pd.CategoricalDtype."
        ) from error


def thinned(census: Census) -> Census:
    """Keep the census of a column small: of many measurements, only quantiles and both ends."""
    if len(census.values) <= MOST_EXACT_VALUES:
        return census
    points = census.points()
    if points is None:
        if len(census.values) > MOST_LEVELS:
            raise ValueError(
                f"{census.rule.label!r} has over {MOST_LEVELS:,} levels, the limit for a Dask "
                "frame. If it is an identifier, drop it or name the other features."
            )
        return census
    order = points.argsort()
    total = census.mass[order].cumsum()
    kept = np.unique([0, *np.searchsorted(total, np.linspace(0, total[-1], MOST_EXACT_VALUES - 1))])
    return replace(census, values=census.values[order[kept]], mass=np.diff(total[kept], prepend=0))
