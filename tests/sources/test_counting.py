"""The counting kernel and the dealing of folds, against slow and obvious loops."""

import numpy as np
import pytest
from scipy.stats import binom

from pdcat._effects import derivatives
from pdcat._sources import bundles, folds, kernel
from pdcat._sources.folds import RowRange
from pdcat._sources.kernel import CodedRows
from pdcat._sources.source import Context, Folds, Weights

SIZES = np.array([2, 3, 1, 7, 2, 40, 256, 300, 5, 128, 2, 120])


@pytest.mark.parametrize("cells", [2**22, 1], ids=["at once", "in batches"])
@pytest.mark.parametrize("survey", [False, True])
@pytest.mark.parametrize("features", [range(12), [8, 7, 0, 0, 5]], ids=str)
def test_all_pairs_equal_one_table_at_a_time(features, survey, cells, monkeypatch):
    monkeypatch.setattr(kernel, "LEAST_PAIR_ROWS", 0)
    monkeypatch.setattr(bundles, "PAIR_CELLS", cells)
    monkeypatch.setattr(bundles, "BLOCK", 2**14 // 2)
    rng, rows = np.random.default_rng(0), 40_000
    columns = {v: rng.integers(0, size, rows).astype(np.int16) for v, size in enumerate(SIZES)}
    weights = Weights(rng.random(rows), True) if survey else Weights()
    contexts = [Context(target) for target in [3, 0, 6, 7, 2, 9, 5, 3, 11, 1]]
    counted = CodedRows(rows, columns, SIZES, weights).count(np.array(features), contexts, None)
    for context, found in zip(contexts, counted, strict=True):
        for place, feature in enumerate(features):
            own = found.where(found.table == place)
            for name, amounts in weights.terms().items():
                table, expected = np.zeros((2, SIZES[feature], SIZES[context.target]))
                table[own.row, own.column] = own.tally[name]
                cell = columns[feature], columns[context.target]
                np.add.at(expected, cell, 1.0 if amounts is None else amounts)
                assert np.allclose(table, expected)


def test_folds_are_even_and_ignore_the_partitions(monkeypatch):
    monkeypatch.setattr(folds, "SHUFFLED_ROWS", 100)
    whole = RowRange(0, 350, 350).deal(Folds(5, seed=1))
    assert np.bincount(whole).tolist() == [70] * 5
    assert (whole[:100] != whole[100:200]).any()
    parts = [
        RowRange(*ends, 350) for ends in [(0, 0), (0, 100), (100, 130), (130, 350), (350, 350)]
    ]
    assert np.array_equal(np.concatenate([part.deal(Folds(5, seed=1)) for part in parts]), whole)


@pytest.mark.parametrize("frequency", [1, 7, 256, 257, 10**9])
def test_a_frequency_is_shared_out_as_its_rows_would_be(frequency):
    rows = 20_000
    row, fold, pieces = RowRange(0, rows, rows).share_out(
        np.full(rows, float(frequency)), Folds(4, 0)
    )
    table = np.zeros((rows, 4))
    table[row, fold] = pieces
    assert (table.sum(axis=1) == frequency).all()
    expected = binom(frequency, 1 / 4)
    assert table.mean(axis=0) == pytest.approx(expected.mean(), abs=0.03 * expected.std())
    assert table.std(axis=0) == pytest.approx(expected.std(), rel=0.03)


@pytest.mark.parametrize("rows", [5, 500], ids=["sparse", "dense"])
def test_cross_tables_equal_the_product_of_the_dummies(rows):
    rng = np.random.default_rng(0)
    # No row has term 3, the first of its variable, or the last term.
    columns = rng.integers([0, 1, 4, 9], [1, 3, 9, 12], (rows, 4), np.int32)
    weights, dummies = rng.random(rows), np.eye(13)[columns].sum(axis=1)
    for sets in (1, 2):
        found = derivatives._cross_tables(columns, 13, np.tile(weights, (sets, 1)))
        np.testing.assert_allclose(found[-1], dummies.T @ np.diag(weights) @ dummies)
