"""The transformers that keep some columns."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from pdcat._explore.ranking import Aggregate
from pdcat._levels.bins import Bins
from pdcat._sources.labels import locate
from pdcat._sources.request import columns_of, is_polars, name_of, read_features
from pdcat.sklearn._base import Adapter, is_frame


class _Selector(SelectorMixin, Adapter):
    def transform(self, X: Any) -> Any:
        """Keep the chosen columns, unchanged and in their own order; a frame stays a frame."""
        check_is_fitted(self, "support_")
        if is_polars(X, "DataFrame") and self._container == "polars" and self.support_.any():
            self._checked(X.head(0), reset=False)
            return X[:, np.flatnonzero(self.support_).tolist()]
        if is_frame(X):
            kept = self._checked(X, reset=False).iloc[:, self.support_]
            is_as_fitted = isinstance(X, pd.DataFrame) and X.columns.equals(self._columns)
            is_wanted = is_as_fitted or (
                self._container == "pandas" and hasattr(self, "feature_names_in_")
            )
            return kept if is_wanted else kept.to_numpy()
        if isinstance(X, list | tuple):
            X = self._checked(X, reset=False).infer_objects().to_numpy()
        return super().transform(X)

    def _get_support_mask(self) -> Any:
        check_is_fitted(self, "support_")
        return self.support_

    def _keep(self, names: Iterable[Any]) -> None:
        """Mark the columns behind some features, of which some may be joints."""
        given = [] if self.features is None else read_features(self.features)
        parts = {name_of(feature): columns_of(feature) for feature in given}
        columns = [column for name in names for column in parts.get(name, [name])]
        self.support_ = np.zeros(len(self._columns), bool)
        self.support_[locate(self._columns, columns)] = True


class ForwardSelector(_Selector):
    """Keep the few columns that a forward search on held-out rows chooses.

    A missing value is a level like any other. Of pure noise it keeps no column.

    Parameters
    ----------
    features, measure, threshold, merge, max_features, max_groups, max_gini, keep, folds, seed
        As for ``df.catassoc.forward_select``.
    min_size : int or float, optional
        Likewise.
    progress : bool, optional
        Likewise, but off by default.
    dropna, bins, missing, special, exclude
        As for :func:`pdcat.catassoc`.
    target_type : str
        As for :class:`LevelMerger`.

    Attributes
    ----------
    selection_ : pdcat.Selection
        The order of the picks and their scores.
    support_ : array of bool

    Examples
    --------
    >>> import pandas as pd
    >>> from pdcat.sklearn import ForwardSelector
    >>> X, y = pd.DataFrame({"x": list("abc") * 20, "z": list("uv") * 30}), list("ppq") * 20
    >>> ForwardSelector().fit(X, y).get_feature_names_out().tolist()
    ['x']
    """

    def __init__(
        self,
        features: Any = None,
        *,
        measure: str = "tau",
        threshold: float | None = None,
        merge: bool = True,
        max_features: int | None = None,
        max_groups: int = 32,
        max_gini: float | None = None,
        keep: Any = (),
        folds: int | None = 5,
        seed: int = 0,
        progress: bool | None = False,
        dropna: bool | Literal["target"] = "target",
        bins: Bins = "auto",
        missing: Any = None,
        special: Any = None,
        exclude: Any = None,
        min_size: float | None = None,
        target_type: str = "auto",
    ):
        self.features = features
        self.measure = measure
        self.threshold = threshold
        self.merge = merge
        self.max_features = max_features
        self.max_groups = max_groups
        self.max_gini = max_gini
        self.keep = keep
        self.folds = folds
        self.seed = seed
        self.progress = progress
        self.dropna = dropna
        self.bins = bins
        self.missing = missing
        self.special = special
        self.exclude = exclude
        self.min_size = min_size
        self.target_type = target_type

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> ForwardSelector:
        """Run the search. `sample_weight` is read as survey weights, and `groups` as clusters."""
        with self._fitting():
            data, target, weights, clusters = self._read(X, y, sample_weight, groups)
            accessor = self._accessor(data, weights, clusters)
            self.selection_ = accessor.forward_select(
                target=self._target(target), **self._arguments()
            )
            self._keep(self.selection_.selected)
        return self


class RankSelector(_Selector):
    """Keep the best columns of a ranking. Sparse input is read as present or absent.

    Parameters
    ----------
    features, by, aggregate, min_support
        As for ``df.catassoc.rank``.
    top : int or None
        How many columns to keep.
    dropna, bins, missing, special, exclude
        As for :func:`pdcat.catassoc`.
    target_type : str
        As for :class:`LevelMerger`.

    Attributes
    ----------
    ranking_ : Series
        The scores of the kept columns, best first.
    support_ : array of bool

    Examples
    --------
    >>> import scipy.sparse
    >>> from pdcat.sklearn import RankSelector
    >>> X = scipy.sparse.csr_array([[1, 1], [0, 1], [1, 0], [0, 0]])
    >>> RankSelector(top=1).fit(X, ["grain", "grain", "oil", "oil"]).get_support().tolist()
    [False, True]
    """

    def __init__(
        self,
        features: Any = None,
        *,
        by: str | None = None,
        top: int | None = 10,
        aggregate: Aggregate = None,
        min_support: int = 1,
        dropna: bool | Literal["target"] = "target",
        bins: Bins = "auto",
        missing: Any = None,
        special: Any = None,
        exclude: Any = None,
        target_type: str = "auto",
    ):
        self.features = features
        self.by = by
        self.top = top
        self.aggregate = aggregate
        self.min_support = min_support
        self.dropna = dropna
        self.bins = bins
        self.missing = missing
        self.special = special
        self.exclude = exclude
        self.target_type = target_type

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> RankSelector:
        """Rank the columns. `y` may have a yes/no column for each of several labels."""
        with self._fitting():
            data, target, weights, clusters = self._read(X, y, sample_weight, groups)
            accessor = self._accessor(data, weights, clusters)
            self.ranking_ = accessor.rank(target=self._target(target), **self._arguments())
            self._keep(self.ranking_.index.tolist())
        return self
