"""The distance phi between the levels of a feature."""

from __future__ import annotations

import numpy as np

from pdcat._levels.codes import Array

MOST_PHI_LEVELS = 10_000


def check_phi_size(levels: int, subject: str) -> None:
    """Refuse a matrix that would fill the memory."""
    if levels > MOST_PHI_LEVELS:
        raise ValueError(
            f"{subject} has {levels:,} levels, and the phi matrix takes up to "
            f"{MOST_PHI_LEVELS:,}. Use merge() with no threshold, or with groups=: "
            "neither builds the matrix."
        )


def phi_points(counts: Array) -> Array:
    """A point for each level, such that phi is the squared distance between points."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    return shares * np.sqrt(counts.sum(axis=0) / counts.sum())


def squared_distances(points: Array, others: Array) -> Array:
    """From every point to every other."""
    from scipy.spatial.distance import cdist

    return cdist(points, others, "sqeuclidean")


def phi(counts: Array) -> Array:
    """The matrix of phi over the rows of a table."""
    points = phi_points(counts)
    return squared_distances(points, points)
