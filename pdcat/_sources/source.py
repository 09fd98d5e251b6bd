"""The one interface between rows and every algorithm."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array, Link
from pdcat._levels.values import index_of
from pdcat._sources.cells import Cells

USUAL_BATCH = 1_000  # features that share a pass, unless their tables are very wide
BATCH_COLUMNS = 2**18


@dataclass(frozen=True)
class Folds:
    """How to deal rows into folds. Equal values deal the same rows the same way."""

    count: int
    seed: int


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
        return variable, Link.unmerged(int(self.sizes[variable]), groups_so_far)

    def names(self, variables: Iterable[int]) -> pd.Index:
        """The names of a few variables."""
        return index_of(self.codebook(variable).name for variable in variables)

    @property
    def target(self) -> int:
        """The target, for the methods that take only one."""
        return int(self.targets[0])
