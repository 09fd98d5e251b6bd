"""The kinds of note on a column: how each is worded, and what it means for the column."""

from __future__ import annotations

import math
from enum import Enum
from typing import Any, NamedTuple

from pdcat._errors import listing
from pdcat._levels.text import percent

NOTE_ALPHA = 0.01  # a pattern with a larger p-value gets no note
_DISTINCT = "Distinct values, against the number of rows"


class Meaning(NamedTuple):
    """All that `summary`, the plots and the report know of one kind of note."""

    text: str  # in a summary; a pattern for the fields of a Note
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


class Kind(Meaning, Enum):
    """Every kind of note, the gravest first."""

    HEADER = Meaning(
        "the first rows may be a header: see skiprows=",
        "Header rows as data",
        "{} [starts|start] with text that no other row has, as an export's extra header rows do. "
        "Those make unrelated columns look related, so skip them with skiprows= in pd.read_csv.",
        aside="header rows?",
        suspect=True,
    )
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
    TEXT_NUMBERS = Meaning(
        "numbers stored as text: see pd.to_numeric",
        "Numbers as text",
        "{} [holds|hold] numbers stored as text, so each amount is a level of its own until you "
        "convert it with pd.to_numeric.",
        _DISTINCT,
        aside="read as text",
        label="numbers as text",
        ranked=False,
        listed=False,
    )
    TEXT_DATES = Meaning(
        "dates stored as text: see pd.to_datetime",
        "Dates as text",
        "{} [holds|hold] dates stored as text, so each is a level of its own until you convert it "
        "with pd.to_datetime.",
        _DISTINCT,
        aside="read as text",
        label="dates as text",
        ranked=False,
        listed=False,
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
    )
    GAPS = Meaning(
        "gaps carry most of tau ({share} missing)",
        "Telling gaps",
        "{} [tells|tell] about the target mostly by where [it is|they are] missing, so find out "
        "why before you credit the values.",
        "Tau on all the rows, and on those with a value",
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
    CODES = Meaning(
        "whole numbers cut into bins: if codes, see bins=",
        "Codes or amounts?",
        "{} [was|were] cut into ranges, which would mean nothing if the numbers are codes, as "
        "[its name or its|their names or their] jagged counts suggest.",
        _DISTINCT,
        cure="bins",
        aside="codes?",
        misbinned=True,
    )
    SMALL_LEVELS = Meaning(
        "many small levels ({rows:.2g} rows each)",
        "Many small levels",
        "{} [has|have] only a few rows to a value: if those are the rows of one customer or "
        "household, name the column in clusters=, or chance will pass for evidence.",
        _DISTINCT,
        aside="small levels",
        misbinned=True,
    )
    SPELLINGS = Meaning(
        "one level may have several spellings",
        "Spellings",
        "{} [spells|spell] what looks like one level in several ways, counted apart.",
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
    DUPLICATE = Meaning("duplicate of {column}", aside="duplicate", ranked=False)


class Note(NamedTuple):
    """One thing to know about a column."""

    kind: Kind
    share: float = math.nan  # of the rows that it concerns, or of the target that it explains
    values: tuple[Any, ...] = ()  # the levels that it speaks of
    distinct: int = 0  # values, where it speaks of their number
    rows: float = math.nan  # to a value
    column: Any = None  # another one that it speaks of
    separator: str = ""  # of several answers, in quotes
    cure: str = ""  # where that depends on the data

    def __str__(self) -> str:
        worded = {"share": percent(self.share), "values": listing(self.values, 3)}
        return self.kind.text.format_map(self._asdict() | worded)
