"""Each claim of coverage, of a false-alarm rate or of a held-out figure, against a known truth."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import pdcat

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
Y = pdcat.amount("y")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def coverage(bounds, truth):
    return ((bounds["low"] <= truth) & (truth <= bounds["high"])).mean()


@pytest.mark.parametrize("measure", ["tau", "theils_u"])
@pytest.mark.parametrize(("levels", "spread"), [(80, 0.6), (80, 0), (4, 1)])
def test_intervals_cover_measures_that_chance_inflates(rng, measure, levels, spread):
    shares = np.exp(rng.normal(0, spread, (levels, 3)))
    shares /= shares.sum()
    x, y = np.divmod(rng.choice(shares.size, 300 * 800, p=shares.ravel()), 3)
    rows = pd.DataFrame({"x": pd.Categorical(x), "y": y, "run": np.arange(len(x)) // 800})
    found = rows.catassoc(bins=None).compare("x", target="y", by="run", measure=measure)
    truth = round(getattr(pdcat.measures, measure)(shares), 12)
    assert coverage(found, truth) > 0.92
    usual = 3.92 * found["se"].mean() + found["estimate"].mean() - truth
    assert (found["high"] - found["low"]).median() < 1.15 * usual


@pytest.mark.parametrize("per", [None, 1])
def test_intervals_cover_the_tau_of_an_amount(rng, per):
    means, x = np.linspace(1, 3, 50), rng.integers(0, 50, 300 * 600)
    rows = pd.DataFrame({"x": pd.Categorical(x), "y": rng.poisson(means[x])})
    reader = rows.assign(run=np.arange(len(x)) // 600).catassoc(bins=None)
    truth = reader.tau("x", target=pdcat.amount("y", per=per))
    assert coverage(reader.compare("x", target=pdcat.amount("y", per=per), by="run"), truth) > 0.92


@pytest.mark.parametrize(
    ("law", "most"), [(stats.lognorm(1.4), 1), (stats.gamma(0.1), 1), (stats.norm(-5, 1), 0.975)]
)
def test_intervals_cover_a_mean(rng, law, most):
    rows = pd.DataFrame({"x": pd.Categorical(np.arange(40_000) // 40), "y": law.rvs(40_000, rng)})
    bounds = rows.catassoc.crosstab("x", target=Y)
    assert 0.92 < coverage(bounds, law.mean()) <= most
    assert (bounds["low"] >= min(rows["y"].min(), 0)).all()


@pytest.mark.parametrize("per", [None, 1])
def test_one_huge_amount_leaves_the_other_intervals(rng, per):
    rows = pd.DataFrame({"x": list("abc") * 100, "y": rng.lognormal(6, 1, 300)})
    huge = rows.assign(y=rows["y"].mask(rows.index == 0, 1e12))
    before, after = (
        r.catassoc.crosstab("x", target=pdcat.amount("y", per=per)) for r in (rows, huge)
    )
    pd.testing.assert_frame_equal(before.iloc[1:], after.iloc[1:], rtol=1e-4)


def effect_of_b(rows, **options):
    reader = rows.catassoc(**options)
    grouping = reader.fit_merge("x", target=Y, groups=2)
    return reader.fit_effects(target=Y, grouping=grouping).table("x").loc["b"]


def test_the_error_of_a_noisier_group_is_its_own(rng):
    x = np.repeat(["a", "b"], [4500, 500])
    found = effect_of_b(pd.DataFrame({"x": x, "y": rng.normal(x == "b", 1 + 4 * (x == "b"))}))
    truth = 0.9 * np.sqrt(25 / 500 + 1 / 4500)
    assert found["se"] == pytest.approx(truth, rel=0.08)
    assert found["high"] - found["low"] == pytest.approx(3.92 * truth, rel=0.08)


def test_an_effect_among_few_clusters_has_about_welchs_interval(rng):
    village = np.repeat(range(12), 30)
    y = rng.normal(size=12)[village] + rng.normal(size=360)
    rows = pd.DataFrame({"x": np.where(village < 3, "b", "a"), "y": y, "village": village})
    means = rows.groupby("village")["y"].mean()
    error = 0.75 * np.sqrt(means[:3].var() / 3 + means[3:].var() / 9)
    freedom = (1 / 3 + 1 / 9) ** 2 / (1 / 3**2 / 2 + 1 / 9**2 / 8)
    found = effect_of_b(rows, clusters="village")
    assert found["high"] - found["low"] == pytest.approx(2 * stats.t(freedom).isf(0.025) * error)


@pytest.mark.parametrize("target", [Y, lambda rows: rows["y"] > 1])
def test_constant_weights_give_the_errors_of_none(rng, target):
    rows = pd.DataFrame(rng.integers(0, 3, (900, 2)), columns=["x", "z"]).assign(w=3.0)
    rows["y"] = rng.normal(rows["x"] * rows["z"])
    plain, weighted = (
        rows.catassoc(weights=w).fit_effects(["x", "z"], target=target).table() for w in (None, "w")
    )
    np.testing.assert_allclose(plain[["se", "low", "high"]], weighted[["se", "low", "high"]])


def many_levels(rng, rows):
    x = rng.integers(0, 200, rows + 20_000)
    y = rng.random(len(x)) < expit(rng.normal(-1, 1, 200)[x])
    frame = pd.DataFrame({"x": pd.Categorical(x), "y": y})
    return frame[:rows], frame[rows:]


def test_a_summary_allows_for_an_earlier_merge(rng):
    excess = []
    for _ in range(6):
        seen, new = many_levels(rng, 2000)
        truth = seen.catassoc.fit_merge(target="y").evaluate(new).loc["x", "tau_held_out"]
        found = seen.catassoc.with_merged(target="y")(progress=False).summary(target="y").loc["x"]
        assert found["tau"] > truth + 0.07
        excess.append(found["tau_held_out"] - truth)
    assert abs(np.mean(excess)) < 0.025


def test_merged_noise_is_not_significant(rng):
    rows = pd.DataFrame({"x": rng.integers(0, 90, 900).astype(str), "y": rng.random(900) < 0.5})
    merged = rows.catassoc.with_merged(target="y", groups=3, suffix="_g").summary(target="y")
    assert merged.loc["x_g", "p_value"] == merged.loc["x", "p_value"] > 0.05


def test_groups_from_the_same_rows_give_no_held_out_figure(rng):
    seen, new = many_levels(rng, 2000)
    own, other = (rows.catassoc.fit_merge(target="y") for rows in (seen, new))
    again, merged = (
        seen.catassoc.fit_effects(target="y", grouping=own),
        seen.catassoc.with_merged(target="y"),
    )
    for fit in (again, merged.fit_effects(target="y"), merged.segment(target="y")):
        assert np.isnan(fit.tau_held_out)
        assert "evaluate" in repr(fit)
    assert merged.forward_select(target="y").steps["tau_held_out"].isna().all()
    assert seen.catassoc.fit_effects(target="y", grouping=other).tau_held_out > 0.1


def test_added_is_what_a_refit_loses(rng):
    others = pd.DataFrame(rng.integers(0, 2, (6000, 5))).add_prefix("x")
    rows = others.assign(y=others.sum(axis=1) > 2)
    rows["y"] ^= rng.random(6000) < 0.02
    rows["tell"] = rows["y"] ^ (rng.random(6000) < 0.002)
    fit = rows.catassoc.fit_effects(target="y", keep=list(others))
    lost = fit.tau_held_out - rows.catassoc.fit_effects(list(others), target="y").tau_held_out
    assert fit.drivers.loc["tell", "added"] == pytest.approx(lost, abs=0.03)


def lettered(rng, effect):
    village = np.repeat(np.arange(20), 1 + (20 * rng.lognormal(0, 1.3, 20)).astype(int))
    rates = 0.6 * rng.beta(2, 4, (20, 20))[village] + effect * (village[:, None] < 10)
    rows = pd.DataFrame(rng.random(rates.shape) < rates).assign(by=village < 10, village=village)
    return (rows.catassoc(clusters="village").banner(by="by").letters != "").any(axis=1).mean()


def proxy(rng, effect):
    z = rng.lognormal(size=3000)
    x = z * rng.lognormal(0, 0.5, 3000) > 5
    rows = pd.DataFrame({"z": z, "x": x, "y": rng.normal(z + effect * x)})
    return rows.catassoc.summary(["x"], target=Y, given="z")["p_value"].iloc[0] < 0.05


def six_clusters(rng, effect):
    village, own = np.repeat(range(6), 100), rng.random(600) < 0.5
    rows = pd.DataFrame(rng.integers(0, 3, (6, 10))[village]).astype(str).assign(v=village, own=own)
    rows["y"] = rng.random(600) < 0.7 * rng.beta(3, 6, 6)[village] + effect * own
    return len(rows.catassoc(clusters="v").segment(target="y", max_segments=2).rules) > 1


def rare_classes(rng, effect):
    x = rng.choice(4, 1400, p=[0.7, 0.2, 0.09, 0.01])
    y = np.where(
        rng.random(1400) < 0.04,
        rng.integers(2, 42, 1400),
        rng.random(1400) < 0.5 + effect * (x == 1),
    )
    return (
        pd.DataFrame({"x": x, "y": pd.Categorical(y)})
        .catassoc.summary(target="y")["p_value"]
        .iloc[0]
        < 0.05
    )


def long_scale(rng, effect):
    x = rng.integers(0, 12, 1500)
    y = pd.Categorical(rng.normal(15 + effect * x, 6).round().clip(0, 30), ordered=True)
    return pd.DataFrame({"x": x, "y": y}).catassoc.summary(target="y")["p_value"].iloc[0] < 0.05


@pytest.mark.parametrize(
    ("run", "effect", "runs"),
    [
        (lettered, 0.45, 16),
        (proxy, 1.5, 40),
        (six_clusters, 0.35, 60),
        (rare_classes, 0.18, 60),
        (long_scale, 0.3, 60),
    ],
)
def test_noise_passes_seldom_and_a_real_effect_often(rng, run, effect, runs):
    assert np.mean([run(rng, 0) for _ in range(runs)]) <= 0.085
    assert np.mean([run(rng, effect) for _ in range(runs // 4)]) >= 0.8


def test_a_groupings_plot_allows_for_clusters_and_marks_a_cut(rng):
    village = np.repeat(range(33), 20)
    x = np.select([village < 15, village < 30], ["a", "b"], "c")
    rows = pd.DataFrame({"x": x, "village": village, "y": rng.lognormal(0, 1, 33)[village]})
    reader = rows.catassoc(clusters="village")

    def intervals(ax):
        plt.close(ax.figure)
        assert "the interval is cut here" in [t.get_text() for t in ax.get_legend().get_texts()]
        lines = [s for c in ax.collections for s in getattr(c, "get_segments", list)()]
        return sorted(tuple(s[:, 0]) for s in lines if s[0, 0] != s[1, 0])

    of_fit = reader.fit_merge("x", target=Y, groups=3).plot("x")
    np.testing.assert_allclose(
        intervals(of_fit), intervals(reader.plot.groups("x", target=Y, groups=3))
    )


def test_a_class_that_the_fit_never_saw_is_named():
    rows = pd.DataFrame({"x": list("aaab") * 50, "y": [0, 0, 0, 1] * 50})
    with pytest.warns(UserWarning, match="never saw: 2"):
        rows.catassoc.fit_effects(target="y").evaluate(rows.assign(y=rows["y"] + 1))


def test_groups_from_most_of_these_rows_give_no_held_out_figure(rng):
    seen, _ = many_levels(rng, 2000)
    grouping = seen.catassoc.fit_merge(target="y")
    assert np.isnan(seen[:1500].catassoc.fit_effects(target="y", grouping=grouping).tau_held_out)


def test_a_merge_is_remembered_by_its_values(rng):
    seen = many_levels(rng, 2000)[0].copy()
    merged, y = seen.catassoc.with_merged(target="y"), seen.pop("y").to_numpy()
    merged = pickle.loads(pickle.dumps(merged))
    named, given, other = (
        merged.summary("x", target=t).iloc[0] for t in ("y", y, y & (np.arange(2000) > 99))
    )
    assert named["tau_held_out"] == given["tau_held_out"] < named["tau"] - 0.07
    assert np.isnan(other["tau_held_out"])
    assert merged.inference("x", target="y")["low"].isna().all()


def test_the_interval_of_lambda_covers_zero_among_many_levels(rng):
    x, y = rng.integers(0, [80, 3], (80_000, 2)).T
    rows = pd.DataFrame({"x": pd.Categorical(x), "y": y, "run": np.arange(len(x)) // 800})
    found = rows.catassoc(bins=None).compare("x", target="y", by="run", measure="lam")
    assert found["estimate"].mean() > 0.15
    assert coverage(found, 0) > 0.92


def test_a_small_noisy_group_has_its_own_degrees_of_freedom(rng):
    x = np.repeat(["a", "b"], [3000, 8])
    found = effect_of_b(pd.DataFrame({"x": x, "y": rng.normal(0, 1 + 30 * (x == "b"))}))
    assert (found["high"] - found["low"]) / found["se"] == pytest.approx(
        2 * stats.t(7).isf(0.025), 0.01
    )


def test_letters_scale_up_a_cluster_that_fills_its_group(rng):
    village = np.repeat(range(40), [300, *[30] * 39])
    rows = pd.DataFrame({"village": village, "by": village >= 10})
    rows["q"] = rng.random(len(rows)) < rng.uniform(0.2, 0.6, 40)[village] + 0.15 * rows["by"]
    parts, clusters = [], []
    for _, own in rows.groupby("by"):
        h = own.groupby("village").size() / len(own)
        scores = h * (own.groupby("village")["q"].mean() - own["q"].mean())
        parts.append((scores**2 / (1 - h)).sum())
        clusters.append(1 / (h**2).sum())
    gap = rows.groupby("by")["q"].mean().diff().abs().iloc[1]
    g = np.array(clusters)
    welch = (1 / g).sum() ** 2 / (1 / g**2 / (g - 1)).sum()
    p = 2 * stats.t(welch).sf(gap / np.sqrt(sum(parts)))
    for alpha, is_lettered in [(1.15 * p, True), (0.85 * p, False)]:
        letters = (
            rows.catassoc(clusters="village").banner("q", by="by", confidence=1 - alpha).letters
        )
        assert (letters != "").any(axis=None) == is_lettered


def test_a_long_scale_is_also_tested_in_thirds(rng):
    x = rng.integers(0, 2, 1500)
    third = np.where((x == 1) & (rng.random(1500) < 0.2), 2, rng.integers(0, 3, 1500))
    y = 8 * third + rng.integers(0, 8, 1500)
    reader = pd.DataFrame({"x": x}).catassoc
    in_order, apart = (
        reader.summary(target=pd.Categorical(y, ordered=own))["p_value"].iloc[0]
        for own in (True, False)
    )
    assert in_order < apart / 4
