"""The best merge of levels into two groups, for many tables at once.

The two groups are runs of some order: the levels' own, or that of their shares, which holds the
best sets for two classes (Fisher 1958). Since a tree compares columns, each gain is net of its
optimism: the amount by which a gain on the fitted rows overstates that on new rows (Efron 2004).
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array
from pdcat._stats.criteria import ward_cost
from pdcat._stats.families import Family
from pdcat._stats.tables import ratio
from pdcat._stats.tally import Tally, sum_by


@dataclass(frozen=True, eq=False)
class Levels:
    """The levels of many tables, one table after another. Each field is (levels,)."""

    table: Array  # rising
    in_sequence: Array  # whether it has neighbours; the others may join either half
    digits: Array  # the significant digits of a cut just after it, beyond the first

    @classmethod
    def of(cls, codebooks: Iterable[AnyCodebook]) -> Levels:
        """Lay the codes of some variables end to end."""
        fields = [
            [np.full(len(b), i), np.arange(len(b)) < b.in_sequence * b.ordered, _digits(b)]
            for i, b in enumerate(codebooks)
        ]
        return cls(*map(np.concatenate, zip(*fields, strict=True)))

    @cached_property
    def starts(self) -> Array:
        """Where each table starts."""
        return np.flatnonzero(np.diff(self.table, prepend=-1))

    @cached_property
    def ordered(self) -> Array:
        """Whether each table has a sequence."""
        return np.logical_or.reduceat(self.in_sequence, self.starts)

    def total(self, values: Array) -> Array:
        """Sum within each table: (..., levels) gives (..., tables)."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def argmax(self, values: Array) -> Array:
        """The position of each table's first largest value."""
        tied = np.flatnonzero(values == np.maximum.reduceat(values, self.starts)[self.table])
        return tied[np.searchsorted(tied, self.starts)]


def _digits(codebook: AnyCodebook) -> Array:
    digits = np.zeros(len(codebook))
    if isinstance(codebook, Codebook) and codebook.refinable and codebook.cuts.dtype == float:
        mantissas = (f"{cut:.5e}".partition("e")[0] for cut in np.abs(codebook.cuts.to_numpy()))
        digits[: len(codebook.cuts)] = [len(text[2:].rstrip("0")) for text in mantissas]
    return digits


class Halves(NamedTuple):
    """Two groups for each table."""

    upper: Array  # (levels,): whether each is in the second group
    gain: Array  # (tables,): the loss saved, net of optimism; -inf where no split is allowed
    bias: Array  # (tables,): the part of the groups' difference that is due to having chosen them


def best_halves(family: Family, tally: Tally, levels: Levels, min_size: int = 0) -> Halves:
    """Merge each table of a (classes, levels) tally into two groups of `min_size` rows or more.

    Nominal levels are sorted by their shares, along the direction of the level that adds most to
    tau. The missing level of a sequence is tried at each end of it. Cuts of a number compete by
    description length (Rissanen 1978): a digit takes log(10) of log-likelihood, and a unit of that
    is twice what noise gains. So a cut is as round as the rows allow.
    """
    table, mass, positions = levels.table, tally.mass.sum(axis=0), np.arange(len(levels.table))
    overall = ratio(levels.total(tally.mass), levels.total(mass))[:, table]
    offsets = family.points(ratio(tally.mass, mass)) - family.points(overall)
    axis = offsets[:, levels.argmax(mass * (offsets**2).sum(axis=0))]
    score = (offsets * axis[:, table]).sum(axis=0)
    sums = np.vstack([tally.rows.sum(axis=0), family.scatter(overall, tally), tally.mass])

    is_loose = levels.ordered[table] & ~levels.in_sequence
    upper, gain = np.zeros(len(table), bool), np.full(len(levels.starts), -np.inf)
    for end in (np.inf, -np.inf) if mass[is_loose].any() else (np.inf,):
        key = np.where(is_loose, end, np.where(levels.in_sequence, positions, score))
        order = np.lexsort([key, table])
        gains, noise = _gains(family, sums[:, order], levels, min_size)
        gains -= 2 * noise  # Mallows (1973)
        cut = levels.argmax(gains - 2 * noise * np.log(10) * levels.digits[order])
        is_better = (gains[cut] > gain)[table]
        upper[order[is_better]] = (positions > cut[table])[is_better]
        gain = np.maximum(gain, gains[cut])

    optimism = _optimism_of_search(family, tally, levels, upper, overall)
    # Half of the optimism is gain that was never there. Runs have too few choices to be biased.
    bias = np.minimum(ratio(optimism / 2, gain), 1) * ~levels.ordered
    return Halves(upper, gain - optimism, bias)


def _gains(family: Family, sums: Array, levels: Levels, min_size: int) -> tuple[Array, Array]:
    """The gain of a cut after each level, or -inf; and what noise would gain there.

    `sums` is (2 + classes, levels): rows, scatter and mass. Two halves with the masses n and m and
    the scatters s and t gain n m / (n + m) (s / n² + t / m²) from noise, on average.
    """
    totals = levels.total(sums)
    below = sums.cumsum(axis=1) - (totals.cumsum(axis=1) - totals)[:, levels.table]
    above = totals[:, levels.table] - below
    has_mass = below[2:].sum(axis=0) * above[2:].sum(axis=0) > 0
    allowed = np.flatnonzero(has_mass & (np.minimum(below[0], above[0]) >= max(min_size, 1)))
    below, above = below.take(allowed, axis=1), above.take(allowed, axis=1)
    n, m = below[2:].sum(axis=0), above[2:].sum(axis=0)
    gains, noise = np.full(len(levels.table), -np.inf), np.zeros(len(levels.table))
    gains[allowed] = family.joining_cost(below[2:], above[2:])
    noise[allowed] = ward_cost(n, m, below[1] / n**2 + above[1] / m**2)
    return gains, noise


def _optimism_of_search(
    family: Family, tally: Tally, levels: Levels, upper: Array, overall: Array
) -> Array:
    """The further optimism of each table's gain, for having been the best of many.

    Let v be the variance of a level's summed residuals along the line between the two halves, which
    are d apart. The best of c cuts of a sequence has log(c) Σ v / Σ mass, a heuristic.
    For sets it is Stein's estimate of the search degrees of
    freedom (Tibshirani 2015), 2 d Σ √v φ(margin / √v): a level adds to it as far as noise could
    have moved it across the midpoint. With two levels there is no search, hence 1 - 1 / c.
    """
    table, mass = levels.table, tally.mass.sum(axis=0)
    sides = sum_by(2 * table + upper, tally.mass, 2 * len(levels.starts))
    centres = family.points(ratio(sides, sides.sum(axis=0)))
    low, high = centres[:, ::2], centres[:, 1::2]
    distance = np.sqrt(((high - low) ** 2).sum(axis=0))
    axis = ratio(high - low, distance)[:, table]
    variance = family.scatter_along(axis, overall, tally)
    cuts = np.maximum(levels.total(1.0 * (mass > 0)) - 1, 1)
    of_runs = np.log(cuts) * ratio(levels.total(variance), levels.total(mass))

    offsets = family.points(ratio(tally.mass, mass)) - (low + high)[:, table] / 2
    margin = mass * (offsets * axis).sum(axis=0)
    density = np.sqrt(variance / (2 * np.pi)) * np.exp(-ratio(margin**2, variance) / 2)
    of_sets = 2 * distance * levels.total(density) * (1 - 1 / cuts)
    return np.where(levels.ordered, of_runs, of_sets)
