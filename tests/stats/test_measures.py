import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pdcat
from pdcat import joint, measures
from tests.tools import (
    MEASURES,
    as_cells,
    as_rows,
    count_tables,
    noise,
    peak_megabytes,
    slow_measures,
    survey,
)

# Eye colour against hair colour, from Goodman and Kruskal (1954).
EYES_AND_HAIR = [[1768, 807, 189, 47], [946, 1387, 746, 53], [115, 438, 288, 16]]


def test_measures_agree_with_r():
    # From DescTools 0.99.60.
    expected = {"tau": 0.08088342, "lam": 0.19239486, "theils_u": 0.07534098, "uc": 0.08506956}
    expected |= {"mutual_info": 0.12067779, "cramers_v": 0.28095263, "entropy": 1.41857784}
    found = {name: getattr(measures, name)(EYES_AND_HAIR) for name in expected}
    assert found == pytest.approx(expected, abs=1e-8)
    assert measures.cramers_v(EYES_AND_HAIR, corrected=True) == pytest.approx(0.28020749, abs=1e-8)


@given(count_tables())
def test_tables_rows_and_counts_agree_with_the_formulas(table):
    readers = as_rows(table).catassoc, as_cells(table).catassoc(counts="n")
    for name, expected in slow_measures(table).items():
        found = [getattr(reader, name)("x", target="y") for reader in readers]
        assert [*found, getattr(measures, name)(table)] == pytest.approx([expected] * 3, abs=1e-9)


@given(count_tables())
def test_measures_of_one_variable(table):
    shares, frame = table.sum(axis=1) / table.sum(), as_rows(table)
    assert frame.catassoc.entropy("x") == pytest.approx(stats.entropy(shares, base=2))
    assert frame.catassoc.concentration("x") == pytest.approx(shares @ shares)
    assert measures.concentration(table) == pytest.approx(measures.concentration(shares))


@given(count_tables())
def test_bounds(table):
    for name in ["tau", "lam", "uc", "theils_u", "cramers_v"]:
        assert 0 <= getattr(measures, name)(table) <= 1
    assert 0 <= measures.gini_reliability(table) <= 1 - 1 / len(table) + 1e-12
    assert 0 <= measures.mutual_info(table) <= measures.entropy(table) + 1e-12


@given(count_tables())
def test_phi_is_symmetric_with_a_zero_diagonal(table):
    shares, prior = table / table.sum(axis=1, keepdims=True), table.sum(axis=0) / table.sum()
    phi = as_rows(table).catassoc.phi("x", target="y").to_numpy()
    np.testing.assert_allclose(
        phi, [[(s - t) ** 2 @ prior for t in shares] for s in shares], atol=1e-14
    )
    assert (phi == phi.T).all()
    assert not phi.diagonal().any()


@given(count_tables(), st.integers(1, 5))
def test_merging_levels_with_equal_shares_keeps_tau_and_improves_reliability(table, factor):
    """Theorem 3.1 of Huang, Li and Pan."""
    split = np.vstack([table, factor * table[0]])
    merged = np.vstack([(factor + 1) * table[0], table[1:]])
    assert measures.tau(merged) == pytest.approx(measures.tau(split), abs=1e-12)
    assert measures.gini_reliability(merged) < measures.gini_reliability(split)


@given(count_tables(least_levels=3))
def test_merging_never_raises_tau_or_gini(table):
    merged = np.vstack([table[0] + table[1], table[2:]])
    assert measures.tau(merged) <= measures.tau(table) + 1e-12
    assert measures.gini_reliability(merged) <= measures.gini_reliability(table) + 1e-12


@given(st.integers(0, 10_000))
def test_adding_a_variable_never_lowers_tau(seed):
    taus = noise(60, 3, seed, columns=2).catassoc.tau(["x0", "x1", joint("x0", "x1")], target="y")
    assert taus["x0+x1"] >= taus.iloc[:2].max() - 1e-12


@given(count_tables(), st.integers(0, 100))
def test_row_order_and_level_names_change_nothing(table, seed):
    frame = as_rows(table)
    other = frame.sample(frac=1, random_state=seed).astype(int).map(lambda v: f"level {9 - v}")
    for name in MEASURES:
        before, after = (getattr(f.catassoc, name)("x", target="y") for f in (frame, other))
        assert after == pytest.approx(before, abs=1e-12)


def test_a_single_label_drops_its_axis():
    reader = survey(200).drop(columns="age").catassoc
    matrix = reader.tau()
    assert (matrix.index.name, matrix.columns.name) == ("feature", "target")
    assert type(reader.tau("job", target="y")) is float
    pd.testing.assert_series_equal(reader.tau(target="y"), matrix["y"].drop("y"))
    for several in (
        np.array(["job", "noise"]),
        matrix.index[:2],
        dict.fromkeys(["job", "noise"]).keys(),
    ):
        pd.testing.assert_series_equal(reader.tau(several, target="y"), matrix["y"][:2])
    pd.testing.assert_series_equal(reader.tau("job"), matrix.loc["job"])
    pd.testing.assert_frame_equal(reader.tau(["job"], target=["y"]), matrix.loc[["job"], ["y"]])


@pytest.mark.parametrize("dropna", ["target", True, False])
@pytest.mark.parametrize("weights", [None, "w"])
def test_all_pairs_equal_the_single_pairs(dropna, weights):
    rng = np.random.default_rng(0)
    sizes = [2, 2, 3, 5, 9, 256, 300]  # bundled, a byte's worth, and counted alone
    frame = pd.DataFrame({i: rng.integers(0, size, 4000) for i, size in enumerate(sizes)})
    frame = frame.mask((rng.random(frame.shape) < 0.1) & (frame.columns % 2 == 0))
    frame["w"] = rng.random(4000) if weights else 1.0
    features = list(range(len(sizes)))
    matrix = frame.catassoc(bins=None, dropna=dropna, weights=weights).tau(
        features, target=features
    )
    for x, y in np.ndindex(matrix.shape):
        rows = frame.dropna(subset={"target": [y], True: [x, y], False: []}[dropna]).fillna(-1)
        table = pd.crosstab(
            rows[x].to_numpy(), rows[y].to_numpy(), rows["w"].to_numpy(), aggfunc="sum"
        )
        assert matrix.loc[x, y] == pytest.approx(measures.tau(table.fillna(0)))


def test_all_pairs_take_two_identifiers_of_100_000_levels():
    rows = np.arange(100_000)
    frame = pd.DataFrame({"a": rows, "b": rows[::-1], "y": rows % 2}).astype("category")
    assert peak_megabytes(lambda: frame.catassoc.tau(list(frame))) < 60
    assert frame.catassoc.tau(list(frame)).loc["a"].tolist() == pytest.approx([1, 1, 1])


def test_memory_stays_under_twice_the_codes():
    frame = noise(400_000, 8, seed=0, columns=30).astype("category")
    assert peak_megabytes(lambda: frame.catassoc.tau(target="y")) < 2 * frame.size / 1e6


def test_all_pairs_hold_the_tables_of_one_target_at_a_time():
    reader = noise(200_000, 200, seed=0, columns=8).catassoc
    one_target = peak_megabytes(lambda: reader.tau(target="x0"))
    assert peak_megabytes(reader.tau) < 1.2 * one_target


def test_phi_of_a_joint_has_a_multiindex():
    frame = pd.DataFrame({"a": ["u", "u", None, "v"], "b": [1, 2, 1, 1], "y": list("pqpq")})
    index = frame.catassoc.phi(joint("a", "b"), target="y").index
    assert index.names == ["a", "b"]
    assert index.tolist()[:3] == [("u", 1), ("u", 2), ("v", 1)]
    assert pd.isna(index[3][0])


def test_phi_refuses_past_its_limit():
    frame = pd.DataFrame({"x": pd.Categorical(range(10_001)), "y": np.arange(10_001) % 2})
    with pytest.raises(ValueError, match=r"'x' has 10,001 levels.*10,000.*groups="):
        frame.catassoc.phi("x", target="y")


def test_a_stack_of_tables_gives_an_array():
    stack = np.array([[[3, 1], [1, 3]], [[2, 0], [0, 2]]])
    assert measures.tau(stack).tolist() == [0.25, 1]


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ([[1, -1], [1, 1]], "0 or more"),
        ([[1, np.nan], [1, 1]], "fillna"),
        ([1, 2], "dimensions"),
        ([[0, 0], [0, 0]], "empty"),
        ([["a", "b"]], "pd.crosstab"),
        (pd.crosstab(pd.Series(list("aab")), pd.Series(list("pqq")), margins=True), "margins"),
    ],
)
def test_bad_tables_are_refused(table, problem):
    with pytest.raises((ValueError, TypeError), match=problem):
        measures.tau(table)


def test_the_function_and_the_accessor_are_alike():
    frame = survey(100)
    assert type(pdcat.catassoc(frame)) is type(frame.catassoc)
    with pytest.raises(TypeError, match="DataFrame"):
        pdcat.catassoc(frame.to_numpy())
