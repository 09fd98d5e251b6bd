"""The sums over rows that an additive model needs: its derivatives, and its loss.

A row's score is η = X β. X has a column of ones, and a 0/1 column for each level of each variable.
With many classes a row has a score for each, and so β has an effect for each column and class.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pdcat._levels.codes import Array, blocks
from pdcat._progress import counted
from pdcat._sources.bundles import weighted_pairs
from pdcat._sources.source import Block, Sums
from pdcat._stats.families import Family, LinkFunction

Sparse: TypeAlias = Any  # a SciPy sparse array

MOST_PRODUCTS = 2**23  # rows × pairs of classes that are held at once


def indicators(columns: Array, width: int, weights: Array | None = None) -> Sparse:
    """A sparse matrix that has 1, or the row's weight, in these (rows, k) columns of each row."""
    from scipy import sparse

    rows, k = columns.shape
    values = np.ones(columns.size) if weights is None else weights.repeat(k)
    starts = np.arange(rows + 1, dtype=np.int32) * k
    return sparse.csr_array((values, columns.ravel(), starts), shape=(rows, width))


@dataclass(frozen=True, eq=False)
class Terms:
    """The entries of β: the intercept, and then the levels of one variable after another.

    With several scores, the intercept and each variable are repeated for one score after another.
    """

    variables: Sequence[int]
    lookups: Sequence[Array]  # for each variable, the level of every code
    scores: int = 1

    @cached_property
    def spans(self) -> list[slice]:
        """The entries of each variable."""
        ends = self.scores * np.cumsum([1, *(lookup.max() + 1 for lookup in self.lookups)])
        return [slice(*pair) for pair in pairwise(ends.tolist())]

    @property
    def intercepts(self) -> slice:
        """The entries of the intercept."""
        return slice(0, self.scores)

    def __len__(self) -> int:
        return self.spans[-1].stop if self.spans else self.scores

    def by_score(self, values: Array, span: slice) -> Array:
        """A view of one variable's entries: (terms, ...) gives (scores, levels, ...)."""
        return values[span].reshape(self.scores, -1, *values.shape[1:])

    @cached_property
    def positions(self) -> Array:
        """The entry of each score and each column of X: (scores, columns)."""
        each = np.arange(len(self))
        return np.hstack([self.by_score(each, span) for span in (self.intercepts, *self.spans)])

    @cached_property
    def order(self) -> Array:
        """Where each entry is among the flattened `positions`."""
        return np.argsort(self.positions.ravel())

    def take(self, positions: Sequence[int]) -> tuple[Terms, Array]:
        """The terms of some of the variables, and where those entries are among these."""
        variables = [self.variables[i] for i in positions]
        lookups = [self.lookups[i] for i in positions]
        entries = np.r_[(self.intercepts, *(self.spans[i] for i in positions))]
        return Terms(variables, lookups, self.scores), entries

    def grouped(self, groups: Sequence[Array]) -> tuple[Terms, Sparse]:
        """The terms of some groups of each variable's levels, and the matrix T that gives X T."""
        terms = replace(self, lookups=[g[own] for g, own in zip(groups, self.lookups, strict=True)])
        each, entries = np.arange(len(terms)), [np.arange(self.scores)]
        for own, span in zip(groups, terms.spans, strict=True):
            entries.append(terms.by_score(each, span)[:, own].ravel())
        return terms, indicators(np.concatenate(entries)[:, None], len(terms))

    def centred(self, effects: Array, weights: Array) -> Array:
        """The same scores, with each variable's weighted mean moved into the intercept.

        `effects` is (terms, ...), and `weights` is (terms,).
        """
        effects = effects.copy()
        for span in self.spans:
            own, mass = self.by_score(effects, span), self.by_score(weights, span)
            centre = np.einsum("kl,kl...->k...", mass / mass.sum(axis=1, keepdims=True), own)
            own -= centre[:, None]
            effects[self.intercepts] += centre
        return effects

    def identified(self, effects: Array, weights: Array) -> Array:
        """Centred effects with the same predictions, which sum to zero over any several scores."""
        effects = self.centred(effects, weights)
        if self.scores > 1:
            effects[self.positions] -= effects[self.positions].mean(axis=0)
        return effects


class Rows(NamedTuple):
    """A `Block` in the model's terms."""

    columns: Array  # (rows, 1 + variables): where X has its ones
    design: Sparse  # X
    response: Array  # y, (scores, rows): whether the row has a class, or its scaled amount or rate
    mass: Array
    squares: Array
    unit: Array | None


@dataclass(frozen=True, eq=False)
class AtEffects(ABC):
    """Something to add up over the rows, given the effects β."""

    terms: Terms
    family: Family
    target: int
    classes: Array  # the code of each score's class, if the target has classes
    effects: Array
    by_unit = False

    @property
    def variables(self) -> Sequence[int]:
        """Those of the terms."""
        return self.terms.variables

    @property
    def link(self) -> LinkFunction:
        """The family's, for these scores."""
        return self.family.link_for(self.terms.scores)

    def sums(self, rows: Block, fold: int) -> Sums:
        """What some rows of one fold add."""
        counted()
        terms, y = self.terms, rows.target[None]
        by_variable = np.zeros((1 + len(rows.codes), len(rows.mass)), np.int32)
        for own, lookup, span, codes in zip(
            by_variable[1:], terms.lookups, terms.spans, rows.codes, strict=True
        ):
            (lookup + span.start // terms.scores).astype(np.int32).take(codes, out=own, mode="wrap")
        columns = by_variable.T
        y = 1.0 * (y == self.classes[:, None]) if self.family.has_classes else y
        design = indicators(columns, len(terms) // terms.scores)
        return self._sums(Rows(columns, design, y, rows.mass, rows.squares, rows.unit), fold)

    def _means(self, rows: Rows, effects: Array) -> Array:
        """μ: (terms, ...) effects give (scores, rows, ...)."""
        return self.link.mean(
            np.array([rows.design @ own for own in effects[self.terms.positions]])
        )

    @abstractmethod
    def _sums(self, rows: Rows, fold: int) -> Sums: ...


@dataclass(frozen=True, eq=False)
class Derivatives(AtEffects):
    """The derivatives of the log-likelihood in β, which is (terms,).

    They are the `gradient` Xᵀ w (y - μ), the sparse `hessian` Xᵀ diag(w dμ/dη) X, which holds the
    cross-tables of all pairs of variables, and `noise`, the variance of each term's gradient.
    Among many classes the Hessian has a block for each, and so grows only in line with them.
    """

    leverage: float = 0  # of an average row

    def _sums(self, rows: Rows, fold: int) -> Sums:
        means = self._means(rows, self.effects)
        noise = rows.squares * self.family.row_variance(rows.response, means, self.leverage)
        gradient = rows.mass * (rows.response - means)
        return {
            "gradient": (gradient @ rows.design).ravel()[self.terms.order],
            "noise": (noise @ rows.design).ravel()[self.terms.order],
        } | self._second(rows, means)

    def _second(self, rows: Rows, means: Array) -> Sums:
        return {"hessian": self._blocks(rows, rows.mass * self.link.slope(means))}

    def _blocks(self, rows: Rows, weights: Array) -> Sparse:
        """Xᵀ diag(weights) X for each score. Where they are small, dense tables are faster."""
        from scipy import sparse

        width, order = rows.design.shape[1], self.terms.order
        if len(weights) * width**2 > rows.columns.size:
            turned, tables = rows.design.T.tocsr(), []
            for own in weights:
                counted()
                tables.append(turned @ indicators(rows.columns, width, own))
        else:
            tables = list(map(sparse.csr_array, _cross_tables(rows.columns, width, weights)))
        if len(tables) == 1:
            return tables[0]
        return sparse.csr_array(sparse.block_diag(tables))[order][:, order]


@dataclass(frozen=True, eq=False)
class ExactDerivatives(Derivatives):
    """The same, with the whole Hessian of many classes: Σ w (diag(μ) - μ μᵀ) ⊗ x xᵀ."""

    def _second(self, rows: Rows, means: Array) -> Sums:
        if len(means) == 1:
            return super()._second(rows, means)
        tables, own = -_outer(rows, rows.mass, means), np.arange(len(means))
        tables[own, own] = 0
        tables[own, own] = -tables.sum(axis=1)  # μ - μ² itself would round to 0 as μ nears 1
        return {"hessian": self._joined(tables)}

    def _joined(self, tables: Array) -> Sparse:
        """(scores, scores, columns, columns) tables as one matrix of the terms."""
        from scipy import sparse

        order = self.terms.order
        return sparse.csr_array(tables.swapaxes(1, 2).reshape(len(order), -1)[np.ix_(order, order)])


@dataclass(frozen=True, eq=False)
class Sandwich(ExactDerivatives):
    """The same, and what a design-based variance needs of the rows' gradients s = w (y - μ) x.

    That is `products`, Σ s sᵀ. If there are units, `units` holds their sparse (units, terms) sums
    of s, and `unit_weights` their (units, columns of X) sums of the working weights.
    """

    units: int = 0
    by_unit = True

    def _second(self, rows: Rows, means: Array) -> Sums:
        from scipy import sparse

        residuals, width = rows.response - means, rows.design.shape[1]
        sums = super()._second(rows, means)
        if len(means) == 1:
            sums["products"] = self._blocks(rows, rows.squares * residuals**2)
        else:
            sums["products"] = self._joined(_outer(rows, rows.squares, residuals))
        if rows.unit is not None:
            members = indicators(rows.unit[:, None], self.units).T.tocsr()
            slopes = self.family.link.slope(means).sum(axis=0)
            *gradients, sums["unit_weights"] = (
                members @ indicators(rows.columns, width, rows.mass * own)
                for own in (*residuals, slopes)
            )
            sums["units"] = sparse.csr_array(sparse.hstack(gradients))[:, self.terms.order]
        return sums


@dataclass(frozen=True, eq=False)
class Total(AtEffects):
    """The derivatives in the intercepts alone: `residual`, Σ w (y - μ), and `slope`, Σ w dμ/dη."""

    def _sums(self, rows: Rows, fold: int) -> Sums:
        means = self._means(rows, self.effects)
        slope = np.atleast_2d(self.link.slope(means[0]) @ rows.mass)
        if len(means) > 1:
            slope = -(means * rows.mass) @ means.T * (1 - np.eye(len(means)))
            slope -= np.diag(slope.sum(axis=1))
        return {"residual": (rows.response - means) @ rows.mass, "slope": slope}


@dataclass(frozen=True, eq=False)
class Losses(AtEffects):
    """How several models predict each fold's rows. `effects` is (folds, terms, models).

    The sums are `loss`, less that of an exact prediction, (models,); and `predicted`, Σ w μ,
    (scores, models).
    """

    def _sums(self, rows: Rows, fold: int) -> Sums:
        losses, predicted = [], []
        for effects in np.array_split(self.effects[fold], self.terms.scores, axis=1):  # for memory
            means = self._means(rows, effects)
            losses.append(rows.mass @ self.family.row_deviance(rows.response[..., None], means))
            predicted.append(rows.mass @ means)
        return {"loss": np.hstack(losses).sum(axis=0), "predicted": np.hstack(predicted)}


def _outer(rows: Rows, weights: Array, values: Array) -> Array:
    """Σ weight (v vᵀ) ⊗ (x xᵀ), for (scores, rows) values: (scores, scores, columns, columns)."""
    (first, second), width = np.triu_indices(len(values)), rows.design.shape[1]
    tables = np.zeros((len(values), len(values), width, width))
    for some in blocks(len(weights), MOST_PRODUCTS // len(first)):
        products = weights[some] * values[first, some] * values[second, some]
        tables[first, second] += _cross_tables(rows.columns[some], width, products)
    tables[second, first] = tables[first, second]
    return tables


def _cross_tables(columns: Array, width: int, weights: Array) -> Array:
    """Xᵀ diag(weights) X, for several sets of weights: (sets, rows) gives (sets, width, width)."""
    firsts = columns.min(axis=0)
    levels = np.ascontiguousarray((columns - firsts).T, np.intp)
    sizes, upper = levels.max(axis=1) + 1, np.zeros((len(weights), width, width))
    if len(weights) == 1:
        entries = np.concatenate([*map(np.arange, firsts, firsts + sizes)])
        upper[0][np.ix_(entries, entries)] = weighted_pairs(levels, sizes, weights[0])
        return upper
    by_row = np.ascontiguousarray(weights.T)  # one product serves all the sets
    for i, (first, size) in enumerate(zip(firsts, sizes, strict=True)):
        counted()
        cells = indicators(levels[i, :, None] * width + columns[:, i:], size * width)
        upper[:, first : first + size] = (cells.T @ by_row).T.reshape(len(weights), -1, width)
    return upper + np.triu(upper, 1).transpose(0, 2, 1)
