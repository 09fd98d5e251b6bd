"""A non-symmetric correspondence map of levels and classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from pdcat._levels.text import counted, number_text
from pdcat.plot import _canvas as canvas
from pdcat.plot._inputs import (
    check_one_per_level,
    count_table,
    feature_name,
    largest_first,
    literal,
    short_labels,
)

MOST_LEVELS, MOST_CLASSES = 40, 12  # that are drawn: the largest levels, and the longest arrows
SHORTEST_ARROW = 0.15  # of the longest: the map says little of such a class


def map(
    counts: pd.DataFrame,
    *,
    rows: ArrayLike | None = None,
    groups: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw classes as arrows, and levels as points that are near if their shares are alike.

    With r the levels' shares of the rows, P their class shares and q the overall ones, the singular
    value decomposition of √r (P - q) has squared values that add up to the numerator of τ. The
    points are P - q along its first two right vectors, and the arrows are those vectors, enlarged.

    Parameters
    ----------
    counts : DataFrame
        Levels down, and three classes or more across. All of them shape the map, but only the 40
        largest levels are drawn, and up to 12 arrows that are long enough to read. A note
        counts the labels that have no room.
    rows : array, optional
        The rows of each level, which size its point. By default, the sum of its counts.
    groups : array or Categorical, optional
        The group of each level, which colours its point.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> counts = pd.DataFrame([[8, 1, 1], [1, 8, 1], [4, 4, 2]], list("abc"), list("pqr"))
    >>> ax = pdcat.plot.map(counts)
    >>> ax.get_xlabel()
    'first axis: 98% of τ'
    """
    table, target = count_table(counts), feature_name(counts.columns, "the target")
    if table.shape[1] < 3:
        raise ValueError(
            f"A map needs three classes or more, and {target!r} has {table.shape[1]}. With two, "
            "the levels lie on one line: draw plot.groups."
        )
    for name, values in {"rows": rows, "groups": groups}.items():
        if values is not None:
            check_one_per_level(name, values, len(table))
    points, arrows, parts, tau = _coordinates(table)
    if not parts.any():
        raise ValueError(f"All the levels have the same shares of {target!r}, so there is no map.")
    sizes = table.sum(axis=1) if rows is None else np.asarray(rows, float)
    levels = largest_first(sizes)[: min(MOST_LEVELS, np.count_nonzero(sizes))]
    lengths = np.hypot(*arrows.T)
    classes = largest_first(lengths)[:MOST_CLASSES]
    classes = classes[lengths[classes] >= SHORTEST_ARROW * lengths.max()]
    points, sizes, arrows = points[levels], sizes[levels], arrows[classes]
    # The arrows' common scale means nothing, so they are made to reach as far as most rows do.
    reach = 2 * np.sqrt(np.average((points**2).sum(axis=1), weights=sizes)) or 1
    arrows *= reach / lengths.max()

    ax = canvas.axes_for(ax, 72, 58)
    colours, legend = _colours(groups, levels)
    areas = canvas.font_size() ** 2 * (0.15 + 4 * sizes / sizes.max())
    ax.scatter(points[:, 0], points[:, 1], areas, colours, alpha=0.7, linewidths=0, zorder=3)
    for draw in (ax.axhline, ax.axvline):
        draw(0, color=canvas.GREY, alpha=0.4, linewidth=0.8, zorder=0)
    style = {"arrowstyle": "-|>", "color": canvas.GREY, "shrinkA": 0, "shrinkB": 0}
    for tip in arrows:
        ax.annotate("", tip, (0, 0), arrowprops=style, zorder=1)
    ax.update_datalim(arrows)
    ax.margins(0.15)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set(xticks=[], yticks=[])
    title = f"Levels of {feature_name(counts.index)} (points) and classes of {target} (arrows)"
    title += f"\nτ = {number_text(tau, 2)}"
    title += f", {len(levels)} of {len(table):,} levels" * (len(levels) < len(table))
    title += f", {len(classes)} of {table.shape[1]:,} classes" * (len(classes) < table.shape[1])
    names = [
        f"{name} axis: {part:.0%} of τ"
        for name, part in zip(("first", "second"), parts, strict=True)
    ]
    canvas.finish(ax, title, names[0], names[1], legend)
    ax.apply_aspect()
    bold = {"fontweight": "bold", "color": canvas.GREY}
    texts = [
        *_annotate(ax, counts.columns[classes], arrows, bold),
        *_annotate(ax, counts.index[levels], points, {}),
    ]
    if lost := _place_labels(ax, texts, np.append(np.zeros(len(arrows)), np.sqrt(areas) / 2)):
        note = f"No room for {counted(lost, 'label')}"
        ax.set_xlabel(f"{ax.get_xlabel()}. {note}")  # on the same line, so that nothing moves
    return ax


def _coordinates(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The (levels, 2) points, the (classes, 2) unit vectors, each axis's share of τ, and τ."""
    sizes, overall = table.sum(axis=1, keepdims=True), table.sum(axis=0) / table.sum()
    excess = (table / np.where(sizes > 0, sizes, 1) - overall).round(14)
    values, vectors = np.linalg.eigh(excess.T @ (sizes / table.sum() * excess))
    vectors, values = vectors[:, :-3:-1], values.clip(0)[::-1]
    parts = (values[:2] / (values.sum() or 1)).round(12)
    # Signs are arbitrary, and so is the whole of an axis that has no part, as with two levels.
    vectors *= np.sign(vectors[np.abs(vectors).round(9).argmax(axis=0), [0, 1]] * parts)
    return excess @ vectors, vectors, parts, values.sum() / (1 - overall @ overall or 1)


def _colours(groups: Any, levels: np.ndarray) -> tuple[list[Any], list[canvas.Entry]]:
    if groups is None:
        return [canvas.BLUE] * len(levels), []
    shown = pd.Categorical(groups)[levels].remove_unused_categories()
    count = len(shown.categories)
    palette = sns.color_palette("colorblind" if count <= 10 else "husl", count)
    marks = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in palette]
    legend: list[canvas.Entry] = list(zip(marks, short_labels(shown.categories, 30), strict=True))
    return [palette[code] if code >= 0 else canvas.GREY for code in shown.codes], legend


def _annotate(ax: Axes, names: pd.Index, places: np.ndarray, style: dict) -> list[Annotation]:
    paper = {"facecolor": ax.get_facecolor(), "alpha": 0.6, "linewidth": 0, "pad": 0}
    style = {"size": canvas.font_size(), "bbox": paper, "usetex": False, **style}
    return [
        ax.annotate(
            literal(name),
            place,
            (0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            in_layout=False,
            zorder=4,
            **style,
        )
        for name, place in zip(short_labels(names, 28), places, strict=True)
    ]


def _place_labels(ax: Axes, texts: Sequence[Annotation], radii: np.ndarray) -> int:
    """Move each label to the nearest free place, outward first. Drop and count those with none."""
    pixels = ax.figure.dpi / 72
    centres, origin = (
        ax.transData.transform([text.xy for text in texts]),
        ax.transData.transform((0, 0)),
    )
    taken = [Bbox([c - r, c + r]) for c, r in zip(centres, radii * pixels, strict=True)]
    turns = np.pi / 4 * np.array([0, 1, -1, 2, -2, 3, -3, 4])
    for text, centre, radius in zip(texts, centres, (radii + 2) * pixels, strict=True):
        half, angles = (
            np.add(text.get_window_extent().size, [4 * pixels, pixels]) / 2,  # a space parts words
            np.arctan2(*(centre - origin)[::-1]) + turns,
        )
        ways = np.column_stack([np.cos(angles), np.sin(angles)])
        ways /= np.abs(ways).max(axis=1, keepdims=True)
        moves = np.vstack([ways * (half + radius + 2 * half[1] * ring) for ring in range(4)])
        boxes = [Bbox([centre + move - half, centre + move + half]) for move in moves]
        clashes = [
            box.count_overlaps(taken) + 4 - ax.bbox.count_contains(box.corners()) for box in boxes
        ]
        if clashes[best := int(np.argmin(clashes))]:
            text.remove()
            continue
        text.xyann = tuple(moves[best] / pixels)
        taken.append(boxes[best])
        if best >= len(ways):  # too far off to be read as this point's without a line
            line = {"arrowstyle": "-", "color": canvas.GREY, "linewidth": 0.5, "shrinkA": 4}
            ax.annotate("", text.xy, text.xyann, textcoords="offset points", arrowprops=line)
    return 2 * len(texts) - len(taken)  # each has a box for its point, and one more if placed
