"""The ways to merge the pairs of a joint. Each gives every pair a group, or UNSEEN."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN, Array, combine, translate
from pdcat._merging.constraints import absorb_small_groups
from pdcat._merging.engine import finest_within, gini_of
from pdcat._merging.runs import best_runs
from pdcat._merging.table import CountTable, renumber, sum_rows
from pdcat._merging.threshold import Linkage
from pdcat._merging.ward import WARD_LEAVES, Forest
from pdcat._search.forward.pairs import JointLevels
from pdcat._search.problem import number_of_groups
from pdcat._stats.families import Family
from pdcat._stats.tables import ratio
from pdcat._stats.tally import Tally, sum_by

TOLERANCE = 0.005  # of a step's gain, given up for fewer groups: each multiplies the next joint

MOST_KINDS = 8  # combinations of special values that stay apart through all the later steps
TINY_MASS = 1e-6  # places a pair with no fitted rows in the tree
TIE_BREAK = 10_000  # divides the shares, so that any two levels are farther apart than they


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
    book: AnyCodebook,
    most_groups: int,
    ceiling: float | None,
    *,
    validated: bool,
) -> Array:
    """The groups of a first column that has an order, in its joint with each chain: its runs.

    If `validated`, held-out rows choose how many; otherwise there are as many as allowed.
    """
    is_free = (pairs.mass > 0) & ~np.isin(pairs.level, book.apart)
    family, fits, losses, deviance, mass = pairs.family, [], np.zeros(most_groups), 0.0, 0.0
    for own in joints:
        if not len(free := own.start + np.flatnonzero(is_free[own])):
            continue
        counts, held_out = shares[:, free] * pairs.mass[free], pairs.held_out.at(np.s_[:, free])
        table = _table_of(Tally(mass=counts.T), book, pairs.level[free], family)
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


def _table_of(tally: Tally, book: AnyCodebook, codes: Array, family: Family) -> CountTable:
    return CountTable.by_book(tally, book, codes, np.arange(tally.mass.shape[1]), True, family)


def by_threshold(pairs: JointLevels, books: list[AnyCodebook], threshold: float) -> Array:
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
    ordered, missing = alone and book.ordered, alone and seen[-1] == book.missing_code
    table = CountTable(
        Tally(mass=sums[seen]), book.name, seen, np.arange(sums.shape[1]), ordered, bool(missing)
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


def special_kinds(earlier: Array, levels: Array, book: AnyCodebook) -> Array:
    """Number the pairs of a joint by the special values that they hold, at this step or before.

    Their combinations could double with every step, so past `MOST_KINDS` only this step's count.
    """
    special = np.where(np.isin(levels, book.apart), levels + 1, 0)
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
    """Part one joint's groups by kind, then merge those under `min_size` within their kind."""
    result = np.full(len(groups), UNSEEN)
    for kind in np.unique(kinds):
        members = np.flatnonzero((kinds == kind) & (groups != UNSEEN))
        points, mass = shares[:, own][:, members], pairs.mass[own][members]
        if not mass.any():
            continue
        merged = renumber(groups[members])
        sums = sum_by(merged, points * mass, merged.max() + 1)
        has_rows = sums.sum(axis=0) > 0
        nearest = _nearest_centre(points.T, (sums[:, has_rows] / sums.sum(axis=0)[has_rows]).T)
        merged = np.where(has_rows[merged], (has_rows.cumsum() - 1)[merged], nearest)
        if min_size:
            counts, rows = (points * mass).T, pairs.fitted.rows[:, own][:, members].T
            tally, classes = Tally(mass=counts, rows=rows), np.arange(len(sums))
            table = CountTable(tally, None, members, classes, family=pairs.family)
            if ranges_of is not None:
                table = _table_of(tally, ranges_of, pairs.level[own][members], pairs.family)
            merged = absorb_small_groups(table, merged, min_size)
        result[members] = result.max() + 1 + renumber(merged)
    return result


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
