"""The joints of merged variables with candidates, and the class shares of their cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pdcat._levels.codes import Array, Link, compact, split
from pdcat._measures.shrinkage import best_strength, residual_terms, shrink, shrink_to_fit
from pdcat._measures.tables import ratio
from pdcat._sources.cells import Cells, Tally, sum_by
from pdcat._sources.source import Context

STRETCHES = 4
FITTING_ROUNDS = 3
LEAST_ROWS = 0.1  # no share falls below that of this many rows in all


@dataclass(frozen=True, eq=False)
class Chain:
    """A merged variable with the shares that it predicts, fitted on all rows but one fold's."""

    context: Context
    shares: Array  # classes × groups

    def extended(self, variable: int, link: Link, shares: Array) -> Chain:
        """The chain with one more step."""
        return Chain(replace(self.context, path=(*self.context.path, (variable, link))), shares)


@dataclass(frozen=True, eq=False)
class Joints:
    """The observed (group, level) pairs of many joints, sorted, with the classes first.

    The owner of a pair is its joint: ``candidate * chains + chain``.
    """

    owner: Array
    group: Array
    level: Array
    fitted: Tally  # layers × classes × pairs
    held_out: Tally
    before: Array  # the shares that the chain predicts for the pair's group
    chains: int

    @classmethod
    def of(cls, counted: Sequence[Cells], chains: Sequence[Chain], class_of: Array) -> Joints:
        """Lay out each chain's cells. `class_of` numbers the target's observed codes."""
        cells = Cells.concatenate(
            [replace(part, table=part.table * len(chains) + i) for i, part in enumerate(counted)]
        )
        chain = cells.table % len(chains)
        rest, code = split(cells.column, len(class_of))
        group, side = np.divmod(rest, np.array([c.context.sides for c in chains])[chain])
        numbers, owners, groups = cells.number_within_tables(group)
        pair, numbers, level = replace(cells, table=numbers).number_within_tables(cells.row)
        owner, group = owners[numbers], groups[numbers]
        layers = np.zeros((2, len(cells.layers), len(chains[0].shares), len(level)))
        layers[side, :, class_of[code], pair] = cells.layers.T
        starts = np.cumsum([0] + [c.shares.shape[1] for c in chains])
        before = np.hstack([c.shares for c in chains])[:, starts[owner % len(chains)] + group]
        return cls(owner, group, level, Tally(layers[0]), Tally(layers[1]), before, len(chains))

    @cached_property
    def mass(self) -> Array:
        """The fitted mass of each pair."""
        return self.fitted.mass.sum(axis=0)

    def each_owner(self) -> list[slice]:
        """The pairs of each joint."""
        bounds = np.searchsorted(self.owner, np.arange(self.owner[-1] + 2))
        return [slice(*bounds[i : i + 2]) for i in range(len(bounds) - 1)]

    def _within_owners(self, codes: Array) -> tuple[Array, Array]:
        """Number the distinct (owner, code) of the pairs; also return the owner of each."""
        width = int(codes.max()) + 1
        keys, numbers = compact(self.owner * width + codes, (int(self.owner[-1]) + 1) * width)
        return numbers, keys // width

    @cached_property
    def _levels(self) -> tuple[Array, Array]:
        return self._within_owners(self.level)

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
        group, owners = self._within_owners(self.group)
        group_shares = shrink(sum_by(group, counts, len(owners))[:, group], self.before, 1)
        centres, length = group_shares, in_order[self.owner // self.chains]
        if (length > STRETCHES).any():
            # Neighbours tend to be alike, so a level's effect starts from that of its stretch.
            stretch = self.level * STRETCHES // np.maximum(length, 1) * (length > STRETCHES)
            centres = self._with_effects(centres, *self._within_owners(stretch))
        centres = self._with_effects(centres, *self._levels)
        shares = shrink_to_fit(counts, squares, centres, self.owner)
        # The groups were chosen on these rows, so their counted shares flatter them. Taking only
        # the change from those keeps the chain's calibration, and a useless column changes nothing.
        shares = _normalised(self.before * shares / group_shares)
        # No number of rows shows that a class is impossible.
        floor = LEAST_ROWS / np.maximum(np.bincount(self.owner, self.mass), 1)[self.owner]
        return _normalised(np.maximum(shares, np.minimum(floor, self.before)))

    def _with_effects(self, start: Array, level: Array, owner: Array) -> Array:
        """Scale the pairs' shares by a shrunken factor for each level and class."""
        counts, squares = self.fitted.mass, self.fitted.squares
        residuals, scatter = residual_terms(counts, squares, start)
        sums = np.array([self.mass, squares.sum(axis=0), scatter])
        size, square_sums, scatter = sum_by(level, sums, len(owner))
        residuals = sum_by(level, residuals, len(owner))
        strength = best_strength(size, square_sums, residuals, scatter, owner)
        strength *= ratio(square_sums, size, 1)
        observed = sum_by(level, counts, len(owner))
        prior = _normalised(sum_by(owner, observed, int(owner[-1]) + 1) + 0.5)[:, owner]
        effect, centres = np.ones_like(observed), start
        for _ in range(FITTING_ROUNDS):  # proportional fitting, with `strength` rows of the prior
            expected = sum_by(level, centres * self.mass, len(owner))
            expected += strength * _normalised(prior * effect)
            effect *= (observed + strength * prior) / expected
            centres = _normalised(start * effect[:, level])
        return centres

    def gains(
        self, loss: Callable[[Array], Array], shares: Array, *, as_evidence: bool = False
    ) -> Array:
        """The held-out loss that new shares save, for each candidate.

        As evidence, the saving is discounted by the design effect of uneven weights.
        """
        saved = loss(self.before) - loss(shares)

        def total(values: Array) -> Array:
            return np.bincount(self.owner // self.chains, values.sum(axis=0))

        gains = total(self.held_out.mass * saved)
        if as_evidence and len(self.held_out.layers) > 1:
            gains *= ratio(
                total(self.held_out.mass * saved**2), total(self.held_out.squares * saved**2)
            )
        return gains


def _normalised(values: Array) -> Array:
    """Shares that add up to one, none of them so small that a product could reach zero."""
    return np.maximum(values / values.sum(axis=0), 1e-12)
