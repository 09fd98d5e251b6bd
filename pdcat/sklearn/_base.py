"""Read scikit-learn's X, y and sample_weight as the accessor's data."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from pdcat._accessor.catassoc import CatAssoc, catassoc
from pdcat._sources.dispatch import is_sparse


class Adapter(BaseEstimator):
    """Takes frames with text and gaps as they are, and matches y to X by position."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.target_tags.required = True
        return tags

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """X as a frame, or a sparse matrix where the estimator takes one."""
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if isinstance(X, list):
            X = np.array(X, object)  # or one text among numbers would make text of them all
        takes_sparse = self.__sklearn_tags__().input_tags.sparse
        X = validate_data(
            self, X, reset=reset, dtype=None, ensure_all_finite=False, accept_sparse=takes_sparse
        )
        return X if is_sparse(X) else pd.DataFrame(X)

    def _bind(self, X: Any, y: Any, sample_weight: Any) -> tuple[CatAssoc, Any]:
        """Return the accessor over X, and y as its target."""
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        data = self._checked(X, reset=True)
        if not data.shape[1]:
            raise ValueError("X has no columns. Did an earlier step select none?")
        self._columns = pd.RangeIndex(data.shape[1]) if is_sparse(data) else data.columns
        weights = None if sample_weight is None else np.asarray(sample_weight)
        if weights is not None and (weights.ndim != 1 or not weights.any()):
            raise ValueError("sample_weight must hold a weight for each row, and not all zero.")
        if isinstance(y, pd.Series):
            y = y.array
        elif not is_sparse(y):
            y = np.asarray(y, object if isinstance(y, list) else None)
            y = y[:, 0] if y.shape[1:] == (1,) else y
        return catassoc(data, weights=weights, dropna=self.dropna, bins=self.bins), y

    def _arguments(self, *others: str) -> dict[str, Any]:
        """The parameters that go to the accessor's method."""
        left_out = {"dropna", "bins", *others}
        return {k: v for k, v in self.get_params(deep=False).items() if k not in left_out}
