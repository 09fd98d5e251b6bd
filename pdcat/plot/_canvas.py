"""Axes, titles, legends, ticks and numbers that fit their room.

Lengths are in ems of the tick font, so that everything scales with the user's theme. Ticks and
numbers decide at each draw whether they can be read, because the room changes when a figure is
resized, zoomed or added to.
"""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any, cast

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis, YAxis
from matplotlib.backend_bases import RendererBase
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.gridspec import SubplotSpec
from matplotlib.layout_engine import LayoutEngine, PlaceHolderLayoutEngine
from matplotlib.patheffects import withStroke
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, Locator, NullLocator
from matplotlib.transforms import (
    Affine2D,
    Bbox,
    ScaledTranslation,
    Transform,
    blended_transform_factory,
)
from numpy.typing import ArrayLike

from pdcat.plot._inputs import LONGEST, check_type, literal, short_labels

Entry = tuple[Artist, str]  # of a legend

PALETTE = sns.color_palette("colorblind")
BLUE, ORANGE, GREEN, RED = PALETTE[:4]
GREY = "0.5"  # reads on light and dark backgrounds
CHARACTER = 0.6  # ems across a typical character
SMALLEST_TYPE = 0.6  # of the theme's size
MOST_MARGIN = 0.85  # of the caller's Axes, given up to labels
LINE = 1.25  # ems from one line of text to the next


def ink() -> Any:
    """Read the theme's colour for text, which suits marks that are not data."""
    return mpl.rcParams["text.color"]


def ink_on(colour: Any) -> str:
    """Choose black or white, whichever reads better on a colour."""
    return "black" if sns.utils.relative_luminance(colour) > 0.25 else "white"


def halo() -> list:
    """Make the path effects that keep a number readable where a line crosses it."""
    return [withStroke(linewidth=3, foreground=mpl.rcParams["axes.facecolor"])]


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
        # Under any other layout, a later call of tight_layout would warn and move things.
        figure, ax = plt.subplots(figsize=(width * inches, height * inches), layout="tight")
        figure.subplots_adjust(0, 0, 1, 1)  # so that labels are cut to the room meant for them
    check_type("ax", ax, Axes)
    return ax


def room(ax: Axes) -> np.ndarray:
    """Measure the width and height of the Axes, in ems."""
    return np.array(ax.bbox.size) * 72 / ax.figure.dpi / font_size()


def ems_from_edge(ax: Axes, edge: int, vertical: Transform) -> Transform:
    """Make coordinates whose x counts ems from the left (0) or right (1) edge of the Axes."""
    ems = Affine2D().scale(font_size() / 72) + ax.figure.dpi_scale_trans
    start = ScaledTranslation(edge, 0, cast(Affine2D, ax.transAxes))
    return blended_transform_factory(ems + start, vertical)


def add_colour_bar(ax: Axes, colours: ScalarMappable, label: str) -> Colorbar:
    """Add a colour bar as an inset, which follows the Axes wherever they move."""
    height = min(1, 36 / room(ax)[1])
    inset = ax.inset_axes(
        (1, 1 - height, 1.3, height), transform=ems_from_edge(ax, 1, ax.transAxes)
    )
    bar = ax.figure.colorbar(colours, cax=inset)
    bar.set_label(wrapped(label, 0.7 * height * room(ax)[1]))
    bar.outline.set_linewidth(0)
    return bar


def corners(tops: ArrayLike, bottoms: ArrayLike, lefts: ArrayLike, rights: ArrayLike) -> np.ndarray:
    """List the four corners of each rectangle."""
    sides = np.broadcast_arrays(lefts, tops, rights, tops, rights, bottoms, lefts, bottoms)
    return np.stack(sides, axis=-1).reshape(-1, 4, 2)


def add_boxes(
    ax: Axes, tops: ArrayLike, bottoms: ArrayLike, lefts: ArrayLike, rights: ArrayLike, **style: Any
) -> PolyCollection:
    """Draw any number of rectangles as one artist."""
    boxes = PolyCollection(list(corners(tops, bottoms, lefts, rights)), linewidths=0)
    boxes.set(**style)
    ax.add_collection(boxes, autolim=False)
    return boxes


def settle(ax: Axes) -> None:
    """Make way for what has been drawn around the Axes so far."""
    twins = [ax] + [
        other
        for other in ax.get_shared_x_axes().get_siblings(ax)
        if other is not ax and other.get_subplotspec() == ax.get_subplotspec()
    ]
    for twin in twins:
        keep_from_tex(twin)
    figure = ax.figure.canvas.figure  # the whole figure, also from a subfigure
    if engine := _layout(figure):
        engine.execute(figure)
    elif ax.get_subplotspec() and isinstance(ax.get_axes_locator(), _Margins | None):
        drawn = Bbox.union([cast(Bbox, twin.get_tightbbox(for_layout_only=True)) for twin in twins])
        locator = _Margins(ax, np.subtract(drawn.padded(4).extents, ax.bbox.extents) / figure.dpi)
        for twin in twins:
            twin.set_axes_locator(locator)
        ax.apply_aspect(locator(ax, None))


def keep_from_tex(ax: Axes) -> None:
    """LaTeX would read a level as markup, and stop at τ. Ticks made later copy the first one."""
    if not mpl.rcParams["text.usetex"]:
        return
    ticks = [tick for axis in ax.findobj(Axis) for tick in (*axis.majorTicks, *axis.minorTicks)]
    for artist in (ax, *ticks):
        for text in artist.findobj(Text):
            text.set_usetex(False)


def _layout(figure: Figure) -> LayoutEngine | None:
    engine = figure.get_layout_engine()
    return None if isinstance(engine, PlaceHolderLayoutEngine) else engine  # left by tight_layout


class _Margins:
    """Shrink the Axes of a figure without a layout until its labels clear the neighbours.

    It does so at each draw. Moving the Axes once would mislead a later ``tight_layout``.
    """

    def __init__(self, ax: Axes, inches: np.ndarray) -> None:
        self.ax, self.inches = ax, inches

    def get_subplotspec(self) -> SubplotSpec:
        return cast(SubplotSpec, self.ax.get_subplotspec())

    def __call__(self, ax: Any, renderer: Any) -> Bbox:
        figure, cell, box = ax.figure, self.get_subplotspec(), ax.get_position(original=True)
        if _layout(figure.canvas.figure):
            return box
        # Y labels are on the left, so the gap between two columns belongs to the right one.
        across, down = figure.subplotpars.wspace, figure.subplotpars.hspace / 2
        free = box.extents + np.tile(box.size, 2) * [-across, -down, 0, down]
        if cell is cell.get_topmost_subplotspec():
            outer = cell.is_first_col(), cell.is_last_row(), cell.is_last_col(), cell.is_first_row()
            free = np.where(outer, [0, 0, 1, 1], free)
        limits = free - self.inches * figure.dpi / np.tile(figure.bbox.size, 2)
        margins = np.clip([limits[:2] - box.p0, box.p1 - limits[2:]], 0, None)
        margins /= np.maximum(1, margins.sum(axis=0) / (MOST_MARGIN * box.size))
        return Bbox([box.p0 + margins[0], box.p1 - margins[1]])


class SpacedLocator(Locator):
    """Offer the ticks that stay `gap` ems of their font apart, preferring the earlier positions."""

    axis: XAxis | YAxis

    def __init__(self, positions: np.ndarray, gap: float) -> None:
        self.positions, self.gap = positions, gap

    def __call__(self) -> list[float]:
        """Choose the ticks for the present view."""
        ax, side = self.axis.axes, "xy".index(self.axis.axis_name)
        low, high = sorted(self.axis.get_view_interval())
        left = self.positions[(low <= self.positions) & (self.positions <= high)]
        points = ax.transData.transform(np.c_[left, left])[:, side] * 72 / ax.figure.dpi
        ticks, gap = [], self.gap * self.axis.majorTicks[0].label1.get_fontproperties().get_size()
        while len(left):
            ticks.append(left[0])
            clear = np.abs(points - points[0]) >= gap
            left, points = left[clear], points[clear]
        return sorted(ticks)

    def shrink_type(self, ax: Axes) -> None:
        """Give the labels smaller type, if that lets all of them show along the main Axes."""
        side = "xy".index(self.axis.axis_name)
        pixels = ax.transData.transform(np.c_[self.positions, self.positions])[:, side]
        ems = np.diff(np.sort(pixels)).min(initial=np.inf) * 72 / ax.figure.dpi / font_size()
        scale = 0.95 * ems / self.gap
        if 0.9 * SMALLEST_TYPE <= scale < 0.95:
            self.axis.set_tick_params(labelsize=scale * font_size())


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
    right_axes = [child.yaxis for child in ax.child_axes if not child.collections]  # no colour bar
    upright = [ax.xaxis] if ax.xaxis.majorTicks[0].label1.get_rotation() == 90 else []
    for axis in (ax.yaxis, *right_axes, *upright):
        if isinstance(locator := axis.get_major_locator(), SpacedLocator):
            locator.shrink_type(ax)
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
            handlelength=1.5,
            handletextpad=0.5,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=literal(label), usetex=False)
        extent = legend.get_window_extent()
        if extent.width <= ax.bbox.width:
            break
    return extent.height * 72 / ax.figure.dpi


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
