"""The one interface between rows and every algorithm: what is asked, and what comes back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array, Link, compact, fits_dense, split
from pdcat._levels.values import index_of
from pdcat._sources.design import Design

MASS, SQUARES, ROWS = 0, 1, -1  # the layers of a tally; where there is one, it is all three
USUAL_BATCH = 1_000  # features that share a pass, unless their tables are very wide
BATCH_COLUMNS = 2**18


@dataclass(frozen=True, eq=False)
class Weights:
    """What each row counts for: once, a frequency, or a survey weight."""

    values: Array | None = None
    survey: bool = False

    @property
    def depth(self) -> int:
        """The number of layers in a tally of these rows."""
        return 3 if self.survey else 1

    def layers(self, rows: slice | Array) -> list[Array | None]:
        """What some rows add to each layer of a tally; None adds one."""
        if self.values is None:
            return [None]
        values = self.values[rows]
        return [values, values**2, None] if self.survey else [values]

    def moments(self) -> Array:
        """The sum of the survey weights and of their squares; sums over partitions."""
        if self.values is None or not self.survey:
            return np.ones(2)
        return np.array([self.values.sum(), self.values @ self.values])

    def scaled(self, moments: Array) -> Weights:
        """Scale survey weights so that they add up to Kish's effective number of rows."""
        if self.values is None or not self.survey:
            return self
        return Weights(self.values * (moments[0] / moments[1]), survey=True)

    def take(self, rows: slice | Array) -> Weights:
        """The weights of some rows."""
        return self if self.values is None else Weights(self.values[rows], self.survey)

    def tally(self, keys: Array, bound: int) -> tuple[Array, Array]:
        """Return the distinct keys of the rows and their tally."""
        if not fits_dense(bound, len(keys)):
            distinct, places = compact(keys, bound)
            return distinct, self.tally(places, len(distinct))[1]
        layers = np.array([np.bincount(keys, w, bound) for w in self.layers(slice(None))], float)
        distinct = np.flatnonzero(layers[ROWS] > 0)
        return distinct, layers[:, distinct]


def sum_by(groups: Array, values: Array, size: int) -> Array:
    """Sum every row of `values` within the groups of its columns."""
    sums = np.empty((len(values), size))
    for total, row in zip(sums, values, strict=True):
        total[:] = np.bincount(groups, row, size)
    return sums


@dataclass(frozen=True, eq=False)
class Tally:
    """Counts of any shape, with the layers on the first axis.

    Plain rows and frequencies need one layer. Survey weights need three: their sum, the sum of
    their squares, and the number of rows. The weights are scaled so that the first two have the
    same total, Kish's effective sample size.
    """

    layers: Array

    @property
    def mass(self) -> Array:
        """The sum of the weights."""
        return self.layers[MASS]

    @property
    def squares(self) -> Array:
        """The sum of the squared weights: the variance of `mass`."""
        return self.layers[SQUARES if self.weighted else MASS]

    @property
    def rows(self) -> Array:
        """The number of rows."""
        return self.layers[ROWS]

    @property
    def weighted(self) -> bool:
        """Whether the layers differ."""
        return len(self.layers) > 1


@dataclass(frozen=True, eq=False)
class Cells(Tally):
    """The non-empty cells of one table for each requested feature, in no set order."""

    table: Array  # the feature's place in the request
    row: Array  # its level
    column: Array

    @classmethod
    def concatenate(cls, parts: Sequence[Cells]) -> Cells:
        """Put cells together, without adding up the repeats."""
        if len(parts) == 1:
            return parts[0]
        fields = zip(*((p.layers, p.table, p.row, p.column) for p in parts), strict=True)
        return cls(*(np.concatenate(array, axis=-1) for array in fields))

    def where(self, keep: Array) -> Cells:
        """The cells that a mask picks."""
        return self.take(np.flatnonzero(keep))

    def take(self, places: Array) -> Cells:
        """The cells at some positions."""
        fields = (self.layers, self.table, self.row, self.column)
        return Cells(*(array.take(places, axis=-1) for array in fields))

    def number_within_tables(self, codes: Array) -> tuple[Array, Array, Array]:
        """Number the observed (table, code) pairs, given a code for every cell.

        Returns each cell's number, then each pair's table and code.
        """
        width = int(codes.max(initial=0)) + 1
        bound = (int(self.table.max(initial=0)) + 1) * width
        pairs, numbers = compact(self.table * width + codes, bound)
        return numbers, *split(pairs, width)

    def summed(self, *, row: Array | None = None, column: Array | None = None) -> Cells:
        """Move the cells to new rows or columns, and add up those that meet."""
        cells = self if row is None else replace(self, row=row)
        column = self.column if column is None else column
        numbers, tables, rows = cells.number_within_tables(cells.row)
        numbers, places, columns = replace(cells, table=numbers).number_within_tables(column)
        layers = sum_by(numbers, self.layers, len(places))
        return Cells(layers, tables[places], rows[places], columns)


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


class Counter(Protocol):
    """All that a back end has to do."""

    def count(
        self, features: Array, contexts: Sequence[Context], folds: Folds | None
    ) -> Iterator[Cells]:
        """In one pass over the rows, count all the features against each context in turn."""


Recoding: TypeAlias = Mapping[int, tuple[AnyCodebook, Array]]  # a new book, and each old code's new


@runtime_checkable
class Recodable(Protocol):
    """A back end whose variables can be given coarser levels."""

    def recoded(self, recoding: Recoding, sizes: Array) -> Counter:
        """The same rows, with some variables in other codes."""


@dataclass(frozen=True, eq=False)
class Source:
    """Coded variables that can be counted. A variable is known by its number."""

    counter: Counter
    codebook: Callable[[int], AnyCodebook]
    sizes: Array  # the number of codes of each variable
    missing: Array  # the code of its missing level, or -1
    serial: Array  # whether it is a row number
    features: Array
    feature_names: pd.Index
    targets: Array
    dropna: bool | str
    design: Design | None = None
    beside: Array = field(default_factory=lambda: np.zeros(0, np.intp))  # to condition or split on
    derived_target: bool = False  # the target is not the column whose name it has
    copied: Callable[[], float] = lambda: 0.0  # the share of copied rows, if left to the caller
    tallied: bool = False  # a table of frequencies, whose cases are taken as independent

    def count(
        self, features: Array, contexts: Sequence[Context], folds: Folds | None = None
    ) -> Iterator[Cells]:
        """Count the features against each context, less the cells that `dropna` leaves out."""

        def kept(context: Context, cells: Cells) -> Cells:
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
        books = {variable: book for variable, (book, _) in recoding.items()}
        sizes, missing, before = self.sizes.copy(), self.missing.copy(), self.codebook
        for variable, book in books.items():
            sizes[variable], missing[variable] = len(book), book.missing_code
        return replace(
            self,
            counter=self.counter.recoded(recoding, sizes),
            codebook=lambda variable: books[variable] if variable in books else before(variable),
            sizes=sizes,
            missing=missing,
        )

    def names(self, variables: Iterable[int]) -> pd.Index:
        """The names of a few variables."""
        return index_of(self.codebook(variable).name for variable in variables)

    @property
    def target(self) -> int:
        """The target, for the methods that take only one."""
        return int(self.targets[0])
