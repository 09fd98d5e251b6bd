"""Some levels of one column as a condition, in words and as data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import time
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.bins import FARTHEST_DATES, are_whole, place_among, with_open_ends
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array
from pdcat._levels.text import MISSING, NAMED_LEVELS, level_text, told_apart
from pdcat._levels.values import as_measurements


@dataclass(frozen=True, eq=False)
class Condition:
    """The rows whose level is one of some codes."""

    book: AnyCodebook
    holds: Array  # for each code
    seen: Array  # which codes are worth naming, because the fit had rows of them
    takes_unseen: bool = False  # it also holds for what has no code
    names: Sequence[Any] = ()  # the levels told apart, where many conditions can share that work
    most_listed: int | None = None  # of its levels; the rest are only counted
    mostly_missing: bool = False  # if it holds for gaps, they are most of its rows

    def __str__(self) -> str:
        name = level_text(self.book.name)
        if self.book.is_tick_box and self.holds.sum() == 1:
            return f"{name} is {'not ' * bool(self.holds[-1])}ticked"
        if not self._is_range:
            return self._as_set(name)
        text = " or ".join(self._run_text(name, run) for run in self._runs)
        also = self._texts(np.flatnonzero(self.holds & self.seen & self._is_extra))
        is_turned = self.mostly_missing and also[-1:] == [MISSING]
        but = self._texts(self._special_within())
        if is_turned:  # or a sliver of the scale would pass for the finding
            text, also = f"{name} is missing", [text, *also[:-1]]
        notes = [f"or {_bare(level)}" for level in also] + [f"not {level}" for level in but]
        text = f"({text})" if len(self._runs) > 1 and not is_turned else text
        return f"{text} ({', '.join(notes)})" if notes else text

    def data(self) -> dict[str, Any]:
        """The condition as plain values. It must be one run, if the column is cut into bins."""
        book, holds, unseen = self.book, self.holds, self.takes_unseen
        found: dict[str, Any] = {"feature": book.name, "above": None, "up_to": None}
        listed = holds & (np.arange(len(book)) != book.missing_code)
        on_scale = book.binned or book.nearest
        if on_scale and isinstance(book, Codebook):
            listed &= self._is_extra | book.nearest
            if self._runs:
                found["above"], found["up_to"] = self._bounds(book)
            else:
                unseen = False  # a new number goes by the bounds
        is_missing = holds[book.missing_code] if book.missing else self.takes_unseen
        levels = book.levels[listed].tolist()
        found |= {"levels": levels, "missing": bool(is_missing), "unseen": unseen}
        excluded = book.levels[self._special_within()].tolist() if on_scale else []
        return found | {"excluding": excluded} if excluded else found

    def _bounds(self, book: Codebook) -> tuple[Any, Any]:
        """Those of the one run. The whole scale gets an upper bound, as no bounds mean no range."""
        above, up_to = (e if e is None else book.bound(e) for e in self._edges(self._runs[0]))
        if above is not None or up_to is not None:
            return above, up_to
        if isinstance(book.cuts, pd.DatetimeIndex):
            return None, pd.Timestamp(FARTHEST_DATES[1], tz=book.cuts.tz and "UTC")
        if isinstance(book.cuts, pd.TimedeltaIndex):
            return None, time.max if book.time_of_day else pd.Timedelta.max
        return None, np.inf

    @cached_property
    def _is_extra(self) -> Array:
        """Which codes are special or missing."""
        return np.arange(len(self.book)) >= self.book.in_sequence

    @cached_property
    def _runs(self) -> list[Array]:
        codes = np.flatnonzero(self.holds & ~self._is_extra)
        return np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1) if len(codes) else []

    @property
    def _is_range(self) -> bool:
        """Whether bounds say it better than a list."""
        book, count = self.book, sum(map(len, self._runs))
        if not book.ordered or count in (0, book.in_sequence):
            return False
        if book.binned:
            return True
        is_plain = not isinstance(book.levels[0], pd.Interval)
        return is_plain and count > (1 if book.nearest else NAMED_LEVELS)

    def _edges(self, run: Array) -> tuple[Any, Any]:
        assert isinstance(self.book, Codebook)
        edges = [None, *self.book.cuts.tolist(), None]
        return edges[run[0]], edges[run[-1] + 1]

    def _run_text(self, name: str, run: Array) -> str:
        if self.book.binned:
            # An interval of one point is written with every digit that matters.
            low, high = (
                None if edge is None else level_text(pd.Interval(edge, edge, "both"))
                for edge in self._edges(run)
            )
            below, above = "<", ">"
        else:
            first, last = self._texts(run[[0, -1]])
            if len(run) == 1:
                return f"{name} = {first}"
            low = first if run[0] else None
            high = last if run[-1] < self.book.in_sequence - 1 else None
            below, above = "≤", "≥"
        if low is None:
            return f"{name} ≤ {high}"
        return f"{name} {above} {low}" if high is None else f"{low} {below} {name} ≤ {high}"

    def _special_within(self) -> Array:
        """The special values that the bounds would seem to include, though they are elsewhere."""
        book, within = self.book, []
        if isinstance(book, Codebook) and (book.binned or book.nearest):
            for code, value in enumerate(book.special, book.in_sequence):
                place = place_among(pd.Index([value]), book.cuts)
                if place is not None and self.holds[place[0]] and not self.holds[code]:
                    within.append(code)
        elif isinstance(book, Codebook):
            # A range that reaches an end of the order is open there.
            around = np.pad(self.holds[: book.in_sequence], 1, "edge")
            for code, before in enumerate(book.special_places, book.in_sequence):
                if around[before : before + 2].all() and not self.holds[code]:
                    within.append(code)
        return np.array(within, np.intp)

    def _as_set(self, name: str) -> str:
        """List the levels inside, or those outside where they are fewer."""
        inside, outside = (np.flatnonzero(side & self.seen) for side in (self.holds, ~self.holds))
        # Without unseen levels "not in" is not quite the rule, so it must save more than a word.
        is_negated = len(outside) < len(inside) and (
            self.takes_unseen or len(inside) > NAMED_LEVELS
        )
        if self.book.binned or (self.book.nearest and self.holds[~self._is_extra].all()):
            # Bins are never listed, and nor is a whole scale: it holds for all of them or for none.
            is_negated = bool(self._runs)
        codes = outside if is_negated else inside
        levels = self._texts(codes[: self.most_listed])
        if len(levels) < len(codes):
            levels.append(f"… {len(codes) - len(levels):,} more")
        if levels == [MISSING]:
            return f"{name} is {'not ' * is_negated}missing"
        if len(levels) == 1 and not is_negated:
            return f"{name} = {levels[0]}"
        return f"{name} {'not ' * is_negated}in {{{', '.join(levels)}}}"

    def _texts(self, codes: Array) -> list[str]:
        return [_unmistakable(self._levels[code]) for code in codes.tolist()]

    @cached_property
    def _levels(self) -> Sequence[Any]:
        return self.names or told_apart(self.book.levels.tolist())


def _bare(level: str) -> str:
    return "missing" if level == MISSING else level


def _unmistakable(level: Any) -> str:
    """A level's text, in quotes if it could be read as part of the rule around it."""
    text = level_text(level)
    is_confusing = text != text.strip() or any(mark in text for mark in (",", " and ", "{", "}"))
    return f'"{text}"' if isinstance(level, str) and (is_confusing or text == MISSING) else text


def as_in_rules(book: AnyCodebook) -> AnyCodebook:
    """A codebook by which a bound such as `x ≤ 3` is exactly true of new rows.

    A scale becomes bins, with whole edges between whole numbers. A special value that the fit never
    saw has no segment of its own, so it is read as any other value.
    """
    if not isinstance(book, Codebook):
        return book
    book = replace(book, marks=replace(book.marks, special=book.special))
    if not (book.nearest and book.in_sequence > 2):
        return book
    cuts = book.cuts
    if cuts.dtype == float and are_whole(as_measurements(book.values)):
        cuts = pd.Index(np.floor(cuts))
    bins = pd.IntervalIndex.from_breaks(with_open_ends(cuts))
    return replace(book, values=bins, binned=True, nearest=False, is_number=False)
