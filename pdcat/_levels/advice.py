"""Warn of columns that may have been misread, and say how to read them."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Hashable, Iterable, Sequence

from pdcat._errors import Verbatim, listing, quoted, warn
from pdcat._levels.bins import DEFAULT_BINS
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array
from pdcat._levels.diagnosis import Misread
from pdcat._levels.marks import Marks, split_ranges
from pdcat._levels.text import percent


def warn_of_misreading(books: Sequence[Codebook]) -> None:
    """Give one warning of each kind."""
    if headed := [b for b in books if b.diagnosis.header_rows]:
        rows = list(range(1, headed[0].diagnosis.header_rows + 1))
        first = "row holds" if len(rows) == 1 else f"{len(rows)} rows hold"
        warn(
            f"The first {first} texts that no other row has, in {listing(b.name for b in headed)}. "
            "If that is a header, it makes columns look related. Skip it, as with "
            f"pd.read_csv(..., skiprows={rows})."
        )
        # A header also turns numbers and dates into text, and skipping it is the cure for that too.
        books = [b for b in books if not (b.diagnosis.header_rows and b.diagnosis.misread)]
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
    if amounts := [b for b in books if b.diagnosis.may_be_amount]:
        key, book = _as_key(amounts[0].name), amounts[0]
        bins = DEFAULT_BINS if book.binned else None
        warn(
            f"To predict a number, pass target=pdcat.amount({key}), or to a transformer "
            f'target_type="continuous". As it is, {quoted(book.name)} '
            f"was {'cut into' if book.binned else 'read as'} {len(book.values):,} classes. To "
            f"confirm that, use df.catassoc(bins={{{key}: {bins}}})."
        )
    if numbers := [b for b in books if b.diagnosis.misread is Misread.TEXT_NUMBERS]:
        warn(
            f"Numbers stored as text are read as unrelated levels: {_cases(numbers, 'in_the_way')}"
            '. Convert them with pd.to_numeric(column, errors="coerce"), once units and thousands '
            "separators are gone; see thousands= and decimal= in pd.read_csv. For codes, use "
            '.astype("category").'
        )
    if dates := [b.name for b in books if b.diagnosis.misread is Misread.TEXT_DATES]:
        warn(
            f"Dates stored as text are read as unrelated levels: {listing(dates)}. Convert them "
            'with pd.to_datetime(column, errors="coerce"), and dayfirst=True if the day leads. '
            'If they are labels, use .astype("category").'
        )
    # While it holds labels too, it may be codes that were made a Categorical on purpose.
    _warn_of_labelled_numbers([b for b in books if not b.diagnosis.in_the_way])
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
    if idle := [b for b in books if b.diagnosis.unmatched and not b.diagnosis.unmarked]:
        options = " or ".join(sorted({f"{b.diagnosis.unmatched}=" for b in idle}))
        [cell] = idle[0].levels[:1].tolist() or [None]
        example = "" if idle[0].binned else f", such as {quoted(cell)}"
        warn(
            f"Nothing that {options} lists for {listing(b.name for b in idle)} matches a cell. "
            f"Check its spelling and type against the cells{example}, or take it out."
        )
    if ticks := [b.name for b in books if b.tick]:
        warn(
            f"Read as tick boxes, with one value and gaps: {listing(ticks)}. Their gaps count as a "
            "class, not ticked. To say so yourself, convert them with .notna()."
        )


def warn_of_hidden_gaps(derived: Iterable[tuple[Hashable, Marks, Array]]) -> None:
    """Warn of yes/no targets that count the gaps of the column behind them as an answer.

    Each comes with that column's name and marks, and its rows of no and of yes where the column
    has a value, the same where it has a gap, and any others. `.isna()` mixes no gap with a value.
    """
    hiding = [
        (name, marks, (gap_no + gap_yes) / (no + yes + gap_no + gap_yes), bool(gap_yes > gap_no))
        for name, marks, (no, yes, gap_no, gap_yes, other) in derived
        if not other and ((no and gap_no) or (yes and gap_yes))
    ]
    if not hiding:
        return
    name, marks, share, answer = hiding[0]
    column, (values, ranges) = f"d[{_as_key(name)}]", split_ranges(marks.missing)
    gaps = [f"{column}.isna()", *[f"{column}.isin({values})"] * bool(values)]
    gaps += [f"{column}.between({r.left!r}, {r.right!r}, {r.closed!r})" for r in ranges]
    others = f" So do those of {listing(each[0] for each in hiding[1:])}." * (len(hiding) > 1)
    warn(
        f"The gaps of {quoted(name)} ({percent(share)} of rows) count as "
        f"{answer} in the target.{others} To keep them missing, end the target with "
        f".mask({' | '.join(gaps)}). If they mean {answer}, fill them in the frame first."
    )


def warn_of_false_order(names: Sequence[Hashable]) -> None:
    """Warn of the ordered Categoricals that fail the test which tells a scale from codes."""
    if names:
        warn(
            f"The order of {listing(names)} seems to mean nothing: neighbouring levels differ as "
            "much as any. Default fits ignore it; say so with .cat.as_unordered(). To keep it in "
            "a merge, pass ordered=True."
        )


def advise_on_small_levels(books: Sequence[Codebook]) -> None:
    """Warn that a fit rests on columns whose levels have a few rows each."""
    if lists := [b for b in books if b.diagnosis.separator]:
        separator = json.dumps(lists[0].diagnosis.separator)
        warn(
            f"Cells of {listing(b.name for b in lists)} hold several answers, and each combination "
            f"is a level. Give each answer a column with .str.get_dummies({separator})."
        )
    _warn_of_labelled_numbers([b for b in books if b.diagnosis.in_the_way])
    if others := [b for b in books if not (b.diagnosis.separator or _is_labelled(b))]:
        uncut = [b.name for b in others if b.values.dtype.kind in "iuf" and not b.is_number]
        advice = (
            f" If they are amounts, use bins={{{_as_key(uncut[0])}: 'amount'}}." if uncut else ""
        )
        warn(
            f"Most rows of {listing(b.name for b in others)} are in many small levels, so the fit "
            "holds only for the same ids. If they name customers or households, pass one as "
            f"clusters=, or leave them out with exclude=.{advice}"
        )


def _is_labelled(book: Codebook) -> bool:
    return book.diagnosis.misread is Misread.LABELLED_NUMBERS


def _warn_of_labelled_numbers(books: Sequence[Codebook]) -> None:
    if books := list(filter(_is_labelled, books)):
        key, cases = _as_key(books[0].name), _cases(books, "in_the_way")
        labels = "list the labels in missing=, and " * bool(books[0].diagnosis.in_the_way)
        warn(
            f"Numbers in a Categorical are read as unrelated levels: {cases}. For amounts, "
            f"{labels}pass bins={{{key}: 'amount'}}. For codes, use {{{key}: None}}."
        )


def by_reason(books: Iterable[AnyCodebook]) -> str:
    """Name columns that have about a level for each row, under what they are taken for."""
    names: dict[str, list[Hashable]] = {}
    for book in books:
        misread = book.diagnosis.misread
        names.setdefault(misread.value if misread else "identifiers", []).append(book.name)
    return "; ".join(f"as {reason}: {listing(own, room=60)}" for reason, own in names.items())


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
