"""What a feature adds to columns that are already known."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from pdcat._findings.catalogue import Kind
from pdcat._findings.log import record
from pdcat._levels.bins import DEFAULT_BINS
from pdcat._levels.codes import Array
from pdcat._sources.batches import allowing_for_clusters, each_batch
from pdcat._sources.source import Source
from pdcat._stats.association import Measure, mutual_info
from pdcat._stats.strata import Stratified
from pdcat._stats.tables import Tables, ratio

LEAST_UNEXPLAINED = 1e-12  # with less, the known columns leave nothing to add
STRATUM_ROWS, MOST_STRATA = 20, 5_000


def measure_given(source: Source, measure: Measure) -> Array:
    """Features × targets, given the one variable that the source has beside them."""
    values, is_chance = [], []
    for batch in _stratified(source):
        found = [(_added(each, measure), each.share_of_chance() > 0.5) for each in batch]
        added, doubtful = np.transpose(found, (1, 2, 0))
        values.append(added)
        is_chance += ((added > 0) & (doubtful > 0)).any(axis=1).tolist()
    record(map(Kind.MOSTLY_CHANCE, source.feature_names[is_chance].tolist()))
    return np.vstack(values)


def evidence_given(source: Source) -> pd.DataFrame:
    """Each feature's `tau`, `tau_held_out` and `p_value` within the levels of that variable."""
    family, parts = source.family, []
    for [each] in _stratified(allowing_for_clusters(source)):
        tau = _added(each, family.measures["tau"])
        held_out = np.minimum(each.tau_held_out(family), tau)  # it is approximate for a rate
        found = {"tau": tau, "tau_held_out": held_out, "p_value": each.p_value(source.freedom)}
        parts.append(pd.DataFrame(found))
    return pd.concat(parts).set_axis(source.features)


def finer_bins(source: Source, rows: float) -> dict[Hashable, int]:
    """The bins of each known number, at which a stratum has few rows; none if they are no finer.

    Within a wide bin the number still varies, so a mere proxy of it would seem to add something.
    """
    parts = source.codebook(source.conditioning[0]).parts
    binned = [part for part in parts if part.binned]
    others = math.prod(len(part) for part in parts if not part.binned)
    count = int((min(rows / STRATUM_ROWS, MOST_STRATA) / others) ** (1 / max(len(binned), 1)))
    return {part.name: count for part in binned if count > DEFAULT_BINS}


def _stratified(source: Source) -> Iterator[Iterator[Stratified]]:
    """Batches of features, each against one target after another."""
    [known] = source.conditioning
    strata = int(source.sizes[known])

    def within(tables: Tables) -> Stratified:
        cells = tables.cells
        if source.dropna is True:
            cells = cells.where(cells.table % strata != source.missing[known])
        return Stratified(Tables(cells, tables.count), strata)

    for _, tables in each_batch(source, source.targets.tolist(), within=known):
        yield map(within, tables)


def _added(stratified: Stratified, measure: Measure) -> Array:
    """The share of what the strata leave that the features remove; for information, the bits."""
    cells, strata = stratified.tables.cells, stratified.strata
    (feature, stratum), count = np.divmod(cells.table, strata), stratified.tables.count // strata
    cells = replace(cells, table=feature, row=cells.row * strata + stratum)
    # Both are measured on the feature's own rows, which differ under dropna=True.
    together, alone = (measure(Tables(each, count)) for each in (cells, cells.summed(row=stratum)))
    gain = np.maximum(together - alone, 0)
    if measure is mutual_info:
        return gain
    return ratio(gain, (1 - alone) * (1 - alone > LEAST_UNEXPLAINED), np.nan)
