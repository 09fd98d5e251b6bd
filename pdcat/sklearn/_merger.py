"""The transformer that merges levels."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv
from sklearn.utils.validation import check_is_fitted

from pdcat._findings.log import gathering
from pdcat._levels.amount import amount
from pdcat._levels.bins import Bins
from pdcat._levels.codes import Array
from pdcat._levels.joint import Joint, joint
from pdcat._results.grouping import (
    Grouping,
    Output,
    Unseen,
    check_output,
    check_unseen,
    model_input,
    suffixed,
)
from pdcat._sources.request import is_polars, read_features
from pdcat.sklearn._base import Adapter, is_frame


class LevelMerger(OneToOneFeatureMixin, TransformerMixin, Adapter):
    """Merge the levels of each column that tell the same of the target.

    A missing value is a level like any other. An unseen level joins the pool of rare levels where
    the fit made one, and otherwise becomes missing. The groups have seen the target, so keep this
    step inside the pipeline that is cross-validated.

    For numeric outputs, ``fit_transform(X, y)`` is not ``fit(X, y).transform(X)``. As in
    scikit-learn's ``TargetEncoder``, each row is scored by a fit on the other folds, so that the
    next step does not learn to trust scores that have seen the row's own target.

    Parameters
    ----------
    features : list of labels, optional
        The columns to merge; the others pass through. By default all.
    threshold, groups, ordered, min_size, suffix, max_groups, trend, event, alpha
        As for ``df.catassoc.merge``.
    dropna, bins, missing, special, exclude
        As for :func:`pdcat.catassoc`.
    seed : int
        Draws the folds of `cv`.
    unseen : {"warn", "error", "ignore"}
        As for :meth:`pdcat.Grouping.transform`.
    output : {"group", "woe", "rate", "mean"}
        Likewise, but a row with no group gets the score of all the rows, not NaN.
    cv : int or splitter
        The folds of `fit_transform`, for numeric outputs. A number of folds is shuffled with
        `seed`, and stratified by any classes, or made of whole clusters if `groups` is given.
    target_type : {"auto", "continuous", "multiclass", "binary"}
        "auto" reads y as the accessor reads a target, so many numbers are an amount. "continuous"
        always reads it as a :func:`pdcat.amount`, and the last two as classes.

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
        groups: Any = None,
        ordered: Any = None,
        min_size: Any = None,
        suffix: str | None = None,
        seed: int = 0,
        dropna: bool | Literal["target"] = "target",
        bins: Bins = "auto",
        unseen: Unseen = "warn",
        max_groups: Any = None,
        trend: Any = None,
        event: Any = None,
        alpha: float = 0.025,
        output: Output = "group",
        cv: Any = 5,
        missing: Any = None,
        special: Any = None,
        exclude: Any = None,
        target_type: str = "auto",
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
        self.max_groups = max_groups
        self.trend = trend
        self.event = event
        self.alpha = alpha
        self.output = output
        self.cv = cv
        self.missing = missing
        self.special = special
        self.exclude = exclude
        self.target_type = target_type

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> LevelMerger:
        """Find the groups. `sample_weight` is read as survey weights, and `groups` as clusters."""
        with self._fitting():
            self._fit(X, y, sample_weight, groups)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Any:
        """Fit on all the rows, and recode them; numeric outputs come from the other folds."""
        with self._fitting():
            return self._handed_on(self._recode_own(*self._fit(X, y, sample_weight, groups)), X)

    def _recode_own(self, data: pd.DataFrame, *per_row: Any) -> pd.DataFrame:
        merged = model_input(
            self.grouping_, data, self.unseen, self.output, own_rows=self.unseen == "warn"
        )
        if self.output == "group":
            return merged
        scores = np.empty((len(data), len(self._written)))
        for train, test in self._folds(data, per_row[0], per_row[-1]):
            grouping = self._merge_fold(data.iloc[train], *(_take(v, train) for v in per_row))
            scored = model_input(grouping, data.iloc[test], "ignore", self.output)
            scores[test] = scored.iloc[:, self._written]
        for position, column in zip(self._written, scores.T, strict=True):
            merged.isetitem(position, column)
        return merged

    def transform(self, X: Any) -> Any:
        """Recode the columns. Groups are Categoricals in a frame, and numbers in an array."""
        check_is_fitted(self, "grouping_")
        self._check_parameters()
        frame = self._checked(X, reset=False).set_axis(self._columns, axis=1)
        return self._handed_on(model_input(self.grouping_, frame, self.unseen, self.output), X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The input's names, then those of any columns that joints or `suffix` add."""
        check_is_fitted(self, "grouping_")
        names = super().get_feature_names_out(input_features).tolist()
        name_of = dict(zip(self._columns.tolist(), names, strict=True))
        given = [] if self.features is None else read_features(self.features)
        for each in (feature for feature in given if isinstance(feature, Joint)):
            is_named = each != joint(*each.columns)
            name_of[each.name] = (
                each.name if is_named else joint(*map(name_of.get, each.columns)).name
            )
        added = [f for f in self.grouping_.features if self.suffix or f not in self._columns]
        return np.array([*names, *(suffixed(str(name_of[f]), self.suffix) for f in added)], object)

    def _check_parameters(self) -> None:
        check_unseen(self.unseen, self.output)
        check_output(self.output)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Any, ...]:
        self._check_parameters()
        read = self._read(X, y, sample_weight, groups)
        grouping = self._merge(*read)
        # Fail now, if `transform` would later.
        model_input(grouping, read[0].iloc[:0], "ignore", self.output)
        self.grouping_ = grouping
        self._gives_labels, self._saw_frame = isinstance(X, pd.DataFrame), is_frame(X)
        return read

    def _merge(self, data: pd.DataFrame, target: Any, weights: Any, clusters: Any) -> Grouping:
        accessor = self._accessor(data, weights, clusters, keeps_identifiers=True)
        return accessor.fit_merge(target=self._target(target), **self._merge_arguments())

    def _merge_arguments(self) -> dict[str, Any]:
        return self._arguments("unseen", "output", "cv", "seed")

    def _merge_fold(self, data: pd.DataFrame, y: Any, weights: Any, clusters: Any) -> Grouping:
        """The same on some of the rows, with the target and the features of the whole fit."""
        accessor = self._accessor(
            data, weights, clusters, numbers="classes", keeps_identifiers=True
        )
        target, arguments = y if self._has_classes else amount(y), self._merge_arguments()
        if self.features is None:
            arguments["features"] = self.grouping_.features
        with gathering():  # the fit on all the rows has spoken
            try:
                return accessor.fit_merge(target=target, **arguments)
            except ValueError as error:
                raise ValueError(
                    f"fit_transform scores each fold of cv by a fit on the others, and one of "
                    f"those fits, on {len(data):,} rows, failed. {error}"
                ) from error

    def _folds(self, data: pd.DataFrame, target: Any, clusters: Any) -> list[tuple[Array, Array]]:
        splitter = check_cv(self.cv)
        if isinstance(self.cv, Integral):
            kind = StratifiedKFold if self._has_classes else KFold
            kind = kind if clusters is None else GroupKFold
            splitter = kind(self.cv, shuffle=True, random_state=self.seed)
        units = None if clusters is None else pd.Series(clusters).factorize(sort=True)[0]
        folds = list(splitter.split(data, pd.Series(target).factorize()[0], units))
        if not np.array_equal(
            np.sort(np.concatenate([test for _, test in folds])), range(len(data))
        ):
            raise ValueError("cv must hold out each row exactly once, as KFold does.")
        return folds

    @property
    def _has_classes(self) -> bool:
        return self.grouping_._reading.family.has_classes

    @property
    def _written(self) -> list[int]:
        """The positions of the merged features in the output."""
        positions = {label: position for position, label in enumerate(self._columns.tolist())}
        added = iter(range(len(positions), len(positions) + len(self.grouping_.features)))
        is_added = self.suffix is not None
        return [
            next(added) if is_added or f not in positions else positions[f]
            for f in self.grouping_.features
        ]

    def _handed_on(self, merged: pd.DataFrame, X: Any) -> Any:
        """The output as the next step saw it in the fit, or as `set_output` asks for it."""
        if self._container == "polars":
            return _in_polars(
                merged if self._saw_frame else self._numbered(merged), X, self._written
            )
        if self._container == "pandas" and self._saw_frame and is_frame(X):
            return merged
        if self._gives_labels and isinstance(X, pd.DataFrame):
            return merged
        if self._gives_labels and self.output == "group":
            return merged.to_numpy(object)
        # NumPy has no type for both dates and numbers.
        columns = [column for _, column in self._numbered(merged).items()]
        return np.column_stack([c.astype(object) if c.dtype.kind in "mM" else c for c in columns])

    def _numbered(self, merged: pd.DataFrame) -> pd.DataFrame:
        """The same with the groups' numbers for their labels, and NaN for no group."""
        numbered = merged.copy(deep=False)
        for position in self._written if self.output == "group" else ():
            codes = merged.iloc[:, position].cat.codes
            numbered.isetitem(position, np.where(codes < 0, np.nan, codes))
        return numbered


def _take(values: Any, rows: Array) -> Any:
    return None if values is None else values[rows]


def _in_polars(merged: pd.DataFrame, X: Any, written: list[int]) -> Any:
    """The columns of a polars frame that were not merged come back untouched."""
    import polars as pl

    def converted(column: pd.Series) -> Any:
        series: Any = pl.from_pandas(column.infer_objects())
        if series.dtype == pl.Categorical and column.cat.ordered:
            return series.cast(pl.String).cast(pl.Enum(column.cat.categories.tolist()))
        return series

    kept = set(range(X.width)).difference(written) if is_polars(X, "DataFrame") else ()
    columns = {
        str(label): X.to_series(position) if position in kept else converted(column)
        for position, (label, column) in enumerate(merged.items())
    }
    return pl.DataFrame(columns)
