"""An interval in `missing=` or `special=` marks the values within it."""

import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pdcat

SAVED = Path(__file__).parents[1] / "saved"
CODES = pd.Interval(990, 999, "both")
DAYS = pd.date_range("2020-01-01", periods=6)
SIX = [1, 2, 3, 4, 5, 6]


def answers(values):
    """Answers below 990, of which the upper half go with y; and codes from 990 to 999."""
    x = np.tile([*range(values), 990, 995, 999], 20)
    return pd.DataFrame({"x": x, "y": (x >= values / 2) & (x < 990)})


def plain(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize("closed", ["both", "left", "right", "neither"])
@pytest.mark.parametrize(
    ("values", "left", "right"),
    [
        (SIX, 2, 4),
        (pd.array(SIX, "Int8"), 2, 4),
        (pd.array(SIX, "int64[pyarrow]"), 2.0, 4.0),
        (pd.Categorical(SIX), 2, 4),
        (np.float32(SIX) / np.float32(10), 0.2, 0.4),
        ([Decimal(i) for i in SIX], 2, 4),
        (["x", 2, 3, 4, 5, 6], 2, 4),
        (DAYS, DAYS[1], DAYS[3]),
        (DAYS.date, DAYS[1], DAYS[3]),
        (DAYS.tz_localize("Asia/Tokyo"), DAYS[1], DAYS[3]),
        (pd.to_timedelta(SIX, "s"), pd.Timedelta("2s"), pd.Timedelta("4s")),
    ],
)
def test_a_range_marks_what_lies_within(values, left, right, closed):
    df = pd.DataFrame({"x": values, "y": list("pqrstu")})
    reader = df.catassoc(missing=[pd.Interval(left, right, closed)])
    gaps = reader.crosstab("x", target="y", show="counts").iloc[-1]
    assert gaps.tolist() == [value in pd.Interval(2, 4, closed) for value in SIX]


@pytest.mark.parametrize("values", [[True, False], list("ab"), DAYS, pd.cut([1, 2], [0, 1, 2])])
def test_a_range_leaves_other_kinds_alone(values):
    reader = pd.DataFrame({"x": values}).catassoc(missing=[pd.Interval(0, np.inf, "both")])
    assert reader.summary().loc["x", "missing"] == 0


def test_levels_that_are_intervals_match_by_equality():
    df = pd.DataFrame({"x": pd.cut([1, 2, 3, 3], [0, 1, 2, 3])})
    assert df.catassoc(missing=[pd.Interval(2, 3)]).summary().loc["x", "missing"] == 0.5
    assert df.catassoc(missing=[pd.Interval(0, 3)]).summary().loc["x", "missing"] == 0


def test_codes_stored_as_text_get_a_warning():
    with pytest.warns(pdcat.DataWarning, match="does not match its text.*'990', '995', '999'"):
        answers(4).astype({"x": str}).catassoc(missing=[CODES]).tau(target="y")


def test_a_target_in_the_range_is_left_out():
    df = answers(4)
    found = df.catassoc(missing={"x": CODES}).tau("y", target="x")
    assert found == df[df["x"] < 990].catassoc.tau("y", target="x")


@pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
@pytest.mark.parametrize("values", [6, 60], ids=["scale", "bins"])
@pytest.mark.parametrize("marked", [CODES, pd.Interval(989.5, np.inf)])
@pytest.mark.parametrize("option", ["missing", "special"])
def test_saved_fits_and_sql_keep_the_range(option, marked, values, engine, tmp_path):
    reader, path = answers(values).catassoc(**{option: [marked]}), tmp_path / "fit.json"
    new = pd.DataFrame({"x": [0, 989, 990, 991.5, 999, 1000, np.nan]})
    reader.fit_merge(target="y").save(path)
    grouping = pickle.loads(pickle.dumps(pdcat.load(path)))
    low, high, *codes, past, gap = groups = plain(grouping.transform(new)["x"])
    assert low != high != gap
    assert codes == ([gap] * 3 if option == "missing" else ["990", None, "999"])
    assert past == (high if marked is CODES else gap)
    assert engine.run(grouping.to_sql("x", dialect=engine.dialect), new, keep_nan=True) == groups
    for fit in (reader.segment(target="y"), reader.forward_select(target="y")):
        fit.save(path)
        segments = plain(fit.transform(new)["segment"])
        assert engine.run(pdcat.load(path).to_sql(engine.dialect), new) == segments


@pytest.mark.parametrize("days", [DAYS, DAYS.date], ids=["timestamps", "dates"])
@pytest.mark.parametrize("closed", ["both", "neither"])
def test_a_range_of_dates_in_sql(days, closed, engine):
    df = pd.DataFrame({"x": days, "y": list("pqrstu")})
    reader = df.catassoc(missing=[pd.Interval(DAYS[1], DAYS[3], closed)])
    grouping = reader.fit_merge(target="y", threshold=0)
    found = engine.run(grouping.to_sql("x", dialect=engine.dialect), df)
    assert found == grouping.transform(df)["x"].tolist()
    assert found.count("(missing)") == (3 if closed == "both" else 1)


@pytest.mark.parametrize("name", ["interval-2.json", "interval-2.pickle"])
def test_in_format_2_an_interval_marks_no_numbers(name, engine, tmp_path):
    """The fit is of answers(6), with missing=[CODES]."""
    path, new = SAVED / name, pd.DataFrame({"x": [990, 991, 0]})
    old = pdcat.load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())
    old.save(tmp_path / "again.json")
    for grouping in (old, pdcat.load(tmp_path / "again.json")):
        expected = ["990 … 999", "990 … 999", "0 … 2"]
        assert grouping.transform(new)["x"].tolist() == expected
        assert engine.run(grouping.to_sql("x", dialect=engine.dialect), new) == expected
