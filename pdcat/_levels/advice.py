"""Warn of columns that may have been misread, and say how to read them."""

from __future__ import annotations

import unicodedata
from collections.abc import Hashable, Iterable, Sequence

from pdcat._errors import Verbatim, listing, quoted, warn
from pdcat._levels.codebook import AnyCodebook, Codebook


def warn_of_misreading(books: Sequence[Codebook]) -> None:
    """Give one warning of each kind."""
    if cut := [b.name for b in books if b.diagnosis.assumed_amounts]:
        keys = [b.name for b in books if b.binned and b.diagnosis.identifier]
        key = _as_key(next((name for name in cut if name not in keys), cut[0]))
        names = listing(cut, 20, room=80 if keys else 150)
        advice = (
            f" Leave out identifiers, such as {quoted(keys[0])}, with exclude=." if keys else ""
        )
        warn(
            f"Whole numbers were cut into bins: {names}. Say which they are, as in "
            f"df.catassoc(bins={{{key}: None}}) for codes, or {{{key}: 'amount'}} for amounts. "
            f"bins='amount' says so of all.{advice}"
        )
    if amounts := [b for b in books if b.diagnosis.assumed_classes]:
        found = [
            Verbatim(f"{quoted(b.name)} was read as {len(b.values):,} classes") for b in amounts
        ]
        key = _as_key(amounts[0].name)
        warn(
            f"The target {listing(found)}. If it is an amount, cut it, as in "
            f"df.catassoc(bins={{{key}: 4}}). If they are classes, say so with {{{key}: None}}."
        )
    if numbers := [b for b in books if b.diagnosis.misread == "numbers stored as text"]:
        warn(
            f"Numbers stored as text are read as unrelated levels: {_cases(numbers, 'in_the_way')}"
            '. Convert them with pd.to_numeric(column, errors="coerce"), once units and thousands '
            "separators are gone; see thousands= and decimal= in pd.read_csv. For codes, use "
            '.astype("category").'
        )
    if dates := [b.name for b in books if b.diagnosis.misread == "dates stored as text"]:
        warn(
            f"Dates stored as text are read as unrelated levels: {listing(dates)}. Convert them "
            'with pd.to_datetime(column, errors="coerce"), and dayfirst=True if the day leads. '
            'If they are labels, use .astype("category").'
        )
    if spelt := [b for b in books if b.diagnosis.spellings]:
        warn(
            "Levels that differ only in case, spaces or the coding of accents are kept apart: "
            f"{_cases(spelt, 'spellings')}. If they mean the same, clean the column with "
            '.str.normalize("NFC").str.casefold().str.split().str.join(" ").'
        )
    if missed := [b for b in books if b.diagnosis.unmarked]:
        warn(
            "In missing= and special=, a number does not match its text, so some cells were read "
            f"as ordinary values: {_cases(missed, 'unmarked')}. List them as they are shown here. "
            "If they are ordinary, give the option as a dict by column."
        )
    if ticks := [b.name for b in books if b.tick]:
        warn(
            f"Read as tick boxes, with one value and gaps: {listing(ticks)}. Their gaps count as a "
            "class, not ticked. To say so yourself, convert them with .notna()."
        )


def _as_key(name: Hashable) -> str:
    """A column's name in a line of code, where a shortened one would not do."""
    return repr(name) if len(repr(name)) <= 30 else "column"


def _cases(books: Sequence[Codebook], field: str) -> str:
    """Name columns, each with a few of its cells."""
    cases = []
    for book in books:
        # Accents that are coded apart look no different unless they are spelt out.
        cells = [
            cell if unicodedata.is_normalized("NFC", str(cell)) else Verbatim(ascii(cell)[:40])
            for cell in getattr(book.diagnosis, field)
        ]
        shown = f" has {listing(cells, 6, room=50)}" if cells else ""
        cases.append(Verbatim(quoted(book.name) + shown))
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
