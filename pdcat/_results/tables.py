"""The tables in which results show their groups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.codes import Array
from pdcat._levels.text import level_text
from pdcat._sources.source import Tally
from pdcat._stats.tables import ratio


def group_table(
    tally: Tally, index: pd.Index, members: list[list[Any]], classes: pd.Index
) -> pd.DataFrame:
    """Each group's levels, rows and class shares, and for two classes its weight of evidence."""
    labels = classes.tolist()
    if {"levels", "rows", "woe"} & set(labels):
        labels = [f"share of {level_text(label)}" for label in labels]
    counts = tally.mass
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))
    columns = [members, np.rint(tally.rows.sum(axis=1)).astype(np.int64), *shares.T]
    labels = ["levels", "rows", *labels]
    if len(classes) == 2:
        # Half a row keeps the logarithm finite in a group that lacks a class.
        spread = (counts + 0.5 * (counts == 0).any(axis=1, keepdims=True)) / counts.sum(axis=0)
        columns.append(np.log(spread[:, 0] / spread[:, 1]))
        labels.append("woe")
    table = pd.DataFrame(dict(enumerate(columns)), index)
    return table.set_axis(pd.Index(labels, object, tupleize_cols=False), axis=1)


def members_of(groups: Array, items: Sequence[Any], count: int) -> list[list[Any]]:
    """The items of each group."""
    members: list[list[Any]] = [[] for _ in range(count)]
    for group, item in zip(groups.tolist(), items, strict=True):
        members[group].append(item)
    return members
