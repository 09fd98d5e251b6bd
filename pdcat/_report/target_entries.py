"""A report's findings on its target: which columns tell of it, how, and which levels are alike."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdcat._explore.crosstab import Crosstab
from pdcat._explore.pairs import FEW_ROWS, FINDING_ALPHA, WITH_SKIPS
from pdcat._explore.skips import Skips
from pdcat._explore.summary import Summary
from pdcat._findings.catalogue import Kind
from pdcat._formats.page import (
    LONGEST_NAME,
    NAMED_IN_SENTENCE,
    Bar,
    Entry,
    Names,
    Picture,
    Text,
    and_more,
    level,
    listed,
    say,
)
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._levels.text import (
    EXACT_DIGITS,
    NAMED_LEVELS,
    counted,
    digits_to_tell_apart,
    level_text,
    number_text,
    percent,
)
from pdcat._report.calls import Calls
from pdcat._report.outcomes import MOST_COLOURS, Means, Shares, level_in, run_in
from pdcat._results.group_tables import members_of
from pdcat._results.grouping import Grouping
from pdcat._results.model_report import drivers_picture
from pdcat._sources.source import Source
from pdcat._stats.tables import Tables
from pdcat._stats.tally import Tally

MOST_RANKED = 15
MOST_LISTED = 200
LONGEST_SUBJECT = 30  # characters
MOST_LEVEL_BARS = 12
MOST_IN_ORDER = 60  # upright bars that fit a phone
MOST_MEMBERS = 8
# The most extreme of many small levels is partly noise, so a sentence prefers one with either.
AMPLE_SHARE, AMPLE_ROWS = 0.02, 300
RANGES = {"max_groups": 3, "ordered": True}  # enough for a trend or a peak
MOST_UNRANGED = 4  # levels in order that a sentence names one by one
WEAK = 0.02  # held-out tau


@dataclass(frozen=True, eq=False)
class TargetEntries:
    """Words what a summary, cross-tables and a grouping say of the target."""

    name: Names
    call: Calls
    source: Source
    summary: Summary
    skips: Skips
    event: Text | None  # what the second class of a derived target means

    @property
    def target(self) -> AnyCodebook:
        """The target's codebook."""
        return self.source.codebook(self.source.target)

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
        beats_chance = table["p_value"] * self._tested.sum() < FINDING_ALPHA
        return np.flatnonzero(self._tested & beats_chance & (table["tau_held_out"] > 0))

    @property
    def _subject(self) -> Text:
        """The target, unless its name would swamp every sentence, or is that of `age > 40`."""
        name = self.name(self.target.name)
        is_apt = len(str(name)) <= LONGEST_SUBJECT and self.target.name in self.call.target_labels
        return name if is_apt else say("the target")

    @property
    def _is_rate(self) -> bool:
        return self.source.family.has_exposure

    @property
    def _mean(self) -> Text:
        """What a level predicts of an amount."""
        if (exposure := self.source.exposure) is None:
            return say("the average of {}", self._subject)
        is_column = exposure.name in self.call.target_labels  # `days / 365` has another unit
        unit = self.name(exposure.name) if is_column else say("exposure")
        return say("{} per unit of {}", self._subject, unit)

    def is_sound(self, position: int) -> bool:
        """Whether a column is no likely leak, skipped question or misread code."""
        return not (
            any(kind.suspect for kind in self._kinds[position]) or self.is_misread(position)
        )

    def may_add(self, position: int) -> bool:
        """Whether a column is sound, and does not name customers or households either."""
        return self.is_sound(position) and Kind.SMALL_LEVELS not in self._kinds[position]

    def is_misread(self, position: int) -> bool:
        """Whether a column was cut into ranges though it may hold codes."""
        is_binned = self.summary.table["kind"].iloc[position] == "binned"
        return is_binned and any(kind.misbinned for kind in self._kinds[position])

    def _aside(self, position: int) -> str:
        aside = next(
            (kind.aside for kind in Kind if kind.aside and kind in self._kinds[position]), ""
        )
        label = self.summary.table.index[position]
        is_skip = label in self._fillers or self.skips.tie([label, self.target.name])
        return aside or WITH_SKIPS * is_skip

    def ranking(self) -> Entry:
        """Which columns tell most."""
        table, lines = self.summary.table, [self.call("summary")]
        rest = np.setdiff1d(np.arange(len(table)), self.significant[:MOST_RANKED])
        folded = None
        if len(rest):
            caption = f"The {len(rest):,} other columns" if len(rest) > 1 else "The other column"
            if not len(self.significant):
                caption = "The score of each column"
            folded = self._scores(rest[:MOST_LISTED], caption)
            folded = replace(folded, footnote=and_more(len(rest), MOST_LISTED))
        if not len(self.significant):
            pattern = "No column tells more about {} than chance would{}."
            sentence = say(pattern, self._subject, self.call.allowance)
            return Entry(sentence, [], lines, folded=folded)
        # A leak or a skipped question is not the finding, so the first sound column leads.
        lead = next(filter(self.is_sound, self.significant), self.significant[0])
        above = table.index[self.significant[self.significant < lead]]
        score = table["tau_held_out"].iloc[lead]
        sentence = say(
            "{}{} tells {}{}: knowing it removes {} of the error in guessing {}.",
            say("Apart from {}, flagged above, ", self.name.all(above)) if len(above) else "",
            self.name(table.index[lead]),
            "most" if len(table) > 1 else "more than chance would",
            ", but is flagged above" * bool(self._aside(lead)),
            "only " * bool(score < WEAK) + percent(score),
            self._subject,
        )
        picture = self._scores(
            self.significant[:MOST_RANKED],
            "How much of the error each removes, on rows set aside as a test",
        )
        if len(table) > 1:
            tally = f"{len(self.significant):,} of {len(table):,} columns{self.call.allowance}"
            picture = replace(picture, footnote=f"Clearly beyond chance: {tally}.")
        return Entry(sentence, [picture], lines, folded=folded)

    def added(self, names: list[Hashable], drivers: pd.DataFrame) -> Entry:
        """What each column adds to the others, from the drivers of an additive model."""
        kept, added = drivers["kept"].to_numpy(), drivers["added"].clip(lower=0).to_numpy()
        lead, dropped = added.round(12).argmax(), drivers.index[~kept]
        opening = f"Of the {len(names)} best columns, a model that uses them together keeps"
        if kept.sum() > 1:
            pattern = (
                f"{opening} {kept.sum() if len(dropped) else 'each'}. {{}} adds most to the others "
                f"kept: it removes a further {percent(added[lead])} of the error in guessing {{}}."
            )
            sentence = say(pattern, self.name(drivers.index[lead]), self._subject)
        else:
            only = say("only {}", self.name(drivers.index[0])) if kept.any() else "none"
            sentence = say(f"{opening} {{}}.", only)
        if kept.any() and len(dropped):
            verbs = "go with {}, or tell" if len(dropped) > 1 else "goes with {}, or tells"
            those = "those kept" if kept.sum() > 1 else "it"
            pattern = f"{{}} {{}} only {verbs} too little to add anything clear."
            sentence = say(pattern, sentence, self.name.all(dropped), those)
        left_out = " Columns that may mislead, as flagged above, were left out."
        footnote = left_out * (not all(map(self.may_add, self.significant)))
        return Entry(
            say("{} What a column adds does not show that it is a cause.", sentence),
            [drivers_picture(drivers, self.name, footnote)],
            [f"{self.call('fit_effects', names)}.drivers"],
        )

    def _scores(self, positions: Array, caption: str) -> Picture:
        scores, bars = self.summary.table["tau_held_out"].fillna(0).to_numpy(), []
        for i in positions:
            is_chance = self._tested[i] and i not in self.significant
            aside = "may be chance" if is_chance else self._aside(i)
            label, length = self.name(self.summary.table.index[i]), scores[i] / (scores[0] or 1)
            bars.append(Bar(label, [length], percent(scores[i]), aside, faint=bool(aside)))
        return Picture(say(caption), bars, is_zoomed=True)

    def _outcomes(self, crosstab: Crosstab) -> Shares:
        if (family := self.source.family).has_classes:
            return Shares(self._subject, self.target, crosstab, self.event)
        independent = self.call.options.clusters is None
        return Means(self._mean, self.target, crosstab, None, family, independent)

    def how(
        self, position: int, codebook: AnyCodebook, crosstab: Crosstab, ranges: Grouping | None
    ) -> Entry:
        """Where the target is highest and lowest: among a column's levels, or its `ranges`."""
        outcomes, lines = self._outcomes(crosstab), [self.call("crosstab", codebook.name)]
        tally, levels, sizes = crosstab.tally, crosstab.levels, crosstab.sizes
        is_gap = crosstab.tables.x.code == codebook.missing_code
        is_filler = np.array([value == self._fillers.get(codebook.name) for value in levels])
        ample = min(AMPLE_SHARE * sizes.sum(), AMPLE_ROWS)
        named = _extremes(outcomes, tally, sizes, is_gap | is_filler, ample)
        labels = [level_in(codebook, value) for value in levels[named]]
        figures = [*map(outcomes.text, outcomes.values(tally)[named])]
        groups = None if ranges is None else _Groups.of(ranges, codebook)
        if Kind.GAPS in self._kinds[position] and is_gap.any():
            is_sure = ~is_gap & (sizes >= FEW_ROWS)
            answered = tally.at(is_sure if is_sure.any() else ~is_gap)
            if codebook.binned:  # the span of twenty bins is no bound on finer ranges
                answered = _pooled(tally.at(~is_gap))
            values, labels = outcomes.values(answered), [say("missing"), say("not")]
            span = " to ".join(dict.fromkeys(map(outcomes.text, [values.min(), values.max()])))
            figures = [outcomes.text(outcomes.values(tally)[is_gap][0]), span]
            picture = _of_levels(codebook, outcomes, np.flatnonzero(is_gap))
        elif groups is not None and len(groups) > 1:
            two = _extremes(outcomes, groups.tally, groups.rows, groups.is_gap, FEW_ROWS)
            labels = [groups.labels[i] for i in two]
            figures = [*map(outcomes.text, outcomes.values(groups.tally)[two])]
            keywords = ", ".join(f"{name}={value}" for name, value in RANGES.items())
            lines.insert(0, self._table_line(codebook, keywords))
            picture = _of_ranges(codebook, outcomes, groups)
        else:
            picture = _of_levels(codebook, outcomes, named)
        sentence = say(
            "Where {} is {}, {}, against {} where it is {}.",
            self.name(codebook.name),
            labels[0],
            outcomes.statement(figures[0]),
            figures[1],
            labels[1],
        )
        return Entry(sentence, [picture], lines, self._aside(position).capitalize())

    def _table_line(self, codebook: AnyCodebook, keywords: str = "") -> str:
        label = self.call.literal(codebook.name, "features")
        return f"{self.call(f'fit_merge({keywords}', codebook.name)}.table({label})"

    def alike(self, grouping: Grouping, codebook: AnyCodebook, crosstab: Crosstab) -> Entry | None:
        """The groups into which a column's levels fall, unless that is all or nothing."""
        groups, column = _Groups.of(grouping, codebook), self.name(codebook.name)
        outcomes = self._outcomes(crosstab)
        if not 1 < len(groups) < len(crosstab.levels):
            return None
        order = np.arange(len(groups))
        if codebook.ordered or codebook.is_number:
            if (
                codebook.in_sequence <= len(groups) - groups.is_gap.sum()
            ):  # only the gaps were merged
                return None
            pattern = "For guessing {}, the values of {} come down to {} groups: {}."
            named = listed(groups.labels, most=MOST_LEVEL_BARS)
            sentence = say(pattern, self._subject, column, str(len(groups)), named)
        else:
            order = _highest_first(outcomes.values(groups.tally))
            fewer = f"its {len(crosstab.levels):,} levels come down to {len(groups)} groups."
            sure, joined = _joined(groups, crosstab)
            first, *others = (listed([level_in(codebook, v) for v in own]) for own in joined)
            if sure:
                pattern = "In {}, {} are alike for guessing {}" + "; so are {}" * len(others)
                sentence = say(f"{pattern}: {fewer}", column, first, self._subject, *others)
            else:
                pattern = f"In {{}}, only rare levels join others, as in the group of {{}}: {fewer}"
                sentence = say(pattern, column, first)
        labels = [groups.labels[i] for i in order]
        picture = outcomes.picture(labels, groups.tally.at(order))
        if len(crosstab.classes) > MOST_COLOURS:
            footnote = f"{picture.footnote} The other classes count too, but are not drawn."
            picture = replace(picture, footnote=footnote.strip())
        return Entry(sentence, [picture], [self._table_line(codebook)])

    def overall(self, counted: Tables) -> tuple[Text, Picture | None]:
        """The target on its own: a sentence on an amount, or a picture of the class shares."""
        y, family = counted.y, self.source.family
        if not family.has_classes:
            mean = float(family.mean(y.mass))
            ends = self.target.levels.to_numpy()
            figure, *span = (number_text(v, digits_to_tell_apart(ends)) for v in (mean, *ends))
            extent = f", and its values run from {' to '.join(span)}" * (not self._is_rate)
            return say(f" Overall, {{}} is {figure}{extent}.", self._mean), None
        classes = self.target.levels[y.code]
        shown = np.sort(np.argsort(-y.share.round(9), kind="stable")[:MOST_LEVEL_BARS])
        bars = [
            Bar(level_in(self.target, classes[i]), [y.share[i]], percent(y.share[i])) for i in shown
        ]
        caption = say("The classes of {}", self._subject)
        picture = Picture(caption, bars, footnote=and_more(len(classes), len(shown)))
        if self.event:
            return say(" The target is {} where {}.", level(classes[1]), self.event), picture
        is_condition = classes.dtype == bool and self.target.name not in self.call.target_labels
        return say(" True marks the rows that meet your condition." * is_condition), picture

    def cautions(self) -> list[Entry]:
        """What is doubtful in an amount itself."""
        if not any(Kind.HEAVY_TAIL in kinds for kinds in self._kinds):
            return []
        cures = {
            1: "An analyst can try its logarithm, or pdcat.amount(..., per=1).",
            0: "An analyst can try pdcat.amount(..., per=1), which allows for zeros.",
            -1: "Try capping them.",
        }
        pattern = (
            "A few rows have extreme values of {}, so real differences may not stand out. "
            + cures[int(np.sign(self.target.levels[0]))]
        )
        return [Entry(say(pattern, self._subject), [], [self.call("summary")], "Extreme values")]


def _of_ranges(codebook: AnyCodebook, outcomes: Shares, groups: _Groups) -> Picture:
    """The levels in order, drawn upright, above the ranges that the sentence speaks of."""
    crosstab = outcomes.crosstab
    upright = int((crosstab.tables.x.code < codebook.in_sequence).sum())
    upright *= 2 < upright <= MOST_IN_ORDER
    tally = Tally({n: np.vstack([crosstab.tally[n][:upright], v]) for n, v in groups.tally.items()})
    picture = outcomes.picture(
        [*(level_in(codebook, v) for v in crosstab.levels[:upright]), *groups.labels], tally
    )
    return replace(picture, profile=picture.bars[:upright], bars=picture.bars[upright:])


def _of_levels(codebook: AnyCodebook, outcomes: Shares, named: Array) -> Picture:
    """Every level; of very many, the `named`, the highest, the lowest and the largest."""
    crosstab, in_order = outcomes.crosstab, codebook.ordered or codebook.is_number
    tally, levels = crosstab.tally, crosstab.levels
    upright = int((crosstab.tables.x.code < codebook.in_sequence).sum())
    upright *= in_order and MOST_LEVEL_BARS < upright <= MOST_IN_ORDER
    shown = np.arange(len(levels))
    if len(levels) > MOST_LEVEL_BARS + 1 and not upright:
        ranked = _highest_first(outcomes.values(tally))
        first = np.r_[named, ranked[[0, -1]], np.argsort(-crosstab.sizes, kind="stable")]
        shown = np.sort(pd.unique(first)[:MOST_LEVEL_BARS])
    if not in_order:
        shown = shown[_highest_first(outcomes.values(tally)[shown])]
    labels, parts = [level_in(codebook, value) for value in levels[shown]], [tally.at(shown)]
    if len(rest := np.setdiff1d(np.arange(len(levels)), shown)):
        labels.append(say(counted(len(rest), "other level")))
        parts.append(_pooled(tally.at(rest)))
    picture = outcomes.picture(labels, Tally.join(np.vstack, parts))
    return replace(picture, profile=picture.bars[:upright], bars=picture.bars[upright:])


def _highest_first(values: Array) -> Array:
    return np.argsort(-(values / (np.abs(values).max() or 1)).round(12), kind="stable")


@dataclass(frozen=True, eq=False)
class _Groups:
    """One feature's table in a grouping."""

    labels: list[Text]
    members: list[list[Any]]
    tally: Tally

    @classmethod
    def of(cls, grouping: Grouping, codebook: AnyCodebook) -> _Groups:
        feature = grouping._feature(codebook.name)
        members = members_of(feature.groups, feature.levels.tolist(), len(feature.labels))
        labels = [
            _members(codebook, own)
            if label.endswith(f"(+{len(own) - NAMED_LEVELS})") or len(label) > LONGEST_NAME
            else level(label)
            for label, own in zip(feature.labels, members, strict=True)
        ]
        return cls(labels, members, feature.merged.tally)

    @property
    def rows(self) -> Array:
        return self.tally.rows.sum(axis=1)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_gap(self) -> Array:
        return np.array([len(own) == 1 and pd.isna(own[0]) is True for own in self.members])


def _joined(groups: _Groups, crosstab: Crosstab) -> tuple[bool, list[list[Any]]]:
    """Whether any group joins two common levels; and the first such groups, or else the nearest.

    A rare level is alike any other, so groups are ranked by their second largest level.
    """
    rows = dict(zip(map(level_text, crosstab.levels), crosstab.rows, strict=True))

    def size(value: Any) -> float:
        return rows[level_text(value)]

    by_size = [sorted(own, key=size, reverse=True) for own in groups.members if len(own) > 1]
    by_size.sort(key=lambda own: size(own[1]), reverse=True)
    sure = [own for own in by_size[:NAMED_IN_SENTENCE] if size(own[1]) >= FEW_ROWS]
    return bool(sure), sure or by_size[:1]


def event_of(column: Text, codebook: AnyCodebook, crosstab: Crosstab) -> Text | None:
    """A target's second class in terms of the column it was derived from, if that settles it."""
    has, levels = crosstab.mass > 0, crosstab.levels
    if has.all(axis=1).any():
        return None
    inside, outside = np.flatnonzero(has[:, 1]), np.flatnonzero(has[:, 0])
    verb = "is"
    if len(inside) > NAMED_IN_SENTENCE:
        is_run = (
            np.ptp(inside) < len(inside)
            and crosstab.tables.x.code[inside[-1]] < codebook.in_sequence
        )
        if is_run and (codebook.ordered or codebook.is_number):
            if pd.api.types.is_numeric_dtype(codebook.parts[0].values):
                return say("{} is {}", column, level(_range_of(levels, inside)))
            return say("{} is {}", column, run_in(codebook, levels[inside]))
        if np.median(crosstab.rows) < 2:  # values that do not repeat would settle any target
            return None
        if len(outside) < len(inside):
            verb, inside = "is not", outside
    values = listed([level(value, levels) for value in levels[inside]], "or")
    return say(f"{{}} {verb} {{}}", column, values)


def _range_of(numbers: pd.Index, run: Array) -> pd.Interval:
    """The range with the roundest ends that holds just a run of some sorted numbers."""

    def cut(position: int) -> float:
        low, high = numbers[position - 1 : position + 1]
        middle = float(np.nextafter(low / 2 + high / 2, low))  # so that a half rounds down
        edges = (round(middle, digits) for digits in range(-EXACT_DIGITS, EXACT_DIGITS))
        return float(next((edge for edge in edges if low <= edge < high), low))

    is_last = run[-1] + 1 == numbers.notna().sum()
    return pd.Interval(cut(run[0]) if run[0] else -np.inf, np.inf if is_last else cut(run[-1] + 1))


def wants_ranges(codebook: AnyCodebook, crosstab: Crosstab) -> bool:
    """Whether to speak of ranges, since one level of many in order says little of a trend."""
    return len(crosstab.levels) > MOST_UNRANGED and (codebook.ordered or codebook.is_number)


def _pooled(tally: Tally) -> Tally:
    """Some lines as one."""
    return tally.map(lambda sums: sums.sum(axis=0, keepdims=True))


def _extremes(outcomes: Shares, tally: Tally, sizes: Array, is_gap: Array, ample: float) -> Array:
    """The lines whose number is most surely high, and most surely low."""
    is_sure = (sizes >= FEW_ROWS) & ~is_gap
    choices = is_sure & (sizes >= ample), is_sure, ~is_gap, np.ones(len(sizes), bool)
    positions = np.flatnonzero(next(choice for choice in choices if choice.sum() > 1))
    values = outcomes.values(tally)[positions]
    lower, upper = outcomes.bounds(tally, sizes)[:, positions]
    high = np.lexsort([-lower, values == values.min()])[0]
    others = np.flatnonzero((values <= values[high]) & (np.arange(len(values)) != high))
    return positions[[high, others[upper[others].argmin()]]]


def _members(codebook: AnyCodebook, levels: Sequence[object]) -> Text:
    """More of a group's levels than its label names."""
    shown = [level_in(codebook, value) for value in levels[:MOST_MEMBERS]]
    pattern = f"{' | '.join(['{}'] * len(shown))} {and_more(len(levels), len(shown))}"
    return say(pattern.strip(), *shown)
