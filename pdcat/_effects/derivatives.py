"""The sums over rows that an additive model needs: its derivatives, and its loss.

A row's score is η = X β. X has a column of ones, and a 0/1 column for each level of each variable.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pdcat._levels.codes import Array
from pdcat._sources.source import Block, Sums
from pdcat._stats.families import Family

Sparse: TypeAlias = Any  # a SciPy sparse array


def indicators(columns: Array, width: int, weights: Array | None = None) -> Sparse:
    """A sparse matrix that has 1, or the row's weight, in these (rows, k) columns of each row."""
    from scipy import sparse

    rows, k = columns.shape
    values = np.ones(columns.size) if weights is None else weights.repeat(k)
    starts = np.arange(rows + 1, dtype=np.int32) * k
    return sparse.csr_array((values, columns.ravel(), starts), shape=(rows, width))


@dataclass(frozen=True, eq=False)
class Terms:
    """The columns of X: the intercept, and then the levels of one variable after another."""

    variables: Sequence[int]
    lookups: Sequence[Array]  # for each variable, the level of every code

    @cached_property
    def spans(self) -> list[slice]:
        """The columns of each variable."""
        ends = np.cumsum([1, *(lookup.max() + 1 for lookup in self.lookups)]).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    def __len__(self) -> int:
        return self.spans[-1].stop if self.spans else 1

    def take(self, positions: Sequence[int]) -> tuple[Terms, Array]:
        """The terms of some of the variables, and where those columns are among these."""
        terms = Terms([self.variables[i] for i in positions], [self.lookups[i] for i in positions])
        return terms, np.r_[(0, *(self.spans[i] for i in positions))]

    def grouped(self, groups: Sequence[Array]) -> tuple[Terms, Sparse]:
        """The terms of some groups of each variable's levels, and the matrix T that gives X T."""
        terms = Terms(self.variables, [g[own] for g, own in zip(groups, self.lookups, strict=True)])
        columns = [own + span.start for own, span in zip(groups, terms.spans, strict=True)]
        return terms, indicators(np.concatenate([[0], *columns])[:, None], len(terms))

    def centred(self, effects: Array, weights: Array) -> Array:
        """The same scores, with each variable's weighted mean moved into the intercept.

        `effects` is (terms, ...), and `weights` is (terms,).
        """
        effects = effects.copy()
        for span in self.spans:
            centre = weights[span] @ effects[span] / weights[span].sum()
            effects[span] -= centre
            effects[0] += centre
        return effects


class Rows(NamedTuple):
    """A `Block` in the model's terms."""

    columns: Array  # (rows, 1 + variables): where X has its ones
    response: Array  # y: whether the row is an event, or its scaled amount or rate
    mass: Array
    squares: Array
    unit: Array | None


@dataclass(frozen=True, eq=False)
class AtEffects(ABC):
    """Something to add up over the rows, given the effects β."""

    terms: Terms
    family: Family
    target: int
    event: int  # its code, if the target has classes
    effects: Array

    by_unit = False

    @property
    def variables(self) -> Sequence[int]:
        """Those of the terms."""
        return self.terms.variables

    def sums(self, rows: Block, fold: int) -> Sums:
        """What some rows of one fold add."""
        terms = self.terms
        columns = np.zeros((len(rows.mass), 1 + len(rows.codes)), np.int32)
        for position, span in enumerate(terms.spans):
            columns[:, 1 + position] = (terms.lookups[position] + span.start)[rows.codes[position]]
        response = 1.0 * (rows.target == self.event) if self.family.has_classes else rows.target
        return self._sums(Rows(columns, response, rows.mass, rows.squares, rows.unit), fold)

    @abstractmethod
    def _sums(self, rows: Rows, fold: int) -> Sums: ...


@dataclass(frozen=True, eq=False)
class Derivatives(AtEffects):
    """The derivatives of the log-likelihood in β, which is (terms,).

    They are the `gradient` Xᵀ w (y - μ), the sparse `hessian` Xᵀ diag(w dμ/dη) X, which holds the
    cross-tables of all pairs of variables, and `noise`, the variance of each term's gradient.
    """

    leverage: float = 0  # of an average row

    def _sums(self, rows: Rows, fold: int) -> Sums:
        link, width = self.family.link, len(self.terms)
        design = indicators(rows.columns, width)
        means = link.mean(design @ self.effects)
        residuals, weights = rows.response - means, rows.mass * link.slope(means)
        noise = rows.squares * self.family.row_variance(rows.response, means, self.leverage)
        return {
            "gradient": design.T @ (rows.mass * residuals),
            "noise": design.T @ noise,
            "hessian": _cross_tables(rows.columns, width, weights),
        } | self._further(rows, residuals, weights)

    def _further(self, rows: Rows, residuals: Array, weights: Array) -> Sums:
        return {}


@dataclass(frozen=True, eq=False)
class Sandwich(Derivatives):
    """The same, and what a design-based variance needs of the rows' gradients s = w (y - μ) x.

    That is `products`, Σ s sᵀ, and `units`, the sparse (units, terms) sums of s, if there are any.
    `unit_weights` are those of w dμ/dη x.
    """

    units: int = 0

    by_unit = True

    def _further(self, rows: Rows, residuals: Array, weights: Array) -> Sums:
        width = len(self.terms)
        sums = {"products": _cross_tables(rows.columns, width, rows.squares * residuals**2)}
        if rows.unit is not None:
            members = indicators(rows.unit[:, None], self.units).T.tocsr()
            for name, values in {"units": rows.mass * residuals, "unit_weights": weights}.items():
                sums[name] = members @ indicators(rows.columns, width, values)
        return sums


@dataclass(frozen=True, eq=False)
class Total(AtEffects):
    """The derivatives in the intercept alone: `residual`, Σ w (y - μ), and `slope`, Σ w dμ/dη."""

    def _sums(self, rows: Rows, fold: int) -> Sums:
        link = self.family.link
        means = link.mean(self.effects[rows.columns].sum(axis=1))
        return {
            "residual": rows.mass @ (rows.response - means),
            "slope": rows.mass @ link.slope(means),
        }


@dataclass(frozen=True, eq=False)
class Losses(AtEffects):
    """How several models predict each fold's rows. `effects` is (folds, terms, models).

    The sums are `loss`, less that of an exact prediction, and `predicted`, Σ w μ: both (models,).
    """

    def _sums(self, rows: Rows, fold: int) -> Sums:
        scores = indicators(rows.columns, len(self.terms)) @ self.effects[fold]
        means = self.family.link.mean(scores)
        losses = self.family.row_deviance(rows.response[:, None], means)
        return {"loss": rows.mass @ losses, "predicted": rows.mass @ means}


def _cross_tables(columns: Array, width: int, weights: Array) -> Sparse:
    """Xᵀ diag(weights) X. Where it is small enough to be dense, counting each pair is faster."""
    from scipy import sparse

    if width**2 > columns.size:
        return indicators(columns, width).T.tocsr() @ indicators(columns, width, weights)
    firsts = columns.min(axis=0)
    levels = np.ascontiguousarray((columns - firsts).T, np.intp)
    sizes, upper = levels.max(axis=1) + 1, np.zeros((width, width))
    spans = list(map(slice, firsts, firsts + sizes))
    for i, j in combinations_with_replacement(range(len(levels)), 2):
        table = np.bincount(levels[i] * sizes[j] + levels[j], weights, sizes[i] * sizes[j])
        upper[spans[i], spans[j]] = table.reshape(sizes[i], sizes[j])
    return sparse.csr_array(upper + np.triu(upper, 1).T)
