"""Heatmaps of any size: the Φ matrix of one feature, and the association matrix of a table."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection, PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize, PowerNorm, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from pdcat._errors import check_choice, check_number
from pdcat._levels.text import counted, level_text
from pdcat.plot import _canvas as canvas
from pdcat.plot._inputs import (
    MEASURE_TITLES,
    check_one_per_level,
    check_shape,
    check_type,
    decimals,
    feature_name,
    floats,
    level_sizes,
    noted,
    short_group,
    short_name,
)

MOST_DRAWN_CELLS = 400  # along a side; finer cells would be smaller than a pixel
MOST_SIDE = 4_000  # rows and columns; beyond this, ordering them takes gigabytes
MOST_NAMED_CELLS = 200  # a new figure grows, and its type shrinks, to name this many rows
MOST_NUMBERED = 20


def phi(
    matrix: pd.DataFrame,
    *,
    groups: Collection[Hashable] | None = None,
    threshold: float | None = None,
    ordered: bool = False,
    target: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw Φ as a heatmap, in which pale blocks are levels that predict the target alike.

    Colour follows the square root of φ, so that the small values that decide a merge stand apart.
    Beyond 400 levels, each cell is the mean of a block of neighbours. More than 4,000 are refused.

    Parameters
    ----------
    matrix : DataFrame
        φ for each pair of levels. The name of the index names the feature.
    groups : list-like, optional
        The group of each row, by position. Groups are kept together and outlined.
    threshold : float, optional
        A value of φ to mark on the colour bar.
    ordered : bool, default False
        Keep the order given, rather than putting similar levels side by side.
    target : label, optional
        The target's name, for the title.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> values = [[0, 0.25, 0.01], [0.25, 0, 0.16], [0.01, 0.16, 0]]
    >>> distances = pd.DataFrame(values, list("abc"), list("abc"))
    >>> ax = pdcat.plot.phi(distances, groups=[0, 1, 0], threshold=0.02)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['a', 'c', 'b']
    """
    values = _square_values(matrix)
    check_number("threshold", threshold)
    size, largest = len(values), np.nanmax(values, initial=0)
    order = np.arange(size) if ordered else _similar_order(values)
    if groups is not None:
        check_one_per_level("groups", groups, size)
        codes = pd.factorize(pd.Series(list(groups), dtype=object), use_na_sentinel=False)[0]
        if not ordered:
            middles = np.bincount(codes[order], np.arange(size)) / np.bincount(codes)
            order = order[np.lexsort((codes[order], middles[codes[order]]))]

    levels = matrix.index[order]
    ax = heatmap_axes(ax, levels, levels)
    top = max(largest, 1.1 * min(threshold or 0, 1)) or 1
    shown, scale = values[np.ix_(order, order)], "φ (smaller is more alike)"
    block = draw_heatmap(ax, shown, levels, levels, top, scale, form=".2g", threshold=threshold)
    feature = feature_name(matrix.index)
    title = f"Φ of {feature} for {short_name(target, 'the target')}\n{counted(size, 'level')}"
    if groups is not None:
        _outline(ax, codes[order], block)
        title += f" in {counted(codes.max() + 1, 'outlined group')}"
    return canvas.finish(ax, title, feature, feature)


def association(
    matrix: pd.DataFrame,
    *,
    measure: str = "tau",
    ax: Axes | None = None,
    few_rows: ArrayLike | None = None,
    notes: Mapping[Hashable, str] | None = None,
    from_gaps: ArrayLike | None = None,
) -> Axes:
    """Draw how well each column predicts each other one, with redundant columns side by side.

    Darker is stronger, or for ``"gini_reliability"`` more reliable. The diagonal and undefined
    values are grey. A new figure names every column up to 200. More than 4,000 are refused.

    Parameters
    ----------
    matrix : DataFrame
        The measure, with features down and the same columns across as targets.
    measure : {"tau", "lam", "gini_reliability", "uc", "theils_u", "mutual_info", "cramers_v"}
        Which measure `matrix` holds.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    few_rows : array-like of bool, optional
        The cells that rest on few rows, shaped like `matrix`. They are hatched, and bear on neither
        the order nor the colour scale.
    notes : dict, optional
        A word for each column that cannot be taken at face value, such as ``"identifier"``. These
        columns come last, with the word beside their name and their cells hatched.
    from_gaps : array-like of bool, optional
        The cells that owe most of their value to the feature's gaps. Each has a corner marked.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> names = ["city", "country"]
    >>> ax = pdcat.plot.association(pd.DataFrame([[1, 1], [0.3, 1]], names, names))
    >>> ax.get_ylabel(), ax.get_xlabel()
    ('feature (predicts)', 'target (is predicted)')
    """
    values = _square_values(matrix)
    check_choice("measure", measure, MEASURE_TITLES)
    doubtful = _flags("few_rows", few_rows, values.shape)
    gaps = _flags("from_gaps", from_gaps, values.shape)
    names, is_noted = noted(matrix.index, notes)
    doubtful |= is_noted | is_noted[:, None]
    distances = _redundancy_distances(np.where(doubtful, np.nan, values), measure)
    order = _similar_order(distances)
    if distances.sum(axis=1)[order].argmin() > len(order) / 2:  # the closest family goes on top
        order = order[::-1]
    order = order[np.argsort(is_noted[order], kind="stable")]
    shown, names = values[np.ix_(order, order)], [names[column] for column in order]
    np.fill_diagonal(shown, np.nan)  # it says nothing, and would take up the colour scale
    # A note explains an undefined cell too, so that one is hatched rather than grey.
    doubtful = doubtful[np.ix_(order, order)] & (~np.isnan(shown) | is_noted[order])
    np.fill_diagonal(doubtful, False)

    ax = heatmap_axes(ax, names, names)
    top = np.nanmax(shown[~doubtful], initial=0) or np.nanmax(shown, initial=0) or 1
    # Most measures grow like a squared correlation, so a plain scale would show only twins.
    rooted = measure not in ("cramers_v", "gini_reliability")
    title, scale = MEASURE_TITLES[measure]
    cmap = "mako" if measure == "gini_reliability" else "mako_r"
    block = draw_heatmap(ax, shown, names, names, top, scale, rooted=rooted, cmap=cmap)
    legend = [_hatch(ax, doubtful, block)] if doubtful.any() else []
    gaps = gaps[np.ix_(order, order)] & ~doubtful & ~np.isnan(shown)
    if gaps.any() and block == 1:
        legend.append(_mark_corners(ax, gaps))
    if measure in ("mutual_info", "cramers_v"):
        return canvas.finish(ax, f"{title} (symmetric)", "", "", legend)
    return canvas.finish(ax, title, "target (is predicted)", "feature (predicts)", legend)


def class_effects(
    effects: pd.DataFrame,
    *,
    rows: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the effects of a column's groups on many classes, on a diverging scale.

    Parameters
    ----------
    effects : DataFrame
        Groups by classes. The index and the columns are named after the feature and the target.
    rows : array-like, optional
        The number of rows in each group.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> effects = pd.DataFrame({"bus": [1, -1], "car": [-1, 1], "bike": 0}, ["town", "farm"])
    >>> ax = pdcat.plot.class_effects(effects)
    """
    check_type("effects", effects, pd.DataFrame)
    values, groups = floats("effects", effects), list(effects.index)
    if rows is not None:
        sizes = level_sizes("rows", rows, values)
        groups = [f"{short_group(g, 36, 1)} ({n:,.0f})" for g, n in zip(groups, sizes, strict=True)]
    ax, top = heatmap_axes(ax, groups, effects.columns), np.nanmax(np.abs(values), initial=0) or 1
    style: dict = {"rooted": False, "form": "+.1f" if top >= 1 else "+.2f", "cmap": "vlag"}
    shown = values.round(1 if top >= 1 else 2) + 0.0  # never -0
    draw_heatmap(
        ax, shown, groups, effects.columns, top, "effect on the log-odds", bottom=-top, **style
    )
    title = f"Effects of {feature_name(effects.index)}, given the other columns"
    ylabel = "" if rows is None else "group (rows)"
    return canvas.finish(ax, title, feature_name(effects.columns, "class"), ylabel, [])


def _flags(name: str, cells: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray:
    flags = np.zeros(shape, bool) if cells is None else np.array(cells, bool)
    check_shape(name, flags, shape)
    return flags


def _mark_corners(ax: Axes, cells: np.ndarray) -> canvas.Entry:
    side = np.clip(len(cells) / 45, 0.25, 0.5)  # of a cell; a small one needs more to show
    corners = np.argwhere(cells)[:, None, ::-1] + side * np.array([[0, 0], [1, 0], [0, 1]])
    ax.add_collection(PolyCollection(list(corners), fc=canvas.ORANGE, lw=0), autolim=False)
    mark = Line2D([], [], color=canvas.ORANGE, linestyle="", marker=[(-1, 1), (1, 1), (-1, -1)])
    return mark, "mostly from the feature's gaps"


def _hatch(ax: Axes, cells: np.ndarray, block: int) -> canvas.Entry:
    """Veil each run of cells along a row."""
    blocks = _block_means(cells, block) > 0.5
    rows, edges = np.nonzero(np.diff(blocks, axis=1, prepend=False, append=False))
    runs = canvas.corners(rows[::2], rows[::2] + 1, edges[::2], edges[1::2])
    veil = to_rgba(mpl.rcParams["axes.facecolor"], 0.8)
    style: dict = {"fc": veil, "ec": to_rgba(canvas.GREY, 0.55), "hatch": "////", "lw": 0}
    # Hatching is slow for each path, so all the runs make one.
    ax.add_artist(PathPatch(Path.make_compound_path_from_polys(runs), in_layout=False, **style))
    for text in ax.texts:
        if cells[int(text.get_position()[1]), int(text.get_position()[0])]:
            text.set(color=canvas.ink(), alpha=0.7)
    return Patch(**style), "few rows per level, or a noted column: may be chance"


def _redundancy_distances(values: np.ndarray, measure: str) -> np.ndarray:
    """Give 0 to columns that determine each other and 1 to unrelated ones."""
    strength = values
    if measure in ("mutual_info", "gini_reliability"):
        # These grow with the feature's own spread, which the largest in its row stands for.
        spread = np.nanmax(values, axis=1, keepdims=True, initial=0)
        strength = values / np.where(spread > 0, spread, np.nan)
    if measure == "gini_reliability":
        strength = 1 - strength
    strength = np.nan_to_num(strength).clip(0, 1)
    distances = 1 - (strength + strength.T) / 2
    np.fill_diagonal(distances, 0)
    return distances


def _outline(ax: Axes, codes: np.ndarray, block: int) -> None:
    """Box each run of one group, and where the last run meets the rest of its group."""
    edges = np.flatnonzero(np.r_[True, codes[1:] != codes[:-1], True])
    *runs, last = pairwise(edges)
    pairs = [(run, run) for run in (*runs, last)]
    for run in runs:
        if codes[run[0]] == codes[-1]:
            pairs += [(run, last), (last, run)]
    boxes = [
        Rectangle((left, top), right - left, bottom - top)
        for (left, right), (top, bottom) in np.array(pairs) / block
    ]
    width = 2 if len(runs) < 40 else 1
    ax.add_collection(PatchCollection(boxes, fc="none", ec=canvas.RED, lw=width, clip_on=False))


def check_side(name: str, count: int, advice: str) -> None:
    """Refuse a heatmap too large to order, before anything is computed for it."""
    if count > MOST_SIDE:
        raise ValueError(
            f"{name} would give a heatmap of {count:,} rows; the limit is {MOST_SIDE:,}. {advice}."
        )


def _square_values(matrix: pd.DataFrame) -> np.ndarray:
    """Read a matrix whose rows and columns are the same things."""
    check_type("matrix", matrix, pd.DataFrame)
    check_side("matrix", len(matrix), "Draw a part of it")
    values = floats("matrix", matrix)
    if list(map(level_text, matrix.index)) != list(map(level_text, matrix.columns)):
        raise ValueError(
            "matrix must be square, with the same labels in the same order down and across; "
            f"got {len(matrix.index)} rows and {len(matrix.columns)} columns that differ."
        )
    return values


def _similar_order(distances: np.ndarray) -> np.ndarray:
    """Order the rows so that each cluster is together and the whole runs between two extremes."""
    if len(distances) < 3:
        return np.arange(len(distances))
    if (unknown := np.isnan(distances)).any():
        distances = np.where(unknown, np.nanmax(distances, initial=0), distances)
    # Turning each branch along one line is far cheaper than optimal leaf ordering.
    first, last = np.unravel_index(distances.argmax(), distances.shape)
    along = distances[first] - distances[last]
    clusters = {row: np.array([row]) for row in range(len(distances))}
    tree = linkage(squareform(distances, checks=False), "average")
    for joined, pair in enumerate(tree[:, :2].astype(int), len(distances)):
        branches = sorted(map(clusters.pop, pair), key=lambda rows: along[rows].mean())
        clusters[joined] = np.concatenate(branches)
    return clusters.popitem()[1]


def heatmap_axes(ax: Axes | None, down: Sequence[Any], across: Sequence[Any]) -> Axes:
    """Return the caller's Axes, or new ones with room for a row and a column per label."""
    counts = np.array([len(across), len(down)])
    scale = np.clip(70 / counts.max(), canvas.SMALLEST_TYPE, 1)
    sides = np.clip(counts * [3.8, 3.0], 26, [70, 56] if counts.max() <= MOST_NUMBERED else 52)
    if counts.max() <= MOST_NAMED_CELLS:
        sides = np.maximum(sides, canvas.LINE * scale * counts)
    width, height = sides + scale * np.array([*map(canvas.label_width, (down, across))])
    return canvas.axes_for(ax, width + 13, height + 9)


def draw_heatmap(
    ax: Axes,
    values: np.ndarray,
    down: Sequence[Any],
    across: Sequence[Any],
    top: float,
    scale: str,
    *,
    rooted: bool = True,
    threshold: float | None = None,
    form: str | None = None,
    cmap: str = "mako_r",
    bottom: float = 0,
) -> int:
    """Draw and name the cells, and return how many rows each one averages.

    Colour runs from `bottom` to `top`, by the square root if `rooted`. Numbers have the format
    `form`, or else two decimals, and more if `top` needs them for two digits.
    """
    form = form or f".{max(2, decimals(top) - 1)}f"
    size = max(values.shape)
    block = math.ceil(size / MOST_DRAWN_CELLS)
    mesh = ax.pcolormesh(
        _block_means(values, block),
        cmap=sns.color_palette(cmap, as_cmap=True).with_extremes(bad=to_rgba(canvas.GREY, 0.3)),
        norm=PowerNorm(0.5, 0, top) if rooted else Normalize(bottom, top),
        rasterized=size > 50,
    )
    ax.set(xlim=(0, len(across) / block), ylim=(len(down) / block, 0), frame_on=False)
    ax.grid(False)
    texts = [
        ax.text(
            column + 0.5,
            row + 0.5,
            format(values[row, column], form),
            color=canvas.ink_on(mesh.to_rgba(values[row, column])),
            ha="center",
            va="center",
        )
        for row, column in (np.argwhere(~np.isnan(values)) if size <= MOST_NUMBERED else ())
    ]
    ax.add_artist(canvas.NumberFitter(ax, 1, 1, texts))
    bar = canvas.add_colour_bar(ax, mesh, scale)

    width, height = canvas.room(ax)
    rows, columns = ((np.arange(count) + 0.5) / block for count in values.shape)
    canvas.name_rows(ax.yaxis, rows, down, width)
    canvas.settle(ax)
    canvas.name_columns(
        ax.xaxis, columns, across, canvas.room(ax)[0] / len(across), height, slant=90
    )
    if rooted:
        _mark_root_scale(bar, top, threshold)
    return block


def _mark_root_scale(bar: Colorbar, top: float, threshold: float | None) -> None:
    """Spread round ticks along a square-root scale, giving way to the threshold."""
    ticks = list(MaxNLocator(4, steps=[1, 2, 5]).tick_values(0, top))
    labels = {tick: f"{tick:g}" for tick in (*ticks, ticks[1] / 10, ticks[1] / 2)}
    if threshold is not None:
        place = min(threshold, top)
        bar.ax.axhline(place, color=canvas.RED, linewidth=2.5, clip_on=False)
        labels.pop(place, None)
        labels = {place: f"{threshold:g}\nthreshold", **labels}
    canvas.set_ticks(bar.ax.yaxis, list(labels), list(labels.values()), gap=2)


def _block_means(values: np.ndarray, block: int) -> np.ndarray:
    """Average a square matrix over blocks of so many rows and columns."""
    if block == 1:
        return values
    starts = np.arange(0, len(values), block)
    strips = np.split(values, starts[1:])  # one at a time, because the whole can take 800 MB
    totals = np.add.reduceat([np.nansum(strip, axis=0) for strip in strips], starts, axis=1)
    counts = np.add.reduceat([np.sum(~np.isnan(strip), axis=0) for strip in strips], starts, axis=1)
    return totals / np.where(counts > 0, counts, np.nan)
