"""The (segment, level) pairs of each joint that a step tries, and their estimated shares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pdcat._levels.codes import Array, Link, compact, split
from pdcat._sources.source import Context
from pdcat._stats.criteria import LEAST_SHARE, Criterion
from pdcat._stats.families import Family
from pdcat._stats.shrinkage import PRIOR_ROWS, best_strength, shrink
from pdcat._stats.tables import ratio
from pdcat._stats.tally import Cells, Tally, sum_by

FITTING_ROUNDS = 3  # of iterative proportional fitting; later rounds change little
ORDERED_BLOCKS = 4  # an ordered level's effect is shrunk toward that of its quarter of the levels
LEAST_COUNT = 0.1  # no share falls below that of so many rows: no sample shows a class impossible


@dataclass(frozen=True, eq=False)
class Chain:
    """A merged variable with the shares that it predicts, fitted on all rows but one fold's."""

    context: Context
    shares: Array  # classes × groups
    kinds: Array  # of each group: only those with the same special values are of one kind

    def extended(self, variable: int, link: Link, shares: Array, kinds: Array) -> Chain:
        """The chain with one more step."""
        path = (*self.context.path, (variable, link))
        return Chain(replace(self.context, path=path), shares, kinds)


@dataclass(frozen=True, eq=False)
class JointLevels:
    """The observed (group, level) pairs of many joint variables, sorted, with the classes first.

    A joint is one candidate joined to one chain, and is numbered ``candidate * chains + chain``.
    """

    joint: Array
    group: Array
    level: Array
    fitted: Tally  # classes × pairs
    held_out: Tally
    before: Array  # the shares that the chain predicts for the pair's group
    chains: int
    family: Family

    @classmethod
    def of(
        cls, counted: Sequence[Cells], chains: Sequence[Chain], class_of: Array, family: Family
    ) -> JointLevels:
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
        shape = 2, len(chains[0].shares), len(level)
        sides = cells.tally.laid_out((side, class_of[code], pair), shape)
        starts = np.cumsum([0] + [c.shares.shape[1] for c in chains])
        before = np.hstack([c.shares for c in chains])[:, starts[joint % len(chains)] + group]
        return cls(joint, group, level, sides.at(0), sides.at(1), before, len(chains), family)

    @cached_property
    def candidate(self) -> Array:
        """The number of each pair's candidate."""
        return self.joint // self.chains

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
        """Each pair's shares, shrunk toward a log-linear model with no interaction.

        In that model they are the group's shares times the level's effect, normalised. `in_order`
        is (candidates,): the number of ordered levels of each, or 0. Returns (classes, pairs).
        """
        group, joint_of = self._within_joints(self.group)
        group_counts = sum_by(group, self.fitted.mass, len(joint_of))[:, group]
        centres = group_shares = shrink(group_counts, self.before, PRIOR_ROWS)
        length = in_order[self.candidate]
        if (is_long := length > ORDERED_BLOCKS).any():
            block = self.level * ORDERED_BLOCKS // np.maximum(length, 1) * is_long
            centres = self._with_effects(centres, *self._within_joints(block))
        centres = self._with_effects(centres, *self._levels)
        shares = self.family.shrink(self.fitted, centres, self.joint)
        # The groups were chosen on these rows, so their counted shares are optimistic. Taking only
        # the change from those keeps the chain's calibration, and a useless column changes nothing.
        shares = _normalised(self.before * shares / group_shares)
        rows = np.maximum(np.bincount(self.joint, self.mass), 1)[self.joint]
        floor = LEAST_COUNT * self._pseudo_count / rows
        return _normalised(np.maximum(shares, np.minimum(floor, self.before)))

    @cached_property
    def _pseudo_count(self) -> float:
        return self.family.pseudo_count(self.fitted)

    def _with_effects(self, start: Array, level: Array, joint: Array) -> Array:
        """Multiply (classes, pairs) shares by an effect for each level and class.

        Iterative proportional fitting (Deming and Stephan 1940) matches each level's counts, plus
        k prior rows with the overall shares. Leave-one-out chooses k for each joint. `level` is
        (pairs,), and `joint` is that of each level.
        """
        counts, squares = self.fitted.mass, self.fitted.squares
        sums = np.array([self.mass, squares.sum(axis=0), self.family.scatter(start, self.fitted)])
        size, square_sums, scatter = sum_by(level, sums, len(joint))
        residuals = sum_by(level, counts - self.mass * start, len(joint))
        strength = best_strength(size, square_sums, residuals, scatter, joint)
        strength *= ratio(square_sums, size, 1)
        observed = sum_by(level, counts, len(joint))
        totals = sum_by(joint, observed, int(joint[-1]) + 1)
        prior = _normalised(totals + self._pseudo_count / 2)[:, joint]  # Jeffreys' prior
        effect, centres = np.ones_like(observed), start
        for _ in range(FITTING_ROUNDS):
            expected = sum_by(level, centres * self.mass, len(joint))
            expected += strength * _normalised(prior * effect)
            effect *= (observed + strength * prior) / expected
            centres = _normalised(start * effect[:, level])
        return centres

    def gains(self, criterion: Criterion, shares: Array) -> Array:
        """The held-out loss that new shares save, for each candidate."""
        return np.bincount(
            self.candidate, criterion.saving(self.before, shares, self.held_out.mass)
        )

    def evidence(self, shares: Array) -> Array:
        """Their held-out log-likelihood ratio, allowing for weights and clusters."""
        return self.family.evidence(self.before, shares, self.held_out, self.candidate)


def _normalised(values: Array) -> Array:
    """Shares that add up to one, none of them so small that a product could reach zero."""
    return np.maximum(values / values.sum(axis=0), LEAST_SHARE)
