"""Telling a moved base rate from a broken fit."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.metrics import d2_tweedie_score, r2_score, roc_auc_score

import pdcat

pytestmark = pytest.mark.filterwarnings("ignore:Whole rows")
METHODS = ["segment", "forward_select", "fit_effects"]


def period(shift=0.0, sign=1, seed=0):
    rng = np.random.default_rng(seed)
    x, z, years = rng.integers(0, 4, 3000), rng.integers(0, 2, 3000), rng.random(3000) + 0.1
    score = sign * (0.6 * x + z - 1.4) - 1.5 + shift
    return pd.DataFrame({
        "x": x,
        "z": z,
        "y": rng.random(3000) < expit(score),
        "class": np.digitize(score + rng.logistic(size=3000), [-2, 0]),
        "cost": score + rng.normal(size=3000),
        "claims": rng.poisson(years * np.exp(score)),
        "years": years,
    })  # fmt: skip


THEN, MOVED, BROKEN = period(), period(2, seed=1), period(sign=-1, seed=2)


def fitted(method, target, **reading):
    return getattr(THEN.catassoc(**reading), method)(["x", "z"], target=target)


@pytest.mark.parametrize("weights", [None, "years"])
@pytest.mark.parametrize("method", METHODS)
def test_auc_and_shifted_tau_of_two_classes(method, weights):
    fit, w = fitted(method, "y", weights=weights), weights and MOVED[weights]
    found, p, y = fit.evaluate(MOVED).iloc[0], fit.predict_proba(MOVED)[True], MOVED["y"]
    assert found["auc"] == pytest.approx(roc_auc_score(y, p, sample_weight=w))
    shift = brentq(lambda c: np.average(expit(logit(p) + c) - y, weights=w), -9, 9)
    expected = r2_score(y, expit(logit(p) + shift), sample_weight=w)
    assert found["tau_shifted"] == pytest.approx(expected, abs=1e-5)
    assert found["tau_rebased"] < 0 < found["tau_shifted"]
    assert fit.evaluate(BROKEN)["tau_shifted"].item() < 0


@pytest.mark.parametrize("method", METHODS)
def test_an_amount_moves_by_a_constant_and_a_rate_by_a_factor(method):
    fit = fitted(method, pdcat.amount("cost"))
    found, mean = fit.evaluate(MOVED), fit.predict(MOVED)
    expected = r2_score(MOVED["cost"], mean + (MOVED["cost"] - mean).mean())
    assert found["tau_shifted"].item() == pytest.approx(expected, abs=1e-5)
    assert "auc" not in found

    fit, years = fitted(method, pdcat.amount("claims", per="years")), MOVED["years"]
    rate = fit.predict(MOVED) * MOVED["claims"].sum() / (fit.predict(MOVED) @ years)
    expected = d2_tweedie_score(MOVED["claims"] / years, rate, sample_weight=years, power=1)
    assert fit.evaluate(MOVED)["tau_shifted"].item() == pytest.approx(expected, abs=1e-5)


def test_more_classes_move_by_a_factor_each():
    grouping = fitted("fit_merge", "class")
    found = grouping.evaluate(MOVED)
    assert "auc" not in found
    assert (found["tau_rebased"] < 0).all()
    np.testing.assert_allclose(found["tau_shifted"], found["tau"], rtol=0.15)
    without_a_class = grouping.evaluate(MOVED[MOVED["class"] > 0])
    assert (without_a_class["tau_shifted"] > 0).all()


MONTHS = pd.concat({"jan": THEN, "mar": MOVED, "may": BROKEN}, names=["month"]).reset_index(0)


@pytest.mark.parametrize("method", ["fit_merge", *METHODS])
@pytest.mark.parametrize("target", ["y", "cost"])
def test_the_plot_shows_the_score_the_index_and_the_base_rate(method, target):
    fit = fitted(method, pdcat.amount(target) if target == "cost" else target)
    table = fit.evaluate(MONTHS, by="month")
    score, stability, base = pdcat.plot.drift(table).figure.axes
    for panel, column in [(score, "tau_shifted"), (stability, "psi")]:
        drawn = [list(line.get_ydata()) for line in panel.lines]
        assert all(own.tolist() in drawn for _, own in table[column].groupby("feature"))
    expected = MONTHS.groupby("month")[target].mean()
    np.testing.assert_allclose(base.lines[0].get_ydata(), expected)
    assert base.lines[1].get_ydata()[0] == pytest.approx(THEN[target].mean())
    assert [label.get_text() for label in base.get_xticklabels()] == ["jan", "mar", "may"]


def test_the_plot_without_a_target_or_with_more_classes():
    fit = fitted("segment", "class")
    table = fit.evaluate(MONTHS, by="month")
    assert list(pdcat.plot.drift(table).figure.axes[2].lines[0].get_ydata()) == [*table.target_psi]
    [only] = pdcat.plot.drift(fit.evaluate(MONTHS.drop(columns="class"), by="month")).figure.axes
    assert only.get_ylabel() == "stability, psi"
    with pytest.raises(ValueError, match="by="):
        pdcat.plot.drift(fit.evaluate(MONTHS))


def test_the_view_and_the_plot_mark_the_group_that_new_levels_join():
    df = THEN.assign(x=THEN["x"].astype(str).mask(THEN.index < 100, THEN.index.map("r{}".format)))
    grouping = df.catassoc.fit_merge("x", target="y")
    [label] = grouping.transform(pd.DataFrame({"x": ["new"]}))["x"]
    assert f"* {label}" in grouping._repr_html_()
    ax = grouping.plot("x")
    ticks = [tick.get_text() for tick in (*ax.get_xticklabels(), *ax.get_yticklabels())]
    assert sum(text.startswith("* ") for text in ticks) == 1
    assert "new levels join" in ax.get_xlabel()
    assert "new levels" not in THEN.catassoc.fit_merge("x", target="y")._repr_html_()


@pytest.mark.parametrize("method", METHODS)
def test_target_psi_is_the_index_of_the_classes_or_of_two_normal_distributions(method):
    then, now = (df["y"].value_counts(normalize=True) for df in (THEN, MOVED))
    index = ((now - then) * np.log(now / then)).sum()
    assert fitted(method, "y").evaluate(MOVED)["target_psi"].item() == pytest.approx(index)
    index = (MOVED["cost"].mean() - THEN["cost"].mean()) ** 2 / THEN["cost"].var(ddof=0)
    found = fitted(method, pdcat.amount("cost")).evaluate(MOVED)["target_psi"].item()
    assert found == pytest.approx(index)


def test_rows_of_no_weight_hide_no_gaps():
    df = THEN.assign(n=1, cost=THEN["cost"].mask(THEN.index % 5 == 0))
    fit = df.dropna().catassoc(counts="n").fit_merge("x", target=lambda d: d["cost"] > 0)
    new = df.assign(n=df["cost"].notna() * 1)
    assert fit.evaluate(new, target=lambda d: d["cost"] > 0)["tau"].item() > 0
