"""The standard errors and intervals of an additive model's effects."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from pdcat._effects.derivatives import ExactDerivatives, Sandwich
from pdcat._effects.model import JITTER, Model, solve
from pdcat._levels.codes import Array
from pdcat._sources.source import Sums
from pdcat._stats.bounds import student
from pdcat._stats.sampling import MOST_LEVERAGE, Design, cross_products
from pdcat._stats.tables import ratio
from pdcat._stats.tally import sum_by

CONFIDENCE = 0.95
MOST_ADJUSTED = 5_000_000  # clusters × terms; among more, one cluster's leverage hardly counts
LEAST_FREEDOM = 4  # or the sandwich of a group of two rows would overrule the pooled variance


def errors_and_margins(model: Model, effects: Array) -> Array:
    """Of the centred maximum-likelihood effects: the errors, and half of each 95% interval.

    The covariance is H⁻¹ V H⁻¹, with V the variance of the gradient: φ H for plain rows, and the
    design-based one under weights, strata or clusters (Binder 1983). The groups of an amount may
    differ in their spread, so it takes the larger of φ H and the sandwich. An effect that the rows
    do not determine, as a twin's, gets a huge error. The result is (2, terms), from one pass.
    """
    terms, source, design = model.terms, model.source, model.source.design
    parameters = len(terms) - len(model.columns)
    is_estimated = not (source.family.has_classes or model.known_dispersion)  # the dispersion
    if is_estimated and parameters >= model.rows:
        return np.full((2, len(terms)), np.nan)
    leverage = parameters / model.rows * is_estimated
    is_weighted = source.survey and not np.isclose(model.overall.tally.weights.sum(), model.rows)
    if is_estimated or is_weighted or design is not None:
        [sums] = model.add_up(Sandwich, effects, leverage, len(design.stratum) if design else 0)
    else:
        [sums] = model.add_up(ExactDerivatives, effects)
    hessian = sums["hessian"].toarray()
    dispersion = sums["noise"][0] / hessian[0, 0]
    centring = terms.identified(np.eye(len(terms)), model.centring_mass)
    influence = solve(hessian, centring.T)

    def errors_from(variance: Array) -> Array:
        if terms.scores > 1 and any((column.table.rows == 0).any() for column in model.columns):
            # The residuals of a class that a group lacks are all but 0, and show none of its doubt.
            return np.maximum(through(variance), through(dispersion * hessian))
        return through(variance)

    def through(variance: Array) -> Array:
        variance = variance + np.diag(JITTER * dispersion * hessian.diagonal())
        return np.sqrt(np.maximum((influence * (variance @ influence)).sum(axis=0), 0))

    if design is not None:
        errors = errors_from(_design_variance(sums, design))
        if design.clustered and len(design.stratum) * len(terms) <= MOST_ADJUSTED:
            return np.array([errors, _among_clusters(model, sums, design, influence, errors)])
        return np.array([errors, errors * student(CONFIDENCE, design.freedom)])
    if is_weighted and not model.known_dispersion:
        errors = errors_from(sums["products"].toarray() * model.rows / (model.rows - 1))
    else:
        errors = through(dispersion * hessian)
    if not is_estimated:
        return np.array([errors, errors * student(CONFIDENCE, np.inf)])
    own = errors if is_weighted else errors_from(sums["products"].toarray() / (1 - leverage))
    rows = np.concatenate([[model.rows], *(c.table.effective_sizes for c in model.columns)])
    parts = centring**2 * ratio(sums["noise"], hessian.diagonal() ** 2)
    freedom = np.maximum(_satterthwaite(parts.T, np.maximum(rows - 1, 1)[:, None]), LEAST_FREEDOM)
    margins = errors * student(CONFIDENCE, model.rows - parameters)
    return np.maximum([errors, margins], [own, own * student(CONFIDENCE, freedom)])


def _satterthwaite(parts: Array, freedom: Array | float) -> Array:
    """The degrees of freedom of sums of (parts, sums) variances: (Σ v)² / Σ (v² / freedom)."""
    return ratio(parts.sum(axis=0) ** 2, (parts**2 / freedom).sum(axis=0), np.inf)


def _design_variance(sums: Sums, design: Design) -> Array:
    """The variance of the gradient under strata or clusters: (terms, terms)."""
    if design.clustered:
        return design.covariance(partial(cross_products, sums["units"]))
    # There are so many rows that one Bessel's correction serves all the strata.
    between = cross_products(sums["units"], design.stratum, 1 / design.per_stratum)
    return (sums["products"].toarray() - between) * design.per_stratum.sum() / design.freedom


def _among_clusters(
    model: Model, sums: Sums, design: Design, influence: Array, errors: Array
) -> Array:
    """Half of each interval, for few clusters, simplified from Bell and McCaffrey (2002).

    A cluster's residuals are too small by √(1 - h). Its leverage h is taken as one number: that of
    its mean row, or its share of the effect's group if that is larger. The degrees of freedom are
    Satterthwaite's, if the rows of a cluster are alike. The result is (terms,).
    """
    terms, weights = model.terms, sums["unit_weights"].toarray()
    hessian = np.sum([sums["hessian"][own][:, own].toarray() for own in terms.positions], axis=0)
    shares, column = ratio(weights, hessian.diagonal()), terms.order % len(hessian)  # of X
    of_mean_row = ratio((weights * solve(hessian, weights.T).T).sum(axis=1), weights[:, 0])
    leverage = np.minimum(np.maximum(of_mean_row[:, None], shares), MOST_LEVERAGE)
    excess = np.maximum(1 / (1 - leverage) / design.bessel[design.stratum, None], 1)
    scores = (sums["units"] @ influence * np.sqrt(excess)[:, column]).T
    variance = design.covariance(lambda own, factor: sum_by(own, scores, len(factor)) ** 2 @ factor)
    centring = replace(terms, scores=1).centred(
        np.eye(len(hessian)), model.centring_mass[terms.positions[0]]
    )
    left = 1 - np.minimum(of_mean_row, MOST_LEVERAGE)[:, None]
    freedom = _satterthwaite(shares**2 @ centring.T**2, left)[column]
    freedom = np.where(freedom > 0.5, np.clip(freedom, 1, design.freedom), np.nan)
    return np.sqrt(np.maximum(variance, errors**2)) * student(CONFIDENCE, freedom)
