"""What both searches start from: the candidates, how to read their numbers, and the folds."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from pdcat._errors import listing
from pdcat._levels.bins import DEFAULT_BINS, last_of_each_bin
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array
from pdcat._merging.constraints import Limits, least_rows
from pdcat._merging.default import looks_like_codes
from pdcat._merging.table import CountTable, check_varies
from pdcat._selection.halves import Levels, best_halves
from pdcat._sources.batches import each_batch
from pdcat._sources.clusters import (
    allowing_for_clusters,
    check_enough_clusters,
    warn_of_small_levels,
)
from pdcat._sources.source import Context, Folds, Source
from pdcat._stats.shrinkage import shrink
from pdcat._stats.tally import Tally

SHARP_CUT = 16  # times what noise gains: four standard errors, beyond the price of choosing the cut
SHARP_ROUNDS = 2  # of cutting bins in two: enough to set a narrow peak apart
DIGIT_PRICE = 0.5  # of each further digit in a cut, in what noise gains: near ties go to round ones

TRACE = 0.01  # rows of every class in a fit, in case its fold holds all the rows of one

# How to read numbers: as the codebooks have them, or on a scale, with bins fine or about the usual.
Numbers = Literal["as read", "fine", "coarse"]


class Start(NamedTuple):
    """The rows of one fit: all of them, or all but one fold's."""

    context: Context
    fitted: Tally  # of each class
    held_out: Tally
    shares: Array


@dataclass(frozen=True, eq=False)
class Problem:
    """A source that is ready to be searched."""

    source: Source
    folds: Folds | None
    overall: CountTable  # with one row
    starts: list[Start]  # the first is the fit on all rows
    candidates: Array  # the features that vary, and are no identifiers

    @classmethod
    def of(cls, source: Source, folds: Folds | None, numbers: Numbers) -> Problem:
        """Count the target by fold, and look at each feature once."""
        if folds is not None:
            check_enough_clusters(source)
        overall, starts = _starts(source, folds)
        weighed = source if folds is None else allowing_for_clusters(source)
        varies, recoding = [], {}
        for batch, [tables] in each_batch(weighed, [source.target]):
            for place, variable in enumerate(batch.tolist() if numbers != "as read" else ()):
                book = source.codebook(variable)
                if isinstance(book, Codebook) and (book.is_number or book.refinable):
                    table = CountTable.of(
                        tables.cells.where(tables.cells.table == place), book, source.family
                    )
                    recoding[variable] = _on_scale(book, table, numbers)
            varies.append(tables.x.lines > 1)
        if recoding := {variable: new for variable, new in recoding.items() if new is not None}:
            weighed = allowing_for_clusters(source.recoded(recoding))
        is_candidate = np.concatenate(varies) & ~source.identifiers[source.features]
        return cls(weighed, folds, overall, starts, source.features[is_candidate])

    @property
    def class_of(self) -> Array:
        """The place among the observed classes of each code of the target, or -1."""
        places = np.full(self.source.sizes[self.source.target], -1)
        places[self.overall.classes] = np.arange(len(self.overall.classes))
        return places

    @property
    def rows(self) -> float:
        """The number of rows that are counted."""
        return float(self.overall.sizes.sum())

    def cells(self, variables: Array | list[int]) -> int:
        """The size of some variables' tables together: their levels times the classes."""
        return int(self.source.sizes[variables].sum()) * len(self.overall.classes)

    def least_rows(self, min_size: float | None) -> int:
        """`min_size` in rows, of which there must be enough."""
        if (rows := least_rows(min_size, self.rows)) > self.rows:
            raise ValueError(f"min_size={rows} is more than the {self.rows:,.0f} rows. Lower it.")
        return rows

    def fitted_part(self, context: Context) -> float:
        """The share of the rows that a fit sees."""
        return 1 if self.folds is None or context.fold is None else 1 - 1 / self.folds.count

    def note_of_identifiers(self, kept: Iterable[int] = ()) -> str:
        """Name the columns that were never tried, if there are any."""
        skipped: dict[str, list[Hashable]] = {}
        identifiers = self.source.features[self.source.identifiers[self.source.features]]
        for book in map(self.source.codebook, np.setdiff1d(identifiers, list(kept))):
            skipped.setdefault(book.diagnosis.misread or "identifiers", []).append(book.name)
        return "; ".join(f"left out as {kind}: {listing(names)}" for kind, names in skipped.items())

    def warn_of_ids(self, used: Iterable[int]) -> None:
        """Warn if a fit rests on what may be a customer's number."""
        warn_of_small_levels(self.source, map(self.source.codebook, used))


def _starts(source: Source, folds: Folds | None) -> tuple[CountTable, list[Start]]:
    book = source.codebook(source.target)
    numbers = (None, *range(0 if folds is None else folds.count))
    contexts = [Context(source.target, fold=fold) for fold in numbers]
    counted = list(source.count(source.targets, contexts, folds))
    overall = CountTable.of(counted[0], book, source.family).grouped(
        np.zeros(len(counted[0].row), np.intp)
    )
    check_varies(overall, book)
    starts = []
    for context, cells in zip(contexts, counted, strict=True):
        sides = cells.tally.sum_by(cells.column, 2 * len(book))
        fitted, held_out = (sides.at(side * len(book) + overall.classes) for side in (0, 1))
        shares = shrink(fitted.mass, np.array(1 / len(overall.classes)), TRACE)
        starts.append(Start(context, fitted, held_out, shares))
    return overall, [starts[0]._replace(shares=overall.prior), *starts[1:]]


def _on_scale(book: Codebook, table: CountTable, numbers: Numbers) -> tuple[Codebook, Array] | None:
    """A new codebook for a number column, with the new code of each old one; None to keep it."""
    if book.is_number:
        return None if looks_like_codes(table) else (book.on_scale(), np.arange(len(book)))
    if numbers == "fine" or book.in_sequence <= DEFAULT_BINS:
        return None
    bin_of = _coarse_bins(book, table)
    others = bin_of[-1] + 1 + np.arange(len(book) - book.in_sequence)
    return book.coarsened(bin_of), np.append(bin_of, others)


def _coarse_bins(book: Codebook, table: CountTable) -> Array:
    """Join fine bins into the usual quantiles, and cut those where the target changes sharply.

    All the folds share these bins, so a cut must be one that noise all but never makes.
    """
    count, ordinary = book.in_sequence, slice(table.in_sequence)
    tally = table.by_class.at(np.s_[:, ordinary]).sum_by(table.codes[ordinary], count)
    is_first = np.zeros(count + 1, bool)
    is_first[last_of_each_bin(tally.mass.sum(axis=0), DEFAULT_BINS) + 1] = True
    noise = table.variance * table.squares.sum() / table.mass.sum()
    for _ in range(SHARP_ROUNDS):
        levels = Levels(is_first[:-1].cumsum(), np.ones(count, bool), _cut_prices(book)[:count])
        [halves] = best_halves(table.family, tally, levels, Limits(2))
        best = np.argsort(-halves.gain, kind="stable")[: DEFAULT_BINS // SHARP_ROUNDS]
        sharp = best[halves.gain[best] > SHARP_CUT * noise]
        if not len(sharp):
            break
        is_first[(levels.starts + levels.total(1 * ~halves.upper))[sharp]] = True
    return is_first[:-1].cumsum()


def levels_of(books: Iterable[AnyCodebook]) -> tuple[Levels, Array]:
    """Lay the codes of some variables end to end; also say which of them stay apart."""

    def facts() -> Iterator[list[Array]]:
        for place, book in enumerate(books):
            codes = np.arange(len(book))
            in_sequence = codes < book.in_sequence * book.ordered
            yield [0 * codes + place, in_sequence, _cut_prices(book), np.isin(codes, book.apart)]

    *fields, apart = map(np.concatenate, zip(*facts(), strict=True))
    return Levels(*fields), apart


def _cut_prices(book: AnyCodebook) -> Array:
    """For each code, the price of the digits that a cut just above it takes to write."""
    prices = np.zeros(len(book))
    if isinstance(book, Codebook) and book.refinable and book.cuts.dtype == float:
        mantissas = (f"{cut:.5e}".partition("e")[0] for cut in np.abs(book.cuts.to_numpy()))
        digits = np.array([len(text.replace(".", "").rstrip("0")) for text in mantissas])
        prices[: len(digits)] = DIGIT_PRICE * np.maximum(digits - 1, 0)
    return prices


def order_of_segments(shares: Array) -> Array:
    """By the rising share of the second of two classes, or else by the likeliest class."""
    if len(shares) == 2:
        return np.argsort(shares[1], kind="stable")
    return np.lexsort([shares.max(axis=0), shares.argmax(axis=0)])
