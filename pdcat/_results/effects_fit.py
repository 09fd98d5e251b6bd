"""From the arguments of `fit_effects` to its result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pdcat._effects.columns import GivenGroups
from pdcat._effects.fit import Kept, fit_additive
from pdcat._errors import check_choice
from pdcat._findings.catalogue import Kind
from pdcat._findings.log import record
from pdcat._levels.codes import UNSEEN
from pdcat._levels.joint import Joint
from pdcat._levels.values import identity
from pdcat._merging.rule import Merged, MergeRule
from pdcat._merging.table import sum_rows
from pdcat._results.effects import Effects, Term
from pdcat._results.fitted import Fitted
from pdcat._results.grouping import Grouping
from pdcat._results.merged_feature import MergedFeature, with_populations
from pdcat._sources.dispatch import open_reading_numbers
from pdcat._sources.labels import locate
from pdcat._sources.matrix import Matrix
from pdcat._sources.request import Options, name_of, read_features
from pdcat._sources.source import Source


def fit_effects(
    data: Any,
    options: Options,
    features: Any,
    target: Any,
    rule: MergeRule,
    keep: Sequence[Any] = (),
    grouping: Grouping | None = None,
    shrink: bool = True,
) -> Effects:
    """Read the rows, fit the model, and name its groups."""
    check_choice("shrink", shrink, [True, False])
    reading, fixed = rule.reading(options, features), []
    if grouping is not None:
        fixed = _features_of(grouping, features, rule)
        rule = _without_other_trends(rule, fixed, data)
        books = {part.name: part for feature in fixed for part in feature.book.parts}
        features, reading = [*map(_as_named, fixed)], replace(reading, books=books)
    source, _ = open_reading_numbers(data, features, target, reading)
    if grouping is not None and rule.event is None:
        rule = replace(rule, event=_event_of(grouping, source))
    kept = source.feature_names[locate(source.feature_names, map(name_of, keep), "feature")]
    given = [
        GivenGroups(np.append(f.lookup, [UNSEEN])[f.book.codes_of(source.codebook(v))], f.in_runs)
        for f, v in zip(fixed, source.features, strict=False)
    ]
    fit = fit_additive(source, rule, kept.tolist(), given or None, shrink=shrink)
    if given:
        terms = [_given_term(*each) for each in zip(fixed, given, fit.columns, strict=True)]
        short = [t for t in terms if t.tally.rows.sum() < fit.overall.sizes[0] - 0.5]
        record(Kind.UNGROUPED_LEVELS(term.feature.book.name) for term in short)
    else:
        terms = [_found_term(column, fit.event) for column in fit.columns]
    merged = [term.feature for term in terms]
    variables = [feature.book for feature in merged]
    fitted = Fitted.of(source, fit.overall, variables, data, options, rule.event)
    if grouping is not None:
        grouping = Grouping(merged, grouping._reading, grouping._suffix)
    else:
        if merged and source.unlabelled and not isinstance(data, Matrix):
            merged = with_populations(merged, fitted.reading, data)
        grouping = Grouping(merged, fitted.reading, None)
    result = Effects(
        terms, grouping, fitted, fit.event, fit.baseline, fit.tau_held_out, fit.drivers
    )
    if terms:
        result._count_deciles(data)
    return result


def _features_of(grouping: Any, features: Any, rule: MergeRule) -> list[MergedFeature]:
    """The features of a given grouping. An unseen level has no effect, so it joins no pool."""
    if not isinstance(grouping, Grouping):
        raise TypeError(
            f"grouping must be a Grouping, from fit_merge or from effects.grouping; got "
            f"{type(grouping).__name__}."
        )
    for name in ("max_groups", "min_size"):
        if getattr(rule, name) is not None:
            raise ValueError(f"grouping= settles the groups. Pass {name}= to fit_merge instead.")
    named = grouping.features if features is None else read_features(features)
    return [replace(grouping._feature(feature), pool=UNSEEN) for feature in named]


def _without_other_trends(rule: MergeRule, fixed: Sequence[MergedFeature], data: Any) -> MergeRule:
    """The limits of a first fit may name columns that it dropped."""
    others = set(data.columns.tolist()) - {feature.book.name for feature in fixed}
    if not isinstance(rule.trend, Mapping):
        return rule
    return replace(rule, trend={k: v for k, v in rule.trend.items() if k not in others})


def _event_of(grouping: Grouping, source: Source) -> Any:
    """The event that a grouping was given, if the target has the same two classes."""
    feature = grouping._features[0]
    classes = grouping._reading.target.levels[feature.table.classes].tolist()
    if not grouping._reading.event_named or not source.family.has_event(len(classes)):
        return None
    levels = source.codebook(source.target).levels.tolist()
    is_alike = {*map(identity, classes)} <= {*map(identity, levels)}
    return classes[feature.event] if is_alike else None


def _as_named(feature: MergedFeature) -> Any:
    book = feature.book
    return Joint(tuple(p.name for p in book.parts), book.name) if len(book.parts) > 1 else book.name


def _found_term(column: Kept, event: int) -> Term:
    feature = MergedFeature.of(Merged.of(column.evidence, column.groups, UNSEEN, event))
    return Term(feature, column.effects, column.errors, feature.merged.tally)


def _given_term(feature: MergedFeature, given: GivenGroups, column: Kept) -> Term:
    """A group with no rows has the effect 0. A spare last group takes the rows that have none."""
    table, count = column.evidence.table, len(feature.labels)
    groups = given.lookup[table.codes] % (count + 1)
    effects, errors = np.zeros(count + 1), np.full(count + 1, np.nan)
    effects[groups], errors[groups] = column.effects[column.groups], column.errors[column.groups]
    tally = table.tally.map(lambda values: sum_rows(values, groups, count + 1)[:-1])
    return Term(feature, effects[:-1], errors[:-1], tally)
