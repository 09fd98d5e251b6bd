"""A Dask frame as a dataset. The workers read its partitions, and only counts come back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd

from pdcat._sources.dataset import Dataset
from pdcat._sources.passes import FAN_IN, Result
from pdcat._sources.request import Column, Given

_WAY_OUT = "Pass a column's label, or a function of the frame such as lambda d: d['days'] > 90."


@dataclass(frozen=True, eq=False)
class DaskFrame(Dataset):
    """The partitions of a frame, and of the Series that were given beside it."""

    frame: Any
    given: Mapping[Given, Any] = field(default_factory=dict)
    _delayed: dict[tuple[Column, ...], list[Any]] = field(default_factory=dict, init=False)

    index = None

    @property
    def columns(self) -> pd.Index:
        """The frame's."""
        return self.frame.columns

    def rows_for(self, method: str) -> Any:
        """The frame."""
        return self.frame

    def map(self, function: Callable[[pd.DataFrame], Any]) -> Any:
        """Lazily. Dask's check of the labels would fail on NaN, which may name a class."""
        meta = function(self.frame._meta)
        return self.frame.map_partitions(function, meta=meta, enforce_metadata=False)

    def apply(self, function: Callable[[Any], Any], argument: str) -> Any:
        """To a copy, since the function might assign to its argument."""
        return function(self.frame.copy(deep=False))

    def attach(self, values: Any, argument: str) -> tuple[Dataset, Any]:
        """A plan goes to the workers, so it holds only a key for a Dask Series."""
        if not hasattr(values, "map_partitions"):
            return self, values
        variables = Given.each_of(values, argument)
        columns = [values] if values.ndim == 1 else [values[name] for name in values.columns]
        given = {**self.given, **dict(zip(variables, columns, strict=True))}
        return DaskFrame(self.frame, given), variables[0] if values.ndim == 1 else variables

    def is_column(self, values: Any) -> bool:
        """By Dask's own key."""
        is_named = getattr(values, "name", None) in self.columns.tolist()
        return is_named and getattr(values, "_name", None) == self.frame[values.name]._name

    def head(self, rows: int) -> pd.DataFrame:
        """Of the first partition."""
        return self.frame.partitions[0].compute().head(rows)

    def reduce(
        self,
        columns: Sequence[Column],
        read: Callable[[pd.DataFrame, int], Result],
        pool: Callable[..., Result],
    ) -> Result:
        """Read every partition with its number, and pool the results in a tree."""
        shipped = dask.delayed(_Job(read), traverse=False)  # one copy in the graph for all tasks
        partitions = self._partitions(tuple(columns))
        results = [dask.delayed(_read)(shipped, part, i) for i, part in enumerate(partitions)]
        while len(results) > 1:
            starts = range(0, len(results), FAN_IN)
            results = [dask.delayed(pool)(*results[start : start + FAN_IN]) for start in starts]
        return results[0].compute()

    def _partitions(self, columns: tuple[Column, ...]) -> list[Any]:
        if columns not in self._delayed:
            labels = [column for column in columns if not isinstance(column, Given)]
            given = {column: self.given[column] for column in columns if isinstance(column, Given)}
            frame = _with_values(self.frame[labels or self.columns[:1].tolist()], given)
            # Simplifying hands the columns and filters to the reader. Optimizing would also join
            # the partitions of a narrow read, and leave them unpaired with those of the values.
            self._delayed[columns] = frame.simplify().to_delayed(optimize_graph=False)
        return self._delayed[columns]


class _Job:
    """Holds a function so that Dask ships it as data."""

    def __init__(self, read: Callable[[pd.DataFrame, int], Any]):
        self.read = read


def _read(job: _Job, partition: pd.DataFrame, number: int) -> Any:
    return job.read(partition, number)


def _with_values(frame: Any, given: Mapping[Given, Any]) -> Any:
    """The frame with some Series as private columns, matched partition by partition.

    Dask's own `assign` joins on the index, which scrambles the rows where labels repeat, as they do
    in Parquet files that have no index.
    """
    for variable, values in given.items():
        values = values.to_series() if isinstance(values, dd.Index) else values
        known = frame.known_divisions and values.known_divisions
        if known and values.divisions != frame.divisions:
            span, own = ((each.divisions[0], each.divisions[-1]) for each in (frame, values))
            values = values.repartition(divisions=frame.divisions) if own == span else values
        if values.npartitions != frame.npartitions:
            raise ValueError(
                f"The Dask Series {variable.name!r} has {values.npartitions:,} partitions and the "
                f"frame {frame.npartitions:,}, so their rows cannot be matched. {_WAY_OUT}"
            )
        assign = partial(_assign, variable)
        meta = assign(frame._meta, values._meta.iloc[:0].set_axis(frame._meta.index))
        frame = dd.map_partitions(
            assign, frame, values, meta=meta, align_dataframes=False, enforce_metadata=False
        )
    return frame


def _assign(variable: Given, partition: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    if not values.index.equals(partition.index):
        raise ValueError(
            f"The Dask Series {variable.name!r} does not have the frame's index in every "
            f"partition, so their rows cannot be matched. {_WAY_OUT}"
        )
    partition, depth = partition.copy(deep=False), partition.columns.nlevels
    partition[(variable.key, *[""] * (depth - 1)) if depth > 1 else variable.key] = values.array
    return partition
