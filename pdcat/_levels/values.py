"""The distinct values of a column, whatever dtype holds them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from datetime import date, datetime
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.codes import UNSEEN, Array, translate

BOOLEANS = pd.Index([False, True])
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}
_DATES = {"date", "datetime", "datetime64"}


class UnhashableCellsError(TypeError):
    """A column holds lists, dicts or the like, which cannot be levels."""


def index_of(items: Iterable[Any], name: Hashable = None) -> pd.Index:
    """A flat Index, even of tuples."""
    return pd.Index(list(items), name=name, tupleize_cols=False)


def identity(value: Hashable) -> Hashable:
    """A dict key under which 1 and 1.0 are one level, and True another."""
    return (bool, bool(value)) if isinstance(value, bool | np.bool_) else value


def factorize(column: pd.Series, label: Hashable) -> tuple[Array, pd.Index]:
    """Return each row's code, -1 where missing, and the values behind the codes."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, _plain(column.dtype.categories)
    if column.dtype == bool:
        return column.to_numpy().astype(np.int8), BOOLEANS
    try:
        codes, uniques = pd.factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise UnhashableCellsError(
            f"Column {label!r} holds lists or other values that cannot be levels. "
            f"Use df.explode({label!r}), or turn each cell into a tuple or a string."
        ) from error
    if column.dtype == object and uniques.isin([0, 1, False, True]).any():
        return _factorize_by_identity(column.to_numpy(), missing=codes < 0)
    values = _plain(uniques)
    if values.hasnans:  # Arrow and masked floats tell NaN from NA; both are missing here
        known = values.notna()
        return translate(codes, np.where(known, np.cumsum(known) - 1, UNSEEN)), values[known]
    return codes, values


def _plain(values: pd.Index) -> pd.Index:
    """The same values in the dtype that pandas gives them by default."""
    if isinstance(values.dtype, np.dtype) and values.dtype != object:
        return values.rename(None)
    return index_of(values.tolist())


def _factorize_by_identity(cells: Array, missing: Array) -> tuple[Array, pd.Index]:
    """Factorize objects among which pandas could take True for 1."""
    is_boolean = np.fromiter((isinstance(cell, bool | np.bool_) for cell in cells), bool)
    codes = np.full(len(cells), UNSEEN)
    values: list[Any] = []
    for rows in (is_boolean, ~is_boolean & ~missing):
        part, uniques = pd.factorize(cells[rows])
        codes[rows] = part + len(values)
        values.extend(uniques)
    return codes, index_of(values)


def holds_plain_numbers(column: pd.Series) -> bool:
    """Whether a column is a NumPy array of integers or floats."""
    return (
        isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf" and column.dtype != "f2"
    )


def in_order(values: pd.Index) -> pd.Index:
    """Sort values, so that the order of the rows never shows in a result."""
    if values is BOOLEANS:
        return values
    try:
        return values[values.argsort()]
    except TypeError:
        return index_of(sorted(values, key=lambda value: (type(value).__name__, str(value))))


def as_measurements(values: pd.Index) -> pd.Index | None:
    """The values as floats, dates or durations, or None if they cannot be cut into bins."""
    if isinstance(values, pd.DatetimeIndex | pd.TimedeltaIndex):
        return values
    if isinstance(values, pd.PeriodIndex):
        return values.to_timestamp()
    if values.inferred_type in _NUMBERS:
        return values.astype(float)
    if values.inferred_type in _DATES:
        if getattr(values[0], "tzinfo", None) is not None:
            return pd.to_datetime(values, utc=True)
        return pd.Index(np.array(values, "datetime64[us]"))  # nanoseconds end before 9999-12-31
    return None


def kinds_of(values: pd.Index) -> set[str]:
    """The broad kinds of some values, between which no two values are ever equal."""
    kinds = {
        bool: "booleans",
        Number: "numbers",
        str: "text",
        datetime: "timestamps",
        date: "dates",
    }
    types = {type(value) for value in values.tolist()}
    return {next((kinds[k] for k in kinds if issubclass(t, k)), t.__name__) for t in types}


def near_duplicates(values: pd.Index) -> list[str]:
    """The texts that differ from another only in case or in white space."""
    if values.inferred_type not in {"string", "mixed", "mixed-integer"}:
        return []
    spellings: dict[str, list[str]] = {}
    for value in values.tolist():
        if isinstance(value, str):
            spellings.setdefault(" ".join(value.casefold().split()), []).append(value)
    return [text for alike in spellings.values() if len(alike) > 1 for text in alike]
