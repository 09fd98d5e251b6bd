"""A `Grouping` whose groups are given to `fit_effects`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pdcat._effects.columns import GivenGroups
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN
from pdcat._levels.joint import Joint
from pdcat._levels.values import identity
from pdcat._merging.count_table import shares_of
from pdcat._merging.default import Evidence
from pdcat._merging.rule import MergeRule
from pdcat._results.grouping import Grouping
from pdcat._results.merged_feature import MergedFeature
from pdcat._sources.request import read_features
from pdcat._sources.source import Source
from pdcat._stats.tables import ratio

OVERLAP_ALPHA = 0.001


@dataclass(frozen=True, eq=False)
class GivenGrouping:
    """Some features of a grouping. An unseen level has no effect, so it joins no pool."""

    grouping: Grouping
    features: list[MergedFeature]

    @classmethod
    def of(cls, grouping: Any, features: Any, rule: MergeRule) -> GivenGrouping:
        """Check the arguments that go with ``grouping=``."""
        if not isinstance(grouping, Grouping):
            raise TypeError(
                f"grouping must be a Grouping, from fit_merge or from effects.grouping; got "
                f"{type(grouping).__name__}."
            )
        for name in ("max_groups", "min_size"):
            if getattr(rule, name) is not None:
                raise ValueError(
                    f"grouping= settles the groups. Pass {name}= to fit_merge instead."
                )
        named = grouping.features if features is None else read_features(features)
        return cls(grouping, [replace(grouping._feature(each), pool=UNSEEN) for each in named])

    @property
    def codebooks(self) -> list[AnyCodebook]:
        """The features' codebooks."""
        return [feature.codebook for feature in self.features]

    @property
    def variables(self) -> list[Any]:
        """The features as a call names them."""
        return [
            Joint(tuple(p.name for p in codebook.parts), codebook.name)
            if len(codebook.parts) > 1
            else codebook.name
            for codebook in self.codebooks
        ]

    def suited(self, rule: MergeRule, source: Source, columns: pd.Index) -> MergeRule:
        """The rule with the grouping's event, and no trend for a column that it has dropped."""
        if isinstance(rule.trend, Mapping):
            dropped = set(columns.tolist()) - {codebook.name for codebook in self.codebooks}
            rule = replace(rule, trend={k: v for k, v in rule.trend.items() if k not in dropped})
        return rule if rule.event is not None else replace(rule, event=self._event(source))

    def _event(self, source: Source) -> Any:
        """The event that the grouping was given, if the target has the same two classes."""
        reading, feature = self.grouping._reading, self.features[0]
        classes = reading.target.levels[feature.table.classes].tolist()
        if not reading.event_named or not source.family.has_event(len(classes)):
            return None
        levels = source.codebook(source.target).levels.tolist()
        is_alike = {*map(identity, classes)} <= {*map(identity, levels)}
        return classes[feature.event] if is_alike else None

    def groups(self, source: Source) -> list[GivenGroups]:
        """The group of every code of the source's features."""
        return [
            GivenGroups(
                np.append(f.lookup, [UNSEEN])[f.codebook.codes_of(source.codebook(v))], f.in_runs
            )
            for f, v in zip(self.features, source.features, strict=True)
        ]


def was_found_on(feature: MergedFeature, evidence: Evidence) -> bool:
    """Whether a feature's levels were merged on these rows, or on much the same ones.

    In two independent samples, Σ (difference of a level's shares)² / its variance is about χ².
    Shared rows make it far smaller.
    """
    from scipy.special import chdtr

    then, now = feature.table, evidence.table
    is_alike = len(then.classes) == len(now.classes) and type(then.family) is type(now.family)
    if not (is_alike and 1 < len(feature.labels) < len(then)):
        return False
    codes = feature.codebook.codes_of(evidence.codebook)[now.codes]
    _, old, new = np.intersect1d(then.codes, codes, return_indices=True)
    before, after = shares_of(then.mass[old]), shares_of(now.mass[new])
    if not now.family.has_classes:  # each has its own scale
        before = now.family.shares(then.family.mean(then.mass[old].T)).T
    within = now.variance * (1 - now.family.measures["tau"](now.tables())[0])
    variance = within * (1 / then.effective_sizes[old] + 1 / now.effective_sizes[new])
    statistic = ratio(((before - after) ** 2).sum(axis=1), variance, np.inf).sum()
    is_same = now.family.has_classes and np.array_equal(then.rows, now.rows)  # under any weights
    return bool(chdtr(len(old), statistic) < OVERLAP_ALPHA or is_same)
