"""Test whether the levels of a feature differ in their mean.

The F test fails when a few rows hold most of the variance, or when levels differ in their spread.
Here each level's variance is the larger of the pooled one and its own sandwich estimate (Angrist
and Pischke 2009, section 8.1), so that one huge value is no evidence.
"""

from __future__ import annotations

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats.criteria import scatter
from pdcat._stats.permutation import upper_tail
from pdcat._stats.tables import Tables, ratio


def anova_p(tables: Tables, freedom: float) -> Array:
    """The smaller p-value of two tests, one for large levels and one for small: (tables,).

    They need no correction, since they agree where neither is conservative. Both rest on each
    level's total residual R about the overall mean, and on its variances: sandwich and pooled.
    """
    x, (levels, overall) = tables.x, tables.in_two_columns()
    totals, squares = levels.mass[1] - x.mass * overall[1], levels.squares.sum(axis=0)
    sandwich = scatter(overall, levels) / 2
    pooled = squares * ratio(x.sum_lines(sandwich), x.sum_lines(squares))[x.table]
    larger = np.maximum(sandwich, pooled)

    # Cochran's (1954) Q = Σ (mean - m)² / variance, where m is the precision-weighted mean.
    means, precision = totals / x.mass, ratio(x.mass**2, larger)
    centre = ratio(x.sum_lines(precision * means), x.sum_lines(precision))
    statistic = x.sum_lines(precision * (means - centre[x.table]) ** 2)
    of_large = _chi_square_p(statistic - (x.lines - 1), x.lines - 1.0, x.lines - 1.0, freedom)

    # Σ (R² - sandwich) / pooled adds up products of the residuals of two rows of a level, so its
    # mean is 0 however they are distributed (Akritas and Papadatos 2004). It is read as
    # Σ λ (χ²₁ - 1), with λ² = (1 - 1 / rows) (larger / pooled)², after Satterthwaite.
    weights = np.sqrt(1 - 1 / levels.rows.sum(axis=0)) * ratio(larger, pooled)
    excess = x.sum_lines(ratio(totals**2 - sandwich, pooled))
    of_small = _chi_square_p(excess, x.sum_lines(weights), x.sum_lines(weights**2), freedom)
    return np.where(x.sum_lines(pooled) > 0, np.minimum(of_large, of_small), np.nan)


def _chi_square_p(excess: Array, total: Array, squares: Array, freedom: float) -> Array:
    """The chance that Σ λ (χ²₁ - 1) exceeds a value, given Σ λ and Σ λ²."""
    return upper_tail(excess, 2 * squares, ratio(np.sqrt(8 * squares), total, 1), freedom)
