"""Read all the features of a source into tables, a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from pdcat._levels.codes import Array
from pdcat._sources.source import Context, Source
from pdcat._stats.tables import Tables
from pdcat._stats.tally import Cells


def each_batch(
    source: Source,
    targets: Sequence[int | None],
    *,
    by_unit: bool = False,
    within: int | None = None,
) -> Iterator[tuple[Array, Iterator[Tables]]]:
    """Yield batches of features, each with its tables against one target after another.

    `within` gives each feature a table for every code of that variable. With `by_unit`, tables
    carry what each cluster or stratum adds to them, if the source has any.
    """
    design = source.design if by_unit else None
    groups = 1 if within is None else int(source.sizes[within])
    path = [] if within is None else [source.unmerged(within)]
    path += [] if design is None else [source.unmerged(design.unit, groups)]
    contexts = [Context(target, tuple(path)) for target in targets]

    def tables(features: int, context: Context, cells: Cells) -> Tables:
        if within is not None:
            width = context.width(source.sizes) // groups
            cells = Tables.by_group(cells, features, groups, width).cells
        if design is None:
            return Tables(cells, features * groups)
        return Tables.by_unit(cells, features * groups, context.classes(source.sizes), design)

    width = max(context.width(source.sizes) for context in contexts)
    for batch in source.batches(source.features, width):
        yield batch, map(partial(tables, len(batch)), contexts, source.count(batch, contexts))


def measure_all(source: Source, measure: Callable[[Tables], Array]) -> Array:
    """Features × targets; with no targets, a single column."""
    batches = each_batch(source, source.targets.tolist() or [None])
    return np.vstack([np.column_stack([*map(measure, tables)]) for _, tables in batches])


def describe(
    source: Source,
    columns: Callable[[Array, Tables], Mapping[str, Array]],
    *,
    by_unit: bool = False,
) -> pd.DataFrame:
    """A row for each feature, from a function of a batch of features and their tables."""
    batches = each_batch(source, [source.target], by_unit=by_unit)
    parts = [pd.DataFrame(columns(batch, next(tables))) for batch, tables in batches]
    return pd.concat(parts).set_axis(source.feature_names)


def ordered_levels(source: Source, features: Array) -> Array:
    """How many of the first codes of each feature are in order, a number's included; or 0."""
    books = map(source.codebook, features)
    return np.array([book.in_sequence * (book.ordered or book.is_number) for book in books], int)
