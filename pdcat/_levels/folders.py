"""Match the values of a column that a folder's name stores, as in ``day=2024-01-03``.

A name keeps no type, so each reader gives its own: a date or its text, ``"01"`` or 1.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import pandas as pd

from pdcat._levels.codebook import Codebook
from pdcat._levels.values import factorize, identity, index_of, kinds_of

HIVE_NULL, SQL_NULL = "__HIVE_DEFAULT_PARTITION__", "NULL"  # the names of a gap


def as_fitted(column: pd.Series, codebook: Codebook) -> pd.Series:
    """The column with each value as the level that would have the same folder."""
    codes, values = factorize(column, codebook.name)
    ordinary = codebook.cuts if codebook.binned else codebook.values
    levels = [*codebook.marks.missing, *codebook.special, *([] if codebook.binned else ordinary)]
    gaps = {HIVE_NULL, SQL_NULL}.difference(levels)
    cells = [None if cell in gaps else cell for cell in values.tolist()]
    if kinds_of(index_of(cells).dropna()) != kinds_of(ordinary):
        level_of = {identity(_spelled(level)): level for level in levels}
        on_scale = codebook.binned or codebook.nearest
        cells = [
            level_of.get(identity(spelled), spelled if on_scale else cell)
            for cell, spelled in zip(cells, map(_spelled, cells), strict=True)
        ]
    elif gaps.isdisjoint(values):
        return column
    return pd.Series(pd.Series([*cells, None], dtype=object).to_numpy()[codes], column.index)


def _spelled(value: Any) -> Any:
    """The boolean, number or moment that a value's text spells, or else the value."""
    text = str(value)
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for read in (int, float, pd.Timestamp) if text.lstrip("-")[:1].isdigit() else ():
        with suppress(ValueError, OverflowError):
            return read(text)
    return value
