"""The Φ matrix of one feature, and the association matrix of a table."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from pdcat._errors import check_choice, check_number
from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import check_one_per_level
from pdcat.plot._heatmap import draw_heatmap, heatmap_axes, similar_order, square_values
from pdcat.plot._labels import set_ticks
from pdcat.plot._text import counted, feature_name, short_name

# The title and the colour bar's label.
MEASURES = {
    "tau": ("Goodman-Kruskal τ", "τ (share of error removed)"),
    "lam": ("Goodman-Kruskal λ", "λ (share of error removed)"),
    "gini_reliability": ("Reliability, E(Gini(feature | target))", "smaller is more reliable"),
    "uc": ("Uncertainty coefficient", "I(feature; target) / H(feature)"),
    "theils_u": ("Theil's U", "I(feature; target) / H(target)"),
    "mutual_info": ("Mutual information (symmetric)", "bits"),
    "cramers_v": ("Cramér's V (symmetric)", "V"),
}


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
    Beyond 400 levels, each cell is the mean of a block of neighbours.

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

    ax = heatmap_axes(ax, matrix.index)
    top = max(largest, 1.1 * min(threshold or 0, 1)) or 1
    bar, block = draw_heatmap(
        ax,
        values[np.ix_(order, order)],
        matrix.index[order],
        cmap="mako_r",
        norm=PowerNorm(0.5, 0, top),
        digits=max(4 if size <= 12 else 3, 1 - int(np.floor(np.log10(largest or 1)))),
    )
    _mark_scale(bar, top, threshold)
    feature = feature_name(matrix.index)
    title = f"Φ of {feature} for {short_name(target, 'the target')}\n{counted(size, 'level')}"
    if groups is not None:
        _outline(ax, codes[order], block)
        title += f" in {counted(codes.max() + 1, 'outlined group')}"
    return canvas.finish(ax, title, feature, feature)


def association(matrix: pd.DataFrame, *, measure: str = "tau", ax: Axes | None = None) -> Axes:
    """Draw how well each column predicts each other one, with redundant columns side by side.

    Darker is stronger, or for ``"gini_reliability"`` more reliable. The diagonal and undefined
    values are grey.

    Parameters
    ----------
    matrix : DataFrame
        The measure, with features down and the same columns across as targets.
    measure : {"tau", "lam", "gini_reliability", "uc", "theils_u", "mutual_info", "cramers_v"}
        Which measure `matrix` holds.
    ax : Axes, optional
        Where to draw. By default, a new figure.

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
    check_choice("measure", measure, MEASURES)
    order = similar_order(_redundancy_distances(values, measure))
    shown = values[np.ix_(order, order)]
    np.fill_diagonal(shown, np.nan)  # it says nothing, and would take up the colour scale

    ax = heatmap_axes(ax, matrix.index)
    top = np.nanmax(shown, initial=0) or 1
    bar, _ = draw_heatmap(
        ax,
        shown,
        matrix.index[order],
        cmap="mako" if measure == "gini_reliability" else "mako_r",
        norm=Normalize(0, top),
        digits=2 if top >= 0.1 else 3,
    )
    title, scale = MEASURES[measure]
    bar.set_label(scale)
    return canvas.finish(ax, title, "target (is predicted)", "feature (predicts)")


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


def _mark_scale(bar: Colorbar, top: float, threshold: float | None) -> None:
    """Spread round ticks along the square-root scale, giving way to the threshold."""
    ticks = list(MaxNLocator(4, steps=[1, 2, 5]).tick_values(0, top))
    labels = {tick: f"{tick:g}" for tick in (*ticks, ticks[1] / 10, ticks[1] / 2)}
    if threshold is not None:
        place = min(threshold, top)
        bar.ax.axhline(place, color=canvas.RED, linewidth=2.5, clip_on=False)
        labels.pop(place, None)
        labels = {place: f"{threshold:g}\nthreshold", **labels}
    set_ticks(bar.ax.yaxis, list(labels), list(labels.values()), gap=2)
    bar.set_label("φ (smaller is more alike)")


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
