"""Coded rows in memory: a whole pandas frame, or one partition of a Dask frame."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pdcat._levels.codes import Array, blocks, code_type
from pdcat._sources.cells import Cells
from pdcat._sources.counting import ColumnCounter
from pdcat._sources.presence import Presence
from pdcat._sources.source import Context, Folds
from pdcat._sources.weights import Weights


@dataclass(frozen=True, eq=False)
class CodedRows:
    """Counts rows whose variables are columns of codes, or columns of a sparse matrix."""

    length: int
    columns: Mapping[int, Array]
    sizes: Array
    weights: Weights
    presence: Presence | None = None
    partition: int = 0  # partitions deal their folds independently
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
