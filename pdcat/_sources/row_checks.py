"""Faults that show only in whole rows: a header among them, hidden gaps, and copies."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdcat._findings.catalogue import Finding, Kind
from pdcat._findings.checks import gaps_as_answers, misreadings
from pdcat._findings.log import record
from pdcat._levels.codebook import Codebook
from pdcat._levels.codes import Array
from pdcat._levels.marks import Marks, among
from pdcat._levels.text_contents import TextReading, are_texts
from pdcat._levels.value_counts import PREVIEW_CELLS, PREVIEW_ROWS
from pdcat._levels.values import UnhashableCellsError, decoded, factorize
from pdcat._sources.request import Column, Given, Plan, name_of

MOST_HEADER_ROWS = 4
LEAST_ROWS, SEARCHED_ROWS = 20, 10_000  # to compare a header row with
HEADER_ALPHA = 0.01  # so few of the later rows may look as much like a header

MOST_ROWS = 50_000  # the first rows, where a customer's are most likely to lie together
LEAST_REPEATED = 25  # distinct rows; fewer may be the few kinds of row that there are
LEAST_COPIED_SHARE = 0.2  # of the distinct rows; fewer copies do little harm
# A sample of 12 √N rows holds 24 copies on average at that share, and under 6 once in 300,000.
SCREENED, LEAST_SCREENED_COPIES = 12, 6
MIXER = 1_000_003  # a prime above every code in that sample
BEYOND_CHANCE = 5
LEAST_LONE = 10  # rows that chance would leave unrepeated, for the lack of them to tell
LEAST_IN_SETS, SHARE_IN_SETS = 100, 0.95  # of the distinct rows; chance gives a half at most


class RowChecks(NamedTuple):
    """What was found in a frame, or in some partitions of one."""

    unmatched: frozenset[tuple[Column, str]]  # with the option whose marks match no cell of it
    derived: dict[Column, Array]  # the rows by `rows_by_gap`, of each target named after a column

    @classmethod
    def of(cls, series: Mapping[Column, pd.Series], plan: Plan) -> RowChecks:
        """Check whole columns."""
        derived = {
            target: rows_by_gap(series[target], series[origin], plan.marks(origin))
            for target, origin in plan.origins.items()
        }
        return cls(_unmatched(series, plan), derived)

    @classmethod
    def pooled(cls, parts: Sequence[RowChecks]) -> RowChecks:
        """Those of all the partitions together."""
        return cls(
            frozenset.intersection(*(part.unmatched for part in parts)),
            {c: np.sum([part.derived[c] for part in parts], axis=0) for c in parts[0].derived},
        )

    def applied(self, codebooks: Mapping[Column, Codebook], plan: Plan) -> dict[Column, Codebook]:
        """Add the findings to the columns' diagnoses, and warn of all that is misread."""
        codebooks = dict(codebooks)
        unmatched = dict(sorted(self.unmatched, key=lambda pair: pair[1]))
        for column in codebooks.keys() & unmatched.keys():
            diagnosis = codebooks[column].diagnosis._replace(unmatched=unmatched[column])
            codebooks[column] = replace(codebooks[column], diagnosis=diagnosis)
        record(misreadings(list(codebooks.values())))
        record(
            gaps_as_answers((c, plan.marks(c), self.derived[t]) for t, c in plan.origins.items())
        )
        return codebooks


def rows_by_gap(
    target: pd.Series, origin: pd.Series, marks: Marks, rows: Array | None = None
) -> Array:
    """Count the rows of a yes/no target by what the column behind it holds.

    The five counts are no and yes where it has a value, the same where it has a gap, and any other
    value of the target. `rows` says how many each row stands for.
    """
    codes = np.full(len(target), 4, np.int8)
    if target.dtype.kind in "biuf":
        with suppress(UnhashableCellsError):
            gaps = 2 * marks.suited_to(origin).gaps(origin).view(np.int8)
            for answer in (0, 1):
                is_answer = (target == target.dtype.type(answer)).to_numpy(bool, na_value=False)
                np.copyto(codes, gaps + answer, where=is_answer)
            codes[target.isna().to_numpy()] = -1
    return np.bincount(codes + 1, rows, 6)[1:]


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


def header_rows(frame: pd.DataFrame, columns: Iterable[Column]) -> int:
    """How many of the first rows are a header, to judge by all the columns if these show any sign.

    In most columns such a row holds text that no other row has. Names and remarks are like that in
    any row, so it must also hold more of it than nearly all the later rows do.
    """
    if len(frame) < LEAST_ROWS:
        return 0
    wanted = {c.key if isinstance(c, Given) else c for c in columns}
    own = [i for i, label in enumerate(frame.columns.tolist()) if label in wanted]
    if not any(
        _starts_like_header(frame.iloc[:, i]) for i in own[:: len(own) // PREVIEW_CELLS + 1]
    ):
        return 0
    previewed = frame.iloc[:PREVIEW_CELLS, :: frame.shape[1] // PREVIEW_CELLS + 1]
    if sum(_starts_with_new_text(cells) for _, cells in previewed.items()) < 2:
        return 0
    if 2 * sum(_starts_with_an_answer(cells) for _, cells in previewed.items()) >= frame.shape[1]:
        return 0
    searched = frame.iloc[:SEARCHED_ROWS]
    odd_cells, filled_cells = np.zeros(len(searched), int), np.zeros(MOST_HEADER_ROWS, int)
    for _, cells in searched.items():
        with suppress(UnhashableCellsError):
            is_odd, is_filled = _odd_and_filled(cells)
            odd_cells += is_odd
            filled_cells += is_filled[:MOST_HEADER_ROWS]
    first, later = np.split(odd_cells, [MOST_HEADER_ROWS])
    is_mostly_odd = (first >= 2) & (2 * first > filled_cells)
    stands_out = (later[:, None] >= first).mean(axis=0) < HEADER_ALPHA
    return int(np.cumprod(is_mostly_odd & stands_out).sum())  # they must lead, with no break


def _odd_and_filled(cells: pd.Series) -> tuple[Array, Array]:
    """Which rows hold a word that no other row has, and which hold anything that can tell."""
    if cells.dtype.kind not in "OU":
        return np.zeros(len(cells), bool), cells.notna().to_numpy(bool)
    codes, values = factorize(cells, cells.name)
    is_word = are_texts(TextReading("numbers").read(values))
    is_unique = np.bincount(codes[codes >= 0], minlength=len(values)) == 1
    is_odd = np.append(is_word & is_unique, False)[codes]
    is_tick_box = np.count_nonzero(np.unique(codes[MOST_HEADER_ROWS:]) >= 0) < 2
    return is_odd, is_odd if is_tick_box else codes >= 0  # its header may well be its tick


def _starts_like_header(column: pd.Series) -> bool:
    """A header may leave a column blank, as a row of units does most."""
    return _starts_with_new_text(column) or pd.isna(column.array[0]) is True


def _starts_with_new_text(column: pd.Series) -> bool:
    """A quick look, which clears most columns."""
    cells = column.array[:PREVIEW_CELLS].tolist() if column.dtype.kind in "OU" else []
    later = {cell for cell in cells[MOST_HEADER_ROWS:] if isinstance(cell, str)}
    return bool(cells) and isinstance(cells[0], str) and cells[0] not in later


def _starts_with_an_answer(cells: pd.Series) -> bool:
    """Whether the first cell is surely no header: it recurs, in a column that is no tick box."""
    texts = cells.tolist()
    later = {cell for cell in texts[MOST_HEADER_ROWS:] if isinstance(cell, str)}
    return len(later) > 1 and isinstance(texts[0], str) and texts[0] in later


def copied_share(frame: pd.DataFrame, exclude: Collection[Hashable]) -> float:
    """The share of the first rows that copy an earlier one, or 0 if chance could explain them.

    Real columns depend on each other, so their margins say little of chance. Near misses do: where
    rows meet by chance, many more differ in just one column. Copies have no such neighbours.
    """
    frame = frame.iloc[:MOST_ROWS]
    rng = np.random.default_rng(0)
    if _surely_few_copies(frame, exclude, rng):
        return 0.0
    hashes, parts = np.zeros(len(frame), np.uint64), []
    for label, column in frame.items():
        if label in exclude:
            continue
        try:
            codes, values = factorize(column, label)
        except UnhashableCellsError:
            continue
        parts.append((codes, rng.integers(0, 2**64, len(values) + 1, np.uint64)))
        hashes += parts[-1][1][codes]
    _, first, times = np.unique(hashes, return_index=True, return_counts=True)
    repeated = int(np.count_nonzero(times > 1))
    if repeated < max(LEAST_REPEATED, LEAST_COPIED_SHARE * len(first)):
        return 0.0
    # However rows are drawn, about this many occur just once, or more: Poisson's law.
    lone = len(frame) * np.exp(-times.mean())
    too_few_alone = lone >= max(LEAST_LONE, BEYOND_CHANCE * (len(first) - repeated))
    if too_few_alone or (_come_in_sets(times) and not _is_full_grid(parts, hashes)):
        return 1 - len(first) / len(frame)
    for codes, hash_of in parts:
        own = hash_of[codes[first]]
        if repeated < BEYOND_CHANCE * _repeats_by_chance(hashes[first] - own, own):
            return 0.0
    return 1 - len(first) / len(frame)


def _surely_few_copies(
    frame: pd.DataFrame, exclude: Collection[Hashable], rng: np.random.Generator
) -> bool:
    """Clear most tables from a small sample of their rows, and from as few columns as it takes."""
    size = min(len(frame), int(SCREENED * len(frame) ** 0.5))
    rows, hashes = np.sort(rng.choice(len(frame), size, replace=False)), np.zeros(size, np.int64)
    for position, (label, column) in enumerate(frame.items(), 1):
        if isinstance(column.dtype, pd.SparseDtype):
            return True  # words: too many columns to hash
        if label not in exclude:
            with suppress(TypeError, NotImplementedError):  # lists
                hashes = hashes * MIXER + decoded(column).array.take(rows).factorize()[0]
        if position % 4 == 0 or position == frame.shape[1]:
            kinds, distinct = pd.factorize(hashes)
            if len(rows) - len(distinct) < LEAST_SCREENED_COPIES:
                return True
            has_copy = np.bincount(kinds)[kinds] > 1
            rows, hashes = rows[has_copy], hashes[has_copy]
    return False


def _come_in_sets(times: Array) -> bool:
    """Whether rows come in fives, say, and so in tens where two customers happen to be alike."""
    size = np.bincount(times).argmax()
    is_whole = times % size == 0
    return bool(size > 1 and len(times) >= LEAST_IN_SETS and is_whole.mean() > SHARE_IN_SETS)


def _is_full_grid(parts: list[tuple[Array, Array]], hashes: Array) -> bool:
    """Whether all the columns but one meet in every combination, as in a designed experiment."""
    sizes = [len(pd.unique(codes)) for codes, _ in parts]
    return any(
        len(pd.unique(hashes - hash_of[codes])) * size == math.prod(sizes)
        for size, (codes, hash_of) in zip(sizes, parts, strict=True)
    )


def _repeats_by_chance(others: Array, own: Array) -> float:
    """How many distinct rows should repeat, going by those that differ in one column alone."""
    alike = np.unique(others, return_counts=True)[1].astype(float)
    shares = np.unique(own, return_counts=True)[1] / len(own)
    # The odds that two rows agree in this column; at most even, or one near miss would decide.
    agree = min(float(shares @ shares), 0.5)
    return float(alike @ (alike - 1)) * agree / (1 - agree)


def copied_rows(frame: pd.DataFrame, exclude: Collection[Hashable]) -> list[Finding]:
    """The same as a finding. Rows that differ only in the `exclude` columns are copies."""
    share = copied_share(frame, exclude)
    return [Kind.COPIED_ROWS(copied=share)] * bool(share)
