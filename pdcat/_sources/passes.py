"""Encode the pieces of a table by its codebooks, and count them in passes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from pdcat._levels.codebook import AnyCodebook, Codebook, JointCodebook
from pdcat._levels.codes import Array, compact, split
from pdcat._levels.joint import Joint
from pdcat._sources.early import EarlyTables, KnownTables
from pdcat._sources.folds import RowRange
from pdcat._sources.kernel import CodedRows
from pdcat._sources.request import Column, Plan, columns_of, name_of
from pdcat._sources.rows import UsedRows
from pdcat._sources.source import Context, Folds, Recoding, Request, Sums, added
from pdcat._sources.units import UnitLabels
from pdcat._stats.sampling import Design
from pdcat._stats.tally import Cells, Tally
from pdcat._threads import in_threads

FAN_IN = 4  # results that are pooled at once

Result = TypeVar("Result")
_Packed = tuple[Array, Tally]  # cells as they travel, with one key each


class Pieces(Protocol):
    """A table as pandas frames: all that reading and counting ask of a back end."""

    def reduce(
        self,
        columns: Sequence[Column],
        read: Callable[[pd.DataFrame, int], Result],
        pool: Callable[..., Result],
    ) -> Result:
        """Read some columns of every piece, and pool the results in order.

        `read` also gets the piece's number. Numbers rise from 0, not always by one.
        """

    def only_piece(self, columns: Sequence[Column]) -> pd.DataFrame | None:
        """All the rows of some columns, if they are small enough to keep between passes."""


def below_header(piece: pd.DataFrame, number: int, plan: Plan) -> pd.DataFrame:
    """A piece without any header rows, which only the first can have."""
    return piece.iloc[plan.header_rows :] if plan.header_rows and not number else piece


def columns_for(variables: Sequence[Column | Joint], plan: Plan) -> list[Column]:
    """The columns of some variables, and those that say which rows count."""
    weighting = [] if plan.weighting is None else [plan.weighting]
    own = [column for variable in variables for column in columns_of(variable)]
    return list(dict.fromkeys([*own, *plan.required, *weighting]))


class _Pass(NamedTuple):
    folds: Folds | None
    variables: list[int]  # those to encode
    columns: list[Column]  # those to read


@dataclass(frozen=True, eq=False)
class Encoder:
    """All that a worker needs to turn a piece into coded rows."""

    plan: Plan
    codebooks: Sequence[AnyCodebook]
    sizes: Array
    moments: Array
    row_ranges: Mapping[int, RowRange]
    units: UnitLabels | None
    design: Design | None

    def pass_over(self, needed: set[int], folds: Folds | None) -> _Pass:
        """Work out what a pass has to read, to count some variables."""
        plan, design = self.plan, self.design
        if folds is not None and design is not None and design.clustered:
            design.deal(folds.count, folds.seed)  # once, here, and not on every worker
            needed.add(design.unit)
        variables = [variable for v, variable in enumerate(plan.variables) if v in needed]
        variables += plan.row_columns if design is not None and design.unit in needed else []
        # Dask may cut and order the rows otherwise for other columns, which would move the folds.
        columns = columns_for(variables, plan) if folds is None else plan.all_columns
        return _Pass(folds, sorted(needed), columns)

    def _coded(self, over: _Pass, piece: pd.DataFrame, number: int) -> CodedRows:
        folds, variables, columns = over
        rows = UsedRows.of(below_header(piece, number, self.plan), columns, self.plan)
        row_range = self.row_ranges.get(number)
        if folds is not None and (
            row_range is None or row_range.stop - row_range.start != rows.length
        ):
            raise _changed("The number of rows")
        coded = self.coded(rows, variables, row_range)
        for variable, codes in coded.columns.items():
            if codes.min(initial=0) < 0:
                raise _changed(
                    repr(name_of([*self.plan.variables, *self.plan.row_columns[-1:]][variable]))
                )
        return coded

    def coded(
        self,
        rows: UsedRows,
        variables: Sequence[int],
        row_range: RowRange | None,
        *,
        threaded: bool = False,
    ) -> CodedRows:
        """Some variables of the rows of one piece."""
        sparse = {v: self.plan.variables[v] for v in variables if self._is_sparse(v)}
        dense = [v for v in variables if v not in sparse]
        codes = in_threads(partial(self._encode, rows=rows), dense, rows.length * threaded)
        return CodedRows(
            rows.length,
            dict(zip(dense, codes, strict=True)),
            self.sizes,
            rows.scaled(self.plan, self.moments),
            rows.presence(sparse, len(self.sizes)),
            row_range,
            self.design,
        )

    def add_up(self, over: _Pass, request: Request, piece: pd.DataFrame, number: int) -> list[Sums]:
        """Answer a request on one piece."""
        return self._coded(over, piece, number).add_up(request, over.folds)

    def count(
        self,
        over: _Pass,
        features: Array,
        contexts: Sequence[Context],
        piece: pd.DataFrame,
        number: int,
    ) -> list[_Packed]:
        """Count one piece."""
        coded, folds = self._coded(over, piece, number), over.folds
        if not coded.length:
            return [(np.zeros(0, np.intp), Tally(mass=np.zeros(0)))] * len(contexts)
        starts = self.starts(features)
        return [
            (
                (starts[cells.table] + cells.row) * context.width(self.sizes) + cells.column,
                cells.tally,
            )
            for context, cells in zip(contexts, coded.count(features, contexts, folds), strict=True)
        ]

    def _is_sparse(self, number: int) -> bool:
        codebook = self.codebooks[number] if number < len(self.codebooks) else None
        return isinstance(codebook, Codebook) and codebook.presence

    def _encode(self, number: int, rows: UsedRows) -> Array:
        if self.units is not None and number == len(self.codebooks):
            labels = self.plan.strata, self.plan.clusters
            return self.units.encode(*(None if c is None else rows.column(c) for c in labels))
        variable, codebook = self.plan.variables[number], self.codebooks[number]
        if variable is self.plan.amount:
            return np.zeros(rows.length, np.int8)
        codes = list(map(rows.encode, columns_of(variable), codebook.parts))
        return codebook.join(codes) if isinstance(codebook, JointCodebook) else codes[0]

    def starts(self, features: Array) -> Array:
        """Where each feature's levels start, when the tables are stacked."""
        return np.cumsum(self.sizes[features]) - self.sizes[features]


def _changed(what: str) -> ValueError:
    return ValueError(
        f"{what} changed between two passes over the Dask frame. "
        "Call .persist() on it, or write it to Parquet, first."
    )


@dataclass(frozen=True, eq=False)
class PassCounter:
    pieces: Pieces
    encoder: Encoder
    early: EarlyTables

    @cached_property
    def _known(self) -> KnownTables:
        total, squares = self.encoder.moments
        return self.early.coded(self.encoder.codebooks, self.encoder.sizes, total / squares)

    def recoded(self, recoding: Recoding, sizes: Array) -> PassCounter:
        codebooks = list(self.encoder.codebooks)
        for variable, (codebook, _) in recoding.items():
            codebooks[variable] = codebook
        return replace(self, encoder=replace(self.encoder, codebooks=codebooks, sizes=sizes))

    def count(
        self, features: Array, contexts: Sequence[Context], folds: Folds | None
    ) -> Iterator[Cells]:
        known = self._known
        is_served = folds is None and all(known.serving(c) is not None for c in contexts)
        if not is_served or len(np.unique(features)) < len(features):
            yield from self._count_in_a_pass(features, contexts, folds)
            return
        others = np.flatnonzero(~known.has[features])
        counted = self._count_in_a_pass(features[others], contexts, None)
        for context in contexts:
            parts = [known.count(features, context)]
            if len(others):
                parts.append(replace(cells := next(counted), table=others[cells.table]))
            yield Cells.concatenate(parts)

    def add_up(self, request: Request, folds: Folds | None) -> list[Sums]:
        needed = {*request.variables, request.target}
        if (design := self.encoder.design) and request.by_unit:
            needed.add(design.unit)
        over = self.encoder.pass_over(needed, folds)
        read = partial(self.encoder.add_up, over, request)
        return self.pieces.reduce(over.columns, read, _pool_sums)

    def _count_in_a_pass(
        self, features: Array, contexts: Sequence[Context], folds: Folds | None
    ) -> Iterator[Cells]:
        needed = {*features.tolist(), *(v for context in contexts for v in context.variables)}
        over = self.encoder.pass_over(needed, folds)
        read = partial(self.encoder.count, over, features, contexts)
        counted = self.pieces.reduce(over.columns, read, _pool_counts)
        starts = self.encoder.starts(features)
        for context, (keys, tally) in zip(contexts, counted, strict=True):
            line, column = split(keys, context.width(self.encoder.sizes))
            table = starts.searchsorted(np.asarray(line), side="right") - 1
            yield Cells(tally, table, line - starts[table], column)


def _pool_sums(*parts: list[Sums]) -> list[Sums]:
    return [added(fold) for fold in zip(*parts, strict=True)]


def _pool_counts(*counted: list[_Packed]) -> list[_Packed]:
    pooled_counts = []
    for every in zip(*counted, strict=True):
        parts = [part for part in every if len(part[0])] or every[:1]
        keys = np.concatenate([own for own, _ in parts])
        tally = Tally.join(np.concatenate, [own for _, own in parts])
        distinct, positions = compact(keys, int(keys.max(initial=0)) + 1)
        pooled_counts.append((distinct, tally.sum_by(positions, len(distinct))))
    return pooled_counts
