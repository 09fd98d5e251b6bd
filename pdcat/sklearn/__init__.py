"""Merging and selection as scikit-learn transformers."""

from pdcat._errors import require

require("sklearn", package="scikit-learn", extra="sklearn")

from pdcat.sklearn._merger import LevelMerger  # noqa: E402
from pdcat.sklearn._selectors import ForwardSelector, RankSelector  # noqa: E402

__all__ = ["ForwardSelector", "LevelMerger", "RankSelector"]
