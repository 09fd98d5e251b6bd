"""How a fit has held up, period by period."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from mpl_toolkits.axes_grid1 import make_axes_locatable

from pdcat._levels.text import level_text
from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import check_columns, floats
from pdcat.plot._labels import name_columns
from pdcat.plot._text import literal, short_labels, short_name

MOST_NAMED = 6  # features that get a colour; the others are grey
SHIFTED = 0.1  # the stability index that is usually taken for a real change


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
    >>> import matplotlib.pyplot as plt, pdcat
    >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20, "week": [1, 2] * 30})
    >>> ax = drift(df.catassoc.fit_merge("x", target="y").evaluate(df, by="week"))
    >>> ax.get_title()
    'Drift by week'
    >>> plt.close(ax.figure)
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
    order, legend = np.argsort(-np.nan_to_num(psi).max(axis=1), kind="stable"), []
    labels = short_labels(features)
    for rank, place in enumerate(order):
        style: dict = {"color": canvas.GREY, "alpha": 0.4, "linewidth": 1, "zorder": 1}
        style = {"color": canvas.PALETTE[rank], "marker": "."} if rank < MOST_NAMED else style
        for panel, lines in zip(panels[:2][::-1], (psi, score), strict=False):
            [line] = panel.plot(lines[place], **style)
        if rank <= MOST_NAMED:
            legend.append((line, labels[place] if rank < MOST_NAMED else "other features"))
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
    by = short_name(table.index.names[0], "period")
    slot = canvas.room(top)[0] / len(periods)
    name_columns(lowest.xaxis, np.arange(len(periods)), periods, slot, canvas.room(top)[1])
    lowest.set_xlabel(literal(by))
    for panel in panels[1:]:
        canvas.keep_from_tex(panel)
    if len(panels) == 1:
        return canvas.finish(top, f"Drift by {by}", by, "stability, psi", legend)
    return canvas.finish(top, f"Drift by {by}", "", "held-out τ", legend)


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
