"""Validating a fit, scoring rows with it, and writing it up."""

import sqlite3
from contextlib import closing

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import pdcat

FEATURES = ["income", "job", "debts"]
RATE = pdcat.amount("claims", per="years")


def loans(seed, rows=4000):
    rng = np.random.default_rng(seed)
    df = pd.DataFrame({
        "income": rng.lognormal(3, 0.5, rows),
        "job": rng.choice(["<b>clerk</b>", "cook", "nurse", "pilot"], rows),
        "debts": rng.integers(0, 5, rows),
        "branch": rng.integers(0, 40, rows),
        "years": rng.uniform(0.2, 2, rows),
        "w": rng.uniform(0.5, 3, rows),
    })  # fmt: skip
    score = 0.4 * df["debts"] - np.log(df["income"]) + 0.8 * (df["job"] == "cook") + 1
    kind = np.digitize(rng.logistic(score), [-1.5, 0])
    claims = rng.poisson(df["years"] * np.exp(score))
    return df.assign(bad=rng.random(rows) < expit(score), claims=claims, kind=kind)


OLD, NEW = loans(0), loans(1)


@pytest.fixture(scope="module")
def card():
    return OLD.catassoc.fit_effects(FEATURES, target="bad")


@pytest.mark.parametrize("method", ["fit_effects", "segment", "forward_select"])
@pytest.mark.parametrize("target", ["bad", "kind", pdcat.amount("claims"), RATE])
def test_calibration_equals_pandas(method, target):
    fit = getattr(OLD.catassoc(weights="w"), method)(FEATURES, target=target)
    event, mass = (
        2 if target == "kind" else None,
        NEW["w"] * (NEW["years"] if target is RATE else 1),
    )
    if isinstance(target, str):
        y, predicted = NEW[target] == (event or True), fit.predict_proba(NEW).iloc[:, -1]
    else:
        y, predicted = NEW["claims"] / (NEW["years"] if target is RATE else 1), fit.predict(NEW)
    ties = mass.groupby(predicted.round(12)).sum()
    band = predicted.round(12).map((10 * (ties.cumsum() - ties / 2) / ties.sum()).astype(int))
    for by, lines in [("job", NEW["job"]), (None, band)]:
        sums = pd.DataFrame({"expected": predicted * mass, "actual": y * mass}).groupby(lines).sum()
        found = fit.calibration(NEW, by, event=event)
        np.testing.assert_allclose(found[list(sums)], sums.div(mass.groupby(lines).sum(), axis=0))
        np.testing.assert_allclose(found["ratio"], sums["actual"] / sums["expected"])
        assert found["rows"].tolist() == lines.value_counts().sort_index().tolist()
    np.testing.assert_allclose(
        found["captured"], sums["actual"][::-1].cumsum()[::-1] / sums["actual"].sum()
    )


def test_intervals_are_wilsons_and_allow_for_the_fits_clusters(card, tmp_path):
    first = card.calibration(NEW).iloc[0]
    test = stats.binomtest(round(first["actual"] * first["rows"]), int(first["rows"]))
    np.testing.assert_allclose(first[["low", "high"]], test.proportion_ci(method="wilson"))
    rows = NEW.assign(claims=NEW["claims"] + NEW["branch"] % 2 * 3)
    fit, columns = (
        rows.catassoc(clusters="branch").fit_effects(FEATURES, target=RATE),
        ["low", "high"],
    )
    expected = rows.catassoc(clusters="branch").crosstab("job", target=RATE)[columns]
    rows.to_parquet(tmp_path / "t.parquet")
    for data in (rows, dd.from_pandas(rows, npartitions=3), tmp_path / "t.parquet"):
        np.testing.assert_allclose(fit.calibration(data, "job")[columns], expected)
    with pytest.warns(pdcat.DataWarning, match="Add 'branch'"):
        fit.calibration(rows.drop(columns="branch"))


def test_a_number_is_cut_and_the_table_is_drawn(card):
    table = card.calibration(NEW, by="years")
    assert isinstance(table.index[0], pd.Interval)
    drawn = [line.get_xdata() for line in pdcat.plot.calibration(table).lines]
    for column in ("actual", "expected"):
        assert any(np.array_equal(own, table[column]) for own in drawn)


def test_evaluate_gives_ks_and_actual_to_expected(card):
    found, predicted = card.evaluate(NEW).iloc[0], card.predict_proba(NEW)[True]
    ks = stats.ks_2samp(predicted[NEW["bad"]], predicted[~NEW["bad"]]).statistic
    expected = [ks, NEW["bad"].sum() / predicted.sum()]
    np.testing.assert_allclose(found[["ks", "actual_to_expected"]], expected, 1e-5)
    tariff = OLD.catassoc.fit_effects(FEATURES, target=RATE)
    expected = NEW["claims"].sum() / (tariff.predict(NEW) @ NEW["years"])
    assert tariff.evaluate(NEW)["actual_to_expected"].iloc[0] == pytest.approx(expected, 1e-5)


def test_scores_and_their_sql_equal_the_scorecard(card):
    points, groups = card.points(pdo=40)["points"], card.grouping.transform(NEW)
    each = pd.DataFrame({x: groups[x].astype(object).map(points[x]) for x in FEATURES})
    short = points.groupby("feature").max()[FEATURES] - each
    found = card.scores(NEW, reasons=4, pdo=40)
    assert found["points"].tolist() == each.sum(axis=1).tolist()
    assert (
        found["reason_1"].fillna("").tolist()
        == short.idxmax(axis=1).where(short.any(axis=1), "").tolist()
    )
    assert found.iloc[:, 1:].notna().sum(axis=1).tolist() == (short > 0).sum(axis=1).tolist()
    rows = NEW.assign(job=NEW["job"].mask(NEW.index < 5, "new"))
    with closing(sqlite3.connect(":memory:")) as lite:
        rows.to_sql("t", lite)
        in_sql = pd.read_sql(card.to_query("t", "sqlite", output="points", pdo=40), lite)
        rows.drop(columns="job").to_sql("lacking", lite)
        with pytest.raises(sqlite3.OperationalError, match="no such column: job"):
            lite.execute(card.to_query("lacking", "sqlite"))
    assert (
        in_sql["points"].tolist() == card.scores(rows, pdo=40, unseen="ignore")["points"].tolist()
    )


def test_a_query_refuses_a_name_that_the_fitted_table_had():
    fit = OLD.assign(Segment=1).catassoc.segment(FEATURES, target="bad")
    with pytest.raises(ValueError, match="list the others in columns="):
        fit.to_query("t")
    assert "segment" in fit.to_query("t", columns=["job"])


@pytest.mark.parametrize("target", ["bad", "kind", RATE])
def test_the_report_holds_the_model_and_its_validation(target):
    fit = OLD.catassoc.fit_effects(FEATURES, target=target)
    page = fit.report(NEW).to_html()
    assert "<b>clerk" not in page
    assert "&lt;b&gt;clerk" in page
    assert f"{fit.evaluate(NEW)['tau_held_out'].iloc[0]:.3f}" in page
    assert ("The scorecard" in page) == (target == "bad")
    assert "given rows" not in repr(fit.report())


def test_calibration_says_what_it_cannot_know(card):
    with pytest.warns(pdcat.DataWarning, match="4,000 of these rows have a level"):
        card.calibration(NEW.assign(job="new"))
    by_values = OLD.catassoc(clusters=OLD["branch"] // 2).fit_effects(FEATURES, target="bad")
    with pytest.warns(pdcat.DataWarning, match="clusters= naming a column"):
        by_values.calibration(NEW)
    profit = OLD.assign(claims=OLD["claims"] - OLD["claims"].mean())
    assert (
        profit.catassoc.fit_effects(FEATURES, target=pdcat.amount("claims"))
        .calibration(profit)["captured"]
        .isna()
        .all()
    )
    cut = OLD.catassoc(bins={"income": [15, 25]}).fit_effects(FEATURES, target="bad")
    assert cut.calibration(NEW, "income").index.right[:2].tolist() == [15, 25]
