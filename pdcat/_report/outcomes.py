"""How a report words and draws what some rows hold of its target: class shares, or a mean.

Every tally here is (lines, classes), where a line is a level or a group.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pdcat._explore.crosstab import CONFIDENCE, Crosstab
from pdcat._explore.pairs import FEW_ROWS, STANDARD_ERRORS
from pdcat._formats.page import Bar, Picture, Text, level, say
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._levels.text import counted, digits_to_tell_apart, number_text, percent, run_text
from pdcat._merging.count_table import shares_of
from pdcat._stats.bounds import wilson_interval
from pdcat._stats.families import Family
from pdcat._stats.tally import Tally

ZOOMED_SHARE = 0.3  # bars that all stay under this are drawn longer
MOST_COLOURS = 6


def level_in(codebook: AnyCodebook, value: object) -> Text:
    """A level, or what it means in a tick box."""
    if codebook.is_tick_box:
        return level("not ticked" if pd.isna(value) else "ticked")
    return level(value, codebook.levels)


def run_in(codebook: AnyCodebook, values: pd.Index) -> Text:
    """Some neighbouring levels, by their ends."""
    if codebook.binned or len(values) == 1:
        return level(run_text(values.tolist()), codebook.levels)
    ends = [level(value, codebook.levels) for value in values[[0, -1]]]
    return say("{} or {}" if len(values) == 2 else "{} to {}", *ends)


@dataclass(frozen=True, eq=False)
class Shares:
    """The outcomes of one column's levels and groups, for a target of classes."""

    subject: Text
    target: AnyCodebook
    crosstab: Crosstab
    event: Text | None  # what the second class of a derived target means

    @cached_property
    def _scale(self) -> int:
        """How many of the classes are in order."""
        in_order = self.target.ordered or self.target.is_number
        return int((self.crosstab.tables.y.code < self.target.in_sequence).sum()) * in_order

    @cached_property
    def _focus(self) -> slice:
        """The classes to speak of: the second of two, or else those whose share varies most.

        That is one class, or all of a scale from some point up.
        """
        classes, x = len(self.crosstab.classes), self.crosstab.tables.x
        if classes == 2:
            return slice(1, 2)
        excess = self.crosstab.view("shares") - self.crosstab.tables.y.share
        above = excess[:, : self._scale][:, :0:-1].cumsum(axis=1)
        spans = [slice(start, self._scale) for start in range(self._scale - 1, 0, -1)]
        spans += [slice(i, i + 1) for i in range(classes)]
        return spans[(x.share @ np.hstack([above, excess]) ** 2).round(12).argmax()]

    def values(self, tally: Tally) -> Array:
        """The number that stands for each line."""
        return shares_of(tally.mass)[:, self._focus].sum(axis=1)

    def text(self, value: float) -> str:
        """One of those numbers."""
        return percent(value)

    def bounds(self, tally: Tally, sizes: Array) -> Array:
        """How low and how high each number may well be, by Wilson's bounds: (2, lines)."""
        confidence = math.erf(STANDARD_ERRORS / math.sqrt(2))
        return wilson_interval(self.values(tally), sizes, confidence).round(9)

    def statement(self, figure: str) -> Text:
        """What is true of a line, given the text of its number."""
        classes, focus = self.crosstab.classes, self._focus
        outcome = self.event or say("{} is {}", self.subject, self._class)
        if focus.stop == self._scale > 2:
            lower = run_in(self.target, classes[: focus.start])
            outcome = say("{} rather than {}", outcome, lower)
        return say("{} in {} of the rows", outcome, figure)

    @property
    def _class(self) -> Text:
        classes = self.crosstab.classes[self._focus]
        if self.event:
            return say("rows where {}", self.event)
        if len(classes) > 1:
            return run_in(self.target, classes)
        return level_in(self.target, classes[0])

    def picture(self, labels: Sequence[Text], tally: Tally) -> Picture:
        """The share of one class in each line, or of a few classes stacked."""
        classes, values = self.crosstab.classes, self.values(tally)
        overall = self.crosstab.tables.y.share[self._focus].sum()
        longest = max(values.max(), overall)
        scale = longest if longest < ZOOMED_SHARE else 1
        if 2 < len(classes) <= MOST_COLOURS:
            caption = say("The share of each class; the figures are those of {}", self._class)
            bars, footnote = self._bars(labels, tally, shares_of(tally.mass))
            legend = [level(value, classes) for value in classes]
            return Picture(caption, bars, legend, footnote=footnote)
        pattern = "The share of {}; the line is that of all rows, {}"
        bars, footnote = self._bars(labels, tally, values[:, None] / scale)
        return Picture(
            say(pattern, self._class, percent(overall)),
            bars,
            mark=overall / scale,
            footnote=footnote,
            is_zoomed=scale < 1,
        )

    def _bars(self, labels: Sequence[Text], tally: Tally, lengths: Array) -> tuple[list[Bar], str]:
        rows = tally.rows.sum(axis=1)
        bars = [
            Bar(label, own.tolist(), self.text(value), counted(count, "row"), count < FEW_ROWS)
            for label, own, value, count in zip(
                labels, lengths, self.values(tally), rows, strict=True
            )
        ]
        return bars, f"Faint bars rest on fewer than {FEW_ROWS} rows." * bool(rows.min() < FEW_ROWS)


@dataclass(frozen=True, eq=False)
class Means(Shares):
    """The same for an amount, whose `subject` is its mean or its rate."""

    family: Family
    with_intervals: bool  # the tallies know nothing of clusters

    def values(self, tally: Tally) -> Array:
        """The mean of each line."""
        return self.family.mean(tally.mass.T)

    def text(self, value: float) -> str:
        """One mean."""
        return number_text(value, self._digits)

    @cached_property
    def _digits(self) -> int:
        return digits_to_tell_apart(self.values(self.crosstab.tally))

    def bounds(self, tally: Tally, sizes: Array) -> Array:
        """The interval of each mean, which is unbounded for a single row."""
        bounds = self.family.interval(tally.map(np.transpose), CONFIDENCE)
        return np.where(np.isnan(bounds), [[-np.inf], [np.inf]], bounds)

    def statement(self, figure: str) -> Text:
        """What is true of a line, given the text of its mean."""
        return say("{} is {}", self.subject, figure)

    def picture(self, labels: Sequence[Text], tally: Tally) -> Picture:
        """Each line's mean as a bar, with its interval."""
        values, rows = self.values(tally), tally.rows.sum(axis=1)
        overall = float(self.family.mean(self.crosstab.mass.sum(axis=0)))
        bounds = self.bounds(tally, rows)
        start = min(0, values.min())
        # An interval may lengthen the scale, but must not squeeze the means.
        span = min(bounds.max() - start, 1.5 * (max(values.max(), overall) - start)) or 1
        bars, footnote = self._bars(labels, tally, (values[:, None] - start) / span)
        if self.with_intervals:
            ends = ((bounds - start) / span).clip(0, 1).T.tolist()
            bars = [bar._replace(interval=own) for bar, own in zip(bars, ends, strict=True)]
            footnote = f"Thin lines show the margin of error ({CONFIDENCE:.0%} sure). {footnote}"
        footnote += f" Bars start at {self.text(start)}." * bool(start)
        caption = say(
            "Bars show {}; the line is that of all rows, {}", self.subject, self.text(overall)
        )
        mark = (overall - start) / span
        return Picture(caption, bars, mark=mark, footnote=footnote.strip(), is_zoomed=True)
