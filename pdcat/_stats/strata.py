"""Judge features within the levels of other columns, here called strata.

A row's residual is its class, as a unit vector, less the shares of its stratum. A cell is one
level in one stratum. Summed over a cell, residuals show any association. Summed over all the cells
of a level, they show one that holds across the strata, as in Mantel and Haenszel (1959), however
few rows each stratum has.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdcat._levels.codes import Array, combine
from pdcat._stats.criteria import beyond, held_out_score
from pdcat._stats.families import Family
from pdcat._stats.independence import upper_tail
from pdcat._stats.shrinkage import leave_one_out_gains
from pdcat._stats.tables import Tables, ratio


@dataclass(frozen=True, eq=False)
class Stratified:
    """A table for each stratum of each feature, one feature after another.

    Its cells are the lines of `tables.x`. Every public result is (features,).
    """

    tables: Tables
    strata: int

    def share_of_chance(self) -> Array:
        """The squared error that the cells would save by chance, over that which they do save."""
        x = self.tables.x
        saved = self._by_feature(x.table, self._excess / x.mass)
        rounding = 1e-12 * self._by_feature(x.table, self._scatter)
        return ratio(
            self._by_feature(x.table, self._variances[0] / x.mass), saved * (saved > rounding)
        )

    def tau_held_out(self, family: Family) -> Array:
        """The share of the strata's loss that is saved, by leave-one-out: by cell, or by level."""
        x, cells = self.tables.x, self.tables.cells
        (feature, level), squares = self._levels, x.sum_cells(cells.squares)
        size, squares, scatter = (np.bincount(level, v) for v in (x.mass, squares, self._scatter))
        by_level = leave_one_out_gains(
            size, squares, self._level_excess, scatter, feature, self._features
        )
        saved = np.maximum(family.held_out_saving(self.tables, self.strata), by_level.max(axis=0))
        left = self._by_feature(np.arange(self.tables.count), family.null_deviance(self.tables))
        return held_out_score(saved, left)

    def p_value(self, freedom: float) -> Array:
        """The test of conditional independence: by cell and by level, with Bonferroni's bound."""
        x = self.tables.x
        by_cell = self._test(x.table // self.strata, np.arange(len(x.mass)), self._excess, freedom)
        by_level = self._test(*self._levels, self._level_excess, freedom)
        return np.minimum(2 * np.minimum(by_cell, by_level), 1)

    def _test(self, feature: Array, part: Array, excess: Array, freedom: float) -> Array:
        """The chance of so large a Σ |R|² / Var(R), over the parts into which the cells fall.

        R is a part's summed residuals, and its variance is the larger of the pooled one and the
        sandwich estimate. The sum is taken as a scaled χ² (Satterthwaite 1946), whose variance is
        2 Σ C² / d, for the parts' correlations C and the residuals' effective dimension d.
        """
        from scipy import sparse

        x = self.tables.x
        variance = np.maximum(*(np.bincount(part, each) for each in self._variances))
        # Two parts are correlated through the strata that they share: C = -B Bᵀ off the diagonal.
        loadings = x.share * np.sqrt(ratio(self._stratum_variance[x.table], variance[part]))
        b = sparse.csr_array((loadings, (part, x.table)), (len(variance), self.tables.count))
        gram, owner = b.T @ b, np.arange(self.tables.count) // self.strata
        if (np.diff(b.indptr) ** 2).sum() > (
            x.observed**2
        ).sum():  # B Bᵀ is cheaper, and has its norm
            gram, owner = b @ b.T, feature
        squares = np.bincount(owner, gram.multiply(gram).sum(axis=1), self._features)
        squares -= np.bincount(feature, np.bincount(part, loadings**2) ** 2, self._features)
        parts = np.bincount(feature, variance > 0, self._features)
        spread = 2 * (parts + squares) * self._inverse_dimension
        statistic = np.bincount(feature, ratio(excess, variance), self._features)
        p = upper_tail(statistic - parts, spread, ratio(2 * np.sqrt(spread), parts, 1), freedom)
        return np.where(parts > 0, p, np.nan)

    @property
    def _features(self) -> int:
        return self.tables.count // self.strata

    def _by_feature(self, table: Array, values: Array) -> Array:
        return np.bincount(table // self.strata, values, self._features)

    @cached_property
    def _levels(self) -> tuple[Array, Array]:
        """The feature of each level, and the level of each cell."""
        levels, numbers = combine([self.tables.x.table // self.strata, self.tables.x.code])
        return levels[:, 0], numbers

    @cached_property
    def _excess(self) -> Array:
        """|R|² of each cell."""
        x, y, mass = self.tables.x, self.tables.y, self.tables.cells.mass
        products = x.sum_cells(mass * (2 * x.mass[x.of_cell] * y.share[y.of_cell] - mass))
        return beyond(x.mass**2 * y.sum_by_table(y.share**2)[x.table], products[None])

    @cached_property
    def _level_excess(self) -> Array:
        """|R|² of each level."""
        from scipy import sparse

        x, y, cells, (feature, level) = (
            self.tables.x,
            self.tables.y,
            self.tables.cells,
            self._levels,
        )
        count, classes = self.tables.count, int(y.code.max(initial=0)) + 1
        observed = cells.mass, (level[x.of_cell], cells.column)
        masses = sparse.csr_array((x.mass, (level, x.table)), (len(feature), count))
        shares = sparse.csr_array((y.share, (y.table, y.code)), (count, classes))
        residuals = sparse.csr_array(observed, (len(feature), classes)) - masses @ shares
        return np.asarray(residuals.multiply(residuals).sum(axis=1)).ravel()

    @cached_property
    def _scatter(self) -> Array:
        """Σ w² |residual|² of each cell."""
        x, y, cells = self.tables.x, self.tables.y, self.tables.cells
        loss = 1 - 2 * y.share[y.of_cell] + y.sum_by_table(y.share**2)[cells.table]
        saturated = x.sum_cells(cells.tally["scatter_saturated"])
        return beyond(x.sum_cells(cells.tally["scatter_mass"] * loss), saturated[None])

    @cached_property
    def _stratum_variance(self) -> Array:
        """The same of each stratum, over 1 - leverage, since its shares were estimated."""
        x, cells = self.tables.x, self.tables.cells
        free = 1 - ratio(self.tables.sum_cells(cells.tally["scatter_mass"]), x.total**2)
        return ratio(x.sum_by_table(self._scatter), np.maximum(free, 0.5))

    @cached_property
    def _variances(self) -> list[Array]:
        """Var(R) of each cell: pooled within its stratum, and by its own rows.

        With a the cell's share of the stratum's weight and v that of its variance V, it is
        V (v (1 - 2a) + a²).
        """
        x, variances = self.tables.x, []
        for own in (x.sum_cells(self.tables.cells.squares), self._scatter):
            part = ratio(own, x.sum_by_table(own)[x.table])
            relative = (part * (1 - 2 * x.share) + x.share**2) * (x.observed > 1)[x.table]
            variances.append(self._stratum_variance[x.table] * relative)
        return variances

    @cached_property
    def _inverse_dimension(self) -> Array:
        """tr(Σ²) / tr(Σ)², for Σ = diag(q) - q qᵀ, on average over the strata."""
        y, each = self.tables.y, np.arange(self.tables.count)
        second, third = y.sum_by_table(y.share**2), y.sum_by_table(y.share**3)
        own = np.where(y.observed > 2, ratio(second - 2 * third + second**2, (1 - second) ** 2), 1)
        weights = self._stratum_variance
        return ratio(self._by_feature(each, weights * own), self._by_feature(each, weights))
