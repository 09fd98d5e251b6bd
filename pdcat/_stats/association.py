"""The measures of association: nominal ones, signed ordinal ones, and shared information.

Each gives one value for every table of a batch, (tables,); phi gives a matrix.
X is the feature and Y the target. p(x, y) is a cell's share of its table.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats.tables import Margin, Tables, largest_by, ratio

Measure: TypeAlias = Callable[[Tables], Array]
MOST_PHI_LEVELS = 10_000
DIRECT_CLASSES, DIRECT_TERMS = 32, 10**8  # up to either, distances are summed term by term

TRADE_OFF = ("tau", "lam", "gini_reliability")

ORDINAL = ("gamma", "somers_d", "kendall_tau_b")

TABULATED_MEAN = 50  # past this, the first term of a series serves


def tau(tables: Tables) -> Array:
    """Goodman and Kruskal's (1954) tau: (omega - Σ p(y)²) / (1 - Σ p(y)²)."""
    chance = _concentration(tables.y)
    return _bounded(tables, _hit_rate(tables, tables.x) - chance, 1 - chance)


def lam(tables: Tables) -> Array:
    """Goodman and Kruskal's (1954) lambda: (Σₓ maxᵧ p(x, y) - max p(y)) / (1 - max p(y))."""
    chance = largest_by(tables.y.table, tables.y.mass, tables.count)
    hits = tables.x.sum_by_table(tables.x.max_cells(tables.cells.mass))
    return _bounded(tables, hits - chance, tables.x.total - chance)


def omega(tables: Tables) -> Array:
    """Σ p(x, y)² / p(x): how often a class drawn from those of a row's level is the row's own."""
    return _where_counted(tables, _hit_rate(tables, tables.x))


def gini_reliability(tables: Tables) -> Array:
    """E(Gini(X|Y)) = 1 - Σ p(x, y)² / p(y)."""
    return _where_counted(tables, np.maximum(1 - _hit_rate(tables, tables.y), 0))


def concentration(tables: Tables) -> Array:
    """Σ p(x)², which is Simpson's (1949) index."""
    return _where_counted(tables, _concentration(tables.x))


def entropy(tables: Tables) -> Array:
    """Shannon's (1948) H(X) = -Σ p(x) log₂ p(x)."""
    return _where_counted(tables, margin_entropy(tables.x))


def mutual_info(tables: Tables) -> Array:
    """I(X;Y) = Σ p(x, y) log₂(p(x, y) / (p(x) p(y)))."""
    x, y = tables.x, tables.y
    lift = tables.share / (x.share[x.of_cell] * y.share[y.of_cell])
    information = np.maximum(tables.sum_cells(tables.share * np.log2(lift)), 0)
    return _where_counted(tables, information * ((x.observed > 1) & (y.observed > 1)))


def conditional_entropy(tables: Tables) -> Array:
    """H(Y|X) = -Σ p(x, y) log₂ p(y|x)."""
    given_level = tables.cells.mass / tables.x.mass[tables.x.of_cell]
    return _where_counted(tables, np.abs(tables.sum_cells(tables.share * np.log2(given_level))))


def uc(tables: Tables) -> Array:
    """The uncertainty coefficient of the feature: I(X;Y) / H(X)."""
    return _bounded(tables, mutual_info(tables), margin_entropy(tables.x))


def theils_u(tables: Tables) -> Array:
    """Theil's (1970) uncertainty coefficient of the target: I(X;Y) / H(Y)."""
    return _bounded(tables, mutual_info(tables), margin_entropy(tables.y))


def cramers_v(tables: Tables, corrected: bool = False) -> Array:
    """Cramér's (1946) V = √(φ² / (min(r, c) - 1)), for r levels and c classes.

    Bergsma's (2013) correction takes (r - 1)(c - 1) / (n - 1) from φ², (r - 1)² / (n - 1) from r,
    and likewise from c.
    """
    contingency, rows, columns = (
        mean_square_contingency(tables),
        tables.x.observed,
        tables.y.observed,
    )
    if corrected:
        freedom = tables.x.total - 1
        contingency = contingency - ratio((rows - 1.0) * (columns - 1), freedom)
        rows, columns = (side - ratio((side - 1.0) ** 2, freedom) for side in (rows, columns))
    return np.sqrt(_bounded(tables, contingency, np.minimum(rows, columns) - 1))


def mean_square_contingency(tables: Tables) -> Array:
    """Pearson's φ² = X² / n = Σ (p(x, y) - p(x) p(y))² / (p(x) p(y))."""
    x, y = tables.x, tables.y
    expected = x.share[x.of_cell] * y.share[y.of_cell]
    # Summing squared differences keeps a table of independent variables at exactly zero.
    observed_cells = tables.sum_cells((tables.share - expected) ** 2 / expected)
    has_empty_cells = x.observed * y.observed > tables.filled
    return observed_cells + has_empty_cells * np.maximum(1 - tables.sum_cells(expected), 0)


def margin_entropy(margin: Margin) -> Array:
    """The entropy of the levels, or of the classes, in bits."""
    return np.abs(margin.sum_by_table(margin.share * np.log2(margin.share)))


def _concentration(margin: Margin) -> Array:
    return margin.sum_by_table(margin.share**2)


def _hit_rate(tables: Tables, known: Margin) -> Array:
    """Σ p(x, y)² / p(known): how often proportional prediction of the other variable is right."""
    return tables.sum_cells(tables.share**2 / known.share[known.of_cell])


def _bounded(tables: Tables, numerator: Array, denominator: Array) -> Array:
    """A ratio from 0 to 1: NaN for a constant target, and otherwise 0 for a constant feature."""
    share = np.clip(ratio(numerator, denominator), 0, 1) * (tables.x.observed > 1)
    return np.where(tables.y.observed > 1, share, np.nan)


def _where_counted(tables: Tables, values: Array) -> Array:
    """NaN for a table with no rows."""
    return np.where(tables.x.observed > 0, values, np.nan)


ASSOCIATIONS: dict[str, Measure] = {
    "tau": tau,
    "lam": lam,
    "uc": uc,
    "theils_u": theils_u,
    "mutual_info": mutual_info,
    "cramers_v": cramers_v,
}
MEASURES: dict[str, Measure] = {**ASSOCIATIONS, "gini_reliability": gini_reliability}


def trade_off(tables: Tables, measures: Mapping[str, Measure]) -> dict[str, Array]:
    """The two sides of merging, association and reliability, by those of a family's measures."""
    return {name: measures[name](tables) for name in TRADE_OFF if name in measures}


def check_phi_size(levels: int, subject: str) -> None:
    """Refuse a matrix that would fill the memory."""
    if levels > MOST_PHI_LEVELS:
        raise ValueError(
            f"{subject} has {levels:,} levels, and the phi matrix takes up to "
            f"{MOST_PHI_LEVELS:,}. Use merge() with no threshold, or with groups=: "
            "neither builds the matrix."
        )


def phi_points(counts: Array) -> Array:
    """The points p(y|x) √p(y), between which phi is the squared distance: (levels, classes)."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    return shares * np.sqrt(counts.sum(axis=0) / counts.sum())


def squared_distances(points: Array, others: Array) -> Array:
    """|a - b|² for every pair: (n, classes) and (m, classes) give (n, m)."""
    from scipy.spatial.distance import cdist

    if points.shape[1] <= DIRECT_CLASSES or points.size * len(others) <= DIRECT_TERMS:
        return cdist(points, others, "sqeuclidean")
    # A matrix product is far faster with many classes. Centring keeps its rounding small.
    points, others = points - others[0], others - others[0]
    distances = -2 * points @ others.T
    distances += (points**2).sum(axis=1)[:, None]
    distances += (others**2).sum(axis=1)
    return np.maximum(distances, 0, out=distances)


def phi(counts: Array) -> Array:
    """Φ(s, t) = Σᵧ (p(y|s) - p(y|t))² p(y): (levels, classes) gives (levels, levels)."""
    points = phi_points(counts)
    distances = squared_distances(points, points)
    np.fill_diagonal(distances, 0)
    return distances


@dataclass(frozen=True, eq=False)
class Orderings:
    """The concordance of each cell's rows with all the other rows of its table.

    Each measure is (C - D) / U, the chances that two rows are concordant, discordant and untied.
    U counts pairs that differ on both columns for gamma (Goodman and Kruskal 1954), and on the
    feature for Somers' (1962) d. Kendall's (1945) tau-b takes the geometric mean of the chances of
    differing on each.
    """

    tables: Tables
    on_scale: Array  # (cells,): which have a place in both orders; the others count for nothing

    def estimate(self, measure: str) -> Array:
        """(C - D) / U: (tables,), and NaN where a table has no untied pairs."""
        untied, _ = self._untied(measure)
        return np.clip(ratio(self._pair_share(self._concordance), untied, np.nan), -1, 1)

    def gradient(self, measure: str) -> Array:
        """The derivative by each cell's share, ((C - D)' - measure × U') / U: (cells,)."""
        table = self.tables.cells.table
        untied, untied_gradient = self._untied(measure)
        estimate = np.nan_to_num(self.estimate(measure))
        gradient = ratio(2 * self._concordance - estimate[table] * untied_gradient, untied[table])
        return gradient * self.on_scale

    def _untied(self, measure: str) -> tuple[Array, Array]:
        """U, (tables,), and its derivative by each cell's share, (cells,)."""
        table = self.tables.cells.table
        other_level, other_class = (self._share_outside(m) for m in (self.tables.x, self.tables.y))
        on_x, on_y = self._pair_share(other_level), self._pair_share(other_class)
        if measure == "somers_d":
            return on_x, 2 * other_level
        if measure == "gamma":
            on_both = other_level + other_class - (self._total - self._share)
            return self._pair_share(on_both) * (on_x > 0) * (on_y > 0), 2 * on_both
        mean = np.sqrt(on_x * on_y)
        return mean, ratio(other_level * on_y[table] + other_class * on_x[table], mean[table])

    @cached_property
    def _share(self) -> Array:
        return self.tables.share * self.on_scale

    @cached_property
    def _total(self) -> Array:
        return self.tables.sum_cells(self._share)[self.tables.cells.table]

    def _pair_share(self, partners: Array) -> Array:
        """The share of all pairs of rows, given the share of rows that pair with each cell."""
        return self.tables.sum_cells(self._share * partners)

    def _share_outside(self, margin: Margin) -> Array:
        """The share of rows outside each cell's level, or class: exactly 0 if there are none."""
        own = margin.sum_cells(self._share)
        return (margin.sum_by_table(own)[margin.table] - own)[margin.of_cell]

    @cached_property
    def _concordance(self) -> Array:
        """For each cell, the share of rows that are concordant with it less those discordant."""
        cells = self.tables.cells
        net = np.zeros(len(cells.row))
        # As in a merge sort, two classes are told apart at the highest bit in which they differ.
        for bit in range(int(cells.column.max(initial=0)).bit_length()):
            block = cells.number_within_tables(cells.column >> (bit + 1))[0]
            is_upper = (cells.column >> bit) & 1 == 1
            lower, upper = _below_less_above(block, cells.row, self._share * [~is_upper, is_upper])
            net += np.where(is_upper, lower, -upper)
        return net


def _below_less_above(block: Array, level: Array, shares: Array) -> Array:
    """For each cell, the shares of its block on lower levels, less those on higher ones.

    `block` and `level` are (cells,). `shares` and the result are (2, cells).
    """
    width = int(level.max()) + 1
    keys, key_of = np.unique(block.astype(np.int64) * width + level, return_inverse=True)
    block_of = keys // width
    first, stop = (block_of.searchsorted(block_of, side) for side in ("left", "right"))
    running = np.array([np.append(0, np.bincount(key_of, share).cumsum()) for share in shares])
    below, above = running[:, :-1] - running[:, first], running[:, stop] - running[:, 1:]
    return (below - above)[:, key_of]


def similarity(tables: Tables) -> Array:
    """The adjusted mutual information (Vinh, Epps and Bailey 2010), cut off at 0: (tables,).

    It is (I - E[I]) / ((H(X) + H(Y)) / 2 - E[I]), so that chance gives 0 and equal columns give 1.
    """
    expected = _expected_information(tables)
    most = (margin_entropy(tables.x) + margin_entropy(tables.y)) / 2 - expected
    # Between two identifiers chance explains everything, and only rounding is left.
    varies = (tables.x.observed > 1) & (tables.y.observed > 1) & (most > 1e-9)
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
