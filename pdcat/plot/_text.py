"""Users' values as text that Matplotlib draws literally."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from os.path import commonprefix
from typing import Any

import matplotlib as mpl

from pdcat._levels.text import level_text, made_distinct

LONGEST = 28  # characters in a label


def literal(text: str) -> str:
    """Escape dollar signs, which unlike ``parse_math=False`` also holds for ticks made later."""
    return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text


def short_labels(values: Iterable[Any], most: int = LONGEST) -> list[str]:
    """Write each value on one line of about `most` characters, keeping them all distinct."""
    texts = made_distinct(level_text(value).replace("\n", " ") for value in values)
    alike = defaultdict(list)
    for text in texts:
        alike[_cut(text, most)].append(text)
    short = {}
    for cut, clashing in alike.items():
        # Where the cut hid the difference, resume just before it.
        head = most // 3
        resume = max(head, len(commonprefix(clashing)) - 3)
        for text in clashing:
            hidden = len(clashing) > 1 and len(text) > most
            short[text] = f"{text[:head]}…{_cut(text[resume:], most - head - 1)}" if hidden else cut
    return made_distinct(short[text] for text in texts)


def short_name(name: Any, default: str) -> str:
    """Write the name of a column, which may have none."""
    return default if name is None else short_labels([name], 40)[0]


def counted(number: float, noun: str) -> str:
    """Write ``1 group`` or ``1,200 groups``."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def _cut(text: str, most: int) -> str:
    tail = most // 3
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"
