"""A report's findings on its target: which columns tell of it, how, and which levels are alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pdcat._explore.crosstab import Crosstab
from pdcat._explore.notes import percent
from pdcat._explore.summary import Summary
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._results.grouping import Grouping
from pdcat._results.report_parts import (
    Bar,
    Calls,
    Finding,
    Names,
    Picture,
    Text,
    counted,
    level,
    say,
)

CHANCE = 0.05  # of calling any column telling, when none is
MOST_RANKED = 15
MOST_LEVELS = 12
MOST_IN_ORDER = 28  # every bin, or every value of a number that is not cut
MOST_COLOURS = 6
MOST_MEMBERS = 12
FEW_ROWS = 30
CAUTION = 2  # standard errors; a level is named for its share only as far as that is sure
WEAK = 0.02  # held-out tau
UNRANKED = {"identifier", "constant", "duplicate", "numbers stored as text", "dates stored as text"}
ASIDES = {
    "giveaway": "possible leak",
    "gaps": "mostly its gaps",
    "codes": "codes, cut",
    "many small levels": "small levels",
}


@dataclass(frozen=True, eq=False)
class TargetFindings:
    """Words what a summary, cross-tables and a grouping say of the target."""

    name: Names
    call: Calls
    target: AnyCodebook
    summary: Summary

    @cached_property
    def _kinds(self) -> list[set[str]]:
        return [{note.kind for note in notes} for notes in self.summary.notes]

    @cached_property
    def _judged(self) -> Array:
        return np.array([UNRANKED.isdisjoint(kinds) for kinds in self._kinds])

    @cached_property
    def telling(self) -> Array:
        """The places in the summary of the columns that beat chance, by Bonferroni's bound."""
        table = self.summary.table
        beats_chance = table["p_value"] * self._judged.sum() < CHANCE
        return np.flatnonzero(self._judged & beats_chance & (table["tau_held_out"] > 0))

    def ranking(self) -> Finding:
        """Which columns tell most."""
        table, target, lines = (
            self.summary.table,
            self.name(self.target.name),
            [self.call("summary")],
        )
        if not len(self.telling):
            return Finding(say("No column tells more of {} than chance would.", target), [], lines)
        shown, scores = self.telling[:MOST_RANKED], table["tau_held_out"].to_numpy()
        bars = [
            Bar(
                self.name(table.index[i]),
                [scores[i] / scores[shown[0]]],
                percent(scores[i]),
                aside := next((ASIDES[kind] for kind in ASIDES if kind in self._kinds[i]), ""),
                faint=bool(aside),
            )
            for i in shown
        ]
        # A leak or a skipped question is not the finding, so the first column without one leads.
        sound = [i for i in self.telling if self._kinds[i].isdisjoint({"giveaway", "gaps"})]
        lead = (sound or self.telling)[0]
        aside_from = [table.index[i] for i in self.telling if i < lead]
        sentence = say(
            "{}{} tells most{}: it removes {}{} of the error in guessing {}, and {} of {} more "
            "than chance.",
            say("After {}, marked above, ", self.name.all(aside_from)) if aside_from else "",
            self.name(table.index[lead]),
            "" if sound else f" ({bars[0].aside})",
            "only " * int(scores[lead] < WEAK),
            percent(scores[lead]),
            target,
            f"{len(self.telling):,}",
            counted(len(table), "column") + (" tells" if len(self.telling) == 1 else " tell"),
        )
        more = len(self.telling) - len(shown)
        caption = say("Error removed on rows that were held out (tau)")
        picture = Picture(caption, bars, footnote=f"and {more:,} more" if more else "")
        return Finding(sentence, [picture], lines, "Ranking")

    def how(self, place: int, book: AnyCodebook, crosstab: Crosstab) -> Finding:
        """Where a class is commonest and rarest among the levels of a column."""
        shares, sizes, overall = crosstab.view("shares"), crosstab.sizes, crosstab.tables.y.share
        focus = 1 if len(overall) == 2 else int(crosstab.view("tau").sum(axis=0).argmax())
        high, low = _extremes(shares[:, focus], sizes)
        column, levels = self.name(book.name), crosstab.levels
        ending = "."
        if "gaps" in self._kinds[place]:
            answered = self.summary.table["tau_answered"].iloc[place]
            ending = f"; among the rows that have a value, tau is only {answered:.2g}."
            ending = ending.replace(" only", " only" * int(answered < WEAK))
            ending = (
                "." if np.isnan(answered) else ending.replace(f"{answered:.2g}", percent(answered))
            )
        labels = [_level_in(book, value) for value in levels[[high, low]]]
        sentence = say(
            "{} is {} in {} of the rows where {} is {}, and in {} where it is {}{}",
            self.name(self.target.name),
            _level_in(self.target, crosstab.classes[focus]),
            percent(shares[high, focus]),
            column,
            labels[0],
            percent(shares[low, focus]),
            labels[1],
            ending,
        )
        in_order = book.ordered or book.is_number
        shown = np.arange(len(levels))
        if len(levels) > (MOST_IN_ORDER if in_order else MOST_LEVELS + 1):
            shown = np.union1d(np.argsort(-sizes, kind="stable")[: MOST_LEVELS - 2], [high, low])
        if not in_order:
            shown = shown[np.argsort(-shares[shown, focus], kind="stable")]
        texts = [_level_in(book, value) for value in levels[shown]]
        shares, rows = shares[shown], crosstab.rows[shown]
        if len(rest := np.setdiff1d(np.arange(len(levels)), shown)):
            texts.append(say(counted(len(rest), "other level")))
            shares = np.vstack(
                [shares, crosstab.mass[rest].sum(axis=0) / crosstab.mass[rest].sum()]
            )
            rows = np.append(rows, crosstab.rows[rest].sum())
        picture = self._shares(texts, shares, rows, crosstab, focus)
        return Finding(sentence, [picture], [self.call("crosstab", book.name)], str(column))

    def alike(self, grouping: Grouping, book: AnyCodebook, crosstab: Crosstab) -> Finding | None:
        """The groups into which a column's levels fall, unless that is all or nothing."""
        label, column = book.name, self.name(book.name)
        table = grouping.table(label)
        if not 1 < len(table) < len(crosstab.levels):
            return None
        # Classes may be called "rows" or "levels", so their columns go by position.
        members, rows = table.iloc[:, 0].tolist(), table.iloc[:, 1].to_numpy()
        shares = table.iloc[:, 2 : 2 + len(crosstab.classes)].to_numpy(float)
        focus = 1 if shares.shape[1] == 2 else int(crosstab.view("tau").sum(axis=0).argmax())
        scores = grouping.summary.iloc[grouping.features.index(label)]
        kept = scores["tau_after"] / crosstab.view("tau").sum()
        if book.binned:
            pattern = "{} comes down to {}{}."
            parts: list[Text | str] = [column, f"{len(table)} ranges", ""]
        else:
            pattern = "The {} of {} fall into {}, which keep {} of its tau."
            parts = [
                counted(len(crosstab.levels), "level"),
                column,
                f"{len(table)} groups",
                percent(min(kept, 1)),
            ]
        in_order = book.ordered or book.is_number
        order = np.arange(len(table)) if in_order else np.argsort(-shares[:, focus], kind="stable")
        texts = [level(name) for name in table.index[order]]
        details = [
            None if book.binned or "(+" not in str(table.index[i]) else _members(members[i])
            for i in order
        ]
        picture = self._shares(texts, shares[order], rows[order], crosstab, focus, details)
        line = f"{self.call('fit_merge', label)}.table({self.call.literal(label, 'features')})"
        return Finding(say(pattern, *parts), [picture], [line], str(column))

    def _shares(
        self,
        labels: Sequence[Text],
        shares: Array,
        rows: Array,
        crosstab: Crosstab,
        focus: int,
        details: Sequence[Text | None] = (),
    ) -> Picture:
        """The share of one class in each level, or of a few classes stacked."""
        classes, overall = crosstab.classes, crosstab.tables.y.share[focus]
        is_stacked = 2 < len(classes) <= MOST_COLOURS
        longest = max(shares[:, focus].max(), overall)
        scale = 1 if longest > 0.5 else longest
        bars = [
            Bar(
                label,
                own.tolist() if is_stacked else [own[focus] / scale],
                percent(own[focus]),
                counted(count, "row"),
                details[i] if details else None,
                faint=count < FEW_ROWS,
            )
            for i, (label, own, count) in enumerate(zip(labels, shares, rows, strict=True))
        ]
        footnote = f"Pale bars rest on fewer than {FEW_ROWS} rows." * bool(rows.min() < FEW_ROWS)
        if is_stacked:
            caption = say(
                "Share of each class; the figure is that of {}",
                _level_in(self.target, classes[focus]),
            )
            return Picture(caption, bars, [level(value) for value in classes], footnote=footnote)
        caption = say(
            "Share {}; the line is all rows, {}",
            _level_in(self.target, classes[focus]),
            percent(overall),
        )
        return Picture(caption, bars, mark=overall / scale, footnote=footnote)

    def classes(self, classes: pd.Index, shares: Array) -> Picture:
        """The target's own shares."""
        shown = np.sort(np.argsort(-shares, kind="stable")[:MOST_LEVELS])
        bars = [
            Bar(_level_in(self.target, classes[i]), [shares[i]], percent(shares[i])) for i in shown
        ]
        more = f"and {len(shares) - len(shown):,} more" if len(shares) > len(shown) else ""
        return Picture(say("The classes of {}", self.name(self.target.name)), bars, footnote=more)


def _extremes(shares: Array, sizes: Array) -> tuple[int, int]:
    """The levels whose share is most surely high, and most surely low, by Wilson's bounds."""
    pull = CAUTION**2 / sizes
    spread = np.sqrt(pull * (shares * (1 - shares) + pull / 4))
    lower, upper = (shares + pull / 2 + [[-1], [1]] * spread) / (1 + pull)
    overall = np.average(shares, weights=sizes)
    high = int(np.where(shares >= overall, lower, -1).argmax())
    return high, int(np.where(shares < shares[high], upper, 2).argmin())


def _level_in(book: AnyCodebook, value: object) -> Text:
    if book.is_tick_box:
        return level("not ticked" if pd.isna(value) else "ticked")
    return level(value)


def _members(levels: Sequence[object]) -> Text:
    more = f" and {len(levels) - MOST_MEMBERS:,} more" if len(levels) > MOST_MEMBERS else ""
    shown = [level(value) for value in levels[:MOST_MEMBERS]]
    return say(" · ".join(["{}"] * len(shown)) + more, *shown)
