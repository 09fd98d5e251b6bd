"""Count sparse data as present or absent, in time and memory that follow the non-zeros."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.codes import Array, code_type, compact, split
from pdcat._sources.source import Weights
from pdcat._stats.tally import Cells, Tally


@dataclass(frozen=True, eq=False)
class Presence:
    """Where the variables are present: a CSR array with one stored True for each non-zero."""

    matrix: Any
    column_of: Array  # the matrix column of each variable, or -1

    @classmethod
    def of_columns(cls, columns: Mapping[int, pd.Series], length: int, variables: int) -> Presence:
        """Read pandas columns of SparseDtype, given by variable."""
        from scipy import sparse

        rows = [c.array.sp_index.indices[_is_present(c.array.sp_values)] for c in columns.values()]
        starts = np.cumsum([0, *map(len, rows)])
        entries = (np.ones(starts[-1], bool), np.concatenate(rows), starts)
        column_of = np.full(variables, -1)
        column_of[list(columns)] = np.arange(len(columns))
        return cls(sparse.csc_array(entries, shape=(length, len(columns))).tocsr(), column_of)

    @cached_property
    def _by_column(self) -> Any:
        return self.matrix.tocsc()

    def holds(self, variables: Array) -> Array:
        """Which of the variables are columns of the matrix."""
        return self.column_of[variables] >= 0

    def take(self, rows: Array) -> Presence:
        """The given rows."""
        return Presence(self.matrix[rows], self.column_of)

    def codes(self, variable: int) -> Array:
        """One variable as a column of codes."""
        start, stop = self._by_column.indptr[self.column_of[variable] :][:2]
        codes = np.zeros(self.matrix.shape[0], np.int8)
        codes[self._by_column.indices[start:stop]] = 1
        return codes

    def counter(self, variables: Array, weights: Weights) -> Callable[[Array, int], Cells]:
        """A function that counts these variables against the codes of a context."""
        matrix, columns = self.matrix, self.column_of[variables]
        if not np.array_equal(columns, np.arange(matrix.shape[1])):
            matrix = self._by_column[:, columns].tocsr()
        ones = np.ones(matrix.shape[0], code_type(matrix.shape[0]))
        totals = Tally({n: (ones if w is None else w) @ matrix for n, w in weights.terms().items()})
        return lambda context, width: _count(matrix, totals, weights, context, width)


def _is_present(stored: Array) -> Array:
    return (stored != 0) & (stored == stored)


def holds_values(column: pd.Series) -> bool:
    """Whether a sparse column seems to say more than where something is present."""
    stored = column.array.sp_values
    is_full = len(stored) == len(column) and _is_present(stored).all()
    if is_full and (stored != stored[:1]).any():
        return True
    return bool(pd.isna(column.dtype.fill_value) and (stored != 1).any())


def where_present(matrix: Any) -> Any:
    """A SciPy matrix of any format as a CSR array with one stored True for each non-zero."""
    from scipy import sparse

    matrix = sparse.csr_array(matrix)
    if matrix.dtype.kind == "f" and np.isnan(matrix.data).any():
        raise ValueError(
            "The sparse matrix holds NaN, which is neither present nor absent. "
            "Replace it first, as with matrix.data = np.nan_to_num(matrix.data)."
        )
    # Comparing with an empty matrix sums duplicates and drops zeros without sorting any row.
    return matrix != sparse.csr_array(matrix.shape, dtype=matrix.dtype)


def _count(matrix: Any, totals: Tally, weights: Weights, context: Array, width: int) -> Cells:
    """Count only the non-zeros outside the commonest context; the rest follows by subtraction."""
    observed, context = compact(context.astype(np.intp), width)
    features, width = matrix.shape[1], len(observed)
    margins = weights.tally(context, width)[1]
    commonest = np.bincount(context).argmax()
    rows = np.flatnonzero(context != commonest)
    others = matrix[rows]
    lengths = np.diff(others.indptr)
    keys = (context[rows] * features).repeat(lengths)
    keys += others.indices
    tally = Tally()
    for name, terms in weights.terms(rows).items():
        added = None if terms is None else terms.repeat(lengths)
        present = np.bincount(keys, added, width * features).reshape(width, features).astype(float)
        present[commonest] = totals[name] - present.sum(axis=0)
        tally[name] = np.append(margins[name][:, None] - present, present)
    filled = np.flatnonzero(tally.filled)
    line, table = split(filled, features)
    level, column = np.repeat([0, 1], width)[line], np.tile(observed, 2)[line]
    return Cells(tally.at(filled), table, level, column)
