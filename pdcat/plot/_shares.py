"""Rows of class shares: of a feature's levels, of its groups, or of the nodes of a tree."""

from __future__ import annotations

import textwrap
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pdcat._levels.text import MISSING, counted, level_text, percent
from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import amounts, check_columns, check_one_per_level, check_type, floats
from pdcat.plot._groups import (
    Rows,
    by_rate,
    draw_sizes,
    event_last,
    in_order,
    pooled_columns,
    row_shares,
    shown_classes,
)
from pdcat.plot._labels import (
    MOST_NAMED_ROWS,
    NumberFitter,
    head_columns,
    name_rows,
    outer_axis,
    row_axes,
    set_ticks,
)
from pdcat.plot._means import MEAN, draw_means
from pdcat.plot._text import feature_name, literal, short_labels, short_name

COLOURS = len(canvas.PALETTE)
MOST_ORDERED = 20  # classes, each with its own shade of one scale
MOST_TILES = 40, 12  # levels and classes of a mosaic
MOST_UNNAMED = 4  # classes; of more, wide tiles repeat the name of theirs
RESIDUAL_STEPS = [-8, -4, -2, 2, 4, 8]  # 2 and 4 are Friendly's: p of about 0.05 and 0.0001
SHADES = [*sns.color_palette("RdBu", 9)[1:4], "0.88", *sns.color_palette("RdBu", 9)[5:8]]
INDENT = 1.5  # ems from one depth of a tree to the next
OUTLINE = 0.55  # the conditions of a tree take at most this share of the Axes' first width
MOST_LINES = 3  # of a condition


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
    >>> import matplotlib.pyplot as plt
    >>> counts = pd.DataFrame({"no": [90, 20], "yes": [10, 30]}, ["a", "b"])
    >>> ax = mosaic(counts, pd.DataFrame([[6.5, -6.5], [-6.5, 6.5]]))
    >>> [text.get_text() for text in ax.texts]
    ['73%', '27%', '90%', '10%', '40%', '60%']
    >>> plt.close(ax.figure)
    """
    check_type("counts", counts, pd.DataFrame)
    check_type("residuals", residuals, pd.DataFrame)
    table, scores = amounts("counts", counts), floats("residuals", residuals)
    if scores.shape != table.shape:
        raise ValueError(f"residuals must have the shape {table.shape}; got {scores.shape}.")
    if not table.any():
        raise ValueError("counts are all 0, so there is nothing to draw.")
    table, classes, columns = pooled_columns(table, counts.columns, MOST_TILES[1])
    table, levels, rows = pooled_columns(table.T, counts.index, MOST_TILES[0])
    table = np.vstack([table.sum(axis=1), table.T])
    shades = np.full(table.shape, np.nan)
    shades[1 : len(rows) + 1, : len(columns)] = scores[np.ix_(rows, columns)]

    width = 14 + canvas.label_width(levels) + max(44, 6 * len(classes))
    heading = canvas.label_width(classes) / 2 * (len(classes) > 3)
    ax = canvas.axes_for(ax, width, 10 + heading + max(24, 12 + 2.2 * len(levels)))
    sizes = table.sum(axis=1)
    shares = np.nan_to_num(row_shares(table, sizes))
    # A rare level or class is given space around it, so that it can be named at its true size.
    line = min(1.5 / max(12, 0.6 * (0.8 * canvas.room(ax)[1] - heading)), 2 / len(levels))
    heights = np.r_[0.85 * line, sizes[1:] / sizes[0]]
    slots = np.maximum(heights + 0.2 * line, line)
    centres = np.cumsum(slots) - slots / 2 + np.r_[0, np.full(len(levels), 0.4 * line)]
    ax.set(ylim=(centres[-1] + slots[-1] / 2, 0), xticks=[], frame_on=False)
    ax.grid(False)
    ax.tick_params(length=0)
    first = np.argsort(-sizes, kind="stable")
    names = ["(all)", *levels]
    name_rows(ax.yaxis, centres[first], [names[row] for row in first], canvas.room(ax)[0])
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
    pad = head_columns(ax, middles, classes, slot)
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
    >>> import matplotlib.pyplot as plt
    >>> ax = rates(pd.DataFrame({"no": [90, 20], "yes": [10, 30]}, ["a | c", "b"]))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['b', 'a | c']
    >>> plt.close(ax.figure)
    """
    check_type("counts", counts, pd.DataFrame)
    table, classes = event_last(amounts("counts", counts), counts.columns, event)
    sizes = totals = table.sum(axis=1)
    if rows is not None:
        check_one_per_level("rows", rows, len(table))
        sizes = amounts("rows", pd.Series(rows))
    order = np.arange(len(table)) if ordered else by_rate(table)
    ax = row_axes(ax, counts.index[order], 58, margin=11 + len(classes) / 3, row=2.1)
    places = Rows(np.arange(len(table)), np.ones(len(table)), np.array([0, len(table)]))
    overall = table.sum(axis=0) / (totals.sum() or 1)
    xlabel, legend = _draw_shares(
        ax, places, row_shares(table, totals)[order], overall, classes, sizes[order]
    )
    title = f"{feature_name(counts.index)}: {counted(len(table), 'group')}"
    return canvas.finish(ax, title, xlabel, "", legend)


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
    >>> import matplotlib.pyplot as plt
    >>> nodes = pd.DataFrame({"parent": [-1, 0, 0], "condition": ["", "age ≤ 30", "age > 30"]})
    >>> nodes = nodes.assign(rows=[150, 100, 50], name=["", "young", "old"])
    >>> ax = tree(nodes, pd.DataFrame({"no": [0.7, 0.9, 0.3], "yes": [0.3, 0.1, 0.7]}))
    >>> ax.get_title()
    '2 segments for the target'
    >>> plt.close(ax.figure)
    """
    check_columns("nodes", nodes, ["parent", "condition", "rows", "name"])
    check_columns("shares", shares, [] if means is None else MEAN)
    parents, sizes = floats("nodes", nodes["parent"]), amounts("nodes", nodes["rows"])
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
    lines = _wrapped(conditions, wanted - indents)
    width = max(1.85 * wanted, wanted + 46) + canvas.label_width(names)
    ax = canvas.axes_for(ax, width, 11 + shares.shape[1] / 3 + 1.05 * max(_heights(lines).sum(), 6))
    # In Axes too small for it, the outline takes smaller type, and then fewer lines.
    width, height = canvas.room(ax) * [OUTLINE, 1]
    scale = np.clip(min(width / wanted, (height - 3) / _heights(lines).sum()), 0.6, 1)
    for most in range(MOST_LINES, 0, -1):
        lines = _wrapped(conditions, min(wanted, width / scale) - indents, most)
        if scale * _heights(lines).sum() <= height:
            break
    heights, order = _heights(lines), sorted(range(len(nodes)), key=paths.__getitem__)
    centres = np.empty(len(nodes))
    centres[order] = np.cumsum(heights[order]) - heights[order] / 2
    ax.set(ylim=(heights.sum(), 0), yticks=[])
    ax.spines[["left", "top", "right"]].set_visible(False)
    _draw_outline(ax, lines, indents, centres, parents, is_leaf, scale)
    set_ticks(outer_axis(ax, "right"), centres[is_leaf], names, gap=1)
    places = Rows(centres, np.where(is_leaf, 1.75, 1.35), np.array([0, heights.sum()]))
    if means is None:
        classes = shares.columns
        xlabel, legend = _draw_shares(ax, places, values, values[0], classes, sizes, ~is_leaf)
    else:
        xlabel, values = f"{means}, with 95% interval", floats("shares", shares[MEAN])
        legend = draw_means(ax, places, values, values[0, 0], sizes, ~is_leaf)
    if title is None:
        target = short_name(shares.columns.name, "the target")
        title = f"{counted(int(is_leaf.sum()), 'segment')} for {target}"
    return canvas.finish(ax, str(title), xlabel, "", legend)


def _wrapped(conditions: list[str], ems: np.ndarray, most: int = MOST_LINES) -> list[list[str]]:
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
    margin, size = canvas.beside(ax, 0, ax.transData), scale * canvas.font_size()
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


def _draw_shares(
    ax: Axes,
    rows: Rows,
    shares: np.ndarray,
    overall: np.ndarray,
    classes: pd.Index,
    sizes: np.ndarray,
    pale: ArrayLike = False,
) -> tuple[str, list[canvas.Entry]]:
    """Draw a bar of shares and one of rows for each row. Return the x label and the legend."""
    target = short_name(classes.name, "the target")
    is_scale = len(classes) > 2 and in_order(classes)
    most = MOST_ORDERED if is_scale else COLOURS
    shown, names = shown_classes(np.nan_to_num(shares), classes, most)
    colours = np.array(sns.color_palette("viridis", len(names)) if is_scale else canvas.PALETTE)
    if is_scale:
        colours[[level_text(name) == MISSING for name in names]] = float(canvas.GREY)
    fills = np.tile(np.c_[colours, np.ones(len(colours))][: len(names)], (len(shown), 1, 1))
    fills[..., 3] = np.where(np.reshape(pale, (-1, 1)), 0.3, 1)
    lefts, heights = np.cumsum(shown, axis=1) - shown, 0.8 * rows.heights
    if is_rate := len(classes) == 2:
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
        ax.add_artist(NumberFitter(ax, 0.16 * span, rows.heights[~np.isnan(shares[:, 1])], texts))
        line = ax.axvline(overall[1], color=canvas.RED, linewidth=1.2, linestyle="--")
        legend: list[canvas.Entry] = [(line, f"all rows: {percent(overall[1])}")]
    else:
        span = 1
        tiles = _draw_tiles(ax, rows.centres, heights, lefts, shown, fills)
        tiles.set(edgecolor=ax.get_facecolor(), linewidth=0.5 * is_scale)  # neighbours look alike
        patches = [Patch(color=colour) for colour in colours]
        legend = list(zip(patches, short_labels(names, 28), strict=False))
    ax.set_xlim(0, 1.3 * span)
    draw_sizes(ax, rows, sizes, 1.04 * span, 0.26 * span)
    ticks = [
        tick
        for tick in MaxNLocator(5, steps=[1, 2, 5]).tick_values(0, span)
        if tick <= min(span, 1)
    ]
    set_ticks(
        ax.xaxis, [1.17 * span, *ticks], ["rows", *(f"{100 * tick:g}%" for tick in ticks)], gap=3.2
    )
    ax.spines["bottom"].set_bounds(0, min(span, 1))
    ax.tick_params(axis="x", length=0)
    ax.grid(False)
    which = f"with {target} = {short_name(names[0], '')}" if is_rate else f"by {target}"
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
    ax.add_artist(NumberFitter(ax, shares[row, column], 1.15 * heights[row, 0], texts))
    return canvas.add_boxes(ax, *sides, facecolor=fills.reshape(-1, 4))
