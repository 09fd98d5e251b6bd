"""The protocol behind which every kind of table stands, and its implementation for pandas."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import pandas as pd

from pdcat._levels.values import EXACT_IN_FLOAT
from pdcat._sources.passes import Result
from pdcat._sources.reader import read_table
from pdcat._sources.request import Call, Column, Plan, is_polars
from pdcat._sources.source import Source


class Dataset(ABC):
    """A table, whatever holds it. Its rows come as `Pieces`, each a pandas frame."""

    columns: pd.Index
    index: Any  # by which values are matched with the rows; None if they cannot be
    in_folders: frozenset[Hashable] = frozenset()  # columns whose values are in folders' names
    opening: Sequence[str] = ()  # the arguments that pdcat.catassoc needs, if it has no accessor

    @abstractmethod
    def reduce(
        self,
        columns: Sequence[Column],
        read: Callable[[pd.DataFrame, int], Result],
        pool: Callable[..., Result],
    ) -> Result:
        """See `Pieces`."""

    def only_piece(self, columns: Sequence[Column]) -> pd.DataFrame | None:
        """See `Pieces`."""
        return None

    def open(self, call: Call) -> Source:
        """Get ready to count the variables of a call."""
        return read_table(self, Plan.of(self.columns, self.index, call))

    @abstractmethod
    def rows_for(self, method: str) -> Any:
        """The user's own object, for a method that returns the rows."""

    @abstractmethod
    def map(self, function: Callable[[pd.DataFrame], Any]) -> Any:
        """Apply a function that treats each row on its own."""

    @abstractmethod
    def apply(self, function: Callable[[Any], Any], argument: str) -> Any:
        """Call the user's function of the whole table."""

    def attach(self, values: Any, argument: str) -> tuple[Dataset, Any]:
        """The table whose pieces come with some values, and what stands for those in a plan."""
        return self, values

    def is_column(self, values: Any) -> bool:
        """Whether a Series holds just what the column of its name does."""
        return False

    def head(self, rows: int) -> pd.DataFrame:
        """The first rows, if the table may have been read from text."""
        return pd.DataFrame()

    def layout(self, labels: Sequence[Hashable]) -> Any:
        """Where some columns are, if new rows will come without labels."""
        return None

    def laid_out(self, layout: Any) -> Dataset:
        """The table with the labels of such a layout."""
        return self


class Frame(Dataset):
    """A pandas frame: a table of one piece."""

    def __init__(self, frame: pd.DataFrame):
        self._frame = frame

    @property
    def columns(self) -> pd.Index:
        """The frame's, which may change after the accessor is made."""
        return self._frame.columns

    @property
    def index(self) -> pd.Index:
        """Likewise."""
        return self._frame.index

    def reduce(
        self,
        columns: Sequence[Column],
        read: Callable[[pd.DataFrame, int], Result],
        pool: Callable[..., Result],
    ) -> Result:
        """Read the frame."""
        return read(self._frame, 0)

    def only_piece(self, columns: Sequence[Column]) -> pd.DataFrame:
        """The frame."""
        return self._frame

    def rows_for(self, method: str) -> pd.DataFrame:
        """The frame."""
        return self._frame

    def map(self, function: Callable[[pd.DataFrame], Any]) -> Any:
        """At once."""
        return function(self._frame)

    def apply(self, function: Callable[[Any], Any], argument: str) -> Any:
        """To a copy, since the function might assign to its argument."""
        return function(self._frame.copy(deep=False))

    def is_column(self, values: Any) -> bool:
        """Only the dtype may differ. The first rows settle most cases."""
        if not isinstance(values, pd.Series) or values.name not in self.columns.tolist():
            return False
        column = self._frame[values.name]
        return values.equals(column) or all(
            values.iloc[:n].astype(object).equals(column.iloc[:n].astype(object))
            for n in (100, None)
        )

    def head(self, rows: int) -> pd.DataFrame:
        """The frame's."""
        return self._frame.head(rows)


def from_polars(data: Any) -> Any:
    """A polars frame or Series in pandas; anything else as it is."""
    if is_polars(data, "Series"):
        return from_polars(data.to_frame()).iloc[:, 0].rename(data.name or None)
    if is_polars(data, "LazyFrame"):
        raise TypeError(
            "A polars LazyFrame has no rows yet. Call .collect() on it; or, if it is too large, "
            "write it with .sink_parquet(path) and pass the path to pdcat.catassoc."
        )
    if not is_polars(data, "DataFrame"):
        return data
    try:
        frame = data.to_pandas()
    except ValueError:  # Arrow converts neither integers of 128 bits, nor times in nanoseconds
        if data.width == 1:
            return pd.DataFrame({data.columns[0]: data.to_series().to_list()}, dtype=object)
        return pd.concat([from_polars(column.to_frame()) for column in data], axis=1)
    for name, dtype in data.schema.items():
        if dtype == sys.modules["polars"].Categorical:  # whose categories come in no set order
            column = frame[name].cat.remove_unused_categories()
            frame[name] = column.cat.set_categories(sorted(column.cat.categories), ordered=False)
        has_become_float = dtype.is_integer() and frame[name].dtype == float  # for its gaps
        if has_become_float and frame[name].abs().max() >= EXACT_IN_FLOAT:
            frame[name] = data[name].to_pandas(use_pyarrow_extension_array=True)
    return frame
