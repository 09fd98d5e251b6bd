"""The transformer that merges levels."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pdcat._levels.bins import Bins
from pdcat._results.grouping import check_unseen
from pdcat.sklearn._base import Adapter


class LevelMerger(OneToOneFeatureMixin, TransformerMixin, Adapter):
    """Merge the levels of each column that tell the same of the target.

    A missing value is a level like any other. An unseen level joins the pool of rare levels where
    the fit made one, and otherwise becomes missing. The groups have seen the target, so keep this
    step inside the pipeline that is cross-validated.

    Parameters
    ----------
    features : list of labels, optional
        The columns to merge; the others pass through. By default all.
    threshold, groups, ordered, min_size, suffix, seed
        As for ``df.catassoc.merge``.
    dropna, bins
        As for :func:`pdcat.catassoc`.
    unseen : {"warn", "error", "ignore"}
        As for :meth:`pdcat.Grouping.transform`.

    Attributes
    ----------
    grouping_ : pdcat.Grouping

    Examples
    --------
    >>> import pandas as pd
    >>> from pdcat.sklearn import LevelMerger
    >>> X, y = pd.DataFrame({"x": list("abc") * 20}), list("ppq") * 20
    >>> LevelMerger().fit_transform(X, y).head(3)
           x
    0  a | b
    1  a | b
    2      c
    """

    def __init__(
        self,
        features: Any = None,
        *,
        threshold: float | None = None,
        groups: int | None = None,
        ordered: bool | None = None,
        min_size: int | None = None,
        suffix: str | None = None,
        seed: int = 0,
        dropna: bool | Literal["target"] = "target",
        bins: Bins = "auto",
        unseen: Literal["warn", "error", "ignore"] = "warn",
    ):
        self.features = features
        self.threshold = threshold
        self.groups = groups
        self.ordered = ordered
        self.min_size = min_size
        self.suffix = suffix
        self.seed = seed
        self.dropna = dropna
        self.bins = bins
        self.unseen = unseen

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> LevelMerger:
        """Find the groups. `sample_weight` is read as survey weights."""
        check_unseen(self.unseen)
        self._gives_labels = isinstance(X, pd.DataFrame)
        accessor, target = self._bind(X, y, sample_weight)
        self.grouping_ = accessor.fit_merge(target=target, **self._arguments("unseen"))
        return self

    def transform(self, X: Any) -> Any:
        """Return Categoricals of groups for a frame; if fitted on an array, the groups' numbers."""
        check_is_fitted(self, "grouping_")
        frame = self._checked(X, reset=False).set_axis(self._columns, axis=1)
        merged = self.grouping_.transform(frame, self.unseen)
        if isinstance(X, pd.DataFrame):
            return merged
        if self._gives_labels:  # as later steps saw them in the fit
            return merged.to_numpy(object)
        return np.column_stack([_numbered(column) for _, column in merged.items()])

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The input's names, then those of any columns that joints or `suffix` add."""
        names = super().get_feature_names_out(input_features)
        added = self.grouping_.transform(pd.DataFrame(columns=self._columns, dtype=float))
        return np.append(names, np.array([str(c) for c in added.columns[len(names) :]], object))


def _numbered(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.where(column.isna(), np.nan, column.cat.codes)
    return column.to_numpy()
