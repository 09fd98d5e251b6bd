import numpy as np
import pandas as pd
import pytest

from pdcat import DataWarning, joint
from pdcat._explore import ranking
from tests.tools import ASSOCIATIONS, survey


def words(rows=400, columns=30, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, rows, p=[0.6, 0.3, 0.1])
    present = rng.random((rows, columns)) < rng.beta(1, 4, (3, columns))[y]
    return pd.DataFrame(present).add_prefix("w").assign(y=np.array(list("pqr"))[y])


@pytest.mark.parametrize("by", ASSOCIATIONS)
def test_rank_is_the_measure_sorted(by):
    reader = words().catassoc
    expected = getattr(reader, by)(target="y").round(12).sort_values(ascending=False, kind="stable")
    pd.testing.assert_series_equal(reader.rank(target="y", by=by, top=9), expected[:9].rename(by))


def test_ties_keep_the_order_of_the_columns():
    df = pd.DataFrame({"c": list("uuvv"), "a": list("vvuu"), "b": list("uuvv"), "y": list("ppqq")})
    assert df.catassoc.rank(target="y").index.tolist() == ["c", "a", "b"]


@pytest.mark.parametrize("by", ["uc", "tau", "cmim"])
def test_identifiers_come_last(by):
    df = survey(500).assign(id=[f"row {i}" for i in range(500)])
    assert df.catassoc.rank(target="y", by=by).index[-1] == "id"
    with pytest.warns(DataWarning, match="identifiers: 'id'"):
        assert df.catassoc.rank(["id", "job"], target="y", by=by).index[-1] == "id"


def test_min_support_leaves_out_rare_words():
    df = pd.DataFrame({"never": [0] * 6, "once": [1] + [0] * 5, "twice": [0, 0] + [1] * 4})
    reader, y = df.catassoc, np.array(list("ppqqqq"))
    kept = [set(reader.rank(target=y, min_support=least).index) for least in (0, 1, 2, 3)]
    assert kept == [{"never", "once", "twice"}, {"once", "twice"}, {"twice"}, set()]


@pytest.mark.parametrize("weighted", [False, True])
def test_label_scores_set_each_label_against_the_rest(weighted):
    df = words()
    df.loc[::7, "y"] = None
    options = {"weights": np.linspace(1, 5, len(df))} if weighted else {}
    scores = df.catassoc(**options).label_scores(target="y", by="tau")
    assert scores.columns.tolist() == list("pqr")
    for label in scores:
        against_rest = (df["y"] == label).where(df["y"].notna())
        expected = df.catassoc(**options).tau(target=against_rest)
        assert scores[label].tolist() == pytest.approx(expected.tolist())


@pytest.mark.parametrize("aggregate", ["mean", "max", "weighted", np.median])
def test_aggregates_of_one_target_and_of_several(aggregate):
    df = words()
    scores, shares = df.catassoc.label_scores(target="y"), df["y"].value_counts(normalize=True)
    expected = {"mean": scores.mean(axis=1), "max": scores.max(axis=1), "weighted": scores @ shares}
    expected = expected.get(aggregate, scores.median(axis=1)).to_dict()
    labels, features = pd.get_dummies(df["y"]), df.drop(columns="y")
    for found in (
        df.catassoc.rank(target="y", aggregate=aggregate),
        features.join(labels).catassoc.rank(target=list("pqr"), aggregate=aggregate),
        features.catassoc.rank(target=labels, aggregate=aggregate),
        features.catassoc.rank(target=labels.to_numpy(int), aggregate=aggregate),
    ):
        assert found.to_dict() == pytest.approx(expected)


def test_a_label_that_never_varies_is_left_out_of_the_mean():
    df = words().assign(a=lambda df: df["y"] == "p", b=False).drop(columns="y")
    found = df.catassoc.rank(target=["a", "b"])
    pd.testing.assert_series_equal(found, df.drop(columns="b").catassoc.rank(target="a"))


def test_several_targets_must_be_yes_or_no():
    with pytest.raises(ValueError, match="'y' has 3 classes"):
        words().catassoc.rank(target=["w0", "y"])


def slow_cmim(df, targets, picks):
    def information(features):
        return df.catassoc.mutual_info(features, target=targets)

    rest = df.columns.drop(targets).tolist()
    scores, ranked = information(rest), {}
    for _ in range(picks):
        best = scores.mean(axis=1).idxmax()
        ranked[best] = scores.loc[best].mean()
        rest.remove(best)
        added = information([joint(best, other) for other in rest]) - information([best]).iloc[0]
        scores = np.minimum(scores.loc[rest], added.to_numpy())
    return ranked


@pytest.mark.parametrize("contenders", [2, 512])
@pytest.mark.parametrize("targets", [["y"], ["w0", "w1"]])
def test_lazy_cmim_equals_the_full_search(targets, contenders, monkeypatch):
    monkeypatch.setattr(ranking, "FIRST_CONTENDERS", contenders)
    df = words()
    found = df.catassoc.rank(target=targets if len(targets) > 1 else "y", by="cmim", top=8)
    expected = slow_cmim(df, targets, 8)
    assert found.index.tolist() == list(expected)
    assert found.to_dict() == pytest.approx(expected)


def test_cmim_puts_a_twin_last():
    df = survey().assign(twin=lambda df: df["job"].str.upper())
    ranked = df.catassoc.rank(target="y", by="cmim")
    assert ranked.index.tolist() == ["job", "age", "noise", "twin"]
    assert ranked["twin"] == 0


@pytest.mark.parametrize(
    "rule", [{"by": "gini"}, {"top": 0}, {"aggregate": "sum"}, {"min_support": -1}]
)
def test_bad_arguments_are_named(rule):
    with pytest.raises(ValueError, match=f"{next(iter(rule))} must be"):
        words().catassoc.rank(target="y", **rule)


def test_yes_does_not_depend_on_the_order_of_categories():
    df = words()
    labels = pd.get_dummies(df.pop("y"))
    flipped = labels.astype(pd.CategoricalDtype([True, False]))
    ranks = (df.catassoc.rank(target=each, aggregate="weighted") for each in (labels, flipped))
    pd.testing.assert_series_equal(*ranks)


@pytest.mark.parametrize("by", ["uc", "cmim"])
def test_a_callable_aggregate_ranks_like_the_named_one(by):
    df = words()
    labels = pd.get_dummies(df.pop("y")).assign(never=False)
    ranks = (df.catassoc.rank(target=labels, by=by, top=5, aggregate=a) for a in (max, "max"))
    pd.testing.assert_series_equal(*ranks)


def test_a_label_of_ones_and_gaps_is_a_tick_box_unless_gaps_are_dropped():
    df = words().assign(tag=lambda df: np.where(df["y"] == "p", 1, np.nan))
    with pytest.raises(ValueError, match=r"'tag' is either 1\.0 or missing"):
        df.catassoc(dropna=True).rank(["w1", "w2"], target=["w0", "tag"])
    rank = {"features": ["w1", "w2"], "target": ["w0", "tag"], "aggregate": "weighted"}
    with pytest.warns(DataWarning, match="tick box"):
        found = df.catassoc.rank(**rank)
    pd.testing.assert_series_equal(found, df.fillna({"tag": 0}).catassoc.rank(**rank))
