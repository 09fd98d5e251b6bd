"""Limits, trends, scales and fine cuts in a merge."""

from itertools import groupby, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdcat import DataWarning, joint, measures
from tests.tools import as_cells, count_tables, partition, survey

STEPS = {
    "rising": [(), (1,)],
    "falling": [(), (-1,)],
    "monotone": [(), (1,), (-1,)],
    "peak": [(), (1,), (-1,), (1, -1)],
    "valley": [(), (1,), (-1,), (-1, 1)],
}


def steps_of(rates):
    return tuple(step for step, _ in groupby(np.sign(np.diff(rates).round(12))))


def sums_of(table, groups):
    return np.eye(max(groups) + 1)[list(groups)].T @ table


def keeps(limits, groups, mass, rows, in_sequence):
    """Whether groups are runs of enough rows whose rates, with any missing rows, keep the trend."""
    trend, min_size = limits
    runs = [group for group, _ in groupby(groups[:in_sequence])]
    sums, sizes = sums_of(mass, groups), np.bincount(groups, rows)
    if len(runs) != len(set(runs)) or sizes.min() < max(min_size, 1):
        return False
    return steps_of(sums[runs, 1] / sums[runs].sum(axis=1)) in STEPS[trend]


def rates_by_value(rates, rows, seed=0):
    """A number column with the values 0, 1, 2 ..., each with its own rate and rows."""
    x = np.repeat(np.arange(len(rates)), rows)
    return pd.DataFrame(
        {"x": x, "y": np.random.default_rng(seed).random(len(x)) < np.take(rates, x)}
    )


def along_a_line(rate, rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(rows)
    return pd.DataFrame({"x": x, "y": rng.random(rows) < rate(x)})


class TestTrends:
    @given(
        count_tables(6, 2, least_levels=3),
        st.integers(2, 4),
        st.tuples(st.sampled_from(list(STEPS)), st.integers(0, 20)),
        st.booleans(),
        st.booleans(),
    )
    def test_groups_are_the_best_that_keep_every_limit(self, table, count, limits, gap, weighted):
        limits = limits[0], min(limits[1], int(table.sum()))
        weight = np.random.default_rng(0).integers(1, 5, table.shape) if weighted else 1
        mass, rows, n = table * weight, table.sum(axis=1), len(table) - gap
        cells = as_cells(table, ordered=True).assign(w=np.ravel(weight * np.ones(table.shape)))
        cells["x"] = cells["x"].cat.set_categories(range(n))
        df = cells.loc[cells.index.repeat(cells["n"])]
        fit = df.catassoc(weights="w" if weighted else None).fit_merge(
            "x", target="y", groups=count, trend=limits[0], min_size=limits[1]
        )
        groups = fit.mapping("x").cat.codes.to_numpy()
        assert groups.max() < count
        assert keeps(limits, groups, mass, rows, n)
        ways = (g for g in product(range(count), repeat=len(table)) if g[0] == 0)
        allowed = (g for g in ways if keeps(limits, g, mass, rows, n))
        best = max(measures.tau(sums_of(mass, g)) for g in allowed)
        assert measures.tau(sums_of(mass, groups)) == pytest.approx(best, abs=1e-9)

    @pytest.mark.parametrize("trend", ["rising", "peak"])
    def test_the_default_takes_the_best_groups_of_their_number(self, trend):
        df = rates_by_value([0.1, 0.3, 0.25, 0.5, 0.7, 0.4, 0.45], 300)
        fit = df.catassoc.fit_merge(target="y", max_groups=4, min_size=0.2, trend=trend)
        table, count = pd.crosstab(df.x, df.y).to_numpy(), fit.summary.loc["x", "groups"]
        ways = (g for g in product(range(count), repeat=7) if len(set(g)) == count)
        allowed = (g for g in ways if keeps((trend, 420), g, table, table.sum(axis=1), 7))
        best = max(measures.tau(sums_of(table, g)) for g in allowed)
        assert count > 1
        assert fit.summary.loc["x", "tau_after"] == pytest.approx(best)

    def test_missing_rows_count_in_the_rate_of_the_run_that_they_join(self):
        # They are too few to stand alone, and would lift the middle run above the last.
        cells = as_cells([[90, 10], [55, 45], [200, 200], [0, 40]], ordered=True)
        cells["x"] = cells["x"].cat.remove_categories(3)
        fit = cells.catassoc(counts="n").fit_merge(
            target="y", groups=3, trend="rising", min_size=50
        )
        assert fit.mapping("x").cat.codes.tolist() == [0, 1, 2, 2]

    def test_the_trend_is_that_of_the_event(self):
        reader = rates_by_value([0.1, 0.3, 0.5], 500).catassoc
        falling = reader.fit_merge(target="y", trend="falling", event=False)
        assert falling.summary.loc["x", ["groups", "trend"]].tolist() == [3, "falling"]
        with pytest.warns(DataWarning, match="No split within trend="):
            assert reader.merge("x", target="y", trend="falling")["x"].nunique() == 1

    @pytest.mark.parametrize("rule", [{}, {"groups": 4}])
    def test_auto_turns_only_where_the_rates_clearly_do(self, rule):
        def trend(rates, seed):
            reader = rates_by_value(rates, 150, seed).catassoc
            return reader.fit_merge(target="y", trend="auto", **rule).summary.loc["x", "trend"]

        assert trend([0.2, 0.4, 0.6, 0.4, 0.2], 0) == "peak"
        assert trend([0.6, 0.4, 0.2, 0.4, 0.6], 0) == "valley"
        flat_ends = [trend([0.2] * 3 + [0.5] * 3, seed) for seed in range(30)]
        assert flat_ends.count("rising") >= 27

    def test_nominal_columns_are_left_alone_unless_named(self):
        reader = survey().catassoc
        with_trend, without = (
            reader.fit_merge("job", target="y", trend=t) for t in ("rising", None)
        )
        assert partition(with_trend, "job") == partition(without, "job")
        with pytest.raises(ValueError, match="trend names 'job'"):
            reader.fit_merge("job", target="y", trend={"job": "rising"})

    def test_a_trend_needs_two_classes(self):
        with pytest.raises(ValueError, match=r"trend=.*has 12"):
            survey().catassoc.fit_merge("age", target="job", trend="rising")


class TestLimitsTogether:
    @pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
    @pytest.mark.parametrize("seed", range(12))
    def test_with_gaps_special_values_weights_and_clusters(self, seed):
        rng, df = np.random.default_rng(seed), survey(1500, seed).drop(columns="noise")
        df["age"] = df["age"].mask(rng.random(1500) < 0.04).mask(rng.random(1500) < 0.02, -1)
        df["job"] = df["job"].where(rng.random(1500) < 0.8, rng.integers(0, 90, 1500).astype(str))
        options = {"weights": rng.lognormal(0, 0.5, 1500), "clusters": np.arange(1500) // 3}
        reader = df.catassoc(special={"age": [-1]}, **dict([*options.items()][: seed % 3]))
        most, share = 2 + seed % 4, [0.05, 0.2][seed % 2]
        fit = reader.fit_merge(target="y", max_groups=most, min_size=share, trend="monotone")
        for name in ("age", "job"):
            table = fit.table(name)
            ordinary = table[[levels != [-1] for levels in table["levels"]]]
            assert len(table) - len(ordinary) == (name == "age")
            assert 1 < len(ordinary) <= most
            assert ordinary["rows"].min() >= share * 1500
        assert fit.summary.loc["age", "trend"] == "rising"

    def test_a_share_counts_special_rows_and_is_rounded_up(self):
        table = np.array([[2, 8], [8, 2], [400, 400], [100, 80]]) * 10
        cells = as_cells(table).astype({"x": str})
        reader = cells.catassoc(counts="n", special=["3"])
        assert reader.merge(target="y", max_groups=3, min_size=0.01)["x"].nunique() == 4
        assert reader.merge(target="y", max_groups=3, min_size=0.01001)["x"].nunique() < 4

    def test_a_column_that_cannot_fill_the_cap_gets_fewer(self):
        df = rates_by_value([0.1, 0.9], [970, 30]).assign(z=lambda df: df.y.astype(str))
        with pytest.warns(DataWarning, match="one group: 'x'"):
            fit = df.catassoc.fit_merge(["x", "z"], target="y", max_groups=5, min_size=0.05)
        assert fit.summary["groups"].to_dict() == {"x": 1, "z": 2}

    def test_under_a_cap_a_column_of_too_few_rows_does_not_stop_the_others(self):
        df = survey(1000).assign(age=lambda df: df["age"][:80])
        with pytest.warns(DataWarning, match="one group: 'age'"):
            fit = df.catassoc(dropna=True).fit_merge(
                ["job", "age"], target="y", max_groups=3, min_size=100
            )
        assert fit.summary["groups"].tolist() == [3, 1]

    def test_limits_by_column(self):
        fit = survey().catassoc.fit_merge(
            ["job", "age"], target="y", groups={"job": 5}, max_groups={"age": 2}
        )
        assert fit.summary["groups"].to_dict() == {"job": 5, "age": 2}
        with pytest.raises(KeyError, match="max_groups= feature 'wage'"):
            survey().catassoc.fit_merge(target="y", max_groups={"wage": 2})


@pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
class TestAlpha:
    def test_it_is_the_level_for_the_p_value_of_summary(self):
        reader = as_cells([[115, 85], [85, 115]]).catassoc(counts="n")
        p = reader.summary(target="y").loc["x", "p_value"]
        groups = [reader.merge(target="y", alpha=a)["x"].nunique() for a in (p * 0.99, p * 1.01)]
        assert groups == [1, 2]

    def test_it_changes_no_groups_of_a_column_that_passes(self):
        reader = survey(600).catassoc
        strict, loose = (reader.merge(["job", "age"], target="y", alpha=a) for a in (0.01, 1))
        assert strict.nunique().min() > 1
        pd.testing.assert_frame_equal(strict, loose)

    @pytest.mark.parametrize("ordered", [False, True])
    def test_without_the_test_equal_levels_stay_together(self, ordered):
        for sizes in np.random.default_rng(0).integers(1, 900, (8, 12)):
            reader = as_cells(np.outer(sizes, [6, 1]), ordered).catassoc(counts="n")
            assert reader.merge(target="y", alpha=1)["x"].nunique() == 1

    @pytest.mark.parametrize("rule", [{"alpha": 1}, {"groups": 2, "trend": "auto"}])
    def test_ordinary_levels_of_one_class_are_one_group(self, rule):
        cells = as_cells([[9, 0], [7, 0], [8, 0], [2, 9]]).astype({"x": int})
        assert cells.catassoc(counts="n", special=[3]).merge(target="y", **rule)["x"].nunique() == 2

    @pytest.mark.parametrize("ordered", [False, True])
    def test_without_the_test_weak_groups_are_kept(self, ordered):
        reader = as_cells([[55, 45], [55, 45], [45, 55], [45, 55]], ordered).catassoc(counts="n")
        assert reader.merge(target="y")["x"].nunique() == 1
        assert partition(reader.fit_merge(target="y", alpha=1)) == {
            frozenset([0, 1]),
            frozenset([2, 3]),
        }


class TestScales:
    def test_a_count_is_cut_into_ranges_that_take_new_values(self):
        rates, rows = [0.0, 0.0, 0.0, 0.0, 0.5, 0.6, 0.7, 0.4], [600, 900, 700, 400, 150, 60, 20, 5]
        fit = rates_by_value(rates, rows).catassoc.fit_merge(target="y")
        assert fit.table("x").index[0] == "0 … 3"
        new = fit.transform(pd.DataFrame({"x": [7, 9, -2, 1.5]}), unseen="error")["x"].cat.codes
        assert new.tolist() == [new.max(), new.max(), 0, 0]

    def test_codes_are_merged_as_sets_unless_ordered_says_otherwise(self):
        reader = rates_by_value([0.6, 0.1] * 4, 500).catassoc
        assert partition(reader.fit_merge(target="y")) == {
            frozenset([0, 2, 4, 6]),
            frozenset([1, 3, 5, 7]),
        }
        assert reader.merge(target="y", ordered=True)["x"].nunique() == 8

    def test_one_peak_is_no_sign_of_codes(self):
        fit = rates_by_value([0.1, 0.1, 0.7, 0.1, 0.1], 800).catassoc.fit_merge(target="y")
        assert fit.table("x")["levels"].tolist() == [[0, 1], [2], [3, 4]]

    def test_groups_and_threshold_read_numbers_as_sets(self):
        reader = rates_by_value([0.1, 0.7, 0.1], 800).catassoc
        for rule in ({"groups": 2}, {"threshold": 0.01}):
            assert frozenset([0, 2]) in partition(reader.fit_merge(target="y", **rule))


class TestFineCuts:
    STEP = staticmethod(lambda x: np.where(x < 0.022, 0.8, 0.1))

    @staticmethod
    def edges(fit):
        return [levels[-1].right for levels in fit.table("x")["levels"]][:-1]

    def test_a_step_between_two_quantiles_is_found(self):
        fit = along_a_line(self.STEP, 20_000).catassoc.fit_merge(target="y")
        assert self.edges(fit)[0] == pytest.approx(0.022, abs=0.003)
        assert len(self.edges(fit)) <= 2

    @pytest.mark.parametrize(("options", "rule"), [({}, {"groups": 2}), ({"bins": 20}, {})])
    def test_other_merges_keep_their_bins(self, options, rule):
        fit = along_a_line(self.STEP, 20_000).catassoc(**options).fit_merge(target="y", **rule)
        assert self.edges(fit)[0] == pytest.approx(0.05, abs=0.005)

    def test_the_levels_that_are_kept_are_the_quantiles_and_the_cuts(self):
        df = along_a_line(self.STEP, 20_000)
        fit = df.catassoc.fit_merge(target="y")
        ends = np.array([level.right for level in fit.mapping("x").index][:-1])
        quantiles = np.array([level.right for level in df.catassoc.crosstab("x", target="y").index])
        assert len(ends) <= len(quantiles) + len(self.edges(fit))
        assert np.abs(ends[:, None] - quantiles[:-1]).min(axis=0).max() < 0.01

    def test_a_trend_may_cut_at_a_quantile(self):
        df = along_a_line(lambda x: np.where(x < 0.1, 0.9, 0.1 + 0.3 * x), 20_000)
        fit = df.catassoc.fit_merge(target="y", trend="rising", max_groups=2)
        assert 0.7 < self.edges(fit)[0] < 0.95  # the best free cut, at 0.1, falls

    def test_a_joint_does_not_coarsen_the_other_columns(self):
        df = along_a_line(self.STEP, 20_000).assign(a=lambda df: df.x > 0.3, b=lambda df: 1 - df.x)
        fit = df.catassoc.fit_merge(["x", joint("a", "b")], target="y")
        assert self.edges(fit)[0] == pytest.approx(0.022, abs=0.003)

    def test_a_gentle_slope_on_few_rows_is_not_overfitted(self):
        new = along_a_line(lambda x: 0.2 + 0.4 * x, 20_000, seed=99)
        fits = [
            along_a_line(lambda x: 0.2 + 0.4 * x, 600, seed).catassoc.fit_merge(target="y")
            for seed in range(12)
        ]
        best = (0.4**2 / 12) / (0.4 * 0.6)
        assert np.mean([fit.evaluate(new).loc["x", "tau_held_out"] for fit in fits]) > 0.65 * best
        assert max(fit.summary.loc["x", "groups"] for fit in fits) <= 6

    @pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
    def test_noise_is_one_group(self):
        rng = np.random.default_rng(0)
        df = pd.DataFrame(rng.random((1500, 120))).assign(y=rng.random(1500) < 0.3)
        assert (df.catassoc.fit_merge(target="y").summary["groups"] > 1).sum() <= 6
