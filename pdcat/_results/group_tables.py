"""The tables in which results show their groups."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._levels.text import level_text
from pdcat._levels.values import index_of
from pdcat._stats.families import Family
from pdcat._stats.tables import ratio
from pdcat._stats.tally import Tally


def group_table(
    tally: Tally,
    index: pd.Index,
    members: list[list[Any]],
    classes: pd.Index,
    family: Family,
    event: int = 1,
) -> pd.DataFrame:
    """Each group's levels, rows and outcome; for two classes, its evidence of the event."""
    evidence, counts = {}, tally.mass
    if family.has_event(len(classes)):
        evidence = {"woe": weight_of_evidence(counts, event), "iv": information(counts, event)}
    table = outcome_table(tally, index, classes, family, ["levels", "woe", *evidence])
    table.insert(0, "levels", pd.Series(members, index, object))
    return table.assign(**evidence)


def by_feature_and_group(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack the tables of several features, each of which names its index."""
    together, names = pd.concat(tables), index_of([t.index.names[0] for t in tables], "feature")
    groups, *classes = map(together.index.get_level_values, range(together.index.nlevels))
    return together.set_index([names.repeat([*map(len, tables)]), groups.rename("group"), *classes])


def outcome_table(
    tally: Tally, index: pd.Index, classes: pd.Index, family: Family, taken: Sequence[Any] = ()
) -> pd.DataFrame:
    """Each group's rows, and its class shares, or any exposure and its mean, as counted.

    `tally` is (groups, classes). No class's column gets a label that is `taken`.
    """
    labels = classes.tolist()
    if {"rows", *taken} & set(labels):
        labels = [f"share of {level_text(label)}" for label in labels]
    rows = np.rint(tally.rows.sum(axis=1)).astype(np.int64)
    names, columns = zip(("rows", rows), *family.outcomes(tally, labels), strict=True)
    table = pd.DataFrame(dict(enumerate(columns)), index)
    return table.set_axis(pd.Index(list(names), object, tupleize_cols=False), axis=1)


def means_table(tally: Tally, index: pd.Index, family: Family) -> pd.DataFrame:
    """The same of an amount, with the bounds of each mean's 95% interval, for a plot."""
    low, high = family.interval(tally.map(np.transpose), 0.95)
    return outcome_table(tally, index, pd.Index([]), family).assign(low=low, high=high)


def plotted_classes(target: AnyCodebook, codes: Array, title: Hashable) -> pd.Index:
    """The classes as a plot takes them: ordered categories, if the target is a scale."""
    classes = index_of(target.levels[codes].tolist(), title)
    if not target.ordered:
        return classes
    return pd.CategoricalIndex(classes, classes.dropna(), ordered=True, name=title)


def weight_of_evidence(counts: Array, event: int) -> Array:
    """For each group, ln(its part of the non-events / its part of the events); NaN with no rows."""
    # Half a row keeps the logarithm finite in a group that lacks a class.
    parts = ratio(
        counts + 0.5 * (counts == 0).any(axis=1, keepdims=True), counts.sum(axis=0), np.nan
    )
    return np.where(counts.any(axis=1), np.log(parts[:, 1 - event] / parts[:, event]), np.nan)


def information(counts: Array, event: int) -> Array:
    """Each group's term of the information value."""
    parts = ratio(counts, counts.sum(axis=0), np.nan)
    terms = (parts[:, 1 - event] - parts[:, event]) * weight_of_evidence(counts, event)
    return np.where(counts.any(axis=1), terms, 0.0)


def members_of(groups: Array, items: Sequence[Any], count: int) -> list[list[Any]]:
    """The items of each group."""
    members: list[list[Any]] = [[] for _ in range(count)]
    for group, item in zip(groups.tolist(), items, strict=True):
        members[group].append(item)
    return members
