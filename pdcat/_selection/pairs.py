"""The (segment, level) pairs of each joint that a step tries: their shares, and their groups.

Each way of merging gives every pair a group, or UNSEEN.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN, Array, Link, combine, compact, split, translate
from pdcat._merging.constraints import Limits
from pdcat._merging.engine import Items, _gini, finest_within, groups_that_hold
from pdcat._merging.settings import (
    FITTING_ROUNDS,
    JOINT_LEAVES,
    JOINT_TOLERANCE,
    LEAST_ROWS,
    LEVEL_STRETCHES,
)
from pdcat._merging.table import CountTable, sum_rows
from pdcat._merging.threshold import Linkage
from pdcat._merging.ward import Forest, nearest_centre, refine
from pdcat._sources.source import Cells, Context, Tally, sum_by
from pdcat._stats.criteria import BRIER, LEAST_SHARE, Criterion
from pdcat._stats.shrinkage import best_strength, residual_terms, shrink, shrink_to_fit
from pdcat._stats.tables import ratio

FAINT = 1e-6  # the mass that places a pair with no fitted rows in the tree
SHARES_SECOND = 10_000  # shrinks class shares until any two levels are farther apart than they


@dataclass(frozen=True, eq=False)
class Chain:
    """A merged variable with the shares that it predicts, fitted on all rows but one fold's."""

    context: Context
    shares: Array  # classes × groups

    def extended(self, variable: int, link: Link, shares: Array) -> Chain:
        """The chain with one more step."""
        return Chain(replace(self.context, path=(*self.context.path, (variable, link))), shares)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The observed (group, level) pairs of many joint variables, sorted, with the classes first.

    A pair's `joint` is numbered ``candidate * chains + chain``.
    """

    joint: Array
    group: Array
    level: Array
    fitted: Tally  # layers × classes × pairs
    held_out: Tally
    before: Array  # the shares that the chain predicts for the pair's group
    chains: int

    @classmethod
    def of(cls, counted: Sequence[Cells], chains: Sequence[Chain], class_of: Array) -> Pairs:
        """Lay out each chain's cells. `class_of` numbers the target's observed codes."""
        cells = Cells.concatenate(
            [replace(part, table=part.table * len(chains) + i) for i, part in enumerate(counted)]
        )
        chain = cells.table % len(chains)
        rest, code = split(cells.column, len(class_of))
        group, side = np.divmod(rest, np.array([c.context.sides for c in chains])[chain])
        numbers, joint_of, groups = cells.number_within_tables(group)
        pair, numbers, level = replace(cells, table=numbers).number_within_tables(cells.row)
        joint, group = joint_of[numbers], groups[numbers]
        layers = np.zeros((2, len(cells.layers), len(chains[0].shares), len(level)))
        layers[side, :, class_of[code], pair] = cells.layers.T
        starts = np.cumsum([0] + [c.shares.shape[1] for c in chains])
        before = np.hstack([c.shares for c in chains])[:, starts[joint % len(chains)] + group]
        return cls(joint, group, level, Tally(layers[0]), Tally(layers[1]), before, len(chains))

    @cached_property
    def mass(self) -> Array:
        """The fitted mass of each pair."""
        return self.fitted.mass.sum(axis=0)

    def each_joint(self) -> list[slice]:
        """The pairs of each joint."""
        bounds = np.searchsorted(self.joint, np.arange(self.joint[-1] + 2))
        return [slice(*bounds[i : i + 2]) for i in range(len(bounds) - 1)]

    def _within_joints(self, codes: Array) -> tuple[Array, Array]:
        """Number the distinct (joint, code) of the pairs; also return the joint of each."""
        width = int(codes.max()) + 1
        keys, numbers = compact(self.joint * width + codes, (int(self.joint[-1]) + 1) * width)
        return numbers, keys // width

    @cached_property
    def _levels(self) -> tuple[Array, Array]:
        return self._within_joints(self.level)

    @cached_property
    def level_is_known(self) -> Array:
        """Whether each pair's level has fitted rows, in any group."""
        level = self._levels[0]
        return np.bincount(level, self.mass)[level] > 0

    def observed_shares(self) -> Array:
        """Each pair's shares as counted."""
        return np.where(self.mass > 0, ratio(self.fitted.mass, self.mass), self.before)

    def estimated_shares(self, in_order: Array) -> Array:
        """Each pair's shares, shrunk toward its group's times its level's effect.

        `in_order` is the number of ordered levels of each candidate, or 0.
        """
        counts, squares = self.fitted.mass, self.fitted.squares
        group, joint_of = self._within_joints(self.group)
        group_shares = shrink(sum_by(group, counts, len(joint_of))[:, group], self.before, 1)
        centres, length = group_shares, in_order[self.joint // self.chains]
        if (length > LEVEL_STRETCHES).any():
            # Neighbours tend to be alike, so a level's effect starts from that of its stretch.
            stretch = (
                self.level * LEVEL_STRETCHES // np.maximum(length, 1) * (length > LEVEL_STRETCHES)
            )
            centres = self._with_effects(centres, *self._within_joints(stretch))
        centres = self._with_effects(centres, *self._levels)
        shares = shrink_to_fit(counts, squares, centres, self.joint)
        # The groups were chosen on these rows, so their counted shares flatter them. Taking only
        # the change from those keeps the chain's calibration, and a useless column changes nothing.
        shares = _normalised(self.before * shares / group_shares)
        # No number of rows shows that a class is impossible.
        floor = LEAST_ROWS / np.maximum(np.bincount(self.joint, self.mass), 1)[self.joint]
        return _normalised(np.maximum(shares, np.minimum(floor, self.before)))

    def _with_effects(self, start: Array, level: Array, joint: Array) -> Array:
        """Scale the pairs' shares by a shrunken factor for each level and class."""
        counts, squares = self.fitted.mass, self.fitted.squares
        residuals, scatter = residual_terms(counts, squares, start)
        sums = np.array([self.mass, squares.sum(axis=0), scatter])
        size, square_sums, scatter = sum_by(level, sums, len(joint))
        residuals = sum_by(level, residuals, len(joint))
        strength = best_strength(size, square_sums, residuals, scatter, joint)
        strength *= ratio(square_sums, size, 1)
        observed = sum_by(level, counts, len(joint))
        prior = _normalised(sum_by(joint, observed, int(joint[-1]) + 1) + 0.5)[:, joint]
        effect, centres = np.ones_like(observed), start
        for _ in range(FITTING_ROUNDS):  # proportional fitting, with `strength` rows of the prior
            expected = sum_by(level, centres * self.mass, len(joint))
            expected += strength * _normalised(prior * effect)
            effect *= (observed + strength * prior) / expected
            centres = _normalised(start * effect[:, level])
        return centres

    def gains(self, criterion: Criterion, shares: Array, *, as_evidence: bool = False) -> Array:
        """The held-out loss that new shares save, for each candidate.

        As evidence, the saving is discounted by the design effect of uneven weights.
        """
        saved = criterion.loss(self.before) - criterion.loss(shares)

        def total(values: Array) -> Array:
            return np.bincount(self.joint // self.chains, values.sum(axis=0))

        gains = total(self.held_out.mass * saved)
        if as_evidence and self.held_out.weighted:
            gains *= ratio(
                total(self.held_out.mass * saved**2), total(self.held_out.squares * saved**2)
            )
        return gains


def _normalised(values: Array) -> Array:
    """Shares that add up to one, none of them so small that a product could reach zero."""
    return np.maximum(values / values.sum(axis=0), LEAST_SHARE)


def apart(pairs: Pairs) -> Array:
    """Give every pair with fitted rows a group of its own."""
    groups = np.full(len(pairs.joint), UNSEEN)
    for own in pairs.each_joint():
        seen = pairs.mass[own] > 0
        groups[own][seen] = np.arange(seen.sum())
    return groups


def where_they_hold(pairs: Pairs, shares: Array, most_groups: int) -> Array:
    """Let held-out rows choose the groups, as many in all the chains of a candidate."""
    known = pairs.level_is_known
    fitted = shares * ((pairs.mass + FAINT) * known)
    items = Items(shares, fitted, pairs.held_out.mass * known, pairs.joint)
    leaves = max(JOINT_LEAVES, 2 * most_groups)
    groups, _ = groups_that_hold(
        items, BRIER, Limits(most_groups), leaves, JOINT_TOLERANCE, pairs.chains
    )
    for own in pairs.each_joint():
        groups[own] = refine(shares[:, own].T, pairs.mass[own], groups[own])
    return np.where(known, groups, UNSEEN)


def finely(pairs: Pairs, shares: Array, most_groups: int, *, levels_apart: bool) -> Array:
    """Keep as many groups as allowed, since later columns may need them.

    With `levels_apart`, the groups so far are merged before any of the new levels are.
    """
    groups = np.full(len(pairs.joint), UNSEEN)
    for own in pairs.each_joint():
        points, mass = shares[:, own], pairs.mass[own]
        if levels_apart:
            points = np.vstack([points / SHARES_SECOND, pairs.level[own] / (pairs.level.max() + 1)])
        if (seen := mass > 0).sum() > most_groups:
            tree, leaves = np.zeros(len(mass), np.intp), max(JOINT_LEAVES, 2 * most_groups)
            forest = Forest.grow(points, mass + FAINT, tree, leaves)
            groups[own] = refine(points.T, mass, forest.groups(most_groups))
        elif seen.any():
            groups[own] = np.where(
                seen, seen.cumsum() - 1, nearest_centre(points.T, points.T[seen])
            )
    return np.where(pairs.level_is_known, groups, UNSEEN)


def by_threshold(pairs: Pairs, books: list[AnyCodebook], threshold: float) -> Array:
    """The paper's way: merge each candidate, join it, and merge the joint."""
    groups = np.full(len(pairs.joint), UNSEEN)
    for joint, own in enumerate(pairs.each_joint()):
        book, counts = books[joint // pairs.chains], pairs.fitted.mass[:, own].T
        if not counts.any():
            continue
        merged = _cut(counts, pairs.level[own], threshold, book, alone=True)
        if pairs.group[own].any():
            both = combine([pairs.group[own], merged])[1]
            merged = _cut(counts, both, threshold, book, alone=False)
        groups[own] = merged
    return groups


def _cut(counts: Array, codes: Array, threshold: float, book: AnyCodebook, *, alone: bool) -> Array:
    """Merge the variable that has these codes for the pairs: the candidate alone, or a joint."""
    sums = sum_rows(counts, codes)
    seen = np.flatnonzero(sums.any(axis=1))
    ordered, missing = alone and book.ordered, alone and book.missing and seen[-1] == len(book) - 1
    table = CountTable(
        sums[seen][None], book.name, seen, np.arange(sums.shape[1]), ordered, bool(missing)
    )
    lookup = np.full(len(sums), UNSEEN)
    lookup[seen] = Linkage.of(table).cut(threshold)
    return lookup[codes]


def within_gini(pairs: Pairs, shares: Array, groups: Array, ceiling: float) -> Array:
    """Merge each joint's groups further, by Ward's tree, until E(Gini) is within the ceiling."""
    groups = groups.copy()
    for own in pairs.each_joint():
        placed = groups[own] != UNSEEN
        if not placed.any():
            continue
        counts = sum_rows(pairs.fitted.mass[:, own].T[placed], groups[own][placed])
        if _gini(counts) <= ceiling:
            continue
        sums = sum_rows((shares * pairs.mass)[:, own].T[placed], groups[own][placed]).T
        groups[own] = translate(groups[own], finest_within(ceiling, counts, sums))
    return groups
