"""A report's findings on its target: which columns tell of it, how, and which levels are alike."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdcat._explore.crosstab import Crosstab
from pdcat._explore.notes import Kind
from pdcat._explore.pairs import ALPHA, FEW_ROWS, STANDARD_ERRORS, WITH_SKIPS
from pdcat._explore.skips import Skips
from pdcat._explore.summary import Summary
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._levels.text import NAMED_LEVELS, counted, level_text, percent
from pdcat._report.calls import Calls
from pdcat._report.parts import (
    Bar,
    Finding,
    Names,
    Picture,
    Text,
    and_more,
    level,
    listed,
    say,
)
from pdcat._results.grouping import Grouping
from pdcat._sources.request import is_label

MOST_RANKED = 15
MOST_LISTED = 200
LONGEST_SUBJECT = 30  # characters
ZOOMED_SHARE = 0.3  # bars that all stay under this are drawn longer
MOST_LEVEL_BARS = 12
MOST_IN_ORDER = 60  # upright bars that fit a phone
MOST_COLOURS = 6
MOST_MEMBERS = 8
# The most extreme of many small levels is partly noise, so a sentence prefers one with either.
AMPLE_SHARE, AMPLE_ROWS = 0.02, 300
RANGES = {"max_groups": 3, "ordered": True}  # enough for a trend or a peak
MOST_UNRANGED = 4  # levels in order that a sentence names one by one
WEAK = 0.02  # held-out tau


@dataclass(frozen=True, eq=False)
class TargetFindings:
    """Words what a summary, cross-tables and a grouping say of the target."""

    name: Names
    call: Calls
    target: AnyCodebook
    summary: Summary
    skips: Skips

    @cached_property
    def _kinds(self) -> list[set[Kind]]:
        return [{note.kind for note in notes} for notes in self.summary.notes]

    @cached_property
    def _fillers(self) -> dict[Hashable, str]:
        """The level that a column has where it was skipped."""
        return {c: skip.filler for skip in self.skips.found if skip.filler for c in skip.columns}

    @cached_property
    def _tested(self) -> Array:
        return np.array([all(kind.ranked for kind in kinds) for kinds in self._kinds])

    @cached_property
    def significant(self) -> Array:
        """The places in the summary of the columns that beat chance, by Bonferroni's bound."""
        table = self.summary.table
        beats_chance = table["p_value"] * self._tested.sum() < ALPHA
        return np.flatnonzero(self._tested & beats_chance & (table["tau_held_out"] > 0))

    @property
    def _subject(self) -> Text:
        """The target, unless its name would swamp every sentence, or is that of `age > 40`."""
        name = self.name(self.target.name)
        is_apt = len(str(name)) <= LONGEST_SUBJECT and is_label(self.call.target)
        return name if is_apt else say("the target")

    def is_sound(self, place: int) -> bool:
        """Whether a column is no likely leak, skipped question or misread code."""
        return not (any(kind.suspect for kind in self._kinds[place]) or self.is_misread(place))

    def is_misread(self, place: int) -> bool:
        """Whether a column was cut into ranges though it may hold codes."""
        is_binned = self.summary.table["kind"].iloc[place] == "binned"
        return is_binned and any(kind.misbinned for kind in self._kinds[place])

    def _aside(self, place: int) -> str:
        aside = next((kind.aside for kind in Kind if kind.aside and kind in self._kinds[place]), "")
        label = self.summary.table.index[place]
        is_skip = label in self._fillers or self.skips.tie([label, self.target.name])
        return aside or WITH_SKIPS * is_skip

    def ranking(self) -> Finding:
        """Which columns tell most."""
        table, lines = self.summary.table, [self.call("summary")]
        rest = np.setdiff1d(np.arange(len(table)), self.significant[:MOST_RANKED])
        folded = None
        if len(rest):
            folded = self._scores(rest[:MOST_LISTED], f"The {counted(len(rest), 'other column')}")
        if not len(self.significant):
            sentence = say("No column tells more about {} than chance would.", self._subject)
            return Finding(sentence, [], lines, folded=folded)
        # A leak or a skipped question is not the finding, so the first sound column leads.
        lead = next(filter(self.is_sound, self.significant), self.significant[0])
        above, score = (
            table.index[self.significant[self.significant < lead]],
            table["tau_held_out"].iloc[lead],
        )
        sentence = say(
            "{}{} tells most{}: knowing it removes {} of the error in guessing {}.",
            say("Apart from {}, flagged above, ", self.name.all(above)) if len(above) else "",
            self.name(table.index[lead]),
            ", but is flagged above" * bool(self._aside(lead)),
            "only " * bool(score < WEAK) + percent(score),
            self._subject,
        )
        picture = self._scores(
            self.significant[:MOST_RANKED], "Error removed on held-out rows (tau)"
        )
        tally = (
            f"Clearly beyond chance: {len(self.significant):,} of {counted(len(table), 'column')}."
        )
        return Finding(sentence, [replace(picture, footnote=tally)], lines, folded=folded)

    def _scores(self, places: Array, caption: str) -> Picture:
        scores, bars = self.summary.table["tau_held_out"].fillna(0).to_numpy(), []
        for i in places:
            is_chance = self._tested[i] and i not in self.significant
            aside = "may be chance" if is_chance else self._aside(i)
            label, length = self.name(self.summary.table.index[i]), scores[i] / (scores[0] or 1)
            bars.append(Bar(label, [length], percent(scores[i]), aside, faint=bool(aside)))
        return Picture(say(caption), bars, is_zoomed=True)

    def how(
        self, place: int, book: AnyCodebook, crosstab: Crosstab, ranges: Grouping | None
    ) -> Finding:
        """Where a class is commonest and rarest: among a column's levels, or its `ranges`."""
        focus, lines = _focus(crosstab), [self.call("crosstab", book.name)]
        shares, levels = crosstab.view("shares"), crosstab.levels
        is_gap = crosstab.tables.x.code == book.missing_code
        is_filler = np.array([value == self._fillers.get(book.name) for value in levels])
        ample = min(AMPLE_SHARE * crosstab.sizes.sum(), AMPLE_ROWS)
        named = _extremes(shares[:, focus], crosstab.sizes, is_gap | is_filler, ample)
        labels = [_level_in(book, value) for value in levels[named]]
        figures = [percent(share) for share in shares[named, focus]]
        groups = None if ranges is None else _Groups.of(ranges, book, crosstab)
        if Kind.GAPS in self._kinds[place] and is_gap.any():
            values = shares[~is_gap, focus]
            if (is_sure := crosstab.sizes[~is_gap] >= FEW_ROWS).any():
                values = values[is_sure]
            span = " to ".join(dict.fromkeys(map(percent, [values.min(), values.max()])))
            if book.binned:  # the span of twenty bins is no bound on finer ranges
                span = percent(_pooled(crosstab, np.flatnonzero(~is_gap))[focus])
            labels, figures = (
                [say("missing"), say("not")],
                [percent(shares[is_gap, focus][0]), span],
            )
            picture = self._levels(book, crosstab, np.flatnonzero(is_gap))
        elif groups is not None and len(groups) > 1:
            two = _extremes(groups.shares[:, focus], groups.rows, groups.is_gap, FEW_ROWS)
            labels = [groups.labels[i] for i in two]
            figures = [percent(share) for share in groups.shares[two, focus]]
            keywords = ", ".join(f"{name}={value}" for name, value in RANGES.items())
            lines.insert(0, self._table_line(book, keywords))
            picture = self._ranges(book, crosstab, groups)
        else:
            picture = self._levels(book, crosstab, named)
        sentence = say(
            "Where {} is {}, {} is {} in {} of the rows, against {} where it is {}.",
            self.name(book.name),
            labels[0],
            self._subject,
            _level_in(self.target, crosstab.classes[focus]),
            *figures,
            labels[1],
        )
        return Finding(sentence, [picture], lines, self._aside(place).capitalize())

    def _ranges(self, book: AnyCodebook, crosstab: Crosstab, groups: _Groups) -> Picture:
        """The levels in order, drawn upright, above the ranges that the sentence speaks of."""
        upright = int((crosstab.tables.x.code < book.in_sequence).sum())
        upright *= 2 < upright <= MOST_IN_ORDER
        picture = self._shares(
            [*map(level, crosstab.levels[:upright]), *groups.labels],
            np.vstack([crosstab.view("shares")[:upright], groups.shares]),
            np.append(crosstab.rows[:upright], groups.rows),
            crosstab,
        )
        return replace(picture, profile=picture.bars[:upright], bars=picture.bars[upright:])

    def _levels(self, book: AnyCodebook, crosstab: Crosstab, named: Array) -> Picture:
        """Every level's shares; of very many, those of the `named` and the largest."""
        focus, shares, levels = _focus(crosstab), crosstab.view("shares"), crosstab.levels
        in_order = book.ordered or book.is_number
        is_ordinary = crosstab.tables.x.code < book.in_sequence
        is_profile = in_order and MOST_LEVEL_BARS < is_ordinary.sum() <= MOST_IN_ORDER

        shown = np.arange(len(levels))
        if len(levels) > MOST_LEVEL_BARS + 1 and not is_profile:
            shown = np.union1d(
                np.argsort(-crosstab.sizes, kind="stable")[: MOST_LEVEL_BARS - 2], named
            )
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
        return picture

    def _table_line(self, book: AnyCodebook, keywords: str = "") -> str:
        label = self.call.literal(book.name, "features")
        return f"{self.call(f'fit_merge({keywords}', book.name)}.table({label})"

    def alike(self, grouping: Grouping, book: AnyCodebook, crosstab: Crosstab) -> Finding | None:
        """The groups into which a column's levels fall, unless that is all or nothing."""
        groups, column = _Groups.of(grouping, book, crosstab), self.name(book.name)
        if not 1 < len(groups) < len(crosstab.levels):
            return None
        order = np.arange(len(groups))
        if book.ordered or book.is_number:
            if book.in_sequence <= len(groups) - groups.is_gap.sum():  # only the gaps were merged
                return None
            pattern = f"For guessing {{}}, the values of {{}} come down to {len(groups)} groups."
            sentence = say(pattern, self._subject, column)
        else:
            order = np.argsort(-groups.shares[:, _focus(crosstab)].round(9), kind="stable")
            fewer = f"{len(crosstab.levels):,} levels come down to {len(groups)} groups."
            if surest := _surest(groups, crosstab):
                pattern = f"In {{}}, {{}} are alike for guessing {{}}: its {fewer}"
                sentence = say(pattern, column, listed([*map(level, surest)]), self._subject)
            else:
                sentence = say(f"In {{}}, only rare levels join others: its {fewer}", column)
        labels = [groups.labels[i] for i in order]
        picture = self._shares(labels, groups.shares[order], groups.rows[order], crosstab)
        if len(crosstab.classes) > MOST_COLOURS:
            footnote = f"{picture.footnote} The other classes count too, but are not drawn."
            picture = replace(picture, footnote=footnote.strip())
        return Finding(sentence, [picture], [self._table_line(book)])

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
        footnote = f"Faint bars rest on fewer than {FEW_ROWS} rows." * bool(rows.min() < FEW_ROWS)
        if is_stacked:
            caption = say("The share of each class; the figures are those of {}", name)
            return Picture(caption, bars, [level(value) for value in classes], footnote=footnote)
        caption = say("The share of {}; the line is that of all rows, {}", name, percent(overall))
        return Picture(caption, bars, mark=overall / scale, footnote=footnote, is_zoomed=scale < 1)

    def classes(self, classes: pd.Index, shares: Array) -> Picture:
        """The target's own shares."""
        shown = np.sort(np.argsort(-shares.round(9), kind="stable")[:MOST_LEVEL_BARS])
        bars = [
            Bar(_level_in(self.target, classes[i]), [shares[i]], percent(shares[i])) for i in shown
        ]
        caption = say("The classes of {}", self._subject)
        return Picture(caption, bars, footnote=and_more(len(shares), len(shown)))


@dataclass(frozen=True, eq=False)
class _Groups:
    """One feature's table in a grouping."""

    labels: list[Text]
    members: list[list[Any]]
    rows: Array
    shares: Array

    @classmethod
    def of(cls, grouping: Grouping, book: AnyCodebook, crosstab: Crosstab) -> _Groups:
        table = grouping.table(book.name)
        # Classes may be called "rows" or "levels", so the columns go by position.
        members, rows = table.iloc[:, 0].tolist(), table.iloc[:, 1].to_numpy()
        labels = [
            _members(own) if label.endswith(f"(+{len(own) - NAMED_LEVELS})") else level(label)
            for label, own in zip(table.index, members, strict=True)
        ]
        shares = table.iloc[:, 2 : 2 + len(crosstab.classes)].to_numpy(float)
        return cls(labels, members, rows, shares)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_gap(self) -> Array:
        return np.array([len(own) == 1 and pd.isna(own[0]) is True for own in self.members])


def _surest(groups: _Groups, crosstab: Crosstab) -> list[Any]:
    """A rare level is alike any other, so take the group with the largest second level, if any."""
    rows = dict(zip(map(level_text, crosstab.levels), crosstab.rows, strict=True))

    def size(value: Any) -> float:
        return rows[level_text(value)]

    by_size = [sorted(own, key=size, reverse=True) for own in groups.members if len(own) > 1]
    surest = max(by_size, key=lambda own: size(own[1]))
    return surest if size(surest[1]) >= FEW_ROWS else []


def wants_ranges(book: AnyCodebook, crosstab: Crosstab) -> bool:
    """Whether to speak of ranges, since one level of many in order says little of a trend."""
    return len(crosstab.levels) > MOST_UNRANGED and (book.ordered or book.is_number)


def _focus(crosstab: Crosstab) -> int:
    """The class to speak of: the second of two, or else the one that gives most of tau."""
    if len(crosstab.classes) == 2:
        return 1
    return int(crosstab.view("tau").sum(axis=0).round(12).argmax())


def _pooled(crosstab: Crosstab, levels: Array) -> Array:
    """The class shares of some levels together."""
    return crosstab.mass[levels].sum(axis=0) / crosstab.mass[levels].sum()


def _extremes(shares: Array, sizes: Array, is_gap: Array, ample: float) -> Array:
    """The levels whose share is most surely high, and most surely low, by Wilson's bounds.

    With z standard errors and c = z² / n, those are (p + c/2 ± √(c·p(1 − p) + c²/4)) / (1 + c).
    """
    is_sure = (sizes >= FEW_ROWS) & ~is_gap
    choices = (
        is_sure & (sizes >= ample),
        is_sure,
        ~is_gap,
        np.ones(len(sizes), bool),
    )
    places = np.flatnonzero(next(choice for choice in choices if choice.sum() > 1))
    shares, c = shares[places], STANDARD_ERRORS**2 / sizes[places]
    spread = np.sqrt(c * (shares * (1 - shares) + c / 4))
    lower, upper = np.round((shares + c / 2 + [[-1], [1]] * spread) / (1 + c), 9)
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
