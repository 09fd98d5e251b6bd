"""The families of a table's columns, as a tree."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, is_valid_linkage, leaves_list

from pdcat._errors import check_number
from pdcat._levels.text import counted
from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import check_one_per_level
from pdcat.plot._labels import MOST_NAMED_ROWS, row_axes, set_ticks
from pdcat.plot._text import noted

SIMILARITIES = [0, 1, 0.5, 0.1, 0.25, 0.01, 0.75, 0.05]  # ticks, the most needed first
FAMILY_COLOURS = canvas.PALETTE[:5]  # the later ones are too near to grey


def dendrogram(
    linkage: ArrayLike,
    labels: Collection[Hashable],
    *,
    threshold: float | None = None,
    clusters: ArrayLike | None = None,
    notes: Mapping[Hashable, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw which columns repeat each other: a fork near their names joins two that are alike.

    The scale follows the square root of the similarity, so that loose families stand apart. Of more
    than 80 columns, the 80 that join a family first are drawn.

    Parameters
    ----------
    linkage : array
        SciPy's linkage matrix of the columns, on the distance 1 − similarity.
    labels : list-like
        The name of each column.
    threshold : float, optional
        The distance at which to cut the tree. It is marked, and each family has a colour.
    clusters : array-like, optional
        The family of each column, by position, for a tree that was cut in another way.
    notes : dict, optional
        A word to put beside some columns, such as ``"identifier"``.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> ax = dendrogram([[0, 2, 0.2, 2], [1, 3, 0.95, 3]], ["city", "age", "zip"], threshold=0.5)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['age', 'city', 'zip']
    >>> plt.close(ax.figure)
    """
    merges = np.array(linkage, dtype=float)
    if merges.size and not is_valid_linkage(merges):
        raise ValueError("linkage must be a matrix such as scipy.cluster.hierarchy.linkage gives.")
    merges = merges.reshape(-1, 4)
    count = len(merges) + 1
    check_one_per_level("labels", labels, count)
    check_number("threshold", threshold, most=1)
    if clusters is not None:
        check_one_per_level("clusters", clusters, count)
    elif threshold is not None and count > 1:
        clusters = fcluster(merges, threshold, "distance")
    pairs, (names, _) = merges[:, :2].astype(int), noted(labels, notes)
    first_joined = pairs[pairs < count][:MOST_NAMED_ROWS]
    leaves = leaves_list(merges) if len(merges) else np.array([0])
    leaves = leaves[np.isin(leaves, first_joined) | (count == 1)]

    # Each node's similarity and row. A fork with only one drawn branch passes that branch on.
    places = {leaf: (1.0, float(row)) for row, leaf in enumerate(leaves)}
    covered = {leaf: (row, row) for row, leaf in enumerate(leaves)}  # the first and last row
    forks, spans = [], []
    for node, (pair, distance) in enumerate(zip(pairs, merges[:, 2], strict=True), count):
        ends = [places.pop(child) for child in pair if child in places]
        if rows := [row for child in pair for row in covered.pop(child, ())]:
            covered[node] = min(rows), max(rows)
        if len(ends) == 2:
            spans.append(covered[node])
            similarity = max(0, 1 - distance)
            forks.append([ends[0], (similarity, ends[0][1]), (similarity, ends[1][1]), ends[1]])
            places[node] = similarity, (ends[0][1] + ends[1][1]) / 2
        elif ends:
            places[node] = ends[0]

    ax = row_axes(ax, [names[leaf] for leaf in leaves], 48, margin=9, row=1.35)
    ax.set_xscale("function", functions=(_root, np.square))
    ax.set_xlim(1, 0)
    set_ticks(ax.xaxis, SIMILARITIES, [f"{tick:g}" for tick in SIMILARITIES], gap=3)
    colours, legend = [canvas.BLUE], []
    title = counted(count, "column")
    if clusters is not None and forks:
        families = pd.factorize(np.asarray(clusters))[0]
        colours = _colours(np.array(spans), families[leaves])
        title += f" in {counted(families.max() + 1, 'cluster')}"
    if threshold is not None and forks:
        line = ax.axvline(1 - threshold, color=canvas.ink(), linestyle=":", linewidth=1)
        legend = [(line, f"threshold {threshold:.3g} (similarity {1 - threshold:.3g})")]
    ax.add_collection(LineCollection(forks, colors=colours, lw=1.4, clip_on=False), autolim=False)
    if len(leaves) < count:
        title += f": the {len(leaves)} with the closest relatives"
    return canvas.finish(ax, title, "similarity (1: the same; 0: unrelated)", "", legend)


def _root(similarity: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(similarity, 0))


def _colours(spans: np.ndarray, families: np.ndarray) -> list:
    """Give neighbouring families different colours, and the forks between families grey."""
    first, last = np.cumsum(np.diff(families, prepend=-1) != 0)[spans.T]
    turn = pd.Series(first).where(first == last).rank(method="dense").fillna(0).to_numpy(int) - 1
    return [
        FAMILY_COLOURS[place % len(FAMILY_COLOURS)] if place >= 0 else (0.5, 0.5, 0.5, 0.55)
        for place in turn
    ]
