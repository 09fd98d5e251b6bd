"""Actual against expected on new rows: in bands of the prediction, or by a column."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdcat._errors import listing
from pdcat._findings.catalogue import Kind
from pdcat._findings.log import record
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array, combine
from pdcat._results.evaluation import Predictor
from pdcat._sources.dataset import Dataset
from pdcat._sources.fitted_target import FittedTarget
from pdcat._sources.new_rows import NO_CLASS, Placer, count_rows
from pdcat._stats.sampling import Design
from pdcat._stats.tables import Tables
from pdcat._stats.tally import Cells

BANDS, CONFIDENCE = 10, 0.95
HALF_HASH = 2**31  # a cluster is known by a hash, in two keys, so that no pass must list them


def calibration(
    predictor: Predictor,
    codebooks: list[AnyCodebook],
    reading: FittedTarget,
    data: Dataset,
    target: Any,
    by: Any,
) -> pd.DataFrame:
    """A row for each band or level. The predictor's `event` is the class that is counted."""
    family, place, named = reading.family, predictor.place, list(reading.clusters)
    absent = [name for name in named if name not in data.columns.tolist()]
    if is_clustered := bool(named) and not absent:
        place = partial(_with_clusters, place, named)
        codebooks = [*codebooks, *(Codebook(name, pd.Index([])) for name in named)]
    elif absent:
        cure = "Fit with clusters= naming a column" if None in absent else f"Add {listing(absent)}"
        record([Kind.UNCLUSTERED_ROWS(cure=cure)])
    [rows], levels = count_rows(
        [place], codebooks, reading, data, target, by, target_needed=True, cuts_by=True
    )
    rows = rows.take(rows.code != NO_CLASS)
    if rows.is_new.any():
        record([Kind.NEW_LEVELS_SCORED(rows=rows.rows @ rows.is_new)])
    shares = predictor.shares(rows.keys[:, : -2 if is_clustered else None])
    predicted, column = family.mean(shares.T), rows.code
    if family.has_classes:
        predicted = shares[:, predictor.event]
        column = (rows.code == predictor.classes[predictor.event]).astype(np.intp)
    line = _bands(predicted, rows.mass) if by is None else rows.period
    seen, line = np.unique(line, return_inverse=True)
    cells = Cells(rows.tally, 0 * line, line, column)
    tables = _by_cluster(cells, rows.keys[:, -2:]) if is_clustered else Tables(cells.summed(), 1)
    sums, mass = tables.in_two_columns()[0], tables.x.mass
    expected, actual = np.bincount(line, rows.mass * predicted) / mass, family.mean(sums.mass)
    columns = {"rows": np.rint(sums.rows.sum(axis=0)).astype(np.int64)}
    columns |= {"exposure": sums["exposure"].sum(axis=0)} if family.has_exposure else {}
    low, high = family.level_intervals(tables, CONFIDENCE)
    columns |= {"expected": expected, "actual": actual, "low": low, "high": high}
    columns["ratio"] = actual / np.where(expected == 0, np.nan, expected)
    if by is not None:
        return pd.DataFrame(columns, levels[seen])
    above = (actual * mass)[::-1].cumsum()[::-1]
    columns["captured"] = above / (np.nan if np.ptp(np.sign(actual)) > 1 else above[0] or np.nan)
    return pd.DataFrame(columns, pd.RangeIndex(1, len(seen) + 1, name="band"))


def _bands(predicted: Array, mass: Array) -> Array:
    """The band of each cell: the tenth of the mass in which the middle of its ties lies."""
    scale = np.abs(predicted).max() or 1
    rank = np.unique((predicted / scale).round(12), return_inverse=True)[1]
    ties = np.bincount(rank, mass)
    return (BANDS * (ties.cumsum() - ties / 2) / ties.sum()).round(9).astype(np.intp)[rank]


def _with_clusters(
    place: Placer, names: list[Hashable], frame: pd.DataFrame
) -> tuple[Array, Array]:
    keys, is_new = place(frame)
    if frame[names].isna().any(axis=None):
        raise ValueError(f"Some rows have no value for {listing(names)}. Fill it in, or drop them.")
    hashes = pd.util.hash_pandas_object(frame[names], index=False).to_numpy()
    halves = np.array(np.divmod(hashes // np.uint64(4), np.uint64(HALF_HASH)), np.int64)
    return np.column_stack([keys, *halves]), is_new


def _by_cluster(cells: Cells, hashes: Array) -> Tables:
    """One table that carries its clusters. Strata are left out, which errs on the safe side."""
    distinct, unit = combine(list(hashes.T))
    count, names = len(distinct), pd.Index([None])
    design = Design(
        0, True, np.zeros(count, np.intp), np.array([max(count, 2)]), names, np.ones(count, bool)
    )
    return Tables.by_unit(cells.summed(column=2 * unit + cells.column), 1, 2, design)
