"""How much information two columns share, beyond what they would share by chance."""

from __future__ import annotations

from functools import cache

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats.measures import margin_entropy, mutual_info
from pdcat._stats.tables import Margin, Tables, ratio

TABULATED_MEAN = 50  # past this, the first term of a series serves


def similarity(tables: Tables) -> Array:
    """The adjusted mutual information (Vinh, Epps and Bailey 2010), cut off at 0: (tables,).

    It is (I - E[I]) / ((H(X) + H(Y)) / 2 - E[I]), so that chance gives 0 and equal columns give 1.
    """
    expected = _expected_information(tables)
    most = (margin_entropy(tables.x) + margin_entropy(tables.y)) / 2 - expected
    # Between two identifiers chance explains everything, and only rounding is left.
    varies = (tables.x.lines > 1) & (tables.y.lines > 1) & (most > 1e-9)
    return np.clip(ratio(np.nan_to_num(mutual_info(tables)) - expected, most * varies), 0, 1)


def _expected_information(tables: Tables) -> Array:
    """E[I], the mean of I(X;Y) in bits over the permutations of one column: (tables,).

    A row shares its cell with a hypergeometric number H of others, and adds log(1 + H) less the
    logarithm of the cell's expected count. The mean of log(1 + H) is taken from a Poisson count
    with H's mean, scaled to H's variance. That is exact for levels of one row and for large cells.
    """
    rows = ratio(tables.x.total**2, tables.sum_cells(tables.cells.squares))
    x_table, x_size, x_share = _by_size(tables.x, rows)
    y_table, y_size, y_share = _by_size(tables.y, rows)
    # Every size of level meets every size of class in its table.
    first = y_table.searchsorted(x_table)
    partners = y_table.searchsorted(x_table, "right") - first
    i = np.arange(len(x_table)).repeat(partners)
    j = np.arange(len(i)) + (first - (partners.cumsum() - partners)).repeat(partners)
    a, b, n = x_size[i], y_size[j], rows[x_table[i]]
    mean = ratio((a - 1) * (b - 1), n - 1)
    dispersion = np.clip(ratio((n - a) * (n - b), (n - 1) * (n - 2)), 0, 1)
    nats = np.log1p(mean) - dispersion * _jensen_gap(mean) - np.log(a * b / n)
    return np.bincount(x_table[i], x_share[i] * y_share[j] * nats, tables.count) / np.log(2)


def _by_size(margin: Margin, rows: Array) -> tuple[Array, Array, Array]:
    """Group the levels, or the classes, by size: the table, size and total share of each group."""
    size = np.maximum(margin.share * rows[margin.table], 1)
    width = int(size.max(initial=0)) + 2
    keys, kind = np.unique(margin.table * width + np.rint(size).astype(int), return_inverse=True)
    share = np.bincount(kind, margin.share)
    return keys // width, np.bincount(kind, margin.share * size) / share, share


def _jensen_gap(mean: Array) -> Array:
    """log(1 + E[N]) - E[log(1 + N)], for a Poisson count N with this mean."""
    means, gaps = _tabulated_gaps()
    return np.where(
        mean > TABULATED_MEAN, mean / (2 * (1 + mean) ** 2), np.interp(mean, means, gaps)
    )


@cache
def _tabulated_gaps() -> tuple[Array, Array]:
    from scipy.special import gammaln, xlogy

    means = np.linspace(0, np.sqrt(TABULATED_MEAN), 500) ** 2
    counts = np.arange(3 * TABULATED_MEAN)[:, None]
    pmf = np.exp(xlogy(counts, means) - means - gammaln(counts + 1))
    return means, np.log1p(means) - (pmf * np.log1p(counts)).sum(axis=0)
