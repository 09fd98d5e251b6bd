"""Confidence intervals: of a share, of a mean, and of a measure that chance inflates."""

from __future__ import annotations

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats.tables import ratio


def student(confidence: float, freedom: float | Array) -> Array:
    """How many standard errors lie on either side, if the error has these degrees of freedom."""
    from scipy.special import stdtrit

    return stdtrit(freedom, (1 + confidence) / 2)


def wilson_interval(
    shares: Array, rows: Array, confidence: float, freedom: float | Array = np.inf
) -> Array:
    """The score interval of shares p of n rows: (n p + z²/2 ± z √(n p (1 - p) + z²/4)) / (n + z²).

    The arguments broadcast together, and the result is (2, ...).
    """
    z = student(confidence, freedom)
    middle = rows * shares + z**2 / 2
    reach = z * np.sqrt(rows * (shares * (1 - shares)).clip(0) + z**2 / 4)
    return np.array([middle - reach, middle + reach]) / (rows + z**2)


def gamma_interval(total: Array, variance: Array, unseen: Array, z: Array) -> Array:
    """The bounds of a sum of positive terms, which may by chance lack a term of the size `unseen`.

    The lower is a quantile of the gamma distribution with the sum's mean and variance. The upper
    is one of that with the mean `total + unseen` and the variance `variance + unseen²`. For Poisson
    counts, and an unseen term of 1, these are Garwood's exact bounds. Each tail holds the normal
    distribution's beyond `z`. The arguments broadcast together, and the result is (2, ...).
    """
    from scipy.special import gammainccinv, gammaincinv, ndtr

    tail, bounds = ndtr(-z), []
    for quantile, added in [(gammaincinv, 0 * unseen), (gammainccinv, unseen)]:
        mean, spread = total + added, variance + added**2
        bound = ratio(spread, mean) * quantile(ratio(mean**2, spread, 1), tail)
        bounds.append(np.where(spread > 0, bound, mean + 0 * tail))
    return np.array(bounds)


def noncentral_interval(estimate: Array, error: Array, bias: Array, z: Array) -> Array:
    """The bounds of a measure that is a sum of squares, as tau is and Theil's U nearly is.

    The estimate T is taken as c times a noncentral χ², whose noncentrality is the true value over
    c. The delta method's squared `error` is then 4 c T, and the `bias` is c times the degrees of
    freedom. With h = (bias - c) / 2, √(T - h) is about normal, with the mean √(true value + h) and
    the variance c. The upper bound takes T as no less than the bias, so that no interval is empty.
    The arguments are (measures,), and the result is (2, measures).
    """
    c = ratio(error**2, 4 * estimate, np.nan)
    h = np.maximum(bias - c, 0) / 2
    low, high = (np.sqrt(np.maximum(T - h, 0)) for T in (estimate, np.maximum(estimate, bias)))
    return np.array([np.maximum(low - z * np.sqrt(c), 0), high + z * np.sqrt(c)]) ** 2 - h
