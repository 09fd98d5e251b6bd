"""Shrink the levels' means toward a prior: by leave-one-out, or by empirical Bayes.

Leave-one-out chooses the strength of a given prior of class shares.

In both empirical-Bayes models, level i has an observed mean yᵢ ~ N(θᵢ, vᵢ), and the prior of the
true means θ has one variance A, which is estimated from the data. A mean may be a vector, such as
class shares. Then vᵢ and A are summed over its columns, and every column is smoothed alike.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats.criteria import held_out_score
from pdcat._stats.design_effects import as_weighted
from pdcat._stats.tables import Tables, ratio
from pdcat._stats.tally import Tally

# A prior's strength is a number of rows: a level of that size is shrunk halfway.
STRENGTHS = np.array([0.01, *2.0 ** np.arange(-1, 11), 4096, 1e12])
PRIOR_ROWS = 1  # at the overall shares, added to a group's rows so that no share is 0 or 1

REWEIGHTINGS = 4  # EM steps toward Cauchy increments; fewer leave a sharp step blurred


def leave_one_out_gains(
    size: Array, squares: Array, excess: Array, scatter: Array, set_of: Array, sets: int
) -> Array:
    """The squared error saved by shrunken shares, for each strength and each set of levels.

    A row's residual is its class, as a unit vector, less the shares that its level is shrunk
    toward. Every level has its `size` and `squares` (the sums of its weights and their squares),
    `excess` (the squared length of the sum of its weighted residuals) and `scatter` (the sum of
    their squared lengths). Leaving out a row of the typical weight w = squares / size leaves
    m = size - w. With the strength k and c = 1 / (m + k), the rows of a level then save
    2 c (excess - scatter) - c² ((m - w) excess + w scatter), which is exact for equal weights.

    The arguments are (levels,), and the result is (strengths, sets).
    """
    weight = ratio(squares, size)
    others = np.maximum(size - weight, 0)
    shared = others > 1e-9 * size  # a level of one row says nothing once that row is out
    weight, others, excess, scatter = (v[shared] for v in (weight, others, excess, scatter))
    agreement = excess - scatter
    spread = (others - weight) * excess + weight * scatter
    gains, set_of = np.empty((len(STRENGTHS), sets)), set_of[shared]
    for total, strength in zip(gains, STRENGTHS, strict=True):
        scale = 1 / (others + strength)
        total[:] = np.bincount(set_of, scale * (2 * agreement - scale * spread), sets)
    return gains


def best_strength(
    size: Array, squares: Array, residuals: Array, scatter: Array, set_of: Array
) -> Array:
    """The best strength for the set that each level is in."""
    excess, sets = (residuals**2).sum(axis=0), int(set_of.max()) + 1
    gains = leave_one_out_gains(size, squares, excess, scatter, set_of, sets)
    # With nothing to go by, shrink all the way.
    return STRENGTHS[::-1][gains[::-1].argmax(axis=0)][set_of]


def shrink(counts: Array, centres: Array, strength: Array | float) -> Array:
    """Class shares, classes first, as if `strength` rows had been drawn from the centres too."""
    return (counts + strength * centres) / (counts.sum(axis=0) + strength)


def shrink_to_fit(tally: Tally, centres: Array, scatter: Array, set_of: Array) -> Array:
    """Shrink each level's shares, classes first, with its set's best strength."""
    counts = tally.mass
    size, square_sums = counts.sum(axis=0), tally.squares.sum(axis=0)
    strength = best_strength(size, square_sums, counts - size * centres, scatter, set_of)
    # A level of a few heavy weights is as uncertain as one of a few rows.
    return shrink(counts * ratio(size, square_sums), centres, strength)


def held_out_saving(tables: Tables, strata: int = 1) -> Array:
    """The squared error that levels save, when each row is predicted from the other rows.

    Each run of `strata` tables is one feature's, and shares one strength.
    """
    x, y, cells = tables.x, tables.y, tables.cells
    prior, chance = y.share[y.of_cell], y.sum_by_table(y.share**2)
    excess = x.sum_cells(cells.mass * (cells.mass - 2 * x.mass[x.of_cell] * prior))
    excess += x.mass**2 * chance[x.table]
    scatter = x.sum_cells(cells.squares * (1 - 2 * prior + chance[cells.table]))
    set_of, sets = x.table // strata, tables.count // strata
    gains = leave_one_out_gains(x.mass, x.sum_cells(cells.squares), excess, scatter, set_of, sets)
    return np.maximum(gains.max(axis=0), 0)


def tau_held_out(tables: Tables) -> Array:
    """Tau when each row is predicted from the other rows, with the best shrinkage."""
    tables = as_weighted(tables)
    y = tables.y
    share = held_out_score(held_out_saving(tables), y.total * (1 - y.sum_by_table(y.share**2)))
    return np.where(y.observed > 1, share, np.nan)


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

    Several chains of the same levels may have their own variances, and then share their scales.
    `means` is (chains × levels, columns), `variances` ([chains,] levels) and `gaps` (levels - 1,).
    """
    if not len(gaps):
        return Walk(means, gaps, 0, 0)
    precisions = 1 / np.atleast_2d(variances)
    weights = (precisions / precisions.sum(axis=1, keepdims=True))[:, None]
    centre = (weights @ means.reshape(*precisions.shape, -1))[:, 0].repeat(len(gaps) + 1, axis=0)
    scales = gaps = gaps / gaps.mean()
    walk = normal = _local_level(means - centre, precisions, gaps)
    for _ in range(REWEIGHTINGS):
        squares = (np.diff(walk.means, axis=0) ** 2).sum(axis=1)
        squares += _posterior_increments(precisions, walk.increments)
        squares = np.append(squares, 0).reshape(precisions.shape).sum(axis=0)[:-1]
        variance = walk.increments[0] / scales[0]
        scales = (gaps + squares / variance) / (1 + len(precisions))
        walk = _local_level(means - centre, precisions, scales, variance)
    return normal._replace(means=centre + walk.means, increments=walk.increments)


def _local_level(means: Array, precisions: Array, scales: Array, near: float | None = None) -> Walk:
    """The walk of normal increments with the variances A scales, for centred means.

    With D the first differences, the posterior means θ have the tridiagonal precision
    Q = diag(1 / v) + Dᵀ diag(1 / (A scales)) D, and Q θ = y / v. A maximises the marginal
    likelihood, and may be known to lie `near` some value.
    """
    from scipy.linalg.lapack import dptsv

    chains, flat = len(precisions), precisions.ravel()
    weighted, (diagonal, ties) = means * flat[:, None], _ties(scales, chains)
    constant = chains * np.log(scales).sum() - np.log(precisions.sum(axis=1)).sum()

    def solved(variance: float) -> tuple[Array, float, float]:
        pivots, _, posterior, _ = dptsv(flat + diagonal / variance, ties / -variance, weighted)
        complexity = np.log(pivots).sum() + chains * len(scales) * math.log(variance) + constant
        return posterior, float(np.vdot(weighted, posterior)), complexity

    def deviance(variance: float) -> float:
        _, fit, complexity = solved(variance)
        return complexity - fit

    least = 1 / (flat.sum() * scales.sum())
    variance = minimise(deviance, least, spread(means, 1 / flat) / scales.min(), near)
    posterior, fit, complexity = solved(variance)
    return Walk(posterior, variance * scales, fit, complexity)


def _posterior_increments(precisions: Array, increments: Array) -> Array:
    """The posterior variance of each increment, from what the levels on either side know."""
    from scipy.linalg.lapack import dpttrf

    diagonal, ties = _ties(increments, len(precisions))
    diagonal += precisions.ravel()
    left = dpttrf(diagonal, -ties)[0][:-1] - ties
    right = dpttrf(diagonal[::-1], -ties[::-1])[0][-2::-1] - ties
    return 1 / (ties + left * right / (left + right))


def _ties(increments: Array, chains: int) -> tuple[Array, Array]:
    """Of Dᵀ diag(1 / increments) D, chain after chain: the diagonal, and minus the next one."""
    ties = np.zeros(chains * (len(increments) + 1) + 1)
    ties[1:].reshape(chains, -1)[:, :-1] = 1 / increments
    return ties[:-1] + ties[1:], ties[1:-1]


def spread(means: Array, variances: Array) -> float:
    """An upper bound for any variance between the levels."""
    return float((np.ptp(means, axis=0) ** 2).sum() + variances.max())


def minimise(
    function: Callable[[float], float], low: float, high: float, near: float | None = None
) -> float:
    """The best prior variance, to about 1%; or to a few, by parabolas from one that is `near` it.

    Both models search from the A at which the levels differ as much as their overall mean errs.
    Less could not be told from zero, and zero would leave nothing to tell the levels apart by.
    """
    from scipy.optimize import fminbound

    if near is None:
        ends = math.log(low), math.log(high)
        return math.exp(fminbound(lambda x: function(math.exp(x)), *ends, xtol=0.01))
    left, middle, right = map(function, (near / 2, near, 2 * near))
    while right < middle and near < high:
        near, left, middle, right = 2 * near, middle, right, function(4 * near)
    while left < middle and near > low:
        near, left, middle, right = near / 2, function(near / 4), left, middle
    if min(left, right) > middle:
        near *= 2 ** ((left - right) / (2 * (left + right - 2 * middle)))
    return min(max(near, low), high)
