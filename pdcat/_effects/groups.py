"""Merge each column's levels, so that the groups' scores stay close to the reference model's."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdcat._effects.model import Column, Quadratic
from pdcat._levels.codes import Array
from pdcat._merging.constraints import Limits
from pdcat._merging.engine import best_cuts, best_shape, least_penalised
from pdcat._merging.table import renumber
from pdcat._stats.families import CLASSES
from pdcat._stats.inference import ROUNDING
from pdcat._stats.tally import Tally

# A group's penalty is no less than the first share of what its column explains, and no more than
# the second share of what all the columns do.
LEAST_OF_COLUMN, MOST_OF_MODEL = 0.0005, 0.001


def merge_columns(loss: Quadratic, reference: Array) -> list[Array]:
    """The groups of each column in turn, which make up for the rounding of the columns before."""
    most, found = MOST_OF_MODEL * loss.spread(reference), []
    residuals = np.zeros(len(reference))
    for place, column in enumerate(loss.model.columns):
        span, dispersion = loss.model.terms.spans[place], loss.dispersions(place)[0]
        # The prior's one row places a level that a fold lacks, which rounding would do otherwise.
        weights = loss.weights[span] + loss.unit_information[span]
        effects = reference[span] + residuals[span] / weights
        explained = float(weights @ (effects - np.average(effects, weights=weights)) ** 2)
        # A normal prior never makes unordered levels equal, so their groups pay Schwarz's log n.
        cost = dispersion * (1 if column.table.ordered else max(np.log(loss.model.rows), 1))
        penalty = min(max(cost, LEAST_OF_COLUMN * explained), most)
        found.append(groups := merge_effects(column, effects, weights, penalty, dispersion))
        residuals += loss.hessian[span].T @ (reference[span] - _rounded(effects, weights, groups))
    return found


def merge_effects(
    column: Column, effects: Array, weights: Array, penalty: float, dispersion: float
) -> Array:
    """The groups within the limits of least Σ weight (effect - its group's)² + penalty × groups.

    The engine takes the effects as the shares of a second class. Under ``trend="auto"``, a turn
    must clearly gain.
    """
    free, limits = np.flatnonzero(~column.apart), column.limits
    groups = np.where(column.apart, 1 + np.arange(len(effects)) + len(effects), 0)
    effects, weights = effects[free], weights[free]
    if len(free) < 2 or not np.ptp(effects):
        return renumber(groups)
    shares, table = (effects - effects.min()) / np.ptp(effects), column.table.take(free)
    mass = np.column_stack([1 - shares, shares]) * weights[:, None] / weights.mean()
    tally = Tally(mass=mass, squares=mass, rows=table.rows)
    table = replace(table, tally=tally, family=CLASSES)
    penalty += ROUNDING * np.ptp(effects) ** 2 * weights.sum()

    def loss(cut: Array) -> float:
        error = weights @ (effects - _rounded(effects, weights, cut)) ** 2
        return np.inf if column.forced and not cut.any() else float(error)

    def best_cut(shape: Limits) -> Array:
        return least_penalised(best_cuts(table, shape), loss, penalty, len(free))

    groups[free] = best_shape(
        best_cut, limits, lambda cut: loss(cut) + penalty * cut.max(), dispersion
    )
    return renumber(groups)


def _rounded(effects: Array, weights: Array, groups: Array) -> Array:
    """The weighted mean effect of each level's group."""
    return (np.bincount(groups, weights * effects) / np.bincount(groups, weights))[groups]
