"""The reference model: a shrunken effect for every level, of the columns that pass a test.

Each column's effects have an empirical-Bayes prior, which is fitted given the other columns.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pdcat._effects.model import Model, Quadratic
from pdcat._levels.codes import Array
from pdcat._merging.count_table import CountTable
from pdcat._progress import counted
from pdcat._stats.shrinkage import minimise, random_walk, spread

FALSE_DISCOVERIES = 0.05  # the share of the kept columns that may add nothing
# Newton's method ends with a step that moves the scores by under this share of their variance,
# which leaves an error of about the square of that.
MOST_STEPS, LAST_STEP = 25, 1e-3
SOLVED = 1e-3  # of the dispersion: a step that saves less deviance ends conjugate gradients


class Reference(NamedTuple):
    """The model of the columns that pass."""

    model: Model
    effects: Array
    residuals: Array  # what shrinkage leaves in each term; those of each column add up to 0
    leverage: float  # of an average row


def fit_reference(start: Quadratic, *, any_signal: bool) -> Reference:
    """Fit every level from some starting effects, and drop the columns that add nothing.

    Without `any_signal`, only forced columns are tried.
    """
    model, loss = start.model, start
    if not any_signal:
        model, terms = model.take([i for i, column in enumerate(model.columns) if column.forced])
        loss = start.take(model, terms)
    if not model.columns:
        return Reference(model, model.null_effects, 0 * model.mean, 1 / (model.rows + 1))
    posterior = converged(loss)
    posterior.eliminate()
    model, terms = model.take(posterior.kept)
    residuals = posterior.loss.gradient_at(posterior.effects)[terms]
    for span in [model.terms.intercepts, *model.terms.spans]:  # the solver leaves a trace
        own, mass = (model.terms.by_score(values, span) for values in (residuals, model.mass))
        own -= own.sum(axis=1, keepdims=True) * mass / model.mass[0]
    return Reference(model, posterior.effects[terms], residuals, posterior.leverage)


def converged(loss: Quadratic, last_step: float = LAST_STEP) -> Posterior:
    """Take Newton's steps, a pass over the rows for each, and fit the priors anew after each."""
    posterior = Posterior(loss)
    for _ in range(MOST_STEPS):
        loss = loss.model.expand(loss.step_to(posterior.effects), posterior.leverage)
        posterior = Posterior(loss)
        if loss.spread(posterior.effects - loss.at) <= last_step * loss.spread(posterior.effects):
            break
    return posterior


class Posterior:
    """The effects that minimise a quadratic deviance plus the priors' penalty βᵀ P β.

    P also holds the information of one average row (Kass and Wasserman 1995), so that a column
    that separates the classes has finite effects.
    """

    def __init__(self, loss: Quadratic):
        self.loss, self.model, self.effects = loss, loss.model, loss.at.copy()
        self.kept = list(range(len(self.model.columns)))
        self._bands = np.zeros((2, len(loss.at)))  # of P
        self._priors = self._backfit(self.kept)
        self.effects = self._solve(self.kept)[0]

    @property
    def leverage(self) -> float:
        """About the effective number of parameters for each row."""
        weights, terms = self.loss.weights, self.model.terms.take(self.kept)[1]
        parameters = (weights / (weights + self._bands[0]))[terms].sum() / self.model.terms.scores
        return float(parameters / (self.model.rows + 1))

    def eliminate(self) -> None:
        """Test the columns given the others, weakest first, and drop those that fail.

        The statistic is the log-ratio of the marginal likelihoods with and without the column. Of
        k columns left among p, it must pass at the level q k / p of Benjamini and Hochberg (1995).
        """
        statistics = {position: prior.statistic for position, prior in self._priors.items()}
        columns, offered = self.model.columns, len(self.kept)
        self.kept = [i for i in self.kept if statistics[i] > 0 or columns[i].forced]
        self.effects = self._solve(self.kept)[0]
        for position in sorted(self.kept, key=statistics.__getitem__):
            if columns[position].forced:
                continue
            prior, others = (
                self._backfit([position])[position],
                [i for i in self.kept if i != position],
            )
            self.effects, loss = self._solve(self.kept)
            without, larger_loss = self._solve(others)
            fit = min((larger_loss - loss) / self.loss.dispersions(position)[0], prior.fit)
            statistic = (fit - prior.complexity) / self.model.redundancy
            if _p_value(statistic) > FALSE_DISCOVERIES * len(self.kept) / offered:
                self.kept, self.effects = others, without

    def _backfit(self, positions: Iterable[int]) -> dict[int, Prior]:
        """Fit each column's prior in turn to its partial residuals (Hastie and Tibshirani 1990)."""
        loss, residuals, priors = self.loss, self.loss.gradient_at(self.effects), {}
        for position in positions:
            counted()
            span, dispersions = self.model.terms.spans[position], loss.dispersions(position)[1]
            means = self.effects[span] + residuals[span] / loss.weights[span]
            both = np.reshape(
                [means, dispersions / loss.weights[span]], (2, self.model.terms.scores, -1)
            )
            prior = priors[position] = fit_prior(self.model.columns[position].table, *both)
            precisions, ties, posterior = map(np.ravel, prior[:3])
            residuals -= loss.times(span, posterior - self.effects[span])
            self.effects[span] = posterior
            ties = ties * (dispersions + np.roll(dispersions, -1)) / 2
            diagonal = dispersions * precisions + loss.unit_information[span]
            self._bands[:, span] = diagonal + ties + np.roll(ties, 1), -ties
        return priors

    def _solve(self, positions: list[int]) -> tuple[Array, float]:
        """The best effects of some columns alone, and their penalised deviance.

        Conjugate gradients solve the sparse equations, preconditioned by each column's own block.
        """
        from scipy.linalg.lapack import dpttrf, dpttrs

        loss, is_free = self.loss, np.zeros(len(self.effects))
        is_free[self.model.terms.take(positions)[1]] = 1
        diagonal, beside = self._bands[0], self._bands[1, :-1]
        factor = dpttrf(loss.weights + diagonal, beside)[:2]

        def penalty(vector: Array) -> Array:
            product = diagonal * vector
            product[1:] += beside * vector[:-1]
            product[:-1] += beside * vector[1:]
            return product

        effects = self.effects * is_free
        gradient, direction, before = loss.gradient_at(effects), 0 * effects, 1.0
        for _ in range(len(effects) + MOST_STEPS):
            counted()
            residual = (gradient - penalty(effects)) * is_free
            guess = dpttrs(*factor, residual)[0]
            if (saving := residual @ guess) <= SOLVED * loss.dispersion:
                break
            direction, before = guess + saving / before * direction, saving
            product = loss.hessian @ direction
            step = saving / (direction @ (product + penalty(direction)))
            effects, gradient = effects + step * direction, gradient - step * product
        deviance = (loss.at - effects) @ (loss.gradient + gradient)
        return effects, float(deviance + effects @ penalty(effects))


def _p_value(statistic: float) -> float:
    """Of a variance of 0, which lies on the boundary: ½ χ²₀ + ½ χ²₁ (Self and Liang 1987)."""
    from scipy.special import ndtr

    return float(ndtr(-np.sqrt(max(statistic, 0))))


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

    `means`, their sampling `variances` and the result's arrays are (scores, levels), and the scores
    share the prior's variance. The walk is pinned to 0 at its median row, and missing and special
    values scatter about that.
    """
    n, sizes = table.in_sequence, table.sizes
    if not table.ordered or n < 3:
        return _exchangeable(means, variances)
    walk = random_walk(means[:, :n].reshape(-1, 1), variances[:, :n], table.gaps)
    precision, smoothed = (
        (1 / variances[:, :n]).sum(axis=1, keepdims=True),
        walk.means.reshape(-1, n),
    )
    median = np.searchsorted(sizes[:n].cumsum(), sizes[:n].sum() / 2)
    ties = np.broadcast_to(np.append(1 / walk.increments, 0), smoothed.shape)
    along = Prior(precision * (np.arange(n) == median), ties, smoothed, walk.fit, walk.complexity)
    if n == len(table):
        return along
    rest = _exchangeable(means[:, n:], variances[:, n:] + 1 / precision, smoothed[:, median, None])
    precisions, ties, posterior = map(np.hstack, zip(along[:3], rest[:3], strict=True))
    fit, complexity = along.fit + rest.fit, along.complexity + rest.complexity
    return Prior(precisions, ties, posterior, fit, complexity)


def _exchangeable(means: Array, variances: Array, centre: Array | None = None) -> Prior:
    """θ ~ N(centre, τ²), with τ² by restricted maximum likelihood (Patterson and Thompson 1971).

    With w = 1 / (τ² + v), it minimises Σ w (y - centre)² - Σ log w. An unknown centre is the
    mean weighted by w, and adds log Σ w.
    """

    def parts(prior_variance: float) -> tuple[Array, float, float]:
        weights = 1 / (prior_variance + variances)
        determinant, middle = -np.log(weights).sum(), centre
        if middle is None:
            total = weights.sum(axis=1, keepdims=True)
            middle = (weights * means).sum(axis=1, keepdims=True) / total
            determinant += np.log(total).sum()
        pulls = weights * (errors := means - middle)
        return pulls, float(np.vdot(pulls, errors)), determinant

    most = spread(means.T, variances) + (
        0 if centre is None else ((means[:, :1] - centre) ** 2).sum()
    )
    variance = minimise(lambda v: sum(parts(v)[1:]), 1 / (1 / variances).sum(), 2 * most)
    (pulls, squares, determinant), (_, null_squares, null) = parts(variance), parts(0)
    precisions, posterior = np.full(means.shape, 1 / variance), means - variances * pulls
    return Prior(precisions, 0 * precisions, posterior, null_squares - squares, determinant - null)
