"""Warnings and argument checks that every layer words the same way."""

from __future__ import annotations

import importlib
import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any


class NoRowsError(ValueError):
    """A call is left with no row to count."""


class DataWarning(UserWarning):
    """Something in the data deserves a look before the result is trusted.

    Examples
    --------
    >>> import warnings, pdcat
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", pdcat.DataWarning)
    """


class Verbatim(str):
    """Text that `listing` shows as it is."""


def listing(items: Iterable[Any], most: int = 8, *, room: int = 150, separator: str = ", ") -> str:
    """Quote the first few items, as many as fit in `room` characters, and count the rest."""
    items = list(items)
    texts = [quoted(item) for item in items[:most]]
    while len(texts) > 1 and len(separator.join(texts)) > room:
        texts.pop()
    shown, rest = separator.join(texts), len(items) - len(texts)
    return f"{shown} and {rest:,} more" if rest else shown


def quoted(item: Any) -> str:
    """An item's repr, less its middle if it is long."""
    if isinstance(item, Verbatim):
        return item
    text = repr(item)
    return text if len(text) <= 60 else f"{text[:36]}…{text[-22:]}"


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a value that is not one of the choices."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {listing(choices, 12)}; got {value!r}.")


def check_whole(name: str, value: Any, least: int = 1, *, optional: bool = True) -> None:
    """Refuse anything but a whole number from `least` up, or None where that is allowed."""
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more; got {value!r}.")


def check_number(name: str, value: Any, most: float = math.inf) -> None:
    """Refuse anything but None or a number from 0 to `most`."""
    if value is None:
        return
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= most:
        span = "0 or more" if most == math.inf else f"from 0 to {most:g}"
        raise ValueError(f"{name} must be a number, {span}; got {value!r}.")


def require(module: str, package: str, extra: str, what: str = "") -> None:
    """Import an optional dependency, or say how to install it."""
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{what or f'pdcat.{extra}'} needs {package}. "
            f'Install it with `pip install "{package}"`, or '
            f'install pdcat with its {extra} extra: `pip install ".[{extra}]"` in its folder.'
        ) from error
