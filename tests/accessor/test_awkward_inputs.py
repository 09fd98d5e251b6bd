"""Kinds of input that trip up libraries like this one, each with its right result."""

import random

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from pdcat import DataWarning, joint
from tests.tools import MEASURES, partition, peak_megabytes, survey


def frame(x, y, **others):
    return pd.DataFrame({"x": x, "y": y, **others})


def described(df, **options):
    return df.catassoc(**options).summary("x", target="y").loc["x"]


def test_direction():
    reader = frame(list("abcd") * 5, list("ppqq") * 5).catassoc
    measures = reader.tau, reader.lam, reader.theils_u
    assert [measure("x", target="y") for measure in measures] == pytest.approx([1, 1, 1])
    assert [measure("y", target="x") for measure in measures] == pytest.approx([1 / 3, 1 / 3, 0.5])


@pytest.mark.parametrize("corrected", [False, True])
def test_perfect_two_by_two(corrected):
    reader = frame(list("aaaabbbb"), list("ppppqqqq")).catassoc
    assert reader.cramers_v("x", target="y", corrected=corrected) == pytest.approx(1)


@pytest.mark.parametrize("name", ["tau", "lam", "uc", "theils_u", "cramers_v"])
def test_constant(name):
    measure = getattr(frame(list("abab"), ["k"] * 4).catassoc, name)
    assert np.isnan(measure("x", target="y"))
    assert measure("y", target="x") == 0


@pytest.mark.parametrize("method", ["merge", "merge_path", "forward_select"])
def test_fitting_for_a_constant_target_says_so(method):
    with pytest.raises(ValueError, match="'y' is constant"):
        getattr(frame(list("abab"), ["k"] * 4).catassoc, method)("x", target="y")


def test_identifier():
    df = frame([f"id {i}" for i in range(200)], list("pq") * 100)
    row = described(df)
    assert (row["tau"], row["note"]) == (pytest.approx(1), "identifier")
    assert row["tau_held_out"] <= 0.01
    with pytest.warns(DataWarning, match="one group: 'x'.*identifier.*groups= or threshold="):
        assert df.catassoc.merge("x", target="y")["x"].nunique() == 1
    pd.testing.assert_frame_equal(df.catassoc.merge(target="y"), df)
    with pytest.raises(KeyError, match="There are no merged features"):
        df.catassoc.fit_merge(target="y").mapping("x")
    selection = df.catassoc.forward_select(target="y")
    assert selection.selected == []
    assert "identifiers: 'x'" in selection.stop_reason


def test_a_row_number_in_a_sorted_file_is_an_identifier():
    df = frame(np.arange(400), np.repeat(["p", "q"], 200))
    assert described(df)["note"] == "identifier"
    assert df.catassoc.forward_select(target="y").selected == []
    assert df.catassoc(bins=20).forward_select(target="y").selected == ["x"]


@pytest.mark.parametrize("dtype", [int, float, "Int64", object])
def test_small_integer_codes_are_nominal(dtype):
    row = described(frame(pd.Series([1, 2, 3] * 6, dtype=dtype), [1, 0, 1] * 6))
    assert (row["theils_u"], row["kind"]) == (pytest.approx(1), "nominal")


def test_measurements_are_binned():
    rng = np.random.default_rng(0)
    row = described(frame(rng.random(3000), rng.integers(0, 3, 3000)))
    assert (row["kind"], row["levels"]) == ("binned", 20)
    assert row["tau"] < 0.02


@pytest.mark.parametrize("dtype", ["str", "string", "string[pyarrow]", "arrow", "category"])
@pytest.mark.parametrize("gaps", [False, True])
def test_text_dtypes(dtype, gaps):
    if dtype == "arrow":
        dtype = pd.ArrowDtype(pytest.importorskip("pyarrow").string())
    plain = survey(600).drop(columns="age").astype(object)
    if gaps:
        plain = plain.mask(np.random.default_rng(0).random(plain.shape) < 0.1)
    typed = plain.astype(dtype).mask(plain.isna())
    pd.testing.assert_frame_equal(*(df.catassoc.summary(target="y") for df in (plain, typed)))
    groups = (df.catassoc.merge("job", target="y")["job"] for df in (plain, typed))
    pd.testing.assert_series_equal(*groups)


@pytest.mark.parametrize("values", [[0, 1], ["nan", "a"], ["(missing)", "a"], ["None", "<NA>"]])
def test_missing_beside_a_real_level(values):
    df = frame(pd.Categorical([*values, None] * 4), list("pqr") * 4)
    assert described(df)[["levels", "theils_u"]].tolist() == [3, pytest.approx(1)]
    assert df.catassoc.merge(target="y", threshold=0)["x"].nunique() == 3


def test_spellings_of_missing():
    x = pd.Series(["a", None, np.nan, pd.NA] * 3, dtype=object)
    assert described(frame(x, list("pq") * 6))["levels"] == 2


@pytest.mark.parametrize("dropna", ["target", True, False])
def test_another_columns_gaps(dropna):
    df = frame(list("aabc") * 5, list("pqqp") * 5)
    alone = df.catassoc(dropna=dropna).tau("x", target="y")
    with_gaps = df.assign(z=np.nan).catassoc(dropna=dropna)
    assert with_gaps.tau(target="y")["x"] == with_gaps.tau().loc["x", "y"] == alone
    assert with_gaps.summary(target="y").loc["x", "tau"] == alone


def test_margins_come_from_the_counted_rows():
    row = described(frame(["a", "b", None] * 20, list("pqr") * 20), dropna=True)
    assert (row["rows"], row["theils_u"]) == (40, pytest.approx(1))


def test_unused_categories():
    df = survey(600).drop(columns="age").astype("category")
    padded = df.apply(lambda c: c.cat.set_categories(["a 0", *c.cat.categories, "unused"]))
    for call in (
        lambda reader: reader.summary(target="y"),
        lambda reader: reader.phi("job", target="y").reset_index(drop=True),
        lambda reader: reader.fit_merge("job", target="y").table("job"),
        lambda reader: reader.forward_select(target="y").table(),
        lambda reader: reader.label_scores(target="y"),
    ):
        pd.testing.assert_frame_equal(call(df.catassoc), call(padded.catassoc))


@pytest.mark.parametrize("values", [[1, "1", 2.5], [1, True, "a"], [0, False, None]])
def test_mixed_types(values):
    df = frame(pd.Series(values * 4, dtype=object), list("pqr") * 4)
    assert described(df)["levels"] == 3
    assert df.catassoc.merge(target="y", threshold=0).catassoc.tau("x", target="y") == 1


def test_near_duplicate_spellings():
    df = frame(["M", "m", "M ", "F"] * 3, list("pq") * 6)
    with pytest.warns(DataWarning, match="'x' has 'M', 'm'") as caught:
        assert described(df)["levels"] == 3
    assert [warning.filename for warning in caught] == [__file__]


def test_lists_in_cells():
    df = frame([["a"], ["b"]] * 3, list("pq") * 3, z=list("uv") * 3)
    with pytest.raises(TypeError, match="'x' holds lists"):
        df.catassoc.tau("x", target="y")
    with pytest.warns(DataWarning, match="Skipped 'x'"):
        assert df.catassoc.tau(target="y").to_dict() == {"z": 1}
    with pytest.warns(DataWarning, match="Skipped 'x'"):
        assert df.catassoc.tau().shape == (2, 2)


def test_repeated_column_label():
    df = pd.DataFrame([["a", "b", "p"]], columns=["x", "x", "y"])
    with pytest.raises(ValueError, match="labelled 'x'"):
        df.catassoc.tau(target="y")


def test_unknown_column():
    df = pd.DataFrame({"occupation": ["a"], "y": ["p"]})
    with pytest.raises(KeyError, match="Did you mean 'occupation'"):
        df.catassoc.tau("ocupation", target="y")


@pytest.mark.parametrize(
    "columns",
    [
        pd.Index([2, 1, 0]),
        pd.Index([("a", 1), ("a", 2), "y"], tupleize_cols=False),
        pd.MultiIndex.from_tuples([("a", "u"), ("a", "v"), ("b", "u")]),
        pd.Index(["count", "feature", "target"]),
    ],
)
def test_odd_labels(columns):
    plain = frame(list("aabb") * 10, list("pqrr") * 10, z=list("uvuv") * 10)[["x", "z", "y"]]
    df, (x, z, y) = plain.set_axis(columns, axis=1), columns
    reader = df.catassoc
    assert reader.tau(x, target=y) == plain.catassoc.tau("x", target="y")
    assert reader.tau().to_numpy().tolist() == plain.catassoc.tau().to_numpy().tolist()
    assert reader.summary(target=y).index.tolist() == reader.rank(target=y).index.tolist() == [x, z]
    assert reader.inference(target=y).shape == (8, 4)
    assert reader.phi(joint(x, z), target=y).shape == (4, 4)
    assert reader.merge([x], target=y, groups=1)[x].nunique() == 1
    assert reader.merge([x, joint(x, z)], target=y, suffix="_g").shape == (40, 5)
    assert reader.fit_merge(x, target=y).evaluate(df)["unseen"].tolist() == [0]
    selection = reader.forward_select(target=y, keep=x)
    assert selection.selected == selection.steps["feature"].tolist() == [x, z]
    assert selection.predict(df).tolist() == plain["y"].tolist()
    assert selection.transform(df).shape == (40, 4)
    assert "<table" in selection._repr_html_()


@pytest.mark.parametrize("index", [[7] * 600, np.random.default_rng(0).permutation(600)])
def test_odd_index(index):
    plain = survey(600)
    odd = plain.set_axis(index)
    for call in (
        lambda df: df.catassoc.merge(["job", "age"], target=df["y"]),
        lambda df: df.catassoc.forward_select(target="y").transform(df),
        lambda df: df.catassoc.forward_select(target="y").predict_proba(df),
    ):
        pd.testing.assert_frame_equal(call(odd), call(plain).set_axis(index))


@pytest.mark.parametrize("df", [frame([], []), frame(["a", "b"], [None, None])])
@pytest.mark.parametrize("method", ["tau", "summary", "rank", "merge", "forward_select"])
def test_no_rows(df, method):
    with pytest.raises(ValueError, match="no rows"):
        getattr(df.catassoc, method)(target="y")


def test_huge_joint():
    df = pd.DataFrame({i: range(40) for i in range(14)}).assign(y=list("pq") * 20)
    reader, everything = df.catassoc(bins=None), joint(*range(14))
    assert reader.phi(everything, target="y").shape == (40, 40)
    assert peak_megabytes(lambda: reader.tau(everything, target="y")) < 2


def test_narrow_codes():
    x, y = np.indices((100, 100)).reshape(2, -1)
    df = frame(pd.Categorical(x), pd.Categorical(y), same=pd.Categorical(y))
    assert df["x"].cat.codes.dtype == np.int8
    assert df.catassoc.tau(target="y").tolist() == pytest.approx([0, 1], abs=1e-12)
    assert df.catassoc.tau(joint("x", "same"), target="y") == pytest.approx(1)
    selection = df.catassoc.forward_select(target="y", merge=False)
    assert selection.predict(df).tolist() == y.tolist()


def test_no_width_interval():
    table = frame(list("aabbcc"), list("ppqqrr")).catassoc.inference(target="y")
    assert table["estimate"].tolist() == pytest.approx([1] * 4)
    assert (table["se"] == 0).all()
    assert table[["low", "high"]].isna().all(axis=None)


def test_new_level():
    grouping = frame(list("ab") * 20, list("pq") * 20).catassoc.fit_merge(target="y")
    new = pd.DataFrame({"x": ["a", "z", None]})
    with pytest.warns(DataWarning, match="'x' has 'z'") as caught:
        assert grouping.transform(new)["x"].cat.codes.tolist() == [0, -1, -1]
    assert len(caught) == 1
    with pytest.raises(ValueError, match="'x' has 'z'"):
        grouping.transform(new, unseen="error")


@pytest.mark.parametrize("classes", ["pqpq", "pprr", "pqrs", "ppqq"])
@pytest.mark.parametrize("ordered", [False, True])
def test_limits(classes, ordered):
    sizes = [20, 20, 1, 1]
    reader = frame(np.repeat(list("abcd"), sizes), np.repeat(list(classes), sizes)).catassoc
    rows = reader.merge(target="y", groups=2, min_size=5, ordered=ordered)["x"].value_counts()
    assert len(rows) == 2
    assert rows.min() >= 5
    for limits in ({"groups": 3, "min_size": 5}, {"groups": 2, "min_size": 30}, {"min_size": 50}):
        with pytest.raises(ValueError, match="min_size"):
            reader.merge(target="y", ordered=ordered, **limits)


@pytest.mark.parametrize("rule", [{}, {"threshold": 0.01}, {"groups": 3}])
def test_order_and_missing(rule):
    x = pd.Categorical(["low", "mid", "high", None] * 20, ["low", "mid", "high"], ordered=True)
    merged = frame(x, list("pqpq") * 20).catassoc.merge(target="y", **rule)["x"]
    assert merged.head(4).tolist() == ["low", "mid | (missing)", "high", "mid | (missing)"]


def test_frequencies():
    df = frame(["a", "a", "b", "b", None], list("pqpqp"), n=[9, 1, 2, 8, 0])
    repeated = df.loc[df.index.repeat(df["n"]), ["x", "y"]]
    for method in ["summary", "inference", "merge_path", "phi"]:
        found = getattr(df.catassoc(counts="n"), method)("x", target="y")
        pd.testing.assert_frame_equal(found, getattr(repeated.catassoc, method)("x", target="y"))
    assert described(df, counts="n")[["rows", "levels"]].tolist() == [20, 2]
    assert partition(df.catassoc(counts="n").fit_merge(target="y")) == {
        frozenset("a"),
        frozenset("b"),
    }


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf, "many"])
@pytest.mark.parametrize("option", ["counts", "weights"])
def test_bad_frequencies(option, bad):
    with pytest.raises((ValueError, TypeError), match=f"{option}='n'"):
        frame(list("ab"), list("pq"), n=[1, bad]).catassoc(**{option: "n"}).tau(target="y")


@pytest.mark.parametrize("rule", [{}, {"folds": None}, {"merge": False}, {"threshold": 0.003}])
def test_twins(rule):
    df = frame(list("aabb") * 10, list("pqrr") * 10, twin=list("mmkk") * 10, z=list("uvuv") * 10)
    assert df.catassoc.forward_select(target="y", **rule).selected == ["x", "z"]


def test_calls_repeat_and_leave_no_trace():
    df = survey(600)
    original, states = df.copy(), (np.random.get_state(), random.getstate())  # noqa: NPY002
    for call in (
        lambda: df.catassoc.merge(["job", "age"], target="y"),
        lambda: df.catassoc.merge_path("job", target="y"),
        lambda: df.catassoc.forward_select(target="y").steps,
        lambda: df.catassoc.summary(target="y"),
        *(getattr(df.catassoc, name) for name in MEASURES),
    ):
        pd.testing.assert_frame_equal(call(), call(), check_exact=True)
    np.testing.assert_equal((np.random.get_state(), random.getstate()), states)  # noqa: NPY002
    pd.testing.assert_frame_equal(df, original)
    assert df.attrs == {}
    assert plt.get_fignums() == []


def test_changing_a_result_leaves_the_frame_alone():
    df = survey(600)
    merged = df.catassoc.merge("job", target="y")
    merged.loc[0, "age"] = -1
    assert df.loc[0, "age"] > 0


def test_the_accessor_sees_later_changes_to_the_frame():
    df = frame(list("abab"), list("pqpq"))
    assert df.catassoc.tau("x", target="y") == 1
    df["x"] = list("aabb")
    assert df.catassoc.tau("x", target="y") == 0
