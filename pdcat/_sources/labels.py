"""Find columns by their labels, and say what is wrong with a label that is no column's."""

from __future__ import annotations

import difflib
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from pdcat._errors import listing, quoted


class UnknownLabelError(KeyError):
    """No column has this label."""

    def __init__(self, message: str, label: Any = None):
        super().__init__(message)
        self.label = label

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError shows a repr, which would garble sep='\t'


def locate(columns: pd.Index, labels: Iterable[Hashable], kind: str = "column") -> list[int]:
    """The position of each label, or an error that says what is wrong with it."""
    positions = {label: position for position, label in enumerate(columns.tolist())}
    repeated = set() if columns.is_unique else set(columns[columns.duplicated()])
    found = []
    for label in labels:
        position = positions.get(label) if is_hashable(label) else None
        is_flag = isinstance(label, bool | np.bool_)
        if position is None or (is_flag and not isinstance(columns[position], bool | np.bool_)):
            raise UnknownLabelError(_unknown(label, columns, kind), label)
        if label in repeated:
            raise ValueError(f"Several columns are labelled {label!r}. Rename or drop all but one.")
        found.append(position)
    return found


def _unknown(label: Any, columns: pd.Index, kind: str) -> str:
    if isinstance(label, bool | np.bool_):
        return f"No column {label!r}. A list holds labels: for a mask, pass df.columns[mask]."
    by_text = {str(column).lower(): column for column in columns[:10_000].tolist()}
    for text, column in by_text.items():
        for separator in ";\t|,":
            fields = [field.strip(" \"'") for field in text.split(separator)]
            # Names may hold commas, but then the frame has other columns too.
            if len(fields) > len(columns) and str(label).lower() in fields:
                return (
                    f"No {kind} {label!r}, but it is part of the name {quoted(column)}. Was the "
                    f"file read with the wrong separator? Try pd.read_csv(..., sep={separator!r})."
                )
    if close := difflib.get_close_matches(str(label).lower(), by_text, n=1):
        return f"No {kind} {label!r}. Did you mean {by_text[close[0]]!r}?"
    if columns.empty:
        return f"No {kind} {label!r}. There are no {kind}s."
    return f"No {kind} {label!r}. The {kind}s are {listing(columns, 12)}."
