"""A table with the options for reading it, and the ways in which the methods open it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pdcat._errors import listing
from pdcat._levels.joint import joint
from pdcat._sources.dispatch import (
    open_source,
)
from pdcat._sources.request import (
    Options,
    columns_of,
    is_label,
    is_one_target,
    names_one,
    read_features,
)
from pdcat._sources.source import Source


class Reader:
    """Holds the data and the options, and learns nothing from them."""

    def __init__(self, data: Any, options: Options | None = None):
        self._data, self._options = data, options or Options()

    def _with(self, options: Options) -> Reader:
        return Reader(self._data, options)

    @property
    def _weighing(self) -> Reader:
        """The accessor for a call that weighs evidence, which repeated rows would mislead."""
        return self._with(replace(self._options, evidence=True))

    @property
    def _with_errors(self) -> Reader:
        """The same, for a call that also needs the fourth moments of an amount."""
        return self._with(replace(self._options, evidence=True, with_errors=True))

    def _open(self, features: Any, target: Any, beside: Sequence[Any] = ()) -> Source:
        return open_source(self._data, features, target, self._options, beside)

    def _open_labelled(self, features: Any, target: Any) -> Source:
        """Open the features against a target, or several, that must be given."""
        _check_has_target(target)
        return self._open(features, target)

    def _open_against_one(self, features: Any, target: Any, beside: Sequence[Any] = ()) -> Source:
        """Open the features against exactly one target."""
        check_one_target(target)
        return self._open(features, target, beside)

    def _open_to_fit(self, features: Any, target: Any) -> Source:
        """Open features to merge or select."""
        check_not_target(features, target)
        return self._open_against_one(features, target)

    def _open_one(self, feature: Any, target: Any) -> Source:
        """Open exactly one feature against one target."""
        if not names_one(feature):
            raise TypeError(f"feature must be one column label or a pdcat.joint; got {feature!r}.")
        return self._open_against_one(feature, target)

    def _as_one(self, given: Any) -> list[Any]:
        """The columns of ``given=`` as a list of one variable, or of none."""
        known = as_list(given, self._data.columns)
        return [joint(*known)] if len(known) > 1 else known


def _check_has_target(target: Any) -> None:
    if target is None:
        raise TypeError("target must be a column label, a Series or an array; got None.")


def check_one_target(target: Any) -> None:
    _check_has_target(target)
    if not is_one_target(target):
        raise TypeError(
            "target must be one column label, a Series or a one-dimensional array. A list "
            "holds labels: to pass values, wrap them in np.array."
        )


def check_not_target(features: Any, target: Any) -> None:
    if features is not None and is_label(target):
        read = [column for feature in read_features(features) for column in columns_of(feature)]
        if leaked := [c for c in filter(is_label, columns_of(target)) if c in read]:
            raise ValueError(f"{listing(leaked)} is the target; take it out of features.")


def as_list(keep: Any, columns: pd.Index) -> list[Any]:
    """A tuple is several labels, unless it is itself a label."""
    if keep is None or (isinstance(keep, tuple) and keep not in columns.tolist()):
        keep = list(keep or ())
    return list(dict.fromkeys(read_features(keep)))
