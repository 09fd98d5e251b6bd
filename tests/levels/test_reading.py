"""The reading options, and the ways to name features and targets."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from pdcat import DataWarning, joint
from tests.tools import survey


def bin_sizes(values, **options):
    df = pd.DataFrame({"x": values, "y": np.arange(len(values)) % 2})
    return df.catassoc(**options).fit_merge("x", target="y", groups=1000).table("x")["rows"]


def test_quantile_bins_are_even():
    assert bin_sizes(np.linspace(0, 1, 1000)).tolist() == [50] * 20
    assert bin_sizes(np.linspace(0, 1, 1000), bins=4).tolist() == [250] * 4


def test_up_to_25_values_are_not_cut():
    assert len(bin_sizes(np.arange(25).repeat(2) / 10)) == 25
    assert len(bin_sizes(np.arange(26).repeat(2) / 10)) == 20


@pytest.mark.parametrize("tied", [-np.inf, -1.0, 0.5001, 2.0, np.inf])
def test_a_heavily_tied_value_gets_one_bin_and_the_others_share_the_rest(tied):
    sizes = sorted(bin_sizes(np.append(np.linspace(0, 1, 380), [tied] * 5000)))
    assert (len(sizes), sizes[-1]) == (20, 5000)
    assert 19 <= sizes[0] <= sizes[-2] <= 22


def test_many_tied_values_never_give_too_many_bins():
    values = np.repeat(np.arange(41) / 10, [1, 100] * 20 + [1])
    assert len(bin_sizes(values)) <= 20


def test_edges_have_open_ends():
    sizes = bin_sizes([5, 18, 19, 65, 66, np.inf], bins={"x": [18, 65]})
    assert sizes.to_dict() == {"≤ 18": 2, "(18, 65]": 2, "> 65": 2}


@pytest.mark.parametrize(
    "values",
    [
        pd.date_range("2020-01-01", periods=100),
        pd.date_range("2020-01-01", periods=100, freq="h", tz="Europe/Paris"),
        pd.date_range("2020-01-01", periods=100).date,
        pd.period_range("2020-01", periods=100, freq="M"),
        pd.to_timedelta(range(100), unit="min"),
        pd.array(np.arange(100) / 8, "Float64"),
        pd.Series(np.arange(100) / 8, dtype=object),
        [Decimal(i) / 8 for i in range(100)],
        np.arange(100, dtype=np.float32) / 7,
    ],
)
def test_every_kind_of_number_and_date_is_cut(values):
    assert bin_sizes(values).tolist() == [5] * 20


def test_dates_take_edges_as_text():
    sizes = bin_sizes(pd.date_range("2020-01-01", periods=10), bins={"x": ["2020-01-03"]})
    assert sizes.to_dict() == {"≤ 2020-01-03": 3, "> 2020-01-03": 7}
    with pytest.raises(ValueError, match="rising dates"):
        bin_sizes(pd.date_range("2020-01-01", periods=10), bins={"x": [2020]})


def test_edges_without_rows_are_dropped():
    sizes = bin_sizes([5, 30, 70], bins={"x": [0, 18, 20, 65, 100]})
    assert sizes.index.tolist() == ["≤ 18", "(18, 65]", "> 65"]


def test_the_last_day_of_the_calendar_can_stand_for_no_end():
    days = [*pd.date_range("2020-01-01", periods=38).date, *[datetime.date.max] * 40]
    assert bin_sizes(days).tolist() == [2] * 19 + [40]
    assert bin_sizes(days[::-1], bins=None).iloc[-1] == 40


def test_a_target_of_numbered_classes_warns_once_and_is_not_cut():
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.integers(0, 40, (500, 3)), columns=list("aby"))
    with pytest.warns(DataWarning, match="as 40 classes") as caught:
        assert df.catassoc.label_scores(target="y").shape == (2, 40)
    assert len(caught) == 1
    levels = df.catassoc(bins={"a": None, "b": 4, "y": None}).summary(target="y")["levels"]
    assert levels.to_dict() == {"a": 40, "b": 4}


def test_a_categorical_is_cut_only_on_request():
    values = pd.Categorical(range(100), range(200))
    assert len(bin_sizes(values)) == 100
    assert bin_sizes(values, bins={"x": 4}).tolist() == [25] * 4


def test_bins_follow_frequencies_and_labelled_rows():
    df = survey(300).assign(n=np.arange(300) % 4)
    df.loc[df["age"] > 70, "y"] = None
    repeated = df.loc[df.index.repeat(df["n"])].dropna()
    found = df.catassoc(counts="n").phi("age", target="y")
    pd.testing.assert_frame_equal(found, repeated.catassoc.phi("age", target="y"))


@pytest.mark.parametrize("factor", [1e-6, 3, 1e9])
def test_scaling_the_weights_changes_nothing(factor):
    df = survey(1000).assign(w=np.random.default_rng(0).lognormal(size=1000))
    readers = df.catassoc(weights="w"), df.assign(w=df["w"] * factor).catassoc(weights="w")
    for call in (
        lambda reader: reader.summary(target="y"),
        lambda reader: reader.inference(target="y"),
        lambda reader: reader.cramers_v(corrected=True),
        lambda reader: reader.merge_path("job", target="y"),
        lambda reader: reader.fit_merge(["job", "age"], target="y", min_size=50).summary,
        lambda reader: reader.forward_select(target="y").steps,
    ):
        pd.testing.assert_frame_equal(*map(call, readers))


def test_equal_weights_are_no_weights():
    df = survey(1000)
    weighted = df.assign(w=7.5).catassoc(weights="w")
    pd.testing.assert_frame_equal(weighted.summary(target="y"), df.catassoc.summary(target="y"))
    steps = (reader.forward_select(target="y").steps for reader in (weighted, df.catassoc))
    pd.testing.assert_frame_equal(*steps)


@pytest.mark.parametrize(("dropna", "rows"), [("target", 3), (True, 2), (False, 4)])
def test_dropna(dropna, rows):
    df = pd.DataFrame({"x": ["a", "b", None, "a"], "z": 1, "y": ["p", "q", "p", None]})
    summary = df.catassoc(dropna=dropna).summary(["x", joint("x", "z")], target="y")
    assert summary["rows"].tolist() == [rows, rows]


def test_options_add_up():
    df = pd.DataFrame({"x": list("aabb"), "y": list("pqpq"), "n": [3, 1, 1, 3]})
    assert df.catassoc(counts="n")(bins=None).tau(target="y").to_dict() == {"x": 0.25}
    assert df.catassoc.tau("x", target="y") == 0


def test_a_target_may_be_values_or_a_joint():
    df = survey(200)
    expected = df.catassoc.tau(target="y")
    pd.testing.assert_series_equal(df.catassoc.tau(target=df["y"]), expected)
    assert df.catassoc.tau("job", target=df["y"].to_numpy()) == expected["job"]
    assert df.catassoc(bins={"age": [40]}).tau("age", target=df["age"] > 40) == pytest.approx(1)
    both = df.catassoc.tau(target=joint("y", "noise"))
    assert both.index.tolist() == ["job", "age"]
    assert both["job"] == pytest.approx(df.catassoc.tau("job", target=df["y"] + df["noise"]))


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda df: df.catassoc.tau(target=df["y"][::-1]), "frame's index"),
        (lambda df: df.catassoc.tau(target=np.zeros(3)), "3 values for 50 rows"),
        (lambda df: df.catassoc.tau(target=df["y"].tolist()), "np.array"),
        (lambda df: df.catassoc.tau(df["job"], target="y"), "labels, not values"),
        (lambda df: df.catassoc.tau([True, False], target="y"), "mask"),
        (lambda df: df.catassoc.tau(["job", "job"], target="y"), "'job' twice"),
        (lambda df: df.catassoc.tau([["job", "age"]], target="y"), "pdcat.joint"),
        (lambda df: df.catassoc.tau([], target="y"), "no features"),
        (lambda df: df.catassoc.summary(target=["y", "job"]), "one column label"),
        (lambda df: df.catassoc.merge(target=None), "got None"),
        (lambda df: df.catassoc.phi(["job"], target="y"), "one column label"),
        (lambda df: df.catassoc.merge(["job", "y"], target="y"), "'y' is the target"),
        (lambda df: df.catassoc.merge(joint("job", "y"), target="y"), "'y' is the target"),
        (lambda df: df.catassoc(counts="age").tau(), "weights="),
        (lambda df: df.catassoc(counts="age", weights="age"), "not both"),
        (lambda df: df.catassoc(weights="wieght").tau(), "No column 'wieght'"),
        (lambda df: df.catassoc(weights=[1] * 50), "NumPy array"),
        (lambda df: df.catassoc(dropna="all"), "dropna must be one of"),
        (lambda df: df.catassoc(bins=1), "bins must be a whole number"),
        (lambda df: df.catassoc(bins=[1, 2]), "dict"),
        (lambda df: df.catassoc(bins={"ages": 3}).tau(), "Did you mean 'age'"),
        (lambda df: df.catassoc(bins={"job": 3}).tau(), "'job', which does not hold numbers"),
        (lambda df: df.catassoc(bins={"age": [40, 30]}).tau(), "rising"),
        (lambda df: joint("a"), "two or more"),
        (lambda df: joint(["a", "b"]), "one by one"),
    ],
)
def test_bad_arguments_are_named(call, problem):
    with pytest.raises((ValueError, TypeError, KeyError), match=problem):
        call(survey(50))
