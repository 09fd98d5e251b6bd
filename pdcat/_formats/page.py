"""What a report is made of, in plain text and numbers, and the finished page as text and HTML."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from itertools import chain, zip_longest
from os import PathLike
from os.path import commonprefix
from typing import Any, NamedTuple

import numpy as np

from pdcat._formats.files import write_file
from pdcat._levels.text import counted, level_text, percent

LONGEST_NAME = 100  # characters
LONGEST_QUESTION = 32  # before one of its options
NAMED_IN_SENTENCE = 3
LONGEST_LISTING = 130  # characters; long names are fewer to a sentence


class Span(NamedTuple):
    """A run of text. The user's own words are set apart, as a `name` or a `level`."""

    text: str
    role: str = ""
    full: str = ""  # what the text was shortened from


class Text(tuple[Span, ...]):
    """Spans of text in a row."""

    def __str__(self) -> str:
        return "".join(span.text for span in self)

    def quoted(self) -> Text:
        """With quotation marks round the names that are phrases, as a poll's questions are."""
        return Text(
            span._replace(text=f"“{span.text}”", full=f"“{span.full}”")
            if span.role == "name" and " " in span.text
            else span
            for span in self
        )


def say(pattern: str, *parts: Text | str) -> Text:
    """Put each part in the place of a ``{}``. The pattern is never the user's text."""
    around = ([Span(words)] for words in pattern.split("{}"))
    inside = (part if isinstance(part, Text) else [Span(part)] for part in parts)
    return Text(
        chain.from_iterable(chain(*pair) for pair in zip_longest(around, inside, fillvalue=()))
    )


def level(value: Any, among: Iterable[Any] = ()) -> Text:
    """A level or a class, which reads like no other that it is `among`."""
    text = level_text(value)
    return Text([Span(_shortened(text, LONGEST_NAME, among), "level", text)])


def _shortened(text: str, most: int, among: Iterable[Any]) -> str:
    """The beginning of a long text, and the words in which it departs from others that begin so."""
    if (short := _beginning(text, most)) == text:
        return text
    rivals = [t for t in map(level_text, among) if t != text and t.startswith(short[:-1])]
    if not (forks := [len(commonprefix([text, rival])) for rival in rivals]):  # noqa: RUF071
        return short
    start = text.rfind(" ", 0, min(forks)) + 1
    head = f"{short} " if start > len(short) else text[:start]
    return head + text[start : max(forks)] + _beginning(text[max(forks) :], LONGEST_QUESTION)


def _beginning(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    words = text[:most].rpartition(" ")[0]
    return f"{words if len(words) > most / 2 else text[:most]}…"


def listed(items: Sequence[Text], word: str = "and", most: int = NAMED_IN_SENTENCE) -> Text:
    """``a, b and c``, or ``a, b and 7 more``."""
    ends = np.cumsum([len(str(item)) for item in items[:most]])
    shown: list[Text | str] = list(items[: max(1, int((ends <= LONGEST_LISTING).sum()))])
    if len(shown) < len(items):
        shown.append(f"{len(items) - len(shown):,} more")
    if len(shown) == 1:
        return items[0]
    return say(", ".join(["{}"] * (len(shown) - 1)) + f" {word} {{}}", *shown)


def and_more(items: int, shown: int) -> str:
    """What a picture leaves out."""
    return f"and {items - shown:,} more" if items > shown else ""


def not_shown(items: int, noun: str, which: str) -> str:
    """What a section leaves out."""
    return f"Not shown: {counted(items, f'more {noun}')} {which}." if items > 0 else ""


def _question_and_option(name: str) -> tuple[str, str]:
    """Questionnaires put the option last. Any other name is all question."""
    question, dash, option = name.rpartition(" - ")
    has_option = question and len(option) < LONGEST_NAME / 2 < len(name)
    return (question, dash + option) if has_option else (name, "")


class Names:
    """Writes the names of columns, shortened where they stay distinct."""

    def __init__(self, labels: Iterable[Hashable]):
        self._questions = {_question_and_option(level_text(label))[0] for label in labels}

    def __call__(self, label: Hashable) -> Text:
        """One name."""
        question, option = _question_and_option(text := level_text(label))
        short = _shortened(question, LONGEST_QUESTION if option else LONGEST_NAME, self._questions)
        return Text([Span(short + option, "name", text)])

    def all(self, labels: Iterable[Hashable]) -> Text:
        """Some of several names, and a count of the rest."""
        return listed([self(label) for label in labels])


class Bar(NamedTuple):
    """A line of a picture."""

    label: Text
    lengths: Sequence[float]  # from 0 to 1; several are stacked, in the colours of the legend
    value: str = ""
    aside: str = ""
    faint: bool = False
    interval: Sequence[float] = ()  # the two ends of a whisker, on the scale of the lengths
    start: float = 0  # where the bar begins, if the scale has values below 0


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


class Table(NamedTuple):
    """Figures in columns, beside a label for each row."""

    headings: Sequence[Text]
    rows: Sequence[tuple[Text, Sequence[tuple[str, float]]]]  # a figure's shade is from -1 to 1

    @classmethod
    def of(
        cls,
        heading: Text,
        labels: Iterable[Any],
        columns: Sequence[tuple[Text, Sequence[str]]],
        shades: Any = 0,
    ) -> Table:
        """From the heading and the texts of each column."""
        headings, texts = zip(*columns, strict=True)
        shades = np.broadcast_to(shades, (len(texts[0]), len(texts))).tolist()
        figures = [
            list(zip(*own, strict=True))
            for own in zip(zip(*texts, strict=True), shades, strict=True)
        ]
        names = [Text([Span(level_text(label), "level", level_text(label))]) for label in labels]
        return cls([heading, *headings], list(zip(names, figures, strict=True)))


@dataclass(frozen=True)
class Entry:
    """One sentence, its pictures, and the lines of pdcat that give it."""

    sentence: Text
    pictures: Sequence[Picture] = ()
    lines: Sequence[str] = ()
    tag: str = ""
    folded: Picture | None = None  # shown on request, under its caption
    table: Table | None = None


@dataclass(frozen=True)
class Section:
    """The findings that answer one question."""

    key: str
    title: Text
    findings: Sequence[Entry]
    warnings: Sequence[str] = ()
    footnote: str = ""  # counts the findings that were cut


class Report:
    """What ``df.catassoc.report`` or ``Effects.report`` found.

    It shows in Jupyter, and prints as its sentences.

    A report holds only text and numbers, not the table. They include the names of columns and
    their commonest levels, so read it before you share it.

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"plan": list("aabb") * 50, "left": list("nnnyyynn") * 25})
    >>> report = df.catassoc.report()
    >>> "No column has gaps." in str(report)
    True
    """

    def __init__(
        self,
        title: Text,
        scope: Text,
        classes: Picture | None,
        sections: Sequence[Section],
        stand_ins: Sequence[str],
        tau: str = "",
    ):
        self._page = {
            "title": title,
            "scope": scope,
            "classes": classes,
            "sections": sections,
            "stand_ins": stand_ins,
            "tau": tau,
            "has_code": any(entry.lines for section in sections for entry in section.findings),
        }
        self._title, self._sections = title, sections

    def to_html(self) -> str:
        """The report as a whole HTML page, which has no scripts and loads nothing.

        Returns
        -------
        str

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> pd.DataFrame({"x": list("ab"), "y": list("pq")}).catassoc.report().to_html()[:15]
        '<!DOCTYPE html>'
        """
        return _template().render(self._page, whole_page=True)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report as one HTML file that needs no network.

        Parameters
        ----------
        path : str or path
            A file that exists is replaced.

        Examples
        --------
        >>> import pathlib, tempfile, pandas as pd, pdcat
        >>> report = pd.DataFrame({"x": list("ab"), "y": list("pq")}).catassoc.report()
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     report.save(pathlib.Path(folder, "report.html"))
        """
        write_file(path, self.to_html())

    def _repr_html_(self) -> str:
        return _template().render(self._page, whole_page=False)

    def __repr__(self) -> str:
        lines = [str(self._title.quoted()), str(self._page["scope"])]
        for section in self._sections:
            lines += ["", str(section.title)]
            lines += [f"- {finding.sentence.quoted()}" for finding in section.findings]
            lines += [section.footnote] * bool(section.footnote)
        return "\n".join(lines)


@cache
def _template() -> Any:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["percent"] = percent
    return environment.from_string(
        resources.files(__package__).joinpath("page.html").read_text("utf-8")
    )
