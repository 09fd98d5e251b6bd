"""Count columns of codes fast, by packing those with few levels several to a byte or two."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import combinations_with_replacement, product
from math import isqrt

import numpy as np

from pdcat._levels.codes import BLOCK, Array, blocks, fits_dense, split
from pdcat._progress import counted
from pdcat._sources.source import Weights
from pdcat._stats.tally import Cells, Tally

BYTE = 256
BUNDLE_CELLS = 2**15
PAIR_CELLS = 2**21  # of the tables that `count_pairs` holds at once


class ColumnCounter:
    """Counts a fixed set of columns against one context after another.

    Columns with few levels are packed, several to a byte or two, into bundles. One increment then
    counts a whole bundle, and each column's table is a margin of the bundle's.
    """

    def __init__(self, columns: Sequence[Array], sizes: Array, weights: Weights, width: int):
        self.columns, self.sizes, self.weights = columns, sizes, weights
        self.rows = len(columns[0])
        # Past this size, a bundle's table would leave the cache, or cost more than its rows.
        most = min(BUNDLE_CELLS, self.rows // 16) // width
        small = np.flatnonzero(sizes <= BYTE)
        self.large = np.flatnonzero(sizes > BYTE)
        self.bundles = _bundle(sizes, small, most)
        self.packing: np.dtype = np.dtype(np.uint16)
        if most <= BYTE or 2 * len(self.bundles) > len(small) + 1:  # never outgrow the columns
            self.bundles, self.packing = _bundle(sizes, small, min(most, BYTE)), np.dtype(np.uint8)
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

    def _count_alone(self, position: int, context: Array, width: int) -> Cells:
        codes, slots = self.columns[position], int(self.sizes[position])
        if fits_dense(slots * width, self.rows // 4):
            tally = self._totals(codes[None], np.array([0, slots]), context, width)
            filled = np.flatnonzero(tally.rows > 0)
            tally = tally.at(filled)
        else:
            filled, tally = self.weights.tally(
                codes.astype(np.intp) * width + context, slots * width
            )
        return Cells(tally, np.full(len(filled), position), *split(filled, width))

    def _totals(self, codes: Array, starts: Array, context: Array, width: int) -> Tally:
        """Count rows of codes into their parts of one flat table."""
        totals = self.weights.zeros(starts[-1] * width)
        at_once = max(BLOCK // max(self.rows, 1), 1)  # short columns share a call
        for some in blocks(len(codes), at_once):
            for rows in blocks(self.rows, BLOCK // len(codes[some])):
                keys = np.multiply(codes[some, rows], width, dtype=np.intp)
                keys += starts[:-1][some, None] * width
                keys += context[rows].astype(np.intp)
                for name, terms in self.weights.terms(rows).items():
                    added = terms if terms is None or len(keys) == 1 else np.tile(terms, len(keys))
                    np.add.at(totals[name], keys.ravel(), 1.0 if added is None else added)
        return totals

    def _count_bundles(self, context: Array, width: int) -> Cells:
        slots, totals = self.starts[-1], self._totals(self._packed, self.starts, context, width)
        order, firsts, table, level = self._margins
        if len(order) > slots:  # some bundle holds several columns
            totals = totals.map(
                lambda flat: np.add.reduceat(flat.reshape(slots, width)[order], firsts).ravel()
            )
        filled = np.flatnonzero(totals.rows > 0)
        row, column = split(filled, width)
        return Cells(totals.at(filled), table[row], level[row], column)

    @cached_property
    def _packed(self) -> Array:
        packed = np.empty((len(self.bundles), self.rows), self.packing)
        for codes, bundle in zip(packed, self.bundles, strict=True):
            _pack([self.columns[position] for position in bundle], self.sizes[bundle], codes)
        return packed

    @cached_property
    def _margins(self) -> tuple[Array, Array, Array, Array]:
        """The bundles' slots listed level by level, where each level starts, and whose it is."""
        order, runs, table, level = [], [], [], []
        for start, bundle in zip(self.starts, self.bundles, strict=False):
            sizes = self.sizes[bundle]
            slots = start + np.arange(sizes.prod())
            for i, (position, size) in enumerate(zip(bundle, sizes, strict=True)):
                order.append(slots.reshape(sizes[:i].prod(), size, -1).swapaxes(0, 1).ravel())
                runs.append(np.full(size, len(slots) // size))
                table.append(np.full(size, position))
                level.append(np.arange(size))
        lengths = np.concatenate(runs)
        firsts = np.cumsum(lengths) - lengths
        return np.concatenate(order), firsts, np.concatenate(table), np.concatenate(level)


def count_pairs(
    columns: Mapping[int, Array], sizes: Array, weights: Weights, features: Array, targets: Array
) -> Iterator[Cells]:
    """Count the features against each target in turn. None has over 256 codes.

    Both sides are bundled, so one increment serves a dozen tables or so; and two columns that are
    on both sides are counted once.
    """
    table = np.repeat(np.arange(len(features)), sizes[features])
    level = np.arange(len(table)) - (sizes[features].cumsum() - sizes[features])[table]
    batch = (sizes[targets].cumsum() - 1) // max(PAIR_CELLS // len(table), BYTE)
    for some in np.split(targets, np.flatnonzero(np.diff(batch)) + 1):
        totals, starts = _cross(columns, sizes, weights, some, np.setdiff1d(features, some))
        lines = starts[features][table] + level
        for target in some:
            own = totals.at(slice(starts[target], starts[target] + sizes[target]))
            flat = own.map(partial(np.take, indices=lines, axis=1)).map(np.ravel)
            filled = np.flatnonzero(flat.rows > 0)
            column, line = split(filled, len(lines))
            yield Cells(flat.at(filled), table[line], level[line], column)


def _cross(
    columns: Mapping[int, Array], sizes: Array, weights: Weights, targets: Array, others: Array
) -> tuple[Tally, Array]:
    """Tally the targets' levels against their own and the others'; say where each one's start."""
    rows = len(columns[targets[0]])
    most = min(BYTE, isqrt(rows // 2))  # or the table of two bundles costs more than its rows
    down = _bundle(sizes, np.unique(targets), most)
    bundles = down + _bundle(sizes, others, most)
    packed = np.empty((len(bundles), rows), np.uint8)
    for codes, bundle in zip(packed, bundles, strict=True):
        _pack([columns[variable] for variable in bundle], sizes[bundle], codes)
    margins = [_indicators(sizes[bundle]) for bundle in bundles]
    ends = np.cumsum([len(margin) for margin in margins])
    spans = [slice(end - len(margin), end) for end, margin in zip(ends, margins, strict=True)]
    totals = weights.zeros(ends[len(down) - 1], ends[-1])
    for some in blocks(rows, 4 * BLOCK):
        terms = weights.terms(some)
        for a in range(len(down)):
            slots = margins[a].shape[1]
            first = packed[a, some].astype(np.uint16)
            for b in range(a, len(bundles)):
                keys = packed[b, some] * np.array([slots], np.uint16)
                keys += first
                for name, total in totals.items():
                    both = np.bincount(keys, terms[name], slots * margins[b].shape[1])
                    total[spans[a], spans[b]] += _margins_of(both, margins[b], margins[a]).T
    for total, span in product(totals.values(), spans[: len(down)]):
        total[span.stop :, span] = total[span, span.stop : len(total)].T
    order = np.concatenate(bundles)
    starts = np.zeros(len(sizes), np.intp)
    starts[order] = sizes[order].cumsum() - sizes[order]
    return totals, starts


def weighted_pairs(columns: Array, sizes: Array, weights: Array) -> Array:
    """The weight in every two levels of some (columns, rows) codes: (levels, levels)."""
    bundles = _bundle(sizes, np.arange(len(sizes)), isqrt(len(weights) // 2))
    packed = np.empty((len(bundles), len(weights)), np.intp)
    for codes, bundle in zip(packed, bundles, strict=True):
        _pack([columns[i] for i in bundle], sizes[bundle], codes)
    margins, stops = [_indicators(sizes[bundle]) for bundle in bundles], sizes.cumsum()
    of_column = np.split(np.arange(stops[-1]), stops[:-1])
    levels = [np.concatenate([of_column[i] for i in own]) for own in bundles]
    tables = np.empty((stops[-1], stops[-1]))
    for a, b in combinations_with_replacement(range(len(bundles)), 2):
        counted()
        down, across = margins[a].shape[1], margins[b].shape[1]
        both = np.bincount(packed[a] * across + packed[b], weights, down * across)
        tables[np.ix_(levels[a], levels[b])] = own = _margins_of(both, margins[a], margins[b])
        tables[np.ix_(levels[b], levels[a])] = own.T
    return tables


def _indicators(sizes: Array) -> Array:
    """A row for each level of a bundle's columns, which marks the slots that hold it."""
    codes = np.indices(sizes.tolist()).reshape(len(sizes), -1)
    pairs = zip(codes, sizes, strict=True)
    return np.vstack([own == np.arange(size)[:, None] for own, size in pairs]).astype(float)


def _margins_of(both: Array, down: Array, across: Array) -> Array:
    """The tables of two bundles' columns, from the flat table of the bundles."""
    return np.linalg.multi_dot([down, both.reshape(down.shape[1], -1).astype(float), across.T])


def _pack(columns: Sequence[Array], sizes: Array, out: Array) -> None:
    out[:] = columns[0]
    for codes, size in zip(columns[1:], sizes[1:], strict=True):
        out *= out.dtype.type(size)
        np.add(out, codes, out=out, dtype=out.dtype, casting="unsafe")


def _bundle(sizes: Array, positions: Array, most: int) -> list[list[int]]:
    """Fill each bundle with the largest column left, then again with the largest that fits."""
    waiting = positions[np.argsort(sizes[positions], kind="stable")].tolist()
    their_sizes, bundles = sizes[waiting].tolist(), []
    while waiting:
        bundle, slots = [waiting.pop()], their_sizes.pop()
        # A column of one level counts for two, or a bundle could have more axes than an array.
        while fitting := bisect_right(their_sizes, most // max(slots, 2 ** len(bundle))):
            bundle.append(waiting.pop(fitting - 1))
            slots *= their_sizes.pop(fitting - 1)
        bundles.append(bundle)
    return bundles
