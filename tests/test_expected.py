"""The counts that the default merge expects of new rows, and what they lead it to choose."""

from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln

from pdcat._merging import expected
from pdcat._merging.settings import RUN_STRENGTHS, STIFFNESSES, USUAL_JUMPS
from pdcat._merging.table import CountTable, shares_of
from pdcat._stats.tally import Tally
from tests.tools import as_cells, slow_measures

COUNTS = np.array([[9.0, 1], [20, 4], [6, 7], [3, 9], [10, 14]])


def table_of(counts, ordered=False):
    levels, classes = map(np.arange, np.shape(counts))
    return CountTable(Tally(mass=np.array(counts, float)), "x", levels, classes, ordered)


def draw(rates, rows, seed=0):
    events = np.random.default_rng(seed).binomial(rows, rates)
    return np.column_stack([rows - events, events])


def distance(shares, rates):
    return np.mean((shares_of(shares)[:, 1] - rates) ** 2)


def test_jumps_are_the_mean_over_every_way_to_cut():
    n, prior = len(COUNTS), (COUNTS.sum(axis=0) + 0.5) / (COUNTS.sum() + 1)
    total = np.zeros(COUNTS.shape)
    for strength, usual, *jumps in product(RUN_STRENGTHS, USUAL_JUMPS, *[[0, 1]] * (n - 1)):
        chance, pseudo = min(usual / n, 0.5), strength * prior
        belief, shares = np.where(jumps, chance, 1 - chance).prod(), np.zeros(COUNTS.shape)
        for start, end in pairwise([0, *np.flatnonzero(jumps) + 1, n]):
            seen = COUNTS[start:end].sum(axis=0) + pseudo
            fit = (gammaln(seen) - gammaln(pseudo)).sum() + gammaln(strength) - gammaln(seen.sum())
            belief, shares[start:end] = belief * np.exp(fit), seen / seen.sum()
        total += belief * shares
    np.testing.assert_allclose(expected._jumping(COUNTS).shares, shares_of(total), rtol=1e-9)


def test_drift_is_the_penalised_fit_that_best_predicts_a_row_left_out():
    rows, steps = COUNTS.sum(axis=1), np.diff(np.eye(len(COUNTS)), axis=0)
    gaps = (rows[1:] + rows[:-1]) / 2
    penalty = rows.mean() * steps.T @ np.diag(np.sqrt(gaps.mean() / gaps)) @ steps

    def fit(counts, stiffness):
        return np.linalg.solve(np.diag(counts.sum(axis=1)) + stiffness * penalty, counts)

    def left_out_error(stiffness):
        error = 0
        for (level, kind), count in np.ndenumerate(COUNTS):
            others = COUNTS.copy()
            others[level, kind] -= 1
            error += count * ((fit(others, stiffness)[level] - np.eye(2)[kind]) ** 2).sum()
        return error

    best = fit(COUNTS, min(STIFFNESSES, key=left_out_error))
    np.testing.assert_allclose(expected._drifting(COUNTS).shares, best, rtol=1e-8)


@pytest.mark.parametrize(
    ("rates", "worse"),
    [
        (0.5 + 0.3 * np.sin(np.linspace(0, 6, 100)), expected._jumping),
        (np.repeat([0.1, 0.7, 0.2, 0.9], 25), expected._drifting),
    ],
)
def test_the_blend_leans_to_the_model_that_suits(rates, worse):
    counts = draw(rates, 60).astype(float)
    blended = expected.expected_of_runs(table_of(counts, ordered=True))
    assert distance(blended, rates) < 0.8 * distance(worse(counts).shares, rates)


def test_shrinking_brings_levels_nearer_to_their_true_rates():
    rates = np.random.default_rng(1).beta(6, 14, 300)
    counts = draw(rates, 10)
    shrunk = expected.expected_of_sets(table_of(counts))
    assert distance(shrunk, rates) < 0.45 * distance(counts, rates)


def test_rare_levels_are_shrunk_toward_each_other():
    rates, rows = np.repeat([0.1, 0.6], [20, 400]), np.repeat([500, 1], [20, 400])
    shares = shares_of(expected.expected_of_sets(table_of(draw(rates, rows))))
    assert shares[20:, 1] == pytest.approx(0.6, abs=0.08)


def test_levels_seen_once_are_pooled_and_take_the_unseen():
    rates, rows = np.repeat([0.1, 0.3, 0.8], [5, 5, 200]), np.repeat([400, 1], [10, 200])
    fit = as_cells(draw(rates, rows)).catassoc(counts="n").fit_merge(target="y")
    new = fit.transform(pd.DataFrame({"x": pd.Categorical([9999])}), unseen="error")
    assert set(fit.mapping("x")[10:]) == set(new["x"])


def test_rare_levels_are_pooled_where_splitting_them_would_not_hold():
    rates, rows = np.repeat([0.05, 0.5, 0.95], [3, 300, 3]), np.repeat([200, 1, 200], [3, 300, 3])
    rates[3:303:10], rows[3:303:10] = np.tile([0.0, 1.0], 15), 40
    fit = as_cells(draw(rates, rows)).catassoc(counts="n").fit_merge(target="y")
    assert fit.mapping("x")[rows == 1].nunique() == 1


def test_no_single_move_improves_the_groups_on_the_expected_counts():
    counts = draw(np.random.default_rng(0).beta(2, 2, 120), 80)
    fit = as_cells(counts).catassoc(counts="n").fit_merge(target="y")
    groups, new = fit.mapping("x").cat.codes.to_numpy(), expected.expected_of_sets(table_of(counts))
    ways = np.eye(groups.max() + 1)
    best = slow_measures(ways[groups].T @ new)["tau"]
    for level, step in product(range(120), range(len(ways))):
        moved = np.where(np.arange(120) == level, step, groups)
        assert slow_measures(ways[moved].T @ new)["tau"] <= best + 1e-9


@pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
def test_clusters_of_copies_give_the_groups_of_one_row_each():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 20, 600)
    df = pd.DataFrame({"x": x.astype(str), "y": rng.random(600) < 0.2 + 0.03 * x})
    copies = df.loc[df.index.repeat(20)]
    fits = [
        r.fit_merge(target="y")
        for r in (df.catassoc, copies.catassoc(clusters=copies.index.values))
    ]
    pd.testing.assert_series_equal(*(fit.mapping("x") for fit in fits))
