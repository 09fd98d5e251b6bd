"""Scores of features: bars where they are few, a curve for a long ranking, a heatmap of labels."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from numbers import Integral

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from pdcat._errors import check_choice, check_number, check_whole
from pdcat._levels.text import counted
from pdcat.plot import _canvas as canvas
from pdcat.plot._inputs import (
    MEASURE_TITLES,
    check_type,
    decimals,
    floats,
    largest_first,
    noted,
    short_labels,
    short_name,
)
from pdcat.plot._matrices import draw_heatmap, heatmap_axes
from pdcat.plot._rows import row_axes

MOST_NAMED_RANKS = 40  # of longer rankings, only the leaders are named
LEADERS = 10
MARKERS = "os^DvP"  # one for each label; more labels make a heatmap
MOST_LABELS = 120  # in a heatmap


def entropy(
    scores: pd.Series,
    *,
    cutoff: float | None = None,
    order_name: str | None = None,
    ax: Axes | None = None,
    notes: Mapping[Hashable, str] | None = None,
) -> Axes:
    """Draw the entropy of each feature, in rank order.

    Up to 40 features each have a bar. More make a curve, on which the first ten are named and the
    rest follow on a logarithmic scale.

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
    notes : dict, optional
        A word to put beside some features, such as ``"identifier"``. Their bars are grey.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> ax = pdcat.plot.entropy(pd.Series({"city": 3.1, "job": 2.2, "sex": 1.0}), cutoff=2)
    >>> ax.get_legend().get_texts()[0].get_text()
    'first 2 of 3 kept'
    """
    check_type("scores", scores, pd.Series)
    order = "in rank order" if order_name is None else f"ranked by {short_name(order_name, '')}"
    title = f"Entropy of {counted(len(scores), 'feature')}"
    return _one_ranking(ax, scores, cutoff, notes, title, f"feature, {order}", "entropy (bits)")


def uc(
    scores: pd.Series | pd.DataFrame,
    *,
    cutoff: float | None = None,
    target: Hashable = None,
    top: int | None = None,
    ax: Axes | None = None,
    measure: str | None = None,
    notes: Mapping[Hashable, str] | None = None,
) -> Axes:
    """Draw the uncertainty coefficient, I(X;Y) / H(X), or another score, of each feature.

    Parameters
    ----------
    scores : Series or DataFrame
        A Series by feature is drawn in the order given, as in `entropy`. A DataFrame holds features
        by labels. Up to six labels each have a dot for every feature, or beyond 40 features a
        curve, sorted best first. More labels make a heatmap of their best features.
    cutoff : int or float, optional
        An int marks that many features as kept, and a float marks that score.
    target : label, optional
        The target's name, for the title.
    top : int, optional
        Draw this many features, or cut each curve after so many.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    measure : str, optional
        Which measure `scores` holds. By default the name that ``rank`` gave it, or else ``"uc"``.
    notes : dict, optional
        As in `entropy`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> scores = pd.DataFrame({"sport": [0.6, 0.1], "money": [0.0, 0.4]}, ["goal", "bank"])
    >>> ax = pdcat.plot.uc(scores, target="topic")
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['sport (best: goal)', 'money (best: bank)']
    """
    check_type("scores", scores, pd.Series, pd.DataFrame)
    check_whole("top", top)
    check_number("cutoff", cutoff)
    if measure is None:
        measure = scores.name if scores.ndim == 1 and scores.name in MEASURE_TITLES else "uc"
    check_choice("measure", measure, MEASURE_TITLES)
    (title, scale), name = MEASURE_TITLES[measure], short_name(target, "the target")
    if isinstance(scores, pd.Series):
        title, order = f"{title} for {name}", "feature, in rank order"
        return _one_ranking(ax, scores.iloc[:top], cutoff, notes, title, order, scale)

    values, title = floats("scores", scores), f"{title} for each label of {name}"
    features, is_noted = noted(scores.index, notes)
    eligible = np.where(is_noted[:, None], np.nan, values)  # an identifier leads no label
    if values.shape[1] > len(MARKERS):
        named = scores.set_axis(pd.Index(features, tupleize_cols=False))
        return _label_heatmap(ax, named, eligible, cutoff, top, title, scale)
    orders = np.argsort(-eligible, axis=0, kind="stable")[:top]
    curves = np.take_along_axis(eligible, orders, axis=0)
    leaders = np.unique(orders[0])
    best = dict(zip(leaders, short_labels(scores.index[leaders], 20), strict=True))
    labels = [
        f"{label} ({'undefined' if np.isnan(score) else f'best: {best[leader]}'})"
        for label, leader, score in zip(
            short_labels(scores.columns, 28), orders[0], curves[0], strict=True
        )
    ]
    if is_short := len(orders) <= MOST_NAMED_RANKS:
        shown = largest_first(np.fmax.reduce(eligible, axis=1))[:top]
        ax = row_axes(ax, [features[row] for row in shown], 56, margin=12)
        marks, order = _draw_dots(ax, eligible[shown]), "feature, by its best score"
    else:
        ax = canvas.axes_for(ax, 74, 40)
        marks = [_draw_curve(ax, curve, index) for index, curve in enumerate(curves.T)]
        order = "rank of the feature for each label" + _rank_axis(ax, len(curves))
    legend = [*zip(marks, labels, strict=True), *_mark_cutoff(ax, curves, cutoff, is_short)]
    return canvas.finish(ax, title, *((scale, order) if is_short else (order, scale)), legend)


def _one_ranking(
    ax: Axes | None,
    scores: pd.Series,
    cutoff: float | None,
    notes: Mapping[Hashable, str] | None,
    title: str,
    order: str,
    scale: str,
) -> Axes:
    values = floats("scores", scores)
    check_number("cutoff", cutoff)
    names, is_noted = noted(scores.index[:MOST_NAMED_RANKS], notes)
    if len(values) > MOST_NAMED_RANKS:
        margin = canvas.label_width(names[:LEADERS])
        ax = canvas.axes_for(ax, 66 + 0.5 * margin, 32 + 0.7 * margin)
        _draw_curve(ax, values)
        order += _rank_axis(ax, len(values), names)
        return canvas.finish(ax, title, order, scale, _mark_cutoff(ax, values, cutoff, False))

    ax = row_axes(ax, names, 48)
    colours = [to_rgba(canvas.GREY, 0.35) if grey else canvas.BLUE for grey in is_noted]
    ax.barh(np.arange(len(values)), values, height=0.7, color=colours, linewidth=0)
    # The bar of an identifier runs off the scale, rather than squeezing the others.
    largest = np.nanmax(np.abs(values[~is_noted]), initial=0) or np.nanmax(values, initial=0) or 1
    reach = largest if cutoff is None or isinstance(cutoff, Integral) else max(largest, cutoff)
    ax.set_xlim(np.nanmin(values, initial=0), 1.18 * reach)
    style: dict = {"va": "center", "path_effects": canvas.halo()}
    numbers = [
        ax.text(np.clip(value, 0, reach), row, f" {value:.{decimals(largest)}f}", **style)
        for row, value in enumerate(values)
        if not np.isnan(value)
    ]
    ax.add_artist(canvas.NumberFitter(ax, np.inf, 1.15, numbers))
    return canvas.finish(ax, title, scale, order, _mark_cutoff(ax, values, cutoff, True))


def _draw_dots(ax: Axes, values: np.ndarray) -> list[Line2D]:
    """Draw a row for each feature, with a dot for each label."""
    rows = np.arange(len(values))
    ax.hlines(rows, 0, np.fmax.reduce(values, axis=1), color=canvas.GREY, alpha=0.35, linewidth=1)
    return [
        ax.plot(scores, rows, marker, color=colour, alpha=0.85)[0]
        for scores, marker, colour in zip(values.T, MARKERS, canvas.PALETTE, strict=False)
    ]


def _label_heatmap(
    ax: Axes | None,
    scores: pd.DataFrame,
    eligible: np.ndarray,
    cutoff: float | None,
    top: int | None,
    title: str,
    scale: str,
) -> Axes:
    """Draw the labels' best features, each near the label that it tells most about."""
    filled = np.nan_to_num(eligible, nan=-np.inf)
    labels = largest_first(filled.max(axis=0))[:MOST_LABELS]
    filled = filled[:, labels]
    orders = np.argsort(-filled, axis=0, kind="stable")
    # Every label gets its best feature before any gets its second.
    features = pd.unique(orders.ravel())[
        : min(top or MOST_LABELS, max(MOST_NAMED_RANKS, len(labels)))
    ]
    best = filled[features].max(axis=1)
    features = features[np.lexsort((-best, filled[features].argmax(axis=1)))]
    shown = scores.iloc[features, labels]
    values = floats("scores", shown)

    ax = heatmap_axes(ax, shown.index, shown.columns)
    draw_heatmap(ax, values, shown.index, shown.columns, best.max(initial=0) or 1, scale)
    legend: list[canvas.Entry] = []
    if cutoff is not None:
        if isinstance(cutoff, Integral):
            kept, text = orders.argsort(axis=0)[features] < cutoff, f"first {cutoff:,} of a label"
        else:
            kept, text = values >= cutoff, f"at or above {cutoff:g}"
        rows, columns = np.nonzero(kept)
        style = {"facecolor": "none", "edgecolor": canvas.RED, "linewidth": 1.2}
        legend = [(canvas.add_boxes(ax, rows, rows + 1, columns, columns + 1, **style), text)]
    xlabel = _best_of("label", len(labels), scores.shape[1])
    ylabel = _best_of("feature", len(features), len(scores))
    return canvas.finish(ax, title, xlabel, ylabel, legend)


def _best_of(noun: str, drawn: int, count: int) -> str:
    return noun if drawn == count else f"{noun} (the best {drawn:,} of {count:,})"


def _draw_curve(ax: Axes, values: np.ndarray, index: int = 0) -> Line2D:
    style = {"color": canvas.PALETTE[index], "marker": MARKERS[index], "markevery": slice(LEADERS)}
    return ax.plot(np.arange(1, len(values) + 1), values, **style)[0]


def _rank_axis(ax: Axes, count: int, features: list | None = None) -> str:
    """Scale both axes and label the ranks. Return a note on the scale, for the x label."""
    width, height = canvas.room(ax)
    ax.update_datalim([(1, 0)])
    ax.autoscale_view()
    later = [count, *(rank for rank in canvas.round_numbers(count) if rank > LEADERS)]
    # The leaders take the left half, however long the tail.
    ax.set_xscale("symlog", linthresh=LEADERS, linscale=0.9 * np.log10(count / LEADERS))
    ax.set_xlim(0.4, count * (count / LEADERS) ** 0.05)
    ax.axvline(LEADERS, color=canvas.GREY, linewidth=0.6, alpha=0.5, zorder=0)
    ranks = [*range(1, LEADERS + 1), *later]
    if features is None:
        canvas.number_columns(ax.xaxis, ranks)
    else:
        labels = [*features[:LEADERS], *(f"#{rank:,}" for rank in later)]
        canvas.name_columns(ax.xaxis, ranks, labels, width / 2 / LEADERS, height)
    return f" (log scale after {LEADERS})"


def _mark_cutoff(
    ax: Axes, values: np.ndarray, cutoff: float | None, in_rows: bool
) -> list[canvas.Entry]:
    """Draw a line after so many features or at a score. Rows count from 0, and ranks from 1."""
    if cutoff is None:
        return []
    style = {"color": canvas.ink(), "linestyle": ":"}
    if isinstance(cutoff, Integral):
        kept = min(int(cutoff), len(values))
        line = ax.axhline(kept - 0.5, **style) if in_rows else ax.axvline(kept + 0.5, **style)
        return [(line, f"first {kept:,} of {len(values):,} kept")]
    line = (ax.axvline if in_rows else ax.axhline)(cutoff, **style)
    reached = f": {np.sum(values >= cutoff):,} at or above" if values.ndim == 1 else ""
    return [(line, f"cutoff {cutoff:g}{reached}")]
