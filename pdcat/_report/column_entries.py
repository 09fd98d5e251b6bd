"""A report's findings on the columns themselves: their faults, their levels and their overlaps."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pdcat._explore.pairs import WITH_SKIPS, PairTable
from pdcat._explore.skips import Skips
from pdcat._explore.summary import Profile, Summary
from pdcat._findings.catalogue import Finding, Kind, Meaning
from pdcat._formats.page import (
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
from pdcat._levels.codes import Array
from pdcat._levels.text import MISSING, counted, level_text, percent, run_text
from pdcat._report.calls import Calls

MOST_BARS = 10
MOST_CAUTION_BARS = 6
MOST_FAMILIES = 8
LEVELS_A_CARD = 5
LONGEST_ARGUMENT = 100  # characters; past this, a line asks for every column, not for some
MOSTLY = 0.5
WEAK_V = 0.3


@dataclass(frozen=True, eq=False)
class ColumnEntries:
    """Words what is known of the columns."""

    name: Names
    call: Calls
    skips: Skips

    def cautions(self, summary: Summary, telling: Collection[Hashable]) -> Iterator[Entry]:
        """A finding for each kind of note, over all the columns that have it."""
        by_kind: dict[Kind, dict[Hashable, Finding]] = defaultdict(dict)
        table, ticks = summary.table, set()
        for label, missing, notes in zip(table.index, table["missing"], summary.notes, strict=True):
            if any(
                note.kind is Kind.TICK_BOX or note.facts.get("original") in ticks for note in notes
            ):
                ticks.add(label)  # whose gaps are answers
            elif np.isclose(missing, 1, rtol=0, atol=1e-12):
                notes = [n for n in notes if n.kind is Kind.READ_AS_GAPS] or [Finding(Kind.EMPTY)]
            elif missing > MOSTLY:
                notes = [*notes, Finding(Kind.MOSTLY_MISSING, missing)]
            for note in notes:
                if note.kind is not Kind.GAPS or label in telling:  # or there is nothing to misread
                    by_kind[note.kind][label] = note
        for kind in Kind:
            if kind.heading and (noted := by_kind[kind]):
                finding = self._caution(kind, noted, table["rows"].max())
                yield self._with_answered(finding, table, noted) if kind is Kind.GAPS else finding

    def decisions(self, found: Iterable[Finding]) -> Entry:
        """A sentence for each way in which columns were read."""
        labels: dict[Kind, list[Hashable]] = defaultdict(list)
        for finding in found:
            labels[finding.kind].append(finding.column)
        sentences = [
            self._worded(
                Meaning(sentence=kind.decision),
                own,
            )
            for kind, own in labels.items()
        ]
        text = say(" ".join(["{}"] * len(sentences)), *sentences)
        return Entry(text, [], [self.call("summary")], "How the columns were read")

    def _with_answered(
        self, finding: Entry, table: pd.DataFrame, labels: Collection[Hashable]
    ) -> Entry:
        """Picture each column's tau with its gaps and without."""
        own = table[[label in labels for label in table.index]].iloc[: MOST_CAUTION_BARS // 2]
        taus = own[["tau", "tau_answered"]].fillna(0).to_numpy()
        bars = [
            Bar(label, [tau / taus.max()], percent(tau))
            for name, both in zip(own.index, taus, strict=True)
            for label, tau in zip([self.name(name), say("without its gaps")], both, strict=True)
        ]
        footnote = and_more(len(labels), len(own))
        picture = replace(finding.pictures[0], bars=bars, footnote=footnote, is_zoomed=True)
        return replace(
            finding, sentence=self._worded(Kind.GAPS.value, [*labels]), pictures=[picture]
        )

    def skipped(self, questions: Sequence[Profile]) -> Iterator[Entry]:
        """Answers after which other questions were not asked, for the first few skips."""
        for skip, asked in zip(self.skips.found, questions, strict=False):
            levels = asked.codebook.levels[asked.codes].tolist()
            question, answer = self.name(skip.question), level(skip.answer, levels)
            line = replace(self.call, target=skip.columns[0])
            lines, ending = [line("crosstab(show='counts'", skip.question, dropna=False)], "."
            if len(self.skips.counted_in(skip)) > 1:
                ending = ", and those rows make some of them look related."
                if reader := self.call.without_rows(skip.question, skip.answer):
                    lines.append(f"# Without those rows:\n{reader}.pairs(top={MOST_BARS})")
            sentence = say(
                f"{{}} {{}} wherever {{}} is {{}}, as if not asked{ending}",
                self.name.all(skip.columns),
                "have no value" if skip.filler is None else say("say {}", level(skip.filler)),
                question,
                answer,
            )
            share, rows = asked.shares[levels.index(skip.answer)], counted(skip.rows, "row")
            bar = Bar(say("{} = {}", question, answer), [share], percent(share), rows)
            picture = Picture(say(f"Rows that skip {len(skip.columns):,} columns"), [bar])
            yield Entry(sentence, [picture], lines, "Skipped questions")

    def _because_skipped(self, leader: Hashable, others: Iterable[Hashable]) -> Text:
        """The end of a sentence on columns that go together."""
        is_skip = any(self.skips.tie([leader, other]) for other in others)
        return say(", but that counts the rows that were not asked." if is_skip else ".")

    def cautions_on_target(self, target: Profile) -> Iterator[Entry]:
        """Classes that may stand for no answer."""
        on_its_own = replace(self, call=replace(self.call, target=None))
        for note in target.notes():
            if note.values:
                kind = note.kind.value._replace(sentence=f"The target {note.kind.sentence}")
                yield on_its_own._caution(kind, {target.codebook.name: note}, target.rows.sum())

    def _caution(self, kind: Meaning, noted: Mapping[Hashable, Finding], rows: float) -> Entry:
        bars = {label: self._caution_bar(label, note, rows) for label, note in noted.items()}
        labels = sorted(bars, key=lambda label: -round(np.nan_to_num(bars[label].lengths[0]), 9))
        shown = [bars[label] for label in labels[:MOST_CAUTION_BARS]]
        picture = Picture(say(kind.caption), shown, footnote=and_more(len(labels), len(shown)))
        lines = [self.call("summary", *([labels] if len(str(labels)) <= LONGEST_ARGUMENT else []))]
        if kind.cure:
            cure = self.call.extended(kind.cure, {c: noted[c].values for c in labels})
            lines.append(f"# If so:\n{self.call('summary', **{kind.cure: cure})}")
        pictures = [picture] if kind.caption else []
        sentence = kind.sentence.replace("{separator}", noted[labels[0]].facts.get("separator", ""))
        kind = Meaning(*kind)._replace(sentence=sentence)
        return Entry(self._worded(kind, labels), pictures, lines, kind.heading)

    def _worded(self, kind: Meaning, labels: Sequence[Hashable]) -> Text:
        pattern = re.sub(r"\[(.*?)\|(.*?)]", r"\2" if len(labels) > 1 else r"\1", kind.sentence)
        return say(pattern, *[self.name.all(labels)] * ("{}" in pattern))

    def _caution_bar(self, label: Hashable, note: Finding, rows: float) -> Bar:
        if note.distinct:
            return Bar(self.name(label), [note.distinct / rows], f"{note.distinct:,}")
        text = self.name(label)
        if note.values:
            text = say("{} = {}", text, listed([level(v, note.values) for v in note.values]))
        return Bar(text, [note.share], percent(note.share))

    def overview(self, summary: Summary, profiles: Sequence[Profile]) -> Entry:
        """A small picture of each column; the tick boxes of one question share one."""
        cards: dict[str | int, list[Profile]] = defaultdict(list)
        for position, profile in enumerate(profiles):
            cards[_question(profile) or position].append(profile)
        pictures = [
            self._ticks(key, members)
            if isinstance(key, str)
            else self._card(members[0], summary.notes[key])
            for key, members in cards.items()
        ]
        table = summary.table
        gaps = int((table["missing"] > 0).sum())
        sentence = f"{gaps:,} of the {len(table):,} columns {'has' if gaps == 1 else 'have'} gaps"
        if not gaps:
            sentence = "No column has gaps"
        elif len(table) == 1:
            sentence = "The only column has gaps"
        sentence += "." if len(profiles) == len(table) else f"; the first {len(profiles)} follow."
        return Entry(say(sentence), pictures, [self.call("summary")])

    def _card(self, profile: Profile, notes: Sequence[Finding]) -> Picture:
        levels, shares = profile.codebook.levels[profile.codes], profile.shares
        if not all(note.kind.listed for note in notes):
            distinct = profile.codebook.diagnosis.distinct
            parts = [(counted(distinct, "different value"), np.flatnonzero(profile.ordinary))]
        else:
            parts = _few_parts(profile, levels)
        parts += [(level_text(levels[i]), np.array([i])) for i in np.flatnonzero(~profile.ordinary)]
        texts, sums = [text for text, _ in parts], [shares[own].sum() for _, own in parts]
        bars = [
            Bar(level(text, texts), [share], percent(share), faint=text == MISSING)
            for text, share in zip(texts, sums, strict=True)
        ]
        return Picture(self.name(profile.codebook.name), bars)

    def _ticks(self, question: str, boxes: Sequence[Profile]) -> Picture:
        bars = [
            Bar(level(_tick(box), map(_tick, boxes)), [1 - box.gaps], percent(1 - box.gaps))
            for box in sorted(boxes, key=lambda box: round(box.gaps, 9))
        ]
        caption = self.name(question if len(boxes) > 1 else boxes[0].codebook.name)
        return Picture(caption, bars, footnote="Rows ticked")

    def repeats(self, pairs: PairTable, reading: Mapping[str, Any]) -> Iterator[Entry]:
        """Twins, columns that determine others, and the strongest of the other pairs."""
        is_exact = (pairs.a_determines_b | pairs.b_determines_a) & pairs.is_significant
        is_twin = pairs.a_determines_b & pairs.b_determines_a & pairs.is_significant
        for tag, chosen, arrow, verb in [
            ("Twins", is_twin, "=", "and {} say the same"),
            ("One follows from another", is_exact & ~is_twin, "→", "determines {}"),
        ]:
            if len(positions := np.flatnonzero(chosen)):
                rest = f" (one of {len(positions):,} such pairs)" * (len(positions) > 1)
                pattern = f"{{}} {verb} wherever both have a value{rest}"
                yield self._pairs(pairs, positions, tag, arrow, pattern, reading)
        if len(positions := np.flatnonzero(pairs.is_significant & ~is_exact)):
            v = pairs.cramers_v[positions[0]]
            pattern = "Of the other pairs, " * bool(is_exact.any()) + "{} and {} go together most"
            pattern += f", at {'only ' * bool(v < WEAK_V)}{v:.2f} on a scale from 0 to 1"
            yield self._pairs(pairs, positions, "Strongest pairs", "↔", pattern, reading)

    def _pairs(
        self,
        pairs: PairTable,
        positions: Array,
        tag: str,
        arrow: str,
        pattern: str,
        reading: Mapping[str, Any],
    ) -> Entry:
        shown, bars, named = positions[:MOST_BARS], [], []
        for i in shown:
            two = pairs.names.take([pairs.a[i], pairs.b[i]]).tolist()
            named.append(
                two[::-1] if pairs.b_determines_a[i] and not pairs.a_determines_b[i] else two
            )
            label, v = say(f"{{}} {arrow} {{}}", *map(self.name, named[-1])), pairs.cramers_v[i]
            is_skip = self.skips.tie(two)
            aside = WITH_SKIPS if is_skip else counted(pairs.rows[i], "row")
            bars.append(Bar(label, [v], f"{v:.2f}", aside, faint=is_skip))
        caption = say("How closely they go together, from 0 (unrelated) to 1 (one gives the other)")
        picture = Picture(caption, bars, footnote=and_more(len(positions), len(shown)))
        line = self.among(f"pairs(top={shown[-1] + 1}", reading)
        ending = self._because_skipped(named[0][0], named[0][1:])
        return Entry(say(pattern + "{}", *map(self.name, named[0]), ending), [picture], [line], tag)

    def families(
        self, table: pd.DataFrame, pairs: PairTable, reading: Mapping[str, Any]
    ) -> Iterator[Entry]:
        """The clusters of three columns or more, largest first, and then those of two."""
        clusters, call = table["cluster"].to_numpy(), self.among("cluster_features", reading)
        # In a small table, some of many columns are alike by chance.
        sure = clusters[pairs.a[pairs.is_significant & (clusters[pairs.a] == clusters[pairs.b])]]
        sizes = np.bincount(clusters)
        sizes *= np.isin(np.arange(len(sizes)), sure)
        leaders = table[table["representative"]].sort_values("cluster").index
        others = table[~table["representative"]].sort_values(
            "similarity", ascending=False, kind="stable"
        )
        families = np.flatnonzero(sizes > 2)
        for cluster in families[:MOST_FAMILIES]:
            leader, own = self.name(leaders[cluster]), others[others["cluster"] == cluster]
            span = " to ".join(dict.fromkeys(map(percent, own["similarity"].iloc[[-1, 0]])))
            pattern = f"{{}} each share {span} of their information with {{}}{{}}"
            picture = _shared(
                say("Information shared with {}", leader), own, map(self.name, own.index)
            )
            line, tag = f"{call}.query('cluster == {cluster}')", f"A family of {sizes[cluster]:,}"
            ending = self._because_skipped(leaders[cluster], own.index)
            yield Entry(
                say(pattern, self.name.all(own.index), leader, ending), [picture], [line], tag
            )
        if len(families) > MOST_FAMILIES:
            pattern = f"That is {MOST_FAMILIES} of {len(families):,} families of three or more."
            yield Entry(say(pattern), [], [call])
        # Twins have a finding of their own.
        if len(own := others[(sizes[others["cluster"]] == 2) & (others["similarity"] < 1)]):
            couples = [
                (self.name(leaders[cluster]), self.name(label))
                for label, cluster in own["cluster"].items()
            ]
            pattern = (
                f"{{}} and {{}} share {percent(own['similarity'].iloc[0])} of their information"
            )
            pattern += f", the most of {len(own):,} such families{{}}" if len(own) > 1 else "{}"
            ending = self._because_skipped(leaders[own["cluster"].iloc[0]], own.index[:1])
            picture = _shared(say("Information shared"), own, (say("{} ↔ {}", *c) for c in couples))
            line = f"{call}.query('cluster in {own['cluster'].tolist()[:MOST_BARS]}')"
            yield Entry(say(pattern, *couples[0], ending), [picture], [line], "Families of two")

    def among(self, method: str, reading: Mapping[str, Any]) -> str:
        """A call without the target, with the features or the options that leave it out."""
        options = dict(reading)
        features = [options.pop("features")] if "features" in options else []
        return self.call(method, *features, target=False, **options)


def _shared(caption: Text, members: pd.DataFrame, labels: Iterable[Text]) -> Picture:
    shown = zip(labels, members["similarity"].iloc[:MOST_BARS], strict=False)
    bars = [Bar(label, [value], percent(value)) for label, value in shown]
    return Picture(caption, bars, footnote=and_more(len(members), len(bars)))


def _few_parts(profile: Profile, levels: pd.Index) -> list[tuple[str, Array]]:
    """The ordinary levels in a few named parts: ranges of about equal size, or the commonest."""
    positions, shares = np.flatnonzero(profile.ordinary), profile.shares[profile.ordinary]
    in_order = profile.codebook.ordered or profile.codebook.is_number
    is_long = len(positions) > LEVELS_A_CARD + 1
    if in_order and is_long:
        middles = np.round((shares.cumsum() - shares / 2) / shares.sum(), 9)
        starts = np.flatnonzero(np.diff(np.floor(middles * LEVELS_A_CARD))) + 1
        return [(run_text(levels[run].tolist()), run) for run in np.split(positions, starts)]
    if not in_order:
        positions = positions[np.argsort(-np.round(shares, 9), kind="stable")]
    named, rest = np.split(positions, [LEVELS_A_CARD if is_long else len(positions)])
    parts = [(level_text(levels[position]), np.array([position])) for position in named]
    return [*parts, (f"{len(rest):,} other levels", rest)] if is_long else parts


def _tick(box: Profile) -> str:
    return level_text(box.codebook.levels[0])


def _question(profile: Profile) -> str | None:
    """What the tick boxes of one question have in common: their name, up to the ticked value."""
    if not profile.codebook.is_tick_box:
        return None
    return level_text(profile.codebook.name).removesuffix(_tick(profile)).rstrip(" -:_")
