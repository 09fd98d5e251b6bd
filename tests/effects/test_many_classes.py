"""Effects on three or more classes."""

import sqlite3
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import softmax

import pdcat

FEATURES = ["age", "town"]


def voters(rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    df = pd.DataFrame({"age": rng.uniform(18, 80, rows), "town": rng.choice(list("abcdef"), rows)})
    scores = np.outer(df["age"] > 50, [1, 0, -1, 0]) + np.outer(df["town"] < "c", [0, 1.5, 0, -1])
    party = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return df.assign(noise=rng.choice(list("xyz"), rows), party=np.array(list("PQRS"))[party])


DF = voters()


@pytest.fixture(scope="module")
def fit():
    return DF.catassoc.fit_effects(target="party")


@pytest.mark.parametrize("clusters", [None, "village"])
def test_unshrunk_effects_and_errors_are_those_of_a_multinomial_regression(clusters):
    df = DF.assign(village=np.arange(len(DF)) // 10)
    grouping = df.catassoc.fit_merge(FEATURES, target="party", groups=2)
    reader = df.catassoc(clusters=clusters)
    fit = reader.fit_effects(target="party", grouping=grouping, shrink=False)
    design = sm.add_constant(grouping.transform(df)[FEATURES].apply(lambda c: c.cat.codes * 1.0))
    options = {"cov_type": "cluster", "cov_kwds": {"groups": df["village"]}} if clusters else {}
    theirs = sm.MNLogit(df["party"], design).fit(disp=False, **options)
    np.testing.assert_allclose(fit.predict_proba(df), theirs.predict(design), atol=1e-6)
    contrast = (np.eye(4) - 1 / 4)[:, 1:] * (1 - design["town"].mean())
    covariance = np.asarray(theirs.cov_params())[2::3, 2::3]
    second = fit.table("town").iloc[4:]
    np.testing.assert_allclose(second["effect"], contrast @ theirs.params.loc["town"], atol=1e-5)
    errors = np.sqrt(np.diag(contrast @ covariance @ contrast.T))
    np.testing.assert_allclose(second["se"], errors, rtol=5e-3)


def test_the_true_groups_are_found_and_noise_is_dropped():
    fit = voters(20_000).catassoc.fit_effects(target="party")
    assert fit.features == FEATURES
    assert sorted(fit.grouping.table("town")["levels"]) == [["a", "b"], list("cdef")]
    by_age = fit.transform(pd.DataFrame({"age": [20, 49, 51, 79], "town": "a"}))["age_P"]
    np.testing.assert_allclose(by_age, [-0.5, -0.5, 0.5, 0.5], atol=0.12)
    new = fit.evaluate(voters(30_000, 1)).iloc[0]
    assert fit.tau_held_out == pytest.approx(new["tau_held_out"], abs=0.015)
    assert new["psi"] < 0.01


def test_noise_keeps_no_column():
    fits = [
        voters(600, s).assign(party=DF["party"]).catassoc.fit_effects(target="party")
        for s in range(1, 21)
    ]
    assert sum(bool(each.features) for each in fits) <= 2
    empty = next(each for each in fits if not each.features)
    np.testing.assert_allclose(
        empty.predict_proba(DF).iloc[0], DF["party"][:600].value_counts(normalize=True).sort_index()
    )
    assert len(empty.evaluate(DF)) == 1


def test_effects_add_up_and_are_centred_both_ways(fit):
    effects = fit.transform(DF).drop(columns=["noise", "party"])
    assert list(effects) == [f"{x}_{c}" for x in FEATURES for c in "PQRS"]
    parts = effects.to_numpy().reshape(len(DF), 2, 4)
    np.testing.assert_allclose(
        softmax(parts.sum(axis=1) + fit.baseline.to_numpy(), 1), fit.predict_proba(DF)
    )
    np.testing.assert_allclose(
        [*parts.mean(axis=0).ravel(), *parts.sum(axis=2).ravel()], 0, atol=1e-9
    )
    np.testing.assert_allclose(fit.predict_proba(DF).sum(), DF["party"].value_counts().sort_index())
    assert fit.table().index.names == ["feature", "group", "party"]
    pd.testing.assert_frame_equal(fit.table().loc["age"], fit.table("age"), check_names=False)


def test_a_rare_or_absent_class_has_finite_effects():
    df = DF[(DF["town"] != "a") | (DF["party"] != "P")].copy()
    df.loc[df.index[:2], "party"] = "rare"
    effects = df.catassoc.fit_effects(target="party").table()["effect"]
    assert effects.abs().max() < 8
    assert effects.xs("rare", level="party").abs().max() < 1.5


def test_counts_and_files_give_the_fit_of_the_rows(fit, tmp_path):
    DF.to_parquet(tmp_path / "t.parquet")
    from_file = pdcat.catassoc(tmp_path / "t.parquet").fit_effects(target="party")
    np.testing.assert_allclose(from_file.predict_proba(DF), fit.predict_proba(DF), atol=1e-6)
    cells = DF.groupby(["town", "party"]).size().reset_index(name="n")
    of_rows, of_counts = (
        r.fit_effects(["town"], target="party") for r in (DF.catassoc, cells.catassoc(counts="n"))
    )
    np.testing.assert_allclose(of_counts.table()["effect"], of_rows.table()["effect"], atol=1e-5)


def test_limits_and_special_values_apply():
    df = DF.assign(age=DF["age"].mask(DF.index < 50, -1))
    fit = df.catassoc(special={"age": [-1]}).fit_effects(target="party", max_groups=2, keep="noise")
    assert fit.drivers["groups"].to_dict() == {"age": 3, "town": 2, "noise": 2}


@pytest.mark.parametrize("scale", [1, 2000])
def test_sql_gives_the_probabilities_and_never_overflows(fit, tmp_path, scale):
    fit.save(tmp_path / "fit.json")
    fit = pdcat.load(tmp_path / "fit.json")
    fit._terms = [term._replace(effects=scale * term.effects) for term in fit._terms]
    rows, lite = DF[:200], sqlite3.connect(":memory:")
    rows.to_sql("rows", lite, index=False)
    expected = fit.predict_proba(rows)
    for found in (
        duckdb.sql(fit.to_query("rows", "duckdb")).df(),
        pd.read_sql(fit.to_query("rows", "sqlite"), lite),
    ):
        assert found.shape[1] == 4 + 8 + 4
        np.testing.assert_allclose(found.filter(like="prediction_"), expected, atol=1e-9)
    one = lite.execute(f"SELECT {fit.to_sql('sqlite', event='R')} FROM rows").fetchall()
    lite.close()
    np.testing.assert_allclose(np.ravel(one), expected["R"], atol=1e-9)


def test_what_needs_two_classes_says_so(fit):
    for arguments in ({"trend": "rising"}, {"event": "P"}):
        with pytest.raises(ValueError, match="two"):
            DF.catassoc.fit_effects(target="party", **arguments)
    with pytest.raises(ValueError, match="two classes"):
        fit.points()
    with pytest.raises(ValueError, match="event must name"):
        fit.to_sql()
    with pytest.raises(ValueError, match=r"up to 30 classes.*Pool"):
        DF.catassoc.fit_effects(target=(DF.index % 31).astype(str).to_numpy())


def test_the_plot_and_the_report_show_the_effects(fit):
    ax = fit.plot("town")
    np.testing.assert_allclose(
        ax.collections[0].get_array().ravel(), fit.table("town")["effect"], atol=0.05
    )
    assert "What each column adds to the others" in repr(DF.catassoc.report("party"))


def test_separated_classes_warn_when_unshrunk():
    df = pd.DataFrame({"x": list("abc") * 10, "y": list("abc") * 10})
    with pytest.warns(pdcat.DataWarning, match="did not converge"):
        assert df.catassoc.fit_effects(target="y", shrink=False).predict(df).equals(df["y"])


def test_a_query_never_reads_the_effects_of_an_earlier_scoring(fit):
    scored = duckdb.sql(fit.to_query("DF", "duckdb")).df().assign(town="a")
    found = duckdb.sql(fit.to_query("scored", "duckdb", columns=["party"])).df()
    np.testing.assert_allclose(found.filter(like="prediction_"), fit.predict_proba(scored))


def test_a_saved_fit_of_many_classes_opens():
    fit = pdcat.load(Path(__file__).parents[1] / "saved" / "classes-effects-4.json")
    row = pd.DataFrame({"plan": ["gold"], "calls": 1, "spend": 10.0})
    scores = fit.baseline + fit.transform(row).filter(like="_").to_numpy().reshape(-1, 3).sum(
        axis=0
    )
    np.testing.assert_allclose(fit.predict_proba(row).iloc[0], softmax(scores))


def test_noise_seldom_joins_real_columns():
    noise = pd.DataFrame(np.random.default_rng(1).integers(0, 4, (len(DF), 30))).astype(str)
    assert len(DF.join(noise).catassoc.fit_effects(target="party").features) <= len(FEATURES) + 1
