"""``fit_effects`` as a classifier and a regressor."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from pdcat._errors import check_choice
from pdcat._levels.amount import Amount, amount
from pdcat._levels.bins import Bins
from pdcat._levels.codes import Array
from pdcat._results.effects import Unseen
from pdcat._results.grouping import Grouping
from pdcat.sklearn._base import Adapter


class _EffectsEstimator(Adapter):
    """What the two share."""

    target_type = "auto"  # each says what its target is

    def __init__(
        self,
        features: Any = None,
        *,
        max_groups: Any = None,
        min_size: Any = None,
        trend: Any = None,
        event: Any = None,
        keep: Any = (),
        grouping: Grouping | None = None,
        shrink: bool = True,
        unseen: Unseen = "warn",
        dropna: bool | Literal["target"] = "target",
        bins: Bins = "auto",
        missing: Any = None,
        special: Any = None,
        exclude: Any = None,
    ):
        self.features = features
        self.max_groups = max_groups
        self.min_size = min_size
        self.trend = trend
        self.event = event
        self.keep = keep
        self.grouping = grouping
        self.shrink = shrink
        self.unseen = unseen
        self.dropna = dropna
        self.bins = bins
        self.missing = missing
        self.special = special
        self.exclude = exclude

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        """Fit the effects. `sample_weight` is read as survey weights, and `groups` as clusters."""
        with self._fitting():
            check_choice("unseen", self.unseen, get_args(Unseen))
            data, values, weights, clusters = self._read(X, y, sample_weight, groups)
            column = column_or_1d(np.asarray(y), warn=True)
            if len(data) < 2:
                raise ValueError(f"Effects need several rows; got n_samples = {len(data)}.")
            target, weights = self._target_and_weights(column, values, weights)
            if (name := getattr(y, "name", None)) is not None and name not in data.columns:
                target = _named(target, name, data.index)
            accessor = self._accessor(data, weights, clusters)
            self.effects_ = accessor.fit_effects(target=target, **self._arguments("unseen", "loss"))
        return self

    def _target_and_weights(self, y: Array, as_given: Any, weights: Any) -> tuple[Any, Any]:
        raise NotImplementedError

    def _options(self, data: Any) -> dict[str, Any]:
        """Marks hold for X alone, since every value of y is one to predict."""
        options = super()._options(data)
        for name in ("missing", "special"):
            if isinstance(options[name], list | tuple | set):
                options[name] = dict.fromkeys(data.columns, options[name])
        return options

    def _rows(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "effects_")
        return self._checked(X, reset=False).set_axis(self._columns, axis=1)


class EffectsClassifier(ClassifierMixin, _EffectsEstimator):
    """Predict up to 30 classes by the additive model of ``df.catassoc.fit_effects``.

    Parameters
    ----------
    features, max_groups, min_size, trend, event, keep, grouping, shrink
        As for ``df.catassoc.fit_effects``.
    unseen : {"warn", "error", "ignore"}
        As for :meth:`pdcat.Effects.transform`.
    dropna, bins, missing, special, exclude
        As for :func:`pdcat.catassoc`.

    Attributes
    ----------
    effects_ : pdcat.Effects
    classes_ : ndarray

    Examples
    --------
    >>> import pandas as pd
    >>> from pdcat.sklearn import EffectsClassifier
    >>> X, y = pd.DataFrame({"x": list("abc") * 20}), list("ppq") * 20
    >>> EffectsClassifier().fit(X, y).predict(X[:3]).tolist()
    ['p', 'p', 'q']
    """

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`."""
        rows = self._rows(X)
        shares = self.effects_.predict_proba(rows, self.unseen)
        return shares.reindex(columns=self.classes_, fill_value=0.0).to_numpy()

    def predict(self, X: Any) -> Array:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _target_and_weights(self, y: Array, as_given: Any, weights: Any) -> tuple[Any, Any]:
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        self.classes_ = np.unique(y)
        if len(np.unique(y if weights is None else y[weights != 0])) < 2:
            raise ValueError("y has only one class, so there is nothing to predict.")
        return pd.Categorical(as_given), weights  # so that every label is a class as it stands


class EffectsRegressor(RegressorMixin, _EffectsEstimator):
    """Predict a mean or a rate by the additive model of ``df.catassoc.fit_effects``.

    Parameters
    ----------
    features, max_groups, min_size, trend, keep, grouping, shrink
        As for ``df.catassoc.fit_effects``.
    loss : {"squared_error", "poisson"}
        With "poisson", effects multiply. `y` is then a rate, and `sample_weight` its exposure.
    unseen : {"warn", "error", "ignore"}
        As for :meth:`pdcat.Effects.transform`.
    dropna, bins, missing, special, exclude
        As for :func:`pdcat.catassoc`.

    Attributes
    ----------
    effects_ : pdcat.Effects

    Examples
    --------
    >>> import pandas as pd
    >>> from pdcat.sklearn import EffectsRegressor
    >>> X, y = pd.DataFrame({"x": list("abc") * 20}), [1, 1, 4] * 20
    >>> EffectsRegressor().fit(X, y).predict(X[:3]).round(1).tolist()
    [1.0, 1.0, 4.0]
    """

    def __init__(
        self,
        features: Any = None,
        *,
        loss: Literal["squared_error", "poisson"] = "squared_error",
        max_groups: Any = None,
        min_size: Any = None,
        trend: Any = None,
        keep: Any = (),
        grouping: Grouping | None = None,
        shrink: bool = True,
        unseen: Unseen = "warn",
        dropna: bool | Literal["target"] = "target",
        bins: Bins = "auto",
        missing: Any = None,
        special: Any = None,
        exclude: Any = None,
    ):
        self.features = features
        self.loss = loss
        self.max_groups = max_groups
        self.min_size = min_size
        self.trend = trend
        self.keep = keep
        self.grouping = grouping
        self.shrink = shrink
        self.unseen = unseen
        self.dropna = dropna
        self.bins = bins
        self.missing = missing
        self.special = special
        self.exclude = exclude

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def predict(self, X: Any) -> Array:
        """The mean, or the rate for one unit of exposure."""
        rows = self._rows(X)
        return self.effects_.predict(rows, self.unseen).to_numpy()

    def _target_and_weights(self, y: Array, as_given: Any, weights: Any) -> tuple[Any, Any]:
        check_choice("loss", self.loss, ["squared_error", "poisson"])
        y = check_array(y, ensure_2d=False, dtype=float, input_name="y")
        if self.loss == "squared_error":
            return amount(y), weights
        if weights is None:
            return amount(y, per=1), None
        totals = y * weights  # whole counts, but for the rounding of their rates
        is_whole = np.allclose(totals, totals.round(), rtol=1e-12, atol=0)
        return amount(totals.round() if is_whole else totals, per=weights), None


def _named(target: Any, name: Any, index: pd.Index) -> Any:
    """The target under y's name, by which the fit finds it in other rows. A rate has none."""
    if not isinstance(target, Amount):
        return pd.Series(target, index, name=name)
    if "per" in target.parts:
        return target
    return replace(target, column=_named(target.column, name, index))
