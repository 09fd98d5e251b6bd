"""Codebooks as plain values, for saved files."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.codebook import AnyCodebook, Codebook, JointCodebook
from pdcat._levels.values import index_of

State = dict[str, Any]


def codebook_state(book: AnyCodebook) -> State:
    """A variable's levels, bins or combinations."""
    state: State = {"name": book.name, "missing": book.missing}
    if isinstance(book, JointCodebook):
        parts = [codebook_state(part) for part in book.parts]
        return state | {"parts": parts, "combinations": book.combinations.tolist()}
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
    if "edges" in state:
        bins = pd.IntervalIndex.from_breaks(state["edges"])
        return Codebook(name, bins, missing, ordered=True, binned=True)
    values = index_of(state["levels"])
    return Codebook(name, values, missing, state["ordered"], presence=state["presence"])
