"""Count coded rows in memory: a whole pandas frame, or one partition of a larger table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pdcat._levels.codes import BLOCK, Array, blocks, code_type, translate
from pdcat._sources.amount_rows import in_two_columns, without_amounts
from pdcat._sources.bundles import BYTE, ColumnCounter, count_pairs
from pdcat._sources.folds import RowRange
from pdcat._sources.presence import Presence
from pdcat._sources.source import Block, Context, Folds, Recoding, Request, Sums, Weights, added
from pdcat._stats.sampling import Design
from pdcat._stats.tally import Cells, Tally

# With fewer of either, bundling the targets as well as the features costs more than it saves.
LEAST_PAIR_TARGETS = 4
LEAST_PAIR_ROWS = 2**14


@dataclass(frozen=True, eq=False)
class CodedRows:
    """Counts rows whose variables are columns of codes, or columns of a sparse matrix."""

    length: int
    columns: Mapping[int, Array]
    sizes: Array
    weights: Weights
    presence: Presence | None = None
    row_range: RowRange | None = None  # where the rows lie in a larger table
    design: Design | None = None
    _dealt: dict[Folds, tuple[CodedRows, Array]] = field(default_factory=dict, init=False)

    def count(
        self, features: Array, contexts: Sequence[Context], folds: Folds | None
    ) -> Iterator[Cells]:
        """Count all the features against each context in turn."""
        rows, fold_of_row = self._in_folds(folds)
        return rows._count(features, contexts, fold_of_row)

    def add_up(self, request: Request, folds: Folds | None) -> list[Sums]:
        """Answer a request for each fold."""
        rows, fold_of_row = self._in_folds(folds)
        positions = [np.arange(rows.length)]
        if folds is not None:
            positions = [np.flatnonzero(fold_of_row == fold) for fold in range(folds.count)]
        return [
            added(request.sums(block, fold) for block in rows._blocks(request, own))
            for fold, own in enumerate(positions)
        ]

    def _in_folds(self, folds: Folds | None) -> tuple[CodedRows, Array]:
        if folds is None:
            return self, np.zeros(0, int)
        if folds not in self._dealt:
            self._dealt[folds] = self._deal(folds)
        return self._dealt[folds]

    def _blocks(self, request: Request, positions: Array) -> Iterator[Block]:
        """Some of the rows, a block at a time."""
        columns = [self._codes(variable) for variable in request.variables]
        for rows in (positions[some] for some in blocks(len(positions), 2 * BLOCK)):
            sums = self.weights.terms(rows).items()
            tally = Tally({name: np.ones(len(rows)) if v is None else v for name, v in sums})
            if (amounts := self.weights.amounts) is None:
                target = self._codes(request.target)[rows]
            else:
                target = amounts.take(rows).scaled
            unit = self.columns[self.design.unit][rows] if self.design and request.by_unit else None
            codes = [column[rows] for column in columns]
            yield Block(codes, target, tally.mass, tally["scatter_mass"], unit)

    def recoded(self, recoding: Recoding, sizes: Array) -> CodedRows:
        """The same rows, with some variables in other codes."""
        new = {v: translate(self._codes(v), lookup) for v, (_, lookup) in recoding.items()}
        return replace(self, columns={**self.columns, **new}, sizes=sizes)

    def _count(
        self, features: Array, contexts: Sequence[Context], fold_of_row: Array
    ) -> Iterator[Cells]:
        amount = self.weights.amounts.variable if self.weights.amounts else -1
        # An amount is counted in one column, which is then shared between two.
        counted = [replace(c, target=None) if c.target == amount else c for c in contexts]
        is_paired, paired_targets, paired_cells = self._count_in_pairs(features, counted)
        usual_width = sorted(context.width(self.sizes) for context in counted)[len(counted) // 2]
        of_all = self._counters(features, np.arange(len(features)), usual_width)
        of_unpaired = []
        if paired_targets:
            of_unpaired = self._counters(features, np.flatnonzero(~is_paired), usual_width)

        def count(asked: Context, context: Context) -> Cells:
            width = context.width(self.sizes)
            codes = context_codes(context, self._codes, self.sizes, self.length, fold_of_row)
            has_lost_rows = bool(context.path) and codes.max(initial=0) == width
            parts, counters = [], of_all
            if context.target in paired_targets:
                parts, counters = [(np.flatnonzero(is_paired), next(paired_cells))], of_unpaired
            parts += [(own, counter(codes, width + has_lost_rows)) for own, counter in counters]
            cells = Cells.concatenate([replace(c, table=own[c.table]) for own, c in parts])
            cells = cells.where(cells.column < width) if has_lost_rows else cells
            return in_two_columns(cells) if asked.target == amount else without_amounts(cells)

        return map(count, contexts, counted)

    def _is_sparse(self, features: Array) -> Array:
        return self.presence.holds(features) if self.presence else np.zeros(len(features), bool)

    def _counters(
        self, features: Array, chosen: Array, usual_width: int
    ) -> list[tuple[Array, Callable[[Array, int], Cells]]]:
        """A counter for the dense features among those at some positions, and one for the sparse.

        Each comes with its features' positions, and takes a context's codes and their number.
        """
        is_sparse = self._is_sparse(features[chosen])
        counters: list[tuple[Array, Callable[[Array, int], Cells]]] = []
        if len(dense := chosen[~is_sparse]):
            columns = [self.columns[variable] for variable in features[dense]]
            counter = ColumnCounter(columns, self.sizes[features[dense]], self.weights, usual_width)
            counters.append((dense, counter.count))
        if self.presence and len(sparse := chosen[is_sparse]):
            counters.append((sparse, self.presence.counter(features[sparse], self.weights)))
        return counters

    def _count_in_pairs(
        self, features: Array, contexts: Sequence[Context]
    ) -> tuple[Array, set[int], Iterator[Cells]]:
        """Count small features against many small targets at once.

        Returns which features those are, the targets, and the cells of each such target in turn.
        """
        is_small = (self.sizes[features] <= BYTE) & ~self._is_sparse(features)
        targets = self._pair_targets(contexts) if is_small.any() else []
        small = features[is_small]
        cells = count_pairs(self.columns, self.sizes, self.weights, small, np.array(targets))
        return is_small, set(targets), cells

    def _pair_targets(self, contexts: Sequence[Context]) -> list[int]:
        """The targets to bundle as the features are: none, unless the request is for many pairs."""
        if self.length < LEAST_PAIR_ROWS or any(c.path or c.fold is not None for c in contexts):
            return []
        targets = [c.target for c in contexts if c.target is not None and c.target in self.columns]
        # A target that fills a byte alone would gain little, for the memory that its tables take.
        targets = [target for target in targets if 2 * self.sizes[target] <= BYTE]
        return targets if len(targets) >= LEAST_PAIR_TARGETS else []

    def _codes(self, variable: int) -> Array:
        if self.presence is None or variable in self.columns:
            return self.columns[variable]
        return self.presence.codes(variable)

    def _deal(self, folds: Folds) -> tuple[CodedRows, Array]:
        """Give every row a fold. A row with a frequency is split among the folds first."""
        if self.design is not None and self.design.clustered:
            return self, self.design.deal(folds.count, folds.seed)[self.columns[self.design.unit]]
        row_range = self.row_range or RowRange(0, self.length, self.length)
        if self.weights.values is None or self.weights.survey:
            return self, row_range.deal(folds)
        rows, fold_of_row, frequencies = row_range.share_out(self.weights.values, folds)
        pieces = CodedRows(
            len(rows),
            {variable: codes[rows] for variable, codes in self.columns.items()},
            self.sizes,
            replace(self.weights.take(rows), values=frequencies),
            None if self.presence is None else self.presence.take(rows),
            design=self.design,
        )
        return pieces, fold_of_row


def context_codes(
    context: Context,
    codes_of: Callable[[int], Array],
    sizes: Array,
    length: int,
    fold_of_row: Array | None = None,
) -> Array:
    """Each row's column in the tables, or their width for a row that the path loses."""
    target = None if context.target is None else codes_of(context.target)
    if target is not None and not context.path and context.fold is None:
        return target
    path = [(codes_of(variable), link) for variable, link in context.path]
    width = context.width(sizes)
    codes = np.zeros(length, code_type(width + 1))
    for rows in blocks(length):
        block = groups = codes[rows]
        for column, link in path:
            groups = link.follow(groups, column[rows])
        block[:] = groups
        if context.fold is not None:
            assert fold_of_row is not None
            block *= 2
            block += fold_of_row[rows] == context.fold
        if target is not None:
            block *= context.classes(sizes)
            block += target[rows]
        block[block < 0] = width
    return codes
