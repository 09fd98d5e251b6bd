"""Codebooks as plain values, for saved files."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.codebook import AnyCodebook, Codebook, JointCodebook
from pdcat._levels.marks import Marks, Range, split_ranges
from pdcat._levels.values import as_measurements, index_of

State = dict[str, Any]

_MARKS = ("missing", "special")
_FLAGS = ("is_number", "nearest", "single", "tick", "time_of_day", "from_folders")


def codebook_state(book: AnyCodebook) -> State:
    """A variable's levels, bins or combinations."""
    state: State = {"name": book.name, "missing": book.missing}
    if isinstance(book, JointCodebook):
        parts = [codebook_state(part) for part in book.parts]
        return state | {"parts": parts, "combinations": book.combinations.tolist()}
    for option in _MARKS:
        values, ranges = split_ranges(getattr(book.marks, option))
        state[f"{option}_values"] = values
        state[f"{option}_ranges"] = [pd.Interval(r.left, r.right, r.closed) for r in ranges]
    state |= {
        "special_levels": list(book.special),
        "special_places": list(book.special_places),
        "missing_apart": book.marks.missing_apart,
        **{flag: getattr(book, flag) for flag in _FLAGS},
    }
    if book.binned:
        return state | {"edges": book.values.left[:1].tolist() + book.values.right.tolist()}
    return state | {
        "ordered": book.ordered,
        "presence": book.presence,
        "levels": book.values.tolist(),
    }


def codebook_from(state: State) -> Any:
    """Undo `codebook_state`."""
    name, missing = state["name"], state["missing"]
    if "parts" in state:
        parts = tuple(codebook_from(part) for part in state["parts"])
        return JointCodebook(name, parts, np.array(state["combinations"], np.intp), missing)
    gaps, apart = ((*state[f"{o}_values"], *map(Range.of, state[f"{o}_ranges"])) for o in _MARKS)
    fields = {flag: state[flag] for flag in _FLAGS}
    fields |= {
        "marks": Marks(gaps, apart, state["missing_apart"]),
        "special": tuple(state["special_levels"]),
        "special_places": tuple(map(int, state["special_places"])),
    }
    if "edges" in state:
        edges = index_of(state["edges"])  # older pandas leaves dates past nanoseconds as objects
        bins = pd.IntervalIndex.from_breaks(
            as_measurements(edges) if edges.dtype == object else edges
        )
        return Codebook(name, bins, missing, ordered=True, binned=True, **fields)
    values = index_of(state["levels"])
    if state["tick"]:
        values = Codebook.of_tick_box(name, state["levels"][1], Marks()).values
    return Codebook(name, values, missing, state["ordered"], presence=state["presence"], **fields)
