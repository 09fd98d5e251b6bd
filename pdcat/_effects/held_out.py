"""Cross-validate an additive model without fitting it to the rows again."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from pdcat._effects.derivatives import Losses
from pdcat._effects.model import Quadratic, solve
from pdcat._effects.projection import merge_columns, within_trends
from pdcat._effects.reference import Posterior
from pdcat._levels.codes import Array
from pdcat._sources.source import Folds, Sums, added
from pdcat._stats.criteria import held_out_score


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
    link = model.source.family.link
    if link.logarithmic:  # without a strong column the quadratic is far off, and so the intercept
        predicted = added(model.add_up(Losses, effects, folds=folds))["predicted"]
        effects[:, 0] += link.score(model.mean) - link.score(predicted / model.mass[0])
    losses = added(model.add_up(Losses, effects, folds=folds))["loss"]
    whole, without, null = losses[0], losses[1:-1], losses[-1]
    return float(held_out_score(null - whole, null)), held_out_score(without - whole, null)


def _refitted(loss: Quadratic, *, merge: bool, shrink: bool) -> Array:
    """The levels' effects with all the columns, without each, and with none: (terms, models).

    With C = H⁻¹, the effects without the terms j are β - C₍·ⱼ₎ C₍ⱼⱼ₎⁻¹ βⱼ.
    """
    model, reference = loss.model, Posterior(loss).effects
    groups = (merge_columns if merge else within_trends)(loss, reference)
    terms, members = model.terms.grouped(groups)
    hessian = (members.T @ loss.hessian @ members).toarray()
    right = members.T @ (loss.hessian @ reference if shrink else loss.gradient_at(0 * reference))
    is_free = np.ones(len(terms), bool)  # each column's largest group is the base of the others
    is_free[[span.start + hessian.diagonal()[span].argmax() for span in terms.spans]] = False
    free, inverse = np.ix_(is_free, is_free), np.zeros_like(hessian)
    inverse[free] = solve(hessian[free], np.eye(is_free.sum()))
    effects = [whole := inverse @ right]
    for span in terms.spans:
        own = span.start + np.flatnonzero(is_free[span])
        effects.append(whole - inverse[:, own] @ np.linalg.solve(inverse[own][:, own], whole[own]))
    effects.append(np.append(right[0] / hessian[0, 0], np.zeros(len(terms) - 1)))
    return members @ np.column_stack(effects)
