"""The predictions of the additive model add up, in large tables and in summed ones."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pdcat
from pdcat import amount
from tests.effects.test_effects import DF, FEATURES, each_target, fit, predictions

pytestmark = pytest.mark.filterwarnings("ignore:Whole rows")
RATE = amount("claims", per="years")
CELLS = pd.DataFrame({
    "zone": list("aabbcc"),
    "young": [0, 1] * 3,
    "years": 1e4,
    "claims": [500, 1000, 1000, 2000, 2000, 4000],
})  # fmt: skip


def assert_balanced(effects, name, df=DF, weights=1):
    exposure = df["years"] if name == "claims" else 1
    predicted = (predictions(effects, name, df) * exposure * weights).sum()
    assert predicted == pytest.approx((df[name] * weights).sum(), rel=1e-9)


@each_target
@pytest.mark.parametrize(
    "arguments",
    [{}, {"max_groups": 2, "min_size": 0.2}, {"trend": {"age": "valley"}}, {"features": ["noise"]}],
)
def test_the_predictions_add_up_to_the_actual_total(name, arguments):
    assert_balanced(fit(name, **arguments), name)
    weighted = fit(name, reading={"weights": "weight"}, **arguments)
    assert_balanced(weighted, name, weights=DF["weight"])


def test_they_add_up_for_tables_in_pieces(tmp_path):
    DF.to_parquet(tmp_path / "t.parquet", row_group_size=900)
    assert_balanced(fit("claims", tmp_path / "t.parquet"), "claims")
    assert_balanced(fit("event", dd.from_pandas(DF, npartitions=2)), "event")


@pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
def test_they_add_up_where_a_given_grouping_lacks_a_level():
    grouping = DF[DF["region"] != "a"].catassoc.fit_merge("region", target="event")
    assert_balanced(fit("event", features=None, grouping=grouping), "event")


def test_rare_events_are_right_among_the_riskiest_rows():
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.integers(0, 5, (60_000, 6))).add_prefix("x")
    truth = expit(0.35 * (df - 2).sum(axis=1) - 5)
    df["event"] = rng.random(len(df)) < truth
    predicted = df.catassoc.fit_effects(target="event").predict_proba(df)[True]
    top = truth > truth.quantile(0.95)
    assert predicted[top].sum() == pytest.approx(df["event"][top].sum(), rel=0.1)


@each_target
def test_the_order_of_the_columns_changes_nothing(name):
    df, names = DF.assign(twin=DF["region"].str.upper()), [*FEATURES, "twin"]
    first, second = fit(name, df, names), fit(name, df, names[::-1])
    assert second.features == first.features[::-1]
    np.testing.assert_allclose(predictions(first, name, df), predictions(second, name, df), 1e-6)
    pd.testing.assert_frame_equal(first.drivers.sort_index(), second.drivers.sort_index())


def test_true_groups_are_seldom_split():
    rng, groups = np.random.default_rng(0), []
    for _ in range(8):
        df = pd.DataFrame({"age": rng.integers(18, 80, 20_000), "plan": rng.integers(0, 6, 20_000)})
        df["y"] = rng.random(len(df)) < expit(2.0 * (df["age"] > 50) + df["plan"] % 2 - 2)
        groups.append(len(df.astype({"plan": str}).catassoc.fit_effects(target="y").table()))
    assert 4 <= np.mean(groups) <= 5


@pytest.mark.parametrize("unit", [1, 0.0017])
def test_a_few_cells_of_many_events_keep_their_columns(unit):
    cells = CELLS.assign(claims=CELLS["claims"] * unit)
    effects = cells.catassoc.fit_effects(target=RATE)
    np.testing.assert_allclose(effects.predict(cells) * 1e4, cells["claims"], 0.01)
    assert effects.drivers["share"].sum() == pytest.approx(1)


def test_noise_beside_a_small_tariff_does_not_hide_it():
    rng, cell = np.random.default_rng(0), np.arange(12)
    cells = pd.DataFrame(rng.random((12, 2))).assign(zone=cell // 3, use=cell % 3, years=1e4)
    cells["claims"] = rng.poisson(500 * 1.5 ** cells["zone"] * 2.0 ** cells["use"])
    reader = cells.astype({"zone": str, "use": str}).catassoc
    assert {"zone", "use"} <= set(reader.fit_effects(target=RATE).features)


def test_whole_costs_are_not_taken_for_counts():
    costs = CELLS.assign(claims=[440_000, 470_000, 400_000, 510_000, 450_000, 380_000])
    assert costs.catassoc.fit_effects(target=RATE).features == []


def test_a_table_of_one_column_needs_counts():
    cells = pd.DataFrame({"zone": list("abcdefghijkl"), "years": 1e4})
    cells["claims"] = np.arange(500, 4100, 300)
    effects = cells.catassoc.fit_effects(target=RATE)
    np.testing.assert_allclose(effects.predict(cells) * 1e4, cells["claims"], 0.1)
    with pytest.warns(pdcat.DataWarning, match="as many levels as there are rows"):
        cells.assign(claims=cells["claims"] + 0.5).catassoc.fit_effects(target=RATE)


@pytest.mark.parametrize("weights", [None, np.ones(2)])
def test_one_cell_for_each_level_has_poissons_errors(weights):
    cells = pd.DataFrame({"zone": ["a", "b"], "years": 1e4, "claims": [400, 900]})
    table = cells.catassoc(weights=weights).fit_effects(target=RATE).table("zone")
    np.testing.assert_allclose(table["mean"], [0.04, 0.09])
    np.testing.assert_allclose(table["se"], np.sqrt(1 / 400 + 1 / 900) / 2, 1e-3)


@pytest.mark.parametrize("ages", [range(18, 81), range(101), range(20, 80, 5), range(30, 36)])
def test_one_row_for_each_age_is_a_scale(ages):
    cells = pd.DataFrame({"age": ages, "years": 1e4})
    true = 0.05 * np.exp(2 * np.linspace(0, 1, len(cells)))
    cells["claims"] = np.random.default_rng(0).poisson(1e4 * true)
    effects = cells.catassoc.fit_effects(target=RATE)
    np.testing.assert_allclose(effects.predict(cells), true, 0.15)
    assert effects.drivers["share"].tolist() == [1]


@pytest.mark.parametrize("name", ["cell_id", "Unnamed: 0"])
def test_the_numbers_of_the_cells_are_still_an_identifier(name):
    cells = pd.DataFrame({name: range(60), "years": 1e4, "claims": np.arange(60) * 50})
    assert cells.catassoc.fit_effects(target=RATE).features == []


@pytest.mark.parametrize(("levels", "spread"), [(2, 0), (3, 0.3), (5, 0.3)])
def test_cells_of_noise_seldom_keep_a_column(levels, spread):
    rng, kept = np.random.default_rng(0), 0
    cells = pd.MultiIndex.from_product([list("abcde")[:levels], list("pqrs")], names=["x", "z"])
    cells = cells.to_frame(index=False)
    for _ in range(60):
        years = rng.lognormal(8, 0.7, len(cells))
        claims = rng.poisson(0.1 * years * rng.lognormal(0, spread, len(cells)))
        reader = cells.assign(years=years, claims=claims).catassoc
        kept += bool(reader.fit_effects(target=RATE).features)
    assert kept <= 6


def test_a_tiny_exposure_is_named():
    df = DF.set_axis(DF.index + 100)
    df.loc[105, ["years", "claims"]] = 1e-15, 1
    with pytest.raises(ValueError, match="Row 105 has so little of the exposure 'years'"):
        fit("claims", df)
    df.loc[105, "claims"] = 0
    assert fit("claims", df).features == fit("claims").features


@pytest.mark.parametrize("per", [lambda d: d["years"] / 2, lambda d: d["years"] * d["weight"]])
def test_a_derived_exposure_must_be_given_again(per):
    effects = DF.catassoc.fit_effects(FEATURES, target=amount("claims", per=per))
    assert "claims per exposure" in repr(effects)
    with pytest.raises(ValueError, match="Pass target="):
        effects.evaluate(DF)
    assert effects.evaluate(DF, target=amount("claims", per=per))["tau_held_out"].item() > 0
    assert effects.evaluate(DF[FEATURES])["psi"].item() == pytest.approx(0, abs=1e-9)


def test_a_refit_ignores_the_trend_of_a_dropped_column():
    trend = {"age": "valley", "weight": "rising"}
    first = fit("event", features=[*FEATURES, "weight"], trend=trend)
    again = fit("event", features=None, grouping=first.grouping, trend=trend)
    assert again.features == first.features == ["age", "region", "plan"]
    with pytest.raises(KeyError, match="wieght"):
        fit("event", features=None, grouping=first.grouping, trend={"wieght": "rising"})


def test_points_need_to_be_told_a_common_event(tmp_path):
    df = DF.assign(event=DF["event"].map({True: "bad", False: "good"}))
    fit("event", df).save(tmp_path / "e.json")
    with pytest.raises(ValueError, match="event='bad'"):
        pdcat.load(tmp_path / "e.json").points()
    bad, good = fit("event", df, event="bad"), fit("event", df, event="good")
    assert bad.points().loc["plan", "points"].idxmax() == "True"
    again = fit("event", df, None, grouping=good.grouping)
    assert again.points().loc["plan", "points"].idxmax() == "False"


@pytest.mark.parametrize("scale", [{"pdo": 1e19}, {"base": 1e300}])
def test_points_never_overflow(scale):
    with pytest.raises(ValueError, match="more points than"):
        fit("event").points(**scale)


@pytest.mark.parametrize("method", ["predict", "predict_proba", "transform"])
def test_an_unseen_level_is_warned_of_refused_or_ignored(method):
    apply, new = getattr(fit("event"), method), DF[:3].assign(region=["a", "new", "b"])
    with pytest.warns(pdcat.DataWarning, match="'region' has 'new' in 1 of 3 rows.*effect 0"):
        warned = apply(new)
    assert warned.equals(apply(new, unseen="ignore"))
    with pytest.raises(ValueError, match="Unseen levels"):
        apply(new, unseen="error")
    with pytest.raises(ValueError, match="unseen must be"):
        apply(new, unseen="overall")


def test_no_column_has_a_share_when_none_is_kept():
    df = DF[:300].assign(cost=DF["cost"] + 40 * DF["plan"])
    with pytest.warns(pdcat.DataWarning, match="Dropped, though"):
        effects = fit("cost", df, ["plan", "noise"], max_groups=1)
    assert effects.drivers["share"].tolist() == [0, 0]
