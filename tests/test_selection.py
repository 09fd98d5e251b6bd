import numpy as np
import pandas as pd
import pytest

from pdcat import DataWarning, joint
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
