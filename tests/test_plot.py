from itertools import combinations

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from matplotlib.collections import PathCollection
from matplotlib.text import Text
from scipy.stats import binomtest

from pdcat import plot
from pdcat.plot._text import short_labels

AWKWARD = ["$$", "$5-$9", "_a", "<b>x</b>", "O'Neil"]
LONG = [f"Professional and technical grade {i} of the public service" for i in range(120)]


def phi_of(shares, levels=None):
    return pd.DataFrame(np.subtract.outer(shares, shares) ** 2, levels, levels)


def path_of(groups, **columns):
    scores = np.linspace(0.3, 0.1, len(groups))
    path = pd.DataFrame({"threshold": 0.01, "groups": groups, "tau": scores})
    return path.assign(**{"tau_held_out": scores / 2, "gini_reliability": 2 * scores, **columns})


def draw(kind, names, ax=None):
    """Draw one kind of plot, using the names wherever a user's text can go."""
    rng, size, name = np.random.default_rng(0), len(names), names[0]
    index = pd.Index(names, name=name)
    table = pd.DataFrame(rng.integers(1, 99, (size, size)), index, index).iloc[:, :10]
    groups = pd.Categorical([names[row % 3] for row in range(size)])
    matrix, path = phi_of(rng.random(size), index), path_of(np.arange(size, 0, -1))
    function, result, options = {
        "phi": (plot.phi, matrix, {"groups": groups, "threshold": 0.003, "target": name}),
        "association": (plot.association, matrix, {}),
        "entropy": (plot.entropy, table.iloc[:, 0], {"order_name": name, "cutoff": 2}),
        "uc": (plot.uc, table / 100, {"target": name, "cutoff": 0.5}),
        "groups": (plot.groups, table, {"groups": groups}),
        "merge_path": (plot.merge_path, path, {"title": name}),
        "selection": (plot.selection, path.assign(feature=names)[:12], {"title": name}),
    }[kind]
    before = result.copy()
    ax = function(result, ax=ax, **options)
    assert result.equals(before)
    return ax


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def cells(ax):
    return ax.collections[0].get_array().filled(np.nan)


def outlines(ax):
    return [tuple(path.get_extents().extents) for path in ax.collections[1].get_paths()]


def rendered(figure, monkeypatch):
    """Draw the canvas. Return the lines of text that reach it as plain text, and their artists."""
    lines, texts, renderer = [], [], figure.canvas.get_renderer()
    original = Text.draw

    def record(text, renderer):
        original(text, renderer)
        if text.get_visible() and text.get_text():
            texts.append(text)

    def draw_text(gc, x, y, line, prop, angle, ismath=False, mtext=None):
        assert not ismath
        lines.append(line)

    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", record)
        patch.setattr(renderer, "draw_text", draw_text)
        figure.draw(renderer)
    return lines, set(texts)


def assert_tidy(figure, monkeypatch):
    texts = rendered(figure, monkeypatch)[1]
    boxes = {text: text.get_window_extent().padded(-1) for text in texts}
    for text, box in boxes.items():
        assert figure.bbox.count_contains(box.corners()) == 4, f"{text} is cut off"
    # The boxes of slanted labels overlap even where their letters do not.
    upright = [text for text in texts if text.get_rotation() % 90 == 0]
    for first, second in combinations(upright, 2):
        assert not boxes[first].overlaps(boxes[second]), f"{first} overlaps {second}"


@pytest.mark.parametrize("kind", plot.__all__)
def test_text_stays_literal_and_the_session_is_left_alone(kind, monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("shown"))
    figure, (ax, other) = plt.subplots(1, 2, figsize=(14, 6))
    settings, place = mpl.rcParams.copy(), other.get_position().bounds
    random_state = np.random.get_state()[1].copy()  # noqa: NPY002
    assert draw(kind, AWKWARD, ax) is ax
    assert plt.get_fignums() == [figure.number]
    assert plt.gca() is other
    assert other.get_position().bounds == place
    assert mpl.rcParams == settings
    assert (np.random.get_state()[1] == random_state).all()  # noqa: NPY002
    ax.tick_params(reset=True)  # ticks are made anew at the next draw
    lines = "\n".join(rendered(figure, monkeypatch)[0])
    assert "\\" not in lines
    assert all(name in lines for name in (AWKWARD[:1] if kind == "merge_path" else AWKWARD))


@pytest.mark.parametrize("kind", plot.__all__)
def test_many_long_labels_neither_overlap_nor_leave_the_figure(kind, monkeypatch):
    with sns.plotting_context("talk"):
        assert_tidy(draw(kind, LONG).figure, monkeypatch)


@pytest.mark.parametrize("kinds", [("phi", "groups"), ("merge_path", "uc")])
def test_plots_keep_to_their_side_of_a_figure_without_a_layout(kinds, monkeypatch):
    figure, axes = plt.subplots(1, 2, figsize=(12, 5))
    for kind, ax in zip(kinds, axes, strict=True):
        draw(kind, LONG[:4], ax)
    assert_tidy(figure, monkeypatch)


def test_marks_follow_a_dark_theme():
    with plt.style.context("dark_background"):
        ax = plot.entropy(pd.Series([2.0, 1.0]), cutoff=1)
    assert ax.lines[-1].get_color() == "white"


@pytest.mark.parametrize(
    "values",
    [LONG, [1, "1", None, "(missing)"], ["a" * 40 + end for end in ("", "b", "b" * 30, "b" * 31)]],
)
def test_short_labels_stay_distinct(values):
    labels = short_labels(values)
    assert len(set(labels)) == len(values)
    assert max(map(len, labels)) <= 31


def test_a_short_label_keeps_the_part_that_differs():
    assert short_labels(LONG)[17] == "Professio…17 of the public…"


def test_phi_puts_similar_levels_side_by_side():
    matrix = phi_of([0.1, 0.9, 0.5, 0.12, 0.8], list("abcde"))
    ax = plot.phi(matrix.astype("Float64"))
    order = ticks(ax.yaxis)
    assert "".join(order) in ("adceb", "becda")
    assert ticks(ax.xaxis) == order
    np.testing.assert_allclose(cells(ax), matrix.loc[order, order])


def test_phi_outlines_groups_and_marks_the_threshold():
    ax = plot.phi(phi_of([0.1, 0.2, 0.3, 0.9], list("abcd")), groups=list("xyxz"), threshold=0.003)
    assert ticks(ax.yaxis) == list("acbd")
    assert outlines(ax) == [(0, 0, 2, 2), (2, 2, 3, 3), (3, 3, 4, 4)]
    bar = ax.collections[0].colorbar.ax
    assert bar.lines[0].get_ydata()[0] == 0.003
    assert "0.003\nthreshold" in ticks(bar.yaxis)


def test_ordered_phi_ties_the_missing_level_to_its_group():
    matrix = phi_of([0.1, 0.9, 0.5, 0.1], ["low", "mid", "high", np.nan])
    ax = plot.phi(matrix, groups=[0, 1, 1, 0], ordered=True)
    assert ticks(ax.yaxis) == ["low", "mid", "high", "(missing)"]
    assert outlines(ax) == [(0, 0, 1, 1), (1, 1, 3, 3), (3, 3, 4, 4), (0, 3, 1, 4), (3, 0, 4, 1)]


def test_phi_names_a_joint():
    levels = pd.MultiIndex.from_tuples([("f", 1), ("m", np.nan)], names=["sex", "age"])
    ax = plot.phi(phi_of([0.1, 0.2], levels), target="job")
    assert ticks(ax.yaxis) == ["f & 1", "m & (missing)"]
    assert ax.get_title().startswith("Φ of sex+age for job")


def test_phi_of_many_levels_averages_blocks():
    ax = plot.phi(phi_of(np.tile([0.0, 1.0], 600)))
    np.testing.assert_allclose(cells(ax), np.kron([[0, 1], [1, 0]], np.ones((200, 200))))
    assert not ax.texts


def test_a_new_figure_names_each_of_sixty_columns():
    ax = plot.association(phi_of(np.linspace(0, 1, 60)))
    assert len(ticks(ax.xaxis)) == len(ticks(ax.yaxis)) == 60


def test_each_of_a_few_long_names_is_shown():
    ax = draw("phi", LONG[:3])
    ax.figure.canvas.draw()
    assert len(ticks(ax.xaxis)) == len(ticks(ax.yaxis)) == 3


def test_numbers_vanish_when_their_cells_shrink():
    ax = plot.phi(phi_of(np.linspace(0, 1, 6)))
    for size, shown in [((7, 6), 36), ((3, 3), 0)]:
        ax.figure.set_size_inches(size)
        ax.figure.canvas.draw()
        assert sum(text.get_visible() for text in ax.texts) == shown


@pytest.mark.parametrize(
    ("measure", "twins", "unrelated"),
    [("tau", 1, 0.1), ("mutual_info", 3, 0.2), ("gini_reliability", 0, 0.7)],
)
def test_association_clusters_redundant_columns(measure, twins, unrelated):
    names, family = ["a", "b", "a2", "b2"], np.array([0, 1, 0, 1])
    matrix = pd.DataFrame(np.where(family[:, None] == family, twins, unrelated), names, names)
    order = ticks(plot.association(matrix, measure=measure).yaxis)
    assert "".join(name[0] for name in order) in ("aabb", "bbaa")


def test_association_keeps_its_direction():
    ax = plot.association(pd.DataFrame([[1, 0.9], [0.3, 1]], ["x", "y"], ["x", "y"]))
    np.testing.assert_array_equal(cells(ax), [[np.nan, 0.9], [0.3, np.nan]])
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("feature (predicts)", "target (is predicted)")


@pytest.mark.parametrize("function", [plot.phi, plot.association])
@pytest.mark.parametrize("values", [[[0.0]], np.full((3, 3), np.nan)])
def test_matrices_with_nothing_to_compare_are_drawn(function, values):
    assert len(ticks(function(pd.DataFrame(values)).yaxis)) == len(values)


def test_a_rank_curve_keeps_the_order_and_the_gaps():
    scores = pd.Series([1, None, 3], list("abc"), dtype="Float64")
    ax = plot.entropy(scores, cutoff=2, order_name="term frequency")
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [1, np.nan, 3])
    assert ticks(ax.xaxis) == list("abc")
    assert ax.lines[1].get_xdata()[0] == 2.5
    assert "term frequency" in ax.get_xlabel()


def test_a_long_ranking_names_its_leaders():
    scores = pd.Series(1 / np.arange(1, 100_001)).rename("w{}".format)
    ax = plot.uc(scores, cutoff=0.01)
    assert ticks(ax.xaxis)[:10] == list(scores.index[:10])
    assert ticks(ax.xaxis)[-1] == "#100,000"
    assert legend(ax) == ["cutoff 0.01: 100 at or above"]


def test_each_label_is_sorted_and_cut():
    scores = pd.DataFrame({"p": [0.1, np.nan, 0.5], "q": [0.3, 0.4, 0.2]}, list("abc"))
    ax = plot.uc(scores, top=2)
    assert [list(line.get_ydata()) for line in ax.lines] == [[0.5, 0.1], [0.4, 0.3]]
    assert legend(ax) == ["p (best: c)", "q (best: b)"]


def test_the_weakest_of_many_labels_are_counted():
    names = legend(plot.uc(pd.DataFrame([np.linspace(0, 1, 25)], ["w"])))
    assert (names[0], names[-1]) == ("5 (best: w)", "5 other labels")


def test_groups_show_shares_intervals_and_sizes():
    counts = pd.DataFrame({"no": [0.9, 0.2, 2.4], "yes": [0.1, 0.3, 0.6]}, list("abc"))
    groups = pd.Categorical(list("xyx"), ["y", "unused", "x"])
    ax = plot.groups(counts, groups, sizes=[10, 20, 30])
    right, top = ax.child_axes
    assert ticks(ax.yaxis) == list("bac")
    assert ticks(right.yaxis) == ["y", "x"]
    assert ticks(top.xaxis) == ["yes", "effective rows"]
    assert [text.get_text() for text in ax.texts] == ["10", "20", "30"]
    *_, intervals, dots, group_lines, _ = ax.collections
    np.testing.assert_allclose(dots.get_offsets(), [[0.1, 1.5], [0.6, 0.5], [0.2, 2.5]])
    wilson = [
        binomtest(k, n).proportion_ci(method="wilson") for k, n in [(1, 10), (12, 20), (6, 30)]
    ]
    np.testing.assert_allclose(np.array(intervals.get_segments())[..., 0], wilson, atol=1e-6)
    lines = [[[0.6, 0], [0.6, 1]], [[0.175, 1], [0.175, 3]]]
    np.testing.assert_allclose(group_lines.get_segments(), lines)


def test_a_long_group_label_breaks_between_levels():
    tall, low = (
        "United States | Dominican Republic | Cuba (+19)",
        "Puerto Rico | Trinidad and Tobago",
    )
    ax = plot.groups(pd.DataFrame([[1, 2]] * 9), pd.Categorical([tall] * 8 + [low]))
    assert ticks(ax.child_axes[0].yaxis) == ["Puerto Rico | …", tall.replace("| ", "|\n")]


def test_the_scale_of_one_class_reaches_both_ends():
    ax = plot.groups(pd.DataFrame([[400, 0], [0, 400]]), pd.Categorical(["x", "y"]))
    assert {"0", "100"} <= set(ticks(ax.xaxis))


def test_groups_pool_the_rarest_of_many_classes():
    ax = plot.groups(pd.DataFrame([np.arange(1, 41)] * 2), pd.Categorical(["x", "x"]))
    headings = [heading.replace("\n", " ") for heading in ticks(ax.child_axes[1].xaxis)]
    assert headings == [*map(str, range(26, 40)), "(26 others)", "rows"]


def test_a_small_group_stays_visible_beside_thousands_of_levels():
    counts = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (3000, 2)))
    ax = plot.groups(counts, pd.Categorical(["big"] * 2 + ["rare"] * 2998))
    (dots,) = (artist for artist in ax.collections if isinstance(artist, PathCollection))
    assert len(dots.get_offsets()) == 3000
    assert ticks(ax.child_axes[0].yaxis) == ["big", "rare"]


@pytest.mark.parametrize(("chosen", "point"), [(None, [3, 0.2]), (0, [900, 0.1])])
def test_merge_path_marks_the_fewest_groups_with_the_best_held_out_tau(chosen, point):
    path = path_of([900, 8, 3, 1], tau_held_out=[0.1, 0.2, 0.2, 0])
    ax = plot.merge_path(path, chosen=chosen)
    fitted, held_out, *_, ring = ax.lines
    np.testing.assert_array_equal(fitted.get_xydata(), path[["groups", "tau"]][::-1])
    np.testing.assert_array_equal(held_out.get_ydata(), path["tau_held_out"][::-1])
    (gini,) = ax.figure.axes[1].lines
    np.testing.assert_array_equal(gini.get_ydata(), path["gini_reliability"][::-1])
    assert ring.get_xydata().tolist() == [point]


def test_merge_path_shows_a_threshold_that_reaches_its_merge():
    ax = plot.merge_path(path_of([2], threshold=0.012341))
    assert legend(ax)[-1] == "best: 2 groups, threshold 0.0124"


def test_selection_without_held_out_scores_marks_the_fitted_one():
    ax = plot.selection(path_of([2, 5], feature=["a", ("b", 1)], tau_held_out=np.nan))
    assert ticks(ax.xaxis) == ["a", "+b & 1"]
    assert legend(ax) == ["τ, fitted", "E(Gini)", "chosen: 5 groups"]
    assert ax.lines[-1].get_xydata().tolist() == [[2, 0.1]]


def test_an_empty_selection_says_so():
    assert plot.selection(path_of([], feature=[])).texts[0].get_text() == "Nothing was selected"


MATRIX, SCORES = phi_of([0.1, 0.2]), pd.Series([0.2, 0.1])


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("matrix", lambda: plot.phi(MATRIX.to_numpy())),
        ("matrix", lambda: plot.phi(MATRIX[:1])),
        ("groups", lambda: plot.phi(MATRIX, groups=2)),
        ("threshold", lambda: plot.phi(MATRIX, threshold=-1)),
        ("ax", lambda: plot.phi(MATRIX, ax="left")),
        ("measure", lambda: plot.association(MATRIX, measure="phi")),
        ("scores", lambda: plot.entropy(SCORES[:0])),
        ("scores", lambda: plot.entropy(pd.Series(["a"]))),
        ("scores", lambda: plot.entropy(SCORES / 0)),
        ("cutoff", lambda: plot.uc(SCORES, cutoff=True)),
        ("top", lambda: plot.uc(MATRIX, top=0)),
        ("counts", lambda: plot.groups(MATRIX - 1, ["x", "y"])),
        ("groups", lambda: plot.groups(MATRIX, ["x", None])),
        ("sizes", lambda: plot.groups(MATRIX, ["x", "y"], sizes=[1])),
        ("path", lambda: plot.merge_path(MATRIX)),
        ("chosen", lambda: plot.merge_path(path_of([2, 1]), chosen=2)),
        ("steps", lambda: plot.selection(path_of([2]))),
    ],
)
def test_a_bad_argument_is_named_before_a_figure_opens(name, call):
    with pytest.raises((TypeError, ValueError), match=f"^{name} "):
        call()
    assert not plt.get_fignums()
