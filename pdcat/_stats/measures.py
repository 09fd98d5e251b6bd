"""The measures. Each gives one value for every table of a batch, (tables,); phi gives a matrix.

X is the feature and Y the target. p(x, y) is a cell's share of its table.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats.tables import Margin, Tables, largest_by, ratio

Measure: TypeAlias = Callable[[Tables], Array]
MOST_PHI_LEVELS = 10_000
DIRECT_CLASSES, DIRECT_TERMS = 32, 10**8  # up to either, distances are summed term by term


def tau(tables: Tables) -> Array:
    """Goodman and Kruskal's (1954) tau: (omega - Σ p(y)²) / (1 - Σ p(y)²)."""
    chance = _concentration(tables.y)
    return _bounded(tables, _hit_rate(tables, tables.x) - chance, 1 - chance)


def lam(tables: Tables) -> Array:
    """Goodman and Kruskal's (1954) lambda: (Σₓ maxᵧ p(x, y) - max p(y)) / (1 - max p(y))."""
    chance = largest_by(tables.y.table, tables.y.mass, tables.count)
    hits = tables.x.sum_lines(tables.x.max_cells(tables.cells.mass))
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
    return _where_counted(tables, information * ((x.lines > 1) & (y.lines > 1)))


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
    contingency, rows, columns = mean_square_contingency(tables), tables.x.lines, tables.y.lines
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
    has_empty_cells = x.lines * y.lines > tables.filled
    return observed_cells + has_empty_cells * np.maximum(1 - tables.sum_cells(expected), 0)


def margin_entropy(margin: Margin) -> Array:
    """The entropy of the levels, or of the classes, in bits."""
    return np.abs(margin.sum_lines(margin.share * np.log2(margin.share)))


def _concentration(margin: Margin) -> Array:
    return margin.sum_lines(margin.share**2)


def _hit_rate(tables: Tables, known: Margin) -> Array:
    """Σ p(x, y)² / p(known): how often proportional prediction of the other variable is right."""
    return tables.sum_cells(tables.share**2 / known.share[known.of_cell])


def _bounded(tables: Tables, numerator: Array, denominator: Array) -> Array:
    """A ratio from 0 to 1: NaN for a constant target, and otherwise 0 for a constant feature."""
    share = np.clip(ratio(numerator, denominator), 0, 1) * (tables.x.lines > 1)
    return np.where(tables.y.lines > 1, share, np.nan)


def _where_counted(tables: Tables, values: Array) -> Array:
    """NaN for a table with no rows."""
    return np.where(tables.x.lines > 0, values, np.nan)


ASSOCIATIONS: dict[str, Measure] = {
    "tau": tau,
    "lam": lam,
    "uc": uc,
    "theils_u": theils_u,
    "mutual_info": mutual_info,
    "cramers_v": cramers_v,
}
TRADE_OFF = ("tau", "lam", "gini_reliability")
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
