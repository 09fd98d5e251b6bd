"""From the reference model to groups of levels, with their effects and standard errors."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pdcat._effects.derivatives import ExactDerivatives, Total
from pdcat._effects.model import JITTER, Column, Model, Quadratic, solve
from pdcat._levels.codes import Array
from pdcat._merging.constraints import Limits
from pdcat._merging.count_table import renumber
from pdcat._merging.engine import best_cuts, best_shape, least_penalised
from pdcat._progress import counted
from pdcat._stats.families import CLASSES
from pdcat._stats.inference import ROUNDING
from pdcat._stats.tally import Tally, sum_by

# A group's penalty is no less than the first share of what its column explains, and no more than
# the second share of what all the columns do.
LEAST_OF_COLUMN, MOST_OF_MODEL = 0.0005, 0.001

MOST_STEPS = 20
LAST_STEP = 1e-3  # Newton's method leaves an error of about the square of this


def merge_columns(loss: Quadratic, reference: Array) -> list[Array]:
    """The groups of each column in turn, which make up for the rounding of the columns before."""
    most, found, terms = MOST_OF_MODEL * loss.spread(reference), [], loss.model.terms
    residuals = np.zeros(len(reference))
    # The prior's one row places a level that a fold lacks, which rounding would do otherwise.
    information = loss.weights + loss.unit_information
    for position, (column, span) in enumerate(zip(loss.model.columns, terms.spans, strict=True)):
        counted()
        weights, dispersion = terms.by_score(information, span), loss.dispersions(position)[0]
        effects = terms.by_score(reference, span) + terms.by_score(residuals, span) / weights
        explained = _rounding_error(effects, weights, np.zeros(len(column.table), np.intp))
        # A normal prior never makes unordered levels equal, so their groups pay Schwarz's log n.
        cost = dispersion * (1 if column.table.ordered else max(np.log(loss.model.rows), 1))
        # Of many classes, a group has a free effect for each that a row or more leaves in doubt.
        parameters = max(np.minimum(weights, 1).sum(axis=0).mean() - 1, 1)
        cost += dispersion * (parameters - 1)
        penalty = min(max(cost, LEAST_OF_COLUMN * explained), most * parameters)
        found.append(groups := merge_effects(column, effects, weights, penalty, dispersion))
        rounded = _rounded(effects, weights, groups).ravel()
        residuals += loss.times(span, reference[span] - rounded)
    return found


def merge_effects(
    column: Column, effects: Array, weights: Array, penalty: float, dispersion: float
) -> Array:
    """The groups within the limits of least Σ weight (effect - its group's)² + penalty × groups.

    `effects` and `weights` are (scores, levels). The engine takes each score's effects as the
    shares of two classes, scaled by its weight. Under ``trend="auto"``, a turn must clearly gain.
    """
    free, limits, count = np.flatnonzero(~column.is_special), column.limits, len(column.table)
    groups = np.where(column.is_special, 1 + np.arange(count) + count, 0)
    effects, weights = effects[:, free], weights[:, free]
    if len(free) < 2 or not np.ptp(effects, axis=1).any():
        return renumber(groups)
    points = (effects.T - effects.min(axis=1)) * np.sqrt(weights.sum(axis=1))
    shares, sizes, table = points / points.max(), weights.sum(axis=0), column.table.take(free)
    mass = np.hstack([1 - shares, shares]) * sizes[:, None] / sizes.mean()
    rows = np.hstack([table.rows, 0 * table.rows])[:, : mass.shape[1]]
    tally = Tally(mass=mass, squares=mass, rows=rows)
    table = replace(table, tally=tally, classes=np.arange(mass.shape[1]), family=CLASSES)
    penalty += ROUNDING * np.ptp(effects) ** 2 * weights.sum()

    def loss(cut: Array) -> float:
        return np.inf if column.forced and not cut.any() else _rounding_error(effects, weights, cut)

    def best_cut(shape: Limits) -> Array:
        return least_penalised(best_cuts(table, shape), loss, penalty, len(free))

    groups[free] = best_shape(
        best_cut, limits, lambda cut: loss(cut) + penalty * cut.max(), dispersion
    )
    return renumber(groups)


def _rounded(effects: Array, weights: Array, groups: Array) -> Array:
    """The weighted mean effect of each level's group: (scores, levels)."""
    totals, sizes = sum_by(groups, np.array([weights * effects, weights]), groups.max() + 1)
    return (totals / sizes)[:, groups]


def _rounding_error(effects: Array, weights: Array, groups: Array) -> float:
    return float(np.vdot(weights, (effects - _rounded(effects, weights, groups)) ** 2))


class Projection(NamedTuple):
    """A model of groups, with its effects."""

    model: Model
    effects: Array
    unshrunk: Array  # one Newton step from them toward the maximum of the likelihood
    converged: bool


def project(model: Model, effects: Array, residuals: Array) -> Projection:
    """Find the effects that leave each group these summed `residuals`, by Newton's method.

    With none left, they maximise the likelihood. With those of the reference model, they minimise
    the Kullback-Leibler divergence from it (Goutis and Robert 1998), and so inherit its shrinkage.
    Groups whose effects then break a trend are joined.
    """
    for _ in range(MOST_STEPS):
        loss = model.expand(effects, kind=ExactDerivatives)
        right = np.column_stack([loss.gradient - residuals, loss.gradient])
        effects, unshrunk = map(loss.step_to, loss.at + solve(loss.hessian.toarray(), right).T)
        if converged := bool(np.abs(effects - loss.at).max() < LAST_STEP):
            break
    joined, members = model.grouped(within_trends(loss, effects))
    if len(joined.terms) == len(model.terms):
        return Projection(model, effects, unshrunk, converged)
    start = members.T @ (loss.weights * effects) / (members.T @ loss.weights)
    return project(joined, start, members.T @ residuals)


def balanced(model: Model, effects: Array) -> Array:
    """The effects, with the intercept at which the predictions add up to the actual total."""
    effects, own = effects.copy(), model.terms.intercepts
    for _ in range(MOST_STEPS):
        [sums] = model.add_up(Total, effects)
        slope = sums["slope"] + JITTER * np.diag(model.unit_information[own])  # if all is certain
        effects[own] += (step := model.link.damped(solve(slope, sums["residual"])))
        if np.abs(step).max() < LAST_STEP**2:
            break
    return effects


def within_trends(loss: Quadratic, effects: Array) -> list[Array]:
    """The groups of each column that join just the levels whose effects break its trend."""
    return [
        merge_effects(column, effects[None, span], loss.weights[None, span], 0, loss.dispersion)
        if column.limits.trend
        else np.arange(len(column.table))
        for column, span in zip(loss.model.columns, loss.model.terms.spans, strict=True)
    ]
