"""What a report is made of: sentences, bars and lines of code, all as plain text and numbers."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdcat._levels.joint import Joint
from pdcat._levels.text import level_text
from pdcat._sources.matrix import Matrix
from pdcat._sources.request import ROW_OPTIONS, Options, is_label

LONGEST_NAME = 100  # characters
LONGEST_QUESTION = 32  # before one of its options
NAMED_IN_SENTENCE = 3
LONGEST_LISTING = 130  # characters; long names are fewer to a sentence


class Piece(NamedTuple):
    """A stretch of text. The user's own words are set apart, as a `name` or a `level`."""

    text: str
    role: str = ""
    full: str = ""  # what the text was shortened from


class Text(tuple[Piece, ...]):
    """Pieces of text in a row."""

    def __str__(self) -> str:
        return "".join(piece.text for piece in self)

    def quoted(self) -> Text:
        """With quotation marks round the names that are phrases, as a poll's questions are."""
        return Text(
            piece._replace(text=f"“{piece.text}”", full=f"“{piece.full}”")
            if piece.role == "name" and " " in piece.text
            else piece
            for piece in self
        )


def say(pattern: str, *parts: Text | str) -> Text:
    """Put each part in the place of a ``{}``. The pattern is never the user's text."""
    around = ([Piece(words)] for words in pattern.split("{}"))
    inside = (part if isinstance(part, Text) else [Piece(part)] for part in parts)
    return Text(
        chain.from_iterable(chain(*pair) for pair in zip_longest(around, inside, fillvalue=()))
    )


def level(value: Any) -> Text:
    """A level or a class."""
    text = level_text(value)
    return Text([Piece(_beginning(text, LONGEST_NAME), "level", text)])


def shortened(text: str) -> str:
    """Cut a long text between words. Questionnaires put the option last, so that stays."""
    question, _, option = text.rpartition(" - ")
    if question and len(text) > LONGEST_NAME / 2 and len(option) < LONGEST_NAME / 2:
        return f"{_beginning(question, LONGEST_QUESTION)} - {option}"
    return _beginning(text, LONGEST_NAME)


def _beginning(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    words = text[:most].rpartition(" ")[0]
    return f"{words if len(words) > most / 2 else text[:most]}…"


def listed(items: Sequence[Text]) -> Text:
    """``a, b and c``, or ``a, b and 7 more``."""
    ends = np.cumsum([len(str(item)) for item in items[:NAMED_IN_SENTENCE]])
    shown: list[Text | str] = list(items[: max(1, int((ends <= LONGEST_LISTING).sum()))])
    if len(shown) < len(items):
        shown.append(f"{len(items) - len(shown):,} more")
    if len(shown) == 1:
        return items[0]
    return say(", ".join(["{}"] * (len(shown) - 1)) + " and {}", *shown)


def and_more(items: int, shown: int) -> str:
    """What a picture leaves out."""
    return f"and {items - shown:,} more" if items > shown else ""


class Names:
    """Writes the names of columns, shortened where they stay distinct."""

    def __init__(self, labels: Iterable[Hashable]):
        self._uses = Counter(shortened(text) for text in set(map(level_text, labels)))

    def __call__(self, label: Hashable) -> Text:
        """One name."""
        text = level_text(label)
        short = shortened(text)
        return Text([Piece(short if self._uses[short] <= 1 else text, "name", text)])

    def all(self, labels: Iterable[Hashable]) -> Text:
        """Some of several names, and a count of the rest."""
        return listed([self(label) for label in labels])


@dataclass(frozen=True)
class Bar:
    """A line of a picture."""

    label: Text
    lengths: Sequence[float]  # from 0 to 1; several are stacked, in the colours of the legend
    value: str = ""
    aside: str = ""
    faint: bool = False


@dataclass(frozen=True)
class Picture:
    """Some bars, under a caption that says what their length is."""

    caption: Text
    bars: Sequence[Bar]
    legend: Sequence[Text] = ()
    mark: float | None = None  # where to draw a line across all the bars
    footnote: str = ""
    is_zoomed: bool = False  # the full length stands for less than 100%
    profile: Sequence[Bar] = ()  # many levels in order, drawn upright above the bars


@dataclass(frozen=True)
class Finding:
    """One sentence, its pictures, and the lines of pdcat that give it."""

    sentence: Text
    pictures: Sequence[Picture] = ()
    lines: Sequence[str] = ()
    tag: str = ""
    folded: Picture | None = None  # shown on request, under its caption


@dataclass(frozen=True)
class Section:
    """The findings that answer one question."""

    key: str
    title: Text
    findings: Sequence[Finding]
    warnings: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Calls:
    """Writes calls of pdcat on a table called `df`, read with the report's own options."""

    leading: Sequence[str]  # the first arguments of pdcat.catassoc, if `df` has no accessor
    columns: pd.Index
    options: Options
    target: Any
    stand_ins: set[str] = field(default_factory=set)  # arguments that were not labels

    @classmethod
    def of(cls, data: Any, options: Options, target: Any) -> Calls:
        """For any kind of data."""
        columns, leading = pd.Index(data.columns), [] if hasattr(type(data), "catassoc") else ["df"]
        if isinstance(data, Matrix) and not isinstance(columns, pd.RangeIndex):
            return cls([*leading, "columns=columns"], columns, options, target, {"columns"})
        return cls(leading, columns, options, target)

    def __call__(self, method: str, *arguments: Any, target: bool = True, **options: Any) -> str:
        """A call, with some options changed. A `method` may end in keywords: ``pairs(top=5``."""
        name, _, keywords = method.partition("(")
        written = [self.literal(argument, "features") for argument in arguments]
        if target and self.target is not None:
            written.append(f"target={self.literal(self.target, 'target')}")
        return f"{self.reader(**options)}.{name}({', '.join(filter(None, [*written, keywords]))})"

    def reader(self, **changes: Any) -> str:
        """The accessor, with the options that are not at their defaults."""
        written = list(self.leading)
        for option in fields(self.options):
            value = changes.get(option.name, getattr(self.options, option.name))
            if not (type(value) is type(option.default) and value == option.default):
                written.append(f"{option.name}={self.literal(value, option.name)}")
        start = "pdcat.catassoc" if self.leading else "df.catassoc"
        return f"{start}({', '.join(written)})" if written else start

    def without_rows(self, column: Hashable, value: Any) -> str | None:
        """The accessor on the rows that lack a value, where one expression can give it."""
        given = [getattr(self.options, option) for option in ROW_OPTIONS]
        label, values = self._code(column), self._code([value])
        if self.leading or not (label and values and all(map(is_label, given))):
            return None
        return f"df[~df[{label}].isin({values})]{self.reader().removeprefix('df')}"

    def extended(self, option: str, values: Mapping[Hashable, Sequence[Any]]) -> Any:
        """`missing` or `special` with more values for some columns, or `bins` with those uncut."""
        given = getattr(self.options, option)
        by_column = dict(given) if isinstance(given, Mapping) else {}
        if option == "bins":
            return by_column | dict.fromkeys(values)
        if given is None or isinstance(given, Mapping):
            return by_column | {c: [*by_column.get(c, []), *more] for c, more in values.items()}
        return list(dict.fromkeys(chain(given, *values.values())))

    def literal(self, value: Any, argument: str) -> str:
        """Python for a value, or else the name of the argument that it was passed as."""
        if (code := self._code(value)) is None:
            self.stand_ins.add(argument)
        return code or argument

    def _code(self, value: Any) -> str | None:
        if isinstance(value, set | frozenset | range | pd.Index):
            value = list(value)
        if isinstance(value, list | Mapping | Joint):
            return self._code_of_parts(value)
        value = value.item() if isinstance(value, np.number | np.str_ | np.bool_) else value
        if not pd.api.types.is_hashable(value) or callable(value) or hasattr(value, "ndim"):
            return None
        try:
            ast.literal_eval(repr(value))
        except (ValueError, SyntaxError):  # such as a date
            places = np.flatnonzero(self.columns.to_flat_index().isin([value]))
            return f"df.columns[{places[0]}]" if len(places) else None
        return repr(value)

    def _code_of_parts(self, value: list[Any] | Mapping[Any, Any] | Joint) -> str | None:
        if isinstance(value, Mapping):
            parts, pattern = [*chain(*value.items())], ", ".join(["{}: {}"] * len(value))
            pattern = "{{" + pattern + "}}"
        else:
            parts = list(value.columns) if isinstance(value, Joint) else value
            pattern = ", ".join(["{}"] * len(parts))
            pattern = f"pdcat.joint({pattern})" if isinstance(value, Joint) else f"[{pattern}]"
        codes = [self._code(part) for part in parts]
        return None if None in codes else pattern.format(*codes)
