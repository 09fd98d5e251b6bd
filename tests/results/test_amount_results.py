"""What a user keeps of a fit on an amount: its tables, outputs, scores, edits and files."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import d2_tweedie_score, mean_tweedie_deviance

import pdcat

PRICE, RATE = pdcat.amount("price"), pdcat.amount("claims", per="years")
TARGETS = pytest.mark.parametrize("target", [PRICE, RATE], ids=["mean", "rate"])
READINGS = pytest.mark.parametrize(
    "options",
    [{}, {"counts": "times"}, {"weights": "weight", "clusters": "firm", "special": {"age": [-1]}}],
    ids=["plain", "counts", "survey"],
)
KINDS = ["fit_merge", "segment", "forward_select"]
FEATURES = ["zone", "age"]


def policies(rows=1200, seed=0):
    rng = np.random.default_rng(seed)
    df = pd.DataFrame({
        "zone": rng.choice(list("abcde"), rows),
        "age": np.where(rng.random(rows) < 0.05, -1, rng.uniform(18, 80, rows).round(1)),
        "years": rng.uniform(0.1, 3, rows),
        "times": rng.integers(1, 4, rows),
        "weight": rng.uniform(0.5, 3, rows),
        "firm": rng.integers(0, 200, rows),
    })  # fmt: skip
    risk = df["zone"].map({"a": 0, "b": 0, "c": 1, "d": 1, "e": 2}) - 1.0 * (df["age"] > 45)
    return df.assign(
        price=500 + 80 * risk + rng.normal(0, 50, rows),
        claims=rng.poisson(0.4 * np.exp(0.7 * risk) * df["years"]),
    )


TRAIN, TEST = policies(), policies(700, 1).eval("price = price * 1.2")


def fitted(kind, target, options=None, df=TRAIN):
    return getattr(df.catassoc(**options or {}), kind)(FEATURES, target=target)


def observed(df, target, options):
    """Each row's amount or rate, and its weight in a mean."""
    weights = df.get(options.get("counts", options.get("weights")), pd.Series(1.0, df.index))
    if target is PRICE:
        return df["price"], weights
    return df["claims"] / df["years"], weights * df["years"]


def means_by(groups, df, target, options):
    y, w = observed(df, target, options)
    return (y * w).groupby(groups, observed=True).sum() / w.groupby(groups, observed=True).sum()


@TARGETS
@READINGS
def test_tables_and_outputs_give_the_means_as_counted(target, options):
    grouping = fitted("fit_merge", target, options)
    for df, data in [(TRAIN, None), (TEST, TEST)]:
        table, groups = grouping.table("age", data), grouping.transform(df)["age"]
        times = df["times"] if "counts" in options else pd.Series(1, df.index)
        assert list(table) == ["levels", "rows", *["exposure"] * (target is RATE), "mean"]
        assert table["rows"].tolist() == times.groupby(groups, observed=True).sum().tolist()
        np.testing.assert_allclose(table["mean"], means_by(groups, df, target, options))
        if target is RATE:
            exposure = (times * df["years"]).groupby(groups, observed=True).sum()
            np.testing.assert_allclose(table["exposure"], exposure)
    expected = groups.map(grouping.table("age")["mean"]).astype(float)
    np.testing.assert_allclose(grouping.transform(TEST, output="mean")["age"], expected)


@TARGETS
@READINGS
@pytest.mark.parametrize("kind", KINDS[1:])
def test_segments_show_their_means_and_are_scored_as_scikit_learn_does(kind, target, options):
    fit, power = fitted(kind, target, options), int(target is RATE)
    means = means_by(fit.transform(TRAIN)["segment"], TRAIN, target, options)
    for table in [fit.rules] if kind == "segment" else [fit.table(), fit.profile()]:
        np.testing.assert_allclose(table["mean"], means)
        assert ("exposure" in table) == (target is RATE)
        assert not {"lift", "woe"} & set(table)
    (y, w), predicted = observed(TEST, target, options), fit.predict(TEST)
    then, weights = observed(TRAIN, target, options)
    overall = np.full(len(y), np.average(then, weights=weights))
    own = fit.transform(TEST)["segment"]
    own = own.map(means_by(own, TEST, target, options)).astype(float) + 1e-12
    loss, null = (
        mean_tweedie_deviance(y, p, sample_weight=w, power=power) for p in (predicted, overall)
    )
    found = fit.evaluate(TEST).iloc[0]
    assert found["tau_held_out"] == pytest.approx(1 - loss / null)
    for name, values in {"tau_rebased": predicted, "tau": own}.items():
        assert found[name] == pytest.approx(
            d2_tweedie_score(y, values, sample_weight=w, power=power)
        )


@TARGETS
@READINGS
@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_or_pickled_fit_gives_what_it_gave(kind, target, options, tmp_path):
    fit = fitted(kind, target, options)
    fit.save(tmp_path / "fit.json")
    for again in (pdcat.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert again._repr_html_() == fit._repr_html_()
        pd.testing.assert_frame_equal(again.evaluate(TEST), fit.evaluate(TEST))
    # The fitted rows have not drifted, with their target or without.
    assert fit.evaluate(TRAIN)[["psi", "target_psi"]].to_numpy() == pytest.approx(0, abs=1e-12)
    bare = fit.evaluate(TRAIN.drop(columns=["price", "claims", "years"]))
    assert bare["psi"].to_numpy() == pytest.approx(0, abs=1e-12)
    assert bare["tau"].isna().all()


@TARGETS
@READINGS
def test_a_split_inside_a_bin_counts_both_sides_again(target, options):
    grouping = fitted("fit_merge", target, options)
    edited = grouping.split("age", at=30.33, data=TRAIN).isolate("zone", "a")
    for feature in FEATURES:
        groups = edited.transform(TRAIN)[feature]
        expected = means_by(groups, TRAIN, target, options)
        np.testing.assert_allclose(edited.table(feature)["mean"], expected)
    assert edited.summary["groups"]["age"] == grouping.summary["groups"]["age"] + 1
    np.testing.assert_allclose(edited.summary["tau_after"], edited.evaluate(TRAIN)["tau"])
    with pytest.raises(ValueError, match="Its counts differ"):
        grouping.split("age", at=30.33, data=TRAIN.eval("price = price + 9\nclaims = claims + 1"))
