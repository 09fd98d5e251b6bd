"""Read users' frames, and build the ones that results return."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdcat._errors import listing
from pdcat._levels.codebook import AnyCodebook, ColumnGetter
from pdcat._levels.codes import Array
from pdcat._levels.text import level_text
from pdcat._levels.values import factorize, kinds_of
from pdcat._measures.tables import ratio
from pdcat._sources.cells import Tally
from pdcat._sources.naming import locate


def columns_for(frame: pd.DataFrame, books: Sequence[AnyCodebook]) -> ColumnGetter:
    """Look up the columns that some variables read, or say which is not there."""
    labels = [part.name for book in books for part in book.parts]
    positions = dict(zip(labels, locate(frame.columns, labels), strict=True))
    return lambda label: frame.iloc[:, positions[label]]


def with_columns(
    frame: pd.DataFrame,
    new: Mapping[Hashable, Any],
    *,
    may_replace: Collection[Hashable],
    way_out: str,
) -> pd.DataFrame:
    """A copy of the frame with new columns."""
    if (depth := frame.columns.nlevels) > 1:
        padding = ("",) * (depth - 1)
        new = {k if isinstance(k, tuple) else (k, *padding): v for k, v in new.items()}
    for label in new:
        if label not in may_replace and label in frame.columns:
            raise ValueError(f"The frame already has a column {label!r}. Drop it, or {way_out}.")
    result = frame.assign()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.PerformanceWarning)  # one block a Categorical
        for label, values in new.items():
            result[label] = values
    return result


def examples(book: AnyCodebook, column_of: ColumnGetter, rows: Array) -> str:
    """Say how many rows of a variable are marked, and what they hold."""
    parts = [column_of(part.name)[rows].tolist() for part in book.parts]
    values = parts[0] if len(parts) == 1 else zip(*parts, strict=True)
    distinct = {repr(value): value for value in values}.values()
    return f"{book.name!r} has {listing(distinct, 4)} in {rows.sum():,} of {len(rows):,} rows"


def changed_types(book: AnyCodebook, column_of: ColumnGetter) -> list[str]:
    """Say which of a variable's columns now hold only kinds of values that the fit never saw."""
    changes = []
    for part in book.parts:
        if not (part.binned or part.presence):
            then, now = (
                kinds_of(part.values),
                kinds_of(factorize(column_of(part.name), part.name)[1]),
            )
            if then and now and then.isdisjoint(now):
                changes.append(f"{part.name!r} holds {min(now)}, but the fit saw {min(then)}")
    return changes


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
