"""What a column's diagnosis gives cause to say: that it may be misread, and how to read it."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterable, Iterator, Sequence

from pdcat._errors import listing, quoted
from pdcat._findings.catalogue import Finding, Kind, as_key
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array
from pdcat._levels.diagnosis import Misread
from pdcat._levels.marks import Marks, split_ranges


def misreadings(codebooks: Sequence[Codebook]) -> Iterator[Finding]:
    """The doubts about how some columns were read."""
    unmatched = {b.diagnosis.unmatched for b in codebooks if not b.diagnosis.unmarked}
    options = " or ".join(f"{option}=" for option in sorted(unmatched - {""}))
    for codebook in codebooks:
        found, name = codebook.diagnosis, codebook.name
        # While it holds labels too, it may be codes that were made a Categorical on purpose.
        if found.misread is Misread.LABELLED_NUMBERS and not found.in_the_way:
            yield Kind.LABELLED_NUMBERS(name)
        if found.spellings:
            yield Kind.CASE_KEPT_APART(name, values=tuple(found.spellings))
        if found.unmarked:
            yield Kind.MARK_OF_ANOTHER_TYPE(name, values=tuple(found.unmarked))
        elif found.unmatched:
            [cell] = codebook.levels[:1].tolist() or [None]
            example = "" if codebook.binned else f", such as {quoted(cell)}"
            yield Kind.UNMATCHED_MARK(name, options=options, example=example)
        if codebook.tick:
            yield Kind.TICK_BOX(name)


def local_text(codebook: Codebook) -> Finding | None:
    """Numbers or dates in text that pdcat cannot read without guessing the locale."""
    found = codebook.diagnosis
    if found.misread not in (Misread.TEXT_NUMBERS, Misread.TEXT_DATES):
        return None
    return Kind[found.misread.name](codebook.name, values=tuple(found.in_the_way))


def decisions(codebook: Codebook) -> Iterator[Finding]:
    """How a column was read, where that differs from what its type says."""
    if form := codebook.text.form:
        yield (Kind.READ_AS_NUMBERS if form == "numbers" else Kind.READ_AS_DATES)(codebook.name)
    if codebook.text.spellings:
        yield Kind.SPELLINGS(codebook.name)
    if codebook.diagnosis.codes:
        yield Kind.READ_AS_CODES(codebook.name)


def gaps_as_answers(derived: Iterable[tuple[Hashable, Marks, Array]]) -> Iterator[Finding]:
    """The yes/no targets that count the gaps of the column behind them as an answer.

    Each comes with that column's name and marks, and its rows of no and of yes where the column
    has a value, the same where it has a gap, and any others. `.isna()` mixes no gap with a value.
    """
    hiding = [
        (name, marks, (gap_no + gap_yes) / (no + yes + gap_no + gap_yes), bool(gap_yes > gap_no))
        for name, marks, (no, yes, gap_no, gap_yes, other) in derived
        if not other and ((no and gap_no) or (yes and gap_yes))
    ]
    others = f" So do those of {listing(each[0] for each in hiding[1:])}." * (len(hiding) > 1)
    for name, marks, share, answer in hiding:
        column, (values, ranges) = f"d[{as_key(name)}]", split_ranges(marks.missing)
        gaps = [f"{column}.isna()", *[f"{column}.isin({values})"] * bool(values)]
        gaps += [f"{column}.between({r.left!r}, {r.right!r}, {r.closed!r})" for r in ranges]
        cure = " | ".join(gaps)
        yield Kind.GAPS_AS_AN_ANSWER(name, share=share, answer=answer, others=others, cure=cure)


def small_levels(codebooks: Iterable[Codebook]) -> Iterator[Finding]:
    """Why some columns that a fit rests on have a few rows to a level."""
    for codebook in codebooks:
        found, name = codebook.diagnosis, codebook.name
        if found.separator:
            yield Kind.SEVERAL_ANSWERS(name, separator=json.dumps(found.separator))
        elif found.misread is not Misread.LABELLED_NUMBERS:
            is_uncut = codebook.values.dtype.kind in "iuf" and not codebook.is_number
            cure = f" If they are amounts, use bins={{{as_key(name)}: 'amount'}}." * is_uncut
            yield Kind.SMALL_LEVELS(name, cure=cure)
        elif labels := tuple(found.in_the_way):
            yield Kind.LABELLED_NUMBERS(
                name, values=labels, cure="list the labels in missing=, and "
            )


def by_reason(codebooks: Iterable[AnyCodebook]) -> str:
    """Name columns that have about a level for each row, under what they are taken for."""
    names: dict[str, list[Hashable]] = {}
    for codebook in codebooks:
        misread = codebook.diagnosis.misread
        names.setdefault(misread.value if misread else "identifiers", []).append(codebook.name)
    return "; ".join(f"as {reason}: {listing(own, room=60)}" for reason, own in names.items())


def alphabetical(codebooks: Iterable[AnyCodebook]) -> Iterator[Finding]:
    """Of columns to be merged in order, those whose only order is that of the alphabet."""
    for codebook in codebooks:
        if isinstance(codebook, Codebook) and _is_sorted_text(codebook):
            yield Kind.ALPHABETICAL(codebook.name, levels=listing(codebook.values, 4, room=60))


def _is_sorted_text(codebook: Codebook) -> bool:
    values = codebook.values
    if codebook.ordered or len(values) < 3 or values.inferred_type != "string":
        return False
    # Grades such as A, B, C or A1 … B5, and numbers of one width, are made to be sorted.
    stems = sorted({text.rstrip("0123456789") for text in values})
    is_lettered = set(map(len, stems)) == {1} and ord(stems[-1]) - ord(stems[0]) < len(stems)
    is_graded = len(set(map(len, values))) == 1 and (len(stems) == 1 or is_lettered)
    return values.is_monotonic_increasing and not is_graded
