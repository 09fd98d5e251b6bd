"""Segments in the user's own levels and classes: exactly as rules, or by what is typical."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._levels.text import NAMED_LEVELS, level_text, percent, run_text, told_apart
from pdcat._results.conditions import Condition
from pdcat._results.recoder import Stage
from pdcat._results.segments import segment_labels
from pdcat._stats.tally import Cells

LONGEST_RULE = 200  # characters; a longer one is told in the segments of the step before
TYPICAL_PART = 0.8  # of a segment's rows
WIDEST_SHARES = 56  # characters across the columns of classes; more leave no room for a rule
LEADING = "leading classes"

_Terms = list[list[str]]  # alternatives, each of some conditions that all hold


def with_leading_classes(table: pd.DataFrame, classes: pd.Index) -> pd.DataFrame:
    """Replace wide columns of class shares, which follow `rows`, by each row's largest shares."""
    names = [level_text(label) for label in told_apart(classes.tolist())]
    # A heading wraps between its words, and a column has a space on each side.
    width = sum(max(map(len, ["0.0000", *name.split()])) + 2 for name in names)
    if len(names) <= 2 or width <= WIDEST_SHARES:
        return table
    start = table.columns.tolist().index("rows") + 1
    end = start + len(names)
    texts = []
    for shares in table.iloc[:, start:end].to_numpy(float):
        largest = np.argsort(-shares, kind="stable")[:NAMED_LEVELS]
        texts.append(
            "; ".join(f"{names[c]}: {percent(shares[c])}" for c in largest if shares[c] > 0)
        )
    before = table.iloc[:, :start].assign(**{LEADING: texts})
    return pd.concat([before, table.iloc[:, end:]], axis=1)


def rules_of(stages: Sequence[Stage]) -> list[str]:
    """A rule for each segment at the end of a chain."""
    earlier: list[_Terms | None] = [[[]]]  # None where a segment's own rule would run long
    texts: list[str] = []
    for number, stage in enumerate(stages):
        labels, spelled, texts = segment_labels(len(earlier)), [], []
        for sources in _sources_of(stage):
            terms = _spelled_out(sources, earlier)
            fits = terms is not None and (not number or len(_text(terms)) <= LONGEST_RULE)
            spelled.append(terms if fits else None)
            if terms is None or not fits:
                terms = [
                    [f"{' | '.join(labels[s] for s in before)} of step {number}", *condition]
                    for condition, before in sources.items()
                ]
            texts.append(_text(terms))
        earlier = spelled
    return texts


def _sources_of(stage: Stage) -> list[dict[tuple[str, ...], list[int]]]:
    """For each segment: its conditions on this step's column, and the segments each follows."""
    book, link = stage.book, stage.link
    before, codes = np.divmod(link.keys, link.levels)
    known = np.bincount(codes, minlength=len(book)) > 0
    names = told_apart(book.levels.tolist())
    sources: list[dict[tuple[str, ...], list[int]]] = [{} for _ in range(link.size)]
    order = np.lexsort([before, link.groups])
    changes = (np.diff(before[order]) != 0) | (np.diff(link.groups[order]) != 0)
    for own in np.split(order, np.flatnonzero(changes) + 1):
        holds = np.bincount(codes[own], minlength=len(book)) > 0
        text = () if (holds == known).all() else (str(Condition(book, holds, known, False, names)),)
        sources[link.groups[own[0]]].setdefault(text, []).append(int(before[own[0]]))
    return sources


def _spelled_out(
    sources: dict[tuple[str, ...], list[int]], earlier: list[_Terms | None]
) -> _Terms | None:
    terms = []
    for condition, segments in sources.items():
        if len(segments) == len(earlier):  # whatever came before
            terms.append([*condition])
            continue
        for segment in segments:
            if (its_terms := earlier[segment]) is None:
                return None
            terms += [[*term, *condition] for term in its_terms]
    return terms


def _text(terms: _Terms) -> str:
    texts = [" and ".join(term) or "all rows" for term in terms]
    if len(terms) > 1:
        texts = [f"({t})" if len(term) > 1 else t for t, term in zip(texts, terms, strict=True)]
    return " or ".join(texts)


class Typical(NamedTuple):
    """The levels of a column that most of a segment's rows have."""

    run: list[int]  # the first and last code of a range, if there is one
    codes: list[int]  # of other levels, commonest first
    part: float  # of the segment's rows

    def text(self, book: AnyCodebook) -> str:
        """As in ``a | b (85%)``; or ``any``, if that would name every level."""
        if len(self.codes) + (self.run[1] - self.run[0] + 1 if self.run else 0) == len(book):
            return "any"
        names = [level_text(level) for level in told_apart(book.levels[self.codes].tolist())]
        if self.run:
            first, last = self.run
            ordinary = book.levels[first : last + 1].tolist()
            names.insert(0, run_text(ordinary))
        return f"{' | '.join(names)} ({self.part:.0%})"


def typical_levels(cells: Cells, book: AnyCodebook) -> list[Typical]:
    """What is typical of each segment, from the counts of a column's levels against them."""
    order = np.lexsort([cells.row, cells.column])
    bounds = np.flatnonzero(np.diff(cells.column[order])) + 1
    return [_typical(cells.row[own], cells.mass[own], book) for own in np.split(order, bounds)]


def _typical(codes: Array, mass: Array, book: AnyCodebook) -> Typical:
    parts, wanted = mass / mass.sum(), TYPICAL_PART - 1e-9
    on_scale = codes < book.in_sequence * book.ordered
    others = np.flatnonzero(~on_scale)
    others = others[np.argsort(-parts[others], kind="stable")][:NAMED_LEVELS]
    # Levels outside the scale are named until they, with the whole scale, hold enough.
    held = parts[on_scale].sum() + np.append(0, parts[others].cumsum())
    others = others[: held.searchsorted(wanted)]
    part, run = parts[others].sum(), []
    if part < wanted and on_scale.any():
        running = np.append(0, parts[on_scale].cumsum())
        ends = running.searchsorted(running[:-1] + min(wanted - part, running[-1]))
        starts = np.flatnonzero(ends < len(running))
        inside = running[ends[starts]] - running[starts]
        best = np.lexsort([-inside, codes[ends[starts] - 1] - codes[starts]])[0]
        run, part = codes[[starts[best], ends[starts[best]] - 1]].tolist(), part + inside[best]
    return Typical(run, codes[others].tolist(), float(part))
