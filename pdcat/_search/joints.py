"""The (segment, level) pairs of each joint that a step tries: their shares, and how they merge.

Each way to merge gives every pair a group, or UNSEEN.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN, Array, Link, combine, compact, split, translate
from pdcat._merging.constraints import absorb_small_groups
from pdcat._merging.count_table import CountTable, renumber, sum_rows
from pdcat._merging.engine import finest_within, gini_of
from pdcat._merging.runs import best_runs
from pdcat._merging.threshold import Linkage
from pdcat._merging.ward import WARD_LEAVES, Forest
from pdcat._search.problem import number_of_groups
from pdcat._sources.source import Context
from pdcat._stats.criteria import LEAST_SHARE, Criterion
from pdcat._stats.families import Family
from pdcat._stats.shrinkage import PRIOR_ROWS, best_strength, shrink
from pdcat._stats.tables import ratio
from pdcat._stats.tally import Cells, Tally, sum_by

FITTING_ROUNDS = 3  # of iterative proportional fitting; later rounds change little
ORDERED_BLOCKS = 4  # an ordered level's effect is shrunk toward that of its quarter of the levels
LEAST_COUNT = 0.1  # no share falls below that of so many rows: no sample shows a class impossible

TOLERANCE = 0.005  # of a step's gain, given up for fewer groups: each multiplies the next joint

MOST_KINDS = 8  # combinations of special values that stay apart through all the later steps
TINY_MASS = 1e-6  # places a pair with no fitted rows in the tree
TIE_BREAK = 10_000  # divides the shares, so that any two levels are farther apart than they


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


def all_apart(pairs: JointLevels) -> Array:
    """Give every pair with fitted rows a group of its own."""
    groups = np.full(len(pairs.joint), UNSEEN)
    for own in pairs.each_joint():
        seen = pairs.mass[own] > 0
        groups[own][seen] = np.arange(seen.sum())
    return groups


def cross_validated(pairs: JointLevels, shares: Array, most_groups: int) -> Array:
    """Cut each joint's Ward tree where held-out rows say, alike in all a candidate's chains."""
    family, known, joints = pairs.family, pairs.level_is_known, int(pairs.joint[-1]) + 1
    points, fitted = family.points(shares), shares * ((pairs.mass + TINY_MASS) * known)
    held_out = pairs.held_out.map(lambda values: values * known)

    def loss(fitted: Array, held_out: Array) -> Array:
        return family.criterion.error(ratio(fitted, fitted.sum(axis=0)), held_out)

    def by_candidate(values: Array) -> Array:
        return values.reshape(*values.shape[:-1], -1, pairs.chains).sum(axis=-1).T

    forest = Forest.grow(points, fitted.sum(axis=0), pairs.joint, _leaves(most_groups))
    losses = forest.score_cuts(loss, fitted, held_out.mass, most_groups)
    root, judged = sum_by(pairs.joint, fitted, joints), held_out.sum_by(pairs.joint, joints)
    deviance = family.deviance(ratio(root, root.sum(axis=0)), judged)
    scores = map(by_candidate, (losses[0] - losses, deviance, judged.mass.sum(axis=0)))
    counts = [number_of_groups(s, d, m, TOLERANCE) for s, d, m in zip(*scores, strict=True)]
    groups = forest.groups(np.repeat(counts, pairs.chains))
    for own in pairs.each_joint():
        groups[own] = _to_nearest_mean(points[:, own].T, pairs.mass[own], groups[own])
    return np.where(known, groups, UNSEEN)


def _leaves(most_groups: int) -> int:
    return max(WARD_LEAVES, 2 * most_groups)


def finely(pairs: JointLevels, shares: Array, most_groups: int, *, levels_apart: bool) -> Array:
    """Keep as many groups as allowed, since later columns may need them.

    With `levels_apart`, the groups so far are merged before any of the new levels are.
    """
    groups = np.full(len(pairs.joint), UNSEEN)
    for own in pairs.each_joint():
        points = pairs.family.points(shares[:, own])
        if levels_apart:
            points = np.vstack([points / TIE_BREAK, pairs.level[own] / (pairs.level.max() + 1)])
        groups[own] = finest_groups(points, pairs.mass[own], most_groups)
    return np.where(pairs.level_is_known, groups, UNSEEN)


def finest_groups(points: Array, mass: Array, most_groups: int) -> Array:
    """Keep the points that have rows apart, as far as allowed; the others join the nearest."""
    if (seen := mass > 0).sum() > most_groups:
        tree = np.zeros(len(mass), np.intp)
        forest = Forest.grow(points, mass + TINY_MASS, tree, _leaves(most_groups))
        return _to_nearest_mean(points.T, mass, forest.groups(most_groups))
    if not seen.any():
        return np.full(len(mass), UNSEEN)
    return np.where(seen, seen.cumsum() - 1, _nearest_centre(points.T, points.T[seen]))


def in_ranges(
    pairs: JointLevels,
    shares: Array,
    joints: Sequence[slice],
    codebook: AnyCodebook,
    most_groups: int,
    ceiling: float | None,
    *,
    validated: bool,
) -> Array:
    """The groups of a first column that has an order, in its joint with each chain: its runs.

    If `validated`, held-out rows choose how many; otherwise there are as many as allowed.
    """
    is_free = (pairs.mass > 0) & ~np.isin(pairs.level, codebook.special_codes)
    family, fits, losses, deviance, mass = pairs.family, [], np.zeros(most_groups), 0.0, 0.0
    for own in joints:
        if not len(free := own.start + np.flatnonzero(is_free[own])):
            continue
        counts, held_out = shares[:, free] * pairs.mass[free], pairs.held_out.at(np.s_[:, free])
        table = _table_of(Tally(mass=counts.T), codebook, pairs.level[free], family)
        sizes = range(1, min(len(free), most_groups) + 1)
        cuts = [runs for runs in best_runs(table, sizes) if runs is not None]
        if ceiling is not None:
            counted = pairs.fitted.mass[:, free].T
            cuts[1:] = takewhile(lambda runs: gini_of(sum_rows(counted, runs)) <= ceiling, cuts[1:])  # noqa: B023
        cuts += cuts[-1:] * (most_groups - len(cuts))
        # All the cuts are scored at once, with their runs numbered one after another.
        run = (np.array(cuts) + most_groups * np.arange(most_groups)[:, None]).ravel()
        fitted, judged = (
            sum_by(run, np.tile(v, most_groups), most_groups**2) for v in (counts, held_out.mass)
        )
        loss = family.criterion.error(ratio(fitted, fitted.sum(axis=0)), judged)
        losses += loss.reshape(most_groups, -1).sum(axis=1)
        deviance += family.deviance(table.prior[:, None], held_out).sum()
        mass += held_out.mass.sum()
        fits.append((free, cuts))
    count = most_groups
    if validated:
        count = number_of_groups(losses[0] - losses, deviance, mass, TOLERANCE)
    groups = np.where(pairs.mass > 0, most_groups + pairs.level, UNSEEN)  # special values
    for free, cuts in fits:
        groups[free] = cuts[count - 1]
    for own in joints:
        seen = own.start + np.flatnonzero(pairs.mass[own] > 0)
        groups[seen] = renumber(groups[seen])
    return groups[joints[0].start : joints[-1].stop]


def _table_of(tally: Tally, codebook: AnyCodebook, codes: Array, family: Family) -> CountTable:
    return CountTable.by_codebook(
        tally, codebook, codes, np.arange(tally.mass.shape[1]), True, family
    )


def by_threshold(pairs: JointLevels, codebooks: list[AnyCodebook], threshold: float) -> Array:
    """The paper's way: merge each candidate, join it, and merge the joint."""
    groups = np.full(len(pairs.joint), UNSEEN)
    for joint, own in enumerate(pairs.each_joint()):
        codebook, counts = codebooks[joint // pairs.chains], pairs.fitted.mass[:, own].T
        if not counts.any():
            continue
        merged = _cut(counts, pairs.level[own], threshold, codebook, alone=True)
        if pairs.group[own].any():
            both = combine([pairs.group[own], merged])[1]
            merged = _cut(counts, both, threshold, codebook, alone=False)
        groups[own] = merged
    return groups


def _cut(
    counts: Array, codes: Array, threshold: float, codebook: AnyCodebook, *, alone: bool
) -> Array:
    """Merge the variable that has these codes for the pairs: the candidate alone, or a joint."""
    sums = sum_rows(counts, codes)
    seen = np.flatnonzero(sums.any(axis=1))
    ordered, missing = alone and codebook.ordered, alone and seen[-1] == codebook.missing_code
    table = CountTable(
        Tally(mass=sums[seen]),
        codebook.name,
        seen,
        np.arange(sums.shape[1]),
        ordered,
        bool(missing),
    )
    lookup = np.full(len(sums), UNSEEN)
    lookup[seen] = Linkage.of(table).cut(threshold)
    return lookup[codes]


def within_gini(pairs: JointLevels, shares: Array, groups: Array, ceiling: float) -> Array:
    """Merge each joint's groups further, by Ward's tree, until E(Gini) is within the ceiling."""
    groups = groups.copy()
    for own in pairs.each_joint():
        placed = groups[own] != UNSEEN
        if not placed.any():
            continue
        counts = sum_rows(pairs.fitted.mass[:, own].T[placed], groups[own][placed])
        if gini_of(counts) <= ceiling:
            continue
        sums = sum_rows((shares * pairs.mass)[:, own].T[placed], groups[own][placed]).T
        groups[own] = translate(groups[own], finest_within(ceiling, counts, sums))
    return groups


def special_kinds(earlier: Array, levels: Array, codebook: AnyCodebook) -> Array:
    """Number the pairs of a joint by the special values that they hold, at this step or before.

    Their combinations could double with every step, so past `MOST_KINDS` only this step's count.
    """
    special = np.where(np.isin(levels, codebook.special_codes), levels + 1, 0)
    if not (special.any() or earlier.any()):
        return special
    kinds = combine([earlier, special])[1]
    return kinds if kinds.max() < MOST_KINDS else combine([special])[1]


def within_limits(
    pairs: JointLevels,
    shares: Array,
    own: slice,
    groups: Array,
    kinds: Array,
    min_size: int,
    ranges_of: AnyCodebook | None,
) -> Array:
    """Split one joint's groups by kind, then merge those under `min_size` within their kind.

    `own` is the joint's slice of the pairs. `groups`, the `special_kinds` and the result have an
    entry for each pair in it. If the groups are runs of a column's levels, `ranges_of` is that
    column, and only neighbours merge. A kind without fitted rows is UNSEEN.
    """
    result = np.full(len(groups), UNSEEN)
    for kind in np.unique(kinds):
        is_member = (kinds == kind) & (groups != UNSEEN)
        members = own.start + np.flatnonzero(is_member)  # among all the pairs
        if not pairs.mass[members].any():
            continue
        merged = _without_empty_groups(shares[:, members], pairs.mass[members], groups[is_member])
        if min_size:
            table = _table_of_pairs(pairs, shares, members, ranges_of)
            merged = absorb_small_groups(table, merged, min_size)
        first_free = result.max() + 1
        result[is_member] = first_free + renumber(merged)
    return result


def _without_empty_groups(shares: Array, mass: Array, groups: Array) -> Array:
    """Move the pairs of any group that has no fitted rows to the nearest group that has some."""
    groups = renumber(groups)
    sums = sum_by(groups, shares * mass, groups.max() + 1)  # (classes, groups)
    sizes = sums.sum(axis=0)
    has_rows = sizes > 0
    nearest = _nearest_centre(shares.T, (sums[:, has_rows] / sizes[has_rows]).T)
    return np.where(has_rows[groups], (has_rows.cumsum() - 1)[groups], nearest)


def _table_of_pairs(
    pairs: JointLevels, shares: Array, members: Array, ranges_of: AnyCodebook | None
) -> CountTable:
    """The table of some pairs at their estimated shares; ordered if they are a column's levels."""
    counts = shares[:, members] * pairs.mass[members]
    tally = Tally(mass=counts.T, rows=pairs.fitted.rows[:, members].T)
    if ranges_of is not None:
        return _table_of(tally, ranges_of, pairs.level[members], pairs.family)
    return CountTable(tally, None, members, np.arange(len(counts)), family=pairs.family)


def _to_nearest_mean(points: Array, mass: Array, groups: Array) -> Array:
    """One step of k-means on (pairs, classes) points. Each group that is left has fitted rows."""
    if not mass.any():
        return groups
    points = np.ascontiguousarray(points)
    sizes = np.bincount(groups, mass)
    centres = sum_rows(points * mass[:, None], groups)[sizes > 0] / sizes[sizes > 0, None]
    groups = _nearest_centre(points, centres)
    used = np.bincount(groups, mass, len(centres)) > 0
    if used.all():
        return groups
    return np.where(
        used[groups], (used.cumsum() - 1)[groups], _nearest_centre(points, centres[used])
    )


def _nearest_centre(points: Array, centres: Array) -> Array:
    """The number of the centre nearest to each point."""
    from scipy.cluster.vq import vq

    return vq(points, centres, check_finite=False)[0]
