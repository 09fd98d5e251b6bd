"""A report's findings on the columns themselves: their faults, their levels and their overlaps."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdcat._explore.notes import Note, Profile, percent
from pdcat._explore.pairs import Pairs
from pdcat._explore.summary import Summary
from pdcat._levels.codes import Array
from pdcat._levels.text import MISSING, level_text, run_text
from pdcat._results.report_parts import (
    Bar,
    Calls,
    Finding,
    Names,
    Picture,
    Piece,
    Text,
    and_more,
    counted,
    level,
    listed,
    say,
    shortened,
)

MOST_BARS = 10
MOST_CAUTION_BARS = 6
MOST_FAMILIES = 8
LEVELS_A_CARD = 5
LONGEST_ARGUMENT = 100  # characters; past this, a line asks for every column, not for some
MOSTLY = 0.5
WEAK_V = 0.3


class Caution(NamedTuple):
    """How to word one kind of note. ``[is|are]`` holds the words for one column and for several."""

    tag: str
    sentence: str
    caption: str = ""  # what the bars measure; without it there is no picture
    cure: str = ""  # the option that takes the note's values


_DISTINCT = "Distinct values, against the number of rows"
CAUTIONS = {  # gravest first
    "giveaway": Caution(
        "Possible leak",
        "{} all but [restates|restate] the target, so check that [it was|they were] known before "
        "the outcome, and not derived from it.",
        "Tau",
    ),
    "numbers stored as text": Caution(
        "Numbers as text",
        "{} [holds|hold] numbers stored as text, so each amount is a level of its own until you "
        "convert it with pd.to_numeric.",
        _DISTINCT,
    ),
    "dates stored as text": Caution(
        "Dates as text",
        "{} [holds|hold] dates stored as text, so each is a level of its own until you convert it "
        "with pd.to_datetime.",
        _DISTINCT,
    ),
    "gaps": Caution(
        "Telling gaps",
        "{} [tells|tell] about the target mostly by where [it is|they are] missing, so find out "
        "who was skipped before you say anything of the values.",
        "The part of tau that the gaps alone give",
    ),
    "sentinel": Caution(
        "Off the scale",
        "{} [holds|hold] a number that stands apart from the rest, and may be a code for “never” "
        "or “not known”.",
        "Rows with that number",
        "special",
    ),
    "placeholder": Caution(
        "Hidden gaps",
        "{} [has|have] text that may mean “no answer”, which is counted as a level like any other.",
        "Rows with that text",
        "missing",
    ),
    "codes": Caution(
        "Codes or amounts?",
        "{} [was|were] cut into ranges, but [its name or its|their names or their] jagged counts "
        "suggest codes, whose order would mean nothing.",
        _DISTINCT,
        "bins",
    ),
    "many small levels": Caution(
        "Many small levels",
        "{} [has|have] only a few rows to a value: if those are the rows of one customer or "
        "household, name the column in clusters=, or chance will pass for evidence.",
        _DISTINCT,
    ),
    "spellings": Caution(
        "Spellings", "{} [spells|spell] what looks like one level in several ways, counted apart."
    ),
    "identifier": Caution(
        "Identifier",
        "{} [has|have] a different value in nearly every row, and so can tell nothing of new rows.",
    ),
    "free text": Caution(
        "Free text",
        "{} [is|are] seldom filled in, and mostly differently, as free text is.",
        "Rows with a value",
    ),
    "tick box": Caution(
        "Tick boxes",
        "{} [holds|hold] one value or nothing, so a gap is read as “not ticked”, even for someone "
        "who was never asked.",
        "Rows ticked",
    ),
    "mostly missing": Caution(
        "Mostly missing", "{} [is|are] missing in most rows.", "Rows missing"
    ),
    "empty": Caution("Empty", "{} [has|have] no value in any of the rows counted."),
    "constant": Caution("Constant", "{} [has|have] the same value in all the rows counted."),
    "nearly constant": Caution(
        "Nearly constant",
        "{} [has|have] the same value in all but a handful of rows, too few to learn from.",
    ),
}
# Columns with these notes have levels that are not worth listing.
SCATTERED = {"identifier", "free text", "numbers stored as text", "dates stored as text"}


@dataclass(frozen=True, eq=False)
class ColumnFindings:
    """Words what is known of the columns."""

    name: Names
    call: Calls

    def cautions(self, summary: Summary) -> Iterator[Finding]:
        """A finding for each kind of note, over all the columns that have it."""
        by_kind: dict[str, dict[Hashable, Note]] = defaultdict(dict)
        table = summary.table
        for label, missing, notes in zip(table.index, table["missing"], summary.notes, strict=True):
            if np.isclose(missing, 1, rtol=0, atol=1e-12):
                notes = [Note.plain("empty")]
            elif missing > MOSTLY and not notes:
                notes = [Note.plain("mostly missing", missing)]
            for note in notes:
                by_kind[note.kind][label] = note
        for kind, caution in CAUTIONS.items():
            if kind in by_kind:
                yield self._caution(caution, by_kind[kind], table["rows"].max())

    def cautions_on_target(self, target: Profile) -> Iterator[Finding]:
        """Classes that may stand for no answer."""
        on_its_own = replace(self, call=replace(self.call, target=None))
        for note in target.notes(is_identifier=False):
            if note.kind in {"sentinel", "placeholder"}:
                caution = CAUTIONS[note.kind]
                caution = caution._replace(sentence=f"The target {caution.sentence}")
                yield on_its_own._caution(caution, {target.book.name: note}, target.rows.sum())

    def _caution(self, caution: Caution, noted: Mapping[Hashable, Note], rows: float) -> Finding:
        bars = {label: self._caution_bar(label, note, rows) for label, note in noted.items()}
        labels = sorted(bars, key=lambda label: -round(np.nan_to_num(bars[label].lengths[0]), 9))
        shown = [bars[label] for label in labels[:MOST_CAUTION_BARS]]
        picture = Picture(say(caution.caption), shown, footnote=and_more(len(labels), len(shown)))
        lines = [self.call("summary", *([labels] if len(str(labels)) <= LONGEST_ARGUMENT else []))]
        if caution.cure:
            cure = self.call.extended(caution.cure, {c: noted[c].values for c in labels})
            lines.append(f"# If so:\n{self.call('summary', **{caution.cure: cure})}")
        pattern = re.sub(r"\[(.*?)\|(.*?)]", r"\2" if len(noted) > 1 else r"\1", caution.sentence)
        pictures = [picture] if caution.caption else []
        return Finding(say(pattern, self.name.all(labels)), pictures, lines, caution.tag)

    def _caution_bar(self, label: Hashable, note: Note, rows: float) -> Bar:
        if note.distinct:
            return Bar(self.name(label), [note.distinct / rows], f"{note.distinct:,}")
        text = self.name(label)
        if note.values:
            text = say("{} = {}", text, listed([level(value) for value in note.values]))
        return Bar(text, [note.share], percent(note.share))

    def overview(self, summary: Summary, profiles: Sequence[Profile]) -> Finding:
        """A small picture of each column; the tick boxes of one question share one."""
        cards: dict[str | int, list[Profile]] = defaultdict(list)
        for place, profile in enumerate(profiles):
            cards[_question(profile) or place].append(profile)
        pictures = [
            self._ticks(key, members)
            if isinstance(key, str)
            else self._card(members[0], {note.kind for note in summary.notes[key]})
            for key, members in cards.items()
        ]
        table = summary.table
        gaps = int((table["missing"] > 0).sum())
        sentence = (
            f"{gaps:,} of the {counted(len(table), 'column')} {'has' if gaps == 1 else 'have'} gaps"
        )
        if not gaps:
            sentence = "No column has gaps"
        sentence += "." if len(profiles) == len(table) else f"; the first {len(profiles)} follow."
        return Finding(say(sentence), pictures, [self.call("summary")])

    def _card(self, profile: Profile, kinds: set[str]) -> Picture:
        levels, shares = profile.book.levels[profile.codes], profile.shares
        if kinds & SCATTERED:
            distinct = profile.book.hints.distinct or profile.ordinary.sum()
            parts = [(counted(distinct, "different value"), np.flatnonzero(profile.ordinary))]
        else:
            parts = _few_parts(profile, levels)
        parts += [(level_text(levels[i]), np.array([i])) for i in np.flatnonzero(~profile.ordinary)]
        bars = [
            Bar(level(text), [shares[own].sum()], percent(shares[own].sum()), faint=text == MISSING)
            for text, own in parts
        ]
        return Picture(self.name(profile.book.name), bars)

    def _ticks(self, question: str, boxes: Sequence[Profile]) -> Picture:
        bars = [
            Bar(
                Text([Piece(shortened(_tick(box)), "level", level_text(box.book.name))]),
                [1 - box.gaps],
                percent(1 - box.gaps),
            )
            for box in sorted(boxes, key=lambda box: round(box.gaps, 9))
        ]
        caption = self.name(question if len(boxes) > 1 else boxes[0].book.name)
        return Picture(caption, bars, footnote="Rows ticked")

    def repeats(self, pairs: Pairs, reading: Mapping[str, Any]) -> Iterator[Finding]:
        """Twins, columns that determine others, and the strongest of the other pairs."""
        is_exact = (pairs.a_fixes_b | pairs.b_fixes_a) & pairs.holds
        is_twin = pairs.a_fixes_b & pairs.b_fixes_a & pairs.holds
        for tag, chosen, arrow, verb in [
            ("Twins", is_twin, "=", "and {} say the same"),
            ("One follows from another", is_exact & ~is_twin, "→", "determines {}"),
        ]:
            if len(places := np.flatnonzero(chosen)):
                rest = f", as in {counted(len(places) - 1, 'other pair')}" * (len(places) > 1)
                pattern = f"{{}} {verb} wherever both have a value{rest}."
                yield self._pairs(pairs, places, tag, arrow, pattern, reading)
        if len(places := np.flatnonzero(pairs.holds & ~is_exact)):
            v = pairs.cramers_v[places[0]]
            pattern = "Of the other pairs, " * bool(is_exact.any()) + "{} and {} go together most"
            pattern += f", with a Cramér's V of {'only ' * bool(v < WEAK_V)}{v:.2f}."
            yield self._pairs(pairs, places, "Strongest pairs", "↔", pattern, reading)

    def _pairs(
        self,
        pairs: Pairs,
        places: Array,
        tag: str,
        arrow: str,
        pattern: str,
        reading: Mapping[str, Any],
    ) -> Finding:
        shown, bars, named = places[:MOST_BARS], [], []
        for i in shown:
            two = [self.name(label) for label in pairs.names.take([pairs.a[i], pairs.b[i]])]
            named.append(two[::-1] if pairs.b_fixes_a[i] and not pairs.a_fixes_b[i] else two)
            label, v = say(f"{{}} {arrow} {{}}", *named[-1]), pairs.cramers_v[i]
            bars.append(Bar(label, [v], f"{v:.2f}", counted(pairs.rows[i], "row")))
        caption = say("Cramér's V, from 0 for unrelated columns to 1")
        picture = Picture(caption, bars, footnote=and_more(len(places), len(shown)))
        line = self.among(f"pairs(top={shown[-1] + 1}", reading)
        return Finding(say(pattern, *named[0]), [picture], [line], tag)

    def families(self, table: pd.DataFrame, reading: Mapping[str, Any]) -> Iterator[Finding]:
        """The clusters of three columns or more, largest first, and then those of two."""
        sizes, call = np.bincount(table["cluster"]), self.among("cluster_features", reading)
        leaders = table[table["representative"]].sort_values("cluster").index
        others = table[~table["representative"]].sort_values(
            "similarity", ascending=False, kind="stable"
        )
        for cluster in np.flatnonzero(sizes > 2)[:MOST_FAMILIES]:
            leader, own = self.name(leaders[cluster]), others[others["cluster"] == cluster]
            span = " to ".join(dict.fromkeys(map(percent, own["similarity"].iloc[[-1, 0]])))
            pattern = f"{{}} each share {span} of their information with {{}}."
            picture = _shared(
                say("Information shared with {}", leader), own, map(self.name, own.index)
            )
            line, tag = f"{call}.query('cluster == {cluster}')", f"A family of {sizes[cluster]:,}"
            yield Finding(say(pattern, self.name.all(own.index), leader), [picture], [line], tag)
        if len(own := others[sizes[others["cluster"]] == 2]):
            couples = [
                (self.name(leaders[cluster]), self.name(label))
                for label, cluster in own["cluster"].items()
            ]
            pattern = (
                f"{{}} and {{}} share {percent(own['similarity'].iloc[0])} of their information"
            )
            pattern += f", the most of {len(own):,} such families." if len(own) > 1 else "."
            picture = _shared(say("Information shared"), own, (say("{} ↔ {}", *c) for c in couples))
            line = f"{call}.query('{own['cluster'].min()} <= cluster <= {own['cluster'].max()}')"
            yield Finding(say(pattern, *couples[0]), [picture], [line], "Families of two")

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
    places, shares = np.flatnonzero(profile.ordinary), profile.shares[profile.ordinary]
    in_order = profile.book.ordered or profile.book.is_number
    is_long = len(places) > LEVELS_A_CARD + 1
    if in_order and is_long:
        middles = np.round((shares.cumsum() - shares / 2) / shares.sum(), 9)
        starts = np.flatnonzero(np.diff(np.floor(middles * LEVELS_A_CARD))) + 1
        return [(run_text(levels[run].tolist()), run) for run in np.split(places, starts)]
    if not in_order:
        places = places[np.argsort(-np.round(shares, 9), kind="stable")]
    named, rest = np.split(places, [LEVELS_A_CARD if is_long else len(places)])
    parts = [(level_text(levels[place]), np.array([place])) for place in named]
    return [*parts, (f"{len(rest):,} other levels", rest)] if is_long else parts


def _tick(box: Profile) -> str:
    return level_text(box.book.levels[0])


def _question(profile: Profile) -> str | None:
    """What the tick boxes of one question have in common: their name, up to the ticked value."""
    if not profile.book.is_tick_box:
        return None
    return level_text(profile.book.name).removesuffix(_tick(profile)).rstrip(" -:_")
