"""The empirical-Bayes prior of one column's effects, given the other columns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdcat._levels.codes import Array
from pdcat._merging.table import CountTable
from pdcat._stats.smoothing import minimise, random_walk, spread


class Prior(NamedTuple):
    """A normal prior, and what it makes of the levels' means."""

    precisions: Array  # of each level's effect
    ties: Array  # the precision of the step from each level to the next, and a last zero
    posterior: Array  # the smoothed means
    fit: float  # what they take from the penalised sum of squares
    complexity: float  # log det(I + prior variance / sampling variance)

    @property
    def statistic(self) -> float:
        """Twice the log of the marginal likelihood's ratio to that of equal levels."""
        return self.fit - self.complexity


def fit_prior(table: CountTable, means: Array, variances: Array) -> Prior:
    """A random walk along ordered levels, and an exchangeable prior for any others.

    `means` and their sampling `variances` are (levels,). The walk is pinned to 0 at its median
    row, and missing and special values scatter about that.
    """
    n, sizes = table.in_sequence, table.sizes
    if not table.ordered or n < 3:
        return _exchangeable(means, variances)
    walk = random_walk(means[:n, None], variances[:n], (sizes[1:n] + sizes[: n - 1]) / 2)
    ties, precision = np.append(1 / walk.increments, 0), (1 / variances[:n]).sum()
    median = np.searchsorted(sizes[:n].cumsum(), sizes[:n].sum() / 2)
    along = Prior(
        precision * (np.arange(n) == median), ties, walk.means[:, 0], walk.fit, walk.complexity
    )
    if n == len(table):
        return along
    rest = _exchangeable(means[n:], variances[n:] + 1 / precision, along.posterior[median])
    precisions, ties, posterior = map(np.append, along[:3], rest[:3])
    fit, complexity = along.fit + rest.fit, along.complexity + rest.complexity
    return Prior(precisions, ties, posterior, fit, complexity)


def _exchangeable(means: Array, variances: Array, centre: float | None = None) -> Prior:
    """θ ~ N(centre, τ²), with τ² by restricted maximum likelihood (Patterson and Thompson 1971).

    With w = 1 / (τ² + v), it minimises Σ w (y - centre)² - Σ log w. An unknown centre is the
    mean weighted by w, and adds log Σ w.
    """

    def parts(prior_variance: float) -> tuple[Array, float, float]:
        weights = 1 / (prior_variance + variances)
        errors = means - (weights @ means / weights.sum() if centre is None else centre)
        determinant = (centre is None) * np.log(weights.sum()) - np.log(weights).sum()
        return means - variances * weights * errors, float(weights @ errors**2), determinant

    most = spread(means, variances) + (0 if centre is None else (means[0] - centre) ** 2)
    variance = minimise(lambda v: sum(parts(v)[1:]), 1 / (1 / variances).sum(), 2 * most)
    (posterior, squares, determinant), (_, null_squares, null) = parts(variance), parts(0)
    precisions = np.full(len(means), 1 / variance)
    return Prior(precisions, 0 * precisions, posterior, null_squares - squares, determinant - null)
