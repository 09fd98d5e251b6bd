"""The class shares of each level, beside those of its group."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import check_one_per_level, check_type, floats
from pdcat.plot._text import counted, short_name

Z = 1.959964  # leaves 2.5% in each tail
MOST_CLASSES = 15
MOST_ROWS = 50  # a new figure grows to this many rows


def groups(
    counts: pd.DataFrame,
    groups: pd.Categorical,
    *,
    sizes: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the class shares of each level, with 95% Wilson intervals, against its group's.

    Each level has a row, each group a band and each class a column; a last column has the levels'
    sizes. Of two classes only the second is drawn. Beyond 15 classes, or fewer in narrow Axes, the
    rarest are pooled. Where not every level can be named, the largest are.

    Parameters
    ----------
    counts : DataFrame
        Levels by classes. The names of the index and the columns name the feature and the target.
    groups : Categorical
        The group of each level, by position. Groups are drawn in the order of the categories.
    sizes : array-like, optional
        The effective number of rows in each level, by position. By default, the sums of `counts`.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> counts = pd.DataFrame({"no": [90, 20, 45], "yes": [10, 30, 6]}, list("abc"))
    >>> ax = groups(counts, pd.Categorical(["a | c", "b", "a | c"]))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['a', 'c', 'b']
    >>> plt.close(ax.figure)
    """
    check_type("counts", counts, pd.DataFrame)
    table = _amounts("counts", counts)
    check_one_per_level("groups", groups, len(table))
    groups = pd.Categorical(groups).remove_unused_categories()
    if groups.isna().any():
        raise ValueError("groups must give every level a group; got a missing value.")
    rows = table.sum(axis=1)
    if sizes is not None:
        check_one_per_level("sizes", sizes, len(table))
        rows = _amounts("sizes", pd.Series(sizes))

    names = canvas.label_width(counts.index) + canvas.label_width(groups.categories)
    columns = min(table.shape[1], MOST_CLASSES)
    ax = canvas.axes_for(
        ax,
        8 + names + (44 if columns <= 2 else max(44, 5 * columns + 6)),
        12 + 1.5 * np.clip(len(table), 6, MOST_ROWS) + canvas.label_width(counts.columns) / 2,
    )
    width, height = canvas.room(ax)
    shown, classes = _shown_classes(table, counts.columns, min(MOST_CLASSES, int(width / 4.5)))
    centres, heights, edges = _stack(groups.codes, crowded=len(table) > MOST_ROWS)
    _name_rows(ax, counts.index, groups.categories, rows, centres, edges)

    totals = table.sum(axis=1, keepdims=True)
    shares = _ratio(shown, totals)
    pooled = pd.DataFrame(np.c_[shown, totals]).groupby(groups.codes).sum().to_numpy()
    group_shares = _ratio(pooled[:, :-1], pooled[:, -1:])
    low, high = _wilson(shares, rows[:, None])

    # The classes stand side by side on one scale, each shifted by a pitch.
    least = np.nanmin(low, initial=1) if len(classes) == 1 and totals.any() else 0
    span = max(np.nanmax(high, initial=0) - least, 1e-6)
    pitch, margin = 1.12 * span, 0.06 * span
    shifts = pitch * np.arange(len(classes))
    sizes_start, sizes_width = least + pitch * len(classes), pitch * min(1.3, len(classes) / 4)
    ax.set(xlim=(least - margin, sizes_start + sizes_width), ylim=(edges[-1], 0))

    row_points = heights / edges[-1] * height * canvas.font_size()
    dots = np.clip(0.45 * row_points, 0.15 * canvas.font_size(), 0.6 * canvas.font_size())
    ys, dots = np.repeat(centres, len(classes)), np.repeat(dots, len(classes))
    style = {"color": canvas.BLUE, "rasterized": shares.size > 2000}
    lines = np.repeat(np.clip(row_points / 8, 0.15, 1.5), len(classes))
    ax.hlines(ys, (low + shifts).ravel(), (high + shifts).ravel(), lw=lines, alpha=0.6, **style)
    ax.scatter((shares + shifts).ravel(), ys, dots**2, linewidths=0, zorder=3, **style)
    tops, bottoms = np.repeat([edges[:-1], edges[1:]], len(classes), axis=1)
    ax.vlines((group_shares + shifts).ravel(), tops, bottoms, color=canvas.RED, lw=2, zorder=4)
    _draw_sizes(ax, rows, centres, heights, sizes_start, sizes_width - margin)
    for boundary in least - margin + shifts + pitch:
        ax.axvline(boundary, color=canvas.GREY, linewidth=0.8)

    canvas.settle(ax)
    slot = canvas.room(ax)[0] * pitch / np.ptp(ax.get_xlim())
    locator = MaxNLocator(int(np.clip(slot / 3.5, 2, 8)), steps=[1, 2, 2.5, 5, 10])
    ticks = locator.tick_values(least, least + span)
    ticks = ticks[(ticks >= least - margin) & (ticks <= least + pitch * (1 - 1.8 / slot))]
    labels = [f"{100 * tick:g}" for tick in ticks] * len(classes)
    canvas.set_ticks(ax.xaxis, (shifts[:, None] + ticks).ravel(), labels)
    headings = ax.secondary_xaxis("top")
    headings.tick_params(length=0)
    canvas.name_columns(
        headings.xaxis,
        [*(least + span / 2 + shifts), sizes_start + sizes_width / 2],
        [*classes, "rows" if np.allclose(rows, totals[:, 0]) else "effective rows"],
        slot * (pitch + sizes_width) / 2 / pitch if len(classes) < 4 else slot,
        height,
    )

    parts = tuple(name for name in counts.index.names if name is not None)
    feature, target = (
        short_name(parts or None, "feature"),
        short_name(counts.columns.name, "target"),
    )
    title = f"{feature}: {counted(len(table), 'level')} in {counted(len(edges) - 1, 'group')}"
    xlabel = f"share of {target} (%)\ndot: level, with 95% interval; upright line: group"
    return canvas.finish(ax, title, xlabel, feature)


def _amounts(name: str, data: pd.Series | pd.DataFrame) -> np.ndarray:
    values = floats(name, data)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"{name} must hold finite numbers, 0 or more, with none missing.")
    return values


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)


def _wilson(shares: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    middle = (rows * shares + Z**2 / 2) / (rows + Z**2)
    reach = Z * np.sqrt(rows * (shares * (1 - shares)).clip(0) + Z**2 / 4) / (rows + Z**2)
    return middle - reach, middle + reach


def _shown_classes(table: np.ndarray, classes: pd.Index, most: int) -> tuple[np.ndarray, list]:
    """Choose the columns to draw: the second of two, or the commonest and a pool of the rest."""
    most = max(most, 3)
    if len(classes) == 2:
        return table[:, 1:], [classes[1]]
    if len(classes) <= most:
        return table, list(classes)
    kept = np.sort(np.argsort(-table.sum(axis=0), kind="stable")[: most - 1])
    rest = np.delete(table, kept, axis=1)
    return np.c_[table[:, kept], rest.sum(axis=1)], [*classes[kept], f"({rest.shape[1]} others)"]


def _stack(codes: np.ndarray, *, crowded: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the centre and height of each level's row, and the edges of the groups' bands."""
    members = np.bincount(codes)
    # With equal rows, a pool of thousands of rare levels would crowd out every other group.
    bands = np.sqrt(members) if crowded else members
    heights = (bands / members)[codes]
    order = np.argsort(codes, kind="stable")
    centres = np.empty(len(codes))
    centres[order] = np.cumsum(heights[order]) - heights[order] / 2
    return centres, heights, np.r_[0, np.cumsum(bands)]


def _name_rows(
    ax: Axes,
    levels: pd.Index,
    names: pd.Index,
    rows: np.ndarray,
    centres: np.ndarray,
    edges: np.ndarray,
) -> None:
    """Name levels on the left and groups on the right, the largest first, and shade the bands."""
    across = 0.6 * canvas.room(ax)[0]
    largest = np.argsort(-rows, kind="stable")
    canvas.name_rows(ax.yaxis, centres[largest], levels[largest], across)
    right = ax.secondary_yaxis("right")
    right.set_ylabel("group")
    right.tick_params(length=0)
    widest = np.argsort(-np.diff(edges), kind="stable")
    canvas.name_rows(right.yaxis, ((edges[:-1] + edges[1:]) / 2)[widest], names[widest], across)
    ax.grid(False, axis="y")
    shaded = _bars(edges[1:-1:2], edges[2::2], 0, 1)
    shaded.set(alpha=0.12, transform=ax.get_yaxis_transform(), zorder=0)
    ax.add_collection(shaded, autolim=False)


def _draw_sizes(
    ax: Axes, rows: np.ndarray, centres: np.ndarray, heights: np.ndarray, start: float, width: float
) -> None:
    """Draw a bar per level, with its number where the row is high enough to hold one."""
    ends = start + width * rows / (rows.max() or 1)
    bars = _bars(centres - 0.4 * heights, centres + 0.4 * heights, start, ends)
    bars.set_alpha(0.45)
    ax.add_collection(bars, autolim=False)
    ems = heights / heights.sum() * canvas.room(ax)[1]
    numbered = ems >= canvas.LINE
    numbered[rows.argmax()] |= not numbered.any()  # one number gives the bars a scale
    for centre, size in zip(centres[numbered], rows[numbered], strict=True):
        text = f"{size:,.0f}" if size >= 10 else f"{size:.2g}"
        ax.text(start + width, centre, text, ha="right", va="center", size=0.9 * canvas.font_size())


def _bars(tops: np.ndarray, bottoms: np.ndarray, left: float, rights: ArrayLike) -> PolyCollection:
    corners = np.broadcast_arrays(left, tops, rights, tops, rights, bottoms, left, bottoms)
    return PolyCollection(np.stack(corners, axis=1).reshape(-1, 4, 2), fc=canvas.GREY, lw=0)
