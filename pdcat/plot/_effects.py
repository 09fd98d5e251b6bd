"""An additive model: what its columns explain, and the effects of one column's groups."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pdcat._levels.text import counted
from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import check_columns, floats
from pdcat.plot._intervals import USUAL_TOP
from pdcat.plot._labels import outer_axis, row_axes, set_ticks
from pdcat.plot._text import feature_name, short_name

Z = 1.96  # standard errors on either side of a 95% interval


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
    >>> import matplotlib.pyplot as plt
    >>> table = pd.DataFrame({"share": [0.7, 0.3], "added": [0.12, 0]}, ["age", "grey hair"])
    >>> ax = drivers(table.assign(kept=[True, False]), target="retired")
    >>> ax.get_title()
    'What tells about retired'
    >>> plt.close(ax.figure)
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
        f"adds {round(own, 3) + 0.0:.3f}" if is_kept else "adds nothing"
        for own, is_kept in zip(added, kept, strict=True)
    ]
    right = outer_axis(ax, "right")
    set_ticks(right, np.arange(len(shown)), texts, gap=1.1)
    right.set_label_text("held-out τ lost without it")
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
        The name of the index names the feature.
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
    >>> import matplotlib.pyplot as plt
    >>> table = pd.DataFrame({"effect": [-0.1, 0.4], "se": [0.02, 0.08]}, ["a | c", "b"])
    >>> ax = effects(table.assign(rows=[80, 20], unadjusted=[-0.2, 0.8]))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['b', 'a | c']
    >>> plt.close(ax.figure)
    """
    columns = ["effect", "se", "unadjusted", "rows"]
    check_columns("table", table, columns)
    table = table if ordered else table.sort_values("effect", ascending=False, kind="stable")
    (effect, error, unadjusted, sizes), rows = floats("table", table[columns]).T, range(len(table))
    ax = row_axes(ax, table.index, 56, margin=11)
    ax.axvline(0, color=canvas.GREY, linewidth=0.8)
    ax.hlines(rows, effect - Z * error, effect + Z * error, color=canvas.BLUE, linewidth=1.5)
    [hollow] = ax.plot(unadjusted, rows, "o", color=canvas.ORANGE, mfc="none", mew=1.3)
    [dots] = ax.plot(effect, rows, "o", color=canvas.BLUE)
    # The interval of an effect that the rows hardly determine must not squeeze the others.
    marks = np.concatenate([[0], effect, unadjusted])
    reach = (np.nanmax(marks) - np.nanmin(marks)) / 2 or 1
    ends = np.append(marks, effect + np.minimum(Z * error, reach) * np.array([[-1], [1]]))
    ax.set_xlim(np.nanmin(ends) - reach / 10, np.nanmax(ends) + reach / 10)
    set_ticks(outer_axis(ax, "right"), rows, [counted(size, "row") for size in sizes], gap=1.1)
    legend = [(dots, "given the other columns, with 95% interval"), (hollow, "unadjusted")]
    title = f"Effects of {feature_name(table.index)}"
    return canvas.finish(ax, title, f"effect on the {label}", "", legend)
