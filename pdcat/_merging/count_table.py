"""One feature's count table, dense over its observed levels and classes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pdcat._levels.bins import quantile_blocks
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._sources.source import Context, Source
from pdcat._stats.association import check_phi_size, phi
from pdcat._stats.families import CLASSES, Family
from pdcat._stats.tables import Tables, ratio
from pdcat._stats.tally import Cells, Tallied, Tally, sum_by

MOST_TABLE_CELLS = 20_000_000
MOST_CLASSES = 1_000
FEW_CLASSES = 32  # with more, summing class by class strides out of the cache


def check_table_size(levels: int, classes: int, name: Hashable) -> None:
    """Refuse a table of class shares that would fill the memory."""
    if classes > MOST_CLASSES:
        raise ValueError(
            f"The target has {classes:,} classes, and the limit is {MOST_CLASSES:,}. Pool its rare "
            "classes, or cut it with bins= if it is a number. The measures and rank have no limit."
        )
    if levels * classes > MOST_TABLE_CELLS:
        raise ValueError(
            f"{name!r} gives {levels:,} levels against {classes:,} classes, and the limit is "
            f"{MOST_TABLE_CELLS:,} levels × classes. Pool the rare levels or classes first."
        )


def sum_rows(counts: Array, groups: Array, size: int | None = None) -> Array:
    """Add up the rows of a table within groups."""
    size = int(groups.max()) + 1 if size is None else size
    if counts.shape[1] <= FEW_CLASSES:
        return sum_by(groups, counts.T, size).T
    from scipy import sparse

    members = np.ones(len(groups)), groups, np.arange(len(groups) + 1)
    return sparse.csc_array(members, shape=(size, len(groups))) @ counts


def renumber(groups: Array) -> Array:
    """Number groups from 0 in the order of their first levels."""
    _, first, numbers = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[numbers]


@dataclass(frozen=True, eq=False)
class CountTable(Tallied):
    """Sums of levels × classes, with the codes behind the rows and the columns."""

    name: Hashable
    codes: Array
    classes: Array
    ordered: bool = False
    missing: bool = False  # the last row is the missing level
    special: int = 0  # so many rows before that are special values
    family: Family = CLASSES

    @classmethod
    def of(cls, cells: Cells, codebook: AnyCodebook, family: Family) -> CountTable:
        """Lay out the cells of one feature."""
        if not len(cells.row):
            raise ValueError(
                f"No row has a value for both {codebook.name!r} and the target. "
                'With dropna="target", missing is a level.'
            )
        codes, row = np.unique(cells.row, return_inverse=True)
        classes, column = np.unique(cells.column, return_inverse=True)
        check_table_size(len(codes), len(classes), codebook.name)
        tally = cells.tally.laid_out((row, column), (len(codes), len(classes)))
        return cls.by_codebook(tally, codebook, codes, classes, codebook.ordered, family)

    @classmethod
    def by_codebook(
        cls,
        tally: Tally,
        codebook: AnyCodebook,
        codes: Array,
        classes: Array,
        ordered: bool,
        family: Family,
    ) -> CountTable:
        """The table of some of a codebook's codes, which must rise."""
        missing = bool(codes[-1] == codebook.missing_code)
        special = int((codes >= codebook.in_sequence).sum()) - missing
        return cls(tally, codebook.name, codes, classes, ordered, missing, special, family)

    def __len__(self) -> int:
        return len(self.mass)

    @property
    def sizes(self) -> Array:
        """The number of rows in each level."""
        return self.rows.sum(axis=1)

    @cached_property
    def effective_sizes(self) -> Array:
        """The number of equally weighted rows that each level is worth."""
        return np.round(ratio(self.mass.sum(axis=1) ** 2, self.squares.sum(axis=1)), 6)

    def design_effects(self, clustered: CountTable) -> Array:
        """Those of the levels, given the same rows with the variances of their clusters.

        That table may have finer bins, whose running totals tell which level they lie in.
        """
        level = self.sizes.cumsum().searchsorted(clustered.sizes.cumsum() - clustered.sizes / 2)
        return np.bincount(level, clustered.squares.sum(axis=1)) / self.squares.sum(axis=1)

    @property
    def prior(self) -> Array:
        """The overall class shares."""
        return self.mass.sum(axis=0) / self.mass.sum()

    @cached_property
    def variance(self) -> float:
        """The noise variance of one row about those shares."""
        return self.family.variance(self.by_class)

    @property
    def sampling_variances(self) -> Array:
        """The variance of each level's shares, summed over the classes."""
        return self.family.sampling_variances(self.by_class)

    @property
    def by_class(self) -> Tally:
        """The sums as classes × levels, which is how the family takes them."""
        return self.tally.map(np.transpose)

    @property
    def in_sequence(self) -> int:
        """How many of the first levels have neighbours: all but special and missing ones."""
        return len(self) - self.special - self.missing

    @property
    def gaps(self) -> Array:
        """How far apart the middle rows of neighbours lie: (in_sequence - 1,)."""
        sizes = self.sizes[: self.in_sequence]
        return (sizes[1:] + sizes[:-1]) / 2

    def tables(self) -> Tables:
        """The table as a batch of one, for the measures."""
        return self._tables

    @cached_property
    def _tables(self) -> Tables:
        return Tables.of_tally(self.tally.at(None))

    def grouped(self, groups: Array) -> CountTable:
        """The table with a row for each group."""
        tally = self.tally.map(lambda values: sum_rows(values, groups))
        codes = np.arange(len(tally.mass))
        return CountTable(tally, self.name, codes, self.classes, family=self.family)

    def take(self, levels: Array) -> CountTable:
        """The table of some levels, given by position."""
        if len(levels) == len(self):
            return self
        missing = self.missing and bool(levels[-1] == len(self) - 1)
        special = int((levels >= self.in_sequence).sum()) - missing
        tally, codes = self.tally.at(levels), self.codes[levels]
        return replace(self, tally=tally, codes=codes, missing=missing, special=special)

    def in_blocks(self, block: Array) -> tuple[CountTable, Array]:
        """Join neighbours, given each one's block. Also returns the new row of every level."""
        rest = np.arange(len(self) - self.in_sequence) + block.max(initial=-1) + 1
        row = np.append(block, rest)
        joined = self.grouped(row)
        return replace(self, tally=joined.tally, codes=joined.codes), row

    def quantile_blocks(self, count: int) -> Array:
        """Cut the ordered levels into up to `count` blocks of about equal rows."""
        rows = self.sizes[: self.in_sequence]
        if len(rows) <= count:
            return np.arange(len(rows))
        return renumber(quantile_blocks(rows, count))

    def with_mass(self, mass: Array) -> CountTable:
        """The same levels and rows, with other counts to keep the tau of."""
        return replace(
            self, tally=Tally(self.tally, mass=mass, squares=self.squares, rows=self.rows)
        )

    def folds(self, count: int, rng: np.random.Generator) -> Iterator[tuple[CountTable, Array]]:
        """Deal the rows into folds, and yield each training table with its held-out counts.

        A weighted cell is dealt as equal pieces, as many as its effective number of rows.
        """
        pieces = np.rint(np.round(ratio(self.mass**2, self.squares), 6)).astype(np.int64)
        left, filled = pieces.copy(), pieces > 0
        for fold in range(count):
            drawn = np.zeros_like(left)
            drawn[filled] = rng.binomial(left[filled], 1 / (count - fold))
            left -= drawn
            fitted = Tally({n: ratio(v * (pieces - drawn), pieces) for n, v in self.tally.items()})
            yield replace(self, tally=fitted), ratio(self.mass * drawn, pieces)


def check_varies(table: CountTable, target: AnyCodebook) -> None:
    """Refuse a target that leaves nothing to predict."""
    if len(table.classes) < 2:
        only = target.levels[table.classes].tolist()[0]
        raise ValueError(
            f"The target {target.name!r} is constant: it has only one class, {only!r}, so there "
            "is nothing to predict. Choose another target, or keep more rows."
        )
    if not table.variance:
        raise ValueError(
            f"The target {target.name!r} is constant, so there is nothing to predict. Choose "
            "another target, or keep more rows."
        )


def count_tables(source: Source) -> Iterator[tuple[AnyCodebook, CountTable]]:
    """Each feature's table against the target, from one pass."""
    cells = source.count_once(source.features, Context(source.target))
    codebooks = list(map(source.codebook, source.features))
    return zip(codebooks, each_table(cells, codebooks, source.family), strict=True)


def each_table(cells: Cells, codebooks: Sequence[AnyCodebook], family: Family) -> list[CountTable]:
    """Lay out the cells of several features."""
    order = np.argsort(cells.table, kind="stable")
    parts = np.split(order, np.searchsorted(cells.table[order], np.arange(1, len(codebooks))))
    return [
        CountTable.of(cells.take(own), b, family) for b, own in zip(codebooks, parts, strict=True)
    ]


def phi_matrix(source: Source) -> tuple[pd.DataFrame, CountTable]:
    """The phi matrix of a source's one feature, and the table behind it."""
    [(codebook, table)] = count_tables(source)
    check_phi_size(len(table), repr(codebook.name))
    levels = codebook.levels[table.codes]
    return pd.DataFrame(phi(table.mass), levels, levels, copy=False), table


def shares_of(counts: Array) -> Array:
    """The class shares of each row of a table."""
    return ratio(counts, counts.sum(axis=1, keepdims=True))
