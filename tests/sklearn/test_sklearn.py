import inspect
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

from pdcat import catassoc, joint
from pdcat.sklearn import ForwardSelector, LevelMerger, RankSelector
from tests.tools import survey

ESTIMATORS = [LevelMerger(groups=3), ForwardSelector(), RankSelector(top=2)]
DATA = survey(1500)
DATA.loc[::10, "job"] = None
X, Y = DATA.drop(columns="y"), DATA["y"]


def expected_failures(estimator):
    if isinstance(estimator, RankSelector):
        return {}
    reason = "sample_weight is a survey weight: a weight of 2 is not the evidence of two rows"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@pytest.mark.filterwarnings("ignore::pdcat.DataWarning", "ignore:No features were selected")
@parametrize_with_checks(
    [LevelMerger(), ForwardSelector(), RankSelector()], expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_estimators_give_the_accessors_results():
    weights = np.linspace(1, 9, len(X))
    reader = DATA.catassoc(weights=weights, bins=5)
    merger, forward, ranker = (
        clone(estimator).set_params(bins=5).fit(X, Y, sample_weight=weights)
        for estimator in ESTIMATORS
    )
    expected = reader.merge(target="y", groups=3).drop(columns="y")
    pd.testing.assert_frame_equal(merger.transform(X), expected)
    pd.testing.assert_frame_equal(forward.selection_.steps, reader.forward_select(target="y").steps)
    pd.testing.assert_series_equal(ranker.ranking_, reader.rank(target="y", top=2))
    for selector in (forward, ranker):
        pd.testing.assert_frame_equal(selector.transform(X), X[["job", "age"]])


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_frames_arrays_names_and_pickles(estimator):
    shuffled = X.set_axis(np.arange(len(X))[::-1])  # y is matched by position, as sklearn does
    fitted = pickle.loads(pickle.dumps(clone(estimator).fit(shuffled, Y)))
    frame = fitted.transform(shuffled)
    assert frame.columns.tolist() == fitted.get_feature_names_out().tolist()
    assert frame.index.equals(shuffled.index)
    pd.testing.assert_frame_equal(fitted.set_output(transform="pandas").transform(shuffled), frame)
    from_array = clone(estimator).fit(X.to_numpy(), Y.tolist())
    assert isinstance(from_array.transform(X.to_numpy()), np.ndarray)
    named = from_array.set_output(transform="pandas").transform(X.to_numpy())
    assert named.columns.tolist() == [f"x{i}" for i in range(frame.shape[1])]
    with pytest.raises(ValueError, match="feature names"):
        fitted.transform(X.iloc[:, ::-1])


def test_a_column_that_shares_the_targets_name_is_a_feature():
    assert RankSelector(top=1).fit(X.rename(columns={"job": "target"}), Y).support_[0]


def test_joints_and_suffixes():
    merger = LevelMerger(["job", joint("job", "age")], groups=2, suffix="_g").fit(X, Y)
    names = [*X.columns, "job_g", "job+age_g"]
    assert merger.transform(X).columns.tolist() == merger.get_feature_names_out().tolist() == names
    selector = ForwardSelector([joint("job", "age"), "noise"]).fit(X, Y)
    assert selector.get_support().tolist() == [True, True, False]


def test_sparse_input_stays_sparse():
    words = sparse.csr_matrix(pd.get_dummies(X["job"]).to_numpy(int) * 3)
    kept = RankSelector(top=4, by="cmim").fit_transform(words, Y)
    assert (sparse.issparse(kept), kept.shape, kept.max()) == (True, (len(X), 4), 3)


def test_several_labels():
    labels = np.column_stack([X["age"] > 50, X["age"] > 30])
    assert RankSelector(top=1).fit(X.set_axis([1, 0, 2], axis=1), labels).support_[1]


def test_a_pipeline_takes_raw_data_in_a_grid_search():
    pipeline = make_pipeline(
        ForwardSelector(),
        LevelMerger(),
        OneHotEncoder(handle_unknown="ignore"),
        LogisticRegression(),
    )
    grid = {"forwardselector__max_features": [1, 2]}
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=3, error_score="raise").fit(X, Y)
    assert search.best_params_ == {"forwardselector__max_features": 2}
    assert search.best_score_ > 0.78


def test_lists_keep_their_numbers_and_arrays_follow_the_fit():
    merger = LevelMerger(groups=3).fit(X.to_numpy().tolist(), Y)
    assert merger.grouping_.summary["levels"].tolist() == [13, 20, 5]
    merger.fit(X, Y)
    with pytest.warns(UserWarning, match="feature names"):
        assert (merger.transform(X.to_numpy()) == merger.transform(X).to_numpy()).all()
    with pytest.raises(ValueError, match="no columns"):
        merger.fit(X[[]], Y)


@pytest.mark.parametrize("output", ["woe", "rate"])
def test_scores_are_cross_fitted(output):
    folds, weights = KFold(3), np.linspace(1, 3, len(X))
    merger = LevelMerger(["job", "age"], groups=3, output=output, cv=folds, suffix="_s")
    crossed = merger.fit_transform(X, Y, weights)
    for train, test in folds.split(X):
        others = clone(merger).fit(X.iloc[train], Y.iloc[train], weights[train])
        pd.testing.assert_frame_equal(crossed.iloc[test], others.transform(X.iloc[test]))
    whole = DATA.catassoc(weights=weights).fit_merge(
        ["job", "age"], target="y", groups=3, suffix="_s"
    )
    pd.testing.assert_frame_equal(merger.transform(X), whole.transform(X, output=output))
    with pytest.raises(ValueError, match="cv must hold out each row exactly once"):
        merger.set_params(cv=ShuffleSplit(3)).fit_transform(X, Y)


def test_a_fold_that_cannot_be_fitted_is_said_to_be_one():
    with pytest.raises(ValueError, match=r"fold of cv.* 1,200 rows, failed. min_size=1300"):
        LevelMerger(groups=1, min_size=1300, output="woe").fit_transform(X, Y)
    with pytest.raises(ValueError, match="requires y"):
        LevelMerger().fit_transform(X)


@pytest.mark.parametrize("output", ["group", "woe"])
def test_fit_transform_says_that_a_level_had_no_target(output):
    merger, y = LevelMerger(["job"], groups=2, output=output), Y.mask(X["job"] == "job 01")
    with pytest.warns(UserWarning, match="only in rows with no target.*'job 01'"):
        merger.fit_transform(X, y)
    with pytest.raises(ValueError, match="Unseen levels"):
        merger.set_params(unseen="error").fit_transform(X, y)


def test_cross_fitting_hides_a_rows_target_and_with_groups_its_customers():
    customer = np.arange(2000) // 5
    x, y = pd.DataFrame({"id": customer.astype(str)}), np.random.default_rng(0).random(400) < 0.5
    merger, y = LevelMerger(groups=2, output="rate"), y[customer]
    assert roc_auc_score(y, merger.fit_transform(x, y)["id"]) > 0.95
    assert roc_auc_score(y, merger.fit_transform(x, y, groups=customer)["id"]) < 0.55


def test_a_level_without_a_group_scores_as_all_the_rows_do():
    new = X[:1].assign(job="new")
    for output, neutral in (("woe", 0), ("rate", (Y == "yes").mean())):
        merger = LevelMerger(groups=3, output=output).fit(X, Y)
        with pytest.warns(UserWarning, match="score of all rows"):
            assert merger.transform(new)["job"].item() == pytest.approx(neutral)
    with pytest.raises(ValueError, match="two classes"):
        merger.fit(X, X["noise"])


@pytest.mark.filterwarnings("ignore::pdcat.DataWarning", "ignore:No features were selected")
def test_groups_are_routed_as_clusters():
    rng, customer = np.random.default_rng(0), np.arange(2500) // 5
    x = pd.DataFrame(rng.integers(0, 40, (500, 3))[customer]).astype("category")
    y = (rng.random(500) < 0.5)[customer]
    assert LevelMerger().fit(x, y).grouping_.summary["groups"].min() > 1
    assert not ForwardSelector().fit(x, y, groups=customer).support_.any()
    pipeline = make_pipeline(RankSelector(), LevelMerger(output="woe"), LogisticRegression())
    with sklearn.config_context(enable_metadata_routing=True):
        params = {"groups": customer}
        fits = cross_validate(
            pipeline, x, y, cv=GroupKFold(2), params=params, return_estimator=True
        )
    assert [fit[1].grouping_.summary["groups"].max() for fit in fits["estimator"]] == [1, 1]
    with pytest.raises(ValueError, match="groups must hold a label for each row"):
        LevelMerger().fit(x, y, groups=3)


def test_the_new_arguments_reach_the_accessor():
    options = {"missing": ["job 00"], "special": {"job": ["job 01"]}, "exclude": ["noise"]}
    rule = {"max_groups": 3, "min_size": 0.1, "trend": "monotone", "event": "no", "alpha": 1}
    reader = DATA.catassoc(**options)
    merger = LevelMerger(**options, **rule).fit(X, Y)
    pd.testing.assert_frame_equal(
        merger.grouping_.table(), reader.fit_merge(target="y", **rule).table()
    )
    assert merger.transform(X)["noise"].equals(X["noise"])
    search = {"min_size": 0.2, "measure": "mutual_info"}
    steps = ForwardSelector(**options, **search).fit(X, Y).selection_.steps
    pd.testing.assert_frame_equal(steps, reader.forward_select(target="y", **search).steps)
    assert RankSelector(exclude="age").fit(X, Y).support_.tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("estimator", "method"),
    [(LevelMerger, "fit_merge"), (ForwardSelector, "forward_select"), (RankSelector, "rank")],
)
def test_every_argument_of_the_accessor_is_a_parameter_with_its_default(estimator, method):
    arguments = inspect.signature(getattr(DATA.catassoc, method)).parameters
    defaults = {name: a.default for name, a in arguments.items() if name != "target"}
    own = estimator().get_params()
    del defaults["progress"]  # a transformer is silent
    assert {name for name in defaults if own[name] != defaults[name]} <= {"top"}


GRADES = pl.Enum(["low", "mid", "high"])
POLARS = pl.from_pandas(X).with_columns(
    grade=pl.Series(["low", "mid", "high"] * 500, dtype=GRADES),
    count=pl.Series([1, None] * 750, dtype=pl.Int8),
)
CONTAINERS = {"default": np.ndarray, "pandas": pd.DataFrame, "polars": pl.DataFrame}


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("fitted_on", [pl.from_pandas(X), X.to_numpy()], ids=["polars", "array"])
def test_the_output_is_what_set_output_says_whatever_comes_in(fitted_on, container):
    merger = LevelMerger(groups=3).set_output(transform=container)
    first, later = merger.fit_transform(fitted_on, Y), merger.transform(X)
    assert type(first) is type(later) is CONTAINERS[container]
    np.testing.assert_array_equal(first, later)


def test_an_array_of_objects_goes_to_polars_column_by_column():
    merger = LevelMerger([2], groups=2).set_output(transform="polars")
    merged = merger.fit_transform(X.to_numpy(), Y)
    assert merged.schema == {"x0": pl.String, "x1": pl.Float64, "x2": pl.Float64}
    assert merged["x0"].null_count() == X["job"].isna().sum()


def test_polars_columns_keep_their_types():
    merger = LevelMerger(["grade", "age"], groups=2).set_output(transform="polars")
    merged = merger.fit_transform(POLARS, pl.Series(Y.tolist(), dtype=pl.Enum(["yes", "no"])))
    assert merged.drop("grade", "age").equals(POLARS.drop("grade", "age"))
    assert merged.schema["count"] == pl.Int8
    assert merger.grouping_.mapping("grade").index.tolist() == ["low", "mid", "high"]
    assert merger.grouping_.summary.loc["age", "trend"] == "falling"  # "no" is the event
    selector = RankSelector(top=None).set_output(transform="polars")
    assert selector.fit_transform(POLARS, Y).schema == POLARS.schema
    ages = RankSelector(["age"]).fit_transform(POLARS, Y)
    assert (type(ages), ages.dtype, ages[:, 0].tolist()) == (np.ndarray, float, X["age"].tolist())


def test_added_columns_are_named_after_the_input_features():
    merger = LevelMerger([0, joint(0, 2)], groups=2, suffix="_g").fit(X.to_numpy(), Y)
    assert merger.get_feature_names_out().tolist()[3:] == ["x0_g", "x0+x2_g"]
    assert merger.get_feature_names_out(list("abc")).tolist() == [*"abc", "a_g", "a+c_g"]
    with pytest.raises(ValueError, match="input_features"):
        merger.get_feature_names_out(["a"])


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_y_and_weights_come_in_scikit_learns_forms(estimator):
    expected = clone(estimator).fit_transform(X, Y)
    for y in (Y.to_frame(), tuple(Y), pd.Categorical(Y), pl.Series(Y.tolist())):
        pd.testing.assert_frame_equal(clone(estimator).fit(X, y, 2.0).transform(X), expected)
    y = sparse.coo_array((Y == "yes").to_numpy())
    if y.ndim == 1:  # from SciPy 1.13
        with pytest.raises(TypeError, match="parse data was passed"):
            clone(estimator).fit(X, y)


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_old_pickles_get_the_defaults_of_new_parameters():
    estimators = pickle.loads(
        (Path(__file__).parents[1] / "saved/transformers-1.pickle").read_bytes()
    )
    shown = "[LevelMerger(groups=2), ForwardSelector(), RankSelector(by='uc', top=1)]"
    assert repr(estimators) == shown
    rows, y = np.array([list("ab"), list("bb"), list("cb")] * 20), list("ppq") * 20
    for estimator, expected in zip(estimators, [[0, 0, 1], list("abc"), list("abc")], strict=True):
        assert estimator.transform(rows)[:3, 0].tolist() == expected
        assert clone(estimator).fit_transform(rows, y)[:3, 0].tolist() == expected


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_failed_fit_leaves_nothing_fitted(estimator):
    for model in (clone(estimator), clone(estimator).fit(X, Y)):
        with pytest.raises(ValueError, match="no rows"):
            model.fit(X, [None] * len(X))
        with pytest.raises(NotFittedError):
            check_is_fitted(model)


def test_a_failed_fold_leaves_nothing_fitted():
    merger = LevelMerger(["age"], output="woe", cv=ShuffleSplit())
    with pytest.raises(ValueError, match="exactly once"):
        merger.fit_transform(X, Y)
    with pytest.raises(NotFittedError):
        check_is_fitted(merger)


def test_a_lazy_frame_is_to_be_collected():
    fitted = LevelMerger(["age"]).fit(POLARS, Y)
    calls = [catassoc, fitted.transform, fitted.grouping_.transform, fitted.grouping_.evaluate]
    for call in [*calls, lambda rows: RankSelector().fit(rows, Y)]:
        with pytest.raises(TypeError, match=r"\.collect\(\)"):
            call(POLARS.lazy())


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime, pl.Duration, pl.Time, pl.Int128])
def test_a_column_of_any_type_passes_through(dtype, container):
    frame = POLARS.select("age", other=pl.int_range(pl.len()).cast(dtype))
    merger = LevelMerger(["age"]).set_output(transform=container)
    merged = merger.fit_transform(frame, Y)
    assert merged.shape == frame.shape
    if container == "polars":
        assert merged["other"].equals(frame["other"])


def test_integers_of_128_bits_are_levels():
    x = pl.Series([2**100, 2**100 + 1, None] * 20, dtype=pl.Int128)
    frame = pl.DataFrame({"x": x, "y": list("abc") * 20}).with_columns(z=pl.concat_list("x"))
    assert catassoc(frame).tau("x", target="y") == 1


def test_ordered_groups_go_to_polars_as_an_enum():
    merger = LevelMerger(["age", "job"]).set_output(transform="polars")
    merged = merger.fit_transform(POLARS, Y)
    assert merged.schema["age"] == pl.Enum(merger.grouping_.table("age").index.tolist())
    assert merged.schema["job"] == pl.Categorical
