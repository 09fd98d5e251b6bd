"""Every kind of finding, and how it is worded: as a warning, as a note and in the report."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from pdcat._errors import Verbatim, listing, quoted
from pdcat._levels.text import percent

LEFT_OUT = ", and are left out"
_DISTINCT = "Distinct values, against the number of rows"


class Meaning(NamedTuple):
    """One kind of finding. Its texts are patterns for the fields that `Finding.words` lists."""

    text: str = ""  # of its note in a summary
    heading: str = ""  # of its finding in a report; without one, it makes no finding
    sentence: str = ""  # of that finding; [is|are] holds the words for one column and for several
    caption: str = ""  # what the finding's bars measure; without one, it has no picture
    cure: str = ""  # the option that takes the note's values
    aside: str = ""  # beside the column in the report's ranking
    label: str = ""  # after the column's name in a plot
    ranked: bool = True  # the column is tested against the target
    listed: bool = True  # its levels are worth listing and comparing
    suspect: bool = False  # its association is real, but likely to be misread
    misbinned: bool = False  # ranges of its numbers would mean nothing
    warning: str = ""  # one for all the columns in which a call finds it
    decision: str = ""  # in the report's list of how columns were read; worded as `sentence` is


class Kind(Meaning, Enum):
    """Every kind of finding. Those with a note come first, the gravest leading."""

    GIVEAWAY = Meaning(
        "all but gives the target away",
        "Possible leak",
        "{} all but [gives|give] the target away, so check that [it was|they were] known before "
        "the outcome.",
        "Tau",
        aside="possible leak",
        suspect=True,
    )
    DERIVED = Meaning(
        "follows from the target",
        "Possible leak",
        "{} [has|have] just one value in each class of the target, so check that [it was|they "
        "were] not derived from it.",
        "Tau",
        aside="possible leak",
        suspect=True,
    )
    ZEROS = Meaning(
        "the target is always zero in most rows' levels",
        "Possible leak",
        "{} [has|have] levels that hold most rows and in which the target is always zero, so check "
        "that [it was|they were] known before the outcome.",
        "Tau",
        aside="possible leak",
        suspect=True,
    )
    LABELLED_NUMBERS = Meaning(
        "numbers in a Categorical: see bins=",
        "Numbers in a Categorical",
        "{} [holds|hold] numbers among labels, so each amount is a level of its own until you mark "
        "the labels with missing= and name the column in bins=.",
        _DISTINCT,
        aside="read as labels",
        label="numbers as labels",
        ranked=False,
        listed=False,
        warning="Numbers in a Categorical are read as unrelated levels: {cases}. For amounts, "
        "{cure}pass bins={{{key}: 'amount'}}. For codes, use {{{key}: None}}.",
    )
    SEVERAL_ANSWERS = Meaning(
        "several answers in a cell: see .str.get_dummies({separator})",
        "Several answers in a cell",
        "{} [holds|hold] several answers in a cell, so each combination is a level of its own "
        "until you split it with .str.get_dummies({separator}).",
        _DISTINCT,
        aside="several answers",
        label="several answers",
        listed=False,
        warning="Cells of {columns} hold several answers, and each combination is a level. Give "
        "each answer a column with .str.get_dummies({separator}).",
    )
    GAPS = Meaning(
        "gaps carry most of tau ({share} missing)",
        "Telling gaps",
        "{} [tells|tell] about the target mostly by where [it is|they are] missing, so find out "
        "why before you credit the values.",
        "How much of the error in guessing the target each removes",
        aside="mostly its gaps",
        suspect=True,
    )
    SENTINEL = Meaning(
        "{values} may be off the scale ({share} of rows): see special=",
        "Off the scale",
        "{} [holds|hold] a number that stands apart from the rest, and may be a cap, or a code "
        "for “never” or “not known”.",
        "Rows with that number",
        cure="special",
    )
    PLACEHOLDER = Meaning(
        "{values} may mean missing ({share} of rows)",
        "Hidden gaps",
        "{} [has|have] text that may mean “no answer”, which is counted as a level like any other.",
        "Rows with that text",
        cure="missing",
    )
    SMALL_LEVELS = Meaning(
        "many small levels ({rows:.2g} rows each)",
        "Many small levels",
        "{} [has|have] only a few rows to a value: if those are the rows of one customer or "
        "household, name the column in clusters=, or chance will pass for evidence.",
        _DISTINCT,
        aside="small levels",
        misbinned=True,
        warning="Most rows of {columns} are in many small levels, so the fit holds only for the "
        "same ids. If they name customers or households, pass one as clusters=, or leave them out "
        "with exclude=.{cure}",
    )
    CASE_KEPT_APART = Meaning(
        "one level may have several spellings",
        "Spellings",
        "{} [spells|spell] what looks like one level in several ways, counted apart.",
        warning="Levels that differ only in case are kept apart: {cases}. If they mean the same, "
        'use .str.lower(). If not, say so with .astype("category").',
    )
    SPELLINGS = Meaning(
        "several spellings are read as one level",
        decision="{} [spells|spell] some levels in several ways, which are read as one.",
    )
    IDENTIFIER = Meaning(
        "identifier",
        "Identifier",
        "{} [has|have] a different value in nearly every row, and so can tell nothing of new rows.",
        aside="identifier",
        label="identifier",
        ranked=False,
        listed=False,
    )
    FREE_TEXT = Meaning(
        "few answers, most of them different",
        "Free text",
        "{} [is|are] seldom filled in, and mostly differently, as free text is.",
        "Rows with a value",
        label="free text",
        listed=False,
    )
    TICK_BOX = Meaning(
        "tick box",
        "Tick boxes",
        "{} [holds|hold] one value or nothing, so a gap is read as “not ticked”, even for someone "
        "who was never asked.",
        "Rows ticked",
        warning="Read as tick boxes, with one value and gaps: {columns}. Their gaps count as a "
        "class, not ticked. To say so yourself, convert them with .notna().",
    )
    MOSTLY_MISSING = Meaning(
        "mostly missing", "Mostly missing", "{} [is|are] missing in most rows.", "Rows missing"
    )
    EMPTY = Meaning(
        "empty", "Empty", "{} [has|have] no value in any of the rows counted.", label="empty"
    )
    READ_AS_GAPS = Meaning(
        "no values: see read_csv's keep_default_na=",
        "Empty",
        "{} [has|have] no value, perhaps because pd.read_csv took the ticked text for a gap: see "
        "its keep_default_na=.",
    )
    CONSTANT = Meaning(
        "constant",
        "Constant",
        "{} [has|have] the same value in all the rows counted.",
        aside="constant",
        label="constant",
        ranked=False,
    )
    NEARLY_CONSTANT = Meaning(
        "nearly constant",
        "Nearly constant",
        "{} [has|have] the same value in all but a handful of rows, too few to learn from.",
    )
    HEAVY_TAIL = Meaning(
        "a few rows dominate the target's variance: try {cure}",
    )
    DUPLICATE = Meaning("duplicate of {original}", aside="duplicate", ranked=False)

    # Of reading a table.
    HEADER = Meaning(
        warning="The first {first} texts that no other row has, so that is taken for a header and "
        "left out. To say so yourself, use pd.read_csv(..., skiprows={skipped}). If it is data, "
        "move it further down.",
        decision="The first rows of the table are a header, and are left out.",
    )
    TEXT_NUMBERS = Meaning(
        warning="Numbers stored as text depend on the locale" + LEFT_OUT + ": {cases}. Convert "
        "them with pd.to_numeric, once units and separators are gone; see thousands= and decimal= "
        'in pd.read_csv. For codes, use .astype("category").',
        decision="{} [holds|hold] numbers with units or separators, and [is|are] left out.",
    )
    TEXT_DATES = Meaning(
        warning="Dates stored as text depend on the locale" + LEFT_OUT + ": {cases}. Convert them "
        "with pd.to_datetime, and dayfirst=True if the day leads. If they are labels, use "
        '.astype("category").',
        decision="{} [holds|hold] dates in a local form, and [is|are] left out.",
    )
    AMOUNT_OR_CLASSES = Meaning(
        warning="The whole numbers of {name} may be an amount or classes, and were read as "
        "{reading}. To predict a number, pass target=pdcat.amount({key}), or to a transformer "
        'target_type="continuous". For classes, use df.catassoc(bins={{{key}: None}}).'
    )
    READ_AS_AMOUNT = Meaning(decision="The target {} has many numbers, and is read as an amount.")
    READ_AS_NUMBERS = Meaning(decision="{} [is|are] text, read as numbers.")
    READ_AS_DATES = Meaning(decision="{} [is|are] text, read as dates.")
    READ_AS_CODES = Meaning(
        "read as codes: for an amount, see bins=",
        decision="{} [holds|hold] whole numbers that are read as codes.",
    )
    FALSE_ORDER = Meaning(
        decision="{} [is|are] marked as ordered, but neighbouring levels differ as much as any, so "
        "the order is ignored."
    )
    MARK_OF_ANOTHER_TYPE = Meaning(
        warning="In missing= and special=, a number does not match its text, so some cells were "
        "read as ordinary values: {cases}. List them as they are shown here. If they are ordinary, "
        "give the option as a dict by column."
    )
    UNMATCHED_MARK = Meaning(
        warning="Nothing that {options} lists for {columns} matches a cell. Check its spelling and "
        "type against the cells{example}, or take it out."
    )
    GAPS_AS_AN_ANSWER = Meaning(
        warning="The gaps of {name} ({share} of rows) count as {answer} in the target.{others} To "
        "keep them missing, end the target with .mask({cure}). If they mean {answer}, fill them in "
        "the frame first."
    )
    UNREADABLE = Meaning(
        warning="Skipped {columns}: lists or dicts cannot be levels. Use df.explode, or turn each "
        "cell into a tuple or a string."
    )
    SPARSE_VALUES = Meaning(
        warning="Sparse columns are read as present or absent, and NaN as absent: {columns}. To "
        "read their values, use .sparse.to_dense()."
    )
    COPIED_ROWS = Meaning(
        warning="Whole rows repeat far beyond chance: {copied:.0%} of those checked copy an "
        "earlier one, so noise can pass for signal. If a customer or household has several rows, "
        "name its column in df.catassoc(clusters=...). If each row is a case of its own, tally "
        "them with df.value_counts(dropna=False).reset_index() and pass counts='count'."
    )
    UNEVEN_WEIGHTS = Meaning(
        warning="The weights are so uneven that {rows:,} rows are worth {effective:,.0f} of equal "
        "weight, and a few of them decide the result. Check the largest, or trim them, as with "
        "weights.clip(upper=weights.quantile(0.9))."
    )
    UNEXPOSED = Meaning(
        warning="Left out {rows:,} of the rows, where {name} is 0 but {amount} is not. To count "
        "them, give them an exposure, as with .clip(lower=1 / 365)."
    )
    SPECIAL_AMOUNTS = Meaning(
        warning="An amount has no special values, so {cells} in {name} went into its means. To "
        "leave those rows out, use missing=. If they are ordinary, give special= as a dict by "
        "column."
    )
    EXPOSURE_AS_WEIGHT = Meaning(
        warning="{name} is both the exposure and the weight of a row, so it counts twice. per= "
        "already weighs the rows by it: take it out of weights= or counts=."
    )

    # Of measuring and fitting.
    RANKED_LAST = Meaning(
        warning="Ranked last, {reasons}. Nearly every row has its own value, so their scores will "
        "not hold on new rows."
    )
    MOSTLY_CHANCE = Meaning(
        warning="Chance alone would give over half of the result for {columns}. For a held-out tau "
        "and a test, use summary(..., given=...)."
    )
    NO_ANSWER_ON_A_SCALE = Meaning(
        warning="Values that may mean no answer are ranked as points of a scale: {cases}. Leave "
        "them out with df.catassoc(missing=[{cells}])."
    )
    ALPHABETICAL = Meaning(
        warning="The order of {columns} is alphabetical: {levels}. To give an order, use "
        "pd.Categorical(column, categories=[...], ordered=True)."
    )
    ONE_GROUP = Meaning(
        warning="Merged into one group: {names}. No split{within} stands out from noise{untried}. "
        "{cure}."
    )
    TREND_WITHOUT_RANGES = Meaning(
        warning="The groups of {columns} are not ranges, so their effects follow no trend. Edit "
        "them into ranges, or take the column out of trend."
    )
    DROPPED_BY_LIMITS = Meaning(
        warning="Dropped, though more than noise: {columns}. No split gains enough within trend, "
        "min_size and max_groups. Check those, and that the event is the one you mean."
    )
    SATURATED = Meaning(
        warning="The columns have as many levels as there are rows, {rows:,.0f}, so their effects "
        "cannot be told from noise. Name fewer features, or pass the rows that these sum up. To "
        "fit some regardless, use keep= with shrink=False."
    )
    DIVERGED = Meaning(
        warning="The fit did not converge, so its largest effects mean nothing. A group of {name} "
        "may lack a class, or have no events. {cure}, or merge it further."
    )
    UNGROUPED_LEVELS = Meaning(
        warning="Some rows have levels that the grouping never saw, in {columns}. Those levels "
        "have the effect 0. To give them groups, fit the grouping on these rows."
    )

    # Of applying a fit to new rows.
    UNSEEN_LEVELS = Meaning(
        warning='Unseen levels: {examples}. {fate} To choose, pass unseen="error" or "ignore".'
    )
    UNLABELLED_LEVELS = Meaning(
        warning="Some levels occur only in rows with no target or no weight: {examples}. {fate} "
        "Drop those rows before merging."
    )
    NO_SEGMENT = Meaning(
        warning="Unseen levels or combinations have no segment: {examples}. {method} still "
        "predicts those rows, from the earlier steps."
    )
    CHANGED_TYPE = Meaning(
        warning="No level matches: {examples}. Convert the data as it was for the fit."
    )
    NOT_COUNTED = Meaning(
        warning="Rows of data with a level or a class that the fit never saw are not counted for "
        "{columns}. Drop them first; evaluate gives their share."
    )
    UNCLUSTERED_ROWS = Meaning(
        warning="The fit had clusters, but the intervals take these rows as independent. {cure}."
    )
    NEW_LEVELS_SCORED = Meaning(
        warning="{rows:,.0f} of these rows have a level that the fit never saw, and are predicted "
        "without it. To see which, call transform."
    )
    OTHER_CLASSES = Meaning(
        warning="{name} has classes that the fit never saw: {new}. It had {classes}. If the coding "
        "has changed, restore it, or pass target= as you did to fit."
    )
    UNDERIVED_TARGET = Meaning(
        warning="The fit's target was derived from {origins}, but the column itself is read here. "
        "Pass target= as you did to fit."
    )
    UNWEIGHTED_ROWS = Meaning(
        warning="The fit was weighted and these rows are not, which may pass for drift. {cure}."
    )
    UNVERIFIED_FILE = Meaning(
        warning="{path} was reformatted, and has too many columns of whole numbers for its "
        "checksum to be verified. If you trust it, save it again: newer files have no such limit."
    )

    def __call__(self, column: Hashable = None, **facts: Any) -> Finding:
        """A finding of this kind. `facts` are its fields, and whatever else its texts mention."""
        own = {name: facts.pop(name) for name in Finding._fields if name in facts}
        return Finding(self, column=column, facts=facts, **own)


class Finding(NamedTuple):
    """One thing that a check found."""

    kind: Kind
    share: float = math.nan  # of the rows that it concerns, or of the target that it explains
    values: tuple[Any, ...] = ()  # the levels that it speaks of
    distinct: int = 0  # values, where it speaks of their number
    rows: float = math.nan  # that it concerns, or that a value has
    column: Any = None  # that it is about
    facts: Mapping[str, Any] = {}

    @property
    def words(self) -> dict[str, Any]:
        """What a pattern may mention: the fields and facts, and the column as `name` and `key`."""
        worded = {"share": percent(self.share), "values": listing(self.values, 3)}
        named = {"name": quoted(self.column), "key": as_key(self.column), "cure": ""}
        return self._asdict() | worded | named | dict(self.facts)

    def __str__(self) -> str:
        return self.kind.text.format_map(self.words)


def warnings_of(findings: Iterable[Finding]) -> list[str]:
    """One warning for each kind. It may mention all its `columns`, `cases` and `cells`."""
    by_kind: dict[Kind, dict[Hashable, Finding]] = {}
    for finding in findings:
        by_kind.setdefault(finding.kind, {}).setdefault(finding.column, finding)
    texts = []
    for kind, by_column in by_kind.items():
        first, *_ = alike = by_column.values()
        every = {
            "columns": listing(by_column),
            "cases": listing(map(_case, alike), separator="; "),
            "cells": listing(dict.fromkeys(v for each in alike for v in each.values), room=80),
        }
        texts.append(kind.warning.format_map(every | first.words))
    return texts


def _case(finding: Finding) -> Verbatim:
    """A column, with a few of its cells."""
    # Accents that are coded apart look no different unless they are spelt out.
    cells = [
        cell if unicodedata.is_normalized("NFC", str(cell)) else Verbatim(ascii(cell)[:40])
        for cell in finding.values
    ]
    return Verbatim(quoted(finding.column) + f" has {listing(cells, 6, room=50)}" * bool(cells))


def as_key(name: Hashable) -> str:
    """A column's name in a line of code, where a shortened one would not do."""
    return repr(name) if len(repr(name)) <= 30 else "column"
