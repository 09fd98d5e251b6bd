"""Open a Dask frame as a source. Partitions are read as pandas frames; only counts come back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd

from pdcat._levels.census import Census, Glance
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array, combine, compact, split
from pdcat._levels.doubts import warn_of_doubts
from pdcat._levels.joint import Joint
from pdcat._levels.pooling import pooled, thinned
from pdcat._levels.values import UnhashableCellsError
from pdcat._sources.design import Design, Roll
from pdcat._sources.frame import (
    UsedRows,
    assemble,
    check_some_rows,
    glance_at_targets,
    joint_codebook,
    read_census,
    warn_of_uneven_weights,
    with_ticks,
)
from pdcat._sources.kernel import CodedRows
from pdcat._sources.repeats import copied_share, warn_of_copies
from pdcat._sources.request import Column, Given, Plan, name_of
from pdcat._sources.source import Cells, Context, Folds, Recoding, Source, sum_by

FAN_IN = 4

_Packed = tuple[Array, Array]  # cells as they travel: one key each, and their layers


def open_partitions(frame: Any, plan: Plan) -> Source:
    """Find the levels in one pass, and the combinations of any joints in a second."""
    columns = [*plan.columns, *plan.row_columns]
    needed = dict.fromkeys(
        column.key if isinstance(column, Given) else column for column in columns
    )
    # Fixed once, so that every pass sees the same partitions and deals the same folds.
    partitions = frame[list(needed)].to_delayed()
    stock = _reduce(partitions, partial(_take_stock, plan), _pool_stock)
    required, plan = plan.required, with_ticks(plan, stock.glances)
    if plan.required != required:  # the rows that were left out are a tick box's first class
        stock = _reduce(partitions, partial(_take_stock, plan), _pool_stock)
    check_some_rows(stock.rows, plan)
    censuses = {column: census for column, census in stock.censuses.items() if census is not None}
    plan = plan.without([column for column in plan.columns if column not in censuses])
    read = {column: read_census(census, column, plan) for column, census in censuses.items()}
    books = {column: book for column, (book, _) in read.items()}
    warn_of_doubts([doubt for _, doubt in read.values()])
    warn_of_copies(stock.copied)
    warn_of_uneven_weights(stock.rows, stock.moments, plan.options)

    codebook_of: dict[Any, AnyCodebook] = dict(books)
    if joints := [variable for variable in plan.variables if isinstance(variable, Joint)]:
        found = _reduce(partitions, partial(_combinations, plan, books, joints), _pool_combinations)
        for joint, combinations in zip(joints, found, strict=True):
            codebook_of[joint] = joint_codebook(joint, books, combinations, plan)
    codebooks = [codebook_of[variable] for variable in plan.variables]
    design = None if stock.roll is None else stock.roll.design(unit=len(codebooks))

    def counter(sizes: Array) -> _PartitionCounter:
        encoder = _Encoder(plan, codebooks, sizes, stock.moments, stock.roll, design)
        return _PartitionCounter(partitions, encoder)

    return assemble(plan, codebooks, counter, design)


def _reduce(
    partitions: Sequence[Any], read: Callable[[pd.DataFrame, int], Any], pool: Callable[..., Any]
) -> Any:
    """Read every partition with its number, and pool the results in a tree."""
    shipped = dask.delayed(_Job(read), traverse=False)  # one copy in the graph for all the tasks
    results = [dask.delayed(_read)(shipped, part, i) for i, part in enumerate(partitions)]
    while len(results) > 1:
        starts = range(0, len(results), FAN_IN)
        results = [dask.delayed(pool)(*results[start : start + FAN_IN]) for start in starts]
    return results[0].compute()


class _Job:
    """Holds a function so that Dask ships it as data."""

    def __init__(self, read: Callable[[pd.DataFrame, int], Any]):
        self.read = read


def _read(job: _Job, partition: pd.DataFrame, number: int) -> Any:
    return job.read(partition, number)


class _Stock(NamedTuple):
    rows: int
    moments: Array
    censuses: dict[Column, Census | None]  # None for a column that cannot be read
    glances: dict[Column, Glance]
    roll: Roll | None
    copied: float  # the share of copied rows in the first partition


def _take_stock(plan: Plan, partition: pd.DataFrame, number: int) -> _Stock:
    rows = UsedRows.of(partition, plan)
    censuses: dict[Column, Census | None] = {}
    for column in plan.columns:
        try:
            censuses[column] = thinned(rows.census(column, plan)[0])
        except UnhashableCellsError:
            if column not in plan.optional:
                raise
            censuses[column] = None
    roll = rows.roll(plan)[0] if plan.has_design else None
    copied = copied_share(partition, ()) if plan.options.watches_for_copies and not number else 0
    glances = glance_at_targets(rows.series, plan)
    return _Stock(rows.length, rows.weights.moments(), censuses, glances, roll, copied)


def _pool_stock(*stocks: _Stock) -> _Stock:
    censuses: dict[Column, Census | None] = {}
    for column in stocks[0].censuses:
        parts = [census for stock in stocks if (census := stock.censuses[column]) is not None]
        censuses[column] = pooled(parts) if len(parts) == len(stocks) else None
    moments = np.sum([stock.moments for stock in stocks], axis=0)
    glances = {c: Glance.pooled(*(stock.glances[c] for stock in stocks)) for c in stocks[0].glances}
    rolls = [stock.roll for stock in stocks if stock.roll is not None]
    roll = Roll.pooled(rolls) if rolls else None
    rows = sum(stock.rows for stock in stocks)
    return _Stock(rows, moments, censuses, glances, roll, stocks[0].copied)


def _combinations(
    plan: Plan,
    books: Mapping[Column, Codebook],
    joints: Sequence[Joint],
    partition: pd.DataFrame,
    _: int,
) -> list[Array]:
    rows = UsedRows.of(partition, plan)
    return [combine([books[c].encode(rows.column) for c in joint.columns])[0] for joint in joints]


def _pool_combinations(*found: list[Array]) -> list[Array]:
    return [combine(list(np.vstack(parts).T))[0] for parts in zip(*found, strict=True)]


@dataclass(frozen=True, eq=False)
class _Encoder:
    """All that a worker needs to turn a partition into coded rows."""

    plan: Plan
    codebooks: Sequence[AnyCodebook]
    sizes: Array
    moments: Array
    roll: Roll | None
    design: Design | None

    def count(
        self,
        features: Array,
        contexts: Sequence[Context],
        folds: Folds | None,
        partition: pd.DataFrame,
        number: int,
    ) -> list[_Packed]:
        rows = UsedRows.of(partition, self.plan)
        needed = {*features.tolist(), *(c.target for c in contexts if c.target is not None)}
        needed |= {variable for context in contexts for variable, _ in context.path}
        if folds is not None and self.design is not None and self.design.clustered:
            needed.add(self.design.unit)
        columns = {variable: self._encode(variable, rows) for variable in needed}
        coded = CodedRows(rows.length, columns, self.sizes, rows.weights.scaled(self.moments))
        coded = replace(coded, partition=number, design=self.design)
        counted = coded.count(features, contexts, folds)
        starts = self.starts(features)
        return [
            (
                (starts[cells.table] + cells.row) * context.width(self.sizes) + cells.column,
                cells.layers,
            )
            for context, cells in zip(contexts, counted, strict=True)
        ]

    def _encode(self, number: int, rows: UsedRows) -> Array:
        if self.roll is not None and number == len(self.codebooks):
            labels = self.plan.strata, self.plan.clusters
            name = name_of(labels[self.plan.clusters is not None])
            codes = self.roll.encode(*(None if c is None else rows.column(c) for c in labels))
        else:
            book, variable = self.codebooks[number], self.plan.variables[number]
            name, is_joint = book.name, isinstance(variable, Joint)
            codes = book.encode(rows.column if is_joint else lambda _: rows.column(variable))
        if codes.min(initial=0) < 0:
            raise ValueError(
                f"{name!r} changed between two passes over the Dask frame. "
                "Call .persist() on it, or write it to Parquet, first."
            )
        return codes

    def starts(self, features: Array) -> Array:
        """Where each feature's levels start, when the tables are stacked."""
        return np.cumsum(self.sizes[features]) - self.sizes[features]


@dataclass(frozen=True, eq=False)
class _PartitionCounter:
    partitions: Sequence[Any]
    encoder: _Encoder

    def recoded(self, recoding: Recoding, sizes: Array) -> _PartitionCounter:
        books = list(self.encoder.codebooks)
        for variable, (book, _) in recoding.items():
            books[variable] = book
        return replace(self, encoder=replace(self.encoder, codebooks=books, sizes=sizes))

    def count(
        self, features: Array, contexts: Sequence[Context], folds: Folds | None
    ) -> Iterator[Cells]:
        design = self.encoder.design
        if folds is not None and design is not None and design.clustered:
            design.deal(folds.count, folds.seed)  # once, here, and not on every worker
        read = partial(self.encoder.count, features, contexts, folds)
        counted = _reduce(self.partitions, read, _pool_counts)
        starts = self.encoder.starts(features)
        for context, (keys, layers) in zip(contexts, counted, strict=True):
            line, column = split(keys, context.width(self.encoder.sizes))
            table = starts.searchsorted(np.asarray(line), side="right") - 1
            yield Cells(layers, table, line - starts[table], column)


def _pool_counts(*counted: list[_Packed]) -> list[_Packed]:
    pooled_counts = []
    for parts in zip(*counted, strict=True):
        keys, layers = (np.concatenate(field, axis=-1) for field in zip(*parts, strict=True))
        distinct, places = compact(keys, int(keys.max(initial=0)) + 1)
        pooled_counts.append((distinct, sum_by(places, layers, len(distinct))))
    return pooled_counts
