"""Ways in which a column may have been misread, and the warnings about them."""

from __future__ import annotations

import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from pdcat._errors import Verbatim, listing, quoted, warn
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.disguises import TEXT_TYPES
from pdcat._levels.values import as_list


class Doubt(NamedTuple):
    """What the user should check about the way that one column was read."""

    name: Hashable
    cut_whole_numbers: bool = False
    spellings: Sequence[str] = ()
    stored_as_text: str = ""  # "numbers" or "dates"
    in_the_way: Sequence[str] = ()  # cells that are neither
    classes: int = 0  # of a target that looks like an amount
    tick_box: bool = False
    serial: bool = False  # the whole numbers never repeat
    unmarked: Sequence[Any] = ()  # cells that a mark misses by its type alone


def near_duplicates(values: pd.Index) -> list[str]:
    """The texts that differ from another only in case, white space or the coding of accents."""
    if values.inferred_type not in TEXT_TYPES:
        return []
    texts = as_list(values)
    if values.inferred_type != "string":
        texts = [value for value in texts if isinstance(value, str)]
    # Most columns have none, and it is far quicker to clean all their texts as one.
    cleaned = _cleaned(" \0 ".join(["", *texts, ""])).split("\0")[1:]
    if len(set(cleaned)) == len(cleaned):
        return []
    spellings: dict[str, list[str]] = {}
    for text in texts:
        spellings.setdefault(_cleaned(text), []).append(text)
    return [text for alike in spellings.values() if len(alike) > 1 for text in alike]


def _cleaned(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def warn_of_doubts(doubts: Sequence[Doubt]) -> None:
    """Give one warning for each kind of doubt."""
    if cut := [d.name for d in doubts if d.cut_whole_numbers]:
        keys = [d.name for d in doubts if d.serial]
        key = _as_key(next((name for name in cut if name not in keys), cut[0]))
        names = listing(cut, 20, room=80 if keys else 150)
        advice = (
            f" Leave out identifiers, such as {quoted(keys[0])}, with exclude=." if keys else ""
        )
        warn(
            f"Whole numbers were cut into bins: {names}. Say which they are, as in "
            f"df.catassoc(bins={{{key}: None}}) for codes, or {{{key}: 20}} for amounts. "
            f"bins=20 says that all are amounts.{advice}"
        )
    if amounts := [d for d in doubts if d.classes]:
        found = (Verbatim(f"{quoted(d.name)} was read as {d.classes:,} classes") for d in amounts)
        key = _as_key(amounts[0].name)
        warn(
            f"The target {listing(found)}. If it is an amount, cut it, as in "
            f"df.catassoc(bins={{{key}: 4}}). If they are classes, say so with {{{key}: None}}."
        )
    if numbers := [d for d in doubts if d.stored_as_text == "numbers"]:
        warn(
            f"Numbers stored as text are read as unrelated levels: {_cases(numbers, 'in_the_way')}"
            '. Convert them with pd.to_numeric(column, errors="coerce"), once units and thousands '
            "separators are gone; see thousands= and decimal= in pd.read_csv. For codes, use "
            '.astype("category").'
        )
    if dates := [d.name for d in doubts if d.stored_as_text == "dates"]:
        warn(
            f"Dates stored as text are read as unrelated levels: {listing(dates)}. Convert them "
            'with pd.to_datetime(column, errors="coerce"), and dayfirst=True if the day leads. '
            'If they are labels, use .astype("category").'
        )
    if spelt := [d for d in doubts if d.spellings]:
        warn(
            "Levels that differ only in case, spaces or the coding of accents are kept apart: "
            f"{_cases(spelt, 'spellings')}. If they mean the same, clean the column with "
            '.str.normalize("NFC").str.casefold().str.split().str.join(" ").'
        )
    if missed := [d for d in doubts if d.unmarked]:
        warn(
            "In missing= and special=, a number does not match its text, so some cells were read "
            f"as ordinary values: {_cases(missed, 'unmarked')}. List them as they are shown here. "
            "If they are ordinary, give the option as a dict by column."
        )
    if ticks := [d.name for d in doubts if d.tick_box]:
        warn(
            f"Read as tick boxes, with one value and gaps: {listing(ticks)}. Their gaps count as a "
            "class, not ticked. To say so yourself, convert them with .notna()."
        )


def _as_key(name: Hashable) -> str:
    """A column's name in a line of code, where a shortened one would not do."""
    return repr(name) if len(repr(name)) <= 30 else "column"


def _cases(doubts: Sequence[Doubt], field: str) -> str:
    """Name columns, each with a few of its cells."""
    cases = []
    for doubt in doubts:
        # Accents that are coded apart look no different unless they are spelt out.
        cells = [
            cell if unicodedata.is_normalized("NFC", str(cell)) else Verbatim(ascii(cell)[:40])
            for cell in getattr(doubt, field)
        ]
        shown = f" has {listing(cells, 6, room=50)}" if cells else ""
        cases.append(Verbatim(quoted(doubt.name) + shown))
    return listing(cases, separator="; ")


def warn_of_sorted_text(books: Iterable[AnyCodebook]) -> None:
    """Warn of the columns, to be merged in order, whose only order is that of the alphabet."""
    if sorted_text := [b for b in books if isinstance(b, Codebook) and _is_sorted_text(b)]:
        warn(
            f"The order of {listing((book.name for book in sorted_text), room=100)} is "
            f"alphabetical: {listing(sorted_text[0].values, 4, room=60)}. To give an order, use "
            "pd.Categorical(column, categories=[...], ordered=True)."
        )


def _is_sorted_text(book: Codebook) -> bool:
    values = book.values
    if book.ordered or len(values) < 3 or values.inferred_type != "string":
        return False
    # Grades such as A, B, C or A1 … B5, and numbers of one width, are made to be sorted.
    stems = sorted({text.rstrip("0123456789") for text in values})
    is_lettered = set(map(len, stems)) == {1} and ord(stems[-1]) - ord(stems[0]) < len(stems)
    is_graded = len(set(map(len, values))) == 1 and (len(stems) == 1 or is_lettered)
    return values.is_monotonic_increasing and not is_graded
