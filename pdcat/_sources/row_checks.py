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
    derived: dict[Column, Array]  # the rows by `rows_by_gap`, of each target named after a column

    @classmethod
    def of(cls, series: Mapping[Column, pd.Series], plan: Plan, *, is_first: bool) -> RowChecks:
        """Check whole columns, of which only the first partition can hold a header."""
        columns = {c: series[c] for c in [*plan.columns, *plan.origins.values()]}
        derived = {
            target: rows_by_gap(series[target], series[origin], plan.marks(origin))
            for target, origin in plan.origins.items()
        }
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


def rows_by_gap(target: pd.Series, origin: pd.Series, marks: Marks) -> Array:
    """Count the rows of a yes/no target by what the column behind it holds.

    The five counts are no and yes where it has a value, the same where it has a gap, and any other
    value of the target.
    """
    codes = np.full(len(target), 4, np.int8)
    if target.dtype.kind in "biuf":
        with suppress(UnhashableCellsError):
            gaps = 2 * marks.suited_to(origin).gaps(origin).view(np.int8)
            for answer in (0, 1):
                is_answer = (target == target.dtype.type(answer)).to_numpy(bool, na_value=False)
                np.copyto(codes, gaps + answer, where=is_answer)
            codes[target.isna().to_numpy()] = -1
    return np.bincount(codes + 1, minlength=6)[1:]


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
    texts = {c: cells for c, cells in series.items() if cells.dtype.kind in "OU"}
    previewed = list(texts.values())[:: len(texts) // PREVIEW_CELLS + 1]
    if sum(map(_starts_with_new_text, previewed)) < 2 or len(previewed[0]) < LEAST_ROWS:
        return {}
    is_unique, filled_cells = {}, np.zeros(MOST_HEADER_ROWS, int)
    for column, cells in series.items():
        if column not in texts:
            filled_cells += cells.iloc[:MOST_HEADER_ROWS].notna().to_numpy(bool)
            continue
        with suppress(UnhashableCellsError):
            is_unique[column], is_filled = _unique_and_filled(cells, column)
            filled_cells += is_filled[:MOST_HEADER_ROWS]
    unique_cells, later = np.split(np.sum(list(is_unique.values()), axis=0), [MOST_HEADER_ROWS])
    is_mostly_unique = (unique_cells >= 2) & (2 * unique_cells > filled_cells)
    stands_out = (later[:, None] >= unique_cells).mean(axis=0) < HEADER_ALPHA
    count = int(np.cumprod(is_mostly_unique & stands_out).sum())  # they must lead, with no break
    return {column: count for column, own in is_unique.items() if own[:count].any()}


def _unique_and_filled(cells: pd.Series, column: Column) -> tuple[Array, Array]:
    """Which of the first rows have a value that no other has, and which have any that can tell."""
    codes, values = factorize(cells.iloc[:SEARCHED_ROWS], column)
    is_unique = np.append(np.bincount(codes[codes >= 0], minlength=len(values)) == 1, False)[codes]
    is_tick_box = np.count_nonzero(np.unique(codes[MOST_HEADER_ROWS:]) >= 0) < 2
    return is_unique, is_unique if is_tick_box else codes >= 0  # its header may well be its tick


def _starts_with_new_text(column: pd.Series) -> bool:
    """A quick look, which clears most columns."""
    cells = column.array[:PREVIEW_CELLS].tolist()
    later = {cell for cell in cells[MOST_HEADER_ROWS:] if isinstance(cell, str)}
    return bool(cells) and isinstance(cells[0], str) and cells[0] not in later
