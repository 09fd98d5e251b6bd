"""The terms of a fitted additive model, in NumPy and in SQL."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pdcat._effects.columns import GivenGroups
from pdcat._effects.fit import Kept
from pdcat._levels.codes import UNSEEN, Array
from pdcat._merging.count_table import sum_rows
from pdcat._merging.rule import Merged
from pdcat._results.merged_feature import MergedFeature
from pdcat._stats.tally import Tally

if TYPE_CHECKING:
    from pdcat._formats.sql import Expression, Writer

ESTIMATES = ("effects", "errors", "low", "high")  # the fields of a term


class Term(NamedTuple):
    """One column's part of the score. The arrays are (groups,), or (groups, many classes)."""

    feature: MergedFeature
    tally: Tally  # of the fitted rows: groups × classes
    effects: Array
    errors: Array
    low: Array  # the bounds of the unshrunk effects
    high: Array

    def of(self, groups: Array) -> Array:
        """The effects of rows in these groups; 0 for one that is UNSEEN."""
        return np.concatenate([self.effects, np.zeros_like(self.effects[:1])])[groups]


def found_term(column: Kept, event: int) -> Term:
    feature = MergedFeature.of(Merged.of(column.evidence, column.groups, UNSEEN, event))
    return Term(feature, feature.merged.tally, *column.estimates)


def given_term(feature: MergedFeature, given: GivenGroups, column: Kept) -> Term:
    """A group with no rows has the effect 0. A spare last group takes the rows that have none."""
    table, count = column.evidence.table, len(feature.labels)
    groups = given.lookup[table.codes] % (count + 1)
    estimates = np.full((len(ESTIMATES), count + 1, *column.estimates.shape[2:]), np.nan)
    estimates[0], estimates[:, groups] = 0, column.estimates[:, column.groups]
    tally = table.tally.map(lambda values: sum_rows(values, groups, count + 1)[:-1])
    return Term(feature, tally, *estimates[:, :-1])


def effects_in_sql(writer: Writer, terms: Sequence[Term]) -> list[Expression]:
    """The effect of each column, for one of any many classes after another."""
    return [
        term.feature.stage.lookup(writer, own.tolist(), 0.0)
        for term in terms
        for own in np.atleast_2d(term.effects.T)
    ]


def scores_in_sql(writer: Writer, baseline: Any, effects: Sequence[Expression]) -> list[str]:
    """The text of each score, given those effects."""
    baselines = np.atleast_1d(baseline).tolist()
    sums = ([writer.case([], b), *effects[k :: len(baselines)]] for k, b in enumerate(baselines))
    return [" + ".join(map(writer.text, own)) for own in sums]
