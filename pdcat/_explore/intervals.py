"""Estimates with their errors and intervals, for all the rows or within groups of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdcat._errors import check_choice, check_number
from pdcat._explore.ordinal import only_ordered, orderings, refusals, scale_lengths, with_order
from pdcat._findings.log import record
from pdcat._levels.codes import Array
from pdcat._sources.batches import each_batch
from pdcat._sources.source import Source
from pdcat._stats.association import ORDINAL
from pdcat._stats.bounds import noncentral_interval, student
from pdcat._stats.design_effects import as_weighted, effective_clusters
from pdcat._stats.inference import WITH_ERRORS, linearised_error
from pdcat._stats.tables import Tables, ratio

WITH_INTERVALS = (*WITH_ERRORS, *ORDINAL)
MOST_COMPARED_GROUPS = 1_000
COLUMNS = ("estimate", "se", "low", "high")


def check_confidence(confidence: Any) -> None:
    """Refuse anything but a number strictly between 0 and 1."""
    if confidence is None or confidence in (0, 1):
        raise ValueError(f"confidence must lie between 0 and 1, as 0.95; got {confidence!r}.")
    check_number("confidence", confidence, most=1)


def read_measures(measures: Any) -> list[str] | None:
    """One name or several, of measures that have an error; or None, for the usual ones."""
    if measures is None:
        return None
    names = list(measures) if pd.api.types.is_list_like(measures) else [measures]
    for name in names or [measures]:
        check_choice("Each of measures", name, WITH_INTERVALS)
    return list(dict.fromkeys(names))


def inference(
    source: Source, measures: Sequence[str] | None, confidence: float, *, named: bool
) -> pd.DataFrame:
    """A row for each feature and measure. `named` says that the caller chose the features."""
    measures = measures or [name for name in WITH_ERRORS if name in source.family.measures]
    for name in measures:
        _check_measure(source, name)
    is_ordinal = np.isin(measures, ORDINAL)
    applies = np.ones((len(source.features), len(measures)), bool)
    if is_ordinal.any():
        with_order(source, source.targets, named=True)
        applies[:, is_ordinal] = with_order(source, source.features, named=named)[:, None]
        record(refusals(source, np.append(source.features, source.targets)))
    blocks = [
        np.stack(
            [_estimates(source, batch, tables, name, confidence) for name in measures], axis=-1
        )
        for batch, [tables] in each_batch(source, [source.target], by_unit=True)
    ]
    _, *columns = np.concatenate(blocks, axis=1)[:, applies]
    feature, measure = np.nonzero(applies)
    index = pd.MultiIndex(
        [source.feature_names, measures], [feature, measure], names=["feature", "measure"]
    )
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)), index)


def compare(source: Source, measure: str, confidence: float, *, named: bool) -> pd.DataFrame:
    """A row for each feature within each level of the variable that the source has beside them."""
    _check_measure(source, measure)
    [by] = source.conditioning
    codebook, groups = source.codebook(by), int(source.sizes[by])
    if groups > MOST_COMPARED_GROUPS:
        raise ValueError(
            f"by={codebook.name!r} has {groups:,} values, and compare takes up to "
            f"{MOST_COMPARED_GROUPS:,}. Pool them, or cut them with bins=."
        )
    if measure in ORDINAL:
        source = only_ordered(source, named_features=named, named_targets=True)
    blocks = [
        _estimates(source, batch.repeat(groups), tables, measure, confidence)
        for batch, [tables] in each_batch(source, [source.target], by_unit=True, within=by)
    ]
    found = np.hstack(blocks).reshape(1 + len(COLUMNS), -1, groups)
    shown = found[0].any(axis=0)
    if source.dropna is True:
        shown &= np.arange(groups) != source.missing[by]
    rows, *columns = (values[:, shown].ravel() for values in found)
    values = codebook.levels[shown].to_flat_index()
    feature, value = np.divmod(np.arange(len(rows)), max(len(values), 1))
    index = pd.MultiIndex(
        [source.feature_names, values[values.notna()]],
        [feature, np.where(values.notna(), np.cumsum(values.notna()) - 1, -1)[value]],
        names=["feature", codebook.name],
        verify_integrity=False,  # pandas would take the levels 1 and True for one
    )
    named_columns = dict(zip(COLUMNS, columns, strict=True))
    return pd.DataFrame({"rows": np.rint(rows).astype(np.int64), **named_columns}, index)


def _check_measure(source: Source, measure: str) -> None:
    if measure != "tau":
        source.family.check_classes(f"The measure {measure!r}", 'Use "tau".')


def _estimates(
    source: Source, features: Array, tables: Tables, measure: str, confidence: float
) -> Array:
    """The rows that count, and then the COLUMNS, of each table."""
    rows, family = tables.cells.rows, source.family
    if measure in ORDINAL:
        [classes] = scale_lengths(source, source.targets)
        ordered = orderings(tables, scale_lengths(source, features), classes)
        estimate, rows = ordered.estimate(measure), rows * ordered.on_scale
        se = np.where(
            np.isnan(estimate), np.nan, linearised_error(tables, ordered.gradient(measure))
        )
    else:
        estimate, se = family.measures[measure](tables), family.standard_error(tables, measure)
        estimate, se = np.where(source.unmeasured[features], np.nan, [estimate, se])
    # An error of 0 means that the delta method has broken down, not that the estimate is certain.
    # Nor does the method hold where every row is a level, or the levels were chosen on these rows.
    holds = (se > 0) & (
        tables.x.observed < tables.sum_cells(rows) if measure not in ORDINAL else True
    )
    if source.merges:
        holds &= [not source.has_merged([source.codebook(feature)]) for feature in features]
    error = np.where(holds, se, np.nan)
    if measure in ORDINAL:
        z = student(confidence, source.freedom)
        bounds = np.clip([estimate - z * error, estimate + z * error], -1, 1)
        return np.array([tables.sum_cells(rows), estimate, se, *bounds])
    z = student(confidence, np.clip(effective_clusters(tables) - 1, 1, source.freedom))
    bias = family.bias(as_weighted(tables), measure)
    if measure == "lam":
        bounds = np.array([estimate - bias - z * error, estimate + z * error])
    else:
        # The bias is right to the first order in cells / rows, so the next order widens the bounds.
        doubt = bias * np.minimum(ratio(tables.filled, tables.sum_cells(rows)), 1)
        bounds = noncentral_interval(estimate, error, bias, z) + np.array([-doubt, doubt])
    return np.array([tables.sum_cells(rows), estimate, se, *bounds.clip(0, 1)])
