"""The Φ matrix of one feature, and the association matrix of a table."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from itertools import pairwise

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection, PolyCollection
from matplotlib.colors import Normalize, PowerNorm, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path
from numpy.typing import ArrayLike

from pdcat._errors import check_choice, check_number
from pdcat._levels.text import counted
from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import check_one_per_level
from pdcat.plot._heatmap import (
    block_means,
    draw_heatmap,
    heatmap_axes,
    mark_root_scale,
    similar_order,
    square_values,
)
from pdcat.plot._text import MEASURE_TITLES, decimals, feature_name, noted, short_name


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
    >>> import matplotlib.pyplot as plt
    >>> values = [[0, 0.25, 0.01], [0.25, 0, 0.16], [0.01, 0.16, 0]]
    >>> ax = phi(pd.DataFrame(values, list("abc"), list("abc")), groups=[0, 1, 0], threshold=0.02)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['a', 'c', 'b']
    >>> plt.close(ax.figure)
    """
    values = square_values(matrix)
    check_number("threshold", threshold)
    size, largest = len(values), np.nanmax(values, initial=0)
    order = np.arange(size) if ordered else similar_order(values)
    if groups is not None:
        check_one_per_level("groups", groups, size)
        codes = pd.factorize(pd.Series(list(groups), dtype=object), use_na_sentinel=False)[0]
        if not ordered:
            middles = np.bincount(codes[order], np.arange(size)) / np.bincount(codes)
            order = order[np.lexsort((codes[order], middles[codes[order]]))]

    levels = matrix.index[order]
    ax = heatmap_axes(ax, levels, levels)
    top = max(largest, 1.1 * min(threshold or 0, 1)) or 1
    bar, block = draw_heatmap(
        ax,
        values[np.ix_(order, order)],
        levels,
        levels,
        norm=PowerNorm(0.5, 0, top),
        scale="φ (smaller is more alike)",
        write="{:.2g}".format,
    )
    mark_root_scale(bar, top, threshold)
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
    >>> import matplotlib.pyplot as plt
    >>> names = ["city", "country"]
    >>> ax = association(pd.DataFrame([[1, 1], [0.3, 1]], names, names))
    >>> ax.get_ylabel(), ax.get_xlabel()
    ('feature (predicts)', 'target (is predicted)')
    >>> plt.close(ax.figure)
    """
    values = square_values(matrix)
    check_choice("measure", measure, MEASURE_TITLES)
    doubtful = _flags("few_rows", few_rows, values.shape)
    gaps = _flags("from_gaps", from_gaps, values.shape)
    names, is_noted = noted(matrix.index, notes)
    doubtful |= is_noted | is_noted[:, None]
    distances = _redundancy_distances(np.where(doubtful, np.nan, values), measure)
    order = similar_order(distances)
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
    bar, block = draw_heatmap(
        ax,
        shown,
        names,
        names,
        norm=PowerNorm(0.5, 0, top) if rooted else Normalize(0, top),
        scale=scale,
        write=f"{{:.{max(2, decimals(top) - 1)}f}}".format,
        cmap="mako" if measure == "gini_reliability" else "mako_r",
    )
    if rooted:
        mark_root_scale(bar, top)
    legend = [_hatch(ax, doubtful, block)] if doubtful.any() else []
    gaps = gaps[np.ix_(order, order)] & ~doubtful & ~np.isnan(shown)
    if gaps.any() and block == 1:
        legend.append(_mark_corners(ax, gaps))
    if measure in ("mutual_info", "cramers_v"):
        return canvas.finish(ax, f"{title} (symmetric)", "", "", legend)
    return canvas.finish(ax, title, "target (is predicted)", "feature (predicts)", legend)


def _flags(name: str, cells: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray:
    flags = np.zeros(shape, bool) if cells is None else np.array(cells, bool)
    if flags.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}; got {flags.shape}.")
    return flags


def _mark_corners(ax: Axes, cells: np.ndarray) -> canvas.Entry:
    side = np.clip(len(cells) / 45, 0.25, 0.5)  # of a cell; a small one needs more to show
    corners = np.argwhere(cells)[:, None, ::-1] + side * np.array([[0, 0], [1, 0], [0, 1]])
    ax.add_collection(PolyCollection(list(corners), fc=canvas.ORANGE, lw=0), autolim=False)
    mark = Line2D([], [], color=canvas.ORANGE, linestyle="", marker=[(-1, 1), (1, 1), (-1, -1)])
    return mark, "mostly from the feature's gaps"


def _hatch(ax: Axes, cells: np.ndarray, block: int) -> canvas.Entry:
    """Veil each run of cells along a row."""
    blocks = block_means(cells, block) > 0.5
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
