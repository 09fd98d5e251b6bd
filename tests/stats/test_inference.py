import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pdcat import joint
from tests.tools import as_cells, as_rows, noise, slow_measures, survey

POPULATION = np.array([[0.20, 0.06, 0.04], [0.08, 0.22, 0.05], [0.07, 0.10, 0.18]])
NAMES = ["tau", "lam", "uc", "theils_u"]


def sample(design, rng, rows=1000):
    """Rows drawn from the population, with the weights that undo the design's bias."""
    chance = {
        "plain": np.ones((3, 3)),
        "noisy weights": np.ones((3, 3)),
        "by class": np.ones((3, 1)) * [1, 3, 9],
        "by cell": np.array([[1, 6, 2], [5, 1, 3], [2, 8, 1]]),
    }[design].ravel()
    cell = rng.choice(9, rows, p=POPULATION.ravel() * chance / (POPULATION.ravel() @ chance))
    weights = rng.lognormal(0, 0.7 * (design == "noisy weights"), rows) / chance[cell]
    return pd.DataFrame({"x": cell // 3, "y": cell % 3, "w": weights})


def test_errors_agree_with_r():
    # Goodman and Kruskal's table of eye and hair colours, by DescTools 0.99.60.
    table = [[1768, 807, 189, 47], [946, 1387, 746, 53], [115, 438, 288, 16]]
    errors = as_cells(table).catassoc(counts="n").inference(target="y").loc["x", "se"]
    expected = {"tau": 0.004628194, "lam": 0.012157599, "uc": 0.004655958, "theils_u": 0.004161933}
    assert errors.to_dict() == pytest.approx(expected, abs=1e-9)


def test_weighted_errors_agree_with_numerical_linearisation():
    df = sample("by cell", np.random.default_rng(0), 300)
    mass, squares = (pd.crosstab(df.x, df.y, df.w**k, aggfunc="sum").to_numpy() for k in (1, 2))
    errors = df.catassoc(weights="w").inference(target="y").loc["x", "se"]
    for name in NAMES:
        nudged = [slow_measures(mass + 1e-6 * step.reshape(3, 3))[name] for step in np.eye(9)]
        slopes = (np.array(nudged) - slow_measures(mass)[name]) / 1e-6
        assert errors[name] == pytest.approx(np.sqrt(slopes**2 @ squares.ravel()), rel=1e-4)


@pytest.mark.parametrize("design", ["plain", "noisy weights", "by class", "by cell"])
def test_intervals_cover_as_stated(design):
    rng, truth, covered = np.random.default_rng(0), pd.Series(slow_measures(POPULATION))[NAMES], []
    for _ in range(400):
        reader = sample(design, rng).catassoc(weights=None if design == "plain" else "w")
        table = reader.inference("x", target="y").loc["x"]
        covered.append(truth.between(table["low"], table["high"]))
    coverage = np.mean(covered, axis=0)
    assert ((coverage > 0.92) & (coverage < 0.98)).all()


def test_confidence_sets_the_width():
    reader = survey(500).catassoc
    narrow, wide = (reader.inference("job", target="y", confidence=c) for c in (0.8, 0.95))
    row = narrow.loc["job", "lam"]
    assert row["high"] - row["estimate"] == pytest.approx(stats.norm.ppf(0.9) * row["se"])
    widths = (narrow["high"] - narrow["low"]) / (wide["high"] - wide["low"])
    assert np.allclose(
        widths["job"].drop("lam"), stats.norm.ppf(0.9) / stats.norm.ppf(0.975), rtol=0.02
    )
    for confidence in (0, 1, 95, None):
        with pytest.raises(ValueError, match="confidence"):
            reader.inference(target="y", confidence=confidence)


def test_p_value_is_pearsons_on_a_well_filled_table():
    table = [[120, 95, 100], [90, 110, 105], [100, 100, 80]]
    found = as_rows(table).catassoc.summary(target="y").loc["x", "p_value"]
    assert found == pytest.approx(stats.chi2_contingency(table).pvalue, rel=0.02)


@pytest.mark.parametrize("table", [[[12, 5, 0], [7, 9, 4]], [[30, 1], [4, 2], [3, 0], [20, 3]]])
def test_p_value_is_close_to_that_of_shuffling_on_a_thin_table(table):
    margins = stats.random_table(np.sum(table, axis=1), np.sum(table, axis=0), seed=0)
    tables = np.vstack([[table], margins.rvs(50_000)])
    squares = ((tables - margins.mean()) ** 2 / margins.mean()).sum(axis=(1, 2))
    found = as_rows(table).catassoc.summary(target="y").loc["x", "p_value"]
    assert found == pytest.approx((squares >= squares[0]).mean(), rel=0.25)


def test_rare_levels_and_a_rare_class_raise_no_false_alarms():
    rng = np.random.default_rng(0)
    df = pd.DataFrame(np.minimum(rng.zipf(1.5, (2000, 600)), 500)).astype("category")
    p_values = df.catassoc.summary(target=rng.random(2000) < 0.03)["p_value"]
    assert 0.02 < (p_values < 0.05).mean() < 0.07


def test_a_slight_trend_is_found_more_often_than_pearsons_test_finds_it():
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.5
    df = pd.DataFrame(rng.normal(0.22 * y[:, None], size=(600, 80)))
    pearson = [stats.chi2_contingency(pd.crosstab(pd.qcut(df[c], 20), y)).pvalue for c in df]
    ours = df.catassoc.summary(target=y)["p_value"]
    assert (ours < 0.05).mean() > np.mean(np.array(pearson) < 0.05) + 0.1


def test_weighted_p_values_keep_their_level():
    df = noise(1000, 4, seed=0, columns=1000)
    weights = np.random.default_rng(0).lognormal(2 * df["y"], 0.7)
    p_values = df.catassoc(weights=weights).summary(target="y")["p_value"]
    assert 0.03 < (p_values < 0.05).mean() < 0.07


def test_held_out_tau_is_leave_one_out():
    df = survey(300)
    truth = pd.get_dummies(df["y"]).astype(float)
    others = truth.groupby(df["job"]).transform("sum") - truth
    strengths = np.geomspace(0.1, 100, 50)
    guesses = [(others + a * truth.mean()).div(others.sum(axis=1) + a, axis=0) for a in strengths]
    least = min(((guess - truth) ** 2).sum().sum() for guess in guesses)
    expected = 1 - least / ((truth - truth.mean()) ** 2).sum().sum()
    found = df.catassoc.summary(target="y").loc["job", "tau_held_out"]
    assert found == pytest.approx(expected, abs=5e-4)


def test_summary_is_sorted_and_flags_columns():
    df = survey(1000).assign(twin=lambda df: df["job"].str.upper(), flat=1)
    df["band"] = pd.cut(df["age"], 2)
    summary = df.catassoc.summary([*df.columns.drop("y"), joint("job", "band")], target="y")
    assert summary["tau_held_out"].is_monotonic_decreasing
    assert summary.columns.tolist() == [
        *("rows", "levels", "kind", "tau", "tau_held_out", "lam", "gini_reliability"),
        *("uc", "theils_u", "cramers_v", "p_value", "note", "missing", "tau_answered"),
    ]
    notes = summary["note"]
    assert notes[notes != ""].to_dict() == {"twin": "duplicate of job", "flat": "constant"}
    kinds = summary.loc[["job", "age", "band", "job+band"], "kind"]
    assert kinds.tolist() == ["nominal", "binned", "ordered", "joint"]


def test_equal_measures_do_not_make_duplicates():
    df = pd.DataFrame({"a": list("0011"), "b": list("0101"), "y": list("pqqp")})
    assert df.catassoc.summary(target="y")["note"].tolist() == ["", ""]
