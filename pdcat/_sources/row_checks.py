"""Faults that show only in whole rows, before those without a target or a weight are left out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdcat._findings.checks import gaps_as_answers, misreadings
from pdcat._findings.log import record
from pdcat._levels.codebook import Codebook
from pdcat._levels.codes import Array
from pdcat._levels.marks import Marks, among
from pdcat._levels.value_counts import PREVIEW_CELLS, PREVIEW_ROWS
from pdcat._levels.values import UnhashableCellsError, factorize
from pdcat._sources.request import Column, Plan, name_of

MOST_HEADER_ROWS = 4
LEAST_ROWS, SEARCHED_ROWS = 20, 10_000  # to compare a header row with
HEADER_ALPHA = 0.01  # so few of the later rows may look as much like a header


class RowChecks(NamedTuple):
    """What was found in a frame, or in some partitions of one."""

    header_rows: dict[Column, int]  # in each column that has any
    unmatched: frozenset[tuple[Column, str]]  # with the option whose marks match no cell of it
    derived: dict[Column, Array]  # the rows by `gap_codes`, of each target named after a column

    @classmethod
    def of(cls, series: Mapping[Column, pd.Series], plan: Plan, *, is_first: bool) -> RowChecks:
        """Check whole columns, of which only the first partition can hold a header."""
        columns = {c: series[c] for c in [*plan.columns, *plan.origins.values()]}
        derived = {}
        for target, origin in plan.origins.items():
            codes = gap_codes(series[target], series[origin], plan.marks(origin))
            derived[target] = np.bincount(codes + 1, minlength=6)[1:]
        has_header = is_first and plan.options.counts is None
        return cls(_header_rows(columns) if has_header else {}, _unmatched(series, plan), derived)

    @classmethod
    def pooled(cls, parts: Sequence[RowChecks]) -> RowChecks:
        """Those of all the partitions together."""
        return cls(
            parts[0].header_rows,
            frozenset.intersection(*(part.unmatched for part in parts)),
            {c: np.sum([part.derived[c] for part in parts], axis=0) for c in parts[0].derived},
        )

    def applied(self, books: Mapping[Column, Codebook], plan: Plan) -> dict[Column, Codebook]:
        """Add the findings to the columns' diagnoses, and warn of all that is misread."""
        books, unmatched = dict(books), dict(sorted(self.unmatched, key=lambda pair: pair[1]))
        for column in books.keys() & {*self.header_rows, *unmatched}:
            diagnosis = books[column].diagnosis._replace(
                header_rows=self.header_rows.get(column, 0), unmatched=unmatched.get(column, "")
            )
            books[column] = replace(books[column], diagnosis=diagnosis)
        record(misreadings(list(books.values())))
        record(
            gaps_as_answers((c, plan.marks(c), self.derived[t]) for t, c in plan.origins.items())
        )
        return books


def gap_codes(target: pd.Series, origin: pd.Series, marks: Marks) -> Array:
    """Code the rows of a yes/no target by what the column behind it holds.

    0 and 1 are no and yes where it has a value, and 2 and 3 the same where it has a gap. Any other
    value of the target gives 4, and none gives -1.
    """
    codes = np.full(len(target), 4, np.int8)
    if target.dtype.kind in "biuf":
        with suppress(UnhashableCellsError):
            gaps = 2 * marks.suited_to(origin).gaps(origin).view(np.int8)
            for answer in (0, 1):
                is_answer = (target == target.dtype.type(answer)).to_numpy(bool, na_value=False)
                np.copyto(codes, gaps + answer, where=is_answer)
            codes[target.isna().to_numpy()] = -1
    return codes


def _unmatched(series: Mapping[Column, pd.Series], plan: Plan) -> frozenset[tuple[Column, str]]:
    found = set()
    for option in ("missing", "special"):
        if not isinstance(by_column := getattr(plan.options, option), Mapping):
            continue
        for column in (c for c in plan.columns if name_of(c) in by_column):
            cells = series[column]
            marks = getattr(plan.marks(column).suited_to(cells), option)
            values = (factorize(cells.iloc[:stop], column)[1] for stop in (PREVIEW_ROWS, None))
            with suppress(UnhashableCellsError):
                if marks and not any(among(each, marks).any() for each in values):
                    found.add((column, option))
    return frozenset(found)


def _header_rows(series: Mapping[Column, pd.Series]) -> dict[Column, int]:
    """How many of the first rows are a header, for the columns in which they stand out.

    In most columns such a row holds text that no other row has. Names and remarks are like that in
    any row, so it must also hold more of it than nearly all the later rows do.
    """
    texts = {c: s for c, s in series.items() if s.dtype.kind in "OU"}
    previewed = list(texts.values())[:: len(texts) // PREVIEW_CELLS + 1]
    lengths = [len(cells) for cells in previewed if _starts_with_new_text(cells)]
    if len(lengths) < 2 or lengths[0] < LEAST_ROWS:
        return {}
    is_lone, filled = {}, np.zeros(MOST_HEADER_ROWS, int)
    for column, cells in series.items():
        if column not in texts:
            filled += cells.iloc[:MOST_HEADER_ROWS].notna().to_numpy(bool)
            continue
        with suppress(UnhashableCellsError):
            codes, values = factorize(cells.iloc[:SEARCHED_ROWS], column)
            rows = np.bincount(codes[codes >= 0], minlength=len(values))
            is_lone[column] = np.append(rows == 1, False)[codes]
            later = np.unique(codes[MOST_HEADER_ROWS:])
            is_tick_box = np.count_nonzero(later >= 0) < 2  # whose header may well be its tick
            filled += np.where(is_tick_box, is_lone[column], codes >= 0)[:MOST_HEADER_ROWS]
    first, rest = np.split(np.sum(list(is_lone.values()), axis=0), [MOST_HEADER_ROWS])
    stands_out = (rest[:, None] >= first).mean(axis=0) < HEADER_ALPHA
    count = int(np.cumprod(stands_out & (first >= 2) & (2 * first > filled)).sum())
    return {column: count for column, lone in is_lone.items() if lone[:count].any()}


def _starts_with_new_text(column: pd.Series) -> bool:
    """A quick look, which clears most columns."""
    cells = column.array[:PREVIEW_CELLS].tolist()
    later = {cell for cell in cells[MOST_HEADER_ROWS:] if isinstance(cell, str)}
    return bool(cells) and isinstance(cells[0], str) and cells[0] not in later
