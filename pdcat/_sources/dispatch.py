"""Hand each kind of data to its own reader."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pdcat._errors import quoted, require
from pdcat._findings.log import gathering, record
from pdcat._levels.amount import Amount, check_no_amount
from pdcat._levels.values import EXACT_IN_FLOAT
from pdcat._sources.frame import open_frame
from pdcat._sources.labels import UnknownLabelError
from pdcat._sources.matrix import Matrix, open_matrix
from pdcat._sources.partitions import open_partitions
from pdcat._sources.request import ROW_OPTIONS, Column, Given, Options, Plan, is_every, is_polars
from pdcat._sources.source import Source

HEADER_ROWS = 20  # how far down a misplaced header is looked for


def is_dask(data: Any) -> bool:
    """Whether `data` is a Dask DataFrame. Dask is not imported to find out."""
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame)


def is_sparse(data: Any) -> bool:
    """Whether `data` is a SciPy sparse matrix or array."""
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(data)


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


def is_parquet(data: Any) -> bool:
    """Whether `data` is the table behind some paths. PyArrow is not imported to find out."""
    module = sys.modules.get("pdcat._sources.parquet")
    return module is not None and isinstance(data, module.ParquetTable | module.DerivedTable)


def from_paths(data: Any) -> Any:
    """The table behind a Parquet path, or a list of them; anything else as it is."""
    paths = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return data
    if not paths:
        raise ValueError("The list of Parquet paths is empty. Did a pattern match no file?")
    require("pyarrow.parquet", package="pyarrow", extra="parquet")
    from pdcat._sources.parquet import ParquetTable

    return ParquetTable.of(paths)


def check_has_frame(data: Any, method: str) -> None:
    """Refuse a method that returns the rows, if they are in files."""
    if is_parquet(data):
        raise TypeError(
            f"{method} returns the rows, and those of a Parquet path stay in their files. Use "
            "fit_merge, then its transform on a frame, or its to_sql."
        )


def open_source(
    data: Any, features: Any, target: Any, options: Options, beside: Sequence[Any] = ()
) -> Source:
    """Get ready to count the features of a pandas or Dask frame, a Matrix or Parquet files.

    `beside` names further variables, to condition or split on.
    """
    for other in [*beside, *(getattr(options, name) for name in ROW_OPTIONS)]:
        check_no_amount(other)
    target, given = resolve(data, target, "target")
    parts = target.parts.values() if isinstance(target, Amount) else [target]
    for values in [*given.values(), *parts]:
        is_named = (
            getattr(values, "ndim", 0) == 1
            and getattr(values, "name", None) in data.columns.tolist()
        )
        if is_named and not is_column(data, values):
            options = replace(options, derived=(*options.derived, values.name))
    for name in ROW_OPTIONS:
        values, lazy = resolve(data, getattr(options, name), name)
        given |= lazy
        if values is not getattr(options, name):
            options = replace(options, **{name: values[0] if lazy else values})
    if isinstance(data, Matrix):
        return open_matrix(data, features, target, options, beside)
    if is_parquet(data):
        return data.open(Plan.of(data.columns, data.index, features, target, options, beside))
    try:
        if not is_dask(data):
            return open_frame(data, features, target, options, beside)
        from pdcat._sources.lazy import DaskPartitions

        plan = Plan.of(data.columns, None, features, target, options, beside)
        return open_partitions(DaskPartitions(data, given), plan)
    except UnknownLabelError as error:
        _check_header(data, error.label)
        raise


def open_reading_numbers(
    data: Any, features: Any, target: Any, options: Options
) -> tuple[Source, Any]:
    """The same, but a plain target of many numbers is read as an amount. Returns the target too."""
    with gathering() as findings:
        source = open_source(data, features, target, options)
    if any(source.codebook(each).diagnosis.may_be_amount for each in source.targets):
        return open_source(data, features, Amount(target), options), Amount(target)
    record(findings)
    return source, target


def is_column(data: Any, values: Any) -> bool:
    """Whether a Series holds just what the frame's column of that name does."""
    name = getattr(values, "name", None)
    if not (isinstance(data, pd.DataFrame) or is_dask(data)) or name not in data.columns.tolist():
        return False
    column = data[name]
    if is_dask(data):
        return bool(getattr(values, "_name", None) == column._name)
    if not isinstance(values, pd.Series):
        return False
    if values.equals(column):
        return True
    # Only the dtype may differ. The first rows settle most cases.
    return all(
        values.iloc[:n].astype(object).equals(column.iloc[:n].astype(object)) for n in (100, None)
    )


def _check_header(data: Any, label: Any) -> None:
    """Explain a label that is no column's because the header was read as a row."""
    names = [str(name) for name in data.columns]
    # pandas makes names up for a blank or short line, or puts all but one column in the index.
    made_up = all(map(str.isdigit, names)) or any(name.startswith("Unnamed: ") for name in names)
    if not isinstance(label, str) or not (made_up or len(names) == 1):
        return
    head = (data.partitions[0].compute() if is_dask(data) else data).head(HEADER_ROWS)
    for row, (index, *cells) in enumerate(head.itertuples(name=None)):
        cells += index if isinstance(index, tuple) else [index]
        if label in (cell.strip() for cell in cells if isinstance(cell, str)):
            header = row + (not all(map(str.isdigit, names)))
            raise KeyError(
                f"No column {quoted(label)}, but it is a cell in row {row} of the data. Was the "
                f"header read as a row? Try pd.read_csv(..., header={header})."
            ) from None


def resolve(data: Any, values: Any, argument: str) -> tuple[Any, dict[Given, Any]]:
    """Return what stands for values given as a function, in polars or Dask, and any Dask Series."""
    if isinstance(values, Amount):
        parts: dict[str, Any] = {}
        given: dict[Given, Any] = {}
        for part, own in values.parts.items():
            resolved, lazy = resolve(data, own, "amount" if part == "column" else part)
            parts[part], given = resolved[0] if lazy else resolved, given | lazy
        return replace(values, **parts), given
    if callable(values) and not is_every(values):
        if isinstance(data, Matrix):
            raise TypeError(f"With a sparse matrix, {argument} must be values, not a function.")
        # A copy, since the function might assign to its argument.
        values = data.apply(values) if is_parquet(data) else values(data.copy(deep=False))
        if isinstance(values, list):
            values = pd.Series(values).array
        if getattr(values, "ndim", 0) != 1:
            raise TypeError(
                f"The function given as {argument} must return a Series or an array, with a value "
                f"for each row; got {type(values).__name__}."
            )
    values = from_polars(values)
    if not (is_dask(data) and hasattr(values, "map_partitions")):
        return values, {}
    variables = Given.each_of(values, argument)
    columns = [values] if values.ndim == 1 else [values[name] for name in values.columns]
    return variables, dict(zip(variables, columns, strict=True))


def derive(
    data: Any,
    columns: Sequence[Column],
    given: Mapping[Given, Any],
    function: Callable[[pd.DataFrame], pd.DataFrame],
) -> Any:
    """Like `map_rows`, for `open_source` alone. Of a large table, it reads only these columns.

    Those that the table lacks are for the function to miss. `given` is as `resolve` returns it.
    """
    if not (is_dask(data) or is_parquet(data)):
        return map_rows(data, function)
    labels = set(data.columns.tolist())
    columns = [c for c in dict.fromkeys(columns) if isinstance(c, Given) or c in labels]
    if is_parquet(data):
        from pdcat._sources.parquet import DerivedTable

        return DerivedTable(data, columns, function)
    from pdcat._sources.lazy import DaskPartitions, with_values

    meta = function(with_values(data, given)._meta)
    return DaskPartitions(data, given).narrowed(columns).map_partitions(function, meta=meta)


def map_rows(data: Any, function: Callable[[pd.DataFrame], Any]) -> Any:
    """Apply a function that treats each row on its own: now for pandas, lazily for Dask."""
    data = from_polars(data)
    if is_dask(data):
        # Dask's check of the labels fails on NaN, which names a class where the target has gaps.
        return data.map_partitions(function, meta=function(data._meta), enforce_metadata=False)
    if not isinstance(data, pd.DataFrame):
        kind = "a sparse matrix" if isinstance(data, Matrix) else type(data).__name__
        is_path = isinstance(data, str | os.PathLike)
        way_out = " Read the files first, as with dask.dataframe.read_parquet." * is_path
        raise TypeError(f"Only a pandas or Dask DataFrame can be recoded; got {kind}.{way_out}")
    return function(data)
