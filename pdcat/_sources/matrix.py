"""Open a SciPy sparse matrix as a source, with no Python work for each column."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.joint import Joint
from pdcat._levels.values import index_of
from pdcat._sources.dataset import Dataset, Frame
from pdcat._sources.kernel import CodedRows
from pdcat._sources.labels import locate
from pdcat._sources.presence import Presence, where_present
from pdcat._sources.reader import presence_codebook, read_piece
from pdcat._sources.request import (
    ROW_OPTIONS,
    Call,
    EachOther,
    Given,
    Options,
    Plan,
    Positions,
    check_features,
    columns_of,
    is_every,
    is_label,
    read_features,
)
from pdcat._sources.source import Source


@dataclass(frozen=True, eq=False)
class Matrix(Dataset):
    """A sparse matrix with the names of its columns."""

    values: Any
    columns: pd.Index

    @classmethod
    def of(cls, values: Any, columns: Any = None) -> Matrix:
        """Check that the names fit the matrix."""
        if values.ndim != 2 or not values.shape[1]:
            raise ValueError(
                f"The sparse matrix needs rows and columns; its shape is {values.shape}."
            )
        names = pd.RangeIndex(values.shape[1]) if columns is None else index_of(columns)
        if len(names) != values.shape[1]:
            raise ValueError(f"columns has {len(names):,} names for {values.shape[1]:,} columns.")
        if not names.is_unique:
            locate(names, names[names.duplicated()])
        return cls(values, names)

    @property
    def opening(self) -> Sequence[str]:  # type: ignore[override]
        """With any names."""
        return ["df"] + ["columns=columns"] * (not isinstance(self.columns, pd.RangeIndex))

    @property
    def index(self) -> pd.Index:
        """The rows' positions."""
        return pd.RangeIndex(self.values.shape[0], name=Positions)

    def open(self, call: Call) -> Source:
        """Read the named columns as present or absent, against a target given as values."""
        return _open(self, replace(call, options=_with_values(self, call.options)))

    def reduce(self, *arguments: Any, **keywords: Any) -> Any:
        """Refuse: only a fit on a matrix knows its columns, and lays them out as a frame."""
        raise TypeError("Only a pandas or Dask DataFrame can be recoded; got a sparse matrix.")

    map = reduce

    def rows_for(self, method: str) -> Any:
        """The matrix."""
        return self.values

    def apply(self, function: Callable[[Any], Any], argument: str) -> Any:
        """Refuse."""
        raise TypeError(f"With a sparse matrix, {argument} must be values, not a function.")

    def laid_out(self, layout: MatrixLayout | None) -> Dataset:
        """As a frame of the layout's columns."""
        return self.reduce() if layout is None else Frame(layout.frame(self.values))

    def layout(self, labels: Sequence[Any]) -> MatrixLayout:
        """Where some of the columns are."""
        labels = list(dict.fromkeys(labels))
        return MatrixLayout(len(self.columns), labels, locate(self.columns, labels))


class MatrixLayout(NamedTuple):
    """The names and positions of some columns in matrices of one width."""

    width: int
    labels: list[Any]
    positions: list[int]

    def frame(self, values: Any) -> pd.DataFrame:
        """Those columns of a matrix, as a pandas frame of sparse zeros and ones."""
        if values.shape[1:] != (self.width,):
            raise ValueError(
                f"The matrix has shape {values.shape}, but the fit saw {self.width:,} columns. "
                "Build it with the same vocabulary."
            )
        columns = where_present(values)[:, self.positions].astype(np.int8)
        index = pd.RangeIndex(values.shape[0])
        return pd.DataFrame.sparse.from_spmatrix(columns, index, index_of(self.labels))


def _open(matrix: Matrix, call: Call) -> Source:
    target, options, conditioning = call.target, call.options, call.conditioning
    index = matrix.index
    chosen = None if call.features is None else read_features(call.features)
    plan = Plan.of_targets(index, replace(call, needs=replace(call.needs, copies_later=True)))
    columns = [c for v in [*plan.targets, *plan.row_columns] for c in columns_of(v)]
    given = [column for column in columns if isinstance(column, Given)]
    options.check_columns(matrix.columns, [v.name for v in given])
    named = [c for v in [*plan.targets, *conditioning] for c in columns_of(v) if c not in given]
    if plan.amount and any(column in named for column in columns_of(plan.amount)):
        raise TypeError("With a sparse matrix, pdcat.amount takes values, not column labels.")
    if is_every(target) or named or any(isinstance(f, Joint) for f in chosen or []):
        # Joints, and columns of the matrix as targets, are the frame reader's work.
        labels = matrix.columns.tolist()
        if chosen is not None and (target is EachOther or not is_every(target)):
            labels = [c for v in [*chosen, *named] for c in columns_of(v)]
            labels += [
                c
                for names in options.labels(matrix.columns).values()
                for c in names
                if c in matrix.columns
            ]
        frame = matrix.layout(labels).frame(matrix.values).set_axis(index)
        return Frame(frame).open(call)

    base, rows = read_piece(pd.DataFrame(index=index), plan)
    assert isinstance(base.counter, CodedRows)
    positions, names = np.arange(len(matrix.columns)), matrix.columns
    if chosen is not None:
        check_features(chosen)
        positions = np.array(locate(matrix.columns, chosen))
        names = names[positions]
    elif excluded := options.excluded(matrix.columns):
        positions = np.delete(positions, locate(matrix.columns, excluded))
        names = names[positions]
        check_features(names[:1].tolist())
    first = len(base.sizes)
    presence = Presence(where_present(matrix.values), np.append(np.full(first, -1), positions))
    presence = presence if rows.positions is None else presence.take(rows.positions)
    sizes = np.append(base.sizes, np.full(len(positions), 2)).astype(int)
    return replace(
        base,
        counter=replace(base.counter, sizes=sizes, presence=presence),
        feature_names=names.rename("feature"),
        codebook=lambda v: _codebook(base, names, v),
        sizes=sizes,
        missing=np.append(base.missing, np.full(len(positions), -1)).astype(int),
        copies=list,
        identifiers=np.zeros(len(sizes), bool),
        sparse=np.arange(len(sizes)) >= first,
        by_default=np.full(len(sizes), chosen is None),
        features=first + np.arange(len(positions)),
    )


def _with_values(matrix: Matrix, options: Options) -> Options:
    """Take weights, strata and clusters out of the matrix, before it is read as zeros and ones."""
    for name in ROW_OPTIONS:
        if (label := getattr(options, name)) is not None and is_label(label):
            column = matrix.values.tocsc()[:, locate(matrix.columns, [label])].toarray()[:, 0]
            exclude = [*options.excluded(matrix.columns), label]
            options = replace(options, exclude=exclude, **{name: column})
    return options


def _codebook(targets: Source, names: pd.Index, variable: int) -> AnyCodebook:
    first = len(targets.sizes)
    if variable < first:
        return targets.codebook(variable)
    return presence_codebook(names[variable - first :][:1].tolist()[0])
