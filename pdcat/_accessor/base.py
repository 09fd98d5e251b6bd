"""What the accessor's methods share: the table and its options, a progress bar, and whole help."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

import pandas as pd

from pdcat._errors import listing
from pdcat._findings.log import warning_once
from pdcat._levels.joint import joint
from pdcat._progress import showing
from pdcat._sources.opening import (
    as_dataset,
    open_source,
)
from pdcat._sources.request import (
    NOTHING_MORE,
    Needs,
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

    def __init__(self, data: Any, options: Options | None = None, **needs: Any):
        self._data, self._options = as_dataset(data), options or Options()
        self._needs = needs  # that hold for every method, as a transformer's do

    def _open(
        self,
        features: Any,
        target: Any,
        needs: Needs = NOTHING_MORE,
        conditioning: Sequence[Any] = (),
    ) -> Source:
        return open_source(
            self._data, features, target, self._options, conditioning, replace(needs, **self._needs)
        )

    def _open_labelled(self, features: Any, target: Any, needs: Needs) -> Source:
        """Open the features against a target, or several, that must be given."""
        _check_has_target(target)
        return self._open(features, target, needs)

    def _open_against_one(
        self, features: Any, target: Any, needs: Needs, conditioning: Sequence[Any] = ()
    ) -> Source:
        """Open the features against exactly one target."""
        check_one_target(target)
        return self._open(features, target, needs, conditioning)

    def _open_to_fit(self, features: Any, target: Any, needs: Needs) -> Source:
        """Open features to merge or select."""
        check_not_target(features, target)
        return self._open_against_one(features, target, needs)

    def _open_one(self, feature: Any, target: Any, needs: Needs = NOTHING_MORE) -> Source:
        """Open exactly one feature against one target."""
        check_one_feature(feature)
        return self._open_against_one(feature, target, needs)

    def _as_one(self, given: Any) -> list[Any]:
        """The columns of ``given=`` as a list of one variable, or of none."""
        known = as_list(given, self._data.columns)
        return [joint(*known)] if len(known) > 1 else known


def check_one_feature(feature: Any) -> None:
    if not names_one(feature):
        raise TypeError(f"feature must be one column label or a pdcat.joint; got {feature!r}.")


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


Class = TypeVar("Class", bound=type)

# An entry of a docstring's parameters that only points to those of another function.
_POINTER = re.compile(r"^(\w[\w, ]*)\n    As for :(?:meth|func):`(?:[~\w.]+\.)?(\w+)`\.\n", re.M)
_ENTRY = r"^(?:\w+, )*{}(?:(?:, \w+)*| : .*)\n(?:    .*\n)*"


def as_public_calls(accessor: Class) -> Class:
    """Run each public method under its `progress` or the accessor's, and warn when it ends."""

    def shown(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(self: Any, *args: Any, **keywords: Any) -> Any:
            own = keywords.get("progress")
            with showing(self._options.progress if own is None else own), warning_once():
                return method(self, *args, **keywords)

        return call

    for name, method in _public_methods(accessor):
        if name != "__call__":
            setattr(accessor, name, shown(method))
    return accessor


def spell_out_parameters(accessor: type, find: Callable[[str], Any]) -> None:
    """Copy the text of each parameter that is "As for" another function's, for Shift-Tab."""

    def spelled_out(function: Any) -> str:
        def entries(pointer: re.Match[str]) -> str:
            other = spelled_out(find(pointer[2]))
            patterns = (_ENTRY.format(name) for name in pointer[1].split(", "))
            return "".join(dict.fromkeys(re.findall(each, other, re.M)[0] for each in patterns))

        return _POINTER.sub(entries, inspect.cleandoc(function.__doc__ or ""))

    for _, method in _public_methods(accessor):
        method.__doc__ = spelled_out(method)


def _public_methods(accessor: type) -> Iterator[tuple[str, Callable[..., Any]]]:
    for name, method in inspect.getmembers(accessor, inspect.isfunction):
        if name == "__call__" or not name.startswith("_"):
            yield name, method
