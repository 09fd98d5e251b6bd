"""The one reader: from the pieces of a table to a source that can be counted.

A first pass finds the rows that count and the values of each column, and those decide the
codebooks. A table of one piece is then encoded once and kept. Any other is read again in each pass.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdcat._errors import NoRowsError
from pdcat._findings.catalogue import Finding, Kind
from pdcat._findings.log import record
from pdcat._levels.codebook import AnyCodebook, Codebook, JointCodebook
from pdcat._levels.codes import Array, combine
from pdcat._levels.joint import Joint
from pdcat._levels.marks import Marks
from pdcat._levels.value_counts import FirstValues, ValueCounts, pooled, thinned
from pdcat._levels.values import BOOLEANS, UnhashableCellsError, factorize, index_of
from pdcat._sources.amount_rows import Extent
from pdcat._sources.decisions import (
    code_columns,
    column_codebooks,
    with_family,
    with_settled_target,
)
from pdcat._sources.early import EarlyTables, are_few
from pdcat._sources.folds import RowRange
from pdcat._sources.passes import Encoder, PassCounter, Pieces, below_header, columns_for
from pdcat._sources.presence import holds_values
from pdcat._sources.request import Column, Plan, columns_of, name_of
from pdcat._sources.row_checks import RowChecks, copied_rows, header_rows
from pdcat._sources.rows import UsedRows, first_values_of_targets, reads_as_presence
from pdcat._sources.source import Counter, Source
from pdcat._sources.units import UnitLabels
from pdcat._stats.families import CLASSES
from pdcat._threads import in_threads

LEAST_EFFECTIVE_SHARE = 1 / 20

_Codebooks = Mapping[Column, Codebook]
_Combinations = tuple[Array, Array]  # those of a joint, and the rows of each


def read_table(pieces: Pieces, plan: Plan) -> Source:
    """Get ready to count the variables of a plan."""
    if (piece := pieces.only_piece(plan.all_columns)) is not None:
        return read_piece(piece, plan)[0]
    return _read(_InPasses(pieces), plan)


def read_piece(piece: pd.DataFrame, plan: Plan) -> tuple[Source, UsedRows]:
    """The same of a table in one piece. Also returns the rows that count."""
    source = _read(whole := _Whole(piece), plan)
    if plan.watches_for_copies and plan.needs.copies_later:
        source = replace(source, copies=partial(copied_rows, piece, plan.excluded))
    elif plan.watches_for_copies:
        record(copied_rows(piece, plan.excluded))
    return source, whole.rows


def _read(table: _Whole | _InPasses, plan: Plan) -> Source:
    found = table.first_pass(plan)
    plan = replace(plan, header_rows=found.header_rows)
    if (settled := with_settled_target(plan, found.first_values, found.value_counts)) is not plan:
        if (
            settled.required != plan.required
            or settled.targets != plan.targets
            or settled.more_gaps
        ):
            found = table.first_pass(settled)  # other rows count, or they count otherwise
        plan = settled
    rows = sum(found.rows.values())
    _check_some_rows(rows, plan)
    record([*found.copies, *_uneven_weights(rows, found.moments, plan)])
    record(Kind.SPARSE_VALUES(name_of(column)) for column, lost in found.sparse.items() if lost)

    plan, codebooks = column_codebooks(with_family(plan, found.extent), found.value_counts)
    codebooks |= {column: presence_codebook(name_of(column)) for column in found.sparse}

    def source_of(plan: Plan, codebooks: _Codebooks) -> Source:
        encoder = _encoder(table, found, plan, codebooks)
        return _source(encoder, table.counter(encoder, found), found)

    codebooks |= code_columns(plan, codebooks, found.value_counts, source_of)
    return source_of(plan, found.checks.applied(codebooks, plan))


class _Whole:
    """A table of one piece, whose rows are kept."""

    rows: UsedRows

    def __init__(self, piece: pd.DataFrame):
        self._piece = piece

    def first_pass(self, plan: Plan) -> _FirstPass:
        self.rows, found = _FirstPass.of(self._piece, plan, 0, threaded=True)
        return found

    def combinations(
        self, plan: Plan, codebooks: _Codebooks, joints: list[Joint]
    ) -> list[_Combinations]:
        return _combinations(self.rows, codebooks, joints)

    def counter(self, encoder: Encoder, found: _FirstPass) -> Counter:
        # The codes of a Categorical are kept as they are, which is no work for a thread.
        is_slow = any(isinstance(c.dtype, pd.StringDtype) for c in self.rows.series.values())
        return encoder.coded(self.rows, range(len(encoder.sizes)), None, threaded=is_slow)


class _InPasses:
    """A table of several pieces, of which only small results are kept."""

    def __init__(self, pieces: Pieces):
        self._pieces = pieces

    def first_pass(self, plan: Plan) -> _FirstPass:
        self._variables = plan.variables
        return self._pieces.reduce(
            plan.all_columns, partial(_look_at_piece, plan), _FirstPass.pooled
        )

    def combinations(
        self, plan: Plan, codebooks: _Codebooks, joints: list[Joint]
    ) -> list[_Combinations]:
        read = partial(_combinations_in_piece, plan, codebooks, joints)
        return self._pieces.reduce(columns_for(joints, plan), read, _pool_combinations)

    def counter(self, encoder: Encoder, found: _FirstPass) -> Counter:
        number = {variable: i for i, variable in enumerate(encoder.plan.variables)}
        kept = {i: number[v] for i, v in enumerate(self._variables) if v in number}
        return PassCounter(self._pieces, encoder, found.early.renumbered(kept))


class _FirstPass(NamedTuple):
    """What the pass that finds the levels learns of some pieces."""

    rows: dict[int, int]  # those that count, by piece
    header_rows: int
    unlabelled: bool  # others were left out for want of a target
    moments: Array
    value_counts: dict[Column, ValueCounts | None]  # None for a column that cannot be read
    sparse: dict[Column, bool]  # whether reading each as present or absent loses its values
    first_values: dict[Column, FirstValues]
    checks: RowChecks
    units: UnitLabels | None
    extent: Extent | None  # of a target that is a number
    # These two spare a table of several pieces another pass.
    early: EarlyTables = EarlyTables({}, {})
    copies: Sequence[Finding] = ()  # in the first piece

    @classmethod
    def of(
        cls, piece: pd.DataFrame, plan: Plan, number: int, *, threaded: bool = False
    ) -> tuple[UsedRows, _FirstPass]:
        """Find the rows of one piece, and look at them."""
        may_have_header = not number and plan.options.counts is None
        header = header_rows(piece, plan.all_columns) if may_have_header else 0
        rows = UsedRows.of(piece.iloc[header:] if header else piece, plan.all_columns, plan)
        sparse = {
            column: holds_values(rows.series[column])
            for column in plan.columns
            if reads_as_presence(rows.series[column], column, plan)
        }

        def count(column: Column) -> ValueCounts | None:
            try:
                return rows.value_counts(column, plan)
            except UnhashableCellsError:
                if column not in plan.optional:
                    raise
                return None

        dense = [column for column in plan.columns if column not in sparse]
        # Hashing Arrow's text and sorting numbers release the lock, and are most of the work.
        slow = [c for c in dense if not isinstance(rows.series[c].dtype, pd.CategoricalDtype)]
        found = dict(zip(slow, in_threads(count, slow, rows.length * threaded), strict=True))
        value_counts = {
            column: found[column] if column in found else count(column) for column in dense
        }
        return rows, cls(
            rows={number: rows.length},
            header_rows=header,
            unlabelled=rows.unlabelled,
            moments=rows.weights.moments(),
            value_counts=value_counts,
            sparse=sparse,
            first_values=first_values_of_targets(rows.series, plan),
            checks=RowChecks.of(rows.series, plan),
            units=rows.units(plan) if plan.has_design else None,
            extent=rows.extent(plan),
        )

    @classmethod
    def pooled(cls, *parts: _FirstPass) -> _FirstPass:
        """That of several pieces together."""
        first = parts[0]
        value_counts: dict[Column, ValueCounts | None] = {}
        for column in first.value_counts:
            own = [counts for part in parts if (counts := part.value_counts[column]) is not None]
            value_counts[column] = pooled(own) if len(own) == len(parts) else None
        units = [part.units for part in parts if part.units is not None]
        return cls(
            rows={number: rows for part in parts for number, rows in part.rows.items()},
            header_rows=first.header_rows,
            unlabelled=any(part.unlabelled for part in parts),
            moments=np.sum([part.moments for part in parts], axis=0),
            value_counts=value_counts,
            sparse={c: any(part.sparse[c] for part in parts) for c in first.sparse},
            first_values={
                c: FirstValues.pooled(*(part.first_values[c] for part in parts))
                for c in first.first_values
            },
            checks=RowChecks.pooled([part.checks for part in parts]),
            units=UnitLabels.pooled(units) if units else None,
            extent=first.extent and Extent.pooled([part.extent for part in parts if part.extent]),
            early=EarlyTables.pooled([part.early for part in parts]),
            copies=first.copies,
        )


def _look_at_piece(plan: Plan, piece: pd.DataFrame, number: int) -> _FirstPass:
    """The first pass over one piece of several, whose result must stay small."""
    (rows, found), coded = _FirstPass.of(piece, plan, number), {}
    for variable, column in enumerate(plan.variables):
        if (counts := found.value_counts.get(column)) and are_few(counts.values):
            coded[variable] = rows.factorized.get(column) or factorize(rows.column(column), column)
    return found._replace(
        value_counts={c: counts and thinned(counts) for c, counts in found.value_counts.items()},
        early=EarlyTables.count(plan, coded, rows.weights),
        copies=copied_rows(piece, plan.excluded) if plan.watches_for_copies and not number else (),
    )


def _encoder(
    table: _Whole | _InPasses, found: _FirstPass, plan: Plan, of_column: _Codebooks
) -> Encoder:
    """Write the variables' codebooks, given the columns'. Those of joints take a further pass."""
    of_variable: dict[Any, AnyCodebook] = dict(of_column)
    if plan.amount is not None:
        of_variable[plan.amount] = _amount_codebook(plan)
    if joints := [variable for variable in plan.variables if isinstance(variable, Joint)]:
        for joint, observed in zip(
            joints, table.combinations(plan, of_column, joints), strict=True
        ):
            of_variable[joint] = _joint_codebook(joint, of_column, observed, plan)
    codebooks = [of_variable[variable] for variable in plan.variables]
    design = None if found.units is None else found.units.design(unit=len(codebooks))
    sizes = [max(len(codebook), 1) for codebook in codebooks] + (
        [len(design.stratum)] if design else []
    )
    stops = list(accumulate(found.rows.values()))
    row_ranges = {
        piece: RowRange(stop - rows, stop, stops[-1])
        for (piece, rows), stop in zip(found.rows.items(), stops, strict=True)
    }
    return Encoder(plan, codebooks, np.array(sizes), found.moments, row_ranges, found.units, design)


def _source(encoder: Encoder, counter: Counter, found: _FirstPass) -> Source:
    plan, codebooks = encoder.plan, list(encoder.codebooks)
    if encoder.design is not None:
        codebooks.append(Codebook("unit", pd.RangeIndex(len(encoder.design.stratum))))
    number = {variable: i for i, variable in enumerate(plan.variables)}
    return Source(
        counter,
        codebook=codebooks.__getitem__,
        sizes=encoder.sizes,
        missing=np.array([codebook.missing_code for codebook in codebooks]),
        identifiers=np.array([codebook.diagnosis.identifier for codebook in codebooks]),
        sparse=np.array([codebook.parts[0].presence for codebook in codebooks]),
        by_default=np.array(
            [v in plan.optional for v in plan.variables] + [False] * plan.has_design
        ),
        features=np.array([number[feature] for feature in plan.features], np.intp),
        feature_names=index_of(map(name_of, plan.features), name="feature"),
        targets=np.array([number[target] for target in plan.targets], np.intp),
        dropna=plan.dropna,
        conditioning=np.array([number[variable] for variable in plan.conditioning], np.intp),
        design=encoder.design,
        derived_target=bool(plan.targets) and name_of(plan.targets[0]) in plan.derived,
        header_rows=plan.header_rows,
        unlabelled=found.unlabelled,
        exposure=next(iter(_amount_columns(plan)[1:]), None),
        derived_exposure=plan.has_derived_exposure,
        survey=plan.options.survey,
        weight_unit=found.moments[0] / found.moments[1],
        tallied=plan.options.counts is not None,
        family=plan.family or CLASSES,
    )


def _combinations(
    rows: UsedRows, codebooks: _Codebooks, joints: Sequence[Joint]
) -> list[_Combinations]:
    return [rows.combinations([rows.encode(c, codebooks[c]) for c in j.columns]) for j in joints]


def _combinations_in_piece(
    plan: Plan,
    codebooks: _Codebooks,
    joints: list[Joint],
    piece: pd.DataFrame,
    number: int,
) -> list[_Combinations]:
    piece = below_header(piece, number, plan)
    return _combinations(UsedRows.of(piece, columns_for(joints, plan), plan), codebooks, joints)


def _pool_combinations(*found: list[_Combinations]) -> list[_Combinations]:
    pooled_combinations = []
    for parts in zip(*found, strict=True):
        combinations, rows = map(np.concatenate, zip(*parts, strict=True))
        distinct, positions = combine(list(combinations.T))
        pooled_combinations.append((distinct, np.bincount(positions, rows)))
    return pooled_combinations


def _amount_codebook(plan: Plan) -> Codebook:
    """An amount has a code for each of its two columns: the ends of its scale."""
    family = plan.family
    assert family is not None
    ends = pd.Index([family.low, family.low + family.span])
    return replace(_amount_columns(plan)[0], values=ends)


def _amount_columns(plan: Plan) -> list[Codebook]:
    """The name and the marks for gaps of an amount's column, and of any exposure's."""
    return [
        Codebook(name_of(column), pd.Index([]), marks=Marks(plan.marks(column).missing))
        for column in (columns_of(plan.amount) if plan.amount else ())
    ]


def _check_some_rows(rows: int, plan: Plan) -> None:
    """Refuse to measure nothing."""
    if not rows:
        exposures = columns_of(plan.amount)[1:] if plan.amount else ()
        needs = [f"a value for {name_of(c)!r}" for c in plan.required if c not in exposures]
        needs += [f"{name_of(c)!r} above 0" for c in (*exposures, plan.weighting) if c is not None]
        reason = f", or none has {' and '.join(needs)}" if needs else ""
        raise NoRowsError(f"There are no rows to count: the data is empty{reason}.")


def _uneven_weights(rows: int, moments: Array, plan: Plan) -> Iterator[Finding]:
    """For a call that weighs evidence: whether a few rows carry most of the survey weight."""
    effective = moments[0] ** 2 / moments[1]  # Kish's sample size
    if plan.needs.evidence and plan.options.survey and effective < LEAST_EFFECTIVE_SHARE * rows:
        yield Kind.UNEVEN_WEIGHTS(rows=rows, effective=effective)


def presence_codebook(name: Any) -> Codebook:
    """The two levels of a sparse column."""
    return Codebook(name, BOOLEANS, presence=True)


def _joint_codebook(
    joint: Joint, codebooks: _Codebooks, observed: _Combinations, plan: Plan
) -> JointCodebook:
    """The codebook of a joint given its observed combinations and the rows of each."""
    dropna = plan.dropna
    whole_only = dropna is True or (bool(dropna) and joint in plan.targets)
    parts = [codebooks[column] for column in joint.columns]
    return JointCodebook.of(joint.name, parts, *observed, whole_only=whole_only)
