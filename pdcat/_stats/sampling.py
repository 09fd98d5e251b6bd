"""How the rows were sampled: the clusters and the strata."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pdcat._errors import listing
from pdcat._levels.codes import Array, code_type

if TYPE_CHECKING:
    from scipy.sparse import csr_array


MOST_LEVERAGE = 0.9  # a level that is one cluster has 1, and no residual to scale


@dataclass(frozen=True, eq=False)
class Design:
    """How the rows were sampled. A unit is a cluster, or with strata alone a stratum."""

    unit: int  # the number of the variable that holds each row's unit
    clustered: bool
    stratum: Array  # of each unit
    per_stratum: Array  # clusters, or with strata alone rows, in the whole frame
    names: pd.Index  # of the strata; one unnamed stratum, None, if there are none
    used: Array  # whether each unit has a row that the call counts
    _folds: dict[tuple[int, int], Array] = field(default_factory=dict, init=False, repr=False)

    @property
    def freedom(self) -> float:
        """The design degrees of freedom: clusters less strata."""
        return float((self.per_stratum - 1).sum())

    @property
    def has_spread(self) -> bool:
        """Whether every stratum has the two clusters, or rows, that a variance takes."""
        return bool((self.per_stratum > 1).all())

    @cached_property
    def bessel(self) -> Array:
        """Bessel's correction n / (n - 1) of each stratum, which needs two clusters or more."""
        if (lonely := self.per_stratum < 2).any():
            unit = "cluster" if self.clustered else "row"
            if self.names.tolist() == [None]:
                raise ValueError(
                    "clusters= gives one cluster, which shows no spread. Name a finer unit."
                )
            raise ValueError(
                f"A stratum with one {unit} shows no spread: {listing(self.names[lonely])}. Join "
                "each such stratum to a like one, or leave strata= out."
            )
        return self.per_stratum / (self.per_stratum - 1)

    def covariance(
        self,
        products: Callable[[Array, Array], Array],
        row_products: Callable[[Array], Array] | None = None,
    ) -> Array:
        """Σ n / (n - 1) Σ (s - s̄)(s - s̄)ᵀ, over the strata and the scores s of their n clusters.

        That is Σ n / (n - 1) (Σ s sᵀ - t tᵀ / n), with t a stratum's total. The caller holds the
        scores, and may form only the part of s sᵀ that it needs, such as the diagonal.

        `products(group, factor)` is Σ factor t tᵀ over the totals t of groups of units, where
        `group` is (units,) and `factor` (groups,). With strata alone every row is a cluster, and
        `row_products(factor)` must give Σ factor s sᵀ over the rows, for a `factor` of each unit.
        """
        factor = self.bessel[self.stratum]
        if self.clustered:
            uncentred = products(np.arange(len(self.stratum)), factor)
        else:
            assert row_products is not None
            uncentred = row_products(factor)
        return uncentred - products(self.stratum, self.bessel / self.per_stratum)

    def deal(self, count: int, seed: int) -> Array:
        """Give every cluster a fold, so that each stratum is spread over the folds evenly."""
        if (count, seed) in self._folds:
            return self._folds[count, seed]
        units = np.flatnonzero(self.used)
        if len(units) < count:
            raise ValueError(
                f"{count:,} folds need at least {count:,} clusters, and clusters= gives "
                f"{len(units):,} with rows to count. Ask for fewer folds, or name a finer unit."
            )
        units = np.random.default_rng(seed).permutation(units)
        units = units[np.argsort(self.stratum[units], kind="stable")]
        folds = np.zeros(len(self.used), code_type(count))
        folds[units] = np.arange(len(units)) % count
        self._folds[count, seed] = folds
        return folds


def cross_products(scores: csr_array, group: Array, factor: Array) -> Array:
    """The `products` of `Design.covariance` in full: (units, terms) gives (terms, terms)."""
    from scipy import sparse

    members = np.sqrt(factor)[group], (group, np.arange(len(group)))
    totals = sparse.csr_array(members, shape=(len(factor), len(group))) @ scores
    return np.asarray((totals.T @ totals).toarray())
