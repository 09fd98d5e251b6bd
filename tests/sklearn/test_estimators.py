import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.utils import estimator_checks

import pdcat
from pdcat.sklearn import (
    EffectsClassifier,
    EffectsRegressor,
    ForwardSelector,
    LevelMerger,
    RankSelector,
)
from tests.results.test_shipping import FEATURES, OLD, RATE

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
X = OLD[FEATURES]
WEIGHTS = {"check_sample_weight_equivalence_on_dense_data": "a weight of 2 is not two rows"}


@estimator_checks.parametrize_with_checks(
    [EffectsClassifier(), EffectsRegressor(), EffectsRegressor(loss="poisson")],
    expected_failed_checks=lambda _: WEIGHTS,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "transformer", [LevelMerger(), ForwardSelector(), RankSelector()], ids=repr
)
@pytest.mark.parametrize(
    "check",
    [
        "set_output_transform",
        "set_output_transform_pandas",
        "global_output_transform_pandas",
        "set_output_transform_polars",
        "global_set_output_transform_polars",
        "transformer_get_feature_names_out",
        "transformer_get_feature_names_out_pandas",
        "get_feature_names_out_error",
        "dataframe_column_names_consistency",
    ],
)
def test_the_checks_of_output_and_names(transformer, check):
    if "polars" in check and isinstance(transformer, LevelMerger):
        # By default a polars frame comes back as numbers, which the check expects under set_output.
        transformer = LevelMerger(output="mean", target_type="continuous")
    getattr(estimator_checks, f"check_{check}")(type(transformer).__name__, transformer)


def test_a_poisson_regressor_reads_weights_as_exposure():
    model = EffectsRegressor(loss="poisson").fit(X, OLD["claims"] / OLD["years"], OLD["years"])
    np.testing.assert_allclose(
        model.predict(X), OLD.catassoc.fit_effects(FEATURES, target=RATE).predict(X), 1e-6
    )


def test_a_classifier_stands_in_a_search_and_sorts_its_classes():
    y = pd.Categorical.from_codes(OLD["kind"], ["low", "mid", "high"])
    search = GridSearchCV(EffectsClassifier(), {"max_groups": [1, 4]}, cv=2, scoring="neg_log_loss")
    best = search.fit(X, pd.Series(y)).best_estimator_
    assert isinstance(best.effects_, pdcat.Effects)
    expected = X.catassoc.fit_effects(target=y, max_groups=4).predict_proba(X)
    np.testing.assert_allclose(best.predict_proba(X), expected[["high", "low", "mid"]])


def test_marks_leave_y_alone_and_y_keeps_its_name():
    rows = OLD.assign(bad=2 * OLD["bad"] - 1)
    model = EffectsClassifier(missing=[-1]).fit(X, rows["bad"])
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.effects_.calibration(rows)["rows"].sum() == len(X)
    model = EffectsRegressor(missing=[0]).fit(X, OLD["claims"])
    assert model.effects_.evaluate(OLD)["actual_to_expected"].iloc[0] == pytest.approx(1, 1e-5)
