"""Axes, titles, legends and named ticks that fit their room.

Lengths are in ems of the tick font, so that everything scales with the user's theme.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import FuncFormatter, Locator, NullLocator
from numpy.typing import ArrayLike

from pdcat.plot._checks import check_type
from pdcat.plot._text import LONGEST, literal, short_labels

PALETTE = sns.color_palette("colorblind")
BLUE, ORANGE, GREEN, RED = PALETTE[:4]
GREY = "0.5"  # reads on light and dark backgrounds
CHARACTER = 0.6  # ems across a typical character
LINE = 1.25  # ems from one line of text to the next


def ink() -> Any:
    """Read the theme's colour for text, which suits marks that are not data."""
    return mpl.rcParams["text.color"]


def font_size(setting: str = "xtick.labelsize") -> float:
    """Read one of the theme's font sizes, in points."""
    return FontProperties(size=mpl.rcParams[setting]).get_size_in_points()


def label_width(values: Iterable[Any]) -> float:
    """Estimate the ems that the longest of these labels needs."""
    return CHARACTER * max(map(len, short_labels(values)), default=0)


def axes_for(ax: Axes | None, width: float, height: float) -> Axes:
    """Return the caller's Axes, or those of a new figure that measures so many ems."""
    if ax is None:
        inches = font_size() / 72
        return plt.subplots(figsize=(width * inches, height * inches), layout="constrained")[1]
    check_type("ax", ax, Axes)
    return ax


def room(ax: Axes) -> np.ndarray:
    """Measure the width and height of the Axes, in ems."""
    return ax.bbox.size * 72 / ax.figure.dpi / font_size()


def settle(ax: Axes) -> None:
    """Let the figure's layout, if it has one, make way for what has been drawn so far."""
    figure = ax.figure.canvas.figure  # the whole figure, also from a subfigure
    if engine := figure.get_layout_engine():
        engine.execute(figure)


def wrapped(text: str, ems: float, setting: str = "axes.labelsize") -> str:
    """Break text into literal lines no longer than `ems`."""
    most = max(16, int(ems * font_size() / font_size(setting) / 0.55))
    return literal("\n".join(textwrap.fill(line, most) for line in text.splitlines()))


def finish(
    ax: Axes, title: str, xlabel: str, ylabel: str, legend: Sequence[tuple[Artist, str]] = ()
) -> Axes:
    """Write the titles, with the legend above the data so that it hides none."""
    settle(ax)
    width, height = room(ax)
    ax.set(xlabel=wrapped(xlabel, width), ylabel=wrapped(ylabel, height))
    pad = mpl.rcParams["axes.titlepad"] + (_add_legend(ax, legend) if legend else 0)
    ax.set_title(wrapped(title, width, "axes.titlesize"), pad=pad)
    return ax


def _add_legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> float:
    """Add a legend in as many columns as fit, and return its height in points."""
    handles, labels = zip(*entries, strict=True)
    for columns in range(min(len(entries), 5), 0, -1):
        legend = ax.legend(
            handles,
            [" "] * len(handles),  # a label with a leading underscore would be dropped here
            ncols=columns,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            frameon=False,
            borderaxespad=0,
            columnspacing=1.2,
            labelspacing=0.3,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(literal(label))
        extent = legend.get_window_extent()
        if extent.width <= ax.bbox.width:
            break
    return extent.height * 72 / ax.figure.dpi


class SpacedLocator(Locator):
    """Offer the ticks that stay `gap` points apart, preferring the earlier positions.

    It decides at each draw, so names never collide in a resized figure and zooming reveals more.
    """

    def __init__(self, positions: np.ndarray, gap: float) -> None:
        self.positions, self.gap = positions, gap

    def __call__(self) -> list[float]:
        """Choose the ticks for the present view."""
        ax, side = self.axis.axes, "xy".index(self.axis.axis_name)
        low, high = sorted(self.axis.get_view_interval())
        left = self.positions[(low <= self.positions) & (self.positions <= high)]
        points = ax.transData.transform(np.c_[left, left])[:, side] * 72 / ax.figure.dpi
        ticks = []
        while len(left):
            ticks.append(left[0])
            clear = np.abs(points - points[0]) >= self.gap
            left, points = left[clear], points[clear]
        return sorted(ticks)


def set_ticks(axis: Axis, positions: ArrayLike, labels: Sequence[str], gap: float = LINE) -> None:
    """Label as many of the positions as can stay `gap` ems apart, the earlier ones first."""
    places = np.asarray(positions, dtype=float)
    label_at = dict(zip(places, map(literal, labels), strict=True))
    axis.set_major_locator(
        SpacedLocator(places, gap * font_size(f"{axis.axis_name}tick.labelsize"))
    )
    axis.set_major_formatter(FuncFormatter(lambda place, _: label_at.get(place, "")))
    axis.set_minor_locator(NullLocator())


def name_rows(axis: Axis, positions: ArrayLike, values: Iterable[Any], across: float) -> None:
    """Name positions on a y axis, in labels that suit a plot `across` ems wide."""
    set_ticks(axis, positions, short_labels(values, _characters(across)))
    axis.set_tick_params(labelrotation=0)


def name_columns(
    axis: Axis, positions: ArrayLike, values: Iterable[Any], slot: float, up: float, slant: int = 45
) -> None:
    """Name positions `slot` ems apart on a plot `up` ems high, slanting names too wide for that."""
    labels = short_labels(values, _characters(max(up, 2 * slot)))
    width = CHARACTER * max(map(len, labels)) + 1
    if width <= slot:
        set_ticks(axis, positions, labels, 0.75 * width)
        axis.set_tick_params(labelrotation=0)
        return
    set_ticks(axis, positions, labels, LINE / np.sin(np.radians(slant)))
    axis.set_tick_params(labelrotation=slant)
    if slant < 90:
        for tick in axis.get_major_ticks():
            tick.label1.set_horizontalalignment("right")
            tick.label2.set_horizontalalignment("left")


def _characters(ems: float) -> int:
    return int(np.clip(0.5 * ems / CHARACTER, 12, LONGEST))
