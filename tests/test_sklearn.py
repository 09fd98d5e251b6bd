import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from pdcat import joint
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
