"""The tables in which results show their groups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.codes import Array
from pdcat._levels.text import level_text
from pdcat._stats.tables import ratio
from pdcat._stats.tally import Tally


def group_table(
    tally: Tally, index: pd.Index, members: list[list[Any]], classes: pd.Index, event: int = 1
) -> pd.DataFrame:
    """Each group's levels, rows and class shares; for two classes, its evidence of the event."""
    labels, counts = classes.tolist(), tally.mass
    evidence = {}
    if len(classes) == 2:
        evidence = {"woe": weight_of_evidence(counts, event), "iv": information(counts, event)}
    if {"levels", "rows", "woe", *evidence} & set(labels):
        labels = [f"share of {level_text(label)}" for label in labels]
    shares = ratio(counts, counts.sum(axis=1, keepdims=True), np.nan)
    rows = np.rint(tally.rows.sum(axis=1)).astype(np.int64)
    table = pd.DataFrame(dict(enumerate([members, rows, *shares.T, *evidence.values()])), index)
    labels = ["levels", "rows", *labels, *evidence]
    return table.set_axis(pd.Index(labels, object, tupleize_cols=False), axis=1)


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
