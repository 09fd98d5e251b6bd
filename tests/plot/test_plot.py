from itertools import combinations

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from matplotlib.collections import PathCollection
from matplotlib.text import Text
from scipy.cluster.hierarchy import linkage
from scipy.stats import binomtest

from pdcat import plot
from pdcat.plot._inputs import short_labels

AWKWARD = ["$$", "$5-$9", "_a", "<b>x</b>", "O'Neil"]
LONG = [f"Professional and technical grade {i} of the public service" for i in range(120)]


def phi_of(shares, levels=None):
    return pd.DataFrame(np.subtract.outer(shares, shares) ** 2, levels, levels)


def path_of(groups, **columns):
    scores = np.linspace(0.3, 0.1, len(groups))
    path = pd.DataFrame({"threshold": 0.01, "groups": groups, "tau": scores})
    return path.assign(**{"tau_held_out": scores / 2, "gini_reliability": 2 * scores, **columns})


def intervals_of(estimates, index=None, **columns):
    table = pd.DataFrame({"estimate": estimates}, index)
    return table.assign(low=0.9 * table["estimate"], high=1.1 * table["estimate"], **columns)


def chain_of(conditions):
    """A tree in which each split hangs from the second branch of the one before."""
    parents = [-1, *(node // 2 * 2 for node in range(len(conditions) // 2 * 2))]
    names = ["" if node in parents else f"S{node}" for node in range(len(parents))]
    conditions = ["", *conditions][: len(parents)]
    return pd.DataFrame({"parent": parents, "condition": conditions, "rows": 50, "name": names})


def draw(kind, names, ax=None):
    """Draw one kind of plot, using the names wherever a user's text can go."""
    rng, size, name = np.random.default_rng(0), len(names), names[0]
    index = pd.Index(names, name=name)
    table = pd.DataFrame(rng.integers(1, 99, (size, size)), index, index).iloc[:, :10]
    groups = pd.Categorical([names[row % 3] for row in range(size)])
    matrix, path = phi_of(rng.random(size), index), path_of(np.arange(size, 0, -1))
    scores, nodes = intervals_of(rng.random(size), index, rows=99), chain_of([*names, "z"][:30])
    shares = pd.DataFrame(rng.dirichlet(np.ones(table.shape[1]), len(nodes)), None, table.columns)
    periods = pd.MultiIndex.from_product([index[:9], index[:9]])
    checks = ["tau_shifted", "tau_rebased", "psi", "target_psi"]
    fit = scores.assign(kept=True, share=0.1, added=0.01, effect=1, se=0.1, unadjusted=2)
    function, result, options = {
        "calibration": (plot.calibration, scores.assign(actual=scores["estimate"], expected=1), {}),
        "class_effects": (plot.class_effects, (table - 50) / 20, {"rows": table.sum(axis=1)}),
        "drift": (plot.drift, pd.DataFrame(rng.random((len(periods), 4)), periods, checks), {}),
        "drivers": (plot.drivers, fit, {"target": name}),
        "effects": (plot.effects, fit, {"label": name}),
        "map": (plot.map, table[:12], {"groups": groups[:12]}),
        "means": (plot.means, scores.assign(mean=scores["estimate"]), {"label": name}),
        "phi": (plot.phi, matrix, {"groups": groups, "threshold": 0.003, "target": name}),
        "association": (plot.association, matrix, {}),
        "entropy": (plot.entropy, table.iloc[:, 0], {"order_name": name, "cutoff": 2}),
        "uc": (plot.uc, table / 100, {"target": name, "cutoff": 0.5}),
        "groups": (plot.groups, table, {"groups": groups}),
        "merge_path": (plot.merge_path, path, {"title": name}),
        "selection": (plot.selection, path.assign(feature=names)[:12], {"title": name}),
        "mosaic": (plot.mosaic, table, {"residuals": table - 50}),
        "ranking": (plot.ranking, scores.assign(tau_held_out=0.3, note=name), {"target": name}),
        "compare": (plot.compare, scores, {"feature": name, "target": name}),
        "dendrogram": (
            plot.dendrogram,
            pd.DataFrame(linkage(rng.random((size, 1)))),
            {"labels": names, "threshold": 0.9},
        ),
        "rates": (plot.rates, table, {}),
        "tree": (plot.tree, nodes, {"shares": shares, "title": name}),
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


def boxes(collection):
    """Left, top, right and bottom of each box."""
    return np.array([path.get_extents().extents for path in collection.get_paths()])


def bars(ax):
    return [bar.get_width() for bar in ax.patches]


def beside(ax):
    return ticks(ax.child_axes[0].yaxis)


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
        assert not ismath or line.startswith(r"$\mathdefault")  # a number, as a theme may ask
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
        assert_tidy(draw(kind, LONG[:45]).figure, monkeypatch)


@pytest.mark.parametrize("kind", plot.__all__)
def test_tight_layout_clips_nothing_and_tex_reads_no_level(kind, monkeypatch):
    with mpl.rc_context({"text.usetex": True}):
        ax = plt.subplots(figsize=(8, 6))[1]
        figure = draw(kind, [*LONG[:3], "50%_a & #b"], ax).figure
        figure.tight_layout()
        assert_tidy(figure, monkeypatch)  # which also sees that nothing is drawn as TeX


@pytest.mark.parametrize(
    "kinds", [("phi", "groups"), ("merge_path", "uc"), ("tree", "mosaic"), ("ranking", "rates")]
)
def test_plots_keep_to_their_side_of_a_figure_without_a_layout(kinds, monkeypatch):
    figure, axes = plt.subplots(1, 2, figsize=(12, 5))
    for kind, ax in zip(kinds, axes, strict=True):
        draw(kind, LONG[:4], ax)
    assert_tidy(figure, monkeypatch)
    figure.tight_layout()
    assert_tidy(figure, monkeypatch)


def test_a_new_figure_takes_tight_layout_without_a_warning(monkeypatch):
    figure = draw("phi", LONG[:4]).figure
    figure.tight_layout()
    assert_tidy(figure, monkeypatch)


def test_names_shrink_before_any_is_left_out():
    ax = plot.ranking(intervals_of(np.linspace(1, 0.1, 30)), ax=plt.subplots(figsize=(6, 4.5))[1])
    assert len(ticks(ax.yaxis)) == len(beside(ax)) == 30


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
    assert max(map(len, labels)) <= 51


def test_a_number_and_its_text_are_told_apart():
    assert short_labels([1, "1"]) == ["1", '"1"']


def test_a_short_label_keeps_the_part_that_differs():
    assert short_labels(LONG, 28)[17] == "Profession…17 of the public…"
    poll = [
        f"Which of these {course} do you serve at dinner? Select all that apply. - {dish}"
        for course in ("desserts", "side dishes")
        for dish in ("Sweet potato", "Sweet corn", "Other")
    ]
    assert short_labels(poll, 40)[3] == "Which of…side dishes…Sweet potato"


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


def test_small_values_of_phi_keep_their_digits():
    texts = {text.get_text() for text in plot.phi(phi_of([0.1, 0.1035, 0.9])).texts}
    assert texts == {"0", "1.2e-05", "0.63", "0.64"}


def test_an_absurd_heatmap_is_refused():
    with pytest.raises(ValueError, match="9,900 rows; the limit is 4,000"):
        plot.phi(pd.DataFrame(np.broadcast_to(0.0, (9900, 9900)), copy=False))


@pytest.mark.parametrize("count", [65, 200])
def test_a_new_figure_names_each_of_many_columns(count):
    ax = plot.association(phi_of(np.linspace(0, 1, count)))
    assert len(set(ticks(ax.xaxis))) == len(set(ticks(ax.yaxis))) == count


def test_doubtful_cells_are_hatched_and_leave_the_scale_alone():
    names = ["id", "a", "b"]
    matrix = pd.DataFrame([[1, 1, 1], [0.01, 1, 0.2], [0.01, 0.9, 1]], names, names)
    ax = plot.association(matrix, few_rows=matrix == 0.9, notes={"id": "identifier"})
    assert ticks(ax.yaxis) == ["b", "a", "id (identifier)"]
    assert ax.collections[0].norm.vmax == 0.2
    hatched = ax.patches[0].get_path().contains_points(np.argwhere(matrix)[:, ::-1] + 0.5)
    assert hatched.reshape(3, 3).tolist() == [[0, 1, 1], [0, 0, 1], [1, 1, 0]]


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


def test_few_features_are_bars_that_keep_the_order_and_the_gaps():
    scores = pd.Series([1, None, 3], list("abc"), dtype="Float64")
    ax = plot.entropy(scores, cutoff=2, order_name="term frequency", notes={"c": "identifier"})
    np.testing.assert_array_equal(bars(ax), [1, np.nan, 3])
    assert ticks(ax.yaxis) == ["a", "b", "c (identifier)"]
    assert ax.get_xlim()[1] < 2
    assert ax.lines[0].get_ydata()[0] == 1.5
    assert "term frequency" in ax.get_ylabel()


def test_the_title_names_the_measure_that_is_drawn():
    scores = pd.Series([0.2, 0.1], name="tau")
    assert plot.uc(scores, target="y").get_title() == "Goodman-Kruskal τ for y"
    assert plot.uc(scores.to_frame(), measure="lam").get_title().startswith("Goodman-Kruskal λ")
    assert plot.uc(scores.rename("mine")).get_title().startswith("Uncertainty coefficient")


def test_a_long_ranking_names_its_leaders():
    scores = pd.Series(1 / np.arange(1, 100_001)).rename("w{}".format)
    ax = plot.uc(scores, cutoff=0.01)
    assert ticks(ax.xaxis)[:10] == list(scores.index[:10])
    assert ticks(ax.xaxis)[-1] == "#100,000"
    assert legend(ax) == ["cutoff 0.01: 100 at or above"]


def test_few_labels_of_few_features_are_dots():
    scores = pd.DataFrame({"p": [0.1, np.nan, 0.5], "q": [0.3, 0.4, 0.2]}, list("abc"))
    ax = plot.uc(scores, top=2)
    assert ticks(ax.yaxis) == ["c", "b"]
    np.testing.assert_array_equal([line.get_xdata() for line in ax.lines], scores.iloc[[2, 1]].T)
    assert legend(ax) == ["p (best: c)", "q (best: b)"]


def test_each_label_of_a_long_ranking_is_sorted_and_cut():
    scores = pd.DataFrame(np.random.default_rng(0).random((90, 2)))
    curves = [line.get_ydata() for line in plot.uc(scores, top=50).lines[:2]]
    np.testing.assert_array_equal(curves, -np.sort(-scores.T)[:, :50])


def test_many_labels_make_a_heatmap_of_their_best_features():
    scores = pd.DataFrame(np.random.default_rng(0).random((500, 50))).rename("w{}".format)
    ax = plot.uc(scores, cutoff=1)
    features, labels = ticks(ax.yaxis), [*map(int, ticks(ax.xaxis))]
    assert set(features) >= set(scores.idxmax())
    np.testing.assert_array_equal(cells(ax), scores.loc[features, labels])
    assert len(boxes(ax.collections[1])) == 50
    assert ax.get_ylabel() == "feature (the best 50 of 500)"


@pytest.mark.parametrize(
    ("ordered", "event", "expected"),
    [(False, None, "cab"), (False, "no", "bac"), (True, None, "abc")],
)
def test_groups_are_sorted_by_rate_unless_ordered(ordered, event, expected):
    counts = pd.DataFrame({"no": [5, 90, 1], "yes": [5, 10, 9]}, list("abc"))
    ax = plot.groups(counts, pd.Categorical(list("abc"), ordered=ordered), event=event)
    assert ticks(ax.yaxis) == list(expected)
    assert ticks(plot.rates(counts, event=event, ordered=ordered).yaxis) == list(expected)


def test_many_classes_sort_by_the_one_that_differs_most():
    counts = pd.DataFrame([[50, 30, 20], [52, 4, 44], [51, 19, 30]], list("abc"))
    assert ticks(plot.rates(counts).yaxis) == list("acb")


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
        "United States of America | Dominican Republic | Cuba (+19)",
        "Puerto Rico | The Republic of Trinidad and Tobago",
    )
    ax = plot.groups(pd.DataFrame([[1, 2]] * 9), pd.Categorical([tall] * 8 + [low]))
    assert ticks(ax.child_axes[0].yaxis) == ["Puerto Rico | …", tall.replace("| ", "|\n")]


def test_the_scale_of_one_class_reaches_both_ends():
    ax = plot.groups(pd.DataFrame([[400, 0], [0, 400]]), pd.Categorical(["x", "y"]))
    assert {"0", "100"} <= set(ticks(ax.xaxis))


def test_groups_pool_the_rarest_of_many_classes():
    counts = pd.DataFrame([np.arange(1, 41)] * 2).rename(columns=str)
    ax = plot.groups(counts, pd.Categorical(["x", "x"]))
    headings = [heading.replace("\n", " ") for heading in ticks(ax.child_axes[1].xaxis)]
    assert headings == [*map(str, range(26, 40)), "(26 others)", "rows"]


def test_a_small_group_stays_visible_beside_thousands_of_levels():
    counts = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (3000, 2)))
    ax = plot.groups(counts, pd.Categorical(["big"] * 2 + ["rare"] * 2998))
    (dots,) = (artist for artist in ax.collections if isinstance(artist, PathCollection))
    assert len(dots.get_offsets()) == 3000
    assert set(beside(ax)) == {"big", "rare"}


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


def test_merge_path_says_whose_path_it_is():
    path = path_of([3, 2, 1])
    assert "path of threshold=" in plot.merge_path(path, title="mine").get_xlabel()
    best = plot.merge_path(path.drop(columns="threshold"))
    assert "threshold" not in best.get_xlabel() + legend(best)[-1]


def test_selection_without_held_out_scores_marks_the_fitted_one():
    ax = plot.selection(path_of([2, 5], feature=["a", ("b", 1)], tau_held_out=np.nan))
    assert ticks(ax.xaxis) == ["a", "+b & 1"]
    assert legend(ax) == ["τ, fitted", "E(Gini)", "chosen: 5 groups"]
    assert ax.lines[-1].get_xydata().tolist() == [[2, 0.1]]


def test_an_empty_selection_says_so():
    assert plot.selection(path_of([], feature=[])).texts[0].get_text() == "Nothing was selected"


def test_the_tiles_of_a_mosaic_have_the_areas_of_their_counts():
    counts = pd.DataFrame([[900, 0, 50], [20, 30, 1]])
    ax = plot.mosaic(counts, pd.DataFrame([[9, -9, 1.9], [-3, 3, np.nan]]))
    left, top, right, bottom = boxes(ax.collections[0])[3:].T
    np.testing.assert_allclose((right - left) * (bottom - top), counts.stack() / 1001, atol=1e-12)
    red, _, blue, _ = ax.collections[0].get_facecolor()[3:].T
    assert np.sign(blue - red).tolist() == [1, -1, 0, -1, 1, 0]


def test_a_large_mosaic_pools_the_rarest_and_keeps_each_residual_with_its_cell():
    counts = pd.DataFrame(np.outer(np.arange(1, 61), np.arange(1, 21)))
    ax = plot.mosaic(counts, 9 * (counts == counts.max(axis=None)))
    assert ticks(ax.yaxis)[-2:] == ["59", "(21 others)"]
    red, _, blue, _ = ax.collections[0].get_facecolor().reshape(41, 12, 4).transpose(2, 0, 1)
    assert np.argwhere(blue > red).tolist() == [[39, 10]]


@pytest.mark.parametrize("measure", ["tau", "theils_u"])
def test_identifiers_and_noise_neither_lead_a_ranking_nor_stretch_it(measure):
    table = intervals_of([1, 0.6, 0.05, 0.2], ["id", "noise", "weak", "strong"])
    table = table.assign(tau_held_out=[0.3, 0, 0.04, 0.19], note=["identifier", None, "", ""])
    ax = plot.ranking(table, measure=measure)
    assert ticks(ax.yaxis)[:2] == ["strong", "weak"]
    assert ax.get_xlim()[1] < 0.35
    assert "inflated, off the scale" in legend(ax)
    assert ax.lines[1].get_xydata().tolist() == [[0.2, 0], [0.05, 1]]
    np.testing.assert_allclose(ax.collections[1].get_segments()[0], [[0.18, 0], [0.22, 0]])


def test_a_ranking_follows_held_out_tau_and_says_what_it_left_out():
    ax = plot.ranking(
        intervals_of([0.3, 0.25, 0.1], list("abc"), tau_held_out=[0.2, 0.24, 0]), top=2
    )
    assert (ticks(ax.yaxis), bars(ax), beside(ax)) == (["b", "a"], [0.24, 0.2], ["0.240", "0.200"])
    assert ax.get_title().endswith("the best 2 of 3 features")


def test_compare_keeps_the_order_the_signs_and_the_gaps():
    parts = pd.Index(["north", "south", None], name="region")
    table = intervals_of([0.1, -0.3, np.nan], parts, rows=[1200, 40, 1])
    ax = plot.compare(table, measure="gamma", feature="x", target="y")
    assert ticks(ax.yaxis) == ["north", "south", "(missing)"]
    assert beside(ax) == ["0.100   1,200 rows", "-0.300   40 rows", "undefined   1 row"]
    assert ax.get_xlim()[0] < -0.33
    assert ax.get_title() == "x against y, by region"


def test_compare_keeps_the_largest_parts_and_a_tiny_one_does_not_squeeze_them():
    table = intervals_of([0.1] * 59 + [1], rows=np.arange(60), doubtful=np.arange(60) == 59)
    ax = plot.compare(table)
    assert ticks(ax.yaxis) == [str(part) for part in range(20, 60)]
    assert ax.get_title().endswith("the largest 40 of 60")
    assert ax.get_xlim()[1] < 0.4


def test_a_mosaic_of_many_classes_names_wide_tiles_and_dots_empty_cells():
    counts = pd.DataFrame([[20] * 5, [0, 5, 5, 5, 85]], list("ab"), list("pqrst"))
    ax = plot.mosaic(counts, counts - 20)
    assert "t: 85%" in [text.get_text() for text in ax.texts]
    [(red, _, blue, _)] = ax.collections[1].get_facecolor()
    assert red > blue


def test_a_new_figure_numbers_each_row_that_it_names():
    ax = plot.ranking(intervals_of(np.linspace(1, 0.1, 130)), top=130)
    ax.figure.canvas.draw()
    assert len(ticks(ax.yaxis)) == len(beside(ax)) == 130


def test_a_dendrogram_forks_at_each_similarity_and_colours_its_families():
    merges = [[0, 2, 0.1, 2], [1, 3, 0.7, 2], [4, 5, 0.95, 4]]
    ax = plot.dendrogram(merges, list("abcd"), threshold=0.7)
    assert ticks(ax.yaxis) == list("acbd")
    last = [[0.9, 0.5], [0.05, 0.5], [0.05, 2.5], [0.3, 2.5]]
    np.testing.assert_allclose(ax.collections[0].get_segments()[-1], last)
    assert len({tuple(colour) for colour in ax.collections[0].get_colors()}) == 3
    assert legend(ax) == ["threshold 0.7 (similarity 0.3)"]
    assert ax.get_title() == "4 columns in 2 clusters"


def test_a_dendrogram_of_many_words_keeps_the_closest():
    places = np.cumsum(np.arange(2000, 0, -1))[:, None] / 2001  # a chain, tightest at its end
    ax = plot.dendrogram(linkage(places), range(2000))
    assert sorted(map(int, ticks(ax.yaxis))) == list(range(1920, 2000))
    assert len(ax.collections[0].get_segments()) == 79


def test_a_dendrogram_of_one_column_names_it():
    assert ticks(plot.dendrogram(np.empty((0, 4)), ["a"], threshold=0.5).yaxis) == ["a"]


def test_rates_draw_the_event_the_overall_rate_and_the_given_rows():
    ax = plot.rates(pd.DataFrame({"no": [0.9, 0.2, 0], "yes": [0.1, 0.3, 0]}), rows=[70, 30, 0])
    np.testing.assert_allclose(boxes(ax.collections[0])[:, 2], [0.6, 0.1, 0])
    assert [text.get_text() for text in ax.texts] == ["60%", "10%", "30", "70", "0"]
    assert legend(ax) == ["all rows: 27%"]


def test_a_tree_puts_each_node_under_its_parent_beside_its_own_rate():
    nodes = pd.DataFrame({"parent": [-1, 0, 0, 1, 1], "condition": ["", "a", "b", "a1", "a2"]})
    nodes = nodes.assign(rows=[90, 50, 40, 30, 20], name=["", "", "B", "A1", "A2"])
    rates = np.array([0.5, 0.3, 0.75, 0.1, 0.6])
    ax = plot.tree(nodes, pd.DataFrame({"no": 1 - rates, "yes": rates}))
    indents, rows = np.transpose([text.get_position() for text in ax.texts[:5]])
    assert rows.argsort().tolist() == [0, 1, 3, 4, 2]
    assert indents[0] < indents[1] == indents[2] < indents[3] == indents[4]
    _, top, right, bottom = boxes(ax.collections[2]).T
    np.testing.assert_allclose([right, (top + bottom) / 2], [rates, rows])
    assert beside(ax) == ["A1", "A2", "B"]


def test_a_shortened_condition_shows_no_part_of_a_level():
    levels = [str(100_000 + 7 * level) for level in range(200)]
    nodes = chain_of([f"id in {', '.join(levels)}", "other"])
    text = plot.tree(nodes, pd.DataFrame([[0.5, 0.5]] * 3)).texts[1].get_text()
    assert set(text.replace(",", "").split()) - set(levels) == {"id", "in", "…"}


def test_a_deep_tree_keeps_its_long_conditions_whole():
    written = [text.get_text().replace("\n", " ") for text in draw("tree", LONG).texts[1:31]]
    assert written == LONG[:30]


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
        ("few_rows", lambda: plot.association(MATRIX, few_rows=[True])),
        ("measure", lambda: plot.uc(SCORES, measure="phi")),
        ("residuals", lambda: plot.mosaic(MATRIX, MATRIX[:1])),
        ("counts", lambda: plot.mosaic(0 * MATRIX, MATRIX)),
        ("table", lambda: plot.ranking(MATRIX)),
        ("table", lambda: plot.compare(intervals_of([0.1]))),
        ("linkage", lambda: plot.dendrogram(MATRIX, "ab")),
        ("labels", lambda: plot.dendrogram([[0, 1, 0.5, 2]], ["a"])),
        ("event", lambda: plot.rates(MATRIX, event="yes")),
        ("nodes", lambda: plot.tree(chain_of("ab")[::-1], MATRIX)),
        ("shares", lambda: plot.tree(chain_of("ab"), MATRIX)),
        ("steps", lambda: plot.selection(path_of([2]))),
    ],
)
def test_a_bad_argument_is_named_before_a_figure_opens(name, call):
    with pytest.raises((TypeError, ValueError), match=f"^{name} "):
        call()
    assert not plt.get_fignums()
