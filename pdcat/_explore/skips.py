"""Filter questions: an answer after which several other columns are all blank, or all say n/a."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pdcat._explore.pairs import FEW_ROWS
from pdcat._explore.summary import PLACEHOLDER
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._sources.source import Context, Source
from pdcat._stats.tables import Tables

MOST_FILTER_LEVELS = 25
LEAST_SKIPPED = 2  # columns; one alone is just a column that depends on another
LEAST_SKIPPING_SHARE = 0.02  # of the rows; fewer could hardly make columns look related
NEGATION = re.compile(r"(no|not|none|never)\b", re.IGNORECASE)  # as in "No internet service"
SKIP_ALPHA = 1e-6  # for the chance that gaps at random would fill all those rows


class Skip(NamedTuple):
    """Wherever `question` is `answer`, each of the `columns` holds the `filler`."""

    question: Hashable
    answer: Any
    rows: float
    columns: list[Hashable]  # the surest first
    filler: str | None  # None for a gap
    answers: Sequence[Any] = ()  # all that skip just these columns


@dataclass(frozen=True, eq=False)
class Skips:
    """Those of a table, the widest first. Each names columns that no other does."""

    found: list[Skip]
    with_gaps: set[Hashable]  # the columns whose gaps count when they are compared

    @classmethod
    def of(cls, source: Source) -> Skips:
        """Look among the features that `open_pairs` gave."""
        codebooks = [source.codebook(feature) for feature in source.features]
        with_gaps = {
            codebook.name for codebook in codebooks if codebook.parts[0].tick or not source.dropna
        }
        return cls(_find_skips(replace(source, dropna=False), codebooks), with_gaps)

    def counted_in(self, skip: Skip) -> list[Hashable]:
        """The columns in whose measures the skipped rows count."""
        return [column for column in skip.columns if skip.filler or column in self.with_gaps]

    @property
    def tied(self) -> list[set[Hashable]]:
        """For each skip, the columns that its rows make look related."""
        return [{skip.question, *self.counted_in(skip)} for skip in self.found]

    def tie(self, labels: Iterable[Hashable]) -> bool:
        """Whether skipped rows count toward the association of all these columns."""
        labels = set(labels)
        return any(labels <= tied for tied in self.tied)


def _find_skips(source: Source, codebooks: list[AnyCodebook]) -> list[Skip]:
    filters = [position for position, codebook in enumerate(codebooks) if _may_filter(codebook)]
    if not filters:
        return []
    counted = source.count(source.features, [Context(f) for f in source.features[filters]])
    found = [
        skip
        for position, cells in zip(filters, counted, strict=True)
        for skip in _skips_after(position, codebooks, Tables(cells, len(codebooks)))
    ]
    kept: list[Skip] = []
    named: set[Hashable] = set()
    for skip in sorted(found, key=lambda skip: -len(skip.columns)):
        if named.isdisjoint(skip.columns):
            alike = [
                s for s in found if (s.question, {*s.columns}) == (skip.question, {*skip.columns})
            ]
            kept.append(skip._replace(answers=[each.answer for each in alike]))
            named.update(skip.columns)
    return kept


def _may_filter(codebook: AnyCodebook) -> bool:
    is_plain = not (codebook.binned or codebook.is_tick_box or codebook.parts[0].presence)
    return is_plain and len(codebook) <= MOST_FILTER_LEVELS


def _may_be_filler(codebook: AnyCodebook, code: int) -> bool:
    """A column of two levels would be a dummy of the answer, not a question with an n/a."""
    text = codebook.levels[code]
    if codebook.in_sequence <= 2 or not isinstance(text, str):
        return False
    return bool(NEGATION.match(text) or PLACEHOLDER.fullmatch(text.strip()))


def _skips_after(position: int, codebooks: list[AnyCodebook], tables: Tables) -> Iterator[Skip]:
    """The tables have every column down, and the answers to one question across."""
    cells, x, y, question = tables.cells, tables.x, tables.y, codebooks[position]
    level_rows = x.sum_cells(cells.rows)[x.of_cell]
    # The cells that hold every row of an answer, in a column that varies.
    is_whole = (np.bincount(y.of_cell)[y.of_cell] == 1) & (x.observed[cells.table] > 1)
    is_whole &= (cells.rows >= FEW_ROWS) & (tables.share >= LEAST_SKIPPING_SHARE)
    is_whole &= (cells.column != question.missing_code) & ~tables.one_to_one()[cells.table]
    log_p_value: Array = cells.rows * np.log(level_rows / tables.sum_cells(cells.rows)[cells.table])
    alike: dict[tuple[int, str | None], list[int]] = defaultdict(list)
    for cell in np.flatnonzero(is_whole).tolist():
        codebook, code = codebooks[cells.table[cell]], cells.row[cell]
        if code == (0 if codebook.parts[0].tick else codebook.missing_code):
            alike[cells.column[cell], None].append(cell)
        elif level_rows[cell] == cells.rows[cell] and _may_be_filler(codebook, code):
            alike[cells.column[cell], codebook.levels[code]].append(cell)
    for (code, filler), own in sorted(alike.items(), key=lambda item: item[0][0]):
        if (log_p_value[own] < np.log(SKIP_ALPHA)).sum() >= LEAST_SKIPPED:
            order = np.lexsort([cells.table[own], log_p_value[own].round(9)])
            columns = [codebooks[table].name for table in cells.table[own][order]]
            yield Skip(question.name, question.levels[code], cells.rows[own[0]], columns, filler)
