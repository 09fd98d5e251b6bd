"""The additive model, against statsmodels and against tables whose truth is known."""

import itertools
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.api as sm
from scipy.special import expit

import pdcat
from pdcat import amount
from pdcat._effects import shapley
from pdcat._sources import parquet

pytestmark = pytest.mark.filterwarnings("ignore:Whole rows")
TARGETS = {"event": "event", "cost": amount("cost"), "claims": amount("claims", per="years")}
FAMILIES = {
    "event": sm.families.Binomial(),
    "cost": sm.families.Gaussian(),
    "claims": sm.families.Poisson(),
}
FEATURES = ["age", "region", "plan", "grey", "noise"]
each_target = pytest.mark.parametrize("name", TARGETS)


def policies(rows=4000, seed=3):
    """Age, region and plan matter. Grey hair only goes with age."""
    rng = np.random.default_rng(seed)
    age, region, plan = rng.uniform(18, 80, rows), rng.integers(0, 6, rows), rng.random(rows) < 0.4
    score = (age < 30) + 0.8 * (age > 65) + 0.7 * (region % 2) - 0.6 * plan - 1
    years = rng.uniform(0.1, 2, rows)
    return pd.DataFrame({
        "age": age,
        "region": np.array(list("abcdef"))[region],
        "plan": plan,
        "grey": rng.random(rows) < (age - 18) / 62,
        "noise": rng.choice(list("pqrs"), rows),
        "event": rng.random(rows) < expit(score),
        "cost": 100 + 20 * score + 15 * rng.normal(size=rows),
        "claims": rng.poisson(years * np.exp(score)),
        "years": years,
        "weight": rng.lognormal(0, 0.5, rows),
        "home": np.arange(rows) // 20,
    })  # fmt: skip


DF = policies()


def fit(name, df=DF, features=FEATURES, reading=None, **arguments):
    reader = pdcat.catassoc(df, **(reading or {}))
    return reader.fit_effects(features, target=TARGETS[name], progress=False, **arguments)


def predictions(effects, name, df=DF):
    predict = effects.predict_proba if name == "event" else effects.predict
    predicted = predict(df, unseen="ignore")
    return predicted[True] if name == "event" else predicted


def glm(effects, name, df=DF, weights=None, **covariance):
    """The centred effects and their errors, by statsmodels."""
    groups = effects.grouping.transform(df)[effects.features]
    every = pd.get_dummies(groups).astype(float)
    design = sm.add_constant(pd.get_dummies(groups, drop_first=True).astype(float))
    exposure = df["years"] if name == "claims" else None
    model = sm.GLM(df[name] * 1.0, design, FAMILIES[name], exposure=exposure, var_weights=weights)
    result = model.fit(tol=1e-12, **covariance)
    mass = np.ones(len(df)) * (1 if weights is None else weights)
    mass = mass * (1 if exposure is None else exposure)
    contrasts = pd.DataFrame(0.0, every.columns, design.columns)
    for feature in effects.features:
        own = [column for column in every if column.startswith(f"{feature}_")]
        shares = np.average(every[own], axis=0, weights=mass)
        contrasts.loc[own, own[1:]] = (np.eye(len(own)) - shares)[:, 1:]
    test = result.t_test(contrasts.to_numpy())
    return test.effect, test.sd


@each_target
def test_it_keeps_the_drivers_and_finds_their_groups(name):
    effects = fit(name)
    assert effects.features == ["age", "region", "plan"]
    table = effects.table("region")
    odd = table["levels"].map(lambda levels: levels[0] in "bdf")
    assert all(len({level in "bdf" for level in levels}) == 1 for levels in table["levels"])
    gap = table["effect"][odd].mean() - table["effect"][~odd].mean()
    assert gap == pytest.approx(14 if name == "cost" else 0.7, rel=0.2)


@each_target
def test_effects_add_up_to_the_prediction_and_average_zero(name):
    effects = fit(name, reading={"weights": "weight"})
    parts = effects.transform(DF)[effects.features]
    inverse = FAMILIES[name].link.inverse
    expected = inverse(effects.baseline + parts.sum(axis=1))
    np.testing.assert_allclose(predictions(effects, name), expected)
    mass = DF["weight"] * (DF["years"] if name == "claims" else 1)
    np.testing.assert_allclose(np.average(parts, axis=0, weights=mass), 0, atol=1e-9)


@each_target
def test_unshrunk_effects_and_errors_are_those_of_statsmodels(name):
    effects = fit(name, shrink=False)
    expected, errors = glm(effects, name)
    np.testing.assert_allclose(effects.table()["effect"], expected, atol=1e-5)
    if name == "claims":  # whose dispersion is estimated
        fitted = effects.predict(DF) * DF["years"]
        errors = errors * np.sqrt(((DF["claims"] - fitted) ** 2).sum() / fitted.sum())
    if name != "event":  # groups may differ in their spread, so HC1 counts where it is larger
        parameters = 1 + len(effects.table()) - len(effects.features)
        sandwich = glm(effects, name, cov_type="HC0")[1] / np.sqrt(1 - parameters / len(DF))
        errors = np.maximum(errors, sandwich)
    np.testing.assert_allclose(effects.table()["se"], errors, 0.005 if name == "claims" else 1e-4)


@each_target
@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("clustered", [False, True])
def test_errors_under_weights_and_clusters_are_sandwich_errors(name, clustered):
    reading = {"weights": "weight"} | ({"clusters": "home"} if clustered else {})
    effects = fit(name, reading=reading, shrink=False)
    covariance = {"cov_type": "cluster", "cov_kwds": {"groups": DF["home"]}}
    covariance = covariance if clustered else {"cov_type": "HC0"}
    expected, errors = glm(effects, name, weights=DF["weight"], **covariance)
    np.testing.assert_allclose(effects.table()["effect"], expected, atol=1e-5)
    np.testing.assert_allclose(effects.table()["se"], errors, 0.005)


def test_a_group_for_each_row_leaves_no_error_to_estimate():
    effects = fit("cost", DF[:2].assign(region=["a", "b"]), ["region"], keep="region")
    assert effects.table()["se"].isna().all()
    assert np.isfinite(effects.plot("region").get_xlim()).all()


def test_shrinkage_draws_thin_groups_in():
    df = policies(600)
    grouping = df.catassoc.fit_merge(["noise", "region"], target="event", groups=6)
    shrunk, free = (fit("event", df, None, grouping=grouping, shrink=s) for s in (True, False))
    spread = [each.table("noise")["effect"].std() for each in (shrunk, free)]
    assert spread[0] < 0.8 * spread[1]


@each_target
def test_noise_keeps_no_column_in_19_runs_of_20(name):
    runs = (policies(400, seed) for seed in range(40))
    shuffled = (df.assign(**policies(400, 99)[FEATURES]) for df in runs)
    assert sum(bool(fit(name, df).features) for df in shuffled) <= 3


def test_noise_beside_a_driver_is_seldom_kept():
    kept = []
    for seed in range(10):
        noise = pd.DataFrame(np.random.default_rng(100 + seed).integers(0, 5, (1000, 10)))
        df = policies(1000, seed).join(noise)
        kept += fit("cost", df, ["plan", *noise]).features
    assert kept.count("plan") == 10
    assert len(kept) <= 14


def test_a_property_of_clusters_is_no_driver():
    kept = 0
    for seed in range(10):
        rng, home = np.random.default_rng(seed), DF["home"] // 4
        df = DF.assign(noise=rng.choice(list("abc"), 50)[home], home=home)
        df["cost"] += 15 * rng.normal(size=50)[home]
        kept += "noise" in fit("cost", df, ["plan", "noise"], {"clusters": "home"}).features
    assert kept <= 2


def test_with_no_column_it_predicts_the_overall_rate(tmp_path):
    effects = fit("event", features=["noise"])
    assert effects.features == []
    assert effects.table().empty
    assert effects.tau_held_out == 0
    assert "No column adds" in repr(effects)
    assert "No column adds" in effects._repr_html_()
    np.testing.assert_allclose(effects.predict_proba(DF)[True], DF["event"].mean())
    assert effects.drivers["share"].tolist() == [0]
    effects.save(tmp_path / "e.json")
    found = pdcat.load(tmp_path / "e.json").evaluate(DF).iloc[0]
    assert found[["tau_held_out", "psi"]].tolist() == pytest.approx([0, 0], abs=1e-9)
    with pytest.raises(ValueError, match="keep="):
        effects.points()


@each_target
def test_held_out_figures_are_those_of_new_rows(name):
    effects, new = fit(name), policies(40_000, 1)
    score = effects.evaluate(new)["tau_held_out"].item()
    assert effects.tau_held_out == pytest.approx(score, abs=0.03)
    without = fit(name, features=["age", "plan"]).evaluate(new)["tau_held_out"].item()
    assert effects.drivers.loc["region", "added"] == pytest.approx(score - without, rel=0.35)


def test_what_a_strong_column_adds_to_rare_events():
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"strong": rng.random(8000) < 0.1, "weak": rng.random(8000) < 0.5})
    df["event"] = rng.random(8000) < expit(5 * df["strong"] + df["weak"] - 5)
    both, weak = fit("event", df, ["strong", "weak"]), fit("event", df, ["weak"])
    lost = both.tau_held_out - weak.tau_held_out
    assert both.drivers.loc["strong", "added"] == pytest.approx(lost, abs=0.02)


def test_a_column_makes_up_for_the_rounding_of_the_one_before():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, 2000)
    df = pd.DataFrame({"x": x, "z": np.where(rng.random(2000) < 0.7, x, rng.integers(0, 4, 2000))})
    df["cost"] = x + 2 * (df["z"] > 1) + rng.normal(size=2000) / 10
    assert len(fit("cost", df, ["x", "z"]).table("z")) == 2
    assert len(fit("cost", df, ["x", "z"], max_groups={"x": 2}).table("z")) == 4


def test_the_held_out_tau_of_forced_noise_is_not_above_zero():
    noise = pd.DataFrame(np.random.default_rng(1).integers(0, 20, (400, 5)).astype(str))
    df = policies(400).join(noise)
    effects = fit("cost", df, list(noise), keep=list(noise), shrink=False)
    assert effects.tau_held_out < 0.01 < effects.evaluate(df)["tau_held_out"].item()


def test_drivers_list_every_column_with_the_kept_ones_first():
    drivers = fit("cost", DF.assign(one=1, row=DF.index), [*FEATURES, "one", "row"]).drivers
    assert drivers.columns.tolist() == ["kept", "groups", "alone", "added", "share"]
    assert drivers["kept"].tolist() == [True] * 3 + [False] * 4
    assert drivers.index[3] == "grey"
    assert (drivers["added"][3:] == 0).all()
    assert drivers["share"][:3].is_monotonic_decreasing
    assert drivers["share"].sum() == pytest.approx(1)


@pytest.mark.parametrize("sampled", [False, True])
def test_shares_average_what_a_column_adds_over_all_orders(sampled, monkeypatch):
    monkeypatch.setattr(shapley, "EXACT_COLUMNS", 0 if sampled else 12)
    df, names = DF.assign(young=DF["age"] < 40), ["age", "young", "region", "plan"]
    groups = df.catassoc.merge(names, target=TARGETS["cost"])

    def explained(columns):
        design = pd.get_dummies(groups[list(columns)].assign(one="1")).astype(float)
        fitted = design @ np.linalg.lstsq(design, df["cost"], rcond=None)[0]
        return fitted.var()

    known = {frozenset(c): explained(c) for k in range(5) for c in itertools.combinations(names, k)}
    parts = pd.Series(0.0, names)
    for order in itertools.permutations(names):
        for i, name in enumerate(order):
            parts[name] += known[frozenset(order[: i + 1])] - known[frozenset(order[:i])]
    found = fit("cost", df, names).drivers["share"][names]
    np.testing.assert_allclose(found, parts / parts.sum(), atol=0.01 if sampled else 1e-6)


@pytest.mark.parametrize("sampled", [False, True])
def test_twins_share_alike_and_one_is_kept(sampled, monkeypatch):
    monkeypatch.setattr(shapley, "EXACT_COLUMNS", 0 if sampled else 12)
    df, names = DF.assign(twin=DF["region"].str.upper()), [*FEATURES, "twin"]
    drivers = fit("event", df, names).drivers.loc[["region", "twin"]]
    assert drivers["kept"].sum() == 1
    assert drivers["share"].iloc[0] == pytest.approx(drivers["share"].iloc[1])
    both = fit("event", df, names, keep=["region", "twin"])
    assert both.table()["effect"].abs().max() < 2


def test_a_column_that_separates_the_classes():
    df = DF.assign(leak=DF["event"])
    assert 3 < fit("event", df, ["leak", "plan"]).table("leak")["effect"].max() < 20
    with pytest.warns(pdcat.DataWarning, match="did not converge.*'leak'.*shrink=True"):
        effects = fit("event", df, ["leak", "plan"], shrink=False)
    assert np.isfinite(effects.table()["effect"]).all()


def test_thousands_of_levels():
    rng = np.random.default_rng(0)
    level, true = rng.integers(0, 3000, 20_000), rng.normal(size=3000)
    df = pd.DataFrame({"x": level.astype(str), "cost": true[level] + rng.normal(size=20_000)})
    with pytest.warns(pdcat.DataWarning, match="clusters="):
        effects = fit("cost", df, ["x"])
    assert np.corrcoef(effects.transform(df)["x"], true[level])[0, 1] > 0.9
    assert effects.tau_held_out == pytest.approx(0.42, abs=0.04)


def test_one_huge_value_makes_no_group_of_its_own():
    df = DF.copy()
    df.loc[(df["age"] - 45).abs().idxmin(), "cost"] = 2500
    table = fit("cost", df).table("age")
    assert table["rows"].min() > 40


@each_target
def test_limits_hold(name):
    effects = fit(name, max_groups={"age": 2}, min_size=0.3, keep=["age"])
    assert len(effects.table("age")) == 2
    assert effects.table()["rows"].min() >= 1200


@pytest.mark.parametrize("shrink", [True, False])
def test_a_trend_constrains_the_effects_and_not_the_rates(shrink):
    rng = np.random.default_rng(0)
    x = rng.random(5000)
    df = pd.DataFrame({"x": x, "z": rng.random(5000) < x})
    df["cost"] = x - 3 * df["z"] + rng.normal(size=5000) / 2
    table = fit("cost", df, ["x", "z"], trend={"x": "rising"}, shrink=shrink).table("x")
    assert len(table) > 3
    assert table["effect"].is_monotonic_increasing
    assert table["mean"].iloc[0] > table["mean"].iloc[-1]
    with pytest.warns(pdcat.DataWarning, match="more than noise: 'x'.*trend"):
        assert fit("cost", df, ["x", "z"], trend={"x": "falling"}).features == ["z"]


def test_a_trend_is_not_ignored_in_silence():
    grouping = fit("cost").grouping.move("age", 79, to=19)
    with pytest.warns(pdcat.DataWarning, match="groups of 'age' are not ranges"):
        fit("cost", features=None, grouping=grouping, trend="rising")


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.filterwarnings("ignore:Dropped, though")
def test_the_held_out_tau_is_that_of_the_fit_within_its_trend(given):
    rng = np.random.default_rng(0)
    x = rng.random(5000)
    df = pd.DataFrame({"x": x, "z": rng.random(5000) < x})
    df["cost"] = 4 * x + df["z"] + rng.normal(size=5000) / 2
    earlier = pd.DataFrame({"x": rng.random(5000)})  # groups from the same rows get no score
    earlier["z"] = rng.random(5000) < earlier["x"]
    earlier["cost"] = 4 * earlier["x"] + earlier["z"] + rng.normal(size=5000) / 2
    grouping = fit("cost", earlier, ["x", "z"]).grouping if given else None
    effects = fit("cost", df, ["x", "z"], trend={"x": "falling"}, grouping=grouping)
    np.testing.assert_allclose(effects.predict(df).groupby(df["z"]).std(), 0, atol=1e-9)
    fitted = effects.evaluate(df)["tau_held_out"].item()
    assert effects.tau_held_out == pytest.approx(fitted, abs=0.005)
    assert effects.drivers.loc["x", "added"] == pytest.approx(0, abs=1e-9)


def test_the_event_turns_the_signs_and_the_trend():
    second, first = fit("event"), fit("event", event=False)
    np.testing.assert_allclose(first.table()["effect"], -second.table()["effect"], atol=1e-4)
    np.testing.assert_allclose(first.table()["mean"], 1 - second.table()["mean"])
    pd.testing.assert_frame_equal(first.predict_proba(DF), second.predict_proba(DF), atol=1e-4)
    rising = fit("event", event=False, trend={"age": "rising"}).table("age")["effect"]
    assert rising.is_monotonic_increasing
    assert len(rising) > 1


def test_special_values_stay_apart_and_gaps_have_an_effect():
    df = DF.assign(age=DF["age"].mask(DF.index % 50 == 0, -1).mask(DF.index % 10 == 1))
    df["cost"] += 50 * df["age"].isna()
    table = fit("cost", df, reading={"special": {"age": [-1]}}).table("age")
    assert table.loc["-1", "rows"] == 80
    assert table["effect"].idxmax() == "(missing)"


@each_target
def test_counts_are_repeated_rows(name):
    df, names = DF[:1500].assign(n=np.arange(1500) % 3), ["region", "plan"]
    counted = fit(name, df, names, {"counts": "n"})
    repeated = fit(name, df.loc[df.index.repeat(df["n"])], names)
    pd.testing.assert_frame_equal(counted.table(), repeated.table(), atol=1e-6)
    assert counted.evaluate(df)["psi"].item() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("name", ["cost", "claims"])
def test_the_unit_changes_no_group(name):
    plain, scaled = fit(name), fit(name, DF.assign(**{name: DF[name] * 1e6}))
    np.testing.assert_allclose(scaled.predict(DF), 1e6 * plain.predict(DF), 1e-4)


@each_target
@pytest.mark.parametrize("kind", ["parquet", "dask"])
def test_every_kind_of_table_gives_the_same_fit(name, kind, tmp_path):
    DF.to_parquet(tmp_path / "t.parquet", row_group_size=900)
    data = tmp_path / "t.parquet" if kind == "parquet" else dd.from_pandas(DF, npartitions=2)
    reading = {"weights": "weight", "clusters": "home"} if name == "cost" else {}
    expected, found = fit(name, reading=reading), fit(name, data, reading=reading)
    pd.testing.assert_frame_equal(found.table(), expected.table(), atol=1e-6)
    pd.testing.assert_frame_equal(found.drivers, expected.drivers, atol=1e-6)


def test_a_sparse_matrix_gives_the_frames_fit():
    frame = DF[["plan", "grey"]].assign(young=DF["age"] < 30)
    matrix, y = scipy.sparse.csr_array(frame.to_numpy(float)), DF["event"].to_numpy()
    found = pdcat.catassoc(matrix, columns=list(frame)).fit_effects(target=y)
    expected = frame.catassoc.fit_effects(target=y)
    np.testing.assert_allclose(found.predict_proba(matrix), expected.predict_proba(frame))


@each_target
@pytest.mark.parametrize("extra", [0, 20])
def test_files_are_read_under_thirty_times_however_many_columns_are_noise(
    name, extra, tmp_path, monkeypatch
):
    noise = np.random.default_rng(0).integers(0, 3, (len(DF), extra))
    df = DF.join(pd.DataFrame(noise).add_prefix("x"))
    df.to_parquet(tmp_path / "t.parquet")
    passes, reduce = [], parquet._Batches.reduce
    monkeypatch.setattr(parquet, "BATCH_ROWS", (2000, 2000))
    monkeypatch.setattr(parquet._Batches, "reduce", lambda *a: passes.append(1) or reduce(*a))
    fit(name, tmp_path / "t.parquet", [*FEATURES, *df.filter(regex="^x")])
    assert 5 < len(passes) < 30


def test_an_edited_grouping_is_fitted_as_it_is():
    grouping = fit("event").grouping.isolate("region", "a").rename("plan", {"True": "on plan"})
    effects = fit("event", policies(seed=2), None, grouping=grouping, shrink=False)
    assert effects.table().index.equals(grouping.table().index)
    expected, _ = glm(effects, "event", policies(seed=2))
    np.testing.assert_allclose(effects.table()["effect"], expected, atol=1e-5)
    assert fit("event", features=["plan"], grouping=grouping).features == ["plan"]


def test_a_grouping_keeps_its_event():
    first = fit("event", event=False, shrink=False)
    again = fit("event", features=None, grouping=first.grouping, shrink=False)
    pd.testing.assert_frame_equal(again.points(), first.points(), atol=1e-4)
    other = fit("event", features=None, grouping=first.grouping, event=True)
    np.testing.assert_allclose(other.table()["mean"], 1 - first.table()["mean"])
    words = DF.assign(event=DF["event"].map({False: "no", True: "yes"}))
    assert "event = yes" in repr(fit("event", words, None, grouping=first.grouping))
    assert fit("cost", features=None, grouping=first.grouping).features == first.features


def test_a_grouping_of_a_joint_and_of_special_values():
    df = DF.assign(age=DF["age"].mask(DF.index % 50 == 0, -1).mask(DF.index % 10 == 1))
    features = ["age", pdcat.joint("region", "plan", name="both")]
    grouping = df.catassoc(special=[-1]).fit_merge(features, target="event")
    effects = fit("cost", df, None, grouping=grouping, shrink=False)
    np.testing.assert_allclose(effects.table()["effect"], glm(effects, "cost", df)[0], atol=1e-5)


def test_a_grouping_of_other_levels_than_the_rows_have():
    grouping = DF[DF["region"] != "a"].catassoc.fit_merge("region", target="event", groups=5)
    df = DF[DF["region"] != "b"]
    with pytest.warns(pdcat.DataWarning, match="never saw, in 'region'"):
        effects = fit("event", df, None, grouping=grouping)
    assert effects.table("region").loc["b", ["rows", "effect"]].tolist() == [0, 0]
    parts = effects.transform(df, "ignore")["region"]
    assert (parts[df["region"] == "a"] == 0).all()
    assert parts.mean() == pytest.approx(0, abs=1e-9)


def test_an_unseen_level_has_no_effect_and_another_type_is_doubted():
    effects = fit("cost")
    new = DF[:4].assign(region=["a", "new", None, "b"])
    assert (effects.transform(new, "ignore")["region"] == 0).tolist() == [False, True, True, False]
    assert effects.evaluate(new)["unseen"].item() == 0.5
    with pytest.warns(pdcat.DataWarning, match="'region' holds numbers"):
        effects.predict(DF.assign(region=1))


def test_points_follow_the_odds():
    effects = fit("event")
    points, groups = effects.points(500, 20, 40)["points"], effects.grouping.transform(DF)
    total = sum(points[feature].reindex(groups[feature]).to_numpy() for feature in effects.features)
    p = effects.predict_proba(DF)[True]
    np.testing.assert_allclose(total, 500 + 40 * np.log2((1 - p) / p / 20), atol=1.5)
    assert points.dtype == np.int64


def test_evaluate_measures_drift_over_the_deciles_of_the_score():
    effects, young = fit("event"), policies(seed=1).query("age < 50")
    then, now = (effects.predict_proba(df)[True].round(9) for df in (DF, young))
    ends = np.unique(np.quantile(then, np.arange(1, 10) / 10, method="inverted_cdf"))
    then, now = (np.bincount(np.searchsorted(ends, v)) / len(v) for v in (then, now))
    assert effects.evaluate(young)["psi"].item() == pytest.approx((now - then) @ np.log(now / then))
    assert effects.evaluate(DF)["psi"].item() == 0


@each_target
def test_sql_gives_the_prediction(name, engine):
    effects, new = fit(name), DF[:200].assign(region=DF["region"].replace("a", "new"))
    found = engine.run(effects.to_sql(engine.dialect), new[FEATURES])
    np.testing.assert_allclose(np.array(found, float), predictions(effects, name, new))


@each_target
def test_files_and_pickles_hold_the_whole_fit(name, tmp_path):
    effects = fit(name, reading={"weights": "weight"})
    effects.save(tmp_path / "e.json")
    for copy in (pdcat.load(tmp_path / "e.json"), pickle.loads(pickle.dumps(effects))):
        assert (repr(copy), copy.to_sql()) == (repr(effects), effects.to_sql())
        pd.testing.assert_frame_equal(copy.table(), effects.table())
        pd.testing.assert_frame_equal(copy.evaluate(DF[:500]), effects.evaluate(DF[:500]))


def test_a_plain_number_is_read_as_an_amount():
    found = DF.catassoc.fit_effects(FEATURES, target="cost")
    pd.testing.assert_frame_equal(found.table(), fit("cost").table())


def test_plots_show_the_table():
    effects = fit("event")
    ax = effects.plot()
    assert [bar.get_width() for bar in ax.patches] == effects.drivers["share"].tolist()
    *_, unadjusted, adjusted = effects.plot("plan").lines
    assert adjusted.get_xdata().tolist() == effects.table("plan")["effect"].tolist()
    rates = DF.groupby("plan")["event"].mean()
    assert np.diff(unadjusted.get_xdata()) == pytest.approx(np.diff(np.log(rates / (1 - rates))))


@pytest.mark.parametrize("share", [0.5, 1])
def test_a_group_without_events_has_no_unadjusted_effect(share):
    df = DF.assign(event=DF["plan"] & (DF.index < share * len(DF)))
    *_, unadjusted, _ = fit("event", df, ["plan"]).plot("plan").lines
    np.testing.assert_allclose(unadjusted.get_xdata(), [0 if share < 1 else np.nan, np.nan])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: fit("event", features=["event"]), ValueError, "is the target"),
        (
            lambda: DF.catassoc.fit_effects(target="age", grouping=fit("event").grouping),
            ValueError,
            "'age' is the target",
        ),
        (lambda: fit("event", DF.assign(event=1)), ValueError, "constant"),
        (lambda: fit("event", reading={"dropna": True}), ValueError, "dropna"),
        (lambda: fit("event", grouping="age"), TypeError, "must be a Grouping"),
        (lambda: fit("event", grouping=fit("event").grouping, min_size=5), ValueError, "settles"),
        (lambda: fit("event", keep="agee"), KeyError, "Did you mean 'age'"),
        (lambda: fit("event", shrink="no"), ValueError, "shrink must be"),
        (lambda: fit("event").table("noise"), KeyError, "dropped.*keep="),
        (lambda: fit("event").points(pdo=0), ValueError, "pdo must be"),
        (lambda: fit("cost").points(), ValueError, "needs a target of classes"),
        (lambda: fit("cost").predict_proba(DF), ValueError, "needs a target of classes"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_too_many_features_are_refused():
    df = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (50, 300)))
    with pytest.raises(ValueError, match="up to 200 features"):
        df.catassoc.fit_effects(target=0)


@pytest.mark.parametrize("clustered", [False, True])
def test_errors_under_strata_are_about_each_stratums_mean(clustered):
    df = DF.assign(stratum=DF["home"] % 4)
    df["cost"] += 40 * df["stratum"] * df["plan"]
    reading = {"strata": "stratum"} | ({"clusters": "home"} if clustered else {})
    table = fit("cost", df, ["plan"], reading, shrink=False).table("plan")
    groups = df.groupby("plan")["cost"]
    # The effect of a plan is the other rows' share times the difference of the two means.
    influence = (df["cost"] - groups.transform("mean")) / groups.transform("size")
    influence *= np.where(df["plan"], 1, -1) * (1 - df["plan"].mean())
    totals = influence.groupby([df["stratum"], df["home"] if clustered else df.index]).sum()
    variance = (totals.groupby("stratum").var() * totals.groupby("stratum").size()).sum()
    assert table.loc["True", "se"] == pytest.approx(np.sqrt(variance), rel=1e-3)
