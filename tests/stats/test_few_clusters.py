"""The test of independence where clusters are few or uneven."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pdcat._stats import independence
from pdcat._stats.design_effects import design_effects, with_bounded_leverage
from pdcat._stats.independence import p_value
from pdcat._stats.sampling import Design
from pdcat._stats.tables import Tables
from pdcat._stats.tally import Cells, Tally

GIANT = [1000] + [3] * 150
UNEVEN = np.ceil(np.random.default_rng(0).lognormal(3, 1.3, 40)).astype(int)


def by_cluster(counts):
    """Tables from counts that are (tables, clusters, levels, classes)."""
    count, clusters, _, classes = counts.shape
    table, cluster, level, column = np.nonzero(counts)
    cells = Cells(Tally(mass=1.0 * counts[counts > 0]), table, level, cluster * classes + column)
    stratum, used = np.zeros(clusters, int), np.ones(clusters, bool)
    design = Design(0, True, stratum, np.array([clusters]), pd.Index([None]), used)
    return Tables.by_unit(cells, count, classes, design)


def villages(runs, sizes, levels=4, classes=2, effect=0.0):
    """Each village has one level, and class shares of its own."""
    rng = np.random.default_rng(0)
    level = rng.permuted(np.tile(np.arange(len(sizes)) % levels, (runs, 1)), axis=1)
    shares = rng.dirichlet(np.full(classes, 16 / classes), level.shape)
    shares += effect * (level >= levels / 2)[..., None] * (np.eye(classes)[0] - shares)
    return np.eye(levels, dtype=int)[level][..., None] * rng.multinomial(sizes, shares)[:, :, None]


@pytest.mark.parametrize("shape", [(9, 4, 3), (12, 2, 2)], ids=["many cells", "many clusters"])
def test_the_wild_bootstrap_has_the_moments_of_every_choice_of_signs(shape):
    counts = np.random.default_rng(0).poisson(2, shape) * np.arange(1, shape[0] + 1)[:, None, None]
    sizes = counts.sum(axis=(1, 2), keepdims=True)
    m = counts / (sizes + np.median(sizes))
    m /= m.sum()
    p, q = m.sum(axis=(0, 2))[:, None], m.sum(axis=(0, 1))
    by_level = m - p * m.sum(axis=1, keepdims=True)
    scores = (by_level - q * by_level.sum(axis=2, keepdims=True)) / np.sqrt(p * q)
    signs = np.array(list(itertools.product([1, -1], repeat=len(m))))
    flipped = ((signs @ scores.reshape(len(m), -1)) ** 2).sum(axis=1)
    statistic = flipped[0] * (1 - (m.sum(axis=(1, 2)) ** 2).sum())
    expected = stats.pearson3.sf(statistic, stats.skew(flipped), flipped.mean(), flipped.std())
    bounded = with_bounded_leverage(by_cluster(counts[None]))
    assert independence.wild_bootstrap_p(bounded) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("sizes", "levels", "classes"),
    [([100] * 12, 4, 2), (UNEVEN, 4, 4), (GIANT, 4, 2), ([30] * 210, 30, 2)],
    ids=["few", "uneven", "one giant", "many levels"],
)
def test_noise_keeps_the_level_and_an_effect_is_found(sizes, levels, classes):
    assert 0.01 < (p_value(by_cluster(villages(300, sizes, levels, classes))) < 0.05).mean() < 0.08
    assert (p_value(by_cluster(villages(20, sizes, levels, classes, 0.7))) < 0.05).mean() > 0.9


def test_a_table_too_large_for_the_bootstrap_is_tested_with_bounded_leverage(monkeypatch):
    monkeypatch.setattr(independence, "MAX_MATRIX_SIDE", 0)
    assert (p_value(by_cluster(villages(200, GIANT))) < 0.05).mean() < 0.08
    assert (p_value(by_cluster(villages(20, GIANT, effect=0.7))) < 0.05).mean() > 0.9


def test_a_dominant_cluster_does_not_hide_its_design_effect():
    tables = by_cluster(villages(100, [1000] + [10] * 100))
    largest = design_effects(tables).reshape(100, 4).max(axis=1)
    truth = 1 + (1000**2 / 1240 - 1) / 17  # Dirichlet's concentration of 16 gives rho = 1 / 17
    assert np.quantile(largest, 0.1) > truth / 3


def test_a_level_for_each_cluster_is_no_evidence_unless_they_are_ordered():
    tables = by_cluster(villages(20, [100] * 30, levels=30, effect=0.7))
    assert p_value(tables).min() > 0.2
    assert (p_value(tables, np.full(20, 30)) < 0.05).mean() > 0.9


def test_it_makes_no_difference_which_column_is_the_target():
    counts = np.random.default_rng(0).poisson(20, (9, 60, 2, 3))
    counts[:, 3:, :, 2] = 0  # a class that only three clusters have
    counts[:, :3, 0, 2] *= 3
    p, transposed = (p_value(by_cluster(each)) for each in (counts, counts.swapaxes(2, 3)))
    assert p == pytest.approx(transposed)
    assert p.min() > 0.01


def test_reweighting_does_not_make_an_association():
    small, large = [[9, 1], [1, 9]], [[20, 180], [180, 20]]
    tables = by_cluster(np.array([[small] * 40 + [large] * 2]))  # their sum is independent
    assert independence.wild_bootstrap_p(with_bounded_leverage(tables)) < 0.001
    assert p_value(tables) > 0.9


def test_tables_of_a_batch_do_not_affect_each_other():
    counts = villages(4, [20] * 200)
    counts[1, 12:], counts[2, 1:], counts[3, 0] = 0, 0, 50 * counts[3, 0]
    alone = [p_value(by_cluster(each[None]))[0] for each in counts]
    np.testing.assert_allclose(p_value(by_cluster(counts)), alone)


def test_regrouped_tables_keep_their_clusters():
    counts = np.random.default_rng(0).poisson(5, (1, 8, 4, 2))
    joined = np.stack([counts[:, :, 0] + counts[:, :, 3], counts[:, :, 2]], axis=2)
    regrouped = by_cluster(counts).regrouped(np.array([0, -1, 1, 0]))
    assert p_value(regrouped) == pytest.approx(p_value(by_cluster(joined)))
