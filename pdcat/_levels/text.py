"""Levels and groups as text that a person can read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.bins import is_open_end

MISSING = "(missing)"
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
    if isinstance(value, float | np.floating):
        return _float_text(float(value))
    return str(value)


def _float_text(value: float) -> str:
    """Six digits, or two decimals. Whole numbers read the same after a gap has made them floats."""
    if not 1000 <= abs(value) < 1e15:
        return f"{value:.6g}"
    return f"{value:.2f}".rstrip("0").rstrip(".")


def _interval_text(interval: pd.Interval) -> str:
    left, right = level_text(interval.left), level_text(interval.right)
    if interval.left == interval.right:
        return left
    if is_open_end(interval.left):
        if is_open_end(interval.right):
            return "any"
        return f"{'≤' if interval.closed_right else '<'} {right}"
    if is_open_end(interval.right):
        return f"{'≥' if interval.closed_left else '>'} {left}"
    opening, closing = "[" if interval.closed_left else "(", "]" if interval.closed_right else ")"
    return f"{opening}{left}, {right}{closing}"


def set_text(levels: Sequence[Any], sizes: Any) -> str:
    """Name a group by its levels, or by the largest of them: ``CA | NY | TX (+12)``."""
    if len(levels) <= NAMED_LEVELS:
        return " | ".join(map(level_text, levels))
    largest = np.argsort(-sizes, kind="stable")[:NAMED_LEVELS]
    return f"{' | '.join(level_text(levels[i]) for i in largest)} (+{len(levels) - NAMED_LEVELS})"


def run_text(levels: Sequence[Any]) -> str:
    """Name a run of neighbouring levels by its ends: ``A1 … B2``."""
    first, last = levels[0], levels[-1]
    if isinstance(first, pd.Interval) and isinstance(last, pd.Interval) and first <= last:
        return _interval_text(pd.Interval(first.left, last.right, first.closed))
    if len(levels) == 1:
        return level_text(first)
    return f"{level_text(first)} {'|' if len(levels) == 2 else '…'} {level_text(last)}"


def made_distinct(labels: Iterable[str]) -> list[str]:
    """Number the repeats of a label, as when the levels 1 and "1" both read ``1``."""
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
