"""Recognise the kind of a table, and open it with the arguments of a call."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pdcat._errors import quoted, require
from pdcat._levels.amount import ARGUMENTS, Amount, check_no_amount
from pdcat._sources.dataset import Dataset, Frame, from_polars
from pdcat._sources.labels import UnknownLabelError
from pdcat._sources.matrix import Matrix
from pdcat._sources.request import NOTHING_MORE, ROW_OPTIONS, Call, Needs, Options, is_every
from pdcat._sources.source import Source

HEADER_ROWS = 20  # how far down a misplaced header is looked for


def is_sparse(data: Any) -> bool:
    """Whether `data` is a SciPy sparse matrix or array."""
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(data)


def as_dataset(data: Any, columns: Any = None) -> Dataset:
    """Put the user's table behind the protocol. No library is imported to recognise it."""
    data = from_polars(data)
    if is_sparse(data):
        return Matrix.of(data, columns)
    if columns is not None:
        raise TypeError("columns names the columns of a sparse matrix; a frame has its own.")
    if isinstance(data, Dataset):
        return data
    if isinstance(data, pd.DataFrame):
        return Frame(data)
    if isinstance(data, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ())):
        from pdcat._sources.dask_frame import DaskFrame

        return DaskFrame(data)
    paths = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TypeError(
            "data must be a pandas, Dask or polars DataFrame, a SciPy sparse matrix or Parquet "
            f"paths; got {type(data).__name__}. Convert it first, as with pd.DataFrame(data)."
        )
    if not paths:
        raise ValueError("The list of Parquet paths is empty. Did a pattern match no file?")
    require("pyarrow.parquet", package="pyarrow", extra="parquet")
    from pdcat._sources.parquet import ParquetTable

    return ParquetTable.of(paths)


def as_rows(data: Any) -> Dataset:
    """The same, of a table whose rows are to come back recoded, as those of files cannot."""
    is_path = isinstance(data, str | os.PathLike)
    if not (hasattr(type(data), "dtypes") or is_sparse(data)) or getattr(data, "ndim", 2) != 2:
        way_out = " Read the files first, as with dask.dataframe.read_parquet." * is_path
        kind = type(data).__name__
        raise TypeError(f"Only a pandas or Dask DataFrame can be recoded; got {kind}.{way_out}")
    return as_dataset(data)


def open_source(
    data: Dataset,
    features: Any,
    target: Any,
    options: Options,
    conditioning: Sequence[Any] = (),
    needs: Needs = NOTHING_MORE,
) -> Source:
    """Get ready to count features, and any further variables to condition or split on."""
    for other in [*conditioning, *(getattr(options, name) for name in ROW_OPTIONS)]:
        check_no_amount(other)
    target = computed(data, target, "target")
    derived = tuple(
        values.name
        for values in (target.parts.values() if isinstance(target, Amount) else [target])
        if getattr(values, "ndim", 0) == 1
        and getattr(values, "name", None) in data.columns.tolist()
        and not data.is_column(values)
    )
    data, target = attached(data, target, "target")
    for name in ROW_OPTIONS:
        if (given := getattr(options, name)) is not None:
            data, values = attached(data, computed(data, given, name), name)
            options = replace(options, **{name: values})
    try:
        source = data.open(
            Call(features, target, replace(options, merges=()), conditioning, needs, derived)
        )
    except UnknownLabelError as error:
        _check_header(data, error.label)
        raise
    if not options.merges:
        return source
    names = [source.codebook(target).name for target in source.targets]
    if not all(name in data.columns.tolist() for name in names):  # values may be any column's
        return replace(source, merges=options.merges)
    return replace(source, merges=[m for m in options.merges if m.target in [None, *names]])


def computed(data: Dataset, values: Any, argument: str) -> Any:
    """The values of an argument that was given as a function of the table, or in polars."""
    if isinstance(values, Amount):
        parts = values.parts.items()
        return replace(values, **{p: computed(data, own, ARGUMENTS[p]) for p, own in parts})
    if callable(values) and not is_every(values):
        values = data.apply(values, argument)
        if isinstance(values, list):
            values = pd.Series(values).array
        if getattr(values, "ndim", 0) != 1:
            raise TypeError(
                f"The function given as {argument} must return a Series or an array, with a value "
                f"for each row; got {type(values).__name__}."
            )
    return from_polars(values)


def attached(data: Dataset, values: Any, argument: str) -> tuple[Dataset, Any]:
    """`Dataset.attach`, for an amount's parts too."""
    if not isinstance(values, Amount):
        return data.attach(values, argument)
    parts = {}
    for part, own in values.parts.items():
        data, parts[part] = data.attach(own, ARGUMENTS[part])
    return data, replace(values, **parts)


def _check_header(data: Dataset, label: Any) -> None:
    """Explain a label that is no column's because the header was read as a row."""
    names = [str(name) for name in data.columns]
    # pandas makes names up for a blank or short line, or puts all but one column in the index.
    made_up = all(map(str.isdigit, names)) or any(name.startswith("Unnamed: ") for name in names)
    if not isinstance(label, str) or not (made_up or len(names) == 1):
        return
    for row, (index, *cells) in enumerate(data.head(HEADER_ROWS).itertuples(name=None)):
        cells += index if isinstance(index, tuple) else [index]
        if label in (cell.strip() for cell in cells if isinstance(cell, str)):
            header = row + (not all(map(str.isdigit, names)))
            raise KeyError(
                f"No column {quoted(label)}, but it is a cell in row {row} of the data. Was the "
                f"header read as a row? Try pd.read_csv(..., header={header})."
            ) from None
