"""An amount in the exploring methods, the plots, the report and the transformers."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import KFold

import pdcat
from pdcat.sklearn import ForwardSelector, LevelMerger, RankSelector
from tests.results.test_amount_results import (
    FEATURES,
    PRICE,
    RATE,
    TARGETS,
    TRAIN,
    means_by,
    policies,
)

READER = TRAIN[[*FEATURES, "price", "claims", "years"]].catassoc


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_the_interval_of_a_mean_without_skew_is_close_to_students():
    table = READER.crosstab("zone", target=PRICE)
    for zone, prices in TRAIN.groupby("zone")["price"]:
        expected = stats.ttest_1samp(prices, 0).confidence_interval()
        close = pytest.approx(list(expected), abs=0.05 * (expected.high - expected.low))
        assert table.loc[zone, ["low", "high"]].tolist() == close


@TARGETS
def test_the_standard_error_of_tau_is_its_spread_over_samples(target):
    found = pd.concat(
        policies(600, seed).catassoc.inference("zone", target=target) for seed in range(80)
    )
    assert found["se"].mean() == pytest.approx(found["estimate"].std(), rel=0.2)


@TARGETS
def test_rank_compare_and_summary_give_the_tau_of_the_measure(target):
    taus = READER.tau(FEATURES, target=target)
    summary = READER.summary(FEATURES, target=target)
    assert not {"lam", "uc", "cramers_v"} & set(summary)
    for found in (summary["tau"], READER.rank(FEATURES, target=target, by="tau")):
        assert found.to_dict() == pytest.approx(taus.to_dict())
    df = TRAIN.assign(old=TRAIN["age"] > 45)
    expected = [part.catassoc.tau("zone", target=target) for _, part in df.groupby("old")]
    found = df.catassoc.compare("zone", target=target, by="old")["estimate"]
    assert found.tolist() == pytest.approx(expected)


@TARGETS
def test_the_path_holds_the_tau_of_each_number_of_groups(target):
    path = READER.merge_path("zone", target=target, method="best").set_index("groups")
    for count in (2, 3, 4):
        fit = READER.fit_merge("zone", target=target, groups=count)
        assert path["tau"][count] == pytest.approx(fit.summary["tau_after"].item())
    assert path["tau_held_out"][1] == 0
    assert 0.85 * path["tau"][3] < path["tau_held_out"][3] < path["tau"][3]


def test_a_rate_that_jumps_in_a_small_level_keeps_its_group():
    level = np.repeat(np.arange(12), [800, *[3500] * 11])
    claims = np.zeros(len(level))
    for own, total in enumerate([45, 68, 56, 47, 50, 52, 58, 49, 55, 30, 20, 16]):
        claims[np.flatnonzero(level == own)[:total]] = 1
    df = pd.DataFrame({"age": level, "claims": claims})
    fit = df.catassoc.fit_merge("age", target=pdcat.amount("claims", per=1), max_groups=3)
    assert fit.table("age")["levels"].iloc[0] == [0]


def test_a_heavy_tail_is_noted_and_a_normal_amount_is_not():
    df = TRAIN.assign(cost=np.exp(np.random.default_rng(0).normal(0, 3, len(TRAIN))))
    assert "per=1" in df.catassoc.summary("zone", target=pdcat.amount("cost"))["note"].item()
    assert df.catassoc.summary("zone", target=PRICE)["note"].item() == ""
    assert "A few rows have extreme values" in str(df[["zone", "cost"]].catassoc.report("cost"))


def test_numbered_classes_as_the_target_lead_to_amount():
    reader = TRAIN.assign(y=np.arange(1200) % 26).catassoc
    with pytest.warns(pdcat.DataWarning, match=r"To predict a number.*amount\('y'\)") as caught:
        found = reader.tau("zone", target="y")
    cure = str(caught[0].message).partition("df.catassoc")[2].rstrip(".")
    assert eval(f"reader{cure}").tau("zone", target="y") == found


@pytest.mark.parametrize(
    "call",
    [
        *(f"c.{name}('zone', target=y)" for name in ["lam", "uc", "theils_u", "mutual_info"]),
        *(f"c.{name}('zone', target=y)" for name in ["omega", "gini_reliability", "cramers_v"]),
        *(f"c.{name}('age', target=y)" for name in ["conditional_entropy", "gamma", "somers_d"]),
        *(f"c.{name}('zone', target=y)" for name in ["phi", "label_scores"]),
        *(f"c.plot.{name}('zone', target=y)" for name in ["phi", "mosaic", "uc"]),
        "c.rank('zone', target=y, by='uc')",
        "c.merge_path('zone', target=y, method='threshold')",
        "c.plot.merge_path('zone', target=y, method='threshold')",
        "c.crosstab('zone', target=y, show='counts')",
        "c.inference('zone', target=y, measures='lam')",
        "c.merge('zone', target=y, threshold=0.1)",
        "c.merge('zone', target=y, event=1)",
        "c.forward_select('zone', target=y, measure='lam')",
        "c.forward_select('zone', target=y, threshold=0.1)",
        "c.forward_select('zone', target=y, max_gini=0.1)",
        "c.fit_merge('zone', target=y).transform(df, output='woe')",
        "c.fit_merge('zone', target=y).to_sql('zone', output='woe')",
        "c.segment('zone', target=y).predict_proba(df)",
    ],
)
def test_what_needs_classes_says_so(call):
    with pytest.raises(ValueError, match=r"needs a target of classes.* (Use|Pass|Leave) "):
        eval(call, {"c": READER, "y": RATE, "df": TRAIN})


def dots(ax):
    """The places of the dots along the x axis, from the top down."""
    [points] = [each.get_offsets() for each in ax.collections if len(each.get_offsets()) > 1]
    points = points[~np.isnan(np.ma.filled(points, np.nan)).any(axis=1)]
    return points[np.argsort(points[:, 1]), 0].tolist()


@TARGETS
def test_the_plots_draw_the_means(target):
    grouping = READER.fit_merge("zone", target=target)
    expected = sorted(grouping.table("zone")["mean"], reverse=True)
    assert dots(grouping.plot("zone")) == pytest.approx(expected)
    levels = READER.crosstab("zone", target=target)["mean"]
    ax = READER.plot.groups("zone", target=target)
    assert dots(ax) == pytest.approx([levels[each.get_text()] for each in ax.get_yticklabels()])
    tree = READER.segment(FEATURES, target=target)
    assert sorted(dots(tree.plot())) == pytest.approx(sorted(tree.rules["mean"]))
    assert len(READER.forward_select(FEATURES, target=target).plot().figure.axes) == 1
    assert READER.plot.ranking(FEATURES, target=target).get_yticklabels()[0].get_text() == "zone"


@pytest.mark.parametrize(
    ("target", "columns", "words"),
    [
        ("price", ["price"], "the average of price is {:,.0f}"),
        (RATE, ["claims", "years"], "claims per unit of years is {:.2f}"),
    ],
)
def test_the_report_speaks_of_means_and_its_lines_run(target, columns, words):
    df = TRAIN[[*FEATURES, *columns]]
    report = df.catassoc.report(target)
    means = means_by(df["zone"], df, RATE if target is RATE else PRICE, {})
    assert f"Where zone is e, {words.format(means['e'])}, against" in str(report)
    assert 'class="pdcat-whisker"' in report.to_html()
    lines = [line for part in report._sections for each in part.findings for line in each.lines]
    assert any("pdcat.amount(" in line for line in lines)
    for line in lines:
        eval(line, {"df": df, "pdcat": pdcat})


def test_the_transformers_take_a_continuous_target():
    X, y = TRAIN[[*FEATURES, "times"]], TRAIN["price"]
    selectors = [ForwardSelector(), RankSelector(by="tau", top=2)]
    for selector in selectors:
        selector.set_params(target_type="continuous").fit(X, y)
        assert selector.get_feature_names_out().tolist() == FEATURES
    merger = LevelMerger(["zone"], target_type="continuous", output="mean")
    scores = merger.fit_transform(X, y)["zone"]
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        fit = TRAIN.iloc[train].catassoc.fit_merge("zone", target=PRICE)
        np.testing.assert_allclose(scores[test], fit.transform(X.iloc[test], output="mean")["zone"])
    new = merger.set_params(unseen="ignore").transform(X.head(1).assign(zone="new"))
    assert new["zone"].item() == pytest.approx(y.mean())
    with pytest.raises(ValueError, match="target_type must be one of"):
        LevelMerger(target_type="number").fit(X, y)


def test_the_transformers_say_how_to_take_a_number():
    X = TRAIN[["zone"]]
    with pytest.warns(pdcat.DataWarning, match='target_type="continuous"'):
        LevelMerger().fit(X, np.arange(len(X)) % 26)
    with pytest.raises(TypeError, match="For a rate, use EffectsRegressor"):
        LevelMerger().fit(X, pdcat.amount(TRAIN["claims"], per=TRAIN["years"]))
    with pytest.raises(ValueError, match="must be one column"):
        LevelMerger(target_type="continuous").fit(X, TRAIN[["claims", "years"]])


def test_the_report_does_not_give_a_derived_exposure_the_unit_of_its_column():
    df = TRAIN[["zone", "claims", "weight"]].assign(days=TRAIN["years"] * 365)
    target = pdcat.amount("claims", per=df["days"] / 365)
    report = df.catassoc(weights="weight").report(target)
    assert "claims per unit of exposure" in str(report)
    assert "per unit of days" not in str(report)
    assert "Averages are weighted" in report.to_html()


@pytest.mark.parametrize(
    ("least", "cure"), [(1, "its logarithm"), (0, "pdcat.amount(..., per=1)"), (-1, "capping")]
)
def test_the_report_suggests_a_cure_for_a_heavy_tail_that_the_values_allow(least, cure):
    df = TRAIN[["zone"]].assign(cost=[least, 1e6, *TRAIN["price"][2:]])
    assert f"try {cure}" in " ".join(str(df.catassoc.report("cost")).lower().split())
