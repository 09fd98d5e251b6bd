"""Ways in which a column may have been misread, and the warnings about them."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdcat._errors import Verbatim, listing, quoted, warn
from pdcat._levels.bins import MOST_UNCUT_VALUES
from pdcat._levels.codebook import AnyCodebook, Codebook

SAMPLE = 100  # distinct values that are tried before all are
# Amounts have a few stray cells, such as "n/a". Codes, as of diseases, have many with a letter.
MOST_STRAYS, MOST_STRAY_SHARE = 5, 0.01
_TEXT = {"string", "mixed", "mixed-integer"}
_MAY_BE_EITHER = re.compile(r"\W*\d|.*\d{4}|.*\d,")  # spares names the slower tests
_ORNAMENTS = r"[%$€£¥₹()−]|[.,'’\xa0\u202f](?=\d{3}\b)| (?=\d{3}(?: \d{3})*,\d)"
# pandas takes "10-19" and "1.2.3" for dates, so only text of these shapes is put to it.
_DATE_SHAPE = re.compile(
    r"\s*(?:\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/]\d\d?[-/]\d\d|\d\d?\.\d\d?\.\d{4}|(?:19|20)\d\d-\d\d$"
    r"|(?:\w+,? )?(?:\d\d?[- ])?[A-Za-z]{3,9}\.?[- ](?:\d\d?,? \d{4}|(?:19|20)\d\d\b)"
    r"|\d\d?[- ][A-Za-z]{3}[- ]\d\d)"
)


class Doubt(NamedTuple):
    """What the user should check about the way that one column was read."""

    name: Hashable
    cut_whole_numbers: bool = False
    spellings: Sequence[str] = ()
    stored_as_text: str = ""  # "numbers" or "dates"
    in_the_way: Sequence[str] = ()  # cells that are neither
    classes: int = 0  # of a target that looks like an amount
    tick_box: bool = False


def near_duplicates(values: pd.Index) -> list[str]:
    """The texts that differ from another only in case, white space or the coding of accents."""
    if values.inferred_type not in _TEXT:
        return []
    texts = [value for value in values.tolist() if isinstance(value, str)]
    keys = [" ".join(unicodedata.normalize("NFC", text).casefold().split()) for text in texts]
    if len(set(keys)) == len(keys):
        return []
    spellings: dict[str, list[str]] = {}
    for key, text in zip(keys, texts, strict=True):
        spellings.setdefault(key, []).append(text)
    return [text for alike in spellings.values() if len(alike) > 1 for text in alike]


def stored_as_text(values: pd.Index) -> tuple[str, list[str]]:
    """Whether texts, too many to be levels, are "numbers" or "dates"; and cells in the way."""
    if len(values) <= MOST_UNCUT_VALUES or values.inferred_type not in _TEXT:
        return "", []
    sample = _texts(values[:: max(len(values) // SAMPLE, 1)])
    if not _are_few(np.array([_MAY_BE_EITHER.match(text) is None for text in sample.tolist()])):
        return "", []
    if _are_few(np.array([_DATE_SHAPE.match(text) is None for text in sample])):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of unknown time zones
            dates = pd.to_datetime(sample, errors="coerce", format="mixed", utc=True)
        return ("dates" if _are_few(dates.isna()) else ""), []
    if not _are_few(_are_not_numbers(sample)):
        return "", []
    texts = _texts(values)
    is_digits = np.array([text.strip().removeprefix("+").isdigit() for text in texts])
    if is_digits.all() or any(re.match(r"0\d", text) for text in texts[is_digits]):
        return "", []  # codes, such as postcodes
    others = texts[~is_digits]
    strays = others[_are_not_numbers(others)]
    if len(strays) > max(MOST_STRAYS, MOST_STRAY_SHARE * len(texts)):
        return "", []
    adorned = others[:SAMPLE][pd.to_numeric(others[:SAMPLE], errors="coerce").isna()]
    return "numbers", list(dict.fromkeys([*strays, *adorned]))[:3]


def _texts(values: pd.Index) -> pd.Index:
    return pd.Index([str(value) for value in values.tolist()], object)


def _are_few(is_stray: np.ndarray) -> bool:
    return int(is_stray.sum()) <= MOST_STRAYS


def _are_not_numbers(texts: pd.Index) -> np.ndarray:
    bare = texts.str.replace(_ORNAMENTS, "", regex=True).str.replace(",", ".").str.strip()
    return pd.to_numeric(bare, errors="coerce").isna()


def warn_of_doubts(doubts: Sequence[Doubt]) -> None:
    """Give one warning for each kind of doubt."""
    if cut := [d.name for d in doubts if d.cut_whole_numbers]:
        key = _as_key(cut[0])
        warn(
            f"Whole numbers were cut into bins: {listing(cut, 20)}. Say which they are, as in "
            f"df.catassoc(bins={{{key}: None}}) for codes, or {{{key}: 20}} for amounts. "
            "bins=20 says that all are amounts."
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
            '. Convert them with pd.to_numeric(column, errors="coerce"), after removing any signs '
            "such as % and separators of thousands. If they are codes, use "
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
            cell if unicodedata.is_normalized("NFC", cell) else Verbatim(ascii(cell)[:40])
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
