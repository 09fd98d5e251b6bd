"""A label, a rule and its conditions are true of the rows that they stand for."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pdcat

ROWS = np.arange(1200)
DAY = np.timedelta64(1, "D")
pytestmark = pytest.mark.filterwarnings("ignore:Whole rows repeat")
ZEROS = np.array([-0.0, 0.0, 1.0, 2.0])[ROWS % 4]


def saved_and_loaded(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    return pdcat.load(tmp_path / "fit.json")


@pytest.mark.parametrize(
    "x",
    [
        ZEROS,
        ZEROS.astype("float32"),
        ZEROS.astype(object),
        pd.array(ZEROS, "Float64"),
        pd.Categorical(ZEROS),
        pd.arrays.ArrowExtensionArray(pa.array(ZEROS)),
        pd.arrays.ArrowExtensionArray(pa.array(ZEROS).dictionary_encode()),
        [Decimal(f"{value:.0f}") for value in ZEROS],
    ],
    ids=["float64", "float32", "object", "masked", "category", "arrow", "dictionary", "decimal"],
)
def test_zero_has_no_sign(x):
    df = pd.DataFrame({"x": x, "y": np.array(list("ppqr"))[ROWS % 4]})
    grouping = df.catassoc.fit_merge(target="y")
    assert grouping.table("x")["rows"].to_dict() == {"0": 600, "1": 300, "2": 300}
    assert grouping.transform(df, unseen="error")["x"][:2].tolist() == ["0", "0"]


def test_no_bin_ends_at_minus_zero():
    df = pd.DataFrame({"x": np.where(ROWS % 2, -0.0, ROWS / 7), "y": ROWS % 2})
    assert str(df.catassoc.crosstab("x", target="y").index[0]) == "(-inf, 0.0]"
    assert df.catassoc.fit_merge(target="y").table("x").index.tolist() == ["≤ 0", "> 0"]


def day_of(minutes):
    times = [dt.time(*divmod(minute, 60)) for minute in minutes.tolist()]
    return pd.DataFrame({"x": times, "y": minutes > 600})


@pytest.mark.parametrize("step", [1, 120], ids=["bins", "scale"])
def test_times_of_day_are_cut_as_durations_are(step, engine, tmp_path):
    df, new = day_of(ROWS // step * step), day_of(np.array([0, 5, 599, 700, 1439]))
    durations = df.assign(x=pd.to_timedelta(ROWS // step * step, "min"))
    assert df.catassoc.tau("x", target="y") == durations.catassoc.tau("x", target="y")
    reader = df.catassoc(missing=[dt.time(0)])
    grouping = saved_and_loaded(reader.fit_merge(target="y", max_groups=2), tmp_path)
    groups = grouping.transform(new, unseen="error")["x"].tolist()
    assert groups[1] == groups[2] != groups[3] == groups[4]
    assert engine.run(grouping.to_sql("x", dialect=engine.dialect), new) == groups
    fit = saved_and_loaded(reader.segment(target="y"), tmp_path)
    assert fit.predict(new).tolist() == new["y"].tolist()
    assert engine.run(fit.to_sql(engine.dialect), new) == fit.transform(new)["segment"].tolist()


def test_edges_may_be_times_of_day():
    reader = day_of(ROWS).catassoc(bins={"x": [dt.time(10)]})
    assert reader.crosstab("x", target="y", show="counts").sum(axis=1).tolist() == [601, 599]


def test_a_late_time_that_is_missing_is_missing_in_sql(engine):
    df = day_of(np.where(ROWS % 5, ROWS % 500, 1439))
    grouping = df.catassoc(missing=[dt.time(23, 59)]).fit_merge(target="y")
    assert engine.run(grouping.to_sql("x", dialect=engine.dialect), df[:1]) == ["(missing)"]


@pytest.mark.parametrize("zone", [None, "UTC"])
@pytest.mark.parametrize("far", ["0001-01-01", "1600-01-01", "1700-03-01", "9999-12-31"])
def test_a_range_of_dates_takes_in_the_far_ones(far, zone, tmp_path):
    days = np.where(ROWS % 4, np.datetime64("2020-01-01") + ROWS // 4 * DAY, np.datetime64(far))
    df = pd.DataFrame({"x": days.astype("datetime64[us]"), "y": days > np.datetime64("2020-06-01")})
    df["x"] = df["x"].dt.tz_localize(zone)
    grouping = saved_and_loaded(df.catassoc.fit_merge(target="y"), tmp_path)
    assert [label[:9] for label in grouping.table("x").index] == ["≤ 2020-06", "> 2020-06"]
    assert grouping.transform(df)["x"].cat.codes.tolist() == df["y"].tolist()


@pytest.mark.parametrize("units", [("ns", "s"), ("s", "ns")])
def test_new_dates_may_have_another_unit(units):
    days = pd.date_range("1960-01-01", periods=1200, unit=units[0])
    edges = {"x": [days[600]]}
    fit = pd.DataFrame({"x": days, "y": ROWS > 600}).catassoc(bins=edges).segment(target="y")
    tick, far = np.timedelta64(1, units[1]), "9999-12-31" if units[1] == "s" else "2262-01-01"
    edge = days.to_numpy()[600].astype(f"datetime64[{units[1]}]")
    new = pd.DataFrame({"x": np.array([edge - tick, edge, edge + tick, np.datetime64(far)])})
    assert fit.predict(new).tolist() == [False, False, True, True]


def test_rows_of_the_first_day_have_a_range_of_their_own():
    days = np.where(ROWS % 4, np.datetime64("2020-01-01") + ROWS * DAY, np.datetime64("0001-01-01"))
    df = pd.DataFrame({"x": days.astype(object), "y": ROWS % 4 > 0})
    labels = df.catassoc.fit_merge(target="y").table("x").index.tolist()
    assert labels == ["≤ 0001-01-02", "> 0001-01-02"]


@pytest.mark.parametrize("start", ["1650-01-01", "1690-01-01", "2190-01-01"])
def test_an_edge_in_any_year_is_shown(start):
    days = np.datetime64(start) + ROWS // 8 * 50 * DAY
    df = pd.DataFrame({"x": days.astype("datetime64[us]"), "y": ROWS >= 600})
    labels = df.catassoc.fit_merge(target="y").table("x").index.tolist()
    assert [label[:6] for label in labels] == [f"{sign} {int(start[:4]) + 10}" for sign in "≤>"]


@pytest.mark.parametrize(
    ("special", "rules"),
    [
        (["c"], {"x ≤ e (not c)", "x ≥ f"}),
        (["a", "h"], {"x ≤ e (not a)", "x ≥ f (not h)"}),
        (["j"], {"x ≤ e", "x ≥ f (not j)"}),
        (["f"], {"x ≤ e", "x ≥ g"}),
    ],
)
@pytest.mark.parametrize("order", ["abcdefghij", "jihgfedcba"])
def test_a_range_of_categories_names_the_special_ones_within(special, rules, order, tmp_path):
    name = str.maketrans("abcdefghij", order)
    x = pd.Categorical.from_codes(ROWS % 10, list(order), ordered=True)
    special = [level.translate(name) for level in special]
    df = pd.DataFrame({"x": x, "y": np.where(x.isin(special), 2, x.codes > 4)})
    fit = saved_and_loaded(df.catassoc(special=special).segment(target="y"), tmp_path)
    assert {rule.translate(name) for rule in rules} <= set(fit.rules["rule"])


def meets(condition, column):
    """The rows of a column on a scale that meet a condition, as its documentation words it."""
    low, high = condition["above"], condition["up_to"]
    within = [
        (low is not None or high is not None)
        and pd.notna(value)
        and (low is None or value > low)
        and (high is None or value <= high)
        and value not in condition.get("excluding", [])
        for value in column
    ]
    return (
        column.isin(condition["levels"]) | (column.isna() & condition["missing"]) | np.array(within)
    )


def assert_conditions_are_exact(fit, rows):
    segments = fit.transform(rows)["segment"]
    for name, [condition] in fit.rules["conditions"].items():
        assert meets(condition, rows["x"]).tolist() == (segments == name).tolist()


@pytest.mark.parametrize("gaps", [300, 900])
@pytest.mark.parametrize(
    "x",
    [
        ROWS / 7,
        ROWS % 5,
        ROWS % 2,
        pd.date_range("2020-01-01", periods=1200),
        pd.date_range("2020-01-01", periods=1200, tz="Asia/Tokyo"),
        pd.to_timedelta(ROWS, "s"),
        day_of(ROWS)["x"],
    ],
    ids=["bins", "scale", "two", "dates", "zoned", "durations", "times"],
)
def test_conditions_tell_gaps_from_values(x, gaps):
    df = pd.DataFrame({"x": x, "y": gaps > ROWS})
    fit = df.assign(x=df["x"].mask(df["y"])).catassoc.segment(target="y")
    assert sorted(fit.rules["rule"]) == ["x is missing", "x is not missing"]
    assert_conditions_are_exact(fit, df.assign(x=df["x"].mask(ROWS % 3 == 0)))
    [[missing], [present]] = fit.rules.sort_values("rule")["conditions"]
    assert not missing["unseen"]
    assert not present["missing"]


@pytest.mark.parametrize("values", [2, 8, 60])
def test_conditions_leave_out_special_values_and_take_new_numbers(values):
    x = np.where(ROWS % 7, ROWS % values, -1)
    df = pd.DataFrame({"x": x, "y": np.where(x < 0, 2, x >= values / 2)})
    fit = df.catassoc(special=[-1], bins=20).segment(target="y")
    assert len(fit.rules) == 3
    assert_conditions_are_exact(fit, pd.DataFrame({"x": [-5, -1, 0, 0.2, 0.8, 1, 4, 99, None]}))
