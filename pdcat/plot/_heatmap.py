"""Order and draw a matrix of any size."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize, to_rgba
from matplotlib.ticker import MaxNLocator
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from pdcat._levels.text import level_text
from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import check_type, floats
from pdcat.plot._labels import NumberFitter, name_columns, name_rows, set_ticks

MOST_DRAWN_CELLS = 400  # along a side; finer cells would be smaller than a pixel
MOST_SIDE = 4_000  # rows and columns; beyond this, ordering them takes gigabytes
MOST_NAMED_CELLS = 200  # a new figure grows, and its type shrinks, to name this many rows
MOST_NUMBERED = 20


def check_side(name: str, count: int, advice: str) -> None:
    """Refuse a heatmap too large to order, before anything is computed for it."""
    if count > MOST_SIDE:
        raise ValueError(
            f"{name} would give a heatmap of {count:,} rows; the limit is {MOST_SIDE:,}. {advice}."
        )


def square_values(matrix: pd.DataFrame) -> np.ndarray:
    """Read a matrix whose rows and columns are the same things."""
    check_type("matrix", matrix, pd.DataFrame)
    check_side("matrix", len(matrix), "Draw a part of it")
    values = floats("matrix", matrix)
    if list(map(level_text, matrix.index)) != list(map(level_text, matrix.columns)):
        raise ValueError(
            "matrix must be square, with the same labels in the same order down and across; "
            f"got {len(matrix.index)} rows and {len(matrix.columns)} columns that differ."
        )
    return values


def similar_order(distances: np.ndarray) -> np.ndarray:
    """Order the rows so that each cluster is together and the whole runs between two extremes."""
    if len(distances) < 3:
        return np.arange(len(distances))
    if (unknown := np.isnan(distances)).any():
        distances = np.where(unknown, np.nanmax(distances, initial=0), distances)
    # Turning each branch along one line is far cheaper than optimal leaf ordering.
    first, last = np.unravel_index(distances.argmax(), distances.shape)
    along = distances[first] - distances[last]
    clusters = {row: np.array([row]) for row in range(len(distances))}
    tree = linkage(squareform(distances, checks=False), "average")
    for joined, pair in enumerate(tree[:, :2].astype(int), len(distances)):
        branches = sorted(map(clusters.pop, pair), key=lambda rows: along[rows].mean())
        clusters[joined] = np.concatenate(branches)
    return clusters.popitem()[1]


def heatmap_axes(ax: Axes | None, down: Sequence[Any], across: Sequence[Any]) -> Axes:
    """Return the caller's Axes, or new ones with room for a row and a column per label."""
    counts = np.array([len(across), len(down)])
    scale = np.clip(70 / counts.max(), canvas.SMALLEST_TYPE, 1)
    sides = np.clip(counts * [3.8, 3.0], 26, [70, 56] if counts.max() <= MOST_NUMBERED else 52)
    if counts.max() <= MOST_NAMED_CELLS:
        sides = np.maximum(sides, canvas.LINE * scale * counts)
    width, height = sides + scale * np.array([*map(canvas.label_width, (down, across))])
    return canvas.axes_for(ax, width + 13, height + 9)


def draw_heatmap(
    ax: Axes,
    values: np.ndarray,
    down: Sequence[Any],
    across: Sequence[Any],
    *,
    norm: Normalize,
    scale: str,
    write: Callable[[float], str],
    cmap: str = "mako_r",
) -> tuple[Colorbar, int]:
    """Draw and name the cells. Return the colour bar and how many rows each cell averages."""
    size = max(values.shape)
    block = math.ceil(size / MOST_DRAWN_CELLS)
    mesh = ax.pcolormesh(
        block_means(values, block),
        cmap=sns.color_palette(cmap, as_cmap=True).with_extremes(bad=to_rgba(canvas.GREY, 0.3)),
        norm=norm,
        rasterized=size > 50,
    )
    ax.set(xlim=(0, len(across) / block), ylim=(len(down) / block, 0), frame_on=False)
    ax.grid(False)
    texts = [
        ax.text(
            column + 0.5,
            row + 0.5,
            write(values[row, column]),
            color=canvas.ink_on(mesh.to_rgba(values[row, column])),
            ha="center",
            va="center",
        )
        for row, column in (np.argwhere(~np.isnan(values)) if size <= MOST_NUMBERED else ())
    ]
    ax.add_artist(NumberFitter(ax, 1, 1, texts))
    bar = canvas.add_colour_bar(ax, mesh, scale)

    width, height = canvas.room(ax)
    rows, columns = ((np.arange(count) + 0.5) / block for count in values.shape)
    name_rows(ax.yaxis, rows, down, width)
    canvas.settle(ax)
    name_columns(ax.xaxis, columns, across, canvas.room(ax)[0] / len(across), height, slant=90)
    return bar, block


def mark_root_scale(bar: Colorbar, top: float, threshold: float | None = None) -> None:
    """Spread round ticks along a square-root scale, giving way to the threshold."""
    ticks = list(MaxNLocator(4, steps=[1, 2, 5]).tick_values(0, top))
    labels = {tick: f"{tick:g}" for tick in (*ticks, ticks[1] / 10, ticks[1] / 2)}
    if threshold is not None:
        place = min(threshold, top)
        bar.ax.axhline(place, color=canvas.RED, linewidth=2.5, clip_on=False)
        labels.pop(place, None)
        labels = {place: f"{threshold:g}\nthreshold", **labels}
    set_ticks(bar.ax.yaxis, list(labels), list(labels.values()), gap=2)


def block_means(values: np.ndarray, block: int) -> np.ndarray:
    """Average a square matrix over blocks of so many rows and columns."""
    if block == 1:
        return values
    starts = np.arange(0, len(values), block)
    strips = np.split(values, starts[1:])  # one at a time, because the whole can take 800 MB
    totals = np.add.reduceat([np.nansum(strip, axis=0) for strip in strips], starts, axis=1)
    counts = np.add.reduceat([np.sum(~np.isnan(strip), axis=0) for strip in strips], starts, axis=1)
    return totals / np.where(counts > 0, counts, np.nan)
