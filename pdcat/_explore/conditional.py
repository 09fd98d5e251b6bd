"""What a feature adds to columns that are already known."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdcat._levels.codes import Array, split
from pdcat._sources.source import Context, Source
from pdcat._stats.measures import Measure, mutual_info
from pdcat._stats.tables import Tables, ratio
from pdcat._stats.tally import Cells

LEAST_UNEXPLAINED = 1e-12  # with less, the known columns leave nothing to add


def measure_given(source: Source, measure: Measure) -> Array:
    """Features × targets, given the one variable that the source has beside them."""
    [known] = source.beside
    contexts = [Context(target, (source.unmerged(known),)) for target in source.targets]
    width = max(context.width(source.sizes) for context in contexts)

    def added(cells: Cells, context: Context, features: int) -> Array:
        level, column = split(cells.column, context.classes(source.sizes))
        cells = replace(cells, row=cells.row * context.groups + level, column=column)
        if source.dropna is True:
            cells = cells.where(level != source.missing[known])
        # Both are measured on the feature's own rows, which differ under dropna=True.
        together = measure(Tables(cells, features))
        alone = measure(Tables(cells.summed(row=cells.row % context.groups), features))
        gain = np.maximum(together - alone, 0)
        if measure is mutual_info:
            return gain
        return ratio(gain, (1 - alone) * (1 - alone > LEAST_UNEXPLAINED), np.nan)

    blocks = []
    for batch in source.batches(source.features, width):
        counted = zip(source.count(batch, contexts), contexts, strict=True)
        blocks.append(np.column_stack([added(*each, len(batch)) for each in counted]))
    return np.vstack(blocks)
