"""Trees: of segments as an outline, and of a table's columns as a dendrogram."""

from __future__ import annotations

import textwrap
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
from pdcat.plot._estimates import MEAN_COLUMNS, draw_means
from pdcat.plot._inputs import (
    check_columns,
    check_one_per_level,
    floats,
    literal,
    non_negative,
    noted,
    short_labels,
    short_name,
)
from pdcat.plot._rows import MOST_NAMED_ROWS, Rows, row_axes, stacked_centres
from pdcat.plot._shares import draw_shares

INDENT = 1.5  # ems from one depth of a tree to the next
OUTLINE = 0.55  # the conditions of a tree take at most this share of the Axes' first width
MOST_LINES = 3  # of a condition
SIMILARITIES = [0, 1, 0.5, 0.1, 0.25, 0.01, 0.75, 0.05]  # ticks, the most needed first
FAMILY_COLOURS = canvas.PALETTE[:5]  # the later ones are too near to grey


def tree(
    nodes: pd.DataFrame,
    shares: pd.DataFrame,
    *,
    title: str | None = None,
    ax: Axes | None = None,
    means: str | None = None,
) -> Axes:
    """Draw a tree of segments as an outline, with each node's class shares or mean, and its rows.

    A segment's rule is its own line and those that it hangs from. Segments are bold, and named on
    the right; the nodes above them are pale.

    Parameters
    ----------
    nodes : DataFrame
        A row for each node, the root first and parents before their children, with ``parent`` (its
        position, −1 for the root), ``condition`` (the text of the branch into the node), ``rows``
        and ``name`` (a leaf's segment, or else ``""``).
    shares : DataFrame
        Nodes by classes. The name of the columns names the target. Of two classes the second is
        drawn, and more are coloured and pooled as in :func:`rates`.
    title : str, optional
        Replaces the title.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    means : str, optional
        For an amount, what its means are, such as "mean price". `shares` then holds each node's
        ``mean``, ``low`` and ``high``.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> nodes = pd.DataFrame({"parent": [-1, 0, 0], "condition": ["", "age ≤ 30", "age > 30"]})
    >>> nodes = nodes.assign(rows=[150, 100, 50], name=["", "young", "old"])
    >>> ax = pdcat.plot.tree(nodes, pd.DataFrame({"no": [0.7, 0.9, 0.3], "yes": [0.3, 0.1, 0.7]}))
    >>> ax.get_title()
    '2 segments for the target'
    """
    check_columns("nodes", nodes, ["parent", "condition", "rows", "name"])
    check_columns("shares", shares, [] if means is None else MEAN_COLUMNS)
    parents, sizes = floats("nodes", nodes["parent"]), non_negative("nodes", nodes["rows"])
    if parents[0] != -1 or not all(0 <= up < node for node, up in enumerate(parents[1:], 1)):
        raise ValueError(
            "nodes must start with the root, and list each parent before its children."
        )
    check_one_per_level("shares", shares, len(nodes))
    values, parents = floats("shares", shares), parents.astype(int)
    paths: list[tuple[int, ...]] = [()]
    for node, parent in enumerate(parents[1:], 1):
        paths.append((*paths[parent], node))
    indents = INDENT * np.array([*map(len, paths)])
    is_leaf = ~np.isin(np.arange(len(nodes)), parents)
    conditions = ["all rows", *map(str, nodes["condition"].iloc[1:])]
    names = short_labels(nodes["name"][is_leaf], 24)

    wanted = min((indents + canvas.CHARACTER * np.array([*map(len, conditions)])).max() + 1, 54)
    lines = _condition_lines(conditions, wanted - indents)
    width = max(1.85 * wanted, wanted + 46) + canvas.label_width(names)
    ax = canvas.axes_for(ax, width, 11 + shares.shape[1] / 3 + 1.05 * max(_heights(lines).sum(), 6))
    # In Axes too small for it, the outline takes smaller type, and then fewer lines.
    width, height = canvas.room(ax) * [OUTLINE, 1]
    scale = np.clip(min(width / wanted, (height - 3) / _heights(lines).sum()), 0.6, 1)
    for most in range(MOST_LINES, 0, -1):
        lines = _condition_lines(conditions, min(wanted, width / scale) - indents, most)
        if scale * _heights(lines).sum() <= height:
            break
    heights, order = _heights(lines), sorted(range(len(nodes)), key=paths.__getitem__)
    centres = stacked_centres(heights, order)
    ax.set(ylim=(heights.sum(), 0), yticks=[])
    ax.spines[["left", "top", "right"]].set_visible(False)
    _draw_outline(ax, lines, indents, centres, parents, is_leaf, scale)
    canvas.set_ticks(canvas.outer_axis(ax, "right"), centres[is_leaf], names, gap=1)
    places = Rows(centres, np.where(is_leaf, 1.75, 1.35), np.array([0, heights.sum()]))
    if means is None:
        classes = shares.columns
        xlabel, legend = draw_shares(ax, places, values, values[0], classes, sizes, ~is_leaf)
    else:
        xlabel, values = f"{means}, with 95% interval", floats("shares", shares[MEAN_COLUMNS])
        legend = draw_means(ax, places, values, values[0, 0], sizes, ~is_leaf)
    if title is None:
        target = short_name(shares.columns.name, "the target")
        title = f"{counted(int(is_leaf.sum()), 'segment')} for {target}"
    return canvas.finish(ax, str(title), xlabel, "", legend)


def _condition_lines(
    conditions: list[str], ems: np.ndarray, most: int = MOST_LINES
) -> list[list[str]]:
    """Break each condition into lines. One that is still too long keeps its end, the threshold."""
    lines = []
    for text, length in zip(conditions, np.maximum(ems / canvas.CHARACTER, 12), strict=True):
        own = textwrap.wrap(text, int(length), break_on_hyphens=False) or [""]
        if len(own) > most:
            rest, half = " ".join(own[most - 1 :]), int(length) // 2
            # A piece of a word or a number could be read as another level.
            start, end = rest[:half].rsplit(" ", 1)[0], rest[-half:].split(" ", 1)[-1]
            own[most - 1 :] = [f"{start} … {end}"]
        lines.append(own)
    return lines


def _heights(lines: list[list[str]]) -> np.ndarray:
    return canvas.LINE * np.array([*map(len, lines)]) + 0.55


def _draw_outline(
    ax: Axes,
    lines: list[list[str]],
    indents: np.ndarray,
    centres: np.ndarray,
    parents: np.ndarray,
    is_leaf: np.ndarray,
    scale: float,
) -> None:
    """Write the conditions left of the Axes, joined to their parents and led on to their bars."""
    margin, size = canvas.ems_from_edge(ax, 0, ax.transData), scale * canvas.font_size()
    texts = [
        ax.text(0, centre, literal("\n".join(own)), size=size, va="center", transform=margin)
        for own, centre in zip(lines, centres, strict=True)
    ]
    for text, leaf in zip(texts, is_leaf, strict=True):
        text.set(weight="bold" if leaf else "normal", usetex=False)
    em = canvas.font_size() * ax.figure.dpi / 72
    widths = np.array([text.get_window_extent().width for text in texts]) / em
    starts = scale * indents - (scale * indents + widths).max() - 1
    for text, start in zip(texts, starts, strict=True):
        text.set_x(start)
    stems, feet = starts + 0.4 * scale, centres + _heights(lines) / 2 - 0.2
    elbows = [
        [(stems[up], feet[up]), (stems[up], centre), (start - 0.25 * scale, centre)]
        for up, start, centre in zip(parents[1:], starts[1:], centres[1:], strict=True)
    ]
    leaders = [[(end, y), (0, y)] for end, y in np.c_[starts + widths + 0.4, centres][is_leaf]]
    style: dict = {"color": canvas.GREY, "transform": margin, "clip_on": False, "in_layout": False}
    ax.add_collection(LineCollection(elbows, linewidth=1, **style), autolim=False)
    ax.add_collection(LineCollection(leaders, linewidth=0.6, ls=":", **style), autolim=False)
    canvas.settle(ax)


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
    >>> import pdcat
    >>> linkage = [[0, 2, 0.2, 2], [1, 3, 0.95, 3]]
    >>> ax = pdcat.plot.dendrogram(linkage, ["city", "age", "zip"], threshold=0.5)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['age', 'city', 'zip']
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
    canvas.set_ticks(ax.xaxis, SIMILARITIES, [f"{tick:g}" for tick in SIMILARITIES], gap=3)
    colours, legend = [canvas.BLUE], []
    title = counted(count, "column")
    if clusters is not None and forks:
        families = pd.factorize(np.asarray(clusters))[0]
        colours = _family_colours(np.array(spans), families[leaves])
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


def _family_colours(spans: np.ndarray, families: np.ndarray) -> list:
    """Give neighbouring families different colours, and the forks between families grey."""
    first, last = np.cumsum(np.diff(families, prepend=-1) != 0)[spans.T]
    turn = pd.Series(first).where(first == last).rank(method="dense").fillna(0).to_numpy(int) - 1
    return [
        FAMILY_COLOURS[place % len(FAMILY_COLOURS)] if place >= 0 else (0.5, 0.5, 0.5, 0.55)
        for place in turn
    ]
