"""Empirical-Bayes posterior means of levels, from their observed means and sampling variances.

In both models, level i has an observed mean yᵢ ~ N(θᵢ, vᵢ), and the prior of the true means θ has
one variance A, which is estimated from the data. A mean may be a vector, such as class shares.
Then vᵢ and A are summed over its columns, and every column is smoothed alike.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pdcat._levels.codes import Array

REWEIGHTINGS = 4  # EM steps toward Cauchy increments; fewer leave a sharp step blurred


def exchangeable_means(means: Array, variances: Array, covariate: Array) -> tuple[Array, float]:
    """The posterior means of unordered levels, and A, under θᵢ ~ N(μᵢ, A) (Fay and Herriot 1979).

    The posterior mean is μᵢ + bᵢ (yᵢ - μᵢ), with bᵢ = A / (A + vᵢ), and μ is the least-squares
    line in the covariate, weighted by 1 / v. A minimises Stein's unbiased estimate of the risk,
    Σ (1 - bᵢ)² |yᵢ - μᵢ|² / vᵢ + 2 bᵢ (Xie, Kou and Brown 2012).

    `means` and the result are (levels, columns). `variances` and `covariate` are (levels,).
    """
    design = np.column_stack([np.ones(len(means)), covariate])
    errors = np.sqrt(variances)[:, None]
    line = design @ np.linalg.lstsq(design / errors, means / errors, rcond=None)[0]
    line = line.clip(means.min(axis=0), means.max(axis=0))
    chi_squares = ((means - line) ** 2).sum(axis=1) / variances

    def risk(prior_variance: float) -> float:
        weights = prior_variance / (prior_variance + variances)
        return float(((1 - weights) ** 2 * chi_squares + 2 * weights).sum())

    prior_variance = minimise(risk, 1 / (1 / variances).sum(), spread(means, variances))
    weights = prior_variance / (prior_variance + variances)
    return line + weights[:, None] * (means - line), prior_variance


class Walk(NamedTuple):
    """A random walk that was fitted to some means.

    The last two are those of normal increments, and their difference is twice the log of the
    marginal likelihood's ratio to that of equal levels.
    """

    means: Array  # the posterior ones
    increments: Array  # the prior variance of each
    fit: float  # what the walk takes from the penalised sum of squares
    complexity: float  # log det(I + prior variance / sampling variance)


def random_walk(means: Array, variances: Array, gaps: Array) -> Walk:
    """The posterior means of ordered levels, under a random walk with Cauchy increments.

    With normal increments θᵢ₊₁ - θᵢ ~ N(0, A gᵢ) this is the local level model (Durbin and Koopman
    2012, chapter 2). Cauchy increments let the means jump as well as drift. They are normal ones
    with a scale each, and an EM step sets that to (gᵢ + E|θᵢ₊₁ - θᵢ|² / A) / 2, where gᵢ is the
    gap (Lange, Little and Taylor 1989).

    `means` is (levels, columns), `variances` (levels,) and `gaps` (levels - 1,).
    """
    if len(means) < 2:
        return Walk(means, gaps, 0, 0)
    centre = np.average(means, axis=0, weights=1 / variances)
    gaps = gaps / gaps.mean()
    walk = normal = _local_level(means - centre, variances, gaps)
    scales = gaps
    for _ in range(REWEIGHTINGS):
        squares = (np.diff(walk.means, axis=0) ** 2).sum(axis=1)
        squares += _posterior_increments(variances, walk.increments)
        scales = (gaps + squares * scales / walk.increments) / 2
        walk = _local_level(means - centre, variances, scales)
    return normal._replace(means=centre + walk.means, increments=walk.increments)


def _local_level(means: Array, variances: Array, scales: Array) -> Walk:
    """The walk of normal increments with the variances A scales, for centred means.

    With D the first differences, the posterior means θ have the tridiagonal precision
    Q = diag(1 / v) + Dᵀ diag(1 / (A scales)) D, and Q θ = y / v. A maximises the marginal
    likelihood.
    """
    from scipy.linalg.lapack import dptsv

    precisions = 1 / variances
    weighted, null = means * precisions[:, None], np.log(precisions.sum())

    def walk(prior_variance: float) -> Walk:
        ties = 1 / (prior_variance * scales)
        pivots, _, posterior, _ = dptsv(_diagonal(precisions, ties), -ties, weighted)
        complexity = np.log(pivots).sum() - np.log(ties).sum() - null
        return Walk(posterior, 1 / ties, (weighted * posterior).sum(), complexity)

    def deviance(prior_variance: float) -> float:
        fitted = walk(prior_variance)
        return fitted.complexity - fitted.fit

    least = 1 / (precisions.sum() * scales.sum())
    return walk(minimise(deviance, least, spread(means, variances) / scales.min()))


def _posterior_increments(variances: Array, increments: Array) -> Array:
    """The posterior variance of each increment, from what the levels on either side know."""
    from scipy.linalg.lapack import dpttrf

    ties = 1 / increments
    diagonal = _diagonal(1 / variances, ties)
    left = dpttrf(diagonal, -ties)[0][:-1] - ties
    right = dpttrf(diagonal[::-1], -ties[::-1])[0][-2::-1] - ties
    return 1 / (ties + left * right / (left + right))


def _diagonal(precisions: Array, ties: Array) -> Array:
    diagonal = precisions.copy()
    diagonal[1:] += ties
    diagonal[:-1] += ties
    return diagonal


def spread(means: Array, variances: Array) -> float:
    """An upper bound for any variance between the levels."""
    return float((np.ptp(means, axis=0) ** 2).sum() + variances.max())


def minimise(function: Callable[[float], float], low: float, high: float) -> float:
    """The best prior variance, to about 1%.

    Both models search from the A at which the levels differ as much as their overall mean errs.
    Less could not be told from zero, and zero would leave nothing to tell the levels apart by.
    """
    from scipy.optimize import fminbound

    return float(np.exp(fminbound(lambda x: function(np.exp(x)), *np.log([low, high]), xtol=0.01)))
