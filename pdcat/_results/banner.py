"""A banner table, as frames and as a client gets it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from pdcat._errors import listing
from pdcat._explore.summary import NONE_OPTION
from pdcat._explore.tabulation import LEAST_BASE, Question, Tabulation, stem
from pdcat._findings.catalogue import Kind
from pdcat._formats import sheets
from pdcat._formats.files import write_file
from pdcat._formats.sheets import Line, Sheet
from pdcat._formats.workbook import as_workbook
from pdcat._levels.text import level_text, told_apart
from pdcat._levels.values import factorize, index_of

TOTAL = ("all", "all")


class Banner:
    """The table that ``df.catassoc.banner`` made: questions down, and groups across.

    The values of each `by` column are lettered A, B, C and so on. A cell lists the letters of those
    whose share is significantly lower than its own. A base under 30 is flagged, and not tested.

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"sex": list("FFMM"), "pie": ["yes", "no"] * 2, "n": [70, 30, 40, 60]})
    >>> df.catassoc(counts="n").banner(by="sex")
               All    sex
                    F (A)  M (B)
    pie
      Base     200    100    100
      no       45%    30%  60% A
      yes      55%  70% B    40%
    A letter names a group of the same heading with a significantly lower value ...
    """

    def __init__(self, found: Tabulation):
        self._found = found

    @property
    def shares(self) -> pd.DataFrame:
        """The shares of those who answered, or an amount's means; weighted if the rows are.

        The index is (feature, level). The columns are (`by` column, value), after ("all", "all").
        """
        return self._by_level([question.values for question in self._found.questions], float)

    @property
    def letters(self) -> pd.DataFrame:
        """For each cell of `shares`, the letters of the significantly lower ones, or ``""``."""
        return self._by_level([question.letters for question in self._found.questions], object)

    @property
    def bases(self) -> pd.DataFrame:
        """The unweighted rows behind each question, in each column of `shares`."""
        return self._by_question([question.bases for question in self._found.questions])

    @property
    def weighted_bases(self) -> pd.DataFrame:
        """The same with weights, scaled so that the weights of all the rows average 1."""
        return self._by_question([question.weights for question in self._found.questions])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a whole page or a workbook, set up to print on A4. A failure harms no old file.

        Parameters
        ----------
        path : str or path
            Ends in ``.html`` or ``.xlsx``.

        Examples
        --------
        >>> import pandas as pd, pathlib, pdcat, tempfile
        >>> df = pd.DataFrame({"wave": [1, 2] * 50, "likes": ["coffee", "tea"] * 50})
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     df.catassoc.banner(by="wave").save(pathlib.Path(folder, "waves.html"))
        """
        if _ending(path, ".html", ".xlsx") == ".xlsx":
            self.to_excel(path)
        else:
            title = f"Answers by {', '.join(level_text(by) for by, _ in self._found.groups)}"
            write_file(path, sheets.as_page(self._sheet(), title))

    def to_html(self) -> str:
        """Write the table as HTML, with its bases, its letters and a footnote on the test.

        Returns
        -------
        str

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"wave": [1, 2] * 50, "likes": ["<b>", "tea"] * 50})
        >>> "&lt;b&gt;" in df.catassoc.banner(by="wave").to_html()
        True
        """
        return sheets.as_html(self._sheet())

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write the same table to a workbook. It needs XlsxWriter, from the ``excel`` extra.

        Shares and means are numbers, with their letters in the next cell. Levels are always text.

        Parameters
        ----------
        path : str or path
            The ``.xlsx`` file to write.

        Examples
        --------
        >>> import pandas as pd, pathlib, pdcat, tempfile
        >>> df = pd.DataFrame({"wave": [1, 2] * 50, "likes": ["coffee", "tea"] * 50})
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     df.catassoc.banner(by="wave").to_excel(pathlib.Path(folder, "waves.xlsx"))
        """
        _ending(path, ".xlsx")
        write_file(path, as_workbook(self._sheet()))

    def __repr__(self) -> str:
        return sheets.as_text(self._sheet())

    def _repr_html_(self) -> str:
        return self.to_html()

    @property
    def _columns(self) -> pd.MultiIndex:
        return _pairs([TOTAL, *((by, v) for by, values in self._found.groups for v in values)])

    def _by_question(self, rows: list[Any]) -> pd.DataFrame:
        index = index_of([question.name for question in self._found.questions], "feature")
        return pd.DataFrame(rows, index, self._columns)

    def _by_level(self, parts: list[Any], dtype: type) -> pd.DataFrame:
        rows = [(q.name, level) for q in self._found.questions for level in q.levels]
        values = np.vstack([np.empty((0, len(self._columns))), *parts])
        return pd.DataFrame(values, _pairs(rows, ["feature", "level"]), self._columns, dtype)

    def _sheet(self) -> Sheet:
        headings = [("All", [""])]
        for by, values in self._found.groups:
            lettered = zip(told_apart(values), ascii_uppercase, strict=False)
            headings.append((level_text(by), [f"{level_text(v)} ({a})" for v, a in lettered]))
        return Sheet(headings, list(self._lines()), list(self._footnotes()))

    def _lines(self) -> Iterator[Line]:
        """Tick boxes that are the options of one question share its heading, and so its base."""
        before = None
        for question in self._found.questions:
            is_small, title = question.bases < LEAST_BASE, _title(question)
            heading = title, question.bases.tolist()
            if not question.is_tick_box or heading != before:
                yield Line("question", title)
                yield Line("base", "Base", question.bases, np.where(is_small, "*", ""))
                if "weights" in self._found.allowed_for:
                    yield Line("base", "Weighted base", question.weights, [""] * len(is_small))
            before = heading if question.is_tick_box else None
            levels = [f"per {question.per}"] if question.per else told_apart(question.levels)
            kinds = ["mean" if question.is_mean else "share"] * (len(levels) - len(question.nets))
            kinds += ["net"] * len(question.nets)
            for kind, level, values, letters in zip(
                kinds, levels, question.values, question.letters, strict=True
            ):
                marks = np.where(is_small & (question.bases > 0), "*", letters)
                yield Line(kind, level_text(level), values, marks)

    def _footnotes(self) -> Iterator[str]:
        found = self._found
        design = ", ".join([*found.allowed_for[:-2], " and ".join(found.allowed_for[-2:])])
        yield (
            "A letter names a group of the same heading with a significantly lower value in that "
            f"row, by two-sided tests at {100 * found.confidence:g}% confidence with Bonferroni's "
            f"correction for the heading's pairs.{f' The tests allow for {design}.' * bool(design)}"
        )
        weighted = ' Shares are weighted, and "Base" is not.' * ("weights" in found.allowed_for)
        base = "includes missing answers" if found.missing_is_answer else "is those who answered"
        yield f"The base {base}.{weighted}"
        notes: dict[str, list[str]] = {}
        for question in found.questions:
            for note in _notes(question):
                notes.setdefault(note, []).append(_title(question))
        for note, titles in notes.items():
            yield f"{note}, in {_quoted(dict.fromkeys(titles), ', ')}."
        if found.unmatched:
            yield f"A net names {_quoted(found.unmatched, ', ')}, which is no question's answer."
        if any((question.bases < LEAST_BASE).any() for question in found.questions):
            yield f"* The base is under {LEAST_BASE}, and is not tested."
        if found.left_out:
            names = listing(found.left_out, 3)
            yield f"Left out as identifiers, unparsed text or long lists of answers: {names}."
        lost = [name for name in found.unanswered if NONE_OPTION.search(str(name))]
        if unanswered := [name for name in found.unanswered if name not in lost]:
            yield f"Nobody answered {listing(unanswered, 3)}."
        if lost:
            yield f"Left out: {listing(lost, 3)}, with {Kind.READ_AS_GAPS()}."


def _notes(question: Question) -> Iterator[str]:
    """Who is in a question's base, and what is in its nets."""
    if question.base is not None and (skip := question.base.skip) is not None:
        answers, name = _quoted(skip.answers), _quoted([skip.question])
        yield f"The base leaves out those who answered {answers} to {name}"
    elif question.base is not None:
        yield "The base is only those who were asked"
    elif question.is_tick_box:
        yield "The base is everyone, whether asked or not"
    for label, levels in zip(question.levels[::-1], question.nets[::-1], strict=False):
        yield f"{level_text(label)} is {_quoted(levels)}"


def _quoted(values: Iterable[Any], joiner: str = " or ") -> str:
    return joiner.join(f"“{level_text(value)}”" for value in values)


def _ending(path: str | os.PathLike[str], *allowed: str) -> str:
    if (ending := Path(path).suffix.lower()) not in allowed:
        raise ValueError(
            f"The file's name must end in {' or '.join(allowed)}; got {os.fspath(path)!r}."
        )
    return ending


def _title(question: Question) -> str:
    """A question's name; of a tick box, less the option with which it ends."""
    if question.is_tick_box:
        return stem(question.name, question.levels[0])
    return level_text(question.name)


def _pairs(pairs: list[tuple[Any, Any]], names: list[str] | None = None) -> pd.MultiIndex:
    """An index whose levels are in the order given, so that selecting from it needs no sorting."""
    codes, levels = zip(
        *(factorize(pd.Series([p[i] for p in pairs], dtype=object), None) for i in (0, 1)),
        strict=True,
    )
    return pd.MultiIndex(levels, codes, names=names, verify_integrity=False)  # 1 is not True
