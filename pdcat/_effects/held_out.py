"""Cross-validate an additive model without fitting it to the rows again."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from pdcat._effects.derivatives import Losses
from pdcat._effects.model import Quadratic, solve
from pdcat._effects.projection import merge_columns, within_trends
from pdcat._effects.reference import Posterior, Reference, converged
from pdcat._levels.codes import Array
from pdcat._sources.source import Folds, Sums, added
from pdcat._stats.criteria import held_out_score

RELIABLE_LOSS = 0.04  # of tau; no smaller loss can be overstated by more than this
ROUGH_STEP = 0.05  # as the last step of a fit that need be right to about a hundredth of tau


def held_out_taus(
    loss: Quadratic,
    by_fold: Sequence[Sums],
    folds: Folds,
    variables: Collection[int],
    *,
    merge: bool,
    shrink: bool,
) -> tuple[float, Array]:
    """The held-out tau of some of a model's variables, and what is lost without each: two passes.

    `by_fold` holds each fold's part of the `loss`. The other folds' quadratic stands in for their
    loss, as in the one-step jackknife of Pregibon (1981), and on it the priors, the groups and the
    effects are all found again.
    """
    positions = [i for i, each in enumerate(loss.model.terms.variables) if each in variables]
    if not positions:
        return 0.0, np.zeros(0)
    model, terms = loss.model.take(positions)
    effects = np.zeros((len(by_fold), len(terms), len(positions) + 2))
    for fold, own in enumerate(effects):
        if others := added(sums for other, sums in enumerate(by_fold) if other != fold):
            training = Quadratic(loss.model, loss.at, **others).take(model, terms)
            own[:] = _refitted(training, merge=merge, shrink=shrink)
    link = model.link
    if link.logarithmic:  # without a strong column the quadratic is far off, and so the intercept
        predicted = added(model.add_up(Losses, effects, folds=folds))["predicted"]
        shift = link.score(model.mean[:, None]) - link.score(predicted / model.mass[0])
        effects[:, model.terms.intercepts] += shift
    losses = added(model.add_up(Losses, effects, folds=folds))["loss"]
    whole, without, null = losses[0], losses[1:-1], losses[-1]
    return float(held_out_score(null - whole, null)), held_out_score(without - whole, null)


def _refitted(loss: Quadratic, *, merge: bool, shrink: bool) -> Array:
    """The levels' effects with all the columns, without each, and with none: (terms, models)."""
    model, reference = loss.model, Posterior(loss).effects
    groups = (merge_columns if merge else within_trends)(loss, reference)
    terms, members = model.terms.grouped(groups)
    hessian = members.T @ loss.hessian @ members
    right = members.T @ (loss.hessian @ reference if shrink else loss.gradient_at(0 * reference))
    spans, effects = replace(terms, scores=1).spans, np.empty((len(terms), len(groups) + 2))
    for own in terms.positions:
        effects[own] = _without_each(hessian[own][:, own].toarray(), right[own], spans)
    return members @ effects


def _without_each(hessian: Array, right: Array, spans: list[slice]) -> Array:
    """Of one score. With C = H⁻¹, the effects without the terms j are β - C₍·ⱼ₎ C₍ⱼⱼ₎⁻¹ βⱼ."""
    is_free = np.ones(len(right), bool)  # each column's largest group is the base of the others
    is_free[[span.start + hessian.diagonal()[span].argmax() for span in spans]] = False
    free, inverse = np.ix_(is_free, is_free), np.zeros_like(hessian)
    inverse[free] = solve(hessian[free], np.eye(is_free.sum()))
    effects = [whole := inverse @ right]
    for span in spans:
        own = span.start + np.flatnonzero(is_free[span])
        effects.append(whole - inverse[:, own] @ np.linalg.solve(inverse[own][:, own], whole[own]))
    effects.append(np.append(right[0] / hessian[0, 0], np.zeros(len(right) - 1)))
    return np.column_stack(effects)


def refitted_losses(
    reference: Reference, null: Quadratic, variables: Sequence[int], lost: Array
) -> Array:
    """What the model of some variables loses without each, given what one Newton step says.

    Where that is much, the others may make up for more than one step shows. The reference model is
    then fitted again without the column, and both are judged by generalised cross-validation.
    `null` is the loss of all the offered columns near the overall mean.
    """
    model, doubtful = reference.model, np.flatnonzero(lost > RELIABLE_LOSS).tolist()
    if len(variables) < 2 or not doubtful:
        return lost
    effects, leverages = [model.null_effects, reference.effects], [0, reference.leverage]
    for place in doubtful:
        others = [v for v in model.terms.variables if v != variables[place]]
        offered = [*map(null.model.terms.variables.index, others)]
        fit = converged(null.take(*null.model.take(offered)), ROUGH_STEP)
        effects.append(np.zeros(len(model.terms)))
        effects[-1][model.terms.take([*map(model.terms.variables.index, others)])[1]] = fit.effects
        leverages.append(fit.leverage)
    losses = model.add_up(Losses, np.column_stack(effects)[None])[0]["loss"]
    none, whole, *without = losses / (1 - np.array(leverages)) ** 2
    refitted = lost.copy()
    refitted[doubtful] = np.clip((np.array(without) - whole) / none, 0, lost[doubtful])
    return refitted
