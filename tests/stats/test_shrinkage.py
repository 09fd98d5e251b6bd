"""Posterior means, against dense formulas and against the true means."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from pdcat._stats import shrinkage
from pdcat._stats.shrinkage import exchangeable_means, random_walk

RNG = np.random.default_rng(0)
VARIANCES, GAPS, NOISE = RNG.uniform(0.02, 0.5, 80), RNG.uniform(0.2, 3, 79), RNG.normal(size=80)
WAVE = 2 * np.sin(np.linspace(0, 7, 80))


def observed(truth):
    return (truth + np.sqrt(VARIANCES) * NOISE)[:, None]


def error(means, truth):
    return np.mean((means[:, 0] - truth) ** 2)


def test_exchangeable_means_minimise_the_estimate_of_the_risk():
    x = np.linspace(0, 1, 80)
    y = observed(x + np.random.default_rng(1).normal(0, 0.5, 80))[:, 0]
    line = np.polyval(np.polyfit(x, y, 1, w=VARIANCES**-0.5), x)
    tried = np.geomspace(0.01, 10, 2000)[:, None]
    weights = tried / (tried + VARIANCES)
    fits = line + weights * (y - line)
    best = ((y - fits) ** 2 / VARIANCES + 2 * weights).sum(axis=1).argmin()
    means, prior_variance = exchangeable_means(y[:, None], VARIANCES, x)
    assert prior_variance == pytest.approx(tried[best, 0], rel=0.02)
    np.testing.assert_allclose(means[:, 0], fits[best], atol=0.005)


def test_the_normal_walk_is_the_gaussian_process_of_highest_likelihood(monkeypatch):
    monkeypatch.setattr(shrinkage, "REWEIGHTINGS", 0)
    y, time, noise = observed(WAVE)[:, 0], np.append(0, GAPS.cumsum()), np.diag(VARIANCES)
    priors = [1e4 + t * np.minimum.outer(time, time) for t in np.geomspace(0.01, 0.3, 100)]
    prior = max(priors, key=lambda k: multivariate_normal(cov=k + noise).logpdf(y))
    expected = prior @ np.linalg.solve(prior + noise, y)
    found = random_walk(y[:, None], VARIANCES, GAPS).means
    np.testing.assert_allclose(found[:, 0], expected, atol=0.01)


def test_cauchy_increments_keep_a_jump_sharp(monkeypatch):
    truth = np.repeat([0.0, 4.0], 40)
    cauchy = random_walk(observed(truth), VARIANCES, GAPS).means
    monkeypatch.setattr(shrinkage, "REWEIGHTINGS", 0)
    normal = random_walk(observed(truth), VARIANCES, GAPS).means
    assert error(cauchy, truth) < 0.8 * error(normal, truth)


@pytest.mark.parametrize(
    "smooth",
    [lambda y, v: random_walk(y, v, GAPS).means, lambda y, v: exchangeable_means(y, v, NOISE)[0]],
)
def test_the_unit_and_the_origin_change_nothing(smooth):
    y = observed(WAVE)
    moved = smooth(1 + 1e-6 * y, 1e-12 * VARIANCES)
    np.testing.assert_allclose((moved - 1) * 1e6, smooth(y, VARIANCES), atol=0.01)


def test_the_variances_of_increments_are_those_of_the_dense_posterior():
    differences = np.diff(np.eye(80), axis=0)
    precision = np.diag(1 / VARIANCES) + differences.T @ (differences / GAPS[:, None])
    expected = np.diag(differences @ np.linalg.inv(precision) @ differences.T)
    np.testing.assert_allclose(shrinkage._posterior_increments(1 / VARIANCES[None], GAPS), expected)


@pytest.mark.parametrize("near", [0.01, 2.2, 4, 500])
def test_a_search_from_nearby_finds_the_least(near):
    assert shrinkage.minimise(lambda v: np.log(v / 3) ** 2, 1e-3, 1e3, near) == pytest.approx(3)
