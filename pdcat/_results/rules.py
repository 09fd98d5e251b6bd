"""Segments in the user's own levels and classes: exactly as conditions, or by what is typical."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import time
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdcat._levels.bins import FARTHEST_DATES, are_whole, place_among, with_open_ends
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array
from pdcat._levels.text import MISSING, NAMED_LEVELS, level_text, percent, run_text, told_apart
from pdcat._levels.values import as_measurements
from pdcat._results.recoder import Stage
from pdcat._results.segments import segment_labels
from pdcat._stats.tally import Cells

LONGEST_RULE = 200  # characters; a longer one is told in the segments of the step before
TYPICAL_PART = 0.8  # of a segment's rows
WIDEST_SHARES = 56  # characters across the columns of classes; more leave no room for a rule
LEADING = "leading classes"
_Terms = list[list[str]]  # alternatives, each of some conditions that all hold


@dataclass(frozen=True, eq=False)
class Condition:
    """The rows whose level is one of some codes."""

    codebook: AnyCodebook
    holds: Array  # for each code
    seen: Array  # which codes are worth naming, because the fit had rows of them
    takes_unseen: bool = False  # it also holds for what has no code
    names: Sequence[Any] = ()  # the levels told apart, where many conditions can share that work
    most_listed: int | None = None  # of its levels; the rest are only counted
    mostly_missing: bool = False  # if it holds for gaps, they are most of its rows

    def __str__(self) -> str:
        name = level_text(self.codebook.name)
        if self.codebook.is_tick_box and self.holds.sum() == 1:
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
        codebook, holds, unseen = self.codebook, self.holds, self.takes_unseen
        found: dict[str, Any] = {"feature": codebook.name, "above": None, "up_to": None}
        listed = holds & (np.arange(len(codebook)) != codebook.missing_code)
        on_scale = codebook.binned or codebook.nearest
        if on_scale and isinstance(codebook, Codebook):
            listed &= self._is_extra | codebook.nearest
            if self._runs:
                found["above"], found["up_to"] = self._bounds(codebook)
            else:
                unseen = False  # a new number goes by the bounds
        is_missing = holds[codebook.missing_code] if codebook.missing else self.takes_unseen
        levels = codebook.levels[listed].tolist()
        found |= {"levels": levels, "missing": bool(is_missing), "unseen": unseen}
        excluded = codebook.levels[self._special_within()].tolist() if on_scale else []
        return found | {"excluding": excluded} if excluded else found

    def _bounds(self, codebook: Codebook) -> tuple[Any, Any]:
        """Those of the one run. The whole scale gets an upper bound, as no bounds mean no range."""
        above, up_to = (e if e is None else codebook.bound(e) for e in self._edges(self._runs[0]))
        if above is not None or up_to is not None:
            return above, up_to
        if isinstance(codebook.cuts, pd.DatetimeIndex):
            return None, pd.Timestamp(FARTHEST_DATES[1], tz=codebook.cuts.tz and "UTC")
        if isinstance(codebook.cuts, pd.TimedeltaIndex):
            return None, time.max if codebook.time_of_day else pd.Timedelta.max
        return None, np.inf

    @cached_property
    def _is_extra(self) -> Array:
        """Which codes are special or missing."""
        return np.arange(len(self.codebook)) >= self.codebook.in_sequence

    @cached_property
    def _runs(self) -> list[Array]:
        codes = np.flatnonzero(self.holds & ~self._is_extra)
        return np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1) if len(codes) else []

    @property
    def _is_range(self) -> bool:
        """Whether bounds say it better than a list."""
        codebook, count = self.codebook, sum(map(len, self._runs))
        if not codebook.ordered or count in (0, codebook.in_sequence):
            return False
        if codebook.binned:
            return True
        is_plain = not isinstance(codebook.levels[0], pd.Interval)
        return is_plain and count > (1 if codebook.nearest else NAMED_LEVELS)

    def _edges(self, run: Array) -> tuple[Any, Any]:
        assert isinstance(self.codebook, Codebook)
        edges = [None, *self.codebook.cuts.tolist(), None]
        return edges[run[0]], edges[run[-1] + 1]

    def _run_text(self, name: str, run: Array) -> str:
        if self.codebook.binned:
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
            high = last if run[-1] < self.codebook.in_sequence - 1 else None
            below, above = "≤", "≥"
        if low is None:
            return f"{name} ≤ {high}"
        return f"{name} {above} {low}" if high is None else f"{low} {below} {name} ≤ {high}"

    def _special_within(self) -> Array:
        """The special values that the bounds would seem to include, though they are elsewhere."""
        codebook, within = self.codebook, []
        if isinstance(codebook, Codebook) and (codebook.binned or codebook.nearest):
            for code, value in enumerate(codebook.special, codebook.in_sequence):
                position = place_among(pd.Index([value]), codebook.cuts)
                if position is not None and self.holds[position[0]] and not self.holds[code]:
                    within.append(code)
        elif isinstance(codebook, Codebook):
            # A range that reaches an end of the order is open there.
            around = np.pad(self.holds[: codebook.in_sequence], 1, "edge")
            for code, before in enumerate(codebook.special_places, codebook.in_sequence):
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
        if self.codebook.binned or (self.codebook.nearest and self.holds[~self._is_extra].all()):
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
        return self.names or told_apart(self.codebook.levels.tolist())


def _bare(level: str) -> str:
    return "missing" if level == MISSING else level


def _unmistakable(level: Any) -> str:
    """A level's text, in quotes if it could be read as part of the rule around it."""
    text = level_text(level)
    is_confusing = text != text.strip() or any(mark in text for mark in (",", " and ", "{", "}"))
    return f'"{text}"' if isinstance(level, str) and (is_confusing or text == MISSING) else text


def as_in_rules(codebook: AnyCodebook) -> AnyCodebook:
    """A codebook by which a bound such as `x ≤ 3` is exactly true of new rows.

    A scale becomes bins, with whole edges between whole numbers. A special value that the fit never
    saw has no segment of its own, so it is read as any other value.
    """
    if not isinstance(codebook, Codebook):
        return codebook
    codebook = replace(codebook, marks=replace(codebook.marks, special=codebook.special))
    if not (codebook.nearest and codebook.in_sequence > 2):
        return codebook
    cuts = codebook.cuts
    if cuts.dtype == float and are_whole(as_measurements(codebook.values)):
        cuts = pd.Index(np.floor(cuts))
    bins = pd.IntervalIndex.from_breaks(with_open_ends(cuts))
    return replace(codebook, values=bins, binned=True, nearest=False, is_number=False)


def with_leading_classes(table: pd.DataFrame, classes: pd.Index) -> pd.DataFrame:
    """Replace wide columns of class shares, which follow `rows`, by each row's largest shares."""
    names = [level_text(label) for label in told_apart(classes.tolist())]
    # A heading wraps between its words, and a column has a space on each side.
    width = sum(max(map(len, ["0.0000", *name.split()])) + 2 for name in names)
    if len(names) <= 2 or width <= WIDEST_SHARES:
        return table
    start = table.columns.tolist().index("rows") + 1
    end = start + len(names)
    texts = []
    for shares in table.iloc[:, start:end].to_numpy(float):
        largest = np.argsort(-shares, kind="stable")[:NAMED_LEVELS]
        texts.append(
            "; ".join(f"{names[c]}: {percent(shares[c])}" for c in largest if shares[c] > 0)
        )
    before = table.iloc[:, :start].assign(**{LEADING: texts})
    return pd.concat([before, table.iloc[:, end:]], axis=1)


def rules_of(stages: Sequence[Stage]) -> list[str]:
    """A rule for each segment at the end of a chain."""
    earlier: list[_Terms | None] = [[[]]]  # None where a segment's own rule would run long
    texts: list[str] = []
    for number, stage in enumerate(stages):
        labels, spelled, texts = segment_labels(len(earlier)), [], []
        for sources in _sources_of(stage):
            terms = _spelled_out(sources, earlier)
            fits = terms is not None and (not number or len(_text(terms)) <= LONGEST_RULE)
            spelled.append(terms if fits else None)
            if terms is None or not fits:
                terms = [
                    [f"{' | '.join(labels[s] for s in before)} of step {number}", *condition]
                    for condition, before in sources.items()
                ]
            texts.append(_text(terms))
        earlier = spelled
    return texts


def _sources_of(stage: Stage) -> list[dict[tuple[str, ...], list[int]]]:
    """For each segment: its conditions on this step's column, and the segments each follows."""
    codebook, link = stage.codebook, stage.link
    before, codes = np.divmod(link.keys, link.levels)
    known = np.bincount(codes, minlength=len(codebook)) > 0
    names = told_apart(codebook.levels.tolist())
    sources: list[dict[tuple[str, ...], list[int]]] = [{} for _ in range(link.size)]
    order = np.lexsort([before, link.groups])
    changes = (np.diff(before[order]) != 0) | (np.diff(link.groups[order]) != 0)
    for own in np.split(order, np.flatnonzero(changes) + 1):
        holds = np.bincount(codes[own], minlength=len(codebook)) > 0
        text = (
            ()
            if (holds == known).all()
            else (str(Condition(codebook, holds, known, False, names)),)
        )
        sources[link.groups[own[0]]].setdefault(text, []).append(int(before[own[0]]))
    return sources


def _spelled_out(
    sources: dict[tuple[str, ...], list[int]], earlier: list[_Terms | None]
) -> _Terms | None:
    terms = []
    for condition, segments in sources.items():
        if len(segments) == len(earlier):  # whatever came before
            terms.append([*condition])
            continue
        for segment in segments:
            if (its_terms := earlier[segment]) is None:
                return None
            terms += [[*term, *condition] for term in its_terms]
    return terms


def _text(terms: _Terms) -> str:
    texts = [" and ".join(term) or "all rows" for term in terms]
    if len(terms) > 1:
        texts = [f"({t})" if len(term) > 1 else t for t, term in zip(texts, terms, strict=True)]
    return " or ".join(texts)


class Typical(NamedTuple):
    """The levels of a column that most of a segment's rows have."""

    run: list[int]  # the first and last code of a range, if there is one
    codes: list[int]  # of other levels, commonest first
    part: float  # of the segment's rows

    def text(self, codebook: AnyCodebook) -> str:
        """As in ``a | b (85%)``; or ``any``, if that would name every level."""
        if len(self.codes) + (self.run[1] - self.run[0] + 1 if self.run else 0) == len(codebook):
            return "any"
        names = [level_text(level) for level in told_apart(codebook.levels[self.codes].tolist())]
        if self.run:
            first, last = self.run
            ordinary = codebook.levels[first : last + 1].tolist()
            names.insert(0, run_text(ordinary))
        return f"{' | '.join(names)} ({self.part:.0%})"


def typical_levels(cells: Cells, codebook: AnyCodebook) -> list[Typical]:
    """What is typical of each segment, from the counts of a column's levels against them."""
    order = np.lexsort([cells.row, cells.column])
    bounds = np.flatnonzero(np.diff(cells.column[order])) + 1
    return [_typical(cells.row[own], cells.mass[own], codebook) for own in np.split(order, bounds)]


def _typical(codes: Array, mass: Array, codebook: AnyCodebook) -> Typical:
    parts, wanted = mass / mass.sum(), TYPICAL_PART - 1e-9
    on_scale = codes < codebook.in_sequence * codebook.ordered
    others = np.flatnonzero(~on_scale)
    others = others[np.argsort(-parts[others], kind="stable")][:NAMED_LEVELS]
    # Levels outside the scale are named until they, with the whole scale, hold enough.
    held = parts[on_scale].sum() + np.append(0, parts[others].cumsum())
    others = others[: held.searchsorted(wanted)]
    part, run = parts[others].sum(), []
    if part < wanted and on_scale.any():
        running = np.append(0, parts[on_scale].cumsum())
        ends = running.searchsorted(running[:-1] + min(wanted - part, running[-1]))
        starts = np.flatnonzero(ends < len(running))
        inside = running[ends[starts]] - running[starts]
        best = np.lexsort([-inside, codes[ends[starts] - 1] - codes[starts]])[0]
        run, part = codes[[starts[best], ends[starts[best]] - 1]].tolist(), part + inside[best]
    return Typical(run, codes[others].tolist(), float(part))
