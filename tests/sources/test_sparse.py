import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pdcat
from tests.tools import peak_megabytes

rng = np.random.default_rng(0)
Y = rng.choice(list("pqr"), 600, p=[0.6, 0.3, 0.1])
COUNTS = rng.poisson(rng.beta(1, 4, (3, 12))[pd.factorize(Y)[0]])
COUNTS[:, 0], COUNTS[:, 10], COUNTS[:, 11] = COUNTS[:, 0] > 0, 0, 2  # a label, never and always
WORDS = [f"w{i}" for i in range(12)]
DENSE = pd.DataFrame(COUNTS > 0, columns=WORDS)
CALLS = {
    "summary": lambda reader: reader.summary(target=Y),
    "pairs": lambda reader: reader.theils_u(),
    "entropy": lambda reader: reader.entropy().to_frame(),
    "some": lambda reader: reader.tau(["w3", "w1"], target=Y).to_frame(),
    "joint": lambda reader: reader.phi(pdcat.joint("w0", "w1"), target=Y),
    "own column": lambda reader: reader.uc(target="w0").to_frame(),
    "labels": lambda reader: reader.label_scores(target=Y),
    "cmim": lambda reader: reader.rank(target=Y, by="cmim", top=5).to_frame(),
    "select": lambda reader: reader.forward_select(target=Y).steps,
}


def wide(rows=3000, columns=100_000):
    """Words of Zipf frequencies, of which the last two tell the label."""
    row, word = np.arange(rows).repeat(40), rng.zipf(1.1, rows * 40) % (columns - 2)
    noise = sparse.coo_array((np.ones(len(row)), (row, word)), (rows, columns - 2))
    telling = rng.random((rows, 2)) < 0.1
    return sparse.hstack([noise, sparse.coo_array(telling)]).tocsr(), telling.any(axis=1)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("option", [None, "weights", "counts"])
def test_sparse_data_gives_the_dense_result(call, option):
    options = {option: np.arange(600) % 4} if option else {}
    matrix = sparse.csr_array(COUNTS)
    columns = pd.DataFrame.sparse.from_spmatrix(matrix, columns=WORDS)
    mixed = columns.assign(w1=DENSE["w1"], w4=DENSE["w4"])
    expected = call(DENSE.catassoc(**options))
    for data, names in ((matrix, WORDS), (columns, None), (mixed, None)):
        pd.testing.assert_frame_equal(
            call(pdcat.catassoc(data, columns=names, **options)), expected
        )


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr"])
def test_every_format(layout, kind):
    matrix = getattr(sparse, f"{layout}_{kind}")(COUNTS)
    found = pdcat.catassoc(matrix, columns=WORDS).uc(target=Y)
    pd.testing.assert_series_equal(found, DENSE.catassoc.uc(target=Y))


@pytest.mark.parametrize(
    "data", [[1, 1, 1, 1, 1, 1], [1, 2, 1, 0, 1, 1], [1, 1, -1, 1, -3, 1], [True] * 6]
)
def test_stored_zeros_and_duplicates(data):
    matrix = sparse.csr_array((np.array(data), [1, 0, 1, 0, 1, 0], [0, 3, 4, 4, 6]), (4, 2))
    y, before = np.array(list("ppqq")), (matrix.data.copy(), matrix.indices.copy())
    found = pdcat.catassoc(matrix).summary(target=y)
    np.testing.assert_equal((matrix.data, matrix.indices), before)
    expected = pd.DataFrame(matrix.toarray() != 0).catassoc.summary(target=y)
    pd.testing.assert_frame_equal(found, expected)


def test_targets_with_gaps_an_index_or_several_labels():
    reader = pdcat.catassoc(sparse.csr_array(COUNTS), columns=WORDS)
    y = pd.Series(Y, index=np.arange(600)[::-1]).mask(np.arange(600) % 5 == 0)
    pd.testing.assert_series_equal(
        reader.rank(target=y), DENSE.set_axis(y.index).catassoc.rank(target=y)
    )
    found = reader.rank(target=sparse.csr_array(pd.get_dummies(Y)))
    pd.testing.assert_series_equal(found, reader.rank(target=Y, aggregate="mean"))


@pytest.mark.parametrize(("values", "bits"), [([1.0, 2.0, np.nan, np.nan], 1), ([1, 2, 3, 4], 0)])
def test_sparse_columns_that_may_hold_values_warn(values, bits):
    df = pd.DataFrame({"x": pd.arrays.SparseArray(values)})
    with pytest.warns(pdcat.DataWarning, match="present or absent.*'x'"):
        assert df.catassoc.entropy("x") == bits


def test_sparse_text_is_read_as_values():
    df = pd.DataFrame({"x": pd.arrays.SparseArray(["a", "b", None, None], fill_value=np.nan)})
    assert df.catassoc.entropy("x") == 1.5


def test_wide_data_is_never_made_dense():
    matrix, y = wide()
    reader, found = pdcat.catassoc(matrix), []
    for work in (
        lambda: reader.rank(target=y, by="mutual_info", top=2).index,
        lambda: reader.rank(target=y, by="cmim", top=20).index[:2],
        lambda: reader.forward_select(target=y, progress=False).selected,
    ):
        assert peak_megabytes(lambda work=work: found.append(work())) < 150  # dense bytes: 300 MB
    assert [set(picks) for picks in found] == [{99_998, 99_999}] * 3
    with pytest.raises(ValueError, match="top="):
        reader.rank(target=y, by="cmim")


def test_a_selection_applies_to_matrices(tmp_path):
    matrix = sparse.csc_array(COUNTS)
    pdcat.catassoc(matrix, columns=WORDS).forward_select(target=Y).save(tmp_path / "s.json")
    selection = pdcat.load(tmp_path / "s.json")
    expected = DENSE.catassoc.forward_select(target=Y).predict_proba(DENSE)
    for data in (matrix, DENSE, pd.DataFrame(COUNTS, columns=WORDS)):
        pd.testing.assert_frame_equal(selection.predict_proba(data), expected)
    with pytest.raises(ValueError, match="same vocabulary"):
        selection.predict(matrix[:, :5])


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda m: pdcat.catassoc(m, columns=["a"]), "1 names for 12 columns"),
        (lambda m: pdcat.catassoc(m, columns=["a"] * 12), "labelled 'a'"),
        (lambda m: pdcat.catassoc(m, columns=WORDS).tau("w00", target=Y), "Did you mean"),
        (lambda m: pdcat.catassoc(m).tau(target=Y[:5]), "5 values for 600 rows"),
        (lambda m: pdcat.catassoc(m).tau(target=Y.tolist()), "np.array"),
        (lambda m: pdcat.catassoc(m * np.nan).tau(target=Y), "NaN"),
        (lambda m: pdcat.catassoc(m).merge(0, target=Y, groups=1), "DataFrame"),
    ],
)
def test_bad_matrices_are_refused(call, problem):
    with pytest.raises((ValueError, KeyError, TypeError), match=problem):
        call(sparse.csr_array(COUNTS))
