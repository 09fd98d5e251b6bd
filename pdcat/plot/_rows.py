"""The parts of a plot with a row for each thing: names, bands, intervals and sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pdcat._levels.text import counted
from pdcat.plot import _canvas as canvas
from pdcat.plot._inputs import largest_first, short_group

MOST_NAMED_ROWS = 80  # a new figure grows to this many
MOST_LEVEL_ROWS = 50  # a new figure grows to this many rows


class Rows(NamedTuple):
    """The centre and height of each level's row, and the edges of the groups' bands."""

    centres: np.ndarray
    heights: np.ndarray
    edges: np.ndarray

    @classmethod
    def even(cls, count: int) -> Rows:
        """Make the rows of `row_axes`: at 0, 1, 2 and so on, in one band."""
        return cls(np.arange(count), np.ones(count), np.array([0, count]))

    def ems(self, ax: Axes) -> np.ndarray:
        """Measure the height of each row as drawn."""
        return self.heights / self.edges[-1] * canvas.room(ax)[1]


def row_axes(
    ax: Axes | None, names: Sequence[Any], width: float, margin: float = 9, row: float = 1.7
) -> Axes:
    """Return open Axes with a named row at 0, 1, 2 and so on, from the top down.

    A new figure has `width` ems beside the names, `row` for each row and `margin` for the rest.
    """
    count = len(names)
    ax = canvas.axes_for(
        ax, width + canvas.label_width(names), margin + row * np.clip(count, 4, MOST_NAMED_ROWS)
    )
    ax.set_ylim(count - 0.4, -0.6)
    canvas.name_rows(ax.yaxis, np.arange(count), names, canvas.room(ax)[0])
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")
    return ax


def stacked_centres(heights: np.ndarray, order: np.ndarray | list[int]) -> np.ndarray:
    """Find the centre of each row, when they are stacked in this order."""
    centres = np.empty(len(heights))
    centres[order] = np.cumsum(heights[order]) - heights[order] / 2
    return centres


def banded_rows(codes: np.ndarray) -> Rows:
    """Give each level a row within the band of its group."""
    members = np.bincount(codes)
    # With equal rows, a pool of thousands of rare levels would crowd out every other group.
    bands = np.sqrt(members) if len(codes) > MOST_LEVEL_ROWS else members
    heights = (bands / members)[codes]
    centres = stacked_centres(heights, np.argsort(codes, kind="stable"))
    return Rows(centres, heights, np.r_[0, np.cumsum(bands)])


def name_bands(ax: Axes, rows: Rows, levels: pd.Index, names: pd.Index, sizes: np.ndarray) -> None:
    """Name levels on the left and groups on the right, the largest first, and shade the bands."""
    across, edges = 0.75 * canvas.room(ax)[0], rows.edges
    ax.set_ylim(edges[-1], 0)
    largest = largest_first(sizes)
    canvas.name_rows(ax.yaxis, rows.centres[largest], levels[largest], across)
    right = canvas.outer_axis(ax, "right")
    right.set_label_text("group")
    widest = largest_first(np.diff(edges))
    lines = np.diff(edges) / edges[-1] * canvas.room(ax)[1] / canvas.LINE - 0.5
    labels = [
        short_group(names[group], canvas.label_length(across), lines[group]) for group in widest
    ]
    canvas.set_ticks(right, midpoints(edges)[widest], labels)
    right.majorTicks[0].label2.set_verticalalignment("center")
    ax.grid(False, axis="y")
    shade = {"facecolor": canvas.GREY, "alpha": 0.12, "zorder": 0}
    canvas.add_boxes(
        ax, edges[1:-1:2], edges[2::2], 0, 1, transform=ax.get_yaxis_transform(), **shade
    )


def write_on_right(ax: Axes, texts: Sequence[str], heading: str = "") -> None:
    """Write a text to the right of each row of `row_axes`."""
    right = canvas.outer_axis(ax, "right")
    canvas.set_ticks(right, np.arange(len(texts)), texts, gap=1.1)
    right.set_label_text(heading)


def draw_intervals(
    ax: Axes, centres: np.ndarray, intervals: np.ndarray, colour: Any, width: float, **dot: Any
) -> Line2D:
    """Draw a line and a dot for each row of (estimate, low, high). Return the dots."""
    estimate, low, high = intervals.T
    ax.hlines(centres, low, high, color=colour, linewidth=width)
    return ax.plot(estimate, centres, "o", color=colour, **dot)[0]


def draw_against(
    ax: Axes,
    intervals: np.ndarray,
    reference: np.ndarray,
    sizes: np.ndarray,
    labels: tuple[str, str],
) -> list[canvas.Entry]:
    """Fill `row_axes` with (estimate, low, high), a ring at a reference value, and the size.

    The scale includes 0. Return a legend, which has the `labels` of the dots and the rings.
    """
    rows, (estimate, low, high) = np.arange(len(intervals)), intervals.T
    ax.axvline(0, color=canvas.GREY, linewidth=0.8)
    [rings] = ax.plot(reference, rows, "o", color=canvas.ORANGE, mfc="none", mew=1.3)
    dots = draw_intervals(ax, rows, intervals, canvas.BLUE, 1.5)
    # The interval of an estimate that the rows hardly determine must not squeeze the others.
    marks = np.concatenate([[0], estimate, reference])
    reach = (np.nanmax(marks) - np.nanmin(marks)) / 2 or 1
    ends = np.r_[marks, np.maximum(low, estimate - reach), np.minimum(high, estimate + reach)]
    ax.set_xlim(np.nanmin(ends) - reach / 10, np.nanmax(ends) + reach / 10)
    write_on_right(ax, [counted(size, "row") for size in sizes])
    return [
        (dots, labels[0]),
        (rings, labels[1]),
        *mark_cuts(ax, rows, intervals[:, 1:], *ax.get_xlim()),
    ]


def mark_cuts(
    ax: Axes, centres: np.ndarray, bounds: np.ndarray, start: float, stop: float
) -> list[canvas.Entry]:
    """End in an arrow each interval that runs past the scale. Return any entry for a legend."""
    legend: list[canvas.Entry] = []
    for is_cut, end, arrow in [
        (bounds[:, 0] < start, start, "<"),
        (bounds[:, 1] > stop, stop, ">"),
    ]:
        if is_cut.any():
            ends = np.full(is_cut.sum(), end)
            [marks] = ax.plot(ends, centres[is_cut], arrow, color=canvas.BLUE, ms=4, clip_on=False)
            legend = [(marks, "the interval is cut here")]
    return legend


def draw_level_intervals(
    ax: Axes, rows: Rows, shares: np.ndarray, low: np.ndarray, high: np.ndarray
) -> None:
    """Draw a dot and an interval per level and class, finer where the rows are crowded.

    Unlike in `draw_intervals`, each row has marks of its own size, for there may be thousands.
    """
    centres, ems = np.repeat([rows.centres, rows.ems(ax)], shares.shape[1], axis=1)
    dots = canvas.font_size() * np.clip(0.5 * ems, 0.2, 0.55)
    style = {"color": canvas.BLUE, "rasterized": shares.size > 2000}
    widths, opacity = np.clip(2 * ems, 0.2, 1.5), np.clip(8 * ems, 0.02, 0.6)
    ax.hlines(centres, low.ravel(), high.ravel(), lw=widths, alpha=opacity, **style)
    # A dot goes over its group's line unless so many would bury it.
    ax.scatter(shares.ravel(), centres, dots**2, lw=0, zorder=3 if ems.min() > 0.2 else 2, **style)


def draw_sizes(ax: Axes, rows: Rows, sizes: np.ndarray, start: float, width: float) -> None:
    """Draw a bar per level, with its number where the row is high enough to hold one."""
    half = 0.4 * rows.heights
    ends = start + width * sizes / (sizes.max() or 1)
    style = {"facecolor": canvas.GREY, "edgecolor": canvas.GREY, "alpha": 0.35, "linewidth": 0.4}
    canvas.add_boxes(ax, rows.centres - half, rows.centres + half, start, ends, **style)
    numbered = np.flatnonzero(rows.ems(ax) >= 0.7 * canvas.LINE)
    heights = rows.heights[numbered]
    if not len(numbered):  # one number still gives the bars a scale
        numbered, heights = np.array([sizes.argmax()]), rows.edges[-1:]
    texts = []
    for centre, size in zip(rows.centres[numbered], sizes[numbered], strict=True):
        number = f"{size:,.0f}" if size >= 10 else f"{size:.2g}"
        texts.append(ax.text(start + 0.97 * width, centre, number, ha="right", va="center"))
    ax.add_artist(canvas.NumberFitter(ax, width, heights, texts))


def midpoints(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2


def add_size_column(
    ax: Axes, rows: Rows, sizes: np.ndarray, edge: float, span: float, ticks: dict, gap: float
) -> None:
    """End a scale `span` long with bars of sizes from `edge` on, and label the `ticks` of both."""
    draw_sizes(ax, rows, sizes, edge, 0.26 * span)
    canvas.set_ticks(ax.xaxis, [edge + 0.13 * span, *ticks], ["rows", *ticks.values()], gap)
    ax.grid(False)


def mark_overall(ax: Axes, value: float, text: str, **style: Any) -> canvas.Entry:
    """Draw a line at the value of all rows."""
    line = ax.axvline(value, color=canvas.RED, linewidth=1.2, linestyle="--", **style)
    return line, f"all rows: {text}"
