"""Errors, tests and merges that allow for clusters and strata."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pdcat import DataWarning
from tests.tools import slow_measures

DESIGNS = [["clusters"], ["strata"], ["clusters", "strata"]]


def household_survey(seed=0, villages=5):
    """Four strata of so many villages, whose labels repeat between strata."""
    rng = np.random.default_rng(seed)
    village = rng.integers(0, 4 * villages, 900)
    usual = rng.integers(0, 3, 4 * villages)[village]
    x = (usual + (rng.random(900) < 0.5) * rng.integers(0, 3, 900)) % 3
    y = rng.random(900) < 0.2 + 0.08 * x + 0.4 * rng.random(4 * villages)[village]
    strata, clusters = np.divmod(village, villages)
    design = {"strata": strata, "clusters": clusters, "w": rng.lognormal(0, 0.5, 900)}
    return pd.DataFrame({"x": x.astype(str), "y": y.astype(int), **design})


def panel(seed, columns, effect=0.0, customers=300):
    """Five rows a customer, who keeps one class and one level of every column."""
    rng = np.random.default_rng(seed)
    df = pd.DataFrame(rng.integers(0, 6, (customers, columns))).add_prefix("x")
    y = rng.random(customers) < 0.3 + effect * (df["x0"] % 2)
    df = df.astype(str).assign(y=y, customer=range(customers))
    return df.loc[df.index.repeat(5)].reset_index(drop=True)


def slow_covariance(df, design, used=True):
    """The cell shares, their covariance with replacement, and the degrees of freedom."""
    cells, w = np.eye(6)[df["x"].astype(int) * 2 + df["y"]], (df["w"] * used).to_numpy()
    shares = w @ cells / w.sum()
    scores = pd.DataFrame((cells - shares) * w[:, None] / w.sum())
    stratum = df["strata"] if "strata" in design else np.zeros(len(df))
    unit = df["clusters"] if "clusters" in design else df.index
    strata = [own for _, own in scores.groupby([stratum, unit]).sum().groupby(level=0)]
    covariance = sum(len(own) * own.cov().to_numpy() for own in strata)
    return shares, covariance, sum(len(own) - 1 for own in strata)


def slow_error(shares, covariance, measure):
    values = [slow_measures((shares + s).reshape(3, 2))[measure] for s in 1e-8 * np.eye(7, 6)]
    slopes = (np.array(values[:-1]) - values[-1]) / 1e-8
    return np.sqrt(slopes @ covariance @ slopes)


def read(df, design):
    return df.catassoc(weights="w", **{option: option for option in design})


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("measure", ["tau", "theils_u"])
def test_errors_are_linearised_and_intervals_use_t(design, measure):
    df = household_survey()
    shares, covariance, freedom = slow_covariance(df, design)
    row = read(df, design).inference("x", target="y").loc["x", measure]
    assert row["se"] == pytest.approx(slow_error(shares, covariance, measure), rel=1e-4)
    lam = read(df.assign(y=df["y"].where(df.index % 2 == 0, df["x"])), design)
    lam = lam.inference("x", target="y").loc["x", "lam"]  # its upper bound is Student's
    quantile = (lam["high"] - lam["estimate"]) / lam["se"]
    if "clusters" in design:  # uneven clusters are worth fewer equal ones
        shares = df.groupby(list(design))["w"].sum() / df["w"].sum()
        freedom = min(freedom, 1 / (shares**2).sum() - 1)
    assert quantile == pytest.approx(stats.t.ppf(0.975, freedom))


def test_a_cluster_with_no_target_still_counts():
    df = household_survey()
    used = (df["strata"] > 0) | (df["clusters"] > 1)
    shares, covariance, _ = slow_covariance(df, DESIGNS[-1], used)
    errors = read(df, DESIGNS[-1]).inference("x", target=df["y"].where(used))["se"]
    assert errors["x", "tau"] == pytest.approx(slow_error(shares, covariance, "tau"), rel=1e-4)


@pytest.mark.parametrize("design", DESIGNS)
def test_p_value_is_rao_and_scotts_second_order_f(design):
    df = household_survey(villages=40)
    shares, covariance, freedom = slow_covariance(df, design)
    # The log odds ratios of the last two levels against the first, made orthogonal to the margins.
    x, y = np.divmod(np.arange(6), 2)
    main = np.column_stack([np.eye(3)[x], y])
    interactions = np.eye(3)[x][:, 1:] * y[:, None]
    contrasts = interactions - main @ np.linalg.lstsq(main, interactions, rcond=None)[0]
    scaled = contrasts / shares[:, None]
    effects = np.linalg.solve(contrasts.T @ scaled, scaled.T @ covariance @ scaled)
    statistic = stats.chi2_contingency(shares.reshape(3, 2)).statistic / np.trace(effects)
    top = np.trace(effects) ** 2 / np.trace(effects @ effects)
    found = read(df, design).summary(["x"], target="y").loc["x", "p_value"]
    assert found == pytest.approx(stats.f.sf(statistic, top, top * freedom))


@pytest.mark.filterwarnings("ignore:Merged into one group")
@pytest.mark.parametrize("design", DESIGNS)
def test_the_same_p_value_gates_the_merge(design):
    df = household_survey()
    reader = read(df.assign(y=df["y"] | (df["x"] == "2") & (df.index % 3 == 0)), design)
    p = reader.summary(["x"], target="y").loc["x", "p_value"]
    groups = [reader.merge("x", target="y", alpha=p * step)["x"].nunique() for step in (0.99, 1.01)]
    assert groups[0] == 1 < groups[1]


def test_a_stratum_with_one_cluster_is_named():
    df = household_survey()
    df["strata"] = df["strata"].astype(str).mask(df.index < 9, "island")
    df["clusters"] = df["clusters"].mask(df.index < 9, 0)
    with pytest.raises(ValueError, match=r"one cluster.*'island'"):
        read(df, DESIGNS[-1]).inference("x", target="y")


@pytest.mark.parametrize("method", ["merge", "merge_path"])
def test_too_few_clusters_are_refused(method):
    reader = household_survey().catassoc(clusters="strata")
    with pytest.raises(ValueError, match="clusters= gives 4 clusters"):
        getattr(reader, method)("x", target="y")


@pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
class TestRepeatedCustomers:
    def test_noise_passes_only_without_the_clusters(self):
        df = panel(0, columns=200)
        naive, allowed = df.catassoc(exclude="customer"), df.catassoc(clusters="customer")
        assert (naive.summary(target="y")["p_value"] < 0.05).mean() > 0.6
        assert 0.01 < (allowed.summary(target="y")["p_value"] < 0.05).mean() < 0.09
        assert (allowed.fit_merge(target="y").summary["groups"] > 1).mean() < 0.06

    def test_a_merge_warns_of_copies_unless_they_could_not_matter(self):
        df = panel(0, columns=8).drop(columns="customer")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            df.catassoc.merge("x0", target="y")
            df.catassoc.merge("x0", target=(df["x0"] < "3").to_numpy())
        assert sum("repeat far beyond chance" in str(each.message) for each in caught) == 1

    def test_five_copies_tell_no_more_than_one(self):
        df = panel(0, columns=3, effect=0.35)
        once, allowed = df[::5].catassoc(exclude="customer"), df.catassoc(clusters="customer")
        held_out = [r.summary(target="y").loc["x0", "tau_held_out"] for r in (once, allowed)]
        assert held_out[1] == pytest.approx(held_out[0], abs=0.003)
        mappings = [r.fit_merge("x0", target="y").mapping("x0") for r in (once, allowed)]
        pd.testing.assert_series_equal(*mappings)
        assert mappings[1].nunique() > 1

    def test_the_path_holds_out_whole_customers(self):
        df = panel(0, columns=1, customers=600).assign(x=lambda df: df["customer"] // 4)
        naive, allowed = (
            df.astype({"x": str}).catassoc(clusters=clusters).merge_path("x", target="y")
            for clusters in (None, "customer")
        )
        assert naive["tau_held_out"][0] > 0.1
        assert allowed["tau_held_out"][0] < 0

    def test_a_table_too_large_for_the_second_order_keeps_its_level(self):
        rng, df = np.random.default_rng(0), panel(0, columns=1, customers=1500)
        wide = pd.DataFrame(rng.integers(0, 250, (1500, 150)).repeat(5, axis=0)).astype("category")
        p_values = wide.catassoc(clusters=df["customer"]).summary(target=df["y"])["p_value"]
        assert 0.005 < (p_values < 0.05).mean() < 0.09

    def test_few_clusters_keep_the_level_of_the_first_order_test(self):
        rng, village = np.random.default_rng(0), np.arange(8).repeat(40)
        df = pd.DataFrame(rng.integers(0, 3, (8, 400))[village]).astype("category")
        reader = df.catassoc(clusters=village)
        fit = reader.fit_merge(target=village % 2, alpha=0.05)
        assert (fit.summary["groups"] > 1).mean() < 0.02

    def test_a_drifting_number_does_not_pass_for_signal(self):
        rng, df = np.random.default_rng(0), panel(0, columns=1)
        balances = rng.normal(size=(300, 100)).repeat(5, axis=0) + rng.normal(0, 0.2, (1500, 100))
        fit = pd.DataFrame(balances).catassoc(clusters=df["customer"]).fit_merge(target=df["y"])
        assert (fit.summary["groups"] > 1).mean() < 0.08


class TestIds:
    @pytest.mark.parametrize("dtype", [str, int])
    def test_a_fit_on_a_customers_number_says_that_it_holds_for_the_same_ids(self, dtype):
        df = panel(0, columns=1, customers=500).astype({"customer": dtype})
        with pytest.warns(DataWarning) as caught:
            df.rename(columns={"customer": "id"}).catassoc.fit_merge("id", target="y", alpha=1)
        assert any("only for the same ids" in str(warning.message) for warning in caught)

    def test_a_key_that_follows_the_target_is_one_group(self):
        keys = np.sort(np.random.default_rng(0).choice(10**6, 800, replace=False)) + 4 * 10**9
        df = pd.DataFrame({"RespondentID": keys, "y": np.arange(800) < 300})
        with pytest.warns(DataWarning) as caught:
            assert df.catassoc.merge("RespondentID", target="y")["RespondentID"].nunique() == 1
        assert any("identifiers: 'RespondentID'" in str(warning.message) for warning in caught)

    def test_rare_answers_to_a_mostly_skipped_question_are_not_ids(self):
        x = [f"other {i % 40}" if i < 100 else None for i in range(1000)]
        fit = pd.DataFrame({"x": x, "y": np.arange(1000) < 150}).catassoc.fit_merge(target="y")
        assert fit.summary.loc["x", "groups"] == 2
