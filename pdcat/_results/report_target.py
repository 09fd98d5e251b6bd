"""A report's findings on its target: which columns tell of it, how, and which levels are alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pdcat._explore.crosstab import Crosstab
from pdcat._explore.notes import percent
from pdcat._explore.summary import Summary
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._levels.text import NAMED_LEVELS
from pdcat._results.grouping import Grouping
from pdcat._results.report_parts import (
    Bar,
    Calls,
    Finding,
    Names,
    Picture,
    Text,
    and_more,
    counted,
    level,
    say,
)

CHANCE = 0.05  # of calling any column telling, when none is
MOST_RANKED = 15
MOST_LISTED = 200
LONGEST_SUBJECT = 30  # characters
ZOOMED_SHARE = 0.3  # bars that all stay under this are drawn longer
MOST_LEVELS = 12
MOST_IN_ORDER = 60  # upright bars that fit a phone
MOST_COLOURS = 6
MOST_MEMBERS = 8
FEW_ROWS = 30
CAUTION = 2  # standard errors; a level is named for its share only as far as that is sure
WEAK = 0.02  # held-out tau
UNRANKED = {"identifier", "constant", "duplicate", "numbers stored as text", "dates stored as text"}
ASIDES = {
    "giveaway": "possible leak",
    "gaps": "mostly its gaps",
    "identifier": "identifier",
    "constant": "constant",
    "duplicate": "duplicate",
    "numbers stored as text": "read as text",
    "dates stored as text": "read as text",
    "codes": "codes?",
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

    @property
    def _subject(self) -> Text:
        """The target, unless its name would swamp every sentence."""
        name = self.name(self.target.name)
        return name if len(str(name)) <= LONGEST_SUBJECT else say("the target")

    def is_sound(self, place: int) -> bool:
        """Whether a column is neither a likely leak nor a skipped question."""
        return self._kinds[place].isdisjoint({"giveaway", "gaps"})

    def ranking(self) -> Finding:
        """Which columns tell most."""
        table, lines = self.summary.table, [self.call("summary")]
        rest = np.setdiff1d(np.arange(len(table)), self.telling[:MOST_RANKED])
        folded = None
        if len(rest):
            folded = self._scores(rest[:MOST_LISTED], f"The {counted(len(rest), 'other column')}")
        if not len(self.telling):
            sentence = say("No column tells more about {} than chance would.", self._subject)
            return Finding(sentence, [], lines, folded=folded)
        # A leak or a skipped question is not the finding, so the first sound column leads.
        lead = next(filter(self.is_sound, self.telling), self.telling[0])
        above, score = (
            table.index[self.telling[self.telling < lead]],
            table["tau_held_out"].iloc[lead],
        )
        sentence = say(
            "{}{} tells most{}: knowing it removes {} of the error in guessing {}.",
            say("Apart from {}, flagged above, ", self.name.all(above)) if len(above) else "",
            self.name(table.index[lead]),
            "" if self.is_sound(lead) else ", but is flagged above",
            "only " * bool(score < WEAK) + percent(score),
            self._subject,
        )
        picture = self._scores(self.telling[:MOST_RANKED], "Error removed on held-out rows (tau)")
        tally = f"Clearly beyond chance: {len(self.telling):,} of {counted(len(table), 'column')}."
        return Finding(sentence, [replace(picture, footnote=tally)], lines, folded=folded)

    def _scores(self, places: Array, caption: str) -> Picture:
        scores, bars = self.summary.table["tau_held_out"].fillna(0).to_numpy(), []
        for i in places:
            aside = next((ASIDES[kind] for kind in ASIDES if kind in self._kinds[i]), "")
            aside = aside or ("" if i in self.telling else "may be chance")
            label, length = self.name(self.summary.table.index[i]), scores[i] / (scores[0] or 1)
            bars.append(Bar(label, [length], percent(scores[i]), aside, faint=bool(aside)))
        return Picture(say(caption), bars, is_zoomed=True)

    def how(self, place: int, book: AnyCodebook, crosstab: Crosstab) -> Finding:
        """Where a class is commonest and rarest among the levels of a column."""
        focus = _focus(crosstab)
        shares, levels = crosstab.view("shares"), crosstab.levels
        is_gap = crosstab.tables.x.code == book.missing_code
        if "gaps" in self._kinds[place] and is_gap.any():
            named = np.flatnonzero(is_gap)
        else:
            named = _extremes(shares[:, focus], crosstab.sizes, is_gap)
        in_order = book.ordered or book.is_number
        is_ordinary = crosstab.tables.x.code < book.in_sequence
        is_profile = in_order and MOST_LEVELS < is_ordinary.sum() <= MOST_IN_ORDER
        if is_profile and len(named) == 2 and 0 < named[1] < is_ordinary.sum() - 1:
            named = named[:1]  # the lowest of many bins in the middle is mostly luck
        sentence = self._contrast(book, crosstab, focus, named)

        shown = np.arange(len(levels))
        if len(levels) > MOST_LEVELS + 1 and not is_profile:
            shown = np.union1d(np.argsort(-crosstab.sizes, kind="stable")[: MOST_LEVELS - 2], named)
        if not in_order:
            shown = shown[np.argsort(-shares[shown, focus].round(9), kind="stable")]
        labels = [_level_in(book, value) for value in levels[shown]]
        shares, rows = shares[shown], crosstab.rows[shown]
        if len(rest := np.setdiff1d(np.arange(len(levels)), shown)):
            labels.append(say(counted(len(rest), "other level")))
            shares = np.vstack([shares, _pooled(crosstab, rest)])
            rows = np.append(rows, crosstab.rows[rest].sum())
        picture = self._shares(labels, shares, rows, crosstab)
        if is_profile:
            upright = int(is_ordinary.sum())
            picture = replace(picture, profile=picture.bars[:upright], bars=picture.bars[upright:])
        return Finding(sentence, [picture], [self.call("crosstab", book.name)])

    def _contrast(self, book: AnyCodebook, crosstab: Crosstab, focus: int, named: Array) -> Text:
        """The share of a class in one level, against another level or against all the rest."""
        first, second = (
            say("missing")
            if pd.isna(value) is True and not book.is_tick_box
            else _level_in(book, value)
            for value in crosstab.levels[named[[0, -1]]]
        )
        others = named[1:] if len(named) > 1 else np.delete(np.arange(len(crosstab.levels)), named)
        return say(
            "Where {} is {}, {} is {} in {} of the rows, against {} {}.",
            self.name(book.name),
            first,
            self._subject,
            _level_in(self.target, crosstab.classes[focus]),
            percent(_pooled(crosstab, named[:1])[focus]),
            percent(_pooled(crosstab, others)[focus]),
            say("where it is {}", second) if len(named) > 1 else "elsewhere",
        )

    def alike(self, grouping: Grouping, book: AnyCodebook, crosstab: Crosstab) -> Finding | None:
        """The groups into which a column's levels fall, unless that is all or nothing."""
        table, column = grouping.table(book.name), self.name(book.name)
        if not 1 < len(table) < len(crosstab.levels):
            return None
        # Classes may be called "rows" or "levels", so the columns go by position.
        members, rows = table.iloc[:, 0].tolist(), table.iloc[:, 1].to_numpy()
        shares = table.iloc[:, 2 : 2 + len(crosstab.classes)].to_numpy(float)
        if book.binned:
            pattern = f"{{}} comes down to {len(table)} groups of values that differ in the target."
        else:
            after = grouping.summary["tau_after"].iloc[grouping.features.index(book.name)]
            kept = percent(min(after / crosstab.view("tau").sum(), 1))
            pattern = f"The {len(crosstab.levels):,} levels of {{}} fall into {len(table)} groups"
            pattern += f", which keep {kept} of its tau."
        order = np.arange(len(table))
        if not (book.ordered or book.is_number):
            order = np.argsort(-shares[:, _focus(crosstab)].round(9), kind="stable")
        labels = [
            _members(members[i])
            if table.index[i].endswith(f"(+{len(members[i]) - NAMED_LEVELS})")
            else level(table.index[i])
            for i in order
        ]
        picture = self._shares(labels, shares[order], rows[order], crosstab)
        label = self.call.literal(book.name, "features")
        line = f"{self.call('fit_merge', book.name)}.table({label})"
        return Finding(say(pattern, column), [picture], [line])

    def _shares(
        self, labels: Sequence[Text], shares: Array, rows: Array, crosstab: Crosstab
    ) -> Picture:
        """The share of one class in each level, or of a few classes stacked."""
        classes, focus = crosstab.classes, _focus(crosstab)
        overall, name = crosstab.tables.y.share[focus], _level_in(self.target, classes[focus])
        is_stacked = 2 < len(classes) <= MOST_COLOURS
        longest = max(shares[:, focus].max(), overall)
        scale = longest if longest < ZOOMED_SHARE else 1
        bars = [
            Bar(
                label,
                own.tolist() if is_stacked else [own[focus] / scale],
                percent(own[focus]),
                counted(count, "row"),
                faint=count < FEW_ROWS,
            )
            for label, own, count in zip(labels, shares, rows, strict=True)
        ]
        footnote = f"Pale bars rest on fewer than {FEW_ROWS} rows." * bool(rows.min() < FEW_ROWS)
        if is_stacked:
            caption = say("The share of each class; the figures are those of {}", name)
            return Picture(caption, bars, [level(value) for value in classes], footnote=footnote)
        caption = say("The share of {}; the line is that of all rows, {}", name, percent(overall))
        return Picture(caption, bars, mark=overall / scale, footnote=footnote, is_zoomed=scale < 1)

    def classes(self, classes: pd.Index, shares: Array) -> Picture:
        """The target's own shares."""
        shown = np.sort(np.argsort(-shares.round(9), kind="stable")[:MOST_LEVELS])
        bars = [
            Bar(_level_in(self.target, classes[i]), [shares[i]], percent(shares[i])) for i in shown
        ]
        caption = say("The classes of {}", self._subject)
        return Picture(caption, bars, footnote=and_more(len(shares), len(shown)))


def _focus(crosstab: Crosstab) -> int:
    """The class to speak of: the second of two, or else the one that gives most of tau."""
    if len(crosstab.classes) == 2:
        return 1
    return int(crosstab.view("tau").sum(axis=0).round(12).argmax())


def _pooled(crosstab: Crosstab, levels: Array) -> Array:
    """The class shares of some levels together."""
    return crosstab.mass[levels].sum(axis=0) / crosstab.mass[levels].sum()


def _extremes(shares: Array, sizes: Array, is_gap: Array) -> Array:
    """The levels whose share is most surely high, and most surely low, by Wilson's bounds."""
    choices = (sizes >= FEW_ROWS) & ~is_gap, ~is_gap, np.ones(len(sizes), bool)
    places = np.flatnonzero(next(choice for choice in choices if choice.sum() > 1))
    shares, pull = shares[places], CAUTION**2 / sizes[places]
    spread = np.sqrt(pull * (shares * (1 - shares) + pull / 4))
    lower, upper = np.round((shares + pull / 2 + [[-1], [1]] * spread) / (1 + pull), 9)
    high = np.where(shares > shares.min(), lower, -1).argmax()
    others = np.flatnonzero((shares <= shares[high]) & (np.arange(len(shares)) != high))
    return places[[high, others[upper[others].argmin()]]]


def _level_in(book: AnyCodebook, value: object) -> Text:
    if book.is_tick_box:
        return level("not ticked" if pd.isna(value) else "ticked")
    return level(value)


def _members(levels: Sequence[object]) -> Text:
    """More of a group's levels than its label names."""
    shown = [level(value) for value in levels[:MOST_MEMBERS]]
    return say(f"{' | '.join(['{}'] * len(shown))} {and_more(len(levels), len(shown))}", *shown)
