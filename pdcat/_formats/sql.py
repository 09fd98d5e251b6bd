"""A mapping from levels to labels as an SQL CASE expression."""

from __future__ import annotations

import datetime
import math
from collections.abc import Hashable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.codebook import AnyCodebook, Codebook, JointCodebook
from pdcat._levels.codes import UNSEEN, Array


def case_expression(
    book: AnyCodebook, groups: Array, labels: Sequence[str], otherwise: int, *, skip_gaps: bool
) -> str:
    """Write the expression.

    `groups` has the group of every code, and `otherwise` that of any other value; either may be
    UNSEEN, for NULL. With `skip_gaps`, a row with a missing value gives NULL.
    """
    branches = [(f"{_quoted(part.name)} IS NULL", "NULL") for part in book.parts if skip_gaps]
    for group, label in enumerate(labels):
        codes = np.flatnonzero(groups == group)
        branches += [(test, _literal(label, book.name)) for test in _tests(book, codes)]
    fallback = "NULL" if otherwise == UNSEEN else _literal(labels[otherwise], book.name)
    lines = [f"  WHEN {test} THEN {result}" for test, result in branches]
    return "\n".join(["CASE", *lines, f"  ELSE {fallback}", "END"])


def _tests(book: AnyCodebook, codes: Array) -> list[str]:
    """Conditions, one of which holds for each of these levels. Long OR chains hit depth limits."""
    if isinstance(book, JointCodebook):
        return [
            " AND ".join(_tests(p, row[[i]])[0] for i, p in enumerate(book.parts))
            for row in book.combinations[codes]
        ]
    column, known = _quoted(book.name), codes[codes < len(book.values)]
    tests = [f"{column} IS NULL"] if len(known) < len(codes) else []
    if not len(known):
        return tests
    if book.presence:
        return [f"COALESCE({column}, 0) {'<>' if code else '='} 0" for code in known]
    if book.binned:
        runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
        return [_range(book, run[0], run[-1]) for run in runs] + tests
    values = ", ".join(_literal(value, book.name) for value in book.values[known].tolist())
    return [f"{column} IN ({values})", *tests]


def _range(book: Codebook, first: int, last: int) -> str:
    column, bounds = _quoted(book.name), []
    if first > 0:
        bounds.append(f"{column} > {_literal(book.values[first].left, book.name)}")
    if last < len(book.values) - 1:
        bounds.append(f"{column} <= {_literal(book.values[last].right, book.name)}")
    return " AND ".join(bounds) or f"{column} IS NOT NULL"


def _quoted(name: Hashable) -> str:
    return '"' + str(name).replace('"', '""') + '"'


def _literal(value: Any, column: Hashable) -> str:
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        # SQL has no word for infinity; SQLite reads a number too large as one.
        return repr(float(value)) if math.isfinite(value) else f"{'-' if value < 0 else ''}9e999"
    if isinstance(value, int | np.integer | Decimal):
        return str(value)
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    if isinstance(value, pd.Timestamp | datetime.date):
        return f"'{value}'"
    if isinstance(value, str) and "\0" not in value:
        return "'" + value.replace("'", "''") + "'"
    raise TypeError(
        f"SQL has no way to write {value!r}, a level of {column!r}. Turn the column into text "
        "before fitting; for intervals, fit on the numbers with bins={column: edges}."
    )
