"""Reading clusters and strata, and noticing rows that should have had them."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pdcat import DataWarning
from pdcat._sources.matrix import Matrix
from pdcat._sources.source import Context, Folds
from tests.tools import noise, opened, peak_megabytes

RNG = np.random.default_rng(0)
SAMPLE = pd.DataFrame(RNG.integers(0, [2, 3, 7, 3, 4], (300, 5)), columns=list("xycsn"))
DESIGN = {"clusters": "c", "strata": "s"}
BACK_ENDS = {
    "pandas": lambda df: df,
    "dask": lambda df: dd.from_pandas(df, 7),
    "matrix": lambda df: Matrix.of(sparse.csr_array(df.to_numpy()), df.columns),
}


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def by_unit(source, fold=None, folds=None):
    """The counts of the first feature: levels × units × sides × classes."""
    context = Context(source.target, (source.unmerged(source.design.unit),), fold)
    [cells] = source.count(source.features[:1], [context], folds)
    table = np.zeros((source.sizes[source.features[0]], context.width(source.sizes)))
    table[cells.row, cells.column] = cells.rows
    return table.reshape(len(table), context.groups, context.sides, -1)


@pytest.mark.parametrize("held", BACK_ENDS.values(), ids=BACK_ENDS)
@pytest.mark.parametrize("weighting", [{}, {"weights": "n"}, {"counts": "n"}], ids=str)
def test_counts_by_cluster_within_strata(held, weighting):
    target = "y" if held is BACK_ENDS["dask"] else SAMPLE["y"]
    options = dict(**DESIGN, **weighting, exclude=["n", "y"])
    source = opened(held(SAMPLE), None, target, **options)
    assert source.feature_names.tolist() == ["x"]
    rows = SAMPLE.loc[SAMPLE.index.repeat(SAMPLE["n"])] if "counts" in weighting else SAMPLE
    rows = rows.assign(unit=rows.groupby(["s", "c"], sort=False).ngroup())
    design, used = source.design, rows[rows["n"] > 0] if weighting else rows
    assert design.names[design.stratum].tolist() == rows.groupby("unit")["s"].first().tolist()
    assert design.per_stratum.tolist() == [7, 7, 7]
    expected = np.zeros((2, 21, 1, 3))
    np.add.at(expected, (used["x"], used["unit"], 0, used["y"]), 1)
    np.testing.assert_array_equal(by_unit(source), expected)


@pytest.mark.parametrize("weighting", [{}, {"weights": "n"}, {"counts": "n"}], ids=str)
def test_a_fold_holds_whole_clusters_in_every_back_end(weighting):
    dealt = []
    for held in BACK_ENDS.values():
        source = opened(held(SAMPLE), "x", "y", **DESIGN, **weighting)
        sides = np.array([by_unit(source, f, Folds(3, 1)).sum(axis=(0, 3)) > 0 for f in range(3)])
        assert (sides.sum(axis=2) == 1).all()
        assert sides[..., 1].sum(axis=0).tolist() == [1] * 21
        assert sides[..., 1].sum(axis=1).tolist() == [7] * 3
        dealt.append(sides.tolist())
    assert dealt[0] == dealt[1] == dealt[2]


@pytest.mark.parametrize("held", ["pandas", "dask"])
@pytest.mark.parametrize("dtype", [str, "category", float, "Int64"])
def test_labels_of_any_type_as_a_column_or_as_values(held, dtype):
    expected = by_unit(opened(SAMPLE, "x", "y", clusters="c"))
    data = BACK_ENDS[held](SAMPLE).astype({"c": dtype})
    for clusters in ["c", data["c"], *([data["c"].to_numpy()] if held == "pandas" else [])]:
        found = by_unit(opened(data, "x", "y", clusters=clusters))
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("held", ["pandas", "dask"])
def test_the_design_is_that_of_the_whole_frame(held):
    data = BACK_ENDS[held](SAMPLE.assign(y=SAMPLE["y"].mask(SAMPLE["c"] > 1)))
    design = opened(data, "x", "y", **DESIGN).design
    assert (design.per_stratum.tolist(), design.used.sum()) == ([7, 7, 7], 6)
    design = opened(data, "x", "y", strata="s", counts="n").design
    assert not design.clustered
    assert design.per_stratum.tolist() == SAMPLE.groupby("s")["n"].sum()[design.names].tolist()
    with pytest.raises(ValueError, match=r"3 folds need at least 3 clusters.* gives 2"):
        by_unit(opened(data, "x", "y", clusters="c"), 0, Folds(3, 0))


@pytest.mark.parametrize("held", ["pandas", "dask"])
@pytest.mark.parametrize("option", ["clusters", "strata"])
def test_missing_labels(held, option):
    data = BACK_ENDS[held](SAMPLE.assign(c=SAMPLE["c"].mask(SAMPLE.index == 200)))
    with pytest.raises(ValueError, match=f"{option}='c' has missing labels"):
        opened(data, "x", "y", **{option: "c"})


def test_memory_follows_the_rows_however_many_clusters():
    df = noise(400_000, 1000, seed=0).assign(c=np.arange(400_000) // 2)

    def count():
        source = opened(df, "x0", "y", clusters="c")
        context = Context(source.target, (source.unmerged(source.design.unit),))
        cells = source.count_once(source.features, context)
        assert np.bincount(cells.column // 2, cells.mass).tolist() == [2] * 200_000

    assert peak_megabytes(count) < 80


def panel(copies):
    customers = noise(500, 5, seed=0, columns=6).assign(c=[f"c{i}" for i in range(500)])
    return customers.loc[customers.index.repeat(copies)].sample(frac=1, random_state=0)


@pytest.mark.parametrize("copies", [2, 5, RNG.geometric(0.4, 500)], ids=["2", "5", "uneven"])
def test_repeated_customers_are_noticed_and_each_cure_works(copies):
    df = panel(copies)
    for data in (df, df.drop(columns="c"), dd.from_pandas(df, 1)):
        with pytest.warns(DataWarning, match="repeat far beyond chance.*clusters=.*counts="):
            opened(data, None, "y", evidence=True)
    opened(df, None, "y")
    opened(df, None, "y", evidence=True, clusters="c")
    tallied = df.astype(str).value_counts(dropna=False).reset_index()
    opened(tallied, None, "y", evidence=True, counts="count")


@pytest.mark.parametrize("columns", [1, 3, 6, 10, 16])
@pytest.mark.parametrize("dependence", [0, 0.7, 0.95])
def test_rows_that_repeat_by_chance_are_not(columns, dependence, recwarn):
    rng = np.random.default_rng(0)
    cells = rng.integers(0, 4, (5000, columns + 1))
    cells = np.where(rng.random(cells.shape) < dependence, rng.integers(0, 4, (5000, 1)), cells)
    opened(pd.DataFrame(cells), None, 0, evidence=True)
    assert not recwarn


def test_a_table_in_which_no_row_is_alone():
    every = pd.DataFrame(np.indices([3] * 6).reshape(6, -1).T)  # so each has near misses
    with pytest.warns(DataWarning, match="67% of those checked"):
        opened(pd.concat([every] * 3), None, 0, evidence=True)


@pytest.mark.parametrize("held", ["pandas", "dask"])
def test_very_uneven_weights_and_their_cure(held):
    weights = pd.Series([299.0] + [1] * 299)
    options = {"weights": "w", "evidence": True}
    with pytest.warns(DataWarning, match="300 rows are worth 4 "):
        opened(BACK_ENDS[held](SAMPLE.assign(w=weights)), "x", "y", **options)
    trimmed = SAMPLE.assign(w=weights.clip(upper=weights.quantile(0.9)))
    opened(BACK_ENDS[held](trimmed), "x", "y", **options)
