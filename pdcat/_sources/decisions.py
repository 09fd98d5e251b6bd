"""Decide what the target and the columns of a call are, from what the first pass has counted."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from pdcat._findings.catalogue import LEFT_OUT, Kind, warnings_of
from pdcat._findings.checks import local_text
from pdcat._findings.log import record
from pdcat._levels.amount import Amount
from pdcat._levels.bins import DEFAULT_BINS, FINE_BINS
from pdcat._levels.codebook import Codebook
from pdcat._levels.codes import Array
from pdcat._levels.diagnosis import Diagnosis
from pdcat._levels.reading import as_codes, codebook_of, numbers_of_target, text_reading
from pdcat._levels.value_counts import FirstValues, ValueCounts
from pdcat._sources.amount_rows import Extent
from pdcat._sources.batches import each_batch
from pdcat._sources.request import Column, Plan, columns_of, name_of
from pdcat._sources.source import Source
from pdcat._stats.design_effects import as_weighted
from pdcat._stats.tables import Tables

CODES_OVER_BINS, CODES_OVER_NEIGHBOURS = 3, 1.5  # how many times better codes must predict
CODES_EVIDENCE = 20  # and by how many variances of one row
NEIGHBOURS = 4

_Counts = Mapping[Column, ValueCounts | None]  # None for a column that cannot be read


def with_settled_target(
    plan: Plan, first_values: Mapping[Column, FirstValues], counts: _Counts
) -> Plan:
    """The plan, once it is known whether the target is a tick box, an amount, or has blanks."""
    if ticks := {c: first.values[0] for c, first in first_values.items() if first.is_tick_box}:
        return replace(plan, ticks=ticks)
    target = plan.single_target
    if (raw := counts.get(target)) is None or plan.needs.codebooks.get(target):
        return plan
    read = raw.read_by(text_reading(raw, bool(plan.header_rows))[0])
    if plan.needs.numbers != "classes" and (numbers := numbers_of_target(read)) is not None:
        may_be_classes = read.rule.may_be_classes(numbers)
        is_amount = plan.needs.numbers == "always amount" or (
            plan.needs.numbers == "amount" and not may_be_classes
        )
        if may_be_classes:
            reading = "an amount" if is_amount else f"{len(numbers):,} classes"
            record([Kind.AMOUNT_OR_CLASSES(name_of(target), reading=reading)])
        if is_amount:
            return replace(plan, targets=[Amount(target)])
    if plan.required and len(read.marks.missing) > len(raw.marks.missing):
        return replace(plan, more_gaps={target: replace(raw.marks, missing=read.marks.missing)})
    return plan


def with_family(plan: Plan, extent: Extent | None) -> Plan:
    """The plan, once the scale of an amount is known."""
    if plan.amount is None or extent is None:
        return plan
    names = [*map(name_of, columns_of(plan.amount))]
    if plan.weighting is not None and name_of(plan.weighting) in names[1:]:
        record([Kind.EXPOSURE_AS_WEIGHT(names[1])])
    family = extent.family(names, is_rate=plan.amount.per is not None)
    return replace(plan, family=family)


def column_codebooks(plan: Plan, counts: _Counts) -> tuple[Plan, dict[Column, Codebook]]:
    """Each column's codebook, and the plan without the default features that have none."""
    codebooks, left_out = {}, {}
    for column, own in counts.items():
        if own is None:
            left_out[column] = Kind.UNREADABLE(column)
        elif finding := local_text(codebook := _codebook(own, column, plan)):
            left_out[column] = finding
        else:
            codebooks[column] = codebook
    needed = [finding for column, finding in left_out.items() if column not in plan.optional]
    if all(feature in left_out for feature in plan.features):
        needed += [finding for finding in left_out.values() if finding.kind is not Kind.UNREADABLE]
    if needed:
        raise ValueError(warnings_of(needed)[0].replace(LEFT_OUT, ""))
    if plan.header_rows:
        first = "row holds" if plan.header_rows == 1 else f"{plan.header_rows} rows hold"
        record([Kind.HEADER(first=first, skipped=list(range(1, plan.header_rows + 1)))])
    record(left_out.values())
    return plan.without(list(left_out)), codebooks


def _codebook(counts: ValueCounts, column: Column, plan: Plan) -> Codebook:
    """A column's levels, or a tick box's two classes."""
    fitted = plan.needs.codebooks.get(column)
    if column in plan.ticks:
        codebook = Codebook.of_tick_box(name_of(column), plan.ticks[column], counts.marks)
    else:
        codebook = codebook_of(counts, below_header=bool(plan.header_rows), fitted=fitted)
    if fitted is not None:
        values = fitted.values if fitted.binned else codebook.values
        codebook = replace(codebook, values=values, binned=fitted.binned, diagnosis=Diagnosis())
    return replace(codebook, single=counts.single, from_folders=column in plan.in_folders)


def code_columns(
    plan: Plan,
    codebooks: Mapping[Column, Codebook],
    counts: _Counts,
    source_of: Callable[[Plan, Mapping[Column, Codebook]], Source],
) -> dict[Column, Codebook]:
    """New codebooks for the whole numbers that were cut and are codes.

    They are so if they predict the target clearly better apart; or, with no target, by their name.
    """
    uncut = {
        column: as_codes(codebook, own)
        for column, codebook in codebooks.items()
        if codebook.diagnosis.may_be_codes
        and (own := counts[column])
        and (plan.single_target is not None or own.rule.is_named_as_code)
        and column not in plan.required
    }
    if plan.single_target is None or not uncut:
        return uncut
    trial = source_of(replace(plan, features=list(uncut), conditioning=()), {**codebooks, **uncut})
    is_clustered = trial.design is not None and trial.design.clustered and trial.design.has_spread
    batches = each_batch(trial, [trial.target], by_unit=is_clustered)
    are_codes = np.concatenate([_predict_better_apart(trial, own, t) for own, [t] in batches])
    return dict(compress(uncut.items(), are_codes))


def _predict_better_apart(source: Source, features: Array, tables: Tables) -> Array:
    """Which features' values save clearly more held-out loss than any ranges of them do.

    The ranges are quantile bins, and runs of a few neighbouring values, which follow a steep tail.
    """
    x, family = tables.x, source.family
    values = np.array([source.codebook(feature).in_sequence for feature in features])
    own, runs = values[x.table], np.minimum(values // NEIGHBOURS, FINE_BINS)[x.table]
    neighbours = np.where(x.code < own, x.code * runs // own, x.code)

    def saved(each: Tables) -> Array:
        return family.held_out_saving(as_weighted(each))

    apart, in_runs = saved(tables), saved(tables.regrouped(neighbours))
    in_bins = saved(tables.regrouped(tables.quantile_blocks(values, DEFAULT_BINS)))
    overall = tables.cells.tally.sum_by(tables.y.of_cell, len(tables.y.code))
    variances = [family.variance(overall.at(tables.y.table == i)) for i in range(tables.count)]
    is_clear = apart - np.maximum(in_bins, in_runs) > CODES_EVIDENCE * np.array(variances)
    return (
        is_clear & (apart > CODES_OVER_BINS * in_bins) & (apart > CODES_OVER_NEIGHBOURS * in_runs)
    )
