"""Checks on the results that the plots are given."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pdcat._errors import listing


def check_type(name: str, value: Any, *kinds: type) -> None:
    """Refuse a value of any other type."""
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"{name} must be of type {wanted}; got {type(value).__name__}.")


def check_one_per_level(name: str, values: Any, levels: int) -> None:
    """Refuse values that cannot be matched to the levels by position."""
    if not pd.api.types.is_list_like(values) or len(values) != levels:
        found = len(values) if pd.api.types.is_list_like(values) else repr(values)
        raise ValueError(f"{name} must have one entry for each of {levels} levels; got {found}.")


def check_columns(name: str, frame: pd.DataFrame, columns: list[str]) -> None:
    """Refuse anything but a frame with these columns."""
    check_type(name, frame, pd.DataFrame)
    if absent := [column for column in columns if column not in frame.columns]:
        raise ValueError(
            f"{name} must have the columns {listing(columns)}; lacks {listing(absent)}."
        )


def amounts(name: str, data: pd.Series | pd.DataFrame) -> np.ndarray:
    """Read counts or weights."""
    values = floats(name, data)
    if not (values >= 0).all():
        raise ValueError(f"{name} must hold numbers, 0 or more, with none missing.")
    return values


def floats(name: str, data: pd.Series | pd.DataFrame) -> np.ndarray:
    """Read numbers of any dtype, with NaN for missing. The result may be a view: do not edit it."""
    if data.empty:
        raise ValueError(f"{name} is empty, so there is nothing to draw.")
    try:
        values = data.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold only numbers: {error}.") from error
    if np.isinf(values).any():
        raise ValueError(f"{name} must hold finite numbers; got infinity.")
    return values
