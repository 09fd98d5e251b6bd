"""Scores of features, drawn against their rank."""

from __future__ import annotations

from collections.abc import Hashable
from numbers import Integral

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pdcat._errors import check_number, check_whole
from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import check_type, floats
from pdcat.plot._labels import name_columns, number_columns, round_numbers
from pdcat.plot._text import counted, short_labels, short_name

MOST_NAMED = 40  # of longer rankings, only the leaders are named
LEADERS = 10
MARKERS = "os^DvP<X>p"
MOST_CURVES = 20  # each colour of the palette, solid and dashed


def entropy(
    scores: pd.Series,
    *,
    cutoff: float | None = None,
    order_name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the entropy of each feature against its rank.

    Up to 40 features are all named. Of more, the first ten are named and the rest follow on a
    logarithmic scale.

    Parameters
    ----------
    scores : Series
        Entropy in bits by feature, in the order to draw. NaN leaves a gap.
    cutoff : int or float, optional
        An int marks that many features as kept, and a float marks that entropy.
    order_name : str, optional
        What the features are ordered by, such as ``"term frequency"``.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> ax = entropy(pd.Series({"city": 3.1, "job": 2.2, "sex": 1.0}), cutoff=2)
    >>> ax.get_legend().get_texts()[0].get_text()
    'first 2 of 3 kept'
    >>> plt.close(ax.figure)
    """
    check_type("scores", scores, pd.Series)
    order = "in rank order" if order_name is None else f"ranked by {short_name(order_name, '')}"
    title = f"Entropy of {counted(len(scores), 'feature')}"
    return _one_curve(ax, scores, cutoff, title, f"feature, {order}", "entropy (bits)")


def uc(
    scores: pd.Series | pd.DataFrame,
    *,
    cutoff: float | None = None,
    target: Hashable = None,
    top: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the uncertainty coefficient, I(X;Y) / H(X), of each feature against its rank.

    Parameters
    ----------
    scores : Series or DataFrame
        A Series by feature is drawn in the order given, as in `entropy`. A DataFrame of features
        by labels gives a curve per label, each sorted best first. The legend names the 20 labels
        that score highest, each with its best feature.
    cutoff : int or float, optional
        An int marks that many features as kept, and a float marks that score.
    target : label, optional
        The target's name, for the title.
    top : int, optional
        Cut each curve after this many features.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> scores = pd.DataFrame({"sport": [0.6, 0.1], "money": [0.0, 0.4]}, ["goal", "bank"])
    >>> ax = uc(scores, target="topic")
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['sport (best: goal)', 'money (best: bank)']
    >>> plt.close(ax.figure)
    """
    check_type("scores", scores, pd.Series, pd.DataFrame)
    check_whole("top", top)
    name, ylabel = short_name(target, "the target"), "I(feature; target) / H(feature)"
    if isinstance(scores, pd.Series):
        title = f"Uncertainty coefficient for {name}"
        return _one_curve(ax, scores.iloc[:top], cutoff, title, "feature, in rank order", ylabel)

    values = floats("scores", scores)
    check_number("cutoff", cutoff)
    orders = np.argsort(-values, axis=0, kind="stable")[:top]
    curves = np.take_along_axis(values, orders, axis=0)
    named = np.sort(np.argsort(-curves[0], kind="stable")[:MOST_CURVES])
    ax = canvas.axes_for(ax, 74, 36 + 0.7 * len(named))
    leaders = np.unique(orders[0, named])
    leader_names = dict(zip(leaders, short_labels(scores.index[leaders], 20), strict=True))
    legend: list[canvas.Entry] = []
    for column, label in zip(named, short_labels(scores.columns[named]), strict=True):
        curve, best = curves[:, column], leader_names[orders[0, column]]
        note = "undefined" if np.isnan(curve[0]) else f"best: {best}"
        legend.append((_draw_curve(ax, curve, look=len(legend)), f"{label} ({note})"))
    if (others := np.delete(curves, named, axis=1)).size:
        ranks = np.arange(1, len(curves) + 1)
        lines = ax.plot(ranks, others, color=canvas.GREY, linewidth=0.6, alpha=0.4, zorder=1)
        legend.append((lines[0], counted(len(lines), "other label")))
    legend += _mark_cutoff(ax, curves, cutoff)
    xlabel = "rank of the feature for each label" + _rank_axis(ax, len(curves))
    title = f"Uncertainty coefficient for each label of {name}"
    return canvas.finish(ax, title, xlabel, ylabel, legend)


def _one_curve(
    ax: Axes | None, scores: pd.Series, cutoff: float | None, title: str, xlabel: str, ylabel: str
) -> Axes:
    values = floats("scores", scores)
    check_number("cutoff", cutoff)
    names = canvas.label_width(scores.index[:MOST_NAMED])
    width = max(44, 10 + 2.2 * len(values)) if len(values) <= MOST_NAMED else 66
    ax = canvas.axes_for(ax, width + 0.5 * names, 32 + 0.7 * names)
    _draw_curve(ax, values)
    legend = _mark_cutoff(ax, values, cutoff)
    xlabel += _rank_axis(ax, len(values), scores.index)
    return canvas.finish(ax, title, xlabel, ylabel, legend)


def _draw_curve(ax: Axes, values: np.ndarray, look: int = 0) -> Line2D:
    dashed, colour = divmod(look, len(canvas.PALETTE))
    return ax.plot(
        np.arange(1, len(values) + 1),
        values,
        color=canvas.PALETTE[colour],
        linestyle="--" if dashed else "-",
        marker=MARKERS[colour],
        markevery=slice(None if len(values) <= MOST_NAMED else LEADERS),
    )[0]


def _rank_axis(ax: Axes, count: int, features: pd.Index | None = None) -> str:
    """Scale both axes and label the ranks. Return a note on the scale, for the x label."""
    width, height = canvas.room(ax)
    ax.update_datalim([(1, 0)])
    ax.autoscale_view()
    if count <= np.clip(width / 1.8, 2 * LEADERS, MOST_NAMED):
        named, later, slot = count, [], width / count
        ax.set_xlim(0.4, count + 0.6)
    else:
        named, slot = LEADERS, width / 2 / LEADERS
        later = [count, *(rank for rank in round_numbers(count) if rank > named)]
        # The leaders take the left half, however long the tail.
        ax.set_xscale("symlog", linthresh=named, linscale=0.9 * np.log10(count / named))
        ax.set_xlim(0.4, count * (count / named) ** 0.05)
        ax.axvline(named, color=canvas.GREY, linewidth=0.6, alpha=0.5, zorder=0)
    ranks = [*range(1, named + 1), *later]
    if features is None:
        number_columns(ax.xaxis, ranks)
    else:
        labels = [*features[:named], *(f"#{rank:,}" for rank in later)]
        name_columns(ax.xaxis, ranks, labels, slot, height)
    return f" (log scale after {LEADERS})" if later else ""


def _mark_cutoff(ax: Axes, values: np.ndarray, cutoff: float | None) -> list[canvas.Entry]:
    if cutoff is None:
        return []
    style = {"color": canvas.ink(), "linestyle": ":"}
    if isinstance(cutoff, Integral):
        kept = min(int(cutoff), len(values))
        return [(ax.axvline(kept + 0.5, **style), f"first {kept:,} of {len(values):,} kept")]
    reached = f": {np.sum(values >= cutoff):,} at or above" if values.ndim == 1 else ""
    return [(ax.axhline(cutoff, **style), f"cutoff {cutoff:g}{reached}")]
