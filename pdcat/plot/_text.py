"""Users' values as text that Matplotlib draws literally."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import matplotlib as mpl
import pandas as pd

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
        alike[_cut(text, most, most // 3)].append(text)
    short: dict[str, str] = {}
    for cut, clashing in alike.items():
        cuts = _cut_at_difference(clashing, most) if len(clashing) > 1 else [cut]
        short.update(zip(clashing, cuts, strict=True))
    return made_distinct(short[text] for text in texts)


def short_group(label: Any, most: int, lines: float) -> str:
    """Fit a label such as ``a | b | c`` with a line for each level, or else without the last."""
    text = level_text(label).replace("\n", " ")
    members = text.split(" | ")
    if len(text) > most and len(members) <= lines:
        return " |\n".join(short_labels(members, most))
    while len(text) > most and len(members) > 1:
        members.pop()
        text = " | ".join([*members, "…"])
    return short_labels([text], most)[0]


def short_name(name: Any, default: str) -> str:
    """Write the name of a column, which may have none."""
    return default if name is None else short_labels([name], 40)[0]


def feature_name(levels: pd.Index) -> str:
    """Write the name of the feature that has these levels, which may be a joint."""
    names = [level_text(name) for name in levels.names if name is not None]
    return short_name("+".join(names) or None, "feature")


def counted(number: float, noun: str) -> str:
    """Write ``1 group`` or ``1,200 groups``."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def _cut(text: str, most: int, tail: int) -> str:
    if len(text) <= most:
        return text
    return f"{text[: most - tail - 1].rstrip()}…{text[len(text) - tail :].lstrip()}"


def _cut_at_difference(texts: list[str], most: int) -> list[str]:
    """Skip from the start that the texts share to just before the place where they differ."""
    first, last, head = min(texts), max(texts), most // 3
    shared = next(i for i in range(len(last)) if first[i : i + 1] != last[i])
    word = first.rfind(" ", 0, shared) + 1
    resume = max(head, word if shared - word < head else shared - 2)
    rests = [_cut(text[resume:], most - head - 1, 0) for text in texts]
    if len(set(rests)) < len(rests):
        rests = [_cut(text[resume:], most - head - 1, head) for text in texts]
    return [f"{first[:head].rstrip()}…{rest}" for rest in rests]
