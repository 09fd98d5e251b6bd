"""What distinct texts really hold: numbers, dates, several answers, or spellings of one level."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pdcat._levels.bins import MOST_UNCUT_VALUES
from pdcat._levels.codes import Array
from pdcat._levels.values import EXACT_IN_FLOAT, as_list, factorize, index_of, without

TEXT_TYPES = {"string", "mixed", "mixed-integer"}
SEPARATORS = ";|,\n"
MOST_ANSWERS = 10  # so few numbers do well as levels, as the answers to a question do
SAMPLE = 100  # distinct values that are tried before all are
# Amounts have a few other texts, such as "90+". Codes, as of diseases, have many with a letter.
MOST_OTHER_TEXTS, MOST_OTHER_SHARE = 5, 0.01
MOST_WORD_SHARE = 0.25  # of cells with no digit, such as "n/a", which no code looks like

_DIGIT = re.compile(r"\d")
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹]|USD|EUR|GBP|CHF|Rs\.?|kr\.?)"
_AMOUNT = re.compile(
    rf"[\s'(+−-]*{_CURRENCY}?[\s(−-]*"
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
_ISO_FORMS = {
    "dates": re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*)?"),
    "zoned dates": re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(Z|[+-]\d\d(:?\d\d)?)"),
    "months": re.compile(r"[12]\d{3}-\d\d"),
}
_LIKE_A_CODE = re.compile(r"\+?0\d|[A-Z]\d+(\.\d+)?$")  # as 02134 and V57 are
_GENOTYPE = re.compile(r"(([a-z])/?\2)+")
_DOTTED_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+")


@dataclass(frozen=True)
class TextReading:
    """How the texts of a column become its levels. By default each is one."""

    form: str = ""  # that they are parsed as: "numbers", or one of the ISO forms
    padding: str = ""  # the spaces beyond ASCII that were seen around those, for SQL to remove
    spellings: Mapping[str, str] = field(default_factory=dict)  # the level of each rarer one

    def __bool__(self) -> bool:
        return bool(self.form or self.spellings)

    def read(self, values: pd.Index) -> pd.Index:
        """The level of each value. Where texts are parsed, a blank is NaN and a word stays."""
        if values.inferred_type not in TEXT_TYPES:
            return values
        cells = as_list(values)
        if not self.form:
            return index_of(self.spellings.get(c, c) if isinstance(c, str) else c for c in cells)
        trimmed = pd.Series([c.strip() if isinstance(c, str) else c for c in cells], dtype=object)
        if self.form == "numbers":
            parsed = pd.to_numeric(trimmed, errors="coerce")
        else:
            pattern, is_zoned = _ISO_FORMS[self.form], self.form == "zoned dates"
            fits = [not isinstance(c, str) or bool(pattern.fullmatch(c)) for c in trimmed]
            parsed = pd.to_datetime(
                trimmed.where(fits), errors="coerce", format="ISO8601", utc=is_zoned
            )
        is_word = parsed.isna() & (trimmed != "")
        return pd.Index(parsed.astype(object).mask(is_word, cells) if is_word.any() else parsed)


def are_texts(values: pd.Index) -> Array:
    """Which values are strings."""
    if values.inferred_type not in TEXT_TYPES:
        return np.zeros(len(values), bool)
    return np.array([isinstance(value, str) for value in as_list(values)])


def starts_like_numbers(values: pd.Index) -> bool:
    """A quick look, which clears most text: whether any of the first values begins as a number."""
    first = as_list(values[: 2 * MOST_OTHER_TEXTS])
    return any(str(value).strip().lstrip("+-.")[:1].isdigit() for value in first)


def parsed_form(values: pd.Index, rows: Array, *, digits_are_codes: bool) -> TextReading:
    """How to parse some distinct values, if they are numbers or ISO dates but for a few texts.

    `rows` are those of each. With `digits_are_codes`, nothing but digits will not do.
    """
    if not starts_like_numbers(values) or any(isinstance(v, bool) for v in as_list(values)):
        return TextReading()
    cells = list(map(str, as_list(values)))
    texts = [cell.strip() for cell in cells]
    filled = [text for text in texts if text]
    padding = "".join(sorted({c for c in "".join(cells) if c.isspace() and c != " "}))
    form = next(
        (n for t in filled[:SAMPLE] for n, iso in _ISO_FORMS.items() if iso.fullmatch(t)), "numbers"
    )
    are_digits = values.inferred_type == "string" and "".join(filled).replace("+", "").isdigit()
    if form == "numbers" and any(map(_LIKE_A_CODE.match, filled)):
        return TextReading()
    if are_digits and digits_are_codes and len(filled) == len(texts):
        return TextReading()
    reading = TextReading(form, padding)
    read = reading.read(values)
    is_word = are_texts(read)
    parsed = without(read, is_word | read.isna())
    if parsed.empty or (are_digits and parsed.max() >= EXACT_IN_FLOAT):
        return TextReading()  # such keys would be confused as floats
    if (
        form == "numbers"
        and not is_word.any()
        and (len(filled) < len(texts) or not digits_are_codes)
    ):
        return reading
    if form == "numbers" and len(parsed) == len(texts) and not parsed.is_unique:
        return TextReading()  # as the sections 1.1 and 1.10
    least = MOST_ANSWERS if form == "numbers" else MOST_UNCUT_VALUES
    are_most = is_word.sum() <= MOST_OTHER_TEXTS and 2 * rows[is_word].sum() < rows.sum()
    return reading if are_most and parsed.nunique() > least else TextReading()


def local_form(values: pd.Index) -> tuple[str, list[str]]:
    """Whether many distinct texts are "numbers" or "dates" that depend on the locale; and examples.

    Such are ``$1,200``, ``12 kg``, ``1.200`` beside ``950``, and ``03/04/2024``.
    """
    if len(values) <= MOST_UNCUT_VALUES or values.inferred_type not in TEXT_TYPES:
        return "", []
    if "".join(map(str, as_list(values))).isdigit():  # as most codes are
        return "", []
    sample = _texts(values[:: max(len(values) // SAMPLE, 1)])
    has_digit = _found(_DIGIT.search, sample)
    if has_digit.sum() <= MOST_ANSWERS or not _are_few(~has_digit, MOST_WORD_SHARE):
        return "", []
    sample = sample[has_digit]
    if _are_most(is_date := _found(_DATE.match, sample)):
        local = [
            t
            for t in sample[is_date]
            if not any(p.fullmatch(t.strip()) for p in _ISO_FORMS.values())
        ]
        return ("dates", local[:3]) if local and _are_dates(sample) else ("", [])
    unit = _shared_unit(sample)
    if not _are_most(_are_amounts(sample, unit)):
        return "", []
    texts = _texts(values).str.strip()
    if dotted := dotted_thousands(texts):
        return "numbers", dotted[:3]
    unparsed = texts[pd.to_numeric(texts, errors="coerce").isna()]
    is_amount = _are_amounts(unparsed, unit)
    others = _found(_DIGIT.search, unparsed[~is_amount]).sum()
    if not is_amount.any() or others > max(MOST_OTHER_TEXTS, MOST_OTHER_SHARE * len(texts)):
        return "", []
    return "numbers", unparsed[is_amount][:3].tolist()


def dotted_thousands(texts: Iterable[str]) -> list[str]:
    """The texts with a point, if it always precedes three digits and some numbers have none."""
    numbers = [text for text in texts if text.lstrip("-").replace(".", "").isdigit()]
    dotted = [text for text in numbers if "." in text]
    is_mixed = len(dotted) < len(numbers) and all(len(t) < 5 for t in numbers if "." not in t)
    return dotted if is_mixed and all(map(_DOTTED_THOUSANDS.fullmatch, dotted)) else []


def _are_dates(texts: pd.Index) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of unknown time zones
        dates = pd.to_datetime(texts, errors="coerce", format="mixed", utc=True)
    return _are_most(dates.notna())


def usual_spellings(values: pd.Index, rows: Array) -> tuple[dict[str, str], list[str]]:
    """The commonest spelling of each text that has several; and those whose case may matter.

    Case may matter in single letters, where no level has over two, and in pairs such as AaBb.
    """
    if not (alike := equal_texts(values)):
        return {}, []
    rows_of = dict(zip(as_list(values), rows.tolist(), strict=True))
    are_short = all(_letters(text) <= 2 for text in rows_of if isinstance(text, str))
    usual: dict[str, str] = {}
    kept_apart = []
    for texts in alike:
        by_case = [texts]
        if are_short or _letters(texts[0]) == 1 or _GENOTYPE.fullmatch(cleaned(texts[0])):
            by_case = _grouped(
                texts, lambda text: " ".join(unicodedata.normalize("NFKC", text).split())
            )
        levels = [min(own, key=lambda t: (-rows_of[t], len(t), t)) for own in by_case]
        usual |= {
            t: level for level, own in zip(levels, by_case, strict=True) for t in own if t != level
        }
        kept_apart += sorted(levels) * (len(levels) > 1)
    return usual, kept_apart


def equal_texts(values: pd.Index) -> list[list[str]]:
    """The sets of texts that differ only in case, white space or the coding of characters."""
    if values.inferred_type not in TEXT_TYPES:
        return []
    texts = as_list(values)
    if values.inferred_type != "string":
        texts = [value for value in texts if isinstance(value, str)]
    # Most columns have none, and it is far quicker to clean all their texts as one.
    every = cleaned(" \0 ".join(["", *texts, ""])).split("\0")[1:]
    if len(set(every)) == len(every):
        return []
    return [alike for alike in _grouped(texts, cleaned) if len(alike) > 1]


def cleaned(text: str) -> str:
    """A text as it is compared with other spellings."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _grouped(texts: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for text in texts:
        groups.setdefault(key(text), []).append(text)
    return list(groups.values())


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))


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


def _texts(values: pd.Index) -> pd.Index:
    return pd.Index(list(map(str, as_list(values))), object)


def _found(test: Callable[[str], object], texts: pd.Index) -> Array:
    return np.array([bool(test(text)) for text in texts.tolist()], bool)


def _are_few(flags: Array, share: float) -> bool:
    return bool(flags.sum() <= max(MOST_OTHER_TEXTS, share * len(flags)))


def _are_most(flags: Array) -> bool:
    return flags.sum() > MOST_ANSWERS and _are_few(~flags, MOST_OTHER_SHARE)


def _shared_unit(texts: pd.Index) -> str:
    """The commonest word after a number, such as " kg", or none."""
    units = Counter(match[0] for text in texts if (match := _UNIT.search(text)))
    [(unit, times)] = units.most_common(1) or [("", 0)]
    return unit if times > MOST_OTHER_TEXTS else ""  # a lone "90 plus" is a level of its own


def _are_amounts(texts: pd.Index, unit: str) -> Array:
    return _found(lambda text: _AMOUNT.fullmatch(text.removesuffix(unit)), texts)


def read_cells(column: pd.Series, text: TextReading) -> pd.Series:
    """A whole column as a reading has it."""
    codes, values = factorize(column, column.name)
    cells = pd.Series(text.read(values)).array.take(codes.astype(np.intp), allow_fill=True)
    return pd.Series(cells, column.index, name=column.name)
