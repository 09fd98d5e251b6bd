"""A row for each estimate: associations, means, a model's effects and its calibration."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pdcat._errors import check_choice, check_whole
from pdcat._levels.text import counted, digits_to_tell_apart, number_text
from pdcat.plot import _canvas as canvas
from pdcat.plot._inputs import (
    MEASURE_TITLES,
    check_columns,
    decimals,
    feature_name,
    floats,
    largest_first,
    non_negative,
    short_labels,
    short_name,
)
from pdcat.plot._rows import (
    MOST_LEVEL_ROWS,
    Rows,
    add_size_column,
    banded_rows,
    draw_against,
    draw_intervals,
    draw_level_intervals,
    mark_cuts,
    mark_overall,
    name_bands,
    row_axes,
    write_on_right,
)

INTERVAL_COLUMNS = ["estimate", "low", "high"]
USUAL_TOP = 40
MOST_WIDENING = 3
# The notes of columns that fit any target.
IDENTIFIER_NOTES = "identifier|numbers in a Categorical|many small levels"
LEAST_KEPT = 0.5  # a fitted τ is inflated if held-out rows keep less than this share of it,
LEAST_LOST = 0.1  # and the loss is at least this share of the best held-out τ
MEAN_COLUMNS = ["mean", "low", "high"]
Z = 1.96  # standard errors on either side of a 95% interval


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
    >>> import pandas as pd, pdcat
    >>> table = pd.DataFrame({"estimate": [1, 0.2], "tau_held_out": [0, 0.19]}, ["id", "plan"])
    >>> ax = pdcat.plot.ranking(table.assign(low=[None, 0.17], high=[None, 0.23]), target="churn")
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['plan', 'id']
    """
    check_columns("table", table, INTERVAL_COLUMNS)
    check_choice("measure", measure, MEASURE_TITLES)
    check_whole("top", top)
    columns = [*INTERVAL_COLUMNS, "tau_held_out", "estimate" if measure == "tau" else "tau"]
    values = floats("table", table.reindex(columns=columns))
    estimate, _, _, held_out, fitted = values.T
    notes = table.reindex(columns=["note"])["note"].astype("string").fillna("")
    identifies = notes.str.contains(IDENTIFIER_NOTES).to_numpy(bool)
    loss = fitted - held_out
    inflated = (held_out < LEAST_KEPT * fitted) & (
        loss > LEAST_LOST * np.nanmax(held_out, initial=0)
    )
    inflated |= identifies | (np.isnan(fitted) & (held_out <= 0))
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
        colours = [canvas.GREY if grey else canvas.BLUE for grey in identifies[order]]
        ax.barh(rows, lengths, height=0.7, color=colours, alpha=0.45, linewidth=0)
        legend.append((Patch(facecolor=canvas.BLUE, alpha=0.45), "held out (bar and number)"))
    labels = "fitted, with interval", "inflated by chance"
    longest = ax.dataLim.x1 if with_bars else 0
    legend += _draw_associations(ax, values[order, :3], inflated[order], labels, longest)
    most = canvas.label_length(0.7 * canvas.room(ax)[0])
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
    >>> import pandas as pd, pdcat
    >>> table = pd.DataFrame({"rows": [900, 400], "estimate": [0.2, 0.1]}, ["north", "south"])
    >>> ax = pdcat.plot.compare(table.assign(low=[0.16, 0.04], high=[0.24, 0.16]), feature="plan")
    >>> ax.get_title()
    'plan against the target, in each part'
    """
    check_columns("table", table, ["rows", *INTERVAL_COLUMNS])
    check_choice("measure", measure, MEASURE_TITLES)
    values, parts = floats("table", table[[*INTERVAL_COLUMNS, "rows"]]), len(table)
    largest = np.sort(largest_first(values[:, 3])[:USUAL_TOP])
    table, values = table.iloc[largest], values[largest]
    ax = row_axes(ax, table.index, 62, margin=11)
    name, scale = MEASURE_TITLES[measure]
    hollow = table["doubtful"].to_numpy(bool) if "doubtful" in table else np.zeros(len(table), bool)
    # Hollow marks may widen the scale, but a tiny part must not squeeze the rest.
    reach = np.nanmax(values[hollow, :3], initial=0)
    reach = min(reach, MOST_WIDENING * np.nanmax(values[~hollow, :3], initial=0) or reach)
    labels = f"{name}, with its interval", "may be mostly chance"
    legend = _draw_associations(ax, values[:, :3], hollow, labels, reach)
    low, high = values[hollow, 1:3].T
    ax.hlines(np.flatnonzero(hollow), low, high, color=canvas.GREY, alpha=0.5, linewidth=1)
    _write_values(ax, values[:, 0], [counted(rows, "row") for rows in values[:, 3]])
    title = f"{short_name(feature, 'The feature')} against {short_name(target, 'the target')}"
    part = feature_name(table.index, "")
    title += f", by {part}" if part else ", in each part"
    if len(table) < parts:
        title += f": the largest {len(table)} of {parts:,}"
    return canvas.finish(ax, title, scale, "", legend)


def _draw_associations(
    ax: Axes, intervals: np.ndarray, hollow: np.ndarray, labels: tuple[str, str], reach: float
) -> list[canvas.Entry]:
    """Fix the scale on the sound estimates and `reach`, and keep the hollow ones within it."""
    rows, estimate = np.arange(len(intervals)), intervals[:, 0]
    shown = [0, reach, *intervals[~hollow].ravel()]
    least, most = np.nanmin(shown), np.nanmax(shown)
    span = most - least or np.nanmax(estimate, initial=0) or 1
    edge = least + 1.06 * span
    ax.set_xlim(least - 0.02 * span, edge + 0.02 * span)
    ax.axvline(0, color=canvas.GREY, linewidth=0.8)
    ax.hlines(rows, *ax.get_xlim(), color=canvas.GREY, alpha=0.15, linewidth=0.8, zorder=0)
    size: dict = {"mew": 1, "ms": canvas.font_size() / 2}
    dots = draw_intervals(ax, rows[~hollow], intervals[~hollow], canvas.ink(), 1.3, **size)
    legend: list[canvas.Entry] = [] if hollow.all() else [(dots, labels[0])]
    for chosen, marker, text in [
        (hollow & (estimate <= edge), "o", labels[1]),
        (hollow & (estimate > edge), ">", "inflated, off the scale"),
    ]:
        if chosen.any():
            x = np.minimum(estimate[chosen], edge)
            [marks] = ax.plot(x, rows[chosen], marker, color=canvas.GREY, mfc="none", **size)
            legend.append((marks, text))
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
    write_on_right(ax, labels)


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
    >>> import pandas as pd, pdcat
    >>> table = pd.DataFrame({"rows": [90, 20], "mean": [1.2, 3.4]}, ["a | c", "b"])
    >>> ax = pdcat.plot.means(table.assign(low=[1.0, 2.5], high=[1.4, 4.3]), label="mean price")
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['b', 'a | c']
    """
    check_columns("table", table, ["rows", *MEAN_COLUMNS])
    if "group" in table:
        check_columns("table", table, ["group_mean"])
    if not ordered:
        keys = [name for name in ("group_mean", "mean") if name in table]
        table = table.sort_values(keys, ascending=False, kind="stable")
    values, sizes = floats("table", table[MEAN_COLUMNS]), non_negative("table", table["rows"])
    title, xlabel = feature_name(table.index), f"{label}, with 95% interval"
    if "group" not in table:
        ax = row_axes(ax, table.index, 58, margin=11, row=2.1)
        legend = draw_means(ax, Rows.even(len(table)), values, overall, sizes)
        return canvas.finish(ax, f"{title}: {counted(len(table), 'group')}", xlabel, "", legend)

    codes, groups = pd.factorize(table["group"])
    width = 56 + canvas.label_width(table.index) + canvas.label_width(groups)
    ax = canvas.axes_for(ax, width, 12 + 1.5 * np.clip(len(table), 6, MOST_LEVEL_ROWS))
    rows = banded_rows(codes)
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
    draw_level_intervals(
        ax, rows, *(np.where(is_pale, np.nan, v)[:, None] for v in (mean, low, high))
    )
    cut = mark_cuts(ax, rows.centres[~is_pale], values[~is_pale, 1:], start, stop)
    ax.plot(mean[is_pale], rows.centres[is_pale], "o", color=canvas.BLUE, mfc="none", alpha=0.6)

    edge, digits = start + span * (1.2 if numbered else 1.04), digits_to_tell_apart(marks)
    if numbered:
        known = ~np.isnan(mean)
        texts = [
            ax.text(edge - 0.02 * span, centre, number_text(value, digits), ha="right", va="center")
            for value, centre in zip(mean[known], rows.centres[known], strict=True)
        ]
        ax.add_artist(canvas.NumberFitter(ax, 0.2 * span, rows.heights[known], texts))
    ax.set_xlim(start - 0.04 * span, edge + 0.26 * span)
    steps = np.round(MaxNLocator(5, steps=[1, 2, 5]).tick_values(start, start + span), 12) + 0.0
    ticks = steps[(start - 0.04 * span <= steps) & (steps <= start + 1.02 * span)]
    labels = [f"{tick:,.12g}" for tick in ticks]
    gap = canvas.label_width(["rows", *labels]) + 0.6
    add_size_column(ax, rows, sizes, edge, span, dict(zip(ticks, labels, strict=True)), gap)
    ax.spines["bottom"].set_bounds(start - 0.04 * span, start + 1.02 * span)
    if overall is None:
        return cut
    return [mark_overall(ax, overall, number_text(overall, digits), zorder=1), *cut]


def drivers(table: pd.DataFrame, *, target: Hashable = None, ax: Axes | None = None) -> Axes:
    """Draw each column's share of what is explained, beside what it adds to the other columns.

    Parameters
    ----------
    table : DataFrame
        By feature: ``kept``, ``share`` and ``added``, as in ``Effects.drivers``. The first 40 are
        drawn, in the order given.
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
    >>> table = pd.DataFrame({"share": [0.7, 0.3], "added": [0.12, 0]}, ["age", "grey hair"])
    >>> ax = pdcat.plot.drivers(table.assign(kept=[True, False]), target="retired")
    >>> ax.get_title()
    'What tells about retired'
    """
    check_columns("table", table, ["kept", "share", "added"])
    shown = table.head(USUAL_TOP)
    kept, share, added = floats("table", shown[["kept", "share", "added"]]).T
    ax, legend = row_axes(ax, shown.index, 56, margin=11), []
    for is_kept, colour, text in [(1, canvas.BLUE, "kept"), (0, canvas.GREY, "dropped")]:
        if len(rows := np.flatnonzero(kept == is_kept)):
            bars = ax.barh(rows, share[rows], 0.7, color=colour, alpha=0.7, linewidth=0)
            legend.append((bars[0], text))
    ax.set_xlim(0, 1.03 * share.max() or 1)
    ax.xaxis.set_major_formatter("{x:.0%}")
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    texts = [
        "adds nothing"
        if not is_kept
        else "unknown"
        if np.isnan(own)
        else f"adds {round(own, 3) + 0.0:.3f}"
        for own, is_kept in zip(added, kept, strict=True)
    ]
    write_on_right(ax, texts, "held-out τ lost without it")
    title = f"What tells about {short_name(target, 'the target')}"
    if len(shown) < len(table):
        title += f": {len(shown)} of {counted(len(table), 'column')}"
    return canvas.finish(ax, title, "share of the explained variance", "", legend)


def effects(
    table: pd.DataFrame, *, label: str = "score", ordered: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw the effect of each group of a column, with its interval, beside its unadjusted one.

    Parameters
    ----------
    table : DataFrame
        By group: ``rows``, ``effect``, ``se`` and ``unadjusted``, the effect with no other column.
        If it has both ``low`` and ``high``, they are the 95% interval; otherwise that is 1.96
        errors on either side of the effect. The name of the index names the feature.
    label : str, default "score"
        What the effects add up to, such as "log-odds of default".
    ordered : bool, default False
        Keep the order given, rather than putting the highest effect first.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> table = pd.DataFrame({"effect": [-0.1, 0.4], "se": [0.02, 0.08]}, ["a | c", "b"])
    >>> ax = pdcat.plot.effects(table.assign(rows=[80, 20], unadjusted=[-0.2, 0.8]))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['b', 'a | c']
    """
    columns = ["effect", "se", "unadjusted", "rows"]
    check_columns("table", table, columns)
    table = table if ordered else table.sort_values("effect", ascending=False, kind="stable")
    effect, error, unadjusted, sizes = floats("table", table[columns]).T
    ax = row_axes(ax, table.index, 56, margin=11)
    intervals = np.c_[effect, effect - Z * error, effect + Z * error]
    if {"low", "high"} <= set(table):
        intervals[:, 1:] = floats("table", table[["low", "high"]])
    labels = "given the other columns, with 95% interval", "unadjusted"
    legend = draw_against(ax, intervals, unadjusted, sizes, labels)
    title = f"Effects of {feature_name(table.index)}"
    return canvas.finish(ax, title, f"effect on the {label}", "", legend)


def calibration(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw what happened in each band or level, with its interval, beside what was expected.

    Parameters
    ----------
    table : DataFrame
        What a fit's ``calibration`` gives.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"x": list("aaaabbbb") * 50, "y": list("pppqpqqq") * 50})
    >>> ax = pdcat.plot.calibration(df.catassoc.fit_effects(target="y").calibration(df))
    """
    check_columns("table", table, columns := ["actual", "low", "high", "expected", "rows"])
    values, labels = floats("table", table[columns]), ("actual, with 95% interval", "expected")
    ax = row_axes(ax, table.index, 56, margin=11)
    legend = draw_against(ax, values[:, :3], values[:, 3], values[:, 4], labels)
    by = "band of the prediction" if "captured" in table else feature_name(table.index)
    scale = "rate for one unit of exposure" if "exposure" in table else "share of events, or mean"
    return canvas.finish(ax, f"Actual against expected, by {by}", scale, "", legend)
