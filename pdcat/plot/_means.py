"""The means of an amount, with their intervals: of levels, of groups, or of the nodes of a tree."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pdcat._levels.text import counted, digits_to_tell_apart, number_text
from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import amounts, check_columns, floats
from pdcat.plot._groups import MOST_LEVEL_ROWS, Rows, draw_levels, draw_sizes, name_bands, stack
from pdcat.plot._labels import NumberFitter, row_axes, set_ticks
from pdcat.plot._text import feature_name

MEAN = ["mean", "low", "high"]


def means(
    table: pd.DataFrame,
    *,
    label: str = "mean",
    overall: float | None = None,
    ordered: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean of each level or group, with its interval, beside its number of rows.

    Parameters
    ----------
    table : DataFrame
        ``rows``, ``mean``, ``low`` and ``high``, as ``crosstab`` gives them for an amount. The name
        of the index names the feature. With the columns ``group`` and ``group_mean``, the levels
        are drawn in a band for each group.
    label : str, default "mean"
        What the means are, such as "claims per year".
    overall : float, optional
        The mean of all rows, to draw as a line.
    ordered : bool, default False
        Keep the order given, rather than putting the highest mean first.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> table = pd.DataFrame({"rows": [90, 20], "mean": [1.2, 3.4]}, ["a | c", "b"])
    >>> ax = means(table.assign(low=[1.0, 2.5], high=[1.4, 4.3]), label="mean price")
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['b', 'a | c']
    >>> plt.close(ax.figure)
    """
    check_columns("table", table, ["rows", *MEAN])
    if "group" in table:
        check_columns("table", table, ["group_mean"])
    if not ordered:
        keys = [name for name in ("group_mean", "mean") if name in table]
        table = table.sort_values(keys, ascending=False, kind="stable")
    values, sizes = floats("table", table[MEAN]), amounts("table", table["rows"])
    title, xlabel = feature_name(table.index), f"{label}, with 95% interval"
    if "group" not in table:
        ax = row_axes(ax, table.index, 58, margin=11, row=2.1)
        rows = Rows(np.arange(len(table)), np.ones(len(table)), np.array([0, len(table)]))
        legend = draw_means(ax, rows, values, overall, sizes)
        return canvas.finish(ax, f"{title}: {counted(len(table), 'group')}", xlabel, "", legend)

    codes, groups = pd.factorize(table["group"])
    width = 56 + canvas.label_width(table.index) + canvas.label_width(groups)
    ax = canvas.axes_for(ax, width, 12 + 1.5 * np.clip(len(table), 6, MOST_LEVEL_ROWS))
    rows = stack(codes)
    name_bands(ax, rows, table.index, groups, sizes)
    canvas.settle(ax)
    centres = floats("table", table["group_mean"])[np.unique(codes, return_index=True)[1]]
    lines = ax.vlines(centres, rows.edges[:-1], rows.edges[1:], color=canvas.ORANGE, linewidth=1.5)
    legend = [*draw_means(ax, rows, values, overall, sizes, numbered=False), (lines, "its group")]
    title += f": {counted(len(table), 'level')} in {counted(len(groups), 'group')}"
    return canvas.finish(ax, title, xlabel, "", legend)


def draw_means(
    ax: Axes,
    rows: Rows,
    values: np.ndarray,
    overall: float | None,
    sizes: np.ndarray,
    pale: ArrayLike = False,
    *,
    numbered: bool = True,
) -> list[canvas.Entry]:
    """Draw a dot, an interval and a bar of rows for each row of (mean, low, high)."""
    mean, is_pale = values[:, 0], np.broadcast_to(pale, len(values))
    marks = np.append(mean, np.nan if overall is None else overall)
    first, last = np.nanmin(marks), np.nanmax(marks)
    # The wide interval of a few rows may widen the scale, but must not squeeze the means.
    reach = (last - first) / 2 or np.inf
    low, high = values[:, 1:].clip(first - reach, last + reach).T
    start, stop = np.nanmin([first, *low]), np.nanmax([last, *high])
    span = stop - start or abs(start) or 1
    draw_levels(ax, rows, *(np.where(is_pale, np.nan, v)[:, None] for v in (mean, low, high)))
    ax.plot(mean[is_pale], rows.centres[is_pale], "o", color=canvas.BLUE, mfc="none", alpha=0.6)

    edge, digits = start + span * (1.2 if numbered else 1.04), digits_to_tell_apart(marks)
    if numbered:
        known = ~np.isnan(mean)
        texts = [
            ax.text(edge - 0.02 * span, centre, number_text(value, digits), ha="right", va="center")
            for value, centre in zip(mean[known], rows.centres[known], strict=True)
        ]
        ax.add_artist(NumberFitter(ax, 0.2 * span, rows.heights[known], texts))
    draw_sizes(ax, rows, sizes, edge, 0.26 * span)
    ax.set_xlim(start - 0.04 * span, edge + 0.26 * span)
    steps = np.round(MaxNLocator(5, steps=[1, 2, 5]).tick_values(start, start + span), 12) + 0.0
    ticks = steps[(start - 0.04 * span <= steps) & (steps <= start + 1.02 * span)]
    labels = [f"{tick:,.12g}" for tick in ticks]
    gap = canvas.label_width(["rows", *labels]) + 0.6
    set_ticks(ax.xaxis, [edge + 0.13 * span, *ticks], ["rows", *labels], gap)
    ax.spines["bottom"].set_bounds(start - 0.04 * span, start + 1.02 * span)
    ax.grid(False)
    if overall is None:
        return []
    line = ax.axvline(overall, color=canvas.RED, linewidth=1.2, linestyle="--", zorder=1)
    return [(line, f"all rows: {number_text(overall, digits)}")]
