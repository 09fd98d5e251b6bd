"""The one decision of what a column is: from its value counts to its levels, order and bins."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pandas as pd

from pdcat._levels.bins import MOST_UNCUT_VALUES
from pdcat._levels.codebook import Codebook
from pdcat._levels.diagnosis import diagnose
from pdcat._levels.marks import Marks, among
from pdcat._levels.text_contents import (
    TEXT_TYPES,
    TextReading,
    local_form,
    parsed_form,
    usual_spellings,
)
from pdcat._levels.value_counts import ValueCounts
from pdcat._levels.values import as_measurements, identity, in_order, without


def codebook_of(
    counts: ValueCounts, *, below_header: bool = False, fitted: Codebook | None = None
) -> Codebook:
    """Decide the levels of a column; or read its text as a `fitted` codebook does."""
    text, case_may_matter = (fitted.text, []) if fitted else text_reading(counts, below_header)
    codebook = _with_levels(counts.read_by(text))
    diagnosis = codebook.diagnosis._replace(spellings=case_may_matter)
    return replace(codebook, text=text, diagnosis=diagnosis)


def text_reading(counts: ValueCounts, below_header: bool) -> tuple[TextReading, list[str]]:
    """How a column's texts are read, and those of them that are kept apart by their case alone."""
    rule = counts.rule
    if counts.categorical or counts.values.inferred_type not in TEXT_TYPES:
        return TextReading(), []
    if not (rule.explicit and rule.bins is None):
        ordinary = counts.ordinary()
        # A header, or a marked word, is reason enough for digits to have been read as text.
        has_words = below_header or counts.missing_words or ordinary is not counts
        parsed = parsed_form(ordinary.values, ordinary.rows, digits_are_codes=not has_words)
        if (
            parsed.form == "numbers"
            and rule.is_named_as_code
            and not (below_header or rule.explicit)
        ):
            parsed = TextReading()
        if parsed and not local_form(ordinary.values)[0]:
            return parsed, []
    spellings, case_may_matter = usual_spellings(counts.values, counts.rows)
    return TextReading(spellings=spellings), case_may_matter


def numbers_of_target(counts: ValueCounts) -> pd.Index | None:
    """A target's distinct values, if they are many numbers that the options leave to pdcat."""
    rule = counts.rule
    if rule.explicit or rule.bins is None or counts.categorical or not rule.is_target:
        return None
    values = counts.ordinary().values
    numbers = as_measurements(values) if len(values) > MOST_UNCUT_VALUES else None
    return numbers if numbers is not None and numbers.dtype.kind in "iuf" else None


def as_codes(codebook: Codebook, counts: ValueCounts) -> Codebook:
    """The codebook of whole numbers that were cut, with each a level that has no order."""
    counts = counts.read_by(codebook.text)
    levels = _with_levels(replace(counts, rule=replace(counts.rule, bins=None)))
    diagnosis = levels.diagnosis._replace(codes=True)
    return replace(
        codebook,
        values=levels.values,
        special_places=levels.special_places,
        ordered=False,
        binned=False,
        refinable=False,
        diagnosis=diagnosis,
    )


def _with_levels(counts: ValueCounts) -> Codebook:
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
