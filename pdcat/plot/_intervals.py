"""Estimates with their intervals: of many features, or of one feature in each part of a table."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from pdcat._errors import check_choice, check_whole
from pdcat._levels.text import counted
from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import check_columns, floats
from pdcat.plot._labels import label_length, outer_axis, row_axes, set_ticks
from pdcat.plot._text import MEASURE_TITLES, decimals, feature_name, short_labels, short_name

INTERVAL = ["estimate", "low", "high"]
USUAL_TOP = 40
MOST_WIDENING = 3
# The notes of columns that fit any target.
NAMES_ROWS = "identifier|stored as text|numbers in a Categorical|many small levels"
LEAST_KEPT = 0.5  # a fitted τ is inflated if held-out rows keep less than this share of it,
LEAST_LOST = 0.1  # and the loss is at least this share of the best held-out τ


def ranking(
    table: pd.DataFrame,
    *,
    measure: str = "tau",
    target: Hashable = None,
    top: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each feature's association with a target, and its interval, best first.

    Given held-out τ, a ranking by τ follows it and draws it as bars. An estimate that held-out rows
    do not bear out, or whose note names an identifier, is hollow: it earns no place in the order,
    and does not widen the scale.

    Parameters
    ----------
    table : DataFrame
        By feature: ``estimate``, ``low`` and ``high``, and optionally ``tau_held_out`` and
        ``note``. The bounds may be NaN. For a measure other than τ, a column ``tau`` lets the plot
        tell which estimates are inflated; without it, those with no held-out τ are.
    measure : str, default "tau"
        Which measure `table` holds.
    target : label, optional
        The target's name, for the title.
    top : int, optional
        How many features to draw. By default, up to 40.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> table = pd.DataFrame({"estimate": [1, 0.2], "tau_held_out": [0, 0.19]}, ["id", "plan"])
    >>> ax = ranking(table.assign(low=[None, 0.17], high=[None, 0.23]), target="churn")
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['plan', 'id']
    >>> plt.close(ax.figure)
    """
    check_columns("table", table, INTERVAL)
    check_choice("measure", measure, MEASURE_TITLES)
    check_whole("top", top)
    columns = [*INTERVAL, "tau_held_out", "estimate" if measure == "tau" else "tau"]
    values = floats("table", table.reindex(columns=columns))
    estimate, _, _, held_out, fitted = values.T
    notes = table.reindex(columns=["note"])["note"].astype("string").fillna("")
    names_rows = notes.str.contains(NAMES_ROWS).to_numpy(bool)
    loss = fitted - held_out
    inflated = (held_out < LEAST_KEPT * fitted) & (
        loss > LEAST_LOST * np.nanmax(held_out, initial=0)
    )
    inflated |= names_rows | (np.isnan(fitted) & (held_out <= 0))
    if with_bars := measure == "tau" and not np.isnan(held_out).all():
        score, last = held_out, notes.str.contains("identifier").to_numpy(bool)
    else:
        score, last = estimate, inflated
    order = np.lexsort((-(score if with_bars else np.abs(score)), last))[: top or USUAL_TOP]

    remarks = notes.iloc[order]
    ax = row_axes(ax, table.index[order], 56 + canvas.label_width(set(remarks)), margin=11)
    legend: list[canvas.Entry] = []
    if with_bars:
        rows, lengths = np.arange(len(order)), np.nan_to_num(held_out[order]).clip(0)
        colours = [canvas.GREY if doubt else canvas.BLUE for doubt in names_rows[order]]
        ax.barh(rows, lengths, height=0.7, color=colours, alpha=0.45, linewidth=0)
        legend.append((Patch(facecolor=canvas.BLUE, alpha=0.45), "held out (bar and number)"))
    labels = "fitted, with interval", "inflated by chance"
    longest = ax.dataLim.x1 if with_bars else 0
    legend += _draw_intervals(ax, values[order, :3], inflated[order], labels, longest)
    most = label_length(0.7 * canvas.room(ax)[0])
    texts = [remark and short_labels([remark], most)[0] for remark in remarks]
    _write_values(ax, score[order], texts)
    title, scale = MEASURE_TITLES[measure]
    title += f" for {short_name(target, 'the target')}"
    if len(order) < len(table):
        title += f": the best {len(order):,} of {counted(len(table), 'feature')}"
    return canvas.finish(ax, title, scale, "", legend)


def compare(
    table: pd.DataFrame,
    *,
    measure: str = "tau",
    feature: Hashable = None,
    target: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one association, and its interval, in each part of a table.

    Parameters
    ----------
    table : DataFrame
        A row for each part, in the order to draw, with ``rows``, ``estimate``, ``low`` and
        ``high``. The name of the index names the column that divides the table. Where a column
        ``doubtful`` is true, the estimate is hollow. Of more than 40 parts, the largest are drawn.
    measure : str, default "tau"
        Which measure `table` holds.
    feature, target : label, optional
        Their names, for the title.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> table = pd.DataFrame({"rows": [900, 400], "estimate": [0.2, 0.1]}, ["north", "south"])
    >>> ax = compare(table.assign(low=[0.16, 0.04], high=[0.24, 0.16]), feature="plan")
    >>> ax.get_title()
    'plan against the target, in each part'
    >>> plt.close(ax.figure)
    """
    check_columns("table", table, ["rows", *INTERVAL])
    check_choice("measure", measure, MEASURE_TITLES)
    values, parts = floats("table", table[[*INTERVAL, "rows"]]), len(table)
    largest = np.sort(np.argsort(-values[:, 3], kind="stable")[:USUAL_TOP])
    table, values = table.iloc[largest], values[largest]
    ax = row_axes(ax, table.index, 62, margin=11)
    name, scale = MEASURE_TITLES[measure]
    hollow = table["doubtful"].to_numpy(bool) if "doubtful" in table else np.zeros(len(table), bool)
    # Hollow marks may widen the scale, but a tiny part must not squeeze the rest.
    reach = np.nanmax(values[hollow, :3], initial=0)
    reach = min(reach, MOST_WIDENING * np.nanmax(values[~hollow, :3], initial=0) or reach)
    labels = f"{name}, with its interval", "may be mostly chance"
    legend = _draw_intervals(ax, values[:, :3], hollow, labels, reach)
    low, high = values[hollow, 1:3].T
    ax.hlines(np.flatnonzero(hollow), low, high, color=canvas.GREY, alpha=0.5, linewidth=1)
    _write_values(ax, values[:, 0], [counted(rows, "row") for rows in values[:, 3]])
    title = f"{short_name(feature, 'The feature')} against {short_name(target, 'the target')}"
    part = feature_name(table.index, "")
    title += f", by {part}" if part else ", in each part"
    if len(table) < parts:
        title += f": the largest {len(table)} of {parts:,}"
    return canvas.finish(ax, title, scale, "", legend)


def _draw_intervals(
    ax: Axes, intervals: np.ndarray, hollow: np.ndarray, labels: tuple[str, str], reach: float
) -> list[canvas.Entry]:
    """Fix the scale on the sound estimates and `reach`, and keep the hollow ones within it."""
    rows, (estimate, low, high) = np.arange(len(intervals)), intervals.T
    shown = [0, reach, *intervals[~hollow].ravel()]
    least, most = np.nanmin(shown), np.nanmax(shown)
    span = most - least or np.nanmax(estimate, initial=0) or 1
    edge = least + 1.06 * span
    ax.set_xlim(least - 0.02 * span, edge + 0.02 * span)
    ax.axvline(0, color=canvas.GREY, linewidth=0.8)
    ax.hlines(rows, *ax.get_xlim(), color=canvas.GREY, alpha=0.15, linewidth=0.8, zorder=0)
    ax.hlines(rows[~hollow], low[~hollow], high[~hollow], color=canvas.ink(), linewidth=1.3)
    kinds = [
        (~hollow, "o", canvas.ink(), labels[0]),
        (hollow & (estimate <= edge), "o", "none", labels[1]),
        (hollow & (estimate > edge), ">", "none", "inflated, off the scale"),
    ]
    legend: list[canvas.Entry] = []
    for chosen, marker, fill, text in kinds:
        if chosen.any():
            colour = canvas.GREY if fill == "none" else fill
            places = np.minimum(estimate[chosen], edge), rows[chosen]
            (dots,) = ax.plot(
                *places, marker, color=colour, mfc=fill, mew=1, ms=canvas.font_size() / 2
            )
            legend.append((dots, text))
    return legend


def _write_values(ax: Axes, values: np.ndarray, remarks: list[str]) -> None:
    """Write each row's number and remark on the right."""
    digits = min(decimals(np.nanmax(np.abs(values), initial=0)), 4)
    numbers = [
        "undefined" if np.isnan(value) else f"{round(value, digits) + 0.0:.{digits}f}"  # never -0
        for value in values
    ]
    labels = [
        f"{number}   {remark}".rstrip() for number, remark in zip(numbers, remarks, strict=True)
    ]
    set_ticks(outer_axis(ax, "right"), np.arange(len(values)), labels, gap=1.1)
