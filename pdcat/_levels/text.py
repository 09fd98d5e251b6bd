"""Levels and groups as text that a person can read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.bins import is_open_end, usual_text
from pdcat._levels.codes import Array
from pdcat._levels.values import readings

MISSING = "(missing)"
LEVEL_DIGITS = 15  # the rest is the noise of arithmetic, as in 0.1 + 0.2
EXACT_DIGITS = 17
NAMED_LEVELS = 3  # a larger group counts its other levels


def level_text(value: Any) -> str:
    """Write one level, column label or class."""
    if isinstance(value, str):
        return value if value.strip() else f'"{value}"'
    if isinstance(value, tuple):
        return " & ".join(map(level_text, value))
    if isinstance(value, pd.Interval):
        return _interval_text(value)
    if pd.isna(value) is True:
        return MISSING
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return str(value.date())
    if isinstance(value, float | np.floating | Decimal) and value == 0:
        value = abs(value)
    if isinstance(value, float | np.floating):
        return _float_text(float(value), LEVEL_DIGITS)
    return str(value)


def _float_text(value: float, digits: int = EXACT_DIGITS) -> str:
    """The usual few digits if they are exact, or else as many as it takes."""
    cast, written = readings(value)
    if cast == value and float(f"{value:.12g}") != value:
        value = written  # a float32, whose further digits are noise
    if not value.is_integer():
        value = float(f"{value:.{digits}g}")
    text = usual_text(value)
    return text if float(text) == value else repr(value).removesuffix(".0")


def _exact_text(value: Any) -> str:
    is_float = isinstance(value, float | np.floating) and not np.isnan(value)
    return _float_text(float(value) + 0.0) if is_float else level_text(value)


def _interval_text(interval: pd.Interval) -> str:
    if interval.left == interval.right:
        return _exact_text(interval.left)
    left, right = (
        "" if is_open_end(b) else _exact_text(b) for b in (interval.left, interval.right)
    )
    if not left:
        return f"{'≤' if interval.closed_right else '<'} {right}" if right else "any"
    if not right:
        return f"{'≥' if interval.closed_left else '>'} {left}"
    opening, closing = "[" if interval.closed_left else "(", "]" if interval.closed_right else ")"
    return f"{opening}{left}, {right}{closing}"


def counted(number: float, noun: str) -> str:
    """Write ``1 group`` or ``1,200 groups``."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """Write ``43%``, ``4.0%``, ``0.043%`` or ``99.7%``, never rounded to none or to all."""
    if not 1e-12 < share < 1 - 1e-12:
        return "" if np.isnan(share) else f"{round(100 * share)}%"
    if not 0.00001 <= share < 0.9995:
        return "under 0.001%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if share >= 0.995 else f"{100 * share:#.2g}".rstrip(".") + "%"


def number_text(value: float, digits: int = 3) -> str:
    """Write a mean or a rate with so many significant digits, and every digit before the point."""
    if not value or not 1e-6 <= abs(value) < 1e15:
        return "" if np.isnan(value) else f"{value:.{digits}g}"
    return f"{value:,.{max(digits - 1 - int(np.floor(np.log10(abs(value)))), 0)}f}"


def digits_to_tell_apart(values: Array) -> int:
    """The significant digits that give the range of some numbers two, and at least three in all."""
    span = np.nanmax(values, initial=-np.inf) - np.nanmin(values, initial=np.inf)
    if not span > 0:
        return 3
    largest = np.nanmax(np.abs(values))
    return int(np.clip(np.floor(np.log10(largest)) - np.floor(np.log10(span)) + 2, 3, 12))


def set_text(levels: Sequence[Any], sizes: Any) -> str:
    """Name a group by its levels, or by the largest of them: ``CA | NY | TX (+12)``."""
    if len(levels) <= NAMED_LEVELS:
        levels = told_apart(levels)
        return " | ".join(map(level_text, levels))
    largest = np.argsort(-sizes, kind="stable")[:NAMED_LEVELS]
    return f"{set_text([levels[i] for i in largest], sizes)} (+{len(levels) - NAMED_LEVELS})"


def run_text(levels: Sequence[Any]) -> str:
    """Name a run of neighbouring levels by its ends: ``A1 … B2``."""
    first, last = levels[0], levels[-1]
    if isinstance(first, pd.Interval) and isinstance(last, pd.Interval) and first <= last:
        return _interval_text(pd.Interval(first.left, last.right, first.closed))
    if len(levels) == 1:
        return level_text(first)
    if isinstance(first, float) and isinstance(last, float) and np.isinf([first, last]).any():
        return _interval_text(pd.Interval(*sorted([first, last]), "both"))
    first, last = told_apart([first, last])
    return f"{level_text(first)} {'|' if len(levels) == 2 else '…'} {level_text(last)}"


def told_apart(levels: Sequence[Any]) -> list[Any]:
    """The levels, with distinct texts in place of those that would read alike: 1 and "1"."""
    if set(map(type, levels)) == {str} and all(map(str.strip, levels)):
        return list(levels)  # each is its own text
    texts = [level_text(level) for level in levels]
    times = Counter(texts)
    return [
        level if times[text] == 1 else _particular_text(level)
        for level, text in zip(levels, texts, strict=True)
    ]


def _particular_text(level: Any) -> str:
    if isinstance(level, tuple):
        return " & ".join(map(_particular_text, level))
    return f'"{level}"' if isinstance(level, str) else _exact_text(level)


def made_distinct(labels: Iterable[str]) -> list[str]:
    """Number the repeats of a label, as when a level is itself called ``a | b``."""
    labels = list(labels)
    taken, distinct = set(labels), []
    seen: Counter[str] = Counter()
    for label in labels:
        seen[label] += 1
        if seen[label] > 1:
            while f"{label} #{seen[label]}" in taken:
                seen[label] += 1
            label = f"{label} #{seen[label]}"
            taken.add(label)
        distinct.append(label)
    return distinct


def derived_title(name: Any) -> str:
    """Name a target that only shares a column's name, as ``df["churn"] == "no"`` does."""
    return f"target (from {level_text(name)})"
