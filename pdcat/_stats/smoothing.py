"""Empirical-Bayes posterior means of levels, from their observed means and sampling variances.

In both models, level i has an observed mean yᵢ ~ N(θᵢ, vᵢ), and the prior of the true means θ has
one variance τ², which is estimated from the data. A mean may be a vector, such as class shares.
Then vᵢ and τ² are summed over its columns, and every column is smoothed alike.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pdcat._levels.codes import Array

REWEIGHTINGS = 2  # EM steps toward Cauchy increments; five predict no better


def exchangeable_means(means: Array, variances: Array, covariate: Array) -> tuple[Array, float]:
    """The posterior means of unordered levels, and τ², under θᵢ ~ N(μᵢ, τ²) (Fay and Herriot 1979).

    The posterior mean is μᵢ + bᵢ (yᵢ - μᵢ), with bᵢ = τ² / (τ² + vᵢ), and μ is the least-squares
    line in the covariate, weighted by 1 / v. τ² minimises Stein's unbiased estimate of the risk,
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

    prior_variance = _minimise(risk, 1 / (1 / variances).sum(), _spread(means, variances))
    weights = prior_variance / (prior_variance + variances)
    return line + weights[:, None] * (means - line), prior_variance


def random_walk_means(means: Array, variances: Array, gaps: Array) -> Array:
    """The posterior means of ordered levels, under a random walk with Cauchy increments.

    With normal increments θᵢ₊₁ - θᵢ ~ N(0, τ² gᵢ) this is the local level model (Durbin and Koopman
    2012, chapter 2). Cauchy increments let the means jump as well as drift. They are normal ones
    with a scale each, and an EM step sets that to (gᵢ + E|θᵢ₊₁ - θᵢ|² / τ²) / 2, where gᵢ is the
    gap (Lange, Little and Taylor 1989).

    `means` and the result are (levels, columns), `variances` (levels,) and `gaps` (levels - 1,).
    """
    from scipy.linalg import cho_solve_banded

    if len(means) < 2:
        return means
    centre = np.average(means, axis=0, weights=1 / variances)
    gaps, differences = gaps / gaps.mean(), np.diff(np.eye(len(means)), axis=0).T
    posterior, factor, prior_variance = _local_level(means - centre, variances, gaps)
    for _ in range(REWEIGHTINGS):
        uncertainty = (differences * cho_solve_banded((factor, True), differences)).sum(axis=0)
        increments = (np.diff(posterior, axis=0) ** 2).sum(axis=1) + uncertainty
        scales = (gaps + increments / prior_variance) / 2
        posterior, factor, prior_variance = _local_level(means - centre, variances, scales)
    return centre + posterior


def _local_level(means: Array, variances: Array, scales: Array) -> tuple[Array, Array, float]:
    """The posterior means θ, the banded Cholesky factor of their precision Q, and τ².

    With D the first differences, Q = diag(1 / v) + Dᵀ diag(1 / (τ² scales)) D, and Q θ = y / v.
    τ² maximises the marginal likelihood, for which -2 log L = Σ yᵢ·(yᵢ - θᵢ) / vᵢ + log det Q
    + (levels - 1) log τ², up to a constant.
    """
    from scipy.linalg import cho_solve_banded, cholesky_banded

    weighted = means / variances[:, None]

    def solve(prior_variance: float) -> tuple[Array, Array]:
        ties = np.concatenate([[0], 1 / (prior_variance * scales), [0]])
        bands = np.array([1 / variances + ties[:-1] + ties[1:], -ties[1:]])
        factor = cholesky_banded(bands, lower=True, check_finite=False)
        return cho_solve_banded((factor, True), weighted, check_finite=False), factor

    def deviance(prior_variance: float) -> float:
        posterior, factor = solve(prior_variance)
        determinants = 2 * np.log(factor[0]).sum() + len(scales) * np.log(prior_variance)
        return float((weighted * (means - posterior)).sum() + determinants)

    least = 1 / ((1 / variances).sum() * scales.sum())
    prior_variance = _minimise(deviance, least, _spread(means, variances) / scales.min())
    return *solve(prior_variance), prior_variance


def _spread(means: Array, variances: Array) -> float:
    """An upper bound for any variance between the levels."""
    return float((np.ptp(means, axis=0) ** 2).sum() + variances.max())


def _minimise(function: Callable[[float], float], low: float, high: float) -> float:
    """The best prior variance, to about 1%.

    Both models search from the τ² at which the levels differ as much as their overall mean errs.
    Less could not be told from zero, and zero would leave nothing to tell the levels apart by.
    """
    from scipy.optimize import fminbound

    return float(np.exp(fminbound(lambda x: function(np.exp(x)), *np.log([low, high]), xtol=0.01)))
