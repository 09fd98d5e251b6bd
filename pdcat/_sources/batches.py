"""Read the features of a source into tables, a batch at a time, allowing for any clusters."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pdcat._findings.catalogue import Finding
from pdcat._findings.checks import small_levels
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._sources.source import Context, Counter, Folds, Source
from pdcat._stats.design_effects import design_effects
from pdcat._stats.tables import Tables
from pdcat._stats.tally import Cells

LEAST_CLUSTERS = 5  # as many as the default folds of a search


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
    codebooks = map(source.codebook, features)
    return np.array(
        [codebook.in_sequence * (codebook.ordered or codebook.is_number) for codebook in codebooks],
        int,
    )


def p_values(source: Source, tables: Tables, in_sequence: Array) -> Array:
    """The test of independence of some tables against the source's target."""
    return source.family.p_value(tables, in_sequence, ordered_levels(source, source.targets)[0])


def allowing_for_clusters(source: Source) -> Source:
    """The source, with each level's design effect in the `squares` of all that it counts.

    Whatever holds under uneven weights then holds under clusters. It takes a pass over the rows.
    """
    if source.design is None or not source.design.clustered:
        return source
    starts = np.cumsum(source.sizes) - source.sizes
    effects = np.ones(source.sizes.sum())
    for batch, [tables] in each_batch(source, [source.target], by_unit=True):
        levels = starts[batch[tables.x.table]] + tables.x.code
        effects[levels] = design_effects(tables, ordered_levels(source, batch))
    return replace(source, counter=_ClusteredCounter(source.counter, starts, effects))


@dataclass(frozen=True, eq=False)
class _ClusteredCounter:
    """Multiplies the variances that another counter gives by each level's design effect."""

    counter: Counter
    starts: Array  # of each variable's levels among the effects
    effects: Array

    def count(
        self, features: Array, contexts: Sequence[Context], folds: Folds | None
    ) -> Iterator[Cells]:
        def inflated(cells: Cells) -> Cells:
            levels = self.starts[features][cells.table] + cells.row
            return replace(cells, tally=cells.tally.inflated(self.effects[levels]))

        return map(inflated, self.counter.count(features, contexts, folds))


def check_enough_clusters(source: Source) -> None:
    """Refuse a fit whose evidence would rest on a handful of clusters."""
    design = source.design
    if design is not None and design.clustered and design.used.sum() < LEAST_CLUSTERS:
        raise ValueError(
            f"clusters= gives {design.used.sum()} clusters, and it takes {LEAST_CLUSTERS} to tell "
            "what holds beyond them. If they are numbered within strata, pass strata= too; or "
            "else name a finer unit."
        )


def possible_customers(source: Source, codebooks: Iterable[AnyCodebook]) -> Iterable[Finding]:
    """The fitted features that may name customers, unless the clusters are allowed for."""
    if source.tallied or (source.design and source.design.clustered):
        return []
    codebooks = [b for b in codebooks if b.diagnosis.small_levels and (b.binned or not b.ordered)]
    return small_levels(codebook.parts[0] for codebook in codebooks)
