"""Count coded rows in memory: a whole pandas frame, or one partition of a larger table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pdcat._levels.codes import BLOCK, Array, blocks, code_type, fits_dense, split, translate
from pdcat._sources.design import Design
from pdcat._sources.presence import Presence
from pdcat._sources.source import ROWS, Cells, Context, Folds, Recoding, Weights

BYTE = 256
BUNDLE_CELLS = 2**15
LEAST_BLOCK_ROWS = 2**14


@dataclass(frozen=True, eq=False)
class CodedRows:
    """Counts rows whose variables are columns of codes, or columns of a sparse matrix."""

    length: int
    columns: Mapping[int, Array]
    sizes: Array
    weights: Weights
    presence: Presence | None = None
    partition: int = 0  # partitions deal their rows independently, but their clusters alike
    design: Design | None = None
    _dealt: dict[Folds, tuple[CodedRows, Array]] = field(default_factory=dict, init=False)

    def count(
        self, features: Array, contexts: Sequence[Context], folds: Folds | None
    ) -> Iterator[Cells]:
        """Count all the features against each context in turn."""
        if folds is None:
            return self._count(features, contexts, np.zeros(0, int))
        if folds not in self._dealt:
            self._dealt[folds] = self._deal(folds)
        rows, fold_of_row = self._dealt[folds]
        return rows._count(features, contexts, fold_of_row)

    def recoded(self, recoding: Recoding, sizes: Array) -> CodedRows:
        """The same rows, with some variables in other codes."""
        new = {v: translate(self._codes(v), lookup) for v, (_, lookup) in recoding.items()}
        return replace(self, columns={**self.columns, **new}, sizes=sizes)

    def _count(
        self, features: Array, contexts: Sequence[Context], fold_of_row: Array
    ) -> Iterator[Cells]:
        widths = [context.width(self.sizes) for context in contexts]
        is_sparse = np.zeros(len(features), bool)
        if self.presence is not None:
            is_sparse = self.presence.holds(features)
        dense, sparse = np.flatnonzero(~is_sparse), np.flatnonzero(is_sparse)
        counters: list[tuple[Array, Callable[[Array, int], Cells]]] = []
        if len(dense):
            columns = [self.columns[variable] for variable in features[dense]]
            usual_width = sorted(widths)[len(widths) // 2]
            counter = ColumnCounter(columns, self.sizes[features[dense]], self.weights, usual_width)
            counters.append((dense, counter.count))
        if self.presence is not None and len(sparse):
            counters.append((sparse, self.presence.counter(features[sparse], self.weights)))

        def against(context: Context, width: int) -> Cells:
            codes = self._context_codes(context, width, fold_of_row)
            lost = bool(context.path) and codes.max(initial=0) == width
            parts = [(places, count(codes, width + lost)) for places, count in counters]
            cells = Cells.concatenate([replace(c, table=places[c.table]) for places, c in parts])
            return cells.where(cells.column < width) if lost else cells

        return map(against, contexts, widths)

    def _codes(self, variable: int) -> Array:
        if self.presence is None or variable in self.columns:
            return self.columns[variable]
        return self.presence.codes(variable)

    def _context_codes(self, context: Context, width: int, fold_of_row: Array) -> Array:
        """Each row's column in the tables, or `width` for a row that the path loses."""
        target = None if context.target is None else self._codes(context.target)
        if target is not None and not context.path and context.fold is None:
            return target
        path = [(self._codes(variable), link) for variable, link in context.path]
        codes = np.zeros(self.length, code_type(width + 1))
        for rows in blocks(self.length):
            block = groups = codes[rows]
            for column, link in path:
                groups = link.follow(groups, column[rows])
            block[:] = groups
            if context.fold is not None:
                block *= 2
                block += fold_of_row[rows] == context.fold
            if target is not None:
                block *= context.classes(self.sizes)
                block += target[rows]
            block[block < 0] = width
        return codes

    def _deal(self, folds: Folds) -> tuple[CodedRows, Array]:
        """Give every row a fold. A row with a frequency is split among the folds first."""
        if self.design is not None and self.design.clustered:
            return self, self.design.deal(folds.count, folds.seed)[self.columns[self.design.unit]]
        rng = np.random.default_rng([folds.seed, self.partition])
        if self.weights.values is None or self.weights.survey:
            order = rng.permutation(folds.count).astype(code_type(folds.count))
            fold_of_row = np.tile(order, self.length // folds.count + 1)[: self.length]
            rng.shuffle(fold_of_row)
            return self, fold_of_row
        even = np.full(folds.count, 1 / folds.count)
        pieces = rng.multinomial(self.weights.values.astype(np.int64), even)
        rows, fold_of_row = np.nonzero(pieces)
        split = CodedRows(
            len(rows),
            {variable: codes[rows] for variable, codes in self.columns.items()},
            self.sizes,
            Weights(pieces[rows, fold_of_row].astype(float)),
            None if self.presence is None else self.presence.take(rows),
        )
        return split, fold_of_row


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

    def _count_alone(self, place: int, context: Array, width: int) -> Cells:
        codes, slots = self.columns[place], int(self.sizes[place])
        if fits_dense(slots * width, self.rows // 4):
            layers = self._totals(codes[None], np.array([0, slots]), context, width)
            filled = np.flatnonzero(layers[ROWS] > 0)
            layers = layers.take(filled, axis=1)
        else:
            filled, layers = self.weights.tally(
                codes.astype(np.intp) * width + context, slots * width
            )
        return Cells(layers, np.full(len(filled), place), *split(filled, width))

    def _totals(self, codes: Array, starts: Array, context: Array, width: int) -> Array:
        """Count rows of codes into their stretches of one flat table, for each layer."""
        totals = np.zeros((self.weights.depth, starts[-1] * width))
        at_once = BLOCK // min(max(self.rows, 1), LEAST_BLOCK_ROWS)
        for some in blocks(len(codes), at_once):
            for rows in blocks(self.rows, BLOCK // len(codes[some])):
                keys = np.multiply(codes[some, rows], width, dtype=np.intp)
                keys += starts[:-1][some, None] * width
                keys += context[rows].astype(np.intp)
                for total, weights in zip(totals, self.weights.layers(rows), strict=True):
                    amounts = 1.0 if weights is None else np.tile(weights, len(keys))
                    np.add.at(total, keys.ravel(), amounts)
        return totals

    def _count_bundles(self, context: Array, width: int) -> Cells:
        slots, totals = self.starts[-1], self._totals(self._packed, self.starts, context, width)
        order, firsts, table, level = self._margins
        tables = totals.reshape(-1, slots, width)
        if len(order) > slots:  # some bundle holds several columns
            tables = np.add.reduceat(tables[:, order], firsts, axis=1)
        flat = tables.reshape(len(tables), -1)
        filled = np.flatnonzero(flat[ROWS] > 0)
        row, column = split(filled, width)
        return Cells(flat.take(filled, axis=1), table[row], level[row], column)

    @cached_property
    def _packed(self) -> Array:
        packed = np.empty((len(self.bundles), self.rows), self.packing)
        for codes, (first, *others) in zip(packed, self.bundles, strict=True):
            codes[:] = self.columns[first]
            for place in others:
                codes *= self.packing.type(self.sizes[place])
                np.add(codes, self.columns[place], out=codes, dtype=self.packing, casting="unsafe")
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
