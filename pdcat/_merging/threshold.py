"""The published rule: complete linkage on phi, cut at a threshold."""

from __future__ import annotations

import heapq
from abc import ABC, abstractmethod

import numpy as np

from pdcat._levels.codes import Array, blocks
from pdcat._merging.count_table import CountTable
from pdcat._stats.association import phi_points, squared_distances

MOST_PROFILES = 20_000


def _with_slack(threshold: float) -> float:
    """Keep a phi that equals the threshold on paper from being lost to rounding."""
    return threshold * (1 + 1e-9) + 1e-22


class Linkage(ABC):
    """A feature's levels, joined at ever larger values of phi."""

    heights: Array
    profile: Array  # of each level; levels with equal shares have one, and never part

    @staticmethod
    def of(table: CountTable) -> Linkage:
        """Build the tree over the distinct profiles of class shares."""
        points = phi_points(table.mass)
        rounded = np.round(points, 12)
        if table.ordered:
            starts = np.append(True, (rounded[1:] != rounded[:-1]).any(axis=1))
            starts[-1] |= table.missing
            first, profile = np.flatnonzero(starts), starts.cumsum() - 1
        else:
            # Sorted profiles break ties the same way whatever the levels are called.
            _, first, profile = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
        if len(first) > MOST_PROFILES:
            raise ValueError(
                f"{table.name!r} has {len(first):,} distinct profiles of class shares, and "
                f"merging by threshold takes up to {MOST_PROFILES:,}. Use merge() with no "
                "threshold, or with groups=: both take any number of levels."
            )
        if table.ordered and len(first) > 1:
            return _Neighbours(points[first], profile, table.missing)
        return _AnyPair(points[first], profile.ravel())

    @abstractmethod
    def cut(self, threshold: float) -> Array:
        """Each level's group: phi is within the threshold for every pair in a group."""


class _AnyPair(Linkage):
    def __init__(self, points: Array, profile: Array):
        from scipy.cluster.hierarchy import linkage

        self.profile, self.tree = profile, np.zeros((0, 4))
        if len(points) > 1:
            self.tree = linkage(_each_pair(points), "complete")
        self.heights = self.tree[:, 2]

    def cut(self, threshold: float) -> Array:
        from scipy.cluster.hierarchy import fcluster

        if not len(self.tree):
            return self.profile
        return fcluster(self.tree, _with_slack(threshold), "distance")[self.profile] - 1


class _Neighbours(Linkage):
    """Only neighbours join. The missing level joins the nearest group that can take it."""

    def __init__(self, points: Array, profile: Array, missing: bool):
        sequence = points[: len(points) - missing]
        self.profile, self.gaps = profile, _closing_heights(sequence)
        self.to_missing = squared_distances(points[-1:], sequence)[0] if missing else None
        self.heights = self.gaps
        if self.to_missing is not None:
            joins = [self.to_missing.min(), self.to_missing.max()]
            self.heights = np.append(self.gaps, joins)

    def cut(self, threshold: float) -> Array:
        starts = np.append(True, self.gaps > _with_slack(threshold))
        groups = starts.cumsum() - 1
        if self.to_missing is not None:
            farthest = np.maximum.reduceat(self.to_missing, np.flatnonzero(starts))
            fits = farthest.min() <= _with_slack(threshold)
            groups = np.append(groups, farthest.argmin() if fits else len(farthest))
        return groups[self.profile]


def _each_pair(points: Array) -> Array:
    """The phi of each pair, in the order of SciPy's `pdist`."""
    phi, end = np.empty(len(points) * (len(points) - 1) // 2), 0
    for rows in blocks(len(points), 256):
        for position, row in enumerate(squared_distances(points[rows], points[rows.start :]), 1):
            start, end = end, end + len(row) - position
            phi[start:end] = row[position:]
    return phi


def _closing_heights(points: Array) -> Array:
    """The phi at which each gap between neighbours closes. Each pair is measured once."""
    gaps = len(points) - 1
    height = (np.diff(points, axis=0) ** 2).sum(axis=1)
    before, after = np.arange(gaps) - 1, np.arange(gaps) + 1  # the nearest gaps still open
    queue = sorted(zip(height.tolist(), range(gaps), strict=True))
    is_open = np.ones(gaps, bool)
    while queue:
        value, gap = heapq.heappop(queue)
        if not is_open[gap] or value != height[gap]:
            continue
        is_open[gap] = False
        left, right = int(before[gap]), int(after[gap])
        if left >= 0:
            after[left] = right
            new = _farthest(points[before[left] + 1 : left + 1], points[gap + 1 : right + 1])
            height[left] = max(height[left], value, new)
            heapq.heappush(queue, (float(height[left]), left))
        if right < gaps:
            before[right] = left
            new = _farthest(points[left + 1 : gap + 1], points[right + 1 : after[right] + 1])
            height[right] = max(height[right], value, new)
            heapq.heappush(queue, (float(height[right]), right))
    return height


def _farthest(points: Array, others: Array) -> float:
    return max(squared_distances(points[rows], others).max() for rows in blocks(len(points), 256))
