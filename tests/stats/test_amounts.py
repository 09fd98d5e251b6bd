"""Amounts and rates in the engine, against formulas on the rows."""

import itertools
import warnings
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.metrics import d2_tweedie_score, r2_score

import pdcat
import pdcat.dask
from pdcat import DataWarning, amount
from pdcat._sources import parquet
from pdcat._sources.batches import each_batch
from pdcat._stats.amounts import Gaussian
from pdcat._stats.shrinkage import STRENGTHS
from pdcat._stats.tally import Tally
from tests.tools import opened, peak_megabytes

PRICE, RATE = amount("price"), amount("claims", per="years")
BOTH = pytest.mark.parametrize("target", [PRICE, RATE], ids=["price", "rate"])


def policies(rows=3000, seed=0):
    """`zone` has three true groups and `age` a trend; `noise` tells nothing."""
    rng = np.random.default_rng(seed)
    zone, age = rng.integers(0, 9, rows), rng.uniform(18, 80, rows)
    risk, years = np.exp(zone % 3 - age / 40), rng.uniform(0.1, 2, rows)
    return pd.DataFrame({
        "zone": [f"zone {z}" for z in zone],
        "age": age,
        "noise": rng.choice(list("abcde"), rows),
        "price": 100 * risk * rng.gamma(8, 1 / 8, rows),
        "claims": rng.poisson(risk * years),
        "years": years,
        "n": rng.integers(1, 4, rows),
        "home": rng.integers(0, 500, rows),
    })  # fmt: skip


FRAME, FEATURES = policies(), ["zone", "age", "noise"]


def slow_tau(frame, groups, target, weights=1):
    per = weights * (frame["years"] if target.per else pd.Series(1.0, frame.index))
    values = frame[target.column] / (frame["years"] if target.per else 1)
    sums = pd.DataFrame({"total": values * per, "per": per}).groupby(np.asarray(groups))
    fitted = sums["total"].transform("sum") / sums["per"].transform("sum")
    if target.per:
        return d2_tweedie_score(values, fitted.clip(1e-300), sample_weight=per, power=1)
    return r2_score(values, fitted, sample_weight=per)


def counted(frame, target, **options):
    source = opened(frame, ["x"], target, **options)
    [(_, [tables])] = each_batch(source, [source.target], by_unit=True)
    return source.family, tables


def p_value(frame, target, **options):
    family, tables = counted(frame, target, **options)
    return family.p_value(tables)[0]


def groups_of(frame, target, feature="zone", **rule):
    fit = frame.catassoc.fit_merge(feature, target=target, **rule)
    return fit.transform(frame)[feature].cat.codes.to_numpy()


@BOTH
@pytest.mark.parametrize("option", [None, "counts", "weights"])
def test_tau_is_the_share_of_the_deviance_removed(target, option):
    reader = FRAME.catassoc(**{option: "n"} if option else {})
    expected = slow_tau(FRAME, FRAME["zone"], target, FRAME["n"] if option else 1)
    assert reader.tau("zone", target=target) == pytest.approx(expected, rel=1e-10)


def test_tau_of_an_indicator_is_that_of_its_classes():
    frame = FRAME.assign(any=FRAME["claims"] > 0)
    of_classes = frame.catassoc.tau(FEATURES, target="any")
    assert np.allclose(frame.catassoc.tau(FEATURES, target=amount("any")), of_classes)


def test_per_one_is_a_constant_even_beside_a_column_of_that_name():
    frame = FRAME.assign(years=1.0).rename(columns={"age": 1})
    found = frame.catassoc.tau("zone", target=amount("claims", per=1))
    assert found == pytest.approx(slow_tau(frame, frame["zone"], RATE))


def test_the_columns_of_an_amount_are_no_default_features():
    frame = FRAME[["zone", "claims", "years"]]
    for target in [RATE, amount(frame["claims"], per=lambda d: d["years"] * 12)]:
        assert frame.catassoc.tau(target=target).index.tolist() == ["zone"]


@pytest.mark.parametrize(
    ("target", "change"),
    [
        (PRICE, {"price": FRAME["price"] + 1e8}),
        (PRICE, {"price": FRAME["price"] * 1e-30}),
        (RATE, {"claims": FRAME["claims"] * 1e9}),
        (RATE, {"years": FRAME["years"] * 365e-12}),
    ],
)
def test_a_change_of_unit_changes_no_tau_and_no_group(target, change):
    def results(frame):
        reader = frame.catassoc
        fits = (
            reader.segment(FEATURES, target=target),
            reader.forward_select(FEATURES, target=target),
        )
        groups = [groups_of(frame, target, name) for name in ("zone", "age")]
        groups += [fit.transform(frame)["segment"].cat.codes for fit in fits]
        return reader.tau(FEATURES, target=target), np.array(groups)

    (tau, groups), (other_tau, other_groups) = results(FRAME), results(FRAME.assign(**change))
    assert np.allclose(tau, other_tau, rtol=1e-7)
    assert np.array_equal(groups, other_groups)


@BOTH
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_given_number_of_groups_is_the_exact_optimum(target, ordered, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 6, 90)
    claims = rng.poisson(np.exp(rng.normal(0, 2, 6))[codes])
    frame = pd.DataFrame({"zone": pd.Categorical(codes, ordered=ordered), "claims": claims})
    frame = frame.assign(price=claims, years=rng.uniform(0.2, 2, 90))
    every = [
        np.array((0, *rest))
        for rest in itertools.product(range(3), repeat=5)
        if (np.diff((0, *rest)) >= 0).all() or (not ordered and max(rest[:1]) < 2)
    ]
    best = max(slow_tau(frame, groups[codes], target) for groups in every)
    assert slow_tau(
        frame, groups_of(frame, target, groups=3, ordered=ordered), target
    ) == pytest.approx(best)


@BOTH
def test_the_default_merge_finds_the_true_groups(target):
    groups = groups_of(FRAME, target, max_groups=3)
    assert pd.crosstab(groups, FRAME["zone"].str[-1].astype(int) % 3).gt(0).sum().sum() == 3
    with pytest.warns(DataWarning, match="one group"):
        assert not groups_of(FRAME, target, "noise").any()


@BOTH
def test_limits_and_trends_hold_for_the_means(target):
    groups = groups_of(FRAME, target, "age", trend="falling", min_size=400)
    sums = FRAME.groupby(groups)[[target.column, "years"]].sum()
    means = sums[target.column] / (sums["years"] if target.per else np.bincount(groups))
    assert len(means) > 2
    assert (np.diff(means) < 0).all()
    assert np.bincount(groups).min() >= 400


@BOTH
def test_the_searches_take_what_matters_and_predict_new_rows(target):
    new = policies(seed=1)
    values, per = new[target.column], new["years"] if target.per else 1
    for method in ("segment", "forward_select"):
        fit = getattr(FRAME.catassoc, method)(FEATURES, target=target)
        rates = fit.predict(new)
        score = r2_score(values, rates)
        if target.per:
            score = d2_tweedie_score(values / per, rates, sample_weight=per, power=1)
        assert score > slow_tau(new, new["zone"], target)
        assert fit.predict(new.assign(noise="a")).equals(rates)


@pytest.mark.parametrize("feature", ["zone", "age"])
@pytest.mark.parametrize("size", [20, 10**6])
def test_one_huge_value_makes_no_group_of_its_own(feature, size):
    frame = FRAME.copy()
    frame.loc[:2, "zone"] = "rare zone"
    frame.loc[0, "price"] = size * FRAME["price"].std()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        groups = groups_of(frame, PRICE, feature)
    assert (groups == groups[0]).sum() > 100


def test_leave_one_out_equals_leaving_each_row_out():
    frame = FRAME[:200].rename(columns={"zone": "x"})
    y, by_level = frame["price"], frame.groupby("x")["price"]
    others, rows = by_level.transform("sum") - y, by_level.transform("size") - 1
    scores = [r2_score(y, (others + k * y.mean()) / (rows + k)) for k in STRENGTHS]
    family, tables = counted(frame, PRICE)
    assert family.tau_held_out(tables)[0] == pytest.approx(max(scores))


def test_leave_one_out_of_a_rate_is_near_leaving_each_row_out():
    frame = FRAME[:600].rename(columns={"zone": "x"})
    y, years = frame["claims"], frame["years"]
    others = frame.groupby("x")[["claims", "years"]].transform("sum") - frame[["claims", "years"]]
    rates = [
        (others["claims"] + k * y.sum() / years.sum()) / (others["years"] + k) for k in STRENGTHS
    ]
    best = max(d2_tweedie_score(y / years, each, sample_weight=years, power=1) for each in rates)
    family, tables = counted(frame, RATE)
    assert abs(family.tau_held_out(tables)[0] - best) < (family.tau(tables)[0] - best) / 10


def test_the_test_is_near_the_f_test_on_normal_rows():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 5, 20_000)
    frame = pd.DataFrame({"x": x, "y": rng.normal(0.015 * x)})
    expected = stats.f_oneway(*(own for _, own in frame.groupby("x")["y"])).pvalue
    assert 0.7 * expected < p_value(frame, amount("y")) < 1.4 * expected


def heavy_tails(rng, effect):
    x = np.minimum(rng.zipf(1.5, 1000), 100)
    return pd.DataFrame({"x": x.astype(str), "y": rng.lognormal(2 * effect * (x == 2), 1.5)}), {}


def tiny_levels(rng, effect):
    x = rng.integers(0, 300, 900)
    y = rng.normal(0.7 * effect * rng.normal(size=300)[x])
    return pd.DataFrame({"x": pd.Categorical(x), "y": y}), {}


def unequal_spreads(rng, effect):
    x = np.minimum(rng.geometric(0.4, 500), 6)
    return pd.DataFrame({"x": x, "y": rng.normal(2 * effect * (x % 2), x)}), {}


def uneven_weights(rng, effect):
    x, w = rng.integers(0, 10, 1000), rng.lognormal(0, 1.5, 1000)
    return pd.DataFrame({"x": x, "y": rng.gamma(2, size=1000) + 2 * effect * (x % 2)}), {
        "weights": w
    }


def overdispersed(rng, effect):
    x = rng.integers(0, 10, 1500)
    years = rng.uniform(0.01, 1, 1500) * (1 + 4 * (x < 3))
    y = rng.poisson(years * rng.gamma(0.5, 1, 1500) * (1 + 2 * effect * (x % 2)))
    return pd.DataFrame({"x": x, "y": y, "years": years}), {}


def clustered(rng, effect):
    x, home = rng.integers(0, 4, 150), np.arange(150).repeat(5)
    y = rng.normal(rng.normal(1.2 * effect * (x % 2))[home], 0.5)
    return pd.DataFrame({"x": x[home], "y": y}), {"clusters": home}


@pytest.mark.parametrize(
    "setting", [heavy_tails, tiny_levels, unequal_spreads, uneven_weights, overdispersed, clustered]
)
def test_the_test_keeps_its_level_and_has_power(setting):
    def rejected(effect, runs):
        cases = (setting(np.random.default_rng(seed), effect) for seed in range(runs))
        return np.mean([
            p_value(frame, amount("y", per="years" if "years" in frame else None), **options) < 0.05
            for frame, options in cases
        ])  # fmt: skip

    assert rejected(False, 100) <= 0.09
    assert rejected(True, 10) >= 0.8


@pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
@pytest.mark.parametrize("setting", [heavy_tails, overdispersed, clustered])
def test_the_searches_find_nothing_in_noise(setting):
    found = 0
    for seed in range(15):
        frame, options = setting(np.random.default_rng(seed), False)
        reader, target = (
            frame.catassoc(**options),
            amount("y", "years" if "years" in frame else None),
        )
        found += reader.segment(target=target).predict(frame).nunique() > 1
        found += bool(reader.forward_select(target=target).selected)
    assert found <= 2


@BOTH
@pytest.mark.parametrize("options", [{}, {"counts": "n"}, {"weights": "n", "clusters": "home"}])
def test_every_back_end_gives_the_results_of_pandas(target, options, tmp_path, monkeypatch):
    frame = FRAME[:900].copy()
    frame.loc[:320, target.column] = None  # so that a whole partition is left out
    frame.to_parquet(tmp_path / "rows.parquet")
    monkeypatch.setattr(parquet, "BATCH_ROWS", (300, 300))

    def results(data):
        reader = pdcat.catassoc(data, **options)
        merged = reader.fit_merge(FEATURES[:2], target=target).transform(FRAME)
        predicted = reader.segment(FEATURES, target=target, max_segments=3).predict(FRAME)
        return [*reader.tau(FEATURES, target=target), *merged["age"].cat.codes, *predicted]

    expected = results(frame)
    for data in [tmp_path / "rows.parquet", dd.from_pandas(frame, 3), pl.from_pandas(frame)]:
        assert np.allclose(results(data), expected)


def test_values_and_functions_serve_with_dask_and_sparse_features():
    lazy, expected = dd.from_pandas(FRAME, 3), FRAME.catassoc.tau("zone", target=RATE)
    target = amount(lazy["claims"], per=lambda d: 12 * d["years"])
    assert lazy.catassoc.tau("zone", target=target) == pytest.approx(expected)
    dummies = pd.get_dummies(FRAME["zone"])
    target = amount(FRAME["claims"], per=FRAME["years"].to_numpy())
    found = pdcat.catassoc(sparse.csr_array(dummies.to_numpy())).tau(target=target)
    assert np.allclose(found, [slow_tau(FRAME, column, RATE) for _, column in dummies.items()])


@BOTH
def test_counts_give_the_results_of_repeated_rows(target):
    frame = FRAME[:300].rename(columns={"zone": "x"})
    repeated = frame.loc[frame.index.repeat(frame["n"])]
    (family, tables), (same, rows) = counted(frame, target, counts="n"), counted(repeated, target)
    assert np.allclose(family.tau_held_out(tables), same.tau_held_out(rows))
    assert np.allclose(np.log(family.p_value(tables)), np.log(same.p_value(rows)))


@pytest.mark.parametrize(
    "convert",
    [
        lambda column: column.astype("Int64"),
        lambda column: column.astype("category"),
        lambda column: column.astype(object),
        lambda column: column.map(Decimal),
        lambda column: column.astype("int64[pyarrow]"),
        lambda column: column.astype("Sparse[int]"),
    ],
)
def test_numbers_of_any_type_are_read_alike(convert):
    frame = FRAME.assign(claims=convert(FRAME["claims"]))
    assert frame.catassoc.tau("zone", target=RATE) == FRAME.catassoc.tau("zone", target=RATE)


@pytest.mark.parametrize("dropna", ["target", True, False])
def test_rows_without_an_amount_or_an_exposure_are_left_out(dropna):
    frame = FRAME.astype({"claims": object})
    frame.loc[:9, "claims"], frame.loc[10:19, "years"] = None, None
    frame.loc[20:29, "claims"], frame.loc[30:39, ["claims", "years"]] = "refused", 0
    found = frame.catassoc(dropna=dropna, missing=["refused"]).tau("zone", target=RATE)
    assert found == pytest.approx(FRAME[40:].catassoc.tau("zone", target=RATE))


def test_an_amount_with_no_exposure_is_left_out_with_a_warning():
    frame = FRAME.copy()
    frame.loc[:2, ["claims", "years"]] = 1, 0
    with pytest.warns(DataWarning, match="Left out 3 .* 'years' is 0 but 'claims' is not"):
        found = frame.catassoc.tau("zone", target=RATE)
    assert found == pytest.approx(FRAME[3:].catassoc.tau("zone", target=RATE))


def test_a_special_value_in_an_amount_gets_a_warning():
    frame = FRAME.assign(price=FRAME["price"].mask(FRAME.index < 5, -1))
    with pytest.warns(DataWarning, match="-1.0 in 'price' went into its means.*missing="):
        frame.catassoc(special=[-1]).tau("zone", target=PRICE)


@pytest.mark.parametrize(
    ("column", "cell", "error", "message"),
    [
        ("claims", "12+", TypeError, r"'claims' has '12\+'. Convert it"),
        ("years", pd.Timedelta(days=3), TypeError, "'years' has .*dt.days"),
        ("claims", np.inf, ValueError, "finite numbers, and 'claims' has inf"),
        ("claims", -2, ValueError, "'claims' has -2.* leave per= out"),
        ("years", -1, ValueError, "'years' has -1"),
    ],
)
def test_a_bad_cell_is_an_error_that_names_its_column(column, cell, error, message):
    frame = FRAME.astype({column: object})
    frame.loc[7, column] = cell
    with pytest.raises(error, match=message):
        frame.catassoc.tau("zone", target=RATE)


@pytest.mark.parametrize("target", [amount("c"), amount("c", per=1), amount("years", per="years")])
@pytest.mark.parametrize("value", [0, 0.1])
def test_a_constant_amount_has_no_tau_and_no_fit(target, value):
    reader = FRAME.assign(c=value).catassoc
    assert np.isnan(reader.tau("zone", target=target))
    for method in (reader.fit_merge, reader.segment, reader.forward_select):
        with pytest.raises(ValueError, match="is constant"):
            method(FEATURES, target=target)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda r: amount(["price", "claims"]), TypeError, "column takes one column label"),
        (lambda r: r.tau(target=[PRICE, "zone"]), TypeError, "must be the whole target"),
        (lambda r: r.tau([PRICE], target="zone"), TypeError, "is a target"),
        (lambda r: r.tau(target="zone", given=PRICE), TypeError, "is a target"),
        (lambda r: r.compare("years", target="zone", by=RATE), TypeError, "is a target"),
        (lambda r: r(weights=PRICE).tau(target="zone"), TypeError, "is a target"),
        (
            lambda r: r.tau(target=amount("claims", per=lambda d: 0 * d["years"])),
            ValueError,
            "a value for 'claims' and 'years' above 0",
        ),
        (lambda r: r.tau(target=amount("prise")), KeyError, "Did you mean 'price'"),
        (lambda r: r.merge("years", target=RATE), ValueError, "'years' is the target"),
        (
            lambda r: r.merge(target=PRICE, threshold=0.1),
            ValueError,
            "threshold= needs a target of",
        ),
        (lambda r: r.merge(target=PRICE, event=1), ValueError, "event= needs a target of"),
        (lambda r: r.forward_select(target=PRICE, measure="lam"), ValueError, "'lam' needs a"),
        (lambda r: r.forward_select(target=PRICE, max_gini=0.5), ValueError, "max_gini= needs a"),
    ],
)
def test_misuse_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call(FRAME[["zone", "price", "claims", "years"]].catassoc)


def test_memory_is_linear_in_the_rows():
    frame = policies(100_000)
    assert peak_megabytes(lambda: frame.catassoc.fit_merge("age", target=PRICE)) < 40


@pytest.mark.parametrize("years", [1e-6, 1e-7])
def test_a_claim_in_an_instant_leaves_the_selection_as_it_was(years):
    def selection(exposure):
        frame = FRAME.copy()
        frame.loc[0, ["claims", "years"]] = 1, exposure
        return frame.catassoc(bins={"age": 40}).forward_select(FEATURES, target=RATE)

    usual, extreme = selection(1e-3), selection(years)
    assert extreme.steps["groups"].tolist() == usual.steps["groups"].tolist()
    assert extreme.evaluate(FRAME)["tau"].item() == pytest.approx(
        usual.evaluate(FRAME)["tau"].item(), rel=1e-3
    )


@pytest.mark.parametrize("lazy", [False, True])
def test_a_derived_exposure_leaves_the_codes_of_the_amount_missing(lazy):
    coded = FRAME.assign(claims=FRAME["claims"].mask(FRAME["home"] < 20, 999))
    data = dd.from_pandas(coded, npartitions=2) if lazy else coded
    target = amount(data["claims"], per=data["years"] * 12)
    found = pdcat.catassoc(data, missing={"claims": [999]}).tau("zone", target=target)
    assert found == pytest.approx(FRAME.query("home >= 20").catassoc.tau("zone", target=RATE))


def test_an_exposure_that_is_also_the_weight_gets_a_warning():
    with pytest.warns(DataWarning, match="'years' is both the exposure and the weight"):
        FRAME.catassoc(weights="years").tau("zone", target=RATE)


@pytest.mark.parametrize("spreads", [(0.15, 0.01), (0.01, 0.15)])
def test_held_out_evidence_has_the_larger_of_the_sandwich_and_the_pooled_variance(spreads):
    rng, level = np.random.default_rng(0), np.repeat([0, 1], [40, 360])
    u = rng.normal(np.array([0.6, 0.5])[level], np.array(spreads)[level]).clip(0, 1)
    before, after = np.array([0.5, 0.5]), np.array([0.6, 0.49])
    saved = 2 * ((u - before[level]) ** 2 - (u - after[level]) ** 2)
    expected = -2 * ((after - before)[level] ** 2).sum()
    slopes, squares = (4 * (after - before)[level]) ** 2, (u - before[level]) ** 2
    variance = max(slopes @ squares, slopes.sum() * squares.mean())

    def sums(low, high):
        return np.array([np.bincount(level, low), np.bincount(level, high)])

    mass, rows, left = sums(1 - u, u), sums(*[0 * u + 0.5] * 2), sums(*[u * (1 - u)] * 2)
    tally = Tally(mass=mass, squares=rows, scatter_mass=mass, scatter_saturated=left)
    family = Gaussian(0, 1)
    found = family.evidence(family.shares(before), family.shares(after), tally, np.zeros(2, int))
    assert found.item() == pytest.approx(saved.sum() * -2 * expected / variance)
