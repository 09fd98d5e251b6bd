"""The columns of an additive model, and its loss as a quadratic: all that the fit sees of rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pdcat._effects.derivatives import AtEffects, Derivatives, Sparse, Terms
from pdcat._levels.codes import Array
from pdcat._merging.constraints import Limits
from pdcat._merging.count_table import CountTable
from pdcat._progress import counted
from pdcat._sources.source import Additive, Folds, Source, Sums
from pdcat._stats.families import LinkFunction

# Of the diagonal. It makes twins solvable, and slows no Newton step that the data determine.
JITTER = 1e-10


class Column(NamedTuple):
    """A feature, whose levels are terms of the model."""

    variable: int
    lookup: Array  # the level of every code
    table: CountTable  # of the levels
    is_special: Array  # whether each level stays a group of its own
    design_effect: float  # of any clusters
    limits: Limits
    forced: bool  # it stays, whatever it adds
    unseen: int | None = None  # a code of the rows that have no given group: a nuisance term

    def grouped(self, groups: Array) -> Column:
        """The column whose levels are these groups, numbered in the order of their first levels."""
        table, first = self.table, np.unique(groups, return_index=True)[1]
        merged = replace(table.take(first), tally=table.grouped(groups).tally)
        return self._replace(
            lookup=groups[self.lookup], table=merged, is_special=self.is_special[first]
        )


@dataclass(frozen=True, eq=False)
class Model:
    """Some columns of a source, against its target."""

    source: Source
    columns: Sequence[Column]
    overall: CountTable  # of all the rows, as one level
    event: int  # the column of that table whose share is the mean
    on_pass: Callable[[], object]  # is told of each pass over the rows
    known_dispersion: float | None = None  # where too few rows are left to estimate it

    @property
    def scored(self) -> Array:
        """The columns of that table that have a score: the event, or each of many classes."""
        count = len(self.overall.classes)
        return np.arange(count) if count > 2 else np.array([self.event])

    @property
    def link(self) -> LinkFunction:
        """The scale on which the effects add up."""
        return self.source.family.link_for(len(self.overall.classes))

    @cached_property
    def terms(self) -> Terms:
        """The layout of the effects."""
        variables, lookups = [c.variable for c in self.columns], [c.lookup for c in self.columns]
        return Terms(variables, lookups, len(self.scored))

    @cached_property
    def mass(self) -> Array:
        """The weights × exposure of each term's rows."""
        sizes = [
            table.mass.sum(axis=1) for table in (self.overall, *(c.table for c in self.columns))
        ]
        return np.concatenate([own for own in sizes for _ in self.scored])

    @cached_property
    def centring_mass(self) -> Array:
        """The same, less that of nuisance terms: the weights under which effects average zero."""
        mass = self.mass.copy()
        for column, span in zip(self.columns, self.terms.spans, strict=True):
            if column.unseen is not None:
                self.terms.by_score(mass, span)[:, column.lookup[column.unseen]] = 0
        return mass

    @property
    def rows(self) -> float:
        """The number of rows."""
        return float(self.overall.sizes[0])

    @property
    def mean(self) -> Array:
        """The overall mean: (scores,)."""
        return self.overall.prior[self.scored]

    @property
    def null_effects(self) -> Array:
        """The effects that give every row the overall mean."""
        return np.pad(self.link.score(self.mean), (0, len(self.terms) - self.terms.scores))

    @cached_property
    def unit_information(self) -> Array:
        """The diagonal of the Hessian for one average row, at the overall mean."""
        slopes = self.link.slope(self.mean).repeat(self.terms.positions.shape[1])
        return self.mass / self.mass[0] * slopes[self.terms.order]

    @property
    def redundancy(self) -> float:
        """How many times the scores count the same evidence: one class's gain is others' loss.

        It is tr(Σ²) / Σ Σₖₖ², for Σ = diag(μ) - μ μᵀ: 1 for one score, and nearly 2 for two rivals.
        """
        covariance = np.diag(self.mean) - np.outer(self.mean, self.mean)
        return float((covariance**2).sum() / (covariance.diagonal() ** 2).sum())

    @cached_property
    def null_dispersion(self) -> float:
        """The dispersion of the rows about the overall mean."""
        variance = self.overall.variance * self.terms.scores / len(self.overall.classes)
        slope = self.link.slope(self.mean).sum()
        return float(variance * self.overall.squares.sum() / self.mass[0] / slope)

    @property
    def ungrouped(self) -> list[Array]:
        """The groups that keep all the levels apart."""
        return [np.arange(len(column.table)) for column in self.columns]

    @property
    def varying(self) -> list[int]:
        """The places of the columns that have several levels, or must stay."""
        return [i for i, c in enumerate(self.columns) if c.forced or len(c.table) > 1]

    def take(self, positions: Sequence[int]) -> tuple[Model, Array]:
        """The model of some of the columns, and where their terms are among these."""
        return replace(self, columns=[self.columns[i] for i in positions]), self.terms.take(
            positions
        )[1]

    def grouped(self, groups: Sequence[Array]) -> tuple[Model, Sparse]:
        """The model of some groups of each column, and the (levels, groups) matrix of members."""
        columns = [column.grouped(own) for column, own in zip(self.columns, groups, strict=True)]
        return replace(self, columns=columns), self.terms.grouped(groups)[1]

    def add_up(
        self, kind: type[AtEffects], effects: Array, *settings: Any, folds: Folds | None = None
    ) -> list[Sums]:
        """Make a request of the rows, in one pass. The result has the sums of each fold."""
        source, classes = self.source, self.overall.classes[self.scored]
        request = kind(self.terms, source.family, source.target, classes, effects, *settings)
        assert isinstance(source.counter, Additive)
        self.on_pass()
        by_fold = source.counter.add_up(request, folds)
        if self.known_dispersion is not None:
            for sums in (sums for sums in by_fold if "noise" in sums):
                sums["noise"] = self.known_dispersion * sums["hessian"].diagonal()
        return by_fold

    def expand(
        self, effects: Array, leverage: float = 0, kind: type[Derivatives] = Derivatives
    ) -> Quadratic:
        """The loss near some effects, from one pass."""
        return Quadratic(self, effects, **self.add_up(kind, effects, leverage)[0])


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The deviance near some effects, (β - at)ᵀ H (β - at) - 2 gᵀ (β - at), up to a constant.

    For squared error it is exact. Otherwise its minimum is a Newton step.
    """

    model: Model
    at: Array
    gradient: Array  # g
    hessian: Sparse  # H
    noise: Array  # the variance of g, if rows are independent

    @cached_property
    def weights(self) -> Array:
        """The diagonal of H. A level with no rows, or predicted with certainty, has a trace."""
        return np.maximum(self.hessian.diagonal(), JITTER * self.model.unit_information)

    @cached_property
    def dispersion(self) -> float:
        """φ = Var(g) / H over all the rows: about what a term of noise takes from the deviance."""
        own = self.model.terms.intercepts
        return max(
            float(self.noise[own].sum() / self.weights[own].sum()),
            JITTER * self.model.null_dispersion,
        )

    @cached_property
    def unit_information(self) -> Array:
        """That of a prior as wide as the rows' own spread about the overall mean.

        It is one average row, or a part of one where the columns explain much of that spread.
        """
        return self.model.unit_information * min(self.dispersion / self.model.null_dispersion, 1)

    def dispersions(self, position: int) -> tuple[float, Array]:
        """φ for a column, and for each of its levels, allowing for clusters.

        The first is the mean over the levels, as in the correction of Rao and Scott (1981). Neither
        is below the pooled φ, and one huge value raises that of its level.
        """
        span, column = self.model.terms.spans[position], self.model.columns[position]
        own = self.noise[span] / self.weights[span]
        power = self.model.source.family.variance_power  # more events explain more variance
        own -= power * self.dispersion * self.gradient[span] / self.weights[span]
        both = np.maximum(np.append(own.mean(), own), self.dispersion) * column.design_effect
        return both[0], both[1:]

    def take(self, model: Model, terms: Array) -> Quadratic:
        """The loss of a model of some of the terms, with the others at 0."""
        if np.array_equal(terms, np.arange(len(self.at))):
            return replace(self, model=model)
        at, hessian = np.zeros(len(self.at)), self.hessian[terms][:, terms]
        at[terms] = self.at[terms]
        return Quadratic(model, at[terms], self.gradient_at(at)[terms], hessian, self.noise[terms])

    def gradient_at(self, effects: Array) -> Array:
        """The sum of each term's residuals, under other effects."""
        return self.gradient - self.hessian @ (effects - self.at)

    def times(self, span: slice, change: Array) -> Array:
        """H times a change in some consecutive terms. Slicing H would copy their part of it."""
        from scipy import sparse

        starts = self.hessian.indptr[span.start : span.stop + 1]
        own = slice(starts[0], starts[-1])
        parts = self.hessian.data[own], self.hessian.indices[own], starts - starts[0]
        return sparse.csc_array(parts, shape=(len(self.at), len(change))) @ change

    def spread(self, effects: Array) -> float:
        """The weighted sum of squares of the rows' scores about their mean."""
        product, own = self.hessian @ effects, self.model.terms.intercepts
        return float(effects @ product - (product[own] ** 2 / self.weights[own]).sum())

    def step_to(self, effects: Array) -> Array:
        """Go toward some effects, but less far where the quadratic cannot be relied on."""
        step = self.model.terms.centred(effects - self.at, self.weights)
        return self.at + self.model.link.damped(step)


def solve(hessian: Array, right: Array) -> Array:
    """H⁻¹ right, for a dense H whose columns may be redundant. `right` is (terms, ...)."""
    from scipy.linalg import cho_factor, cho_solve

    counted()
    diagonal = np.maximum(hessian.diagonal(), JITTER * hessian.max())
    return cho_solve(cho_factor(hessian + np.diag(JITTER * diagonal)), right)
