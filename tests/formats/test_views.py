"""Results as a notebook shows them, and plots of ordered classes."""

import re
import shutil

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import seaborn as sns

from pdcat import plot

NOTEBOOK_WIDTH = 900
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
CLASSES = [f"leaf_spot_of_kind_{number:02}" for number in range(20)]
PAY = [f"${number}000 to {number}999 a year" for number in range(10, 20)]

# The text of each cell, by its heading, and whether it can be read without scrolling.
CELLS = """all => all.map(cell => ({
    heading: cell.closest("table").rows[0].cells[cell.cellIndex].textContent,
    text: cell.innerText,
    width: cell.offsetWidth,
    whole: cell.getBoundingClientRect().right <= innerWidth && cell.scrollWidth <= cell.offsetWidth,
    plain: !!cell.closest(".tex2jax_ignore.mathjax_ignore"),
}))"""


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def df():
    """Each of 30 pairs of a pay and a crop has one class on three rows of four."""
    row = np.arange(1200)
    pay, crop = row % 10, row // 10 % 3
    kind = (3 * pay + crop + (row // 30 % 4 == 0)) % 20
    crops = np.array(["same as last year", "same as two years ago", "different"])
    return pd.DataFrame(
        {"pay": np.take(PAY, pay), "crop": crops[crop], "y": np.take(CLASSES, kind)}
    )


@pytest.fixture(scope="module")
def fits(df):
    high = df.assign(y=df["pay"].isin(PAY[5:]) ^ (df.index // 10 % 5 == 0))
    return {
        "grouping": df.catassoc.fit_merge("pay", target="y", groups=2),
        "selection": df.catassoc.forward_select(target="y"),
        "segmentation": df.catassoc.segment(target="y", max_segments=24),
        "few long classes": df[df["y"].isin(CLASSES[:6])].catassoc.segment(target="y"),
        "effects": high.catassoc.fit_effects("pay", target="y"),
    }


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)
        yield browser.new_page(viewport={"width": NOTEBOOK_WIDTH, "height": 800})


@pytest.mark.parametrize("removed", ["^$", "<style.*?</style>", ' style=".*?"'])
def test_rules_descriptions_and_members_can_be_read_in_a_notebook(page, fits, removed):
    def column(name, heading):
        html = re.sub(removed, "", fits[name]._repr_html_(), flags=re.DOTALL)
        page.set_content(f'<!DOCTYPE html><body style="font:14px sans-serif">{html}')
        cells = pd.DataFrame(page.locator("td").evaluate_all(CELLS))
        assert cells["whole"].all()
        assert cells["plain"].all()  # dollar signs are not typeset
        assert not cells["text"].str.contains("…").any()
        assert (cells.loc[cells["text"].str.len() > 40, "width"] >= 170).all()
        return cells.loc[cells["heading"] == heading, "text"].tolist()

    for name in ["segmentation", "few long classes"]:
        assert column(name, "rule") == fits[name].rules["rule"].tolist()
    for name in ["grouping", "effects"]:
        members = [" | ".join(levels) for levels in fits[name].table("pay")["levels"]]
        assert column(name, "levels")[-2:] == members
    profile = fits["selection"].profile()
    for text, pay in zip(column("selection", "typical levels"), profile["pay"], strict=True):
        assert f"pay: {pay}" in text
    tables = {"selection": profile, "segmentation": fits["segmentation"].rules}
    for name, table in (tables | {"grouping": fits["grouping"].table("pay")}).items():
        leaders = [text.split(":")[0] for text in column(name, "leading classes")]
        assert leaders == table[CLASSES].idxmax(axis=1).tolist()


def test_the_text_of_many_classes_has_each_rule_and_its_leading_classes(fits):
    rules, lines = fits["segmentation"].rules, repr(fits["segmentation"]).splitlines()[2:-1]
    assert len(rules) > 20
    for line, (_, segment) in zip(lines, rules.iterrows(), strict=True):
        shares = segment[CLASSES].astype(float)
        assert f"{shares.idxmax()}: {shares.max():.0%}" in line
        assert line.endswith(segment["rule"])
        assert ": 0%" not in line


def test_a_scale_of_five_points_keeps_its_columns():
    scale = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
    df = pd.DataFrame({"x": list("abcde") * 40, "y": scale * 40})
    assert all(answer in repr(df.catassoc.segment(target="y")).splitlines()[1] for answer in scale)


def test_pandas_options_bound_the_rows_and_the_members_of_a_view(fits):
    with pd.option_context("display.max_rows", 1, "display.max_seq_items", 2):
        html = fits["effects"]._repr_html_()
    assert " … and 3 more<" in html
    assert "… and 1 more row<" in html
    with pd.option_context("display.max_rows", None, "display.max_seq_items", None):
        assert " more" not in fits["effects"]._repr_html_()


def test_a_table_keeps_its_dollar_signs_and_names_the_option_that_protects_them(fits):
    grouping = fits["grouping"]
    assert type(table := grouping.table("pay")) is pd.DataFrame
    assert sorted(table["levels"].sum()) == PAY
    assert "display.html.use_mathjax" in grouping.table.__doc__
    with pd.option_context("display.html.use_mathjax", False):
        assert "tex2jax_ignore" in table._repr_html_()


def test_a_tile_parts_a_numbered_class_from_its_share():
    counts = pd.DataFrame([[62, 8, 8, 8, 7, 7], [10, 10, 20, 20, 20, 20]], columns=range(1, 7))
    texts = [text.get_text() for text in plot.mosaic(counts, 0 * counts).texts]
    assert "1: 62%" in texts
    assert not any(re.search(r"\d \d", text) for text in texts)


def legend_of(ax):
    legend = ax.get_legend()
    colours = [patch.get_facecolor() for patch in legend.get_patches()]
    return [text.get_text() for text in legend.get_texts()], colours


@pytest.mark.parametrize("binned", [False, True])
def test_ordered_classes_are_all_drawn_from_dark_to_light(binned):
    y = np.arange(400) % 20
    df = pd.DataFrame({"x": y // 5, "y": pd.cut(y, range(-1, 20)) if binned else y})
    grouping, segments = df.catassoc.fit_merge("x", target="y"), df.catassoc.segment(target="y")
    for ax in (grouping.plot("x"), segments.plot()):
        names, colours = legend_of(ax)
        assert names == [f"({n - 1}, {n}]" if binned else str(n) for n in range(20)]
        assert (np.diff(sns.utils.relative_luminance(colours)) > 0).all()


def test_a_long_scale_pools_neighbours_and_keeps_missing_apart():
    classes = pd.CategoricalIndex([*(f"c{n}" for n in range(57)), None], ordered=True)
    counts = pd.DataFrame(np.ones((2, 58)), columns=classes)
    names, colours = legend_of(plot.rates(counts))
    assert names == [*(f"c{n} … c{n + 2}" for n in range(0, 57, 3)), "(missing)"]
    assert colours[-1] == (0.5, 0.5, 0.5, 1)
    ax = plot.groups(counts, pd.Categorical(["a", "b"]))
    headings = [text.get_text() for top in ax.child_axes for text in top.get_xticklabels()]
    assert "(missing)" in headings
    assert not any("others" in heading for heading in headings)


def test_classes_without_an_order_still_pool_the_rarest():
    counts = pd.DataFrame(np.ones((2, 20)), columns=CLASSES)
    assert legend_of(plot.rates(counts))[0][-1] == "(11 others)"


def test_ordered_categories_of_text_are_a_scale_in_every_plot():
    grades, y = list("zyxwvutsrqponmlkjihg"), np.arange(400) % 20
    df = pd.DataFrame({"x": y // 5, "y": pd.Categorical.from_codes(y, grades, ordered=True)})
    grouping, segments = df.catassoc.fit_merge("x", target="y"), df.catassoc.segment(target="y")
    assert legend_of(grouping.plot("x"))[0] == legend_of(segments.plot())[0] == grades
    ax = df.catassoc.plot.groups("x", target="y")
    assert "z | y" in [text.get_text() for top in ax.child_axes for text in top.get_xticklabels()]


def test_a_view_counts_the_features_whose_tables_it_leaves_out():
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.integers(2, size=(3000, 30))).add_prefix("x")
    df["y"] = df.sum(axis=1) + rng.normal(size=3000) > 15
    for fit in (df.catassoc.fit_merge(target="y"), df.catassoc.fit_effects(target="y")):
        assert fit._repr_html_().count("<details") == 20
        assert "… and 10 more features" in fit._repr_html_()


def test_a_selection_says_why_it_has_no_held_out_score(df, fits):
    fit = df.catassoc.with_merged("pay", target="y", groups=3).forward_select(target="y")
    for view in (repr(fit), fit._repr_html_()):
        assert "came from these same rows" in view
    assert "same rows" not in repr(fits["selection"])
