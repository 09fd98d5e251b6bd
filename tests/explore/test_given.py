"""What `summary` says that a feature adds to other columns."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.stats.contingency_tables import StratifiedTable

import pdcat

pytestmark = pytest.mark.filterwarnings("ignore:Whole rows")
NOISE = [f"x{i}" for i in range(100)]
TARGETS = ["event", "classes", pdcat.amount("cost"), pdcat.amount("claims", per="years")]


def table(strata, levels=3, rows=3000):
    """The noise goes with the stratum, which matters, and so does `real`."""
    rng = np.random.default_rng(0)
    z, real, years = rng.integers(0, strata, rows), rng.integers(0, 2, rows), rng.random(rows) + 0.1
    drawn = rng.integers(0, levels, (100, rows))
    df = pd.DataFrame(np.where(rng.random((100, rows)) < 0.4, z % levels, drawn).T, columns=NOISE)
    score = z % levels / levels * 3 + 0.7 * real - 2
    return df.astype(str).assign(
        z=z.astype(str),
        real=real,
        years=years,
        event=rng.random(rows) < expit(score),
        classes=np.digitize(score + rng.logistic(size=rows), [-1, 0, 1]),
        cost=np.exp(score + rng.normal(size=rows)),
        claims=rng.poisson(years * np.exp(score)),
    )


@pytest.mark.parametrize("weights", [None, "years"])
@pytest.mark.parametrize("strata", [3, 600])
@pytest.mark.parametrize("target", TARGETS, ids=str)
@pytest.mark.filterwarnings("ignore:.*counts twice")
def test_a_column_that_only_goes_with_the_given_one_adds_nothing(target, strata, weights):
    reader = table(strata).catassoc(weights=weights)
    found = reader.summary([*NOISE, "real"], target=target, given="z")
    assert found.index[0] == "real"
    assert found["p_value"].iloc[0] < 0.001
    assert (found["p_value"][NOISE] < 0.05).mean() <= 0.1
    assert found["tau_held_out"][NOISE].mean() < 0.001
    assert (reader.summary(NOISE, target=target)["p_value"] < 0.05).all()


def test_two_levels_and_two_classes_give_the_test_of_mantel_and_haenszel():
    df = table(200, rows=1000)
    tables = [
        pd.crosstab(own["real"], own["event"]).reindex(index=[0, 1], columns=[False, True])
        for _, own in df.groupby("z")
        if len(own) > 1
    ]
    expected = StratifiedTable([t.fillna(0).to_numpy() for t in tables]).test_null_odds().pvalue
    found = df.catassoc.summary("real", target="event", given="z")["p_value"].item()
    assert np.log(found / 2) == pytest.approx(np.log(expected), rel=0.05)


def test_an_exclusive_or_shows_within_the_levels():
    df = table(2).assign(event=lambda d: (d["z"] == "1") ^ (d["real"] == 1))
    found = df.catassoc.summary("real", target="event", given="z").iloc[0]
    assert found["tau_held_out"] > 0.99
    assert found["p_value"] < 1e-100


def test_the_held_out_tau_is_a_share_of_the_error_that_is_left():
    df = table(3, rows=20_000)[["z", "real", "event"]]
    left = [df["event"] - df.groupby(by)["event"].transform("mean") for by in ("z", ["z", "real"])]
    expected = 1 - (left[1] ** 2).sum() / (left[0] ** 2).sum()
    found = df.catassoc.summary(target="event", given="z").loc["real"]
    assert found["tau"] == pytest.approx(expected)
    assert expected - 0.001 < found["tau_held_out"] < expected


def test_clusters_are_allowed_for():
    rng, home = np.random.default_rng(0), np.arange(3000) // 50
    df = pd.DataFrame(rng.integers(0, 3, (60, 100))[home], columns=NOISE)
    df = df.assign(home=home, z=rng.integers(0, 4, 3000))
    target = pdcat.amount(rng.normal(size=60)[home] + rng.normal(size=3000))
    found = df.catassoc(clusters="home").summary(NOISE, target=target, given="z")
    assert (found["p_value"] < 0.05).mean() <= 0.1


def test_a_plain_measure_warns_where_chance_gives_most_of_it():
    with pytest.warns(pdcat.DataWarning, match="for 'x0'. .*summary"):
        table(600).catassoc.tau("x0", target="event", given="z")
    assert table(3).catassoc.tau("real", target="event", given="z") > 0.01


def test_given_needs_a_target():
    with pytest.raises(TypeError, match="needs a target"):
        table(3).catassoc.summary(given="z")
