"""What distinct texts really hold: numbers, dates, several answers, or spellings of one level."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from pdcat._levels.bins import MOST_UNCUT_VALUES
from pdcat._levels.codes import Array
from pdcat._levels.values import as_list

TEXT_TYPES = {"string", "mixed", "mixed-integer"}
SEPARATORS = ";|,\n"
MOST_ANSWERS = 10  # so few numbers do well as levels, as the answers to a question do
SAMPLE = 100  # distinct values that are tried before all are
# Amounts have a few odd cells, such as "90+". Codes, as of diseases, have many with a letter.
MOST_STRAYS, MOST_STRAY_SHARE = 5, 0.01
MOST_WORD_SHARE = 0.25  # of cells with no digit, such as "n/a", which no code looks like

_DIGIT = re.compile(r"\d")
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹]|USD|EUR|GBP|CHF|Rs\.?|kr\.?)"
_AMOUNT = re.compile(
    rf"[\s'(<>+−-]*{_CURRENCY}?[\s(−-]*"
    r"(?:\d{1,3}(?:,\d\d)*(?:[.,'’\s]\d{3})+(?:[.,]\d\d?)?|\d*[.,]?\d+|\d{1,3}(?:,\d{3})+\.\d+)"
    rf"(?:[eE][+-]\d+)?\s*(?:%|{_CURRENCY})?[\s)-]*"
)
_UNIT = re.compile(r"(?<=\d)(?!th)(?:\s[^\W\d_]+|\s?[a-zµ°][^\W\d_]*)[²³]?(?:/\w+)?\s*$")
_MONTH = r"(?<![a-z])(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)"
# pandas takes "10-19" and "1.2.3" for dates, so only text of these shapes is put to it.
_DATE = re.compile(
    r"\s*(?:\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/]\d\d?[-/]\d\d|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"
    rf"|(?:19|20)\d\d[-/]\d\d$|\d\d?[-/](?:19|20)\d\d$|\d{{8}}T\d|(?=.*\d\d).{{0,12}}{_MONTH})",
    re.IGNORECASE,
)


def stored_as_text(values: pd.Index, *, had_words: bool = False) -> tuple[str, list[str]]:
    """Whether distinct texts are "numbers" or "dates", and up to three cells in the way.

    `had_words` says that the column has further texts, which the user marked.
    """
    if len(values) <= MOST_ANSWERS or values.inferred_type not in TEXT_TYPES:
        return "", []
    sample = _texts(values[:: max(len(values) // SAMPLE, 1)])
    has_digit = _found(_DIGIT.search, sample)
    if has_digit.sum() <= MOST_ANSWERS or not _are_few(~has_digit, MOST_WORD_SHARE):
        return "", []
    sample = sample[has_digit]
    if _are_most(_found(_DATE.match, sample)):
        # A year or two of months make good levels.
        return ("dates" if len(values) > MOST_UNCUT_VALUES and _are_dates(sample) else ""), []
    clean = values.inferred_type == "string" and not had_words
    if clean and "".join(sample).isdigit() and "".join(as_list(values)).isdigit():
        return "", []  # the usual codes, found quickly
    # A few labels such as "2 bedrooms" make good levels.
    unit = _shared_unit(sample) if len(values) > MOST_UNCUT_VALUES else ""
    if not _are_most(_are_amounts(sample, unit)):
        return "", []
    texts = _texts(values)
    if _are_digit_codes(texts, clean=clean):
        return "", []
    in_the_way = texts[pd.to_numeric(texts, errors="coerce").isna()]
    is_stray = ~_are_amounts(in_the_way, unit)
    odd = _found(_DIGIT.search, in_the_way[is_stray]).sum()
    if odd > max(MOST_STRAYS, MOST_STRAY_SHARE * len(texts)):
        return "", []
    return "numbers", [*in_the_way[is_stray][:3], *in_the_way[~is_stray][:3]][:3]


def separator_of_answers(values: pd.Index) -> str:
    """What parts several answers in a cell, if distinct texts are sets of a few options.

    An option then comes first in some cells and later in others, and never twice in one. Neither
    holds of "Paris, France", nor of decimal commas.
    """
    if values.inferred_type not in TEXT_TYPES:
        return ""
    step = len(values) // (2 * SAMPLE)
    texts = list(map(str, as_list(values[::step] if step else values)))
    for separator in filter("".join(texts).__contains__, SEPARATORS):
        if 2 * sum(separator in text for text in texts) <= len(texts):
            continue
        sets = [[part.strip() for part in text.split(separator) if part.strip()] for text in texts]
        times = Counter(option for options in sets for option in options)
        leading = {option for options in sets for option in options[:1]}
        moving = leading.intersection(option for options in sets for option in options[1:])
        # In cells that list their options in order, the last ones seldom lead.
        is_shared = 4 * sum(times[option] for option in moving) > times.total() >= 3 * len(times)
        if is_shared and all(len(set(options)) == len(options) for options in sets):
            is_spaced = all(t.count(separator) == t.count(f"{separator} ") for t in texts)
            return separator + " " * is_spaced
    return ""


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


def _texts(values: pd.Index) -> pd.Index:
    return pd.Index(list(map(str, as_list(values))), object)


def _found(test: Callable[[str], object], texts: pd.Index) -> Array:
    return np.array([bool(test(text)) for text in texts.tolist()], bool)


def _are_few(flags: Array, share: float) -> bool:
    return bool(flags.sum() <= max(MOST_STRAYS, share * len(flags)))


def _are_most(flags: Array) -> bool:
    return flags.sum() > MOST_ANSWERS and _are_few(~flags, MOST_STRAY_SHARE)


def _are_dates(texts: pd.Index) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of unknown time zones
        dates = pd.to_datetime(texts, errors="coerce", format="mixed", utc=True)
    return _are_most(dates.notna())


def _shared_unit(texts: pd.Index) -> str:
    """The commonest word after a number, such as " kg", or none."""
    units = Counter(match[0] for text in texts if (match := _UNIT.search(text)))
    return max(units, key=units.__getitem__, default="")


def _are_amounts(texts: pd.Index, unit: str) -> Array:
    return _found(lambda text: _AMOUNT.fullmatch(text.removesuffix(unit)), texts)


def _are_digit_codes(texts: pd.Index, *, clean: bool) -> bool:
    """Whether texts are postcodes or the like: padded with zeros, or digits and nothing else."""
    bare = [text.strip().removeprefix("+") for text in texts.tolist()]
    digits = [text for text in bare if text.isdigit()]
    if 2 * len(digits) > len(bare) and any(text[0] == "0" and text[1:] for text in digits):
        return True
    return len(digits) == len(bare) and (clean or len(set(map(len, digits))) == 1)
