import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pdcat.dask

AWKWARD = ["$$", "$5-$9", "_a", "<b>x</b>"]
WORDS = ["wheat", "said", "bank"]

PLOTS = {
    "phi": lambda df, x, y, **ax: df.catassoc.plot.phi(x, target=y, threshold=0.01, **ax),
    "entropy": lambda df, x, y, **ax: df.catassoc.plot.entropy(**ax),
    "uc": lambda df, x, y, **ax: df.catassoc.plot.uc(target=y, **ax),
    "per_label": lambda df, x, y, **ax: df.catassoc.plot.uc(target=y, per_label=True, **ax),
    "ranking": lambda df, x, y, **ax: df.catassoc.plot.ranking(target=y, **ax),
    "association": lambda df, x, y, **ax: df.catassoc.plot.association(**ax),
    "groups": lambda df, x, y, **ax: df.catassoc.plot.groups(x, target=y, **ax),
    "mosaic": lambda df, x, y, **ax: df.catassoc.plot.mosaic(x, target=y, **ax),
    "compare": lambda df, x, y, **ax: df.catassoc.plot.compare(df.columns[2], target=y, by=x, **ax),
    "dendrogram": lambda df, x, y, **ax: df.catassoc.plot.dendrogram(**ax),
    "merge_path": lambda df, x, y, **ax: df.catassoc.plot.merge_path(x, target=y, **ax),
    "rates": lambda df, x, y, **ax: df.catassoc.fit_merge(x, target=y, groups=4).plot(x, **ax),
    "selection": lambda df, x, y, **ax: df.catassoc.forward_select(target=y).plot(**ax),
}


@pytest.fixture
def df():
    """Levels a and c share one profile of y, and b and d another."""
    counts = {"a": [24, 8, 8], "b": [10, 10, 30], "c": [36, 12, 12], "d": [4, 4, 12]}
    rows = [(x, y) for x, row in counts.items() for y in np.repeat(list("pqr"), row).tolist()]
    frame = pd.DataFrame(rows, columns=["x", "y"])
    return frame.assign(noise=np.resize(list("uv"), len(frame)), is_p=frame["y"] == "p")


@pytest.fixture
def stories():
    matrix = sparse.csr_array([[2, 1, 0], [1, 1, 0], [0, 1, 1], [0, 0, 0], [0, 3, 0], [0, 1, 0]])
    return pdcat.catassoc(matrix, columns=WORDS)


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def cells(ax):
    return ax.collections[0].get_array().filled(np.nan)


def assert_bars(ax, scores):
    assert ticks(ax.yaxis) == list(scores.index)
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], scores)


def test_phi_draws_the_matrix_and_the_groups_of_its_threshold(df):
    ax = df.catassoc.plot.phi("x", target="y", threshold=0.01)
    order = ticks(ax.yaxis)
    np.testing.assert_allclose(cells(ax), df.catassoc.phi("x", target="y").loc[order, order])
    assert set(order[:2]) in ({"a", "c"}, {"b", "d"})
    assert ax.get_title() == "Φ of x for y\n4 levels in 2 outlined groups"


@pytest.mark.parametrize("kind", ["phi", "groups"])
def test_an_ordered_feature_keeps_its_order(kind, df):
    df["x"] = pd.Categorical(df["x"], list("dbca"), ordered=True)
    assert ticks(PLOTS[kind](df, "x", "y").yaxis) == list("dbca")


def test_entropy_draws_the_highest_first(df):
    scores = df.catassoc.entropy().sort_values(ascending=False)
    assert_bars(df.catassoc.plot.entropy(top=3), scores[:3])


@pytest.mark.parametrize(
    "order",
    [
        [2, 9, 1],
        np.array([[2, 9, 1]]),  # the column sums of a sparse matrix
        {"bank": 1, "said": 9, "wheat": 2},
        pd.Series({"other": 99, "bank": 1, "said": 9, "wheat": 2}),
    ],
)
def test_entropy_follows_a_given_order(order, stories):
    assert_bars(stories.plot.entropy(order=order), stories.entropy()[["said", "wheat", "bank"]])


def test_a_named_order_labels_the_axis(stories):
    ax = stories.plot.entropy(order=pd.Series([2, 9, 1], WORDS, name="frequency"))
    assert ax.get_ylabel().replace("\n", " ") == "feature, ranked by frequency"


@pytest.mark.parametrize("order", [[1, 2], WORDS, {"said": 1}])
def test_an_order_needs_a_number_for_each_feature(order, stories):
    with pytest.raises(ValueError, match=r"^order "):
        stories.plot.entropy(order=order)
    assert not plt.get_fignums()


def test_uc_draws_the_ranking(df):
    assert_bars(df.catassoc.plot.uc(target="y", top=2), df.catassoc.rank(target="y", top=2))


def test_uc_reads_a_sparse_matrix(stories):
    on_grain = np.arange(6) < 2
    assert_bars(stories.plot.uc(target=on_grain), stories.rank(target=on_grain))


def test_a_cutoff_is_a_count_or_a_score(df):
    assert legend(df.catassoc.plot.entropy(cutoff=2)) == ["first 2 of 4 kept"]
    assert legend(df.catassoc.plot.uc(target="y", cutoff=0.5)) == ["cutoff 0.5: 1 at or above"]


@pytest.mark.parametrize("target", ["y", ["is_p", "is_q"]])
def test_per_label_draws_each_label_best_first(target, df):
    accessor, features = df.assign(is_q=df["y"] == "q").catassoc, ["noise", "x"]
    scores = accessor.label_scores(features, target=target)
    ax = accessor.plot.uc(features, target=target, per_label=True)
    np.testing.assert_allclose(
        [line.get_xdata() for line in ax.lines], scores.loc[ticks(ax.yaxis)].T
    )
    assert legend(ax) == [f"{label} (best: {best})" for label, best in scores.idxmax().items()]


def test_two_classes_share_their_scores(df):
    ax = df.catassoc.plot.uc(target="is_p", per_label=True)
    assert_bars(ax, df.catassoc.rank(target="is_p"))


@pytest.mark.parametrize(("measure", "features"), [("tau", None), ("uc", ["x", "y"])])
def test_association_draws_all_pairs(measure, features, df):
    ax = df.catassoc.plot.association(measure, features=features)
    order = ticks(ax.yaxis)
    assert sorted(order) == sorted(features or df.columns)
    expected = getattr(df.catassoc, measure)().loc[order, order]
    np.testing.assert_allclose(cells(ax), expected.mask(np.eye(len(order), dtype=bool)))


def test_association_marks_identifiers_constants_and_thin_pairs(df):
    rare = np.where(df.index < 30, df["noise"], None)
    df = df[["x", "y"]].assign(id=df.index.map("r{}".format), same="a", rare=rare)
    ax = df.catassoc.plot.association()
    names = ticks(ax.yaxis)
    assert set(names[-2:]) == {"id (identifier)", "same (constant)"}
    centres = [[names.index(target) + 0.5, names.index("x") + 0.5] for target in ("y", "rare")]
    assert ax.patches[0].get_path().contains_points(centres).tolist() == [False, True]


@pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
@pytest.mark.parametrize("measure", ["tau", "cramers_v"])
def test_tick_boxes_leave_no_cell_undefined(measure, df):
    df = df[["x"]].assign(p=df["y"].where(df["y"] == "p"), u=df["noise"].where(df["noise"] == "u"))
    assert np.isnan(cells(df.catassoc.plot.association(measure))).sum() == 3  # the diagonal


@pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
def test_association_notes_what_summary_notes_and_hatches_an_empty_column(df):
    remark = pd.Series(df.index.map("remark {}".format)).where(df.index % 3 == 0)
    key = np.random.default_rng(0).choice(10**6, len(df), replace=False)
    df = df[["x", "y"]].assign(remark=remark, order_id=key, none=np.nan)
    ax = df.catassoc.plot.association()
    names = ticks(ax.yaxis)
    assert set(names[2:]) == {"remark (free text)", "order_id (identifier)", "none (empty)"}
    assert ax.patches[0].get_path().contains_point([names.index("none (empty)") + 0.5, 0.5])


def test_association_marks_the_cells_that_a_skip_pattern_makes(df):
    df = pd.concat([df] * 3, ignore_index=True)
    skipped = df["noise"].where(df["is_p"])
    answered = df["y"].mask(df.index % 7 == 0)
    ax = df[["is_p"]].assign(skipped=skipped, answered=answered).catassoc.plot.association()
    names = ticks(ax.yaxis)
    corners = [path.vertices[0].astype(int) for path in ax.collections[1].get_paths()]
    assert {(names[row], names[column]) for column, row in corners} == {
        ("skipped", "is_p"),
        ("skipped", "answered"),
    }


def test_mosaic_draws_the_weighted_crosstab_and_its_residuals(df):
    accessor = df.assign(w=np.where(df["y"] == "p", 3, 1)).catassoc(weights="w")
    ax = accessor.plot.mosaic("x", target="y")
    tiles = ax.collections[0]
    widths = [path.get_extents().width for path in tiles.get_paths()][3:]
    np.testing.assert_allclose(widths, accessor.crosstab("x", target="y").to_numpy().ravel())
    residuals = accessor.crosstab("x", target="y", show="residuals").to_numpy().ravel()
    red, _, blue, _ = tiles.get_facecolor()[3:].T
    np.testing.assert_equal(np.sign(blue - red), np.sign(residuals) * (abs(residuals) > 2))
    assert ax.get_title() == "y by x"


@pytest.mark.parametrize("dropna", ["target", True])
def test_compare_draws_each_part_and_hollows_what_chance_could_give(dropna, df):
    shuffled = df.assign(y=np.resize(list("pqr"), len(df)))
    parts = [df.assign(part="real"), shuffled.assign(part="noise"), df[::4].assign(part=None)]
    accessor = pd.concat(parts, ignore_index=True).catassoc(dropna=dropna)
    table = accessor.compare("x", target="y", by="part").loc["x"]
    ax = accessor.plot.compare("x", target="y", by="part")
    assert ticks(ax.yaxis) == ["noise", "real", "(missing)"][: len(table)]
    _, solid, hollow = ax.lines
    np.testing.assert_allclose(solid.get_xydata(), [[table["estimate"]["real"], 1]])
    np.testing.assert_allclose(hollow.get_xdata(), table["estimate"].drop("real"))
    assert ax.get_title() == "x against y, by part"


@pytest.mark.parametrize("cut", [{}, {"n_clusters": 2}, {"n_clusters": 4}, {"threshold": 0.1}])
def test_dendrogram_colours_the_clusters_of_cluster_features(cut, df):
    accessor = df.assign(twin=df["x"].str.upper()).catassoc
    count = accessor.cluster_features(**cut)["cluster"].nunique()
    ax = accessor.plot.dendrogram(**cut)
    assert ax.get_title() == f"5 columns in {count} clusters"
    assert (ax.collections[0].get_colors()[:, 3] == 1).sum() == 5 - count


@pytest.mark.parametrize("rule", [{}, {"max_groups": 2, "trend": "rising"}, {"groups": 3}])
def test_groups_cuts_a_number_where_fit_merge_does(rule):
    rng = np.random.default_rng(0)
    x = rng.random(4000)
    accessor = pd.DataFrame({"x": x, "y": rng.random(4000) < 0.1 + 0.8 * (x > 0.33)}).catassoc
    ax = accessor.plot.groups("x", target="y", **rule)
    merged = accessor.merge("x", target="y", **rule)["x"]
    assert ticks(ax.child_axes[0].yaxis) == list(merged.cat.categories)


@pytest.mark.parametrize("feature", ["kind", "amount"])
def test_the_intervals_of_groups_allow_for_clusters(feature):
    rng = np.random.default_rng(0)
    customers = pd.DataFrame({"kind": rng.choice(list("abcd"), 800), "amount": rng.random(800)})
    customers["y"] = rng.random(800) < 0.1 + 0.4 * (customers["kind"] < "c") + customers.amount / 2
    visits = customers.loc[customers.index.repeat(5)].reset_index()
    ax = visits.catassoc(clusters="index").plot.groups(feature, target="y")
    assert ticks(ax.child_axes[1].xaxis)[-1].replace("\n", " ") == "effective rows"
    assert sum(float(text.get_text()) for text in ax.texts) == pytest.approx(800, rel=0.25)


@pytest.mark.parametrize("kind", [kind for kind in PLOTS if kind != "selection"])
def test_dask_draws_what_pandas_draws(kind, df):
    pictures = []
    for frame in (df, dd.from_pandas(df, npartitions=3)):
        canvas = PLOTS[kind](frame, "x", "y").figure.canvas
        canvas.draw()
        pictures.append(np.array(canvas.buffer_rgba()))
    np.testing.assert_array_equal(*pictures)


def test_phi_of_absurdly_many_levels_is_refused():
    df = pd.DataFrame({"x": np.arange(19_800) // 2, "y": np.arange(19_800) % 3 == 0})
    with pytest.raises(ValueError, match="'x' would give a heatmap of 9,900 rows"):
        df.catassoc(bins=None).plot.phi("x", target="y")


def test_uc_draws_another_score_under_its_name_and_notes_an_identifier(df):
    df["id"] = df.index.map("r{}".format)
    with pytest.warns(pdcat.DataWarning, match="identifiers"):
        ax = df.catassoc.plot.uc(["id", "x"], target="y", by="tau")
    assert_bars(ax, pd.Series({"x": df.catassoc.tau("x", target="y"), "id (identifier)": 1}))
    assert ax.get_title() == "Goodman-Kruskal τ for y"


def test_ranking_draws_held_out_tau_and_intervals(df):
    accessor = df.assign(id=df.index.map("r{}".format)).catassoc
    ax = accessor.plot.ranking(["id", "noise", "x"], target="y")
    held_out = accessor.summary(target="y")["tau_held_out"].clip(0)
    assert_bars(ax, held_out[["x", "noise", "id"]])
    bounds = accessor.inference("x", target="y").loc[("x", "tau"), ["low", "high"]]
    np.testing.assert_allclose(ax.collections[1].get_segments()[0][:, 0], bounds)


def test_the_groups_of_a_joint_are_sorted_by_rate(df):
    ax = df.catassoc.plot.groups(pdcat.joint("x", "noise"), target="is_p", groups=2)
    tops, shares = np.array(ax.collections[4].get_segments())[:, 0, ::-1].T
    np.testing.assert_allclose(shares[tops.argsort()], [0.6, 0.2])


def test_groups_draws_the_fitted_groups_with_their_largest_levels_first(df):
    ax = df.catassoc.plot.groups("x", target="is_p", groups=2)
    assert ticks(ax.yaxis) == list("cabd")
    assert ticks(ax.child_axes[0].yaxis) == ["a | c", "b | d"]
    assert ax.get_xlabel().startswith("% of rows with is_p = True")
    dots = sorted(ax.collections[3].get_offsets().tolist(), key=lambda dot: dot[1])
    np.testing.assert_allclose([share for share, _ in dots], [0.6, 0.6, 0.2, 0.2])


def test_groups_keeps_numbers_in_order(df):
    df["x"] = df["x"].map({"a": 1, "b": 2, "c": 3})
    ax = df.catassoc.plot.groups("x", target="y", groups=2)
    assert ticks(ax.yaxis) == ["1", "3", "2", "(missing)"]


def test_groups_reads_the_bound_options(df):
    table = df.value_counts(["x", "y"]).reset_index()
    ax = table.catassoc(counts="count").plot.groups("x", target="y", groups=2)
    assert sorted(text.get_text() for text in ax.texts) == ["20", "40", "50", "60"]


def test_merge_path_draws_the_path(df):
    path = df.catassoc.merge_path("x", target="y").sort_values("groups")
    ax = df.catassoc.plot.merge_path("x", target="y")
    np.testing.assert_allclose(ax.lines[0].get_xydata(), path[["groups", "tau"]])
    np.testing.assert_allclose(ax.lines[1].get_ydata(), path["tau_held_out"])
    assert ax.get_title() == "Merging x for y"


def test_merge_path_draws_the_best_merges(df):
    path = df.catassoc.merge_path("x", target="y", method="best").sort_values("groups")
    ax = df.catassoc.plot.merge_path("x", target="y", method="best")
    np.testing.assert_allclose(ax.lines[0].get_xydata(), path[["groups", "tau"]])
    assert "threshold" not in ax.get_xlabel()


def test_groups_takes_the_limits_and_the_event_of_merge(df):
    ax = df.catassoc.plot.groups(
        "x", target="is_p", max_groups=2, min_size=0.1, event=False, alpha=1
    )
    assert ticks(ax.child_axes[0].yaxis) == ["b | d", "a | c"]
    assert ax.get_xlabel().startswith("% of rows with is_p = False")


def test_a_selection_draws_its_steps(df):
    selection = df.catassoc.forward_select(target="y", keep=["x", "is_p"], max_features=2)
    ax = selection.plot()
    assert ticks(ax.xaxis) == ["x", "+is_p"]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), selection.steps["tau"])
    np.testing.assert_allclose(ax.lines[1].get_ydata(), selection.steps["tau_held_out"])


@pytest.mark.parametrize("kind", PLOTS)
def test_users_text_is_drawn_literally_on_the_callers_axes(kind, df, monkeypatch):
    df["x"] = df["x"].map(dict(zip("abcd", AWKWARD, strict=True)))
    df["y"] = df["y"].map(dict(zip("pqr", AWKWARD[1:], strict=True)))
    df.columns = AWKWARD
    before, lines = df.copy(), []
    figure, ax = plt.subplots(figsize=(9, 6))
    assert PLOTS[kind](df, *AWKWARD[:2], ax=ax) is ax
    assert plt.get_fignums() == [figure.number]
    assert df.equals(before)

    def draw_text(gc, x, y, line, prop, angle, ismath=False, mtext=None):
        assert not ismath
        lines.append(line)

    renderer = figure.canvas.get_renderer()
    monkeypatch.setattr(renderer, "draw_text", draw_text)
    figure.draw(renderer)
    drawn = "\n".join(lines)
    expected = {"merge_path": AWKWARD[:2], "selection": AWKWARD[1::2], "per_label": AWKWARD[1:]}
    assert all(text in drawn for text in expected.get(kind, AWKWARD))
    assert "\\" not in drawn


def test_computing_opens_no_figure(df):
    accessor = df.catassoc
    accessor.summary(target="y")
    accessor.phi("x", target="y")
    accessor.merge_path("x", target="y")
    accessor.fit_merge("x", target="y")._repr_html_()
    accessor.forward_select(target="y")._repr_html_()
    assert accessor.plot is not None
    assert not plt.get_fignums()


def test_a_view_escapes_a_long_label_and_keeps_it_whole(df):
    df["x"] = df["x"] + ' "<b>x</b>" and a good deal more text'
    html = df.catassoc.fit_merge("x", target="y", groups=2)._repr_html_()
    assert "<b>" not in html
    assert ">a &quot;&lt;b&gt;x&lt;/b&gt;&quot; and a good deal more text | c " in html


def test_calling_the_namespace_lists_the_plots(df):
    with pytest.raises(TypeError, match=r"(?s)Name a plot.*\.mosaic .*\.merge_path "):
        df.catassoc.plot(kind="bar")


def test_drift_keeps_the_order_of_months_and_names_their_axis(df):
    months = np.resize(["Jan", "Feb", "Mar"], len(df))
    top = pdcat.plot.drift(df.catassoc.fit_merge("x", target="y").evaluate(df, by=months))
    lowest = top.figure.axes[-1]
    assert [label.get_text() for label in lowest.get_xticklabels()] == ["Jan", "Feb", "Mar"]
    assert (top.get_title(), lowest.get_xlabel()) == ("Drift by period", "period")
