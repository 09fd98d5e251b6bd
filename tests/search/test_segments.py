import pickle
from functools import cache
from itertools import combinations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import sparse

import pdcat
import pdcat.dask
from pdcat import DataWarning, joint
from pdcat._search.halves import Levels, best_halves
from pdcat._stats.families import CLASSES
from pdcat._stats.tally import Tally
from tests.tools import as_cells, brier_tau, count_tables, noise, slow_measures, survey


def customers(rows=3000, seed=0):
    """New customers on fibre leave, and so do some of those who call often."""
    rng = np.random.default_rng(seed)
    df = pd.DataFrame({
        "tenure": rng.integers(1, 25, rows),
        "internet": rng.choice(["DSL", "Fiber optic", "Cable", "None"], rows),
        "calls": rng.poisson(2, rows),
        "bill": rng.uniform(20, 120, rows),
    })  # fmt: skip
    is_new = (df["tenure"] <= 6) & (df["internet"] == "Fiber optic")
    rate = np.select([is_new, df["calls"] > 3], [0.95, 0.5], 0.03)
    return df.assign(left=rng.random(rows) < rate)


def awkward(rows=1500, seed=0):
    """Every kind of column moves `y`, and has gaps or marked values."""
    rng = np.random.default_rng(seed)
    df = pd.DataFrame({
        "it's": rng.choice(["a, b", "o'clock", '"q"', "é", "?", None], rows),
        "amount": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
        "days": np.where(rng.random(rows) < 0.3, -1, rng.integers(0, 300, rows)),
        "count": rng.choice([0, 1, 2, 3, 5, 8, -9], rows),
        "small": rng.random(rows).astype(np.float32),
        "flag": rng.random(rows) < 0.5,
        "size": pd.Categorical(rng.choice(list("SMLXZ"), rows), list("SMLXZ"), ordered=True),
        "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9000, rows), "h"),
    })  # fmt: skip
    signs = [
        df["it's"].isin(["a, b", "o'clock"]),
        ~(df["amount"] < 0.4),
        (df["days"] == -1) | (df["days"] > 200),
        df["count"] > 2,
        df["small"] > 0.3,
        df["flag"],
        df["size"] > "M",
        df["when"] > "2024-06-01",
    ]
    first, second, third = (signs[(seed * 3 + i) % len(signs)].to_numpy() for i in range(3))
    return df.assign(y=np.where(rng.random(rows) < 0.9, first * 1 + second + 2 * third, 0))


MARKS = {"missing": {"it's": ["?"], "count": [-9]}, "special": {"days": [-1]}, "bins": {"days": 20}}


def with_strangers(df):
    """The same rows, and some with values that no fit on them saw."""
    new = df.head(300).copy()
    new["it's"] = new["it's"].mask(new.index % 3 == 0, "new")
    new["count"] = np.where(new.index % 2, 4, 99)
    new["amount"] *= 100
    new["days"] = new["days"].mask(new.index % 5 == 0)
    new["size"] = new["size"].mask(new.index % 7 == 0)
    return pd.concat([df.head(300), new], ignore_index=True)


@cache
def awkward_fit(seed):
    df = awkward(seed=seed)
    fit = df.catassoc(**MARKS).segment(target="y", max_segments=12)
    return fit.rename({fit.rules.index[0]: "it's"}), with_strangers(df)


def meets(condition, column, known):
    """The rows that meet one of a rule's conditions, as its documentation words it."""
    is_gap, is_listed = column.isna(), column.isin(condition["levels"])
    low, high = condition["above"], condition["up_to"]
    holds = is_listed | (is_gap & condition["missing"])
    if low is None and high is None:
        return holds | (~is_gap & ~column.isin(known) & condition["unseen"])
    return holds | ((low is None or column > low) & (high is None or column <= high))


def test_finds_the_rules_that_made_the_data():
    rules = customers().catassoc.segment(target="left", max_segments=5).rules
    assert rules.columns.tolist() == ["rule", "conditions", "rows", False, True, "lift", "size"]
    assert {"tenure ≤ 6", "internet = Fiber optic"} <= set(rules["rule"].iloc[-1].split(" and "))
    assert any("calls > 3" in rule for rule in rules["rule"])
    assert rules[True].is_monotonic_increasing


def test_rules_count_the_rows_that_transform_gives_them():
    df = customers()
    fit = df.catassoc.segment(target="left")
    by_segment = fit.transform(df).groupby("segment", observed=True)["left"]
    assert fit.rules["rows"].tolist() == by_segment.size().tolist()
    np.testing.assert_allclose(fit.rules[True], by_segment.mean())
    np.testing.assert_allclose(fit.rules["lift"], by_segment.mean() / df["left"].mean())
    assert fit.predict(df).tolist() == (fit.predict_proba(df)[True] > 0.5).tolist()


def test_each_new_row_meets_the_conditions_of_its_segment_and_no_other():
    df = customers().assign(bill=lambda d: d["bill"].mask(d["left"] & (d.index % 3 == 0)))
    new = customers(600, seed=1).assign(calls=lambda d: d["calls"] * 1.5)
    new.loc[::4, "internet"], new.loc[::5, "internet"], new.loc[::7, "tenure"] = "5G", None, None
    new.loc[::6, "bill"] = np.nan
    fit = df.catassoc.segment(target="left")
    segments = fit.transform(new)["segment"]
    for name, conditions in fit.rules["conditions"].items():
        tests = [meets(c, new[c["feature"]], df[c["feature"]].dropna()) for c in conditions]
        assert np.all(tests, axis=0).tolist() == (segments == name).tolist()


def rules_for(x, y, repeats=40, **options):
    df = pd.DataFrame({"x": x, "y": list(y)}).loc[lambda d: d.index.repeat(repeats)]
    return df.catassoc(**options).segment(target="y").rules["rule"].tolist()


@pytest.mark.parametrize(
    ("x", "y", "rules"),
    [
        (list("abcdef"), "ppppqq", ["x not in {e, f}", "x in {e, f}"]),
        (list("abc"), "pqp", ["x not in {b}", "x = b"]),
        (list("ab"), "pq", ["x = a", "x = b"]),
        (["a", "b", None], "ppq", ["x is not missing", "x is missing"]),
        (["Cherry", None], "qp", ["x is not ticked", "x is ticked"]),
        ([1, 2, 3, None, None], "ppqqq", ["x ≤ 2", "x is missing (or x > 2)"]),
        (["a and b", "c"], "pq", ['x = "a and b"', "x = c"]),
        ([1, 2, 3, 4], "ppqq", ["x ≤ 2", "x > 2"]),
        ([1, 2, 3, 4, None], "ppqqp", ["x ≤ 2 (or missing)", "x > 2"]),
        ([1, 2, 3, 4, 5], "pqqrr", ["x ≤ 1", "1 < x ≤ 3", "x > 3"]),
    ],
)
def test_the_words_of_a_rule(x, y, rules):
    assert rules_for(x, y) == rules


def test_a_range_has_round_bounds():
    x = np.random.default_rng(0).uniform(0, 1000, 3000)
    df = pd.DataFrame({"x": x, "y": x > 400})
    assert df.catassoc.segment(target="y").rules["rule"].tolist() == ["x ≤ 400", "x > 400"]


def test_what_the_fit_never_saw_follows_the_larger_side():
    for y, larger in [("pqq", "q"), ("ppq", "p")]:
        fit = pd.DataFrame({"x": list("abc") * 30, "y": list(y) * 30}).catassoc.segment(target="y")
        new = pd.DataFrame({"x": ["new", None]})
        assert fit.predict(new).tolist() == [larger] * 2
        assert fit.evaluate(new)["unseen"].item() == 1


def test_a_number_is_on_a_scale_unless_its_values_are_clearly_codes():
    rng = np.random.default_rng(0)
    x, draw = rng.integers(1, 9, 4000), rng.random(4000)
    scale = pd.DataFrame({"x": x, "y": draw < x / 9}).catassoc.segment(target="y")
    assert scale.transform(pd.DataFrame({"x": [8, 50, 1, -3]}))["segment"].tolist() == [
        *[scale.rules.index[-1]] * 2,
        *["S1"] * 2,
    ]
    codes = pd.DataFrame({"x": x, "y": draw < 0.1 + 0.5 * (x % 2)}).catassoc.segment(target="y")
    assert codes.rules["rule"].tolist() == ["x in {2, 4, 6, 8}", "x in {1, 3, 5, 7}"]


def test_a_special_value_stands_alone_when_its_column_is_split():
    rules = rules_for([-1, 1, 2, 3, 4], "pppqq", special=[-1])
    assert sorted(rules) == ["x = -1", "x > 2", "x ≤ 2 (not -1)"]


def test_a_special_value_that_the_fit_never_saw_goes_where_the_rule_says(engine):
    df = pd.DataFrame({"x": [1, 2, 3, 4, 5] * 20}).assign(y=lambda d: d["x"] > 2)
    fit, new = df.catassoc(special=[-9]).segment(target="y"), pd.DataFrame({"x": [-9]})
    assert fit.rules.loc["S1", "rule"] == "x ≤ 2"
    assert fit.transform(new)["segment"].tolist() == ["S1"]
    assert engine.run(fit.to_sql(engine.dialect), new) == ["S1"]


def test_a_cap_that_rules_out_the_best_split_is_named():
    df = pd.DataFrame({"x": [-1, -2, -3, *[1, 2, 3, 4] * 75]}).assign(y=lambda d: d["x"] > 2)
    reader = df.assign(z=df["y"] ^ (df.index % 5 == 0)).catassoc(special={"x": [-1, -2, -3]})
    alone = pickle.loads(pickle.dumps(reader.segment("x", target="y", max_segments=4)))
    assert "No split held" not in repr(alone)
    assert "max_segments=4 is too few to split 'x', which takes 5" in repr(alone)
    beside = reader.segment(target="y", max_segments=4)
    assert beside.rules["rule"].str.startswith("z = ").all()
    assert "max_segments=4" in repr(beside)
    assert "max_segments" not in repr(reader.segment(target="y", max_segments=5))
    assert "max_segments=1 allows no split" in repr(reader.segment(target="y", max_segments=1))


def test_sets_of_thin_levels_predict_less_than_they_count():
    def draw(rows, seed):
        df = noise(rows, 400, seed)
        rates = 0.3 + 0.4 * (df["x0"].cat.codes % 2)
        return df.assign(y=1 * (np.random.default_rng(seed + 1).random(rows) < rates))

    with pytest.warns(DataWarning, match="many small levels"):
        fit = draw(2000, seed=0).catassoc.segment(target="y", max_segments=2)
    new = fit.transform(draw(20_000, seed=2))
    true = new.groupby("segment", observed=True)["y"].mean().to_numpy()
    predicted = fit.predict_proba(new)[1].groupby(new["segment"], observed=True).mean()
    assert np.abs(predicted - true).sum() < 0.7 * np.abs(fit.rules[1] - true).sum()


def test_marked_values_count_as_missing():
    assert rules_for([-9, None, 1, 2], "qqpp", missing=[-9]) == ["x is not missing", "x is missing"]


@pytest.mark.parametrize("seed", range(3))
def test_sql_gives_the_segments_of_transform(engine, seed):
    fit, new = awkward_fit(seed)
    expected = fit.transform(new)["segment"].tolist()
    assert len(set(expected)) > 7
    assert engine.run(fit.to_sql(engine.dialect), new) == expected
    assert engine.run(fit.to_sql(engine.dialect), new, keep_nan=True) == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_saved_or_pickled_fit_is_the_same(tmp_path, seed):
    fit, new = awkward_fit(seed)
    fit.save(tmp_path / "fit.json")
    for copy in (pdcat.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert isinstance(copy, pdcat.Segmentation)
        assert (repr(copy), copy.to_sql()) == (repr(fit), fit.to_sql())
        pd.testing.assert_frame_equal(copy.rules, fit.rules)
        pd.testing.assert_frame_equal(copy.predict_proba(new), fit.predict_proba(new))
        pd.testing.assert_frame_equal(copy.evaluate(new), fit.evaluate(new))


def test_rename_gives_a_copy_and_refuses_clashes():
    df = customers(800)
    fit = df.catassoc.segment(target="left", max_segments=2)
    renamed = fit.rename({"S1": "S2", "S2": "at risk"})
    assert fit.rules.index.tolist() == ["S1", "S2"]
    assert renamed.transform(df)["segment"].cat.categories.tolist() == ["S2", "at risk"]
    with pytest.raises(ValueError, match="Several segments would be named 'S2'"):
        fit.rename({"S1": "S2"})
    with pytest.raises(KeyError, match="No segment 'S3'"):
        fit.rename({"S3": "a"})
    with pytest.raises(TypeError, match="must be text"):
        fit.rename({"S1": 1})


def test_evaluate_scores_the_predictions_on_new_rows():
    df, new = (rows.astype({"left": str}) for rows in (customers(), customers(20_000, seed=1)))
    fit = df.catassoc.segment(target="left")
    tau = brier_tau(fit.predict_proba(new), new["left"], df["left"].value_counts(normalize=True))
    assert fit.evaluate(new)["tau_held_out"].item() == pytest.approx(tau)
    assert fit.tau_held_out == pytest.approx(tau, abs=0.04)


def test_limits_hold():
    reader = survey().catassoc
    assert len(reader.segment(target="y", max_segments=3).rules) == 3
    assert len(reader.segment(target="y", max_depth=2).rules) == 4
    assert reader.segment(target="y", max_segments=1).rules["rule"].tolist() == ["all rows"]
    assert reader.segment(target="y").rules["rows"].min() < 450
    for min_size in (450, 0.15):
        assert reader.segment(target="y", min_size=min_size).rules["rows"].min() >= 450


def test_held_out_rows_stop_the_tree_where_the_signal_ends():
    sizes = []
    for seed in range(10):
        df = noise(1000, 6, seed, columns=6)
        df["y"] = df["y"].mask(df["x0"].isin([0, 1]), 1)
        sizes.append(len(df.catassoc.segment(target="y").rules))
    assert sizes.count(2) >= 8


def test_the_beam_finds_what_the_greedy_tree_misses():
    df = noise(2000, 2, seed=0, columns=3)
    rng = np.random.default_rng(1)
    df["x0"] = rng.random(2000) < 0.6
    df["y"] = df["x0"] != df["x1"].astype(bool)
    df["x2"] = df["y"] ^ (rng.random(2000) < 0.3)
    fit = df.catassoc.segment(target="y", max_segments=4)
    assert fit.predict(df).equals(df["y"])


def test_a_cut_on_a_slope_is_steady_and_round():
    rng, cuts = np.random.default_rng(0), []
    for _ in range(12):
        df = pd.DataFrame({"x": rng.uniform(0, 100, 600)})
        df["y"] = rng.uniform(0, 100, 600) < df["x"]
        rules = df.catassoc.segment(target="y", max_segments=2).rules
        cuts.append(rules["conditions"].iloc[0][0]["up_to"])
    assert np.abs(np.array(cuts) - 50).mean() < 7
    assert sum(cut % 10 == 0 for cut in cuts) >= 4


@pytest.mark.filterwarnings("ignore:.*customer")
def test_thousands_of_codes_with_few_rows_each_are_split_as_sets():
    rng = np.random.default_rng(0)
    rates, x = rng.choice([0.25, 0.75], 2000), rng.integers(0, 2000, 8000)
    df = pd.DataFrame({"x": x, "y": rng.random(8000) < rates[x]})
    fit = df[::2].catassoc(bins=None).segment(target="y")
    assert fit.evaluate(df[1::2])["tau_held_out"].item() > 0.03  # no ranges predict anything


def test_a_pure_segment_does_not_call_the_other_class_impossible():
    df = pd.DataFrame({"x": list("ab") * 30, "y": list("pq") * 30})
    assert 0 < df.catassoc.segment(target="y").predict_proba(df.head(1))["q"].item() < 0.1


@pytest.mark.parametrize("ordered", [False, True])
def test_the_best_of_many_splits_of_noise_seldom_keeps_a_gain(ordered):
    table = np.arange(200).repeat(100)
    counts = np.random.default_rng(0).poisson(5.0, (2, len(table)))
    levels = Levels(table, np.full(len(table), ordered), np.zeros(len(table)))
    assert np.mean(best_halves(CLASSES, Tally(mass=1.0 * counts), levels).gain > 0) < 0.3


def test_a_column_of_many_levels_does_not_win_by_chance():
    rng = np.random.default_rng(0)
    df = pd.DataFrame(
        {"many": rng.integers(0, 150, 1000).astype(str), "few": rng.random(1000) < 0.5}
    )
    df["y"] = rng.random(1000) < 0.38 + 0.24 * df["few"]
    assert df.catassoc.segment(target="y").rules["rule"].tolist() == ["few = False", "few = True"]


def repeated(seed):
    df = noise(300, 6, seed, columns=4).assign(customer=range(300))
    return df.loc[df.index.repeat(5)]


@pytest.mark.parametrize(
    "reader",
    [
        lambda seed: noise(300, 8, seed, columns=6).catassoc,
        lambda seed: noise(1000, 50, seed, 3, (0.9, 0.06, 0.04)).catassoc,
        lambda seed: noise(800, 20, seed, 3).catassoc(
            weights=np.random.default_rng(seed).lognormal(0, 1, 800)
        ),
        lambda seed: repeated(seed).catassoc(clusters="customer"),
    ],
    ids=["plain", "rare classes", "uneven weights", "repeated customers"],
)
def test_noise_gives_one_segment_19_times_in_20(reader):
    split = [len(reader(seed).segment(target="y", max_segments=3).rules) > 1 for seed in range(20)]
    assert sum(split) <= 1


def test_one_segment_works_like_any_number(engine):
    df = noise(200, 3, seed=0)
    fit = df.catassoc.segment(target="y")
    assert "No split held" in repr(fit)
    assert fit.predict_proba(df)[1].tolist() == pytest.approx([df["y"].mean()] * 200)
    assert engine.run(fit.to_sql(engine.dialect), df.head(2)) == ["S1", "S1"]
    assert pickle.loads(pickle.dumps(fit)).plot().get_title() == "Segments for y"


def test_repeated_rows_and_ids_draw_warnings():
    df = noise(400, 9, seed=0, columns=8)
    with pytest.warns(DataWarning, match="clusters="):
        df.loc[df.index.repeat(5)].catassoc.segment(target="y", max_segments=2)
    panel = pd.DataFrame({"id": np.arange(2000) // 4, "y": df["y"].repeat(5).to_numpy()})
    with pytest.warns(DataWarning, match="holds only for the same ids"):
        panel.astype({"id": str}).catassoc.segment(target="y", max_segments=2)


def test_identifiers_are_never_used():
    df = customers(600).assign(row=[f"no. {number}" for number in range(600)])
    assert "left out as identifiers: 'row'" in repr(df.catassoc.segment(target="left"))


def test_an_amount_in_few_rows_is_no_identifier():
    df = pd.DataFrame({"x": np.random.default_rng(0).random(200)}).assign(y=lambda d: d["x"] > 0.5)
    assert df.catassoc.segment(target="y").rules["rule"].tolist() == ["x ≤ 0.5", "x > 0.5"]
    assert df.catassoc.forward_select(target="y").selected == ["x"]


def test_counts_segment_as_repeated_rows_do():
    df = customers().drop(columns="bill")
    cells = df.value_counts().reset_index(name="n")
    pd.testing.assert_frame_equal(
        cells.catassoc(counts="n").segment(target="left", max_segments=4).rules,
        df.catassoc.segment(target="left", max_segments=4).rules,
    )


def test_weights_move_the_shares_and_rows_stay_rows():
    df = customers().assign(w=lambda d: 1 + 2.0 * d["left"])
    fit = df.catassoc(weights="w").segment(target="left")
    segments = fit.transform(df)["segment"]
    shares = pd.crosstab(segments, df["left"], df["w"], aggfunc="sum", normalize="index")
    np.testing.assert_allclose(fit.rules.iloc[:, 3:5], shares)
    assert fit.rules["rows"].sum() == len(df)
    sizes = df["w"].groupby(segments, observed=True).sum() / df["w"].sum()
    np.testing.assert_allclose(fit.rules["size"], sizes)


def test_a_class_called_size_keeps_its_shares():
    df = pd.DataFrame({"x": list("abc") * 20, "y": ["fit", "fit", "size"] * 20})
    rules = df.catassoc.segment(target="y").rules
    np.testing.assert_allclose(
        rules[["share of size", "lift", "size"]].T, [[0, 1], [0, 3], [2 / 3, 1 / 3]]
    )


def test_many_classes_have_shares_and_no_lift():
    df = noise(3000, 12, seed=0, columns=3)
    df["y"] = df["x1"].astype(int) % 6
    fit = df.catassoc.segment(target="y")
    assert fit.rules.columns.tolist() == ["rule", "conditions", "rows", *range(6), "size"]
    assert len(fit.rules) == 6
    assert fit.predict(df).tolist() == df["y"].tolist()


def test_dask_gives_the_segments_of_pandas():
    df = customers()
    lazy = dd.from_pandas(df, npartitions=3)
    fit, expected = (d.catassoc.segment(target="left", max_segments=4) for d in (lazy, df))
    assert fit.rules["rule"].tolist() == expected.rules["rule"].tolist()
    pd.testing.assert_frame_equal(fit.predict_proba(lazy).compute(), expected.predict_proba(df))
    pd.testing.assert_frame_equal(fit.evaluate(lazy), expected.evaluate(df))


def test_sparse_words_and_joints_can_be_split():
    words = np.random.default_rng(0).random((600, 30)) < 0.3
    y, matrix = words[:, 4] & ~words[:, 9], sparse.csr_array(words)
    assert pdcat.catassoc(matrix).segment(target=y).predict(matrix).tolist() == y.tolist()
    df = pd.DataFrame({"a": words[:, 0], "b": words[:, 1], "y": words[:, 0] ^ words[:, 1]})
    fit = df.catassoc.segment(joint("a", "b"), target="y")
    assert len(fit.rules) == 2
    assert fit.predict(df).tolist() == df["y"].tolist()


def test_the_plot_keeps_sixteen_long_rules_apart():
    df = noise(4000, 4, seed=0, columns=2)
    df["y"] = df["x0"].astype(int) * 4 + df["x1"].astype(int)
    for name in ("x0", "x1"):
        df[name] = df[name].cat.rename_categories("a long answer that goes on, worth ${}".format)
    fit = df.catassoc.segment(target="y", max_segments=16)
    ax = fit.plot()
    ax.figure.canvas.draw()
    texts = [text for each in ax.figure.axes for text in each.findobj(type(ax.title))]
    boxes = [text.get_window_extent() for text in texts if "long answer" in text.get_text()]
    assert (len(fit.rules), len(boxes)) == (16, 30)
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(box.x0 >= 0 for box in boxes)


def test_a_long_set_is_cut_short_in_print_only():
    df = pd.DataFrame({"x": np.arange(3000) % 60}).assign(y=lambda d: d["x"] < 25)
    fit = df.astype({"x": "category"}).catassoc.segment(target="y")
    assert repr(fit).count("19, … 5 more}") == 2
    assert fit.rules["rule"].str.endswith("23, 24}").all()


def test_html_escapes_the_users_text():
    df = pd.DataFrame({"x": ["<b>", "c"] * 30, "y": list("pq") * 30})
    assert "x = &lt;b&gt;" in df.catassoc.segment(target="y")._repr_html_()


@pytest.mark.parametrize("rows", [2, 3, 7])
def test_tiny_frames(rows):
    df = pd.DataFrame({"a": list("abcabca"), "b": 1, "y": list("pqpqpqq")})[:rows]
    assert df.catassoc.segment(target="y").rules["rows"].tolist() == [rows]
    assert df.catassoc.segment("b", target="y").rules["rows"].tolist() == [rows]


@pytest.mark.parametrize(
    ("options", "arguments", "problem"),
    [
        ({}, {"max_segments": 0}, "max_segments"),
        ({}, {"max_segments": 10**6}, "256"),
        ({}, {"max_depth": 0}, "max_depth"),
        ({}, {"min_size": 1.5}, "min_size"),
        ({}, {"min_size": 51}, "more than the 50 rows"),
        ({}, {"features": ["y", "job"]}, "is the target"),
        ({"dropna": True}, {}, "dropna=True"),
        ({"clusters": np.arange(50) % 3}, {}, "3 clusters"),
    ],
)
def test_bad_arguments_are_named(options, arguments, problem):
    with pytest.raises(ValueError, match=problem):
        survey(50).catassoc(**options).segment(target="y", **arguments)


def test_tables_too_large_to_search_are_refused():
    codes = np.arange(45_000)
    df = pd.DataFrame({"x": codes % 10_000, "y": codes % 997}).astype("category")
    with pytest.raises(ValueError, match="10,000 levels in all against 997 classes"):
        df.catassoc.segment(target="y")


@pytest.mark.parametrize("ordered", [False, True])
@given(table=count_tables(most_classes=2))
def test_a_split_of_many_rows_is_the_best_merge_into_two_groups(table, ordered):
    table, count = table * 10**6, len(table)
    levels = Levels(np.zeros(count, int), np.full(count, ordered), np.zeros(count))
    halves = best_halves(CLASSES, Tally(mass=1.0 * table.T), levels)
    reader = as_cells(table, ordered).catassoc(counts="n")
    best = reader.with_merged("x", target="y", groups=2, ordered=ordered).tau("x", target="y")
    found = slow_measures([table[halves.upper].sum(axis=0), table[~halves.upper].sum(axis=0)])
    assert found["tau"] == pytest.approx(best, abs=1e-6)
