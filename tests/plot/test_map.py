"""The correspondence map, against the distances and the tau that it claims to show."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import pdcat

rng = np.random.default_rng(0)
X = rng.choice(8, 4000, p=np.arange(8, 0, -1) / 36)
PROFILES = rng.dirichlet(np.ones(5), 4).repeat(2, axis=0)
DF = pd.DataFrame(
    {"x": [f"${i}$ level" for i in X], "y": [rng.choice(5, p=PROFILES[i]) for i in X]}
)


def test_with_three_classes_distances_are_those_of_the_shares():
    df = DF.assign(y=DF["y"].clip(upper=2))
    ax = df.catassoc.plot.map("x", target="y")
    shares = pd.crosstab(df["x"], df["y"], normalize="index").loc[df["x"].value_counts().index]
    np.testing.assert_allclose(pdist(ax.collections[0].get_offsets()), pdist(shares))
    assert np.all(np.diff(ax.collections[0].get_sizes()) < 0)


def test_each_axis_names_its_part_of_tau():
    ax = DF.catassoc.plot.map("x", target="y")
    points, rows = ax.collections[0].get_offsets().data, DF["x"].value_counts(normalize=True)
    numerator = DF.catassoc.tau("x", target="y") * (1 - DF.catassoc.concentration("y"))
    named = [
        int(re.search(r"(\d+)% of τ", label)[1]) for label in (ax.get_xlabel(), ax.get_ylabel())
    ]
    np.testing.assert_allclose(named, 100 * rows.to_numpy() @ points**2 / numerator, atol=0.5)


def test_a_grouping_colours_the_points_and_no_labels_overlap():
    grouping = DF.catassoc.fit_merge("x", target="y", groups=4)
    ax = DF.catassoc.plot.map("x", target="y", grouping=grouping)
    colours = [tuple(colour) for colour in ax.collections[0].get_facecolors()]
    groups = grouping.mapping("x")[DF["x"].value_counts().index]
    assert pd.factorize(pd.Series(colours))[0].tolist() == pd.factorize(groups)[0].tolist()
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts if text.get_text()]
    assert len(boxes) > 8
    assert not any(a.padded(-1).overlaps(b) for a, b in combinations(boxes, 2))


def test_the_title_gives_tau_since_noise_fills_the_frame_too():
    title = DF.catassoc.plot.map("x", target="y").get_title()
    assert f"τ = {DF.catassoc.tau('x', target='y'):#.2g}" in title


def test_two_levels_have_no_second_axis_and_one_has_no_map():
    ax = DF.assign(x=X < 2).catassoc.plot.map("x", target="y")
    assert not any(text.xy[1] for text in ax.texts)
    with pytest.raises(ValueError, match="same shares of 'y'"):
        DF.assign(x="one").catassoc.plot.map("x", target="y")


def test_it_needs_three_classes():
    with pytest.raises(ValueError, match="three classes or more, and 'y' has 2"):
        DF.assign(y=DF["y"] > 1).catassoc.plot.map("x", target="y")
    with pytest.raises(ValueError, match="needs a target of classes"):
        DF.catassoc.plot.map("x", target=pdcat.amount("y"))


def test_a_crowded_map_counts_the_labels_that_have_no_room():
    counts = pd.DataFrame([[90, 5, 5], [5, 90, 5], [5, 5, 90], *[[30, 30, 40]] * 37])
    ax = pdcat.plot.map(counts.rename("denomination {}".format))
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts if text.get_text()]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert ax.get_xlabel().endswith(f"No room for {40 + 3 - len(boxes)} labels")
