"""Measure how a fit holds on new rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdcat._findings.catalogue import Kind
from pdcat._findings.log import record
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN, Array, combine
from pdcat._levels.text import level_text
from pdcat._results.group_tables import members_of
from pdcat._sources.dataset import Dataset
from pdcat._sources.fitted_target import FittedTarget
from pdcat._sources.new_rows import NO_CLASS, Counted, Placer, count_rows
from pdcat._stats.criteria import held_out_score, stability_index
from pdcat._stats.families import Family
from pdcat._stats.tables import Tables, ratio
from pdcat._stats.tally import Tally

SHIFT = 0.1  # the stability index that is usually taken for a real change
_COLUMNS = ["tau", "tau_held_out", "psi", "unseen", "target_psi", "tau_rebased"]


@dataclass(frozen=True, eq=False)
class Predictor:
    """How a fit scores rows, and what it knows of the rows that it was fitted on."""

    place: Placer
    shares: Callable[[Array], Array]  # from (rows, k) keys to (rows, classes)
    groups: Callable[[Array], Array]  # from the same to each row's group, or one past the last
    sizes: Array  # the weight of the fitted rows in each group
    overall: Tally  # their sums in each class
    classes: Array  # their codes in the target
    grouped_only: bool = False  # rows without a group are not measured
    # Where some fitted rows had no target: the weight of all the rows in each group, then in none.
    population: Array | None = None
    event: int = 1  # its place among two classes

    @classmethod
    def of_groups(
        cls, place: Placer, shares: Array, fitted: Tally, classes: Array, **fields: Any
    ) -> Predictor:
        """For a fit whose key is a row of `shares`: first its groups, with (groups, classes) sums.

        A row whose key is UNSEEN gets the overall shares.
        """
        overall, count = fitted.map(lambda values: values.sum(axis=0)), len(fitted.mass)
        shares = np.vstack([shares, overall.mass / overall.mass.sum()])
        groups = np.minimum(np.arange(len(shares)), count)
        return cls(
            place,
            lambda keys: shares[keys[:, 0]],
            lambda keys: groups[keys[:, 0]],
            fitted.weights.sum(axis=1),
            overall,
            classes,
            **fields,
        )


def evaluate(
    predictors: Sequence[Predictor],
    codebooks: Sequence[AnyCodebook],
    index: pd.Index,
    reading: FittedTarget,
    data: Dataset,
    target: Any = None,
    by: Any = None,
) -> pd.DataFrame:
    """Compare new rows with the fitted ones: a row for each predictor, in each period of `by`."""
    placers = [predictor.place for predictor in predictors]
    counted, periods = count_rows(placers, codebooks, reading, data, target, by)
    is_binary = any(reading.family.has_event(len(each.classes)) for each in predictors)
    columns = [*_COLUMNS, *["auc"] * is_binary, "tau_shifted"]
    columns += ["actual_to_expected"] * any(len(each.classes) == 2 for each in predictors)
    columns += ["ks"] * is_binary
    measures = np.empty((len(periods), len(predictors), len(columns)))
    for place, (predictor, rows) in enumerate(zip(predictors, counted, strict=True)):
        for period, cells in enumerate(
            members_of(rows.period, range(len(rows.period)), len(periods))
        ):
            found = _measures(predictor, rows.take(cells), reading.family)
            measures[period, place] = [found.get(name, np.nan) for name in columns]
    table = pd.DataFrame(measures.reshape(-1, len(columns)), columns=columns)
    is_unweighted = reading.survey and not any(rows.has_weights for rows in counted)
    if is_unweighted and (table[["psi", "target_psi"]] > SHIFT).any(axis=None):
        name = reading.weighting
        cure = "Fit with weights= naming a column" if name is None else f"Add {name!r} to them"
        record([Kind.UNWEIGHTED_ROWS(name, cure=cure)])
    if by is None:
        return table.set_axis(index)
    if predictors and len(predictors[0].classes) == 2:
        table.attrs["base_rate"] = _base_rates(predictors[0], counted[0], periods, reading)
    return table.set_index(
        [periods.repeat(len(index)), index[np.tile(range(len(index)), len(periods))]]
    )


def _base_rates(
    predictor: Predictor, rows: Counted, periods: pd.Index, reading: FittedTarget
) -> dict[str, Any]:
    """The overall rate or mean of the fit and of each period, as plain values for `plot.drift`."""
    rows, family = rows.take(np.isin(rows.code, predictor.classes)), reading.family
    cell = rows.columns(predictor.classes) * len(periods) + rows.period
    mass = np.bincount(cell, rows.mass, 2 * len(periods)).reshape(2, -1)
    label = reading.mean_name
    if family.has_classes:
        event = reading.target.levels[predictor.classes].tolist()[predictor.event]
        label = f"rate of {reading.name} = {level_text(event)}"
    means = family.mean(mass, predictor.event).tolist()
    return {
        "label": label,
        "fitted": float(family.mean(predictor.overall.mass, predictor.event)),
        "blocks": {str(b): m for b, m in zip(periods, means, strict=True) if not np.isnan(m)},
    }


def _measures(predictor: Predictor, rows: Counted, family: Family) -> dict[str, Any]:
    """Those of the measures that the rows of one period allow."""
    found = {"unseen": rows.tally.weights @ rows.is_new / rows.tally.weights.sum()}
    if predictor.grouped_only:
        rows = rows.take(rows.group != UNSEEN)
    labelled, then, groups = rows.code != NO_CLASS, predictor.population, len(predictor.sizes)
    if then is None or labelled.all():  # like is compared with like
        then = np.append(predictor.sizes, [0])
    group = predictor.groups(rows.keys)
    found["psi"] = stability_index(then, np.bincount(group, rows.tally.weights, groups + 1))
    if not labelled.any():
        return found

    # The arrays are classes × distinct keys. A further class stands for any new ones.
    rows = rows.take(labelled)
    column, known = rows.columns(predictor.classes), len(predictor.classes)
    totals = np.pad(predictor.overall.mass, (0, int(column.max() == known)))
    keys, key = combine(list(rows.keys.T))
    prior, shares = totals / totals.sum(), np.zeros((len(totals), len(keys)))
    shares[:known] = predictor.shares(keys).T
    tally = rows.tally.sum_by(column * len(keys) + key, shares.size)
    tally = tally.map(lambda values: values.reshape(shares.shape))
    overall = tally.map(lambda values: values.sum(axis=1))
    own = overall.mass / overall.mass.sum()

    def saved(base: Array, predicted: Array) -> Array:
        saving = family.criterion.saving(base[:, None], predicted, tally.mass).sum()
        return held_out_score(saving, family.deviance(base, overall))

    found["tau_held_out"], found["tau_rebased"] = saved(prior, shares), saved(own, shares)
    found["tau_shifted"] = saved(own, family.shifted(shares, tally.mass))
    by_group = tally.sum_by(predictor.groups(keys), groups + 1)
    found["tau"] = family.measures["tau"](Tables.of_tally(by_group.map(np.transpose).at(None)))[0]
    found["target_psi"] = family.stability(predictor.overall, overall.mass)
    if known == 2:
        actual, expected = (
            family.mean(np.array([m.sum() - m[predictor.event], m[predictor.event]]))
            for m in (overall.mass, shares @ tally.mass.sum(axis=0))
        )
        found["actual_to_expected"] = actual / expected if expected else np.nan
    if family.has_event(known):
        found["auc"], found["ks"] = _separation(shares[1], tally.mass[:2])
    return found


def _separation(scores: Array, mass: Array) -> tuple[Array, Array]:
    """The AUC, and Kolmogorov and Smirnov's statistic, of (lines,) scores and (2, lines) masses.

    The first is the chance that a row of the second class outscores one of the first, with ties as
    half. The second is the largest gap between the two classes' distribution functions.
    """
    rank = np.unique(scores.round(12), return_inverse=True)[1]
    first, second = (ratio(np.bincount(rank, own), own.sum(), np.nan) for own in mass)
    return second @ (first.cumsum() - first / 2), np.abs((first - second).cumsum()).max()
