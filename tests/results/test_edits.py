import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdcat import joint
from tests.engines import SQLite
from tests.tools import survey

DATA = survey(600).assign(w=np.linspace(1, 5, 600))
DATA.loc[::13, ["age", "job"]] = None
DATA.loc[::17, "y"] = None
FITS = {
    weights: DATA.catassoc(weights=weights).fit_merge(["job", "age"], target="y", groups=3)
    for weights in (None, "w")
}
FIT = FITS[None]


def labels(grouping, feature="x"):
    return grouping.table(feature).index.tolist()


def edited(grouping, data):
    feature = data.draw(st.sampled_from(["job", "age"]))
    some_levels = st.lists(st.sampled_from(grouping.mapping(feature).index.tolist()), min_size=1)
    groups = labels(grouping, feature)
    first, *others = data.draw(st.permutations(groups))
    edit = data.draw(st.sampled_from(["move", "isolate", "combine", "rename", "split"]))
    if edit == "move":
        return grouping.move(feature, data.draw(some_levels), to=first)
    if edit == "isolate":
        return grouping.isolate(feature, data.draw(some_levels))
    if edit == "combine" and others:
        return grouping.combine(feature, [first, others[0]])
    if edit == "rename":
        return grouping.rename(feature, {first: max(groups, key=len) + "'"})
    try:
        return grouping.split("age", data.draw(st.integers(200, 780)) / 10, DATA)
    except ValueError as error:
        if "does not cut" not in str(error):
            raise
        return grouping


@settings(max_examples=20)
@given(st.data(), st.sampled_from(list(FITS)))
def test_after_any_edits_everything_agrees_with_the_rows(data, weights):
    grouping = FITS[weights]
    for _ in range(4):
        grouping = edited(grouping, data)
    grouping, engine = pickle.loads(pickle.dumps(grouping)), SQLite()
    known = DATA.dropna(subset="y")
    mass = known[weights] if weights else pd.Series(1, known.index)
    groups, woe = (grouping.transform(known, "error", output) for output in ("group", "woe"))
    for feature in grouping.features:
        table = grouping.table(feature)
        counts = pd.crosstab(groups[feature], known["y"], mass, aggfunc="sum").fillna(0)
        assert table["rows"].to_dict() == groups[feature].value_counts().to_dict()
        assert table["yes"].to_dict() == pytest.approx(
            (counts["yes"] / counts.sum(axis=1)).to_dict()
        )
        assert woe[feature].tolist() == table["woe"][groups[feature]].tolist()
        assert grouping.summary.loc[feature, "iv"] == pytest.approx(table["iv"].sum())
        assert engine.run(grouping.to_sql(feature), known) == groups[feature].tolist()
    engine.connection.close()
    pd.testing.assert_frame_equal(grouping.table(data=DATA), grouping.table())


def test_a_given_label_outlasts_a_move_but_not_a_combination():
    df = pd.DataFrame({"x": list("abcd") * 20, "y": list("ppqr") * 20})
    named = df.catassoc.fit_merge(target="y").rename("x", {"a | b": "low", "c": "b"})
    assert labels(named.move("x", ["d"], to="low")) == ["low", "b"]
    assert labels(named.isolate("x", "b")) == ["low", "b #2", "b", "d"]
    assert labels(named.combine("x", ["low", "d"])) == ["a | b | d", "b"]
    assert labels(named.rename("x", {"low": "d", "d": "low"})) == ["d", "b", "low"]


def test_a_tuple_is_one_level_and_a_list_several():
    grouping = DATA.catassoc.fit_merge(joint("job", "noise"), target="y", groups=2)
    pairs = [("job 00", "a"), ("job 02", "b")]
    assert [pairs[0]] in grouping.isolate("job+noise", pairs[0]).table("job+noise")[
        "levels"
    ].tolist()
    assert pairs in grouping.isolate("job+noise", pairs).table("job+noise")["levels"].tolist()


def test_a_scale_is_edited_by_its_values():
    df = pd.DataFrame({"x": [0, 1, 2, 4, 7, -1] * 40, "y": [0, 0, 0, 1, 1, 1] * 40})
    grouping = df.catassoc(special=[-1]).fit_merge(target="y")
    assert labels(grouping) == ["0 … 2", "4 … 7", "-1"]
    assert labels(grouping.split("x", at=[0, 5.5])) == ["0", "1 … 2", "4", "7", "-1"]
    assert labels(grouping.move("x", [0, -1], to=7)) == ["0 | 4 … 7 | -1", "1 … 2"]
    with pytest.raises(KeyError, match="level: 'x' has no level 9"):
        grouping.move("x", 9, to=0)


def test_a_split_takes_dates_and_ordered_levels():
    days = pd.date_range("2020-01-01", periods=60, tz="Europe/Paris")
    grades = pd.Categorical(list("lmh") * 20, list("lmh"), ordered=True)
    df = pd.DataFrame({"day": days, "grade": grades, "y": [0, 1] * 30})
    grouping = df.catassoc.fit_merge(target="y", groups=1)
    assert grouping.split("day", "2020-01-11", df).table("day")["rows"].tolist() == [11, 49]
    assert labels(grouping.split("grade", "m"), "grade") == ["l | m", "h"]


def test_a_split_between_a_row_and_an_edge_moves_the_edge():
    df = pd.DataFrame({"x": [*range(0, 600, 10), None], "y": [0, 1] * 30 + [0]})
    grouping = df.catassoc(bins={"x": [105, 300]}).fit_merge(target="y", groups=1)
    for at in (102, 107):
        halves = grouping.split("x", at, df)
        assert labels(halves) == [f"≤ {at}", f"> {at} | (missing)"]
        assert halves.table("x")["rows"].tolist() == [11, 50]
    assert labels(grouping.split("x", 300)) == ["≤ 300 | (missing)", "> 300"]


def test_a_split_of_huge_integers_is_exact():
    df = pd.DataFrame({"x": 2**60 + np.arange(100), "y": [0, 1] * 50})
    grouping = df.catassoc.fit_merge(target="y", groups=1)
    assert grouping.split("x", 2**60 + 11, df).table("x")["rows"].tolist() == [12, 88]


@pytest.mark.parametrize("values", [8, 100], ids=["scale", "bins"])
def test_a_split_of_single_precision_keeps_its_value_below(values):
    exact = pd.DataFrame({"x": np.arange(200) % values / 100, "y": np.arange(200) // 100})
    df = exact.astype({"x": "float32"})
    grouping = df.catassoc.fit_merge(target="y", groups=1, trend="rising")
    for at in (0.03, 0.05, 0.06):  # float32 rounds one of them up
        lower = [(exact["x"] <= at).sum()] * 2
        halves = grouping.split("x", at, df)
        assert [halves.table("x", rows)["rows"].iloc[0] for rows in (df, exact)] == lower


def test_a_label_stands_for_its_levels_unless_it_is_one():
    df = pd.DataFrame({"x": ["a", "b", "c", None] * 20, "y": list("ppqr") * 20})
    grouping = df.catassoc.fit_merge(target="y")
    assert labels(grouping.move("x", "(missing)", to="c")) == ["a | b", "c | (missing)"]
    assert labels(grouping.isolate("x", ["a | b", "c"])) == ["a | b | c", "(missing)"]
    named = grouping.rename("x", {"a | b": "a"})
    assert named.move("x", "a", to="c").table("x")["levels"].tolist()[:2] == [["a", "c"], ["b"]]


@pytest.mark.parametrize("days", [4, 60], ids=["levels", "bins"])
def test_a_date_may_be_given_as_text(days):
    dates = pd.date_range("2020-01-01", periods=days, tz="Europe/Paris")
    df = pd.DataFrame({"x": dates.repeat(2), "y": [0, 1] * days})
    grouping = df.catassoc.fit_merge(target="y", groups=1)
    by_text, by_date = (grouping.isolate("x", day) for day in ("2020-01-04", dates[3]))
    assert by_text.mapping("x").equals(by_date.mapping("x"))
    with pytest.raises(KeyError, match="levels: 'x' has no level 'soon'"):
        grouping.isolate("x", "soon")


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (lambda: FIT.move("job", ["job 00", "z"], "job 01"), "level: 'job' has no level 'z'"),
        (lambda: FIT.move("job", "job 00", "z"), "to: 'job' has no level 'z'"),
        (lambda: FIT.move("age", "old", 20), "level: 'age' has no level 'old'. .* are ≤ 2"),
        (lambda: FIT.isolate(["age"], 20), "feature must be one label"),
        (lambda: FIT.move("age", pd.Interval(20, 60), 20), "level: 'age' has no level"),
        (lambda: FIT.isolate("job", []), "levels is empty"),
        (lambda: FIT.combine("job", ["job 00"]), "groups must name two or more"),
        (lambda: FIT.combine("job", ["job 00", "z"]), "groups: 'job' has no"),
        (lambda: FIT.rename("job", {"z": "a"}), "mapping: 'job' has no group 'z'"),
        (lambda: FIT.rename("job", dict.fromkeys(labels(FIT, "job"), "a")), "mapping gives two"),
        (lambda: FIT.rename("job", {labels(FIT, "job")[0]: 1}), "mapping must give"),
        (lambda: FIT.rename("job", ["a"]), "mapping must be a dict"),
        (lambda: FIT.split("job", "job 03"), "feature 'job' has no order"),
        (lambda: FIT.split("age", 40), "data is needed"),
        (lambda: FIT.split("age", 40, DATA[:300]), "data must be the 564 rows"),
        (lambda: FIT.split("age", 40, DATA.drop(columns="y")), "data has no values of the target"),
        (lambda: FITS["w"].split("age", 40, DATA.drop(columns="w")), "data must be"),
        (lambda: FIT.split("age", 500, DATA), "at=500 does not cut"),
        (lambda: FIT.split("age", np.inf), "at=inf does not cut"),
        (lambda: FIT.split("age", [40, 40], DATA), "at=40 does not cut"),
        (lambda: FIT.split("age", "old", DATA), "at must be a value"),
        (lambda: FIT.split("age", None, DATA), "at must be a value"),
    ],
)
def test_an_edit_that_cannot_be_done_names_its_argument(edit, problem):
    with pytest.raises((KeyError, TypeError, ValueError), match=problem):
        edit()
