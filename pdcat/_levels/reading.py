"""The one decision of what a column is: from its value counts to its levels, order and bins."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pdcat._levels.codebook import Codebook
from pdcat._levels.diagnosis import diagnose
from pdcat._levels.marks import Marks, among
from pdcat._levels.value_counts import ValueCounts
from pdcat._levels.values import as_measurements, identity, in_order, without


def codebook_of(counts: ValueCounts) -> Codebook:
    """Decide the levels of a column."""
    rule = counts.rule
    if rule.is_target and len(counts.values) <= 2 and counts.marks.special:
        # Two classes have no scale to stand outside, and their order names the event.
        counts = replace(counts, marks=Marks(counts.marks.missing))
    ordinary, points = counts.ordinary(), counts.points()
    special: tuple[Any, ...] = ()
    if ordinary is not counts:
        special = tuple(
            in_order(without(counts.values, ~among(counts.values, counts.marks.special)))
        )
    codebook = Codebook(
        rule.label,
        ordinary.values,
        counts.missing,
        counts.ordered,
        special=special,
        marks=counts.marks,
        single=counts.single,
        time_of_day=ordinary.values.inferred_type == "time",
    )
    if points is not None:
        bins = rule.cut(points, ordinary.mass, single=counts.single)
        codebook = replace(codebook, values=bins, ordered=True, binned=True, refinable=rule.fine)
    elif not counts.categorical:
        values = in_order(ordinary.values)
        scale = as_measurements(values)
        is_number = scale is not None and len(scale) > 0 and bool((scale[1:] > scale[:-1]).all())
        codebook = replace(codebook, values=values, is_number=is_number)
    if codebook.special and not codebook.binned:
        codebook = replace(codebook, special_places=_places_of_special(counts, codebook.special))
    had_words = counts.missing_words or any(isinstance(value, str) for value in codebook.special)
    return replace(
        codebook, diagnosis=diagnose(ordinary, codebook.values, points, had_words=had_words)
    )


def _places_of_special(counts: ValueCounts, special: tuple[Any, ...]) -> tuple[int, ...]:
    """How many ordinary values come before each special one, in the column's order."""
    values = counts.values if counts.categorical else in_order(counts.values)
    is_special = among(values, counts.marks.special)
    before = (~is_special).cumsum()[is_special].tolist()
    place_of = dict(zip(map(identity, values[is_special]), before, strict=True))
    return tuple(place_of[identity(value)] for value in special)
