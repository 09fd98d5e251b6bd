"""Open a table that is too large to hold. Its partitions are read as pandas frames, in passes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from pdcat._findings.catalogue import Finding, Kind
from pdcat._findings.log import record
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array, code_type, combine, compact, split
from pdcat._levels.joint import Joint
from pdcat._levels.pooling import pooled, thinned
from pdcat._levels.value_counts import FirstValues, ValueCounts
from pdcat._levels.values import UnhashableCellsError, factorize
from pdcat._sources.amounts import Extent
from pdcat._sources.design import UnitLabels
from pdcat._sources.early import EarlyTables, KnownTables, are_few
from pdcat._sources.folds import RowRange
from pdcat._sources.frame import (
    UsedRows,
    amount_codebook,
    assemble,
    check_some_rows,
    column_codebook,
    first_values_of_targets,
    joint_codebook,
    presence_codebook,
    read_columns,
    reads_as_presence,
    uneven_weights,
    with_family,
    with_ticks,
)
from pdcat._sources.kernel import CodedRows
from pdcat._sources.presence import holds_values
from pdcat._sources.repeats import copied_rows
from pdcat._sources.request import Column, Plan, columns_of, name_of
from pdcat._sources.row_checks import RowChecks
from pdcat._sources.source import Context, Folds, Recoding, Request, Source, Sums, added
from pdcat._stats.sampling import Design
from pdcat._stats.tally import Cells, Tally

FAN_IN = 4  # results that are pooled at once

Result = TypeVar("Result")
_Combinations = tuple[Array, Array]  # those of a joint, and the rows of each
_Packed = tuple[Array, Tally]  # cells as they travel, with one key each


class Partitions(Protocol):
    """All that a back end for a large table has to do."""

    def reduce(
        self,
        columns: Sequence[Column],
        read: Callable[[pd.DataFrame, int], Result],
        pool: Callable[..., Result],
    ) -> Result:
        """Read some columns of every partition, and pool the results in order.

        `read` also gets the partition's number. Numbers rise from 0, not always by one.
        """


def open_partitions(partitions: Partitions, plan: Plan) -> Source:
    """Find the levels in one pass, and the combinations of any joints in a second."""
    found = partitions.reduce(plan.all_columns, partial(_read_first, plan), _pool_first)
    required, plan = plan.required, with_ticks(plan, found.first_values)
    if plan.required != required:  # the rows that were left out are a tick box's first class
        found = partitions.reduce(plan.all_columns, partial(_read_first, plan), _pool_first)
    stops = list(accumulate(found.rows.values()))
    check_some_rows(stops[-1], plan)
    asked = plan.variables
    plan = plan.without([column for column, counts in found.value_counts.items() if counts is None])
    plan = with_family(plan, found.extent)
    books = {c: column_codebook(own, c, plan) for c, own in found.value_counts.items() if own}
    books |= {column: presence_codebook(column) for column in found.sparse}
    books = found.checks.applied(books, plan)
    record(
        map(Kind.SPARSE_VALUES, [name_of(column) for column, lost in found.sparse.items() if lost])
    )
    record(uneven_weights(stops[-1], found.moments, plan.options))
    record(found.copied)

    codebooks = _codebooks(partitions, plan, books)
    design = None if found.units is None else found.units.design(unit=len(codebooks))
    number = {variable: i for i, variable in enumerate(plan.variables)}
    early = found.early.renumbered({i: number[v] for i, v in enumerate(asked) if v in number})
    row_ranges = {
        partition: RowRange(stop - rows, stop, stops[-1])
        for (partition, rows), stop in zip(found.rows.items(), stops, strict=True)
    }

    def counter(sizes: Array) -> _PartitionCounter:
        encoder = _Encoder(plan, codebooks, sizes, found.moments, row_ranges, found.units, design)
        return _PartitionCounter(partitions, encoder, early)

    return assemble(plan, codebooks, counter, design, unlabelled=found.unlabelled)


class _FirstPass(NamedTuple):
    """What the pass that finds the levels learns of some partitions."""

    rows: dict[int, int]  # those that count, by partition
    unlabelled: bool  # others were left out for want of a target
    moments: Array
    value_counts: dict[Column, ValueCounts | None]  # None for a column that cannot be read
    sparse: dict[Column, bool]  # whether reading each as present or absent loses its values
    first_values: dict[Column, FirstValues]
    checks: RowChecks
    early: EarlyTables
    units: UnitLabels | None
    copied: list[Finding]  # of the first partition
    extent: Extent | None  # of a target that is a number


def _used_rows(partition: pd.DataFrame, columns: Sequence[Column], plan: Plan) -> UsedRows:
    return UsedRows.among(read_columns(partition, columns), len(partition), plan)


def _read_first(plan: Plan, partition: pd.DataFrame, number: int) -> _FirstPass:
    rows = _used_rows(partition, plan.all_columns, plan)
    variables = {variable: i for i, variable in enumerate(plan.variables)}
    value_counts: dict[Column, ValueCounts | None] = {}
    sparse, coded = {}, {}
    for column in plan.columns:
        if reads_as_presence(rows.series[column], column, plan):
            sparse[column] = holds_values(rows.series[column])
            continue
        try:
            counts, places = rows.value_counts(column, plan)
        except UnhashableCellsError:
            if column not in plan.optional:
                raise
            value_counts[column] = None
            continue
        value_counts[column] = thinned(counts)
        if column in variables and are_few(counts.values):
            values = counts.values
            if places is None:
                places, values = factorize(rows.column(column), column)
            coded[variables[column]] = places.astype(code_type(len(values)), copy=False), values
    return _FirstPass(
        {number: rows.length},
        rows.unlabelled,
        rows.weights.moments(),
        value_counts,
        sparse,
        first_values_of_targets(rows.series, plan),
        RowChecks.of(rows.series, plan, is_first=not number),
        EarlyTables.count(plan, coded, rows.weights),
        rows.units(plan)[0] if plan.has_design else None,
        copied_rows(partition, ()) if plan.options.watches_for_copies and not number else [],
        rows.extent(plan),
    )


def _pool_first(*parts: _FirstPass) -> _FirstPass:
    value_counts: dict[Column, ValueCounts | None] = {}
    for column in parts[0].value_counts:
        own = [counts for part in parts if (counts := part.value_counts[column]) is not None]
        value_counts[column] = pooled(own) if len(own) == len(parts) else None
    units = [part.units for part in parts if part.units is not None]
    return _FirstPass(
        {number: rows for part in parts for number, rows in part.rows.items()},
        any(part.unlabelled for part in parts),
        np.sum([part.moments for part in parts], axis=0),
        value_counts,
        {c: any(part.sparse[c] for part in parts) for c in parts[0].sparse},
        {
            c: FirstValues.pooled(*(part.first_values[c] for part in parts))
            for c in parts[0].first_values
        },
        RowChecks.pooled([part.checks for part in parts]),
        EarlyTables.pooled([part.early for part in parts]),
        UnitLabels.pooled(units) if units else None,
        parts[0].copied,
        parts[0].extent and Extent.pooled([part.extent for part in parts if part.extent]),
    )


def _columns_for(variables: Sequence[Column | Joint], plan: Plan) -> list[Column]:
    """The columns of some variables, and those that say which rows count."""
    weighting = [] if plan.weighting is None else [plan.weighting]
    own = [column for variable in variables for column in columns_of(variable)]
    return list(dict.fromkeys([*own, *plan.required, *weighting]))


def _codebooks(
    partitions: Partitions, plan: Plan, books: Mapping[Column, Codebook]
) -> list[AnyCodebook]:
    """The codebook of every variable, given those of the columns."""
    codebook_of: dict[Any, AnyCodebook] = dict(books)
    if plan.amount is not None:
        codebook_of[plan.amount] = amount_codebook(plan)
    if joints := [variable for variable in plan.variables if isinstance(variable, Joint)]:
        read = partial(_combinations, plan, books, joints)
        found = partitions.reduce(_columns_for(joints, plan), read, _pool_combinations)
        for joint, combinations in zip(joints, found, strict=True):
            codebook_of[joint] = joint_codebook(joint, books, *combinations, plan)
    return [codebook_of[variable] for variable in plan.variables]


def _combinations(
    plan: Plan,
    books: Mapping[Column, Codebook],
    joints: Sequence[Joint],
    partition: pd.DataFrame,
    _: int,
) -> list[_Combinations]:
    rows = _used_rows(partition, _columns_for(joints, plan), plan)
    return [rows.combinations([books[c].encode(rows.column) for c in j.columns]) for j in joints]


def _pool_combinations(*found: list[_Combinations]) -> list[_Combinations]:
    pooled_combinations = []
    for parts in zip(*found, strict=True):
        combinations, rows = map(np.concatenate, zip(*parts, strict=True))
        distinct, places = combine(list(combinations.T))
        pooled_combinations.append((distinct, np.bincount(places, rows)))
    return pooled_combinations


class _Pass(NamedTuple):
    folds: Folds | None
    variables: list[int]  # those to encode
    columns: list[Column]  # those to read


@dataclass(frozen=True, eq=False)
class _Encoder:
    """All that a worker needs to turn a partition into coded rows."""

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
        columns = _columns_for(variables, plan) if folds is None else plan.all_columns
        return _Pass(folds, sorted(needed), columns)

    def _coded(self, over: _Pass, partition: pd.DataFrame, number: int) -> CodedRows:
        folds, variables, columns = over
        rows, row_range = _used_rows(partition, columns, self.plan), self.row_ranges.get(number)
        if folds is not None and (
            row_range is None or row_range.stop - row_range.start != rows.length
        ):
            raise _changed("The number of rows")
        sparse = {v: self.plan.variables[v] for v in variables if self._is_sparse(v)}
        return CodedRows(
            rows.length,
            {v: self._encode(v, rows) for v in variables if v not in sparse},
            self.sizes,
            rows.scaled(self.plan, self.moments),
            rows.presence(sparse, len(self.sizes)),
            row_range,
            self.design,
        )

    def add_up(
        self, over: _Pass, request: Request, partition: pd.DataFrame, number: int
    ) -> list[Sums]:
        """Answer a request on one partition."""
        return self._coded(over, partition, number).add_up(request, over.folds)

    def count(
        self,
        over: _Pass,
        features: Array,
        contexts: Sequence[Context],
        partition: pd.DataFrame,
        number: int,
    ) -> list[_Packed]:
        """Count one partition."""
        coded, folds = self._coded(over, partition, number), over.folds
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
        book = self.codebooks[number] if number < len(self.codebooks) else None
        return isinstance(book, Codebook) and book.presence

    def _encode(self, number: int, rows: UsedRows) -> Array:
        if self.units is not None and number == len(self.codebooks):
            labels = self.plan.strata, self.plan.clusters
            name = name_of(labels[self.plan.clusters is not None])
            codes = self.units.encode(*(None if c is None else rows.column(c) for c in labels))
        elif self.plan.variables[number] is self.plan.amount:
            return np.zeros(rows.length, np.int8)
        else:
            book, variable = self.codebooks[number], self.plan.variables[number]
            name, is_joint = book.name, isinstance(variable, Joint)
            codes = book.encode(rows.column if is_joint else lambda _: rows.column(variable))
        if codes.min(initial=0) < 0:
            raise _changed(repr(name))
        return codes

    def starts(self, features: Array) -> Array:
        """Where each feature's levels start, when the tables are stacked."""
        return np.cumsum(self.sizes[features]) - self.sizes[features]


def _changed(what: str) -> ValueError:
    return ValueError(
        f"{what} changed between two passes over the Dask frame. "
        "Call .persist() on it, or write it to Parquet, first."
    )


@dataclass(frozen=True, eq=False)
class _PartitionCounter:
    partitions: Partitions
    encoder: _Encoder
    early: EarlyTables

    @cached_property
    def _known(self) -> KnownTables:
        total, squares = self.encoder.moments
        return self.early.coded(self.encoder.codebooks, self.encoder.sizes, total / squares)

    def recoded(self, recoding: Recoding, sizes: Array) -> _PartitionCounter:
        books = list(self.encoder.codebooks)
        for variable, (book, _) in recoding.items():
            books[variable] = book
        return replace(self, encoder=replace(self.encoder, codebooks=books, sizes=sizes))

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
        return self.partitions.reduce(over.columns, read, _pool_sums)

    def _count_in_a_pass(
        self, features: Array, contexts: Sequence[Context], folds: Folds | None
    ) -> Iterator[Cells]:
        needed = {*features.tolist(), *(v for context in contexts for v in context.variables)}
        over = self.encoder.pass_over(needed, folds)
        read = partial(self.encoder.count, over, features, contexts)
        counted = self.partitions.reduce(over.columns, read, _pool_counts)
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
        distinct, places = compact(keys, int(keys.max(initial=0)) + 1)
        pooled_counts.append((distinct, tally.sum_by(places, len(distinct))))
    return pooled_counts
