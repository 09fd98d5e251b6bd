"""The class shares of each level, beside those of its group."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pdcat._errors import listing
from pdcat._levels.text import counted, run_text
from pdcat._stats.inference import wilson_interval
from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import amounts, check_one_per_level, check_type
from pdcat.plot._labels import (
    NumberFitter,
    head_columns,
    label_length,
    name_rows,
    outer_axis,
    set_ticks,
)
from pdcat.plot._text import feature_name, short_group, short_name

MOST_CLASS_COLUMNS = 15
MOST_LEVEL_ROWS = 50  # a new figure grows to this many rows


class Rows(NamedTuple):
    """The centre and height of each level's row, and the edges of the groups' bands."""

    centres: np.ndarray
    heights: np.ndarray
    edges: np.ndarray

    def ems(self, ax: Axes) -> np.ndarray:
        """Measure the height of each row as drawn."""
        return self.heights / self.edges[-1] * canvas.room(ax)[1]


def groups(
    counts: pd.DataFrame,
    groups: pd.Categorical,
    *,
    sizes: ArrayLike | None = None,
    ax: Axes | None = None,
    event: Hashable = None,
) -> Axes:
    """Draw the class shares of each level, with 95% Wilson intervals, against its group's.

    Each level has a row, each group a band and each class a column; a last column has the levels'
    sizes. Of two classes only the event is drawn. Beyond 15 classes, or fewer in narrow Axes, the
    rarest are pooled, or neighbours if they are ordered. Where not every level can be named, the
    largest are.

    Parameters
    ----------
    counts : DataFrame
        Levels by classes. The names of the index and the columns name the feature and the target.
    groups : Categorical
        The group of each level, by position. Ordered categories keep their order. Others are sorted
        by the event's rate, or by the share of the class that differs most, highest first.
    sizes : array-like, optional
        The effective number of rows in each level, by position. By default, the sums of `counts`.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    event : label, optional
        Which of two classes to draw. By default, the second.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> counts = pd.DataFrame({"no": [90, 20, 45], "yes": [10, 30, 6]}, list("abc"))
    >>> ax = groups(counts, pd.Categorical(["a | c", "b", "a | c"]))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['b', 'a', 'c']
    >>> plt.close(ax.figure)
    """
    check_type("counts", counts, pd.DataFrame)
    table = amounts("counts", counts)
    check_one_per_level("groups", groups, len(table))
    groups = pd.Categorical(groups).remove_unused_categories()
    if groups.isna().any():
        raise ValueError("groups must give every level a group; got a missing value.")
    totals = table.sum(axis=1)
    if sizes is not None:
        check_one_per_level("sizes", sizes, len(table))
    effective = totals if sizes is None else amounts("sizes", pd.Series(sizes))
    table, classes = event_last(table, counts.columns, event)
    if not groups.ordered:
        order = by_rate(pd.DataFrame(table).groupby(groups.codes).sum().to_numpy())
        groups = groups.reorder_categories(groups.categories[order])

    names = canvas.label_width(counts.index) + canvas.label_width(groups.categories)
    width = 8 + names + max(44, 6 + 5 * min(table.shape[1], MOST_CLASS_COLUMNS))
    height = (
        12 + 1.5 * np.clip(len(table), 6, MOST_LEVEL_ROWS) + canvas.label_width(counts.columns) / 2
    )
    ax = canvas.axes_for(ax, width, height)
    rows = stack(groups.codes)
    name_bands(ax, rows, counts.index, groups.categories, effective)
    canvas.settle(ax)

    most = int(np.clip(canvas.room(ax)[0] / 4.3 - 1, 3, MOST_CLASS_COLUMNS))
    shown, classes = shown_classes(table, classes, most)
    shares = row_shares(shown, totals)
    pooled = pd.DataFrame(np.c_[shown, totals]).groupby(groups.codes).sum().to_numpy()
    low, high = wilson_interval(shares, effective[:, None], 0.95)
    least = np.nanmin(low) if len(classes) == 1 and totals.any() else 0
    span = np.nanmax(high, initial=least) - least or 1

    # The classes stand side by side on one scale, and the sizes come last.
    pitch, start = 1.12 * span, least - 0.06 * span
    walls = start + pitch * np.r_[: len(classes) + 1, len(classes) + min(1.3, len(classes) / 3)]
    shifts = walls[:-2] - start
    ax.set_xlim(walls[0], walls[-1])
    ax.vlines(walls[1:-1], 0, rows.edges[-1], color=canvas.GREY, linewidth=0.8)
    draw_levels(ax, rows, shares + shifts, low + shifts, high + shifts)
    tops, bottoms = np.repeat([rows.edges[:-1], rows.edges[1:]], len(classes), axis=1)
    group_shares = row_shares(pooled[:, :-1], pooled[:, -1]) + shifts
    ax.vlines(group_shares.ravel(), tops, bottoms, color=canvas.RED, linewidth=1.5)
    draw_sizes(ax, rows, effective, walls[-2], 0.94 * (walls[-1] - walls[-2]))
    size_name = "rows" if np.allclose(effective, totals) else "effective rows"
    feature, target = feature_name(counts.index), short_name(counts.columns.name, "the target")
    is_bare = len(classes) == 1 and not isinstance(classes[0], str)  # a lone 1 says nothing
    headings = [f"{target} = {short_name(classes[0], '')}"] if is_bare else classes
    pad = _name_columns(ax, walls, [*headings, size_name])
    title = f"{feature}: {counted(len(table), 'level')} in {counted(len(pooled), 'group')}"
    which = f"with {target} = {short_name(classes[0], '')}" if len(classes) == 1 else f"by {target}"
    xlabel = f"% of rows {which}\ndot: level, with 95% interval; line: group"
    return canvas.finish(ax, title, xlabel, feature, pad=pad)


def row_shares(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Divide each row by its total, with NaN for an empty one."""
    return part / np.where(whole > 0, whole, np.nan)[:, None]


def event_last(
    table: np.ndarray, classes: pd.Index, event: Hashable
) -> tuple[np.ndarray, pd.Index]:
    """Put the event second of two classes. More classes have no event, and keep their order."""
    if event is not None and event not in classes.tolist():
        raise ValueError(f"event must be one of the classes {listing(classes)}; got {event!r}.")
    if event is not None and len(classes) == 2 and classes.tolist().index(event) == 0:
        return table[:, ::-1], classes[::-1]
    return table, classes


def by_rate(table: np.ndarray) -> np.ndarray:
    """Order rows by the second of two classes, or by the class that differs most, highest first."""
    totals = table.sum(axis=1)
    shares = row_shares(table, totals)
    spread = np.nansum(table * shares, axis=0) - table.sum(axis=0) ** 2 / (totals.sum() or 1)
    return np.argsort(-shares[:, 1 if table.shape[1] == 2 else spread.argmax()], kind="stable")


def pooled_columns(
    table: np.ndarray, names: pd.Index, most: int
) -> tuple[np.ndarray, list, np.ndarray]:
    """Keep the largest columns and pool the rest. Return the table, its names and those kept."""
    if len(names) <= most:
        return table, list(names), np.arange(len(names))
    kept = np.sort(np.argsort(-table.sum(axis=0), kind="stable")[: most - 1])
    rest = np.delete(table, kept, axis=1)
    return (
        np.c_[table[:, kept], rest.sum(axis=1)],
        [*names[kept], f"({rest.shape[1]:,} others)"],
        kept,
    )


def in_order(classes: pd.Index) -> bool:
    """Tell whether classes form a scale: ordered categories, or rising numbers or intervals."""
    if isinstance(classes, pd.CategoricalIndex):
        return bool(classes.ordered)
    known = pd.Index(classes.dropna().tolist())
    return (
        known.dtype.kind in "iuf" or known.dtype == "interval"
    ) and known.is_monotonic_increasing


def shown_classes(table: np.ndarray, classes: pd.Index, most: int) -> tuple[np.ndarray, list]:
    """Choose the columns to draw: the second of two, runs of a scale, or else the commonest."""
    if len(classes) == 2:
        return table[:, 1:], [classes[1]]
    if len(classes) > most and in_order(classes):
        gaps, scale = np.flatnonzero(classes.isna()), np.flatnonzero(classes.notna())
        runs = [*np.array_split(scale, most - len(gaps)), *gaps[:, None]]
        names = [run_text(classes[run].tolist()) for run in runs]
        return np.transpose([table[:, run].sum(axis=1) for run in runs]), names
    return pooled_columns(table, classes, most)[:2]


def stack(codes: np.ndarray) -> Rows:
    """Give each level a row within the band of its group."""
    members = np.bincount(codes)
    # With equal rows, a pool of thousands of rare levels would crowd out every other group.
    bands = np.sqrt(members) if len(codes) > MOST_LEVEL_ROWS else members
    heights = (bands / members)[codes]
    order = np.argsort(codes, kind="stable")
    centres = np.empty(len(codes))
    centres[order] = np.cumsum(heights[order]) - heights[order] / 2
    return Rows(centres, heights, np.r_[0, np.cumsum(bands)])


def name_bands(ax: Axes, rows: Rows, levels: pd.Index, names: pd.Index, sizes: np.ndarray) -> None:
    """Name levels on the left and groups on the right, the largest first, and shade the bands."""
    across, edges = 0.75 * canvas.room(ax)[0], rows.edges
    ax.set_ylim(edges[-1], 0)
    largest = np.argsort(-sizes, kind="stable")
    name_rows(ax.yaxis, rows.centres[largest], levels[largest], across)
    right = outer_axis(ax, "right")
    right.set_label_text("group")
    widest = np.argsort(-np.diff(edges), kind="stable")
    lines = np.diff(edges) / edges[-1] * canvas.room(ax)[1] / canvas.LINE - 0.5
    labels = [short_group(names[group], label_length(across), lines[group]) for group in widest]
    set_ticks(right, _middles(edges)[widest], labels)
    right.majorTicks[0].label2.set_verticalalignment("center")
    ax.grid(False, axis="y")
    shade = {"facecolor": canvas.GREY, "alpha": 0.12, "zorder": 0}
    canvas.add_boxes(
        ax, edges[1:-1:2], edges[2::2], 0, 1, transform=ax.get_yaxis_transform(), **shade
    )


def _name_columns(ax: Axes, walls: np.ndarray, names: list) -> float:
    """Head the columns and repeat the scale under each class. Return the headings' height."""
    pitch, slots = walls[1] - walls[0], canvas.room(ax)[0] * np.diff(walls) / np.ptp(walls)
    locator = MaxNLocator(int(np.clip(slots[0] / 3, 3, 8)), steps=[1, 2, 2.5, 5, 10])
    last = min(1, walls[1] - pitch * 1.5 / slots[0] * (len(names) > 2))  # clear of the next 0
    steps = np.round(locator.tick_values(*walls[:2]), 12) + 0.0  # 0 and 1 exactly, and never -0
    ticks = [tick for tick in steps if max(0, walls[0]) <= tick <= last]
    places = (walls[:-2, None] - walls[0] + ticks).ravel()
    labels = [f"{100 * tick:g}" for tick in ticks]
    set_ticks(ax.xaxis, places, labels * (len(names) - 1), canvas.label_width(labels) + 0.3)
    return head_columns(ax, _middles(walls), names, min(slots[0], slots.mean()))


def draw_levels(
    ax: Axes, rows: Rows, shares: np.ndarray, low: np.ndarray, high: np.ndarray
) -> None:
    """Draw a dot and an interval per level and class, finer where the rows are crowded."""
    centres, ems = np.repeat([rows.centres, rows.ems(ax)], shares.shape[1], axis=1)
    dots = canvas.font_size() * np.clip(0.5 * ems, 0.2, 0.55)
    style = {"color": canvas.BLUE, "rasterized": shares.size > 2000}
    widths, opacity = np.clip(2 * ems, 0.2, 1.5), np.clip(8 * ems, 0.02, 0.6)
    ax.hlines(centres, low.ravel(), high.ravel(), lw=widths, alpha=opacity, **style)
    # A dot goes over its group's line unless so many would bury it.
    ax.scatter(shares.ravel(), centres, dots**2, lw=0, zorder=3 if ems.min() > 0.2 else 2, **style)


def draw_sizes(ax: Axes, rows: Rows, sizes: np.ndarray, start: float, width: float) -> None:
    """Draw a bar per level, with its number where the row is high enough to hold one."""
    half = 0.4 * rows.heights
    ends = start + width * sizes / (sizes.max() or 1)
    style = {"facecolor": canvas.GREY, "edgecolor": canvas.GREY, "alpha": 0.35, "linewidth": 0.4}
    canvas.add_boxes(ax, rows.centres - half, rows.centres + half, start, ends, **style)
    numbered = np.flatnonzero(rows.ems(ax) >= 0.7 * canvas.LINE)
    heights = rows.heights[numbered]
    if not len(numbered):  # one number still gives the bars a scale
        numbered, heights = np.array([sizes.argmax()]), rows.edges[-1:]
    texts = []
    for centre, size in zip(rows.centres[numbered], sizes[numbered], strict=True):
        number = f"{size:,.0f}" if size >= 10 else f"{size:.2g}"
        texts.append(ax.text(start + 0.97 * width, centre, number, ha="right", va="center"))
    ax.add_artist(NumberFitter(ax, width, heights, texts))


def _middles(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2
