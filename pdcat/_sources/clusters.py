"""Let a source allow for its clusters, so that the algorithms need not know of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pdcat._findings.catalogue import Finding
from pdcat._findings.checks import small_levels
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._sources.batches import each_batch, ordered_levels
from pdcat._sources.source import Context, Counter, Folds, Source
from pdcat._stats.design_effects import design_effects
from pdcat._stats.tally import Cells

LEAST_CLUSTERS = 5  # as many as the default folds of a search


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


def possible_customers(source: Source, books: Iterable[AnyCodebook]) -> Iterable[Finding]:
    """The fitted features that may name customers, unless the clusters are allowed for."""
    if source.tallied or (source.design and source.design.clustered):
        return []
    books = [b for b in books if b.diagnosis.small_levels and (b.binned or not b.ordered)]
    return small_levels(book.parts[0] for book in books)
