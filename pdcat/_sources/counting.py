"""The counting kernel: many columns of codes against one, at about a nanosecond a cell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdcat._levels.codes import Array, compact, fits_dense
from pdcat._sources.cells import Cells

BLOCK = 2**16  # keys at a time: they stay in the cache, and memory stays flat
BYTE = 256


def blocks(rows: int, size: int = BLOCK) -> Iterator[slice]:
    """Cover the rows with slices."""
    return (slice(start, start + size) for start in range(0, rows, size))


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
        distinct = np.flatnonzero(layers[-1] > 0)
        return distinct, layers[:, distinct]


class ColumnCounter:
    """Counts a fixed set of columns against one context after another.

    Columns with few levels are packed, several to a byte, into bundles. One increment then
    counts a whole bundle, and each column's table is a margin of the bundle's.
    """

    def __init__(self, columns: Sequence[Array], sizes: Array, weights: Weights, width: int):
        self.columns, self.sizes, self.weights = columns, sizes, weights
        self.rows = len(columns[0])
        # Past this size, taking a bundle's margins would cost more than counting its rows.
        most = min(BYTE, self.rows // (16 * width))
        self.large = np.flatnonzero(sizes > BYTE)
        self.bundles = _bundle(sizes, np.flatnonzero(sizes <= BYTE), most)
        self.starts = np.cumsum([0] + [sizes[bundle].prod() for bundle in self.bundles])

    def count(self, context: Array, width: int) -> Cells:
        """Count every column against `context`, whose codes are below `width`."""
        if not self.bundles or not fits_dense(
            width * int(self.starts[-1]) // len(self.bundles), self.rows
        ):
            parts = [self._count_alone(i, context, width) for i in range(len(self.columns))]
        else:
            parts = [self._count_bundles(context, width)]
            parts += [self._count_alone(i, context, width) for i in self.large.tolist()]
        return Cells.concatenate(parts)

    def _count_alone(self, place: int, context: Array, width: int) -> Cells:
        bound, codes = int(self.sizes[place]) * width, self.columns[place]
        keys = codes.astype(np.intp)
        keys *= width
        keys += context
        distinct, layers = self.weights.tally(keys, bound)
        return Cells(layers, np.full(len(distinct), place), *np.divmod(distinct, width))

    def _count_bundles(self, context: Array, width: int) -> Cells:
        slots, bundles = int(self.starts[-1]), len(self.bundles)
        totals = np.zeros((self.weights.depth, slots * width))
        offsets = self.starts[:-1, None] * width
        for rows in blocks(self.rows, max(BLOCK // bundles, 256)):
            keys = np.multiply(self._packed[:, rows], width, dtype=np.intp)
            keys += offsets
            keys += context[rows].astype(np.intp)
            for total, weights in zip(totals, self.weights.layers(rows), strict=True):
                np.add.at(
                    total, keys.ravel(), 1.0 if weights is None else np.tile(weights, bundles)
                )
        order, firsts, table, level = self._margins
        tables = totals.reshape(-1, slots, width)
        if len(order) > slots:  # some bundle holds several columns
            tables = np.add.reduceat(tables[:, order], firsts, axis=1)
        flat = tables.reshape(len(tables), -1)
        filled = np.flatnonzero(flat[-1] > 0)
        row, column = np.divmod(filled, width)
        return Cells(flat[:, filled], table[row], level[row], column)

    @cached_property
    def _packed(self) -> Array:
        packed = np.zeros((len(self.bundles), self.rows), np.uint8)
        for codes, bundle in zip(packed, self.bundles, strict=True):
            for place in bundle:
                codes *= np.uint8(self.sizes[place] % BYTE)
                np.add(codes, self.columns[place], out=codes, dtype=np.uint8, casting="unsafe")
        return packed

    @cached_property
    def _margins(self) -> tuple[Array, Array, Array, Array]:
        """The bundles' slots listed level by level, where each level starts, and whose it is."""
        order, runs, table, level = [], [], [], []
        for start, bundle in zip(self.starts, self.bundles, strict=False):
            sizes = self.sizes[bundle]
            slots = start + np.arange(sizes.prod())
            for i, (place, size) in enumerate(zip(bundle, sizes, strict=True)):
                order.append(slots.reshape(sizes[:i].prod(), size, -1).swapaxes(0, 1).ravel())
                runs.append(np.full(size, len(slots) // size))
                table.append(np.full(size, place))
                level.append(np.arange(size))
        lengths = np.concatenate(runs)
        firsts = np.cumsum(lengths) - lengths
        return np.concatenate(order), firsts, np.concatenate(table), np.concatenate(level)


def _bundle(sizes: Array, places: Array, most: int) -> list[list[int]]:
    """Fill each bundle with the largest column left, then with the smallest that fit."""
    waiting = sorted(places.tolist(), key=lambda place: sizes[place])
    bundles, smallest = [], 0
    while smallest < len(waiting):
        bundle = [waiting.pop()]
        product = sizes[bundle[0]]
        while smallest < len(waiting) and product * sizes[waiting[smallest]] <= most:
            product *= sizes[waiting[smallest]]
            bundle.append(waiting[smallest])
            smallest += 1
        bundles.append(bundle)
    return bundles
