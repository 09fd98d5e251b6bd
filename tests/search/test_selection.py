import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pdcat import DataWarning, Selection, joint, load
from pdcat._search.forward import Search
from tests.tools import brier_tau, noise, survey

RULES = [{}, {"folds": None}, {"merge": False}, {"threshold": 0.01}, {"max_gini": 0.6}]


def exclusive_or(rows=2000, columns=20, seed=0):
    df = noise(rows, 2, seed, columns)
    flips = np.random.default_rng(seed + 1).random(rows) < 0.1
    return df.assign(y=(df["x3"] != df["x11"]) ^ flips)


@pytest.mark.parametrize("measure", ["tau", "lam", "theils_u"])
def test_picks_the_signal_and_says_why_it_stops(measure):
    selection = survey().catassoc.forward_select(target="y", measure=measure)
    assert selection.selected == ["job", "age"]
    assert selection.stop_reason == f"no candidate adds more {measure} than noise would"


@pytest.mark.parametrize("rule", RULES)
def test_steps_describe_the_merged_variable(rule):
    df = survey()
    selection = df.catassoc.forward_select(target="y", max_features=2, **rule)
    assert selection.stop_reason == "reached max_features=2"
    last, segmented = selection.steps.iloc[-1], selection.transform(df)
    assert segmented["segment"].nunique() == last["groups"] <= last["levels"]
    for name in ["tau", "lam", "gini_reliability"]:
        assert getattr(segmented.catassoc, name)("segment", target="y") == pytest.approx(last[name])
    counted = pd.crosstab(segmented["segment"], df["y"], normalize="index")
    np.testing.assert_allclose(selection.table()[["no", "yes"]], counted)
    assert selection.predict_proba(df).sum(axis=1).tolist() == pytest.approx([1] * len(df))


@pytest.mark.parametrize("rule", [{}, {"merge": False}, {"threshold": 0.01}])
def test_held_out_tau_foretells_new_rows(rule):
    new, errors = survey(20_000, seed=99), []
    for seed in range(8):
        df = survey(1500, seed)
        selection = df.catassoc.forward_select(target="y", **rule)
        tau = brier_tau(
            selection.predict_proba(new), new["y"], df["y"].value_counts(normalize=True)
        )
        errors.append(selection.steps["tau_held_out"].iloc[-1] - tau)
    assert abs(np.mean(errors)) < 0.02


def test_held_out_tau_is_not_fooled_by_many_levels():
    steps = (
        noise(2000, 400, seed=0).catassoc.forward_select(target="y", keep="x0", merge=False).steps
    )
    assert steps.loc[1, "tau"] > 0.15
    assert steps.loc[1, "tau_held_out"] < 0.005


@pytest.mark.parametrize(
    ("rows", "levels", "shares", "spread"),
    [
        (60, 3, (0.5, 0.5), 0),
        (1000, 6, (0.2,) * 5, 0),
        (2000, 100, (0.9, 0.1), 0),
        (800, 4, (0.5, 0.5), 1),
    ],
)
def test_picks_nothing_from_noise_19_times_in_20(rows, levels, shares, spread):
    picked = 0
    for seed in range(60):
        weights = np.random.default_rng(seed).lognormal(0, spread, rows) if spread else None
        reader = noise(rows, levels, seed, 8, shares).catassoc(weights=weights)
        picked += bool(reader.forward_select(target="y").selected)
    assert picked <= 3


def test_an_empty_selection_predicts_the_overall_shares():
    df = noise(200, 3, seed=0, columns=3)
    selection = df.catassoc.forward_select(target="y")
    assert selection.steps.shape == (0, 7)
    assert selection.predict_proba(df)[1].tolist() == pytest.approx([df["y"].mean()] * 200)
    assert selection.transform(df)["segment"].nunique() == 1
    assert "Stopped" in repr(selection)
    with pytest.raises(IndexError, match="Nothing was selected"):
        selection.table()


@pytest.mark.parametrize("rule", [{}, {"merge": False}, {"measure": "lam"}])
def test_finds_an_exclusive_or(rule):
    selection = exclusive_or().catassoc.forward_select(target="y", **rule)
    assert sorted(selection.selected) == ["x11", "x3"]
    assert selection.steps["tau_held_out"].iloc[-1] > 0.55


def test_finds_an_exclusive_or_after_a_main_effect():
    df = exclusive_or(4000)
    df["y"] |= df["x0"] == 1
    assert set(df.catassoc.forward_select(target="y").selected) == {"x0", "x3", "x11"}


def test_a_pair_respects_max_features():
    assert exclusive_or().catassoc.forward_select(target="y", max_features=1).selected == []


def test_kept_columns_enter_first_and_keep_their_interactions():
    selection = exclusive_or().catassoc.forward_select(["x3", "x4"], target="y", keep=("x5", "x11"))
    assert selection.selected == ["x5", "x11", "x3"]


def test_a_twin_cannot_win_back_what_merging_lost():
    rng = np.random.default_rng(0)
    df = noise(5000, 8, seed=0)
    df = df.assign(y=df["x0"], twin=df["x0"].astype(str))
    df["y"] = df["y"].where(rng.random(5000) < 0.8, 0)
    assert df.catassoc.forward_select(target="y", keep="x0", max_groups=2).selected == ["x0"]


def test_a_real_but_negligible_gain_is_not_worth_a_column():
    df = pd.MultiIndex.from_product([[0, 1]] * 3, names=["x", "z", "y"]).to_frame(index=False)
    rate = 0.3 + 0.4 * df["x"] + 0.03 * df["x"] * df["z"]
    df["n"] = np.rint(100_000 * np.where(df["y"], rate, 1 - rate))
    assert df.catassoc(counts="n").forward_select(target="y").selected == ["x"]
    assert df.catassoc(counts="n").forward_select(target="y", merge=False).selected == ["x", "z"]


def test_no_class_is_called_far_rarer_than_the_rows_could_show():
    df = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (1000, 3)), columns=list("abc"))
    df["y"] = 4 * df["a"] + 2 * df["b"] + df["c"]
    selection = df.catassoc.forward_select(target="y")
    assert len(selection.selected) == 3
    assert selection.predict_proba(df).to_numpy().min() > 0.01 / len(df)


def test_a_candidate_that_min_size_rules_out_gives_way_to_the_next():
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"rare": rng.random(4000) < 0.05, "common": rng.random(4000) < 0.5})
    df["y"] = df["rare"] | (rng.random(4000) < 0.1 + 0.1 * df["common"])
    assert df.catassoc.forward_select(target="y").selected[0] == "rare"
    assert df.catassoc.forward_select(target="y", min_size=0.2).selected[0] == "common"


def test_max_groups_caps_every_step():
    steps = survey().catassoc.forward_select(target="y", max_groups=3).steps
    assert steps["groups"].tolist() == [3, 3]


@pytest.mark.parametrize("rule", [{}, {"threshold": 0.001, "folds": None}, {"merge": False}])
def test_max_gini_caps_every_step(rule):
    steps = survey().catassoc.forward_select(target="y", max_gini=0.55, **rule).steps
    assert steps["gini_reliability"].max() <= 0.55
    assert steps["tau"].iloc[-1] > 0.15


def test_classic_selection_takes_the_highest_joint_tau_each_step():
    df = noise(300, 3, seed=0, columns=5)
    selection = df.catassoc.forward_select(target="y", merge=False, folds=None, max_features=3)
    chosen = []
    for row in selection.steps.itertuples():
        rest = df.columns.drop([*chosen, "y"])
        taus = {c: df.catassoc.tau(joint(*chosen, c) if chosen else c, target="y") for c in rest}
        chosen.append(max(taus, key=taus.get))
        assert (row.feature, row.tau) == (chosen[-1], pytest.approx(taus[chosen[-1]]))
    assert selection.steps["tau_held_out"].isna().all()


def test_the_published_search_is_a_chain_of_merges():
    df, rule = survey(), {"target": "y", "threshold": 0.01}
    steps = df.catassoc.forward_select(folds=None, max_features=2, **rule).steps
    merged = df.catassoc.merge(["job", "age"], **rule).catassoc.merge(joint("job", "age"), **rule)
    expected = merged.catassoc.tau(["job", "job+age"], target="y")
    assert steps["tau"].tolist() == pytest.approx(expected.tolist())


def test_frequencies_select_as_repeated_rows_do():
    df = survey(6000).assign(age=lambda df: df["age"] // 10)
    cells = df.value_counts().reset_index(name="n")
    found = cells.catassoc(counts="n").forward_select(target="y").steps
    expected = df.catassoc.forward_select(target="y").steps
    assert found["feature"].tolist() == expected["feature"].tolist()
    assert found["tau_held_out"].tolist() == pytest.approx(
        expected["tau_held_out"].tolist(), abs=0.01
    )


def test_an_unseen_level_keeps_the_earlier_prediction():
    df = survey().assign(age=lambda df: (df["age"] // 20).astype(str))
    both, first = (df.catassoc.forward_select(target="y", max_features=k) for k in (2, 1))
    new = df.head(50).assign(age="new")
    pd.testing.assert_frame_equal(both.predict_proba(new), first.predict_proba(new))
    prior = both.predict_proba(new.assign(job="new"))["yes"]
    assert prior.tolist() == pytest.approx([(df["y"] == "yes").mean()] * 50)
    with pytest.warns(DataWarning, match="'age' has 'new' in 50 of 50 rows"):
        assert both.transform(new)["segment"].isna().all()


def test_known_levels_that_never_met_get_a_segment():
    df = survey()
    rare = df["job"].isin(["job 00", "job 03", "job 06", "job 09"]) & (df["age"] > 70)
    selection = df[~rare].catassoc.forward_select(target="y")
    assert selection.transform(df[rare])["segment"].notna().all()


def test_transform_never_overwrites():
    df = survey(500)
    with pytest.raises(ValueError, match="already has a column 'noise'"):
        df.catassoc.forward_select(target="y").transform(df, name="noise")


def test_tables_trace_segments_back_to_levels():
    selection = survey().catassoc.forward_select(target="y")
    first, second = selection.table(0), selection.table(1)
    assert sorted(first["levels"].sum()) == [f"job {j:02}" for j in range(12)]
    assert {segment for segment, _ in second["levels"].sum()} == set(first.index)


def test_the_progress_bar_waits_unless_asked_for(capsys):
    df = survey(200)
    df.catassoc.forward_select(target="y", progress=False)
    assert capsys.readouterr().err == ""
    df.catassoc.forward_select(target="y", progress=True)
    assert "Selecting" in capsys.readouterr().err


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("rows", [2, 3, 7])
def test_tiny_frames(rule, rows):
    df = pd.DataFrame({"a": list("abcabca"), "b": list("uuvvuuv"), "y": list("pqpqpqq")})[:rows]
    selection = df.catassoc.forward_select(target="y", keep=["a", "b"], **rule)
    assert selection.selected == ["a", "b"]
    assert selection.predict_proba(df).sum(axis=1).tolist() == pytest.approx([1] * rows)


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ({"measure": "uc"}, "measure must be one of"),
        ({"threshold": 0.1, "merge": False}, "merge=False"),
        ({"folds": 1}, "folds"),
        ({"max_groups": 1}, "max_groups"),
        ({"max_groups": 1000}, "256"),
        ({"max_gini": 2}, "max_gini"),
        ({"keep": ["jobs"]}, "Did you mean 'job'"),
        ({"keep": ["job", "age"], "max_features": 1}, "more than max_features"),
    ],
)
def test_bad_arguments_are_named(rule, problem):
    with pytest.raises((ValueError, KeyError), match=problem):
        survey(50).catassoc.forward_select(target="y", **rule)


def test_candidates_must_share_their_rows():
    with pytest.raises(ValueError, match="dropna=True"):
        survey(50).catassoc(dropna=True).forward_select(target="y")


def test_predictions_warn_of_a_change_of_type():
    df = pd.DataFrame({"x": [True, False] * 20, "y": list("pq") * 20})
    with pytest.warns(DataWarning, match="'x' holds numbers, but the fit saw booleans"):
        df.catassoc.forward_select(target="y").predict(df.astype({"x": int}))


def test_a_ceiling_that_leaves_one_group_selects_nothing():
    selection = survey().catassoc.forward_select(target="y", max_gini=0.01)
    assert selection.selected == []
    assert "max_gini=0.01" in selection.stop_reason


def test_a_pair_stays_within_max_groups():
    df = exclusive_or(8000)
    df["main"] = np.arange(8000) % 6
    df["y"] |= np.random.default_rng(5).random(8000) < df["main"] / 8
    steps = df.catassoc.forward_select(target="y", max_groups=6).steps
    assert set(steps["feature"]) == {"main", "x3", "x11"}
    assert steps["groups"].max() <= 6


def two_rivals(seed=0):
    """`rare` rules out a class for a few rows, which log loss prizes; `common` tilts them all."""
    rng = np.random.default_rng(seed)
    rare, common = rng.random(20_000) < 0.3, rng.random(20_000) < 0.5
    y = np.where(rng.random(20_000) < 0.4 + 0.2 * common, "p", "q")
    y[~rare & (rng.random(20_000) < 0.12)] = "r"
    return pd.DataFrame({"rare": rare, "common": common, "y": y})


@pytest.mark.parametrize("rule", [{}, {"merge": False, "folds": None}])
@pytest.mark.parametrize(
    ("measure", "first"),
    [("tau", "common"), ("lam", "common"), ("theils_u", "rare"), ("mutual_info", "rare")],
)
def test_the_measure_decides_between_rivals_and_is_reported(measure, first, rule):
    reader = two_rivals().catassoc
    values = getattr(reader, measure)(target="y")
    steps = reader.forward_select(target="y", measure=measure, max_features=1, **rule).steps
    assert steps.loc[1, "feature"] == values.idxmax() == first
    assert steps.loc[1, measure] == pytest.approx(values[first])
    assert steps.columns[-1] == ("tau_held_out" if measure in ("tau", "lam") else measure)


def test_held_out_rows_keep_only_the_groups_that_differ():
    df = noise(6000, 30, seed=0)
    df["y"] = np.random.default_rng(1).random(6000) < 0.1 + 0.4 * (df["x0"].astype(int) % 3)
    table = df.catassoc.forward_select(target="y").table()
    assert table["levels"].tolist() == [list(range(first, 30, 3)) for first in range(3)]


def additive(rows, levels, seed):
    """Two columns that each scale the odds, and the true share of every row."""
    df, effects = noise(rows, levels, seed, columns=2), np.linspace(-1.5, 1.5, levels)
    share = 1 / (1 + np.exp(-effects[df["x0"].astype(int)] - effects[df["x1"].astype(int)]))
    return df.assign(y=1 * (np.random.default_rng(seed + 1).random(rows) < share)), share


def test_a_thin_cell_borrows_from_its_level_and_is_shrunk():
    df, _ = additive(1500, 20, seed=0)
    new, share = additive(5000, 20, seed=5)
    selection = df.catassoc.forward_select(target="y")
    assert len(selection.selected) == 2
    assert np.sqrt(np.mean((selection.predict_proba(new)[1] - share) ** 2)) < 0.095


def test_a_real_interaction_is_not_shrunk_away():
    df = noise(4000, 2, seed=0, columns=2)
    share = np.array([[0.1, 0.3], [0.9, 0.5]])[df["x0"].astype(int), df["x1"].astype(int)]
    df["y"] = 1 * (np.random.default_rng(1).random(4000) < share)
    selection = df.catassoc.forward_select(target="y", max_gini=1)  # so that no tree steps in
    assert np.abs(selection.predict_proba(df)[1] - share).max() < 0.04


def by_rules(rows, seed):
    """A high bill drives away those without mail; calls drive away those with a low bill."""
    rng = np.random.default_rng(seed)
    df = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["day", "night"])
    for name, share in {"calls": 0.15, "abroad": 0.1, "mail": 0.3}.items():
        df[name] = rng.random(rows) < share
    bill = df["day"] + df["night"] / 2
    leaves = ((bill > 1.3) & ~df["mail"]) | (df["calls"] & (bill < 0))
    leaves |= df["abroad"] & (rng.random(rows) < 0.45)
    return df.assign(y=np.where(rng.random(rows) < np.where(leaves, 0.95, 0.03), "yes", "no"))


def test_a_later_column_may_matter_within_part_of_an_earlier_segment():
    selection = by_rules(2000, seed=0).catassoc.forward_select(target="y", progress=False)
    held = selection.evaluate(by_rules(20_000, seed=9))["tau_held_out"].item()
    assert held > 0.5  # merging by shares alone gives 0.38
    assert selection.steps["tau_held_out"].iloc[-1] == pytest.approx(held, abs=0.06)


def test_a_guide_that_does_worse_is_not_followed(monkeypatch):
    reader = additive(1500, 20, seed=0)[0].catassoc
    expected = reader.forward_select(target="y").steps
    monkeypatch.setattr(Search, "_merged_too_early", lambda _: True)
    pd.testing.assert_frame_equal(reader.forward_select(target="y").steps, expected)


@pytest.mark.filterwarnings("ignore:Most rows of")
def test_thin_levels_in_order_borrow_from_their_neighbours():
    def gain(ordered):
        rng = np.random.default_rng(0)
        x = rng.integers(0, 100, 500)
        df = pd.DataFrame({"z": rng.random(500) < 0.5, "x": pd.Categorical(x, ordered=ordered)})
        df["y"] = rng.random(500) < 0.05 + 0.4 * df["z"] + x / 200
        steps = df.catassoc.forward_select(target="y", keep=["z", "x"]).steps
        return steps["tau_held_out"].diff().iloc[-1]

    assert gain(ordered=True) > gain(ordered=False) + 0.02


def test_a_sharp_edge_is_found_between_the_usual_quantiles():
    x = np.random.default_rng(0).uniform(0, 100, 4000)
    selection = pd.DataFrame({"x": x, "y": x > 97.5}).catassoc.forward_select(target="y")
    assert selection.steps.loc[1, "tau"] > 0.85


def humped(rows=4000):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 12, rows)
    return pd.DataFrame({"x": x, "y": rng.random(rows) < 0.8 - 0.12 * np.abs(x - 5.5)})


@pytest.mark.parametrize("rule", [{}, {"keep": "x"}, {"min_size": 900}, {"max_gini": 0.7}])
def test_the_segments_of_one_ordered_column_are_ranges(rule):
    runs = sorted(humped().catassoc.forward_select(target="y", **rule).table()["levels"])
    assert len(runs) > 2
    assert [level for run in runs for level in run] == list(range(12))


def test_a_new_number_goes_to_the_nearest_range(engine):
    selection = humped().catassoc.forward_select(target="y")
    new, nearest = (pd.DataFrame({"x": x}) for x in ([-4, 2.4, 2.6, 99], [0, 2, 3, 11]))
    expected = selection.transform(nearest)["segment"].tolist()
    assert selection.transform(new)["segment"].tolist() == expected
    assert engine.run(selection.to_sql(engine.dialect), new) == expected


def test_numbers_that_are_clearly_codes_merge_as_sets():
    df = humped()
    df["y"] = np.random.default_rng(1).random(len(df)) < 0.1 + 0.5 * (df["x"] % 2)
    levels = df.catassoc.forward_select(target="y").table()["levels"]
    assert levels.tolist() == [list(range(0, 12, 2)), list(range(1, 12, 2))]


@pytest.mark.parametrize("rule", [{}, {"threshold": 0.001}, {"folds": None}])
@pytest.mark.parametrize("min_size", [450, 0.15])
def test_min_size_holds_at_every_step(min_size, rule):
    selection = survey().catassoc.forward_select(target="y", min_size=min_size, **rule)
    assert selection.selected[:2] == ["job", "age"]
    assert min(selection.table(step)["rows"].min() for step in (0, 1, -1)) >= 450


def test_special_values_share_no_segment_with_others():
    df = survey().assign(age=lambda d: d["age"].mask(d.index % 9 == 0, -1))
    selection = df.catassoc(special={"age": [-1]}).forward_select(target="y", keep=["age", "job"])
    is_special = (df["age"] == -1).groupby(selection.transform(df)["segment"], observed=True)
    assert is_special.nunique().max() == 1


def test_rules_say_which_rows_a_segment_has():
    df = pd.DataFrame({"x": list("aabb") * 30, "z": [1, 2, 3] * 40})
    df["y"] = np.where(df["x"] == "b", "r", np.where(df["z"] > 1, "q", "p"))
    rules = df.catassoc.forward_select(target="y").table()["rule"]
    assert rules.tolist() == ["x = a and z = 1", "x = a and z ≥ 2", "x = b"]


def test_profile_gives_the_commonest_levels_and_their_part():
    df = survey().assign(job=lambda d: d["job"].where(d["job"] < "job 03", "job 01"))
    selection = df.catassoc.forward_select(target="y")
    profile, segments = selection.profile(), selection.transform(df)["segment"]
    assert profile.columns.tolist() == ["rows", "no", "yes", *selection.selected]
    for name, rows in df.groupby(segments, observed=True):
        if profile.loc[name, "job"] == "any":
            assert rows["job"].value_counts(normalize=True).min() > 0.2
            continue
        levels, part = profile.loc[name, "job"].removesuffix(")").split(" (")
        assert levels.split(" | ")[0] == rows["job"].mode()[0]
        assert part == f"{rows['job'].isin(levels.split(' | ')).mean():.0%}"
        assert profile.loc[name, "rows"] == len(rows)


def test_against_unmerged_sets_the_segments_beside_the_whole_joint():
    df = survey().assign(age=lambda d: d["age"] // 10, w=lambda d: 1 + d.index % 3)
    reader = df.catassoc(weights="w")
    selection = reader.forward_select(target="y", max_features=2)
    table = selection.against_unmerged(df)
    assert table["levels"].tolist() == selection.steps["groups"].tolist()
    assert table["levels_unmerged"].tolist() == [12, len(df.groupby(["job", "age"]))]
    for name in ["tau", "lam", "gini_reliability"]:
        whole = getattr(reader, name)(["job", joint("job", "age")], target="y")
        np.testing.assert_allclose(table[f"{name}_unmerged"], whole)
        np.testing.assert_allclose(table[name], selection.steps[name])


def test_evaluate_scores_what_predict_proba_gives():
    df, new = survey(), survey(seed=1).assign(job=lambda d: d["job"].mask(d.index < 300, "new"))
    selection = df.catassoc.forward_select(target="y")
    tau = brier_tau(selection.predict_proba(new), new["y"], df["y"].value_counts(normalize=True))
    found = selection.evaluate(new).iloc[0]
    assert (found["tau_held_out"], found["unseen"]) == pytest.approx((tau, 0.1))
    assert len(selection.evaluate(new, by="noise")) == 5


@cache
def ten_steps():
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.normal(size=(3000, 10))).add_prefix("x")
    df["y"] = rng.logistic(size=3000) < df.sum(axis=1)
    df = df.assign(x1=df["x1"].round().astype(str), x2=df["x2"].mask(df["x2"] > 1))
    df["x3"] = df["x3"].mask(df["x3"] < -1, -99)
    reader = df.catassoc(special={"x3": [-99]})
    new = df.head(200).assign(x1=lambda d: d["x1"].mask(d.index < 10, "new"))
    return reader.forward_select(target="y", keep=df.columns[:10].tolist(), folds=2), new


def test_the_sql_of_ten_steps_is_small_and_agrees(engine):
    selection, new = ten_steps()
    with pytest.warns(DataWarning, match="'x1' has 'new'"):
        segments = selection.transform(new)["segment"]
    sql = selection.to_sql(engine.dialect)
    assert len(sql) < 500_000
    assert engine.run(sql, new) == [None if pd.isna(name) else name for name in segments]


def test_a_saved_selection_keeps_its_tables(tmp_path):
    selection, new = ten_steps()
    selection.save(tmp_path / "fit.json")
    for copy in (load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(selection))):
        pd.testing.assert_frame_equal(copy.profile(), selection.profile())
        pd.testing.assert_frame_equal(copy.evaluate(new), selection.evaluate(new))


def test_an_empty_selection_has_every_table(engine):
    df = noise(200, 3, seed=0, columns=3)
    selection = df.catassoc.forward_select(target="y")
    assert selection.profile()["rows"].tolist() == [200]
    assert selection.against_unmerged(df).empty
    assert selection.evaluate(df)["tau_held_out"].item() == pytest.approx(0)
    assert engine.run(selection.to_sql(engine.dialect), df.head(1)) == ["S1"]


def test_a_selection_of_format_1_has_the_new_methods_or_asks_for_a_refit(engine):
    selection = load(Path(__file__).parents[1] / "saved" / "selection-1.json")
    levels = [step.codebook.levels for step in selection._steps]
    df = pd.MultiIndex.from_product(levels, names=selection.selected).to_frame(index=False)
    df = df.map(lambda level: level.right if isinstance(level, pd.Interval) else level)
    predicted = selection.predict(df)
    df[predicted.name] = predicted
    assert selection.evaluate(df)["tau"].item() == pytest.approx(1)
    assert selection.against_unmerged(df)["tau_unmerged"].iloc[-1] == pytest.approx(1)
    expected = selection.transform(df)["segment"].tolist()
    assert engine.run(selection.to_sql(engine.dialect), df) == expected
    assert "<table" in selection._repr_html_()
    with pytest.raises(ValueError, match="Refit"):
        selection.profile()


def test_a_weighted_selection_of_format_1_does_not_score_rows_unweighted():
    df = survey(600).assign(w=lambda d: 1 + d.index % 3)
    pickled = df.catassoc(weights="w").forward_select(target="y").__getstate__()
    kept = ["target", "classes", "prior", "stop_reason", "matrix", "steps"]
    old = object.__new__(Selection)
    old.__setstate__({"version": 1, "content": {key: pickled["content"][key] for key in kept}})
    for method in (old.evaluate, pickle.loads(pickle.dumps(old)).against_unmerged):
        with pytest.raises(ValueError, match="not the name of their column"):
            method(df)


def panel(seed, effect=0.0):
    """300 customers with five like rows each."""
    df = noise(300, 6, seed, columns=4).assign(customer=range(300))
    df["y"] = np.random.default_rng(seed + 1).random(300) < 0.3 + effect * (df["x0"].cat.codes % 2)
    return df.loc[df.index.repeat(5)]


def test_repeated_customers_select_noise_once_in_20_runs_at_most():
    def selected(df):
        return df.catassoc(clusters="customer").forward_select(target="y").selected

    assert sum(bool(selected(panel(seed))) for seed in range(20)) <= 1
    assert selected(panel(0, effect=0.4)) == ["x0"]


def test_clusters_are_allowed_for_in_the_bins_of_a_number():
    def selected(seed):
        balance = np.random.default_rng(seed + 2).normal(size=300).repeat(5)
        reader = panel(seed).assign(balance=balance).catassoc(clusters="customer")
        return reader.forward_select(["balance", "x0", "x1", "x2"], target="y").selected

    assert sum(bool(selected(seed)) for seed in range(20)) <= 1


@pytest.mark.filterwarnings("ignore:The weights are so uneven")
def test_a_row_with_half_the_weight_does_not_select_noise():
    weights = np.append(1000, np.ones(999))
    frames = (noise(1000, 5, seed, 4, (0.7, 0.3)) for seed in range(30))
    assert not any(
        df.catassoc(weights=weights).forward_select(target="y").selected for df in frames
    )


def test_repeated_rows_and_ids_draw_warnings():
    df = noise(400, 9, seed=0, columns=8)
    with pytest.warns(DataWarning, match="clusters="):
        df.loc[df.index.repeat(5)].catassoc.forward_select(target="y", max_features=1)
    ids = panel(0)[["customer", "y"]].astype({"customer": str}).assign(month=[*range(5)] * 300)
    with pytest.warns(DataWarning, match="holds only for the same ids"):
        ids.catassoc.forward_select(target="y")
    numbered = ids.astype({"customer": int}).rename(columns={"customer": "customer_id"})
    with pytest.warns(DataWarning) as caught:
        numbered.assign(y=numbered["customer_id"] < 90).catassoc.forward_select(target="y")
    assert any("holds only for the same ids" in str(each.message) for each in caught)


def test_amounts_stored_as_text_are_not_called_identifiers():
    df = survey(300)
    as_text, plain = (d.catassoc.forward_select(target="y") for d in (df.astype({"age": str}), df))
    assert (as_text.selected, as_text.stop_reason) == (plain.selected, plain.stop_reason)


@pytest.mark.parametrize(
    ("clusters", "folds", "problem"),
    [(3, 2, "3 clusters"), (8, 10, "10 folds need at least 10 clusters"), (50, 10**6, "1,000")],
)
def test_folds_that_cannot_be_filled_are_refused(clusters, folds, problem):
    with pytest.raises(ValueError, match=problem):
        survey(100).catassoc(clusters=np.arange(100) % clusters).forward_select(
            target="y", folds=folds
        )


def test_a_joint_too_large_for_memory_is_refused():
    codes = np.arange(45_000)
    df = pd.DataFrame({"x": codes % 15_000, "y": codes % 499}).astype("category")
    with pytest.raises(ValueError, match="'x' gives 15,000 levels against 499 classes"):
        df.catassoc.forward_select(target="y")
