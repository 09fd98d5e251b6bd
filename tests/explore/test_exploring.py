"""Cross-tables, conditional and ordinal measures, comparisons, pairs and families."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import sparse, stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

import pdcat
from pdcat import joint
from pdcat._explore import pairs
from tests.tools import as_cells, as_rows, count_tables, noise, slow_measures, survey

ORDINAL = ["gamma", "somers_d", "kendall_tau_b"]


def slow_ordinal(table):
    """The three measures, from every pair of cells."""
    i, j = np.indices(np.shape(table)).reshape(2, -1)
    both = np.outer(table, table)
    x, y = np.sign(i[:, None] - i), np.sign(j[:, None] - j)
    surplus, on_x, on_y = (both * x * y).sum(), (both * x * x).sum(), (both * y * y).sum()
    return surplus / np.array([(both * abs(x * y)).sum(), on_x, np.sqrt(on_x * on_y)])


def families(rows=2000, seed=0):
    """Three noisy copies of each of three columns, and two columns of noise."""
    rng = np.random.default_rng(seed)
    frame = {}
    for name, levels in zip("abc", [2, 4, 7], strict=True):
        truth = rng.integers(0, levels, rows)
        for copy, wrong in enumerate([0.2, 0, 0.2]):
            other = rng.integers(0, levels, rows)
            frame[f"{name}{copy}"] = np.where(rng.random(rows) < wrong, other, truth)
    return pd.DataFrame(frame).assign(n=rng.integers(0, 20, rows), m=rng.integers(0, 20, rows))


@given(count_tables())
def test_the_views_of_a_crosstab(table):
    reader, total = as_rows(table).catassoc, table.sum()
    view = {s: reader.crosstab("x", target="y", show=s) for s in pdcat._explore.crosstab.VIEWS}
    down, across = table.sum(axis=1, keepdims=True) / total, table.sum(axis=0) / total
    expected = total * down * across
    assert view["counts"].to_numpy().tolist() == table.tolist()
    assert np.allclose(view["shares"], table / total / down)
    assert np.allclose(view["lift"], table / expected)
    spread = np.sqrt(expected * (1 - down) * (1 - across))
    assert np.allclose(view["residuals"], (table - expected) / spread)
    assert view["tau"].to_numpy().sum() == pytest.approx(slow_measures(table)["tau"], abs=1e-12)


def test_a_crosstab_keeps_the_order_of_levels_and_follows_the_options():
    size = pd.Categorical(["S", "L", "M", None, "S", "?"], ["S", "M", "L", "XL", "?"], ordered=True)
    df = pd.DataFrame({"size": size, "y": list("pqpqqp"), "w": [3, 1, 1, 1, 1, 5]})
    counts = df.catassoc(missing=["?"]).crosstab("size", target="y", show="counts")
    assert counts.index[:3].tolist() == ["S", "M", "L"]
    assert counts.to_numpy().tolist() == [[1, 1], [1, 0], [0, 1], [1, 1]]
    assert (counts.index.name, counts.columns.name) == ("size", "y")
    weighted = df.catassoc(weights="w").crosstab("size", target="y", show="counts")
    assert weighted.loc["S"].tolist() == pytest.approx([1.5, 0.5])


def test_residuals_do_not_grow_with_copies_of_a_cluster():
    people = survey(400).rename_axis("person").reset_index()
    alone = people.catassoc.crosstab("job", target="y", show="residuals")
    copies = pd.concat([people] * 5).catassoc(clusters="person")
    assert np.allclose(copies.crosstab("job", target="y", show="residuals"), alone, rtol=0.2)


@pytest.mark.parametrize(("x", "y"), [("job", "noise"), ("y", "job")])
def test_each_residual_has_its_own_design_effect(x, y):
    rng = np.random.default_rng(0)
    df = survey(900).assign(w=rng.lognormal(0, 0.5, 900)).sort_values("y", ignore_index=True)
    df["school"], df["town"] = df.index // 30, df.index // 30 % 4
    found = df.catassoc(weights="w", clusters="school", strata="town")
    unclustered = df.catassoc(weights="w").crosstab(x, target=y, show="residuals")
    for (level, kind), value in found.crosstab(x, target=y, show="residuals").stack().items():
        a, b = (s - np.average(s, weights=df["w"]) for s in (df[x] == level, df[y] == kind))
        mean = np.average(a * b, weights=df["w"])
        towns = (df["w"] * (a * b - mean)).groupby([df["town"], df["school"]]).sum().groupby("town")
        clustered = (towns.var() * towns.size()).sum()
        clustered += ((mean * df.groupby("school")["w"].sum()) ** 2).sum()
        effect = clustered / ((df["w"] * a * b) ** 2).sum()
        assert value == pytest.approx(unclustered.loc[level, kind] / effect**0.5)


def test_a_perfect_association_in_clusters_is_worth_only_its_clusters():
    df = pd.DataFrame({"x": list("ab") * 20, "y": list("pq") * 20}).reset_index()
    copies = pd.concat([df] * 9).catassoc(clusters="index")
    assert copies.crosstab("x", target="y", show="residuals").iloc[0, 0] == pytest.approx(40**0.5)


@given(count_tables())
def test_omega_and_conditional_entropy(table):
    reader, p = as_rows(table).catassoc, table / table.sum()
    omega = (p**2 / p.sum(axis=1, keepdims=True)).sum()
    left = p.sum(axis=1) @ stats.entropy(p, base=2, axis=1)
    assert reader.omega("x", target="y") == pytest.approx(omega)
    assert pdcat.measures.omega(table) == pytest.approx(omega)
    assert reader.conditional_entropy("x", target="y") == pytest.approx(left)
    assert pdcat.measures.conditional_entropy(table) == pytest.approx(left)


@pytest.mark.parametrize("measure", ["tau", "lam", "theils_u", "mutual_info"])
@pytest.mark.parametrize("known", [["age"], ["age", "noise"]])
@pytest.mark.parametrize("dropna", ["target", True])
@pytest.mark.filterwarnings("ignore:Chance alone")
def test_given_is_the_gain_over_the_known_columns(measure, known, dropna):
    df = survey(900).assign(age=lambda df: df["age"] // 20)
    df.loc[::7, "job"] = df.loc[::5, "age"] = None
    rows = df.dropna() if dropna is True else df.fillna({"job": "?", "age": -1})
    both, alone = (
        slow_measures(pd.crosstab([rows[c] for c in columns], rows["y"]))[measure]
        for columns in (["job", *known], known)
    )
    found = getattr(df.catassoc(dropna=dropna), measure)(target="y", given=known)
    assert not found.index.isin(known).any()
    room = 1 if measure == "mutual_info" else 1 - alone
    assert found["job"] == pytest.approx((both - alone) / room)


@pytest.mark.filterwarnings("ignore:Chance alone")
def test_given_at_its_limits():
    df = pd.DataFrame({"a": list("0011"), "b": list("0101"), "y": list("pqqp")})
    assert df.catassoc.tau("a", target="y", given="b") == 1
    assert df.catassoc.tau("a", target="y", given="a") == 0
    assert df.catassoc.tau("a", target="y", given=[]) == 0
    assert np.isnan(df.assign(c=df["y"]).catassoc.tau("a", target="y", given="c"))


@given(count_tables(most_levels=7, most_classes=9))
def test_ordinal_measures_and_their_errors(table):
    reader = as_cells(table, ordered=True).catassoc(counts="n")
    found = reader.inference("x", target="y", measures=ORDINAL)
    assert np.allclose(found["estimate"], slow_ordinal(table))
    assert np.allclose([getattr(reader, m)("x", target="y") for m in ORDINAL], found["estimate"])
    steps = 1e-5 * np.eye(table.size).reshape(-1, *table.shape)
    slopes = np.array([slow_ordinal(table + s) - slow_ordinal(table - s) for s in steps]) / 2e-5
    assert np.allclose(found["se"], np.sqrt(table.ravel() @ slopes**2), atol=1e-6)


def test_ordinal_errors_agree_with_the_jackknife_whichever_column_is_the_feature():
    table = np.array([[3600, 580], [430, 220], [140, 110], [100, 190]])
    cells, n = table.ravel(), table.sum()
    left_out = np.array([slow_ordinal(table - one.reshape(4, 2)) for one in np.eye(8)])
    jackknife = np.sqrt((n - 1) / n * cells @ (left_out - cells @ left_out / n) ** 2)
    reader = as_cells(table, ordered=True).catassoc(counts="n")
    found = reader.inference("x", target="y", measures=ORDINAL)["se"]
    assert np.allclose(found, jackknife, rtol=0.002)
    turned = reader.inference("y", target="x", measures="kendall_tau_b")["se"]
    assert turned.iloc[0] == pytest.approx(found.iloc[2])


def test_ordinal_measures_of_many_distinct_values_agree_with_scipy():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000).round(3)
    df = pd.DataFrame({"x": x, "y": (rng.normal(size=len(x)) - x).round(4)})
    found = df.catassoc(bins={"x": None, "y": None}).kendall_tau_b("x", target="y")
    assert found == pytest.approx(stats.kendalltau(df["x"], df["y"]).statistic)


def test_ordinal_measures_leave_out_gaps_and_special_values():
    df = noise(500, 4, 0, shares=(0.3, 0.3, 0.4)).astype(float)
    df.loc[::5, "x0"], df.loc[::7, "x0"], df.loc[::11, "y"], df.loc[::13, "y"] = -9, None, -9, None
    clean = df.replace(-9, np.nan).dropna().catassoc.inference(target="y", measures=ORDINAL)
    marked = df.catassoc(special=[-9], dropna=False).inference(target="y", measures=ORDINAL)
    pd.testing.assert_frame_equal(marked, clean)
    assert clean["low"].min() < 0


def test_columns_without_an_order_are_skipped_unless_named():
    df = survey(300).assign(y=lambda df: df["y"] == "yes", day=pd.date_range("2020", periods=300))
    assert df.catassoc.gamma(target="y").index.tolist() == ["age", "day"]
    assert df.catassoc.somers_d().columns.tolist() == ["age", "y", "day"]
    mixed = df.catassoc.inference(target="y", measures=["tau", "gamma"])
    assert mixed.xs("gamma", level="measure").index.tolist() == ["age", "day"]
    assert len(mixed.xs("tau", level="measure")) == 4
    for call in [{"features": "job", "target": "y"}, {"target": "job"}]:
        with pytest.raises(ValueError, match=r"'job'.*ordered=True"):
            df.catassoc.gamma(**call)


@pytest.mark.parametrize("measure", ["tau", "somers_d"])
def test_compare_is_inference_within_each_group(measure):
    df = survey(1200).assign(age=lambda df: df["age"] // 10, y=lambda df: df["y"] == "yes")
    df["w"], df.loc[::9, "noise"] = 1 + np.arange(1200) % 3, None
    found = df.catassoc(weights="w").compare("age", target="y", by="noise", measure=measure)
    assert found.index.names == ["feature", "noise"]
    groups = df.groupby("noise", dropna=False)
    assert found["rows"].tolist() == groups.size().tolist()
    expected = [
        g.catassoc(weights="w").inference("age", target="y", measures=measure) for _, g in groups
    ]
    assert np.allclose(found.drop(columns="rows"), pd.concat(expected))
    assert len(df.catassoc(dropna=True).compare("age", target="y", by="noise")) == 5


def test_intervals_under_a_design_use_t_on_the_clusters_of_each_table():
    df = survey(600).assign(school=np.arange(600) % 6)
    df["part"] = df["school"] < 4
    reader = df.catassoc(clusters="school")
    whole = reader.inference("job", target="y", measures="lam")  # its upper bound is Student's
    parts = reader.compare("job", target="y", by="part", measure="lam")
    for table, freedom in [(whole, 5), (parts, [1, 3])]:
        high = table["estimate"] + stats.t.ppf(0.975, freedom) * table["se"]
        assert np.allclose(table["high"], high.clip(upper=1))


def test_pairs_measure_each_pair_on_the_rows_that_have_both(monkeypatch):
    monkeypatch.setattr(pairs, "COLUMNS_A_PASS", 4)
    df = families(400).astype(float)
    df.loc[::3, "a0"] = df.loc[::4, "b1"] = None
    found = df.catassoc.pairs()
    assert (
        len(found)
        == len({frozenset(pair) for pair in zip(found["a"], found["b"], strict=True)})
        == 55
    )
    for pair in found.itertuples():
        table = pd.crosstab(df[pair.a], df[pair.b])
        ab, ba = slow_measures(table), slow_measures(table.T)
        expected = [table.sum().sum(), ab["tau"], ba["tau"], ab["cramers_v"]]
        assert [pair.rows, pair.tau_ab, pair.tau_ba, pair.cramers_v] == pytest.approx(expected)
    assert (found["a"].str[0] == found["b"].str[0]).tolist() == [True] * 9 + [False] * 46
    pd.testing.assert_frame_equal(df.catassoc.pairs(top=3), found.head(3))


def test_identifiers_and_tiny_tables_never_lead_pairs():
    df = survey(1000).assign(id=[f"row {i}" for i in range(1000)], flat=0)
    df["p"] = df["q"] = pd.Series(list("ab") * 6)
    df["r"] = df["s"] = df.index == 500
    df["many"] = (np.random.default_rng(0).permutation(1000) // 4).astype(str)
    found = df.catassoc.pairs().set_index(["a", "b"])
    assert set(found.index[:2]) == {("job", "y"), ("age", "y")}
    assert found.loc[("job", "id"), "note"] == "identifier"
    assert found.loc[("job", "flat"), "note"] == "constant"
    assert found.loc[[("p", "q"), ("r", "s")], "note"].str.endswith("few rows").all()


@pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
def test_a_key_from_a_wide_range_comes_last_in_pairs():
    df = survey(600).sort_values("y")
    df["RespondentID"] = np.sort(np.random.default_rng(0).choice(10**9, 600, replace=False))
    notes = df.catassoc.pairs().set_index(["a", "b"])["note"]
    assert notes.index[0] == ("job", "y")
    assert notes["y", "RespondentID"] == "identifier"
    clusters = df.catassoc.cluster_features()["cluster"]
    assert (clusters == clusters["RespondentID"]).sum() == 1


def test_pairs_note_twins_and_which_column_determines_the_other():
    df = survey(300)[["job"]].assign(sector=lambda df: df["job"] < "job 05")
    df["JOB"] = df["job"].str.upper()
    assert set(df.catassoc.pairs()["note"]) == {
        "twins", "job determines sector", "JOB determines sector"
    }  # fmt: skip


@pytest.mark.parametrize(("rows", "levels"), [(60, 2), (60, 12), (300, 40), (3000, 5)])
def test_similarity_is_the_adjusted_mutual_information(rows, levels):
    rng = np.random.default_rng(0)
    a = rng.integers(0, levels, rows)
    b = np.where(rng.random(rows) < 0.6, a, rng.zipf(2, rows) % levels)
    found = pd.DataFrame({"a": a, "b": b}).catassoc(bins=None).cluster_features(n_clusters=1)
    assert found["similarity"].min() == pytest.approx(adjusted_mutual_info_score(a, b), abs=0.01)


def test_clusters_are_the_planted_families():
    df = families().assign(id=[f"row {i}" for i in range(2000)], flat=0)
    found = df.catassoc.cluster_features()
    assert found["cluster"].tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 4, 5, 6]
    assert found.index[found["representative"]].tolist()[:3] == ["a1", "b1", "c1"]
    for count in range(1, 14):
        assert df.catassoc.cluster_features(n_clusters=count)["representative"].sum() == count


def test_columns_that_share_few_rows_for_their_levels_are_no_family():
    df = survey(1000)[["job"]].assign(other=lambda df: df["job"] + (df.index % 3).astype(str))
    assert df.catassoc.cluster_features()["cluster"].tolist() == [0, 0]
    df.loc[40:, "other"] = None
    assert df.catassoc.cluster_features()["cluster"].tolist() == [0, 1]


@pytest.mark.parametrize("threshold", [0.3, 0.44, 0.6])
def test_a_threshold_cuts_scipys_average_linkage(threshold):
    df = families(1000)
    alike = np.array([[adjusted_mutual_info_score(df[a], df[b]) for a in df] for b in df])
    tree = hierarchy.linkage(squareform(1 - alike, checks=False), "average")
    found = df.catassoc.cluster_features(threshold=threshold)["cluster"]
    assert adjusted_rand_score(found, hierarchy.fcluster(tree, threshold, "distance")) == 1


def test_sparse_words_cluster_as_dense_ones_do():
    dense = families(500) == 0
    words = pdcat.catassoc(sparse.csr_array(dense.to_numpy()), columns=dense.columns)
    pd.testing.assert_frame_equal(words.cluster_features(), dense.catassoc.cluster_features())
    pd.testing.assert_frame_equal(words.pairs(), dense.catassoc.pairs())


@pytest.mark.parametrize(
    "call",
    [
        lambda reader: reader.crosstab(joint("a0", "b0"), target="c0", show="residuals"),
        lambda reader: reader.tau(target="a0", given=["a1", "b0"]).to_frame(),
        lambda reader: reader.compare(target="b0", by="a0", measure="gamma"),
        lambda reader: reader.kendall_tau_b(),
        lambda reader: reader.pairs(),
        lambda reader: reader.cluster_features(),
        lambda reader: reader.summary(),
    ],
)
@pytest.mark.filterwarnings("ignore:Chance alone")
def test_dask_gives_what_pandas_does(call):
    df = families(300).astype(float).assign(w=np.arange(300) % 3, school=np.arange(300) // 5)
    df.loc[::7, "a0"] = None
    options = {"weights": "w", "clusters": "school", "special": {"b0": [3]}}
    with dask.config.set(scheduler="synchronous"):
        found = call(pdcat.catassoc(dd.from_pandas(df, npartitions=3), **options))
    pd.testing.assert_frame_equal(found, call(df.catassoc(**options)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.crosstab("job", target="y", show="percent"), "show must be one of"),
        (lambda r: r.inference(target="y", measures=["tau", "phi"]), "kendall_tau_b"),
        (lambda r: r.inference(target="y", measures=[]), "measures"),
        (lambda r: r.compare(target="y", by=["job", "noise"]), "pdcat.joint"),
        (lambda r: r(bins=None).compare(target="y", by="age"), "up to 1,000"),
        (lambda r: r.pairs("job"), "at least 2"),
        (lambda r: r.cluster_features(n_clusters=2, threshold=0.5), "not both"),
        (lambda r: r.cluster_features(n_clusters=5), "more than the 4"),
        (lambda r: r.cluster_features(threshold=2), "from 0 to 1"),
        (lambda _: pdcat.catassoc(sparse.eye(90_000)).cluster_features(), "up to 3,000"),
    ],
)
def test_bad_arguments_name_the_way_out(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(survey(1100).catassoc)


def test_pairs_that_a_skip_ties_are_noted():
    rng = np.random.default_rng(0)
    df = pd.DataFrame(
        {name: rng.choice(["yes", "no"], 600) for name in ["backup", "support", "tv"]}
    )
    df["line"] = rng.choice(["dsl", "fibre", "none"], 600)
    df.loc[df["line"] == "none", ["backup", "support"]] = "No line"
    notes = df.catassoc.pairs().set_index(["a", "b"])["note"]
    assert notes["backup", "support"] == "includes skips"
    assert notes["backup", "tv"] == ""
