"""Read scikit-learn's X, y and sample_weight as the accessor's data."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from pdcat._accessor.catassoc import CatAssoc
from pdcat._errors import check_choice
from pdcat._formats.migrations import migrated_estimator
from pdcat._levels.amount import Amount, amount
from pdcat._sources.dataset import from_polars
from pdcat._sources.opening import is_sparse
from pdcat._sources.request import Options, is_polars

_OPTIONS = ("dropna", "bins", "missing", "special", "exclude")  # the parameters that read the data
TARGET_TYPES = ("multiclass", "binary", "continuous", "auto")


class Adapter(BaseEstimator):
    """Takes frames with text and gaps as they are, and matches y to X by position."""

    target_type: str
    # As for GroupKFold: groups that are routed to a splitter mean the same here.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.target_tags.required = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrated_estimator(type(self), state))

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Leave the estimator unfitted if a fit fails, whatever that or an earlier one had set."""
        try:
            yield
        except BaseException:
            for name in [name for name in vars(self) if name.endswith("_")]:
                delattr(self, name)
            raise

    @property
    def _container(self) -> str:
        """What `set_output` asks for: "default", "pandas" or "polars"."""
        own = getattr(self, "_sklearn_output_config", {})
        return str(own.get("transform", get_config()["transform_output"]))

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """X as a pandas frame, or a sparse matrix where the estimator takes one."""
        if is_frame(X):  # as pandas, since older scikit-learn finds no names in newer polars
            return validate_data(self, from_polars(X), reset=reset, skip_check_array=True)
        if isinstance(X, getattr(sys.modules.get("pyarrow"), "Table", ())):
            raise TypeError("X is a PyArrow Table. Convert it first, with X.to_pandas().")
        if isinstance(X, list | tuple):
            X = np.array(X, object)  # or one text among numbers would make text of them all
        takes_sparse = self.__sklearn_tags__().input_tags.sparse
        X = validate_data(
            self, X, reset=reset, dtype=None, ensure_all_finite=False, accept_sparse=takes_sparse
        )
        return X if is_sparse(X) else pd.DataFrame(X)

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Any, Any, Any, Any]:
        """Check the arguments of `fit`, and return them as a frame and arrays."""
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        if isinstance(y, Amount):
            raise TypeError(
                'y takes values, not pdcat.amount. For a number, pass target_type="continuous". '
                'For a rate, use EffectsRegressor(loss="poisson"), or call df.catassoc itself.'
            )
        data = self._checked(X, reset=True)
        if not data.shape[1]:
            raise ValueError("X has no columns. Did an earlier step select none?")
        self._columns = pd.RangeIndex(data.shape[1]) if is_sparse(data) else data.columns
        rows, weights = data.shape[:1], sample_weight
        if weights is not None:
            weights = np.full(rows, weights) if np.isscalar(weights) else np.asarray(weights)
            if weights.shape != rows or not weights.any():
                raise ValueError("sample_weight must hold a weight for each row, and not all zero.")
        clusters = None if groups is None else np.asarray(_by_position(groups))
        if clusters is not None and clusters.shape != rows:
            raise ValueError("groups must hold a label for each row, such as its customer's.")
        return data, _by_position(y), weights, clusters

    def _accessor(self, data: Any, weights: Any, clusters: Any, **needs: Any) -> CatAssoc:
        check_choice("target_type", self.target_type, TARGET_TYPES)
        if self.target_type in ("multiclass", "binary"):
            needs["numbers"] = "classes"
        given = self._options(data)
        options = Options(weights=weights, clusters=clusters, progress=False, **given)
        return CatAssoc(data, options, **needs)

    def _options(self, data: Any) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _OPTIONS}

    def _target(self, y: Any) -> Any:
        """`y` as the accessor takes it."""
        if self.target_type != "continuous":
            return y
        if y.ndim != 1:
            raise ValueError(f"A continuous y must be one column; got the shape {y.shape}.")
        return amount(y)

    def _arguments(self, *others: str) -> dict[str, Any]:
        """The parameters that go to the accessor's method."""
        left_out = {*_OPTIONS, "target_type", *others}
        return {k: v for k, v in self.get_params(deep=False).items() if k not in left_out}


def is_frame(X: Any) -> bool:
    """Whether X is a frame of pandas or of polars."""
    return isinstance(X, pd.DataFrame) or is_polars(X, "DataFrame", "LazyFrame")


def _by_position(values: Any) -> Any:
    """Values without their index, in their own type: a Categorical's order names the event."""
    values = from_polars(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series | pd.Index):
        return values.array
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return values
    if is_sparse(values):  # which is for several labels; of one, scikit-learn raises its own error
        return values if values.ndim == 2 else check_array(values, ensure_2d=False, input_name="y")
    values = np.asarray(values, object if isinstance(values, list | tuple) else None)
    return values[:, 0] if values.shape[1:] == (1,) else values
