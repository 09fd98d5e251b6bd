"""Which columns have an order, and the signed measures between them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pdcat._errors import listing
from pdcat._explore.summary import Profile
from pdcat._findings.catalogue import Finding, Kind
from pdcat._findings.log import record
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._sources.batches import each_batch
from pdcat._sources.source import Context, Source
from pdcat._stats.association import Orderings
from pdcat._stats.tables import Tables


def scale_length(codebook: AnyCodebook) -> int:
    """How many of a variable's first codes stand in an order that means something."""
    if len(codebook.parts) > 1:
        return 0
    [codebook] = codebook.parts
    has_order = codebook.ordered or codebook.is_number or codebook.values.inferred_type == "boolean"
    return codebook.in_sequence if has_order or codebook.tick else 0


def with_order(source: Source, variables: Array, *, named: bool) -> Array:
    """Which variables have an order. One that the caller named must, and so must at least one."""
    codebooks = [source.codebook(variable) for variable in variables]
    has_order = np.array([scale_length(b) > 0 and (named or not b.is_tick_box) for b in codebooks])
    if not (has_order.all() if named else has_order.any()):
        raise ValueError(
            f"Ordinal measures need an order, and none is known for "
            f"{listing(source.names(variables[~has_order]), 3)}. Give one with "
            "pd.Categorical(column, categories=[...], ordered=True), or use tau."
        )
    return has_order


def refusals(source: Source, variables: Array) -> Iterator[Finding]:
    """The values that `summary` takes for no answer, where they are ranked as one."""
    variables = np.unique(variables[scale_lengths(source, variables) > 0])
    for batch in source.batches(variables, 1):
        cells = source.count_once(batch, Context())
        for position, codebook in enumerate(map(source.codebook, batch)):
            profile = Profile.of(
                codebook.parts[0], Tables(cells.where(cells.table == position), len(batch))
            )
            for note in profile.hidden_gaps():
                yield Kind.NO_ANSWER_ON_A_SCALE(codebook.name, values=note.values)


def only_ordered(source: Source, *, named_features: bool, named_targets: bool) -> Source:
    """Leave out the features and targets that have no order."""
    targets = with_order(source, source.targets, named=named_targets)
    features = with_order(source, source.features, named=named_features)
    record(refusals(source, np.append(source.features, source.targets)))
    return replace(
        source,
        features=source.features[features],
        feature_names=source.feature_names[features],
        targets=source.targets[targets],
    )


def scale_lengths(source: Source, variables: Array) -> Array:
    """The `scale_length` of each variable."""
    return np.array([scale_length(source.codebook(variable)) for variable in variables])


def orderings(tables: Tables, levels: Array, classes: int) -> Orderings:
    """Set gaps and special values aside, given the scale lengths of each table and the target."""
    cells = tables.cells
    return Orderings(tables, (cells.row < levels[cells.table]) & (cells.column < classes))


def measure_ordinal(source: Source, measure: str) -> Array:
    """Features × targets."""
    blocks, classes = [], scale_lengths(source, source.targets)
    for batch, each_target in each_batch(source, source.targets.tolist()):
        levels, counted = scale_lengths(source, batch), zip(each_target, classes, strict=True)
        blocks.append(
            np.column_stack([orderings(t, levels, c).estimate(measure) for t, c in counted])
        )
    return np.vstack(blocks)
