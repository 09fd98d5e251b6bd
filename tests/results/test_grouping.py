import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from pdcat import DataWarning, joint
from tests.tools import as_rows, brier_tau, partition, survey


def with_rare_levels():
    """Common levels a and b, and 200 levels of one row that lean to q."""
    x = ["a"] * 300 + ["b"] * 300 + [f"rare {i}" for i in range(200)]
    return pd.DataFrame({"x": x, "y": list("p" * 300 + "pq" * 150 + "qqqqqqqqqp" * 20)})


def test_merge_is_fit_then_transform():
    df = survey(1000)
    grouping = df.catassoc.fit_merge(["job", "age"], target="y")
    merged = df.catassoc.merge(["job", "age"], target="y")
    pd.testing.assert_frame_equal(grouping.transform(df), merged)
    assert merged["job"].tolist() == df["job"].map(grouping.mapping("job")).tolist()
    assert (merged["job"].cat.ordered, merged["age"].cat.ordered) == (False, True)
    edges = [level.right for level in grouping.mapping("age").index][:-1]
    for when, frame, bins in (("before", df, {"age": edges}), ("after", merged, None)):
        for name in ("tau", "gini_reliability"):
            expected = getattr(frame.catassoc(bins=bins), name)(["job", "age"], target="y").tolist()
            assert grouping.summary[f"{name}_{when}"].tolist() == pytest.approx(expected)


def test_a_suffix_adds_columns_and_never_overwrites():
    df = survey(500)
    merged = df.catassoc.merge("job", target="y", suffix="_g")
    assert merged.columns.tolist() == [*df.columns, "job_g"]
    with pytest.raises(ValueError, match="already has a column 'job_g'"):
        merged.catassoc.merge("job", target="y", suffix="_g")
    with pytest.raises(ValueError, match="already has a column 'age'"):
        df.catassoc.merge(joint("job", "noise", name="age"), target="y", groups=2)


@pytest.mark.parametrize(
    ("x", "label"),
    [
        (["18-24", "25-34"], "18-24 | 25-34"),
        (pd.Categorical(["A1", "A2", "B1", "B2"], ordered=True), "A1 … B2"),
        (["WY", "CA", "CA", "NY", "NY", "TX", "TX", "AK"], "CA | NY | TX (+2)"),
        ([1, 2, None], "1 | 2 | (missing)"),
    ],
)
def test_labels_can_be_read(x, label):
    df = pd.DataFrame({"x": x, "y": np.arange(len(x)) % 2})
    assert df.catassoc.merge(target="y", groups=1)["x"][0] == label


def test_labels_are_distinct():
    df = pd.DataFrame({"x": pd.Series([1, "1", "1 #2", "a | b", "a", "b"]), "y": list("pqrstt")})
    assert df.catassoc.merge(target="y", threshold=0)["x"].nunique() == 5


def test_table_has_shares_and_weight_of_evidence():
    df = pd.DataFrame({"x": list("aaaabbbbcc"), "y": [0, 0, 0, 1, 0, 1, 1, 1, 1, 1]})
    table = df.catassoc.fit_merge(target="y", groups=3).table("x")
    assert table.columns.tolist() == ["levels", "rows", 0, 1, "woe", "iv"]
    assert table[1].tolist() == [0.25, 0.75, 1]
    expected = np.log([(3 / 4) / (1 / 6), (1 / 4) / (3 / 6), (0.5 / 4) / (2.5 / 6)])
    assert table["woe"].tolist() == pytest.approx(expected.tolist())
    gaps = np.array([3 / 4 - 1 / 6, 1 / 4 - 3 / 6, 0 - 2 / 6])
    assert table["iv"].tolist() == pytest.approx((gaps * expected).tolist())


def test_a_class_cannot_hide_a_column_of_the_table():
    df = pd.DataFrame({"x": list("abc"), "y": ["rows", "b", "c"]})
    table = df.catassoc.fit_merge(target="y", groups=3).table("x")
    assert table.columns.tolist() == ["levels", "rows", "share of b", "share of c", "share of rows"]


def test_unseen_levels_join_the_pool_of_rare_ones():
    grouping = with_rare_levels().catassoc.fit_merge(target="y")
    groups = grouping.transform(pd.DataFrame({"x": ["rare 1", "new", None, "a"]}))["x"]
    assert groups.tolist() == [groups[0]] * 3 + ["a"]


def test_under_dropna_missing_stays_missing():
    grouping = with_rare_levels().catassoc(dropna=True).fit_merge(target="y")
    groups = grouping.transform(pd.DataFrame({"x": ["new", None]}), unseen="error")["x"]
    assert groups.isna().tolist() == [False, True]


def test_new_rows_may_come_in_another_dtype():
    grouping = pd.DataFrame({"x": [1, 2] * 20, "y": list("pq") * 20}).catassoc.fit_merge(target="y")
    for dtype in (float, "Int64", object, pd.CategoricalDtype([2, 1, 7])):
        new = pd.DataFrame({"x": pd.Series([2, 1]).astype(dtype)})
        assert grouping.transform(new)["x"].tolist() == ["2", "1"]
    with pytest.warns(DataWarning, match="'x' has '2', '1' in 2 of 2 rows"):
        grouping.transform(pd.DataFrame({"x": ["2", "1"]}))


def test_bins_keep_their_edges_for_new_rows():
    grouping = survey(1000).catassoc.fit_merge("age", target="y")
    groups = grouping.transform(pd.DataFrame({"age": [-np.inf, 0, 500]}))["age"]
    assert groups.cat.codes.tolist() == [0, 0, len(groups.cat.categories) - 1]
    assert grouping.transform(survey(10)[:0]).shape == (0, 4)
    with pytest.raises(TypeError, match="'age' was cut into bins of numbers"):
        grouping.transform(pd.DataFrame({"age": ["41", "?"]}))
    with pytest.raises(KeyError, match="No column 'age'"):
        grouping.transform(pd.DataFrame({"years": [41]}))


def test_evaluate_against_the_formulas():
    train, test = survey(1000), survey(800, seed=1).query("job != 'job 00' or age > 50")
    test.loc[test.index[:40], "job"] = "new"
    grouping = train.catassoc.fit_merge("job", target="y", groups=3)
    then, now = (grouping.transform(df, unseen="ignore")["job"] for df in (train, test))
    prior, counts = train["y"].value_counts(normalize=True), pd.crosstab(then, train["y"])
    shares = (counts + prior).div(counts.sum(axis=1) + 1, axis=0).reindex(now.astype(object))
    p = np.append(then.value_counts(sort=False), 0.5) / len(then)
    q = np.append(now.value_counts(sort=False), 40) / len(now)
    own = test["y"].value_counts(normalize=True)
    assert grouping.evaluate(test).loc["job", :"tau_rebased"].to_dict() == pytest.approx({
        "tau": test.assign(job=now).catassoc.tau("job", target="y"),
        "tau_held_out": brier_tau(shares.fillna(prior), test["y"], prior),
        "psi": (q - p) @ np.log(q / p),
        "unseen": 40 / len(test),
        "target_psi": ((own - prior) * np.log(own / prior)).sum(),
        "tau_rebased": brier_tau(shares.fillna(prior), test["y"], own),
    })  # fmt: skip


def test_evaluate_finds_its_target_and_weights():
    df = survey(1000).assign(w=np.linspace(1, 9, 1000))
    grouping = df.catassoc(weights="w").fit_merge("job", target="y")
    own = grouping.evaluate(df)
    assert own.loc["job", "tau"] == pytest.approx(grouping.summary.loc["job", "tau_after"])
    renamed = df.rename(columns={"y": "outcome"})
    for target in ("outcome", df["y"], df["y"].to_numpy()):
        pd.testing.assert_frame_equal(grouping.evaluate(renamed, target), own)
    unlabelled = grouping.evaluate(renamed).loc["job"]
    assert unlabelled.dropna().index.tolist() == ["psi", "unseen"]
    with pytest.raises(ValueError, match="none of the classes"):
        grouping.evaluate(df, df["y"] == "yes")


def test_move_returns_an_edited_copy():
    df = pd.DataFrame({"x": ["a", "b", "c", None] * 20, "y": list("ppqq") * 20})
    grouping = df.catassoc.fit_merge(target="y")
    before = partition(grouping)
    moved = grouping.move("x", None, to="a")
    assert moved.mapping("x").tolist() == ["a | b | (missing)"] * 2 + ["c", "a | b | (missing)"]
    assert moved.summary.loc["x", "tau_after"] == pytest.approx(1 / 3)
    assert moved.move("x", "c", to="a | b | (missing)").summary.loc["x", "groups"] == 1
    assert partition(grouping) == before
    with pytest.raises(KeyError, match="'x' has no level 'z'"):
        grouping.move("x", "z", to="a")
    with pytest.raises(KeyError, match="No merged feature 'y'"):
        grouping.move("y", "a", to="b")


def test_move_takes_bins_and_combinations():
    df = survey(1000)
    grouping = df.catassoc.fit_merge(["age", joint("job", "noise")], target="y", groups=3)
    oldest = grouping.mapping("age").index[-1]
    for level in (oldest, 200):
        mapping = grouping.move("age", level, to=0).mapping("age")
        assert mapping.iloc[-1] == mapping.iloc[0]
        assert not mapping.cat.ordered
    pairs = ("job 00", "a"), ("job 02", "a")
    mapping = grouping.move("job+noise", pairs[0], to=pairs[1]).mapping(joint("job", "noise"))
    assert mapping[pairs[0]] == mapping[pairs[1]]


def test_the_pool_survives_a_move():
    grouping = with_rare_levels().catassoc.fit_merge(target="y").move("x", "a", to="b")
    groups = grouping.transform(pd.DataFrame({"x": ["rare 1", "new"]}))["x"]
    assert groups[0] == groups[1]


def test_views_escape_users_text():
    df = pd.DataFrame({"<i>": ["<b>x</b>", "O'Neil & co"] * 20, "<y>": ["<p>", "<q>"] * 20})
    for result in (df.catassoc.fit_merge(target="<y>"), df.catassoc.forward_select(target="<y>")):
        html = result._repr_html_()
        assert not any(tag in html for tag in ("<i>", "<b>", "<y>", "<p>"))
        assert "&lt;i&gt;" in html
        assert "<i>" in repr(result)


def test_a_pool_does_not_hide_a_change_of_type_or_a_second_transform():
    df = with_rare_levels()
    grouping = df.catassoc.fit_merge(target="y")
    with pytest.raises(ValueError, match="'x' holds numbers, but the fit saw text"):
        grouping.transform(pd.DataFrame({"x": [1, 2]}), unseen="error")
    with pytest.warns(DataWarning, match="'x' already holds groups"):
        grouping.transform(grouping.transform(df))


def test_large_numbers_keep_their_digits_in_labels():
    df = pd.DataFrame({"x": [1e6 + 0.5, 1e6 + 1, 0.1 + 0.2], "y": list("pqr")})
    labels = df.catassoc.merge(target="y", groups=3)["x"]
    assert labels.tolist() == ["1000000.5", "1000001", "0.3"]


def test_evaluate_names_what_is_wrong():
    df = survey(500).assign(n=2)
    grouping = df.catassoc(counts="n").fit_merge("job", target="y")
    with pytest.raises(ValueError, match="target must be one column"):
        grouping.evaluate(df, joint("y", "noise"))
    with pytest.raises(ValueError, match="counts='n'"):
        grouping.evaluate(df.assign(n=-1))


def test_scores_are_those_of_the_table_and_follow_the_event():
    df = survey(1000)
    new = pd.DataFrame({"job": ["job 00", "job 02", "new"]})
    yes, no = (df.catassoc.fit_merge("job", target="y", groups=3, event=e) for e in (None, "no"))
    for grouping, event in ((yes, "yes"), (no, "no")):
        table = grouping.table("job").reindex(grouping.transform(new, "ignore")["job"])
        for output, column in (("woe", "woe"), ("rate", event)):
            scores = grouping.transform(new, "ignore", output)["job"]
            np.testing.assert_array_equal(scores, table[column])
    assert no.table("job")["woe"].tolist() == pytest.approx((-yes.table("job")["woe"]).tolist())
    assert no.summary["iv"].item() == pytest.approx(yes.summary["iv"].item())
    assert yes.table("job")["woe"].idxmin() == yes.table("job")["yes"].idxmax()


@pytest.mark.parametrize(
    ("events", "trend"),
    [
        ([1, 2, 3, 4], "rising"),
        ([4, 3, 2, 1], "falling"),
        ([1, 4, 3, 2], "peak"),
        ([3, 2, 1, 4], "valley"),
        ([1, 3, 2, 4], "irregular"),
    ],
)
def test_summary_reads_the_trend_off_the_groups(events, trend):
    df = as_rows([[5 - n, n] for n in events], ordered=True)
    assert df.catassoc.fit_merge(target="y", groups=4).summary.loc["x", "trend"] == trend
    for rule in ({"groups": 1}, {"groups": 4, "ordered": False}):
        assert df.catassoc.fit_merge(target="y", **rule).summary.loc["x", "trend"] is None


def test_table_of_every_feature_and_of_other_rows():
    grouping = survey(1000).catassoc.fit_merge(["job", "age"], target="y", groups=3)
    assert grouping.table().index.names == ["feature", "group"]
    pd.testing.assert_frame_equal(
        grouping.table().loc["age"].rename_axis("age"), grouping.table("age")
    )
    young = survey(500, seed=1).query("age < 25")
    table = grouping.table("age", young)
    assert table["rows"].tolist() == [len(young), 0, 0]
    assert table["yes"].iloc[0] == pytest.approx((young["y"] == "yes").mean())
    assert table["woe"].isna().tolist() == [False, True, True]
    with pytest.warns(DataWarning, match="not counted for 'job'"):
        assert grouping.table("job", young.replace("job 00", "new"))["rows"].sum() < len(young)


def test_a_moved_base_rate_does_not_pass_for_skill():
    train = as_rows([[900, 100], [700, 300]])
    later = as_rows([[20, 30], [500, 450]])  # the groups now say the opposite
    measures = train.catassoc.fit_merge(target="y").evaluate(later).loc["x"]
    assert measures["tau_held_out"] > 0.1 > 0 > measures["tau_rebased"]
    assert measures["target_psi"] == pytest.approx(0.28 * np.log(0.48 / 0.2 * 0.8 / 0.52))


@pytest.mark.parametrize("partitions", [None, 3])
def test_evaluate_by_gives_what_each_slice_gives(partitions):
    grouping = (
        survey(1000).assign(w=1.0).catassoc(weights="w").fit_merge(["job", "age"], target="y")
    )
    new = survey(600, seed=1).assign(
        w=np.linspace(1, 9, 600), month=["2024-02", "2024-01", None] * 200
    )
    rows = dd.from_pandas(new, npartitions=partitions) if partitions else new
    blocks = grouping.evaluate(rows, by="month")
    assert blocks.index.names == ["month", "feature"]
    slices = [grouping.evaluate(part) for _, part in new.groupby("month", dropna=False)]
    np.testing.assert_allclose(blocks, pd.concat(slices))
    for by in (rows["month"], lambda df: df["month"]):
        pd.testing.assert_frame_equal(grouping.evaluate(rows, lambda df: df["y"], by), blocks)


def test_evaluate_refuses_or_doubts_what_it_cannot_mean():
    df = survey(6000).assign(days=np.arange(6000) % 9)
    grouping = df.catassoc.fit_merge("job", target=lambda d: (d["days"] > 4) * 1, groups=2)
    with pytest.warns(DataWarning, match="'days' has classes that the fit never saw"):
        grouping.evaluate(df)
    with pytest.raises(ValueError, match="by has 6,000 values"):
        grouping.evaluate(df, by="age")


def test_evaluate_reads_the_target_as_the_fit_did():
    df = survey(900)
    refused = df.assign(y=df["y"].mask(df.index % 5 == 0, "refused"))
    ticks = df.assign(y=df["y"].where(df["y"] == "yes"))
    with pytest.warns(DataWarning, match="tick"):
        fits = [(ticks, ticks.catassoc.fit_merge("job", target="y"))]
    fits.append((refused, refused.catassoc(missing=["refused"]).fit_merge("job", target="y")))
    for rows, grouping in fits:
        assert grouping.evaluate(rows)["target_psi"].item() == pytest.approx(0)
        pd.testing.assert_frame_equal(grouping.table(data=rows), grouping.table())


def test_merge_says_that_a_level_had_no_target():
    df = pd.DataFrame({"x": list("ab") * 20 + ["z"], "y": list("pq") * 20 + [None]})
    with pytest.warns(DataWarning, match="only in rows with no target.*'x' has 'z'") as caught:
        df.catassoc.merge(target="y")
    assert "unseen" not in str(caught[0].message).lower()


def test_the_warning_of_unseen_levels_stays_short():
    df = pd.DataFrame({f"{'long name ' * 9}{i}": list("ab") * 20 for i in range(30)})
    grouping = df.catassoc.fit_merge(target=np.arange(40) % 2)
    with pytest.warns(DataWarning, match=r"and 2\d more") as caught:
        grouping.transform(df.replace({"a": "new" * 40, "b": "old" * 40}))
    assert [len(str(warning.message)) < 400 for warning in caught] == [True]


def test_the_warning_says_where_unseen_levels_went():
    pooled = with_rare_levels().catassoc.fit_merge(target="y")
    plain = with_rare_levels()[:600].catassoc.fit_merge(target="y")
    for grouping, fate in [(pooled, "joined a pool of rare levels"), (plain, "became missing")]:
        with pytest.warns(DataWarning, match=f"They {fate}[.]"):
            grouping.transform(pd.DataFrame({"x": [1, 2]}))


def test_table_takes_a_list_of_features():
    df = survey(500)
    grouping = df.catassoc.fit_merge(target="y", groups=2)
    expected = grouping.table().loc[["noise", "job"]]
    pd.testing.assert_frame_equal(grouping.table(["noise", "job"]), expected)
    with pytest.raises(TypeError, match="data="):
        grouping.table(df)
