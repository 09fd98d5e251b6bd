"""What both searches start from: the candidates, the folds, and how held-out rows decide."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from pdcat._findings.checks import by_reason
from pdcat._findings.log import record
from pdcat._levels.bins import DEFAULT_BINS, last_of_each_bin
from pdcat._levels.codebook import Codebook
from pdcat._levels.codes import Array
from pdcat._merging.constraints import least_rows
from pdcat._merging.count_table import CountTable, check_varies
from pdcat._merging.runs import has_false_order, looks_like_codes
from pdcat._search.halves import Levels, best_halves
from pdcat._sources.batches import (
    allowing_for_clusters,
    check_enough_clusters,
    each_batch,
    possible_customers,
)
from pdcat._sources.source import Context, Folds, Source
from pdcat._stats.shrinkage import shrink
from pdcat._stats.tables import ratio
from pdcat._stats.tally import Tally

ALPHA_FIRST = 0.02  # the significance level of a first column or split: it makes a finding
GROUP_PENALTY = 0.5  # rows' loss for each group: it settles near ties in favour of fewer
TINY_PRIOR = 0.01  # rows of a uniform prior, in case a fold holds all the rows of a class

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
        corrected = source if folds is None else allowing_for_clusters(source)
        varies, recoding = [], {}
        for batch, [tables] in each_batch(corrected, [source.target]):
            for position, variable in enumerate(batch.tolist() if numbers != "as read" else ()):
                codebook = source.codebook(variable)
                if isinstance(codebook, Codebook) and (codebook.is_number or codebook.ordered):
                    cells = tables.cells.where(tables.cells.table == position)
                    table = CountTable.of(cells, codebook, source.family)
                    if codebook.is_number or codebook.refinable:
                        recoding[variable] = _on_scale(codebook, table, numbers)
                    elif has_false_order(codebook, table):
                        recoding[variable] = (
                            replace(codebook, ordered=False),
                            np.arange(len(codebook)),
                        )
            varies.append(tables.x.observed > 1)
        if recoding := {variable: new for variable, new in recoding.items() if new is not None}:
            # A design effect belongs to a level, so new levels need theirs worked out.
            corrected = allowing_for_clusters(source.recoded(recoding))
        is_candidate = np.concatenate(varies) & ~source.identifiers[source.features]
        return cls(corrected, folds, overall, starts, source.features[is_candidate])

    @property
    def class_of(self) -> Array:
        """The place among the observed classes of each code of the target, or -1."""
        positions = np.full(self.source.sizes[self.source.target], -1)
        positions[self.overall.classes] = np.arange(len(self.overall.classes))
        return positions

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
        identifiers = self.source.features[self.source.identifiers[self.source.features]]
        skipped = by_reason(map(self.source.codebook, np.setdiff1d(identifiers, list(kept))))
        return skipped and f"left out {skipped}"

    def check_for_customers(self, used: Iterable[int]) -> None:
        """Warn if a fit rests on what may be a customer's number."""
        record(possible_customers(self.source, map(self.source.codebook, used)))


def _starts(source: Source, folds: Folds | None) -> tuple[CountTable, list[Start]]:
    codebook = source.codebook(source.target)
    numbers = (None, *range(0 if folds is None else folds.count))
    contexts = [Context(source.target, fold=fold) for fold in numbers]
    counted = list(source.count(source.targets, contexts, folds))
    overall = CountTable.of(counted[0], codebook, source.family)
    overall = overall.grouped(np.zeros(len(overall), np.intp))
    check_varies(overall, codebook)
    starts, strength = [], TINY_PRIOR * source.family.pseudo_count(overall.by_class)
    for context, cells in zip(contexts, counted, strict=True):
        sides = cells.tally.sum_by(cells.column, 2 * len(codebook))
        fitted, held_out = (sides.at(side * len(codebook) + overall.classes) for side in (0, 1))
        shares = shrink(fitted.mass, np.array(1 / len(overall.classes)), strength)
        starts.append(Start(context, fitted, held_out, shares))
    return overall, [starts[0]._replace(shares=overall.prior), *starts[1:]]


def _on_scale(
    codebook: Codebook, table: CountTable, numbers: Numbers
) -> tuple[Codebook, Array] | None:
    """A new codebook for a number column, with the new code of each old one; None to keep it."""
    if codebook.is_number:
        return None if looks_like_codes(table) else (codebook.on_scale(), np.arange(len(codebook)))
    if numbers == "fine" or codebook.in_sequence <= DEFAULT_BINS:
        return None
    bin_of = _coarse_bins(codebook, table)
    others = bin_of[-1] + 1 + np.arange(len(codebook) - codebook.in_sequence)
    return codebook.coarsened(bin_of), np.append(bin_of, others)


def _coarse_bins(codebook: Codebook, table: CountTable) -> Array:
    """Join fine bins into quantile bins, and cut those in which the target has a change point.

    The cuts come from binary segmentation (Scott and Knott 1974), and at most double the bins. All
    the folds share them, so each must be significant among all the places where it could be.
    """
    count, ordinary = codebook.in_sequence, slice(table.in_sequence)
    tally = table.by_class.at(np.s_[:, ordinary]).sum_by(table.codes[ordinary], count)
    is_first = np.zeros(count + 1, bool)
    is_first[last_of_each_bin(tally.mass.sum(axis=0), DEFAULT_BINS) + 1] = True
    # A gain of twice the noise variance is worth one unit of log-likelihood.
    least_gain = 2 * critical_value(count) * table.variance * table.squares.sum() / table.mass.sum()
    digits, most = Levels.of([codebook]).digits[:count], DEFAULT_BINS
    while most := most // 2:
        levels = Levels(is_first[:-1].cumsum(), np.ones(count, bool), digits)
        halves = best_halves(table.family, tally, levels)
        best = np.argsort(-halves.gain, kind="stable")[:most]
        if not len(best := best[halves.gain[best] > least_gain]):
            break
        is_first[(levels.starts + levels.total(1 * ~halves.upper))[best]] = True
    return is_first[:-1].cumsum()


def critical_value(tries: int, alpha: float = ALPHA_FIRST) -> float:
    """log(tries / alpha): the held-out log-likelihood ratio that the best of some tries must pass.

    Under noise such a ratio has a mean of 1 at most, so by Markov's inequality it passes 1 / alpha
    with a chance of alpha at most (Wasserman, Ramdas and Balakrishnan 2020). Bonferroni's
    correction allows for the tries. The folds share rows, so the level is approximate.
    """
    return float(np.log(tries / alpha))


def number_of_groups(saved: Array, deviance: Any, mass: Any, tolerance: float = 0) -> int:
    """The fewest groups that do about as well as any, given the loss that 1, 2, 3 ... groups save.

    `deviance` and `mass` are those of the held-out rows in one group. Each further group costs
    GROUP_PENALTY deviance / mass. Of the best net saving, the share `tolerance` (1 - tau) may be
    given up: near a perfect fit, a small difference is much of what is left to predict.
    """
    net = saved - GROUP_PENALTY * ratio(deviance, mass) * np.arange(len(saved))
    left = max(float(ratio(deviance - saved.max(), deviance)), 0)
    return int(np.argmax(net >= net.max() * (1 - tolerance * left))) + 1


def order_of_segments(shares: Array) -> Array:
    """By the rising share of the second of two classes, or else by the likeliest class."""
    if len(shares) == 2:
        return np.argsort(shares[1], kind="stable")
    return np.lexsort([shares.max(axis=0), shares.argmax(axis=0)])
