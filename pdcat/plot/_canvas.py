"""Axes, titles and legends that fit their room.

Lengths are in ems of the tick font, so that everything scales with the user's theme.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, cast

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.gridspec import SubplotSpec
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from pdcat.plot._checks import check_type
from pdcat.plot._text import literal, short_labels

Entry = tuple[Line2D, str]  # of a legend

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
    return np.array(ax.bbox.size) * 72 / ax.figure.dpi / font_size()


def settle(ax: Axes) -> None:
    """Make way for what has been drawn around the Axes so far."""
    figure = ax.figure.canvas.figure  # the whole figure, also from a subfigure
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    elif (cell := ax.get_subplotspec()) and ax.get_in_layout():
        _keep_within(ax, cell)


def _keep_within(ax: Axes, cell: SubplotSpec) -> None:
    """Shrink the Axes of a figure without a layout until its labels clear the neighbours."""
    figure = cast(Figure, ax.figure)
    box, gaps = cell.get_position(figure), figure.subplotpars
    # Y labels are on the left, so the gap between two columns belongs to the right one.
    free = box.extents + np.tile(box.size, 2) * [-gaps.wspace, -gaps.hspace / 2, 0, gaps.hspace / 2]
    if cell is cell.get_topmost_subplotspec():
        outer = [cell.is_first_col(), cell.is_last_row(), cell.is_last_col(), cell.is_first_row()]
        free = np.where(outer, [0, 0, 1, 1], free)
    twins = [other for other in figure.axes if other.get_subplotspec() == cell]
    drawn = Bbox.union([cast(Bbox, twin.get_tightbbox(for_layout_only=True)) for twin in twins])
    margins = np.subtract(drawn.padded(4).extents, ax.bbox.extents) / np.tile(figure.bbox.size, 2)
    limits, most = free - margins, 0.45 * np.array(box.size)
    low = np.clip(limits[:2], box.p0, box.p0 + most)
    high = np.clip(limits[2:], box.p1 - most, box.p1)
    ax.set_position(Bbox([low, high]))
    ax.set_in_layout(True)  # set_position opts out of a later tight_layout


def wrapped(text: str, ems: float, setting: str = "axes.labelsize") -> str:
    """Break text into literal lines no longer than `ems`."""
    most = max(16, int(ems * font_size() / font_size(setting) / 0.55))
    return literal("\n".join(textwrap.fill(line, most) for line in text.splitlines()))


def finish(
    ax: Axes, title: str, xlabel: str, ylabel: str, legend: Sequence[Entry] = (), pad: float = 0
) -> Axes:
    """Write the titles, `pad` points higher than usual, over a legend that hides no data."""
    settle(ax)
    width, height = room(ax)
    ax.set(xlabel=wrapped(xlabel, width), ylabel=wrapped(ylabel, height))
    pad += mpl.rcParams["axes.titlepad"] + (_add_legend(ax, legend) if legend else 0)
    ax.set_title(wrapped(title, width, "axes.titlesize"), pad=pad, y=1)
    settle(ax)
    return ax


def _add_legend(ax: Axes, entries: Sequence[Entry]) -> float:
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
