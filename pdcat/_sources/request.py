"""What a call asks for: its options, and the variables that its arguments name."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable, is_list_like

from pdcat._errors import check_choice, listing
from pdcat._levels.amount import ARGUMENTS, Amount, check_no_amount
from pdcat._levels.bins import BinRule, Bins, check_bins
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array
from pdcat._levels.joint import Joint
from pdcat._levels.marks import Marks, check_marks
from pdcat._sources.labels import UnknownLabelError, locate
from pdcat._sources.source import PastMerge
from pdcat._stats.amounts import Amounts

ROW_OPTIONS = ("counts", "weights", "strata", "clusters")  # each has a value for every row


@dataclass(frozen=True, eq=False)
class Options:
    """How rows are read: see :func:`pdcat.catassoc`."""

    counts: Any = None
    weights: Any = None
    dropna: bool | Literal["target"] = "target"
    bins: Bins = "auto"
    missing: Any = None
    special: Any = None
    exclude: Any = None
    clusters: Any = None
    strata: Any = None
    progress: bool | None = None
    merges: tuple[PastMerge, ...] = ()

    def __post_init__(self) -> None:
        if self.counts is not None and self.weights is not None:
            raise ValueError(
                "Give counts= (how many rows each stands for) or weights= (survey weights), "
                "not both."
            )
        for name in ROW_OPTIONS:
            value = getattr(self, name)
            if isinstance(value, list | Joint | pd.Index) or getattr(value, "ndim", 1) > 1:
                raise TypeError(f"{name} takes one column label, a Series or a NumPy array.")
        if isinstance(self.exclude, pd.Series | pd.DataFrame | Mapping | Iterator):
            raise TypeError("exclude takes a column label, or a list of them.")
        check_marks("missing", self.missing)
        check_marks("special", self.special)
        check_choice("dropna", self.dropna, ["target", True, False])
        check_choice("progress", self.progress, [None, True, False])
        check_bins(self.bins)

    @property
    def survey(self) -> bool:
        """Whether rows carry survey weights."""
        return self.weights is not None

    @property
    def weighting(self) -> Any:
        """Whichever of `counts` and `weights` is given."""
        return self.weights if self.survey else self.counts

    def excluded(self, columns: pd.Index) -> list[Hashable]:
        """The labels in `exclude`. A tuple is several, unless it is itself a label."""
        if isinstance(self.exclude, tuple) and self.exclude not in columns.tolist():
            return list(self.exclude)
        return [] if self.exclude is None else read_features(self.exclude)

    def labels(self, columns: pd.Index) -> dict[str, list[Hashable]]:
        """The columns that each option names, for those that name any."""
        options = {"bins": self.bins, "missing": self.missing, "special": self.special}
        named = {name: list(value) for name, value in options.items() if isinstance(value, Mapping)}
        return named | ({} if self.exclude is None else {"exclude": self.excluded(columns)})

    def check_columns(self, columns: pd.Index, given: Sequence[Hashable]) -> None:
        """Refuse an option that names neither a column nor one of the variables given as values."""
        for option, labels in self.labels(columns).items():
            try:
                locate(columns.unique(), [label for label in labels if label not in given])
            except UnknownLabelError as error:
                raise UnknownLabelError(f"In {option}=: {error.args[0]}", error.label) from None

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


@dataclass(frozen=True, eq=False)
class Needs:
    """What a method needs of the reading, beyond what the user's options say."""

    evidence: bool = False  # it weighs evidence, so repeated rows would mislead it
    copies_later: bool = False  # it looks for those itself, where they could matter
    with_errors: bool = False  # it needs the fourth moments of an amount
    fine_bins: bool = False  # features get fine bins, where the bins are left to pdcat
    unrefined: tuple[Hashable, ...] = ()  # columns that keep the usual bins all the same
    bins: Mapping[Hashable, int] = field(default_factory=dict)  # where they are left to pdcat
    codebooks: Mapping[Hashable, Codebook] = field(default_factory=dict)  # a fit's bins and marks
    # What a plain target of many numbers becomes. Whole numbers that may be classes stay classes,
    # but under "always amount". "classes" cuts fractions and keeps whole numbers apart.
    numbers: Literal["amount", "always amount", "bins", "classes"] = "amount"
    keeps_identifiers: bool = False  # a merge gives them one group, even among default features

    def refusing_amounts(self, refuses: bool = True) -> Needs:
        """The same, for a call that may need classes."""
        return replace(self, numbers="bins") if refuses else self

    def with_fine_bins(self, features: Any, coarse: Iterable[Hashable] = ()) -> Needs:
        """Cut numbers finely, but for `coarse` ones and those in a joint, where bins multiply."""
        named = [] if features is None else read_features(features)
        joined = [part for each in named if isinstance(each, Joint) for part in each.columns]
        return replace(self, fine_bins=True, unrefined=(*joined, *coarse))

    def reading_as(self, variables: Iterable[AnyCodebook]) -> Needs:
        """Cut the columns of some variables as they were cut before."""
        return replace(
            self, codebooks={part.name: part for codebook in variables for part in codebook.parts}
        )


NOTHING_MORE = Needs()
EVIDENCE = Needs(evidence=True)
ERRORS = Needs(evidence=True, with_errors=True)
CLASSES_ONLY = Needs(numbers="bins")


@dataclass(frozen=True, eq=False)
class Call:
    """The arguments of one call, with any functions among them already applied."""

    features: Any
    target: Any  # None for none, or a kind of `Everything`
    options: Options
    conditioning: Sequence[Any] = ()  # further variables, to condition or split on
    needs: Needs = NOTHING_MORE
    derived: tuple[Hashable, ...] = ()  # columns whose name the target has, as `df.age > 40` has


@dataclass(frozen=True)
class Given:
    """A target, weights or design labels passed as values, not as a label."""

    name: Hashable
    key: str  # tells it from every other; in a partition, the column that holds the values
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
        if self.values is None or self.key in frame:
            return frame[self.key]
        skipped = len(self.values) - len(frame)  # as a header
        return self.values.iloc[skipped:] if skipped else self.values


Column: TypeAlias = Hashable  # a label, or a Given


class Everything:
    """Stands for a target left out of a measure: every column in turn."""


class Symmetric(Everything):
    """The same, where both columns of a pair follow the target's rule for gaps."""


class EachOther(Symmetric):
    """The same, with the features as the only targets."""


def is_every(target: Any, kind: type = Everything) -> bool:
    """Whether a target is one of those stand-ins."""
    return isinstance(target, type) and issubclass(target, kind)


class Positions:
    """Names the index of a matrix, whose rows have no labels to align a Series with."""


def name_of(variable: Column | Joint) -> Hashable:
    """A variable's name in results."""
    if isinstance(variable, Amount):
        return name_of(variable.column)
    return variable.name if isinstance(variable, Given | Joint) else variable


def columns_of(variable: Column | Joint) -> tuple[Column, ...]:
    """The columns that a variable reads."""
    if isinstance(variable, Amount):
        return tuple(variable.parts.values())
    return variable.columns if isinstance(variable, Joint) else (variable,)


def is_polars(data: Any, *kinds: str) -> bool:
    """Whether `data` is a polars DataFrame or Series. Polars is not imported to find out."""
    module = sys.modules.get("polars")
    return module is not None and isinstance(data, tuple(getattr(module, k) for k in kinds))


def is_label(argument: Any) -> bool:
    """Whether an argument is a label or a joint, and neither values nor a function."""
    return is_hashable(argument) and getattr(argument, "ndim", 0) == 0 and not callable(argument)


def names_one(features: Any) -> bool:
    """Whether features name a single variable, which drops its axis as with ``.loc``."""
    return isinstance(features, tuple) or not (features is None or is_list_like(features))


def is_one_target(target: Any) -> bool:
    """The same of a target, for which an array or a Series is the values of one."""
    holds_values = getattr(target, "ndim", 0) == 1 and not isinstance(target, pd.Index)
    holds_values |= is_polars(target, "Series")
    return holds_values or (names_one(target) and getattr(target, "ndim", 0) == 0)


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
    if isinstance(target, Amount):
        parts = {
            part: read_targets(values, index, ARGUMENTS[part])[0]
            for part, values in target.parts.items()
        }
        return [replace(target, **parts)]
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
    if any(isinstance(label, Amount) for label in labels):
        raise TypeError(f"pdcat.amount must be the whole {argument}. Make one call for each.")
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
    for feature in features:
        check_no_amount(feature)
    if twice := [name for name, times in Counter(map(name_of, features)).items() if times > 1]:
        raise ValueError(f"features names {listing(twice)} twice.")


@dataclass(frozen=True, eq=False)
class Plan:
    """The variables that one call reads."""

    features: list[Column | Joint]
    targets: list[Column | Joint]
    weighting: Column | None
    strata: Column | None
    clusters: Column | None
    options: Options
    needs: Needs
    derived: tuple[Hashable, ...]
    optional: frozenset[Column] = frozenset()  # not asked for by name: skipped if unreadable
    excluded: Sequence[Hashable] = ()
    named_target: bool = True
    family: Amounts | None = None  # of an amount, once its scale is known
    header_rows: int = 0  # at the top of the table, which are left out
    more_gaps: Mapping[Column, Marks] = field(default_factory=dict)  # a target's blanks, once seen
    conditioning: Sequence[Column | Joint] = ()  # read as features are, to condition or split on
    symmetric: bool = False  # features follow the target's rule for gaps
    ticks: Mapping[Column, Any] = field(default_factory=dict)  # each tick box's one value
    origins: Mapping[Column, Hashable] = field(default_factory=dict)  # of targets given as values
    coded_text: frozenset[Column] = frozenset()  # plain text that may arrive as Categoricals
    in_folders: frozenset[Column] = frozenset()  # whose values are in the names of folders

    @classmethod
    def of(cls, columns: pd.Index, index: Any, call: Call) -> Plan:
        """Resolve a call's arguments against the labels of a table."""
        features, target = call.features, call.target
        options, conditioning = call.options, call.conditioning
        plan = replace(cls.of_targets(index, call), excluded=options.excluded(columns))
        used = [c for v in [*plan.targets, *plan.row_columns, *conditioning] for c in columns_of(v)]
        taken = {name_of(c) for c in used if not isinstance(c, Given) or c.named}
        taken.update(plan.excluded)
        others = [column for column in columns.tolist() if column not in taken]
        chosen = others if features is None else read_features(features)
        asked_for = plan.targets if features is None else [*chosen, *plan.targets]
        named = [column for variable in asked_for for column in columns_of(variable)]
        optional = frozenset(others).difference(named)
        named_values = [t for t in plan.targets if isinstance(t, Given) and t.named]
        if is_one_target(target) and not call.derived:  # it is the column itself
            named_values = []
        times = Counter(columns.tolist() if named_values else ())
        origins: dict[Column, Hashable] = {t: t.name for t in named_values if times[t.name] == 1}
        plan = replace(
            plan, features=chosen, optional=optional, conditioning=conditioning, origins=origins
        )
        if is_every(target):
            targets = chosen if target is EachOther else others
            symmetric = is_every(target, Symmetric)
            plan = replace(plan, targets=targets, named_target=False, symmetric=symmetric)
        wanted = plan.all_columns
        locate(columns, [column for column in wanted if not isinstance(column, Given)])
        options.check_columns(columns, [c.name for c in wanted if isinstance(c, Given)])
        check_features(chosen)
        return plan

    @classmethod
    def of_targets(cls, index: Any, call: Call) -> Plan:
        """A plan with no features yet."""
        options = call.options
        weighting, strata, clusters = (
            next(iter(read_targets(values, index, argument)), None)
            for argument, values in [
                ("weights", options.weighting),
                ("strata", options.strata),
                ("clusters", options.clusters),
            ]
        )
        targets = read_targets(None if is_every(call.target) else call.target, index, "target")
        return cls([], targets, weighting, strata, clusters, options, call.needs, call.derived)

    def without(self, unreadable: Sequence[Column]) -> Plan:
        """Leave out some columns that cannot be read."""
        if not unreadable:
            return self
        features = [feature for feature in self.features if feature not in unreadable]
        if not features:
            raise ValueError(f"There are no features besides {listing(unreadable)}.")
        targets = [target for target in self.targets if target not in unreadable]
        return replace(self, features=features, targets=targets)

    @cached_property
    def variables(self) -> list[Column | Joint]:
        """Every variable, once: its place is its number in the source."""
        return list(dict.fromkeys([*self.features, *self.targets, *self.conditioning]))

    @cached_property
    def columns(self) -> list[Column]:
        """Every column that is read into levels, once."""
        with_levels = [variable for variable in self.variables if variable is not self.amount]
        return list(dict.fromkeys(column for v in with_levels for column in columns_of(v)))

    @cached_property
    def amount(self) -> Amount | None:
        """The target, if it is a number."""
        return next((target for target in self.targets if isinstance(target, Amount)), None)

    @property
    def has_derived_exposure(self) -> bool:
        """Whether a rate's exposure was computed, so that new rows have no column of it."""
        per = self.amount and self.amount.per
        return isinstance(per, Given) and (not per.named or per.name in self.derived)

    @property
    def row_columns(self) -> list[Column]:
        """The columns of weights, strata and clusters."""
        return [c for c in (self.weighting, self.strata, self.clusters) if c is not None]

    @property
    def all_columns(self) -> list[Column]:
        """Every column that the call reads, once."""
        return list(
            dict.fromkeys(
                [*self.columns, *self.required, *self.row_columns, *self.origins.values()]
            )
        )

    @property
    def watches_for_copies(self) -> bool:
        """Whether rows that repeat would be taken for independent ones, unbeknown to the user."""
        return self.needs.evidence and self.clusters is None and self.options.counts is None

    @property
    def has_design(self) -> bool:
        """Whether the rows have strata or clusters."""
        return self.strata is not None or self.clusters is not None

    @property
    def dropna(self) -> bool | str:
        """The rule for gaps. Tick boxes have none, so True does not touch them."""
        return bool(self.options.dropna) if self.symmetric else self.options.dropna

    @cached_property
    def possible_ticks(self) -> list[Column]:
        """The columns that follow the target's rule for gaps, of which tick boxes are spared."""
        if self.options.dropna != "target" or self.amount:
            return []
        variables = [*self.features, *self.targets] if self.symmetric else self.targets
        return list(dict.fromkeys(column for v in variables for column in columns_of(v)))

    @cached_property
    def target_columns(self) -> frozenset[Column]:
        """The columns that were named as a target, and not as a feature too."""
        named = frozenset(c for v in self.targets if self.named_target for c in columns_of(v))
        return named.difference(self.features, self.conditioning)

    @property
    def single_target(self) -> Column | Joint | None:
        """The target, if the call names just one."""
        return self.targets[0] if self.named_target and len(self.targets) == 1 else None

    @property
    def required(self) -> tuple[Column, ...]:
        """The columns in which a gap leaves the whole row out."""
        single = self.named_target and len(self.targets) == 1
        columns = (
            columns_of(self.targets[0]) if single and (self.options.dropna or self.amount) else ()
        )
        return tuple(column for column in columns if column not in self.ticks)

    def marks(self, column: Column) -> Marks:
        """What the `missing` and `special` options say of a column."""
        if column in self.needs.codebooks:
            return self.needs.codebooks[column].marks
        if column in self.more_gaps:
            return self.more_gaps[column]
        options = [self.options.missing, self.options.special]
        if isinstance(column, Given) and column.name in self.derived:
            options = [None if isinstance(option, Mapping) else option for option in options]
        return Marks.of(options[0], options[1], name_of(column))

    def bin_rule(self, column: Column) -> BinRule:
        """What the `bins` option says of a column."""
        needs, is_target = self.needs, column in self.target_columns
        if column in needs.codebooks:  # any bins will do, since the codebook's own replace them
            return BinRule(column, 2 if needs.codebooks[column].binned else None, explicit=True)
        fine = needs.fine_bins and column not in needs.unrefined
        rule = BinRule.of(self.options.bins, name_of(column), is_target=is_target, fine=fine)
        if rule.automatic and column in needs.bins:
            rule = replace(rule, bins=needs.bins[column])
        cuts = needs.numbers == "bins" and self.single_target is not None
        return replace(rule, may_be_derived=isinstance(column, Given), cuts_whole_target=cuts)
