"""The class shares of levels or groups: as a mosaic, as bars, or as dots with intervals."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pdcat._errors import listing
from pdcat._levels.text import MISSING, counted, level_text, percent, run_text
from pdcat._stats.bounds import wilson_interval
from pdcat.plot import _canvas as canvas
from pdcat.plot._inputs import (
    check_one_per_level,
    check_shape,
    check_type,
    count_table,
    feature_name,
    floats,
    largest_first,
    level_sizes,
    literal,
    non_negative,
    short_labels,
    short_name,
)
from pdcat.plot._rows import (
    MOST_LEVEL_ROWS,
    MOST_NAMED_ROWS,
    Rows,
    add_size_column,
    banded_rows,
    draw_level_intervals,
    draw_sizes,
    mark_overall,
    midpoints,
    name_bands,
    row_axes,
)

COLOURS = len(canvas.PALETTE)
MOST_ORDERED = 20  # classes, each with its own shade of one scale
MOST_TILES = 40, 12  # levels and classes of a mosaic
MOST_UNNAMED = 4  # classes; of more, wide tiles repeat the name of theirs
RESIDUAL_STEPS = [-8, -4, -2, 2, 4, 8]  # 2 and 4 are Friendly's: p of about 0.05 and 0.0001
SHADES = [*sns.color_palette("RdBu", 9)[1:4], "0.88", *sns.color_palette("RdBu", 9)[5:8]]
MOST_CLASS_COLUMNS = 15


def mosaic(counts: pd.DataFrame, residuals: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw a cross-table as tiles whose areas are its counts, shaded by their residuals.

    Each level is a row, as high as it is common, cut by its class shares. The strip on top is cut
    by the shares of all rows. A blue tile holds more rows than if the two were unrelated, and a red
    one fewer; an empty cell is a dot. Beyond 40 levels or 12 classes the rarest are pooled, and not
    shaded.

    Parameters
    ----------
    counts : DataFrame
        Levels by classes. The names of the index and the columns name the feature and the target.
    residuals : DataFrame
        The adjusted residual of each cell, by position. It may be NaN.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> counts = pd.DataFrame({"no": [90, 20], "yes": [10, 30]}, ["a", "b"])
    >>> ax = pdcat.plot.mosaic(counts, pd.DataFrame([[6.5, -6.5], [-6.5, 6.5]]))
    >>> [text.get_text() for text in ax.texts]
    ['73%', '27%', '90%', '10%', '40%', '60%']
    """
    check_type("counts", counts, pd.DataFrame)
    check_type("residuals", residuals, pd.DataFrame)
    table, scores = non_negative("counts", counts), floats("residuals", residuals)
    check_shape("residuals", scores, table.shape)
    if not table.any():
        raise ValueError("counts are all 0, so there is nothing to draw.")
    table, classes, columns = _pooled_columns(table, counts.columns, MOST_TILES[1])
    table, levels, rows = _pooled_columns(table.T, counts.index, MOST_TILES[0])
    table = np.vstack([table.sum(axis=1), table.T])
    shades = np.full(table.shape, np.nan)
    shades[1 : len(rows) + 1, : len(columns)] = scores[np.ix_(rows, columns)]

    width = 14 + canvas.label_width(levels) + max(44, 6 * len(classes))
    heading = canvas.label_width(classes) / 2 * (len(classes) > 3)
    ax = canvas.axes_for(ax, width, 10 + heading + max(24, 12 + 2.2 * len(levels)))
    sizes = table.sum(axis=1)
    shares = np.nan_to_num(_row_shares(table, sizes))
    # A rare level or class is given space around it, so that it can be named at its true size.
    line = min(1.5 / max(12, 0.6 * (0.8 * canvas.room(ax)[1] - heading)), 2 / len(levels))
    heights = np.r_[0.85 * line, sizes[1:] / sizes[0]]
    slots = np.maximum(heights + 0.2 * line, line)
    centres = np.cumsum(slots) - slots / 2 + np.r_[0, np.full(len(levels), 0.4 * line)]
    ax.set(ylim=(centres[-1] + slots[-1] / 2, 0), xticks=[], frame_on=False)
    ax.grid(False)
    ax.tick_params(length=0)
    first = largest_first(sizes)
    names = ["(all)", *levels]
    canvas.name_rows(ax.yaxis, centres[first], [names[row] for row in first], canvas.room(ax)[0])
    colours = ListedColormap(SHADES).with_extremes(bad="0.75")
    scale = ScalarMappable(BoundaryNorm(RESIDUAL_STEPS, colours.N, extend="both"), colours)
    canvas.add_colour_bar(ax, scale, "adjusted residual\n← fewer rows · more →")
    canvas.settle(ax)

    gaps = np.maximum(0.008, 2.6 / canvas.room(ax)[0] - shares[0]).clip(max=1 / len(classes))
    lefts = np.cumsum(shares + gaps, axis=1) - shares - gaps / 2
    ax.set_xlim(0, 1 + gaps.sum())
    fills = scale.to_rgba(np.ma.masked_invalid(shades))
    # Among many classes, a tile can stand far from its heading.
    inside = short_labels(classes, 20) if len(classes) > MOST_UNNAMED else []
    tiles = _draw_tiles(ax, centres, heights, lefts, shares, fills, inside)
    # Without an edge a sliver would vanish, and without a dot an empty cell and its residual.
    tiles.set(edgecolor=fills.reshape(-1, 4), linewidth=(shares > 0).ravel() * 1.0)
    empty = (shares == 0) & (sizes > 0)[:, None]
    ax.scatter(lefts[empty], centres[np.nonzero(empty)[0]], 16, fills[empty], lw=0, clip_on=False)
    middles = lefts[0] + shares[0] / 2
    slot = np.diff(middles).min(initial=1) / ax.get_xlim()[1] * canvas.room(ax)[0]
    pad = canvas.head_columns(ax, middles, classes, slot)
    feature, target = feature_name(counts.index), short_name(counts.columns.name, "the target")
    xlabel = "width: share of the level's rows; height: size of the level"
    return canvas.finish(ax, f"{target} by {feature}", xlabel, "", pad=pad)


def rates(
    counts: pd.DataFrame,
    *,
    rows: ArrayLike | None = None,
    event: Hashable = None,
    ordered: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw each group's rate of the event, or its class shares, beside its number of rows.

    Parameters
    ----------
    counts : DataFrame
        Groups by classes. The names of the index and the columns name the feature and the target.
        Beyond ten classes the rarest are pooled. Numbers, intervals and ordered categories are
        coloured in order instead, and beyond 20 of those, neighbours are pooled.
    rows : array-like, optional
        The number of rows in each group, by position. By default, the sums of `counts`.
    event : label, optional
        Which of two classes to draw. By default, the second.
    ordered : bool, default False
        Keep the order given, rather than putting the highest rate first.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> ax = pdcat.plot.rates(pd.DataFrame({"no": [90, 20], "yes": [10, 30]}, ["a | c", "b"]))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['b', 'a | c']
    """
    table, classes = _event_last(count_table(counts), counts.columns, event)
    totals, sizes = table.sum(axis=1), level_sizes("rows", rows, table)
    order = np.arange(len(table)) if ordered else _by_rate(table)
    ax = row_axes(ax, counts.index[order], 58, margin=11 + len(classes) / 3, row=2.1)
    places = Rows.even(len(table))
    overall = table.sum(axis=0) / (totals.sum() or 1)
    xlabel, legend = draw_shares(
        ax, places, _row_shares(table, totals)[order], overall, classes, sizes[order]
    )
    title = f"{feature_name(counts.index)}: {counted(len(table), 'group')}"
    return canvas.finish(ax, title, xlabel, "", legend)


def draw_shares(
    ax: Axes,
    rows: Rows,
    shares: np.ndarray,
    overall: np.ndarray,
    classes: pd.Index,
    sizes: np.ndarray,
    pale: ArrayLike = False,
) -> tuple[str, list[canvas.Entry]]:
    """Draw a bar of shares and one of rows for each row. Return the x label and the legend."""
    is_scale = len(classes) > 2 and _in_order(classes)
    most = MOST_ORDERED if is_scale else COLOURS
    shown, names = _shown_classes(np.nan_to_num(shares), classes, most)
    colours = np.array(sns.color_palette("viridis", len(names)) if is_scale else canvas.PALETTE)
    if is_scale:
        colours[[level_text(name) == MISSING for name in names]] = float(canvas.GREY)
    fills = np.tile(np.c_[colours, np.ones(len(colours))][: len(names)], (len(shown), 1, 1))
    fills[..., 3] = np.where(np.reshape(pale, (-1, 1)), 0.3, 1)
    lefts, heights = np.cumsum(shown, axis=1) - shown, 0.8 * rows.heights
    if len(classes) == 2:
        span = 1.16 * shown.max() or 1
        tops, bottoms = rows.centres - heights / 2, rows.centres + heights / 2
        canvas.add_boxes(ax, tops, bottoms, 0, shown[:, 0], facecolor=fills[:, 0])
        texts = [
            ax.text(
                rate + 0.01 * span, centre, percent(rate), va="center", path_effects=canvas.halo()
            )
            for rate, centre in zip(shares[:, 1], rows.centres, strict=True)
            if not np.isnan(rate)
        ]
        ax.add_artist(
            canvas.NumberFitter(ax, 0.16 * span, rows.heights[~np.isnan(shares[:, 1])], texts)
        )
        legend = [mark_overall(ax, overall[1], percent(overall[1]))]
    else:
        span = 1
        tiles = _draw_tiles(ax, rows.centres, heights, lefts, shown, fills)
        tiles.set(edgecolor=ax.get_facecolor(), linewidth=0.5 * is_scale)  # neighbours look alike
        patches = [Patch(color=colour) for colour in colours]
        legend = list(zip(patches, short_labels(names, 28), strict=False))
    ax.set_xlim(0, 1.3 * span)
    steps = MaxNLocator(5, steps=[1, 2, 5]).tick_values(0, span)
    ticks = {tick: f"{100 * tick:g}%" for tick in steps if tick <= min(span, 1)}
    add_size_column(ax, rows, sizes, 1.04 * span, span, ticks, gap=3.2)
    ax.spines["bottom"].set_bounds(0, min(span, 1))
    ax.tick_params(axis="x", length=0)
    target = short_name(classes.name, "the target")
    which = f"with {target} = {short_name(names[0], '')}" if len(classes) == 2 else f"by {target}"
    return f"share of rows {which}", legend


def _draw_tiles(
    ax: Axes,
    centres: np.ndarray,
    heights: np.ndarray,
    lefts: np.ndarray,
    shares: np.ndarray,
    fills: np.ndarray,
    names: Sequence[str] = (),
) -> PolyCollection:
    """Draw a tile for each row and class, with its share and any name where they fit."""
    centres, heights = centres[:, None], heights[:, None]
    sides = centres - heights / 2, centres + heights / 2, lefts, lefts + shares
    row, column = np.nonzero((shares >= 0.02) & (len(shares) <= MOST_NAMED_ROWS))
    texts = [
        ax.text(
            lefts[cell] + shares[cell] / 2,
            centres[cell[0], 0],
            percent(shares[cell]) if shares[cell] > 0.99 else f"{shares[cell]:.0%}",
            color=canvas.ink_on(fills[cell]) if fills[cell][3] == 1 else canvas.ink(),
            ha="center",
            va="center_baseline",
        )
        for cell in zip(row, column, strict=True)
    ]
    characters = shares * canvas.room(ax)[0] / ax.viewLim.width / canvas.CHARACTER
    for text, down, across in zip(texts, row.tolist(), column.tolist(), strict=True):
        if names and down and len(names[across]) + 6 < characters[down, across]:
            text.set_text(f"{literal(names[across])}: {text.get_text()}")
    ax.add_artist(canvas.NumberFitter(ax, shares[row, column], 1.15 * heights[row, 0], texts))
    return canvas.add_boxes(ax, *sides, facecolor=fills.reshape(-1, 4))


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
    >>> import pandas as pd, pdcat
    >>> counts = pd.DataFrame({"no": [90, 20, 45], "yes": [10, 30, 6]}, list("abc"))
    >>> ax = pdcat.plot.groups(counts, pd.Categorical(["a | c", "b", "a | c"]))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['b', 'a', 'c']
    """
    table = count_table(counts)
    check_one_per_level("groups", groups, len(table))
    groups = pd.Categorical(groups).remove_unused_categories()
    if groups.isna().any():
        raise ValueError("groups must give every level a group; got a missing value.")
    totals, effective = table.sum(axis=1), level_sizes("sizes", sizes, table)
    table, classes = _event_last(table, counts.columns, event)
    if not groups.ordered:
        order = _by_rate(pd.DataFrame(table).groupby(groups.codes).sum().to_numpy())
        groups = groups.reorder_categories(groups.categories[order])

    names = canvas.label_width(counts.index) + canvas.label_width(groups.categories)
    width = 8 + names + max(44, 6 + 5 * min(table.shape[1], MOST_CLASS_COLUMNS))
    height = (
        12 + 1.5 * np.clip(len(table), 6, MOST_LEVEL_ROWS) + canvas.label_width(counts.columns) / 2
    )
    ax = canvas.axes_for(ax, width, height)
    rows = banded_rows(groups.codes)
    name_bands(ax, rows, counts.index, groups.categories, effective)
    canvas.settle(ax)

    most = int(np.clip(canvas.room(ax)[0] / 4.3 - 1, 3, MOST_CLASS_COLUMNS))
    shown, classes = _shown_classes(table, classes, most)
    shares = _row_shares(shown, totals)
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
    draw_level_intervals(ax, rows, shares + shifts, low + shifts, high + shifts)
    tops, bottoms = np.repeat([rows.edges[:-1], rows.edges[1:]], len(classes), axis=1)
    group_shares = _row_shares(pooled[:, :-1], pooled[:, -1]) + shifts
    ax.vlines(group_shares.ravel(), tops, bottoms, color=canvas.RED, linewidth=1.5)
    draw_sizes(ax, rows, effective, walls[-2], 0.94 * (walls[-1] - walls[-2]))
    size_name = "rows" if np.allclose(effective, totals) else "effective rows"
    feature, target = feature_name(counts.index), short_name(counts.columns.name, "the target")
    is_bare = len(classes) == 1 and not isinstance(classes[0], str)  # a lone 1 says nothing
    headings = [f"{target} = {short_name(classes[0], '')}"] if is_bare else classes
    pad = _head_classes(ax, walls, [*headings, size_name])
    title = f"{feature}: {counted(len(table), 'level')} in {counted(len(pooled), 'group')}"
    which = f"with {target} = {short_name(classes[0], '')}" if len(classes) == 1 else f"by {target}"
    xlabel = f"% of rows {which}\ndot: level, with 95% interval; line: group"
    return canvas.finish(ax, title, xlabel, feature, pad=pad)


def _row_shares(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Divide each row by its total, with NaN for an empty one."""
    return part / np.where(whole > 0, whole, np.nan)[:, None]


def _event_last(
    table: np.ndarray, classes: pd.Index, event: Hashable
) -> tuple[np.ndarray, pd.Index]:
    """Put the event second of two classes. More classes have no event, and keep their order."""
    if event is not None and event not in classes.tolist():
        raise ValueError(f"event must be one of the classes {listing(classes)}; got {event!r}.")
    if event is not None and len(classes) == 2 and classes.tolist().index(event) == 0:
        return table[:, ::-1], classes[::-1]
    return table, classes


def _by_rate(table: np.ndarray) -> np.ndarray:
    """Order rows by the second of two classes, or by the class that differs most, highest first."""
    totals = table.sum(axis=1)
    shares = _row_shares(table, totals)
    spread = np.nansum(table * shares, axis=0) - table.sum(axis=0) ** 2 / (totals.sum() or 1)
    return largest_first(shares[:, 1 if table.shape[1] == 2 else spread.argmax()])


def _pooled_columns(
    table: np.ndarray, names: pd.Index, most: int
) -> tuple[np.ndarray, list, np.ndarray]:
    """Keep the largest columns and pool the rest. Return the table, its names and those kept."""
    if len(names) <= most:
        return table, list(names), np.arange(len(names))
    kept = np.sort(largest_first(table.sum(axis=0))[: most - 1])
    rest = np.delete(table, kept, axis=1)
    return (
        np.c_[table[:, kept], rest.sum(axis=1)],
        [*names[kept], f"({rest.shape[1]:,} others)"],
        kept,
    )


def _in_order(classes: pd.Index) -> bool:
    """Tell whether classes form a scale: ordered categories, or rising numbers or intervals."""
    if isinstance(classes, pd.CategoricalIndex):
        return bool(classes.ordered)
    known = pd.Index(classes.dropna().tolist())
    return (
        known.dtype.kind in "iuf" or known.dtype == "interval"
    ) and known.is_monotonic_increasing


def _shown_classes(table: np.ndarray, classes: pd.Index, most: int) -> tuple[np.ndarray, list]:
    """Choose the columns to draw: the second of two, runs of a scale, or else the commonest."""
    if len(classes) == 2:
        return table[:, 1:], [classes[1]]
    if len(classes) > most and _in_order(classes):
        gaps, scale = np.flatnonzero(classes.isna()), np.flatnonzero(classes.notna())
        runs = [*np.array_split(scale, most - len(gaps)), *gaps[:, None]]
        names = [run_text(classes[run].tolist()) for run in runs]
        return np.transpose([table[:, run].sum(axis=1) for run in runs]), names
    return _pooled_columns(table, classes, most)[:2]


def _head_classes(ax: Axes, walls: np.ndarray, names: list) -> float:
    """Head the columns and repeat the scale under each class. Return the headings' height."""
    pitch, slots = walls[1] - walls[0], canvas.room(ax)[0] * np.diff(walls) / np.ptp(walls)
    locator = MaxNLocator(int(np.clip(slots[0] / 3, 3, 8)), steps=[1, 2, 2.5, 5, 10])
    last = min(1, walls[1] - pitch * 1.5 / slots[0] * (len(names) > 2))  # clear of the next 0
    steps = np.round(locator.tick_values(*walls[:2]), 12) + 0.0  # 0 and 1 exactly, and never -0
    ticks = [tick for tick in steps if max(0, walls[0]) <= tick <= last]
    places = (walls[:-2, None] - walls[0] + ticks).ravel()
    labels = [f"{100 * tick:g}" for tick in ticks]
    canvas.set_ticks(ax.xaxis, places, labels * (len(names) - 1), canvas.label_width(labels) + 0.3)
    return canvas.head_columns(ax, midpoints(walls), names, min(slots[0], slots.mean()))
