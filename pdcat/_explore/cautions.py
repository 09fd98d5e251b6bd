"""What a plot marks as doubtful: too few rows, telling gaps, and results that chance could give."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from pdcat._explore.summary import Summary
from pdcat._findings.catalogue import Kind
from pdcat._levels.codes import Array
from pdcat._merging.count_table import CountTable, count_tables
from pdcat._sources.batches import allowing_for_clusters, each_batch, ordered_levels, p_values
from pdcat._sources.source import Source
from pdcat._stats.association import tau
from pdcat._stats.tables import Tables

CONFIDENCE = 0.95
ROWS_A_LEVEL = 20  # with fewer, chance alone gives a tau of about 0.05
LEAST_TAU = 0.01  # a weaker cell is too pale to mislead
LEAST_CHI_SQUARE = 10  # of the gaps against two classes: p is about 0.002


def effective_sizes(source: Source, table: CountTable) -> Array:
    """The independent, equally weighted rows that each level of a merge's table is worth."""
    if (clustered := allowing_for_clusters(source)) is source:
        return table.effective_sizes
    [(_, fine)] = count_tables(clustered)
    return table.effective_sizes / table.design_effects(fine)


def owes_most_to_gaps(tables: Tables, missing: Array) -> Array:
    """Whether a feature's gaps carry most of a tau that is worth a look. Tick boxes are aside."""
    cells = tables.cells
    is_gap = (cells.row == missing[cells.table]).astype(np.intp)
    if not is_gap.any():
        return np.zeros(tables.count, bool)
    of_gaps = tau(Tables(cells.summed(row=is_gap), tables.count))
    is_clear = (of_gaps >= LEAST_TAU) & (of_gaps * tables.sum_cells(cells.rows) > LEAST_CHI_SQUARE)
    return is_clear & (2 * of_gaps > tau(tables)) & (tables.x.observed > 2)


def has_few_rows_a_level(tables: Tables) -> Array:
    """Which tables have too few rows for the levels of either column."""
    levels = np.maximum(tables.x.observed, tables.y.observed)
    return tables.sum_cells(tables.cells.rows) < ROWS_A_LEVEL * levels


def may_be_chance(source: Source) -> Array:
    """Of each part that has rows: whether it fails the test, or its levels inflate the measure."""
    [by] = source.conditioning
    [(batch, [tables])] = each_batch(source, [source.target], by_unit=True, within=by)
    rows = tables.sum_cells(tables.cells.rows)
    in_sequence = ordered_levels(source, batch.repeat(tables.count))
    is_real = p_values(source, tables, in_sequence) < 1 - CONFIDENCE
    return (~is_real | (rows < ROWS_A_LEVEL * tables.x.observed))[rows > 0]


def plot_labels(source: Source) -> dict[Any, str]:
    """A word for each feature whose scores cannot be taken at face value."""
    # Two levels raise no doubt, which spares a matrix of words the pass.
    chosen = source.sizes[source.features] != 2
    if not chosen.any():
        return {}
    features, names = source.features[chosen], source.feature_names[chosen]
    alone = replace(source, features=features, feature_names=names, targets=source.targets[:0])
    found = Summary.of(replace(alone, dropna=False))
    words = {}
    for column, notes in zip(found.table.itertuples(), found.notes, strict=True):
        for note in notes:
            # A few numbers in a Categorical do no harm as levels.
            is_harmless = note.distinct and column.rows >= ROWS_A_LEVEL * column.levels
            if note.kind.label and not is_harmless:
                words[column.Index] = (Kind.EMPTY if column.missing == 1 else note.kind).label
    return words
