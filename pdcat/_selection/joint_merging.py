"""Merge the pairs of joints into groups. Each way gives every pair a group, or UNSEEN."""

from __future__ import annotations

from bisect import bisect_right

import numpy as np

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN, Array, combine, translate
from pdcat._measures.association import gini_reliability
from pdcat._measures.scores import squared_error
from pdcat._measures.tables import Tables, ratio
from pdcat._merging.table import CountTable, sum_rows
from pdcat._merging.threshold import Linkage
from pdcat._merging.validated import fewest_groups
from pdcat._merging.ward import Forest
from pdcat._selection.joints import Joints
from pdcat._selection.rule import MOST_GROUPS

LEAVES = 64
TOLERANCE = 0.005  # the share of the held-out gain given up for fewer groups
REFINING_ROUNDS = 3
FAINT = 1e-6  # the mass that places a pair with no fitted rows in the tree


def apart(joints: Joints) -> Array:
    """Give every pair with fitted rows a group of its own."""
    groups = np.full(len(joints.owner), UNSEEN)
    for pairs in joints.each_owner():
        seen = joints.mass[pairs] > 0
        groups[pairs][seen] = np.arange(seen.sum())
    return groups


def by_ward(joints: Joints, shares: Array, most_groups: int) -> Array:
    """Cut Ward's tree where the held-out rows say, the same for all the chains of a candidate."""
    known = joints.level_is_known
    mass, held_out = (joints.mass + FAINT) * known, joints.held_out.mass * known
    forest = Forest.grow(shares, mass, joints.owner, max(LEAVES, 2 * most_groups))
    losses = np.maximum(forest.score_cuts(_error, shares * mass, held_out, most_groups), 0)
    losses = losses.reshape(len(losses), -1, joints.chains).sum(axis=2)
    prior = ratio(held_out.sum(axis=1), held_out.sum())
    # Near a perfect fit, a small difference between groups is much of what is left to predict.
    tolerances = TOLERANCE * ratio(losses.min(axis=0), losses[0])
    counts = [
        fewest_groups(loss[0] - loss, prior, tolerance)
        for loss, tolerance in zip(losses.T, tolerances, strict=True)
    ]
    groups = forest.groups(np.repeat(counts, joints.chains))
    for pairs in joints.each_owner():
        groups[pairs] = _refined(shares[:, pairs].T, joints.mass[pairs], groups[pairs])
    return np.where(known, groups, UNSEEN)


def _error(fitted: Array, held_out: Array) -> Array:
    """The squared error of each group's shares on its held-out rows."""
    return (held_out * squared_error(ratio(fitted, fitted.sum(axis=0)))).sum(axis=0)


def finely(joints: Joints, shares: Array, most_groups: int, *, levels_apart: bool) -> Array:
    """Keep as many groups as allowed, since later columns may need them.

    With `levels_apart`, the groups so far are merged before any of the new levels are.
    """
    groups = np.full(len(joints.owner), UNSEEN)
    for pairs in joints.each_owner():
        points, mass = shares[:, pairs], joints.mass[pairs]
        if levels_apart:
            points = np.vstack([points / 10_000, joints.level[pairs] / (joints.level.max() + 1)])
        if (seen := mass > 0).sum() > most_groups:
            owner, leaves = np.zeros(len(mass), np.intp), max(LEAVES, 2 * most_groups)
            forest = Forest.grow(points, mass + FAINT, owner, leaves)
            groups[pairs] = _refined(points.T, mass, forest.groups(most_groups))
        elif seen.any():
            groups[pairs] = np.where(seen, seen.cumsum() - 1, _nearest(points.T, points.T[seen]))
    return np.where(joints.level_is_known, groups, UNSEEN)


def _refined(points: Array, mass: Array, groups: Array) -> Array:
    """Move every point to the nearest centre, a few times; each group keeps some fitted rows."""
    if not mass.any():
        return groups
    points = np.ascontiguousarray(points)
    weighted = points * mass[:, None]
    for _ in range(REFINING_ROUNDS):
        sizes = np.bincount(groups, mass)
        centres = sum_rows(weighted, groups)[sizes > 0] / sizes[sizes > 0, None]
        groups = _nearest(points, centres)
    used = np.bincount(groups, mass, len(centres)) > 0
    if used.all():
        return groups
    return np.where(used[groups], (used.cumsum() - 1)[groups], _nearest(points, centres[used]))


def _nearest(points: Array, centres: Array) -> Array:
    from scipy.cluster.vq import vq

    return vq(points, centres, check_finite=False)[0]


def by_threshold(joints: Joints, books: list[AnyCodebook], threshold: float) -> Array:
    """The paper's way: merge each candidate, join it, and merge the joint."""
    groups = np.full(len(joints.owner), UNSEEN)
    for owner, pairs in enumerate(joints.each_owner()):
        book, counts = books[owner // joints.chains], joints.fitted.mass[:, pairs].T
        if not counts.any():
            continue
        merged = _cut(counts, joints.level[pairs], threshold, book, alone=True)
        if joints.group[pairs].any():
            joint = combine([joints.group[pairs], merged])[1]
            merged = _cut(counts, joint, threshold, book, alone=False)
        groups[pairs] = merged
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


def within_gini(joints: Joints, shares: Array, groups: Array, ceiling: float) -> Array:
    """Merge each joint's groups further, by Ward's tree, until E(Gini) is within the ceiling."""
    groups = groups.copy()
    for pairs in joints.each_owner():
        placed = groups[pairs] != UNSEEN
        if not placed.any():
            continue
        counts = sum_rows(joints.fitted.mass[:, pairs].T[placed], groups[pairs][placed])
        if _gini(counts) <= ceiling:
            continue
        sums = sum_rows((shares * joints.mass)[:, pairs].T[placed], groups[pairs][placed]).T
        groups[pairs] = translate(groups[pairs], _finest_within(ceiling, counts, sums))
    return groups


def _finest_within(ceiling: float, counts: Array, sums: Array) -> Array:
    """The finest cut of the groups' tree whose E(Gini) is within the ceiling."""
    mass = sums.sum(axis=0)
    forest = Forest.grow(sums / mass, mass, np.zeros(len(mass), np.intp), MOST_GROUPS)
    # Merging never raises E(Gini), so the cuts are in order.
    cuts = range(1, forest.leaves + 1)
    count = bisect_right(cuts, ceiling, key=lambda k: _gini(sum_rows(counts, forest.groups(k))))
    return np.unique(forest.groups(max(count, 1)), return_inverse=True)[1]


def _gini(counts: Array) -> float:
    return float(gini_reliability(Tables.of_array(counts[None]))[0])
