"""Scores as curves: along a path of merges, the steps of a selection, or periods of time."""

from __future__ import annotations

from decimal import ROUND_CEILING, Context

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1 import make_axes_locatable

from pdcat._errors import check_whole
from pdcat._levels.text import counted, level_text
from pdcat.plot import _canvas as canvas
from pdcat.plot._inputs import (
    check_columns,
    floats,
    largest_first,
    literal,
    short_labels,
    short_name,
)

SCORES = ["groups", "tau", "tau_held_out", "gini_reliability"]
ASSOCIATION = "association, τ"
THRESHOLD_PATH = "the path of threshold=; groups= and the default merge may differ"
BEST_PATH = "each point is the merge that groups= gives"
STRIP = 0.3  # the share of the height that reliability takes
MOST_COLOURED = 6  # features that get a colour; the others are grey
SHIFTED = 0.1  # the stability index that is usually taken for a real change


def merge_path(
    path: pd.DataFrame,
    *,
    chosen: int | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw association and reliability against the number of groups.

    Fitted and held-out τ are above, and E(Gini) is in a strip below.

    Parameters
    ----------
    path : DataFrame
        A row per cut, with the columns ``groups``, ``tau``, ``tau_held_out`` and, for
        classes, ``gini_reliability``. With a column ``threshold`` it is the path of a rising
        threshold, and without, that of the best merge into each number of groups.
    chosen : int, optional
        The position of the row to mark. By default, the fewest groups with the best held-out τ.
    title : str, optional
        Replaces the title.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> path = pd.DataFrame({"threshold": [0, 0.01, 0.2], "groups": [9, 3, 1]})
    >>> path = path.assign(tau=[0.3, 0.28, 0], tau_held_out=[0.2, 0.25, 0])
    >>> ax = pdcat.plot.merge_path(path.assign(gini_reliability=[0.8, 0.5, 0]))
    >>> ax.get_legend().get_texts()[-1].get_text()
    'best: 3 groups, threshold 0.01'
    """
    check_columns("path", path, SCORES[:-1])
    check_whole("chosen", chosen, 0)
    scores = floats("path", path.reindex(columns=SCORES))
    groups, fitted, held_out, _ = scores.T
    verdict = "best" if chosen is None else "chosen"
    if chosen is None:
        chosen = int(np.lexsort((groups, -(fitted if np.isnan(held_out).all() else held_out)))[0])
    elif chosen >= len(path):
        raise ValueError(f"chosen must be a row position, below {len(path)}; got {chosen!r}.")

    ax = canvas.axes_for(ax, 66, 42)
    order = np.argsort(groups, kind="stable")
    most = int(groups.max())
    if logarithmic := most > 30:
        ax.set_xscale("log")
    ticks = [*canvas.round_numbers(most), most] if logarithmic else range(1, most + 1)
    canvas.number_columns(ax.xaxis, ticks)
    legend = _draw_path(ax, groups[order], scores[order])
    by_threshold = "threshold" in path and path["threshold"].notna().any()
    threshold = path["threshold"].iloc[chosen] if by_threshold else np.nan
    note = "" if pd.isna(threshold) else f", threshold {_rounded_up(threshold):g}"
    legend.append(_mark_choice(ax, groups[chosen], scores[chosen], verdict, note))
    title = "Association and reliability as levels merge" if title is None else str(title)
    xlabel = "groups (log scale)\n" if logarithmic else "groups\n"
    xlabel += THRESHOLD_PATH if by_threshold else BEST_PATH
    return canvas.finish(ax, title, xlabel, ASSOCIATION, legend)


def selection(steps: pd.DataFrame, *, title: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw association and reliability after each step of a forward selection.

    Fitted and held-out τ are above, and E(Gini) is in a strip below. The last step is marked as
    chosen.

    Parameters
    ----------
    steps : DataFrame
        A row per step, with the columns ``feature``, ``groups``, ``tau``, ``tau_held_out`` and,
        for classes, ``gini_reliability``. Without rows, the plot says that nothing was selected.
    title : str, optional
        Replaces the title.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> steps = pd.DataFrame({"feature": ["job", "age"], "groups": [3, 7], "tau": [0.2, 0.3]})
    >>> steps = steps.assign(tau_held_out=[0.19, 0.27], gini_reliability=[0.5, 0.7])
    >>> ax = pdcat.plot.selection(steps)
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['job', '+age']
    """
    check_columns("steps", steps, ["feature", *SCORES[:-1]])
    title = "Association and reliability as features join" if title is None else str(title)
    xlabel = "feature added at each step"
    if steps.empty:
        ax = canvas.axes_for(ax, 48, 24)
        ax.text(0.5, 0.5, "Nothing was selected", ha="center", va="center", transform=ax.transAxes)
        ax.set(xticks=[], yticks=[])
        return canvas.finish(ax, title, xlabel, ASSOCIATION)

    scores, count = floats("steps", steps.reindex(columns=SCORES)), len(steps)
    first, *later = short_labels(steps["feature"], 200)
    labels = [first, *(f"+{label}" for label in later)]
    ax = canvas.axes_for(ax, np.clip(20 + 2.2 * count, 64, 90), 42 + canvas.label_width(labels) / 2)
    positions = np.arange(1, count + 1)
    legend = [*_draw_path(ax, positions, scores), _mark_choice(ax, count, scores[-1], "chosen")]
    ax.set_xlim(0.5, count + 0.5)
    width, height = canvas.room(ax)
    canvas.name_columns(ax.xaxis, positions, labels, width / count, height)
    return canvas.finish(ax, title, xlabel, ASSOCIATION, legend)


def _rounded_up(threshold: float) -> float:
    """Keep three digits. Rounded down, a threshold would fall short of its own merge."""
    return float(Context(3, ROUND_CEILING).create_decimal(f"{threshold:.12g}"))


def _draw_path(ax: Axes, positions: np.ndarray, scores: np.ndarray) -> list[canvas.Entry]:
    """Draw the three curves, and return their legend entries."""
    _, fitted, held_out, gini = scores.T
    current, has_strip = ax.figure.gca(), not np.isnan(gini).all()
    strip = ax.twinx() if has_strip else ax
    ax.figure.sca(current)
    curves = [
        (ax, fitted, "τ, fitted", canvas.BLUE, "--", "o"),
        (ax, held_out, "τ, held out", canvas.GREEN, "-", "s"),
        (strip, gini, "E(Gini)", canvas.ORANGE, "-", "^"),
    ]
    legend: list[canvas.Entry] = []
    for side, values, label, colour, style, marker in curves:
        if not np.isnan(values).all():
            marker = marker if len(positions) <= 30 else ""
            (line,) = side.plot(positions, values, color=colour, linestyle=style, marker=marker)
            legend.append((line, label))

    if not has_strip:
        return legend
    # Each scale has its own band, because crossings of unrelated scales would mean nothing.
    low = float(np.nanmin([fitted, held_out], initial=0))
    high = max(float(np.nanmax([fitted, held_out], initial=0)), low + 0.001)
    bottom, top = low - 0.08 * (high - low), high + 0.08 * (high - low)
    ticks = MaxNLocator(6, steps=[1, 2, 5]).tick_values(low, high)
    ax.set_yticks([tick for tick in ticks if bottom < tick < top])
    ax.set_ylim(top - (top - bottom) / (1 - STRIP), top)
    ax.axhspan(ax.get_ylim()[0], bottom, color=canvas.GREY, alpha=0.12, linewidth=0)
    strip.set(ylim=(-0.12, 1.24 / STRIP - 0.12), yticks=[0, 0.5, 1])
    strip.set_ylabel("E(Gini): smaller\nis more reliable", y=0, ha="left", multialignment="left")
    strip.grid(False)
    return legend


def _mark_choice(
    ax: Axes, position: float, row: np.ndarray, verdict: str, note: str = ""
) -> canvas.Entry:
    groups, fitted, held_out, _ = row
    ax.axvline(position, color=canvas.GREY, linestyle=":", zorder=1)
    score = fitted if np.isnan(held_out) else held_out
    (ring,) = ax.plot(position, score, "o", ms=1.3 * canvas.font_size(), mfc="none", mew=1.5)
    ring.set_markeredgecolor(canvas.ink())
    return ring, f"{verdict}: {counted(groups, 'group')}{note}"


def drift(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw a fit's score, its stability index and the base rate, period by period.

    The score is `tau_shifted`, which a moved base rate does not lower. For a single fit,
    `tau_rebased` is drawn too: the gap between them is what recalibrating would win back. Of many
    features, the six whose rows have moved most are named. By chance alone, a period of n rows in k
    groups has a stability index of about (k - 1) / n, so short periods may cross the line at 0.1.

    Parameters
    ----------
    table : DataFrame
        What ``evaluate(df, by=...)`` gives. The base rates are in its ``attrs``; without them, or
        for more than two classes, `target_psi` is drawn instead.
    ax : Axes, optional
        Where to draw; it is split into panels. By default, a new figure.

    Returns
    -------
    Axes
        The top panel.

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20, "week": [1, 2] * 30})
    >>> ax = pdcat.plot.drift(df.catassoc.fit_merge("x", target="y").evaluate(df, by="week"))
    >>> ax.get_title()
    'Drift by week'
    """
    names = ["tau_shifted", "tau_rebased", "psi", "target_psi"]
    check_columns("table", table, names)
    if table.index.nlevels != 2:
        raise ValueError("table must have a row for each period. Pass by= to evaluate.")
    (period, periods), (feature, features) = (
        pd.factorize(table.index.get_level_values(level), use_na_sentinel=False) for level in (0, 1)
    )
    values = np.full((len(names), len(features), len(periods)), np.nan)
    values[:, feature, period] = floats("table", table[names]).T
    score, rebased, psi, target_psi = values

    top = lowest = canvas.axes_for(ax, 64, 20 if np.isnan(score).all() else 46)
    panels, divider, current = [top], make_axes_locatable(top), top.figure.gca()
    for _ in range(0 if np.isnan(score).all() else 2):  # without a target there is only the index
        lowest.tick_params(labelbottom=False)
        panels.append(lowest := divider.append_axes("bottom", "75%", pad="12%", sharex=top))
    top.figure.sca(current)
    order, legend = largest_first(np.nan_to_num(psi).max(axis=1)), []
    labels = short_labels(features)
    for rank, row in enumerate(order):
        style: dict = {"color": canvas.GREY, "alpha": 0.4, "linewidth": 1, "zorder": 1}
        style = {"color": canvas.PALETTE[rank], "marker": "."} if rank < MOST_COLOURED else style
        for panel, lines in zip(panels[:2][::-1], (psi, score), strict=False):
            [line] = panel.plot(lines[row], **style)
        if rank <= MOST_COLOURED:
            legend.append((line, labels[row] if rank < MOST_COLOURED else "other features"))
    stability = panels[:2][-1]
    stability.axhline(SHIFTED, color=canvas.RED, linewidth=1, linestyle=":")
    stability.set_yscale("symlog", linthresh=SHIFTED)
    stability.yaxis.set_major_formatter("{x:g}")
    stability.set(ylim=(0, max(2 * SHIFTED, 1.5 * np.nanmax(psi))), ylabel="stability, psi")
    if len(panels) > 1:
        top.axhline(0, color=canvas.GREY, linewidth=0.8)
        if len(features) == 1:
            [stale] = top.plot(rebased[0], color=canvas.ORANGE, linestyle="--", marker=".")
            legend = [(line, "moved to each period's base rate"), (stale, "as fitted")]
        _draw_base_rate(lowest, table, periods, target_psi[0])
    by = short_name(table.index.names[0], "by")
    by = "period" if by == "by" else by  # values with no name take that of the argument
    slot = canvas.room(top)[0] / len(periods)
    canvas.name_columns(lowest.xaxis, np.arange(len(periods)), periods, slot, canvas.room(top)[1])
    lowest.set_xlabel(literal(by))
    for panel in panels[1:]:
        canvas.keep_from_tex(panel)
    if len(panels) == 1:
        return canvas.finish(top, f"Drift by {by}", by, "stability, psi", legend)
    return canvas.finish(top, f"Drift by {by}", "", "score, τ", legend)


def _draw_base_rate(
    ax: Axes, table: pd.DataFrame, periods: pd.Index, target_psi: np.ndarray
) -> None:
    base = table.attrs.get("base_rate")
    if base is None:
        ax.plot(target_psi, color=canvas.ink(), marker=".")
        ax.set(ylim=(0, None), ylabel="target psi")
        return
    ax.plot([base["blocks"].get(str(each), np.nan) for each in periods], ".-", color=canvas.ink())
    line = ax.axhline(base["fitted"], color=canvas.GREY, linewidth=1, linestyle="--")
    ax.legend([line], ["in the fit"], frameon=False)
    ax.set_ylabel(canvas.wrapped(level_text(base["label"]), 10))
