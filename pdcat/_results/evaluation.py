"""Measure how a fit holds on new rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdcat._findings.catalogue import Kind
from pdcat._findings.log import record
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN, Array
from pdcat._levels.text import level_text
from pdcat._results.counting import NO_CLASS, Counted, Place, count_rows
from pdcat._results.tables import members_of
from pdcat._results.target import FittedTarget
from pdcat._stats.criteria import held_out_score, stability_index
from pdcat._stats.families import Family
from pdcat._stats.tables import Tables, ratio
from pdcat._stats.tally import Tally

SHIFT = 0.1  # the stability index that is usually taken for a real change
_COLUMNS = ["tau", "tau_held_out", "psi", "unseen", "target_psi", "tau_rebased"]


@dataclass(frozen=True, eq=False)
class Predictor:
    """Any fit that gives each row a line of a table of predictions."""

    place: Place  # a row with no line gets the overall shares
    shares: Array  # lines × classes
    groups: Array  # of each line; one past the last group for the lines of rows without one
    sizes: Array  # the weight of the fitted rows in each group
    overall: Tally  # their sums in each class
    classes: Array  # their codes in the target
    grouped_only: bool = False  # rows without a group are not measured
    # Where some fitted rows had no target: the weight of all the rows in each group, then in none.
    population: Array | None = None
    event: int = 1  # its place among two classes

    @classmethod
    def of_groups(
        cls, place: Place, shares: Array, fitted: Tally, *args: Any, **fields: Any
    ) -> Predictor:
        """For a fit whose first lines are its groups, given their (groups, classes) sums."""
        groups = np.minimum(np.arange(len(shares)), len(fitted.mass))
        overall = fitted.map(lambda values: values.sum(axis=0))
        return cls(place, shares, groups, fitted.weights.sum(axis=1), overall, *args, **fields)


def evaluate(
    predictors: Sequence[Predictor],
    books: Sequence[AnyCodebook],
    index: pd.Index,
    reading: FittedTarget,
    data: Any,
    target: Any = None,
    by: Any = None,
) -> pd.DataFrame:
    """Compare new rows with the fitted ones: a row for each predictor, in each block of `by`."""
    places = [predictor.place for predictor in predictors]
    counted, blocks = count_rows(places, books, reading, data, target, by)
    is_binary = any(reading.family.has_event(len(each.classes)) for each in predictors)
    columns = [*_COLUMNS, *["auc"] * is_binary, "tau_shifted"]
    measures = np.empty((len(blocks), len(predictors), len(columns)))
    for place, (predictor, rows) in enumerate(zip(predictors, counted, strict=True)):
        for block, cells in enumerate(members_of(rows.block, range(len(rows.block)), len(blocks))):
            found = _measures(predictor, rows.take(cells), reading.family)
            measures[block, place] = [found.get(name, np.nan) for name in columns]
    table = pd.DataFrame(measures.reshape(-1, len(columns)), columns=columns)
    is_unweighted = reading.survey and not any(rows.has_weights for rows in counted)
    if is_unweighted and (table[["psi", "target_psi"]] > SHIFT).any(axis=None):
        name = reading.weighting
        cure = "Fit with weights= naming a column" if name is None else f"Add {name!r} to them"
        record([Kind.UNWEIGHTED_ROWS(name, cure=cure)])
    if by is None:
        return table.set_axis(index)
    if predictors and len(predictors[0].classes) == 2:
        table.attrs["base_rate"] = _base_rates(predictors[0], counted[0], blocks, reading)
    return table.set_index(
        [blocks.repeat(len(index)), index[np.tile(range(len(index)), len(blocks))]]
    )


def _base_rates(
    predictor: Predictor, rows: Counted, blocks: pd.Index, reading: FittedTarget
) -> dict[str, Any]:
    """The overall rate or mean of the fit and of each block, as plain values for `plot.drift`."""
    rows, family = rows.take(np.isin(rows.code, predictor.classes)), reading.family
    cell = rows.columns(predictor.classes) * len(blocks) + rows.block
    mass = np.bincount(cell, rows.mass, 2 * len(blocks)).reshape(2, -1)
    label = reading.mean_name
    if family.has_classes:
        event = reading.target.levels[predictor.classes].tolist()[predictor.event]
        label = f"rate of {reading.name} = {level_text(event)}"
    means = family.mean(mass, predictor.event).tolist()
    return {
        "label": label,
        "fitted": float(family.mean(predictor.overall.mass, predictor.event)),
        "blocks": {str(b): m for b, m in zip(blocks, means, strict=True) if not np.isnan(m)},
    }


def _measures(predictor: Predictor, rows: Counted, family: Family) -> dict[str, Any]:
    """Those of the measures that one block of rows allows."""
    found = {"unseen": rows.tally.weights @ rows.is_new / rows.tally.weights.sum()}
    if predictor.grouped_only:
        rows = rows.take(rows.line != UNSEEN)
    labelled, then, groups = rows.code != NO_CLASS, predictor.population, len(predictor.sizes)
    if then is None or labelled.all():  # like is compared with like
        then = np.append(predictor.sizes, [0])
    group = np.where(rows.line == UNSEEN, groups, predictor.groups[rows.line])
    found["psi"] = stability_index(then, np.bincount(group, rows.tally.weights, groups + 1))
    if not labelled.any():
        return found

    # The arrays are classes × lines. A further class stands for any new ones.
    rows, group = rows.take(labelled), group[labelled]
    column, known = rows.columns(predictor.classes), len(predictor.classes)
    totals = np.pad(predictor.overall.mass, (0, int(column.max() == known)))
    lines, first, line = np.unique(rows.line, return_index=True, return_inverse=True)
    prior, shares = totals / totals.sum(), np.zeros((len(totals), len(lines)))
    shares[:known] = np.where(lines == UNSEEN, prior[:known, None], predictor.shares[lines].T)
    tally = rows.tally.sum_by(column * len(lines) + line, shares.size)
    tally = tally.map(lambda values: values.reshape(shares.shape))
    overall = tally.map(lambda values: values.sum(axis=1))
    own = overall.mass / overall.mass.sum()

    def saved(base: Array, predicted: Array) -> Array:
        saving = family.criterion.saving(base[:, None], predicted, tally.mass).sum()
        return held_out_score(saving, family.deviance(base, overall))

    found["tau_held_out"], found["tau_rebased"] = saved(prior, shares), saved(own, shares)
    found["tau_shifted"] = saved(own, family.shifted(shares, tally.mass))
    by_group = tally.sum_by(group[first], groups + 1)
    found["tau"] = family.measures["tau"](Tables.of_tally(by_group.map(np.transpose).at(None)))[0]
    found["target_psi"] = family.stability(predictor.overall, overall.mass)
    if family.has_event(known):
        found["auc"] = _auc(shares[1], tally.mass[:2])
    return found


def _auc(scores: Array, mass: Array) -> Array:
    """The chance that a row of the second class outscores one of the first, with ties as half.

    `scores` is (lines,), and `mass` is (2, lines).
    """
    rank = np.unique(scores.round(12), return_inverse=True)[1]
    first, second = (np.bincount(rank, own) for own in mass)
    return ratio(second @ (first.cumsum() - first / 2), first.sum() * second.sum(), np.nan)
