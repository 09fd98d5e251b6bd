"""The engine's merge into two groups, for many tables at once: the splits of a tree.

As in `engine.best_groups`, the two groups are runs of some order: the levels' own, or that of their
shares. Since a tree compares tables, each gain is net of what it would lose again on new rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdcat._levels.codes import Array
from pdcat._merging.constraints import Limits
from pdcat._stats.criteria import ward_cost
from pdcat._stats.families import Family
from pdcat._stats.tables import ratio
from pdcat._stats.tally import Tally, sum_by

# A gain on the fitted rows overstates that on new rows by twice what noise alone gains (Mallows).
OPTIMISM = 2
# A cut that gains so many times what noise gains less than another is e times less likely. A
# likelihood would say 2; it is more because a step only approximates a slope.
CUT_DOUBT = 3
UNLIKELY_CUT = 0.2  # of the best one's likelihood: below it, a cut is not taken however round
DISTINCT_CUTS = 0.12  # of a table's rows lie between two cuts that are offered as choices
SORTING_ROWS = 10  # levels are sorted by shares shrunk this far, so rare ones join the larger half
AXIS_ROUNDS = 3  # of power iteration: the axis only starts the search, which then turns it


@dataclass(frozen=True, eq=False)
class Levels:
    """The levels of many tables, one table after another."""

    table: Array  # of each level, rising
    in_sequence: Array  # whether it has neighbours; the others may join either half
    cut_price: Array  # of a cut just after it, in units of what noise gains

    @cached_property
    def starts(self) -> Array:
        """Where each table starts."""
        return np.flatnonzero(np.diff(self.table, prepend=-1))

    @cached_property
    def ordered(self) -> Array:
        """Whether each table has a sequence."""
        return np.logical_or.reduceat(self.in_sequence, self.starts)

    def total(self, values: Array) -> Array:
        """Sum along the last axis within each table."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def first_largest(self, values: Array) -> Array:
        """The position of each table's largest value."""
        tied = np.flatnonzero(values == np.maximum.reduceat(values, self.starts)[self.table])
        return tied[np.searchsorted(tied, self.starts)]


class Halves(NamedTuple):
    """Two groups for each table."""

    upper: Array  # whether each level is in the second group
    gain: Array  # the net Brier error saved; -inf where the limits allow no split
    luck: Array  # the part of the difference between their shares that new rows would not show


def best_halves(
    family: Family, tally: Tally, levels: Levels, limits: Limits, choices: int = 1
) -> list[Halves]:
    """Merge each table into two groups: the best way, then the next best that differ much from it.

    The tally is classes × levels.
    """
    table, mass = levels.table, tally.mass.sum(axis=0)
    overall = ratio(levels.total(tally.mass), levels.total(mass))[:, table]
    residuals = tally.mass - mass * overall
    scatter = family.scatter(overall, tally)
    sums = np.vstack([tally.rows.sum(axis=0), mass, scatter, residuals])
    prior_mass = SORTING_ROWS * ratio(tally.squares.sum(axis=0), mass, 1)
    is_ordered, places = levels.ordered[table], np.arange(len(table))

    def cuts_along(axis: Array, end: float) -> tuple[Array, Array]:
        score = (residuals * axis[:, table]).sum(axis=0) / (mass + prior_mass)
        key = np.where(is_ordered, np.where(levels.in_sequence, places, end), score)
        order = np.lexsort([key, table])
        return order, _net_gains(sums[:, order], levels, levels.cut_price[order], limits.min_size)

    def upper_of(order: Array, cut: Array) -> Array:
        upper = np.empty(len(table), bool)
        upper[order] = places > cut[table]
        return upper

    # For two classes the order of the shares holds the best sets. For more, a second order follows
    # the first one's split. The missing level of a sequence is tried at each end of it.
    order, gains = cuts_along(_main_axis(residuals, mass, levels), np.inf)
    if len(residuals) > 2 or mass[is_ordered & ~levels.in_sequence].any():
        cut = levels.first_largest(gains)
        other_order, other = cuts_along(levels.total(residuals * upper_of(order, cut)), -np.inf)
        is_better = (other[levels.first_largest(other)] > gains[cut])[table]
        order, gains = np.where(is_better, other_order, order), np.where(is_better, other, gains)

    noise = ratio(levels.total(scatter), levels.total(mass))
    cut = _likeliest_cuts(gains, noise, levels, levels.cut_price[order])
    price = _price_of_choosing(tally, levels, upper_of(order, cut), overall)
    found, running, step = [], mass[order].cumsum(), DISTINCT_CUTS * levels.total(mass)
    for _ in range(choices):
        # Half of the price is gain that was never there. Runs have too few choices to matter.
        luck = np.minimum(ratio(price, OPTIMISM * gains[cut]), 1) * ~levels.ordered
        found.append(Halves(upper_of(order, cut), gains[cut] - price, luck))
        gains[np.abs(running - running[cut][table]) <= step[table]] = -np.inf
        cut = _likeliest_cuts(gains, noise, levels, levels.cut_price[order])
    return found


def _likeliest_cuts(gains: Array, noise: Array, levels: Levels, cut_price: Array) -> Array:
    """The best cut of each table; along a sequence, a round one amid those that could be the best.

    Where shares change slowly, many cuts gain about as much, and noise decides which gains most.
    """
    table, best, is_allowed = levels.table, levels.first_largest(gains), np.isfinite(gains)
    top = np.where(is_allowed[best], gains[best], 0)[table]
    likelihood = np.exp(ratio(gains - top, CUT_DOUBT * noise[table])) * is_allowed
    chance = ratio(likelihood, levels.total(likelihood)[table])
    below = chance.cumsum() - chance
    below -= below[levels.starts][table]
    off_centre = np.maximum(np.abs(2 * below + chance - 1) - chance, 0)  # 1 at either end
    merit = np.where(likelihood > UNLIKELY_CUT, -cut_price - 2 * off_centre**2, -np.inf)
    return np.where(levels.ordered, levels.first_largest(merit), best)


def _main_axis(residuals: Array, mass: Array, levels: Levels) -> Array:
    """The direction in which each table's shares vary most: classes × tables."""
    offsets = ratio(residuals, mass)
    axis = offsets[:, levels.first_largest((offsets * residuals).sum(axis=0))]
    for _ in range(AXIS_ROUNDS * (len(axis) > 2)):
        axis = levels.total(residuals * (offsets * axis[:, levels.table]).sum(axis=0))
        axis = ratio(axis, np.abs(axis).max(axis=0))
    return axis


def _net_gains(sums: Array, levels: Levels, cut_price: Array, min_size: float) -> Array:
    """The gain of a cut after each level, from the levels' rows, mass, scatter and residuals."""
    table, totals = levels.table, levels.total(sums)
    below = sums.cumsum(axis=1) - (totals.cumsum(axis=1) - totals)[:, table]
    above = totals[:, table] - below
    allowed = (np.minimum(below[0], above[0]) >= max(min_size, 1)) & (below[1] * above[1] > 0)
    below, above = below[:, allowed], above[:, allowed]
    (_, mass, scatter), (_, other_mass, other_scatter) = below[:3], above[:3]
    distance = ((below[3:] / mass - above[3:] / other_mass) ** 2).sum(axis=0)
    noise = scatter / mass**2 + other_scatter / other_mass**2  # the distance that it would make
    gains = np.full(len(table), -np.inf)
    price = (OPTIMISM + cut_price[allowed]) * noise
    gains[allowed] = ward_cost(mass, other_mass, distance - price)
    return gains


def _price_of_choosing(tally: Tally, levels: Levels, upper: Array, overall: Array) -> Array:
    """How much each gain is flattered by having been the best of many.

    For sets it is Stein's estimate: a level adds to it as far as noise could have changed its side.
    For runs it grows with the logarithm of the cuts tried, as the largest of so many errors does.
    """
    table, mass = levels.table, tally.mass.sum(axis=0)
    sides = sum_by(2 * table + upper, tally.mass, 2 * len(levels.starts))
    shares = ratio(sides, sides.sum(axis=0))
    low, high = shares[:, ::2], shares[:, 1::2]
    gap = np.sqrt(((high - low) ** 2).sum(axis=0))
    axis = ratio(high - low, gap)[:, table]
    row_variance = (overall * (axis - (overall * axis).sum(axis=0)) ** 2).sum(axis=0)
    variance = row_variance * tally.squares.sum(axis=0)

    margin = ((tally.mass - mass * (low + high)[:, table] / 2) * axis).sum(axis=0)
    density = np.sqrt(variance / (2 * np.pi)) * np.exp(-ratio(margin**2, variance) / 2)
    choices = np.maximum(levels.total(1.0 * (mass > 0)) - 1, 1)
    of_sets = OPTIMISM * gap * levels.total(density) * (1 - 1 / choices)
    of_cuts = np.log(choices) * ratio(levels.total(variance), levels.total(mass))
    return np.where(levels.ordered, of_cuts, of_sets)
