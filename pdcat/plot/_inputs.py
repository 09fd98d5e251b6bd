"""What the plots are given: numbers as checked arrays, and names as short, literal text."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd

from pdcat._errors import listing
from pdcat._levels.text import level_text, made_distinct, told_apart

LONGEST = 48  # characters in a label
SHORTEST_PIECE = 4  # characters; a label cut into smaller pieces cannot be read
LONG_WORD = 14
WORD = re.compile(r"\d{1,8}|[^\W\d_]{1,8}|.")
SEAM = re.compile(r"(?<= - )|(?<=: )|(?= [&|] )")  # question - answer, joints, and groups
# What a title calls each measure, and what its scale says.
MEASURE_TITLES = {
    "tau": ("Goodman-Kruskal τ", "τ (share of error removed)"),
    "lam": ("Goodman-Kruskal λ", "λ (share of error removed)"),
    "gini_reliability": ("Reliability", "E(Gini(feature | target)): smaller is more reliable"),
    "uc": ("Uncertainty coefficient", "I(feature; target) / H(feature)"),
    "theils_u": ("Theil's U", "I(feature; target) / H(target)"),
    "mutual_info": ("Mutual information", "I(feature; target), in bits"),
    "cmim": ("Added information (CMIM)", "bits beyond any one feature ranked before"),
    "cramers_v": ("Cramér's V", "V"),
    "gamma": ("Goodman-Kruskal γ", "γ"),
    "somers_d": ("Somers' D", "D of the target given the feature"),
    "kendall_tau_b": ("Kendall's τ-b", "τ-b"),
}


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


def check_shape(name: str, values: np.ndarray, shape: tuple[int, ...]) -> None:
    """Refuse cells that cannot be matched to those of a table by position."""
    if values.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}; got {values.shape}.")


def count_table(counts: pd.DataFrame) -> np.ndarray:
    """Read a table of levels by classes."""
    check_type("counts", counts, pd.DataFrame)
    return non_negative("counts", counts)


def level_sizes(name: str, sizes: Any, table: np.ndarray) -> np.ndarray:
    """Read the size of each level, which by default is the sum of its counts."""
    if sizes is None:
        return table.sum(axis=1)
    check_one_per_level(name, sizes, len(table))
    return non_negative(name, pd.Series(sizes))


def non_negative(name: str, data: pd.Series | pd.DataFrame) -> np.ndarray:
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


def largest_first(values: np.ndarray) -> np.ndarray:
    """Order positions by falling value, with ties as given and NaN last."""
    return np.argsort(-values, kind="stable")


class Noted(NamedTuple):
    """A name with a remark that stays whole when the name is shortened."""

    name: Any
    note: str


def noted(names: Iterable[Any], notes: Mapping[Hashable, str] | None) -> tuple[list, np.ndarray]:
    """Attach the notes to their names, and say which names have one."""
    notes = {} if notes is None else dict(notes)
    named = [Noted(name, notes[name]) if notes.get(name) else name for name in names]
    return named, np.array([isinstance(name, Noted) for name in named])


def literal(text: str) -> str:
    """Escape dollar signs, which unlike ``parse_math=False`` also holds for ticks made later."""
    return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text


def short_labels(values: Iterable[Any], most: int = LONGEST) -> list[str]:
    """Write each value on one line of about `most` characters, keeping them all distinct."""
    named = [value if isinstance(value, Noted) else Noted(value, "") for value in values]
    names = told_apart([name for name, _ in named])
    texts = made_distinct(level_text(name).replace("\n", " ") for name in names)
    notes = [note and f" ({note})" for _, note in named]
    ends = [[word.end() for word in WORD.finditer(text)] for text in texts]
    sharing = Counter(text[:end] for text, own in zip(texts, ends, strict=True) for end in own)
    labels = []
    for text, note, own in zip(texts, notes, ends, strict=True):
        if len(text) > (room := max(most - len(note), 2 * most // 3)):
            # A text is known by the places where it parts from others that began the same way.
            forks = [a for a, b in pairwise(own) if sharing[text[:b]] < sharing[text[:a]]]
            starts = {0, *forks, *(seam.start() for seam in SEAM.finditer(text)), len(text)}
            text = _fit([text[a:b] for a, b in pairwise(sorted(starts))], room)
        labels.append(text.replace("….", "…") + note)
    return made_distinct(labels)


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
    return default if name is None else short_labels([name], 60)[0]


def feature_name(levels: pd.Index, default: str = "feature") -> str:
    """Write the name of the feature that has these levels, which may be a joint."""
    names = [level_text(name) for name in levels.names if name is not None]
    return short_name("+".join(names) or None, default)


def decimals(largest: float) -> int:
    """Count the decimals that give the largest of some scores three digits."""
    return max(0, 2 - math.floor(math.log10(largest or 1)))


def _fit(pieces: list[str], most: int) -> str:
    """Keep the start of every piece, and twice as much of the last, which is the most its own."""
    for length in range(most, SHORTEST_PIECE - 1, -1):
        text = "".join(_truncated(piece, length) for piece in pieces[:-1]) + _truncated(
            pieces[-1], 2 * length
        )
        if len(text) <= most:
            return text
    last = _truncated(pieces[-1], 2 * most // 3)
    return _truncated("".join(pieces[:-1]), most - len(last)) + last


def _truncated(text: str, most: int) -> str:
    """End after a whole word, unless that gives up much room or leaves a mere letter."""
    if len(text) <= most:
        return text
    space = max(text.rfind(mark, 0, most) for mark in " /_")
    return text[: space if space >= max(2, most - LONG_WORD) else most - 1].rstrip(" -") + "…"
