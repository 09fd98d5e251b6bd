"""A report's findings on the columns themselves: their faults, their levels and their overlaps."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from pdcat._explore.notes import Note, Profile, percent
from pdcat._explore.pairs import Pairs
from pdcat._explore.summary import Summary
from pdcat._levels.text import MISSING, level_text, run_text
from pdcat._results.report_parts import (
    Bar,
    Calls,
    Finding,
    Names,
    Picture,
    Piece,
    Text,
    counted,
    level,
    listed,
    say,
    shortened,
)

MOST_BARS = 10
MOST_FAMILIES = 8
LEVELS_A_CARD = 5
MOSTLY = 0.5

# For each kind of note, gravest first: a tag, the sentence, and what the bars measure.
# The sentence has its verbs for one column and for several, as in "is|are".
CAUTIONS = {
    "giveaway": (
        "Possible leak",
        "{} all~but~restates|all~but~restate the target, so check that it~was|they~were known "
        "before the outcome and not derived from it.",
        "Tau",
    ),
    "numbers stored as text": (
        "Numbers as text",
        "{} holds|hold numbers stored as text, so each amount counts as a level of its own until "
        "you convert it with pd.to_numeric.",
        "Distinct values, as a share of the rows",
    ),
    "dates stored as text": (
        "Dates as text",
        "{} holds|hold dates stored as text, so each counts as a level of its own until you "
        "convert it with pd.to_datetime.",
        "Distinct values, as a share of the rows",
    ),
    "gaps": (
        "Telling gaps",
        "{} tells|tell of the target mostly by where it~is|they~are missing, so find out why: a "
        "question that only some were asked is no finding about its answers.",
        "Part of tau that the gaps alone give",
    ),
    "sentinel": (
        "Code among amounts",
        "{} holds|hold a number far off the scale, which may be a code for “never” or “not known”.",
        "Rows with that number",
    ),
    "placeholder": (
        "Hidden gaps",
        "{} has|have text that may mean “no answer”, and is counted as a level like any other.",
        "Rows with that text",
    ),
    "codes": (
        "Codes cut into bins",
        "{} was|were cut into ranges, but looks|look like codes, whose order means nothing.",
        "Distinct values, as a share of the rows",
    ),
    "many small levels": (
        "Many small levels",
        "{} has|have only a few rows to a value: if those are rows of one customer or household, "
        "name the column in clusters=, or chance will pass for evidence.",
        "Distinct values, as a share of the rows",
    ),
    "spellings": (
        "Spellings",
        "{} spells|spell what looks like one level in several ways, and each is counted apart.",
        "",
    ),
    "identifier": (
        "Identifier",
        "{} has|have a different value in nearly every row, and so can tell nothing of new rows.",
        "",
    ),
    "free text": (
        "Free text",
        "{} is|are seldom filled in and nearly always differently, as free text is.",
        "Rows with a value",
    ),
    "tick box": (
        "Tick boxes",
        "{} holds|hold one value or nothing, so a gap is read as “not ticked”, even for someone "
        "who was never asked.",
        "Rows ticked",
    ),
    "mostly missing": ("Mostly missing", "{} is|are missing in most rows.", "Rows missing"),
    "empty": ("Empty", "{} has|have no value in any row.", ""),
    "constant": ("Constant", "{} has|have the same value in every row.", ""),
    "nearly constant": (
        "Nearly constant",
        "{} has|have the same value in all but a handful of rows, too few to learn from.",
        "",
    ),
}


@dataclass(frozen=True, eq=False)
class ColumnFindings:
    """Words what is known of the columns."""

    name: Names
    call: Calls

    def cautions(self, summary: Summary) -> Iterator[Finding]:
        """A finding for each kind of note, over all the columns that have it."""
        by_kind: dict[str, dict[Hashable, Note]] = {kind: {} for kind in CAUTIONS}
        table = summary.table
        for label, missing, notes in zip(table.index, table["missing"], summary.notes, strict=True):
            if missing > 1 - 1e-12:
                notes = [Note.plain("empty")]
            elif missing > MOSTLY and not notes:
                notes = [Note.plain("mostly missing", missing)]
            for note in notes:
                by_kind.get(note.kind, {})[label] = note
        for kind, noted in by_kind.items():
            if noted:
                yield self._caution(kind, noted, table)

    def _caution(self, kind: str, noted: Mapping[Hashable, Note], table: pd.DataFrame) -> Finding:
        tag, pattern, caption = CAUTIONS[kind]
        words = (word.split("|")[-(len(noted) > 1)].replace("~", " ") for word in pattern.split())
        rows = dict(zip(table.index, table["rows"], strict=True))
        bars = {label: self._caution_bar(label, note, rows[label]) for label, note in noted.items()}
        labels = sorted(bars, key=lambda label: -np.nan_to_num(bars[label].lengths[0]))
        shown = labels[:MOST_BARS]
        more = f"and {len(labels) - len(shown):,} more" if len(labels) > len(shown) else ""
        picture = Picture(say(caption), [bars[label] for label in shown], footnote=more)
        has_long_names = sum(len(str(label)) for label in shown) > 2 * len(pattern)
        lines = [self.call("summary", *([] if more or has_long_names else [shown]))]
        values = {label: list(noted[label].values) for label in shown}
        if kind in {"sentinel", "placeholder"}:
            option = "special" if kind == "sentinel" else "missing"
            cure = {option: self.call.with_values(option, values)}
            lines.append(f"# If it does:\n{self.call('summary', **cure)}")
        elif kind == "codes":
            given = self.call.options.bins
            bins = {**(given if isinstance(given, Mapping) else {}), **dict.fromkeys(shown)}
            lines.append(f"# To keep each code apart:\n{self.call('summary', bins=bins)}")
        sentence = say(" ".join(words), self.name.all(labels))
        return Finding(sentence, [picture] if caption else [], lines, tag)

    def _caution_bar(self, label: Hashable, note: Note, rows: int) -> Bar:
        if note.distinct:
            return Bar(self.name(label), [note.distinct / rows], f"{note.distinct:,}")
        values = listed([level(value) for value in note.values]) if note.values else None
        text = say("{}: {}", self.name(label), values) if values else self.name(label)
        return Bar(text, [note.share], percent(note.share))

    def overview(self, summary: Summary, profiles: Sequence[Profile]) -> Finding:
        """A small picture of each column; the tick boxes of one question share one."""
        table, pictures = summary.table, []
        for question, run in groupby(profiles, _question):
            members = list(run)
            if question is None:
                pictures += [self._card(profile) for profile in members]
            else:
                pictures.append(self._ticks(question, members))
        kinds = table["kind"].map({"binned": "cut into ranges"}).fillna("")
        sentence = (
            f"Of {counted(len(table), 'column')}, {(kinds != '').sum():,} "
            f"{'is' if (kinds != '').sum() == 1 else 'are'} cut into ranges and "
            f"{(gaps := (table['missing'] > 0).sum()):,} {'has' if gaps == 1 else 'have'} gaps"
        )
        sentence += "." if len(profiles) == len(table) else f"; the first {len(profiles)} follow."
        return Finding(say(sentence), pictures, [self.call("summary")])

    def _card(self, profile: Profile) -> Picture:
        book, ordinary = profile.book, np.flatnonzero(profile.ordinary)
        levels, shares = book.levels[profile.codes], profile.shares
        if (book.ordered or book.is_number) and len(ordinary) > LEVELS_A_CARD + 1:
            middles = (shares[ordinary].cumsum() - shares[ordinary] / 2) / shares[ordinary].sum()
            starts = np.flatnonzero(np.diff(np.floor(middles * LEVELS_A_CARD))) + 1
            parts = [(run_text(levels[run].tolist()), run) for run in np.split(ordinary, starts)]
        else:
            if not (book.ordered or book.is_number):
                ordinary = ordinary[np.argsort(-shares[ordinary], kind="stable")]
            shown = len(ordinary) if len(ordinary) <= LEVELS_A_CARD + 1 else LEVELS_A_CARD
            parts = [
                (level_text(levels[i]), ordinary[n : n + 1]) for n, i in enumerate(ordinary[:shown])
            ]
            if len(rest := ordinary[shown:]):
                parts.append((f"{len(rest):,} other levels", rest))
        parts += [(level_text(levels[i]), np.array([i])) for i in np.flatnonzero(~profile.ordinary)]
        bars = [
            Bar(level(text), [shares[own].sum()], percent(shares[own].sum()), faint=text == MISSING)
            for text, own in parts
        ]
        return Picture(self.name(book.name), bars)

    def _ticks(self, question: str, boxes: Sequence[Profile]) -> Picture:
        bars = [
            Bar(
                level(box.book.levels[box.codes[box.ordinary]][0]),
                [1 - box.gaps],
                percent(1 - box.gaps),
            )
            for box in sorted(boxes, key=lambda box: box.gaps)
        ]
        return Picture(
            Text([Piece(shortened(question), "name", question)]), bars, footnote="Rows ticked"
        )

    def repeats(self, pairs: Pairs, reading: Mapping[str, Any]) -> Iterator[Finding]:
        """Twins, columns that determine others, and the strongest of the other pairs."""
        names, name = pairs.names.tolist(), self.name
        is_exact = (pairs.a_fixes_b | pairs.b_fixes_a) & pairs.holds
        is_twin = pairs.a_fixes_b & pairs.b_fixes_a & pairs.holds
        first = np.where(pairs.a_fixes_b | ~is_exact, pairs.a, pairs.b)
        second = pairs.a + pairs.b - first
        kinds = [
            ("Twins", is_twin, "↔", "{} and {} say the same wherever both have a value{}."),
            (
                "One fixes another",
                is_exact & ~is_twin,
                "→",
                "{} settles {} wherever both have a value{}.",
            ),
            ("Strongest pairs", pairs.holds & ~is_exact, "↔", "{} and {} go together most{}."),
        ]
        for tag, chosen, arrow, pattern in kinds:
            if not len(places := np.flatnonzero(chosen)):
                continue
            bars = [
                Bar(
                    say("{} " + arrow + " {}", name(names[first[i]]), name(names[second[i]])),
                    [pairs.cramers_v[i]],
                    f"{pairs.cramers_v[i]:.2f}",
                    counted(pairs.rows[i], "row"),
                )
                for i in places[:MOST_BARS]
            ]
            others = len(places) - 1
            rest = f", and the same holds for {counted(others, 'other pair')}" if others else ""
            if not is_exact[places[0]]:
                rest = (
                    f"{' of the rest' * bool(is_exact.any())}, with a Cramér's V of {bars[0].value}"
                )
            more = f"and {len(places) - len(bars):,} more" if len(places) > len(bars) else ""
            lead = places[0]
            yield Finding(
                say(pattern, name(names[first[lead]]), name(names[second[lead]]), rest),
                [Picture(say("Cramér's V, from 0 (unrelated) to 1"), bars, footnote=more)],
                [self._among(f"pairs(top={places[: len(bars)][-1] + 1}", reading)],
                tag,
            )

    def families(self, table: pd.DataFrame, reading: Mapping[str, Any]) -> Iterator[Finding]:
        """The clusters of several columns, largest first."""
        for cluster, family in table[table["cluster"] < MOST_FAMILIES].groupby("cluster"):
            if len(family) < 2:
                return
            [leader] = family.index[family["representative"]]
            others = family.loc[~family["representative"], "similarity"]
            others = others.sort_values(ascending=False, kind="stable")
            span = " to ".join(dict.fromkeys([percent(others.min()), percent(others.max())]))
            pattern = "{} shares {} of its" if len(others) == 1 else "{} each share {} of their"
            bars = [
                Bar(self.name(label), [value], percent(value))
                for label, value in others.iloc[:MOST_BARS].items()
            ]
            more = f"and {len(others) - len(bars):,} more" if len(others) > len(bars) else ""
            yield Finding(
                say(
                    pattern + " information with {}.",
                    self.name.all(others.index),
                    span,
                    self.name(leader),
                ),
                [
                    Picture(
                        say("Information shared with {}", self.name(leader)), bars, footnote=more
                    )
                ],
                [f"{self._among('cluster_features', reading)}.query('cluster == {cluster}')"],
                f"A family of {len(family):,}",
            )

    def _among(self, method: str, reading: Mapping[str, Any]) -> str:
        options = dict(reading)
        features = [options.pop("features")] if "features" in options else []
        return self.call(method, *features, target=False, **options)


def _question(profile: Profile) -> str | None:
    """What the tick boxes of one question have in common: their name, up to the ticked value."""
    if not profile.book.is_tick_box or not profile.ordinary.any():
        return None
    value = level_text(profile.book.levels[profile.codes[profile.ordinary]][0])
    return level_text(profile.book.name).removesuffix(value).rstrip(" -:_") or value
