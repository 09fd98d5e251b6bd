"""Values as JSON, and their checksum.

What JSON lacks is written as ``{"$type": ...}``, so that it comes back as it was. Both outlast jq
and JavaScript, which hold every number as a float, and write ``1.0`` as ``1``.
"""

from __future__ import annotations

import datetime
import hashlib
import json
import math
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

LARGEST_EXACT = 2**53  # jq and JavaScript round any whole number past this


def _write_timestamp(value: Any) -> list[Any]:
    stamp = pd.Timestamp(value)
    zone = getattr(stamp.tz, "key", None) or getattr(stamp.tz, "zone", None)
    return [(stamp.tz_convert("UTC") if zone else stamp).isoformat(), stamp.unit, zone]


def _read_timestamp(parts: list[Any]) -> pd.Timestamp:
    text, unit, zone = parts
    stamp = pd.Timestamp(text).as_unit(unit)
    return stamp.tz_convert(zone) if zone else stamp


# A subclass comes before its base: a datetime is also a date.
_TYPES: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "$float": (float, repr, float),
    "$integer": (int, str, int),
    "$tuple": (tuple, list, tuple),
    "$timestamp": (datetime.datetime | np.datetime64, _write_timestamp, _read_timestamp),
    "$date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "$time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "$duration": (
        datetime.timedelta | np.timedelta64,
        lambda v: str(pd.Timedelta(v)),
        pd.Timedelta,
    ),
    "$period": (
        pd.Period,
        lambda v: [v.ordinal, v.freqstr],
        lambda p: pd.Period(ordinal=p[0], freq=p[1]),
    ),
    "$interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], lambda p: pd.Interval(*p)),
    "$decimal": (Decimal, str, Decimal),
    "$bytes": (bytes, bytes.hex, bytes.fromhex),
    "$uuid": (UUID, str, UUID),
}


def to_json(value: Any) -> Any:
    """Turn nested lists, dicts and levels into what ``json`` can write."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is pd.NaT:
        value = math.nan
    if isinstance(value, list):
        items = [to_json(item) for item in value]
        # A tool that writes 1.0 as 1 would leave no sign that these were floats.
        are_whole = bool(items) and all(type(v) is float and v.is_integer() for v in items)
        return {"$floats": items} if are_whole else items
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if value is None or type(value) in (str, bool):
        return value
    if type(value) is int and abs(value) <= LARGEST_EXACT:
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    for tag, (kind, write, _) in _TYPES.items():
        if isinstance(value, kind) and not isinstance(value, Enum):
            return {tag: to_json(write(value))}
    raise TypeError(
        f"Cannot save {value!r}, a {type(value).__name__}, as JSON. Turn its column into text "
        "before fitting, or use pickle."
    )


def from_json(value: Any, *, exact_integers: bool = False) -> Any:
    """Undo `to_json`. Unless `exact_integers`, a huge whole number was a float."""

    def read(value: Any) -> Any:
        if isinstance(value, list):
            return [read(item) for item in value]
        if not isinstance(value, dict):
            was_float = type(value) is int and abs(value) > LARGEST_EXACT and not exact_integers
            return float(value) if was_float else value
        if value.keys() == {"$floats"}:
            return [float(item) for item in value["$floats"]]
        if len(value) == 1 and (tag := next(iter(value))) in _TYPES:
            return _TYPES[tag][2](read(value[tag]))
        return {key: read(item) for key, item in value.items()}

    return read(value)


def checksum(kind: Any, content: Any) -> str:
    """Of the values, with every number as a float."""
    return digest(kind, as_floats(content))


def digest(kind: Any, content: Any) -> str:
    """Of JSON values, just as they are."""
    return hashlib.sha256(json.dumps([kind, content], sort_keys=True).encode()).hexdigest()


def as_floats(value: Any) -> Any:
    """The same JSON value with floats for all its numbers, and no minus sign on zero."""
    if isinstance(value, list):
        return [as_floats(item) for item in value]
    if isinstance(value, dict):
        return {key: as_floats(item) for key, item in value.items()}
    return value + 0.0 if type(value) in (int, float) else value
