"""Hand each kind of data to its own reader."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from pdcat._sources.frame import open_frame
from pdcat._sources.matrix import Matrix, open_matrix
from pdcat._sources.request import Given, Options, Plan
from pdcat._sources.source import Source


def is_dask(data: Any) -> bool:
    """Whether `data` is a Dask DataFrame. Dask is not imported to find out."""
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame)


def is_sparse(data: Any) -> bool:
    """Whether `data` is a SciPy sparse matrix or array."""
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(data)


def open_source(data: Any, features: Any, target: Any, options: Options) -> Source:
    """Get ready to count the features of a pandas frame, a Dask frame or a Matrix."""
    if isinstance(data, Matrix):
        return open_matrix(data, features, target, options)
    if is_dask(data):
        from pdcat._sources.partitions import open_partitions

        columns = data.columns
        data, target = attach(data, target, "target")
        data, weighting = attach(data, options.weighting, "weights")
        if weighting is not options.weighting:
            options = replace(options, **{"weights" if options.survey else "counts": weighting[0]})
        return open_partitions(data, Plan.of(columns, None, features, target, options))
    return open_frame(data, features, target, options)


def attach(data: Any, values: Any, argument: str) -> tuple[Any, Any]:
    """Add Dask values to a Dask frame as private columns; return it and what stands for them."""
    if not (is_dask(data) and hasattr(values, "map_partitions")):
        return data, values
    variables = Given.each_of(values, argument)
    columns = [values] if values.ndim == 1 else [values[name] for name in values.columns]
    return data.assign(**{v.key: c for v, c in zip(variables, columns, strict=True)}), variables


def map_rows(data: Any, function: Callable[[pd.DataFrame], Any]) -> Any:
    """Apply a function that treats each row on its own: now for pandas, lazily for Dask."""
    if is_dask(data):
        return data.map_partitions(function, meta=function(data._meta))
    if not isinstance(data, pd.DataFrame):
        kind = "a sparse matrix" if isinstance(data, Matrix) else type(data).__name__
        raise TypeError(f"Only a pandas or Dask DataFrame can be recoded; got {kind}.")
    return function(data)
