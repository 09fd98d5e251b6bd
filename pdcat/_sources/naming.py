"""Work out which columns a call's `features` and `target` name."""

from __future__ import annotations

import difflib
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pdcat._errors import listing
from pdcat._levels.bins import BinRule
from pdcat._levels.joint import Joint
from pdcat._sources.options import Options


@dataclass(frozen=True)
class Given:
    """A target or weights passed as values, not as a label."""

    name: Hashable
    key: str  # tells it from every other; with Dask, the column that holds the values
    values: pd.Series | None = field(default=None, compare=False)
    named: bool = True  # by the user, so that a column of that name is the same variable

    @classmethod
    def each_of(cls, values: Any, argument: str, *, named: bool = True) -> list[Given]:
        """One for a Series, or for each column of a DataFrame, of pandas or Dask."""
        if values.ndim == 2:
            names = list(values.columns)
        else:
            names, named = (
                [argument if values.name is None else values.name],
                values.name is not None,
            )
        return [cls(name, f"pdcat {argument} {i}", named=named) for i, name in enumerate(names)]

    def read(self, frame: pd.DataFrame) -> pd.Series:
        """The values for the rows of a frame or a partition."""
        return frame[self.key] if self.values is None else self.values


Column: TypeAlias = Hashable  # a label, or a Given


class Everything:
    """Stands for a target left out of a measure: every column in turn."""


class Positions:
    """Names the index of a matrix, whose rows have no labels to align a Series with."""


def name_of(variable: Column | Joint) -> Hashable:
    """A variable's name in results."""
    return variable.name if isinstance(variable, Given | Joint) else variable


def columns_of(variable: Column | Joint) -> tuple[Column, ...]:
    """The columns that a variable reads."""
    return variable.columns if isinstance(variable, Joint) else (variable,)


def is_label(argument: Any) -> bool:
    """Whether an argument is a label or a joint, and not values."""
    return pd.api.types.is_hashable(argument) and getattr(argument, "ndim", 0) == 0


def names_one(selection: Any) -> bool:
    """Whether a selection is a single variable, which drops its axis as with ``.loc``."""
    if isinstance(selection, list | range | set | frozenset | pd.Index | type(None)):
        return False
    return getattr(selection, "ndim", 1) < 2


def locate(columns: pd.Index, labels: Iterable[Hashable], kind: str = "column") -> list[int]:
    """The position of each label, or an error that says what is wrong with it."""
    positions = {label: place for place, label in enumerate(columns.tolist())}
    repeated = set() if columns.is_unique else set(columns[columns.duplicated()])
    found = []
    for label in labels:
        place = positions.get(label) if pd.api.types.is_hashable(label) else None
        is_flag = isinstance(label, bool | np.bool_)
        if place is None or (is_flag and not isinstance(columns[place], bool | np.bool_)):
            raise KeyError(_unknown(label, columns, kind))
        if label in repeated:
            raise ValueError(f"Several columns are labelled {label!r}. Rename or drop all but one.")
        found.append(place)
    return found


def _unknown(label: Any, columns: pd.Index, kind: str) -> str:
    if isinstance(label, bool | np.bool_):
        return f"No column {label!r}. A list holds labels: for a mask, pass df.columns[mask]."
    by_text = {str(column).lower(): column for column in columns[:10_000].tolist()}
    if close := difflib.get_close_matches(str(label).lower(), by_text, n=1):
        return f"No {kind} {label!r}. Did you mean {by_text[close[0]]!r}?"
    return f"No {kind} {label!r}. The {kind}s are {listing(columns, 12)}."


@dataclass(frozen=True, eq=False)
class Plan:
    """The variables that one call reads."""

    features: list[Column | Joint]
    targets: list[Column | Joint]
    weighting: Column | None
    options: Options
    optional: frozenset[Column]  # columns not asked for by name: skipped if unreadable
    named_target: bool

    @classmethod
    def of(
        cls, columns: pd.Index, index: Any, features: Any, target: Any, options: Options
    ) -> Plan:
        """Resolve a call's arguments. `target` is None for none, or `Everything`."""
        [weighting] = read_targets(options.weighting, index, "weights") or [None]
        targets = [] if target is Everything else read_targets(target, index, "target")
        used = [c for v in [*targets, weighting] for c in columns_of(v)]
        taken = {name_of(c) for c in used if not isinstance(c, Given) or c.named}
        others = [column for column in columns.tolist() if column not in taken]
        chosen = others if features is None else read_features(features)
        named = [
            c for v in [*([] if features is None else chosen), *targets] for c in columns_of(v)
        ]
        plan = cls(
            chosen,
            others if target is Everything else targets,
            weighting,
            options,
            frozenset(others).difference(named),
            named_target=target is not Everything,
        )
        wanted = [*plan.columns, *([] if weighting is None else [weighting])]
        wanted += list(options.bins) if isinstance(options.bins, Mapping) else []
        locate(columns, [column for column in wanted if not isinstance(column, Given)])
        if not chosen:
            raise ValueError("There are no features: name at least one column besides the target.")
        if len({name_of(feature) for feature in chosen}) < len(chosen):
            names = pd.Index([name_of(feature) for feature in chosen], tupleize_cols=False)
            raise ValueError(f"features names {listing(names[names.duplicated()])} twice.")
        return plan

    @cached_property
    def columns(self) -> list[Column]:
        """Every column that a feature or a target reads, once."""
        variables = [*self.features, *self.targets]
        return list(dict.fromkeys(column for v in variables for column in columns_of(v)))

    @cached_property
    def target_columns(self) -> frozenset[Column]:
        """The columns that were named as a target, and not as a feature too."""
        named = frozenset(c for v in self.targets if self.named_target for c in columns_of(v))
        return named.difference(self.features)

    @property
    def required(self) -> tuple[Column, ...]:
        """The columns in which a gap leaves the whole row out."""
        single = self.named_target and len(self.targets) == 1
        return columns_of(self.targets[0]) if single and self.options.dropna else ()

    def bin_rule(self, column: Column) -> BinRule:
        """What the `bins` option says of a column."""
        is_target = column in self.target_columns
        return BinRule.of(self.options.bins, name_of(column), is_target=is_target)


def read_features(features: Any) -> list[Any]:
    """One feature or several, as a list."""
    if isinstance(features, pd.Series | pd.DataFrame | Mapping):
        raise TypeError("features takes column labels, not values: pass 'age', not df['age'].")
    if isinstance(features, set | frozenset):
        return sorted(features, key=str)
    if isinstance(features, tuple) or not pd.api.types.is_list_like(features):
        return [features]
    labels = features.tolist() if isinstance(features, pd.Index | np.ndarray) else list(features)
    for label in labels:
        if not pd.api.types.is_hashable(label):
            raise TypeError(f"features holds {label!r}. To combine columns, use pdcat.joint.")
    return labels


def read_targets(target: Any, index: Any, argument: str) -> list[Any]:
    """Labels, joints or values, as a list of variables."""
    if target is None:
        return []
    named = isinstance(target, pd.Series | pd.DataFrame)
    if hasattr(target, "tocsc"):  # a sparse matrix of labels
        rows = _checked_length(index, target.shape[0], argument)
        target = pd.DataFrame.sparse.from_spmatrix((target != 0).astype(np.int8), rows)
    if isinstance(target, np.ndarray | pd.api.extensions.ExtensionArray):
        kind = pd.DataFrame if target.ndim == 2 else pd.Series
        target = kind(target, _checked_length(index, len(target), argument))
    if isinstance(target, pd.Series | pd.DataFrame):
        _check_index(target, index, argument)
        columns = [target] if target.ndim == 1 else [column for _, column in target.items()]
        variables = Given.each_of(target, argument, named=named)
        return [replace(v, values=column) for v, column in zip(variables, columns, strict=True)]
    if hasattr(target, "__dask_graph__"):
        raise TypeError(
            f"{argument} is a Dask object that does not fit the data. Compute it first."
        )
    labels = read_features(target)
    if len(set(labels)) < len(labels) or not labels:
        raise ValueError(
            f"A list as {argument} holds column labels, each once; got [{listing(labels, 4)}]. "
            "To pass values, wrap them in np.array."
        )
    return labels


def _checked_length(index: Any, length: int, argument: str) -> pd.Index:
    if not isinstance(index, pd.Index):
        raise TypeError(f"With Dask, {argument} must be a column label or a Dask Series.")
    if length != len(index):
        raise ValueError(f"{argument} has {length:,} values for {len(index):,} rows.")
    return index


def _check_index(values: pd.Series | pd.DataFrame, index: Any, argument: str) -> None:
    _checked_length(index, len(values), argument)
    if index.name is not Positions and not values.index.equals(index):
        raise ValueError(
            f"The {argument} does not have the frame's index. Align it with .reindex(df.index), "
            "or pass .to_numpy() to match the rows by position."
        )
