"""The distinct values of a column, whatever dtype holds them."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Sequence
from datetime import date, datetime, timezone
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.codes import UNSEEN, Array, translate

BOOLEANS = pd.Index([False, True])
EXACT_IN_FLOAT = 2**53  # past this, floats skip whole numbers
_VIEWS = {"string_view": "large_string", "binary_view": "large_binary"}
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


def as_list(values: pd.Index) -> list[Any]:
    """The values as Python objects. For text held by Arrow, `tolist` is several times slower."""
    is_text = isinstance(values.dtype, pd.StringDtype)
    return (values.to_numpy() if is_text else values).tolist()


def identities(values: pd.Index) -> list[Hashable]:
    """The same for many values. Text and numbers are their own keys."""
    cells = as_list(values)
    return cells if values.inferred_type in {"string", *_NUMBERS} else list(map(identity, cells))


def factorize(column: pd.Series, label: Hashable) -> tuple[Array, pd.Index]:
    """Return each row's code, -1 where missing, and the values behind the codes."""
    column = decoded(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, _plain(column.dtype.categories)
    if column.dtype == bool:
        return column.to_numpy().astype(np.int8), BOOLEANS
    if (
        getattr(column.dtype, "storage", "") == "pyarrow"
        and column.dtype.type is str
        and len(column)
    ):
        # pandas would copy the codes twice more, and hold the interpreter's lock meanwhile.
        encoded = column.array.__arrow_array__().dictionary_encode().combine_chunks()
        indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
        return indices.to_numpy(), _plain(pd.Index(pd.array(encoded.dictionary, column.dtype)))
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
    if values.hasnans or (values.dtype.kind == "f" and not isinstance(column.dtype, np.dtype)):
        # Arrow and masked floats tell NaN from NA, and Arrow tells -0.0 from 0.0.
        positions, distinct = pd.factorize(values)
        return translate(codes, positions), distinct
    return codes, values


def decoded(column: pd.Series) -> pd.Series:
    """An Arrow dictionary as its plain values, or if ordered as a Categorical; others as they are.

    Each chunk has a dictionary of its own, which pandas mixes up. Arrow's views of text, from
    which it cannot take rows, and its booleans of a byte become plain too.
    """
    arrow_type = getattr(column.dtype, "pyarrow_dtype", None)
    if getattr(arrow_type, "extension_name", "") == "arrow.bool8":
        flags = [chunk.storage.cast("bool") for chunk in column.array.__arrow_array__().chunks]
        plain = pd.arrays.ArrowExtensionArray(sys.modules["pyarrow"].chunked_array(flags, "bool"))
        return pd.Series(plain, column.index, name=column.name)
    is_dictionary = hasattr(arrow_type, "index_type")
    if arrow_type is None or not (is_dictionary or str(arrow_type) in _VIEWS):
        return column
    chunked = column.array.__arrow_array__()
    value_type = arrow_type.value_type if is_dictionary else arrow_type
    plain = pd.arrays.ArrowExtensionArray(chunked.cast(_VIEWS.get(str(value_type), value_type)))
    if is_dictionary and arrow_type.ordered:
        chains = [chunk.dictionary.drop_null().to_pylist() for chunk in chunked.chunks]
        listed = index_of(dict.fromkeys(value for chain in chains for value in chain))
        categories = in_shared_order(listed, [index_of(chain) for chain in chains], column.name)
        codes, values = pd.factorize(plain)
        codes = translate(codes, categories.get_indexer(index_of(values)))
        plain = pd.Categorical.from_codes(codes, categories, ordered=True)
    return pd.Series(plain, column.index, name=column.name)


def in_shared_order(values: pd.Index, chains: Sequence[pd.Index], label: Hashable) -> pd.Index:
    """Put values in an order that agrees with that of every chain: the sorted one if it does."""
    values = in_order(values)
    ranks = [values.get_indexer(chain) for chain in chains]
    if all((np.diff(rank) > 0).all() for rank in ranks):
        return values
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(len(values)), ()))
    for rank in ranks:
        for lower, higher in pairwise(rank.tolist()):
            sorter.add(higher, lower)
    try:
        return values[list(sorter.static_order())]
    except CycleError as error:
        raise ValueError(
            f"The partitions of {label!r} order its categories differently. "
            "Give the column one pd.CategoricalDtype."
        ) from error


def without(values: pd.Index, unwanted: Array) -> pd.Index:
    """The other values, in the dtype that suits them: numbers, once the text among them is gone."""
    kept = values[~unwanted]
    return index_of(kept.tolist()) if kept.dtype == object else kept


def is_single(column: pd.Series) -> bool:
    """Whether a column holds floats of single precision."""
    dtype = column.dtype
    dtype = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
    return bool(dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4)


def as_single(numbers: Any) -> Any:
    """Round to single precision."""
    with np.errstate(over="ignore"):
        return np.asarray(numbers, np.float32)[()]


def readings(number: float) -> tuple[float, float]:
    """What a float32 becomes in double precision: when it is cast, and when written and read."""
    single = as_single(number)
    return float(single), float(str(single))


@cache
def _text_dtype() -> Any:
    """The default for text. Asking at import would load more of PyArrow."""
    return pd.Index(["text"]).dtype


def _plain(values: pd.Index) -> pd.Index:
    """The same values in the dtype that pandas gives them by default."""
    is_plain = isinstance(values.dtype, np.dtype | pd.DatetimeTZDtype) or (
        len(values) and values.dtype == _text_dtype()
    )
    values = (
        values.rename(None) if is_plain and values.dtype != object else index_of(values.tolist())
    )
    return values + 0.0 if values.dtype.kind == "f" else values  # zero has no sign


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
    """The values as floats, dates or durations, or None if they cannot be cut into bins.

    Integers too large for floats to hold stay integers. A time of day is its time since midnight.
    """
    if isinstance(values, pd.DatetimeIndex | pd.TimedeltaIndex):
        return values
    if isinstance(values, pd.PeriodIndex):
        return values.to_timestamp()
    if values.dtype.kind in "iu" and len(values):
        largest = max(int(values.to_numpy().max()), -int(values.to_numpy().min()))
        if EXACT_IN_FLOAT < largest < np.iinfo(np.int64).max:
            return values.astype(np.int64)
    if values.inferred_type in _NUMBERS:
        return values.astype(float)
    if values.inferred_type == "time" and all(value.tzinfo is None for value in values):
        since_midnight = [datetime.combine(date.min, value) - datetime.min for value in values]
        return pd.Index(np.array(since_midnight, "timedelta64[us]"))
    if values.inferred_type in _DATES:
        is_zoned = getattr(values[0], "tzinfo", None) is not None
        cells = (
            [v.astimezone(timezone.utc).replace(tzinfo=None) for v in values]
            if is_zoned
            else values
        )
        moments = pd.Index(np.array(cells, "datetime64[us]"))  # nanoseconds end before 9999-12-31
        return moments.tz_localize("UTC") if is_zoned else moments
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
