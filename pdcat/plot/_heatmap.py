"""Order and draw a square matrix of any size."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize, to_rgba
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from pdcat.plot import _canvas as canvas
from pdcat.plot._checks import check_type, floats

MOST_CELLS = 400  # along a side; finer cells would be smaller than a pixel
MOST_NUMBERED = 16


def square_values(matrix: pd.DataFrame) -> np.ndarray:
    """Read a matrix whose rows and columns are the same things."""
    check_type("matrix", matrix, pd.DataFrame)
    values = floats("matrix", matrix)
    if not matrix.index.to_flat_index().equals(matrix.columns.to_flat_index()):
        raise ValueError(
            "matrix must be square, with the same labels in the same order down and across; "
            f"got {len(matrix.index)} rows and {len(matrix.columns)} columns that differ."
        )
    return values


def similar_order(distances: np.ndarray) -> np.ndarray:
    """Order the rows so that each cluster is together and the whole runs between two extremes."""
    if len(distances) < 3:
        return np.arange(len(distances))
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
    side = np.clip(3.2 * len(labels), 22, 52) + canvas.label_width(labels)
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
        cmap=sns.color_palette(cmap, as_cmap=True).with_extremes(bad=to_rgba(canvas.GREY, 0.25)),
        norm=norm,
        vmin=norm.vmin,
        vmax=norm.vmax,
        annot=size <= MOST_NUMBERED,
        fmt=f".{digits}f",
        xticklabels=False,
        yticklabels=False,
        rasterized=size > 50,
        cbar_kws={"aspect": 30, "pad": 0.03},
    )
    ax.set(xlim=(0, size / block), ylim=(size / block, 0))
    ax.grid(False)
    centres = (np.arange(size) + 0.5) / block
    canvas.name_rows(ax.yaxis, centres, labels, width)
    canvas.name_columns(ax.xaxis, centres, labels, 0.8 * width / size, height, slant=90)
    return ax.collections[-1].colorbar, block


def fit_numbers(ax: Axes, size: int) -> Axes:
    """Shrink the numbers to their cells, or remove them if they would be too small to read."""
    if ax.texts:
        canvas.settle(ax)
        width, height = canvas.room(ax) / size
        longest = max(len(text.get_text()) for text in ax.texts)
        scale = min(1, width / (canvas.CHARACTER * longest + 0.7), height / canvas.LINE)
        for text in list(ax.texts):
            text.set_fontsize(scale * canvas.font_size())
            if scale < 0.7:
                text.remove()
    return ax


def _block_means(values: np.ndarray, block: int) -> np.ndarray:
    starts = np.arange(0, len(values), block)
    known = ~np.isnan(values)
    totals, counts = (
        np.add.reduceat(np.add.reduceat(cells, starts, axis=1, dtype=float), starts)
        for cells in (np.where(known, values, 0), known)
    )
    return totals / np.where(counts > 0, counts, np.nan)
