"""Order and draw a square matrix of any size."""

from __future__ import annotations

import math
from typing import cast

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize, to_rgba
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from pdcat._levels.text import level_text
from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import check_type, floats
from pdcat.plot._labels import NumberFitter, name_columns, name_rows

MOST_CELLS = 400  # along a side; finer cells would be smaller than a pixel
MOST_NAMED = 64  # a new figure grows to name this many rows
MOST_NUMBERED = 20


def square_values(matrix: pd.DataFrame) -> np.ndarray:
    """Read a matrix whose rows and columns are the same things."""
    check_type("matrix", matrix, pd.DataFrame)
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


def heatmap_axes(ax: Axes | None, labels: pd.Index) -> Axes:
    """Return the caller's Axes, or new ones with room for a row and a column per label."""
    named = 1.1 * canvas.LINE * len(labels) if len(labels) <= MOST_NAMED else 0
    side = max(np.clip(3.6 * len(labels), 22, 52), named) + canvas.label_width(labels)
    return canvas.axes_for(ax, side + 13, side + 6)


def draw_heatmap(
    ax: Axes, values: np.ndarray, labels: pd.Index, *, cmap: str, norm: Normalize, digits: int
) -> tuple[Colorbar, int]:
    """Draw and name the cells. Return the colour bar and how many rows each cell averages."""
    size = len(values)
    block = math.ceil(size / MOST_CELLS)
    width, height = canvas.room(ax)
    sns.heatmap(
        _block_means(values, block) if block > 1 else values,
        ax=ax,
        cmap=sns.color_palette(cmap, as_cmap=True).with_extremes(bad=to_rgba(canvas.GREY, 0.45)),
        norm=norm,
        vmin=norm.vmin,
        vmax=norm.vmax,
        annot=size <= MOST_NUMBERED,
        fmt=f".{digits}f",
        xticklabels=False,
        yticklabels=False,
        rasterized=size > 50,
        cbar_ax=ax.inset_axes((1.03, 0, 0.04, 1)),  # an inset follows the Axes wherever it moves
    )
    ax.set(xlim=(0, size / block), ylim=(size / block, 0))
    ax.grid(False)
    ax.add_artist(NumberFitter(ax, 1, 1, list(ax.texts)))
    centres = (np.arange(size) + 0.5) / block
    name_rows(ax.yaxis, centres, labels, width)
    canvas.settle(ax)
    name_columns(ax.xaxis, centres, labels, canvas.room(ax)[0] / size, height, slant=90)
    return cast(Colorbar, ax.collections[-1].colorbar), block


def _block_means(values: np.ndarray, block: int) -> np.ndarray:
    starts = np.arange(0, len(values), block)
    strips = np.split(values, starts[1:])  # one at a time, because the whole can take 800 MB
    totals = np.add.reduceat([np.nansum(strip, axis=0) for strip in strips], starts, axis=1)
    counts = np.add.reduceat([np.sum(~np.isnan(strip), axis=0) for strip in strips], starts, axis=1)
    return totals / np.where(counts > 0, counts, np.nan)
