"""Merging and selection as scikit-learn transformers, and effects as its estimators."""

from pdcat._errors import require

require("sklearn", package="scikit-learn", extra="sklearn")

from pdcat.sklearn._estimators import EffectsClassifier, EffectsRegressor  # noqa: E402
from pdcat.sklearn._merger import LevelMerger  # noqa: E402
from pdcat.sklearn._selectors import ForwardSelector, RankSelector  # noqa: E402

__all__ = [
    "EffectsClassifier",
    "EffectsRegressor",
    "ForwardSelector",
    "LevelMerger",
    "RankSelector",
]
