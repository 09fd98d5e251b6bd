"""What a call asks for: its options, and the variables that its arguments name."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable, is_list_like

from pdcat._errors import check_choice, listing, warn
from pdcat._levels.bins import BinRule, Bins, check_bins
from pdcat._levels.codes import Array
from pdcat._levels.joint import Joint


@dataclass(frozen=True, eq=False)
class Options:
    """How rows are read: see :func:`pdcat.catassoc`."""

    counts: Any = None
    weights: Any = None
    dropna: bool | Literal["target"] = "target"
    bins: Bins = "auto"

    def __post_init__(self) -> None:
        if self.counts is not None and self.weights is not None:
            raise ValueError(
                "Give counts= (how many rows each stands for) or weights= (survey weights), "
                "not both."
            )
        if isinstance(self.weighting, list) or getattr(self.weighting, "ndim", 1) > 1:
            raise TypeError("counts and weights take one column label, a Series or a NumPy array.")
        check_choice("dropna", self.dropna, ["target", True, False])
        check_bins(self.bins)

    @property
    def survey(self) -> bool:
        """Whether rows carry survey weights."""
        return self.weights is not None

    @property
    def weighting(self) -> Any:
        """Whichever of `counts` and `weights` is given."""
        return self.weights if self.survey else self.counts

    def read_weighting(self, column: pd.Series, name: Hashable) -> Array:
        """Check the frequencies or weights, and return them as floats."""
        subject = f"{'weights' if self.survey else 'counts'}={name!r}"
        try:
            values = pd.to_numeric(column).to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{subject} must hold numbers: {error}") from error
        bad = ~(np.isfinite(values) & (values >= 0))
        if bad.any() or column.dtype.kind in "mM":
            raise ValueError(
                f"{subject} must be numbers, 0 or more, with none missing; found "
                f"{column.iloc[bad.argmax()]}. Drop those rows or set them to 0."
            )
        if values.any() and not 1e-100 < values.max() < 1e100:  # their squares must fit a float
            raise ValueError(f"{subject} reach {values.max():g}. Divide them by their largest.")
        if not self.survey and (values != np.floor(values)).any():
            raise ValueError(f"{subject} must be whole numbers. For survey weights use weights=.")
        return values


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
        if values.ndim == 1 and values.name is None:
            return [cls(argument, f"pdcat {argument}", named=False)]
        names = [values.name] if values.ndim == 1 else values.columns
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
    return is_hashable(argument) and getattr(argument, "ndim", 0) == 0


def names_one(features: Any) -> bool:
    """Whether features name a single variable, which drops its axis as with ``.loc``."""
    return isinstance(features, tuple) or not (features is None or is_list_like(features))


def is_one_target(target: Any) -> bool:
    """The same of a target, for which an array or a Series is the values of one."""
    holds_values = getattr(target, "ndim", 0) == 1 and not isinstance(target, pd.Index)
    return holds_values or (names_one(target) and getattr(target, "ndim", 0) == 0)


def locate(columns: pd.Index, labels: Iterable[Hashable], kind: str = "column") -> list[int]:
    """The position of each label, or an error that says what is wrong with it."""
    positions = {label: place for place, label in enumerate(columns.tolist())}
    repeated = set() if columns.is_unique else set(columns[columns.duplicated()])
    found = []
    for label in labels:
        place = positions.get(label) if is_hashable(label) else None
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


def read_features(features: Any) -> list[Any]:
    """One feature or several, as a list."""
    if isinstance(features, pd.Series | pd.DataFrame | Mapping):
        raise TypeError("features takes column labels, not values: pass 'age', not df['age'].")
    if isinstance(features, set | frozenset):
        return sorted(features, key=str)
    if names_one(features):
        return [features]
    labels = features.tolist() if isinstance(features, pd.Index | np.ndarray) else list(features)
    for label in labels:
        if not is_hashable(label):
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


def check_features(features: Sequence[Any]) -> None:
    """Refuse an empty list of features, or one that names a feature twice."""
    if not features:
        raise ValueError("There are no features: name at least one column besides the target.")
    if twice := [name for name, times in Counter(map(name_of, features)).items() if times > 1]:
        raise ValueError(f"features names {listing(twice)} twice.")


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
        asked_for = targets if features is None else [*chosen, *targets]
        named = [column for variable in asked_for for column in columns_of(variable)]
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
        check_features(chosen)
        return plan

    def without(self, unreadable: Sequence[Column]) -> Plan:
        """Leave out, with a warning, the columns that cannot be read."""
        if not unreadable:
            return self
        warn(
            f"Skipped {listing(unreadable)}: lists or dicts cannot be levels. "
            "Use df.explode, or turn each cell into a tuple or a string."
        )
        features = [feature for feature in self.features if feature not in unreadable]
        if not features:
            raise ValueError(f"There are no features besides {listing(unreadable)}.")
        targets = [target for target in self.targets if target not in unreadable]
        return replace(self, features=features, targets=targets)

    @cached_property
    def variables(self) -> list[Column | Joint]:
        """The features and targets, each once: their places are their numbers in the source."""
        return list(dict.fromkeys([*self.features, *self.targets]))

    @cached_property
    def columns(self) -> list[Column]:
        """Every column that a feature or a target reads, once."""
        return list(dict.fromkeys(column for v in self.variables for column in columns_of(v)))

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
        rule = BinRule.of(self.options.bins, name_of(column), is_target=is_target)
        return replace(rule, may_be_derived=isinstance(column, Given))
