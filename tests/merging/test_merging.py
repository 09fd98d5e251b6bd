from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdcat import DataWarning, joint, measures
from pdcat._merging.engine import least_penalised
from pdcat._merging.ward import Forest
from pdcat._sources.source import Source
from tests.tools import as_cells, count_tables, noise, partition, peak_megabytes, survey

thresholds = st.sampled_from([0, 0.003, 0.02, 0.1, 0.3])


def groups_of(table, ordered=False, missing=False, **rule):
    """Each level's group. With `missing`, the last level is the missing one."""
    cells = as_cells(table, ordered)
    if missing:
        cells["x"] = cells["x"].cat.remove_categories([len(table) - 1])
    return (
        cells.catassoc(counts="n").fit_merge(target="y", **rule).mapping("x").cat.codes.to_numpy()
    )


def draw(rates, rows):
    events = np.random.default_rng(0).binomial(rows, rates)
    return np.column_stack([rows - events, events])


def tau_of(table, groups):
    return measures.tau(np.eye(max(groups) + 1)[list(groups)].T @ table)


def are_runs(groups):
    return np.count_nonzero(np.diff(groups)) == len(set(groups)) - 1


def brute_force(table, count, allowed=lambda groups: True):
    ways = (g for g in product(range(count), repeat=len(table)) if g[0] == 0)
    taus = [tau_of(table, g) for g in ways if len(set(g)) == count and allowed(np.array(g))]
    return max(taus, default=None)


class TestThreshold:
    @given(count_tables(10), thresholds, st.booleans(), st.booleans())
    def test_groups_are_tight_and_none_could_join(self, table, threshold, ordered, missing):
        groups = groups_of(table, ordered, missing, threshold=threshold)
        phi, in_sequence = measures.phi(table), groups[: len(table) - missing]
        assert phi[groups[:, None] == groups].max() <= threshold + 1e-9
        assert not ordered or are_runs(in_sequence)
        for a, b in combinations(set(groups), 2):
            if not ordered or are_runs(np.where(in_sequence == a, b, in_sequence)):
                assert phi[groups == a][:, groups == b].max() > threshold

    def test_linkage_is_complete_so_levels_do_not_chain(self):
        table = np.array([[k, 100 - k] for k in (10, 19, 29, 40, 52)])
        assert groups_of(table, threshold=0.015).tolist() == [0, 0, 1, 1, 2]
        assert groups_of(table, ordered=True, threshold=0.015).tolist() == [0, 0, 1, 1, 2]

    def test_a_phi_equal_to_the_threshold_merges(self):
        assert groups_of(np.array([[3, 7], [4, 6]]), threshold=0.01).tolist() == [0, 0]

    def test_levels_with_one_profile_count_once_toward_the_limit(self):
        table = np.eye(2, dtype=int)[np.arange(30_000) % 2]
        assert groups_of(table, threshold=0.01).max() == 1

    def test_too_many_profiles_are_refused(self):
        table = np.column_stack([np.arange(1, 20_002), np.full(20_001, 50_000)])
        with pytest.raises(ValueError, match=r"20,001 distinct profiles.*groups="):
            groups_of(table, threshold=0.01)

    def test_a_joint_adds_its_own_column(self):
        df = pd.DataFrame({"a": list("0011"), "b": list("0101"), "y": list("pqqp")})
        merged = df.catassoc.merge(joint("a", "b"), target="y", threshold=0)
        assert merged["a+b"].tolist()[:2] == ["0 & 0 | 1 & 1", "0 & 1 | 1 & 0"]
        pd.testing.assert_frame_equal(merged.drop(columns="a+b"), df)


class TestPath:
    @pytest.mark.parametrize("feature", ["job", "age"])
    def test_each_row_is_the_merge_at_its_threshold(self, feature):
        reader = survey(1000).catassoc
        path = reader.merge_path(feature, target="y")
        assert path["groups"].is_monotonic_decreasing
        assert path[["groups", "tau_held_out"]].iloc[-1].tolist() == pytest.approx([1, 0])
        for row in path.itertuples():
            merged = reader.merge(feature, target="y", threshold=row.threshold)
            assert merged[feature].nunique() == row.groups
            for name in ["tau", "lam", "gini_reliability"]:
                found = getattr(merged.catassoc, name)(feature, target="y")
                assert found == pytest.approx(getattr(row, name))

    def test_held_out_tau_exposes_overfitting(self):
        path = noise(1000, 200, seed=0).catassoc.merge_path("x0", target="y", thresholds=[0.01, 1])
        assert path["threshold"].tolist() == [0.01, 1]
        assert path["tau"][0] > 0.1
        assert path["tau_held_out"][0] < 0

    @pytest.mark.parametrize("feature", ["job", "age"])
    def test_the_best_path_has_a_row_for_each_number_of_groups(self, feature):
        reader = survey(1000).catassoc
        path = reader.merge_path(feature, target="y", method="best").set_index("groups")
        assert path.index.tolist() == list(range(len(path), 0, -1))
        for count in (1, 2, 5, len(path)):
            fit = reader.fit_merge(feature, target="y", groups=count)
            assert path.loc[count, "tau"] == pytest.approx(fit.summary.loc[feature, "tau_after"])
        assert 2 < path["tau_held_out"].idxmax() < len(path)

    def test_the_best_path_of_many_classes_and_of_an_identifier(self):
        reader = as_cells(np.random.default_rng(0).integers(1, 30, (9, 4))).catassoc(counts="n")
        for row in reader.merge_path("x", target="y", method="best").itertuples():
            fit = reader.fit_merge(target="y", groups=row.groups)
            assert row.tau == pytest.approx(fit.summary.loc["x", "tau_after"])
        keys = noise(2000, 2, seed=0, shares=[0.2, 0.3, 0.5]).assign(x=pd.Categorical(range(2000)))
        path = keys.catassoc.merge_path("x", target="y", method="best")
        assert path.loc[0, ["groups", "tau", "tau_held_out"]].tolist() == pytest.approx([3, 1, 0])

    @pytest.mark.parametrize("method", ["threshold", "best"])
    def test_special_values_stay_apart_to_the_end(self, method):
        df = survey(1000)
        last = df.catassoc(special=["job 00"]).merge_path("job", target="y", method=method).iloc[-1]
        assert last["tau"] == pytest.approx(measures.tau(pd.crosstab(df.job == "job 00", df.y)))


class TestGroups:
    @given(count_tables(6, 2, least_levels=3), st.integers(2, 3))
    def test_best_for_two_classes(self, table, count):
        groups = groups_of(table, groups=count)
        assert groups.max() == count - 1
        assert tau_of(table, groups) == pytest.approx(brute_force(table, count), abs=1e-12)

    @given(count_tables(6, least_levels=3), st.integers(2, 3), st.booleans(), st.integers(0, 30))
    def test_best_for_an_ordered_feature(self, table, count, missing, min_size):
        def allowed(groups):
            sizes = np.bincount(groups, table.sum(axis=1))
            return are_runs(groups[: len(table) - missing]) and sizes.min() >= min_size

        if (best := brute_force(table, count, allowed)) is None:
            with pytest.raises(ValueError, match="min_size"):
                groups_of(table, True, missing, groups=count, min_size=min_size)
        else:
            groups = groups_of(table, True, missing, groups=count, min_size=min_size)
            assert allowed(groups)
            assert tau_of(table, groups) == pytest.approx(best, abs=1e-12)

    def test_the_two_exact_methods_agree_on_many_levels(self):
        table = np.random.default_rng(0).integers(1, 60, (400, 2))
        table = table[np.argsort(table[:, 0] / table.sum(axis=1))]
        taus = [tau_of(table, groups_of(table, ordered, groups=9)) for ordered in (False, True)]
        assert taus[0] == pytest.approx(taus[1], abs=1e-12)

    @given(count_tables(8, least_levels=4), st.integers(2, 3))
    def test_no_single_move_improves_the_groups(self, table, count):
        groups = groups_of(table, groups=count)
        assert groups.max() == count - 1
        for level, group in product(range(len(table)), range(count)):
            moved = np.where(np.arange(len(table)) == level, group, groups)
            assert tau_of(table, moved) <= tau_of(table, groups) + 1e-9

    @given(count_tables(6, least_levels=3), st.integers(2, 3), st.integers(1, 40))
    def test_min_size_holds_whenever_it_can(self, table, count, min_size):
        def allowed(groups):
            return np.bincount(groups, table.sum(axis=1)).min() >= min_size

        if brute_force(table, count, allowed) is None:
            with pytest.raises(ValueError, match="min_size"):
                groups_of(table, groups=count, min_size=min_size)
        else:
            groups = groups_of(table, groups=count, min_size=min_size)
            assert groups.max() == count - 1
            assert allowed(groups)

    def test_a_feature_with_fewer_levels_keeps_them(self):
        assert groups_of(np.array([[1, 2], [1, 2], [3, 1]]), groups=5).tolist() == [0, 1, 2]

    def test_equal_levels_still_give_the_groups_asked_for(self):
        assert groups_of(np.eye(3, dtype=int)[np.arange(1500) % 3], groups=5).max() == 4


@given(count_tables(10), thresholds, st.booleans(), st.booleans(), st.integers(1, 40))
def test_min_size_overrules_a_threshold(table, threshold, ordered, missing, min_size):
    min_size = min(min_size, int(table.sum()))
    groups = groups_of(table, ordered, missing, threshold=threshold, min_size=min_size)
    assert np.bincount(groups, table.sum(axis=1)).min() >= min_size
    assert not ordered or are_runs(groups[: len(table) - missing])


@pytest.mark.parametrize(("classes", "ordered"), [(2, False), (3, False), (3, True)])
@pytest.mark.parametrize("rule", [{}, {"groups": 4}])
def test_100_000_levels_take_little_memory(classes, ordered, rule):
    rng = np.random.default_rng(0)
    truth = np.arange(100_000) // 50_000
    table = rng.multinomial(8, (np.eye(classes)[:2] * 0.6 + 0.4 / classes)[truth])
    found = []
    assert peak_megabytes(lambda: found.append(groups_of(table, ordered, **rule))) < 150
    assert tau_of(table, found[0]) > 0.97 * tau_of(table, truth)


@pytest.mark.parametrize("sizes", [[1], [2, 1], [9, 4, 30]])
def test_the_score_of_a_cut_is_the_sum_over_its_groups(sizes):
    owner = np.repeat(np.arange(len(sizes)), sizes)
    fitted, held_out = np.random.default_rng(0).integers(1, 9, (2, 3, len(owner))).astype(float)
    forest = Forest.grow(fitted / fitted.sum(axis=0), fitted.sum(axis=0), owner, 12)

    def score(fitted, held_out):
        return np.sqrt(fitted * held_out).prod(axis=0)

    for count, totals in enumerate(forest.score_cuts(score, fitted, held_out, 10), 1):
        keys = [owner, forest.groups(count)]
        scores = score(*(pd.DataFrame(v.T).groupby(keys).sum().T for v in (fitted, held_out)))
        assert scores.groupby(level=0).size().tolist() == np.minimum(sizes, count).tolist()
        assert totals.tolist() == pytest.approx(scores.groupby(level=0).sum().tolist())


def test_a_target_of_many_classes():
    table = np.random.default_rng(0).integers(1, 9, (12, 50))
    frame = as_cells(table).catassoc(counts="n", bins={"y": None})
    for cut in frame.merge_path("x", target="y").itertuples():
        groups = frame.fit_merge("x", target="y", threshold=cut.threshold).mapping("x")
        sums = pd.DataFrame(table).groupby(groups.to_numpy(object)).sum()
        assert cut.tau == pytest.approx(measures.tau(sums))


class TestDefault:
    def test_finds_the_true_groups(self):
        expected = {frozenset(f"job {j:02}" for j in range(k, 12, 3)) for k in range(3)}
        assert partition(survey(6000).catassoc.fit_merge("job", target="y"), "job") == expected

    def test_finds_the_true_groups_of_many_classes(self):
        truth = np.arange(100) % 10
        table = np.random.default_rng(0).multinomial(60, (np.eye(10) * 0.7 + 0.03)[truth])
        assert groups_of(table).tolist() == truth.tolist()

    def test_mostly_finds_the_true_runs(self):
        truth = np.repeat([0, 1, 2], [5, 8, 7])
        shares = np.array([[0.2, 0.8], [0.6, 0.4]])[truth % 2]
        tables = [np.random.default_rng(seed).multinomial(300, shares) for seed in range(20)]
        assert sum((groups_of(table, ordered=True) == truth).all() for table in tables) >= 15

    @pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
    @pytest.mark.parametrize(
        ("rows", "levels", "shares", "ordered", "spread"),
        [
            (40, 3, (0.5, 0.5), False, 0),
            (2000, 20, (0.2,) * 5, False, 0),
            (2000, 20, (0.5, 0.5), True, 0),
            (3000, 600, (0.97, 0.03), False, 0),
            (2000, 20, (0.7, 0.3), False, 1),
        ],
    )
    def test_noise_is_one_group_19_times_in_20(self, rows, levels, shares, ordered, spread):
        splits = 0
        for seed in range(200):
            df = noise(rows, levels, seed, shares=shares)
            weights = np.random.default_rng(seed).lognormal(df["y"], spread) if spread else None
            grouping = df.catassoc(weights=weights).fit_merge(target="y", ordered=ordered)
            splits += grouping.mapping("x0").nunique() > 1
        assert splits <= 10

    def test_rare_levels_hold_on_new_rows(self):
        rng = np.random.default_rng(0)
        x = rng.zipf(1.3, 40_000) % 5000
        df = pd.DataFrame(
            {"x": pd.Categorical(x), "y": rng.random(len(x)) < rng.beta(2, 8, 5000)[x]}
        )
        train, test = df[:20_000], df[20_000:]
        default, paper = (
            train.catassoc.fit_merge(target="y", **rule).evaluate(test).loc["x", "tau_held_out"]
            for rule in ({}, {"threshold": 0.003})
        )
        assert default > paper + 0.02
        assert default > 0

    def test_levels_seen_once_are_pooled_and_take_the_unseen(self):
        rates, rows = np.repeat([0.1, 0.3, 0.8], [5, 5, 200]), np.repeat([400, 1], [10, 200])
        fit = as_cells(draw(rates, rows)).catassoc(counts="n").fit_merge(target="y")
        new = fit.transform(pd.DataFrame({"x": pd.Categorical([9999])}), unseen="error")
        assert set(fit.mapping("x")[10:]) == set(new["x"])

    def test_small_levels_are_pooled_where_their_groups_would_be_noise(self):
        rates, rows = np.repeat([0.3, 0.5, 0.7], [3, 900, 3]), np.repeat([500, 4, 500], [3, 900, 3])
        groups = groups_of(draw(rates, rows))
        assert len(set(groups[rows == 4])) == 1
        assert groups[0] != groups[-1]

    def test_rare_levels_that_differ_together_are_a_group(self):
        rates, rows = np.repeat([0.08, 0.12, 0.2], [10, 10, 600]), np.repeat([1000, 1], [20, 600])
        groups = groups_of(draw(rates, rows))
        assert groups[-1] not in groups[:20]

    def test_clusters_of_copies_give_the_groups_of_one_row_each(self):
        rng = np.random.default_rng(0)
        x = rng.integers(0, 20, 600)
        df = pd.DataFrame({"x": x.astype(str), "y": rng.random(600) < 0.2 + 0.03 * x})
        copies = df.loc[df.index.repeat(20)]
        readers = df.catassoc, copies.catassoc(clusters=copies.index.values)
        pd.testing.assert_series_equal(*(r.fit_merge(target="y").mapping("x") for r in readers))

    def test_a_clustered_merge_counts_the_rows_once(self, monkeypatch):
        passes, count = [], Source.count
        monkeypatch.setattr(Source, "count", lambda *args: passes.append(args) or count(*args))
        reader = survey(1000).catassoc(clusters=np.arange(1000) // 4)
        assert reader.fit_merge(["job", "age"], target="y").summary["groups"].min() > 1
        assert len(passes) == 1

    def test_level_names_and_row_order_change_nothing(self):
        df = survey(400)
        other = df.assign(job=df["job"].str[::-1])[::-1]
        groups = (f.catassoc.merge("job", target="y")["job"].sort_index() for f in (df, other))
        assert measures.tau(pd.crosstab(*(g.to_numpy() for g in groups))) == pytest.approx(1)

    def test_with_merged_keeps_the_weights(self):
        df = survey(1000).assign(w=lambda df: np.where(df["y"] == "yes", 5, 1))
        chained = df.catassoc(weights="w").with_merged("job", target="y")
        pd.testing.assert_frame_equal(
            chained.frame, df.catassoc(weights="w").merge("job", target="y")
        )
        table = pd.crosstab(chained.frame["job"], df["y"], df["w"], aggfunc="sum")
        assert chained.tau("job", target="y") == pytest.approx(measures.tau(table))

    def test_one_warning_names_every_column_left_whole(self):
        with pytest.warns(DataWarning, match="one group: 'x0', 'x1'") as caught:
            noise(6, 2, seed=1, columns=2).catassoc.merge(["x0", "x1"], target="y")
        assert len(caught) == 1

    def test_min_size_counts_rows_not_weights(self):
        df = survey(1000).assign(w=np.linspace(1, 50, 1000))
        merged = df.catassoc(weights="w").merge("age", target="y", min_size=300)
        assert merged["age"].nunique() > 1
        assert merged["age"].value_counts().min() >= 300


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ({"threshold": 0.1, "groups": 2}, "not both"),
        ({"threshold": -1}, "threshold"),
        ({"threshold": np.nan}, "threshold"),
        ({"groups": 0}, "groups"),
        ({"groups": 2.5}, "groups"),
        ({"min_size": 1.5}, "min_size"),
        ({"max_groups": 3, "groups": 2}, "not both"),
        ({"max_groups": 3, "threshold": 0.1}, "not both"),
        ({"max_groups": {"job": 0}}, r"max_groups\['job'\]"),
        ({"trend": "rising", "threshold": 0.1}, "not both"),
        ({"trend": "up"}, "trend"),
        ({"event": "maybe"}, "event"),
        ({"alpha": 0}, "alpha"),
        ({"alpha": 5}, "alpha"),
        ({"ordered": "yes"}, "ordered"),
        ({"suffix": ""}, "suffix"),
        ({"features": joint("job", "age"), "ordered": True}, "no order"),
    ],
)
def test_bad_arguments_are_named(rule, problem):
    with pytest.raises(ValueError, match=problem):
        survey(50).catassoc.merge(target="y", **rule)


def test_phi_of_many_levels_and_classes_is_that_of_the_formula():
    table = np.random.default_rng(0).integers(0, 9, (600, 300))
    shares, prior = table / table.sum(axis=1, keepdims=True), table.sum(axis=0) / table.sum()
    expected = ((shares[:5, None] - shares) ** 2) @ prior
    np.testing.assert_allclose(measures.phi(table)[:5], expected, rtol=1e-9)


@pytest.mark.parametrize("penalty", [0.001, 0.03, 0.3, 3, 30])
def test_ending_the_search_early_loses_no_better_cut(penalty):
    values = np.sort(np.random.default_rng(0).normal(size=24))
    cuts = [np.arange(24) * count // 24 for count in range(1, 21)]

    def loss(cut):
        return 5 + ((values - pd.Series(values).groupby(cut).transform("mean")) ** 2).sum()

    best = min(cuts, key=lambda cut: loss(cut) + penalty * cut.max())
    assert least_penalised([None, *cuts], loss, penalty, 24) is best
