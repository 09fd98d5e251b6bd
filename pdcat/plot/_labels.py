"""Ticks and numbers that appear only where they can be read.

Both decide at each draw, because the room changes when a figure is resized, zoomed or added to.
"""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, NullLocator
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from pdcat.plot._canvas import (
    CHARACTER,
    LINE,
    SpacedLocator,
    axes_for,
    font_size,
    label_width,
    room,
    settle,
)
from pdcat.plot._text import LONGEST, literal, short_labels

MOST_NAMED_ROWS = 80  # a new figure grows to this many


class NumberFitter(Artist):
    """Shrink the texts of an Axes to their cells, and hide those that would be too small."""

    zorder = -1  # drawn, and so run, before the texts

    def __init__(
        self, ax: Axes, widths: ArrayLike, heights: ArrayLike, texts: Sequence[Text]
    ) -> None:
        super().__init__()
        self.ax, self.texts, self.size = ax, texts, font_size()
        lengths = np.array([len(text.get_text()) for text in texts])
        if np.ndim(widths) == 0:  # equal cells get equal type
            lengths[:] = lengths.max(initial=0)
        # The largest em, in data units across and down, at which each text fits.
        self.ems = np.broadcast_arrays(
            np.divide(widths, CHARACTER * lengths + 0.6), np.divide(heights, LINE)
        )
        for artist in (self, *texts):
            artist.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        """Fit the texts to the present size of the Axes."""
        points = (
            np.abs(np.divide(self.ax.bbox.size, self.ax.viewLim.size)) * 72 / self.ax.figure.dpi
        )
        for text, size in zip(self.texts, (np.transpose(self.ems) * points).min(1), strict=True):
            text.set(size=np.clip(size, 1, self.size), visible=size >= 0.7 * self.size)


def set_ticks(
    axis: XAxis | YAxis, positions: ArrayLike, labels: Sequence[str], gap: float = LINE
) -> None:
    """Label as many of the positions as can stay `gap` ems apart, the earlier ones first."""
    places = np.asarray(positions, dtype=float)
    label_at = dict(zip(places, map(literal, labels), strict=True))
    axis.set_major_locator(SpacedLocator(places, gap))
    axis.set_major_formatter(FuncFormatter(partial(_label, label_at)))
    axis.set_minor_locator(NullLocator())


def round_numbers(below: int) -> list[int]:
    """List the ticks for a logarithmic axis: 1, 10, 100 and so on, then 3, 30, 300."""
    numbers = (step * 10**power for step in (1, 3) for power in range(len(str(below))))
    return [number for number in numbers if number < below]


def number_columns(axis: XAxis, numbers: Sequence[int]) -> None:
    """Write as many of these whole numbers as fit, the earlier ones first."""
    labels = [f"{number:,}" for number in numbers]
    set_ticks(axis, numbers, labels, CHARACTER * max(map(len, labels)) + 0.8)


def label_length(ems: float) -> int:
    """Count the characters that a label may have beside a plot of so many ems."""
    return int(np.clip(0.4 * ems / CHARACTER, 12, LONGEST))


def name_rows(axis: YAxis, positions: ArrayLike, values: Iterable[Any], across: float) -> None:
    """Name positions on a y axis, in labels that suit a plot `across` ems wide."""
    set_ticks(axis, positions, short_labels(values, label_length(across)), gap=1.1)
    axis.set_tick_params(labelrotation=0)


def row_axes(
    ax: Axes | None, names: Sequence[Any], width: float, margin: float = 9, row: float = 1.7
) -> Axes:
    """Return open Axes with a named row at 0, 1, 2 and so on, from the top down.

    A new figure has `width` ems beside the names, `row` for each row and `margin` for the rest.
    """
    count = len(names)
    ax = axes_for(ax, width + label_width(names), margin + row * np.clip(count, 4, MOST_NAMED_ROWS))
    ax.set_ylim(count - 0.4, -0.6)
    name_rows(ax.yaxis, np.arange(count), names, room(ax)[0])
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")
    return ax


def outer_axis(ax: Axes, side: str) -> Any:
    """Add a bare axis on the ``"right"`` or at the ``"top"``, to hold more labels."""
    add: Any = ax.secondary_yaxis if side == "right" else ax.secondary_xaxis
    outer = add(side, functions=(np.asarray, np.asarray))  # the default cannot be pickled
    outer.tick_params(length=0)
    outer.spines[side].set_visible(False)
    return outer.yaxis if side == "right" else outer.xaxis


def head_columns(ax: Axes, positions: ArrayLike, names: Collection[Any], slot: float) -> float:
    """Write headings `slot` ems apart over the Axes, and return the points that they take."""
    top = outer_axis(ax, "top")
    name_columns(top, positions, names, slot, room(ax)[1])
    settle(ax)
    return (
        font_size() / 3
        + (cast(Bbox, top.axes.get_tightbbox()).y1 - ax.bbox.y1) * 72 / ax.figure.dpi
    )


def name_columns(
    axis: XAxis,
    positions: ArrayLike,
    values: Collection[Any],
    slot: float,
    up: float,
    slant: int = 45,
) -> None:
    """Name positions `slot` ems apart on a plot `up` ems high, slanting names too wide for that."""
    labels = short_labels(values, label_length(max(up, 3 * slot)))
    most = max(1, int((0.85 * slot - 0.3) / CHARACTER))  # later labels may narrow the plot
    lines = [textwrap.wrap(label, most, break_long_words=False) or [""] for label in labels]
    widest = max(len(line) for label in lines for line in label)
    if widest <= most and max(map(len, lines)) <= 3:
        set_ticks(axis, positions, list(map("\n".join, lines)), CHARACTER * widest)
        axis.set_tick_params(labelrotation=0)
        return
    rise = np.sin(np.radians(slant))
    set_ticks(axis, positions, short_labels(values, label_length(up / rise)), 1.1 / rise)
    axis.set_tick_params(labelrotation=slant)
    if slant < 90:
        for tick in axis.get_major_ticks():
            tick.label1.set(horizontalalignment="right", rotation_mode="anchor")
            tick.label2.set(horizontalalignment="left", rotation_mode="anchor")


def _label(label_at: dict[float, str], place: float, _: int | None) -> str:
    return label_at.get(place, "")  # not a lambda, so that the figure can be pickled
