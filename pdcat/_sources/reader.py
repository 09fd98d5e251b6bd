"""The one reader: from the pieces of a table to a source that can be counted.

A first pass finds the rows that count and the values of each column, and those decide the
codebooks. A table of one piece is then encoded once and kept. Any other is read again in each pass.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdcat._findings.catalogue import Finding, Kind
from pdcat._findings.log import record
from pdcat._levels.codebook import AnyCodebook, Codebook, JointCodebook
from pdcat._levels.codes import Array, combine
from pdcat._levels.diagnosis import Diagnosis
from pdcat._levels.joint import Joint
from pdcat._levels.marks import Marks
from pdcat._levels.reading import codebook_of
from pdcat._levels.value_counts import FirstValues, ValueCounts, pooled, thinned
from pdcat._levels.values import BOOLEANS, UnhashableCellsError, factorize, index_of
from pdcat._sources.amount_rows import Extent
from pdcat._sources.early import EarlyTables, are_few
from pdcat._sources.folds import RowRange
from pdcat._sources.passes import Encoder, PassCounter, Pieces, columns_for
from pdcat._sources.presence import holds_values
from pdcat._sources.request import Column, Plan, columns_of, name_of
from pdcat._sources.row_checks import RowChecks, copied_rows
from pdcat._sources.rows import UsedRows, first_values_of_targets, reads_as_presence
from pdcat._sources.source import Counter, Source
from pdcat._sources.units import UnitLabels
from pdcat._stats.families import CLASSES

LEAST_EFFECTIVE_SHARE = 1 / 20

_Combinations = tuple[Array, Array]  # those of a joint, and the rows of each


def read_table(pieces: Pieces, plan: Plan) -> Source:
    """Get ready to count the variables of a plan."""
    if (piece := pieces.only_piece(plan.all_columns)) is not None:
        return read_piece(piece, plan)[0]

    def first_pass(plan: Plan) -> _FirstPass:
        return pieces.reduce(plan.all_columns, partial(_look_at_piece, plan), _FirstPass.pooled)

    def observe(codebooks: Mapping[Column, Codebook], joints: list[Joint]) -> list[_Combinations]:
        read = partial(_combinations_in_piece, plan, codebooks, joints)
        return pieces.reduce(columns_for(joints, plan), read, _pool_combinations)

    found, plan = _settled(first_pass, plan)
    encoder = _encoder(found, plan, observe)
    number = {variable: i for i, variable in enumerate(encoder.plan.variables)}
    kept = {i: number[v] for i, v in enumerate(plan.variables) if v in number}
    record(found.copies)
    return _source(encoder, PassCounter(pieces, encoder, found.early.renumbered(kept)), found)


def read_piece(piece: pd.DataFrame, plan: Plan) -> tuple[Source, UsedRows]:
    """The same of a table in one piece. Also returns the rows that count."""
    read: list[UsedRows] = []

    def first_pass(plan: Plan) -> _FirstPass:
        read[:] = [UsedRows.of(piece, plan.all_columns, plan)]
        return _FirstPass.of(read[0], plan, 0)

    found, plan = _settled(first_pass, plan)
    [rows] = read
    encoder = _encoder(found, plan, partial(_combinations, rows))
    source = _source(encoder, encoder.coded(rows, range(len(encoder.sizes)), None), found)
    if plan.watches_for_copies and plan.needs.copies_later:
        source = replace(source, copies=partial(copied_rows, piece, plan.excluded))
    elif plan.watches_for_copies:
        record(copied_rows(piece, plan.excluded))
    return source, rows


class _FirstPass(NamedTuple):
    """What the pass that finds the levels learns of some pieces."""

    rows: dict[int, int]  # those that count, by piece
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
    def of(cls, rows: UsedRows, plan: Plan, number: int) -> _FirstPass:
        """Look at the rows of one piece."""
        value_counts: dict[Column, ValueCounts | None] = {}
        sparse = {}
        for column in plan.columns:
            if reads_as_presence(rows.series[column], column, plan):
                sparse[column] = holds_values(rows.series[column])
                continue
            try:
                value_counts[column] = rows.value_counts(column, plan)
            except UnhashableCellsError:
                if column not in plan.optional:
                    raise
                value_counts[column] = None
        return cls(
            rows={number: rows.length},
            unlabelled=rows.unlabelled,
            moments=rows.weights.moments(),
            value_counts=value_counts,
            sparse=sparse,
            first_values=first_values_of_targets(rows.series, plan),
            checks=RowChecks.of(rows.series, plan, is_first=not number),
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
    rows = UsedRows.of(piece, plan.all_columns, plan)
    found, coded = _FirstPass.of(rows, plan, number), {}
    for variable, column in enumerate(plan.variables):
        if (counts := found.value_counts.get(column)) and are_few(counts.values):
            coded[variable] = rows.factorized.get(column) or factorize(rows.column(column), column)
    return found._replace(
        value_counts={c: counts and thinned(counts) for c, counts in found.value_counts.items()},
        early=EarlyTables.count(plan, coded, rows.weights),
        copies=copied_rows(piece, plan.excluded) if plan.watches_for_copies and not number else (),
    )


def _settled(first_pass: Callable[[Plan], _FirstPass], plan: Plan) -> tuple[_FirstPass, Plan]:
    """Make the first pass, and again if what it finds changes which rows count."""
    found = first_pass(plan)
    required, plan = plan.required, _with_ticks(plan, found.first_values)
    if plan.required != required:  # the rows that were left out are a tick box's first class
        found = first_pass(plan)
    _check_some_rows(sum(found.rows.values()), plan)
    return found, plan


def _encoder(found: _FirstPass, plan: Plan, observe: Callable[..., list[_Combinations]]) -> Encoder:
    """Write the codebooks. For those of joints, `observe` finds the combinations of codes."""
    plan = plan.without([column for column, counts in found.value_counts.items() if counts is None])
    plan = _with_family(plan, found.extent)
    of_column = {c: _column_codebook(own, c, plan) for c, own in found.value_counts.items() if own}
    of_column |= {column: presence_codebook(name_of(column)) for column in found.sparse}
    of_column = found.checks.applied(of_column, plan)
    stops = list(accumulate(found.rows.values()))
    record(Kind.SPARSE_VALUES(name_of(column)) for column, lost in found.sparse.items() if lost)
    record(_uneven_weights(stops[-1], found.moments, plan))

    codebook_by_variable: dict[Any, AnyCodebook] = dict(of_column)
    if plan.amount is not None:
        codebook_by_variable[plan.amount] = _amount_codebook(plan)
    if joints := [variable for variable in plan.variables if isinstance(variable, Joint)]:
        for joint, observed in zip(joints, observe(of_column, joints), strict=True):
            codebook_by_variable[joint] = _joint_codebook(joint, of_column, observed, plan)
    codebooks = [codebook_by_variable[variable] for variable in plan.variables]
    design = None if found.units is None else found.units.design(unit=len(codebooks))
    sizes = [max(len(codebook), 1) for codebook in codebooks] + (
        [len(design.stratum)] if design else []
    )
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
        features=np.array([number[feature] for feature in plan.features], np.intp),
        feature_names=index_of(map(name_of, plan.features), name="feature"),
        targets=np.array([number[target] for target in plan.targets], np.intp),
        dropna=plan.dropna,
        conditioning=np.array([number[variable] for variable in plan.conditioning], np.intp),
        design=encoder.design,
        derived_target=bool(plan.derived),
        unlabelled=found.unlabelled,
        exposure=next(iter(_amount_columns(plan)[1:]), None),
        derived_exposure=plan.has_derived_exposure,
        survey=plan.options.survey,
        tallied=plan.options.counts is not None,
        family=plan.family or CLASSES,
    )


def _combinations(
    rows: UsedRows, codebooks: Mapping[Column, Codebook], joints: Sequence[Joint]
) -> list[_Combinations]:
    return [rows.combinations([rows.encode(c, codebooks[c]) for c in j.columns]) for j in joints]


def _combinations_in_piece(
    plan: Plan,
    codebooks: Mapping[Column, Codebook],
    joints: list[Joint],
    piece: pd.DataFrame,
    _: int,
) -> list[_Combinations]:
    return _combinations(UsedRows.of(piece, columns_for(joints, plan), plan), codebooks, joints)


def _pool_combinations(*found: list[_Combinations]) -> list[_Combinations]:
    pooled_combinations = []
    for parts in zip(*found, strict=True):
        combinations, rows = map(np.concatenate, zip(*parts, strict=True))
        distinct, positions = combine(list(combinations.T))
        pooled_combinations.append((distinct, np.bincount(positions, rows)))
    return pooled_combinations


def _with_ticks(plan: Plan, first_values: Mapping[Column, FirstValues]) -> Plan:
    """The plan, once it is known which targets are tick boxes."""
    ticks = {column: first.values[0] for column, first in first_values.items() if first.is_tick_box}
    return replace(plan, ticks=ticks) if ticks else plan


def _column_codebook(counts: ValueCounts, column: Column, plan: Plan) -> Codebook:
    """A column's levels, or a tick box's two classes."""
    if column in plan.ticks:
        codebook = Codebook.of_tick_box(name_of(column), plan.ticks[column], counts.marks)
    else:
        codebook = codebook_of(counts)
    if (fitted := plan.needs.codebooks.get(column)) is not None:
        values = fitted.values if fitted.binned else codebook.values
        codebook = replace(codebook, values=values, binned=fitted.binned, diagnosis=Diagnosis())
    return replace(codebook, single=counts.single, from_folders=column in plan.in_folders)


def _with_family(plan: Plan, extent: Extent | None) -> Plan:
    """The plan, once the scale of an amount is known."""
    if plan.amount is None or extent is None:
        return plan
    names = [*map(name_of, columns_of(plan.amount))]
    if plan.weighting is not None and name_of(plan.weighting) in names[1:]:
        record([Kind.EXPOSURE_AS_WEIGHT(names[1])])
    family = extent.family(names, is_rate=plan.amount.per is not None)
    return replace(plan, family=family)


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
        raise ValueError(f"There are no rows to count: the data is empty{reason}.")


def _uneven_weights(rows: int, moments: Array, plan: Plan) -> Iterator[Finding]:
    """For a call that weighs evidence: whether a few rows carry most of the survey weight."""
    effective = moments[0] ** 2 / moments[1]  # Kish's sample size
    if plan.needs.evidence and plan.options.survey and effective < LEAST_EFFECTIVE_SHARE * rows:
        yield Kind.UNEVEN_WEIGHTS(rows=rows, effective=effective)


def presence_codebook(name: Any) -> Codebook:
    """The two levels of a sparse column."""
    return Codebook(name, BOOLEANS, presence=True)


def _joint_codebook(
    joint: Joint, codebooks: Mapping[Column, Codebook], observed: _Combinations, plan: Plan
) -> JointCodebook:
    """The codebook of a joint given its observed combinations and the rows of each."""
    dropna = plan.dropna
    whole_only = dropna is True or (bool(dropna) and joint in plan.targets)
    parts = [codebooks[column] for column in joint.columns]
    return JointCodebook.of(joint.name, parts, *observed, whole_only=whole_only)
