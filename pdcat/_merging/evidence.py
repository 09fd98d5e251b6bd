"""All that a merge needs to know of each feature, from one count of the rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN, Array
from pdcat._merging.default import coarse_grid
from pdcat._merging.table import CountTable, each_table
from pdcat._sources.batches import each_batch, ordered_levels
from pdcat._sources.clusters import check_enough_clusters
from pdcat._sources.source import Source
from pdcat._stats.design import as_weighted


class Evidence(NamedTuple):
    """One feature's counts, and how far they may be chance."""

    book: AnyCodebook
    table: CountTable
    adjusted: CountTable  # with each level's variance multiplied by its design effect
    p_value: float  # of the test of independence


def gather_evidence(
    source: Source, ordered: list[bool | None], *, adjust: bool, test: bool
) -> Iterator[Evidence]:
    """Count the features; if asked, adjust them for clusters, and test them as `summary` does.

    `ordered` overrides each feature's own order in the test, unless it is None.
    """
    if adjust:
        check_enough_clusters(source)
    overrides = dict(zip(source.features.tolist(), ordered, strict=True))
    for batch, [tables] in each_batch(source, [source.target], by_unit=adjust):
        books, in_sequence = list(map(source.codebook, batch)), ordered_levels(source, batch)
        plain = adjusted = each_table(tables.cells, books, source.family)
        if tables.units is not None:
            adjusted = each_table(as_weighted(tables, in_sequence).cells, books, source.family)
        p_values = np.full(len(batch), np.nan)
        if test:
            for place, feature in enumerate(batch):
                if overrides[feature] is not None:
                    in_sequence[place] = books[place].in_sequence * bool(overrides[feature])
            tested = tables.regrouped(np.concatenate([*map(_tested_codes, books, plain)]))
            p_values = source.family.p_value(tested, in_sequence)
        yield from map(Evidence, books, plain, adjusted, p_values)


def _tested_codes(book: AnyCodebook, table: CountTable) -> Array:
    """The test leaves out special values, and takes fine bins in quantile blocks."""
    codes = np.where(np.isin(table.codes, book.apart), UNSEEN, table.codes)
    if book.refinable:
        codes[: table.in_sequence] = coarse_grid(table)
    return codes
