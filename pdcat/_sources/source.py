"""The one interface between rows and every algorithm: what is asked, and what comes back."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd

from pdcat._findings.catalogue import Finding
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array, Link, compact, fits_dense
from pdcat._levels.text import derived_title, level_text
from pdcat._levels.values import index_of
from pdcat._progress import counted
from pdcat._sources.amount_rows import AmountRows
from pdcat._stats.families import CLASSES, Family
from pdcat._stats.sampling import Design
from pdcat._stats.tally import Cells, Tally

FOLDS = 5  # of cross-validation, unless the user says otherwise
USUAL_BATCH = 1_000  # features that share a pass, unless their tables are very wide
BATCH_COLUMNS = 2**18


@dataclass(frozen=True, eq=False)
class Weights:
    """What each row counts for: once, a frequency, or a survey weight; and any amount."""

    values: Array | None = None
    survey: bool = False
    amounts: AmountRows | None = None

    @cached_property
    def _terms(self) -> dict[str, Array | None]:
        terms = {"mass": self.values}
        if self.survey and self.values is not None:
            terms |= {"squares": self.values**2, "rows": None}
        return terms if self.amounts is None else self.amounts.terms(terms)

    def terms(self, rows: slice | Array = slice(None)) -> dict[str, Array | None]:
        """What some rows add to each sum of a tally; None adds one."""
        return {name: None if v is None else v[rows] for name, v in self._terms.items()}

    def zeros(self, *shape: int) -> Tally:
        """A tally of no rows."""
        return Tally({name: np.zeros(shape) for name in self._terms})

    def moments(self) -> Array:
        """The sum of the survey weights and of their squares; sums over partitions."""
        if self.values is None or not self.survey:
            return np.ones(2)
        return np.array([self.values.sum(), self.values @ self.values])

    def scaled(self, moments: Array) -> Weights:
        """Scale survey weights so that they add up to Kish's effective number of rows."""
        if self.values is None or not self.survey:
            return self
        return replace(self, values=self.values * (moments[0] / moments[1]))

    def take(self, rows: slice | Array) -> Weights:
        """The weights of some rows."""
        values = None if self.values is None else self.values[rows]
        return Weights(values, self.survey, self.amounts and self.amounts.take(rows))

    def tally(self, keys: Array, bound: int) -> tuple[Array, Tally]:
        """Return the distinct keys of the rows and their tally."""
        if not fits_dense(bound, len(keys)):
            distinct, positions = compact(keys, bound)
            return distinct, self.tally(positions, len(distinct))[1]
        tally = Tally({name: 1.0 * np.bincount(keys, w, bound) for name, w in self.terms().items()})
        distinct = np.flatnonzero(tally.rows > 0)
        return distinct, tally.at(distinct)


@dataclass(frozen=True)
class Folds:
    """How to deal rows into folds. Equal values deal alike, and a cluster is never split."""

    count: int
    seed: int


class Unmerged(Link):
    """A link that keeps every level apart, without listing them: clusters may number millions."""

    def __init__(self, levels: int, groups_so_far: int = 1):
        none = np.zeros(0, np.intp)
        super().__init__(levels, none, none)
        object.__setattr__(self, "size", groups_so_far * levels)

    def follow(self, groups: Array, codes: Array) -> Array:
        """Each row's new group; negative for a row that is already lost."""
        return groups.astype(np.intp) * self.levels + codes


@dataclass(frozen=True)
class Context:
    """What features are counted against: the columns of their tables.

    A row's column is ``(group * sides + held_out) * classes + class``. Its group is where `path`,
    the merged variable so far, leads it; rows that the path loses are not counted. With a `fold`
    there are two sides, the second for the rows of that fold. With no `target` there is one class.
    """

    target: int | None = None
    path: tuple[tuple[int, Link], ...] = ()  # (variable, link) for each step
    fold: int | None = None

    @property
    def variables(self) -> list[int]:
        """The variables that decide a row's column."""
        return [v for v in (*(step[0] for step in self.path), self.target) if v is not None]

    @property
    def groups(self) -> int:
        """The number of groups at the end of the path."""
        return self.path[-1][1].size if self.path else 1

    @property
    def sides(self) -> int:
        """Two if a fold is held out, else one."""
        return 1 if self.fold is None else 2

    def classes(self, sizes: Array) -> int:
        """The number of codes of the target, given those of every variable."""
        return 1 if self.target is None else int(sizes[self.target])

    def width(self, sizes: Array) -> int:
        """The number of columns of the tables."""
        return self.groups * self.sides * self.classes(sizes)


class Block(NamedTuple):
    """Some rows, as a `Request` takes them."""

    codes: list[Array]  # of each of its variables
    target: Array  # the code of each row's class, or its scaled amount or rate
    mass: Array  # w: its weight, times any exposure
    squares: Array  # w², counted once for each copy of the row
    unit: Array | None  # its cluster or stratum


Sums: TypeAlias = dict[str, Any]


class Request(Protocol):
    """Something other than counts, to add up over the rows."""

    @property
    def variables(self) -> Sequence[int]:
        """Those that it reads, beside the target."""

    @property
    def target(self) -> int:
        """The target's variable."""

    @property
    def by_unit(self) -> bool:
        """Whether it needs each row's cluster or stratum."""

    def sums(self, rows: Block, fold: int) -> Sums:
        """What some rows of one fold add."""


def added(parts: Iterable[Sums]) -> Sums:
    """Add up like sums. An empty part is that of no rows."""
    total: Sums = {}
    for part in parts:
        total |= {name: total[name] + own if name in total else own for name, own in part.items()}
    return total


class Counter(Protocol):
    """All that a back end has to do."""

    def count(
        self, features: Array, contexts: Sequence[Context], folds: Folds | None
    ) -> Iterator[Cells]:
        """In one pass over the rows, count all the features against each context in turn."""


@runtime_checkable
class Additive(Protocol):
    """A back end that can add up more than counts."""

    def add_up(self, request: Request, folds: Folds | None) -> list[Sums]:
        """In one pass over the rows, answer a request for each fold."""


Recoding: TypeAlias = Mapping[
    int, tuple[AnyCodebook, Array]
]  # a new codebook, and each old code's new


@runtime_checkable
class Recodable(Protocol):
    """A back end whose variables can be given coarser levels."""

    def recoded(self, recoding: Recoding, sizes: Array) -> Counter:
        """The same rows, with some variables in other codes."""


class PastMerge(Protocol):
    """Columns whose groups were found on these same rows, by ``with_merged``."""

    @property
    def target(self) -> Hashable:
        """The label of the target's column, or None if it was given as values."""

    @property
    def columns(self) -> list[Hashable]:
        """The labels of the merged columns."""

    def evidence(self, column: Hashable, tau: float, source: Source) -> tuple[float, float]:
        """A column's true held-out tau and p-value; NaN unless it is read as it was merged."""


@dataclass(frozen=True, eq=False)
class Source:
    """Coded variables that can be counted. A variable is known by its number."""

    counter: Counter
    codebook: Callable[[int], AnyCodebook]
    sizes: Array  # the number of codes of each variable
    missing: Array  # the code of its missing level, or -1
    identifiers: Array  # whether it names rows, and not kinds of rows
    sparse: Array  # whether it is read as present or absent
    by_default: Array  # whether it is read only because the user named no features
    features: Array
    feature_names: pd.Index
    targets: Array
    dropna: bool | str
    design: Design | None = None
    conditioning: Array = field(
        default_factory=lambda: np.zeros(0, np.intp)
    )  # to condition or split on
    derived_target: bool = False  # the target is not the column whose name it has
    header_rows: int = 0  # that were left out
    unlabelled: bool = False  # some rows were left out for want of a target
    copies: Callable[[], list[Finding]] = list  # looks for repeated rows, if left to the caller
    survey: bool = False  # the rows have survey weights
    weight_unit: float = 1  # the mass of a row whose survey weight is 1
    tallied: bool = False  # a table of frequencies, whose cases are taken as independent
    family: Family = CLASSES
    exposure: Codebook | None = None  # names the column of a rate's exposure, and marks its gaps
    derived_exposure: bool = False  # it was computed, and is no column
    merges: Sequence[PastMerge] = ()  # against this target

    def count(
        self, features: Array, contexts: Sequence[Context], folds: Folds | None = None
    ) -> Iterator[Cells]:
        """Count the features against each context, less the cells that `dropna` leaves out."""

        def kept(context: Context, cells: Cells) -> Cells:
            counted(len(features))
            if self.dropna is True:
                cells = cells.where(cells.row != self.missing[features][cells.table])
            if self.dropna and context.target is not None and self.missing[context.target] >= 0:
                classes = context.classes(self.sizes)
                cells = cells.where(cells.column % classes != classes - 1)
            return cells

        # Unlike a generator, a map lets go of one context's cells before it counts the next.
        return map(kept, contexts, self.counter.count(features, contexts, folds))

    def count_once(self, features: Array | Sequence[int], context: Context) -> Cells:
        """Count the features against a single context."""
        [cells] = self.count(np.asarray(features), [context])
        return cells

    def batches(self, features: Array, width: int) -> list[Array]:
        """Split very many features into requests whose tables, this wide, stay a modest size."""
        size = max(BATCH_COLUMNS // width, min(USUAL_BATCH, 4 * BATCH_COLUMNS // width), 4)
        return [features[start : start + size] for start in range(0, len(features), size)]

    def unmerged(self, variable: int, groups_so_far: int = 1) -> tuple[int, Link]:
        """A step of a path that keeps every level of a variable apart."""
        return variable, Unmerged(int(self.sizes[variable]), groups_so_far)

    def recoded(self, recoding: Recoding) -> Source:
        """The same rows, with coarser codebooks for some variables, at no cost to later passes."""
        assert isinstance(self.counter, Recodable)
        codebooks = {variable: codebook for variable, (codebook, _) in recoding.items()}
        sizes, missing, before = self.sizes.copy(), self.missing.copy(), self.codebook
        for variable, codebook in codebooks.items():
            sizes[variable], missing[variable] = len(codebook), codebook.missing_code
        return replace(
            self,
            counter=self.counter.recoded(recoding, sizes),
            codebook=lambda variable: (
                codebooks[variable] if variable in codebooks else before(variable)
            ),
            sizes=sizes,
            missing=missing,
        )

    @property
    def unmeasured(self) -> Array:
        """Which variables are identifiers that nobody asked about, and so get no measure."""
        return self.identifiers & self.by_default

    @property
    def target_title(self) -> Hashable:
        """The target as a label names it."""
        name = self.codebook(self.target).name
        return title_of_target(name, self.derived_target, self.exposure, self.derived_exposure)

    def has_merged(self, codebooks: Iterable[AnyCodebook]) -> bool:
        """Whether any of these variables has seen the target, so that no row is truly held out."""
        names = [part.name for codebook in codebooks for part in codebook.parts]
        return any(name in merge.columns for merge in self.merges for name in names)

    def with_features(self, kept: Array) -> Source:
        """The source of the features that a mask picks."""
        return replace(self, features=self.features[kept], feature_names=self.feature_names[kept])

    def names(self, variables: Iterable[int]) -> pd.Index:
        """The names of a few variables."""
        return index_of(self.codebook(variable).name for variable in variables)

    @property
    def freedom(self) -> float:
        """The degrees of freedom of a variance: infinite for independent rows."""
        return np.inf if self.design is None else self.design.freedom

    @property
    def target(self) -> int:
        """The target, for the methods that take only one."""
        return int(self.targets[0])


def title_of_target(
    name: Hashable, derived: bool, exposure: Codebook | None, derived_exposure: bool
) -> Hashable:
    """A target as a label names it: ``churn``, ``target (from churn)`` or ``claims per years``."""
    if exposure is None:
        return derived_title(name) if derived else name
    # An exposure such as `days / 365` has its column's name, but another unit.
    unit = "exposure" if derived or derived_exposure else level_text(exposure.name)
    return f"{level_text(name)} per {unit}"
