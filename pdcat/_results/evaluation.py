"""Measure fitted groups on new rows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdcat._errors import listing
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN, Array
from pdcat._levels.state import State, codebook_from, codebook_state
from pdcat._merging.settings import PRIOR_ROWS
from pdcat._results.merged_feature import MergedFeature
from pdcat._results.recoder import recode
from pdcat._sources.dispatch import attach, map_rows, open_source
from pdcat._sources.request import Given, Options, columns_of, locate, read_targets
from pdcat._sources.source import Cells, Context
from pdcat._stats.criteria import BRIER, held_out_score
from pdcat._stats.measures import tau
from pdcat._stats.shrinkage import shrink
from pdcat._stats.tables import Tables

# Columns of the coded frame; the features' are numbered from 0.
_CLASS, _WEIGHT = "class", "weight"
_NO_CLASS = -2


@dataclass(frozen=True, eq=False)
class FittedTarget:
    """How the fit read its target and weighed its rows, to read new rows the same way."""

    target: AnyCodebook
    weighting: Hashable | None
    survey: bool
    missing_is_class: bool

    def options(self, weighting: Hashable | None) -> Options:
        """The options that read a column as the fit read its counts or weights."""
        counts, weights = (None, weighting) if self.survey else (weighting, None)
        return Options(counts, weights, dropna=False, bins=None)

    def state(self) -> State:
        """The reading as plain values."""
        return {
            "target": codebook_state(self.target),
            "weighting": self.weighting,
            "survey": self.survey,
            "missing_is_class": self.missing_is_class,
        }

    @classmethod
    def from_state(cls, state: State) -> FittedTarget:
        """Undo `state`."""
        return cls(**state | {"target": codebook_from(state["target"])})


def evaluate(
    features: Sequence[MergedFeature], reading: FittedTarget, data: Any, target: Any
) -> list[dict[str, float]]:
    """Recode the rows, count them once, and compare the counts with the fit's."""
    data, target = attach(data, target, "target")
    targets = read_targets(target, getattr(data, "index", None), "target")
    parts = len(reading.target.parts)
    if targets and [len(columns_of(each)) for each in targets] != [parts]:
        shape = "one column" if parts == 1 else f"a joint of {parts} columns"
        raise ValueError(f"target must be {shape}, as {reading.target.name!r} was in the fit.")
    coded = map_rows(data, partial(_coded, features, reading, targets))
    weighting = _WEIGHT if _WEIGHT in coded.columns else None
    source = open_source(coded, list(range(len(features))), _CLASS, reading.options(weighting))
    cells = source.count_once(source.features, Context(source.target))
    class_codes = source.codebook(source.target).levels.to_numpy()[cells.column]
    results = []
    for place, feature in enumerate(features):
        own = cells.table == place
        group, is_new = np.divmod(source.codebook(place).levels.to_numpy()[cells.row[own]], 2)
        counted = Cells(cells.layers[:, own], np.zeros_like(group), group, class_codes[own])
        taus = _taus(feature, reading, counted.where(counted.column != _NO_CLASS))
        unseen = counted.mass @ is_new / counted.mass.sum()
        results.append(taus | {"psi": _stability(feature, counted), "unseen": unseen})
    return results


def _coded(
    features: Sequence[MergedFeature],
    reading: FittedTarget,
    targets: list[Any],
    frame: pd.DataFrame,
) -> pd.DataFrame:
    """Each feature as twice its group, counted from 1, plus whether its level is new."""
    columns: dict[Hashable, Any] = {}
    for place, feature in enumerate(features):
        [recoded] = recode([feature.stage], frame)
        columns[place] = 2 * (recoded.groups.astype(np.int32) + 1) + recoded.is_new
    columns[_CLASS] = _classes(reading, targets, frame)
    if reading.weighting is not None and reading.weighting in frame.columns:
        name = reading.weighting
        columns[_WEIGHT] = reading.options(name).read_weighting(frame[name], name)
    return pd.DataFrame(columns)


def _classes(reading: FittedTarget, targets: list[Any], frame: pd.DataFrame) -> Array:
    """The fit's code for each row's class: UNSEEN for a new class, or _NO_CLASS."""
    book = reading.target
    labels = [part.name for part in book.parts]
    if not targets and not all(label in frame.columns for label in labels):
        return np.full(len(frame), _NO_CLASS)
    columns = [
        column.read(frame)
        if isinstance(column, Given)
        else frame.iloc[:, locate(frame.columns, [column])[0]]
        for column in (columns_of(targets[0]) if targets else labels)
    ]
    codes = book.encode(dict(zip(labels, columns, strict=True)).__getitem__).astype(np.int64)
    for column in () if reading.missing_is_class else columns:
        codes[column.isna().to_numpy(bool)] = _NO_CLASS
    return codes


def _taus(feature: MergedFeature, reading: FittedTarget, cells: Cells) -> dict[str, float]:
    """Tau of the groups on the new rows, and of the fitted shares. Row 0 is no group."""
    if feature.skip_gaps:
        cells = cells.where(cells.row > 0)
    if not len(cells.row):
        return {"tau": np.nan, "tau_held_out": np.nan}
    if (cells.column == UNSEEN).all():
        raise ValueError(
            f"The target has none of the classes that {reading.target.name!r} had in the fit: "
            f"{listing(reading.target.levels[feature.table.classes])}. Code it the same way."
        )
    prior = feature.table.prior[:, None]
    shares = np.hstack([prior, shrink(feature.merged.mass.T, prior, PRIOR_ROWS)])
    shares = np.pad(shares, ((0, 1), (0, 0)))  # a last class for the new ones
    place = np.full(len(reading.target) + 1, len(prior))
    place[feature.table.classes] = np.arange(len(prior))
    column = place[cells.column]
    counts = np.zeros(shares.shape)
    np.add.at(counts, (column, cells.row), cells.mass)
    saved = BRIER.saving(shares[:, :1], shares, counts)
    baseline = BRIER.error(shares[:, :1], counts)
    return {
        "tau": tau(Tables.of_array(counts.T[None]))[0],
        "tau_held_out": float(held_out_score(saved.sum(), baseline.sum())),
    }


def _stability(feature: MergedFeature, cells: Cells) -> float:
    """The population stability index; half a row stands in for an empty group."""
    if feature.skip_gaps:
        cells = cells.where(cells.row > 0)
    then = np.append(0, feature.merged.mass.sum(axis=1))
    now = np.bincount(cells.row, cells.mass, len(then))
    used = (then > 0) | (now > 0)
    then, now = (np.where(v > 0, v, 0.5)[used] / max(v.sum(), 0.5) for v in (then, now))
    return float((now - then) @ np.log(now / then))
