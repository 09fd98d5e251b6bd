"""Fit an additive model in which each column is a few groups.

A reference model has a shrunken effect for every level. Its columns are tested, the levels of those
that pass are merged, and it is projected onto the groups (Piironen and others 2020).
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdcat._effects.columns import (
    GivenGroups,
    Offered,
    check_class_count,
    check_feature_count,
    check_size,
    offer,
)
from pdcat._effects.derivatives import Derivatives, Terms
from pdcat._effects.few_rows import fit_all_columns, has_few_rows
from pdcat._effects.held_out import held_out_taus, refitted_losses
from pdcat._effects.model import Model, Quadratic, solve
from pdcat._effects.projection import balanced, merge_columns, project
from pdcat._effects.reference import fit_reference
from pdcat._effects.shapley import shapley_shares
from pdcat._effects.uncertainty import errors_and_margins
from pdcat._findings.catalogue import Finding, Kind
from pdcat._findings.log import record
from pdcat._levels.codes import Array
from pdcat._merging.count_table import CountTable
from pdcat._merging.default import Evidence
from pdcat._merging.rule import ALPHA, MergeRule, weigh_features
from pdcat._progress import stage
from pdcat._sources.batches import possible_customers
from pdcat._sources.labels import locate
from pdcat._sources.source import FOLDS, Folds, Source, added


class Kept(NamedTuple):
    """A column of the fit."""

    evidence: Evidence
    groups: Array  # of the levels of its table
    estimates: Array  # of the groups, in the user's units: effect, error, low and high


class AdditiveFit(NamedTuple):
    """All that the fit found."""

    overall: CountTable
    event: int
    baseline: Any  # a number, or an array of one for each of many classes
    columns: list[Kept]
    drivers: pd.DataFrame  # `alone`, `added` and `share` of every feature
    tau_held_out: float


def fit_additive(
    source: Source,
    rule: MergeRule,
    keep: Collection[Hashable],
    given: Sequence[GivenGroups] | None,
    *,
    shrink: bool,
) -> AdditiveFit:
    """Find the columns, their groups unless those are `given`, and the groups' effects."""
    check_feature_count(len(source.features))
    keep = source.feature_names[locate(source.feature_names, keep, "feature")].tolist()
    check_class_count(source)
    with stage("Fitting effects", "passes") as advance:
        offered = offer(source, weigh_features(source, rule), rule, keep, given)
        model = _model_of(source, offered, rule, advance)
        check_size(model, merge=given is None)
        by_variable = {each.column.variable: each for each in offered}
        drivers = pd.DataFrame(0.0, source.features, ["alone", "added", "share"])
        drivers["alone"] = [each.tau_alone for each in offered]

        null = start = model.expand(model.null_effects)
        p_values = [by_variable[column.variable].evidence.p_value for column in model.columns]
        any_signal = _simes(p_values) < ALPHA
        joint = fit_all_columns(null) if has_few_rows(model) else None
        if joint is not None and joint.p_value < ALPHA:
            start, any_signal = joint.loss, True
        reference = fit_reference(start, any_signal=any_signal)

        folds = Folds(FOLDS, seed=0)
        by_fold = reference.model.add_up(
            Derivatives, reference.effects, reference.leverage, folds=folds
        )
        loss = Quadratic(reference.model, reference.effects, **added(by_fold))
        # The blocks of many classes predict residuals only roughly, so the counted ones are taken.
        residuals = reference.residuals if len(model.scored) == 1 else loss.gradient
        final, estimates = _in_groups(loss, residuals, merge=given is None, shrink=shrink)
        record(_dropped_by_limits(reference.model, final))
        tau, lost = held_out_taus(
            loss, by_fold, folds, final.terms.variables, merge=given is None, shrink=shrink
        )
        drivers.loc[final.terms.variables, "added"] = refitted_losses(
            reference, null, final.terms.variables, lost
        )

        alone = {column.variable: by_variable[column.variable].alone for column in model.columns}
        if joint is not None or not any(map(np.any, alone.values())):
            for column in final.columns:  # one column at a time shows too little
                codes = by_variable[column.variable].column.table.codes
                alone[column.variable] = column.lookup[codes]
        if joint is not None and np.isnan(joint.p_value) and not final.columns:
            record([Kind.SATURATED(rows=model.rows)])
        if final.columns:
            drivers.loc[list(alone), "share"] = shapley_shares(null, list(alone.values()))

    columns, spans = [], dict(zip(final.terms.variables, final.terms.spans, strict=True))
    in_order = sorted(final.columns, key=lambda column: list(by_variable).index(column.variable))
    for column in in_order:
        evidence, span = by_variable[column.variable].evidence, spans[column.variable]
        groups = column.lookup[evidence.table.codes]
        columns.append(Kept(evidence, groups, _by_level(final.terms, estimates, span)))
    used = [each.evidence for each in columns]
    record(
        possible_customers(
            source, [e.codebook for e in used if e.codebook.binned or not e.table.ordered]
        )
    )
    drivers.index = source.feature_names
    baseline = _by_level(final.terms, estimates, final.terms.intercepts)[0, 0]
    return AdditiveFit(model.overall, model.event, baseline, columns, drivers, tau)


def _by_level(terms: Terms, estimates: Array, span: slice) -> Array:
    """One variable's estimates: (estimates, levels), and a last axis for any many classes."""
    own = terms.by_score(estimates.T, span).T
    return own if terms.scores > 1 else own[..., 0]


def _model_of(
    source: Source, offered: Sequence[Offered], rule: MergeRule, on_pass: Callable[[], object]
) -> Model:
    table = offered[0].evidence.table
    event = rule.event_of(source.codebook(source.target), table.classes)
    # The strongest first, so that the order of the frame's columns changes nothing.
    candidates = sorted(
        (each for each in offered if each.is_candidate),
        key=lambda each: (-round(each.tau_alone, 9), repr(each.evidence.codebook.name)),
    )
    overall = table.grouped(np.zeros(len(table), np.intp))
    return Model(source, [each.column for each in candidates], overall, event, on_pass)


def _simes(p_values: Sequence[float]) -> float:
    """The p-value that none of some columns tells anything: min k p₍ᵢ₎ / i (Simes 1986)."""
    rising = np.sort(np.nan_to_num(p_values, nan=1))
    return float((len(rising) * rising / np.arange(1, len(rising) + 1)).min(initial=1))


def _in_groups(
    loss: Quadratic, residuals: Array, *, merge: bool, shrink: bool
) -> tuple[Model, Array]:
    """The model of groups, given the loss at the reference model; and its `Kept.estimates`."""
    model = loss.model
    groups = merge_columns(loss, loss.at) if merge else model.ungrouped
    model, members = model.grouped(groups)
    model, terms = model.take(model.varying)
    check_size(model, merge=False)
    members = members[:, terms]
    left = members.T @ residuals * shrink
    right = members.T @ loss.gradient_at(0 * loss.at) - left
    start = solve((members.T @ loss.hessian @ members).toarray(), right)
    model, effects, unshrunk, converged = project(model, start, left)
    if not converged:
        record([_divergence(model, effects, shrink)])
    errors, margins = errors_and_margins(model, unshrunk)
    effects, unshrunk = (
        model.terms.identified(e, model.centring_mass) for e in (effects, unshrunk)
    )
    effects = balanced(model, effects * (model.centring_mass > 0))  # a nuisance term predicts 0
    model, terms = model.take(model.varying)  # a trend may have left a column one group
    family = model.source.family
    others = family.effect_unit * np.array([errors, unshrunk - margins, unshrunk + margins])
    return model, np.vstack([family.in_own_units(effects), others])[:, terms]


def _dropped_by_limits(passed: Model, final: Model) -> Iterator[Finding]:
    """The columns that add something, but not within the user's limits."""
    for column in passed.columns:
        is_limited = column.limits != MergeRule().limits(column.table)
        if is_limited and column.variable not in final.terms.variables:
            yield Kind.DROPPED_BY_LIMITS(column.table.name)


def _divergence(model: Model, effects: Array, shrink: bool) -> Finding:
    widest = int(np.argmax([np.ptp(effects[span]) for span in model.terms.spans]))
    cure = "Leave it out" if shrink else "Pass shrink=True"
    return Kind.DIVERGED(model.columns[widest].table.name, cure=cure)
