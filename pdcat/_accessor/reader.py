"""Data together with the options for reading it."""

from __future__ import annotations

from typing import Any

from pdcat._errors import listing
from pdcat._sources.dispatch import open_source
from pdcat._sources.naming import columns_of, is_label, is_one_target, names_one, read_features
from pdcat._sources.options import Options
from pdcat._sources.source import Source


class Reader:
    """Holds a reference to the data and nothing that it learns from it."""

    def __init__(self, data: Any, options: Options | None = None):
        self._data, self._options = data, options or Options()

    def _open(self, features: Any, target: Any) -> Source:
        return open_source(self._data, features, target, self._options)

    def _open_labelled(self, features: Any, target: Any) -> Source:
        """Open the features against a target, or several, that must be given."""
        if target is None:
            raise TypeError("target must be a column label, a Series or an array; got None.")
        return self._open(features, target)

    def _open_against_one(self, features: Any, target: Any) -> Source:
        """Open the features against exactly one target."""
        if target is not None and not is_one_target(target):
            raise TypeError(
                "target must be one column label, a Series or a one-dimensional array. A list "
                "holds labels: to pass values, wrap them in np.array."
            )
        return self._open_labelled(features, target)

    def _open_to_fit(self, features: Any, target: Any) -> Source:
        """Open features to merge or select, which must not be the target."""
        if features is not None and is_label(target):
            features = read_features(features)
            read = [column for feature in features for column in columns_of(feature)]
            if leaked := [column for column in columns_of(target) if column in read]:
                raise ValueError(f"{listing(leaked)} is the target; take it out of features.")
        return self._open_against_one(features, target)

    def _open_one(self, feature: Any, target: Any) -> Source:
        """Open exactly one feature against one target."""
        if not names_one(feature):
            raise TypeError(f"feature must be one column label or a pdcat.joint; got {feature!r}.")
        return self._open_against_one(feature, target)
